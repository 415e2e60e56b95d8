"""A required name may be a variable, and the lines with which a notebook checks itself have no effect."""

import pytest

from grader import Grader
from tests.support import CORRECT_GAE, make_notebook_json, make_problem_text, parse_results, run_cli, write_file

STARTER = "rewards = [int(line) for line in open('rewards.txt')]\ntotal = ...\nmax = ...\n"
READ_REWARDS = STARTER.splitlines()[0]
SLOW_LOOP = "for _ in range(10**10): pass"


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    directory = tmp_path_factory.mktemp("variables") / "bank"
    write_file(directory / "rewards.txt", "1\n8\n3\n")
    problem = make_problem_text(
        defines=["total", "max"],
        starter=STARTER,
        reference=f"{READ_REWARDS}\ntotal = sum(rewards)\nmax = max(rewards)",
        files=["rewards.txt"],
        forbid=["sorted", ".sort"],
        limits={"cpu_seconds": 0.2},
        cases=[{"script": "total"}, {"script": "def get(): return max\nget()"}],
    )
    write_file(directory / "lab.yaml", problem)
    cases = [{"script": "print(report)"}]
    problem = make_problem_text(defines=["report"], starter="report = ...", reference="report = 'a'", cases=cases)
    write_file(directory / "essay.yaml", problem)
    code = "def check(x): return x"
    problem = make_problem_text(function="check", starter=code, reference=code, cases=[{"args": {"x": 1}}])
    write_file(directory / "identity.yaml", problem)
    return directory


@pytest.fixture(scope="module")
def grade_cells(bank):
    with Grader(bank) as grader:

        def grade(*cells):
            path = write_file(bank.parent / "ada" / "hw.ipynb", make_notebook_json(READ_REWARDS, *cells))
            (result,) = grader.grade_file(path, fix=False)
            return result

        yield grade


@pytest.mark.parametrize(
    "cells",
    [
        ["total = ...", "total, max = sum(rewards), max(rewards)"],
        ["total: int = 0\nfor reward in rewards:\n    total += reward", "if rewards: max = 8"],
        ["def total(): return 12\ntotal = total()", "from numpy import max\nmax = max(rewards)"],
        ["total = 11; max = 8", "assert total == 12\ntotal += len('a')"],
        # After a timeout, only the statements that may affect a variable run.
        [SLOW_LOOP, "xs = list(rewards); ys = xs", "ys.pop()", "total = sum(xs) + 3; xs = rewards; max = 8"],
        [SLOW_LOOP, "xs = []\ndef add(): xs.append(4); return 4", "add()\nadd()", "max = sum(xs); total = max + add()"],
        [SLOW_LOOP, "import random\nrandom.seed(1)\nrandom.random()", "max = int(random.random() * 10); total = 12"],
    ],
)
def test_variable_has_the_value_that_python_gives(grade_cells, cells):
    result = grade_cells(*cells)
    assert (result["problem"], result["passed"]) == ("lab", True)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("max = ...", "`max` is not answered yet"),
        ("Max = 8", "The file has no variable named `max` at its top level. It has `Max`."),
        ("max = ...\nmax = rewards[3]", "IndexError"),
        ("max = (8", "SyntaxError"),
        ("if __name__ == '__main__':\n    max = 8", "which is not run"),
    ],
)
def test_missing_variable_fails_only_the_cases_that_read_it(grade_cells, cell, message):
    result = grade_cells(cell, "total = 12")
    assert [case["status"] for case in result["cases"]] == ["passed", "error"]
    assert message in result["cases"][1]["message"]


def test_statement_does_not_give_the_answer_as_an_example(bank):
    statement = run_cli("show", "lab", "--problems", bank).stdout
    assert "total = ..." in statement
    assert "Examples" not in statement


def test_forbidden_name_counts_only_if_a_variable_depends_on_it(grade_cells):
    assert grade_cells("total, max = 12, rewards[1]", "print(sorted(rewards))")["passed"]
    assert "without `.sort`" in grade_cells("rewards.sort()", "total, max = 12, rewards[-1]")["message"]


CHECKER_CELLS = [
    ['import otter\ngrader = otter.Notebook("lab.ipynb")', 'grader.check("q1")', "grader.check_all()\ngrader.export()"],
    ['grader.check("q1")'],
    [
        "from client.api.notebook import Notebook\nok = Notebook('lab.ok')\n_ = ok.auth(inline=True)",
        "import os\n_ = [ok.grade(q[:-3]) for q in os.listdir('tests')]",
    ],
    [
        "import grader\ngrader.show('lab'); grader.hint('lab')\nreport = grader.check(later, problems='x')",
        "report = grader.check('lab')\nassert report.passed\nprint(f'{report.score:.0%}', report.score * 100 > 50)",
    ],
    ["from grader import check, show as describe\ndescribe('lab')\nreport = check(total)"],
]


@pytest.mark.parametrize("cells", CHECKER_CELLS)
def test_checker_lines_are_silent_and_match_no_other_problem(grade_cells, cells):
    result = grade_cells("total, max = 12, 8", *cells)
    assert (result["problem"], result["passed"], result.get("skipped")) == ("lab", True, None)


def test_checker_lines_in_a_function_problem(grader, tmp_path):
    cells = ["import grader", CORRECT_GAE, "td_residuals = grader.check(gae)", "grader.check('td_residuals')"]
    (result,) = grader.grade_file(write_file(tmp_path / "hw.ipynb", make_notebook_json(*cells)))
    assert (result["problem"], result["passed"], result.get("skipped")) == ("gae", True, None)


def test_grade_prefers_the_answered_notebook_to_the_handout(bank, tmp_path):
    for learner, total in (("ada", 12), ("bob", 13)):
        write_file(tmp_path / learner / "lab.ipynb", make_notebook_json(STARTER))
        write_file(tmp_path / learner / "work.ipynb", make_notebook_json(f"total = {total}", "max = 8"))
    assert run_cli("publish", "--problems", bank, "--out", bank.parent / "published").returncode == 0
    results = parse_results(run_cli("grade", tmp_path, "--problems", bank.parent / "published", "--format", "json"))
    assert [(result["learner"], result["score"]) for result in results] == [("ada", 1), ("bob", 0.5)]
