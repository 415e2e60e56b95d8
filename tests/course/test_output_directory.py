"""A run adds to and updates its output directory, and loses no grade and no edit."""

import csv
import io
import json
import shutil
import zipfile

import pytest

from tests.course.helpers import CORRECT_TD, dry_run, parse_rows_by_learner, read_grade_column, write_files
from tests.sandbox.kernels import linux_only
from tests.support import (
    CORRECT_GAE,
    CORRECT_RUNNING_MEAN,
    INCORRECT_GAE,
    ROOT,
    RUNNING_MEAN,
    make_zip,
    run_cli,
    write_file,
)

STORED = ROOT / "tests" / "stored"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_grade(tmp_path, output_directory):
    def run(name, files, *options):
        path = (
            write_file(tmp_path / name, make_zip(files))
            if name.endswith(".zip")
            else write_files(tmp_path / name, files)
        )
        return run_cli("grade", path, "--out", output_directory, "--jobs=1", *options)

    return run


def read_output_files(output_directory):
    files = (path for path in output_directory.rglob("*") if path.is_file() and "journal" not in path.name)
    return {path.relative_to(output_directory).as_posix(): path.read_bytes() for path in files}


def test_partial_run_keeps_other_learners_and_problems_until_dropped(run_grade, output_directory):
    run_grade("class", {"ada/hw.py": CORRECT_GAE + CORRECT_TD, "bob/hw.py": INCORRECT_GAE + CORRECT_TD})
    before = read_output_files(output_directory)
    late_run = run_grade("late", {"cy/hw.py": CORRECT_GAE + CORRECT_TD}, "--format=csv")
    assert (late_run.returncode, list(parse_rows_by_learner(late_run.stdout))) == (0, ["cy"])
    assert late_run.stderr.endswith("cy (new): gae none → 1, td_residuals none → 1, mean none → 1\n")
    assert read_output_files(output_directory)["feedback/bob.txt"] == before["feedback/bob.txt"]
    single_problem_run = run_grade("class", {"bob/hw.py": CORRECT_GAE}, "--problem=gae")
    assert single_problem_run.stderr.endswith("1 learner:\n  bob: gae 0.421053 → 1, mean 0.710527 → 1\n")
    assert read_grade_column(output_directory, "td_residuals") == {"ada": "1", "bob": "1", "cy": "1"}
    assert len(json.loads((output_directory / "results.json").read_bytes())["results"]) == 6
    run_cli("grade", "--out", output_directory, "--drop-learner=bob", "--drop-problem=td_residuals")
    assert (output_directory / "grades.csv").read_text() == "learner,gae,mean,notes\nada,1,1,\ncy,1,1,\n"
    assert sorted(path.name for path in (output_directory / "feedback").iterdir()) == ["ada.txt", "cy.txt"]


def test_user_edits_are_preserved_or_backed_up(run_grade, output_directory):
    files = {
        "bob_102_9002_gae.py": INCORRECT_GAE,
        "cy_103_9003_gae.py": INCORRECT_GAE,
        "di_104_9004_gae.py": INCORRECT_GAE,
    }
    run_grade("class.zip", files)
    cy, bob, di, grades = (
        output_directory / name for name in ("feedback/cy.txt", "feedback/bob.txt", "feedback/di.txt", "grades.csv")
    )
    cy.write_bytes(b"\xef\xbb\xbf" + cy.read_bytes().replace(b"\n", b"\r\n") + b"Come and see me.")
    di.write_bytes(b"Well done.\n" + di.read_bytes())
    bob.write_bytes(bob.read_bytes().replace(b"42%", b"50%"))
    grades.write_bytes(grades.read_bytes() + b"emailed,1,1,\n")
    write_file(output_directory / "feedback/mine.txt", "mine")
    edited = read_output_files(output_directory)
    stderr = run_grade("class.zip", files | {"cy_103_9005_gae.py": CORRECT_GAE}).stderr
    current = read_output_files(output_directory)
    assert current["feedback/cy.txt"].startswith(b"cy: 100%")
    assert current["feedback/cy.txt"].endswith(b"\n\nCome and see me.\n")
    assert (
        zipfile.ZipFile(output_directory / "feedback.zip").read("cy_103_9005_feedback.txt")
        == current["feedback/cy.txt"]
    )
    for name in ("feedback/di.txt", "feedback/mine.txt"):
        assert current[name] == edited[name]
    for name in ("feedback/bob.txt", "grades.csv"):
        assert current[f"edited/{name}"] == edited[name] != current[name]
        assert f"edited/{name}" in stderr
    run_cli("grade", "--out", output_directory, "--drop-learner=cy")
    assert read_output_files(output_directory)["edited/feedback/cy.txt"] == current["feedback/cy.txt"]


def test_later_learner_with_duplicate_name_gets_a_new_row_and_no_override(run_grade, output_directory, tmp_path):
    assignment = write_file(tmp_path / "hw.yaml", "problems: {gae: 19}\noverrides: {liwei: {gae: 10}}")
    run_grade("class.zip", {"liwei_103_9001_gae.py": INCORRECT_GAE}, "--assignment", assignment)
    run_grade("late.zip", {"liwei_102_9002_gae.py": CORRECT_GAE})
    assert read_grade_column(output_directory, "total") == {"liwei": "10", "liwei (102)": "19"}


def test_known_name_in_a_new_section_is_rejected_as_ambiguous(run_grade, output_directory, tmp_path):
    run_grade("monday", {"ada/gae.py": CORRECT_GAE, "bob/gae.py": INCORRECT_GAE})
    rejected = run_grade("friday", {"ada/gae.py": INCORRECT_GAE, "cy/gae.py": CORRECT_GAE})
    assert (rejected.returncode, "may be a different person" in rejected.stderr) == (2, True)
    assert dry_run(tmp_path / "friday", "--out", output_directory, "--resubmitted").learners == {"ada", "cy"}
    run_cli("grade", "friday", "monday", "--out", output_directory, cwd=tmp_path)
    assert read_grade_column(output_directory, "gae") == {
        "ada": "1",
        "ada (friday)": "0.421053",
        "bob": "0.421053",
        "cy": "1",
    }


@pytest.mark.parametrize(
    ("first_path", "second_path"),
    [
        ("a_l_101_9001_gae.py", "a_l_LATE_101_9005_gae.py"),
        ("a_l_11_assignsubmission_file/gae.py",) * 2,
        ("HW_a_l_attempt_2027-01-01-09-00-00_gae.py", "HW_a_l_attempt_2027-01-02-09-00-00_gae.py"),
        ("a_l/gae.py",) * 2,
    ],
)
def test_regrading_the_first_download_keeps_the_resubmission(run_grade, output_directory, first_path, second_path):
    other_path = first_path.replace("a_l", "bob").replace("101", "102").replace("11_", "12_")
    run_grade("class.zip", {first_path: INCORRECT_GAE, other_path: CORRECT_GAE})
    run_grade("more.zip", {second_path: CORRECT_GAE})
    assert (
        "Previous grades are unchanged"
        in run_grade("class.zip", {first_path: INCORRECT_GAE, other_path: CORRECT_GAE}).stderr
    )
    assert read_grade_column(output_directory, "gae") == {"a_l": "1", "bob": "1"}


def test_emailed_file_replaces_one_solution_and_survives_a_regrade(run_grade, output_directory, tmp_path):
    files = {"ada_101_9001_gae.py": INCORRECT_GAE, "ada_101_9002_td_residuals.py": CORRECT_TD}
    run_grade(
        "class.zip", files, "--assignment", write_file(tmp_path / "hw.yaml", "problems: {gae: 19, td_residuals: 1}")
    )
    assert "ada: gae 8 → 19, total 9 → 20" in run_grade("mail", {"gae.py": CORRECT_GAE}, "--learner=ada").stderr
    stderr = run_grade("class.zip", files, "--seed=5").stderr
    assert ("Graded 1 solution," in stderr, "No grade changed" in stderr) == (True, True)
    assert "No grade changed" in run_grade("report.zip", {"ada_101_9003_report.pdf": ""}).stderr
    assert "td_residuals 1 → 0" in run_grade("again.zip", {"ada_101_9004_hw.py": f"{CORRECT_GAE}# again"}).stderr


def test_deleting_a_solution_file_resets_its_grade(run_grade, output_directory, tmp_path):
    run_grade("class", {"ada/gae.py": CORRECT_GAE, "bob/gae.py": CORRECT_GAE})
    for name, code in (("gae.py", CORRECT_GAE), ("td_residuals.py", CORRECT_TD)):
        run_cli("grade", write_file(tmp_path / name, code), "--learner=cy", "--problem=gae", "--out", output_directory)
    assert read_grade_column(output_directory, "gae")["cy"] == "1"
    (tmp_path / "class/bob/gae.py").unlink()
    assert "bob: gae 1 → 0" in run_grade("class", {}).stderr


def test_non_ascii_name_gets_a_feedback_file_in_the_c_locale(output_directory, tmp_path):
    path = write_file(tmp_path / "class.zip", make_zip({"zoë/gae.py": CORRECT_GAE}))
    assert run_cli("grade", path, "--out", output_directory, env={"LC_ALL": "C", "PYTHONUTF8": "0"}).returncode == 0
    assert (output_directory / "feedback/zoë.txt").exists()


def test_single_learner_directory_needs_the_learner_option(run_grade):
    run_grade("class", {"ada/gae.py": CORRECT_GAE})
    rejected = run_grade("cy", {"gae.py": CORRECT_GAE})
    assert (rejected.returncode, "--learner NAME" in rejected.stderr) == (2, True)


def test_stale_results_are_listed_after_a_problem_changes(run_grade, output_directory, tmp_path):
    bank = write_file(tmp_path / "bank/running_mean.yaml", RUNNING_MEAN).parent
    run_grade("class", {"ada.py": CORRECT_RUNNING_MEAN}, "--problems", bank)
    run_grade("late", {"cy.py": CORRECT_RUNNING_MEAN}, "--problems", bank)
    write_file(bank / "running_mean.yaml", RUNNING_MEAN + "    weight: 3")
    assert f"(grade {tmp_path / 'late'} again) for: cy" in run_grade("class", {}, "--problems", bank).stderr
    assert read_grade_column(output_directory, "notes") == {
        "ada": "",
        "cy": "graded on an earlier version: running_mean",
    }


@pytest.mark.parametrize(
    ("submitted_path", "expected_entry_name"),
    [
        ("Ada L_11_assignsubmission_file_gae.py", "Ada L_11_assignsubmission_file_/feedback.txt"),
        ("1-5 - Ada L - Oct 10, 2025 1022 AM/gae.py", "1-5 - Ada L - Oct 10, 2025 1022 AM/feedback.txt"),
        ("HW/Team 1/L_Ada_ada_11/gae.py", "multi_feedback/L_Ada_ada_11/feedback.txt"),
    ],
)
def test_feedback_archive_uses_the_entry_names_of_the_lms(
    run_grade, output_directory, submitted_path, expected_entry_name
):
    run_grade("class.zip", {submitted_path: INCORRECT_GAE})
    assert "λ is never used" in zipfile.ZipFile(output_directory / "feedback.zip").read(expected_entry_name).decode()


def test_recalculation_is_rejected_if_no_run_has_finished(output_directory):
    write_file(output_directory / "journal.sqlite", "")
    process = run_cli("grade", "--out", output_directory)
    assert (process.returncode, "Give a PATH" in process.stderr, read_output_files(output_directory)) == (2, True, {})


def test_version_1_directory_migrates_with_its_results_and_comments(tmp_path):
    output_directory = shutil.copytree(STORED / "out-1", tmp_path / "out")
    with (output_directory / "feedback/bob.txt").open("a") as file:
        file.write("Come and see me.\n")
    database_bytes = (output_directory / "journal.sqlite").read_bytes()
    assert dry_run("--out", output_directory).learners == {"ada", "bob"}
    assert (output_directory / "journal.sqlite").read_bytes() == database_bytes
    late_file = write_file(tmp_path / "cy.py", (STORED / "class-1/ada/weighted_totals.py").read_text())
    stderr = run_cli("grade", late_file, "--problems", STORED / "problems-1", "--out", output_directory).stderr
    assert "Grades changed for 1 learner:\n  cy (new)" in stderr
    results = [
        json.loads((directory / "results.json").read_bytes())["results"]
        for directory in (output_directory, STORED / "out-1")
    ]
    assert results[0][:2] == results[1]
    assert (output_directory / "feedback/bob.txt").read_bytes().endswith(b"Come and see me.\n")
    assert not (output_directory / "edited").exists()


def test_version_2_directory_opens_with_unchanged_outputs(tmp_path):
    output_directory = shutil.copytree(STORED / "out-2", tmp_path / "out")
    stderr = run_cli("grade", "--out", output_directory, "--assignment", STORED / "assignment-1.yaml").stderr
    assert stderr.endswith("No grade changed.\n")
    assert not (output_directory / "edited").exists()
    for name in ("grades.csv", "gradebook.csv", "inventory.csv"):
        assert (output_directory / name).read_text("utf-8") == (STORED / "out-2" / name).read_text("utf-8")


KILL_AT_RENAME_TEMPLATE = """\
import os, sys
renames = iter(range({rename_count}))
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames, None) is None and os.kill(os.getpid(), 9))
"""


@linux_only
def test_kill_before_each_file_replacement_loses_nothing(run_grade, output_directory, tmp_path):
    export = write_file(
        tmp_path / "export.csv", "Student,ID,Section,HW (8)\nPoints Possible,,,19\nAda,101,A,\nBob,102,A,\n"
    )
    run_grade(
        "class.zip", {"ada_101_9001_gae.py": INCORRECT_GAE, "bob_102_9002_gae.py": INCORRECT_GAE}, "--gradebook", export
    )
    for name in ("feedback/ada.txt", "grades.csv"):
        write_file(output_directory / name, (output_directory / name).read_bytes() + b"By hand.\n")
    initial_copy = shutil.copytree(output_directory, tmp_path / "start")
    command = [
        "grade",
        "--jobs=1",
        "--out",
        output_directory,
        "--assignment",
        write_file(tmp_path / "hw.yaml", "problems: {gae: 38}\noverrides: {ada: {gae: 38}}"),
    ]
    expected_stderr, expected_files = run_cli(*command).stderr, read_output_files(output_directory)
    assert "ada: gae 0.421053 → 38" in expected_stderr
    for rename_count in range(9):
        shutil.rmtree(output_directory)
        shutil.copytree(initial_copy, output_directory)
        assert run_cli(*command, setup_code=KILL_AT_RENAME_TEMPLATE.format(rename_count=rename_count)).returncode == -9
        stderr = run_cli(*command).stderr
        assert read_output_files(output_directory) == expected_files
        assert stderr.partition("Grades changed")[2] == expected_stderr.partition("Grades changed")[2]


def test_csv_cells_fit_the_spreadsheet_length_limit(run_grade, output_directory):
    unreadable_files = {f"ada/{'𝛾' * 50}{number}.py": "\0" for number in range(400)}
    run_grade(
        "class.zip",
        unreadable_files | {"ada/gae.py": CORRECT_GAE, "bob/gae.py": CORRECT_GAE, f"bob/{'x' * 40_000}.txt": ""},
    )
    assert read_grade_column(output_directory, "gae") == {"ada": "1", "bob": "1"}
    for name in ("grades.csv", "inventory.csv"):
        cells = [
            cell
            for row in csv.reader(io.StringIO((output_directory / name).read_text(encoding="utf-8")))
            for cell in row
        ]
        assert 10_000 < max(len(cell.encode("utf-16-le")) // 2 for cell in cells) <= 32_767
