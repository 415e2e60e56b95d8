"""`grader grade` runs the repair search after grading, and stores each edit for the instructor only."""

import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from tests.support import CORRECT_GAE, GRADER_COMMAND, parse_results, run_cli, write_file

INCORRECT_GAE = CORRECT_GAE.replace("gamma * values[t + 1] - values[t]", "gamma * (values[t + 1] - values[t])")
EDIT = b"gamma * values[t + 1] - values[t]"


@pytest.fixture
def class_directory(tmp_path):
    for learner in ("ada", "bob"):
        write_file(tmp_path / "class" / learner / "gae.py", INCORRECT_GAE)
    return tmp_path / "class"


def find_files_containing(directory, text):
    return sorted(path.name for path in directory.rglob("*.*") if text in path.read_bytes())


def read_stored_fixes(output_directory):
    with closing(sqlite3.connect(output_directory / "journal.sqlite")) as database:
        return database.execute("SELECT rowid, name FROM fixes").fetchall()


def test_feedback_shows_fix_line_and_only_instructor_report_shows_edit(class_directory, tmp_path):
    output_directory = tmp_path / "out"
    results = parse_results(run_cli("grade", class_directory, "--out", output_directory, "--format", "json"))
    assert [(result["fix"]["lines"], "patched" in result["fix"]) for result in results] == [([8], False)] * 2
    assert {"ada.txt", "bob.txt", "results.json"} <= set(
        find_files_containing(output_directory, b"the brackets on line 8")
    )
    assert find_files_containing(output_directory, EDIT) == ["journal.sqlite", "report.html"]

    stored_fixes = read_stored_fixes(output_directory)
    assert parse_results(run_cli("grade", class_directory, "--out", output_directory, "--format", "json")) == results
    assert parse_results(run_cli("grade", "--out", output_directory, "--format", "json")) == results
    assert read_stored_fixes(output_directory) == stored_fixes


def test_single_learner_run_stores_no_edit(class_directory, tmp_path):
    process = run_cli(
        "grade", class_directory / "ada", "--learner", "ada", "--out", tmp_path / "out", "--format", "gradescope"
    )
    assert "the brackets on line 8" in process.stdout and EDIT.decode() not in process.stdout
    assert find_files_containing(tmp_path / "out", EDIT) == []


def test_no_fix_option_disables_repair_search(class_directory, tmp_path):
    results = parse_results(
        run_cli("grade", class_directory, "--no-fix", "--out", tmp_path / "out", "--format", "json")
    )
    assert ([result["fix"] for result in results], read_stored_fixes(tmp_path / "out")) == ([None, None], [])


def test_grades_are_written_before_repair_search(tmp_path):
    # It fails every case slowly, so the repair search takes several seconds.
    slow_solution = (
        "import time\ndef gae(rewards, values, gamma, lam):\n    time.sleep(0.02)\n    return [gamma * lam + 1]"
    )
    write_file(tmp_path / "class" / "ada" / "gae.py", slow_solution)
    output_directory = tmp_path / "out"
    with subprocess.Popen(
        [*GRADER_COMMAND, "grade", tmp_path / "class", "--out", output_directory], stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not (output_directory / "grades.csv").exists():
            time.sleep(0.01)
        process.kill()
    assert (
        "ada" in (output_directory / "grades.csv").read_text(encoding="utf-8"),
        read_stored_fixes(output_directory),
    ) == (True, [])
