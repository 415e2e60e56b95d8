"""Runs that describe no failure, or stop at the first."""

import pytest

from tests.sandbox.suite.support import make_program, make_suite, record_all_tests

TESTS = """
import numpy, pytest
from solution import f

def test_array():
    numpy.testing.assert_allclose(f([1.5]), [3.0])

def test_list():
    assert f([1]) == [2]

def test_error():
    f([])

def test_passing():
    assert f([0]) == [0]
"""
MESSAGE_TEST = """
def test_message():
    with pytest.raises(AssertionError, match="7.25"):
        numpy.testing.assert_allclose(f([0]), [7.25])
    with pytest.raises(AssertionError, match="At index 0 diff"):
        assert f([0]) == [1]
"""


@pytest.mark.parametrize(
    ("extra_test", "extra_statuses"), [("", []), (MESSAGE_TEST, ["passed"])], ids=["plain", "match"]
)
def test_statuses_do_not_depend_on_descriptions(sandbox, extra_test, extra_statuses):
    reference = make_program("def f(xs): return [2 * x for x in xs]")
    _, runner = record_all_tests(sandbox, reference, make_suite({"test_f.py": TESTS + extra_test}))
    program = make_program("def f(xs): return [3 * xs[0]]")
    described = runner.run_tests(sandbox, program).outcomes
    undescribed = runner.run_tests(sandbox, program._replace(describes_failures=False)).outcomes
    for outcomes in (described, undescribed):
        assert [outcome.status for outcome in outcomes] == ["failed", "failed", "failed", "passed", *extra_statuses]
        assert [outcome.execution.exception for outcome in outcomes[:3]] == ["", "", "IndexError"]
    assert "array([4.5])" in described[0].message
    assert described[1].differences
    assert not any(outcome.message or outcome.differences for outcome in undescribed)


def test_run_can_stop_at_the_first_failure(sandbox):
    reference = make_program("def f(xs): return [2 * x for x in xs]")
    _, runner = record_all_tests(sandbox, reference, make_suite({"test_f.py": TESTS}))
    program = make_program("def f(xs): return [x + 1.5 if x else 0 for x in xs]")
    outcomes = runner.run_tests(sandbox, program).outcomes
    assert [outcome.status for outcome in outcomes] == ["passed", "failed", "passed", "passed"]
    outcomes = runner.run_tests(sandbox, program._replace(stops_at_first_failure=True)).outcomes
    assert [outcome.status for outcome in outcomes] == ["passed", "failed", "failed", "failed"]
