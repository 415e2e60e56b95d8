"""Validates changes to manual grades and rubrics, and appends each to the log as one action."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from grader.course.database import CourseDatabase
from grader.course.grade_calculator import GradeCalculator
from grader.course.groups import CourseMember
from grader.course.manual_items import MAX_RUBRIC_TEXT_LENGTH, ManualItem
from grader.course.manual_points import explain_outdated_grade, is_grade_in_force
from grader.course.manual_records import (
    Action,
    EntryChange,
    GradeChange,
    LineComment,
    ManualGrade,
    RubricEntry,
    append_action,
    format_current_time,
    iter_actions,
)
from grader.models.answers import Answer
from grader.models.source import Source
from grader.reports.grades import DECIMAL_PLACES, format_decimal
from grader.utils.errors import GraderError, suggest_close_match
from grader.utils.text import escape_to_one_line, format_name_list, truncate_text

MAX_COMMENT_LENGTH = 10_000
MAX_LINE_COMMENTS = 200  # For one learner and item.
MAX_RUBRIC_ENTRIES = 200  # For one item.
_MAX_QUOTE_LENGTH = 80
_MAX_AUTHOR_LENGTH = 200
_MAX_LISTED_NAMES = 10


class EditConflictError(GraderError):
    """What an edit was based on has changed since it was read. Nothing was stored."""


class GradeEdit(NamedTuple):
    """A change to a grade. A field that is left at its default changes nothing.

    The points of an outdated grade are discarded with its comments, unless `confirm` is set. An edit of an outdated
    grade must decide its points.
    """

    points: float | None = None  # The resulting points, after any entries. Later changes to entries move them.
    clear_points: bool = False  # Remove the points and the entries, but not the comments.
    add_entries: Sequence[str] = ()  # Ids of rubric entries.
    remove_entries: Sequence[str] = ()
    comment: str | None = None  # An empty one removes the comment.
    line_comments: Sequence[LineComment] | None = None  # Replaces all of them.
    confirm: bool = False  # Apply an outdated grade or override to the current submission.

    @property
    def decides_points(self) -> bool:
        return self.points is not None or self.clear_points or self.confirm or bool(self.add_entries)


class UndoResult(NamedTuple):
    action: Action
    skipped_learners: list[str]  # Their grades were edited after the undone action, and are left as they are.


class GradeEditor:
    """Builds one action. Create it inside a `database.transaction()`, so that no other action can intervene."""

    def __init__(self, database: CourseDatabase, calculator: GradeCalculator, author: str) -> None:
        self._database = database
        self._calculator = calculator
        self._records = calculator.manual_records
        self._records.catch_up(database)
        self._action_id = self._records.revision + 1
        self._author = truncate_text(escape_to_one_line(author), _MAX_AUTHOR_LENGTH)
        self._time = format_current_time()
        self._grade_changes: list[GradeChange] = []
        self._entry_changes: list[EntryChange] = []

    def commit(self, description: str, *, undoes: int | None = None) -> Action | None:
        """Append the changes as an action, and return it. Return None if there are none."""
        if not (self._grade_changes or self._entry_changes):
            return None
        grades, entries = tuple(self._grade_changes), tuple(self._entry_changes)
        action = Action(self._action_id, self._author, self._time, description, grades, entries, undoes)
        append_action(self._database, action)
        return action

    def edit_grade(self, item: str, member: CourseMember, edit: GradeEdit, digest: str) -> None:
        """Apply `edit` to the grade of `member`, as given for the submission `digest`."""
        max_points = self._calculator.get_item_column(item).max_points
        if not edit.decides_points and self._calculator.build_item_grade(member, item, None, self._database).outdated:
            raise GraderError(f"The earlier points for {item} must first be confirmed, changed or cleared.")
        grade = self._get_editable_grade(item, member, edit, ManualGrade(digest, max_points))
        entry_ids = () if edit.clear_points else grade.entries
        added_ids = [self._require_entry(item, entry_id).id for entry_id in edit.add_entries]
        entry_ids = tuple(dict.fromkeys(id for id in (*entry_ids, *added_ids) if id not in edit.remove_entries))
        grade = structs.replace(grade, entries=entry_ids, base_points=None if edit.clear_points else grade.base_points)
        if edit.points is not None:
            validate_points(edit.points, item, max_points)
            entry_points = sum(entry.points for entry in self._records.get_grade_entries(item, grade))
            grade = structs.replace(grade, base_points=round(edit.points - entry_points, DECIMAL_PLACES) + 0.0)
        if edit.comment is not None:
            grade = structs.replace(grade, comment=normalize_comment(edit.comment))
        if edit.line_comments is not None:
            grade = structs.replace(grade, line_comments=self._locate_comments(item, member, edit.line_comments))
        self._change_grade(item, member.name, grade, is_forced=edit.points is not None or edit.confirm)

    def create_entry(self, item: str, text: str, points: float) -> RubricEntry:
        entries = self._records.list_entries(item)
        if len(entries) >= MAX_RUBRIC_ENTRIES:
            raise GraderError(f"{item} has reached the limit of {MAX_RUBRIC_ENTRIES} rubric entries.")
        declared_start = self._get_declared_item(item).start
        if entries:
            starts_at_zero = entries[0].starts_at_zero
        else:
            starts_at_zero = points > 0 if declared_start == "auto" else declared_start == "zero"
        position = entries[-1].position + 1 if entries else 0
        entry = RubricEntry(f"a{self._action_id}", text, points, position, starts_at_zero)
        return self._change_entry(item, self._validate_entry(item, entry))

    def update_entry(self, item: str, entry_id: str, revision: int, text: str, points: float) -> None:
        entry = structs.replace(self._require_entry(item, entry_id, revision), text=text, points=points)
        self._change_entry(item, self._validate_entry(item, entry))

    def delete_entry(self, item: str, entry_id: str, revision: int) -> None:
        """Delete the entry, and remove it from every grade. A grade that had no other points becomes ungraded."""
        self._entry_changes.append(EntryChange(item, entry_id, self._require_entry(item, entry_id, revision), None))
        for learner in self._list_entry_holders(item, entry_id):
            before = self._records.grades[item, learner]
            after = structs.replace(before, entries=tuple(id for id in before.entries if id != entry_id))
            self._grade_changes.append(GradeChange(item, learner, before, None if after.is_blank else after))

    def set_rubric_start(self, item: str, *, starts_at_zero: bool) -> None:
        if self._get_declared_item(item).start != "auto":
            raise GraderError(f"The assignment file decides where the rubric of {item} starts. Change `start` there.")
        for entry in self._records.list_entries(item):
            self._change_entry(item, structs.replace(entry, starts_at_zero=starts_at_zero))

    def import_declared_rubric(self, item: str) -> None:
        """Apply what has changed in the assignment file's rubric of `item` since it was last imported.

        An entry that has left the file is deleted only if no learner has it, so that no grade changes unnoticed.
        """
        declared = self._get_declared_item(item)
        stored_entries = {entry.id: entry for entry in self._records.list_entries(item)}
        entries = []
        for text, points in (declared.rubric or {}).items():
            entry_id = f"f{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
            entry = stored_entries.pop(entry_id, None) or RubricEntry(entry_id, " ".join(text.split()), points, 0)
            if entry.declared_points != points:
                entry = structs.replace(entry, points=points, declared_points=points)
            entries.append(entry)
        for entry in stored_entries.values():
            if entry.declared_points is None or self._list_entry_holders(item, entry.id):
                entries.append(structs.replace(entry, declared_points=None))
            else:
                self._entry_changes.append(EntryChange(item, entry.id, entry, None))
        for position, entry in enumerate(entries):
            starts_at_zero = entry.starts_at_zero if declared.start == "auto" else declared.start == "zero"
            self._change_entry(item, structs.replace(entry, position=position, starts_at_zero=starts_at_zero))

    def undo_action(self, action_id: int) -> UndoResult:
        """Commit the reverse of the action `action_id`, except for the grades that have been edited since."""
        undone = next(iter_actions(self._database, [action_id]), None)
        if not undone:
            raise GraderError(f"There is no action {action_id} to undo.")
        for change in undone.entries:
            if self._records.get_entry(change.item, change.entry_id) != change.after:
                raise EditConflictError("The rubric entry has been changed since, so this cannot be undone.")
            self._entry_changes.append(EntryChange(change.item, change.entry_id, change.after, change.before))
        restored_ids = {(change.item, change.entry_id) for change in undone.entries if change.before}
        skipped_learners = []
        for grade_change in undone.grades:
            item, learner, before, after = structs.astuple(grade_change)
            entry_ids = before.entries if before else ()
            has_entries = all((item, id) in restored_ids or self._records.get_entry(item, id) for id in entry_ids)
            if self._records.grades.get((item, learner)) == after and has_entries:
                self._grade_changes.append(GradeChange(item, learner, after, before))
            else:
                skipped_learners.append(learner)
        self._require_deleted_entries_unused()
        action = self.commit(f"Undo: {undone.description}", undoes=action_id)
        if not action:
            raise EditConflictError("Each of those grades has been changed since, so there is nothing to undo.")
        return UndoResult(action, skipped_learners)

    def _get_editable_grade(self, item: str, member: CourseMember, edit: GradeEdit, blank: ManualGrade) -> ManualGrade:
        """Return the grade that `edit` starts from: `blank`, with whatever counts now or `edit` confirms."""
        key = item, member.name
        override_points = self._calculator.get_override(member).points.get(item)
        stored = self._records.grades.get(key)
        grade = blank
        if stored and (edit.confirm or not explain_outdated_grade(stored, blank.digest, blank.max_points)):
            line_comments = stored.line_comments if stored.digest == blank.digest else ()  # The lines may have moved.
            grade = structs.replace(
                stored, digest=blank.digest, max_points=blank.max_points, line_comments=line_comments
            )
        elif stored and stored.digest == blank.digest:  # Only the maximum has changed.
            grade = structs.replace(stored, max_points=blank.max_points, base_points=None, entries=())
        if override_points is not None and not is_grade_in_force(self._records, key, override_points):
            binding = self._records.bindings.get(key)
            is_current = not binding or binding.digest == blank.digest
            adopts_override = edit.confirm or (is_current and edit.add_entries)
            if adopts_override and edit.points is None:
                validate_points(override_points, item, blank.max_points)
            return structs.replace(grade, base_points=override_points if adopts_override else None, entries=())
        has_new_maximum = stored and stored.max_points != blank.max_points
        if has_new_maximum and edit.points is None and grade.base_points is not None:
            entry_points = sum(entry.points for entry in self._records.get_grade_entries(item, grade))
            validate_points(max(grade.base_points + entry_points, 0), item, blank.max_points)
        return grade

    def _change_grade(self, item: str, learner: str, grade: ManualGrade, *, is_forced: bool) -> None:
        """With `is_forced`, even an unchanged `grade` is written if that makes it later than an override."""
        before, binding = self._records.grades.get((item, learner)), self._records.bindings.get((item, learner))
        if grade.is_blank:
            if before:
                self._grade_changes.append(GradeChange(item, learner, before, None))
        elif grade != before or (is_forced and binding and binding.revision >= grade.revision):
            after = structs.replace(grade, author=self._author, time=self._time, revision=self._action_id)
            self._grade_changes.append(GradeChange(item, learner, before, after))

    def _change_entry(self, item: str, entry: RubricEntry) -> RubricEntry:
        before = self._records.get_entry(item, entry.id)
        if entry != before:
            entry = structs.replace(entry, revision=self._action_id)
            self._entry_changes.append(EntryChange(item, entry.id, before, entry))
        return entry

    def _require_entry(self, item: str, entry_id: str, revision: int | None = None) -> RubricEntry:
        entry = self._records.get_entry(item, entry_id)
        if not entry:
            raise EditConflictError(f"That rubric entry of {item} no longer exists.")
        if revision is not None and entry.revision != revision:
            raise EditConflictError(f"The rubric entry `{escape_to_one_line(entry.text)}` has just been changed.")
        return entry

    def _validate_entry(self, item: str, entry: RubricEntry) -> RubricEntry:
        """Return `entry` with its text on one line."""
        max_points = self._calculator.get_item_column(item).max_points
        text = " ".join(entry.text.encode(errors="replace").decode().split())
        if not 0 < len(text) <= MAX_RUBRIC_TEXT_LENGTH:
            raise GraderError(f"A rubric entry needs from 1 to {MAX_RUBRIC_TEXT_LENGTH:,} characters of text.")
        if not abs(entry.points) <= max_points:
            limit = format_decimal(max_points)
            raise GraderError(f"A rubric entry of {item} needs from -{limit} to {limit} points, not {entry.points:g}.")
        return structs.replace(entry, text=text, points=round(entry.points, DECIMAL_PLACES) + 0.0)

    def _get_declared_item(self, item: str) -> ManualItem:
        """Return the assignment's manual item `item`, or one without a rubric if `item` is a problem."""
        return self._calculator.manual_items.get(item) or ManualItem(points=0)

    def _list_entry_holders(self, item: str, entry_id: str) -> list[str]:
        grades = self._records.grades.items()
        return [learner for (grade_item, learner), grade in grades if grade_item == item and entry_id in grade.entries]

    def _require_deleted_entries_unused(self) -> None:
        new_grades = {(change.item, change.learner): change.after for change in self._grade_changes}
        for change in self._entry_changes:
            if change.after:
                continue
            holders = [
                learner
                for learner in self._list_entry_holders(change.item, change.entry_id)
                if (change.item, learner) not in new_grades
            ]
            if holders:
                names = format_name_list(holders, _MAX_LISTED_NAMES)
                raise EditConflictError(f"The rubric entry has since been given to {names}, so this cannot be undone.")

    def _locate_comments(
        self, item: str, member: CourseMember, comments: Iterable[LineComment]
    ) -> tuple[LineComment, ...]:
        """Return the non-empty `comments`, with the location and the text of their lines."""
        comments = [structs.replace(comment, text=normalize_comment(comment.text)) for comment in comments]
        if len(comments) > MAX_LINE_COMMENTS:
            raise GraderError(f"A submission can have at most {MAX_LINE_COMMENTS} line comments.")
        submission = self._calculator.load_submission(member.graded_record, item, self._database)
        return tuple(_locate_comment(comment, submission) for comment in comments if comment.text)


def validate_points(points: float, item: str, max_points: float) -> None:
    if not (math.isfinite(points) and 0 <= points <= max_points):
        raise GraderError(f"{item} takes from 0 to {format_decimal(max_points)} points, not {points:g}.")


def normalize_comment(comment: str) -> str:
    """Return `comment` with Unix line endings and no surrounding whitespace. Raise if it is too long."""
    if len(comment) > MAX_COMMENT_LENGTH:
        raise GraderError(f"A comment can have at most {MAX_COMMENT_LENGTH:,} characters, not {len(comment):,}.")
    return "\n".join(comment.encode(errors="replace").decode().strip().splitlines())


def describe_unknown_learner(name: str, known_names: Iterable[str]) -> str:
    return f"There is no learner `{escape_to_one_line(name)}`.{suggest_close_match(name, known_names)}"


def _locate_comment(comment: LineComment, submission: Answer | Source | None) -> LineComment:
    files = (submission, *submission.local_modules) if isinstance(submission, Source) else ()
    parts = submission.parts if isinstance(submission, Answer) else ()
    texts = [file.text for file in files] + [part.text for part in parts]
    lines = texts[comment.part].split("\n") if 0 <= comment.part < len(texts) else []
    if not 0 < comment.line <= len(lines):
        raise GraderError(f"The submission has no line {comment.line} in part {comment.part}.")
    if files:
        path = files[comment.part].path if comment.part else ""
        cell, line = files[comment.part].get_cell_and_line(comment.line)
    else:
        has_several_files = len({part.file for part in parts}) > 1
        path = parts[comment.part].file.replace("\\", "/").rpartition("/")[2] if has_several_files else ""
        cell, line = parts[comment.part].cell, comment.line
    location = ", ".join(filter(None, (path, f"cell {cell}" if cell else "", f"line {line}")))
    quote = truncate_text(escape_to_one_line(lines[comment.line - 1].strip()), _MAX_QUOTE_LENGTH)
    return structs.replace(comment, location=location, quote=quote)
