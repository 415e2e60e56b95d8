"""Formats the expected values of a case, for the examples in a problem statement."""

from grader.judge.cases import TestCase
from grader.models.value_formatting import contains_tuple, format_json_value, format_value_with_tuples
from grader.models.values import MAX_DISPLAYED_ELEMENTS, NumericArray, Trace, Value, stack_rows, to_json

_MAX_VALUES = 8


def format_expected_values(case: TestCase) -> list[str]:
    """Return a string for each expected value of `case`. The string for a matrix has several lines."""
    expected = case.round_for_display(case.expected)
    if isinstance(expected, Trace):
        lines = _format_trace(case, expected)
    else:
        lines = [_format_matrix(expected) or format_value_with_tuples(expected)]
    if case.checker_source:
        lines.append("(one right answer of several)")
    return lines


def _format_trace(case: TestCase, trace: Trace) -> list[str]:
    entries = list(zip(trace.capture_points, trace.items, strict=True))
    lines = [
        f"{case.get_capture_label(capture_point)} is {format_value_with_tuples(value)}"
        for capture_point, value in entries[:_MAX_VALUES]
    ]
    if len(entries) > _MAX_VALUES:
        lines.append(f"and {len(entries) - _MAX_VALUES:,} more")
    return lines


def _format_matrix(value: Value) -> str:
    """Format `value` with aligned columns, or return an empty string if it is not a small numeric matrix."""
    matrix = stack_rows(value)
    if not isinstance(matrix, NumericArray) or len(matrix.shape) != 2 or contains_tuple(value):
        return ""
    if min(matrix.shape) < 2 or len(matrix.data) > MAX_DISPLAYED_ELEMENTS:
        return ""
    rows = [list(map(format_json_value, row)) for row in to_json(value)]
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [", ".join(map(str.rjust, row, column_widths, strict=True)) for row in rows]
    return "[" + ",\n ".join(f"[{line}]" for line in lines) + "]"
