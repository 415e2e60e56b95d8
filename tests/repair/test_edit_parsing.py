"""Validation of the untrusted list of edits that the sandbox sends."""

import json

import pytest

from grader.repair.edit_parsing import parse_edit_list
from grader.sandbox.execution_result import ExecutionResult


@pytest.mark.parametrize(
    ("text_edits", "highlight_spans", "expected_count"),
    [
        ([[1, 2, "-"]], [[1, 2]], 1),
        ([[1, 2, "-"]], [[1, 2]] * 5000, 0),
        ([[1, 2, "-"]] * 5000, [[1, 2]], 0),
        ([[1, 99, "-"]], [[1, 2]], 0),
        ([[1, 2, "\ud800"]], [[1, 2]], 0),
    ],
    ids=["valid", "too many spans", "too many text edits", "out of range", "lone surrogate"],
)
def test_invalid_edit_from_sandbox_is_dropped(text_edits, highlight_spans, expected_count):
    reply = ExecutionResult("returned", json.dumps([[1, "sign", text_edits, highlight_spans, [1, 1]]]))
    assert len(parse_edit_list(reply, source_length=10)) == expected_count
