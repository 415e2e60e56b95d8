"""Both back ends give the same verdict and diagnosis. GRADER_PARITY=all checks every mistake variant in the bank."""

import os
import sys

import pytest

from grader import Grader
from grader.problems.bank import ProblemBank
from tests.support import get_diagnosis_ids, get_violation_ids

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="compares with the Linux sandbox")

CHECKS_WHOLE_BANK = os.environ.get("GRADER_PARITY") == "all"


def iter_solutions():
    bank = ProblemBank()
    portable_problems = [problem for problem, metadata in bank.metadata_by_id.items() if not metadata["packages"]]
    for problem in portable_problems if CHECKS_WHOLE_BANK else ["gae"]:
        loaded = bank.load_problem(problem)
        yield pytest.param(problem, loaded.reference, True, id=f"{problem}-reference")
        for mistake_index, mistake in list(enumerate(loaded.spec.mistakes))[:: 1 if CHECKS_WHOLE_BANK else 3]:
            for variant_number, source in enumerate(
                list(loaded.iter_mistake_variants(mistake_index))[: None if CHECKS_WHOLE_BANK else 1], 1
            ):
                yield pytest.param(problem, source, False, id=f"{problem}-{mistake.id}-{variant_number}")


@pytest.fixture(scope="module")
def graders():
    """A grader for each sandbox. Each compiles its own answer keys."""
    with Grader(sandbox="linux") as linux, Grader(sandbox="wasm") as wasm:
        yield linux, wasm


def summarize_result(result):
    cases = [(case["name"], case["status"]) for case in result["cases"]]
    return result["passed"], result["score"], get_diagnosis_ids(result), get_violation_ids(result), cases


@pytest.mark.parametrize(("problem", "source", "is_correct"), list(iter_solutions()))
def test_verdict_and_diagnosis_equal_linux(graders, optimizing_deno, problem, source, is_correct):
    linux, wasm = (grader.grade_source(source, problem, fix=False) for grader in graders)
    assert (linux["sandbox"], wasm["sandbox"]) == ("linux", "wasm")
    assert summarize_result(wasm) == summarize_result(linux)
    assert wasm["passed"] == is_correct
