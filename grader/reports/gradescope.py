"""Writes Gradescope's `results.json`.

Each problem is one test, because a penalty belongs to no case and per-case points would not sum to the score.
"""

from collections.abc import Iterator
from typing import TextIO

from grader.models.results import Result
from grader.reports.grades import explain_grade_calculation, explain_item_grade
from grader.reports.json import to_json_text, write_json_array
from grader.reports.rows import LearnerRow, Results, iter_learner_rows
from grader.reports.text import format_result
from grader.utils.text import format_count, truncate_text

DEFAULT_TOTAL_POINTS = 100  # Divided equally between the problems when there is no assignment.
_MAX_OUTPUT_LENGTH = 50_000
_MAX_UNMATCHED_FILES = 20


def write_report(results: Results, stream: TextIO) -> None:
    """Write `results` to `stream`: a first pass computes the totals, and a second streams the test entries."""
    problem_count = passed_count = unmatched_count = 0
    score_sum = point_sum = 0.0
    uses_points = False
    calculation_steps = []
    unmatched_reports = []
    for row in iter_learner_rows(results):
        if row.grade.uses_points:
            uses_points = True
            point_sum += row.grade.total
            calculation_steps += explain_grade_calculation(row.grade)
        for result in row.results:
            if row.is_result_required(result):
                problem_count += 1
                passed_count += result["passed"]
                score_sum += result["score"]
            elif not result["problem"]:
                unmatched_count += 1
                if unmatched_count <= _MAX_UNMATCHED_FILES:
                    unmatched_reports.append(format_result(result))

    headline = f"{passed_count:,} of {format_count(problem_count, 'problem')} passed."
    output = "\n".join([headline, *calculation_steps, ""])
    if unmatched_count:
        output += f"\n{format_count(unmatched_count, 'file')} not graded:\n{''.join(unmatched_reports)}"
    default_points = DEFAULT_TOTAL_POINTS / max(problem_count, 1)
    total = round(point_sum if uses_points else score_sum * default_points, 4)
    header = {"score": total, "output": output, "output_format": "text", "visibility": "visible"}
    stream.write(to_json_text(header).removesuffix("}") + ', "tests": ')
    write_json_array((*_build_test_entries(row, default_points) for row in iter_learner_rows(results)), stream)
    stream.write("}\n")


def _build_test_entries(row: LearnerRow, default_points: float) -> Iterator[dict[str, object]]:
    """Yield the test entries of `row`. Without an assignment, each required result is worth `default_points`."""
    for result in row.results:
        is_required = row.is_result_required(result)
        if row.grade.uses_points and result["problem"]:
            problem_grade = row.grade.problem_grades[result["problem"]]
            max_points = problem_grade.max_points if is_required else 0
            yield _build_test_entry(result, problem_grade.earned_points or 0, max_points)
        elif is_required:
            yield _build_test_entry(result, result["score"] * default_points, default_points)
        elif result["problem"]:
            yield _build_test_entry(result, 0, 0)
    for item, grade in row.grade.manual_grades.items():
        output = truncate_text("\n".join(explain_item_grade(item, row.grade)), _MAX_OUTPUT_LENGTH)
        entry = {
            "name": item,
            "name_format": "text",
            "output": output,
            "output_format": "text",
            "visibility": "visible",
        }
        # An entry without a score is displayed as information only.
        yield entry | ({} if grade.is_pending else {"score": grade.earned_points, "max_score": grade.max_points})


def _build_test_entry(result: Result, earned_points: float, max_points: float) -> dict[str, object]:
    return {
        "name": f"{result['problem'] or result['state']} ({result['submission'] or 'not handed in'})",
        "name_format": "text",
        "score": round(earned_points, 4),
        "max_score": round(max_points, 4),
        "status": "passed" if result["passed"] else "failed",
        "output": truncate_text(format_result(result, verbose=not result["passed"]), _MAX_OUTPUT_LENGTH),
        "output_format": "text",
        "visibility": "visible",  # Gradescope hides the total if any test is hidden. Hidden cases are already redacted.
    }
