"""Applies the rows of `--manual-grades` to the course database, as one action.

A cell is applied only once. So giving a sheet again neither confirms its points for a resubmission, nor reverts a
later edit.
"""

import getpass
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from msgspec import Struct

from grader.course.assignment_sync import get_last_seen_digest
from grader.course.database import CourseDatabase
from grader.course.grade_calculator import GradeCalculator
from grader.course.grade_editor import (
    GradeEdit,
    GradeEditor,
    describe_unknown_learner,
    normalize_comment,
    validate_points,
)
from grader.course.grade_sheet import GradeSheet, RowStamp, SheetRow, hash_cell
from grader.course.groups import CourseMember
from grader.course.manual_records import GradeKey, join_key
from grader.reports.csv import sanitize_cell
from grader.reports.grades import ProblemGrade, format_decimal
from grader.submissions.names import normalize_name
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line, format_name_list, normalize_id


class ImportedRow(Struct, omit_defaults=True):
    """The last cells that were imported for one learner and item from one source. This is a stored format."""

    points: float | None = None
    clear_points: bool = False
    comment: str | None = None
    revision: int = 0  # The id of the last action, after the import.


class SheetEdit(NamedTuple):
    line_number: int
    item: str
    member: CourseMember
    edit: GradeEdit  # Only `points`, `clear_points` and `comment` are set.
    stamp: RowStamp | None
    is_for_group: bool


class ImportSummary(NamedTuple):
    changed_count: int
    skipped_rows: list[str]  # Those that were not applied, and differ from the grade that counts.


def resolve_sheet(sheet: GradeSheet, calculator: GradeCalculator) -> list[SheetEdit]:
    """Return what the rows of `sheet` change. Raise for an unknown learner or item, or for invalid points."""
    learners = _LearnerIndex(calculator)
    items = {normalize_id(item): item for item in calculator.list_items()}
    edits: dict[GradeKey, SheetEdit] = {}
    for row in sheet.rows:
        item = row.item if row.item in items.values() else items.get(normalize_id(row.item), row.item)
        for new in _resolve_row(sheet, row, item, calculator, learners):
            previous = edits.setdefault((item, new.member.name), new)
            if previous.is_for_group and not new.is_for_group:  # A member's own row takes precedence.
                edits[item, new.member.name] = new
            elif previous.is_for_group == new.is_for_group and previous.edit != new.edit:
                message = f"{new.member.name} has another grade for {item} on line {previous.line_number}."
                raise sheet.create_error(row.line_number, message)
    return list(edits.values())


def import_sheet(sheet: GradeSheet, database: CourseDatabase, calculator: GradeCalculator) -> ImportSummary:
    """Call it in a transaction, before the course state is saved. An error must roll that transaction back."""
    editor = GradeEditor(database, calculator, _describe_author(sheet))
    records = calculator.manual_records
    sheet_name = escape_to_one_line(sheet.path.name)
    applied_edits: dict[str, GradeEdit] = {}  # By row name.
    skipped_rows = []
    for sheet_edit in resolve_sheet(sheet, calculator):
        line_number, item, member, edit, stamp, _ = sheet_edit
        key = item, member.name
        # A sheet without stamps is compared with the last one of its name, and with the last one of any name.
        sources = [stamp.format_cell()] if stamp else [f"file {sheet_name}", "file"]
        row_names = [f"{join_key(*key)}\n{source}" for source in sources]
        previous_rows = [database.get_row("imported", name, ImportedRow) or ImportedRow() for name in row_names]
        new_edit = reduce(_omit_imported_cells, previous_rows, edit)
        result = None if item in calculator.manual_items else calculator.load_result(member, item, database)
        grade, stored = calculator.build_item_grade(member, item, result, database), records.grades.get(key)
        current_digest = calculator.get_digest(member.graded_record, item, database)
        digest = stamp.digest if stamp else get_last_seen_digest(database, calculator, member, item)
        is_superseded = digest != current_digest and stored and stored.digest == current_digest
        if new_edit == GradeEdit() or is_superseded:
            if edit.points not in (None, grade.override) and not grade.outdated:
                skipped_rows.append(f"{member.name} ({item})")
            continue
        try:
            if stamp and stored and stored.revision > max(stamp.revision, previous_rows[0].revision):
                _require_no_conflict(new_edit, stamp, grade, stored.comment, stored.author)
            if grade.outdated and grade.outdated.points == new_edit.points and digest == current_digest:
                new_edit = new_edit._replace(confirm=True)  # This keeps the rubric entries and the comment.
            editor.edit_grade(item, member, new_edit, digest)
        except GraderError as error:
            raise sheet.create_error(line_number, str(error)) from None
        applied_edits |= dict.fromkeys(row_names, edit)
    action = editor.commit(f"Import {sheet_name}")
    revision = action.id if action else records.revision
    for name, edit in applied_edits.items():
        database.put_row("imported", name, ImportedRow(edit.points, edit.clear_points, edit.comment, revision))
    return ImportSummary(len(action.grades) if action else 0, skipped_rows)


def _resolve_row(
    sheet: GradeSheet, row: SheetRow, item: str, calculator: GradeCalculator, learners: _LearnerIndex
) -> Iterator[SheetEdit]:
    stamp = row.stamp
    if stamp and not row.points and not row.comment and stamp.points_hash == stamp.comment_hash == hash_cell(None):
        return  # Nothing was filled in, so it does not matter if the learner or the item has since been dropped.
    try:
        members, is_for_group = learners.find_members(row.learner)
        max_points = calculator.get_item_column(item).max_points
        comment = None if row.comment is None else normalize_comment(row.comment)
    except GraderError as error:
        raise sheet.create_error(row.line_number, str(error)) from None
    points = sheet.parse_points(row, max_points)
    edit = GradeEdit(points, clear_points=points is None and bool(row.points), comment=comment or None)
    if stamp:  # An unchanged cell changes nothing, and an emptied one removes what it held.
        if hash_cell(points) == stamp.points_hash:
            edit = edit._replace(points=None)
        elif points is None:
            edit = edit._replace(clear_points=True)
        edit = edit._replace(comment=None if comment is None or hash_cell(comment) == stamp.comment_hash else comment)
    if edit.points is not None:
        try:
            validate_points(edit.points, item, max_points)
        except GraderError as error:
            raise sheet.create_error(row.line_number, str(error)) from None
    if edit != GradeEdit():
        yield from (SheetEdit(row.line_number, item, member, edit, stamp, is_for_group) for member in members)


def _omit_imported_cells(edit: GradeEdit, previous: ImportedRow) -> GradeEdit:
    if (edit.points, edit.clear_points) == (previous.points, previous.clear_points):
        edit = edit._replace(points=None, clear_points=False)
    return edit._replace(comment=None) if edit.comment == previous.comment else edit


def _require_no_conflict(edit: GradeEdit, stamp: RowStamp, grade: ProblemGrade, comment: str, author: str) -> None:
    """Raise if `edit` changes the points or the comment, and someone else has changed the same since `stamp`."""
    changes_points = edit.points is not None or edit.clear_points
    if changes_points and grade.override != edit.points and hash_cell(grade.override) != stamp.points_hash:
        change = f"set the points to {'none' if grade.override is None else format_decimal(grade.override)}"
    elif edit.comment not in (None, comment) and hash_cell(comment) != stamp.comment_hash:
        change = "changed the comment"
    else:
        return
    raise GraderError(
        f"{author} has {change} since this sheet was written. "
        "Delete the row to keep that, or empty its `submission` cell to replace it."
    )


def _describe_author(sheet: GradeSheet) -> str:
    with suppress(OSError):  # A container's user may have no name.
        return f"{getpass.getuser()} ({sheet.path.name})"
    return sheet.path.name


class _LearnerIndex:
    """Finds learners by name, also as a spreadsheet has rewritten it."""

    def __init__(self, calculator: GradeCalculator) -> None:
        self._members = {member.name: member for member in calculator.membership.members}
        self._by_alias: dict[str, dict[str, CourseMember]] = {}
        self._by_group: dict[str, list[CourseMember]] = {}
        for member in self._members.values():
            for alias in (*member.aliases, sanitize_cell(member.name)):
                self._by_alias.setdefault(_fold_name(alias), {})[member.name] = member
            if member.group:
                self._by_group.setdefault(_fold_name(member.group), []).append(member)

    def find_members(self, name: str) -> tuple[list[CourseMember], bool]:
        """Return the one learner with `name`, or else the members of that group, and whether it is a group."""
        if name in self._members and not name.isdecimal():
            return [self._members[name]], False
        matches = self._by_alias.get(_fold_name(name), {})
        if len(matches) > 1 and not (name in matches and name.startswith("0")):
            raise GraderError(f"`{name}` may be any of {format_name_list(list(matches))}.")
        if matches:
            return [matches.get(name) or next(iter(matches.values()))], False
        if members := self._by_group.get(_fold_name(name)):
            return members, True
        raise GraderError(describe_unknown_learner(name, self._members))


def _fold_name(name: str) -> str:
    """Ignore case, and the leading zeros that a spreadsheet removes from a number."""
    folded = normalize_name(name).casefold()
    return folded.lstrip("0") or "0" if folded.isdecimal() else folded
