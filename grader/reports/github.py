"""Writes GitHub Actions annotations to a stream, and a job summary to the file `$GITHUB_STEP_SUMMARY`."""

import os
import re
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain, starmap
from typing import BinaryIO, TextIO

from grader.models.results import Result, describe_pass, format_percent
from grader.reports.grades import format_grade_breakdown
from grader.reports.rows import GradedResults, Results, iter_results_with_required_flag
from grader.reports.terminal_writer import escape_workflow_commands
from grader.reports.text import format_result, summarize_auxiliary_files
from grader.utils.text import format_count, truncate_text

# A step displays ten annotations of each level, and the runner adds one error when the step fails.
_MAX_ANNOTATIONS = 9
_MAX_MESSAGE_LENGTH = 3000  # The runner's limit is 4,096 UTF-16 code units.
_MAX_SUMMARY_BYTES = 2**20 - 1000  # GitHub discards a summary over 1 MiB. The margin is for the closing lines.
_TABLE_HEADER = "<tr><th></th><th>Learner</th><th>Problem</th><th>File</th><th>Result</th></tr>"


def write_report(results: Results, stream: TextIO) -> None:
    """Write `results` to `stream`. Failures become annotations up to GitHub's limit, and plain log text after it."""
    remaining_annotations = {"error": _MAX_ANNOTATIONS, "warning": _MAX_ANNOTATIONS}
    required_count = passed_count = 0
    for result, is_required in iter_results_with_required_flag(results):
        if is_required:
            required_count += 1
            passed_count += result["passed"]
        level = "error" if is_required else "warning"
        text = format_result(result)
        is_annotated = not result["passed"] and remaining_annotations[level] > 0
        if is_annotated:
            remaining_annotations[level] -= 1
            stream.write(_format_annotation(level, result, truncate_text(text.rstrip(), _MAX_MESSAGE_LENGTH)))
        if not is_annotated or len(text) > _MAX_MESSAGE_LENGTH:  # The log already displays an annotation's text.
            stream.write(text)
    if auxiliary_summary := summarize_auxiliary_files(results):
        stream.write(f"{escape_workflow_commands(auxiliary_summary)}\n")
    stream.writelines(map(escape_workflow_commands, _format_grade_breakdowns(results)))
    headline = f"{passed_count:,} of {required_count:,} passed"
    stream.write(f"{headline}\n")
    if summary_path := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_step_summary(summary_path, headline, results)


def _format_grade_breakdowns(results: Results) -> Iterator[str]:
    """Yield each learner's grade calculation, if `results` were graded with an assignment."""
    if isinstance(results, GradedResults) and results.uses_points:
        for row in results.iter_rows():
            yield format_grade_breakdown(row.learner, row.grade)


def _format_annotation(level: str, result: Result, message: str) -> str:
    file = (result["submission"] or "").replace(os.sep, "/").removeprefix("./")
    properties = {"file": file, "line": _find_error_line_number(result), "title": _format_title(result)}
    encoded_properties = ",".join(
        f"{name}={_percent_encode(value, extra_characters=':,')}" for name, value in properties.items() if value
    )
    return f"::{level} {encoded_properties}::{_percent_encode(message)}\n"


def _percent_encode(text: str, extra_characters: str = "") -> str:
    """Encode `%`, line breaks and `extra_characters` in `text`, as a workflow command requires."""
    table = {ord(character): f"%{ord(character):02X}" for character in "%\r\n" + extra_characters}
    return escape_workflow_commands(text).translate(table)


def _find_error_line_number(result: Result) -> str | None:
    """Return the innermost line number of the first traceback in `result`, or None if that is a notebook cell's."""
    for detail in (result, result["counterexample"], *result["cases"]):
        if detail and (traceback := detail.get("traceback")):
            match = re.match(r"line (\d+)", traceback[-1])
            return match[1] if match else None
    return None


def _format_title(result: Result) -> str:
    return f"{result['problem'] or 'Not graded'}: {_format_result_status(result)}"


def _format_result_status(result: Result) -> str:
    if result["state"] != "graded":
        return result["state"]
    if not result["passed"]:
        return f"score {format_percent(result['score'])}"
    return describe_pass(result)


def _append_step_summary(path: str, headline: str, results: Results) -> None:
    """Append a table of `results` and the details of each failure to the file at `path`.

    The content is HTML blocks without blank lines, inside which Markdown interprets no character.
    """
    with open(path, "ab") as file:
        if not _write_within_limit(file, [f"\n### grader: {headline}\n\n<table>\n{_TABLE_HEADER}\n"]):
            return
        table_rows = starmap(_format_table_row, iter_results_with_required_flag(results))
        is_complete = _write_within_limit(file, table_rows)
        file.write(b"</table>\n")
        if is_complete:
            breakdowns = (f"\n<pre>{_format_html_code(text)}</pre>\n" for text in _format_grade_breakdowns(results))
            is_complete = _write_within_limit(file, chain(breakdowns, _format_failure_details(results)))
        if not is_complete:
            notice = f"\nCut at GitHub's size limit. The step's log has all {format_count(len(results), 'result')}.\n"
            file.write(notice.encode())


def _write_within_limit(file: BinaryIO, chunks: Iterable[str]) -> bool:
    """Write `chunks` until one would take `file` past `_MAX_SUMMARY_BYTES`. Return whether all were written."""
    for chunk in map(str.encode, chunks):
        if file.tell() + len(chunk) > _MAX_SUMMARY_BYTES:
            return False
        file.write(chunk)
    return True


def _format_table_row(result: Result, is_required: bool) -> str:
    if result["passed"]:
        icon = "✅"
    elif is_required:
        icon = "❌"
    else:
        icon = "⚠️"
    names = map(_format_html_code, (result["learner"], result["problem"], result["submission"]))
    cells = "".join(f"<td>{cell}</td>" for cell in (icon, *names, _format_result_status(result)))
    return f"<tr>{cells}</tr>\n"


def _format_failure_details(results: Results) -> Iterator[str]:
    for result, _ in iter_results_with_required_flag(results):
        if not result["passed"]:
            subject = _format_html_code(result["submission"] or result["learner"])
            title = _format_html_code(_format_title(result))
            report = _format_html_code(format_result(result))
            yield f"\n<details open><summary>{subject} {title}</summary><pre>{report}</pre></details>\n"


def _format_html_code(text: str | None) -> str:
    """Escape `text` and wrap it in a `code` element, where GitHub creates no link, mention or emoji."""
    if not text:
        return ""
    return "<code>" + escape(text).replace("\n", "&#10;") + "</code>"
