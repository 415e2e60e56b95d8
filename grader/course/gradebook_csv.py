"""Reads a gradebook that was exported from Canvas, Moodle or D2L Brightspace, and detects its columns."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import compress, dropwhile
from pathlib import Path
from typing import NamedTuple

from grader.reports.csv import escape_formula
from grader.submissions.lms import CANVAS, D2L, MOODLE
from grader.submissions.names import normalize_name
from grader.utils.errors import GraderError, suggest_close_match
from grader.utils.text import escape_to_one_line, truncate_text

MAX_GRADEBOOK_BYTES = 64 * 2**20

# These limit the text that a regular expression has to search.
_MAX_HEADER_PREFIX_LENGTH = 2000
_MAX_TIMESTAMP_LENGTH = 80
_MAX_NUMBER_LENGTH = 29

_NUMBER_PATTERN = re.compile(r"[0-9]+(?:[.,\s'][0-9]+)*")
_DECIMAL_NUMBER_PATTERN = re.compile(r"-?[0-9]+(?:[.,\s][0-9]{3})*(?P<separator>[.,])(?:[0-9]{1,2}|[0-9]{4,})")
_FORMULA_PATTERN = re.compile(r"\s*(?:[=@]|[-+].*[(|!])")
_CANVAS_ASSIGNMENT_PATTERN = re.compile(r"(?P<title>.*?) *\([0-9]+\)")
_D2L_ITEM_PATTERN = re.compile(r"(?i)(?P<title>.*?) Points Grade(?: <.*?(?:MaxPoints:(?P<max_points>[0-9.,]+).*)?>)?")
# The columns that D2L's help allows in an import.
_D2L_IMPORTABLE_PATTERN = re.compile(
    r"(?i)(?:OrgDefinedId|Username|End-of-Line Indicator|Adjusted Final Grade (?:Numerator|Denominator)"
    r"|.* (?:Points Grade|Grade Symbol|Text Grade))(?: <.*>)?"
)
_D2L_ID_TITLES = ("orgdefinedid", "username")
_D2L_NAME_TITLES = ("last name", "first name", "email")
_MOODLE_PARTICIPANT_PATTERN = re.compile(r"\D+(?P<id>[0-9]+)")
# Also as a spreadsheet rewrites a timestamp. grader's comments may end in a time too, but they contain `=` or `%`.
_OPTIONAL_TIMESTAMP_PATTERN = re.compile(r"-?|[^=%]*[0-9][^=%]*[0-9][:.h][0-9]{2}[^=%]{0,12}|[0-9#][-0-9#.,/]{4,}")


def normalize_gradebook_name(name: str) -> str:
    """Fold case and whitespace, and put the first name first: `Lovelace, Ada` becomes `ada lovelace`."""
    parts = normalize_name(name).casefold().split(", ")
    return " ".join(" ".join(reversed(parts)).split())


class GradebookColumns(NamedTuple):
    lms: str
    grade_index: int
    max_points_text: str | None
    row_ids: list[str]  # One for each row. Empty for a row that is not a learner's.
    name_indexes: list[int]  # The first of these columns names a row in messages.
    split_name_indexes: tuple[int, int] | None = None  # The last name and the first name.
    feedback_index: int | None = None
    time_index: int | None = None
    group_indexes: Sequence[int] = ()  # The columns that may hold a group's name.


class GradebookCsv:
    def __init__(
        self,
        path: Path,
        column_title: str | None,
        previous_column_title: str | None = None,
        omitted_cells: Mapping[str, Mapping[str, str]] = frozendict(),
    ) -> None:
        """The grade column is `column_title` (--column), else `previous_column_title`, else the only candidate.

        `omitted_cells` is what `get_omitted_cells` returned in earlier runs.
        """
        self.path = path
        self._read_table()
        self._index_header()
        if not column_title and previous_column_title in self.header:
            column_title = previous_column_title
        self._column_title = column_title or ""
        self.has_omitted_columns = False  # Whether the file has columns that `to_bytes` leaves out.
        if "id" in self._index_by_title and "section" in self._index_by_title:
            self.columns = self._detect_canvas_columns()
        elif "end-of-line indicator" in self._index_by_title:
            self.has_omitted_columns = not all(map(_is_importable_by_d2l, self.header))
            self._restore_d2l_names(omitted_cells)
            self.columns = self._detect_d2l_columns()
        else:
            self.columns = self._detect_moodle_columns()
        self.decimal_separator = self._detect_decimal_separator()
        self.max_points = self._parse_max_points()

    def make_error(self, message: str) -> GraderError:
        return GraderError(f"{self.path}: {escape_to_one_line(message)}")

    def parse_number(self, cell: str) -> float | None:
        """Prefer the cell's own decimal separator, since a spreadsheet or a user may have changed only that cell."""
        whole, _, fraction = cell.strip().partition(_find_decimal_separator(cell) or self.decimal_separator)
        if not (re.fullmatch(r"[0-9]+(?:\D[0-9]{3})*", whole) and re.fullmatch("[0-9]*", fraction)):
            return None
        digits = re.sub("[^0-9]", "", whole)
        return float(f"{digits}.{fraction}")

    def get_omitted_cells(self) -> dict[str, dict[str, str]]:
        """Return the names that `to_bytes` leaves out, by row id and column title. A later run finds rows by them."""
        titles = [title for title in _D2L_NAME_TITLES if title in self._index_by_title]
        if self.columns.lms != D2L or not titles:
            return {}
        return {
            row_id: {title: row[self._index_by_title[title]] for title in titles}
            for row in self.rows
            for row_id in self._get_d2l_row_ids(row)
        }

    def to_bytes(self) -> bytes:
        """Return the file to upload, with only the delimiters and columns that the LMS imports."""
        is_d2l = self.columns.lms == D2L
        # Canvas detects semicolons, and Moodle's upload form offers them. All three accept commas.
        delimiter = ";" if self._delimiter == ";" and not is_d2l else ","
        column_mask = [not is_d2l or _is_importable_by_d2l(title) for title in self.header]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerow(compress(self.header, column_mask))
        for row in self.rows:
            # Learners choose their own display names, so one may be a formula.
            cells = [escape_formula(cell) if _FORMULA_PATTERN.match(cell) else cell for cell in row]
            writer.writerow(compress(cells, column_mask))
        return text.getvalue().encode("utf-8-sig")

    def _read_table(self) -> None:
        """Set `header` and `rows`. Blank rows are dropped, and short rows are padded."""
        if self.path.stat().st_size > MAX_GRADEBOOK_BYTES:
            raise self.make_error(f"it is larger than the limit of {MAX_GRADEBOOK_BYTES // 2**20} MB.")
        try:
            text = self.path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError:
            message = 'it is not a CSV file in UTF-8. Export it again, or save it as "CSV UTF-8".'
            raise self.make_error(message) from None
        # A spreadsheet may have added a title above the header, and saved with its own delimiter.
        lines = list(dropwhile(lambda line: not _is_possible_header(line), io.StringIO(text, newline=""))) or [""]
        self._delimiter = max(",;\t", key=lines[0].count)
        has_spaces = lines[0].count(self._delimiter) == lines[0].count(self._delimiter + " ")
        csv.field_size_limit(MAX_GRADEBOOK_BYTES)  # Moodle's worksheet holds each learner's online text.
        try:
            table = list(csv.reader(lines, delimiter=self._delimiter, skipinitialspace=has_spaces, strict=True))
        except csv.Error as error:
            raise self.make_error(f"its quotation marks do not pair up ({error}). Export it again.") from None
        self.header, *rows = [row for row in table if "".join(row).strip()] or [[]]
        for row in (self.header, *rows):
            self._validate_row_length(row)
        self.rows = [row + [""] * (len(self.header) - len(row)) for row in rows]

    def _index_header(self) -> None:
        self._index_by_title: dict[str, int] = {}
        for index, title in enumerate(self.header):
            self._index_by_title.setdefault(_normalize_title(title).casefold(), index)

    def _validate_row_length(self, row: list[str]) -> None:
        """Raise if `row` is misaligned, since its grade would go into a cell that the LMS does not read."""
        if len(row) > len(self.header):
            reason = f"has more cells than the header. A cell with `{self._delimiter}` in it needs straight quotes"
        elif len(row) == 1 and row[0].count(self._delimiter) > 2:
            reason = "is all in one cell, as when a spreadsheet expects another separator"
        else:
            return
        raise self.make_error(f"the row `{truncate_text(self._delimiter.join(row), 40)}` {reason}. Export it again.")

    def _select_grade_column(self, pattern: re.Pattern[str]) -> tuple[int, re.Match[str]]:
        """Return the index and match of the one column whose title matches both `pattern` and the requested title."""
        matches = {
            index: match
            for index, title in enumerate(self.header)
            if (match := pattern.fullmatch(_normalize_title(title)))
        }
        indexes = list(matches)
        if requested_title := normalize_gradebook_name(self._column_title):
            indexes = [
                index
                for index, match in matches.items()
                if requested_title in map(normalize_gradebook_name, (match["title"], self.header[index]))
            ]
        if len(indexes) != 1:
            available_titles = ", ".join(self.header[index] for index in matches) or "none"
            advice = suggest_close_match(self._column_title, (match["title"] for match in matches.values()))
            raise self.make_error(f"choose one assignment with --column. It has: {available_titles}.{advice}")
        return indexes[0], matches[indexes[0]]

    def _find_column_pair(self, first_title: str, second_title: str) -> tuple[int, int] | None:
        if first_title in self._index_by_title and second_title in self._index_by_title:
            return self._index_by_title[first_title], self._index_by_title[second_title]
        return None

    def _detect_canvas_columns(self) -> GradebookColumns:
        grade_index, _ = self._select_grade_column(_CANVAS_ASSIGNMENT_PATTERN)
        points_row = next((row for row in self.rows if "points possible" in map(normalize_gradebook_name, row)), None)
        if points_row is None:
            raise self.make_error('it has no row of "Points Possible". Export it again, and keep that row.')
        id_index = self._index_by_title["id"]
        name_indexes = [index for index in range(self._index_by_title["section"]) if index != id_index]
        return GradebookColumns(
            lms=CANVAS,
            grade_index=grade_index,
            max_points_text=points_row[grade_index],
            row_ids=[self._normalize_canvas_id(row[id_index].strip()) for row in self.rows],
            name_indexes=name_indexes or [0],
            split_name_indexes=self._find_column_pair("lastname", "firstname"),
        )

    def _normalize_canvas_id(self, cell: str) -> str:
        """Remove the decimals or thousands separators that a spreadsheet may have added to an id."""
        if re.fullmatch(r"[0-9.,]+E\+[0-9]+", cell):
            raise self.make_error(f"a spreadsheet has rounded an id to {cell}. Export it again.")
        return re.sub(r"[.,]00?$|[.,\s']", "", cell)

    def _get_d2l_row_ids(self, row: list[str]) -> list[str]:
        """Return the keys of `row` in `omitted_cells`. Leading zeros are removed, as a spreadsheet would do."""
        row_ids = []
        for title in _D2L_ID_TITLES:
            cell = row[self._index_by_title[title]].strip() if title in self._index_by_title else ""
            if cell:
                row_ids.append(f"{title} {cell.lstrip('#0')}")
        return row_ids

    def _restore_d2l_names(self, omitted_cells: Mapping[str, Mapping[str, str]]) -> None:
        """Insert the name columns that the file lacks, from `omitted_cells`, before the other columns."""
        stored_titles = {*cells for cells in omitted_cells.values()}
        titles = [title for title in _D2L_NAME_TITLES if title in stored_titles and title not in self._index_by_title]
        for row in self.rows:
            stored_rows = [omitted_cells[row_id] for row_id in self._get_d2l_row_ids(row) if omitted_cells.get(row_id)]
            cells = stored_rows[0] if stored_rows else {}
            row[:0] = [cells.get(title, "") for title in titles]
        self.header[:0] = titles
        self._index_header()

    def _detect_d2l_columns(self) -> GradebookColumns:
        grade_index, match = self._select_grade_column(_D2L_ITEM_PATTERN)
        indexes = self._index_by_title
        if not indexes.keys() & _D2L_ID_TITLES:
            raise self.make_error("it has neither a Username nor an OrgDefinedId column.")
        name_indexes = [indexes[title] for title in ("username", "orgdefinedid", "email") if title in indexes]
        # The export lacks the ids that are in a download, so each learner's row index serves as their id.
        row_ids = []
        for row_index, row in enumerate(self.rows):
            is_learner = any(row[index].strip() for index in name_indexes)
            row_ids.append(str(row_index) if is_learner else "")
        return GradebookColumns(
            lms=D2L,
            grade_index=grade_index,
            max_points_text=match["max_points"],
            row_ids=row_ids,
            name_indexes=name_indexes,
            split_name_indexes=self._find_column_pair("last name", "first name"),
        )

    def _detect_moodle_columns(self) -> GradebookColumns:
        """Use the English titles. If the header is translated, infer the columns from their order and contents."""
        indexes = self._index_by_title
        matches = [
            _MOODLE_PARTICIPANT_PATTERN.fullmatch(row[indexes.get("identifier", 0)].strip()) for row in self.rows
        ]
        learner_rows = list(compress(self.rows, matches))
        max_points_index = indexes.get("maximum grade")
        if max_points_index is None:
            max_points_index = self._infer_max_points_column(learner_rows)
        if max_points_index is None or not learner_rows:
            raise self.make_error(
                "it is neither a Canvas gradebook nor a Moodle worksheet graded in points, nor a D2L export."
            )
        grade_index = indexes.get("grade", max_points_index - 1)
        name_indexes = list(range(1, max(2, grade_index)))
        if "grade" in indexes:
            feedback_index, time_index = indexes.get("feedback comments"), indexes.get("last modified (submission)")
            group_indexes = []
        else:
            feedback_index, time_index = self._infer_feedback_and_time_columns(learner_rows, max_points_index)
            group_indexes = name_indexes[1:]
        return GradebookColumns(
            lms=MOODLE,
            grade_index=grade_index,
            max_points_text=learner_rows[0][max_points_index],
            row_ids=[match["id"] if match else "" for match in matches],
            name_indexes=name_indexes,
            feedback_index=feedback_index,
            time_index=time_index,
            group_indexes=[indexes["group"]] if "group" in indexes else group_indexes,
        )

    def _infer_max_points_column(self, learner_rows: list[list[str]]) -> int | None:
        """Return the column with one number for everyone that follows the grades, which may all be equal too."""
        constant_indexes = [
            index
            for index in range(2, len(self.header))
            if len({row[index] for row in learner_rows}) == 1
            and _NUMBER_PATTERN.fullmatch(learner_rows[0][index].strip())
        ]
        candidates = [index for index in constant_indexes if index + 1 not in constant_indexes]
        if len(candidates) > 1:
            candidates = [
                index
                for index in candidates
                if all(_NUMBER_PATTERN.fullmatch(row[index - 1].strip() or "0") for row in learner_rows)
            ]
        if len(candidates) > 1:
            titles = " or ".join(f"`{self.header[index]}`" for index in candidates)
            raise self.make_error(f"the maximum may be {titles}. Remove the column that is not.")
        return candidates[0] if candidates else None

    def _infer_feedback_and_time_columns(
        self, learner_rows: list[list[str]], max_points_index: int
    ) -> tuple[int | None, int | None]:
        """Return the indexes of the comments and of the submission time in a translated Moodle worksheet."""
        timestamp_indexes = [
            index
            for index in range(max_points_index + 1, len(self.header))
            if all(
                _OPTIONAL_TIMESTAMP_PATTERN.fullmatch(row[index].strip()[:_MAX_TIMESTAMP_LENGTH])
                for row in learner_rows
            )
        ]
        # Comments directly follow the time of grading, which is never empty: it is a date, or "-" for none.
        last_index = max(index for index, title in enumerate(self.header) if title)
        filled_indexes = [index for index in timestamp_indexes if all(row[index] for row in learner_rows)]
        grading_time_index = filled_indexes[-1] if filled_indexes else max(max_points_index, last_index - 1)
        feedback_index = grading_time_index + 1 if grading_time_index < last_index else None
        time_index = next((index for index in timestamp_indexes if index != feedback_index), None)
        return feedback_index, time_index

    def _detect_decimal_separator(self) -> str:
        """Use the first number that shows it. A maximum such as `2.125` or `1,000` does not."""
        max_points_text = (self.columns.max_points_text or "").strip()
        first_index = max(self.columns.name_indexes) + 1
        cells = [*row[first_index:] for row in self.rows]
        if self.columns.lms == D2L:
            cells.append(max_points_text)  # It is part of the header, which no spreadsheet rewrites.
        else:
            cells.insert(0, max_points_text)
        for cell in cells:
            if separator := _find_decimal_separator(cell):
                return separator

        separators = [character for character in max_points_text if character in ".,"]
        if not separators or (separators == ["."] and self._delimiter == ","):
            return "."
        if len(separators) == 1:
            raise self.make_error(
                f"the maximum, `{max_points_text}`, may have decimals or thousands. "
                "Write it with two decimals, or four."
            )
        if separators[0] != separators[-1]:
            return separators[-1]
        return "," if separators[0] == "." else "."  # A repeated separator groups thousands.

    def _parse_max_points(self) -> float | None:
        if self.columns.max_points_text is None:
            return None
        text = self.columns.max_points_text.strip()
        max_points = self.parse_number(text)
        if max_points is None:
            label = 'the "Points Possible"' if self.columns.lms == CANVAS else "the maximum"
            title = self.header[self.columns.grade_index]
            raise self.make_error(f"{label} of {title} is `{text}`, not a number such as 100.00.")
        return max_points


def _find_decimal_separator(cell: str) -> str:
    """Return the decimal separator of the number in `cell`, or "" if it has none or is ambiguous."""
    match = _DECIMAL_NUMBER_PATTERN.fullmatch(cell.strip()) if len(cell) <= _MAX_NUMBER_LENGTH else None
    return match["separator"] if match else ""


def _normalize_title(title: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", title).split())


def _is_importable_by_d2l(title: str) -> bool:
    return bool(_D2L_IMPORTABLE_PATTERN.fullmatch(_normalize_title(title)))


def _is_possible_header(line: str) -> bool:
    """Return whether `line` has three filled cells before its last, or D2L's end-of-line column."""
    prefix = line[:_MAX_HEADER_PREFIX_LENGTH]
    return len(re.findall(r"[^,;\t\s][^,;\t]*[,;\t]", prefix)) >= 3 or "end-of-line indicator" in prefix.casefold()
