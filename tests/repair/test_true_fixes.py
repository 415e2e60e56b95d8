"""A reported fix corrects the bug, and does not only fit the cases. The incorrect solutions are model-labelled."""

import pytest

from tests.support import read_reference

SORT_BY_AGE = "def f(people):\n    return sorted(people, key=lambda person: -person[1])\n"
BUBBLE_SORT = """\
def f(people):
    people = list(people)
    for _ in people:
        for i in range(len(people) - 1):
            if people[i][1] < people[i + 1][1]:
                people[i], people[i + 1] = people[i + 1], people[i]
    return people
"""
IS_UNIQUE = """\
def f(x, lst):
    hits = 0
    for i in range(len(lst)):
        if lst[i] == x:
            hits += 1
    if hits == 1 and len(lst) > 0:
        return True
    return False
"""


@pytest.fixture
def grade_sort(make_problem_grader):
    """In each case, the order by name is the order by age."""
    inputs = (
        [("Al", 19)],
        [("Bo", 18), ("Al", 35)],
        [("Cy", 17), ("Al", 30), ("Bo", 23)],
        [("Di", 40), ("Ed", 21), ("Cy", 52)],
        [("Ed", 60), ("Di", 61), ("Bo", 70), ("Cy", 65)],
    )
    cases = [{"script": f"f({people})"} for people in inputs]
    return make_problem_grader(function="f", starter="def f(people): ...", reference=SORT_BY_AGE, cases=cases)


@pytest.fixture
def grade_is_unique(make_problem_grader):
    inputs = (1, [1, 2]), (1, [2, 1, 1]), (3, [2, 3, 4]), (5, [2, 3]), (4, [4, 4, 2]), (2, [2])
    cases = [{"args": {"x": x, "lst": lst}} for x, lst in inputs]
    return make_problem_grader(function="f", starter="def f(x, lst): ...", reference=IS_UNIQUE, cases=cases)


def test_count_is_not_offered_for_boolean(grade_is_unique):
    assert grade_is_unique(IS_UNIQUE.replace("True", "true"), reveal=True)["fix"]["patched"] == IS_UNIQUE
    assert grade_is_unique(IS_UNIQUE.replace("True", "answer"), reveal=True)["fix"] is None


def test_solution_that_returns_numbers_for_booleans_is_repaired(grade_is_unique):
    correct_source = IS_UNIQUE.replace("True", "1").replace("False", "0")
    assert grade_is_unique(correct_source.replace("== x", "!= x"), reveal=True)["fix"]["patched"] == correct_source


def test_wrong_algorithm_is_not_repaired_by_sorting_its_input(grade_sort):
    source = "def f(people):\n    return [person for person in people]"
    assert grade_sort(source)["fix"] is None


def test_derived_inputs_reject_edit_that_only_fits_the_cases(grade_sort):
    """Removing `reverse=True` passes every case, by sorting on the name."""
    assert grade_sort("def f(people):\n    return sorted(people)")["passed"]
    assert grade_sort("def f(people):\n    return sorted(people, reverse=True)")["fix"] is None


def test_cause_is_removed_and_not_compensated_for(grader):
    correct_source = read_reference("critic_loss").replace(
        "    errors = targets - X @ weights\n",
        "    values = X @ weights\n    y = np.array(targets)\n    errors = y - values\n",
    )
    for reshape in (".reshape(-1, 1)", "[:, None]"):
        source = correct_source.replace("np.array(targets)", f"np.array(targets){reshape}")
        assert grader.grade_source(source, "critic_loss", reveal=True)["fix"]["patched"] == correct_source


@pytest.mark.parametrize("subscript", ["", "[0]"])
def test_subscript_is_corrected_on_both_sides_of_comparison(grade_sort, subscript):
    fix = grade_sort(BUBBLE_SORT.replace("[1]", subscript), reveal=True)["fix"]
    assert (fix["patched"], "One small change" in fix["message"]) == (BUBBLE_SORT, True)


def test_builtin_that_is_used_for_a_variable_is_corrected_with_another_name(grade_is_unique):
    source = IS_UNIQUE.replace("(lst)", "(list)").replace("lst[", "list[").replace("hits == 1", "hit == 1")
    assert grade_is_unique(source, reveal=True)["fix"]["patched"] == IS_UNIQUE


def test_variable_that_shadows_a_called_builtin_is_renamed(grade_is_unique):
    fix = grade_is_unique(IS_UNIQUE.replace("hits", "len"), reveal=True)["fix"]
    assert (fix["lines"], fix["patched"]) == ([2], IS_UNIQUE.replace("hits", "len_"))
