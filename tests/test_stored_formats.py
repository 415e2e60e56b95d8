"""Files stored by earlier releases load completely. Never regenerate them: add each new version beside them."""

import json
import shutil

import pytest

from grader import Grader
from grader.reports.text import format_result
from tests.support import CORRECT_RUNNING_MEAN, ROOT, get_diagnosis_ids, get_violation_ids, run_cli

STORED_DIRECTORY = ROOT / "tests" / "stored"
CORRECT_SOURCE, INCORRECT_SOURCE = (
    (STORED_DIRECTORY / "class-1" / name / "weighted_totals.py").read_text() for name in ("ada", "bob")
)


def read_results(directory):
    return json.loads((directory / "results.json").read_bytes())["results"]


@pytest.mark.parametrize("bank", ["problems-1", "published-1"])
def test_version_1_problem_file_and_published_copy_grade_solutions(bank):
    quadratic_source = CORRECT_SOURCE.replace("accumulate(xs)", "(sum(x for x in xs[: t + 1]) for t in range(len(xs)))")
    with Grader(STORED_DIRECTORY / bank) as grader:
        assert grader.grade_source(CORRECT_SOURCE, "weighted_totals")["passed"]
        assert get_violation_ids(grader.grade_source(quadratic_source, "weighted_totals", fix=False)) == [
            "not_one_pass"
        ]
        assert get_diagnosis_ids(grader.grade_source(INCORRECT_SOURCE, "weighted_totals")) == ["no_total"]
    assert "[1, 2.5], {1: 0.333" in run_cli("show", "weighted_totals", "--problems", STORED_DIRECTORY / bank).stdout


def test_minimal_version_1_published_copy_grades_solutions():
    with Grader(STORED_DIRECTORY / "published-1-smallest") as grader:
        assert grader.grade_source(CORRECT_RUNNING_MEAN, "running_mean")["passed"]
        assert get_diagnosis_ids(grader.grade_source("def running_mean(xs): return [1, 4]", "running_mean")) == ["sums"]


def test_version_2_published_copy_keeps_its_tolerance():
    with Grader(STORED_DIRECTORY / "published-2") as grader:
        scores = [
            grader.grade_source(f"def schedule(step): return step + 1, {rate}", "schedule", fix=False)["score"]
            for rate in ("1e-4 / step**0.5", "1e-4 / step**0.5 + 9e-6", "1e-4 / step**0.5 + 2e-5")
        ]
    assert scores == [1, 1, 0]


def test_version_1_results_are_rendered():
    passing_report, failing_report = map(format_result, read_results(STORED_DIRECTORY / "out-1"))
    assert "passed (4 cases)" in passing_report
    assert "You do not add up." in failing_report
    assert "Smallest failing input" in failing_report


def test_version_1_output_directory_accepts_another_run(tmp_path):
    def read_grades(directory):
        return [(result["learner"], result["score"], get_diagnosis_ids(result)) for result in read_results(directory)]

    output_directory = shutil.copytree(STORED_DIRECTORY / "out-1", tmp_path / "out")
    assert (
        run_cli(
            "grade", "class-1", "--problems", "problems-1", "--out", output_directory, cwd=STORED_DIRECTORY
        ).returncode
        == 1
    )
    assert read_grades(output_directory) == read_grades(STORED_DIRECTORY / "out-1")


def test_version_1_progress_file_keeps_its_data_when_updated(tmp_path):
    progress_path = shutil.copy(STORED_DIRECTORY / "progress-1.json", tmp_path)
    assert "Hint 1 of" in run_cli("hint", "gae", env={"GRADER_PROGRESS": progress_path}).stdout
    with open(progress_path) as file:
        progress = json.load(file)
    assert (progress["solved"], progress["hints"]) == (["weighted_totals"], {"weighted_totals": 1, "gae": 1})
