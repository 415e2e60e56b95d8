"""Splits a Python file of a test suite into the pieces that can be removed separately."""

import ast
import io
import tokenize
from collections.abc import Container, Iterator
from importlib.util import decode_source
from itertools import accumulate

from grader.analysis.nodes import (
    DEFINITION_NODES,
    FUNCTION_NODES,
    get_called_name,
    get_first_line,
    get_identifier,
    get_keyword_arguments,
    get_unqualified_name,
    has_starred_element,
    split_import,
)
from grader.analysis.parsing import parse_source
from grader.mutation.edits import TextEdit, TextSpan, apply_text_edits

PLACEHOLDER_ID = "withheld"  # The id of the skipped row that replaces a hidden one.

_SETUP_METHODS = ("setUp", "setUpClass", "asyncSetUp", "setup_method", "setup_class")


class CodeUnit:
    """A piece of `file`. The units that are nested in it are detached from its `node`.

    It is a top-level statement, a name in an import, a class member, an attribute that a setup method assigns, or a
    hidden row of `parametrize`.
    """

    def __init__(self, file: CodeFile, node: ast.stmt, parent: CodeUnit | None, span: TextSpan) -> None:
        self.file = file
        self.node = node
        self.parent = parent
        self.span = span
        self.children: list[CodeUnit] = []
        self.placeholder: str | None = None  # For a hidden row, the expression that replaces it.
        file.units.append(self)
        if parent:
            parent.children.append(self)

    @property
    def name(self) -> str:
        """The name of a function or class, and otherwise an empty string."""
        return self.node.name if isinstance(self.node, DEFINITION_NODES) else ""

    @property
    def is_hidden_row(self) -> bool:
        return self.placeholder is not None


class CodeFile:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.units: list[CodeUnit] = []
        self._content = content
        self._text = decode_source(content)
        self._lines = self._text.split("\n")
        self._line_offsets = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._import_lists: list[list[CodeUnit]] = []  # The units of each top-level import, which share one span.
        self._mark_aliases: dict[str, ast.expr] = {}  # As in `hidden = pytest.mark.hidden`.
        for statement in parse_source(self._text).body:
            if isinstance(statement, ast.Assign) and self._is_hidden_mark(statement.value):
                self._mark_aliases[get_identifier(statement.targets[0])] = statement.value
            if isinstance(statement, ast.Import | ast.ImportFrom):
                span = self._get_span(statement)
                self._import_lists.append([CodeUnit(self, node, None, span) for node in split_import(statement)])
            else:
                self._add_statement(statement, None)

    def find_unit_at(self, line: int) -> CodeUnit | None:
        """Returns the innermost unit, other than a row, that contains `line`."""
        for unit in reversed(self.units):
            if not unit.is_hidden_row and get_first_line(unit.node) <= line <= (unit.node.end_lineno or 0):
                return unit
        return None

    def has_hidden_mark(self, unit: CodeUnit) -> bool:
        return any(map(self._is_hidden_mark, getattr(unit.node, "decorator_list", ())))

    def remove_other_units(self, kept_units: Container[CodeUnit]) -> bytes:
        """Returns the file with only `kept_units`, each on its original line.

        If anything is removed, then so is every comment, since any comment may describe it.
        """
        replacements: dict[TextSpan, str] = {}
        for unit in self.units:
            if unit not in kept_units and (not unit.parent or unit.parent in kept_units):
                replacements[unit.span] = unit.placeholder or self._get_statement_replacement(unit, kept_units)
        for import_units in self._import_lists:
            kept_nodes = [unit.node for unit in import_units if unit in kept_units]
            if 0 < len(kept_nodes) < len(import_units):
                replacements[import_units[0].span] = "; ".join(map(ast.unparse, kept_nodes))
        if not replacements:
            return self._content
        edits = [self._build_edit(span, replacement) for span, replacement in replacements.items()]
        return _strip_comments(apply_text_edits(self._text, edits)).encode()

    def _get_statement_replacement(self, unit: CodeUnit, kept_units: Container[CodeUnit]) -> str:
        """Returns `pass` if removing the statement `unit` could leave invalid syntax, and otherwise nothing."""
        start, end = unit.span
        if self._text[self._text.rfind("\n", 0, start) + 1 : start].strip() or self._precedes_semicolon(end):
            return "pass"
        siblings = [child for child in unit.parent.children if not child.is_hidden_row] if unit.parent else []
        empties_block = siblings and unit is siblings[0] and not any(sibling in kept_units for sibling in siblings)
        return "pass" if empties_block else ""

    def _build_edit(self, span: TextSpan, replacement: str) -> TextEdit:
        """Returns an edit that leaves the number of lines unchanged."""
        start, end = span
        if not replacement:
            start = self._text.rfind("\n", 0, start) + 1  # Only indentation precedes it.
        line_breaks = "\n" * self._text.count("\n", start, end)
        if replacement.endswith((")", "]")):  # A placeholder, which may not be inside brackets itself.
            return start, end, replacement[:-1] + line_breaks + replacement[-1]
        return (
            start,
            end,
            replacement + (line_breaks.replace("\n", "\\\n") if self._precedes_semicolon(end) else line_breaks),
        )

    def _precedes_semicolon(self, offset: int) -> bool:
        return self._text[offset : offset + 200].lstrip(" \t").startswith(";")

    def _add_statement(self, statement: ast.stmt, parent: CodeUnit | None) -> None:
        unit = CodeUnit(self, statement, parent, self._get_span(statement))
        members: list[ast.stmt] = []
        if isinstance(statement, ast.ClassDef):
            members, statement.body = statement.body, []
        elif isinstance(statement, FUNCTION_NODES) and statement.name in _SETUP_METHODS:
            members = list(filter(_assigns_instance_attribute, statement.body))
            statement.body = [child for child in statement.body if child not in members]
        self._add_hidden_rows(statement, unit)
        for member in members:
            self._add_statement(member, unit)

    def _add_hidden_rows(self, node: ast.AST, unit: CodeUnit) -> None:
        """Detaches the hidden rows under `node`.

        A row in a loop or a function is left, as its data is elsewhere. Collecting the tests again then finds it.
        """
        if get_called_name(node) == "parametrize":
            self._add_hidden_row_ids(node, unit)
        for field, children in _iter_once_evaluated_fields(node):
            for index, child in enumerate(children):
                placeholder = self._build_placeholder(child, is_element=field == "elts")
                if placeholder is None:
                    self._add_hidden_rows(child, unit)
                    continue
                self._add_row(child, placeholder, unit)
                children[index] = ast.parse(f"[{placeholder}]", mode="eval").body.elts[0]  # type: ignore[attr-defined]
            setattr(node, field, children if isinstance(getattr(node, field), list) else children[0])

    def _add_hidden_row_ids(self, call: ast.AST, unit: CodeUnit) -> None:
        """Detaches the entries of `ids=[...]` that name hidden rows."""
        keywords = get_keyword_arguments(call)
        rows = keywords.get("argvalues") or next(iter(getattr(call, "args", ())[1:]), None)
        ids = keywords.get("ids")
        if isinstance(rows, ast.List | ast.Tuple) and isinstance(ids, ast.List | ast.Tuple):
            for index, (row, row_id) in enumerate(zip(rows.elts, ids.elts, strict=False)):
                if self._find_row_mark(row):
                    self._add_row(row_id, "(None)", unit)
                    ids.elts[index] = ast.copy_location(ast.Constant(None), row_id)

    def _add_row(self, expression: ast.AST, placeholder: str, parent: CodeUnit) -> None:
        assert isinstance(expression, ast.expr)
        statement = ast.copy_location(ast.Expr(expression), expression)
        CodeUnit(self, statement, parent, self._get_span(statement)).placeholder = placeholder

    def _build_placeholder(self, node: ast.AST, *, is_element: bool) -> str | None:
        """Returns the replacement for a hidden row or a comprehension of them, or None if `node` is neither.

        A row is replaced by a skipped one, because pytest derives the ids of the later rows from their indices.
        """
        if isinstance(node, ast.ListComp) and self._find_row_mark(node.elt):
            return "[]"
        mark = self._find_row_mark(node)
        if not (mark and is_element and isinstance(node, ast.Call)):
            return None
        if has_starred_element(node.args):
            return "*()"
        namespace = ast.unparse(self._mark_aliases.get(get_identifier(mark), mark)).partition(".hidden")[0]
        return f'{ast.unparse(node.func)}({"None, " * len(node.args)}marks={namespace}.skip, id="{PLACEHOLDER_ID}")'

    def _find_row_mark(self, node: ast.AST) -> ast.expr | None:
        """Returns the mark `hidden` of a `pytest.param` call."""
        marks = get_keyword_arguments(node).get("marks") if get_called_name(node) == "param" else None
        candidates = marks.elts if isinstance(marks, ast.List | ast.Tuple) else [marks]
        return next((mark for mark in candidates if mark and self._is_hidden_mark(mark)), None)

    def _is_hidden_mark(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Call):
            node = node.func
        if isinstance(node, ast.Attribute):
            return node.attr == "hidden" and get_unqualified_name(node.value) == "mark"
        return isinstance(node, ast.Name) and node.id in self._mark_aliases

    def _get_span(self, statement: ast.stmt) -> TextSpan:
        start = self._get_offset(statement.lineno, statement.col_offset)
        if decorators := getattr(statement, "decorator_list", None):
            start = self._text.rindex("@", 0, self._get_offset(decorators[0].lineno, decorators[0].col_offset))
        return start, self._get_offset(statement.end_lineno or 0, statement.end_col_offset or 0)

    def _get_offset(self, line: int, utf8_column: int) -> int:
        return self._line_offsets[line - 1] + len(self._lines[line - 1].encode()[:utf8_column].decode())


def _iter_once_evaluated_fields(node: ast.AST) -> Iterator[tuple[str, list[ast.AST]]]:
    """Yields the name and the child nodes of each field of `node` that may hold a literal table of rows."""
    if isinstance(node, DEFINITION_NODES):
        fields: tuple[str, ...] = ("decorator_list",)
    elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.keyword | ast.Starred):
        fields = ("value",)
    elif isinstance(node, ast.List | ast.Tuple | ast.Call | ast.BinOp | ast.Dict):
        fields = ("elts", "args", "keywords", "left", "right", "values")
    else:
        return
    for field in fields:
        if value := getattr(node, field, None):
            yield field, value if isinstance(value, list) else [value]


def _assigns_instance_attribute(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Attribute(ast.Name("self" | "cls"))]):
            return True
    return False


def _strip_comments(text: str) -> str:
    lines = text.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            line, column = token.start
            lines[line - 1] = lines[line - 1][:column].rstrip()
    return "\n".join(lines)
