"""Formats the shell commands that error messages ask the user to run."""

import os
import re
import shlex
import sys

DISTRIBUTION = "exercise-grader"  # On PyPI, `grader` is an unrelated project.


def quote_shell_argument(argument: str | os.PathLike[str]) -> str:
    """Quote `argument` for this platform's shell."""
    text = os.fspath(argument)
    if sys.platform == "win32":  # cmd.exe has only double quotes, which a Windows path cannot contain.
        return text if re.fullmatch(r"[\w.:/\\~-]+", text) else f'"{text}"'
    return shlex.quote(text)


def format_python_command(*arguments: str | os.PathLike[str]) -> str:
    """Return a command that runs this interpreter with `arguments`. Under pipx, uv or dev.py, it is not on PATH."""
    return " ".join(map(quote_shell_argument, [sys.executable, *arguments]))


def format_install_command(*packages: str) -> str:
    """Return a pip command that installs `packages`. Do not pass an extra of grader, which is on no package index."""
    return format_python_command("-m", "pip", "install", *packages)
