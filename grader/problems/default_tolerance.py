"""Derives the default absolute tolerance of each expected element from its sensitivity to noise.

A small element is *significant* if noise barely changes it, and its tolerance then scales with its own magnitude.
Otherwise it is zero or round-off, and its tolerance scales with the significant elements of the same expression.
"""

import ast
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from grader.judge.tolerance import ERROR_BOUND_MULTIPLIER, Tolerance, get_scaled_absolute_tolerances, has_outliers
from grader.models.answer_key import AnswerKey, TestCaseData
from grader.models.codec import pack_value, unpack_value
from grader.models.elementwise import (
    Column,
    ElementwiseFunction,
    elementwise_max,
    elementwise_min,
    get_distinct_magnitudes,
    get_magnitude,
    get_max_magnitude,
    iter_true_indices,
    map_elements,
    select_elements,
)
from grader.models.values import ItemSequence, NumericArray, Table, Trace, Value, get_inexact_elements, iter_arrays
from grader.problems.argument_noise import measure_changes

_SIGNIFICANT_TOLERANCE_RATIO = 1e-4  # The absolute tolerance of a significant element, over its magnitude.
_SMALL_MAGNITUDE = 0.1  # From this magnitude up, that tolerance is at least the problem's absolute tolerance.
_ZERO_TOLERANCE_RATIO = 1e-3  # The absolute tolerance of a zero, over the magnitude of a typical significant element.
# The range of float64 round-off, relative to the operands.
_MIN_ROUND_OFF = 1e-19
_MAX_ROUND_OFF = 1e-13
_MAX_AMPLIFIED_ROUND_OFF = {"": 1e-6, "float32": 1e-3}  # By dtype. A finite difference divides round-off by its step.
_ARITHMETIC_ERROR_MULTIPLIER = 8
_MIN_LONG_ARRAY_LENGTH = 20_000
_MIN_CANCELLATION_ERROR_RATIO = 2e-6  # Relative to the element. It is about eight times the argument noise.

# Runs the reference with noise. For each case it returns the result of each run, or None where that did not return.
# Runs 0 and 1 have opposite noise, and so do runs 2 and 3 of arithmetic noise.
type NoisyRunner = Callable[[Sequence[TestCaseData]], list[list[Value]]]
type _ArrayPath = tuple[object, ...]  # The location of an array within a result. It is comparable across cases.


class _ArraySensitivity:
    """An expected array, with a column for each measurement of its elements. An error is 0 until it is measured."""

    def __init__(self, path: _ArrayPath, expected: NumericArray) -> None:
        self.path = path
        self.expected = expected
        self.magnitudes: Column = map_elements(get_magnitude, get_inexact_elements(expected))
        zeros = array("d", bytes(8 * len(expected.data)))
        self.error_bounds: Column = zeros  # The largest change under argument noise.
        self.smooth_error_bounds: Column = zeros  # The same, excluding jumps across a threshold.
        self.arithmetic_errors: Column = zeros
        self.significant_magnitudes: Column = self.magnitudes  # 0 where an element is classified as round-off.


class _CaseSensitivity:
    """The sensitivity of each array in the expected value of one case."""

    def __init__(self, answer_key: AnswerKey, case: TestCaseData) -> None:
        self.case = case
        self._expected = unpack_value(case["expected"])
        script = answer_key["scripts"].get(case["script"])
        capture_labels = [capture_point["label"] for capture_point in script["sites"]] if script else []
        paths = _iter_array_paths(self._expected, capture_labels)
        self.arrays = list(map(_ArraySensitivity, paths, iter_arrays(self._expected), strict=True))
        self._inexact_arrays = [measured for measured in self.arrays if not measured.expected.is_integral]
        self._input_scale = _get_input_scale(case, script["text"] if script else "")
        self._max_round_off = _MAX_ROUND_OFF * self._input_scale

    def has_outlier_values(self) -> bool:
        return any(has_outliers(measured.expected) for measured in self.arrays)

    def needs_argument_noise(self) -> bool:
        """Whether a float array has outliers, or an element that is small enough to need its own tolerance."""
        threshold = max(_SMALL_MAGNITUDE, self._max_round_off)
        return any(
            has_outliers(measured.expected)
            or _is_true_anywhere(lambda magnitude: magnitude < threshold, measured.magnitudes)
            for measured in self._inexact_arrays
        )

    def needs_arithmetic_noise(self, absolute_tolerance: float) -> bool:
        """Whether an element may be round-off that argument noise missed, or that may exceed `absolute_tolerance`."""
        may_exceed_tolerance = self._max_round_off > absolute_tolerance

        def has_unclassified_element(measured: _ArraySensitivity) -> bool:
            threshold = max(_MAX_AMPLIFIED_ROUND_OFF.get(measured.expected.dtype, 0.0), self._max_round_off)
            # A long array crosses zero, so a few elements are tiny by chance. Arithmetic noise slows a loop some 25
            # times, and is not needed for an element whose tolerance under argument noise already exceeds it.
            multiplier = ERROR_BOUND_MULTIPLIER if len(measured.magnitudes) >= _MIN_LONG_ARRAY_LENGTH else 1

            def is_unclassified(magnitude: Any, error: Any) -> Any:
                return (magnitude < threshold) & ((multiplier * error < magnitude) | may_exceed_tolerance)

            return _is_true_anywhere(is_unclassified, measured.magnitudes, measured.smooth_error_bounds)

        return any(map(has_unclassified_element, self._inexact_arrays))

    def record_argument_noise(self, noisy_results: Sequence[Value]) -> None:
        for measured, changes in zip(self.arrays, measure_changes(self._expected, noisy_results), strict=True):
            measured.error_bounds = map_elements(elementwise_max, *changes)
            measured.smooth_error_bounds = map_elements(_get_max_smooth_change, measured.magnitudes, *changes)

    def record_arithmetic_noise(self, noisy_results: Sequence[Value]) -> None:
        for measured, changes in zip(self.arrays, measure_changes(self._expected, noisy_results), strict=True):
            measured.arithmetic_errors = map_elements(_get_max_symmetric_change, *changes)

    def classify_round_off(self) -> None:
        """Sets `significant_magnitudes` of each float array, from the noise that has been recorded."""
        for measured in self._inexact_arrays:
            measured.significant_magnitudes = _get_significant_magnitudes(measured, self._input_scale)

    def store_absolute_tolerances(self, zero_tolerances: dict[_ArrayPath, float], tolerance: Tolerance) -> None:
        """Sets the case's `absolutes` and clears its `spread`, unless `tolerance` alone gives the same values."""
        default_zero_tolerance = _ZERO_TOLERANCE_RATIO * (self._input_scale or 1)
        all_ceilings, all_tolerances = [], []
        for measured in self.arrays:
            expected = measured.expected._replace(error_bounds=measured.error_bounds)
            ceilings = get_scaled_absolute_tolerances(expected, tolerance)
            zero_tolerance = zero_tolerances.get(measured.path, default_zero_tolerance)
            all_ceilings.append(ceilings)
            all_tolerances.append(_compute_absolute_tolerances(measured, ceilings, zero_tolerance, self._max_round_off))
        if all_tolerances != all_ceilings:
            self.case["absolutes"] = _pack_columns(all_tolerances)
            self.case["spread"] = b""


class ToleranceEstimator:
    def __init__(
        self, answer_key: AnswerKey, run_with_argument_noise: NoisyRunner, run_with_arithmetic_noise: NoisyRunner
    ) -> None:
        self._answer_key = answer_key
        self._run_with_argument_noise = run_with_argument_noise
        self._run_with_arithmetic_noise = run_with_arithmetic_noise
        # The median significant magnitude of each array so far, in this call of `add_tolerances` and in earlier ones.
        self._medians_by_path = defaultdict[_ArrayPath, list[float]](list)

    def add_tolerances(self, cases: Sequence[TestCaseData], *, per_element: bool) -> None:
        """Sets the `spread` of each of `cases` that has outliers or, with `per_element`, its `absolutes` if needed."""
        tolerance = Tolerance.from_config(self._answer_key["rules"])
        sensitivities = [_CaseSensitivity(self._answer_key, case) for case in cases]
        if not per_element:
            self._measure_argument_noise(list(filter(_CaseSensitivity.has_outlier_values, sensitivities)), tolerance)
            return
        sensitive_cases = list(filter(_CaseSensitivity.needs_argument_noise, sensitivities))
        self._measure_argument_noise(sensitive_cases, tolerance)
        self._measure_arithmetic_noise(
            [sensitivity for sensitivity in sensitive_cases if sensitivity.needs_arithmetic_noise(tolerance.absolute)]
        )
        for sensitivity in sensitivities:
            sensitivity.classify_round_off()
            for measured in sensitivity.arrays:
                if median := _get_median_magnitude(measured.significant_magnitudes):
                    self._medians_by_path[measured.path].append(median)
        zero_tolerances = {path: _compute_zero_tolerance(medians) for path, medians in self._medians_by_path.items()}
        for sensitivity in sensitivities:
            sensitivity.store_absolute_tolerances(zero_tolerances, tolerance)

    def _measure_argument_noise(self, sensitivities: Sequence[_CaseSensitivity], tolerance: Tolerance) -> None:
        """Also stores the error bounds as the `spread` of each case with outliers, if `tolerance` is scaled."""
        results_by_case = self._run_with_argument_noise([sensitivity.case for sensitivity in sensitivities])
        for sensitivity, noisy_results in zip(sensitivities, results_by_case, strict=True):
            sensitivity.record_argument_noise(noisy_results)
            if tolerance.is_scaled and sensitivity.has_outlier_values():
                sensitivity.case["spread"] = _pack_columns([measured.error_bounds for measured in sensitivity.arrays])

    def _measure_arithmetic_noise(self, sensitivities: Sequence[_CaseSensitivity]) -> None:
        results_by_case = self._run_with_arithmetic_noise([sensitivity.case for sensitivity in sensitivities])
        for sensitivity, noisy_results in zip(sensitivities, results_by_case, strict=True):
            sensitivity.record_arithmetic_noise(noisy_results)


def _get_input_scale(case: TestCaseData, script_source: str) -> float:
    """Returns the largest magnitude in the arguments of `case` and in the list literals of `script_source`."""
    arguments = [*iter_arrays(unpack_value(packed)) for packed in case["args"].values()]
    # An integer scalar is a count or an exponent, and not an operand of a sum.
    operands = [argument.data for argument in arguments if argument.shape or not argument.is_integral]
    return max(map(get_max_magnitude, [*operands, _find_list_literal_numbers(script_source)]))


def _find_list_literal_numbers(source: str) -> list[float]:
    lists = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.List))
    constants = (node.value for literal in lists for node in ast.walk(literal) if isinstance(node, ast.Constant))
    return [constant for constant in constants if isinstance(constant, int | float)]


def _iter_array_paths(value: Value, capture_labels: Sequence[str], path: _ArrayPath = ()) -> Iterator[_ArrayPath]:
    """Yields the path of each array in `value`, in the order of `iter_arrays`. The items of a list share a path."""
    if isinstance(value, NumericArray):
        yield path
    elif isinstance(value, Trace):
        for capture_index, item in zip(value.capture_points, value.items, strict=True):
            yield from _iter_array_paths(item, (), (capture_labels[capture_index],))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _iter_array_paths(item, (), (*path, key))
    elif isinstance(value, ItemSequence | Table):
        is_record = value.container in ("tuple", "DataFrame")
        for index, item in enumerate(value.items):
            yield from _iter_array_paths(item, (), (*path, index if is_record else None))


def _get_max_smooth_change(magnitude: Any, *changes: Any) -> Any:
    """An elementwise function: the largest of `changes`, or the smallest if the element lies on a threshold.

    It lies on one if one run barely changes it and another changes it greatly.
    """
    min_change, max_change = elementwise_min(*changes), elementwise_max(*changes)
    is_on_threshold = (min_change < 1e-5 * magnitude) & (max_change > 1e-2 * magnitude)
    return select_elements(is_on_threshold, min_change, max_change)


def _get_max_symmetric_change(first: Any, first_opposite: Any, second: Any, second_opposite: Any) -> Any:
    """An elementwise function: the largest change that appears under both a noise and its opposite.

    Round-off appears in both directions, whereas a threshold is crossed in only one.
    """
    return elementwise_max(elementwise_min(first, first_opposite), elementwise_min(second, second_opposite))


def _get_significant_magnitudes(measured: _ArraySensitivity, input_scale: float) -> Column:
    """Returns the magnitude of each element, or 0 where it is round-off."""
    scale = max(input_scale, get_max_magnitude(measured.magnitudes))

    def zero_if_round_off(magnitude: Any, error_bound: Any, arithmetic_error: Any) -> Any:
        change = elementwise_max(error_bound, arithmetic_error)
        # No noise reaches a library call on integers, such as a determinant. Only its magnitude is evidence.
        is_near_epsilon = (magnitude > _MIN_ROUND_OFF * scale) & (magnitude < _MAX_ROUND_OFF / 10 * scale)
        return select_elements((change >= magnitude) | ((change == 0) & is_near_epsilon), 0.0, magnitude)

    return map_elements(
        zero_if_round_off, measured.magnitudes, measured.smooth_error_bounds, measured.arithmetic_errors
    )


def _get_median_magnitude(column: Column) -> float:
    """Returns the lower median of the distinct nonzero magnitudes in `column`, or 0 if there are none."""
    magnitudes = get_distinct_magnitudes(column)
    if magnitudes and magnitudes[0] == 0:
        magnitudes = magnitudes[1:]
    return magnitudes[(len(magnitudes) - 1) // 2] if magnitudes else 0.0


def _compute_zero_tolerance(median_magnitudes: Sequence[float]) -> float:
    """Returns the tolerance of a zero. It is a power of ten, since it is published and hidden cases affect it."""
    ordered = sorted(median_magnitudes)
    first_decile, largest = ordered[len(ordered) // 10], ordered[-1]
    tolerance = max(_ZERO_TOLERANCE_RATIO * first_decile, _MAX_ROUND_OFF / 100 * largest, math.ulp(0))
    return 10.0 ** math.ceil(math.log10(tolerance))


def _compute_absolute_tolerances(
    measured: _ArraySensitivity, ceilings: Column, zero_tolerance: float, max_round_off: float
) -> Column:
    """Returns each element's tolerance. Only round-off, up to `max_round_off`, may take it above `ceilings`."""
    elements = measured.expected.data
    has_both_signs = measured.expected.kind == "complex" or (
        _is_true_anywhere(lambda element: element < 0, elements)
        and _is_true_anywhere(lambda element: element > 0, elements)
    )
    median_tolerance = _SIGNIFICANT_TOLERANCE_RATIO * _get_median_magnitude(measured.significant_magnitudes)

    def compute_element_tolerance(magnitude: Any, error_bound: Any, arithmetic_error: Any, ceiling: Any) -> Any:
        round_off = _ARITHMETIC_ERROR_MULTIPLIER * arithmetic_error
        base_tolerance = select_elements(magnitude > 0, _SIGNIFICANT_TOLERANCE_RATIO * magnitude, zero_tolerance)
        # Where an array crosses zero, an element may carry the error of large terms, which a few runs can understate.
        may_cancel = ((error_bound == 0) | (error_bound > _MIN_CANCELLATION_ERROR_RATIO * magnitude)) & has_both_signs
        cancellation_error = select_elements(may_cancel, elementwise_min(magnitude / 2, median_tolerance), 0.0)
        tolerance = elementwise_max(base_tolerance, ERROR_BOUND_MULTIPLIER * error_bound, round_off, cancellation_error)
        tolerance = select_elements(magnitude < _SMALL_MAGNITUDE, elementwise_min(tolerance, ceiling), ceiling)
        round_off_tolerance = elementwise_max(tolerance, elementwise_min(round_off, max_round_off))
        return select_elements(magnitude == 0, round_off_tolerance, tolerance)

    return map_elements(
        compute_element_tolerance,
        measured.significant_magnitudes,
        measured.smooth_error_bounds,
        measured.arithmetic_errors,
        ceilings,
    )


def _is_true_anywhere(predicate: ElementwiseFunction, *columns: Column) -> bool:
    return next(iter_true_indices(predicate, *columns), None) is not None


def _pack_columns(columns: Sequence[Column]) -> bytes:
    """Concatenates `columns` into one packed vector of floats."""
    concatenated = array("d")
    for column in columns:
        concatenated.extend(column)
    return pack_value(concatenated)
