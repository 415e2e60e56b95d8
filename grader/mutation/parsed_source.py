"""Source text with its syntax tree, for building text edits that preserve the learner's formatting and comments."""

import ast
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import Any

from grader.analysis.nodes import get_called_name
from grader.mutation.edits import RepairEdit, TextEdit, TextSpan, compute_minimal_edits
from grader.mutation.node_mutations import iter_replaceable_nodes


class Precedence:
    """Operator precedence levels. An `IntEnum` would add a millisecond to the start of every zygote."""

    LOWEST = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    BITWISE = 5
    SUM = 6
    PRODUCT = 7
    UNARY = 8
    POWER = 9
    ATOM = 10


_PRECEDENCES: dict[type, int] = {
    **dict.fromkeys([ast.IfExp, ast.Lambda, ast.NamedExpr, ast.Tuple], Precedence.LOWEST),
    ast.Or: Precedence.OR,
    ast.And: Precedence.AND,
    ast.Not: Precedence.NOT,
    ast.Compare: Precedence.COMPARISON,
    **dict.fromkeys([ast.BitOr, ast.BitXor, ast.BitAnd, ast.LShift, ast.RShift], Precedence.BITWISE),
    **dict.fromkeys([ast.Add, ast.Sub], Precedence.SUM),
    **dict.fromkeys([ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult], Precedence.PRODUCT),
    **dict.fromkeys([ast.USub, ast.UAdd, ast.Invert], Precedence.UNARY),
    ast.Pow: Precedence.POWER,
}
_OPERATION_NODES = (ast.BinOp, ast.BoolOp, ast.Compare, ast.UnaryOp, ast.IfExp)


def get_precedence(node: ast.AST) -> int:
    """Returns the precedence of the outermost operator of the expression `node`."""
    return _PRECEDENCES.get(type(getattr(node, "op", node)), Precedence.ATOM)


def compute_line_offsets(text: str) -> list[int]:
    """Returns the offset at which each line of `text` starts, indexed by line number, and one for a line after them."""
    return [0, 0, *accumulate(len(line) + 1 for line in text.split("\n"))]


class ParsedSource:
    def __init__(self, text: str, statements: Iterable[ast.stmt]) -> None:
        """`statements` are the top-level statements of `text` that may be edited."""
        self.text = text
        self.lines = text.split("\n")
        self.line_offsets = compute_line_offsets(text)
        self.module = ast.Module(list(statements), [])
        self.parents = {child: node for node in ast.walk(self.module) for child in ast.iter_child_nodes(node)}
        self._spans: dict[ast.AST, TextSpan] = {}

    def iter_editable_nodes(self) -> Iterator[ast.AST]:
        """Yields the nodes that may be edited. In an f-string or a t-string, those are its fields' expressions."""
        for _, _, node in iter_replaceable_nodes(self.module):
            if not (hasattr(node, "lineno") or isinstance(node, ast.comprehension | ast.arguments)):
                continue
            parent = self.parents[node]
            if isinstance(parent, ast.JoinedStr | ast.TemplateStr) or node is getattr(parent, "format_spec", None):
                continue
            if not isinstance(node, ast.type_param) and not self._is_in_printed_string(node):
                yield node

    def _is_in_printed_string(self, node: ast.AST) -> bool:
        """Whether `node` is within an f-string that is passed to `print`, where it cannot change a result."""
        return any(
            isinstance(ancestor, ast.JoinedStr) and get_called_name(self.parents[ancestor]) == "print"
            for ancestor in self.iter_ancestors(node)
        )

    def iter_ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yields the ancestors of `node`, from its parent to the module."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def get_enclosing_statement(self, node: ast.AST) -> ast.stmt:
        """Returns the innermost statement that is or contains `node`."""
        return next(ancestor for ancestor in chain([node], self.iter_ancestors(node)) if isinstance(ancestor, ast.stmt))

    def get_span(self, node: Any) -> TextSpan:
        """Returns the offsets of `node` in `text`."""
        if node not in self._spans:
            start = self._get_character_offset(node.lineno, node.col_offset)
            end = self._get_character_offset(node.end_lineno, node.end_col_offset)
            self._spans[node] = start, end
        return self._spans[node]

    def _get_character_offset(self, line_number: int, byte_column: int) -> int:
        line = self.lines[line_number - 1]
        column = byte_column if line.isascii() else len(line.encode()[:byte_column].decode(errors="ignore"))
        return self.line_offsets[line_number] + column

    def get_line_end(self, line_number: int) -> int:
        """Returns the offset of the newline that ends line `line_number`."""
        return self.line_offsets[line_number + 1] - 1

    def get_parenthesized_span(self, node: ast.AST) -> TextSpan:
        """Returns the span of `node`, including the parentheses around it if it is an operand."""
        start, end = self.get_span(node)
        parent = self.parents[node]
        if not isinstance(parent, _OPERATION_NODES):
            return start, end
        parent_start, parent_end = self.get_span(parent)
        while (before := self.text[parent_start:start].rstrip()).endswith("("):
            after = self.text[end:parent_end].lstrip()
            if not after.startswith(")"):
                break
            start, end = parent_start + len(before) - 1, parent_end - len(after) + 1
        return start, end

    def is_parenthesized_operand(self, node: ast.AST) -> bool:
        return self.get_parenthesized_span(node) != self.get_span(node)

    def get_full_line_span(self, statement: ast.stmt) -> TextSpan | None:
        """Returns the span of the lines of `statement`, without the last newline.

        Returns None if it has decorators, or shares a line with other code.
        """
        start, end = self.get_span(statement)
        line_start, line_end = self.line_offsets[statement.lineno], self.get_line_end(statement.end_lineno or 0)
        shares_line = self.text[line_start:start].strip() or self.text[end:line_end].strip()[:1] not in ("", "#")
        return None if shares_line or getattr(statement, "decorator_list", None) else (line_start, line_end)

    def get_text(self, node: ast.AST, min_precedence: int = Precedence.LOWEST) -> str:
        """Returns the source of `node`, in parentheses if its precedence is below `min_precedence`."""
        start, end = self.get_span(node)
        return f"({self.text[start:end]})" if get_precedence(node) < min_precedence else self.text[start:end]

    def get_indentation(self, statement: ast.stmt) -> str:
        line = self.lines[statement.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def create_edit(
        self, cost: int, kind: str, node: ast.AST, *text_edits: TextEdit, within: ast.stmt | None = None
    ) -> RepairEdit:
        """Returns an edit that applies `text_edits` and highlights `node`.

        It has no effect unless the statement `within` runs. The default is the statement that contains `node`.
        """
        within = within or self.get_enclosing_statement(node)
        start, end = self.get_span(node)
        last_line = within.end_lineno or 0
        if not isinstance(node, ast.stmt):
            if "\n" in self.text[start:end]:
                start, end = min(text_edits)[0], max(edit_end for _, edit_end, _ in text_edits)
            if isinstance(within, ast.If | ast.While | ast.For):
                last_line = max(within.lineno, within.body[0].lineno - 1)
        return RepairEdit(cost, kind, text_edits, ((start, end),), (within.lineno, last_line))

    def create_replacement(
        self, cost: int, kind: str, node: ast.AST, new_text: str, precedence: int = Precedence.ATOM
    ) -> RepairEdit:
        """Returns an edit that replaces `node` with `new_text`, in parentheses if its `precedence` requires them."""
        if precedence < Precedence.ATOM and precedence < self._get_required_precedence(node):
            new_text = f"({new_text})"
        text_edits = compute_minimal_edits(self.get_text(node), new_text, self.get_span(node)[0])
        return self.create_edit(cost, kind, node, *text_edits)

    def _get_required_precedence(self, node: ast.AST) -> int:
        """Returns the lowest precedence that a replacement for `node` can have without parentheses."""
        parent = self.parents[node]
        if isinstance(parent, ast.Attribute | ast.Subscript | ast.Call):
            primary = parent.func if isinstance(parent, ast.Call) else parent.value
            return Precedence.ATOM if node is primary else Precedence.LOWEST
        if not isinstance(parent, _OPERATION_NODES) or self.is_parenthesized_operand(node):
            return Precedence.LOWEST
        if isinstance(parent, ast.BinOp):
            if isinstance(parent.op, ast.Pow):
                return Precedence.ATOM
            if node is parent.left or isinstance(parent.op, ast.Add | ast.Mult):  # Those two are associative.
                return get_precedence(parent)
        return get_precedence(parent) + 1

    def create_swap(self, cost: int, kind: str, node: ast.AST, first: ast.AST, second: ast.AST) -> RepairEdit:
        """Returns an edit that exchanges `first` and `second`, and highlights `node`."""
        first_span, second_span = self.get_parenthesized_span(first), self.get_parenthesized_span(second)
        first_text, second_text = self.text[slice(*first_span)], self.text[slice(*second_span)]
        return self.create_edit(cost, kind, node, (*first_span, second_text), (*second_span, first_text))

    def create_insertion(
        self, cost: int, kind: str, neighbor: ast.stmt, new_text: str, *, after: bool, within: ast.stmt
    ) -> RepairEdit:
        """Returns an edit that inserts `new_text` before or `after` `neighbor`, and highlights the adjacent line.

        It has no effect unless the statement `within` runs.
        """
        line_number = (neighbor.end_lineno or 0) if after else neighbor.lineno
        start, end = self.line_offsets[line_number], self.get_line_end(line_number)
        indented_text = "\n".join(self.get_indentation(neighbor) + line for line in new_text.split("\n"))
        text_edit = (end, end, f"\n{indented_text}") if after else (start, start, f"{indented_text}\n")
        return RepairEdit(cost, kind, (text_edit,), ((start, end),), (within.lineno, within.end_lineno or 0))
