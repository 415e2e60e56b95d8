"""The rows of each item's learner list, cached so that an edit costs the same in a class of any size."""

import hashlib
import threading
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from grader.course.manual_records import Action, LineComment
from grader.course.review_store import CourseRevision, GradeStatus, ItemSummary, LearnerGrade, ReviewStore
from grader.reports.grades import format_decimal
from grader.reports.mistakes import BehaviourGroup, classify_behaviour
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line, truncate_text

_NO_SUBMISSION_GROUP = BehaviourGroup("no submission", "No submission", "Nothing was found for this item.")
_MAX_QUOTE_LENGTH = 30
_MAX_INCREMENTAL_ACTIONS = 200  # After more edits than this, it is quicker to read every row again.


class LearnerRow(Struct, rename="camel"):
    """One learner on one item, as the page receives it."""

    learner: str
    alias: int  # Stands for the name while names are hidden. Aliases are not in alphabetical order.
    team: str
    digest: str
    revision: int
    status: GradeStatus
    needs_review: bool
    points: float | None
    automatic_points: float | None
    outdated_note: str
    group: str  # The key of a `BehaviourGroup`, or empty.
    entries: Sequence[str] = ()
    comment: str = ""
    line_comments: Sequence[LineComment] = ()
    author: str = ""
    time: str = ""


class ItemProgress(Struct, rename="camel"):
    pending_count: int
    reviewed_count: int
    holder_counts: dict[str, int]  # The number of learners who have each rubric entry.


class CourseUpdate(Struct, rename="camel"):
    """What a page needs to advance from the revision that it has."""

    revision: CourseRevision
    title: str
    items: list[ItemSummary]
    progress: dict[str, ItemProgress]
    item: str
    rows: list[LearnerRow]
    groups: list[BehaviourGroup] | None  # None if `rows` has only the changed rows, and not all of them.


class _ItemRows:
    def __init__(self, store: ReviewStore, item: ItemSummary, action_id: int) -> None:
        self._store = store
        self._item = item
        grades = store.list_grades(item.id)
        shuffled = sorted(grades, key=lambda grade: hashlib.sha256(grade.learner.encode()).digest())
        self._aliases = {grade.learner: alias for alias, grade in enumerate(shuffled, 1)}
        self._groups_by_learner = self._find_groups(grades)
        self.groups = list({group.key: group for group in self._groups_by_learner.values()}.values())
        self.rows = {grade.learner: self._build_row(grade) for grade in grades}
        self.changed_at = dict.fromkeys(self.rows, action_id)  # The id of the action as of which each row was read.

    def apply_actions(self, actions: Sequence[Action], action_id: int) -> None:
        """Read again the rows that `actions` may have changed."""
        item = self._item.id
        learners = {change.learner for action in actions for change in action.grades if change.item == item}
        entry_ids = {change.entry_id for action in actions for change in action.entries if change.item == item}
        if entry_ids:
            learners.update(row.learner for row in self.rows.values() if not entry_ids.isdisjoint(row.entries))
        for learner in learners & self.rows.keys():
            self.rows[learner] = self._build_row(self._store.get_grade(item, learner))
            self.changed_at[learner] = action_id

    def count_progress(self) -> ItemProgress:
        rows = self.rows.values()
        return ItemProgress(
            pending_count=sum(row.needs_review for row in rows),
            reviewed_count=sum(not row.needs_review and (row.status == "graded" or row.revision > 0) for row in rows),
            holder_counts=Counter(entry_id for row in rows for entry_id in row.entries),
        )

    def _find_groups(self, grades: Iterable[LearnerGrade]) -> dict[str, BehaviourGroup]:
        """Return the group of each learner whose wrong behaviour, or whose answer, another learner shares."""
        groups = {grade.learner: group for grade in grades if (group := self._classify_submission(grade))}
        sizes = Counter(group.key for group in groups.values())
        shared_groups: dict[str, BehaviourGroup] = {}
        for learner, group in groups.items():
            if sizes[group.key] > 1 and group.key not in shared_groups:
                shared_groups[group.key] = group._replace(title=group.title or self._summarize_answer(learner))
        return {learner: shared_groups[group.key] for learner, group in groups.items() if group.key in shared_groups}

    def _summarize_answer(self, learner: str) -> str:
        """Quote the last line of the answer, since the first is often the question."""
        answer = self._store.get_submission(self._item.id, learner)[0].answer
        text = "\n".join(part.text for part in answer.parts).strip() if answer else ""
        last_line = truncate_text(escape_to_one_line(text.rpartition("\n")[2]), _MAX_QUOTE_LENGTH)
        return f"“{last_line}”" if text else "The same file"

    def _classify_submission(self, grade: LearnerGrade) -> BehaviourGroup | None:
        if not grade.has_submission:
            return _NO_SUBMISSION_GROUP
        if self._item.is_manual:
            if grade.group:
                return None  # The store gives a team's members their grade together.
            return BehaviourGroup(grade.target.digest, "", "These learners’ answers are identical.")
        if grade.automatic_points == self._item.max_points:
            return None
        submission, _ = self._store.get_submission(self._item.id, grade.learner)
        return classify_behaviour(submission.result) if submission.result else None

    def _build_row(self, grade: LearnerGrade) -> LearnerRow:
        stored = grade.grade
        is_current = bool(stored and stored.digest == grade.target.digest)
        is_unreviewed_failure = (
            grade.status == "automatic"
            and grade.has_submission
            and (grade.points or 0) < self._item.max_points
            and not is_current
        )
        group = self._groups_by_learner.get(grade.learner)
        outdated = grade.outdated
        row = LearnerRow(
            learner=grade.learner,
            alias=self._aliases[grade.learner],
            team=grade.group,
            digest=grade.target.digest,
            revision=grade.target.revision,
            status=grade.status,
            needs_review=grade.status in ("ungraded", "outdated") or is_unreviewed_failure,
            points=grade.points,
            automatic_points=grade.automatic_points,
            outdated_note=f"{format_decimal(outdated.points)} points were given {outdated.reason}." if outdated else "",
            group=group.key if group else "",
        )
        if stored and (is_current or outdated):
            row.entries, row.comment = stored.entries, stored.comment
            row.author, row.time = stored.author, stored.time
            row.line_comments = stored.line_comments if is_current else ()
        return row


class ItemIndex:
    """It may be called from any thread."""

    def __init__(self, store: ReviewStore) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._revision: CourseRevision | None = None
        self._rows_by_item: dict[str, _ItemRows] = {}

    def get_update(self, item: str, since: CourseRevision | None) -> CourseUpdate:
        """Return the rows of `item` that changed after `since`. An unknown `item` stands for the default one."""
        with self._lock, self._store.read_results():  # That holds one snapshot of the database.
            revision, items = self._store.get_revision(), self._store.list_items()
            if not items:
                raise GraderError("This class has no problem or manual item to review.")
            self._advance_to(revision, items)
            if item not in self._rows_by_item:
                item, since = next((summary for summary in items if summary.is_manual), items[0]).id, None
            item_rows = self._rows_by_item[item]
            rows, groups = list(item_rows.rows.values()), None
            if since and since.save_count == revision.save_count and since <= revision:
                rows = [row for row in rows if item_rows.changed_at[row.learner] > since.action_id]
            else:
                groups = item_rows.groups
            progress = {item_id: rows.count_progress() for item_id, rows in self._rows_by_item.items()}
            return CourseUpdate(revision, self._store.get_title(), items, progress, item, rows, groups)

    def _advance_to(self, revision: CourseRevision, items: Sequence[ItemSummary]) -> None:
        previous = self._revision
        if previous == revision:
            return
        action_count = revision.action_id - previous.action_id if previous else 0
        if previous and previous.save_count == revision.save_count and action_count <= _MAX_INCREMENTAL_ACTIONS:
            actions = self._store.list_actions(action_count)
            for item_rows in self._rows_by_item.values():
                item_rows.apply_actions(actions, revision.action_id)
        else:
            self._rows_by_item = {item.id: _ItemRows(self._store, item, revision.action_id) for item in items}
        self._revision = revision
