"""Implements `grader check`."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from grader.cli.common import open_grader
from grader.grading.bank_grader import BankGrader, Verdict, require_file
from grader.models.unmatched import is_auxiliary
from grader.practice.progress import record_passed_problems
from grader.reports import text
from grader.reports.formats import get_report_writer
from grader.reports.terminal_writer import TerminalWriter


def check_command(options: Namespace) -> int:
    """Grade `options.files` and print the results. Return 0 if every solution passed, and 1 otherwise."""
    # The report's dependencies are imported now, while the zygote is still starting.
    write_report = get_report_writer(options.format)
    if options.format == "text" and sys.stdout.isatty():
        import rich.console  # noqa: F401
    for file in options.files:
        require_file(Path(file))
    with open_grader(options) as grader:
        verdicts = grader.verdicts(options.files, options.problem, whole_project=True)
        results = [verdict.result for verdict in verdicts]
        record_passed_problems(results)
        if options.format == "text":
            text.write_report(results, sys.stdout, verbose=options.verbose)
            if not options.no_fix:
                find_and_print_fixes(grader, verdicts, reveal=options.reveal)
            sys.stdout.flush()
        else:
            if not options.no_fix and options.format != "csv":  # CSV has no column for a fix.
                for verdict in verdicts:
                    grader.add_fix(verdict, reveal=options.reveal)
            write_report(results, sys.stdout)
    return 0 if all(result["passed"] or is_auxiliary(result) for result in results) else 1


def find_and_print_fixes(grader: BankGrader, verdicts: Sequence[Verdict], *, reveal: bool) -> None:
    """Search for a fix for each of `verdicts`, and print it. `reveal` includes the edit.

    Standard output is flushed before each search, so that the report is visible while the search runs.
    """
    verdicts = [verdict for verdict in verdicts if not is_auxiliary(verdict.result)]
    for verdict in verdicts:
        sys.stdout.flush()
        result = grader.add_fix(verdict, reveal=reveal)
        if result["fix"] and len(verdicts) > 1:
            writer = TerminalWriter.for_stream(sys.stdout)
            writer.add_line()
            writer.add_line((f"{result['problem']}  ", "bold"), (result["submission"] or "", "dim"))
            writer.write_to(sys.stdout)
        text.write_fix(result, sys.stdout)
