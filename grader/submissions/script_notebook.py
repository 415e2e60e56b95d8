"""Reads the cells of a notebook that is a Python script, in Jupytext's percent or light format.

A boundary that would split a statement is ignored, so a valid script means what it does in Python.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from grader.models.definitions import COMMENT_OR_STRING_PATTERN
from grader.submissions.cells import Cell, CellKind, get_first_cell_number, mask_strings

_HEADER = re.compile(r"(?:#!.*\n)?(?:#.*coding[:=].*\n)?\s*+# ---\n((?:#(?! ---\n).*\n)*+)# ---\n")
_PERCENT_MARKER = re.compile(r"# ?%%+(?:[ \t].*)?")
_LIGHT_START_MARKER = re.compile(r"# ?\+(?:[ \t].*)?")
_LIGHT_MARKER = re.compile(rf"{_LIGHT_START_MARKER.pattern}|# ?-[ \t]*")
_PARAGRAPH_END = re.compile(rf"\s*|{_LIGHT_START_MARKER.pattern}")
_STRING_LINE = re.compile(r'r?"+')
_CONTINUATION = re.compile(r"[ \t]|(?:else|elif|except|finally)\b")
_COMMENTED_MAGIC = re.compile(r"# ?(?:%{1,2}[a-zA-Z]|![ a-zA-Z./~$])")
_COMMENTED_BINDING_MAGIC = re.compile(r"^# ((?:\w+ *= *)?%(?:time|run|pylab)\b)", re.MULTILINE)


class _Section(NamedTuple):
    """The indices of the lines of a cell, without its markers."""

    kind: CellKind
    start: int
    end: int
    is_marked: bool = True


def parse_script_cells(text: str) -> list[Cell]:
    """Return the cells of `text`, or none if it is a plain script.

    A notebook has Jupytext's header, or has several `# %%` markers and no code above the first.
    """
    header = _HEADER.match(text)
    if header and not re.search(r"^# jupyter:", header[1], re.MULTILINE):
        header = None
    body = text[header.end() :].removeprefix("\n") if header else text
    lines = body.split("\n")
    masked_lines = mask_strings(body, empty_line='"').split("\n")
    markers = [index for index, line in enumerate(masked_lines) if _PERCENT_MARKER.fullmatch(line)]
    if not header and (len(markers) < 2 or _select_code_lines(masked_lines[: markers[0]])):
        return []
    sections = _split_percent_sections(lines, markers) if markers else _split_light_sections(masked_lines)
    offset = get_first_cell_number(re.sub(r"(?m)^# ?", "", header[1])) - 1 if header else 0
    return [
        Cell(
            number + offset, section.kind, _restore_text(section.kind, lines[section.start : section.end], bool(header))
        )
        for number, section in _merge_split_statements(sections, masked_lines).items()
    ]


def _split_percent_sections(lines: list[str], markers: list[int]) -> Iterator[_Section]:
    """`markers` are the indices of the `lines` that start a cell."""
    if any(map(str.strip, lines[: markers[0]])):
        yield _Section("code", 0, markers[0])
    for marker, end in pairwise([*markers, len(lines)]):
        yield _Section(_get_marked_kind(lines[marker]), marker + 1, end)


def _split_light_sections(masked_lines: list[str]) -> Iterator[_Section]:
    """A cell is a paragraph, or is enclosed in `# +` and `# -`. A paragraph of comments is Markdown."""
    line_count = len(masked_lines)
    start = 0
    while start < line_count:
        line = masked_lines[start]
        if not line.strip():
            start += 1
        elif _LIGHT_START_MARKER.fullmatch(line):
            end = _find_line(masked_lines, start + 1, _LIGHT_MARKER)
            yield _Section(_get_marked_kind(line), start + 1, end)
            start = end if end < line_count and _LIGHT_START_MARKER.fullmatch(masked_lines[end]) else end + 1
        else:
            end = _find_line(masked_lines, start + 1, _PARAGRAPH_END)
            has_magic = any(map(_COMMENTED_MAGIC.match, masked_lines[start:end]))
            yield _Section("code" if has_magic else "Markdown", start, end, is_marked=False)
            start = end


def _find_line(lines: list[str], start: int, pattern: re.Pattern[str]) -> int:
    """Return the first index from `start` at which a line matches `pattern`, or the number of `lines`."""
    return next((index for index in range(start, len(lines)) if pattern.fullmatch(lines[index])), len(lines))


def _get_marked_kind(marker: str) -> CellKind:
    return "raw" if "[raw]" in marker else "Markdown" if "[markdown]" in marker or "[md]" in marker else "code"


def _merge_split_statements(sections: Iterable[_Section], masked_lines: list[str]) -> dict[int, _Section]:
    """Return `sections` by cell number. One that continues a statement becomes part of the cell where that starts."""
    merged: dict[int, _Section] = {}
    last_code_number = 0
    number = 0
    for section in sections:
        code_lines = _select_code_lines(masked_lines[section.start : section.end])
        if code_lines and last_code_number and _is_continuation(code_lines):
            while next(reversed(merged)) > last_code_number:
                merged.popitem()
            merged[last_code_number] = merged[last_code_number]._replace(end=section.end)
            number = number + 1 if section.is_marked else last_code_number
            continue
        number += 1
        # Python runs code whatever its marker says. A marked text cell may be a string in place of comments.
        is_text = section.is_marked and section.kind != "code" and all(map(_STRING_LINE.fullmatch, code_lines))
        if code_lines and not is_text:
            section = section._replace(kind="code")
            last_code_number = number
        merged[number] = section
    return merged


def _select_code_lines(masked_lines: list[str]) -> list[str]:
    return [line for line in masked_lines if line.strip() and not line.lstrip().startswith("#")]


def _is_continuation(code_lines: list[str]) -> bool:
    """Whether `code_lines` start inside a block, or close a bracket that they do not open."""
    code = COMMENT_OR_STRING_PATTERN.sub("", "\n".join(code_lines))
    return bool(_CONTINUATION.match(code_lines[0])) or sum(map(code.count, ")]}")) > sum(map(code.count, "([{"))


def _restore_text(kind: CellKind, lines: list[str], has_header: bool) -> str:
    """Undo the commenting out of text and, in a file that Jupytext wrote, of the magics that bind names."""
    if kind != "code":
        return "\n".join(line.removeprefix("#").removeprefix(" ") for line in lines)
    text = "\n".join(lines)
    return _COMMENTED_BINDING_MAGIC.sub(r"\1", text) if has_header else text
