"""What `verify` reports about a mutant that passes every case, and `--add-cases`."""

import re

import pytest

from grader import Grader
from grader.authoring.asserted_calls import list_asserted_calls
from grader.authoring.case_entries import add_case_entries
from grader.authoring.verify import verify_problem
from grader.problems.bank import ProblemBank
from tests.support import collapse_whitespace, make_problem_text, run_cli, write_file

PASS_MARK = """\
title: Pass mark
function: has_passed
statement: A score of 50 or more passes.
starter: "def has_passed(score): ..."
reference: "def has_passed(score): return score >= 50"
cases:
  - args: {score: 10}
  - args: {score: 70}
  - args: {score: 90}  # The best so far.

# Hints come last.
hints: [Compare.]
"""
PASS_MARK_TESTS = """\
import pytest
from p import has_passed

@pytest.mark.parametrize("score, expected", [(10, False), (70, True), (90, True)])
def test_scores(score, expected):
    assert has_passed(score) == expected
"""
COUNTER = """\
class Counter:
    def __init__(self, step):
        self.step = step
    def get_next(self, value):
        return value + self.step
    def get_previous(self, value):
        return value - self.step * 1
"""


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return write_file(tmp_path_factory.mktemp("bank") / "p.yaml", PASS_MARK).parent


@pytest.fixture(scope="module")
def verify(bank):
    with Grader(bank) as grader:

        def verify_text(text, **options):
            write_file(bank / "p.yaml", text)
            return verify_problem(grader, "p", **options)

        yield verify_text


def test_boundary_mutants_get_the_inputs_that_kill_them(verify):
    report = verify(PASS_MARK)
    assert report["status"] == "weak"
    assert sorted(report["suggested_cases"]) == ["{args: {score: 49}}", "{args: {score: 50}}"]
    (finding,) = (finding for finding in report["findings"] if "{score: 50}" in finding)
    assert "+ return score > 50" in finding and "+ return score >= 51" in finding


def test_string_argument_is_edited_to_kill_a_mutant(verify):
    cases = [{"args": {"code": code}} for code in ("9-3", "6-6", "0-1", "2-5")]  # The valid sums are multiples of 12.
    reference = "def f(code): return sum(map(int, code.split('-'))) % 3 == 0"
    report = verify(make_problem_text(function="f", starter="def f(code): ...", reference=reference, cases=cases))
    (finding,) = (finding for finding in report["findings"] if "% 4 == 0" in finding)
    assert re.search(r'{args: {code: "\d-\d"}}', finding)


def test_equivalent_entry_overrides_a_derived_input(verify):
    report = verify(PASS_MARK + "equivalent: [{mutant: return score >= 49, reason: Scores are multiples of 5.}]")
    assert report["suggested_cases"] == ["{args: {score: 50}}"]


def test_case_derived_from_a_hidden_one_is_hidden(verify):
    report = verify(PASS_MARK.replace("{score: 70}", "{score: 70}\n    hidden: true"))
    assert "{args: {score: 50}, hidden: true}" in report["suggested_cases"]


def test_mutant_that_no_input_separates_is_only_a_note(verify):
    cases = [{"args": {"a": a, "b": b}} for a, b in [(1, 2), (5, 3), (2, 2)]]
    reference = "def f(a, b): return b if a > b else a"
    report = verify(make_problem_text(function="f", starter="def f(a, b): ...", reference=reference, cases=cases))
    assert (report["status"], report["suggested_cases"]) == ("sound", [])
    assert "+ return b if a >= b else a" in report["notes"][0]


def test_mutants_in_a_method_that_is_never_called_are_not_listed(verify):
    cases = [{"args": {"step": 2, "value": 5}}, {"args": {"step": 3, "value": 1}}]
    starter = "class Counter:\n    def __init__(self, step): ..."
    script = "Counter(step).get_next(value)"
    report = verify(
        make_problem_text(defines=["Counter"], starter=starter, reference=COUNTER, script=script, cases=cases)
    )
    assert (report["status"], report["notes"]) == ("sound", ["No case calls `get_previous`."])


def test_problem_with_tests_gets_cases_derived_from_their_calls(verify, bank):
    write_file(bank / "test_p.py", PASS_MARK_TESTS)
    text = PASS_MARK.partition("cases:")[0].replace("function: has_passed\n", "") + "tests: [test_p.py]\n"
    report = verify(text, add_cases=True)
    assert sorted(report["added_cases"]) == ['{script: "has_passed(49)"}', '{script: "has_passed(50)"}']
    assert (report["status"], report["cases"]) == ("sound", 5)


@pytest.mark.parametrize(("result", "expected", "status"), [("list", "[1, 3]", "weak"), ("set", "{1, 3}", "sound")])
def test_tests_that_depend_on_set_order_are_reported(verify, bank, result, expected, status):
    write_file(bank / "test_p.py", f"from p import f\ndef test_f(): assert f([3, 1, 3]) == {expected}")
    reference = f"def f(xs): return {result}(set(xs))"
    report = verify(make_problem_text(starter="def f(xs): ...", reference=reference, tests=["test_p.py"]))
    assert (report["status"], "order of a set" in str(report["findings"])) == (status, status == "weak")


def test_command_adds_cases_and_keeps_the_rest_of_the_file(tmp_path):
    path = write_file(tmp_path / "p.yaml", PASS_MARK)
    process = run_cli("verify", "--problems", tmp_path, "--add-cases")
    assert process.returncode == 0 and "Added to `cases`: - {args:" in collapse_whitespace(process.stdout)
    lines = path.read_text().splitlines(keepends=True)
    assert sorted(lines[9:11]) == ["  - {args: {score: 49}}\n", "  - {args: {score: 50}}\n"]
    assert "".join(lines[:9] + lines[11:]) == PASS_MARK


def test_command_never_adds_cases_to_the_bundled_bank():
    process = run_cli("verify", "gae", "--add-cases")
    assert process.returncode == 2 and "--problems" in process.stderr


@pytest.mark.parametrize(
    "cases_yaml",
    [
        "cases: [{args: {score: 1}}]\n",
        "cases: [\n  {args: {score: 1}},\n]\n",
        "cases:\n- args: {score: 1}",
        "cases:\r\n    - &first {args: {score: 1}}\r\n    - *first\r\n",
        "cases:\n  - script: |\n      has_passed(1)  # é\n      # A comment in the script.\n\nfix: false\n",
    ],
)
def test_cases_are_appended_in_any_layout(tmp_path, cases_yaml):
    write_file(tmp_path / "p.yaml", "\ufeff" + PASS_MARK.partition("cases:")[0] + cases_yaml)
    problem = ProblemBank(tmp_path).load_problem("p")
    add_case_entries(problem, ["{args: {score: 50}}"])
    *old_cases, new_case = ProblemBank(tmp_path).load_problem("p").spec.cases
    assert (old_cases, new_case.args) == (problem.spec.cases, {"score": 50})


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        ("xs = [1, 2]; self.assertEqual(f(xs), 3)", ["f([1, 2])"]),
        ("assert 3 == module.f(1)", ["f(1)"]),
        ("assert not f(1)", ["bool(f(1))"]),
        ("assert sorted(f(1)) == [1]", ["sorted(f(1))"]),
        ("assert f(1) in (1, 2)", []),
        ("assert f(fixture) == 1", []),
        ("xs = []; xs.append(1); assert f(xs) == 1", []),
    ],
)
def test_only_calls_whose_result_is_determined_become_examples(body, calls):
    assert list_asserted_calls(f"def test_f(self): {body}".encode(), ["f"]) == calls
