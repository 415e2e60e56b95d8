"""How tests are found, weighted and grouped, and how invalid homework is refused. Nothing here runs its code."""

import pytest

from grader.utils.errors import GraderError
from tests.importer.support import SOLUTION_METADATA, build_otter_question

HALF = "def half(x):\n    return x / 2 # SOLUTION"
DOUBLE = "def double(x):\n    return 2 * x\nassert double(2) == 4\n"


def list_weights(drafted):
    return [(test.weight, test.is_hidden) for test in drafted.tests]


def build_configured_test(config):
    return (f'""" # BEGIN TEST CONFIG\n{config}\n""" # END TEST CONFIG\nhalf(3)', "1.5")


@pytest.mark.parametrize(
    ("question_config", "test_configs", "expected_weights"),
    [
        ("", ["name: a", "name: b"], [0.5, 0.5]),
        ("", ["name: a", "points: 2"], [0, 2]),
        ("points: 5", ["name: a", "points: 3", "name: c"], [1, 3, 1]),
        ("points: [1, 4]", ["name: a", "name: b"], [1, 4]),
        ("points: {each: 2}", ["name: a", "name: b"], [2, 2]),
        ("points: 4\nall_or_nothing: true", ["name: a", "name: b"], [0, 0, 4]),
    ],
)
def test_otter_points_follow_its_rules(draft_homework, question_config, test_configs, expected_weights):
    tests = map(build_configured_test, test_configs)
    drafted = draft_homework(build_otter_question(f"name: q1\n{question_config}", "Write `half`.", HALF, *tests))
    assert [test.weight for test in drafted.tests] == expected_weights


def test_otter_legacy_format_is_read(draft_homework):
    drafted = draft_homework(
        [
            ("markdown", "Write `half`.\n```\nBEGIN QUESTION\nname: q1\n```"),
            ("code", HALF),
            ("code", "## Test ##\nhalf(3)", "1.5"),
            ("code", "## Hidden Test ##\nhalf(4242)", "2121.0"),
        ]
    )
    assert list_weights(drafted) == [(0.5, False), (0.5, True)] and drafted.keys["q1"]["statement"] == "Write `half`.\n"


def test_otter_prompt_replaces_the_solution_in_the_starter(draft_homework):
    solution = '# BEGIN SOLUTION NO PROMPT\na = 41\nb = a + 1\n# END SOLUTION\n""" # BEGIN PROMPT\na = [...]\nb = ...\n""" # END PROMPT'  # noqa: E501
    drafted = draft_homework(build_otter_question("name: q1", "Set both.", solution, ("a < b", "True")))
    assert drafted.keys["q1"]["starter"] == "a = [...]\nb = ...\n"


def test_manual_questions_become_manual_items(draft_homework):
    drafted = draft_homework(
        [
            *build_otter_question("name: q1\nexport: true", "Write `half`.", HALF, ("half(3)", "1.5")),
            *build_otter_question("name: q2\nmanual: true\npoints: 3", "Plot it.", "plot(half(4242)) # SOLUTION"),
            ("markdown", "## Why?"),
            ("markdown", "Because of 4242.", {"grade": True, "solution": True, "points": 2, "grade_id": "why"}),
            ("markdown", "Prove it.", {"task": True, "points": 4, "grade_id": "a proof"}),
        ]
    )
    assert drafted.manual_items == {
        "q2": {"points": 3, "question": 2, "kind": "code", "prompt": "Plot it.\n"},
        "why": {"points": 2, "cell": "why", "prompt": "## Why?\n"},
        "a_proof": {"points": 4, "cell": "a proof", "prompt": "Prove it.\n"},
    }
    assert list(drafted.keys) == ["q1"] and not drafted.notice_text


def test_test_belongs_to_the_exercise_in_its_name_or_else_the_last_it_uses(draft_homework):
    drafted = draft_homework(
        "def push(x): return [x]\ndef peek(xs): return xs[0]\n"
        "def test_push(): assert peek(push(1)) == 1\ndef test_both(): assert peek(push(2)) == 2\n"
    )
    assert "test_push" in drafted.files["tests/hw/test_push_visible.py"]
    assert "test_both" in drafted.files["tests/hw/test_peek_visible.py"]


def test_ungraded_cell_of_an_nbgrader_notebook_has_no_points(draft_homework):
    cells = [("code", "assert half(2) == 1"), ("code", "assert half(4) == 2", {"grade": True, "points": 3})]
    assert list_weights(draft_homework([("code", HALF, SOLUTION_METADATA), *cells])) == [(0, False), (3, False)]


def test_setup_does_not_grow_with_the_number_of_tests(draft_homework):
    tests = "".join(f"x = {number}\nassert f(ROWS, x) == {number}\n" for number in range(20))
    drafted = draft_homework(f"ROWS = [0]\ndef f(rows, x):\n    return rows[0] + x\n{tests}")
    assert len(drafted.tests) == 20
    assert drafted.tests[-1].text == "ROWS = [0]\nx = 19\nassert solution.f(ROWS, x) == 19\n"


@pytest.mark.parametrize(
    ("homework", "expected_message"),
    [
        ("def f(:\n", "hw.py:1: this is not Python"),
        ("x = 1\n", "has no function"),
        pytest.param(DOUBLE + "x = 1\n" * 5000, "more than the limit of 5,000 statements", id="long"),
        pytest.param(f"{DOUBLE}assert double(0x{'f' * 5000})", "hw.py:4: .*a number is too long", id="number"),
        ("def f():\n    ### BEGIN SOLUTION\n    return 1", "hw.py:2: this BEGIN SOLUTION has no END"),
        ("def f():\n    return 1\n    ### END SOLUTION", "hw.py:3: .* has no BEGIN"),
        ("def f():  # BEGIN SOLUTION\n    return 1  # END SOLUTION", "hw.py:1: put this marker on a line of its own"),
        ([("raw", "# BEGIN QUESTION\nmanual: !!bool x")], "cell 1, line 1: otter's settings here are not"),
        ([("raw", "# BEGIN QUESTION\na: &a [x, x]\nname: [*a, *a]")], r"cell 1, line 1: .* without `\*` aliases"),
        ([("code", DOUBLE), ("code", "assert double(1)", {"grade": True, "points": -1})], "points must be a number"),
    ],
)
def test_invalid_homework_is_refused_with_its_location(draft_homework, homework, expected_message):
    with pytest.raises(GraderError, match=expected_message):
        draft_homework(homework)


def test_oversized_test_files_are_refused(draft_homework):
    files = {f"tests/{name}.py": "assert double(1) == 2\n" + "#" * 600_000 for name in "ab"}
    with pytest.raises(GraderError, match="Select fewer files with --tests"):
        draft_homework(DOUBLE, files)


def test_plots_are_removed_from_a_test(draft_homework):
    cell = "import matplotlib.pyplot as plt\nfor x in [2]:\n    plt.plot(x)\n    assert half(x) == 1\nplt.show()"
    drafted = draft_homework([("code", HALF), ("code", cell)])
    assert drafted.tests[0].text == "for x in [2]:\n    assert solution.half(x) == 1\n"


@pytest.mark.parametrize(
    ("test_code", "expected_module"),
    [
        ("from numpy import double\nassert double(1) == half(4)", "submission"),
        ("import numpy, bob\ndef test_it(): assert bob.double(1) == numpy.double(numpy.half(2))", "bob"),
        ("from course import hw\ndef test_it(): assert hw.double(1) == 2", "course.hw"),
    ],
)
def test_module_is_the_one_that_the_tests_import(draft_homework, test_code, expected_module):
    drafted = draft_homework(f"def half(x): return x / 2\n{DOUBLE}", {"test_it.py": test_code})
    assert {keys["module"] for keys in drafted.keys.values()} == {expected_module}


def test_fixtures_of_a_conftest_reach_tests_within_the_homework(draft_homework):
    drafted = draft_homework(f"{HALF}\ndef test_it(four): assert half(four) == 2", {"conftest.py": "FIXTURES = ()"})
    assert drafted.files["tests/hw/conftest.py"] == "FIXTURES = ()"


def test_setup_omits_loops_that_share_only_a_loop_variable_or_a_constant(draft_homework):
    loop = "for i in range(2):\n    y = half(i, gamma)\n    {}"
    cells = [HALF, "gamma = 0.9", loop.format("print(y)"), loop.format("assert y == i / 2")]
    assert "print" not in draft_homework([("code", cell) for cell in cells]).tests[0].text


def test_call_of_a_plotting_function_is_not_a_printed_result(draft_homework):
    cells = [HALF, "def show(x):\n    plt.hist(x)", "show(half(1))", "half(2)"]
    assert [test.text for test in draft_homework([("code", cell) for cell in cells]).tests] == ["print(half(2))\n"]


def test_reference_has_what_a_possible_mutation_needs(draft_homework):
    cells = ["import random\nrng = random.Random(1)", "xs = [1, 2]  # SOLUTION\nrng.shuffle(xs)", "assert xs"]
    reference = draft_homework([("code", cell) for cell in cells]).keys["xs"]["reference"]
    assert reference == "import random\nrng = random.Random(1)\nxs = [1, 2]\nrng.shuffle(xs)\n"
