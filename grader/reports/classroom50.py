"""Writes Classroom 50's `result.json`, whose scores must be integers no greater than their maximum."""

import math
import os
from datetime import UTC, datetime
from typing import TextIO, TypedDict

from grader.reports.grades import ProblemGrade, explain_item_grade
from grader.reports.json import to_json_text
from grader.reports.rows import Results, iter_learner_rows
from grader.reports.text import format_result
from grader.utils.errors import GraderError
from grader.utils.text import truncate_text

DEFAULT_PROBLEM_POINTS = 100  # The points for each problem when there is no assignment.
_MAX_OUTPUT_LENGTH = 10_000
_RUNNER_ENVIRONMENT_VARIABLES = {
    "classroom": "CLASSROOM",
    "assignment": "ASSIGNMENT",
    "submission": "SUBMISSION_TAG",
    "commit": "COMMIT_URL",
    "release": "RELEASE_URL",
}

_TestEntry = TypedDict("_TestEntry", {"test-name": str, "passed": bool, "score": int, "max-score": int, "output": str})


def write_report(results: Results, stream: TextIO) -> None:
    """Write `results` to `stream`, with one test entry for each problem that counts and each manual item."""
    tests: list[_TestEntry] = []
    score = max_score = 0
    for row in iter_learner_rows(results):
        for result in row.results:
            if not result["problem"] and not row.is_result_required(result):
                continue
            problem_grade = row.grade.problem_grades.get(result["problem"] or "", ProblemGrade(score=0))
            if problem_grade.category == "not counted":
                continue
            if not row.grade.uses_points:
                problem_grade = problem_grade._replace(max_points=DEFAULT_PROBLEM_POINTS)
            name, output = result["problem"] or result["state"], format_result(result)
            test = _build_test_entry(name, problem_grade, output, passed=result["passed"])
            tests.append(test)
            score += test["score"]
            if problem_grade.category == "required":
                max_score += test["max-score"]
        for item, item_grade in row.grade.manual_grades.items():
            # The format has no ungraded state, so an item that is still to grade is out of 0 points.
            counted_grade = item_grade._replace(max_points=0) if item_grade.is_pending else item_grade
            output = "\n".join(explain_item_grade(item, row.grade))
            tests.append(_build_test_entry(item, counted_grade, output, passed=True))
            score += tests[-1]["score"]
            max_score += tests[-1]["max-score"]
    document = {
        "schema": "classroom50/result/v1",
        **{field: os.environ.get(variable, "") for field, variable in _RUNNER_ENVIRONMENT_VARIABLES.items()},
        "review": os.environ.get("REVIEW_URL") or os.environ.get("COMMIT_URL", ""),
        "datetime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "score": min(score, max_score),
        "max-score": max_score,
        "tests": tests,
    }
    stream.write(to_json_text(document) + "\n")


def _build_test_entry(name: str, problem_grade: ProblemGrade, output: str, *, passed: bool) -> _TestEntry:
    if problem_grade.max_points % 1:
        raise GraderError(f"Classroom 50 requires integer points, but `{name}` is worth {problem_grade.max_points:g}.")
    max_points = int(problem_grade.max_points)
    return {
        "test-name": name,
        "passed": passed,
        "score": _round_points(problem_grade.earned_points or 0, max_points),
        "max-score": max_points,
        "output": truncate_text(output, _MAX_OUTPUT_LENGTH),
    }


def _round_points(points: float, max_points: int) -> int:
    """Round `points` to the nearest integer, but never up to `max_points`."""
    if points >= max_points:
        return max_points
    return min(math.floor(points + 0.5), max_points - 1)
