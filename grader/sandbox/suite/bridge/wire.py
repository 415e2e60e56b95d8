"""The format of a message, which is JSON followed by binary blobs, and the limits of the bridge."""

import json
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

lazy import numpy

MAX_MESSAGE_BYTES = 2**26
MAX_HANDLES = 200_000  # That one process has exported and the peer has not released.
MAX_SHARED_VALUES = 1_000_000
MAX_CALL_DEPTH = 100  # Of requests that one process is waiting on.

# A node is None, a boolean, a number, a string, or a list that starts with one of these tags.
type Node = Any
TUPLE = "t"  # items
BYTES = "b"  # blob index
IMMUTABLE = "v"  # type name, items
NEW_SHARED = "s"  # shared id, type name, a HANDLE node if its class is a subclass, creation items, state items
SHARED = "r"  # shared id
HANDLE = "h"  # handle id, class node, the value of its built-in base, and its name in an enumeration
RETURNED = "o"  # the handle id of one of the receiver's own objects
CLASS = "c"  # handle id, and on first use the fields of a `ClassDescription`
NAMED = "n"  # the module and qualified name of a library object
WITHHELD = "x"  # the type name of an object that must not cross

REQUEST, RETURN, RAISE = range(3)

_TEXT_LENGTH = struct.Struct("<I")
_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode_json = json.JSONDecoder(parse_constant=lambda text: numpy.nan if text == "NaN" else float(text)).decode


class BridgeError(BaseException):
    """The bridge cannot continue, because of an invalid message or a limit. Its text follows "Your code ..."."""


class Message(NamedTuple):
    kind: int  # REQUEST, RETURN or RAISE.
    payload: Node  # The operation's name and arguments, its result, or its exception.
    context: list[Node]  # Pairs of a name and a value: changes of ambient state, and the solution's output.
    updates: list[Node]  # Pairs of a shared id and its new state.
    released_values: list[int]
    released_handles: list[int]


def pack_document(document: object, blobs: Sequence[bytes] = ()) -> bytes:
    text = _encode_json([document, list(map(len, blobs))]).encode()
    return b"".join([_TEXT_LENGTH.pack(len(text)), text, *blobs])


def unpack_document(data: bytes) -> tuple[Any, list[bytes]]:
    """Returns the document and the blobs of `data`. Invalid `data` raises some subclass of Exception."""
    (text_length,) = _TEXT_LENGTH.unpack_from(data)
    offset = _TEXT_LENGTH.size + text_length
    document, blob_lengths = _decode_json(data[_TEXT_LENGTH.size : offset].decode())
    blobs = []
    for length in blob_lengths:
        if not 0 <= length <= len(data) - offset:
            raise ValueError(f"a blob of {length} bytes does not fit in the message")
        blobs.append(data[offset : offset + length])
        offset += length
    return document, blobs
