"""Implements `grader verify`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from grader.authoring.verify import VerificationReport, verify_problem
from grader.cli.common import open_grader
from grader.course.pools import get_worker_resource, open_local_pool
from grader.grading.bank_grader import BankGrader
from grader.problems.bank import get_bundled_directory
from grader.reports.json import to_json_text
from grader.reports.terminal_writer import FAIL_SYMBOL, PASS_SYMBOL, TerminalWriter
from grader.sandbox.selection import SandboxName
from grader.utils.errors import GraderError
from grader.utils.progress_bar import show_progress_bar
from grader.utils.text import escape_to_one_line, format_count


def verify_command(options: Namespace) -> int:
    """Verify the problems in `options.ids`, or the whole bank, and print a report for each."""
    reports = []
    with open_grader(options) as grader:
        problem_ids = [grader.bank.resolve_id(name) for name in options.ids] or grader.bank.problem_ids
        if options.add_cases and grader.bank.is_bundled:
            raise GraderError("--add-cases changes problem files, so name your own with --problems DIR.")
        if not options.ids and grader.bank.directory == get_bundled_directory():
            print("Verifying the problems that come with grader. For your own, add --problems DIR.", file=sys.stderr)
        with show_progress_bar("Verifying", len(problem_ids)) as advance:
            for report in _verify_problems(grader, problem_ids, add_cases=options.add_cases):
                reports.append(report)
                advance(1)
    if options.format == "json":
        print(to_json_text({"version": 1, "problems": reports}))
    else:
        _print_reports(reports)
    return _compute_exit_status(reports, has_explicit_ids=bool(options.ids))


def _compute_exit_status(reports: list[VerificationReport], *, has_explicit_ids: bool) -> int:
    """Return 2 if a problem is invalid, or a named one or all were skipped; 1 if one is weak; and 0 otherwise."""
    statuses = {report["status"] for report in reports}
    if "invalid" in statuses or statuses == {"skipped"} or (has_explicit_ids and "skipped" in statuses):
        return 2
    return 1 if "weak" in statuses else 0


def _verify_problems(grader: BankGrader, problem_ids: list[str], *, add_cases: bool) -> Iterator[VerificationReport]:
    """Yield a report for each of `problem_ids`, in order. wasm runs serially, as each sandbox needs much memory."""
    worker_count = 1 if grader.sandbox_name == "wasm" else min(len(problem_ids), os.process_cpu_count() or 1)
    if worker_count == 1:
        for problem_id in problem_ids:
            yield verify_problem(grader, problem_id, add_cases=add_cases)
        return
    verify_in_worker = partial(
        _verify_in_worker, grader.bank.directory, grader.sandbox_name, grader.seed, add_cases=add_cases
    )
    with open_local_pool(worker_count) as pool:
        yield from pool.executor.map(verify_in_worker, problem_ids)


def _verify_in_worker(
    bank_directory: Path, sandbox: SandboxName, seed: int | None, problem_id: str, *, add_cases: bool
) -> VerificationReport:
    grader = get_worker_resource(
        (bank_directory, sandbox, seed), partial(BankGrader, problems=bank_directory, sandbox=sandbox, seed=seed)
    )
    return verify_problem(grader, problem_id, add_cases=add_cases)


def _print_reports(reports: list[VerificationReport]) -> None:
    writer = TerminalWriter.for_stream(sys.stdout)
    id_width = max(len(report["id"]) for report in reports)
    for report in reports:
        _render_report(writer, report, id_width)
    writer.add_blank_line()
    skipped = [report for report in reports if report["status"] == "skipped"]
    if verified_count := len(reports) - len(skipped):
        sound_count = sum(report["status"] == "sound" for report in reports)
        writer.add_line((f"{sound_count} of {verified_count} sound", "bold"))
    if case_count := sum(len(report["suggested_cases"]) for report in reports):
        writer.add_line(f"To add the {format_count(case_count, 'suggested case')}, run this again with --add-cases.")
    if skipped:
        writer.add_line(f"Skipped {format_count(len(skipped), 'problem')}: {skipped[0]['findings'][0]}")
    writer.write_to(sys.stdout)


def _render_report(writer: TerminalWriter, report: VerificationReport, id_width: int) -> None:
    label = (f"{escape_to_one_line(report['id']):{id_width}}  ", "bold")
    if report["status"] == "sound":
        counts = (
            format_count(report["cases"], "case"),
            format_count(report["mistakes"], "mistake"),
            format_count(report["mutants"], "mutant"),
        )
        writer.add_line(PASS_SYMBOL, label, (", ".join(counts), "dim"))
    elif report["status"] == "skipped":
        writer.add_line(("· ", "dim"), label, ("skipped", "yellow"))
    else:
        writer.add_line(FAIL_SYMBOL, label, (report["status"], "red"))
        _render_messages(writer, report["findings"])
    if entries := report["added_cases"]:
        _render_messages(writer, ["Added to `cases`:", *(f"  - {escape_to_one_line(entry)}" for entry in entries)])
    _render_messages(writer, [f"Note: {note}" for note in report["notes"]])


def _render_messages(writer: TerminalWriter, messages: list[str]) -> None:
    for line in [*message.split("\n") for message in messages]:
        if line.startswith(" "):
            writer.add_line("    ", (line, "cyan"))  # Indented lines are code to paste, so they are not wrapped.
        else:
            writer.add_paragraph(line, indent=4)
