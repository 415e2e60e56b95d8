"""Writes the text report that a learner reads. By default, a failing result fits on about one screen."""

from collections.abc import Iterable
from typing import TextIO

from grader.models.results import Result
from grader.models.unmatched import is_auxiliary
from grader.reports.layout import build_result_blocks, is_abridged
from grader.reports.listing import build_fix_blocks
from grader.reports.terminal_renderer import render_blocks
from grader.reports.terminal_writer import TerminalWriter
from grader.utils.text import format_count, format_name_list
lazy from grader.reports.rows import Results

_MAX_LISTED_FILES = 3


def write_report(results: Results, stream: TextIO, *, verbose: bool = False) -> None:
    """Write `results` to `stream`, with a pass count if there are several. `verbose` includes every failure."""
    writer = TerminalWriter.for_stream(stream)
    render_results(writer, results, verbose=verbose)
    result_count = sum(not is_auxiliary(result) for result in results)
    if result_count > 1:
        passed_count = sum(result["passed"] for result in results)
        writer.add_blank_line()
        writer.add_line((f"{passed_count} of {result_count} passed", "bold"))
    writer.write_to(stream)


def write_fix(result: Result, stream: TextIO) -> None:
    """Write the fix of `result`, if it has one. Use this when the search finishes after the report was written."""
    if fix := result.get("fix"):
        writer = TerminalWriter.for_stream(stream)
        writer.add_line()
        render_blocks(writer, build_fix_blocks(fix), indent=2)
        _suggest_reveal_option(writer, result)
        writer.write_to(stream)


def format_result(result: Result, *, verbose: bool = False) -> str:
    """Return `result` as plain text without hints about command-line options, such as for a feedback file."""
    writer = TerminalWriter()
    render_result(writer, result, verbose=verbose, suggest_options=False)
    return writer.to_plain_text()


def summarize_auxiliary_files(results: Iterable[Result]) -> str:
    """Return one line that lists the auxiliary files in `results`, or an empty string if there are none."""
    paths = [result["submission"] or "" for result in results if is_auxiliary(result)]
    if not paths:
        return ""
    return f"No solution in {format_count(len(paths), 'other file')}: {format_name_list(paths, _MAX_LISTED_FILES)}"


def render_results(writer: TerminalWriter, results: Results, *, verbose: bool, suggest_options: bool = True) -> None:
    """Append `results` to `writer`, with one summary line for all auxiliary files."""
    for result in results:
        if not is_auxiliary(result):
            writer.add_blank_line()
            render_result(writer, result, verbose=verbose, suggest_options=suggest_options)
    if auxiliary_summary := summarize_auxiliary_files(results):
        writer.add_blank_line()
        writer.add_line((auxiliary_summary, "dim"))


def render_result(writer: TerminalWriter, result: Result, *, verbose: bool, suggest_options: bool = True) -> None:
    """Append `result` to `writer`. With `suggest_options`, mention `--reveal` and `-v` if they would show more."""
    render_blocks(writer, build_result_blocks(result, "full" if verbose else "brief"))
    if suggest_options:
        _suggest_reveal_option(writer, result)
        if not verbose and is_abridged(result):
            writer.add_line(("  Add -v to see every failure and all that was printed.", "dim"))


def _suggest_reveal_option(writer: TerminalWriter, result: Result) -> None:
    fix = result.get("fix")
    if fix and "changes" not in fix:
        writer.add_line(("  Add --reveal to see the change.", "dim"))
