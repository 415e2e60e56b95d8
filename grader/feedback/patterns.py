"""Describes simple regularities in incorrect results, for use when no known mistake matches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from grader.feedback.failure_regions import describe_failure_regions, get_mismatched_arrays
from grader.judge.evaluation import CaseEvaluation
from grader.judge.tolerance import Tolerance, all_close
from grader.models.elementwise import ElementwiseFunction, map_elements
from grader.models.values import NumericArray, get_inexact_elements
from grader.utils.text import format_number

_MIN_FAILURE_COUNT = 2  # A single failure fits any pattern.
_MAX_FITTED_ELEMENTS = 20  # From each array, for estimating a constant factor or offset.

_ALL = slice(None)
_REVERSED = slice(None, None, -1)
_WITHOUT_FIRST = slice(1, None)
_WITHOUT_LAST = slice(-1)

# A slice of the expected vector, the slice of the actual vector that equals it, and the message for that.
_LENGTH_PATTERNS = (
    (_ALL, _WITHOUT_LAST, "Your values are right, but there is one too many at the end."),
    (_WITHOUT_LAST, _ALL, "Your values are right, but one is missing at the end."),
    (_ALL, _WITHOUT_FIRST, "Your values are right, but there is one too many at the start."),
    (_WITHOUT_FIRST, _ALL, "Your values are right, but one is missing at the start."),
)
_POSITION_PATTERNS = (
    (_REVERSED, _ALL, "Your values are right but reversed: the last comes first."),
    (_WITHOUT_LAST, _WITHOUT_LAST, "Your result is wrong only at the last step."),
    (_WITHOUT_FIRST, _WITHOUT_FIRST, "Your result is wrong only at the first step."),
    (_WITHOUT_FIRST, _WITHOUT_LAST, "Your values are shifted by one: entry t holds what belongs at t + 1."),
    (_WITHOUT_LAST, _WITHOUT_FIRST, "Your values are shifted by one: entry t holds what belongs at t − 1."),
)


class _ElementPair(NamedTuple):
    """The flattened expected and actual elements of one failing case."""

    expected: Sequence[float]
    actual: Sequence[float]
    absolute_tolerances: Sequence[float]  # One for each expected element, or empty.


def find_pattern(evaluations: Sequence[CaseEvaluation]) -> str | None:
    """Returns a sentence that is true of every failing case in `evaluations`, or None if no pattern fits."""
    failures = [evaluation for evaluation in evaluations if evaluation.has_failed]
    if len(failures) < _MIN_FAILURE_COUNT:
        return None
    successes = [evaluation for evaluation in evaluations if evaluation.is_correct]
    return (
        _find_argument_pattern(failures, successes)
        or _find_array_pattern(failures)
        or next(describe_failure_regions(failures, successes), None)
    )


def _find_argument_pattern(failures: Sequence[CaseEvaluation], successes: Sequence[CaseEvaluation]) -> str | None:
    """Looks for a numeric argument that has one value in all `failures`, and mostly other values in `successes`."""
    for name, value in failures[0].case.args.items():
        if not isinstance(value, int | float) or any(failure.case.args.get(name) != value for failure in failures):
            continue
        success_values = [success.case.args[name] for success in successes if name in success.case.args]
        different_count = sum(success_value != value for success_value in success_values)
        equal_count = len(success_values) - different_count
        if different_count >= 2 and equal_count <= len(failures):
            return f"Your result is wrong only when `{name}` is {format_number(value)}."
    return None


def _find_array_pattern(failures: Sequence[CaseEvaluation]) -> str | None:
    """Looks for one relation between the expected and the actual array that holds in all `failures`."""
    array_pairs = [arrays for failure in failures if (arrays := get_mismatched_arrays(failure))]
    if len(array_pairs) < len(failures):
        return None
    are_vectors = all(len(expected.shape) == len(actual.shape) == 1 for expected, actual in array_pairs)
    shape_matches = [expected.shape == actual.shape for expected, actual in array_pairs]
    tolerance = failures[0].case.tolerance
    if all(shape_matches):
        decimals = failures[0].case.config["decimals"]
        return _find_value_pattern(_flatten_pairs(array_pairs), tolerance, decimals, are_vectors=are_vectors)
    if are_vectors and not any(shape_matches):
        return _find_slice_pattern(_LENGTH_PATTERNS, _flatten_pairs(array_pairs), tolerance)
    return None


def _flatten_pairs(array_pairs: Sequence[tuple[NumericArray, NumericArray]]) -> list[_ElementPair]:
    return [
        _ElementPair(get_inexact_elements(expected), get_inexact_elements(actual), expected.absolute_tolerances)
        for expected, actual in array_pairs
    ]


def _find_value_pattern(
    pairs: Sequence[_ElementPair], tolerance: Tolerance, decimals: int | None, *, are_vectors: bool
) -> str | None:
    """Looks for a pattern in arrays of the correct shape. `decimals` is the rounding that the problem requires."""
    # A short array rules out a pattern most cheaply.
    shortest_first = sorted(pairs, key=lambda pair: len(pair.expected))
    if _do_all_match_transform(shortest_first, tolerance, lambda element: -element):
        return "Your values are the right size but negated."
    has_long_vector = are_vectors and len(shortest_first[-1].expected) > 2
    if has_long_vector and (pattern := _find_slice_pattern(_POSITION_PATTERNS, shortest_first, tolerance)):
        return pattern
    if decimals is not None:
        one_unit_tolerance = tolerance._replace(absolute=10.0**-decimals)
        if all(_are_slices_close(pair, one_unit_tolerance) for pair in shortest_first):
            return "Only the last decimal is off. Round to the nearest, once, at the very end."

    reference_elements = _select_reference_elements(pairs)
    if reference_elements is None:
        return None
    expected, actual = reference_elements
    factor = actual / expected
    if _do_all_match_transform(shortest_first, tolerance, lambda element: factor * element):
        if factor == 0:
            return "Your values are all zero."
        return f"Your values are off by a constant factor: {factor:.6g} times the right ones."
    offset = actual - expected
    if _do_all_match_transform(shortest_first, tolerance, lambda element: offset + element):
        return f"Your values are off by a constant offset: {offset:+.6g} from the right ones."
    return None


def _select_reference_elements(pairs: Sequence[_ElementPair]) -> tuple[float, float] | None:
    """Returns an expected element of large magnitude and its actual element, for estimating a factor or an offset.

    Returns None if they cannot give an estimate, or if the expected elements are all equal, which fits any.
    """
    elements = [*zip(pair.expected[:_MAX_FITTED_ELEMENTS], pair.actual, strict=False) for pair in pairs]
    expected, actual = max(elements, key=lambda element_pair: abs(element_pair[0]))
    distinct_count = len({expected_element for expected_element, _ in elements})
    if distinct_count < 2 or expected == 0 or not math.isfinite(expected + actual):
        return None
    return expected, actual


def _find_slice_pattern(
    patterns: Sequence[tuple[slice, slice, str]], pairs: Sequence[_ElementPair], tolerance: Tolerance
) -> str | None:
    """Returns the message of the first of `patterns` whose two slices match in all `pairs`."""
    for expected_slice, actual_slice, message in patterns:
        if all(_are_slices_close(pair, tolerance, expected_slice, actual_slice) for pair in pairs):
            return message
    return None


def _do_all_match_transform(
    pairs: Sequence[_ElementPair], tolerance: Tolerance, transform: ElementwiseFunction
) -> bool:
    """Whether the actual elements equal `transform` of the expected ones in all `pairs`."""
    return all(
        _are_slices_close(pair._replace(expected=map_elements(transform, pair.expected)), tolerance) for pair in pairs
    )


def _are_slices_close(
    pair: _ElementPair, tolerance: Tolerance, expected_slice: slice = _ALL, actual_slice: slice = _ALL
) -> bool:
    expected_elements, actual_elements = pair.expected[expected_slice], pair.actual[actual_slice]
    if len(expected_elements) != len(actual_elements):
        return False
    shape = (len(expected_elements),)
    absolute_tolerances = pair.absolute_tolerances[expected_slice]
    expected = NumericArray(shape, expected_elements, "float", "list", absolute_tolerances=absolute_tolerances)
    return all_close(expected, NumericArray(shape, actual_elements, "float", "list"), tolerance)
