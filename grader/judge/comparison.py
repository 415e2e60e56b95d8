"""Compares an actual value with an expected one, and finds the first difference."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from grader.judge.tables import find_mismatched_axis, normalize_missing_cells
from grader.judge.tolerance import Tolerance, all_close, find_mismatch_indices
from grader.models.values import (
    ItemSequence,
    NumericArray,
    Table,
    Trace,
    Value,
    get_sequence_length,
    is_set,
    split_sequence,
    stack_rows,
)

# As dict keys, True equals 1 and False equals 0.
_CANONICAL_KEY_LABELS = {"True": "1", "False": "0"}

# "elements": two arrays of one shape have different elements.
# "control_flow": two traces were recorded at different capture points, or have different lengths.
# "labels", "cells": two tables differ in their labels, or only in their cells.
type DifferenceKind = Literal["type", "shape", "keys", "members", "text", "elements", "labels", "cells", "control_flow"]


class Difference(NamedTuple):
    """The first part in which two values differ."""

    kind: DifferenceKind
    path: str  # The subscripts that select the part, such as "[1]" or "['loss']".
    expected: Value
    actual: Value
    trace_index: int = 0  # In a trace, the index of the recorded value that differs.


def find_difference(expected: Value, actual: Value, tolerance: Tolerance, path: str = "") -> Difference | None:
    """Returns the first difference between the values, or None if they match. `path` prefixes the result's path."""
    if isinstance(expected, NumericArray):
        actual = stack_rows(actual)
        if not isinstance(actual, NumericArray):
            return Difference("type", path, expected, actual)
        # An empty list cannot express a row width, so it matches any array with no rows.
        if actual.shape != expected.shape and not (actual.shape == (0,) and expected.shape[:1] == (0,)):
            return Difference("shape", path, expected, actual)
        return None if all_close(expected, actual, tolerance) else Difference("elements", path, expected, actual)
    if isinstance(expected, Trace) and isinstance(actual, Trace):
        return _find_trace_difference(expected, actual, tolerance)
    if isinstance(expected, Table):
        return _find_table_difference(expected, actual, tolerance, path)

    parts = pair_parts(expected, actual)
    if parts is None:
        return _find_whole_value_difference(expected, actual, path)
    for label, expected_part, actual_part in parts:
        if difference := find_difference(expected_part, actual_part, tolerance, f"{path}[{label}]"):
            return Difference("members", path, expected, actual) if is_set(expected) else difference
    return None


def get_mismatch_indices(difference: Difference, tolerance: Tolerance) -> Sequence[int]:
    """Returns the flat indices of the elements that differ, or of the cells, which are counted column by column.

    It is empty unless the difference's kind is "elements" or "cells".
    """
    expected, actual = difference.expected, difference.actual
    if difference.kind == "cells" and isinstance(expected, Table) and isinstance(actual, Table):
        return list(_iter_mismatched_cells(expected, actual, tolerance))
    if difference.kind == "elements" and isinstance(expected, NumericArray) and isinstance(actual, NumericArray):
        return find_mismatch_indices(expected, actual, tolerance)
    return []


def pair_parts(expected: Value, actual: Value) -> list[tuple[str, Value, Value]] | None:
    """Returns the label, the expected part and the actual part for each key or index of two collections.

    Returns None unless they are dicts with the same keys, or sequences or sets of the same length.
    """
    if isinstance(expected, dict) and isinstance(actual, dict) and len(expected) == len(actual):
        actual_parts = {_CANONICAL_KEY_LABELS.get(label, label): part for label, part in actual.items()}
        if {_CANONICAL_KEY_LABELS.get(label, label) for label in expected} != actual_parts.keys():
            return None
        return [
            (label, expected_part, actual_parts[_CANONICAL_KEY_LABELS.get(label, label)])
            for label, expected_part in expected.items()
        ]
    if (
        isinstance(expected, ItemSequence)
        and is_set(expected) == is_set(actual)
        and get_sequence_length(actual) == len(expected.items)
    ):
        pairs = zip(expected.items, split_sequence(actual), strict=True)
        return [(str(index), expected_part, actual_part) for index, (expected_part, actual_part) in enumerate(pairs)]
    return None


def _find_whole_value_difference(expected: Value, actual: Value, path: str) -> Difference | None:
    """Compares two values whose parts cannot be paired."""
    kind: DifferenceKind
    if is_set(expected) or is_set(actual):
        kind = "members" if is_set(expected) and is_set(actual) else "type"
    elif isinstance(expected, ItemSequence):
        kind = "type" if get_sequence_length(actual) is None else "shape"
    elif type(expected) is not type(actual):
        kind = "type"
    elif isinstance(expected, dict):
        kind = "keys"
    elif expected != actual:
        kind = "text"
    else:
        return None
    return Difference(kind, path, expected, actual)


def _find_table_difference(expected: Table, actual: Value, tolerance: Tolerance, path: str) -> Difference | None:
    if not isinstance(actual, Table) or actual.container != expected.container:
        return Difference("type", path, expected, actual)
    if find_mismatched_axis(expected, actual):
        return Difference("labels", path, expected, actual)
    has_mismatch = next(_iter_mismatched_cells(expected, actual, tolerance), None) is not None
    return Difference("cells", path, expected, actual) if has_mismatch else None


def _iter_mismatched_cells(expected: Table, actual: Table, tolerance: Tolerance) -> Iterator[int]:
    """Yields the column-major index of each cell that differs between two tables of one shape."""
    for position, columns in enumerate(zip(expected.items, actual.items, strict=True)):
        expected_column, actual_column = map(normalize_missing_cells, columns)
        offset = position * expected.row_count
        difference = find_difference(expected_column, actual_column, tolerance)
        if not difference:
            continue
        if (
            difference.kind == "elements"
            and isinstance(expected_column, NumericArray)
            and not expected_column.shape[1:]
        ):
            yield from (offset + row for row in get_mismatch_indices(difference, tolerance))
            continue
        cell_pairs = zip(split_sequence(expected_column), split_sequence(actual_column), strict=True)
        for row, (expected_cell, actual_cell) in enumerate(cell_pairs):
            if find_difference(expected_cell, actual_cell, tolerance):
                yield offset + row


def _find_trace_difference(expected: Trace, actual: Trace, tolerance: Tolerance) -> Difference | None:
    for index, capture_point in enumerate(expected.capture_points):
        if index >= len(actual.capture_points) or actual.capture_points[index] != capture_point:
            return Difference("control_flow", "", expected, actual, index)
        if difference := find_difference(expected.items[index], actual.items[index], tolerance):
            return difference._replace(trace_index=index)
    if len(actual.capture_points) > len(expected.capture_points):
        return Difference("control_flow", "", expected, actual, len(expected.capture_points))
    return None
