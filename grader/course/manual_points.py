"""Decides what a manual grade or an override contributes to one learner's grade for one item."""

from collections import Counter
from collections.abc import Sequence

from grader.course.manual_records import GradeKey, ManualGrade, ManualRecords, RubricEntry
from grader.reports.grades import DECIMAL_PLACES, ManualRemarks, OutdatedPoints, ProblemGrade, format_decimal
from grader.utils.text import escape_to_one_line, escape_unprintable

_EARLIER_SUBMISSION = "for an earlier submission"


def apply_manual_points(
    automatic: ProblemGrade, records: ManualRecords, key: GradeKey, digest: str, override_points: float | None
) -> ProblemGrade:
    """Return `automatic` with the manual grade under `key` or `override_points`, whichever was given last.

    Points that were given for a submission other than `digest` do not count, and are returned as `outdated`.
    """
    item, _ = key
    grade, binding = records.grades.get(key), records.bindings.get(key)
    entries: list[RubricEntry] = []
    result = automatic
    if grade and is_grade_in_force(records, key, override_points):
        points = _sum_points(automatic, grade, records.get_grade_entries(item, grade))
        if reason := explain_outdated_grade(grade, digest, automatic.max_points):
            if grade.base_points is None and not automatic.is_manual:  # `points` includes the new automatic points.
                reason = "by the rubric entries of an earlier submission"
            return automatic._replace(outdated=OutdatedPoints(points or 0, reason))
        entries = records.get_grade_entries(item, grade)
        result = automatic._replace(override=points, is_reviewed=points is not None)
    elif override_points is not None:
        if binding and binding.digest != digest:
            result = automatic._replace(outdated=OutdatedPoints(override_points, _EARLIER_SUBMISSION))
        else:
            result = automatic._replace(override=override_points)
    if grade and grade.digest == digest:
        result = result._replace(remarks=ManualRemarks(_format_remarks(grade, entries), grade.author, grade.time))
    return result


def merge_member_grades(grades: Sequence[ProblemGrade]) -> ProblemGrade:
    """Return a grade for a file that a whole group reads: the points of the majority, and the remarks that all have."""
    ((merged, count),) = Counter(grade._replace(remarks=None) for grade in grades).most_common(1)
    if 2 * count <= len(grades):
        merged = merged._replace(override=None, outdated=None, varies_by_member=True)
    if remarks := grades[0].remarks:
        lines = (
            line for line in remarks.lines if all(grade.remarks and line in grade.remarks.lines for grade in grades)
        )
        merged = merged._replace(remarks=remarks._replace(lines=tuple(lines)))
    return merged


def is_grade_in_force(records: ManualRecords, key: GradeKey, override_points: float | None) -> bool:
    """Return whether the manual grade under `key` has points, and no override was written after it."""
    grade, binding = records.grades.get(key), records.bindings.get(key)
    if not (grade and grade.has_points):
        return False
    return override_points is None or not binding or grade.revision > binding.revision


def explain_outdated_grade(grade: ManualGrade, digest: str, max_points: float) -> str:
    """Return why `grade` does not apply to the submission `digest` out of `max_points`, or "" if it does."""
    if grade.digest != digest:
        return _EARLIER_SUBMISSION
    if grade.base_points is not None and grade.max_points != max_points:
        return f"out of {format_decimal(grade.max_points)}"
    return ""


def _sum_points(automatic: ProblemGrade, grade: ManualGrade, entries: list[RubricEntry]) -> float | None:
    """Return None if `entries` adjust the automatic points of a problem that has not been graded."""
    start: float | None
    if grade.base_points is not None:
        start = grade.base_points
    elif automatic.is_manual:
        start = 0 if entries[0].starts_at_zero else automatic.max_points
    else:
        start = automatic.earned_points
    max_points = automatic.max_points if grade.base_points is None else grade.max_points
    if start is None:
        return None
    return round(min(max(start + sum(entry.points for entry in entries), 0.0), max_points), DECIMAL_PLACES)


def _format_remarks(grade: ManualGrade, entries: list[RubricEntry]) -> tuple[str, ...]:
    """Return the lines that the learner reads: `entries`, then the comment, then the line comments."""
    lines = []
    for entry in sorted(entries, key=lambda entry: entry.position):
        sign = "+" if entry.points > 0 else ""
        lines.append(f"{sign}{format_decimal(entry.points)}: {escape_to_one_line(entry.text)}")
    lines += escape_unprintable(grade.comment).splitlines()
    for comment in sorted(grade.line_comments, key=lambda comment: (comment.part, comment.line)):
        quote = f" (`{comment.quote}`)" if comment.quote else ""
        lines += escape_unprintable(f"At {comment.location}{quote}: {comment.text}").splitlines()
    return tuple(lines)
