"""The repair search treats each function of a solution separately. The incorrect solutions are model-labelled."""

import pytest

from grader.sandbox.candidate_session import CandidateSession

COUNT_ABOVE = """\
def count_above(numbers, limit):
    count = 0
    for number in numbers:
        if number > limit:
            count += 1
    return count
"""
SUM_GAPS = """\
def sum_gaps(numbers):
    total = 0
    for index in range(1, len(numbers)):
        total += abs(numbers[index] - numbers[index - 1])
    return total
"""
LIST_RANKS = """\
def list_ranks(numbers):
    return [count_above(numbers, number) + 1 for number in numbers]
"""
REFERENCE = COUNT_ABOVE + SUM_GAPS + LIST_RANKS
INCORRECT_COUNT_ABOVE = COUNT_ABOVE.replace(">", ">=").replace("return count", "return limit")
INCORRECT_SUM_GAPS = SUM_GAPS.replace("range(1,", "range(0,").replace("+=", "=")
INPUTS = [3, 1, 4, 1, 5], [9, 2, 6], [5, 3, 5, 8, 9, 7], [2, 7]


@pytest.fixture
def grade_source(make_problem_grader):
    calls = "count_above({0}, {0[0]})", "sum_gaps({0})", "list_ranks({0})"
    return make_problem_grader(
        defines=["count_above", "sum_gaps", "list_ranks"],
        starter="def count_above(numbers, limit): ...\ndef sum_gaps(numbers): ...\ndef list_ranks(numbers): ...",
        reference=REFERENCE,
        cases=[{"script": call.format(numbers)} for call in calls for numbers in INPUTS],
    )


def test_bugs_in_three_functions_are_all_repaired(grade_source):
    fix = grade_source(INCORRECT_COUNT_ABOVE + INCORRECT_SUM_GAPS + LIST_RANKS.replace("+", "-"), reveal=True)["fix"]
    assert fix["patched"] == REFERENCE
    assert fix["message"].endswith("Small changes there make every case that you can see pass.")


def test_caller_of_a_repaired_function_is_not_edited(grade_source):
    assert grade_source(INCORRECT_COUNT_ABOVE + SUM_GAPS + LIST_RANKS, reveal=True)["fix"]["patched"] == REFERENCE


def test_no_fix_is_reported_if_one_written_function_cannot_be_repaired(grade_source):
    assert (
        grade_source(COUNT_ABOVE.replace(">", ">=") + "def sum_gaps(_):\n    return 'a'\n" + LIST_RANKS)["fix"] is None
    )


@pytest.mark.parametrize("unwritten_code", ["", "def count_above(numbers, limit):\n    pass\n"], ids=["absent", "stub"])
def test_written_function_is_repaired_beside_an_unwritten_one(grade_source, unwritten_code):
    fix = grade_source(unwritten_code + INCORRECT_SUM_GAPS + LIST_RANKS, reveal=True)["fix"]
    assert fix["patched"] == unwritten_code + SUM_GAPS + LIST_RANKS
    assert fix["message"].endswith("every case that you can see pass, except those that need `count_above`.")


@pytest.mark.parametrize("unwritten_code", ["", "def count_above(numbers, limit):\n    pass\n"], ids=["absent", "stub"])
def test_no_candidate_runs_if_an_unwritten_function_explains_every_failure(grade_source, monkeypatch, unwritten_code):
    requests = []
    monkeypatch.setattr(CandidateSession, "run_calls", lambda session, calls: requests.extend(calls))
    result = grade_source(unwritten_code + SUM_GAPS + LIST_RANKS)
    assert (result["passed"], result["fix"], requests) == (False, None, [])
