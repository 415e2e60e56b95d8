"""Reads a submitted notebook or Markdown file as a list of cells, and selects the cells of one answer."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from grader.submissions.notebook import INVALID_FORMAT_MESSAGE, NotebookError, load_notebook_json

_MAX_HEADING_LENGTH = 1000
_HEADING_PATTERN = re.compile(r" {0,3}(?:(?P<hashes>#{1,6})[ \t]|<h(?P<digit>[1-6])\b)")
_UNDERLINE_PATTERN = re.compile(r" {0,3}(?:(?P<double>={3,})|-{3,})\s*")
_FENCE_PATTERN = re.compile(r" {0,3}(`{3,}|~{3,})")
_WORD_PATTERN = re.compile(r"[^\W_]+(?:\.\d+)*")
_OTTER_MARKER_PATTERN = re.compile(r"<!--\s{0,9}(BEGIN|END) QUESTION\s{0,9}-->", re.IGNORECASE)


class Cell(NamedTuple):
    """`outputs` and `attachments` are unvalidated JSON."""

    number: int | None  # None for a whole Markdown file.
    cell_type: str
    text: str
    labels: frozenset[str] = frozenset()  # Its nbgrader grade_id and its tags.
    id: str = ""
    outputs: Sequence[Any] = ()
    attachments: dict[str, Any] | None = None


class _Heading(NamedTuple):
    cell_index: int
    offset: int  # In the cell's text.
    level: int
    words: tuple[str, ...]


class _StoredCell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""
    metadata: dict[str, Any] | None = None
    id: Any = ""
    outputs: list[Any] | None = None
    attachments: dict[str, Any] | None = None


class _StoredNotebook(msgspec.Struct):
    cells: list[_StoredCell]


def parse_notebook_cells(data: bytes) -> list[Cell]:
    """Raise `NotebookError` if `data` is not a notebook. Its language does not matter."""
    try:
        notebook = msgspec.convert(load_notebook_json(data), _StoredNotebook)
    except msgspec.ValidationError:
        raise NotebookError(INVALID_FORMAT_MESSAGE) from None
    return [
        Cell(
            number,
            cell.cell_type,
            join_text(cell.source),
            _get_labels(cell.metadata or {}),
            str(cell.id),
            cell.outputs or (),
            cell.attachments,
        )
        for number, cell in enumerate(notebook.cells, 1)
    ]


def join_text(value: object) -> str:
    """Return a notebook's string or list of lines as valid Unicode with Unix line endings. Anything else is ""."""
    lines = value if isinstance(value, list) else [value]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.encode(errors="replace").decode().replace("\r\n", "\n")


def split_words(text: str) -> tuple[str, ...]:
    """Return the case-folded words of `text`. A number such as 3.1 is one word."""
    return tuple(_WORD_PATTERN.findall(text.casefold()))


def contains_words(words: tuple[str, ...], phrase: tuple[str, ...]) -> bool:
    return bool(phrase) and any(words[index : index + len(phrase)] == phrase for index in range(len(words)))


def select_labelled_cells(cells: Sequence[Cell], label: str) -> list[Cell]:
    """Return each cell that has `label`, with the cells after it up to the next label or heading.

    A learner may continue an answer in new cells, and an nbgrader task has its answer only in those.
    """
    selected: list[Cell] = []
    is_in_answer = False
    for cell in cells:
        if label in cell.labels or label == cell.id:
            is_in_answer = True
        elif is_in_answer and (cell.labels or any(_iter_headings([cell]))):
            is_in_answer = False
        if is_in_answer:
            selected.append(cell)
    return selected


def select_otter_question(cells: Sequence[Cell], number: int) -> list[Cell]:
    """Return what lies between the BEGIN QUESTION comment with `number`, from 1, and the comment after it."""
    markers = [
        (index, match)
        for index, cell in enumerate(cells)
        if cell.cell_type == "markdown"
        for match in _OTTER_MARKER_PATTERN.finditer(cell.text)
    ]
    begin_indexes = [index for index, (_, match) in enumerate(markers) if match[1].upper() == "BEGIN"]
    if number > len(begin_indexes):
        return []
    (start_index, start_match), *later = markers[begin_indexes[number - 1] :]
    end = (later[0][0], later[0][1].start()) if later else None
    return _slice_cells(cells, (start_index, start_match.end()), end)


def select_section(
    cells: Sequence[Cell], title: str, other_titles: Collection[str], other_labels: Collection[str]
) -> list[Cell]:
    """Return the section under the heading `title`, or else under the first heading that contains its words.

    It ends at the next heading that is not a subheading, or at what begins another item: one of `other_titles`, or
    a cell with one of `other_labels`.
    """
    headings, words = list(_iter_headings(cells)), split_words(title)
    matches = [heading for heading in headings if heading.words == words]
    matches = matches or [heading for heading in headings if contains_words(heading.words, words)]
    if not matches:
        return []
    start = matches[0]
    other_words = set(map(split_words, other_titles))
    is_heading_alone = "\n" not in cells[start.cell_index].text[start.offset :].strip()
    end = None
    for heading in headings[headings.index(start) + 1 :]:
        # The learner may have given the answer, in the next cell, headings of its own.
        is_in_answer = heading.cell_index == start.cell_index + 1 and (is_heading_alone or heading.level < start.level)
        if heading.words in other_words or (heading.level <= start.level and not is_in_answer):
            end = heading.cell_index, heading.offset
            break
    for index in range(start.cell_index + 1, end[0] if end else len(cells)):
        if not cells[index].labels.isdisjoint(other_labels):
            return _slice_cells(cells[:index], (start.cell_index, start.offset), None)
    return _slice_cells(cells, (start.cell_index, start.offset), end)


def _get_labels(metadata: dict[str, Any]) -> frozenset[str]:
    tags, nbgrader = metadata.get("tags"), metadata.get("nbgrader")
    labels = [*(tags if isinstance(tags, list) else ()), nbgrader.get("grade_id") if isinstance(nbgrader, dict) else ""]
    return frozenset(label for label in labels if label and isinstance(label, str))


def _iter_headings(cells: Sequence[Cell]) -> Iterator[_Heading]:
    """Scan by line, since a Markdown parser may take quadratic time on a hostile document."""
    for index, cell in enumerate(cells):
        if cell.cell_type != "markdown":
            continue
        offset, fence, previous_line = 0, "", ""
        for line in cell.text.split("\n"):
            text_line = ""
            fence_match = _FENCE_PATTERN.match(line)
            if fence:
                fence = "" if fence_match and fence_match[1].startswith(fence) else fence
            elif fence_match:
                fence = fence_match[1]
            elif match := _HEADING_PATTERN.match(line):
                level = len(match["hashes"]) if match["hashes"] else int(match["digit"])
                yield _Heading(index, offset, level, _split_heading_words(line))
            elif previous_line.strip() and (underline := _UNDERLINE_PATTERN.fullmatch(line)):
                level = 1 if underline["double"] else 2
                yield _Heading(index, offset - len(previous_line) - 1, level, _split_heading_words(previous_line))
            else:
                text_line = line
            offset, previous_line = offset + len(line) + 1, text_line


def _split_heading_words(line: str) -> tuple[str, ...]:
    return split_words(re.sub(r"<[^<>]*>", " ", line[:_MAX_HEADING_LENGTH]))


def _slice_cells(cells: Sequence[Cell], start: tuple[int, int], end: tuple[int, int] | None) -> list[Cell]:
    """Return the cells from `start` to `end`, each a cell index and an offset. Blank remainders are omitted."""
    selected = list(cells[start[0] : end[0] + 1 if end else None])
    if end:
        selected[-1] = selected[-1]._replace(text=selected[-1].text[: end[1]].rstrip())
    selected[0] = selected[0]._replace(text=selected[0].text[start[1] :].lstrip("\n"))
    return [cell for cell in selected if cell.text.strip() or cell.outputs]
