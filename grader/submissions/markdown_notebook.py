"""Reads the cells of a notebook in Markdown: Quarto, R Markdown, MyST, or the Markdown of Jupytext or marimo."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from grader.submissions.cells import Cell, CellKind, get_first_cell_number
from grader.submissions.marimo_notebook import MarimoCell, order_marimo_cells

type _Dialect = Literal["quarto", "myst", "marimo", "jupytext"]

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?s:.*?))\n---[ \t]*(?:\n|\Z)")
_OPENING_FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+|:{3,}+(?=\{code-cell))[ \t]*+([^`]*)")
_REGION_START = re.compile(r"<!--\s*#(region|markdown|md|raw)\b")
_KERNEL_LANGUAGE = re.compile(r"^ +language: *['\"]?([^\s'\"]+)", re.MULTILINE)
# By dialect, the info string of a fence that is a cell. Its language, if it has one, is in group 1.
_CELL_INFO_PATTERNS: dict[_Dialect, re.Pattern[str]] = {
    "quarto": re.compile(r"\{(\w+)"),
    "myst": re.compile(r"\{code-cell\} *(\S*)|\{raw-cell\}"),
    "marimo": re.compile(r"(?=.*marimo)\{?(?:marimo +)?\.?(\w+)"),
    "jupytext": re.compile(
        r"(python[23]?|bash|sh|html|javascript|js|latex|markdown|perl|ruby|R|sql)(?: |$)(?!\.noeval)"
    ),
}
_PYTHON_LANGUAGE = re.compile(r"i?python[23]?|py")
_DISABLING_OPTION = re.compile(
    r"""\beval *[:=] *(?:false|FALSE|F)\b|skip-execution|disabled="true"|active="(?!.*ipynb)"""
)


def parse_markdown_cells(file_name: str, text: str) -> list[Cell]:
    """Return the cells of the notebook `text`, or none if it is ordinary Markdown or has no Python cell."""
    front_matter = _FRONT_MATTER.match(text)
    header = front_matter[1] if front_matter else ""
    body = text[front_matter.end() :] if front_matter else text
    dialect = _detect_dialect(file_name, header, body)
    language = _KERNEL_LANGUAGE.search(header)
    if not dialect or (dialect == "myst" and language and not _PYTHON_LANGUAGE.fullmatch(language[1].lower())):
        return []
    first_number = 1 if dialect in ("myst", "marimo") else get_first_cell_number(header)
    cells = [Cell(number, *content) for number, content in enumerate(_split_body(body, dialect), first_number)]
    if all(cell.kind != "code" for cell in cells):
        return []
    return order_marimo_cells([MarimoCell(cell) for cell in cells]) if dialect == "marimo" else cells


def _detect_dialect(file_name: str, header: str, body: str) -> _Dialect | None:
    """A plain ```python fence is a cell only under a notebook's `header`, since any document may have one."""
    if "marimo-version:" in header or re.search(r"^```\{(marimo \.python|python ?\.marimo)", body, re.MULTILINE):
        return "marimo"
    if not file_name.lower().endswith(".md"):
        return "quarto"
    if "{code-cell}" in body:
        return "myst"
    return "jupytext" if re.search(r"^(jupyter|jupytext|kernelspec):", header, re.MULTILINE) else None


def _split_body(body: str, dialect: _Dialect) -> Iterator[tuple[CellKind, str]]:
    """Yield the kind and the text of each cell. The cells are those that Jupytext shows in Jupyter."""
    lines = iter(body.split("\n"))
    prose: list[str] = []

    def take_prose() -> Iterator[tuple[CellKind, str]]:
        if text := "\n".join(prose).strip("\n"):
            yield "Markdown", text
        prose.clear()

    for line in lines:
        if dialect != "myst" and (region := _REGION_START.match(line)):
            yield from take_prose()
            content = _take_until(lines, re.compile(rf"<!--\s*#end{region[1]}\s*-->\s*"))
            yield "raw" if region[1] == "raw" else "Markdown", "\n".join(content)
        elif fence := _OPENING_FENCE.fullmatch(line):
            indent, marker, info = fence.groups()
            content = _take_until(lines, re.compile(rf"[ \t]*+{marker}{marker[0]}*+\s*"))
            cell_info = _CELL_INFO_PATTERNS[dialect].match(info)
            if cell_info and (not indent or dialect == "quarto"):
                yield from take_prose()
                yield _read_fenced_cell(cell_info, [line.removeprefix(indent) for line in content], dialect)
            else:
                prose += [line, *content, marker]
        elif dialect == "myst" and line.startswith("+++"):
            yield from take_prose()
        else:
            if dialect in ("jupytext", "quarto") and prose[-2:] == ["", ""] and line[:1].strip():
                yield from take_prose()
            prose.append(line)
    yield from take_prose()


def _take_until(lines: Iterator[str], end_pattern: re.Pattern[str]) -> list[str]:
    """Consume `lines` through the first that matches `end_pattern`, and return those before it."""
    return list(takewhile(lambda line: not end_pattern.fullmatch(line), lines))


def _read_fenced_cell(cell_info: re.Match[str], lines: list[str], dialect: _Dialect) -> tuple[CellKind, str]:
    if dialect == "myst":
        options, lines = _split_directive_options(lines)
    else:
        options = [line for line in lines if line.startswith(("#|", "# |"))]
    # In MyST the language only selects the highlighting, and the kernel runs every code cell.
    is_python = cell_info[1] is not None and (dialect == "myst" or _PYTHON_LANGUAGE.fullmatch(cell_info[1]))
    is_disabled = any(_DISABLING_OPTION.search(option[:500]) for option in [cell_info.string, *options])
    return "code" if is_python and not is_disabled else "raw", "\n".join(lines)


def _split_directive_options(lines: list[str]) -> tuple[list[str], list[str]]:
    """Return the option lines of a MyST directive, in either syntax, and the code that follows them."""
    if lines[:1] == ["---"] and "---" in lines[1:]:
        option_count = lines.index("---", 1) + 1
    else:
        option_count = len(list(takewhile(lambda line: line.lstrip().startswith(":"), lines)))
    code = lines[option_count:]
    return lines[:option_count], code[1:] if code[:1] == [""] else code
