"""Finds the calls whose results a test file compares, as examples of valid input for `verify`."""

import ast
import copy
from collections.abc import Collection, Iterator

from grader.analysis.nodes import get_called_name

_EQUALITY_ASSERTIONS = frozenset(
    [
        "assertEqual",
        "assertAlmostEqual",
        "assertIs",
        "assertListEqual",
        "assertDictEqual",
        "assertTupleEqual",
        "assertSetEqual",
        "assertMultiLineEqual",
        "assert_allclose",
        "assert_array_equal",
        "assert_equal",
        "allclose",
        "isclose",
        "array_equal",
    ]
)
_TRUTH_ASSERTIONS = ("assertTrue", "assertFalse")
_PURE_BUILTINS = frozenset(
    ["bool", "dict", "float", "int", "len", "list", "repr", "round", "set", "sorted", "str", "sum", "tuple"]
)
_MAX_EXPRESSION_CHARACTERS = 2000

type _Bindings = dict[str, ast.expr]


def list_asserted_calls(test_source: bytes, required_names: Collection[str]) -> list[str]:
    """Returns the asserted expressions that use `required_names` and otherwise only literals and pure builtins.

    A test's parameters and local variables are replaced by their values.
    """
    expressions: list[ast.expr] = []
    for function in ast.walk(ast.parse(test_source)):
        if isinstance(function, ast.FunctionDef) and function.name.startswith("test"):
            for bindings in _list_parameter_bindings(function):
                expressions += _iter_asserted_expressions(function, _Inliner(bindings, required_names))
    return [ast.unparse(node) for node in expressions if _is_self_contained(node, required_names)]


class _Inliner(ast.NodeTransformer):
    """Replaces each name in `bindings` by its value, and `module.name` by `name` for each of `required_names`."""

    def __init__(self, bindings: _Bindings, required_names: Collection[str]) -> None:
        self.bindings = bindings
        self._required_names = required_names

    def inline_expression(self, node: ast.expr) -> ast.expr:
        inlined: ast.expr = self.visit(copy.deepcopy(node))
        return inlined

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.bindings.get(node.id, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if (
            isinstance(node.value, ast.Name)
            and node.value.id not in self.bindings
            and node.attr in self._required_names
        ):
            return ast.Name(node.attr)
        return self.generic_visit(node)


def _list_parameter_bindings(function: ast.FunctionDef) -> list[_Bindings]:
    """Returns the bindings for each row of the first `parametrize` that is written out, or one empty dict."""
    for decorator in function.decorator_list:
        match decorator:
            case ast.Call(func=ast.Attribute(attr="parametrize"), args=[names_node, ast.List(rows) | ast.Tuple(rows)]):
                constants = [node.value for node in ast.walk(names_node) if isinstance(node, ast.Constant)]
                names = " ".join(map(str, constants)).replace(",", " ").split()
                if len(names) == 1:
                    return [{names[0]: row} for row in rows]
                sequences = [row.elts for row in rows if isinstance(row, ast.Tuple | ast.List)]
                return [dict(zip(names, values, strict=False)) for values in sequences]
    return [{}]


def _iter_asserted_expressions(function: ast.FunctionDef, inliner: _Inliner) -> Iterator[ast.expr]:
    """Stops at the first statement that is neither an assignment nor an assertion, as it may modify an object."""
    for statement in function.body:
        match statement:
            case ast.Assign(targets=[ast.Name(name)], value=value):
                inliner.bindings[name] = inliner.inline_expression(value)
                if len(ast.unparse(inliner.bindings[name])) > _MAX_EXPRESSION_CHARACTERS:
                    return
            case ast.Assert(test=test):
                yield from map(inliner.inline_expression, _list_compared_operands(test))
            case ast.Expr(ast.Call() as call) if get_called_name(call) in (*_EQUALITY_ASSERTIONS, *_TRUTH_ASSERTIONS):
                yield from map(inliner.inline_expression, _list_compared_operands(call))
            case ast.Expr(ast.Constant()):
                pass
            case _:
                return


def _list_compared_operands(node: ast.expr) -> list[ast.expr]:
    """Returns the expressions whose values the assertion of `node` determines."""
    match node:
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
            return [left, right]
        case ast.Compare():
            return []
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _list_compared_operands(operand)
        case ast.Call(args=args) if get_called_name(node) in _EQUALITY_ASSERTIONS:
            return args[:2]
        case ast.Call(args=[operand, *_]) if get_called_name(node) in _TRUTH_ASSERTIONS:
            return _list_compared_operands(operand)
    return [ast.Call(ast.Name("bool"), [node], [])]


def _is_self_contained(expression: ast.expr, required_names: Collection[str]) -> bool:
    names = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
    return not names.isdisjoint(required_names) and names <= {*required_names, *_PURE_BUILTINS}
