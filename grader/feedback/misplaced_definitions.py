"""Explains a failure that arises because the learner's definition is not the one that ran. It changes no score."""

from collections.abc import Mapping

from grader.judge.locations import SYNTAX_ERRORS, resolve_location
from grader.models.answer_key import AnswerKey
from grader.models.definitions import (
    DEFINITION_PATTERN,
    Definition,
    extract_text_cells,
    find_definitions,
    is_implemented,
)
from grader.models.results import Result, SkippedStatement, format_location
from grader.models.source import Source

type _SyntaxErrorsByCell = Mapping[int | None, SkippedStatement]


def add_misplacement_hint(answer_key: AnswerKey, source: Source, result: Result) -> None:
    """Adds a hint to the failing `result` if a required definition was skipped, overridden or left in a text cell."""
    syntax_errors: _SyntaxErrorsByCell = {
        statement["cell"]: statement
        for statement in result.get("skipped", ())
        if statement["cell"] and not statement["file"] and statement["reason"].startswith(SYNTAX_ERRORS)
    }
    if syntax_errors and result.get("message", "").startswith(SYNTAX_ERRORS):
        _report_relevant_syntax_error(answer_key, source, syntax_errors, result)
        return

    hints = (
        _explain_ungraded_implementation(name, answer_key, source, syntax_errors)
        for name in answer_key["card"]["defines"]
    )
    hint = next(filter(None, hints), None)
    if hint is None:
        return
    if "message" not in result:
        result["pattern"] = hint
    elif not result["traceback"]:  # With a traceback, the message is an error that the learner must fix first.
        result["message"] = hint


def _report_relevant_syntax_error(
    answer_key: AnswerKey, source: Source, syntax_errors: _SyntaxErrorsByCell, result: Result
) -> None:
    """Sets the message of `result` to the syntax error in the last cell that defines a required name.

    If no such cell has one, it uses the error in the cell that `result` already points to.
    """
    first_lines = {cell: line for line, cell in source.cell_starts}
    required_names = set(answer_key["card"]["defines"])
    # Each cell is searched separately, since an unterminated string in one would hide the definitions in the next.
    defining_cells = [
        cell
        for cell, code in _split_into_cells(source.text, first_lines).items()
        if cell in syntax_errors
        and any((match[1] or match[2]) in required_names for match in DEFINITION_PATTERN.finditer(code))
    ]
    reported_cell = next((location["cell"] for location in result["places"] if not location["file"]), None)
    cell = max(defining_cells, default=reported_cell)
    if cell is None or cell not in syntax_errors:
        return

    error = syntax_errors[cell]
    line = first_lines[cell] + error["line"] - 1
    if resolved := resolve_location(answer_key, source, script=None, file_index=0, line=line):
        location_text = format_location(resolved.location)
        result["message"] = f"{error['reason']} ({location_text})"
        result["traceback"] = [f"{location_text}: {resolved.code}"]
        result["places"] = [resolved.location]


def _split_into_cells(text: str, first_lines: Mapping[int, int]) -> dict[int, str]:
    """Returns the code of each cell by its number. `first_lines` has the line of `text` on which each begins."""
    lines = text.split("\n")
    starts = [line - 1 for line in first_lines.values()]
    ends = [*starts[1:], len(lines)]
    return {cell: "\n".join(lines[start:end]) for cell, start, end in zip(first_lines, starts, ends, strict=True)}


def _explain_ungraded_implementation(
    name: str, answer_key: AnswerKey, source: Source, syntax_errors: _SyntaxErrorsByCell
) -> str | None:
    """Returns why the learner's implementation of `name` was not the one graded, or None if it was."""

    def get_cell(definition: Definition) -> int | None:
        return source.get_location(definition.line)["cell"]

    def describe_location(definition: Definition) -> str:
        return format_location(source.get_location(definition.line))

    definitions = [definition for definition in find_definitions(source.text) if definition.name == name]
    implemented = [definition for definition in definitions if is_implemented(definition, answer_key)]
    if not implemented:
        return _explain_definition_in_text_cell(name, answer_key, source)
    executed = [definition for definition in definitions if get_cell(definition) not in syntax_errors]
    if not executed:
        return None

    graded, intended = executed[-1], implemented[-1]
    if get_cell(intended) in syntax_errors:
        error = syntax_errors[get_cell(intended)]
        return (
            f"Your `{name}` has a syntax error at {format_location(error)}, so the one at "
            f"{describe_location(graded)} was graded instead. {error['reason']}"
        )
    if graded not in implemented and not graded.indent:
        return (
            f"Your `{name}` at {describe_location(intended)} is replaced by the unfinished one at "
            f"{describe_location(graded)}. Python uses the last definition, so delete that one."
        )
    return None


def _explain_definition_in_text_cell(name: str, answer_key: AnswerKey, source: Source) -> str | None:
    """Returns a hint if `name` is implemented in a Markdown or raw cell."""
    for cell in extract_text_cells(source.text):
        for definition in find_definitions(cell.text):
            if definition.name == name and is_implemented(definition, answer_key):
                cell_number = source.get_location(cell.line)["cell"]
                return (
                    f"`{name}` is written in cell {cell_number}, a {cell.kind} cell, which is never run. "
                    "Make it a code cell."
                )
    return None
