"""The binary format of a value. The encoder runs in the sandbox, and the decoder treats its input as untrusted.

A value is a tag byte followed by a body. Numbers are little-endian.

    N   None
    S   length, text                 a string
    O   length, text                 the description of an `OpaqueValue`
    I   length, text                 an integer of 64 bits or more, in hexadecimal
    A   container, type code, rank, dimensions, elements
    T   dtype, then a value A        an array of a narrow dtype, with its elements widened
    M   a value A, then flags        floats mixed with integers: one byte for each element, 1 for an integer
    L   container, count, values     any other sequence or set
    D   count, then a label (a value S) and a value for each key
    X   type, length, text           a `TextScalar`, such as a timestamp
    P   container, three counts, then the values name, dtype and labels for each level of the rows and of the columns,
        and the values dtype and cells for each column. It is a `Table`: a pandas Series or DataFrame.
    R   a capture point, a length and a value for each item of a `Trace`. It is never nested.

Published answer keys contain these bytes, so the meaning of a tag or a code must never change.
"""

from grader.models.codec.constants import OPAQUE_TAG
from grader.models.codec.decoder import MalformedValueError, split_trace, unpack_value
from grader.models.codec.encoder import pack_trace, pack_value
from grader.models.values import Value

__all__ = [
    "OPAQUE_TAG",
    "MalformedValueError",
    "from_python",
    "pack_trace",
    "pack_value",
    "split_trace",
    "unpack_value",
]


def from_python(data: object) -> Value:
    """Converts trusted Python `data`, such as a case's written `expected`, to a `Value`."""
    return unpack_value(pack_value(data))
