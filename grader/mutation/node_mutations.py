"""The basic mutations of a syntax tree node. `verify` builds mutants from them, and the repair search extends them.

Problem files list their equivalent mutants, so a change here can turn a problem's status from `sound` to `weak`.
"""

import ast
from collections.abc import Iterator
from typing import Any

from grader.analysis.nodes import copy_node, get_called_name

OPERATOR_REPLACEMENTS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv),
    ast.FloorDiv: (ast.Div,),
    ast.Mod: (ast.FloorDiv,),
    ast.Pow: (ast.Mult,),
    ast.MatMult: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
    ast.Lt: (ast.LtE, ast.GtE),
    ast.LtE: (ast.Lt, ast.Gt),
    ast.Gt: (ast.GtE, ast.LtE),
    ast.GtE: (ast.Gt, ast.Lt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
}
_FUNCTION_PAIRS = (
    ("min", "max"),
    ("minimum", "maximum"),
    ("argmin", "argmax"),
    ("any", "all"),
    ("floor", "ceil"),
    ("sum", "mean"),
    ("std", "var"),
)
RELATED_FUNCTIONS = dict(_FUNCTION_PAIRS) | {second: first for first, second in _FUNCTION_PAIRS}
_EXTREMUM_FUNCTIONS = {"min", "max", "minimum", "maximum"}
_COMMUTATIVE_FUNCTIONS = _EXTREMUM_FUNCTIONS | {"dot", "add", "multiply", "hypot", "gcd", "isclose", "clip", "zip"}
_REMOVABLE_FUNCTIONS = {"reversed", "sorted", "abs", "exp", "log", "sqrt", "round", "clip"}
_UNMUTATED_FIELDS = ("annotation", "returns", "defaults", "kw_defaults", "decorator_list")


def iter_replaceable_nodes(parent: ast.AST) -> Iterator[tuple[Any, int | str, ast.AST]]:
    """Yields `(container, key, node)` for each descendant of `parent` to mutate, where `container[key]` is `node`."""
    for field, value in ast.iter_fields(parent):
        if field in _UNMUTATED_FIELDS:
            continue
        container: Any
        container, keys = (value, range(len(value))) if isinstance(value, list) else (vars(parent), [field])
        for key in keys:
            node = container[key]
            if isinstance(node, ast.AST) and not isinstance(node, ast.Assert | ast.Raise):
                yield container, key, node
                if get_numeric_value(node) is None:
                    yield from iter_replaceable_nodes(node)


def get_numeric_value(node: ast.AST) -> float | None:
    """Returns the value of `node` if it is a boolean, integer or float literal, possibly negated. Otherwise None."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        magnitude = get_numeric_value(node.operand)
        return None if magnitude is None else -magnitude
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, int | float) else None


def generate_node_mutations(node: ast.AST) -> Iterator[ast.AST]:
    """Yields each node that may replace `node` in a mutant."""
    if (number := get_numeric_value(node)) is not None:
        replacements = [not number] if isinstance(number, bool) else [number + 1, number - 1]
        yield from (ast.parse(repr(replacement), mode="eval").body for replacement in replacements)
    elif isinstance(node, ast.operator | ast.boolop | ast.cmpop):
        yield from (operator() for operator in OPERATOR_REPLACEMENTS.get(type(node), ()))
    elif isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
        if isinstance(node.op, ast.Sub | ast.Div | ast.Pow):
            yield copy_node(node, left=node.right, right=node.left)
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.BoolOp):
        yield from node.values
    elif isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif isinstance(node, ast.AugAssign):
        yield ast.Pass()
    elif isinstance(node, ast.Call):
        yield from _generate_call_mutations(node)
    elif isinstance(node, ast.arguments):
        yield from _generate_parameter_swaps(node)


def _generate_call_mutations(call: ast.Call) -> Iterator[ast.AST]:
    name, arguments = get_called_name(call), call.args
    if name in RELATED_FUNCTIONS:
        name_field = "attr" if isinstance(call.func, ast.Attribute) else "id"
        yield copy_node(call, func=copy_node(call.func, **{name_field: RELATED_FUNCTIONS[name]}))
    if name in _EXTREMUM_FUNCTIONS:
        yield from arguments
    elif name in _REMOVABLE_FUNCTIONS:
        yield from arguments[:1]
    if name == "detach" and isinstance(call.func, ast.Attribute):
        yield call.func.value
    if len(arguments) > 1 and name not in _COMMUTATIVE_FUNCTIONS:
        yield copy_node(call, args=[arguments[1], arguments[0], *arguments[2:]])
    if name in ("range", "arange") and len(arguments) == 1:
        yield copy_node(call, args=[ast.Constant(1), arguments[0]])
        yield copy_node(call, args=[ast.BinOp(arguments[0], ast.Sub(), ast.Constant(1))])


def _generate_parameter_swaps(signature: ast.arguments) -> Iterator[ast.arguments]:
    """Yields `signature` with each pair of adjacent parameters swapped, except `self` and `cls`."""
    parameters = signature.args
    first_index = 1 if parameters and parameters[0].arg in ("self", "cls") else 0
    for index in range(first_index, len(parameters) - 1):
        swapped = [*parameters[:index], parameters[index + 1], parameters[index], *parameters[index + 2 :]]
        yield copy_node(signature, args=swapped)
