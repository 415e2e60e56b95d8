"""Reads submissions and edits manual grades in an output directory, for the review app. It runs no learner's code.

An *item* is a manual item or a problem. Every edit is one action: it is on disk when the method returns, and `undo`
reverses it. Invalid input raises `GraderError`, and an edit of something that has changed since it was read raises
`EditConflictError`. Edits do not touch the output files, which `OutputRefresher` updates.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from grader.course.database import CourseDatabase, open_shared_database, translate_database_errors
from grader.course.grade_calculator import GradeCalculator, load_stored_calculator
from grader.course.grade_editor import EditConflictError, GradeEdit, GradeEditor, UndoResult, describe_unknown_learner
from grader.course.groups import CourseMember
from grader.course.manual_records import Action, ManualGrade, RubricEntry, get_last_action_id, iter_actions
from grader.course.results import ClassResults
from grader.course.state import get_save_count
from grader.models.answers import Answer
from grader.models.results import Fix, Result
from grader.models.source import Source
from grader.reports.grades import OutdatedPoints
from grader.utils.errors import GraderError
from grader.utils.text import format_count, format_name_list

_MAX_LISTED_NAMES = 10

# `automatic` is a problem whose points no person has changed. `outdated` needs `GradeEdit.confirm` or new points.
type GradeStatus = Literal["ungraded", "automatic", "graded", "outdated"]


class CourseRevision(NamedTuple):
    """It differs whenever anything that the store returns may differ."""

    save_count: int  # Of grading runs. Submissions, results and items change only with it.
    action_id: int  # Of the last edit.


class ItemSummary(NamedTuple):
    id: str
    title: str
    is_manual: bool
    max_points: float
    prompt: str  # Markdown.
    rubric: list[RubricEntry]
    rubric_start: Literal["zero", "full", "automatic"]  # What the entries' points are added to.


class GradeTarget(NamedTuple):
    """A grade as it was read. An edit conflicts if the submission or the grade has changed since."""

    learner: str
    digest: str  # Of the submission that counts. Identical submissions have the same one.
    revision: int  # Of the stored grade, or 0 if there is none.


class LearnerGrade(NamedTuple):
    """The state of one learner on one item."""

    learner: str
    group: str  # Its members share one submission.
    status: GradeStatus
    points: float | None  # Those that count now, before any late penalty.
    automatic_points: float | None
    outdated: OutdatedPoints | None
    grade: ManualGrade | None  # As stored. It is for an earlier submission if its digest is not that of `target`.
    has_submission: bool
    target: GradeTarget


class Submission(NamedTuple):
    """What one learner submitted for one item: `answer` for a manual item, and the other fields for a problem."""

    answer: Answer | None = None  # If it has no parts, its notes say why.
    source: Source | None = None
    result: Result | None = None
    fix: Fix | None = None  # With its edit, which `result` omits.
    platform_limit: str = ""  # Why `source` has no `result`.


@contextmanager
def open_review_store(directory: Path) -> Iterator[ReviewStore]:
    """Open the course in the --out `directory`. It is not locked, so `grade` and other stores can use it too."""
    with open_shared_database(directory) as database:
        yield ReviewStore(directory, database)


class ReviewStore:
    """It may be called from any thread. The learners' records are cached until a grading run saves new ones."""

    def __init__(self, directory: Path, database: CourseDatabase) -> None:
        self.directory = directory
        self._database = database
        self._lock = threading.RLock()
        with database.snapshot():
            self._load_course()
        if not self._members:
            raise GraderError(f"No run has finished in {directory}. Grade the class first.")

    def get_revision(self) -> CourseRevision:
        with self._read():
            return CourseRevision(self._calculator.state.course.save_count, self._calculator.manual_records.revision)

    def get_title(self) -> str:
        with self._read():
            return self._calculator.assignment.title if self._calculator.assignment else ""

    def list_items(self) -> list[ItemSummary]:
        """Return the problems that count, and then the manual items."""
        with self._read():
            return [self._build_item_summary(item) for item in self._calculator.list_items()]

    def list_grades(self, item: str) -> list[LearnerGrade]:
        """Return the state of every learner on `item`, sorted by name."""
        with self._read():
            return [self._build_learner_grade(item, member) for member in self._members.values()]

    def get_grade(self, item: str, learner: str) -> LearnerGrade:
        with self._read():
            return self._build_learner_grade(item, self._get_member(learner))

    def get_submission(self, item: str, learner: str) -> tuple[Submission, LearnerGrade]:
        """Return the submission of `learner` for `item`, and the grade whose `target` refers to exactly that one."""
        with self._read():
            member = self._get_member(learner)
            grade = self._build_learner_grade(item, member)
            content = self._calculator.load_submission(member.graded_record, item, self._database)
            if isinstance(content, Answer):
                return Submission(answer=content), grade
            solution = self._calculator.get_counted_solution(member.graded_record, item)
            fix = self._database.get_fix(solution.job_id) if solution else None
            result = self._calculator.load_result(member, item, self._database)
            platform_limit = self._calculator.get_platform_limit(member.graded_record, item)
            return Submission(source=content, result=result, fix=fix, platform_limit=platform_limit), grade

    def get_attachment(self, digest: str) -> bytes | None:
        """Return the content of the `Attachment` with `digest`."""
        with self._read():
            return self._database.get_attachment(digest)

    @contextmanager
    def read_results(self) -> Iterator[ClassResults]:
        """Yield the results of the whole class, as the reports read them. Other calls wait until the block ends."""
        with self._read():
            calculator = self._calculator
            yield ClassResults(calculator, self._database, calculator.membership.members, list(calculator.columns))

    def list_actions(self, max_count: int) -> list[Action]:
        """Return the last `max_count` actions, the latest first."""
        with self._read():
            last_id = get_last_action_id(self._database)
            return list(iter_actions(self._database, range(last_id, max(last_id - max_count, 0), -1)))

    def edit_grades(self, item: str, targets: Sequence[GradeTarget], edit: GradeEdit, author: str) -> Action | None:
        """Apply `edit` to all of `targets` or to none. Return None if that changes nothing.

        It also applies to each other member of a target's group who has the same grade, as they share the submission.
        """
        with self._write(author) as editor:
            conflicts = [target.learner for target in targets if target != self._get_target(item, target.learner)]
            if conflicts:
                names = format_name_list(conflicts, _MAX_LISTED_NAMES)
                raise EditConflictError(f"The grade or the submission has just been changed for {names}.")
            members = {member.name: member for target in targets for member in self._expand_group(item, target.learner)}
            for member in members.values():
                editor.edit_grade(item, member, edit, self._get_target(item, member.name).digest)
            return editor.commit(f"Grade {item} for {format_count(len(members), 'learner')}")

    def create_entry(self, item: str, text: str, points: float, author: str) -> tuple[Action | None, RubricEntry]:
        """Add a rubric entry. The first of a manual item makes the rubric start at zero if `points` is positive."""
        with self._write(author) as editor:
            entry = editor.create_entry(item, text, points)
            return editor.commit(f"Add a rubric entry to {item}"), entry

    def update_entry(
        self, item: str, entry_id: str, revision: int, text: str, points: float, author: str
    ) -> Action | None:
        """Change the entry that was read at `revision`, and so the points of every learner who has it."""
        with self._write(author) as editor:
            editor.update_entry(item, entry_id, revision, text, points)
            return editor.commit(f"Change a rubric entry of {item}")

    def delete_entry(self, item: str, entry_id: str, revision: int, author: str) -> Action | None:
        """Delete the entry that was read at `revision`, and remove it from every learner who has it."""
        with self._write(author) as editor:
            editor.delete_entry(item, entry_id, revision)
            return editor.commit(f"Delete a rubric entry of {item}")

    def set_rubric_start(self, item: str, author: str, *, starts_at_zero: bool) -> Action | None:
        """Make the entries of the manual item `item` add to zero, or to its maximum."""
        with self._write(author) as editor:
            editor.set_rubric_start(item, starts_at_zero=starts_at_zero)
            return editor.commit(f"Change the start of the rubric of {item}")

    def undo(self, action_id: int, author: str) -> UndoResult:
        """Reverse an action with a new one. Undoing that new action is a redo."""
        with self._write(author) as editor:
            return editor.undo_action(action_id)

    @contextmanager
    def _read(self) -> Iterator[None]:
        with self._lock, translate_database_errors(self.directory), self._database.snapshot():
            if get_save_count(self._database) != self._calculator.state.course.save_count:
                self._load_course()
            self._calculator.manual_records.catch_up(self._database)
            yield

    @contextmanager
    def _write(self, author: str) -> Iterator[GradeEditor]:
        with self._lock, translate_database_errors(self.directory), self._database.transaction(), self._read():
            yield GradeEditor(self._database, self._calculator, author)

    def _load_course(self) -> None:
        self._calculator: GradeCalculator = load_stored_calculator(self._database)
        self._members = {member.name: member for member in self._calculator.membership.members}
        self._members_by_group: dict[str, list[CourseMember]] = {}
        for member in self._members.values():
            if member.group:
                self._members_by_group.setdefault(member.group, []).append(member)

    def _get_member(self, learner: str) -> CourseMember:
        if learner not in self._members:
            raise GraderError(describe_unknown_learner(learner, self._members))
        return self._members[learner]

    def _expand_group(self, item: str, learner: str) -> list[CourseMember]:
        """Return `learner`, and the members of their group who have the same submission and points for `item`."""
        member = self._get_member(learner)

        def get_comparison_key(other: CourseMember) -> tuple[object, ...]:
            state = self._build_learner_grade(item, other)
            return state.target.digest, state.points, state.outdated, state.grade

        if not member.group:
            return [member]
        key = get_comparison_key(member)
        return [other for other in self._members_by_group[member.group] if get_comparison_key(other) == key]

    def _get_target(self, item: str, learner: str) -> GradeTarget:
        self._calculator.get_item_column(item)  # Raises if there is no such item.
        digest = self._calculator.get_digest(self._get_member(learner).graded_record, item, self._database)
        grade = self._calculator.manual_records.grades.get((item, learner))
        return GradeTarget(learner, digest, grade.revision if grade else 0)

    def _build_item_summary(self, item: str) -> ItemSummary:
        max_points = self._calculator.get_item_column(item).max_points
        rubric = self._calculator.manual_records.list_entries(item)
        manual_item = self._calculator.manual_items.get(item)
        if not manual_item:
            return ItemSummary(item, item, False, max_points, "", rubric, "automatic")
        starts_at_zero = rubric[0].starts_at_zero if rubric else manual_item.start == "zero"
        title, prompt = manual_item.title or item, manual_item.prompt or ""
        return ItemSummary(item, title, True, max_points, prompt, rubric, "zero" if starts_at_zero else "full")

    def _build_learner_grade(self, item: str, member: CourseMember) -> LearnerGrade:
        calculator = self._calculator
        target = self._get_target(item, member.name)
        result = None if item in calculator.manual_items else calculator.load_result(member, item, self._database)
        grade = calculator.build_item_grade(member, item, result, self._database)
        status: GradeStatus = "ungraded" if grade.earned_points is None else "automatic"
        if grade.outdated:
            status = "outdated"
        elif grade.override is not None:
            status = "graded"
        return LearnerGrade(
            learner=member.name,
            group=member.group,
            status=status,
            points=grade.earned_points,
            automatic_points=grade._replace(override=None).earned_points,
            outdated=grade.outdated,
            grade=calculator.manual_records.grades.get((item, member.name)),
            has_submission=calculator.has_submission(member.graded_record, item),
            target=target,
        )
