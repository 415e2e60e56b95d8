"""Brings the rubrics and the overrides of the assignment file into the course database, at each grading run."""

from grader.course.database import CourseDatabase
from grader.course.grade_calculator import GradeCalculator
from grader.course.groups import CourseMember
from grader.course.manual_records import OverrideBinding, join_key
from grader.course.state import LearnerRecord
lazy from grader.course.grade_editor import GradeEditor


def import_rubrics(database: CourseDatabase, calculator: GradeCalculator) -> None:
    if not (calculator.assignment and calculator.manual_items):
        return
    editor = GradeEditor(database, calculator, author=calculator.assignment.path.name)
    for item in calculator.manual_items:
        editor.import_declared_rubric(item)
    editor.commit("Import the rubrics of the assignment file")


def bind_overrides(database: CourseDatabase, calculator: GradeCalculator) -> None:
    """Tie each override that is new, or has new points, to a submission. Call it before the state is saved."""
    records = calculator.manual_records
    bindings = {}
    members = calculator.membership.members if calculator.assignment and calculator.assignment.overrides else ()
    for member in members:
        for item, points in calculator.get_override(member).points.items():
            binding = records.bindings.get((item, member.name))
            if binding and binding.points == points:
                bindings[item, member.name] = binding
            elif _was_searched(calculator, member.graded_record, item):
                digest = get_last_seen_digest(database, calculator, member, item)
                bindings[item, member.name] = OverrideBinding(points, digest, records.revision)
    database.delete_rows("overrides", (join_key(*key) for key in records.bindings if key not in bindings))
    database.put_rows("overrides", ((join_key(*key), binding) for key, binding in bindings.items()))
    records.bindings = bindings


def get_last_seen_digest(database: CourseDatabase, calculator: GradeCalculator, member: CourseMember, item: str) -> str:
    """Return the digest of the submission for `item` as the previous run left it, or else as this run found it.

    Points that arrive in the same run as a resubmission were decided before that run had graded it.
    """
    record = member.graded_record
    previous = database.get_row("learners", record.name, LearnerRecord)
    if previous and _was_searched(calculator, previous, item):
        # A group's record may combine those of several members, and then no stored record corresponds to it.
        own_record = calculator.state.learners[record.name]
        if calculator.get_digest(own_record, item, database) == calculator.get_digest(record, item, database):
            record = previous
    return calculator.get_digest(record, item, database)


def _was_searched(calculator: GradeCalculator, record: LearnerRecord, item: str) -> bool:
    if item in calculator.manual_items:
        return item in record.manual_answers
    return calculator.get_counted_solution(record, item) is not None
