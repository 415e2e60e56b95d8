"""Reads and writes the spreadsheet of manual grades, as CSV."""

import csv
import hashlib
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from grader.course.results import ClassResults
from grader.reports.csv import sanitize_cell, write_table
from grader.reports.grades import DECIMAL_PLACES, ProblemGrade, format_decimal
from grader.utils.errors import GraderError
from grader.utils.text import detect_unicode_encoding, escape_to_one_line, normalize_id, truncate_text

MAX_SHEET_BYTES = 64 * 2**20
CLEAR_KEYWORD = "clear"

_REQUIRED_COLUMNS = ("learner", "item", "points")
_READ_COLUMNS = (*_REQUIRED_COLUMNS, "comment", "submission")
_WRITTEN_COLUMNS = (*_REQUIRED_COLUMNS, "comment", "maximum", "status", "entered_by", "entered_at", "submission")
_COLUMN_ALIASES = {"comments": "comment", "feedback": "comment"}
_DELIMITERS = ",;\t|"
_MAX_HEADER_LINE = 50
_MAX_QUOTED_LENGTH = 60
_NUMBER_PATTERN = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_GROUPED_NUMBER_PATTERN = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_STAMP_PATTERN = re.compile(r"s-(\w+)-([0-9a-f]{6})-([0-9a-f]{6})-([0-9]{1,12})")


class RowStamp(NamedTuple):
    """The `submission` cell of a row that grader wrote: what the row was written for, and what it held then."""

    digest: str
    points_hash: str
    comment_hash: str
    revision: int

    def format_cell(self) -> str:
        return f"s-{self.digest}-{self.points_hash}-{self.comment_hash}-{self.revision}"


class SheetRow(NamedTuple):
    line_number: int
    learner: str
    item: str
    points: str
    comment: str | None  # None if the sheet has no such column.
    stamp: RowStamp | None


class GradeSheet:
    def __init__(self, path: Path) -> None:
        """Read `path`. Raise `GraderError` if it is not a sheet, or if a row is misaligned."""
        self.path = path
        self.has_other_content = False  # Whether it has text that is not imported, such as a column of notes.
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise GraderError(f"{path}: it is larger than the limit of {MAX_SHEET_BYTES // 2**20} MB.")
        data = path.read_bytes()
        self.sha256 = hashlib.sha256(data).hexdigest()
        try:
            lines = io.StringIO(data.decode(detect_unicode_encoding(data)), newline="").readlines()
        except UnicodeDecodeError:
            raise GraderError(f'{path}: it is not a CSV file in UTF-8. Save it as "CSV UTF-8".') from None
        csv.field_size_limit(MAX_SHEET_BYTES)
        self.rows = list(self._parse_rows(lines))

    def create_error(self, line_number: int, message: str) -> GraderError:
        return GraderError(f"{self.path}:{line_number}: {escape_to_one_line(message)} Nothing was imported.")

    def parse_points(self, row: SheetRow, max_points: float) -> float | None:
        """Return None if the cell is empty or `CLEAR_KEYWORD`. A decimal comma is accepted."""
        text = row.points.removeprefix("'")
        if text.casefold() in ("", CLEAR_KEYWORD):
            return None
        quoted = f"`{truncate_text(text, _MAX_QUOTED_LENGTH)}`"
        if not _NUMBER_PATTERN.fullmatch(text):
            raise self.create_error(row.line_number, f"{quoted} is not a plain number of points, such as 7 or 7.5.")
        may_be_grouped = _GROUPED_NUMBER_PATTERN.fullmatch(text) and ("," in text or self._delimiter != ",")
        if may_be_grouped and int(re.sub("[.,]", "", text)) <= max_points:
            raise self.create_error(row.line_number, f"{quoted} may be a decimal or thousands. Leave out separators.")
        return round(float(text.replace(",", ".")), DECIMAL_PLACES) + 0.0

    def _parse_rows(self, lines: Sequence[str]) -> Iterator[SheetRow]:
        header_index, titles = self._find_header(lines)
        for title in _READ_COLUMNS:
            if titles.count(title) > 1:
                raise self.create_error(header_index + 1, f"there are two `{title}` columns.")
        self.has_other_content = any(normalize_id(line) not in ("", "sep") for line in lines[:header_index])
        known_titles = set(map(normalize_id, _WRITTEN_COLUMNS))
        reader = csv.reader(lines[header_index + 1 :], delimiter=self._delimiter, skipinitialspace=True, strict=True)
        line_number = header_index + 2
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if any(cells) and list(map(_normalize_title, cells)) != titles:  # Joined sheets repeat the header.
                    self.has_other_content |= any(
                        cell and title not in known_titles for title, cell in zip(titles, cells, strict=False)
                    )
                    yield self._parse_row(line_number, titles, cells)
                line_number = header_index + 2 + reader.line_num
        except csv.Error as error:
            raise self.create_error(line_number, f"its quotation marks do not pair up ({error}).") from None

    def _find_header(self, lines: Sequence[str]) -> tuple[int, list[str]]:
        """Return the index and the normalized titles of the header, which may be below a title. Set the delimiter."""
        for index, line in enumerate(lines[:_MAX_HEADER_LINE]):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])
                titles = list(map(_normalize_title, cells))
                if set(titles).issuperset(_REQUIRED_COLUMNS):
                    self._delimiter = delimiter
                    return index, titles
        raise GraderError(f"{self.path}: it needs a header row with the columns `learner`, `item` and `points`.")

    def _parse_row(self, line_number: int, titles: Sequence[str], cells: Sequence[str]) -> SheetRow:
        quoting_advice = f"A cell with `{self._delimiter}` in it needs straight quotes."
        if any(cells[len(titles) :]):
            raise self.create_error(line_number, f"this row has more cells than the header. {quoting_advice}")
        values = dict(zip(titles, [*cells, *[""] * len(titles)], strict=False))
        next_cell = "".join(cells[titles.index("points") + 1 :][:1])
        is_followed_by_text = titles[titles.index("points") + 1 :][:1] in (["comment"], [""])
        if self._delimiter == "," and is_followed_by_text and values["points"].isdecimal() and next_cell.isdecimal():
            number = f"{values['points']},{next_cell}"
            raise self.create_error(line_number, f"`{number}` is two cells. Write decimals with a point, as in 7.5.")
        stamp = None
        if match := _STAMP_PATTERN.fullmatch(values.get("submission", "").lower()):
            stamp = RowStamp(match[1], match[2], match[3], int(match[4]))
        elif values.get("submission", "").lower().startswith("s-"):
            raise self.create_error(line_number, "its `submission` cell has been changed. Restore it.")
        comment = values.get("comment")
        if comment and sanitize_cell(comment[1:]) == comment:  # The apostrophe only keeps it from being a formula.
            comment = comment[1:]
        return SheetRow(line_number, values["learner"], values["item"], values["points"], comment, stamp)


def hash_cell(value: str | float | None) -> str:
    """Return a hash of points or a comment that is the same after a spreadsheet has saved it."""
    text = " ".join(value.split()) if isinstance(value, str) else "" if value is None else format_decimal(value)
    return hashlib.sha256(sanitize_cell(text).removeprefix("'").encode(errors="replace")).hexdigest()[:6]


def build_sheet_rows(results: ClassResults) -> list[list[str]]:
    """Return a row for each learner and manual item, and for each problem whose points were replaced."""
    calculator, records = results.calculator, results.calculator.manual_records
    if not (calculator.manual_items or records.grades or records.bindings):
        return []
    rows_by_item: dict[str, list[list[str]]] = {item: [] for item in calculator.list_items()}
    for member, row in zip(results.members, results.iter_rows(), strict=True):
        for item, grade in row.grade.problem_grades.items():
            if not (grade.is_manual or grade.outdated or grade.remarks):
                continue
            points = None if grade.outdated else grade.override
            comment = records.grades[item, member.name].comment if grade.remarks else ""
            digest = calculator.get_digest(member.graded_record, item, results.database)
            stamp = RowStamp(digest, hash_cell(points), hash_cell(comment), records.revision)
            rows_by_item[item].append(
                [
                    member.name,
                    item,
                    "" if points is None else format_decimal(points),
                    comment,
                    format_decimal(grade.max_points),
                    _describe_status(grade, calculator.has_submission(member.graded_record, item)),
                    grade.remarks.author if grade.remarks else "",
                    grade.remarks.time if grade.remarks else "",
                    stamp.format_cell(),
                ]
            )
    return [*rows for rows in rows_by_item.values()]


def write_sheet(rows: Sequence[Sequence[str]], stream: TextIO) -> None:
    stream.write("\ufeff")  # So that Excel opens it, and saves it, as UTF-8.
    write_table(_WRITTEN_COLUMNS, rows, stream)


def _describe_status(grade: ProblemGrade, has_submission: bool) -> str:
    if grade.outdated:
        return f"to confirm: {format_decimal(grade.outdated.points)} was given {grade.outdated.reason}"
    if grade.override is not None:
        return "graded"
    if grade.is_manual:
        return "to grade" if has_submission else "no answer"
    return "automatic"


def _normalize_title(title: str) -> str:
    """Ignore case, punctuation and a remark such as `(max 10)`."""
    normalized = normalize_id(title.partition("(")[0])
    return _COLUMN_ALIASES.get(normalized, normalized)
