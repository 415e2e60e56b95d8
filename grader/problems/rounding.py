"""Removes the rounding from a reference, so that solutions can be compared with its unrounded result."""

import ast
from collections.abc import Sequence

from grader.judge.comparison import find_difference
from grader.judge.tolerance import Tolerance
from grader.sandbox.execution_result import ExecutionResult


def remove_rounding_calls(source: str, decimals: int) -> str:
    """Returns `source` without its calls that round to `decimals` places."""
    try:
        return ast.unparse(_RoundingRemover(decimals).visit(ast.parse(source)))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return source  # Running it reports the error.


def differs_only_by_rounding(
    unrounded_results: Sequence[ExecutionResult], rounded_results: Sequence[ExecutionResult], decimals: int
) -> bool:
    """Whether each pair of results agrees to within half a unit in the last of `decimals` places."""
    half_unit = Tolerance(0.5001 * 10.0**-decimals, 1e-12)
    pairs = zip(unrounded_results, rounded_results, strict=True)
    return not any(find_difference(unrounded.value, rounded.value, half_unit) for unrounded, rounded in pairs)


class _RoundingRemover(ast.NodeTransformer):
    """Replaces `round(x, n)`, `np.round(x, n)` and `x.round(n)` with `x`, if `n` is `decimals` or not a literal."""

    def __init__(self, decimals: int) -> None:
        self._decimals = decimals

    def visit_Call(self, call: ast.Call) -> ast.expr:
        self.generic_visit(call)
        operands = [*call.args, *(keyword.value for keyword in call.keywords)]
        match call.func:
            case ast.Name("round" | "around") | ast.Attribute(ast.Name("np" | "numpy"), "round" | "around"):
                pass
            case ast.Attribute(receiver, "round" | "around"):
                operands.insert(0, receiver)
            case _:
                return call
        match operands:
            case [value] if self._decimals == 0:
                return value
            case [value, digits] if getattr(digits, "value", self._decimals) == self._decimals:
                return value
        return call
