"""A sample of the benchmarks' incorrect solutions, which are model-labelled, is traced to the lines of the bug."""

import pytest

from benchmarks.wrong_solutions import SET_NAMES, read_wrong_solutions
from tests.support import needs_torch

SOLUTIONS = {solution.description: solution for name in SET_NAMES for solution in read_wrong_solutions(name)}


@pytest.mark.parametrize(
    "description",
    [
        "the accumulator is not reset for each action",
        "the exponent lacks parentheses",
        "the denominator is overwritten",
        "the return is inside the loop",
        "the rows of the result are one list",
        "the running return is never updated",
        "Welford's update uses the old difference twice",
        "the second reset is not unpacked",
        "the lists are not converted before they are multiplied",
        "the storage is shared by all instances",
        "the keys share one list",
        pytest.param("the logits are passed as probabilities", marks=needs_torch),
    ],
)
def test_bug_is_traced_to_its_lines(grader, description):
    solution = SOLUTIONS[description]
    fix = grader.grade_source(solution.source, solution.problem_id, reveal=True)["fix"]
    assert set(fix["lines"]) <= solution.bug_lines
    assert grader.grade_source(fix["patched"], solution.problem_id)["passed"]


def test_reinforce_update_with_probabilities_of_another_state_fails(grader):
    solution = SOLUTIONS["the update uses the last step's probabilities"]
    assert not grader.grade_source(solution.source, solution.problem_id, fix=False)["passed"]
    assert grader.grade_source(solution.corrected_source, solution.problem_id, fix=False)["passed"]
