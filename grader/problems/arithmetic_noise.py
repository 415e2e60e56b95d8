"""Rewrites an author's code so that its arithmetic has extra round-off error.

This finds cancellation that noise in the arguments cannot reach: in integer arguments, a script's literals and
random draws. It also scales the code's arbitrary constants: an epsilon that keeps a logarithm or a quotient finite,
and a loop's convergence tolerance. A result that is proportional to one of those stands for zero.
"""

import ast
import re
from collections.abc import Iterator
from typing import Any

from grader.analysis.nodes import get_called_name

# The functions that `_PERTURB_SOURCE` defines.
_PERTURB = "_grader_perturb"
_PERTURB_MATRIX = "_grader_perturb_matrix"
_SCALE_EPSILON = "_grader_scale_epsilon"

_LOGARITHMS = ("log", "log2", "log10")
_CANCELLING_FUNCTIONS = ("sin", "cos", "tan", *_LOGARITHMS)  # Each has a zero at a nonzero argument.
_REDUCTIONS = ("sum", "fsum", "mean", "average", "dot", "vdot", "inner", "matmul", "einsum", "trace")
_CLIPPING_FUNCTIONS = ("clip", "clamp", "clamp_min", "maximum", "minimum", "max", "min")
_MATRIX_FUNCTION_PATTERN = re.compile(r"\b(linalg|i?r?fft[2n]?|det|p?inv|lstsq|polyfit|cov|corrcoef|var|std)\b")
_EPSILON_NAME_PATTERN = re.compile(r"eps|tol|theta|thresh", re.IGNORECASE)
_MAX_EPSILON = 1e-6

# It runs in the sandbox. The noise is a hash of the value, so equal numbers stay equal. An integral value gets none,
# since it is usually exact and may become an index.
_PERTURB_SOURCE = """
def {perturb}(value):
    is_tensor = type(value).__module__.startswith("torch")
    dtype = "float64" if type(value) is float else str(getattr(value, "dtype", "")).removeprefix("torch.")
    if dtype not in ("float32", "float64"):
        return value
    elements = value.detach() if is_tensor else value
    fraction = abs(elements) % 1
    hashed = (fraction ** (1 / 64) * {multiplier}) % 1
    offset = (hashed - 1.0 * (hashed < 0.5)) * (fraction > 0)
    factor = 1 + offset * ({sign} * (2.0**-47 if dtype == "float64" else 2.0**-20))
    if not hasattr(value, "dtype"):
        return value * factor if factor == factor else value
    if is_tensor:
        return value * factor.nan_to_num(1.0).to(value.dtype)
    import numpy
    return (value * numpy.nan_to_num(factor, nan=1.0)).astype(dtype)

def {perturb_matrix}(value):
    import numpy
    if type(value) not in (list, numpy.ndarray):
        return {perturb}(value)
    elements = numpy.asarray(value)
    if elements.dtype.kind not in "ifc" or not elements.ndim:
        return value
    # Integral and equal elements get independent noise here, or a singular matrix would stay singular.
    hashed = (numpy.arange(1, elements.size + 1).reshape(elements.shape) ** 0.7 * {multiplier}) % 1
    is_float32 = elements.dtype == "float32"
    noisy = elements * (1 + (hashed - (hashed < 0.5)) * {sign} * (2.0**-20 if is_float32 else 2.0**-47))
    return noisy.astype("float32") if is_float32 else noisy

def {scale_epsilon}(value):
    return 16 * value if type(value) is float and 0 < value <= {max_epsilon} else value
"""
_HASH_MULTIPLIERS = (7919.37, 5303.71)
RUN_COUNT = 2 * len(_HASH_MULTIPLIERS)


def add_arithmetic_noise(source: str, run_index: int) -> str:
    """Returns `source` with noise in its arithmetic. An odd `run_index` has the opposite noise of the previous one."""
    tree = ast.parse(source)
    tree = _NoiseInserter(_find_epsilons(tree)).visit(tree)
    helper_source = _PERTURB_SOURCE.format(
        perturb=_PERTURB,
        perturb_matrix=_PERTURB_MATRIX,
        scale_epsilon=_SCALE_EPSILON,
        max_epsilon=_MAX_EPSILON,
        multiplier=_HASH_MULTIPLIERS[run_index // 2],
        sign=(-1) ** run_index,
    )
    insertion_index = max((index + 1 for index, node in enumerate(tree.body) if _is_future_import(node)), default=0)
    tree.body[insertion_index:insertion_index] = ast.parse(helper_source).body
    return ast.unparse(tree)


def _is_future_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _find_guard_operands(tree: ast.AST) -> Iterator[ast.expr]:
    """Yields the operands of each sum, difference and clipping call in `tree`."""
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                yield from (left, right)
            case ast.Call() if get_called_name(node) in _CLIPPING_FUNCTIONS:
                yield from (*node.args, *(keyword.value for keyword in node.keywords))


def _find_epsilons(tree: ast.Module) -> set[ast.expr]:
    """Returns the literals and names in `tree` that may be an epsilon. At run time, only a tiny value is scaled."""
    nodes = list(ast.walk(tree))
    has_logarithm = any(get_called_name(node) in _LOGARITHMS for node in nodes)
    # A logarithm's argument is often guarded in an earlier statement.
    operands = list(_find_guard_operands(tree)) if has_logarithm else []
    for node in nodes:
        match node:
            case ast.While() | ast.For():
                for comparison in (child for child in ast.walk(node) if isinstance(child, ast.Compare)):
                    operands += [comparison.left, *comparison.comparators]
            case ast.BinOp(_, ast.Div(), denominator):
                operands += _find_guard_operands(denominator)
    return {
        operand
        for operand in operands
        if (isinstance(operand, ast.Constant) and isinstance(operand.value, float))
        or (isinstance(operand, ast.Name | ast.Attribute) and _EPSILON_NAME_PATTERN.search(ast.unparse(operand)))
    }


def _wrap_in_noise(node: ast.expr, function_name: str = _PERTURB) -> ast.expr:
    return node if isinstance(node, ast.Starred) else ast.Call(ast.Name(function_name), [node])


class _NoiseInserter(ast.NodeTransformer):
    """Perturbs operators' results, the terms of sums, the floats of list literals and some functions' arguments."""

    def __init__(self, epsilons: set[ast.expr]) -> None:
        self._epsilons = epsilons

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and node in self._epsilons:
            return _wrap_in_noise(node, _SCALE_EPSILON)
        return super().visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.MatMult):
            node.left = _wrap_in_noise(node.left, _PERTURB_MATRIX)
        elif isinstance(node.op, ast.Add | ast.Sub):
            node.left, node.right = _wrap_in_noise(node.left), _wrap_in_noise(node.right)
        return _wrap_in_noise(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        node.value = _wrap_in_noise(node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = get_called_name(node)
        is_matrix_function = _MATRIX_FUNCTION_PATTERN.search(".".join(ast.unparse(node.func).split(".")[-2:]))
        self.generic_visit(node)
        if is_matrix_function:
            node.args = [_wrap_in_noise(arg, _PERTURB_MATRIX) for arg in node.args]
        elif name in _CANCELLING_FUNCTIONS + _REDUCTIONS:
            node.args = list(map(_wrap_in_noise, node.args))
        if name in _REDUCTIONS and isinstance(node.func, ast.Attribute):
            node.func.value = _wrap_in_noise(node.func.value)
        return node

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        node.elts = [
            _wrap_in_noise(element) if isinstance(element, ast.Constant | ast.UnaryOp) else element
            for element in node.elts
        ]
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.pattern:
        return node  # A pattern cannot contain a call.
