"""Matches learners to the rows of a gradebook, and fills in their cells. Cells that a user wrote are preserved."""

import hashlib
import html
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence

from msgspec import Struct, field

from grader.course.gradebook_csv import GradebookCsv, normalize_gradebook_name
from grader.course.groups import CourseMember
from grader.course.learner_matching import make_unique_name, sanitize_person
from grader.course.state import CourseState, LearnerRecord
from grader.markup.inline import render_plain_text
from grader.models.results import format_percent, get_findings
from grader.reports.csv import sanitize_cell
from grader.reports.grades import explain_grade_calculation, format_decimal
from grader.reports.rows import LearnerRow
from grader.submissions.lms import CANVAS, MOODLE
from grader.submissions.names import normalize_unicode, qualify_name
from grader.submissions.uploads import Person
from grader.utils.text import normalize_id


class WrittenCells(Struct):
    """Every value that grader has written to one learner's cells. The instructor may have uploaded any of them."""

    scores: list[float] = field(default_factory=list, name="shares")  # Fractions of the maximum, from version 1.
    grades: list[float] = field(default_factory=list, name="marks")
    comment_digests: list[bytes] = field(default_factory=list, name="comments")
    # The grade that is in gradebook.csv now. While that file is being replaced, also the new grade.
    current_grades: list[float] | None = field(default=None, name="in_copy")
    person: Person | None = None  # To find their row after they have been dropped.
    original_text: str = ""  # The grade cell as it was exported or typed, to restore if a manual grade is removed.


class Gradebook:
    def __init__(self, csv_file: GradebookCsv, *, replace_grades: bool = False) -> None:
        """With `replace_grades`, cells that grader did not write are overwritten too."""
        self.csv_file = csv_file
        # If `csv_file` is the output directory's gradebook.csv, an older grade of grader's in it was typed by a user.
        self.is_output_file = False

        # What to report to the instructor.
        self.unmatched_learners: list[str] = []
        self.incomplete_learners: list[str] = []
        self.capped_learners: list[str] = []
        self.zero_grade_learners: list[str] = []  # Moodle's import may skip their grade.
        self.preserved_grades: list[str] = []
        self.preserved_comments: list[str] = []
        self.replaced_grades: list[str] = []
        self.cleared_grades: list[str] = []

        self._columns = csv_file.columns
        self._replace_grades = replace_grades
        self._decimal_places = max(2, len(format_decimal(csv_file.max_points or 0).partition(".")[2]))
        self._has_groups = "group" in map(normalize_gradebook_name, csv_file.header)
        self._row_by_learner: dict[str, int] = {}
        self._row_by_id: dict[str, int] = {}
        self._rows_by_name: dict[str, list[int]] = {}
        self._rows_by_group: dict[str, list[int]] = {}
        for row_index, lms_id in enumerate(self._columns.row_ids):
            if lms_id in self._row_by_id:
                raise csv_file.make_error(f"the id {lms_id} is on two rows.")
            if lms_id:
                self._row_by_id[lms_id] = row_index
                self._index_row(row_index)

    @property
    def unmatched_row_names(self) -> list[str]:
        assigned_rows = set(self._row_by_learner.values())
        return [self._get_row_name(index) for index in self._row_by_id.values() if index not in assigned_rows]

    def find_row(self, person: Person) -> int | None:
        """Return the index of the row with this LMS's id, else of the only row with the login, email or name."""
        lms = self._columns.lms
        if person.lms == lms == CANVAS:
            return self._row_by_id.get(person.id)
        if person.lms == lms == MOODLE:
            row_index = self._row_by_id.get(person.id)
            return row_index if row_index is not None and self._row_matches_name(row_index, person.name) else None
        for name in (*person.logins, person.name):
            if row_indexes := self._rows_by_name.get(normalize_gradebook_name(name)):
                return row_indexes[0] if len(row_indexes) == 1 else None
        if lms == CANVAS and not person.lms:  # A directory may be named after a Canvas id.
            return self._row_by_id.get(person.name)
        return None

    def import_groups_and_times(self, state: CourseState, learners_to_update: Container[str]) -> None:
        """Copy each group's members, and the submission times of `learners_to_update`, from a Moodle worksheet."""
        if self._columns.lms != MOODLE:
            return
        records = state.learners.values()
        self._has_groups |= any(_normalize_moodle_name(record.person.name) in self._rows_by_group for record in records)
        namer = _GroupMemberNamer(state, map(self._get_row_name, self._row_by_id.values()))
        for record in records:
            if record.person.lms not in (MOODLE, ""):
                continue
            row_index = self.find_row(record.person)
            if row_index is not None:
                row_indexes = [row_index]
            else:
                row_indexes = self._rows_by_group.get(_normalize_moodle_name(record.person.name), [])
                if row_indexes:
                    record.members = tuple(
                        namer.create_member(self._get_row_name(index), self._columns.row_ids[index])
                        for index in row_indexes
                    )
            if record.name in learners_to_update:
                self._import_timestamp(record, row_indexes)

    def assign_rows(self, members: Sequence[CourseMember]) -> None:
        """Find the row of each of `members`. If several match the same row, none of them gets it."""
        row_indexes = {member.name: self.find_row(member.person) for member in members}
        match_counts = Counter(row_indexes.values())
        self._row_by_learner = {
            name: index for name, index in row_indexes.items() if index is not None and match_counts[index] == 1
        }
        self.unmatched_learners = [name for name in row_indexes if name not in self._row_by_learner]

    def write_grade(self, row: LearnerRow, written: WrittenCells) -> None:
        """Fill in the grade and comment cells of `row.learner`, and add the new values to `written`."""
        if row.learner not in self._row_by_learner:
            return
        cells = self.csv_file.rows[self._row_by_learner[row.learner]]
        old_text = cells[self._columns.grade_index].strip()
        old_grade = self.csv_file.parse_number(old_text)
        is_own_cell = self.is_output_file and old_grade in self._list_written_grades(written)
        if not is_own_cell:
            written.original_text = old_text
        if not row.grade.is_complete:
            self.incomplete_learners.append(row.learner)
            is_withdrawn = any(
                (item.is_manual or item.has_no_verdict) and item.override is None and not item.outdated
                for item in row.grade.counted_grades
            )
            if is_own_cell and is_withdrawn and old_text != written.original_text:
                self._restore_cells(cells, written)
            return
        grade = self._scale_grade(row)
        if old_text not in ("", "-") and old_grade != grade and old_grade not in self._list_written_grades(written):
            if not self._replace_grades:
                self.preserved_grades.append(f"{row.learner} has {old_text}, and not {format_decimal(grade)}")
                return
            self.replaced_grades.append(f"{row.learner} had {old_text}")
        is_zero_in_lms = not self.is_output_file and old_grade == 0
        if self._columns.lms == MOODLE and grade == 0 and not is_zero_in_lms:
            self.zero_grade_learners.append(row.learner)

        current_grades = written.current_grades or self._get_written_grade(row.learner, written)
        written.current_grades = list(dict.fromkeys([*current_grades, grade]))
        written.grades = list(dict.fromkeys([*written.grades, grade]))
        grade_text = f"{grade:.{self._decimal_places}f}"
        cells[self._columns.grade_index] = grade_text.replace(".", self.csv_file.decimal_separator)
        self._write_comment(row, cells, written)

    def clear_learner_cells(self, learner: str, written: WrittenCells) -> None:
        """Empty the cells that grader filled in for `learner`, who is no longer in the course."""
        row_index = self.find_row(written.person) if written.person else None
        if row_index is None or row_index in self._row_by_learner.values():
            return
        cells = self.csv_file.rows[row_index]
        grade_index = self._columns.grade_index
        if self.csv_file.parse_number(cells[grade_index]) in self._list_written_grades(written):
            self.cleared_grades.append(f"{learner} had {cells[grade_index].strip()}")
            cells[grade_index] = ""
        self._clear_written_comment(cells, written)

    def commit_grade(self, learner: str, written: WrittenCells) -> None:
        """Call once gradebook.csv is written. Any other grade that later appears in that cell is the instructor's."""
        if learner in self._row_by_learner:
            written.current_grades = self._get_written_grade(learner, written)

    def _restore_cells(self, cells: list[str], written: WrittenCells) -> None:
        """Remove a total that includes a manual grade which has since been undone."""
        cells[self._columns.grade_index] = written.original_text
        self._clear_written_comment(cells, written)

    def _clear_written_comment(self, cells: list[str], written: WrittenCells) -> None:
        feedback_index = self._columns.feedback_index
        if feedback_index is not None and hash_comment(cells[feedback_index]) in written.comment_digests:
            cells[feedback_index] = ""

    def _index_row(self, row_index: int) -> None:
        row = self.csv_file.rows[row_index]
        names = [row[index].strip().removeprefix("#") for index in self._columns.name_indexes]
        if self._columns.split_name_indexes:
            names.insert(0, ", ".join(row[index] for index in self._columns.split_name_indexes))
        normalized_names = set(map(normalize_gradebook_name, names))
        if self._columns.lms == CANVAS:
            # As in the file names of a download, so that the assignment's `groups` can spell members the same way.
            normalized_names.add(normalize_id(normalize_unicode(names[0])))
        for name in normalized_names - {""}:
            self._rows_by_name.setdefault(name, []).append(row_index)
        for group in {_normalize_moodle_name(row[index]) for index in self._columns.group_indexes} - {""}:
            self._rows_by_group.setdefault(group, []).append(row_index)

    def _get_row_name(self, row_index: int) -> str:
        return self.csv_file.rows[row_index][self._columns.name_indexes[0]]

    def _row_matches_name(self, row_index: int, name: str) -> bool:
        """Confirm a match by Moodle id. Groups and participants are numbered alike, so an id alone could be either."""
        row_name = self._get_row_name(row_index)
        if not self._has_groups or _normalize_moodle_name(name) == _normalize_moodle_name(row_name):
            return True
        if _normalize_moodle_name(name) in self._rows_by_group:
            return False
        words, row_words = _split_name_words(name), _split_name_words(row_name)
        identifier_words = _split_name_words(self.csv_file.rows[row_index][0])
        return bool(row_words) and (words <= row_words | identifier_words or row_words <= words)

    def _import_timestamp(self, record: LearnerRecord, row_indexes: Iterable[int]) -> None:
        """Copy the first submission time among `row_indexes` to `record`."""
        if self._columns.time_index is None:
            return
        for row_index in row_indexes:
            if timestamp := self.csv_file.rows[row_index][self._columns.time_index].strip().strip("-"):
                record.attempt = record.attempt._replace(timestamp=timestamp)
                return

    def _scale_grade(self, row: LearnerRow) -> float:
        """Return the grade of `row` on the scale of the gradebook's column."""
        max_points = self.csv_file.max_points
        if max_points is None:
            return self._round_grade(row.grade.total)
        if self._columns.lms == MOODLE and row.score > 1:  # Moodle would skip the row.
            self.capped_learners.append(row.learner)
            return self._round_grade(max_points)
        return self._round_grade(row.score * max_points)

    def _write_comment(self, row: LearnerRow, cells: list[str], written: WrittenCells) -> None:
        feedback_index = self._columns.feedback_index
        if feedback_index is None:
            return
        comment, old_comment = format_comment(row), cells[feedback_index]
        digests = list(dict.fromkeys([*written.comment_digests, hash_comment(comment)]))
        is_user_comment = bool(normalize_id(old_comment)) and hash_comment(old_comment) not in digests
        if is_user_comment and not self._replace_grades:
            self.preserved_comments.append(row.learner)
        else:
            cells[feedback_index] = comment
            written.comment_digests = digests

    def _get_written_grade(self, learner: str, written: WrittenCells) -> list[float]:
        """Return a list of the grade that is in the learner's cell, or an empty one if grader did not write it."""
        cells = self.csv_file.rows[self._row_by_learner[learner]]
        grade = self.csv_file.parse_number(cells[self._columns.grade_index])
        return [grade] if grade is not None and grade in self._list_written_grades(written) else []

    def _list_written_grades(self, written: WrittenCells) -> list[float]:
        """Return the values that, if they are found in the cell, may be overwritten."""
        if self.is_output_file and written.current_grades is not None:
            return written.current_grades
        max_points = self.csv_file.max_points or 0
        return written.grades + [self._round_grade(score * max_points) for score in written.scores]

    def _round_grade(self, grade: float) -> float:
        """Round to two decimal places, or as many as the column's maximum has."""
        return round(grade, self._decimal_places)


class _GroupMemberNamer:
    """Gives each member of a Moodle group a learner name that is unique, and stays the same in later runs."""

    def __init__(self, state: CourseState, row_names: Iterable[str]) -> None:
        self._names_by_id = {person.id: name for record in state.learners.values() for name, person in record.members}
        self._used_names = {*state.learners, *self._names_by_id.values()}
        self._row_name_counts = Counter(row_names)

    def create_member(self, row_name: str, moodle_id: str) -> tuple[str, Person]:
        """Return an entry for `LearnerRecord.members`."""
        person = sanitize_person(Person(normalize_unicode(row_name.strip()), MOODLE, moodle_id))
        if person.id not in self._names_by_id:
            is_duplicate = self._row_name_counts[row_name] > 1 or person.name in self._used_names
            name = qualify_name(person.name, person.id) if is_duplicate else person.name
            name = make_unique_name(name, self._used_names)
            self._names_by_id[person.id] = name
            self._used_names.add(name)
        return self._names_by_id[person.id], person


def _normalize_moodle_name(name: str) -> str:
    """Remove the characters that Moodle removes from a name in a download, and fold case and whitespace."""
    return " ".join(re.sub(r"[&<>\"`|':\\/*?]", "", normalize_unicode(name).replace("_", " ")).casefold().split())


def _split_name_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", normalize_gradebook_name(name)))


def format_comment(row: LearnerRow) -> str:
    """Return the feedback cell for `row`, as HTML: how the grade was calculated, and each problem's findings."""
    has_remarks = any(grade.remarks for grade in row.grade.problem_grades.values())
    steps = map(str.strip, explain_grade_calculation(row.grade)) if row.grade.uses_points or has_remarks else ()
    sentences = [step if step.endswith((".", "!", "?")) else f"{step}." for step in steps if step]
    for result in row.results:
        if not result["problem"] or not (row.is_result_required(result) or result["state"] == "graded"):
            continue
        if "message" in result:
            messages = [result["message"]]
        else:
            messages = [render_plain_text(finding["message"]) for finding in get_findings(result)]
        if messages or not row.grade.uses_points:
            sentences += [f"{result['problem']}: {format_percent(result['score'])}.", *messages]
    return sanitize_cell(html.escape(" ".join(sentences), quote=False))


def hash_comment(comment: str) -> bytes:
    """Return a digest that is unchanged after Moodle has stored `comment` as HTML and exported it again."""
    text = html.unescape(re.sub(r"</?p>|<br ?/?>", "", comment))
    return hashlib.sha256(normalize_id(text).encode()).digest()[:12]
