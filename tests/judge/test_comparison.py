"""Comparison of values, and the messages that explain a difference."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.judge.comparison import find_difference, get_mismatch_indices
from grader.judge.difference_messages import explain_difference
from grader.judge.tolerance import Tolerance, all_close, find_mismatch_indices
from grader.models.codec import from_python

TOLERANCE = Tolerance(1e-5, 1e-5, is_scaled=True)
NAN, INF = math.nan, math.inf


def compare_values(expected, actual):
    return find_difference(from_python(expected), from_python(actual), TOLERANCE)


def explain_values(expected, actual, tolerance=TOLERANCE):
    difference = find_difference(from_python(expected), from_python(actual), tolerance)
    return explain_difference(difference, get_mismatch_indices(difference, tolerance), None)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (0, 0.0),
        (0.0, -0.0),
        (0, 1e-17),
        (0.3, 0.1 + 0.2),
        ([1.0, 2.0], [np.float32(1), np.int64(2)]),
        (np.array([1.0, 2.0]), (1, 2)),
        (np.eye(2), ((1, 0), np.array([0, 1]))),
        ([NAN, INF, -INF], [NAN, INF, -INF]),
        ([10.0, 0.0], [10.0, 0.0001]),
        ((1.0, np.ones(2)), [1, [1, 1]]),
        ((1.0, 2.0), np.array([1, 2])),
        ({"a": 1, "b": "x"}, {"b": "x", "a": 1.0}),
        (10**30, 10**30),
        (True, np.bool_(True)),
        ([], np.zeros(0)),
        ([], ()),
        (np.zeros((0, 2)), []),
        ({1: 2}, {np.float64(1): 2}),
        ([(1.0, 2.0)], np.array([[1, 2]])),
    ],
)
def test_equivalent_values_have_no_difference(expected, actual):
    assert compare_values(expected, actual) is None


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        ([1.0] * 20, [NAN] * 20, "The result is NaN at [0]"),
        (NAN, 0.0, "Expected nan, got 0"),
        (INF, -INF, "Expected inf, got -inf"),
        (INF, 0, "Expected inf, got 0"),
        ([INF, 1.0], [INF, 2.0], "at [1]: expected 1, got 2 (off by 1)"),
        (1.0, "1.0", "should be a single number, but it is a string"),
        (1.0, [1.0], "Wrong shape"),
        ([1.0, 1.0], 1.0, "should be a sequence of length 2, but it is a single number"),
        ([1.0, 2.0], [[1.0], [2.0]], "but it is a list of shape (2, 1)"),
        (np.ones((2, 3)), np.ones((3, 2)), "should be of shape (2, 3)"),
        ([1.0], None, "returned None"),
        (1_000_000, 1_000_001, "Expected 1000000, got 1000001"),
        (1_000_000, 1_000_001.0, "Expected 1000000, got 1000001"),
        (10**30, 10**30 + 1, "(off by 1)"),
        (3**40, float(3**40), "Expected 12157665459056928801"),
        ([(0, 5e5), (1, 15e5)], [(1, 5e5), (2, 15e5)], "at [0][0]"),
        (1.0, 10**400, "Expected 1"),
        ((1e6, 1.0), (1e6, 2.0), "at [1]: expected 1, got 2"),
        ({"a": 1}, {"b": 1}, "lacks the key 'a' and has the extra key 'b'"),
        ({1: 1}, {"1": 1}, "Wrong keys"),
        ({"w": np.eye(2)}, {"w": np.ones((2, 2))}, "at ['w'][0][1]"),
        (True, False, "Expected True, got False."),
        ("abc", "abd", "differs from character 2"),
    ],
)
def test_each_kind_of_difference_has_a_specific_message(expected, actual, message):
    assert message in explain_values(expected, actual)["message"]


def test_tolerance_accepts_float32_and_rejects_float16():
    values = np.random.default_rng(0).normal(size=1000)
    assert compare_values(values.cumsum(), values.astype(np.float32).cumsum()) is None
    assert compare_values(values, values.astype(np.float16)) is not None


def test_single_mismatch_appears_in_diff_and_plot_with_enough_digits():
    tight_tolerance = Tolerance(1e-12, 0)
    actual = [1.0] * 137 + [1 + 3e-12] + [1.0] * 62
    detail = explain_values([1.0] * 200, actual, tight_tolerance)
    assert [row for row in detail["diff"]["rows"] if row["wrong"]] == [
        {"index": "[137]", "expected": "1", "got": "1.000000000003", "wrong": True}
    ]
    assert (detail["diff"]["before"], detail["diff"]["after"]) == (135, 59)
    assert [t for t, wrong in zip(detail["plot"]["t"], detail["plot"]["wrong"], strict=True) if wrong] == [137]


@given(st.lists(st.tuples(st.floats(), st.sampled_from([0, 0, 0, 1e-7, 9e-6, 3e-5, NAN])), min_size=9, max_size=12))
def test_all_close_agrees_with_find_mismatch_indices(pairs):
    expected, actual = (
        from_python([element for element, _ in pairs]),
        from_python([element + error for element, error in pairs]),
    )
    assert all_close(expected, actual, TOLERANCE) == (not list(find_mismatch_indices(expected, actual, TOLERANCE)))
