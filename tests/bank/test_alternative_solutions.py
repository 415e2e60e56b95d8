"""Correct solutions pass, whatever their style."""

import re
import shutil

import pytest

from grader import Grader
from grader.models.results import get_findings
from tests.bank.correct_solutions import (
    PROBLEM_IDS,
    build_solution_source,
    list_solution_names,
    parametrize_over_solutions,
)
from tests.support import ROOT, write_file


@pytest.fixture(scope="module", params=[None, 1], ids=["default_seed", "another_seed"])
def seeded_grader(request, isolated_home, tmp_path_factory):
    bank = None if request.param is None else copy_bank_without_mistakes(tmp_path_factory.mktemp("bank"))
    with Grader(bank, seed=request.param) as grader:
        yield grader


def copy_bank_without_mistakes(directory):
    """Known mistakes take most of the time of compiling a problem, and only explain a solution that has failed."""
    for name in ("problems", "solutions"):
        shutil.copytree(ROOT / name, directory / name)
    for path in (directory / "problems").glob("*.yaml"):
        write_file(path, re.sub(r"(?m)^mistakes:\n(?:(?: .*)?\n)*", "", path.read_text(encoding="utf-8")))
    return directory / "problems"


@pytest.mark.parametrize("problem", PROBLEM_IDS)
def test_each_problem_has_four_correct_solutions_including_float32(problem):
    assert len(set(list_solution_names(problem))) >= 4
    assert any("float32" in solution_name for solution_name in list_solution_names(problem))


@parametrize_over_solutions(PROBLEM_IDS)
def test_alternative_correct_solution_passes(seeded_grader, problem, solution_name):
    result = seeded_grader.grade_source(
        build_solution_source(seeded_grader, problem, solution_name), problem, fix=False
    )
    assert [case for case in result["cases"] if case["status"] != "passed"] == []
    assert get_findings(result) == []
    assert result["passed"], result.get("message")
