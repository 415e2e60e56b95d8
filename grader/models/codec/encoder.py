"""Encodes Python objects in the binary format that `grader.models.codec` describes."""

import math
import struct
import sys
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from functools import cache
from itertools import chain, compress, islice, repeat
from numbers import Complex, Integral, Number, Real
from operator import is_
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
from grader.models.codec.pandas_objects import (
    create_text_scalar,
    describe_dtype,
    get_pandas_container,
    get_vector_values,
    is_pandas_missing_value,
)
from grader.models.values import TEXT_SCALAR_TYPES, Container, Table, TextScalar, Value, map_arrays, to_python

_UNLIMITED_BYTES = sys.maxsize - 1
_MAX_RECORD_LENGTH = 32
_MAX_EXACT_INTEGER = 2**53

_CONTAINER_CODES = {container: code for code, container in enumerate(CONTAINERS)}
_SEQUENCE_HEADERS = {container: SEQUENCE_TAG + bytes([code]) for container, code in _CONTAINER_CODES.items()}
_TYPE_CODES_BY_NUMPY_KIND = {"b": "B", "i": "q", "u": "q", "f": "d", "c": "D"}
# `NARROW_DTYPES` as in `dtype.str`, which is much faster to read than `dtype.name`.
_NARROW_DTYPE_STRINGS = ("f4", "f2", "c8", "i4", "i2", "i1", "u4", "u2", "u1")

type _Parts = Sequence[tuple[object, ...]]


class _ValueTooLargeError(Exception):
    """The value exceeds the limit on bytes, on depth or on the size of an integer."""


def pack_value(value: object, max_bytes: int = _UNLIMITED_BYTES, *, exact: bool = False) -> bytes:
    """Encodes `value`. If that needs more than `max_bytes`, it encodes a description of `value` instead.

    Integers in a list that also has floats are converted to floats, unless `exact` is set, as it is for arguments and
    for a checker's input.
    """
    encoder = _ValueEncoder(max_bytes, exact)
    try:
        encoder.write_value(value, 0)
    except _ValueTooLargeError:
        shape = getattr(value, "shape", None)
        shape_text = f" of shape {tuple(shape)}" if isinstance(shape, tuple) else ""
        return _pack_text(OPAQUE_TAG, f"an oversized {type(value).__name__}{shape_text}"[:200])
    return b"".join(encoder.chunks)


def pack_trace(items: Iterable[tuple[int, bytes]]) -> bytes:
    """Encodes a trace. Each of `items` is a capture point and the packed value that was recorded there."""
    return TRACE_TAG + b"".join(TRACE_ITEM_HEADER.pack(point, len(packed)) + packed for point, packed in items)


class _ValueEncoder:
    """Appends encoded values to `chunks`. Each method raises `_ValueTooLargeError` if a limit is exceeded."""

    def __init__(self, max_bytes: int, exact: bool) -> None:
        self.chunks: list[bytes] = []
        self._remaining_bytes = max_bytes
        self._exact = exact
        # A value can be an array or a tensor only if its package is already imported.
        self._numpy: Any = sys.modules.get("numpy")
        self._tensor_class: Any = getattr(sys.modules.get("torch"), "Tensor", None)

    def write_value(self, value: Any, depth: int) -> None:
        """Writes any object. One that cannot be compared is written as a description of its type."""
        if depth > MAX_DEPTH:
            raise _ValueTooLargeError
        if type(value) is float:  # By far the most common type, and `isinstance(value, Number)` is slow.
            self._write_bytes(FLOAT_HEADER + FLOAT64.pack(value))
        elif type(value) is int and value.bit_length() < 64:
            self._write_bytes(INTEGER_HEADER + INT64.pack(value))
        elif type(value) is Table:  # This and the next type are tuples, which `to_python` leaves in its result.
            self._write_decoded_table(value, depth)
        elif type(value) is TextScalar:
            self._write_bytes(_pack_text(TEXT_SCALAR_TAG + bytes([TEXT_SCALAR_TYPES.index(value[0])]), value.text))
        elif isinstance(value, (list, tuple)):
            self._write_sequence(value, "list" if isinstance(value, list) else "tuple", depth)
        elif self._numpy and isinstance(value, (self._numpy.ndarray, self._numpy.generic)):
            self._write_ndarray(self._numpy.asarray(value), "ndarray", depth)
        elif value is None:
            self._write_bytes(NONE_TAG)
        elif isinstance(value, str):
            self._write_bytes(_pack_text(STRING_TAG, value))
        elif isinstance(value, Number):
            self._write_number(value)
        elif self._tensor_class and isinstance(value, self._tensor_class):
            self._write_tensor(value, depth)
        elif isinstance(value, Mapping):
            self._write_mapping(value, depth)
        elif isinstance(value, Set):
            members = sorted(islice(value, self._remaining_bytes + 1), key=_get_member_sort_key)
            self._write_items(members, "set", depth)
        elif isinstance(value, (deque, range, array, ValuesView, Iterator)):
            items = list(islice(value, self._remaining_bytes + 1))
            self._write_sequence(items, "iterator" if isinstance(value, Iterator) else "list", depth)
        elif pandas_container := get_pandas_container(value):
            self._write_pandas_object(value, pandas_container, depth)
        elif is_pandas_missing_value(value):
            self.write_value(math.nan, depth)
        elif text_scalar := create_text_scalar(value):
            self.write_value(text_scalar, depth)
        else:
            self._write_bytes(_pack_text(OPAQUE_TAG, f"an object of type {type(value).__name__}"))

    def _write_bytes(self, chunk: bytes) -> None:
        self._remaining_bytes -= len(chunk)
        if self._remaining_bytes < 0:
            raise _ValueTooLargeError
        self.chunks.append(chunk)

    def _write_mapping(self, mapping: Mapping[Any, Any], depth: int) -> None:
        """Writes each value with the `repr` of its key as a label. A key whose `repr` is an address is unsupported."""
        labels = [repr(self._normalize_key(key)) for key in islice(mapping, self._remaining_bytes + 1)]
        if any(label.startswith("<") and " at 0x" in label for label in labels):
            self._write_bytes(_pack_text(OPAQUE_TAG, "a dict whose keys are objects"))
            return
        self._write_bytes(DICT_TAG + UINT32.pack(len(labels)))
        for label, value in zip(labels, mapping.values(), strict=False):
            self._write_bytes(_pack_text(STRING_TAG, label))
            self.write_value(value, depth + 1)

    def _normalize_key(self, key: Any) -> Any:
        """Converts a dict key so that keys that are equal in Python have the same `repr`."""
        if type(key) in (str, int):
            return key
        if isinstance(key, tuple):
            return tuple(map(self._normalize_key, key))
        if isinstance(key, frozenset):
            return tuple(map(self._normalize_key, sorted(key, key=_get_member_sort_key)))
        if self._numpy and isinstance(key, self._numpy.generic):
            key = key.item()
        if isinstance(key, float) and key.is_integer() and not self._exact:
            return int(key)
        return key

    def _write_number(self, number: Any) -> None:
        """Writes a number that `write_value` has no fast path for."""
        if isinstance(number, Integral):
            self._write_integer(number)
        elif isinstance(number, Complex) and not isinstance(number, Real):
            self._write_array("scalar", "D", (), struct.pack("<dd", number.real, number.imag))
        else:
            self._write_array("scalar", "d", (), FLOAT64.pack(number))

    def _write_integer(self, integer: Any) -> None:
        bit_length = int(integer).bit_length()
        if bit_length > MAX_INTEGER_BITS:
            raise _ValueTooLargeError
        if bit_length > 63:
            self._write_bytes(_pack_text(BIG_INTEGER_TAG, hex(integer)))
        else:
            type_code = "B" if isinstance(integer, bool) else "q"
            self._write_array("scalar", type_code, (), struct.pack(f"<{type_code}", integer))

    def _write_sequence(self, items: Sequence[Any], container: Container, depth: int) -> None:
        """Writes `items` as one numeric array if possible, and otherwise one by one."""
        if len(items) > self._remaining_bytes:
            raise _ValueTooLargeError
        # A short tuple may hold several separate results, so its integers must not be converted to floats.
        is_record = container == "tuple" and len(items) <= _MAX_RECORD_LENGTH
        if is_record or not self._try_write_as_array(items, container, depth):
            self._write_items(items, container, depth)

    def _try_write_as_array(self, items: Sequence[Any], container: Container, depth: int) -> bool:
        """Writes `items` as an array if they are all numbers, or equally shaped lists of them. Else returns False."""
        shape = [len(items)]
        first_row = items
        while container == "list" and first_row and type(first_row[0]) is list:
            if depth + len(shape) >= MAX_DEPTH:  # As for a list that contains itself.
                return False
            first_row = first_row[0]
            shape.append(len(first_row))
        if math.prod(shape) > self._remaining_bytes:
            return False

        elements = items
        for width in shape[1:]:
            if not width or set(map(type, elements)) != {list} or set(map(len, elements)) != {width}:
                return False
            elements = list(chain.from_iterable(elements))

        element_types = set(map(type, elements))
        type_code = _choose_type_code(element_types, self._exact)
        integer_flags = b""
        if not type_code:
            if element_types != {int, float}:
                return False
            type_code = "d"
            integer_flags = bytes(map(is_, map(type, elements), repeat(int)))
            if max(map(abs, compress(elements, integer_flags))) > _MAX_EXACT_INTEGER:
                return False
        try:
            packed_elements = struct.Struct(f"<{len(elements)}{type_code}").pack(*elements)
        except struct.error, OverflowError:  # An integer is too large for the type code.
            return False
        if integer_flags:
            self._write_bytes(MIXED_ARRAY_TAG)
        self._write_array(container, type_code, shape, packed_elements + integer_flags)
        return True

    def _write_items(self, items: Sequence[Any], container: Container, depth: int) -> None:
        """Writes each of `items` as a separate value."""
        self._write_bytes(_SEQUENCE_HEADERS[container] + UINT32.pack(len(items)))
        for item in items:
            self.write_value(item, depth + 1)

    def _write_tensor(self, tensor: Any, depth: int) -> None:
        if tensor.numel() > self._remaining_bytes:
            raise _ValueTooLargeError
        tensor = tensor.detach().to_dense()
        if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16.
            tensor = tensor.float()
        self._write_ndarray(tensor.numpy(force=True), "tensor", depth)

    def _write_pandas_object(self, pandas_object: Any, container: Container, depth: int) -> None:
        """Writes a Series or a DataFrame with its labels if they fit, and otherwise writes only the values."""
        if max(pandas_object.size, *pandas_object.shape) > self._remaining_bytes:
            raise _ValueTooLargeError
        if container in ("Series", "DataFrame"):
            chunk_count, remaining_bytes = len(self.chunks), self._remaining_bytes
            try:
                self._write_labelled_object(pandas_object, container, depth)
                return
            except _ValueTooLargeError:  # It may still be correct, if a plain array is expected.
                del self.chunks[chunk_count:]
                self._remaining_bytes = remaining_bytes
        values = pandas_object.to_numpy() if container == "DataFrame" else get_vector_values(pandas_object)
        write = self._write_sequence if isinstance(values, list) else self._write_ndarray
        write(values, container, depth)

    def _write_labelled_object(self, pandas_object: Any, container: Container, depth: int) -> None:
        row_levels = _list_levels(pandas_object.index)
        column_levels: _Parts
        if container == "Series":
            column_levels, columns = [(None, "object", [pandas_object.name])], [pandas_object]
        else:
            column_levels = _list_levels(pandas_object.columns)
            columns = [column for _, column in pandas_object.items()]
        column_parts = [(describe_dtype(column.dtype), get_vector_values(column)) for column in columns]
        self._write_table(container, row_levels, column_levels, column_parts, depth)

    def _write_decoded_table(self, table: Table, depth: int) -> None:
        def to_plain_data(part: Value) -> Any:
            """Uses lists, since NumPy may not be loaded. The dtypes are stored separately."""
            return to_python(map_arrays(part, lambda numbers: numbers._replace(container="list")))

        row_levels, column_levels, columns = (
            [tuple(map(to_plain_data, parts)) for parts in group]
            for group in (table.row_levels, table.column_levels, zip(table.dtypes, table.items, strict=True))
        )
        self._write_table(table.container, row_levels, column_levels, columns, depth)

    def _write_table(
        self, container: Container, row_levels: _Parts, column_levels: _Parts, columns: _Parts, depth: int
    ) -> None:
        """Each level is a name, a dtype and labels. Each of `columns` is a dtype and cells."""
        counts = len(row_levels), len(column_levels), len(columns)
        self._write_bytes(TABLE_TAG + TABLE_HEADER.pack(_CONTAINER_CODES[container], *counts))
        for part in chain(*row_levels, *column_levels, *columns):
            self.write_value(part, depth + 1)

    def _write_ndarray(self, ndarray: Any, container: Container, depth: int) -> None:
        if max(ndarray.size, *ndarray.shape, 0) > self._remaining_bytes:
            raise _ValueTooLargeError
        dtype_string = ndarray.dtype.str[1:]
        type_code = _TYPE_CODES_BY_NUMPY_KIND.get(ndarray.dtype.kind)
        if type_code and dtype_string != "u8":  # A uint64 may not fit in an int64.
            if dtype_string in _NARROW_DTYPE_STRINGS:
                self._write_bytes(NARROW_ARRAY_TAG + bytes([_NARROW_DTYPE_STRINGS.index(dtype_string)]))
            if not ndarray.ndim and container != "tensor":
                container = "scalar"
            self._write_array(container, type_code, ndarray.shape, ndarray.astype(type_code, copy=False).tobytes())
        elif ndarray.ndim:
            self._write_sequence(ndarray.tolist(), container, depth)
        else:
            self.write_value(ndarray.item(), depth + 1)

    def _write_array(self, container: Container, type_code: str, shape: Sequence[int], packed_elements: bytes) -> None:
        """Writes an array's header, followed by `packed_elements`."""
        rank = len(shape)
        header = _get_array_header_struct(rank).pack(
            ARRAY_TAG, _CONTAINER_CODES[container], ord(type_code), rank, *shape
        )
        self._write_bytes(header)
        self._write_bytes(packed_elements)


def _list_levels(index: Any) -> _Parts:
    """Returns the name, the dtype and the labels of each level of the pandas `index`."""
    if index.nlevels == 1 and not hasattr(index, "levels"):
        levels = [index]
    else:  # `get_level_values` would take a number for the name of a level.
        levels = [column for _, column in index.to_frame(index=False, allow_duplicates=True).items()]
    named_levels = zip(index.names, levels, strict=True)
    return [(name, describe_dtype(level.dtype), get_vector_values(level)) for name, level in named_levels]


@cache
def _get_array_header_struct(rank: int) -> struct.Struct:
    return struct.Struct(f"<cBBB{rank}I")


def _pack_text(tag: bytes, text: str) -> bytes:
    encoded = str.encode(text, "utf-8", "backslashreplace")  # A subclass of `str` may override `encode`.
    return tag + UINT32.pack(len(encoded)) + encoded


def _choose_type_code(element_types: set[type], exact: bool) -> str | None:
    """Returns the `struct` code that can hold elements of all these types, or None. With `exact`, none may change."""
    if element_types <= {float}:
        return "d"
    if element_types == {bool}:
        return "B"
    if element_types == {int}:
        return "q"
    if exact:
        return None
    if all(issubclass(element_type, Integral) for element_type in element_types):
        return "q"
    if all(issubclass(element_type, Real) for element_type in element_types):
        return "d"
    return None


def _get_member_sort_key(member: Any) -> tuple[int, Any]:
    """Returns a key that sorts the members of a set deterministically, whatever their types."""
    if isinstance(member, Complex):
        return 0, (member.real, member.imag)
    if isinstance(member, tuple):
        return 1, tuple(map(_get_member_sort_key, member))
    if isinstance(member, frozenset):
        return 2, sorted(map(_get_member_sort_key, member))
    if isinstance(member, str):
        return 3, member
    return 4, repr(member)
