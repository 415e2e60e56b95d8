"""A problem's `forbid` key applies to the code that the required definitions reach, and to no other."""

import pytest

from grader import Grader
from tests.support import make_problem_text, write_file

PERMITTED_SORT = "def own(xs): return [min(xs), max(xs)]\n"


@pytest.fixture(scope="module")
def sorting_grader(tmp_path_factory):
    bank = tmp_path_factory.mktemp("bank")
    keys = {"function": "f", "starter": "def f(xs): ...", "reference": PERMITTED_SORT + "def f(xs): return own(xs)"}
    write_file(
        bank / "p.yaml",
        make_problem_text(
            **keys, forbid=["sorted", ".sort", "numpy.linalg"], cases=[{"args": {"xs": [2, 1]}}], fix=False
        ),
    )
    with Grader(bank) as grader:
        yield grader


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("def f(xs):\n    return sorted(xs)", 2),
        ("def g(xs):\n    ys = xs[:]\n    ys.sort()\n    return ys\ndef f(xs): return g(xs)", 3),
        ("order = sorted\ndef f(xs): return order(xs)", 1),
        ("from builtins import sorted as s\ndef f(xs): return s(xs)", 2),
        ("import numpy as np\ndef f(xs): return np.linalg.norm(xs)", 2),
        ("from numpy import linalg as la\ndef f(xs): return la.norm(xs)", 2),
        ("from numpy.linalg import *\ndef f(xs): return norm(xs)", 2),
        ("def f(xs):\n    from numpy.linalg import norm as n\n    return n(xs)", 3),
        ("import numpy\nxp = numpy\ndef f(xs): return xp.linalg.norm(xs)", 3),
        ("import importlib\ndef f(xs): return importlib.import_module('numpy.linalg').norm(xs)", 2),
        ("class A:\n    def go(self, xs): return sorted(xs)\ndef f(xs): return A().go(xs)", 2),
        ("def g(sorted): pass\ndef f(xs): return [sorted(xs) for _ in xs][0]", 2),
    ],
)
def test_forbidden_name_scores_zero_and_reports_its_line(sorting_grader, source, line):
    result = sorting_grader.grade_source(source, "p")
    assert (result["score"], result["places"][0]["line"]) == (0, line)
    assert "must be solved without" in result["message"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(xs):\n    sorted = own(xs)\n    return sorted",
        "sorted = own\ndef f(xs): return sorted(xs)",
        "def f(sorted): return own(sorted)  # Not sorted(xs), nor xs.sort().",
        "def f(xs): return own(xs)\nassert f([2, 1]) == sorted([2, 1])\ndef unused(xs): xs.sort()",
        "def f(xs): return sorted(xs)\nf = own",
        "def f(xs): return own(xs)\nf = f(sorted([3, 1]))",
        "V = 0\ndef f(xs): return V or own(xs)\nfor V in [0]:\n    assert f([2, 1]) == sorted([2, 1])",
        "def f(xs): return sorted(xs)\ndef f(xs): return own(xs)",
        "import numpy.linalg\nclass A:\n    def sort(self, xs): return own(xs)\ndef f(xs): return A().sort(xs)",
        "xs = [2, 1]\nxs.sort()\ndef f(xs): return own(xs)\nif __name__ == '__main__':\n    own = sorted",
    ],
)
def test_shadowed_or_unreachable_forbidden_name_passes(sorting_grader, source):
    assert sorting_grader.grade_source(PERMITTED_SORT + source, "p")["passed"]


def test_shadowed_forbidden_builtin_is_not_restored(sorting_grader):
    assert sorting_grader.grade_source("def f(xs): return sorted(xs)\nsorted = 0", "p")["score"] == 0


def test_forbidden_name_in_a_local_module_counts_only_if_reachable(sorting_grader, tmp_path):
    write_file(tmp_path / "tools.py", PERMITTED_SORT + "def quick(xs): return sorted(xs)")

    def grade_alias(name):
        (result,) = sorting_grader.grade_file(write_file(tmp_path / "p.py", f"import tools\nf = tools.{name}"))
        return result

    assert grade_alias("own")["passed"]
    assert grade_alias("quick")["traceback"] == ["tools.py, line 2: def quick(xs): return sorted(xs)"]
