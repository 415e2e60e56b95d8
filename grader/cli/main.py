"""Dispatches a command, and converts any exception into one error message and exit status 2."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable
lazy import traceback

from grader.cli.arguments import build_parser
from grader.reports.terminal_writer import escape_workflow_commands
from grader.utils.errors import GraderError, format_os_error
from grader.utils.text import escape_unprintable

# Lazy, so that each command imports only what it needs.
lazy from grader.cli.check import check_command
lazy from grader.cli.doctor import doctor_command
lazy from grader.cli.grade import grade_command
lazy from grader.cli.new import new_command
lazy from grader.cli.practice import hint_command, list_command, show_command, start_command
lazy from grader.cli.publish import publish_command
lazy from grader.cli.review import review_command
lazy from grader.cli.schema import schema_command
lazy from grader.cli.verify import verify_command
lazy from grader.cli.watch import watch_command
lazy from grader.sandbox.linux.launch import ZygoteProcess

EXIT_CANNOT_GRADE = 2
EXIT_INTERRUPTED = 130

# The lambdas defer each lazy import until its command runs.
_COMMAND_HANDLERS: dict[str, Callable[[Namespace], int]] = {
    "check": lambda options: check_command(options),
    "doctor": lambda options: doctor_command(options),
    "grade": lambda options: grade_command(options),
    "hint": lambda options: hint_command(options),
    "list": lambda options: list_command(options),
    "new": lambda options: new_command(options),
    "publish": lambda options: publish_command(options),
    "review": lambda options: review_command(options),
    "schema": lambda options: schema_command(options),
    "show": lambda options: show_command(options),
    "start": lambda options: start_command(options),
    "verify": lambda options: verify_command(options),
    "watch": lambda options: watch_command(options),
}

_WELCOME_MESSAGE = """\
grader checks coding exercises and tells you what went wrong. To begin:

  grader list          see the problems
  grader show ID       read one
  grader start ID      write its starter file, ID.py
  grader watch         check your file each time you save it
  grader hint ID       get the next hint

`grader --help` has the rest, including the commands for instructors.
"""


def main(arguments: list[str], prestarted_zygote: ZygoteProcess | None = None) -> int:
    """Run the command in `arguments` and return its exit status. A Linux sandbox adopts `prestarted_zygote`."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = _dispatch_command(arguments, prestarted_zygote)
        sys.stdout.flush()
        return status
    except GraderError as error:
        _print_error(str(error))
    except KeyboardInterrupt:
        _print_error("interrupted.")
        return EXIT_INTERRUPTED
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Otherwise the flush at exit would fail too.
        if not isinstance(error, BrokenPipeError):
            _print_error(format_os_error(error))
    except Exception:
        # An uncaught exception would give status 1, which means that a solution failed.
        _print_error(f"an internal error in grader, not in any solution.\n{traceback.format_exc()}")
    return EXIT_CANNOT_GRADE


def _dispatch_command(arguments: list[str], prestarted_zygote: ZygoteProcess | None) -> int:
    if not arguments:
        print(_WELCOME_MESSAGE, end="")
        return 0
    try:
        os.getcwd()
    except FileNotFoundError:
        raise GraderError("The working directory no longer exists. Change to another.") from None
    try:
        options = build_parser().parse_args(arguments)
    except SystemExit as exit_request:  # Raised for --help, --version and usage errors.
        return int(exit_request.code or 0)
    options.prestarted_zygote = prestarted_zygote
    return _COMMAND_HANDLERS[options.command](options)


def _print_error(message: str) -> None:
    print(escape_workflow_commands(escape_unprintable(f"grader: {message}")), file=sys.stderr, flush=True)
