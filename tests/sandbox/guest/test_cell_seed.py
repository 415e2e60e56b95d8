"""The problem key `cell_seed` applies before each cell of a notebook."""

import json

import pytest

from grader import Grader
from tests.support import write_file

PROBLEM = """
title: Draws
defines: [draws]
statement: Draw.
starter: draws = ...
cell_seed: {cell_seed}
reference: |
  import random, numpy as np
  random.seed(42); np.random.seed(42)
  draws = [random.random(), np.random.rand()]
cases: [script: print(draws)]
"""
SETUP_CELL = "import random, numpy as np\nseed = 90\nrandom.random(), np.random.rand()"


@pytest.mark.parametrize(
    ("cell_seed", "seeding_code", "is_passed"),
    [("42", "", True), ("7", "", False), ("{seed: 42}", "random.seed(seed); np.random.seed(seed)\n", True)],
)
def test_cell_seed_decides_the_draws(tmp_path, cell_seed, seeding_code, is_passed):
    write_file(tmp_path / "bank" / "draws.yaml", PROBLEM.format(cell_seed=cell_seed))
    sources = [SETUP_CELL, f"{seeding_code}draws = [random.random(), np.random.rand()]"]
    notebook = {"cells": [{"cell_type": "code", "source": source} for source in sources]}
    with Grader(tmp_path / "bank") as grader:
        (result,) = grader.grade_file(write_file(tmp_path / "draws.ipynb", json.dumps(notebook)), fix=False)
    assert result["passed"] is is_passed
