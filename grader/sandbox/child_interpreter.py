"""Builds the command for an unconfined interpreter that runs a function of grader, and imports no learner's file."""

import os
import sys

from grader.sandbox.linux.launch import PACKAGE_PARENT, get_trusted_path

# Imports this copy of grader, but nothing else from the directory that contains it.
_BOOT_SCRIPT_TEMPLATE = (
    "import sys; sys.path[:] = sys.argv[1:2]; import grader; sys.path[:] = sys.argv[2:]; "
    "from {module} import {function}; {function}()"
)


def build_child_command(module: str, function: str) -> list[str]:
    script = _BOOT_SCRIPT_TEMPLATE.format(module=module, function=function)
    return [sys.executable, "-P", f"-Xutf8={sys.flags.utf8_mode}", "-c", script, PACKAGE_PARENT, *get_trusted_path()]


def build_child_environment() -> dict[str, str]:
    """The trusted entries of PYTHONPATH are in the command. Any other would be searched during start-up."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
