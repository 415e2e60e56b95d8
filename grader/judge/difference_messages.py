"""Explains an incorrect value to the learner, with a message and, for arrays, a diff and a plot."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from grader.judge.comparison import Difference, find_difference, pair_parts
from grader.judge.plots import build_plot, can_plot_arrays
from grader.judge.tables import Axis, find_mismatched_axis, format_label, format_labels, get_levels
from grader.judge.tolerance import Tolerance
from grader.models.elementwise import get_magnitude, to_inexact
from grader.models.results import CaseDetail, Diff, DiffRow
from grader.models.value_formatting import format_value_with_tuples
from grader.models.values import (
    ItemSequence,
    NumericArray,
    Table,
    TextScalar,
    Value,
    describe_value_type,
    get_item,
    get_sequence_length,
    is_set,
    split_sequence,
    to_json,
)
from grader.utils.text import (
    count_distinguishing_digits,
    escape_to_one_line,
    format_count,
    format_number,
    join_with_and,
    truncate_text,
)

_MAX_DIFF_ROWS = 6
_DIFF_CONTEXT_ROWS = 2
_MAX_LISTED_LABELS = 6
_STRING_CONTEXT_LENGTH = 20
_DEFAULT_DIGITS = 6
_MAX_CELL_LENGTH = 40


def explain_difference(
    difference: Difference, mismatch_indices: Sequence[int], decimals: int | None, *, in_script: bool = False
) -> CaseDetail:
    """Returns the message for `difference` and, if elements or cells differ, a diff and possibly a plot.

    `mismatch_indices` is the result of `get_mismatch_indices`. Expected elements are rounded to `decimals`.
    `in_script` is whether a script recorded the value, as opposed to the default call returning it.
    """
    expected, actual = difference.expected, difference.actual
    if difference.kind == "cells" and isinstance(expected, Table) and isinstance(actual, Table):
        return _TableDiffFormatter(difference.path, expected, actual, decimals).explain_mismatches(mismatch_indices)
    if difference.kind != "elements":
        return {"message": _describe_structural_difference(difference, in_script)}
    assert isinstance(expected, NumericArray) and isinstance(actual, NumericArray)
    return _ArrayDiffFormatter(difference.path, expected, actual, decimals).explain_mismatches(mismatch_indices)


def describe_incorrect_parts(expected: Value, actual: Value, tolerance: Tolerance) -> str:
    """For a tuple or a dict, returns text to append to a message that lists its incorrect and correct parts."""
    is_tuple = isinstance(expected, ItemSequence) and expected.container == "tuple"
    parts = pair_parts(expected, actual) if is_tuple or isinstance(expected, dict) else None
    if not parts or len(parts) < 2:
        return ""
    differences = {
        f"[{truncate_text(label, 60)}]": find_difference(expected_part, actual_part, tolerance)
        for label, expected_part, actual_part in parts
    }
    incorrect_paths = [path for path, difference in differences.items() if difference]
    correct_paths = [path for path, difference in differences.items() if not difference]
    if not correct_paths:
        return " Every part is wrong."
    return f" Wrong: {_format_label_list(incorrect_paths)}. Right: {_format_label_list(correct_paths)}."


def _describe_structural_difference(difference: Difference, in_script: bool) -> str:
    """Returns the message for a difference of any kind except "elements" and "cells"."""
    expected, actual = difference.expected, difference.actual
    noun = "value" if in_script else "result"
    subject = f"{noun}{difference.path}" if difference.path else f"the {noun}"
    if difference.kind == "members":
        return f"Wrong members: {subject} {_describe_set_difference(expected, actual)}."
    if difference.kind == "labels" and isinstance(expected, Table) and isinstance(actual, Table):
        axis = find_mismatched_axis(expected, actual) or "row"
        return f"Wrong {axis} labels: {subject} {_describe_label_difference(expected, actual, axis)}."
    if difference.kind == "text" and isinstance(expected, TextScalar) and isinstance(actual, TextScalar):
        expected_text, actual_text = _format_cell_pair(expected, actual)
        return f"Wrong {expected.type_name}: {subject} should be {expected_text}, but it is {actual_text}."
    if actual is None and not difference.path:
        if in_script:
            return f"It is None, and should be {_describe_expected_type(expected)}. Is a `return` missing?"
        return "Your function returned None. Does every path end in a `return`?"
    if isinstance(expected, dict) and isinstance(actual, dict):
        missing_keys = [f"lacks the key {label}" for label in expected if label not in actual]
        extra_keys = [f"has the extra key {truncate_text(label, 40)}" for label in actual if label not in expected]
        return f"Wrong keys: {subject} {' and '.join(missing_keys[:2] + extra_keys[:2])}."
    if isinstance(expected, str) and isinstance(actual, str):
        index = _get_common_prefix_length(expected, actual)
        context = slice(max(0, index - _STRING_CONTEXT_LENGTH), index + _STRING_CONTEXT_LENGTH)
        return f"Expected {expected[context]!r}, got {actual[context]!r}: {subject} differs from character {index}."
    expected_type, actual_type = _describe_expected_type(expected), describe_value_type(actual)
    return f"Wrong {difference.kind}: {subject} should be {expected_type}, but it is {actual_type}."


def _describe_label_difference(expected: Table, actual: Table, axis: Axis) -> str:
    """Returns a predicate such as "lacks the column 'a', and has the extra column 'b'"."""
    expected_level_count, actual_level_count = len(get_levels(expected, axis)), len(get_levels(actual, axis))
    if expected_level_count != actual_level_count:
        return f"should have {format_count(expected_level_count, 'level')} of them, but has {actual_level_count}"
    expected_labels, actual_labels = format_labels(expected, axis), format_labels(actual, axis)
    expected_counts, actual_counts = Counter(expected_labels), Counter(actual_labels)
    clauses = []
    for verb, labels in (
        ("lacks the", expected_counts - actual_counts),
        ("has the extra", actual_counts - expected_counts),
    ):
        if texts := [truncate_text(label, _MAX_CELL_LENGTH) for label in labels]:
            clauses.append(f"{verb} {axis}{'s' if len(texts) > 1 else ''} {_format_label_list(texts)}")
    if clauses:
        return ", and ".join(clauses)
    position = _get_common_prefix_length(expected_labels, actual_labels)
    expected_label, actual_label = (
        truncate_text(labels[position], _MAX_CELL_LENGTH) for labels in (expected_labels, actual_labels)
    )
    return f"has them in another order, with {actual_label} at position {position} in place of {expected_label}"


def _format_cell_pair(expected: Value, actual: Value) -> tuple[str, str]:
    """Returns both as text. Long text is cut to the part where they differ, and equal text gets each one's type."""
    texts = [repr(cell) if isinstance(cell, str) else format_value_with_tuples(cell) for cell in (expected, actual)]
    if texts[0] == texts[1] and expected != actual:
        texts = [f"{texts[0]} ({describe_value_type(cell)})" for cell in (expected, actual)]
    start = _get_common_prefix_length(texts[0], texts[1]) - _STRING_CONTEXT_LENGTH
    if start > 0 and texts[0] != texts[1] and max(map(len, texts)) > _MAX_CELL_LENGTH:
        texts = [f"…{text[start:]}" for text in texts]
    return truncate_text(texts[0], _MAX_CELL_LENGTH), truncate_text(texts[1], _MAX_CELL_LENGTH)


def _get_common_prefix_length(first: Sequence[str], second: Sequence[str]) -> int:
    for index, (first_item, second_item) in enumerate(zip(first, second, strict=False)):
        if first_item != second_item:
            return index
    return min(len(first), len(second))


def _describe_set_difference(expected: Value, actual: Value) -> str:
    """Returns a predicate such as "lacks 1 and 2, and has the extra 3"."""
    clauses = []
    if missing_members := _format_members_absent_from(expected, actual):
        clauses.append(f"lacks {_format_label_list(missing_members)}")
    if extra_members := _format_members_absent_from(actual, expected):
        clauses.append(f"has the extra {_format_label_list(extra_members)}")
    return ", and ".join(clauses) or "is not the right set"


def _format_members_absent_from(members: Value, other_members: Value) -> list[str]:
    """Returns the text of each member of the set `members` that the set `other_members` lacks."""
    texts = dict.fromkeys(repr(to_json(member)) for member in split_sequence(members))
    other_texts = {repr(to_json(member)) for member in split_sequence(other_members)}
    return [truncate_text(escape_to_one_line(text), 40) for text in texts if text not in other_texts]


def _describe_expected_type(expected: Value) -> str:
    """Describes `expected` without naming its container, because the reference's container is not required."""
    if isinstance(expected, Table):  # Its labels are compared, so here it is required.
        return describe_value_type(expected)
    if isinstance(expected, NumericArray) and len(expected.shape) > 1:
        return f"of shape {expected.shape}"
    length = get_sequence_length(expected)
    if length is not None and not is_set(expected):
        return f"a sequence of length {length:,}"
    return describe_value_type(expected)


def _format_label_list(labels: Sequence[str]) -> str:
    """Joins `labels` as in "a, b and c". A long list ends with the number of labels that are omitted."""
    omitted_count = len(labels) - _MAX_LISTED_LABELS
    if omitted_count > 1:
        labels = [*labels[:_MAX_LISTED_LABELS], f"{omitted_count:,} more"]
    return join_with_and(labels)


def _format_element(element: Any, array: NumericArray, digits: int) -> str:
    return str(bool(element)) if array.kind == "bool" else format_number(element, digits)


def _build_diff(
    path: str, entry_count: int, mismatch_indices: Sequence[int], build_row: Callable[[int, bool], DiffRow]
) -> Diff:
    """Returns the entries around the first mismatch. `build_row` takes a flat index, and whether it is a mismatch."""
    start = max(0, min(mismatch_indices[0] - _DIFF_CONTEXT_ROWS, entry_count - _MAX_DIFF_ROWS))
    end = min(entry_count, start + _MAX_DIFF_ROWS)
    first_mismatches = set(mismatch_indices[:_MAX_DIFF_ROWS])
    rows = [build_row(index, index in first_mismatches) for index in range(start, end)]
    return {"part": path, "rows": rows, "before": start, "after": entry_count - end}


def _format_mismatch_count(mismatch_count: int, entry_count: int) -> str:
    """Returns a sentence with a leading space, or an empty string if there is only one entry."""
    verb = "differ" if mismatch_count > 1 else "differs"
    return f" {mismatch_count:,} of {entry_count:,} entries {verb}." if entry_count > 1 else ""


class _TableDiffFormatter:
    """Formats the differences between the cells of two tables with equal labels. Every `index` is column-major."""

    def __init__(self, path: str, expected: Table, actual: Table, decimals: int | None) -> None:
        self._path = path
        self._expected = expected
        self._actual = actual
        self._decimals = decimals

    def explain_mismatches(self, mismatch_indices: Sequence[int]) -> CaseDetail:
        table = self._expected
        cell_count = table.row_count * len(table.items)
        diff = _build_diff(self._path, cell_count, mismatch_indices, self._build_diff_row)
        first_row = diff["rows"][mismatch_indices[0] - diff["before"]]
        location = self._describe_location(mismatch_indices[0])
        message = f"First wrong at {location}: expected {first_row['expected']}, got {first_row['got']}."
        message += _format_mismatch_count(len(mismatch_indices), cell_count)
        positions = dict.fromkeys(index // table.row_count for index in mismatch_indices)
        if len(positions) > 1:
            labels = [self._format_label("column", position) for position in positions]
            message += f" They are in the columns {_format_label_list(labels)}."
        return {"message": message, "diff": diff}

    def _format_label(self, axis: Axis, position: int) -> str:
        return truncate_text(format_label(self._expected, axis, position), _MAX_CELL_LENGTH)

    def _get_positions(self, index: int) -> dict[Axis, int]:
        column, row = divmod(index, self._expected.row_count)
        return {"row": row} if self._expected.container == "Series" else {"row": row, "column": column}

    def _describe_location(self, index: int) -> str:
        """Returns text such as "row 'ada', column 'score'". A label that is not unique gets its position."""
        parts = []
        for axis, position in self._get_positions(index).items():
            labels = format_labels(self._expected, axis)
            position_note = f" (position {position})" if labels.count(labels[position]) > 1 else ""
            parts.append(f"{axis} {self._format_label(axis, position)}{position_note}")
        return ", ".join(parts) + (f" of {self._path}" if self._path else "")

    def _build_diff_row(self, index: int, is_mismatch: bool) -> DiffRow:
        column, row = divmod(index, self._expected.row_count)
        expected, actual = (get_item(table.items[column], row) for table in (self._expected, self._actual))
        if (
            isinstance(expected, NumericArray)
            and isinstance(actual, NumericArray)
            and expected.shape == actual.shape == ()
        ):
            formatter = _ArrayDiffFormatter("", expected, actual, self._decimals)
            expected_text, actual_text = formatter.format_element_pair(0, is_mismatch=is_mismatch)
        else:
            expected_text, actual_text = _format_cell_pair(expected, actual)
        labels = ", ".join(self._format_label(axis, position) for axis, position in self._get_positions(index).items())
        return {"index": f"{self._path}[{labels}]", "expected": expected_text, "got": actual_text, "wrong": is_mismatch}


class _ArrayDiffFormatter:
    """Formats the differences between the elements of two arrays of one shape. Every `index` is a flat index."""

    def __init__(self, path: str, expected: NumericArray, actual: NumericArray, decimals: int | None) -> None:
        self._path = path
        self._expected = expected
        self._actual = actual
        self._decimals = decimals

    def explain_mismatches(self, mismatch_indices: Sequence[int]) -> CaseDetail:
        """Returns the message, the diff around the first mismatch and, for a long vector, the plot."""
        message = self._describe_first_mismatch(mismatch_indices[0])
        element_count = len(self._actual.data)
        message += _format_mismatch_count(len(mismatch_indices), element_count)
        diff = _build_diff(self._path, element_count, mismatch_indices, self._build_diff_row)
        detail: CaseDetail = {"message": message, "diff": diff}
        if can_plot_arrays(self._expected, self._actual):
            detail["plot"] = build_plot(self._expected, self._actual, mismatch_indices)
        return detail

    def _describe_first_mismatch(self, index: int) -> str:
        expected_text, actual_text = self.format_element_pair(index, is_mismatch=True)
        subscripts = self._format_subscripts(index)
        location = f" at {subscripts}" if subscripts else ""
        if actual_text == "nan":
            return f"The result is NaN{location}; expected {expected_text}. Look for 0/0, 0 × inf or inf − inf."
        error = self._get_absolute_error(index)
        error_note = f" (off by {error:.3g})" if 0 < error < math.inf and self._expected.kind != "bool" else ""
        prefix = f"First wrong{location}: expected" if location else "Expected"
        return f"{prefix} {expected_text}, got {actual_text}{error_note}."

    def _build_diff_row(self, index: int, is_mismatch: bool) -> DiffRow:
        expected_text, actual_text = self.format_element_pair(index, is_mismatch=is_mismatch)
        subscripts = self._format_subscripts(index)
        return {"index": subscripts, "expected": expected_text, "got": actual_text, "wrong": is_mismatch}

    def _get_rounded_expected_element(self, index: int) -> Any:
        element = self._expected.data[index]
        return element if self._decimals is None or isinstance(element, complex) else round(element, self._decimals)

    def _get_absolute_error(self, index: int) -> Any:
        expected, actual = self._get_rounded_expected_element(index), self._actual.data[index]
        if isinstance(expected, int) and isinstance(actual, int):
            return to_inexact(abs(expected - actual))  # Large integers must be subtracted before they are rounded.
        return get_magnitude(to_inexact(expected) - to_inexact(actual))

    def _format_subscripts(self, index: int) -> str:
        """Returns the path to an element, such as "['weights'][2][0]"."""
        if len(self._actual.shape) == 1:
            return f"{self._path}[{index}]"
        subscripts = []
        for axis_length in reversed(self._actual.shape):
            index, axis_index = divmod(index, axis_length)
            subscripts.append(f"[{axis_index}]")
        return self._path + "".join(reversed(subscripts))

    def format_element_pair(self, index: int, *, is_mismatch: bool) -> tuple[str, str]:
        """Returns the expected and the actual element as text. A mismatch gets enough digits to be visible."""
        expected, actual = self._get_rounded_expected_element(index), self._actual.data[index]
        expected_text = _format_element(expected, self._expected, _DEFAULT_DIGITS)
        actual_text = _format_element(actual, self._actual, _DEFAULT_DIGITS)
        if is_mismatch and (expected_text == actual_text or self._expected.kind != self._actual.kind):
            digits = count_distinguishing_digits(expected, actual)
            return _format_element(expected, self._expected, digits), _format_element(actual, self._actual, digits)
        return expected_text, actual_text
