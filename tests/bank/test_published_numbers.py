"""The references reproduce answers published by others. The numbers are kept outside the repository."""

import json
from importlib import import_module

import numpy as np
import pytest

from tests.support import ROOT

VECTORS_PATH = ROOT.parent / "shared" / "vectors.jsonl"

if not VECTORS_PATH.exists():
    pytest.skip("../shared/vectors.jsonl is absent", allow_module_level=True)


@pytest.mark.parametrize(
    "vector",
    list(map(json.loads, VECTORS_PATH.read_text(encoding="utf-8").splitlines())),
    ids=lambda vector: vector["id"],
)
def test_reference_matches_published_answer(grader, vector):
    problem = vector["problem"]
    function = getattr(import_module(f"solutions.{problem}"), grader.bank.load_problem(problem).spec.function)
    np.testing.assert_allclose(function(**vector["args"]), vector["expected"], vector["rtol"], vector["atol"])
