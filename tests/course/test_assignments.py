"""Points, dates, groups and overrides."""

import json
import re
import zipfile
from pathlib import Path

import jsonschema
import pytest
import yaml

from grader.course.assignment import Assignment
from grader.utils.errors import GraderError
from tests.course.helpers import CORRECT_TD, dry_run, parse_rows_by_learner, read_grade_column, write_files
from tests.support import CORRECT_GAE, INCORRECT_GAE, ROOT, run_cli, write_file

# INCORRECT_GAE scores 8 of 19.
POINTS = "problems: {gae: 19, td_residuals: 21}\n"
DATES = "due: 2027-02-01 23:59\ntimezone: America/Los_Angeles\nlate: {per_day: 0.1, grace_minutes: 10}\n"


@pytest.fixture
def run_grade(tmp_path):
    def run(assignment_text, files=None, *options):
        paths = [write_files(tmp_path / "class", files)] if files is not None else []
        assignment = write_file(tmp_path / "hw.yaml", assignment_text)
        return run_cli("grade", *paths, "--assignment", assignment, "--out", tmp_path / "out", "--jobs=1", *options)

    return run


def build_attempt(user, time, code=CORRECT_GAE + CORRECT_TD):
    return {f"HW_{user}_attempt_2027-02-{time}_hw.py": code}


def test_points_lateness_extensions_and_overrides_are_recalculated_without_regrading(run_grade, tmp_path):
    files = (
        build_attempt("007", "01-23-59-00")
        | build_attempt("grace", "02-00-09-00")
        | build_attempt("late", "02-00-09-01")
        | build_attempt("later", "02-23-59-01", INCORRECT_GAE + CORRECT_TD)
        | build_attempt("never", "20-00-00-00")
        | build_attempt("extended", "03-12-00-00")
        | build_attempt("again", "01-10-00-00")
        | build_attempt("again", "02-10-00-00", CORRECT_GAE)
    )
    names = "extensions: {extended: 2027-02-03 23:59, extnded: 2027-02-03 23:59}\n"
    names += "overrides:\n  later: {gae: 9, reason: Regrade request}\n  007: {td_residuals: 20.5}\n"
    first, output_directory = run_grade(POINTS + DATES + names, files), tmp_path / "out"
    totals = {
        "007": "39.5",
        "again": "17.1",
        "extended": "40",
        "grace": "40",
        "late": "36",
        "later": "24",
        "never": "0",
    }
    assert read_grade_column(output_directory, "total") == totals
    assert (
        read_grade_column(output_directory, "gae")["later"],
        read_grade_column(output_directory, "days_late")["later"],
    ) == ("9", "2")
    assert "hw.yaml:5: extensions.extnded: this name matches no learner. Did you mean `extended`?" in first.stderr
    assert "only in an earlier attempt, which does not count, for: again" in first.stderr
    assert (output_directory / "feedback/later.txt").read_text(encoding="utf-8").splitlines()[:6] == [
        "later: 24 of 40",
        "  gae: score 0.421053 × 19 points = 8, changed to 9 (Regrade request)",
        "  td_residuals: score 1 × 21 points = 21",
        "  Sum: 9 + 21 = 30",
        "  Handed in 2027-02-02 23:59:01, due 2027-02-01 23:59: 2 days late",
        "  Late: 30 less 20% = 24",
    ]
    grades = json.loads((output_directory / "results.json").read_bytes())["marks"]
    assert {entry["learner"]: f"{entry['total']:g}" for entry in grades} == totals
    again = run_grade(POINTS + DATES.replace("0.1", "0.5") + names, {})
    assert "Graded 0 solutions" in again.stderr
    assert again.stderr.endswith(
        "3 learners:\n  again: total 17.1 → 9.5\n  late: total 36 → 20\n  later: total 24 → 0\n"
    )
    assert "late: gae 19 → 38, total 20 → 59" in run_grade(POINTS.replace("19", "38")).stderr


def test_gradescope_times_are_utc_and_group_members_share_one_job(run_grade, tmp_path):
    entry = "submission_{}:\n  :created_at: {}\n  :submitters:\n  - :name: {}\n    :sid: {}\n"
    metadata = entry.format(1, "2027-02-02 07:59:00", "Ada", 1) + "  - :name: Bob\n    :sid: 2\n"
    metadata += entry.format(2, "2027-02-02 08:30:00.000000000 Z", "Cy", 3)
    files = {
        "submission_metadata.yml": metadata,
        "submission_1/gae.py": CORRECT_GAE,
        "submission_2/gae.py": CORRECT_GAE,
    }
    assert "Graded 2 solutions" in run_grade("problems: {gae: 10}\n" + DATES, files).stderr
    assert read_grade_column(tmp_path / "out", "total") == {"Ada": "10", "Bob": "10", "Cy": "9"}


def test_canvas_late_flag_has_no_penalty_and_bonus_problem_is_optional(run_grade, tmp_path):
    files = {"ada_101_9001_hw.py": CORRECT_GAE + CORRECT_TD, "bob_LATE_102_9002_gae.py": CORRECT_GAE}
    process = run_grade("problems: {gae: 10}\nbonus: {td_residuals: 2}\n" + DATES, files)
    assert process.returncode == 0
    assert read_grade_column(tmp_path / "out", "total") == {"ada": "12", "bob": "10"}
    assert read_grade_column(tmp_path / "out", "notes") == {"ada": "", "bob": "LATE in Canvas"}
    assert "no times, so no one is penalised" in process.stderr
    archive = zipfile.ZipFile(tmp_path / "out/feedback.zip")
    assert archive.namelist() == ["ada_101_9001_feedback.txt", "bob_102_9002_feedback.txt"]
    assert archive.read("bob_102_9002_feedback.txt") == (tmp_path / "out/feedback/bob.txt").read_bytes()


def test_problem_option_keeps_the_grades_of_other_problems(run_grade, tmp_path):
    first = run_grade(
        POINTS, {"ada/gae.py": INCORRECT_GAE, "ada/td_residuals.py": CORRECT_TD}, "--problem=td_residuals"
    )
    assert (first.returncode, "gae is not graded yet for: ada" in first.stderr) == (0, True)
    assert read_grade_column(tmp_path / "out", "gae") == {"ada": ""}
    second = run_grade(POINTS, {"ada/td_residuals.py": ""}, "--problem=gae")
    assert "ada: gae none → 8, total 21 → 29" in second.stderr


def test_group_submission_counts_for_each_member(run_grade, tmp_path):
    files = {
        "team1_101_9001_gae.py": CORRECT_GAE,
        "cy_103_9003_gae.py": CORRECT_GAE,
        "di_104_9004_gae.py": INCORRECT_GAE,
    }
    assignment_text = (
        "problems: {gae: 19}\noverrides: {bob: {gae: 1, reason: Absent}}\ngroups:\n  Team 1: [lovelaceada, bob]\n"
    )
    rejected = run_grade(assignment_text + "  Team 2: [cy, di]", files)
    assert (rejected.returncode, "hw.yaml:5: groups.Team 2: cy, di have different" in rejected.stderr) == (2, True)
    export = "Student,ID,SIS Login ID,Section,HW (8)\nPoints Possible,,,,19\n"
    export += '"Lovelace, Ada",101,al,A,\nBob Doe,102,bob,A,\nCy,103,cy,A,\nDi,104,di,A,\n'
    run_grade(
        assignment_text + "  Team 2: {members: [cy, di], handed_in_by: di}",
        {},
        "--gradebook",
        write_file(tmp_path / "e.csv", export),
    )
    output_directory = tmp_path / "out"
    assert read_grade_column(output_directory, "total") == {"bob": "1", "cy": "8", "di": "8", "lovelaceada": "19"}
    assert re.findall(r"A,([\d.]+)", (output_directory / "gradebook.csv").read_text(encoding="utf-8")) == [
        "19.00",
        "1.00",
        "8.00",
        "8.00",
    ]
    assert (
        parse_rows_by_learner((output_directory / "inventory.csv").read_text(encoding="utf-8"))["cy"]["fate"]
        == "superseded"
    )
    assert b"Absent" not in zipfile.ZipFile(output_directory / "feedback.zip").read("team1_101_9001_feedback.txt")


def test_classroom50_points_are_integers_capped_at_the_maximum(run_grade):
    def get_result(assignment_text):
        process = run_grade(
            assignment_text,
            {"gae.py": INCORRECT_GAE, "td_residuals.py": CORRECT_TD},
            "--learner=ada",
            "--format=classroom50",
        )
        return json.loads(process.stdout)

    assert [
        (test["score"], test["max-score"]) for test in get_result("problems: {gae: 10, td_residuals: 5}")["tests"]
    ] == [
        (4, 10),
        (5, 5),
    ]
    with_bonus = get_result("problems: {td_residuals: 5}\nbonus: {gae: 10}")
    assert (with_bonus["schema"], with_bonus["score"], with_bonus["max-score"]) == ("classroom50/result/v1", 5, 5)


@pytest.mark.parametrize(
    ("assignment_text", "expected_message"),
    [
        ("title: x", ":1: missing the key `problems`"),
        ("problems: [gae]", ":1: problems: give each problem its points"),
        ("problems:\n  gea: 1", ":2: problems.gea: There is no problem `gea`. Did you mean `gae`?"),
        ("problems:\n  gae: 1\n  td_residuals: ten", ":3: problems.td_residuals: `ten` is not a plain number"),
        ("problems: {gae: nan}", ":1: problems.gae: `nan` is not a plain number"),
        ("problems: {gae: 0}", "nothing to earn"),
        (POINTS + "bonus: {gae: 1}", ":2: bonus.gae: `gae` is in the assignment already"),
        (POINTS + "extension: {}", ":2: extension: unknown key. Did you mean `extensions`?"),
        (POINTS + "due: 2027-02-01", ":2: due: `2027-02-01` is not a date with a time of day"),
        (POINTS + "timezone: America/Los Angeles", "Did you mean `America/Los_Angeles`?"),
        (POINTS + "late: {per_day: 0.1}", ":2: late: this needs a `due` date"),
        (POINTS + DATES.replace("0.1", "10"), ":4: late.per_day: expected a number <= 1"),
        (POINTS + "overrides:\n  bob: {gea: 1}", ":3: overrides.bob.gea: this is not a problem of the assignment"),
        (POINTS + "overrides:\n  bob: {gae: -1}", ":3: overrides.bob.gae: `-1` is not a plain number"),
        (POINTS + "overrides:\n  bob: {gae: 1}\n  bob: {gae: 2}", ":4: the key `bob` appears twice"),
        (POINTS + "groups:\n  a: [ada]\n  b: [ada]", ":4: groups.b: `ada` is in `a` already"),
        ("version: 3\nnew: 1", ":1: version: this grader reads only versions 1 and 2"),
    ],
)
def test_invalid_assignment_error_names_line_and_key(tmp_path, assignment_text, expected_message):
    preview = dry_run(
        write_file(tmp_path / "ada.py", CORRECT_GAE), "--assignment", write_file(tmp_path / "hw.yaml", assignment_text)
    )
    assert (preview.status, expected_message in preview.stderr) == (2, True), preview.stderr


def test_documented_assignment_is_valid_and_matches_the_schema(tmp_path):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/instructors.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert (
        dry_run(
            write_file(tmp_path / "ada.py", CORRECT_GAE), "--assignment", write_file(tmp_path / "hw.yaml", text)
        ).status
        == 0
    )
    schema = json.loads(run_cli("schema", "--assignment").stdout)
    jsonschema.validate(yaml.safe_load(text), schema)
    pages = [(ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("instructors.md", "manual-grading.md")]
    assert set(re.findall(r"`(\w+)`", "".join(pages))) >= {
        key for definition in schema["$defs"].values() for key in definition["properties"]
    }


def test_emailed_file_is_at_least_as_late_as_the_previous_submission(run_grade, tmp_path):
    assignment_text, output_directory = POINTS + DATES, tmp_path / "out"
    run_grade(
        assignment_text,
        build_attempt("late", "03-12-00-00", INCORRECT_GAE + CORRECT_TD)
        | build_attempt("early", "01-12-00-00", INCORRECT_GAE + CORRECT_TD),
    )
    for learner, code in (("late", CORRECT_GAE + "# first"), ("late", CORRECT_GAE), ("early", CORRECT_GAE)):
        stderr = run_grade(assignment_text, None, write_file(tmp_path / "gae.py", code), "--learner", learner).stderr
    assert read_grade_column(output_directory, "total") == {"early": "40", "late": "32"}
    assert "waives that): late" in stderr and "no late penalty, for: early" in stderr
    assert "Handed in after work of 2027-02-03 12:00" in (output_directory / "feedback/late.txt").read_text(
        encoding="utf-8"
    )
    run_grade(assignment_text + "extensions: {late: 2027-02-04 00:00}")
    assert read_grade_column(output_directory, "total") == {"early": "40", "late": "40"}


def test_emailed_file_keeps_the_canvas_late_flag(run_grade, tmp_path):
    run_grade(POINTS, {"ada_LATE_101_9001_gae.py": INCORRECT_GAE, "bob_102_9002_gae.py": INCORRECT_GAE})
    run_grade(POINTS, None, write_file(tmp_path / "gae.py", CORRECT_GAE), "--learner", "ada")
    assert "LATE in Canvas" in read_grade_column(tmp_path / "out", "notes")["ada"]


def parse_assignment(text):
    return Assignment(Path("hw.yaml"), text.encode(), str)


@pytest.mark.parametrize(("entry", "number"), [(".5", 0.5), ("00.50", 0.5), ("1.", 1), ("'0.5'", 0.5), ("5e-1", 0.5)])
def test_common_number_formats_are_accepted(entry, number):
    assignment_text = (
        "problems: {gae: N}\ndue: 2027-02-01 23:59\nlate: {per_day: N}\noverrides: {ada: {gae: N, reason: 12}}"
    )
    assignment = parse_assignment(assignment_text.replace("N", entry))
    assert (assignment.points["gae"], assignment.late_policy.per_day) == (number, number)
    assert assignment.overrides["ada"] == ({"gae": number}, "12")


@pytest.mark.parametrize(
    ("entry", "expected_message"),
    [
        ("overrides: {ada: {gae: +2}}", r"`\+2` is not a plain number"),
        ("overrides: {ada: {gae: 1_0}}", "not a plain number"),
        ("overrides: {ada: {gae: 7,5}}", "decimals with a point"),
        ("overrides: {ada: {gae: 2, GAE: 3}}", "has an override already"),
        ("late: {per_day: 0,1}", "decimals with a point"),
        ("late: {per_day: 10%}", "such as 0.1 for 10%"),
        ("late: 0.1", "expected a mapping"),
        ("groups: {one: ada and bob}", "expected a mapping or a list"),
        ("groups: {one: [ada, '']}", "each with a name"),
        ("groups: {one: [ada, ' ']}", "each with a name"),
        ("groups: {' ': [ada]}", "name is blank"),
        ("groups: {one: [“Lee, Cy”, di]}", "curly quotes"),
        ("overrides: {‘ada’: {gae: 2}}", "curly quotes"),
        ("overrides: {ada: {gae:2}}", "a space after the colon"),
        ("overrides: {ada: {gae: 2, reason: Ill, twice}}", "Quote a reason"),
        ("timezone: EST", "no daylight saving time"),
        ("timezone: PST", "Use an IANA name"),
        ("timezone: UTC+1", "Use an IANA name"),
    ],
)
def test_ambiguous_entry_is_rejected_with_its_cause(entry, expected_message):
    with pytest.raises(GraderError, match=f"hw.yaml:3: .*{expected_message}"):
        parse_assignment(f"{POINTS}due: 2027-02-01 23:59\n{entry}")


def test_extension_before_the_due_date_is_ignored_with_a_warning(run_grade, tmp_path):
    stderr = run_grade(
        POINTS + DATES + "extensions: {ada: 2026-02-03 23:59}", build_attempt("ada", "01-12-00-00")
    ).stderr
    assert (read_grade_column(tmp_path / "out", "total"), "before the due date" in stderr) == ({"ada": "40"}, True)


def test_emailed_part_of_a_group_submission_keeps_the_late_penalty(run_grade, tmp_path):
    assignment_text = POINTS + DATES + "groups: {one: [ada, bob]}"
    run_grade(assignment_text, build_attempt("bob", "02-12-00-00", CORRECT_TD))
    run_grade(assignment_text, None, write_file(tmp_path / "gae.py", CORRECT_GAE), "--learner", "ada")
    assert read_grade_column(tmp_path / "out", "total") == {"ada": "36", "bob": "36"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_assignment_accepts_no_break_spaces_and_common_encodings(run_grade, tmp_path, encoding):
    assignment_text = "title: “One”\nproblems: {gae: 19}\ngroups: {Team 1: [cy, di]}\n"
    assignment_text += "overrides:\n  Al O’Neil\u200b: {gae: 9}\n  Team 1: {gae: 7}\n"
    pasted = assignment_text.replace(" ", "\xa0").replace("\n", "\r\n").encode(encoding)
    run_grade(pasted, {"Al O'Neil/gae.py": CORRECT_GAE, "cy/gae.py": CORRECT_GAE})
    assert read_grade_column(tmp_path / "out", "total") == {"Al O'Neil": "9", "cy": "7", "di": "7"}
