"""Reading gradebooks from Canvas, Moodle and D2L, and filling in their grades."""

import csv
import io
import zipfile

import pytest

from grader.course.gradebook_csv import GradebookCsv
from grader.utils.errors import GraderError
from tests.support import CORRECT_GAE, INCORRECT_GAE, make_zip, run_cli, write_file

CANVAS = """\
Student,ID,SIS Login ID,Section,Quiz (7),Homework 1 (8),Final Score
    Points Possible,,,,5.00,19.00,(read only)
"Lovelace, Ada",101,ada,A,4.00,,80
"Li, Wei",102,wei,A,-1,,60
=cmd(),103,late,A,,EX,
"""
CANVAS_ZIP = {
    "lovelaceada_101_1_gae.py": CORRECT_GAE,
    "liwei_102_2_gae.py": INCORRECT_GAE,
    "dropped_999_3_gae.py": CORRECT_GAE,
}
MOODLE = """\
\ufeffID;Vollständiger Name;Status;Bewertung;Bestwertung;Zuletzt geändert;Feedback als Kommentar
Teilnehmer/in11;Ada Lovelace;Abgegeben;;19,00;-;
Teilnehmer/in12;Li Wei;Abgegeben;;19,00;-;
"""
MOODLE_ZIP = {
    "Ada Lovelace_11_assignsubmission_file/gae.py": INCORRECT_GAE,
    "Li Wei_12_assignsubmission_file/gae.py": "gae = int('<script>')",
}


@pytest.fixture
def fill_gradebook(tmp_path):
    def run(export, files, *options, delimiter=","):
        arguments = [
            write_file(tmp_path / "class.zip", make_zip(files)),
            "--gradebook",
            write_file(tmp_path / "export.csv", export),
        ]
        process = run_cli("grade", *arguments, "--out", tmp_path / "out", "--jobs=1", *options)
        if process.returncode == 2:
            return process.stderr, None
        text = (tmp_path / "out" / "gradebook.csv").read_text(encoding="utf-8-sig")
        return process.stderr, list(csv.reader(io.StringIO(text), delimiter=delimiter))

    return run


def test_canvas_gradebook_changes_only_the_selected_column(fill_gradebook):
    stderr, rows = fill_gradebook(CANVAS, CANVAS_ZIP, "--column", "homework 1")
    expected = list(csv.reader(io.StringIO(CANVAS)))
    expected[2][5], expected[3][5], expected[4][0] = "19.00", "8.00", "'=cmd()"
    assert rows == expected
    assert "not found in the gradebook: dropped" in stderr
    assert "left as they were: =cmd()" in stderr


@pytest.mark.parametrize(
    "saved_export",
    [
        "sep=,\nMarks, autumn,,,,\n\n" + CANVAS + "\n,,,\n",
        CANVAS.replace(",", ", ").replace(",  ", ", "),
        CANVAS.replace("101", "101.0").replace("\n", "\r\n"),
    ],
    ids=["title", "spaces", "float ids"],
)
def test_export_resaved_by_a_spreadsheet_gets_the_same_grades(fill_gradebook, saved_export):
    _, rows = fill_gradebook(saved_export, CANVAS_ZIP, "--column", "Homework 1")
    assert [row[5] for row in rows[2:]] == ["19.00", "8.00", "EX"]


def test_directory_names_match_rows_by_login_or_name(fill_gradebook):
    _, rows = fill_gradebook(
        CANVAS, {"ada/gae.py": INCORRECT_GAE, "Wei Li/gae.py": CORRECT_GAE}, "--column", "Homework 1 (8)"
    )
    assert [row[5] for row in rows[2:]] == ["8.00", "19.00", "EX"]


def test_full_name_matches_split_canvas_name_columns(fill_gradebook):
    export = "LastName,FirstName,ID,Section,Quiz (7)\nPoints Possible,,,,5\nLi,Wei,102,A,\n"
    assert fill_gradebook(export, {"Wei Li/gae.py": CORRECT_GAE})[1][2][4] == "5.00"


@pytest.mark.parametrize(
    ("points", "expected_cell"),
    [("1,000.00", "1000.00"), ("1.000,00", "1000,00"), ("1,000", "1000.00"), ("2.125", "2.125"), ("10.000", "10.00")],
)
def test_max_points_may_have_thousands_separators_or_three_decimals(fill_gradebook, points, expected_cell):
    assert (
        fill_gradebook(CANVAS.replace("5.00", f'"{points}"'), CANVAS_ZIP, "--column", "Quiz", "--replace-marks")[1][2][
            4
        ]
        == expected_cell
    )


def test_moodle_worksheet_keeps_long_cells_and_existing_comments(tmp_path):
    export = MOODLE + f"Teilnehmer/in13;Cy;{'x' * 200_000};;19,00;-;Entschuldigt\n"
    archive = write_file(tmp_path / "class.zip", make_zip(MOODLE_ZIP))
    run_cli("grade", archive, "--gradebook", write_file(tmp_path / "export.csv", export), "--out", tmp_path / "out")
    filled = (tmp_path / "out" / "gradebook.csv").read_text(encoding="utf-8")
    assert "λ is never used" in filled
    assert filled.endswith("Entschuldigt\n")


def test_user_files_are_not_overwritten_and_later_runs_update_the_gradebook(fill_gradebook, tmp_path):
    user_file = write_file(tmp_path / "out" / "grades.csv", "mine")
    assert "would be overwritten" in fill_gradebook(CANVAS, CANVAS_ZIP, "--column", "Quiz")[0]
    assert user_file.read_text() == "mine"
    user_file.unlink()
    assert fill_gradebook(CANVAS, CANVAS_ZIP, "--column", "Quiz")[1]
    filled = tmp_path / "out" / "gradebook.csv"
    filled.write_bytes(filled.read_bytes().replace(b"A,4.00", b"A,").replace(b",80", b",by hand"))
    run_cli("grade", write_file(tmp_path / "class.zip", make_zip(CANVAS_ZIP)), "--out", tmp_path / "out")
    assert "ada,A,5.00,,by hand" in filled.read_text(encoding="utf-8")


def test_manual_grades_are_preserved_and_generated_grades_are_updated(fill_gradebook):
    def build_export(ada, wei):
        return CANVAS.replace("4.00,,", f"4.00,{ada},").replace("-1,,", f"-1,{wei},")

    def fill_grades(*arguments):
        stderr, rows = fill_gradebook(*arguments, "--column", "Homework 1")
        return stderr, [row[5] for row in rows[2:4]]

    stderr, cells = fill_grades(build_export("EX", "12"), CANVAS_ZIP)
    assert cells == ["EX", "12"]
    assert "liwei has 12, and not 8; lovelaceada has EX, and not 19" in stderr
    stderr, cells = fill_grades(build_export("EX", "12"), CANVAS_ZIP, "--replace-marks")
    assert (cells, "liwei had 12" in stderr) == (["19.00", "8.00"], True)
    swapped = {"lovelaceada_101_4_gae.py": INCORRECT_GAE, "liwei_102_5_gae.py": CORRECT_GAE}
    assert fill_grades(build_export("19", "8.0"), swapped)[1] == ["8.00", "19.00"]


TEAMS = """\
Identifier,Full name,Group,Grade,Maximum Grade,Last modified (submission),Last modified (grade),Feedback comments
Participant 11,Ada Lovelace,Team A,,40.00,"Monday, 1 February 2027, 11:59 PM",-,
Participant 12,Li Wei,Team B,,40.00,"Tuesday, 2 February 2027, 12:01 AM",-,See me
Participant 13,Bob Team,Team A,,40.00,"Monday, 1 February 2027, 11:59 PM",-,
"""


@pytest.mark.parametrize("header", [None, "ID,Name,Gruppe,Bewertung,Bestwertung,Abgabe,Zuletzt bewertet,Kommentar"])
def test_moodle_group_grade_goes_to_members_not_to_the_participant_with_that_id(fill_gradebook, tmp_path, header):
    export = TEAMS.replace(TEAMS.splitlines()[0], header) if header else TEAMS
    files = {f"Team {team}_assignsubmission_file/gae.py": CORRECT_GAE for team in ("A_12", "B_11", "C_13")}
    assignment = "problems: {gae: 40}\ndue: 2027-02-01 23:59\nlate: {per_day: 0.25}\noverrides: {Bob Team: {gae: 41}}"
    stderr, rows = fill_gradebook(export, files, "--assignment", write_file(tmp_path / "hw.yaml", assignment))
    assert [row[3] for row in rows[1:]] == ["40.00", "30.00", "40.00"]
    assert "score 1 × 40 points = 40" in rows[1][7]
    assert rows[2][7] == "See me"
    for warning in (
        "not found in the gradebook: Team C",
        "Moodle rejects a higher grade: Bob Team",
        "Comments preserved, since grader did not write them: Li Wei",
    ):
        assert warning in stderr
    assert zipfile.ZipFile(tmp_path / "out/feedback.zip").namelist() == [
        "Team C_13_assignsubmission_file_/feedback.txt"
    ]


def test_ambiguous_date_format_is_rejected(fill_gradebook, tmp_path):
    export = TEAMS.replace("Monday, 1 February 2027,", "01/02/2027")
    assignment = write_file(tmp_path / "hw.yaml", "problems: {gae: 40}\ndue: 2027-02-01 23:59")
    stderr, rows = fill_gradebook(
        export, {"Team A_1_assignsubmission_file/gae.py": CORRECT_GAE}, "--assignment", assignment
    )
    assert (rows, "`01/02/2027 11:59 PM`, cannot be read" in stderr) == (None, True)


def test_d2l_rows_match_by_name_unless_the_name_is_duplicated(fill_gradebook):
    export = (
        "OrgDefinedId,Last Name,First Name,HW 1 Points Grade <Numeric MaxPoints:19 Weight:5>,End-of-Line Indicator\n"
        "#1,Lovelace,Ada,,#\n#2,Wei,Li,,#\n"
    )
    people = ("101-5 - Ada Lovelace", "102-5 - Li Wei", "103-5 - Li Wei")
    stderr, rows = fill_gradebook(
        export, {f"{person} - Oct 10, 2025 1022 AM/gae.py": INCORRECT_GAE for person in people}
    )
    assert rows[1:] == [["#1", "8.00", "#"], ["#2", "", "#"]]
    assert "not found in the gradebook: Li Wei (102-5), Li Wei (103-5)" in stderr


def test_translated_moodle_worksheet_gets_grades_and_comments(fill_gradebook):
    _, rows = fill_gradebook(MOODLE, MOODLE_ZIP, delimiter=";")
    assert [row[3] for row in rows[1:]] == ["8,00", "0,00"]
    assert "λ is never used" in rows[1][6]
    assert "&lt;script&gt;" in rows[2][6]


@pytest.mark.parametrize(
    ("export", "options", "expected_message"),
    [
        (CANVAS, [], "--column. It has: Quiz (7), Homework 1 (8)"),
        (CANVAS.replace("19.00", ""), ["--column", "Homework 1"], "Points Possible"),
        (CANVAS.replace("102", "101"), ["--column", "Quiz"], "the id 101 is on two rows"),
        ("name,mark\nada,1\n", [], "neither a Canvas gradebook nor a Moodle worksheet"),
        (MOODLE.replace("19,00", "1.000"), [], "decimals or thousands"),
        ("", [], "neither"),
        (MOODLE[1:].encode("cp1252"), [], "CSV UTF-8"),
    ],
    ids=lambda part: str(part)[:10],
)
def test_invalid_export_is_rejected_before_grading(fill_gradebook, tmp_path, export, options, expected_message):
    assert expected_message in fill_gradebook(export, CANVAS_ZIP, *options)[0]
    assert not (tmp_path / "out").exists()


def test_column_option_needs_a_gradebook(tmp_path):
    process = run_cli("grade", write_file(tmp_path / "class.zip", make_zip(CANVAS_ZIP)), "--column", "Quiz")
    assert (process.returncode, "--gradebook" in process.stderr) == (2, True)


@pytest.mark.parametrize(("edited_cell", "expected_cell"), [("8,00", ""), ("11", "11")])
def test_dropping_a_learner_clears_only_generated_cells(fill_gradebook, tmp_path, edited_cell, expected_cell):
    _, before = fill_gradebook(MOODLE, MOODLE_ZIP, delimiter=";")
    gradebook_path = tmp_path / "out" / "gradebook.csv"
    gradebook_path.write_bytes(gradebook_path.read_bytes().replace(b"8,00", edited_cell.encode()))
    stderr = run_cli("grade", "--out", gradebook_path.parent, "--drop-learner", "Ada Lovelace").stderr
    _, ada, wei = csv.reader(io.StringIO(gradebook_path.read_text(encoding="utf-8-sig")), delimiter=";")
    assert (ada[3], ada[6], wei) == (expected_cell, "", before[2])
    assert ("Ada Lovelace had 8,00" in stderr) == (not expected_cell)
    gradebook_path.write_bytes(gradebook_path.read_bytes().replace(b"Abgegeben;;", b"Abgegeben;8,00;"))
    run_cli("grade", "--out", gradebook_path.parent)
    assert f"Lovelace;Abgegeben;{expected_cell or '8,00'};" in gradebook_path.read_text(encoding="utf-8")


def test_earlier_grade_typed_into_the_output_gradebook_is_preserved(fill_gradebook, tmp_path):
    gradebook_path = tmp_path / "out" / "gradebook.csv"
    fill_gradebook(CANVAS, {"lovelaceada_101_1_gae.py": CORRECT_GAE}, "--column", "Homework 1")
    run_cli(
        "grade",
        write_file(tmp_path / "late.zip", make_zip({"lovelaceada_101_2_gae.py": INCORRECT_GAE})),
        "--out",
        gradebook_path.parent,
    )
    assert b"A,4.00,8.00," in gradebook_path.read_bytes()
    gradebook_path.write_bytes(gradebook_path.read_bytes().replace(b"A,4.00,8.00,", b"A,4,19,"))
    assert "lovelaceada has 19, and not 8" in run_cli("grade", "--out", gradebook_path.parent).stderr
    assert b"A,4,19," in gradebook_path.read_bytes()


def test_gradebook_resaved_with_decimal_commas_is_still_updated(fill_gradebook, tmp_path):
    gradebook_path = tmp_path / "out" / "gradebook.csv"
    export = "Username,Email,HW Points Grade <Numeric MaxPoints:9.5>,End-of-Line Indicator\n#ada,a@x.edu,,#\n"
    assert fill_gradebook(export, {"ada/gae.py": CORRECT_GAE})[1][1] == ["#ada", "9.50", "#"]
    gradebook_path.write_bytes(gradebook_path.read_bytes().replace(b",", b";").replace(b"9.50", b"9,5"))
    run_cli("grade", write_file(tmp_path / "gae.py", INCORRECT_GAE), "--learner=ada", "--out", gradebook_path.parent)
    assert b',"4,00",' in gradebook_path.read_bytes()


def parse_export(tmp_path, text, column=None):
    return GradebookCsv(write_file(tmp_path / "export.csv", text), column)


@pytest.mark.parametrize("cell", ["1101.00", '"1101,00"', '"1,101"', "1 101", "'1101"])
def test_canvas_id_is_normalized_from_spreadsheet_number_formats(tmp_path, cell):
    assert parse_export(tmp_path, CANVAS.replace("101", cell), "Quiz").columns.row_ids[1] == "1101"


@pytest.mark.parametrize(
    ("export", "expected_message"),
    [
        (CANVAS.replace("101", "1.01E+13"), "rounded an id"),
        (CANVAS.replace(",ada", ',"ada'), "do not pair up"),
        (CANVAS.replace('"Li, Wei"', "“Li, Wei”"), "needs straight quotes"),
        (CANVAS.replace('"Li, Wei",102,wei,A,-1,,60', '"""Li, Wei"",102,wei,A,-1,,60"'), "all in one cell"),
        (MOODLE.replace("Kommentar", "Kommentar;Bonus").replace("-;", "-;;5"), "may be `Bestwertung` or `Bonus`"),
    ],
    ids=["rounded", "open quote", "curly quotes", "one cell", "added column"],
)
def test_corrupted_export_is_rejected_with_its_cause(tmp_path, export, expected_message):
    with pytest.raises(GraderError, match=expected_message):
        parse_export(tmp_path, export, "Quiz")


@pytest.mark.parametrize(
    ("time", "trailing_cells"),
    [
        ("01.02.2027", ";"),
        ("46419,99931", ";"),
        ("2/1/2027", ";"),
        ("-", ";Meine Notiz"),
        ("-", "gae: score 1 × 40 points = 40. Handed in 2027-02-01 23:59, due 2027-02-01 23:59: on time.;"),
    ],
)
def test_translated_moodle_worksheet_columns_are_inferred(tmp_path, time, trailing_cells):
    header = "ID;Name;Status;Bewertung;Bestwertung;Änderbar;Abgabe;Bewertet;Kommentar;"
    header += "Notiz" if trailing_cells.endswith("Notiz") else ""
    columns = parse_export(
        tmp_path, f"{header}\nTeilnehmer/in11;Ada;Abgegeben;;40,00;Ja;{time};-;{trailing_cells}\n"
    ).columns
    assert (columns.grade_index, columns.max_points_text, columns.time_index, columns.feedback_index) == (
        3,
        "40,00",
        6,
        8,
    )


@pytest.mark.parametrize(
    ("delimiter", "decimal_separator", "expected_delimiter"), [("\t", ".", ","), ("\t", ",", ","), (";", ",", ";")]
)
def test_canvas_gradebook_has_a_delimiter_that_canvas_imports(
    fill_gradebook, tmp_path, delimiter, decimal_separator, expected_delimiter
):
    export = "Student|ID|Section|HW (8)\nPoints Possible|||19.00\nLi, Wei|102|A|\n"
    _, rows = fill_gradebook(
        export.replace("|", delimiter).replace(".", decimal_separator), CANVAS_ZIP, delimiter=expected_delimiter
    )
    assert rows[2] == ["Li, Wei", "102", "A", f"8{decimal_separator}00"]
    assignment = write_file(tmp_path / "hw.yaml", "problems: {gae: 19}\noverrides: {liwei: {gae: 9.5}}")
    run_cli("grade", "--out", tmp_path / "out", "--assignment", assignment)
    with (tmp_path / "out/gradebook.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file, delimiter=expected_delimiter))[2][3] == f"9{decimal_separator}50"


@pytest.mark.parametrize("delimiter", ["\t", ";"])
def test_d2l_gradebook_has_only_importable_columns_and_later_runs_still_find_rows(fill_gradebook, tmp_path, delimiter):
    grade_title = "HW 1 Points Grade <Numeric MaxPoints:19>"
    export = (
        f"OrgDefinedId,Username,Last Name,First Name,Email,Sections,{grade_title},HW 1 Weighted Grade,"
        "End-of-Line Indicator\n#01,#al,Lovelace,Ada,al@example.org,A,,,#\n#02,#lw,Wei,Li,lw@example.org,A,,,#\n"
    )
    _, rows = fill_gradebook(
        export.replace(",", delimiter), {"101-5 - Ada Lovelace - Oct 10, 2025 1022 AM/gae.py": INCORRECT_GAE}
    )
    assert rows[0] == ["OrgDefinedId", "Username", grade_title, "End-of-Line Indicator"]
    late = write_file(tmp_path / "late.zip", make_zip({"102-5 - Li Wei - Oct 11, 2025 1022 AM/gae.py": CORRECT_GAE}))
    run_cli("grade", late, "--out", tmp_path / "out")
    lines = (tmp_path / "out/gradebook.csv").read_text("utf-8-sig").splitlines()
    assert lines == [",".join(rows[0]), "#01,#al,8.00,#", "#02,#lw,19.00,#"]
    assert not (tmp_path / "out/edited").exists()
    # A column that the instructor adds cannot be uploaded, but is not lost.
    write_file(tmp_path / "out/gradebook.csv", "".join(f"Comment,{line}\n" for line in lines))
    run_cli("grade", "--out", tmp_path / "out")
    assert (tmp_path / "out/gradebook.csv").read_text("utf-8-sig").splitlines() == lines
    assert (tmp_path / "out/edited/gradebook.csv").read_text().startswith("Comment,")


def test_moodle_grades_of_zero_are_listed_until_moodle_has_them(fill_gradebook, tmp_path):
    warning = "Moodle may skip a grade of 0 on import, so check or enter it there for: Li Wei\n"
    assert warning in fill_gradebook(MOODLE, MOODLE_ZIP)[0]
    assert warning in run_cli("grade", "--out", tmp_path / "out").stderr
    assert "grade of 0" not in fill_gradebook(MOODLE.replace("Wei;Abgegeben;", "Wei;Abgegeben;0,00"), MOODLE_ZIP)[0]
