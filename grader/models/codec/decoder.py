"""Decodes the binary format that `grader.models.codec` describes. The input is untrusted.

Each `_read_*` function starts at `offset` in `data`, and returns what it read and the offset just after it.
"""

import math
import struct
from array import array
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from grader.models.codec.constants import (
    ARRAY_TAG,
    BIG_INTEGER_TAG,
    CONTAINERS,
    DICT_TAG,
    FLOAT64,
    FLOAT_HEADER,
    INT64,
    INTEGER_HEADER,
    MAX_DEPTH,
    MAX_INTEGER_BITS,
    MIXED_ARRAY_TAG,
    NARROW_ARRAY_TAG,
    NARROW_DTYPES,
    NONE_TAG,
    OPAQUE_TAG,
    SEQUENCE_TAG,
    STRING_TAG,
    TABLE_HEADER,
    TABLE_TAG,
    TEXT_SCALAR_TAG,
    TRACE_ITEM_HEADER,
    TRACE_TAG,
    UINT32,
)
from grader.models.values import (
    TEXT_SCALAR_TYPES,
    ItemSequence,
    Level,
    NumberKind,
    NumericArray,
    OpaqueValue,
    Table,
    TextScalar,
    Trace,
    Value,
    get_sequence_length,
    stack_rows,
)
from grader.utils.text import escape_to_one_line, truncate_text

_MAX_EMPTY_ROWS = 1000
_MAX_HEX_INTEGER_LENGTH = MAX_INTEGER_BITS // 4 + 4

# By an array's type code: the kind of its elements, the `array` typecode that stores them, and the bytes of each.
_ELEMENT_LAYOUTS: dict[int, tuple[NumberKind, str, int]] = {
    ord("B"): ("bool", "B", 1),
    ord("q"): ("int", "q", 8),
    ord("d"): ("float", "d", 8),
    ord("D"): ("complex", "d", 16),
}
_SHAPE_STRUCTS_BY_RANK = [struct.Struct(f"<{rank}I") for rank in range(MAX_DEPTH + 1)]


class MalformedValueError(ValueError):
    """The bytes are not a valid encoding of a value."""


def unpack_value(data: bytes, *, exact: bool = False) -> Value:
    """Decodes `data`, in time and memory proportional to its length, whatever sizes it declares.

    Unless `exact` is set, a list of equally shaped rows becomes one array, and integers among floats become floats.
    Raises `MalformedValueError` if `data` is invalid.
    """
    try:
        if not data.startswith(TRACE_TAG):
            return _decode_single_value(data, exact)
        capture_points = []
        items = []
        for capture_point, packed in split_trace(data):
            capture_points.append(capture_point)
            items.append(_decode_single_value(packed, exact))
    except (struct.error, LookupError, ValueError) as error:
        raise MalformedValueError(str(error)) from None
    return Trace(tuple(capture_points), tuple(items))


def split_trace(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields the capture point and the packed value of each item in the packed trace `data`."""
    offset = len(TRACE_TAG)
    while offset < len(data):
        capture_point, length = TRACE_ITEM_HEADER.unpack_from(data, offset)
        start = offset + TRACE_ITEM_HEADER.size
        offset = start + length
        yield capture_point, data[start:offset]


def _decode_single_value(data: bytes, exact: bool) -> Value:
    """Decodes one value that must occupy all of `data`."""
    value, end = _read_value(data, 0, 0, exact)
    if end != len(data):
        raise ValueError("wrong length")
    return value


def _read_value(data: bytes, offset: int, depth: int, exact: bool) -> tuple[Value, int]:
    if depth > MAX_DEPTH:
        raise ValueError("nested too deeply")
    # A fast path for single numbers: a header of 4 bytes, and a number of 8.
    header = data[offset : offset + 4]
    if header == FLOAT_HEADER:
        return NumericArray((), FLOAT64.unpack_from(data, offset + 4), "float", "scalar"), offset + 12
    if header == INTEGER_HEADER:
        return NumericArray((), INT64.unpack_from(data, offset + 4), "int", "scalar"), offset + 12

    tag = header[:1]
    offset += 1
    if tag == ARRAY_TAG:
        return _read_array(data, offset)
    if tag == SEQUENCE_TAG:
        return _read_sequence(data, offset, depth, exact)
    if tag == STRING_TAG:
        return _read_text(data, offset)
    if tag == NARROW_ARRAY_TAG:
        return _read_array(data, offset + 1 + len(ARRAY_TAG), dtype=NARROW_DTYPES[data[offset]])
    if tag == MIXED_ARRAY_TAG:
        return _read_mixed_array(data, offset + len(ARRAY_TAG), exact)
    if tag == NONE_TAG:
        return None, offset
    if tag == DICT_TAG:
        return _read_dict(data, offset, depth, exact)
    if tag == TABLE_TAG:
        return _read_table(data, offset, depth, exact)
    if tag == TEXT_SCALAR_TAG:
        text, end = _read_text(data, offset + 1)
        return TextScalar(TEXT_SCALAR_TYPES[data[offset]], truncate_text(escape_to_one_line(text), 200)), end
    text, end = _read_text(data, offset)
    if tag == OPAQUE_TAG:
        return OpaqueValue(truncate_text(escape_to_one_line(text), 200)), end
    if tag == BIG_INTEGER_TAG and len(text) <= _MAX_HEX_INTEGER_LENGTH:
        return NumericArray((), (int(text, 16),), "int", "scalar"), end
    raise ValueError("unknown tag")


def _read_text(data: bytes, offset: int) -> tuple[str, int]:
    (length,) = UINT32.unpack_from(data, offset)
    start = offset + 4
    end = start + length
    return data[start:end].decode(), end


def _read_sequence(data: bytes, offset: int, depth: int, exact: bool) -> tuple[Value, int]:
    container = CONTAINERS[data[offset]]
    (item_count,) = UINT32.unpack_from(data, offset + 1)
    offset += 5
    items = []
    for _ in range(item_count):
        item, offset = _read_value(data, offset, depth + 1, exact)
        items.append(item)
    sequence = ItemSequence(tuple(items), "list" if container == "scalar" else container)
    # The items of a tuple keep their own kinds and scales, even in a list of tuples.
    if exact or container == "tuple":
        return sequence, offset
    if set(map(type, items)) <= {NumericArray}:
        return stack_rows(sequence), offset
    return sequence, offset


def _read_dict(data: bytes, offset: int, depth: int, exact: bool) -> tuple[dict[str, Value], int]:
    (key_count,) = UINT32.unpack_from(data, offset)
    offset += 4
    values_by_label = {}
    for _ in range(key_count):
        label, offset = _read_text(data, offset + 1)  # After the label's tag.
        value, offset = _read_value(data, offset, depth + 1, exact)
        values_by_label[escape_to_one_line(label)] = value
    return values_by_label, offset


def _read_table(data: bytes, offset: int, depth: int, exact: bool) -> tuple[Table, int]:
    container_code, row_level_count, column_level_count, column_count = TABLE_HEADER.unpack_from(data, offset)
    offset += TABLE_HEADER.size
    level_value_count = len(Level._fields) * (row_level_count + column_level_count)
    values = []
    for _ in range(level_value_count + 2 * column_count):
        value, offset = _read_value(data, offset, depth + 1, exact)
        values.append(value)
    levels = tuple(map(Level._make, batched(values[:level_value_count], len(Level._fields), strict=True)))
    table = Table(
        items=tuple(values[level_value_count + 1 :: 2]),
        container=CONTAINERS[container_code],
        dtypes=tuple(values[level_value_count::2]),
        row_levels=levels[:row_level_count],
        column_levels=levels[row_level_count:],
    )
    is_valid = (
        (table.container == "DataFrame" or (table.container == "Series" and column_count == 1))
        and table.column_levels
        and all(map(_is_dtype, [*table.dtypes, *(level.dtype for level in levels)]))
        and all(_is_vector(level.labels, column_count) for level in table.column_levels)
        and all(_is_vector(level.labels, table.row_count) for level in table.row_levels)
        and all(_is_vector(column, table.row_count) for column in table.items)
    )
    if not (is_valid and table.row_levels):
        raise ValueError("not a table")
    return table, offset


def _is_dtype(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, ItemSequence) and len(value.items) == 2)


def _is_vector(value: Value, length: int) -> bool:
    return isinstance(value, NumericArray | ItemSequence) and get_sequence_length(value) == length


def _read_array(data: bytes, offset: int, dtype: str = "") -> tuple[NumericArray, int]:
    container = CONTAINERS[data[offset]]
    kind, typecode, element_bytes = _ELEMENT_LAYOUTS[data[offset + 1]]
    rank = data[offset + 2]
    shape = _SHAPE_STRUCTS_BY_RANK[rank].unpack_from(data, offset + 3)
    start = offset + 3 + 4 * rank
    end = start + math.prod(shape) * element_bytes
    if end > len(data):
        raise ValueError("array too large")
    # An array with no elements takes no bytes, but could declare any number of empty rows.
    if end == start and math.prod(filter(None, shape)) > _MAX_EMPTY_ROWS:
        raise ValueError("too many empty rows")

    numbers = array(typecode)
    numbers.frombytes(memoryview(data)[start:end])
    elements: Sequence[Any] = numbers
    if kind == "complex":
        elements = tuple(map(complex, numbers[::2], numbers[1::2], strict=False))
    if not rank and container != "tensor":
        container = "scalar"
    return NumericArray(shape, elements, kind, container, dtype), end


def _read_mixed_array(data: bytes, offset: int, exact: bool) -> tuple[NumericArray, int]:
    """Reads an array of floats and its flags. If `exact` is set, each flagged element becomes an integer again."""
    floats, flags_start = _read_array(data, offset)
    end = flags_start + len(floats.data)
    if floats.kind != "float" or end > len(data):
        raise ValueError("not a mixed array")
    if not exact:
        return floats, end
    elements = [
        int(element) if is_flagged and element.is_integer() else element
        for element, is_flagged in zip(floats.data, data[flags_start:end], strict=True)
    ]
    return floats._replace(data=elements), end
