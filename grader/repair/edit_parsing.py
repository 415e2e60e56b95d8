"""Parses and validates the list of possible edits that the sandbox sends."""

import json
from typing import Any

from grader.mutation.edits import RepairEdit
from grader.repair.localization import HINTS_BY_EDIT_KIND
from grader.sandbox.execution_result import ExecutionResult

_MAX_SPANS_PER_EDIT = 100


def parse_edit_list(reply: ExecutionResult, source_length: int) -> list[RepairEdit]:
    """Returns the edits in the JSON text of `reply`, or an empty list if it is malformed.

    The solution has run in the process that listed the edits, so `reply` is untrusted. An edit of an unknown kind, or
    with no spans or too many, is dropped.
    """
    try:
        decoded = [_decode_edit(fields, source_length) for fields in json.loads(str(reply.value))]
    except ValueError, TypeError, OverflowError, RecursionError:
        return []
    edits = [edit for edit in decoded if edit is not None]
    return edits if all(_is_within_source(edit, source_length) for edit in edits) else []


def _decode_edit(fields: Any, source_length: int) -> RepairEdit | None:
    cost, kind, text_edits, highlight_spans, (first_line, last_line), *_ = fields
    if kind not in HINTS_BY_EDIT_KIND:
        return None
    if not 0 < len(highlight_spans) <= _MAX_SPANS_PER_EDIT or not 0 < len(text_edits) <= _MAX_SPANS_PER_EDIT:
        return None
    return RepairEdit(
        cost=int(cost),
        kind=kind,
        # Encoding raises for a lone surrogate.
        text_edits=tuple((int(start), int(end), str(text).encode().decode()) for start, end, text in text_edits),
        highlight_spans=tuple((int(start), int(end)) for start, end in highlight_spans),
        line_range=(max(0, int(first_line)), min(int(last_line), source_length)),
    )


def _is_within_source(edit: RepairEdit, source_length: int) -> bool:
    replaced_spans = [(start, end) for start, end, _ in edit.text_edits]
    return all(0 <= start <= end <= source_length for start, end in (*replaced_spans, *edit.highlight_spans))
