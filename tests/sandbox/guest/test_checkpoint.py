"""The problem key `checkpoint` stops a solution's top level at a test."""

import json

import pytest

from grader import Grader, GraderError
from tests.support import write_file

PROBLEM = """
title: Total
defines: [total]
statement: Set `total`.
starter: total = ...
reference: total = 3
checkpoint: {checkpoint}
cases: [script: print(total)]
"""
OTTER_METADATA = {"otter": {"tests": ["q1"]}}
NBGRADER_METADATA = {"nbgrader": {"grade": True, "grade_id": "q1"}}
NOTEBOOKS = {
    "otter metadata": [("total = 2\ntotal += 1", OTTER_METADATA), ("total = 4", {}), ("invalid python", {})],
    "otter metadata in the last cell": [("total = 2", {}), ("total = 3", OTTER_METADATA)],
    "keyword": [("total = 3\ngrader.check(question='q1')\ntotal = 4", {})],
    "uncalled function": [("def f(): grader.check('q1')", {}), ("total = 3", {})],
    "copied nbgrader cell": [("", NBGRADER_METADATA), ("total = 3", {}), ("total = 4", NBGRADER_METADATA)],
    "invalid metadata": [("total = 2", {"otter": {"tests": [[], "\ud800"]}}), ("total = 3", {"nbgrader": 1})],
}


def test_named_checkpoint_is_found_in_code_and_in_metadata(tmp_path):
    write_file(tmp_path / "bank/total.yaml", PROBLEM.format(checkpoint="{name: q1}"))
    with Grader(tmp_path / "bank") as grader:
        for variant, cells in NOTEBOOKS.items():
            notebook = {"cells": [{"cell_type": "code", "source": code, "metadata": data} for code, data in cells]}
            (result,) = grader.grade_file(write_file(tmp_path / "total.ipynb", json.dumps(notebook)), fix=False)
            assert result["passed"] and not result.get("skipped"), variant


@pytest.mark.parametrize("checkpoint", ["{}", "{cell: a}", "{name: a, code: b}", "{code: 'assert ('}"])
def test_invalid_checkpoint_is_refused(tmp_path, checkpoint):
    write_file(tmp_path / "bank/total.yaml", PROBLEM.format(checkpoint=checkpoint))
    with Grader(tmp_path / "bank") as grader, pytest.raises(GraderError, match="checkpoint"):
        grader.grade_source("total = 3", "total")
