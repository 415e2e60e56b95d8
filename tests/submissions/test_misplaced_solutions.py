"""A notebook's report names the cell that the learner has to change."""

import json

import pytest

from grader.reports.text import format_result
from tests.support import (
    CORRECT_GAE,
    INCORRECT_GAE,
    collapse_whitespace,
    make_notebook_json,
    parse_results,
    run_cli,
    write_file,
)

STUB = 'def gae(rewards, values, gamma, lam):\n    """Fill\n    this in."""\n    raise NotImplementedError("TODO")\n'
SYNTAX_ERROR_CELL = "def gae(rewards, values, gamma, lam):\n    for reward in rewards:\n    return 1\n"
IMPORTS = "import math\n\n\nimport numpy as np"


def make_notebook(*cells):
    """Return a notebook. Each of `cells` is either code, or a pair of a cell type and its text."""
    pairs = [("code", cell) if isinstance(cell, str) else cell for cell in cells]
    return json.dumps({"nbformat": 4, "cells": [{"cell_type": kind, "source": text} for kind, text in pairs]})


@pytest.fixture
def grade_notebook(grader, tmp_path):
    return lambda *cells: grader.grade_file(write_file(tmp_path / "hw.ipynb", make_notebook(*cells)), fix=False)[0]


def test_passing_notebook_summarizes_skipped_lines_in_one_line(grade_notebook):
    result = grade_notebook("%matplotlib inline\n" * 15, CORRECT_GAE, "plot()\n" * 25)
    (line,) = (line for line in format_result(result).splitlines() if "✓" not in line)
    assert line == "  Skipped some top-level code that the solution does not need."
    assert "cell 3, line 25" in format_result(result, verbose=True)


@pytest.mark.parametrize("other_cell", ["print(gae([1], [1, 2], 1, 1)", "def test_gae(:\n    pass", "my gae is above"])
@pytest.mark.parametrize("is_later", [True, False])
def test_syntax_error_in_solution_cell_is_the_main_message(grade_notebook, other_cell, is_later):
    result = (
        grade_notebook(IMPORTS, SYNTAX_ERROR_CELL, other_cell)
        if is_later
        else grade_notebook(other_cell, SYNTAX_ERROR_CELL)
    )
    assert result["traceback"] == ["cell 2, line 3: return 1"]
    assert result["message"] == (
        "IndentationError: expected an indented block after 'for' statement on line 2 (cell 2, line 3)"
    )


@pytest.mark.parametrize("earlier", [STUB, INCORRECT_GAE])
def test_syntax_error_in_redefinition_is_reported(grade_notebook, earlier):
    pattern = grade_notebook(IMPORTS, earlier, SYNTAX_ERROR_CELL)["pattern"]
    assert pattern.startswith("Your `gae` has a syntax error at cell 3, line 3, so the one at cell 2, line ")
    assert pattern.endswith("'for' statement on line 2")


@pytest.mark.parametrize(
    ("kind", "text", "name"),
    [
        ("markdown", CORRECT_GAE, "Markdown"),
        ("markdown", f"Here's mine:\n```python\n{CORRECT_GAE}```", "Markdown"),
        ("raw", CORRECT_GAE, "raw"),
    ],
)
@pytest.mark.parametrize("code", [IMPORTS, STUB])
def test_solution_in_text_cell_is_reported_and_not_run(grade_notebook, kind, text, name, code):
    result = grade_notebook(("markdown", "# Homework"), code, (kind, text), "x = 1")
    assert result["score"] == 0
    assert f"is written in cell 3, a {name} cell, which is never run" in collapse_whitespace(format_result(result))


def test_function_quoted_in_markdown_is_not_reported_as_solution(grade_notebook):
    assert "Markdown" not in format_result(grade_notebook(("markdown", f"```\n{STUB}```"), STUB))
    assert "Markdown" not in format_result(grade_notebook(("markdown", CORRECT_GAE), INCORRECT_GAE))
    assert grade_notebook(("markdown", INCORRECT_GAE + "\0\x0c\r'''"), CORRECT_GAE)["passed"]


def test_grade_reports_text_cell_beside_other_solutions(tmp_path):
    write_file(tmp_path / "ada/hw.ipynb", make_notebook("def td_residuals(*args): return 1", ("raw", CORRECT_GAE)))
    results = parse_results(
        run_cli("grade", tmp_path, "--problem=gae", "--problem=td_residuals", "--format=json", "--no-fix")
    )
    assert "cell 2, a raw cell" in results[0]["message"]


def test_stub_that_overrides_solution_is_reported(grader, tmp_path):
    solution = 'def gae(*args):\n    """Two\n    lines."""\n    return [0]\n'
    in_file = grader.grade_source(solution + STUB, "gae", fix=False)
    (in_notebook,) = grader.grade_file(
        write_file(tmp_path / "hw.ipynb", make_notebook_json(IMPORTS, solution, "\n" + STUB)), fix=False
    )
    assert in_file["pattern"].startswith("Your `gae` at line 1 is replaced by the unfinished one at line 5.")
    assert "at cell 2, line 1 is replaced by the unfinished one at cell 3, line 2." in in_notebook["pattern"]
    assert grader.grade_source(CORRECT_GAE + STUB, "gae", fix=False)["score"] == 0


def test_stub_before_solution_is_not_reported(grade_notebook):
    assert "unfinished" not in format_result(grade_notebook(STUB, INCORRECT_GAE))
