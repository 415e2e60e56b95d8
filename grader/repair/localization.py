"""Builds a `Fix` from the edits that the repair search found: the lines to look at, and a hint for each kind of bug."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
lazy from difflib import SequenceMatcher

from grader.models.results import Fix, FixLine, LineChange, format_location
from grader.models.source import Source
from grader.mutation.edits import RepairEdit, TextSpan, apply_text_edits
from grader.utils.text import escape_to_one_line, join_with_and

# Each hint completes "Look at ...", with the lines in place of `{}`. None may reveal the edit.
HINTS_BY_EDIT_KIND = {
    "arguments": "the arguments of the call on {}",
    "assignment": "the assignment on {}",
    "brackets": "the brackets on {}",
    "branches": "the two branches on {}",
    "call": "what is called on {}, or should be",
    "comparison": "the comparison on {}",
    "condition": "the condition on {}",
    "constant": "the constant on {}",
    "copy": "whether a copy is made on {}",
    "empty test": "which values the test on {} is true for",
    "extra": "whether {} should be there",
    "function": "which function is called on {}",
    "import": "where the name on {} comes from",
    "indentation": "the indentation of {}",
    "index": "the index on {}",
    "jump": "where the loop goes from {}",
    "keyword": "the first word of {}",
    "loop": "what the loop on {} goes through",
    "missing factor": "a factor that is missing on {}",
    "missing term": "a term that is missing on {}",
    "name": "the name on {}",
    "no copy": "whether the code from {} on should change its argument",
    "no guard": "what the code from {} on does with an empty input",
    "no return": "what is returned if the function gets past {}",
    "no start": "a variable that needs its first value before {}",
    "no step": "a step that is missing after {}",
    "off by one": "a value that is off by one on {}",
    "operator": "the operator on {}",
    "order": "the order of things on {}",
    "place": "the position of {}",
    "return": "what is returned on {}, if anything",
    "sign": "the sign on {}",
    "slice": "which entries are taken on {}",
    "statement": "the statement on {}",
    "terms": "the terms of the expression on {}",
    "transpose": "the shape of the array on {}",
    "type": "the type of the value on {}",
    "unused": "what becomes of the result of {}",
    "value": "which value is used on {}",
    "variable": "which variable is used on {}",
}
_PHRASES_BY_EDIT_COUNT = {
    1: "One small change there makes",
    2: "Two small changes there make",
    3: "Three small changes there make",
}
_MAX_LINE_LENGTH = 1000


class _ColumnRange(NamedTuple):
    start: int
    end: int


def build_fix(
    source: Source, edits: Sequence[RepairEdit], unwritten_names: Sequence[str] = (), *, filename: str = ""
) -> Fix:
    """Returns the fix that `edits` make to `source`, including the patched text, which `redact_fix` removes.

    The cases that need one of `unwritten_names` were not part of the search. `filename` is given if `source` is one
    module of a package.
    """
    columns_by_line: dict[int, _ColumnRange] = {}
    lines_by_kind: dict[str, set[int]] = {}
    for edit in sorted(edits, key=lambda edit: edit.highlight_spans):
        for span in edit.highlight_spans:
            for line, columns in _split_span_by_line(source.text, span).items():
                previous = columns_by_line.get(line, columns)
                columns_by_line[line] = _ColumnRange(min(columns.start, previous.start), max(columns.end, previous.end))
                lines_by_kind.setdefault(edit.kind, set()).add(line)

    hints = [
        HINTS_BY_EDIT_KIND[kind].format(_format_line_numbers(source, sorted(lines)))
        for kind, lines in lines_by_kind.items()
    ]
    if any(edit.is_from_peer for edit in edits):  # Such an edit may rewrite a whole line.
        edit_count_phrase = "A change there makes" if len(edits) == 1 else "Changes there make"
    else:
        edit_count_phrase = _PHRASES_BY_EDIT_COUNT.get(len(edits), "Small changes there make")
    outcome = "every case that you can see pass"
    if unwritten_names:
        outcome += f", except those that need {' or '.join(f'`{name}`' for name in unwritten_names)}"
    highlighted_lines = sorted(columns_by_line)
    patched_text = apply_text_edits(source.text, [*edit.text_edits for edit in edits])
    opening = f"In {filename}, look" if filename else "Look"
    fix: Fix = {
        "lines": highlighted_lines,
        "message": f"{opening} at {', and at '.join(hints)}. {edit_count_phrase} {outcome}.",
        "marked": [_build_highlighted_line(source, line, columns_by_line[line]) for line in highlighted_lines],
        "patched": patched_text,
        "changes": list(_iter_line_changes(source, patched_text)),
    }
    for location in (*fix["marked"], *fix["changes"]):
        location["file"] = filename
    return fix


def _split_span_by_line(text: str, span: TextSpan) -> dict[int, _ColumnRange]:
    """Returns the columns of `span` by line number, without indentation, blank lines or comment lines.

    If `span` contains no code, the result is an empty range at its start.
    """
    start, end = span
    first_line = text.count("\n", 0, start) + 1
    first_column = start - text.rfind("\n", 0, start) - 1
    columns_by_line = {}
    for line, fragment in enumerate(text[start:end].split("\n"), first_line):
        code = fragment.strip()
        if code and not code.startswith("#"):
            offset = first_column if line == first_line else 0
            start_column = offset + len(fragment) - len(fragment.lstrip())
            columns_by_line[line] = _ColumnRange(start_column, start_column + len(code))
    return columns_by_line or {first_line: _ColumnRange(first_column, first_column)}


def _format_line_numbers(source: Source, lines: Sequence[int]) -> str:
    """Formats the ascending `lines` as in "line 3", "lines 3 and 7" or "cell 2, lines 3 to 5"."""
    locations = [source.get_location(line) for line in lines]
    first, last = locations[0], locations[-1]
    if len(lines) == 1 or first["cell"] != last["cell"]:
        return join_with_and([format_location(location) for location in locations])
    cell_prefix = "" if first["cell"] is None else f"cell {first['cell']}, "
    is_consecutive = lines[-1] - lines[0] == len(lines) - 1
    if len(lines) > 2 and is_consecutive:
        return f"{cell_prefix}lines {first['line']} to {last['line']}"
    return f"{cell_prefix}lines {join_with_and([str(location['line']) for location in locations])}"


def _format_code_line(text: str) -> str:
    """Makes one line of code printable: truncated, with tabs expanded and control characters escaped."""
    return escape_to_one_line(text[:_MAX_LINE_LENGTH].removesuffix("\r").expandtabs(4))


def _build_highlighted_line(source: Source, line: int, columns: _ColumnRange) -> FixLine:
    """Returns `line` of `source` in printable form, with `columns` converted to offsets in that form."""
    text = source.text.split("\n", line)[line - 1]
    return {
        **source.get_location(line),
        "text": _format_code_line(text),
        "start": len(_format_code_line(text[: columns.start])),
        "end": len(_format_code_line(text[: columns.end])),
    }


def _iter_line_changes(source: Source, patched_text: str) -> Iterator[LineChange]:
    """Yields each run of lines that differs between `source` and `patched_text`."""
    old_lines = source.text.split("\n")
    new_lines = patched_text.split("\n")
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if tag != "equal":
            yield {
                **source.get_location(old_start + 1),
                "before": [_format_code_line(line) for line in old_lines[old_start:old_end]],
                "after": [_format_code_line(line) for line in new_lines[new_start:new_end]],
            }
