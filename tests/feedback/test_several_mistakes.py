"""Solutions that have several known mistakes, or that are incomplete. They are model-labelled."""

import pytest

from benchmarks.mistake_combinations import apply_mistakes
from grader import Grader
from tests.bank.correct_solutions import build_solution_source
from tests.support import get_diagnosis_ids, make_problem_text, read_reference, write_file

SARSA = ("self.q[s2].max()", "self.q[s2, self.act(s2)]")
FIRST_OF_TIES = ("self.rng.choice(np.flatnonzero(self.q[state] == self.q[state].max()))", "self.q[state].argmax()")
TRUNCATION_OVERRIDES = ("(1 - terminated)", "(1 - (terminated and not truncated))")
NO_COPY = ("copy.deepcopy(row)", "row")
UNBOUNDED = ("maxlen=capacity", "")
DRAWN_APART = (
    "tuple(map(np.array, zip(*random.choices(self.rows, k=batch_size), strict=True)))",
    "tuple(np.array(random.choices(field, k=batch_size)) for field in zip(*self.rows))",
)
SKIPS_LAST = ("random.choices(self.rows,", "random.choices(list(self.rows)[1:] or self.rows,")  # Not a listed mistake.
SOLUTION_NAMES = {"replay_buffer": "with_a_deque", "q_learning_agent": "with_a_mask"}

SHAPES_STARTER = """\
def square(x):
    return x * x
def area(r): ...
def label(r): ...
"""
SHAPES = SHAPES_STARTER.replace("area(r): ...", "area(r): return 3 * square(r)").replace("...", "return 'disc'")


def grade_with_bugs(grader, problem, bugs):
    source = build_solution_source(grader, problem, SOLUTION_NAMES[problem])
    for old, new in bugs:
        assert source.count(old) == 1
        source = source.replace(old, new)
    return grader.grade_source(source, problem, fix=False)


@pytest.mark.parametrize(
    ("problem", "bugs", "mistake_ids"),
    [
        ("replay_buffer", [NO_COPY, UNBOUNDED], "never_forgets stores_references"),
        ("replay_buffer", [NO_COPY, DRAWN_APART], "fields_drawn_apart stores_references"),
        ("replay_buffer", [NO_COPY, SKIPS_LAST], ""),
        (
            "q_learning_agent",
            [SARSA, FIRST_OF_TIES, TRUNCATION_OVERRIDES],
            "sarsa truncation_overrides ties_not_random",
        ),
        ("q_learning_agent", [FIRST_OF_TIES, ("r + self.gamma", "2 * r + self.gamma")], ""),
    ],
)
def test_each_mistake_is_named_if_together_they_explain_every_failure(grader, problem, bugs, mistake_ids):
    assert get_diagnosis_ids(grade_with_bugs(grader, problem, bugs)) == mistake_ids.split()


@pytest.mark.parametrize("bug", [SARSA, FIRST_OF_TIES, TRUNCATION_OVERRIDES])
def test_hidden_cases_of_q_learning_agent_catch_subtle_mistakes(grader, bug):
    cases = grade_with_bugs(grader, "q_learning_agent", [bug])["cases"]
    assert any(case["hidden"] and case["status"] == "wrong" for case in cases)


@pytest.fixture(scope="module")
def shapes_grader(tmp_path_factory):
    bank = tmp_path_factory.mktemp("bank")
    keys = {"starter": SHAPES_STARTER, "reference": SHAPES, "defines": ["area", "label"]}
    cases = [{"script": "area(2)"}, {"script": "label(2)"}]
    write_file(bank / "shapes.yaml", make_problem_text(cases=cases, **keys))
    mistakes = [
        {"id": "no_pi", "message": "M", "edit": {"3 * ": ""}},
        {"id": "ring", "message": "M", "edit": {"disc": "ring"}},
    ]
    tests = "from tested import *\ndef test_area(): assert area(2) == 12\ndef test_label(): assert label(2) == 'disc'"
    write_file(bank / "test_shapes.py", tests)
    write_file(bank / "tested.yaml", make_problem_text(tests=["test_shapes.py"], mistakes=mistakes, **keys))
    with Grader(bank) as grader:
        yield grader


def test_several_mistakes_are_named_in_a_problem_with_tests(shapes_grader):
    result = shapes_grader.grade_source(SHAPES.replace("3 * ", "").replace("disc", "ring"), "tested")
    assert get_diagnosis_ids(result) == ["no_pi", "ring"]


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("return 3 * square(r)", "return", "`area` is not written yet."),
        ("return 'disc'", '\n    """Return a name."""\n    pass', "`label` is not written yet."),
        ("'disc'", "'ring'", None),
        ("def square(x):\n    return x * x", "", "You call `square`, but your file does not define it. The starter"),
        ("square(r)", "times_itself(r)", "You call `times_itself`, but your file does not define it. Write it"),
        ("square(r)", "sqare(r)", None),
        ("square(r)", "radius", None),
    ],
)
@pytest.mark.parametrize("problem", ["shapes", "tested"])
def test_unwritten_function_or_missing_helper_is_named(shapes_grader, problem, old, new, pattern):
    result = shapes_grader.grade_source(SHAPES.replace(old, new), problem, fix=False)
    assert not result["passed"]
    assert result["pattern"].startswith(pattern) if pattern else result["pattern"] is None


def test_unwritten_method_is_named(grader):
    source = read_reference("q_learning_agent").partition("        future =")[0] + "        ...\n"
    result = grader.grade_source(source, "q_learning_agent", fix=False)
    assert result["pattern"] == "`QLearningAgent.update` is not written yet."


@pytest.mark.parametrize(
    ("problem", "mistake_ids"),
    [
        ("a2c_loss", ["entropy_sign", "actor_sign", "squares_mean"]),
        ("gae", ["forgets_lambda", "ignores_bootstrap", "left_reversed"]),
        ("td_residuals", ["no_discount", "sign_flipped", "integer_buffer"]),
    ],
)
def test_three_mistakes_in_one_formula_are_named(grader, problem, mistake_ids):
    source = apply_mistakes(grader.bank.load_problem(problem), mistake_ids)
    assert set(get_diagnosis_ids(grader.grade_source(source, problem, fix=False))) == set(mistake_ids)


def test_two_mistakes_with_an_unlisted_bug_are_not_named_as_three(grader):
    source = apply_mistakes(grader.bank.load_problem("a2c_loss"), ["entropy_sign", "actor_sign"])
    result = grader.grade_source(
        source.replace("value_coef * critic", "3 * value_coef * critic"), "a2c_loss", fix=False
    )
    assert set(get_diagnosis_ids(result)) <= {"entropy_sign", "actor_sign"}
