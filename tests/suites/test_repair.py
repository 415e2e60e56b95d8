"""The repair search on problems that have tests."""

import runpy

import pytest

from grader import Grader, check
from tests.suites.support import REFERENCE, write_bank
from tests.support import parse_results, run_cli, write_file

ACCOUNT = """\
class Overdrawn(ValueError):
    pass

class Account:
    def __init__(self, balance):
        self.balance = balance
    def withdraw(self, amount):
        if amount > self.balance:
            raise Overdrawn("too much")
        self.balance -= amount
    def __eq__(self, other):
        return self.balance == other.balance
    def describe(self):
        return f"{self.balance} coins"

def iter_balances(account, amounts):
    for amount in amounts:
        account.withdraw(amount)
        yield account.balance

def sort_amounts(amounts):
    amounts.sort(reverse=True)

def apply_rate(rate, amount):
    return rate(amount) + 1
"""
ACCOUNT_TESTS = """
    import pytest
    from bank import *

    @pytest.fixture
    def account():
        return Account(10)

    @pytest.mark.parametrize("amount", [1, 4, 10])
    def test_withdraw(account, amount):
        account.withdraw(amount)
        assert account.balance == 10 - amount

    def test_overdrawn(account):
        with pytest.raises(Overdrawn):
            account.withdraw(11)

    def test_equal(account):
        assert account == Account(10) and not account == Account(3)

    def test_describe(account):
        assert "10" in account.describe()

    def test_generator(account):
        assert list(iter_balances(account, (2, 3))) == [8, 5]

    def test_in_place():
        amounts = [1, 3, 2]
        sort_amounts(amounts)
        assert amounts == [3, 2, 1]

    def test_callback():
        assert apply_rate(lambda amount: amount * 27182, 1) == 27183

    @pytest.mark.hidden
    def test_hidden():
        assert Account(31337).balance == 31337
"""
RETURNS_TESTS = """
    import numpy as np, pytest
    from returns import discount

    def test_values():
        assert discount(np.array([1.0, 2, 4]), 0.5) == pytest.approx([3, 4, 4])
        assert discount([1, 1], np.float32(1)) == pytest.approx([2, 1])
        assert discount((5, 2), 0) == pytest.approx([5, 2])
"""
WRONG_SIGN = REFERENCE.replace("reward + gamma", "reward - gamma")


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    directory = tmp_path_factory.mktemp("repair")
    write_bank(directory, {"test_returns.py": RETURNS_TESTS}, tests=["test_returns.py"])
    case = {"args": {"rewards": [1], "gamma": 0}}  # Any operator passes it.
    mixed_tests = {"test_mixed.py": RETURNS_TESTS.replace("returns", "mixed")}
    write_bank(directory, mixed_tests, "mixed", tests=["test_mixed.py"], function="discount", cases=[case])
    keys = {"starter": "class Account: ...", "reference": ACCOUNT, "tests": ["test_bank.py"]}
    return write_bank(directory, {"test_bank.py": ACCOUNT_TESTS}, "bank", **keys)


@pytest.fixture(scope="module")
def grader(bank):
    with Grader(bank) as grader:
        yield grader


@pytest.mark.parametrize(
    ("correct", "incorrect", "line"),
    [
        ("amount > self", "amount >= self", 8),
        ("balance -= amount", "balance += amount", 10),
        ("== other", "!= other", 12),
        ("yield account.balance", "yield -account.balance", 19),
        ("reverse=True", "reverse=False", 22),
    ],
)
def test_fix_restores_the_line(grader, correct, incorrect, line):
    source = ACCOUNT.replace("coins", "euros")  # Its test accepts this, so the fix need not match the reference here.
    fix = grader.grade_source(source.replace(correct, incorrect), "bank", reveal=True)["fix"]
    assert fix["lines"] == [line]
    assert grader.grade_source(fix["patched"], "bank")["passed"]


def test_candidate_that_fails_an_unrecorded_test_is_not_reported(grader):
    source = ACCOUNT.replace("reverse=True", "reverse=False").replace("rate(amount) + 1", "0")
    result = grader.grade_source(source, "bank")
    assert [case["name"] for case in result["cases"] if case["status"] != "passed"] == [
        "test_in_place",
        "test_callback",
    ]
    assert result["fix"] is None


def test_recorded_cases_have_no_test_code_or_hidden_input(grader):
    answer_key = grader.get_answer_key("bank")
    code = "".join(case["code"] for case in answer_key["shown_tests"]["recorded_cases"])
    assert "withdraw" in code
    assert not any(text in code for text in ("31337", "2718", "assert"))
    assert "recorded_cases" not in answer_key["hidden_tests"]


def test_fix_passes_both_cases_and_tests(grader):
    assert grader.grade_source(WRONG_SIGN, "mixed", reveal=True)["fix"]["patched"] == REFERENCE


def test_search_in_a_published_copy_a_class_and_a_notebook(bank, tmp_path):
    copy, solution = tmp_path / "copy", write_file(tmp_path / "class" / "ada" / "returns.py", WRONG_SIGN)
    assert run_cli("publish", "--problems", bank, "--out", copy).returncode == 0
    (result,) = parse_results(run_cli("check", solution, "--problems", copy, "--reveal", "--format", "json"))
    assert result["fix"]["patched"] == REFERENCE

    run_cli("grade", tmp_path / "class", "--problems", copy, "--out", tmp_path / "marks")
    assert "Look at the operator on line 6" in (tmp_path / "marks" / "results.json").read_text(encoding="utf-8")

    script = write_file(tmp_path / "cells.py", f"{WRONG_SIGN}report = check('returns', problems=copy)")
    assert runpy.run_path(str(script), {"check": check, "copy": copy})["report"].result["fix"]["lines"] == [6]
