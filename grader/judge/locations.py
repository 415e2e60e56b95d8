"""Converts the file indices and line numbers that a sandbox reports into locations that a learner can find."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from grader.models.answer_key import AnswerKey, Script
from grader.models.results import SCRIPT_FILENAME, Result, SkippedStatement, SourceLocation, format_location
from grader.models.source import Source
from grader.sandbox.execution_result import ExecutionResult, StatementSkip
from grader.sandbox.frames import SCRIPT_FILE
from grader.utils.text import escape_to_one_line, truncate_text

SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
_MAX_SKIPPED_STATEMENTS = 30
_MAX_CELL_ERRORS = 5
_LINE_NUMBER_PATTERN = re.compile(r"(?<=\b(?:on|at) line )[0-9]{1,9}")
# A skip whose reason starts with one of these is usually a consequence of another skip.
_SECONDARY_REASON_PREFIXES = ("NameError", "The ", "It f")
_MISSING_PACKAGE_PREFIXES = ("ModuleNotFoundError", "NameError")


class ResolvedLocation(NamedTuple):
    location: SourceLocation
    code: str  # The text of that line, printable and truncated.


def resolve_location(
    answer_key: AnswerKey, source: Source, script: Script | None, file_index: int, line: int
) -> ResolvedLocation | None:
    """Returns the location and the code of `line` in the file `file_index`, or None if there is no such file."""
    file = _get_file_by_index(answer_key, source, script, file_index)
    if file is None:
        return None
    cell, line_in_cell = file.get_cell_and_line(line)
    return ResolvedLocation(
        location={"file": escape_to_one_line(file.path), "cell": cell, "line": line_in_cell},
        code=truncate_text(escape_to_one_line(file.get_line_text(line)), 200),
    )


def _get_file_by_index(answer_key: AnswerKey, source: Source, script: Script | None, file_index: int) -> Source | None:
    """Files are indexed as in `frames.LoadRequest`: the solution, its local modules, then the support modules."""
    if file_index == SCRIPT_FILE and script:
        return Source(script["text"], path=SCRIPT_FILENAME)
    learner_files = [source._replace(path=""), *source.local_modules]
    if 0 <= file_index < len(learner_files):
        return learner_files[file_index]
    support_paths = [path for path in answer_key["files"] if path.endswith(".py")]
    support_index = file_index - len(learner_files)
    if 0 <= support_index < len(support_paths):
        path = support_paths[support_index]
        return Source(answer_key["files"][path].decode(errors="replace"), path=path)
    return None


def renumber_syntax_error_lines(message: str, source: Source, file_index: int) -> str:
    """Converts the line numbers in a syntax error's `message` from a notebook's joined cells to a single cell."""
    learner_files = [source, *source.local_modules]
    if not (message.startswith(SYNTAX_ERRORS) and 0 <= file_index < len(learner_files)):
        return message

    def renumber_line(match: re.Match[str]) -> str:
        _, line_in_cell = learner_files[file_index].get_cell_and_line(int(match[0]))
        return str(line_in_cell)

    return _LINE_NUMBER_PATTERN.sub(renumber_line, message)


def remove_skips_of_other_problems(results: Sequence[Result]) -> None:
    """Removes from each of `results` the statements that were skipped only for lack of another problem's package.

    Such a statement ran when the same file was graded for that problem. A result in which something raised keeps them.
    """
    loaded_results = [result for result in results if result["cases"] and "message" not in result]
    skips_by_submission: dict[str | None, list[list[SkippedStatement]]] = {}
    for result in loaded_results:
        skips_by_submission.setdefault(result["submission"], []).append(result.get("skipped", []))
    for result in loaded_results:
        if "skipped" not in result or any(case["status"] == "error" for case in result["cases"]):
            continue
        shared_locations = set.intersection(
            *(set(map(format_location, skips)) for skips in skips_by_submission[result["submission"]])
        )
        remaining = [
            skip
            for skip in result.pop("skipped")
            if format_location(skip) in shared_locations or not skip["reason"].startswith(_MISSING_PACKAGE_PREFIXES)
        ]
        if remaining:
            result["skipped"] = remaining
        remaining_lines = set(map(_format_skip, remaining))
        if cell_errors := [line for line in result.pop("cell_errors", ()) if line in remaining_lines]:
            result["cell_errors"] = cell_errors


def _format_skip(skip: SkippedStatement) -> str:
    return f"{format_location(skip)}: {skip['reason']}"


def add_skipped_statements(answer_key: AnswerKey, source: Source, load_result: ExecutionResult, result: Result) -> None:
    """Adds to `result` the top-level statements that were skipped while `source` was loaded.

    Root causes come first, then their consequences, and then the IPython magics.
    """
    failed_statements = sorted(
        dict.fromkeys(load_result.skipped_statements),
        key=lambda skip: skip.reason.startswith(_SECONDARY_REASON_PREFIXES),
    )
    magics = [
        StatementSkip(0, line, f"`{truncate_text(escape_to_one_line(text), 60)}` is IPython's, not Python.")
        for line, text in source.magics
    ]
    skipped: list[SkippedStatement] = []
    for skip in [*failed_statements, *magics][:_MAX_SKIPPED_STATEMENTS]:
        if resolved := resolve_location(answer_key, source, None, skip.file_index, skip.line):
            reason = renumber_syntax_error_lines(skip.reason, source, skip.file_index)
            skipped.append({**resolved.location, "reason": reason})
    if skipped:
        result["skipped"] = skipped
    if source.cell_starts and failed_statements:
        errors = skipped[: min(len(failed_statements), _MAX_CELL_ERRORS)]
        result["cell_errors"] = list(map(_format_skip, errors))
