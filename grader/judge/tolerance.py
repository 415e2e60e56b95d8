"""Defines how far a number may be from the expected one, and finds the array elements that exceed that.

A function that is marked "Elementwise" follows the conventions of `models.elementwise`.
"""

import math
import struct
from array import ArrayType
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import ne, sub
from typing import Any, NamedTuple

from grader.models.answer_key import GradingConfig
from grader.models.elementwise import (
    Column,
    elementwise_max,
    elementwise_min,
    find_true_indices,
    get_distinct_magnitudes,
    get_magnitude,
    get_max_magnitude,
    is_any_true,
    iter_true_indices,
    map_elements,
    select_elements,
    should_use_numpy,
    to_inexact,
)
from grader.models.values import NumericArray, Value, get_inexact_elements, iter_arrays, map_arrays

FLOAT32_NOISE = 2.0**-22
_FLOAT64_NOISE = 2.0**-51
# An element's error bound is its response to `FLOAT32_NOISE`. This brings that to about the default tolerance.
ERROR_BOUND_MULTIPLIER = 64
_OUTLIER_RATIO = 100
_MIN_OUTLIER_MAGNITUDE = 16
_FAST_PATH_BLOCK_SIZE = 256  # Small, so that the fast path gives up early on an incorrect array.
_MAX_EXACT_INTEGER = 2**53  # Every integer below this is exactly representable as a float.


class Tolerance(NamedTuple):
    """An element may differ by `absolute + relative * abs(expected)`, as in NumPy.

    A long float32 sum crosses zero with the error of its large terms. So the default tolerance `is_scaled`: it adds
    `relative` times the magnitude of the element's cluster or, if larger, a multiple of the element's error bound.
    If an expected array has `absolute_tolerances`, they replace both `absolute` and that addition.
    """

    absolute: float
    relative: float
    is_scaled: bool = False
    rounding_unit: float = math.inf  # Caps the relative term, so that an incorrect last decimal is still detected.
    margin: float = 0.0  # Added to an array's `absolute_tolerances`.

    @classmethod
    def from_config(cls, config: GradingConfig) -> Tolerance:
        """Returns the problem's tolerance, widened by half a unit of the last decimal if it requires rounding."""
        is_default = not config["tolerance_is_stated"]
        if config["decimals"] is None:
            return cls(config["absolute"], config["relative"], is_scaled=is_default)
        unit = 10.0 ** -config["decimals"]
        return cls(
            config["absolute"] + unit / 2,
            config["relative"],
            is_scaled=is_default,
            rounding_unit=unit if is_default else math.inf,
        )


def all_close(expected: NumericArray, actual: NumericArray, tolerance: Tolerance) -> bool:
    """Whether every element of `actual` is within `tolerance` of `expected`, which has the same shape."""
    if expected.kind == actual.kind == "float":
        if _is_distance_negligible(expected, actual, tolerance):
            return True
    elif expected.data == actual.data:
        return True
    mismatch_indices = _search_mismatches(expected, actual, tolerance, iter_true_indices)
    return next(iter(mismatch_indices), None) is None


def _is_distance_negligible(expected: NumericArray, actual: NumericArray, tolerance: Tolerance) -> bool:
    """A fast path, computed in C, that accepts most correct arrays: no error exceeds the Euclidean distance."""
    for start in range(0, len(expected.data), _FAST_PATH_BLOCK_SIZE):
        block = slice(start, start + _FAST_PATH_BLOCK_SIZE)
        absolute = min(expected.absolute_tolerances[block]) if expected.absolute_tolerances else tolerance.absolute
        elements = actual.data[block]
        if isinstance(elements, ArrayType):  # `dist` would iterate over it, which takes three times as long.
            elements = struct.unpack(f"{len(elements)}{elements.typecode}", elements)
        if not math.dist(expected.data[block], elements) <= absolute / 2:  # The distance may be NaN.
            return False
    return True


def find_mismatch_indices(expected: NumericArray, actual: NumericArray, tolerance: Tolerance) -> Sequence[int]:
    """Returns the ascending flat indices at which two arrays of one shape differ by more than `tolerance`."""
    indices = _search_mismatches(expected, actual, tolerance, find_true_indices)
    return indices if isinstance(indices, Sequence) else list(indices)


def _search_mismatches(
    expected: NumericArray, actual: NumericArray, tolerance: Tolerance, find_indices: Callable[..., Iterable[int]]
) -> Iterable[int]:
    """Returns the mismatch indices. `find_indices` is the lazy `iter_true_indices` or the eager `find_true_indices`."""
    if expected.is_integral and actual.is_integral:
        return find_indices(ne, expected.data, actual.data)
    comparator = _ElementComparator(expected, actual, tolerance)
    columns = [expected.data, get_inexact_elements(actual)]
    if element_bounds := expected.absolute_tolerances or expected.error_bounds:
        columns.append(element_bounds)
    # NumPy would round a huge integer before comparing it with a float.
    has_huge_integer = expected.is_integral and comparator.max_magnitude >= _MAX_EXACT_INTEGER
    if should_use_numpy(*columns) and not has_huge_integer:
        return find_indices(comparator.is_mismatch, *columns)
    return _iter_mismatches_in_python(comparator, expected, actual, columns)


def _iter_mismatches_in_python(
    comparator: _ElementComparator, expected: NumericArray, actual: NumericArray, columns: Sequence[Column]
) -> Iterator[int]:
    """Yields the mismatch indices. `comparator` is slow on single elements, so it decides only the borderline ones."""
    tolerance = comparator.tolerance
    absolute_tolerances = expected.absolute_tolerances
    always_accepted_error = -1.0 if expected.is_integral else min(absolute_tolerances, default=tolerance.absolute)
    always_rejected_error = (
        tolerance.absolute + max(absolute_tolerances, default=0.0) + 3 * tolerance.relative * comparator.max_magnitude
    )
    magnitude_function = get_magnitude if "complex" in (expected.kind, actual.kind) else abs
    differences = map(sub, get_inexact_elements(expected), columns[1], strict=False)
    infinity = math.inf
    for index, error in enumerate(map(magnitude_function, differences)):
        if error <= always_accepted_error:
            continue
        if always_rejected_error < error < infinity or comparator.is_mismatch(*[column[index] for column in columns]):
            yield index


class _ElementComparator:
    """Applies a tolerance to the elements of one pair of arrays."""

    def __init__(self, expected: NumericArray, actual: NumericArray, tolerance: Tolerance) -> None:
        self.tolerance = tolerance
        self.max_magnitude = get_max_magnitude(expected.data)
        self._expected = expected
        self._is_actual_float32 = actual.dtype == "float32"
        self._noise = FLOAT32_NOISE if "float32" in (expected.dtype, actual.dtype) else _FLOAT64_NOISE
        self._cluster_scales: list[float] = []  # Computed on first use.

    def is_mismatch(self, expected: Any, actual: Any, bound: Any = 0.0) -> Any:
        """Elementwise. `bound` is from the array's `absolute_tolerances` if it has any, else its `error_bounds`."""
        inexact_expected = to_inexact(expected)
        error = get_magnitude(inexact_expected - actual)
        magnitude = get_magnitude(inexact_expected)
        if self._expected.absolute_tolerances:
            is_close = self._is_within_element_tolerance(error, magnitude, bound)
        else:
            is_close = self._is_within_shared_tolerance(error, magnitude, bound)
        is_close &= error < math.inf
        if self._expected.is_integral:
            is_close &= magnitude < _MAX_EXACT_INTEGER
            if self.tolerance.is_scaled:  # A count that is off by one is incorrect, however large it is.
                is_close &= error < 0.25
        are_both_nan = (expected != expected) & (actual != actual)
        return (is_close | (expected == actual) | are_both_nan) ^ True

    def get_scaled_allowance(self, magnitude: Any, error_bound: Any) -> Any:
        """Elementwise. Returns the extra error that a tolerance allows if it `is_scaled`."""
        relative = self.tolerance.relative
        allowance = elementwise_min(ERROR_BOUND_MULTIPLIER * error_bound, relative * self.max_magnitude)
        if not self._cluster_scales:
            self._cluster_scales = _find_cluster_scales(self._expected.data, self.max_magnitude)
        lower_scale = -1.0
        for scale in self._cluster_scales:
            allowance = elementwise_max(allowance, select_elements(magnitude > lower_scale, relative * scale, 0.0))
            lower_scale = scale
        return allowance

    def _is_within_element_tolerance(self, error: Any, magnitude: Any, absolute: Any) -> Any:
        """Elementwise. Applies the element's own `absolute` tolerance, and tolerates cancellation.

        An expression such as `1 - p` loses digits of a small result, which is accepted as long as one digit remains.
        An element may lose every digit if the dtype cannot resolve it beside the largest one, as in a sigmoid's tail.
        """
        is_close = error <= absolute + self.tolerance.margin + self.tolerance.relative * magnitude
        is_cancellation = error <= self._noise * elementwise_min(self.max_magnitude + 2**12 * magnitude, 1.0)
        return is_close | is_cancellation

    def _is_within_shared_tolerance(self, error: Any, magnitude: Any, error_bound: Any) -> Any:
        """Elementwise. Applies the tolerance of an array that has no `absolute_tolerances`."""
        tolerance = self.tolerance
        absolute, relative, unit = tolerance.absolute, tolerance.relative, tolerance.rounding_unit
        if self._is_actual_float32:
            has_correct_decimals = (error <= absolute + 10 * unit) | (error <= absolute + FLOAT32_NOISE * magnitude)
        else:
            has_correct_decimals = error <= absolute + (unit + 1e-12 * magnitude)
        is_close = error <= absolute + relative * magnitude
        excess_error = error - absolute - relative * magnitude
        is_within_max_allowance = excess_error <= relative * self.max_magnitude
        if tolerance.is_scaled and is_any_true(is_within_max_allowance & (is_close ^ True)):
            is_close |= excess_error <= self.get_scaled_allowance(magnitude, error_bound)
        return has_correct_decimals & is_close


def get_scaled_absolute_tolerances(expected: NumericArray, tolerance: Tolerance) -> Sequence[float]:
    """Returns `tolerance.absolute` plus the scaled allowance for each element. `expected` needs `error_bounds`."""
    comparator = _ElementComparator(expected, expected, tolerance)

    def get_absolute_tolerance(element: Any, error_bound: Any) -> Any:
        allowance = comparator.get_scaled_allowance(get_magnitude(element), error_bound)
        return tolerance.absolute + allowance * tolerance.is_scaled

    return map_elements(get_absolute_tolerance, get_inexact_elements(expected), expected.error_bounds)


def inherit_absolute_tolerances(value: Value, expected: Value, tolerance: Tolerance) -> Value:
    """Returns `value`, a known mistake's result, with the `absolute_tolerances` of the arrays in `expected`.

    They are widened where `value` has larger elements than `expected`.
    """
    expected_arrays = iter_arrays(expected)

    def inherit_for_array(array: NumericArray) -> NumericArray:
        expected_array = next(expected_arrays, None)
        if not expected_array or not expected_array.absolute_tolerances or expected_array.shape != array.shape:
            return array
        max_tolerance = tolerance.relative * get_max_magnitude(array.data)

        def widen_tolerance(element: Any, absolute: Any) -> Any:
            return elementwise_max(absolute, elementwise_min(max_tolerance, get_magnitude(element) / 100))

        widened = map_elements(widen_tolerance, get_inexact_elements(array), expected_array.absolute_tolerances)
        return array._replace(absolute_tolerances=widened)

    return map_arrays(value, inherit_for_array)


def has_outliers(array: NumericArray) -> bool:
    """Whether `array` has elements above its lowest cluster of magnitudes. Only then do error bounds matter."""
    if array.is_integral or len(array.data) < 2:
        return False
    max_magnitude = get_max_magnitude(array.data)
    return max_magnitude > _find_cluster_scales(array.data, max_magnitude)[0]


def _find_cluster_scales(elements: Column, max_magnitude: float) -> list[float]:
    """Groups the magnitudes of `elements` into clusters, and returns the largest of each, ascending.

    An element is compared on the scale of its own cluster. A wide gap ends a cluster, so that a mask of −1e9 does not
    widen the tolerance of the other elements. Magnitudes far above the first decile are left out.
    """
    if max_magnitude <= _MIN_OUTLIER_MAGNITUDE:
        return [max_magnitude]
    magnitudes = get_distinct_magnitudes(elements)
    first_decile = magnitudes[len(magnitudes) // 10]
    cutoff = max(_MIN_OUTLIER_MAGNITUDE, _OUTLIER_RATIO * first_decile)
    magnitudes = magnitudes[: bisect_right(magnitudes, cutoff)]
    gap_indices = iter_true_indices(_is_cluster_gap, magnitudes[:-1], magnitudes[1:])
    return [*(magnitudes[index] for index in gap_indices), magnitudes[-1]]


def _is_cluster_gap(lower: Any, upper: Any) -> Any:
    """Elementwise. Whether two consecutive magnitudes belong to different clusters."""
    return (upper > _MIN_OUTLIER_MAGNITUDE) & (upper > _OUTLIER_RATIO * lower)
