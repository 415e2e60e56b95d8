"""Implements `grader doctor`."""

import sys
from argparse import Namespace

from grader import __version__
from grader.cli.common import open_grader
from grader.reports.terminal_writer import FAIL_SYMBOL, PASS_SYMBOL, TerminalWriter
from grader.sandbox.canaries import create_canary_targets, run_confinement_checks
from grader.utils.errors import SandboxError


def doctor_command(options: Namespace) -> int:
    """Describe the sandbox and run its confinement checks. Raise `SandboxError` if one of them fails."""
    writer = TerminalWriter.for_stream(sys.stdout)
    with create_canary_targets() as canaries, open_grader(options) as grader:
        sandbox = grader.get_sandbox()
        check_results = dict(run_confinement_checks(sandbox, canaries))
        versions = sandbox.get_versions()
        writer.add_line((f"Sandbox: {sandbox.name}", "bold"))
        for line in sandbox.describe_confinement():
            writer.add_paragraph(line)
    writer.add_line((f"grader {__version__}, Python {versions['python']}, NumPy {versions['numpy']}", "dim"))
    writer.add_blank_line()
    for description, passed in check_results.items():
        writer.add_line(PASS_SYMBOL if passed else FAIL_SYMBOL, f"A solution {description}")
    writer.write_to(sys.stdout)
    sys.stdout.flush()
    if not all(check_results.values()):
        raise SandboxError("The sandbox failed a confinement check. Do not grade with it; try another --sandbox.")
    return 0
