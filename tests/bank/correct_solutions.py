"""Loads the alternative correct solutions in `right/<id>.py`, which are functions or classes named `with_*`."""

import re
from pathlib import Path

import pytest

from tests.support import ROOT, needs_torch

PROBLEM_IDS = sorted(path.stem for path in (ROOT / "problems").glob("*.yaml"))


def read_correct_solutions(problem):
    path = Path(__file__).parent / "right" / f"{problem}.py"
    return path.read_text(encoding="utf-8") if path.exists() else ""


def list_solution_names(problem):
    return re.findall(r"(?m)^(?:def|class) (with_\w+)", read_correct_solutions(problem))


def parametrize_over_solutions(problems):
    return pytest.mark.parametrize(
        ("problem", "solution_name"),
        [
            pytest.param(problem, solution_name, marks=[needs_torch] if problem.startswith("torch_") else [])
            for problem in problems
            for solution_name in list_solution_names(problem)
        ],
    )


def build_solution_source(grader, problem, solution_name):
    return f"{read_correct_solutions(problem)}\n{grader.bank.metadata_by_id[problem]['function']} = {solution_name}\n"
