"""The tags, codes and limits that the encoder and the decoder share. Tags and table orders are stored: keep them."""

import struct

from grader.models.values import PANDAS_CONTAINERS, Container

MAX_DEPTH = 32
MAX_INTEGER_BITS = 14_000  # Python refuses to print an integer that is much longer than this.

NONE_TAG = b"N"
STRING_TAG = b"S"
OPAQUE_TAG = b"O"
BIG_INTEGER_TAG = b"I"
ARRAY_TAG = b"A"
NARROW_ARRAY_TAG = b"T"
MIXED_ARRAY_TAG = b"M"
SEQUENCE_TAG = b"L"
DICT_TAG = b"D"
TRACE_TAG = b"R"
TABLE_TAG = b"P"
TEXT_SCALAR_TAG = b"X"

# A container or a dtype is encoded as its index in these tables.
CONTAINERS: tuple[Container, ...] = (
    "scalar",
    "list",
    "tuple",
    "ndarray",
    "iterator",
    "tensor",
    "set",
    *PANDAS_CONTAINERS,
)
NARROW_DTYPES = ("float32", "float16", "complex64", "int32", "int16", "int8", "uint32", "uint16", "uint8")

# The headers of the most common values, which are arrays of rank 0 in the container "scalar".
FLOAT_HEADER = ARRAY_TAG + b"\0d\0"
INTEGER_HEADER = ARRAY_TAG + b"\0q\0"

UINT32 = struct.Struct("<I")
INT64 = struct.Struct("<q")
FLOAT64 = struct.Struct("<d")
TABLE_HEADER = struct.Struct("<BIII")  # The container, and the counts of row levels, column levels and columns.
TRACE_ITEM_HEADER = struct.Struct("<II")  # The capture point, and the length of the value.
