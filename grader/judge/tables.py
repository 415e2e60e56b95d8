"""Reads the labels and the cells of pandas Series and DataFrames, for comparing them and for naming a difference."""

import math
from typing import Literal

from grader.models.value_formatting import format_value_with_tuples
from grader.models.values import ItemSequence, Level, NumericArray, Table, Value, get_item, get_sequence_length

type Axis = Literal["row", "column"]

_MISSING_CELL = NumericArray((), (math.nan,), "float", "scalar")


def get_levels(table: Table, axis: Axis) -> tuple[Level, ...]:
    return table.row_levels if axis == "row" else table.column_levels


def format_label(table: Table, axis: Axis, position: int) -> str:
    """Returns the label at `position` on `axis` in Python syntax. Equal labels, such as 1 and 1.0, have equal text."""
    parts = [_format_label_part(get_item(level.labels, position)) for level in get_levels(table, axis)]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"


def _format_label_part(part: Value) -> str:
    if isinstance(part, str):
        return repr(part)
    if isinstance(part, NumericArray) and not part.shape and part.kind == "float":
        number = part.data[0]
        return str(int(number)) if float(number).is_integer() else f"{number:.{7 if part.dtype else 12}g}"
    if isinstance(part, ItemSequence) and part.container == "tuple":  # As a label of a MultiIndex is written.
        return f"({', '.join(map(_format_label_part, part.items))})"
    return "nan" if part is None else format_value_with_tuples(part)


def format_labels(table: Table, axis: Axis) -> list[str]:
    label_count = get_sequence_length(get_levels(table, axis)[0].labels) or 0
    return [format_label(table, axis, position) for position in range(label_count)]


def find_mismatched_axis(expected: Table, actual: Table) -> Axis | None:
    """Returns an axis on which the labels or their order differ. Names, of an axis or a Series, are not compared."""
    axes: tuple[Axis, ...] = ("column", "row") if expected.container == "DataFrame" else ("row",)
    for axis in axes:
        expected_labels = [level.labels for level in get_levels(expected, axis)]
        actual_labels = [level.labels for level in get_levels(actual, axis)]
        if expected_labels != actual_labels and format_labels(expected, axis) != format_labels(actual, axis):
            return axis
    return None


def normalize_missing_cells(column: Value) -> Value:
    """Returns `column` with NaN for each None, since pandas treats both as missing."""
    if isinstance(column, ItemSequence) and None in column.items:
        return column._replace(items=tuple(_MISSING_CELL if cell is None else cell for cell in column.items))
    return column
