"""Implements `grader new`."""

import os
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from grader.authoring.scaffold import create_problem_file
from grader.importer.convert import ConversionSummary, convert_homework
from grader.reports.terminal_writer import TerminalWriter
from grader.sandbox.selection import open_sandbox, resolve_sandbox
from grader.utils.commands import quote_shell_argument
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line, format_count

_MAX_LISTED_SUBJECTS = 10


def new_command(options: Namespace) -> int:
    """Write a template problem file or, with `--from`, convert existing homework."""
    bank_directory = Path(options.problems or os.environ.get("GRADER_PROBLEMS") or "problems")
    if options.source is not None:
        _import_homework(options, bank_directory)
        return 0
    if options.tests:
        raise GraderError("--tests needs --from, the file that contains the solution.")
    path = create_problem_file(bank_directory, options.id)
    next_command = f"grader verify {path.stem} --problems {quote_shell_argument(bank_directory)}"
    print(f"Wrote {path}. Edit it, then run:\n\n  {next_command}")
    return 0


def _import_homework(options: Namespace, bank_directory: Path) -> None:
    """Convert `options.source` into problems in `bank_directory`, and print a summary."""
    test_paths = [Path(path) for path in options.tests]
    with closing(open_sandbox(resolve_sandbox(options.sandbox))) as sandbox:
        summary = convert_homework(bank_directory, options.id, Path(options.source), test_paths, sandbox)
    _print_conversion_summary(summary, bank_directory)
    if not (summary.problem_paths or summary.assignment_path):
        if summary.failed_count:
            raise GraderError("No test could be converted, so nothing was written.")
        raise GraderError("No test was found, so nothing was written. Add an `assert` or a doctest, or use --tests.")


def _print_conversion_summary(summary: ConversionSummary, bank_directory: Path) -> None:
    writer = TerminalWriter.for_stream(sys.stdout)
    if test_count := summary.converted_count + summary.failed_count:
        writer.add_line((f"{summary.converted_count} of {format_count(test_count, 'test')} converted.", "bold"))
    if summary.manual_item_count:
        writer.add_line(f"The assignment has {format_count(summary.manual_item_count, 'item')} to grade by hand.")
    for path in filter(None, [*summary.problem_paths, summary.assignment_path]):
        writer.add_line(f"Wrote {escape_to_one_line(str(path))}")
    for cause, repeated_subjects in summary.notices.items():
        subjects = list(dict.fromkeys(repeated_subjects))
        writer.defer_blank_line()
        writer.add_paragraph(escape_to_one_line(cause))
        # Every test that was left out is listed, since nothing else records it.
        listed_count = len(subjects) if cause.startswith("Left out") else _MAX_LISTED_SUBJECTS
        for subject in subjects[:listed_count]:
            writer.add_line(f"  {escape_to_one_line(subject)}")
        if len(subjects) > listed_count:
            writer.add_line(f"  and {len(subjects) - listed_count} more")
    if summary.problem_paths:
        writer.defer_blank_line()
        writer.add_line("Read each starter and statement. To see what wrong code the tests let through, run:")
        writer.add_blank_line()
        writer.add_line(escape_to_one_line(f"  grader verify --problems {quote_shell_argument(bank_directory)}"))
    writer.write_to(sys.stdout)
    sys.stdout.flush()
