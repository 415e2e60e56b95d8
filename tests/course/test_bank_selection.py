"""An `--out` directory remembers its problem bank and its seed, and is never graded against a guessed bank.

`stored/own-gae-2` was graded by a release with journal version 2, with `--problems problems --seed 7`. Its `gae` is
not the bundled one. `mixed` is `marks` after that release graded a late learner against the bundled `gae`.
"""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from grader.problems.bank import get_bundled_directory
from tests.course.helpers import dry_run, read_grade_column
from tests.support import CORRECT_GAE, ROOT, run_cli, write_file

STORED_COURSE = ROOT / "tests" / "stored" / "own-gae-2"
EXPECTED_SCORES = {"ada": "1", "bob": "0.5", "cy": "1"}


def copy_course(destination):
    shutil.copytree(STORED_COURSE, destination)
    shutil.copytree(destination / "class/ada", destination / "late/cy")
    return destination


def run_grade(directory, *arguments, output_name="marks", env=None):
    return run_cli("grade", *arguments, "--out", output_name, "--no-fix", "--jobs=1", cwd=directory, env=env)


def read_results(output_directory):
    return json.loads((output_directory / "results.json").read_bytes())["results"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def edit_problem(bank):
    write_file(bank / "gae.yaml", (bank / "gae.yaml").read_text() + "  - args: {errors: [-2]}\n")


@pytest.fixture
def released_course(tmp_path):
    return copy_course(tmp_path / "course")


@pytest.fixture
def course(released_course):
    shutil.rmtree(released_course / "marks")
    assert run_grade(released_course, "class", "--problems", "problems", "--seed=3").returncode == 1
    return released_course


def test_bank_and_seed_are_remembered_in_another_working_directory(course):
    assert dry_run(course / "late", "--out", course / "marks").get_learner_and_status("cy/gae.py") == ("cy", "graded")
    process = run_grade(
        course / "late", ".", output_name="../marks", env={"GRADER_PROBLEMS": str(get_bundled_directory())}
    )
    assert "and not GRADER_PROBLEMS" in " ".join(process.stderr.split())
    assert "has changed" not in process.stderr
    assert read_grade_column(course / "marks", "gae") == EXPECTED_SCORES
    assert {result["seed"] for result in read_results(course / "marks")} == {3}
    assert not any(b"1,-5" in data.replace(b" ", b"") for data in read_files(course / "marks").values())


def test_following_the_advice_after_an_edit_regrades_against_the_same_bank(course):
    edit_problem(course / "problems")
    assert "gae has changed since it was graded" in run_grade(course, "late").stderr
    run_grade(course, "class")
    assert read_grade_column(course / "marks", "gae") == EXPECTED_SCORES | {"bob": "0.333333"}


def test_course_directory_moves_as_a_whole_and_output_directory_moves_alone(course, tmp_path):
    moved = course.rename(tmp_path / "moved")
    assert run_grade(moved, "late").returncode == 0
    output_directory = (moved / "marks").rename(tmp_path / "marks")
    run_grade(moved, "class", output_name=output_directory)
    assert read_grade_column(output_directory, "gae") == EXPECTED_SCORES


def test_copied_course_with_a_different_bank_stops(course, tmp_path):
    copy = shutil.copytree(course, tmp_path / "copy")
    edit_problem(copy / "problems")
    process = run_grade(copy, "late")
    assert (process.returncode, "--problems DIR" in process.stderr) == (2, True)


def test_missing_bank_stops_grading_but_not_recalculation(course):
    (course / "problems").rename(course / "renamed")
    results_before = read_results(course / "marks")
    process = run_grade(course, "late")
    assert (process.returncode, str(course / "problems") in process.stderr) == (2, True)
    assert dry_run(course / "late", "--out", course / "marks").status == 2
    assert read_results(course / "marks") == results_before
    run_grade(course, "--assignment", write_file(course / "hw.yaml", "problems: {GAE: 10}"))
    assert read_grade_column(course / "marks", "total") == {"ada": "10", "bob": "5"}
    assert "The problem bank was" in run_grade(course, "--problems", "renamed").stderr
    assert run_grade(course, "late").returncode == 0


def test_bank_named_for_another_problem_does_not_replace_gae(course):
    run_grade(course, "late", "--problems", get_bundled_directory(), "--problem", "td_residuals")
    assert run_grade(course, "class").returncode == 2
    assert read_grade_column(course / "marks", "gae")["ada"] == "1"


def test_published_copy_is_remembered_and_results_with_hidden_cases_become_stale(course):
    assert run_cli("publish", "--problems", "problems", "--out", "public", cwd=course).returncode == 0
    assert "gae has changed since it was graded" in run_grade(course, "late", "--problems", "public").stderr
    assert run_grade(course, "class").returncode == 0


def test_bundled_bank_is_found_after_a_reinstallation(tmp_path):
    old_installation = tmp_path / "old"
    shutil.copytree(ROOT / "grader", old_installation / "grader")
    for name in ("problems/gae.yaml", "solutions/gae.py"):
        write_file(old_installation / name, (ROOT / name).read_bytes())
    solution, output_directory = write_file(tmp_path / "ada/gae.py", CORRECT_GAE), tmp_path / "marks"
    environment = {"PYTHONPATH": str(old_installation)}
    assert run_grade(tmp_path, solution, "--learner=ada", env=environment).returncode == 0
    shutil.rmtree(old_installation)
    process = run_grade(tmp_path, solution, "--learner=bob", env={"GRADER_PROBLEMS": str(STORED_COURSE / "problems")})
    assert process.returncode == 0
    assert read_grade_column(output_directory, "gae") == {"ada": "1", "bob": "1"}


@pytest.mark.parametrize("output_name", ["marks", "mixed"])
def test_version_2_directory_stops_until_its_bank_is_named(released_course, output_name):
    output_directory = released_course / output_name
    results_before = read_results(output_directory)
    process = run_grade(released_course, "class", output_name=output_name)
    assert (process.returncode, "does not record which problem bank" in process.stderr) == (2, True)
    assert read_results(output_directory) == results_before
    assert "No grade changed." in run_grade(released_course, output_name=output_name).stderr
    assert run_grade(released_course, "class", output_name=output_name).returncode == 2
    run_grade(released_course, "late", "--problems", "problems", output_name=output_name)
    run_grade(released_course, "class", output_name=output_name)
    assert read_grade_column(output_directory, "gae") == EXPECTED_SCORES
    assert {result["seed"] for result in read_results(output_directory)} == {7}
    with closing(sqlite3.connect(output_directory / "journal.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)


def test_version_2_directory_accepts_a_default_bank_only_with_identical_cases(released_course):
    run_cli("publish", "--problems", "problems", "--out", "public", cwd=released_course)
    assert run_grade(released_course, "late", env={"GRADER_PROBLEMS": "public"}).returncode == 2
    assert run_grade(released_course, "late", env={"GRADER_PROBLEMS": "problems"}).returncode == 0
    assert read_grade_column(released_course / "marks", "gae") == EXPECTED_SCORES


def test_version_2_directory_with_several_seeds_needs_the_seed_option(released_course):
    with closing(sqlite3.connect(released_course / "marks/journal.sqlite")) as database, database:
        database.execute("UPDATE results SET body = json_set(CAST(body AS TEXT), '$.seed', rowid)")
    process = run_grade(released_course, "late", "--problems", "problems")
    assert (process.returncode, "seeds 1, 2. Choose one with --seed" in process.stderr) == (2, True)
