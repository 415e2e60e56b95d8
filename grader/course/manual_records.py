"""The grades that people have entered, their rubrics, and the log of the actions that changed them.

These structs are a stored format. They have tables of their own, which are changed only by appending an `Action`, and
never by `CourseState.save`. So a grading run and any number of reviewers can share a database.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from grader.course.database import CourseDatabase

type GradeKey = tuple[str, str]  # An item's id, and a learner's name. An item is a manual item or a problem.


class LineComment(Struct, frozen=True, omit_defaults=True):
    text: str
    line: int  # From 1, in the `text` of the part.
    part: int = 0  # An index into `Answer.parts`, or for a problem into `(source, *source.local_modules)`.
    location: str = ""  # Such as "cell 3, line 2". The editor fills in this and `quote`.
    quote: str = ""  # The text of the line.


class ManualGrade(Struct, frozen=True, omit_defaults=True):
    """What a person has entered for one learner and item."""

    digest: str  # Of the submission for which it was entered.
    max_points: float  # Of the item at that time.
    base_points: float | None = None  # Replaces the rubric's start or the automatic points. `entries` add to it.
    entries: tuple[str, ...] = ()  # Ids of rubric entries.
    comment: str = ""
    line_comments: tuple[LineComment, ...] = ()
    author: str = ""
    time: str = ""  # ISO 8601, in UTC.
    revision: int = 0  # The id of the action that wrote it.

    @property
    def has_points(self) -> bool:
        return self.base_points is not None or bool(self.entries)

    @property
    def is_blank(self) -> bool:
        return not (self.has_points or self.comment or self.line_comments)


class RubricEntry(Struct, frozen=True, omit_defaults=True):
    id: str
    text: str
    points: float  # Negative for a deduction.
    position: int  # Entries are listed in this order.
    starts_at_zero: bool = False  # Otherwise at the maximum. The same in all entries of a manual item.
    declared_points: float | None = None  # Its points in the assignment file, if it is there.
    revision: int = 0


class OverrideBinding(Struct, frozen=True):
    """Ties an entry of the assignment's `overrides` to the submission for which it was written."""

    points: float
    digest: str
    revision: int  # The id of the last action before it. A grade with a later revision takes precedence.


class GradeChange(Struct, frozen=True):
    item: str
    learner: str
    before: ManualGrade | None
    after: ManualGrade | None


class EntryChange(Struct, frozen=True):
    item: str
    entry_id: str
    before: RubricEntry | None
    after: RubricEntry | None


class Action(Struct, frozen=True, omit_defaults=True):
    """Changes that were made together, and are undone together."""

    id: int  # Consecutive, from 1.
    author: str
    time: str
    description: str
    grades: tuple[GradeChange, ...] = ()
    entries: tuple[EntryChange, ...] = ()
    undoes: int | None = None  # The id of the action that this one reverses.


class ManualRecords:
    """The manual grades and rubrics in memory, as of the action `revision`."""

    def __init__(self, database: CourseDatabase | None = None) -> None:
        self.revision = 0
        self.grades: dict[GradeKey, ManualGrade] = {}
        self.bindings: dict[GradeKey, OverrideBinding] = {}
        self._entries: dict[GradeKey, RubricEntry] = {}  # By item and entry id.
        if not database:
            return
        with database.snapshot():
            self.revision = get_last_action_id(database)
            self.grades = {split_key(name): row for name, row in database.iter_rows("manual", ManualGrade)}
            self.bindings = {split_key(name): row for name, row in database.iter_rows("overrides", OverrideBinding)}
            self._entries = {split_key(name): row for name, row in database.iter_rows("rubrics", RubricEntry)}

    def get_entry(self, item: str, entry_id: str) -> RubricEntry | None:
        return self._entries.get((item, entry_id))

    def list_entries(self, item: str) -> list[RubricEntry]:
        entries = (entry for (entry_item, _), entry in self._entries.items() if entry_item == item)
        return sorted(entries, key=lambda entry: (entry.position, entry.id))

    def get_grade_entries(self, item: str, grade: ManualGrade) -> list[RubricEntry]:
        return [self._entries[item, entry_id] for entry_id in grade.entries]

    def catch_up(self, database: CourseDatabase) -> None:
        """Apply the actions that `database` has after `revision`."""
        for action in iter_actions(database, range(self.revision + 1, get_last_action_id(database) + 1)):
            for change in action.grades:
                _set_or_remove(self.grades, (change.item, change.learner), change.after)
            for entry_change in action.entries:
                _set_or_remove(self._entries, (entry_change.item, entry_change.entry_id), entry_change.after)
            self.revision = action.id


def append_action(database: CourseDatabase, action: Action) -> None:
    """Store `action`, and apply its changes to the tables."""
    with database.transaction():
        database.put_row("actions", _format_action_name(action.id), action)
        grades = {join_key(change.item, change.learner): change.after for change in action.grades}
        database.put_rows("manual", (row for row in grades.items() if row[1]))
        database.delete_rows("manual", (name for name, grade in grades.items() if not grade))
        entries = {join_key(change.item, change.entry_id): change.after for change in action.entries}
        database.put_rows("rubrics", (row for row in entries.items() if row[1]))
        database.delete_rows("rubrics", (name for name, entry in entries.items() if not entry))


def get_last_action_id(database: CourseDatabase) -> int:
    return int(database.execute_sql("SELECT max(name) FROM actions").fetchone()[0] or 0)


def iter_actions(database: CourseDatabase, action_ids: Sequence[int]) -> Iterator[Action]:
    """Yield those of `action_ids` that exist."""
    for action_id in action_ids:
        if action := database.get_row("actions", _format_action_name(action_id), Action):
            yield action


def format_current_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def join_key(item: str, name: str) -> str:
    """Return the name of a row. An item's id has no slash."""
    return f"{item}/{name}"


def split_key(row_name: str) -> GradeKey:
    item, _, name = row_name.partition("/")
    return item, name


def _format_action_name(action_id: int) -> str:
    """Pad `action_id`, so that the names sort in numeric order."""
    return f"{action_id:012}"


def _set_or_remove[Value](mapping: dict[GradeKey, Value], key: GradeKey, value: Value | None) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value
