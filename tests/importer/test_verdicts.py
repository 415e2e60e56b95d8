"""An imported test gives the verdict that it gives under its own runner."""

import re
import subprocess
import sys

from grader.importer.convert import convert_homework
from tests.importer.conftest import ImportedHomework
from tests.importer.support import SOLUTION_METADATA, build_otter_question, write_homework

REFERENCE = '''
import itertools, math
import numpy as np
import pandas as pd
_ids = itertools.count()
def totals(prices): return pd.Series(prices)
def table(prices): return pd.DataFrame({"price": prices})
def tail(z): return math.erfc(z / 2**0.5) / 2
def pay(): return 100
def centred(xs): return np.array(xs) - np.mean(xs)
def greet(name):
    """
    >>> greet("Ada")
    Hello, Ada
    3
    """
    print("Hello,", name)
    return len(name)
def new_id(): return next(_ids)
def policy(): return np.ones(2) / 2
def ask(): return int(input()) + 1
class Stack:
    def __init__(self, items=()): self.items = list(items)
    def head(self): return self.items[-1]
'''
TESTS = """
import math, unittest
from unittest.mock import patch
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies
from hw import *

def test_series_labels(): pd.testing.assert_series_equal(totals({"a": 1, "b": 2}), pd.Series([1, 2], ["a", "b"]))
def test_frame_labels():
    pd.testing.assert_frame_equal(table({"a": 1, "b": 2}), pd.DataFrame({"price": [1, 2]}, ["a", "b"]))
def test_absolute_tolerance(): assert abs(tail(5) - 2.8665157e-7) < 1e-12
def test_relative_tolerance(): assert np.isclose(pay(), 100, rtol=0.1)
def test_round_off(): assert np.isclose(np.mean(centred([0.1, 0.2, 0.7])), 0)
def test_distinct_results(): assert new_id() != new_id()
def test_type(): assert type(policy()) in (np.ndarray, np.matrix)
def test_raises():
    stack = Stack()
    with pytest.raises(IndexError):
        stack.head()
class TestStack(unittest.TestCase):
    def build_stack(self): return Stack([1, 2])
    def test_helper_method(self): self.assertEqual(self.build_stack().head(), 2)
def test_input():
    with patch("builtins.input", return_value="4"):
        assert ask() == 5
def test_capsys(capsys):
    greet("Bo")
    assert capsys.readouterr().out == "Hello, Bo\\n"
@settings(max_examples=5, database=None, deadline=None, phases=["generate"])
@given(strategies.lists(strategies.integers(), min_size=2, unique=True))
def test_hypothesis(items): assert Stack(items).head() == items[-1]
@pytest.mark.parametrize("size", [2**power for power in range(2)])
def test_computed_rows(size): assert Stack(range(size)).head() == size - 1
"""


def apply_edits(source, edits):
    for old_text, new_text in edits.items():
        assert source.count(old_text) == 1
        source = source.replace(old_text, new_text)
    return source


CORRECT_VARIANT = apply_edits(
    REFERENCE, {"return 100": "return 109", "np.mean(xs)": "math.fsum(xs) / len(xs) + 1e-12", "count()": "count(7)"}
)
INCORRECT_VARIANT = apply_edits(
    REFERENCE,
    {
        "pd.Series(prices)": "pd.Series(list(prices.values()), list(prices)[::-1])",
        '{"price": prices}': '{"price": list(prices.values())}, list(prices)[::-1]',
        "math.erfc(z / 2**0.5) / 2": "0",
        "return 100": "return 119",
        " - np.mean(xs)": "",
        'print("Hello,", name)': "pass",
        "next(_ids)": "1",
        "np.ones(2) / 2": "[0.5, 0.5]",
        " + 1": "",
        "self.items[-1]": "self.items[0] if self.items else None",
    },
)


def run_plain_pytest(directory, source):
    """Returns whether each test passes, by its function's name and row."""
    write_homework(directory, source, {"test_hw.py": TESTS})
    command = [sys.executable, "-m", "pytest", "-v", "--tb=no", "--doctest-modules", "--disable-plugin-autoload"]
    output = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False).stdout
    verdicts = re.findall(r"([\w\[\]]+) (PASSED|FAILED)", output.replace("hw.greet", "test_greet_doctest"))
    return {name: verdict == "PASSED" for name, verdict in verdicts}


def test_copied_tests_and_doctests_give_the_verdicts_of_plain_pytest(import_homework, tmp_path):
    imported = import_homework(REFERENCE, {"test_hw.py": TESTS})
    assert imported.counts == (15, 0), imported.notice_text
    assert (imported.bank / "tests/hw/test_hw.py").read_text() == TESTS.lstrip()
    correct_result, incorrect_result = imported.grade_submissions(CORRECT_VARIANT, INCORRECT_VARIANT)
    verdicts = {case["name"].split("::")[-1]: case["status"] == "passed" for case in incorrect_result["cases"]}
    assert correct_result["passed"] and [name for name in verdicts if verdicts[name]] == ["test_computed_rows[1]"]
    assert verdicts == run_plain_pytest(tmp_path / "plain", INCORRECT_VARIANT)


def test_tests_within_the_homework_run_with_their_setup(import_homework):
    imported = import_homework("""
        import random, unittest
        import pytest
        from nose.tools import assert_equal
        class Queue:
            def __init__(self, items): self.items = list(items)
            def take(self): return self.items.pop(0) * scale
        scale = 1
        queue = Queue([1, 2, 3])
        assert queue.take() == 1
        scale = 10
        assert_equal(queue.take(), 20)
        assert queue.take() == 31
        random.seed(0)
        unused = random.random()
        assert Queue([random.random()]).take() == pytest.approx(7.579544)
        @pytest.fixture
        def pair(): return Queue([4, 5])
        @pytest.mark.parametrize("expected", [40, 41])
        def test_fixture(pair, expected): assert pair.take() == expected
        class TestQueue(unittest.TestCase):
            @weight(6)
            def test_empty(self): self.assertRaises(IndexError, Queue([]).take)
    """)
    assert imported.counts == (5, 2), imported.notice_text
    assert "hw.py:12" in imported.notice_text and "assert 30 == 31" in imported.notice_text
    assert imported.problems["hw"]["deselect"] == ["tests/hw/test_Queue_visible.py::test_fixture[41]"]
    stateless = "class Queue:\n    def __init__(self, items): self.take = lambda: items[0] * scale"
    assert imported.get_scores(imported.problems["hw"]["reference"], stateless) == [1, 0.9]


def test_nbgrader_cell_earns_its_points_only_with_its_hidden_part(import_homework):
    square = "def square(x):\n    ### BEGIN SOLUTION\n    return x * x\n    ### END SOLUTION"
    hidden_part = "### BEGIN HIDDEN TESTS\nassert area(-3) == 9\n### END HIDDEN TESTS"
    deletion = "saved = square\ndel square\ntry:\n    area(1)\nexcept NameError:\n    pass\nelse:\n    assert False\n"
    imported = import_homework(
        [
            ("code", f"{square}\ndef area(side):\n    return square(side)  # SOLUTION", SOLUTION_METADATA),
            ("code", f"assert area(2) == 4\n{hidden_part}", {"grade": True, "points": 5}),
            ("code", f"{deletion}finally:\n    square = saved", {"grade": True, "points": 3}),
            ("code", "### AUTOTEST area(0.5); area(1)", {"grade": True, "points": 2}),
        ]
    )
    assert imported.counts == (3, 0), imported.notice_text
    template = "def square(x): return {}\ndef area(x): return {}"
    solutions = [("x**2 + (1e-3 if x % 1 else 0)", "square(x)"), ("x * abs(x)", "square(x)"), ("x * x", "float(x * x)")]
    assert imported.get_scores(*(template.format(*bodies) for bodies in solutions)) == [1, 0.5, 0.5]


def test_otter_variable_is_graded_in_a_notebook_from_the_old_handout(import_homework):
    hidden_test = '""" # BEGIN TEST CONFIG\nhidden: true\npoints: 3\n""" # END TEST CONFIG\n'
    given_cells = [("code", "import numpy as np\nrewards = np.array([1, 3, 8])"), ("code", "rewards.no_such_method()")]
    imported = import_homework(
        given_cells
        + build_otter_question(
            "name: q1\npoints: 5",
            "Set `total`.",
            "total = rewards.sum() # SOLUTION",
            ("total > rewards[0]", "True"),  # As NumPy 1 shows it.
            ("print(type(total).__name__)", "int64\n"),
            (f"{hidden_test}def test_total(env):\n    assert env['total'] == 12\ntest_total(globals()) # IGNORE",),
        )
    )
    assert imported.counts == (3, 0), imported.notice_text
    notebooks = [
        [
            ("code", "import otter\ngrader = otter.Notebook()"),
            *given_cells,
            ("code", f"total = {answer}\ngrader.check('q1')"),
        ]
        for answer in ("np.sum(rewards)", "rewards.max()", "...")
    ]
    assert imported.get_scores(*notebooks) == [1, 0.4, 0]


def test_otter_metadata_tests_survive_a_cell_that_fails_on_purpose(import_homework):
    cases = [{"code": ">>> len(xs)\n3", "hidden": False}, {"code": ">>> xs[-1]\n4242"}]
    cells = [("code", "xs = [1, 2]"), ("code", "xs.append(4242)"), ("code", "xs.remove(7)"), ("code", "xs + 2")]
    imported = import_homework(cells, metadata={"otter": {"tests": {"q1": {"suites": [{"cases": cases}]}}}})
    assert imported.counts == (2, 0) and "4242" not in imported.problems["hw"]["starter"], imported.notice_text
    assert imported.get_scores(cells, [("code", "xs = [1, 2, 3]")]) == [1, 0.5]


def test_otter_test_files_keep_their_points(import_homework):
    exception_based = """
        from otter.test_files import test_case
        OK_FORMAT = False
        name = "q1"
        points = 10
        @test_case(points=3, hidden=True)
        def test_a(half): assert half(-2) == -1
        @test_case()
        def test_b(half, missing): assert half(1) == 0.5 and missing is None
    """
    imported = import_homework("def half(x):\n    return x / 2\n", {"tests/q1.py": exception_based})
    assert imported.get_scores("def half(x): return abs(x) / 2", "def half(x): return x // 2") == [0.7, 0.3]


def test_function_that_takes_the_solution_compares_it_with_the_reference(import_homework):
    tests = """
        from wrappers import Unused, ZERO
        def test_against_oracle(triple):
            import hw as solutions
            assert triple(5) == solutions.triple(5)
        def test_not_called(triple):
            assert triple(0) == ZERO
    """
    wrappers = "import not_installed\nclass Unused(not_installed.Base): ...\nZERO = 0"
    homework = "import tests\ndef triple(x):\n    return x + x + x\ntests.test_against_oracle(triple)\n"
    imported = import_homework(homework, {"tests.py": tests, "wrappers.py": wrappers})
    (result,) = imported.grade_submissions("def triple(x): return 2 * x")
    assert [(case["hidden"], case["status"]) for case in result["cases"]] == [(False, "passed"), (True, "wrong")]


def test_package_is_one_problem(tmp_path, grader):
    files = {
        "shapes/__init__.py": "from .circle import area",
        "shapes/circle.py": "def area(r):\n    return 3 * r * r",
        "tests/__init__.py": "",
        "tests/radii.py": "R = 2",
        "tests/test_area.py": "import shapes\nfrom .radii import R\ndef test_area(): assert shapes.area(R) == 12",
    }
    write_homework(tmp_path / "course", "", files)
    summary = convert_homework(tmp_path / "bank", "hw", tmp_path / "course/shapes", [], grader.get_sandbox())
    problem = ImportedHomework(tmp_path / "bank", summary, grader.get_sandbox()).problems["hw"]
    assert (summary.converted_count, problem["module"]) == (1, "shapes")
    assert problem["starter"] == {"__init__.py": "from .circle import area\n", "circle.py": "def area(r):\n    ...\n"}


def test_printed_results_become_scripts(import_homework):
    imported = import_homework("""
        import random
        def triple(x): return 3 * x
        def roll(): return random.random()
        print("error:", abs(triple(777) - 2331))
        print(f"it is {triple(0.1):.1f}")
        print(roll())
    """)
    scripts = [case["script"] for case in imported.problems["hw"]["cases"]]
    assert scripts == ["print(triple(777))\n", "print(triple(0.1))\n"] and "random numbers" in imported.notice_text
    assert imported.get_scores("def triple(x): return x + x + x", "def triple(x): return 2331") == [1, 0.5]


def test_test_uses_the_modules_and_data_beside_the_homework(import_homework):
    homework = "import grader\ndef third(x): return x / 3\nassert grader.is_near(third(1), open('expected.txt').read())"
    helper = "def is_near(value, text): return abs(value - float(text)) < 0.01"
    imported = import_homework(homework, {"grader.py": helper, "expected.txt": "0.33"})
    assert imported.get_scores("def third(x): return 0.335", "def third(x): return 0.3") == [1, 0]


def test_errors_that_follow_from_a_missing_package_have_one_cause(import_homework):
    cells = ["from not_installed import *", "a = load()  # SOLUTION", "assert a", "b = a + 1  # SOLUTION", "assert b"]
    imported = import_homework([("code", cell) for cell in cells])
    assert imported.counts == (0, 2) and "NameError" not in imported.notice_text
    assert imported.notice_text.count("does not pass it: ModuleNotFoundError: No module named 'not_installed'") == 1
