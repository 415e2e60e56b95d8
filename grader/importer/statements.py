"""Splits cells into top-level statements, and applies nbgrader's and otter's markers, such as `# BEGIN SOLUTION`."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from grader.analysis.names import find_used_names, get_def_use
from grader.analysis.nodes import DEFINITION_NODES, IMPORT_NODES, get_first_line, is_main_condition, split_import
from grader.analysis.parsing import parse_source
from grader.importer.cells import Cell, HomeworkFile, Notices
from grader.utils.errors import GraderError

AUTOTEST_FUNCTION = "show_type_and_text"

_MAX_STATEMENT_COUNT = 5000
_BLOCK_MARKER = re.compile(
    r"""\s*(?:["']{3};?\s*)?#+\s*(BEGIN|END)\s+(SOLUTION|HIDDEN TEST|IGNORE|PROMPT|MARK SCHEME)S?\b(.*)""", re.I
)
_LINE_MARKER = re.compile(r"#\s*(?:(SOLUTION NO PROMPT|SOLUTION)\b.*|(SEED|IGNORE)\s*)$")
_AUTOTEST = re.compile(r"(\s*)#+\s*(HASHED\s+)?AUTOTEST\s+(.*)")


@dataclass
class Line:
    code: str | None  # Its text in the reference, or None if it is omitted there.
    starter: str | None  # Likewise for the starter.
    role: str = ""  # "SOLUTION", "HIDDEN TEST" or "PROMPT" within such a block; "INLINE" if it ends in `# SOLUTION`.


@dataclass(eq=False)
class Statement:
    node: Any
    cell: Cell
    visible_node: Any  # `node` without its hidden lines, or None if nothing valid remains.
    lines: list[Line] = field(default_factory=list)  # Empty if it has no lines of its own.
    is_marked: bool = False  # Markers make some of it a solution.
    starts_in_solution: bool = False
    is_test: bool = False
    exercise: str = ""  # The exercise that it solves, if any.

    @property
    def location(self) -> str:
        return self.cell.format_location(self.node.lineno)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, DEFINITION_NODES)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, IMPORT_NODES)

    @cached_property
    def used_names(self) -> set[str]:
        return find_used_names(self.node)

    @cached_property
    def bound_names(self) -> set[str]:
        return set(get_def_use(self.node).bindings)


def split_into_statements(file: HomeworkFile, notices: Notices) -> list[Statement]:
    """Returns the top-level statements of `file`. `__main__` blocks are flattened, and imports are split by name."""
    statements: list[Statement] = []
    main_flags: set[str] = set()  # Names assigned as in `MAIN = __name__ == "__main__"`.
    for cell in (cell for cell in file.cells if cell.is_code):
        lines = _annotate_lines(cell)
        try:
            tree = parse_source("\n".join(line.code or "" for line in lines))
        except SyntaxError as error:
            location = cell.format_location(error.lineno or 1)
            if not cell.number:
                raise GraderError(f"{location}: this is not Python: {error.msg}.") from None
            notices["A cell that is not valid Python was left out."].append(location)
            continue
        if len(statements) + len(tree.body) > _MAX_STATEMENT_COUNT:
            raise GraderError(f"{file.path}: it has more than the limit of {_MAX_STATEMENT_COUNT:,} statements.")
        _expand_inline_markers(tree, lines)
        for node, own_lines in _pair_with_lines(tree.body, lines):
            if isinstance(node, ast.Assign) and is_main_condition(node.value):
                main_flags.update(get_def_use(node).bindings)
            if isinstance(node, ast.If) and (is_main_condition(node.test) or main_flags & find_used_names(node.test)):
                statements += [*_build_statements(child, cell, lines, [], is_in_main=True) for child in node.body]
            else:
                statements += _build_statements(node, cell, lines, own_lines)
    return statements


def _build_statements(
    node: Any, cell: Cell, cell_lines: list[Line], own_lines: list[Line], is_in_main: bool = False
) -> Iterator[Statement]:
    lines = cell_lines[get_first_line(node) - 1 : node.end_lineno]
    is_marked = any(line.role in ("SOLUTION", "INLINE") for line in lines)
    has_hidden_line = any(line.role == "HIDDEN TEST" for line in lines)
    starts_in_solution = cell_lines[node.lineno - 1].role == "SOLUTION"
    is_test = cell.is_test or (not is_marked and (is_in_main or lines[0].role == "HIDDEN TEST"))
    for part in split_import(node):
        visible_node = _parse_visible_lines(lines, node.col_offset > 0) if has_hidden_line else part
        yield Statement(part, cell, visible_node, own_lines * (part is node), is_marked, starts_in_solution, is_test)


def _parse_visible_lines(lines: list[Line], is_indented: bool) -> ast.stmt | None:
    text = "\n".join(line.code for line in lines if line.code is not None and line.role != "HIDDEN TEST")
    try:
        body: Any = parse_source(f"if 1:\n{text}" if is_indented else text).body
    except SyntaxError:
        return None
    return next(iter(body[0].body if is_indented else body), None)


def _pair_with_lines(body: list[Any], lines: list[Line]) -> Iterator[tuple[Any, list[Line]]]:
    """Yields each node with its lines, the comments directly above it, and the indented and prompt lines below it."""
    previous_end = 0
    for index, node in enumerate(body):
        start, end = get_first_line(node) - 1, node.end_lineno
        next_start = get_first_line(body[index + 1]) - 1 if index + 1 < len(body) else len(lines)
        shares_line = start < previous_end or next_start < end
        while start > previous_end and not lines[start - 1].role and (lines[start - 1].code or "").startswith("#"):
            start -= 1
        while end < next_start and (lines[end].role == "PROMPT" or not (lines[end].starter or "")[:1].strip()):
            end += 1
        yield node, [] if shares_line else lines[start:end]
        previous_end = end


def _annotate_lines(cell: Cell) -> list[Line]:
    """Returns one entry for each line of `cell`. Raises GraderError if a block marker is unmatched or follows code."""
    lines = []
    open_blocks: dict[str, str] = {}  # The location of each open block's BEGIN, by block type.
    for number, text in enumerate(cell.text.split("\n"), 1):
        marker = _BLOCK_MARKER.match(text)
        if not marker:
            if re.search(r"#\s*(?:BEGIN|END) (?:SOLUTION|HIDDEN TESTS)", text):
                raise GraderError(f"{cell.format_location(number)}: put this marker on a line of its own.")
            lines.append(_annotate_line(text, set(open_blocks)))
            continue
        is_begin, block = marker[1].upper() == "BEGIN", marker[2].upper()
        if is_begin == (block in open_blocks):
            reason = "the previous BEGIN has no END" if is_begin else "it has no BEGIN"
            raise GraderError(f"{cell.format_location(number)}: `{text.strip()}` is unmatched: {reason}.")
        has_placeholder = is_begin and block == "SOLUTION" and not open_blocks and "NO PROMPT" not in marker[3].upper()
        lines.append(Line(None, f"{_get_indent(text)}..." if has_placeholder else None, block))
        if is_begin:
            open_blocks[block] = cell.format_location(number)
        else:
            del open_blocks[block]
    for block, location in open_blocks.items():
        raise GraderError(f"{location}: this BEGIN {block} has no END.")
    return lines


def _annotate_line(text: str, open_blocks: set[str]) -> Line:
    marker = _LINE_MARKER.search(text)
    marker_type = (marker[1] or marker[2]) if marker else ""
    code = text[: marker.start()].rstrip() if marker else text
    role = min(open_blocks, default="")
    if "PROMPT" in open_blocks:
        return Line(None, text, "PROMPT")
    if open_blocks & {"IGNORE", "MARK SCHEME"} or marker_type == "IGNORE":
        return Line(None, None)
    if autotest := _AUTOTEST.match(text):
        calls = [f"{AUTOTEST_FUNCTION}({part.strip()})" for part in autotest[3].split(";") if part.strip()]
        return Line(autotest[1] + "; ".join(calls), None, "HIDDEN TEST" if autotest[2] else role)
    if role:
        return Line(code, None, role)
    if marker_type.startswith("SOLUTION") and code.strip():
        return Line(code, f"{_get_indent(text)}..." if marker_type == "SOLUTION" else None, "INLINE")
    return Line(code, code)  # The starter keeps a `# SEED` line, so that correct code draws the reference's numbers.


def _expand_inline_markers(tree: ast.Module, cell_lines: list[Line]) -> None:
    """Applies each trailing `# SOLUTION` to every line of the simple statement that contains it."""
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.stmt) and not hasattr(node, "body")):
        lines = cell_lines[node.lineno - 1 : node.end_lineno]
        if marked_lines := [line for line in lines if line.role == "INLINE"]:
            has_placeholder = any(line.starter for line in marked_lines)
            for line in lines:
                line.starter, line.role = None, "INLINE"
            if has_placeholder:
                targets = "".join(f"{ast.unparse(target)} = " for target in getattr(node, "targets", ()))
                lines[0].starter = f"{_get_indent(lines[0].code or '')}{targets}..."


def _get_indent(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]
