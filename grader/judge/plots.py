"""Samples an expected and an actual vector for a plot."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from grader.judge.comparison import pair_parts
from grader.models.elementwise import to_inexact
from grader.models.results import Plot
from grader.models.values import NumericArray, Value, elements_to_json
from grader.utils.text import truncate_text

_MIN_PLOTTED_LENGTH = 16
_MAX_PLOT_POINTS = 60


def can_plot_arrays(expected: NumericArray, actual: NumericArray) -> bool:
    """Whether both are real vectors of the same length, and long enough for a plot to help."""
    is_long_vector = len(actual.shape) == 1 and len(actual.data) >= _MIN_PLOTTED_LENGTH
    return is_long_vector and expected.shape == actual.shape and "complex" not in (expected.kind, actual.kind)


def build_plot(expected: NumericArray, actual: NumericArray, mismatch_indices: Sequence[int] = ()) -> Plot:
    """Divides the vectors into equal intervals, and samples one index from each.

    An interval that contains one of the ascending `mismatch_indices` is sampled there, so that none is missed.
    """
    length = len(actual.data)
    point_count = min(length, _MAX_PLOT_POINTS)
    boundaries = [(point * length + point_count - 1) // point_count for point in range(point_count + 1)]
    sampled_indices = []
    mismatch_flags = []
    for start, end in pairwise(boundaries):
        preceding_count = bisect_left(mismatch_indices, end)
        has_mismatch = preceding_count > 0 and mismatch_indices[preceding_count - 1] >= start
        sampled_indices.append(mismatch_indices[preceding_count - 1] if has_mismatch else start)
        mismatch_flags.append(has_mismatch)
    return {
        "length": length,
        "t": sampled_indices,
        "expected": _sample_elements(expected, sampled_indices),
        "got": _sample_elements(actual, sampled_indices),
        "wrong": mismatch_flags,
    }


def plot_first_long_vector(expected: Value, actual: Value) -> tuple[str, Plot] | None:
    """Returns the path and the plot of the first pair of parts that can be plotted, with no mismatch marked."""
    if isinstance(expected, NumericArray):
        if isinstance(actual, NumericArray) and can_plot_arrays(expected, actual):
            return "", build_plot(expected, actual)
        return None
    for label, expected_part, actual_part in pair_parts(expected, actual) or ():
        if plotted_part := plot_first_long_vector(expected_part, actual_part):
            path, plot = plotted_part
            return f"[{truncate_text(label, 60)}]{path}", plot
    return None


def _sample_elements(vector: NumericArray, indices: Sequence[int]) -> list[float | str]:
    elements = [vector.data[index] for index in indices]
    if vector.is_integral:
        elements = list(map(to_inexact, elements))
    return elements_to_json(elements, "float")
