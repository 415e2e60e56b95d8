"""Generates edits of operators, comparisons, conditions and parentheses."""

import ast
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from grader.mutation.edits import RepairEdit
from grader.mutation.node_mutations import OPERATOR_REPLACEMENTS
from grader.mutation.parsed_source import ParsedSource, Precedence, get_precedence
from grader.mutation.scopes import VariableScopes

OPERATOR_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}
# A learner may have written any operator of a group in place of any other.
_CONFUSABLE_OPERATORS = (
    ("+", "-", "*", "/"),
    ("*", "**", "@"),
    ("/", "//", "%"),
    ("^", "**", "&", "|"),
    ("<", "<=", ">", ">=", "==", "!="),
    ("in", "not in", "=="),
    ("is", "is not", "==", "!="),
)
_FALSY_LITERALS = ("[]", "()", "None", "0", "''", '""', "False")
_MAX_REGROUPED_OPERANDS = 9


def iter_alternative_operators(operator: ast.AST) -> Iterator[tuple[int, str]]:
    """Yields the cost and the symbol of each operator that may replace `operator`, most likely first."""
    symbol = OPERATOR_SYMBOLS.get(type(operator), "")
    costs: dict[str, int] = {}
    for replacement in OPERATOR_REPLACEMENTS.get(type(operator), ()):
        costs[OPERATOR_SYMBOLS[replacement]] = 2 if costs else 1
    for group in _CONFUSABLE_OPERATORS:
        if symbol in group:
            for alternative in group:
                costs.setdefault(alternative, 3)
    return ((cost, alternative) for alternative, cost in costs.items() if alternative != symbol)


def generate_operator_edits(source: ParsedSource, scopes: VariableScopes, node: ast.AST) -> Iterator[RepairEdit]:
    """Yields the edits of the operators, parentheses and conditions that belong to `node`."""
    if isinstance(node, ast.BinOp):
        if not isinstance(source.parents[node], ast.BinOp) or source.is_parenthesized_operand(node):
            yield from _generate_parenthesis_edits(source, node)
        yield from _generate_operator_replacements(source, "operator", node, [node.left, node.right], [node.op])
    elif isinstance(node, ast.BoolOp):
        yield from _generate_operator_replacements(source, "condition", node, node.values, [node.op] * len(node.values))
        yield from (source.create_swap(3, "condition", node, *pair) for pair in pairwise(node.values))
    elif isinstance(node, ast.Compare):
        yield from _generate_operator_replacements(source, "comparison", node, [node.left, *node.comparators], node.ops)
        yield from _generate_comparison_edits(source, node)
    elif isinstance(node, ast.IfExp):
        yield source.create_swap(3, "branches", node, node.body, node.orelse)
    if isinstance(node, ast.BoolOp) and isinstance(source.parents[node], ast.Assign):
        yield source.create_replacement(3, "condition", node, f"not ({source.get_text(node)})", Precedence.NOT)
    if isinstance(node, ast.If | ast.While | ast.IfExp):
        yield from _generate_condition_edits(source, scopes, node.test)
    elif isinstance(node, ast.comprehension):
        for condition in node.ifs:
            yield from _generate_condition_edits(source, scopes, condition)


def _generate_operator_replacements(
    source: ParsedSource, kind: str, node: ast.AST, operands: list[ast.expr], operators: Sequence[ast.AST]
) -> Iterator[RepairEdit]:
    for (left, right), operator in zip(pairwise(operands), operators, strict=False):
        symbol = OPERATOR_SYMBOLS.get(type(operator), "")
        offset = source.text.find(symbol, source.get_span(left)[1], source.get_span(right)[0])
        if offset >= 0:
            for cost, alternative in iter_alternative_operators(operator):
                yield source.create_edit(cost, kind, node, (offset, offset + len(symbol), alternative))


def _generate_comparison_edits(source: ParsedSource, comparison: ast.Compare) -> Iterator[RepairEdit]:
    """Yields edits that shorten a chained `comparison`, test for an empty sequence, or change both operands."""
    left, right = comparison.left, comparison.comparators[-1]
    if len(comparison.ops) > 1:
        spans = list(map(source.get_parenthesized_span, [left, *comparison.comparators]))
        yield source.create_edit(4, "comparison", comparison, (spans[0][0], spans[1][0], ""))
        yield source.create_edit(4, "comparison", comparison, (spans[-2][1], spans[-1][1], ""))
    elif source.get_text(right) in _FALSY_LITERALS:
        symbol = "==" if isinstance(comparison.ops[0], ast.Eq | ast.Is) else "!="
        length_test = f"len({source.get_text(left)}) {symbol} 0"
        yield source.create_replacement(2, "empty test", comparison, length_test, Precedence.COMPARISON)
    elif isinstance(comparison.ops[0], ast.In | ast.NotIn):
        yield source.create_swap(3, "order", comparison, left, right)
    elif all(isinstance(operand, ast.Name | ast.Subscript) for operand in (left, right)):  # They may be records.
        ends = [source.get_span(operand)[1] for operand in (left, right)]
        for subscript in ("[0]", "[1]"):
            yield source.create_edit(4, "index", comparison, *((end, end, subscript) for end in ends))


def _generate_condition_edits(source: ParsedSource, scopes: VariableScopes, test: ast.expr) -> Iterator[RepairEdit]:
    """Yields edits that negate the condition `test`, guard its subscripts, or combine it with a variable."""

    def replace_test(cost: int, new_text: str, precedence: int) -> RepairEdit:
        return source.create_replacement(cost, "condition", test, new_text, precedence)

    if not isinstance(test, ast.Compare | ast.UnaryOp):
        yield replace_test(3, f"not {source.get_text(test, Precedence.COMPARISON)}", Precedence.NOT)
    and_operand, or_operand = source.get_text(test, Precedence.AND), source.get_text(test, Precedence.OR)
    for node in ast.walk(test):
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            sequence = source.get_text(node.value)
            yield replace_test(4, f"not {sequence} or {or_operand}", Precedence.OR)
            yield replace_test(4, f"{sequence} and {and_operand}", Precedence.AND)
            if not isinstance(node.slice, ast.Constant | ast.UnaryOp | ast.Tuple):
                index = source.get_text(node.slice, Precedence.SUM)
                yield replace_test(5, f"{index} < len({sequence}) and {and_operand}", Precedence.AND)
                yield replace_test(5, f"{index} == len({sequence}) or {or_operand}", Precedence.OR)
    for name in scopes.list_visible_variables(test):
        yield replace_test(7, f"{and_operand} and {name}", Precedence.AND)
        yield replace_test(7, f"{and_operand} and not {name}", Precedence.AND)
        yield replace_test(7, f"{or_operand} or {name}", Precedence.OR)
        yield replace_test(7, f"not {name} or {or_operand}", Precedence.OR)


def _flatten_operands(source: ParsedSource, expression: ast.expr) -> list[ast.expr]:
    """Returns the operands of the binary operators in `expression`, left to right. A parenthesized group is one."""
    if not isinstance(expression, ast.BinOp):
        return [expression]
    operands: list[ast.expr] = []
    for side in (expression.left, expression.right):
        operands += [side] if source.is_parenthesized_operand(side) else _flatten_operands(source, side)
    return operands


def _list_operand_spans(source: ParsedSource, expression: ast.expr) -> list[tuple[int, int]]:
    return list(map(source.get_parenthesized_span, _flatten_operands(source, expression)))


def _generate_parenthesis_edits(source: ParsedSource, expression: ast.BinOp) -> Iterator[RepairEdit]:
    """Yields edits that add, remove or move parentheses among the operands of `expression`."""
    operands = _flatten_operands(source, expression)[:_MAX_REGROUPED_OPERANDS]
    spans = list(map(source.get_parenthesized_span, operands))
    existing_groups = {source.get_span(node) for node in ast.walk(expression) if isinstance(node, ast.BinOp)}
    for (start, _), (_, end) in combinations(spans, 2):
        if (start, end) not in existing_groups:
            yield source.create_edit(1, "brackets", expression, (start, start, "("), (end, end, ")"))
    for index, (operand, (start, end)) in enumerate(zip(operands, spans, strict=True)):
        remove_opening, remove_closing = (start, start + 1, ""), (end - 1, end, "")
        if source.is_parenthesized_operand(operand) and get_precedence(operand) >= Precedence.SUM:
            inner_spans = _list_operand_spans(source, operand)
            yield source.create_edit(2, "brackets", expression, remove_opening, remove_closing)
            for offset, _ in [*spans[:index], *inner_spans[1:-1]]:
                yield source.create_edit(3, "brackets", expression, remove_opening, (offset, offset, "("))
        elif isinstance(operand, ast.Call) and operand.args and not operand.keywords:
            inner_spans = _list_operand_spans(source, operand.args[-1])
        else:
            continue
        for _, offset in [*spans[index + 1 :], *inner_spans[:-1]]:
            yield source.create_edit(3, "brackets", expression, remove_closing, (offset, offset, ")"))


def generate_closing_parenthesis_moves(source: ParsedSource, call: ast.Call) -> Iterator[RepairEdit]:
    """Yields edits that close `call` earlier, such as from `sum(x / n)` to `sum(x) / n`."""
    if call.args and not call.keywords:
        _, end = source.get_span(call)
        for _, offset in _list_operand_spans(source, call.args[-1])[:-1][:_MAX_REGROUPED_OPERANDS]:
            yield source.create_edit(3, "brackets", call, (end - 1, end, ""), (offset, offset, ")"))
