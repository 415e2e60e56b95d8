"""Calculates grades from stored results, manual grades and the assignment, so that no change to those runs code."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from grader.course.assignment import Assignment, GradeOverride
from grader.course.database import CourseDatabase
from grader.course.groups import CourseMember, GroupMembership
from grader.course.manual_points import apply_manual_points, merge_member_grades
from grader.course.manual_records import ManualRecords
from grader.course.record_updates import EXCLUDED_REASON_PREFIX
from grader.course.state import CourseState, LearnerRecord, SolutionRecord
from grader.models.answers import Answer
from grader.models.results import Result, create_empty_result, redact_fix
from grader.models.source import Source
from grader.models.unmatched import AUXILIARY_MESSAGE, is_auxiliary
from grader.reports.grades import Grade, GradeNote, ProblemCategory, ProblemGrade, format_decimal
from grader.reports.rows import LearnerRow
from grader.submissions.files import IGNORED_NAME_MESSAGE
from grader.submissions.timestamps import parse_timestamp
from grader.submissions.uploads import IGNORED, InventoryEntry
from grader.utils.errors import GraderError, suggest_close_match
from grader.utils.text import escape_to_one_line, format_count

_NO_OVERRIDE = GradeOverride({}, "")
_MISSING_SOLUTION = SolutionRecord()
_MAX_LISTED_FILES = 3
_NO_SUBMISSION_DIGEST = "none"


class GradeColumn(NamedTuple):
    """How one problem counts towards every learner's grade."""

    max_points: float
    category: ProblemCategory


class Lateness(NamedTuple):
    days: int = 0
    penalty: float = 0  # The fraction of the earned points that is deducted.
    description: str = ""
    notes: tuple[GradeNote, ...] = ()


class GradeCalculator:
    def __init__(self, state: CourseState, assignment: Assignment | None, manual_records: ManualRecords) -> None:
        """Raise GraderError if any grade could only be guessed."""
        self.state = state
        self.assignment = assignment
        self.manual_records = manual_records
        self.manual_items = assignment.manual_items if assignment else {}
        self._digests_by_job_id: dict[bytes, str] = {}
        self.membership = GroupMembership(state, assignment)
        self.columns = _build_assignment_columns(assignment, state) if assignment else _infer_columns_by_majority(state)
        if assignment and assignment.due:
            for member in self.membership.members:
                _parse_submission_time(
                    member.graded_record, assignment
                )  # So that it raises before anything is written.

    def list_items(self) -> list[str]:
        """Return the problems that count, and then the manual items."""
        problems = [problem for problem, column in self.columns.items() if column.category != "not counted"]
        return [*problems, *self.manual_items]

    def get_item_column(self, item: str) -> GradeColumn:
        """Return the column of a manual item, or of a problem that counts. Raise for any other `item`."""
        if item in self.manual_items:
            return GradeColumn(self.manual_items[item].points, "required")
        if item in self.columns and self.columns[item].category != "not counted":
            return self.columns[item]
        advice = suggest_close_match(item, self.list_items())
        raise GraderError(f"`{escape_to_one_line(item)}` is neither a manual item nor a problem that counts.{advice}")

    def has_submission(self, record: LearnerRecord, item: str) -> bool:
        if item in self.manual_items:
            return item in record.manual_answers and bool(record.manual_answers[item].row_name)
        solution = self.get_counted_solution(record, item)
        return bool(solution and solution.job_id)

    def load_submission(self, record: LearnerRecord, item: str, database: CourseDatabase) -> Answer | Source | None:
        """Return the answer to a manual item, which may have only a note, or the solution to a problem."""
        if item not in self.manual_items:
            solution = self.get_counted_solution(record, item)
            return database.get_source(solution.job_id) if solution else None
        stored = record.manual_answers.get(item)
        if not stored:
            return Answer(notes=("The submission has not been searched for this item. Grade its PATH again.",))
        answer = database.get_row("answers", stored.row_name, Answer) or Answer(notes=("No answer was found.",))
        if stored.is_from_earlier_attempt:
            return Answer(
                answer.parts, ("The latest submission has no answer, so this is an earlier one.", *answer.notes)
            )
        return answer

    def load_result(self, member: CourseMember, problem: str, database: CourseDatabase) -> Result | None:
        """Return None if `problem` is not graded yet for `member`."""
        solution = self.get_counted_solution(member.graded_record, problem)
        return _load_result(solution, problem, member, database) if solution and not solution.platform_limit else None

    def get_platform_limit(self, record: LearnerRecord, problem: str) -> str:
        """Return the reason why the solution that counts has no verdict, or an empty string."""
        solution = self.get_counted_solution(record, problem)
        return solution.platform_limit if solution else ""

    def get_digest(self, record: LearnerRecord, item: str, database: CourseDatabase) -> str:
        """Return a hash of what `record` has submitted for `item`. That of a notebook's solution covers only code."""
        if item in self.manual_items:
            answer = record.manual_answers.get(item)
            return (answer and answer.digest) or _NO_SUBMISSION_DIGEST
        solution = self.get_counted_solution(record, item)
        if not (solution and solution.job_id):
            return _NO_SUBMISSION_DIGEST
        if solution.is_excluded:  # The stored source is not the latest one.
            return record.digest.hex()[:16]
        if solution.job_id not in self._digests_by_job_id:
            self._digests_by_job_id[solution.job_id] = _hash_solution(solution.job_id, database)
        return self._digests_by_job_id[solution.job_id]

    def build_item_grade(
        self, member: CourseMember, item: str, result: Result | None, database: CourseDatabase
    ) -> ProblemGrade:
        """Return the grade of `member` for the manual item `item`, or for the problem `item` with `result`."""
        is_manual = item in self.manual_items
        column = self.get_item_column(item) if is_manual else self.columns[item]
        grade = ProblemGrade(result["score"] if result else None, *column, is_manual=is_manual)
        if not (result or is_manual) and self.get_platform_limit(member.graded_record, item):
            grade = grade._replace(has_no_verdict=True)
        if member.group and (shared_grade := self._find_shared_grade(member, item, result, database)):
            return shared_grade
        key, override_points = (item, member.name), self.get_override(member).points.get(item)
        if column.category == "not counted" or (override_points is None and key not in self.manual_records.grades):
            return grade
        digest = self.get_digest(member.graded_record, item, database)
        return apply_manual_points(grade, self.manual_records, key, digest, override_points)

    def get_counted_solution(self, record: LearnerRecord, problem: str) -> SolutionRecord | None:
        """Return None if `problem` is not graded yet for `record`, and one with no job id if it has no solution."""
        solution = record.solutions.get(problem)
        if solution is None:
            is_assigned = self.assignment or self.state.course.problems[problem].is_assigned
            return None if is_assigned else _MISSING_SOLUTION
        if solution.is_excluded and not solution.job_id:
            return None
        if solution.is_superseded and self.assignment and problem in self.assignment.points:
            return SolutionRecord(submission=solution.submission)
        return solution

    def is_result_stale(self, record: LearnerRecord, problem: str) -> bool:
        """Return whether `problem`, or the solution to it, has changed since the stored result was graded."""
        solution = self.get_counted_solution(record, problem)
        if not (solution and solution.job_id):
            return False
        return solution.is_excluded or solution.problem_version != self.state.course.problems[problem].version

    def build_row(self, member: CourseMember, database: CourseDatabase, problems: Collection[str]) -> LearnerRow:
        """Load the results of `member` on `problems`, and calculate their grade from those and the manual items."""
        record = member.graded_record
        override = self.get_override(member)
        results, problem_grades = [], {}
        notes = [GradeNote(f"group: {member.group}")] if member.group else []
        for problem in problems:
            if problem_result := self.load_result(member, problem, database):
                results.append(problem_result)
            problem_grade = problem_grades[problem] = self.build_item_grade(member, problem, problem_result, database)
            if problem_grade.earned_points is None and problem_grade.category != "not counted":
                limit = self.get_platform_limit(record, problem)
                text = f"not graded yet: {problem} ({limit})" if limit else f"not graded yet: {problem}"
                notes.append(GradeNote(text, "not graded yet", limit))
            if self.is_result_stale(record, problem):
                notes.append(GradeNote(f"graded on an earlier version: {problem}", "graded on an earlier version"))
        for item in self.manual_items:
            problem_grades[item] = self.build_item_grade(member, item, None, database)

        auxiliary_results = []
        for file in record.unmatched_files:
            result = create_empty_result(
                file.state, submission=file.submission, learner=member.name, problem=None, message=file.message
            )
            if is_auxiliary(result):
                auxiliary_results.append(result)
            else:
                results.append(result)
        if not results and not problem_grades:
            results.append(_create_missing_result(member, None, "Nothing was handed in."))

        notes += _list_manual_notes(record, problem_grades, override)
        lateness = self.calculate_lateness(member)
        grade = Grade(
            problem_grades,
            uses_points=bool(self.assignment),
            days_late=lateness.days,
            penalty=lateness.penalty,
            timing_description=lateness.description,
            override_reason=override.reason,
            notes=(*lateness.notes, *notes),
        )
        return LearnerRow(member.name, results, grade, _list_ignored_files(record), auxiliary_results)

    def calculate_lateness(self, member: CourseMember) -> Lateness:
        assignment, record = self.assignment, member.graded_record
        if not (assignment and assignment.due):
            return _describe_lms_late_flag(record, notes=())
        due = assignment.due
        notes: tuple[GradeNote, ...] = ()
        if extensions := _find_member_entries(member, assignment.extensions):
            due = max(due, extensions[0])  # The due date may since have been postponed for everyone.
            notes = (GradeNote(f"extension: {assignment.format_time(extensions[0])}"),)
        submitted = _parse_submission_time(record, assignment)
        if not submitted:
            return _describe_lms_late_flag(record, notes)

        qualifier = "" if record.attempt.timestamp else "after work of "
        description = f"Handed in {qualifier}{assignment.format_time(submitted)}, due {assignment.format_time(due)}"
        if due > assignment.due:
            description += " by extension"
        policy = assignment.late_policy
        delay = assignment.measure_delay(due, submitted)
        if delay <= timedelta(minutes=policy.grace_minutes if policy else 0):
            if not record.attempt.timestamp:  # `submitted` is only a lower bound, so it may still have been late.
                return Lateness(notes=notes)
            outcome = "within the grace period" if delay > timedelta(0) else "on time"
            return Lateness(description=f"{description}: {outcome}", notes=notes)
        days = math.ceil(delay / timedelta(days=1))
        penalty = min(1.0, round(days * policy.per_day, 8)) if policy else 0
        late_note = GradeNote(f"late: {format_count(days, 'day')}", "late", f"{description}.")
        return Lateness(days, penalty, f"{description}: {format_count(days, 'day')} late", (late_note, *notes))

    def _find_shared_grade(
        self, group: CourseMember, item: str, result: Result | None, database: CourseDatabase
    ) -> ProblemGrade | None:
        """If `group` is a group's own row, return what its members' grades share, without their own overrides."""
        if not (self.assignment and group.name == group.group and group in self.membership.group_submissions):
            return None
        overrides = self.assignment.overrides
        grades = [
            self.build_item_grade(member, item, result, database)
            for member in self.membership.members
            if member.group == group.name
            and not any(item in overrides[alias].points for alias in member.aliases if alias in overrides)
        ]
        return merge_member_grades(grades) if grades else None

    def get_override(self, member: CourseMember) -> GradeOverride:
        """Merge the overrides that apply to `member`. Their own takes precedence over their group's."""
        if not (self.assignment and self.assignment.overrides):
            return _NO_OVERRIDE
        overrides = _find_member_entries(member, self.assignment.overrides)
        if not overrides:
            return _NO_OVERRIDE
        points = {**override.points for override in reversed(overrides)}
        return GradeOverride(points, "; ".join(override.reason for override in overrides if override.reason))


def load_stored_calculator(database: CourseDatabase) -> GradeCalculator:
    """Return the calculator of the last run that saved `database`. It needs no problem bank."""
    with database.snapshot():
        state, assignment = CourseState(database), None
        if state.course.assignment:
            path, content = state.course.assignment
            assignment = Assignment(Path(path), content, lambda name: state.resolve_problem_id(name) or name)
        return GradeCalculator(state, assignment, ManualRecords(database))


def _hash_solution(job_id: bytes, database: CourseDatabase) -> str:
    source = database.get_source(job_id)
    if not source:  # Version 1 of the database stored no sources.
        return database.get_result(job_id).get("source_sha256", job_id.hex())[:16]
    texts = [source.text, *sorted(module.text for module in source.local_modules)]
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]


def _list_manual_notes(
    record: LearnerRecord, grades: Mapping[str, ProblemGrade], override: GradeOverride
) -> list[GradeNote]:
    """Return the notes on the manual items in `grades`, and on the points that a person has replaced."""
    notes = []
    for item, grade in grades.items():
        answer = record.manual_answers.get(item) if grade.is_manual else None
        if grade.outdated:
            reason = f"{format_decimal(grade.outdated.points)} was given {grade.outdated.reason}"
            notes.append(GradeNote(f"to confirm: {item} ({reason})", "to confirm"))
        elif grade.is_manual and grade.is_pending:
            notes.append(GradeNote(f"not graded yet: {item}"))
            if answer and not answer.row_name:
                notes.append(GradeNote(f"no answer: {item}", "no answer"))
        if answer and answer.is_from_earlier_attempt:
            notes.append(GradeNote(f"earlier answer: {item}", "earlier answer", "The latest submission has none."))
    replaced = {item: grade for item, grade in grades.items() if grade.override is not None}
    if overridden := [item for item in override.points if item in replaced and not replaced[item].is_reviewed]:
        reason = f" ({override.reason})" if override.reason else ""
        notes.append(GradeNote(f"override: {', '.join(overridden)}{reason}"))
    if reviewed := [item for item, grade in replaced.items() if grade.is_reviewed and not grade.is_manual]:
        notes.append(GradeNote(f"override: {', '.join(reviewed)} (manual grade)"))
    return notes


def _parse_submission_time(record: LearnerRecord, assignment: Assignment) -> datetime | None:
    """Return the time in UTC of the code or of the latest answer to a manual item, whichever is later.

    For a submission without a timestamp, return the previous one's, as a lower bound.
    """
    answers = (answer for item, answer in record.manual_answers.items() if item in assignment.manual_items)
    timestamps = record.attempt.timestamp or record.earlier_timestamp, *(answer.attempt.timestamp for answer in answers)
    return max((_parse_utc_time(text, record, assignment) for text in timestamps if text), default=None)


def _parse_utc_time(timestamp: str, record: LearnerRecord, assignment: Assignment) -> datetime:
    if time := parse_timestamp(timestamp):
        return assignment.convert_to_utc(time)
    raise GraderError(
        f"The submission time of {record.name}, `{escape_to_one_line(timestamp)}`, cannot be read. Download it "
        "again with the LMS's language set to English, and keep a spreadsheet from rewriting its dates."
    )


def _describe_lms_late_flag(record: LearnerRecord, notes: tuple[GradeNote, ...]) -> Lateness:
    """Return the lateness where no delay can be measured. The LMS's own flag is reported, but carries no penalty."""
    if not record.attempt.is_late:
        return Lateness(notes=notes)
    lms = record.person.lms
    description = f"{lms} marks this as late. No penalty for that is in this mark."
    return Lateness(description=description, notes=(GradeNote(f"LATE in {lms}", "late"), *notes))


def _list_ignored_files(record: LearnerRecord) -> list[InventoryEntry]:
    """Omit the files that a tool generated, that --problem excluded, or that have a result of their own."""
    files_with_result = {file.submission for file in record.unmatched_files}
    return [
        entry
        for entry in record.inventory
        if entry.status == IGNORED
        and entry.file not in files_with_result
        and not entry.reason.startswith((IGNORED_NAME_MESSAGE, EXCLUDED_REASON_PREFIX))
    ]


def _find_member_entries[Entry](member: CourseMember, entries: Mapping[str, Entry]) -> list[Entry]:
    """Return the values of `entries` that apply to `member`, their own before their group's."""
    return [entries[name] for name in member.lookup_names if name in entries]


def _build_assignment_columns(assignment: Assignment, state: CourseState) -> dict[str, GradeColumn]:
    columns = {
        problem: GradeColumn(points, "bonus" if problem in assignment.bonus_problems else "required")
        for problem, points in assignment.points.items()
    }
    for problem in state.course.problems:
        if problem not in assignment.manual_items:
            columns.setdefault(problem, GradeColumn(0, "not counted"))
    return columns


def _infer_columns_by_majority(state: CourseState) -> dict[str, GradeColumn]:
    """Require each problem that was assigned, or that half of the learners with any solution submitted.

    So one learner's extra function does not lower everyone else's mean. The most common problem is always required.
    """
    solution_counts: Counter[str] = Counter()
    learner_count = 0
    for record in state.learners.values():
        problems = [problem for problem, solution in record.solutions.items() if solution.job_id]
        solution_counts.update(problems)
        learner_count += bool(problems)
    min_count = min(learner_count / 2, max(solution_counts.values(), default=0))
    columns = {}
    for problem, problem_record in state.course.problems.items():
        is_required = problem_record.is_assigned or solution_counts[problem] >= min_count
        columns[problem] = GradeColumn(1, "required" if is_required else "not counted")
    return columns


def _load_result(solution: SolutionRecord, problem: str, member: CourseMember, database: CourseDatabase) -> Result:
    """Return the stored result of `solution`, or a result that explains why there is none."""
    if solution.job_id:
        result = database.get_result(solution.job_id)
        result["learner"] = member.name
        if not result["passed"] and (fix := database.get_fix(solution.job_id)):
            result["fix"] = redact_fix(fix)
        return result
    if solution.submission:
        message = f"The last attempt, which is the one that counts, has no answer. Not graded: {solution.submission}."
        return _create_missing_result(member, problem, message)
    message = "No file answers this problem."
    paths = [file.submission for file in member.graded_record.unmatched_files if file.message != AUXILIARY_MESSAGE]
    if paths:
        message += f" Not graded: {', '.join(paths[:_MAX_LISTED_FILES])}."
    return _create_missing_result(member, problem, message)


def _create_missing_result(member: CourseMember, problem: str | None, message: str) -> Result:
    return create_empty_result("missing", submission=None, learner=member.name, problem=problem, message=message)
