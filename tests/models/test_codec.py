"""Encoding and decoding of values, including malformed input."""

import collections
import decimal
import fractions
import json
import math
import struct

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from grader.models.answer_key import pack_args, unpack_args
from grader.models.codec import MalformedValueError, from_python, pack_value, unpack_value
from grader.models.values import to_json
from tests.models.strategies import corrupted_bytes, numbers, plain_values


@given(plain_values)
def test_plain_data_round_trips(value):
    assert to_json(from_python(value)) == value


@given(plain_values | st.lists(st.lists(numbers, min_size=2, max_size=2)))
@example({(1, -math.inf, (math.nan, "nan")): [2**53 + 1, 0.5], math.inf: [[1, 0.5], [2.0, -3]]})
def test_argument_round_trips_with_exact_types(arg):
    assert repr(unpack_args(pack_args({"x": arg}))) == repr({"x": arg})


def test_array_of_empty_rows_is_abridged():
    assert to_json(from_python([[np.zeros((10, 10, 0))] * 50] * 50))["shape"] == [50, 50, 10, 10, 0]


@given(corrupted_bytes(plain_values.map(lambda value: pack_value(value, 10_000))) | st.binary(max_size=40))
def test_arbitrary_bytes_decode_or_raise_malformed_value_error(data):
    try:
        value = unpack_value(data)
    except MalformedValueError:
        return
    assert len(json.dumps(to_json(value), allow_nan=False)) < 10_000 + 200 * len(data)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([np.float32(0.5), np.int8(2), 1], [0.5, 2, 1]),
        (np.ma.array([[1, 2]]), [[1, 2]]),
        (np.array([1, 2], dtype=object), [1, 2]),
        (np.array([2**63], dtype=np.uint64), [2**63]),
        (np.arange(6.0).reshape(2, 3).T, [[0, 3], [1, 4], [2, 5]]),
        (np.array([1.5], dtype=">f4"), [1.5]),
        (np.array([0.5], dtype=np.longdouble), [0.5]),
        (np.array(["a"]), ["a"]),
        (np.array(3.0), 3),
        (collections.deque([1, 2]), [1, 2]),
        ([fractions.Fraction(1, 2), decimal.Decimal("0.25")], [0.5, 0.25]),
        ({np.int64(1): 10**30}, {"1": 10**30}),
        (1j, "0+1j"),
        (b"", "<an object of type bytes>"),
        ({2, 1}, {"{set}": [1, 2]}),
    ],
)
def test_numeric_types_and_containers_are_converted(value, expected):
    assert to_json(from_python(value)) == expected


def test_unbounded_value_is_replaced_by_description():
    recursive_list = []
    recursive_list.append(recursive_list)
    for value in (recursive_list, iter(int, 1), np.zeros((10**9, 0)), np.broadcast_to(0.0, (10**5, 10**5))):
        assert "oversized" in unpack_value(pack_value(value, 1000)).description


@pytest.mark.parametrize(
    "data",
    [
        b"A\3d\2" + struct.pack("<II", 2**32 - 1, 2**32 - 1),
        b"A\3d\2" + struct.pack("<II", 2**32 - 1, 0),
        b"L\1" + struct.pack("<I", 2**32 - 1),
        b"L\1\1\0\0\0" * 5000 + b"N",
        b"A\3O\0" + bytes(8),
    ],
    ids=["huge", "empty rows", "long", "deep", "objects"],
)
def test_declared_sizes_are_validated_before_allocation(data):
    with pytest.raises(MalformedValueError):
        unpack_value(data)


def test_self_referential_list_is_replaced_by_description():
    rows = []
    rows += [rows] * 5
    assert unpack_value(pack_value(rows, 2**40)).description == "an oversized list"
