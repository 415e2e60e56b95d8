"""Applies functions to the elements of arrays: in plain Python or, for large arrays, in NumPy.

An *elementwise function* is written once for both. It receives either one number or one NumPy array from each column,
so it must not branch on their values: it uses `&` and `|` for `and` and `or`, `^ True` for `not`, and `x != x` for NaN.
"""

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, count
from typing import Any

lazy import numpy

MIN_NUMPY_ELEMENTS = 20_000  # For fewer, importing NumPy costs more time than it saves.
_BLOCK_SIZE = 2**14  # Keeps a function's temporary arrays in the CPU cache.

type Column = Sequence[Any]
type ElementwiseFunction = Callable[..., Any]


def should_use_numpy(*columns: Column) -> bool:
    """Whether `columns` are long enough for NumPy, and hold no Python integer, which could overflow it."""
    return len(columns[0]) >= MIN_NUMPY_ELEMENTS and all(
        isinstance(column, array) or int not in map(type, column) for column in columns
    )


def map_elements(function: ElementwiseFunction, *columns: Column) -> array[float]:
    """Returns the result of `function` at each index of `columns`, as floats."""
    if not should_use_numpy(*columns):
        return array("d", list(map(function, *columns, strict=False)))
    results = array("d")
    for _, block in _apply_in_blocks(function, columns):
        results.frombytes(block.astype(float, copy=False).tobytes())
    return results


def iter_true_indices(predicate: ElementwiseFunction, *columns: Column) -> Iterator[int]:
    """Lazily yields the indices of `columns` at which `predicate` is true, in ascending order."""
    if not should_use_numpy(*columns):
        return compress(count(), map(predicate, *columns, strict=False))
    blocks = _apply_in_blocks(predicate, columns)
    return chain.from_iterable((start + flags.nonzero()[0]).tolist() for start, flags in blocks)


def find_true_indices(predicate: ElementwiseFunction, *columns: Column) -> Sequence[int]:
    """Returns all the indices that `iter_true_indices` yields. For long columns, the result is a compact `array`."""
    if not should_use_numpy(*columns):
        return list(iter_true_indices(predicate, *columns))
    indices = array("q")
    for start, flags in _apply_in_blocks(predicate, columns):
        indices.frombytes((start + flags.nonzero()[0]).astype("q", copy=False).tobytes())
    return indices


def _apply_in_blocks(function: ElementwiseFunction, columns: Sequence[Column]) -> Iterator[tuple[int, Any]]:
    """Yields the start index of each block of `columns`, and the NumPy array that `function` returns for it."""
    for start in range(0, len(columns[0]), _BLOCK_SIZE):
        with numpy.errstate(all="ignore"):
            results = function(*(numpy.asarray(column[start : start + _BLOCK_SIZE]) for column in columns))
        yield start, results


def is_any_true(flags: Any) -> bool:
    """Reduces a bool or an array of them, so that an elementwise function can skip work that no element needs."""
    return flags if type(flags) is bool else bool(flags.any())


def select_elements(condition: Any, if_true: Any, if_false: Any) -> Any:
    """The elementwise form of `if_true if condition else if_false`."""
    if type(condition) is bool:
        return if_true if condition else if_false
    return numpy.where(condition, if_true, if_false)


def elementwise_max(first: Any, *others: Any) -> Any:
    maximum = first
    for other in others:
        maximum = select_elements(other > maximum, other, maximum)
    return maximum


def elementwise_min(first: Any, *others: Any) -> Any:
    minimum = first
    for other in others:
        minimum = select_elements(other < minimum, other, minimum)
    return minimum


def to_inexact(number: Any) -> Any:
    """Elementwise. Converts an integer to a float, or to infinity if it is too large. Other numbers keep their type."""
    try:
        return number + 0.0
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def get_magnitude(number: Any) -> Any:
    """Elementwise. Returns the absolute value. Unlike `abs`, it cannot raise OverflowError for a complex number."""
    return math.hypot(number.real, number.imag) if type(number) is complex else abs(number)


def get_max_magnitude(column: Column) -> float:
    """Returns the largest finite magnitude in `column`, or 0 if there is none."""
    if should_use_numpy(column):
        return float(max(block.max() for _, block in _apply_in_blocks(_get_finite_magnitude_or_zero, [column])))
    try:
        max_magnitude = float(max(map(abs, column), default=0.0))
    except OverflowError:
        max_magnitude = math.inf
    if max_magnitude < math.inf:
        return max_magnitude
    return max(get_distinct_magnitudes(column), default=0.0)


def get_distinct_magnitudes(column: Column) -> Sequence[float]:
    """Returns the distinct finite magnitudes in `column`, in ascending order."""
    if should_use_numpy(column):
        sorted_magnitudes = numpy.abs(numpy.asarray(column) + 0.0)
        sorted_magnitudes.sort()
        is_selected = numpy.isfinite(sorted_magnitudes)
        is_selected[1:] &= sorted_magnitudes[1:] > sorted_magnitudes[:-1]
        return array("d", sorted_magnitudes[is_selected].tobytes())
    magnitudes = map(abs, column) if isinstance(column, array) else map(get_magnitude, map(to_inexact, column))
    return array("d", sorted(set(filter(math.isfinite, magnitudes))))


def _get_finite_magnitude_or_zero(element: Any) -> Any:
    magnitude = get_magnitude(to_inexact(element))
    return select_elements(magnitude < math.inf, magnitude, 0.0)
