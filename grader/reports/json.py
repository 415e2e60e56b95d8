"""Writes the JSON result document with one result per line, so that a class of any size can be streamed."""

from collections.abc import Iterable
from typing import TextIO

import msgspec

from grader.models.results import RESULTS_VERSION
from grader.reports.rows import GradedResults, LearnerRow, Results


def write_report(results: Results, stream: TextIO) -> None:
    """Write `results` to `stream`, followed by the learners' grades if there is an assignment."""
    stream.write(f'{{"version": {RESULTS_VERSION}, "results": ')
    write_json_array(results, stream)
    if isinstance(results, GradedResults) and results.uses_points:
        stream.write(', "marks": ')
        write_json_array(map(_serialize_grade, results.iter_rows()), stream)
    stream.write("}\n")


def write_json_array(elements: Iterable[object], stream: TextIO) -> None:
    """Write `elements` to `stream` as a JSON array, one per line, without holding the array in memory."""
    stream.write("[")
    separator = "\n"
    for element in elements:
        stream.write(separator + to_json_text(element))
        separator = ",\n"
    stream.write("\n]")


def _serialize_grade(row: LearnerRow) -> dict[str, object]:
    grade = row.grade
    return {
        "learner": row.learner,
        "points": {problem: problem_grade.earned_points for problem, problem_grade in grade.problem_grades.items()},
        "days_late": grade.days_late,
        "penalty": grade.penalty,
        "total": grade.total,
        "possible": grade.max_points,
        "notes": [note.text for note in grade.notes],
        "to_grade": grade.pending_items,
        "comments": {
            item: "\n".join(item_grade.remarks.lines)
            for item, item_grade in grade.problem_grades.items()
            if item_grade.remarks and item_grade.remarks.lines
        },
    }


def to_json_text(value: object) -> str:
    """Encode `value` as JSON, escaping `##[` so that a CI runner does not interpret it as a workflow command."""
    return msgspec.json.encode(value).decode().replace("##[", "#\\u0023[")
