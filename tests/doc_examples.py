"""Runs the examples on a page of the manual, in a directory that has a copy of `examples/`.

The words before a code block select what is done with it:

    ... as `FILE`:         it is written to FILE
    ... end of `FILE`:     it is appended to FILE
    ... in `FILE`:         FILE must contain it

Each `$` line of a `console` block is run, and must print the lines after it. A line of `...` matches any lines.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from typing import NamedTuple

from tests.fork_server import run_forked_command
from tests.support import GRADER_COMMAND, ROOT, write_file

PROGRAMS = {"grader": GRADER_COMMAND, "python": [sys.executable], "pytest": [sys.executable, "-m", "pytest"]}
BLOCK = re.compile(r"(?ms)(?:\b(as|end\s+of|in)\s+`([^`\s]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$")
COMMAND = re.compile(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)")


class Example(NamedTuple):
    action: str
    expected: str
    actual: str

    def is_match(self):
        expected, actual = (_normalize_output(text).splitlines() for text in (self.expected, self.actual))
        lines = [r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) + "\n" for line in expected]
        return re.fullmatch("".join(lines), "".join(line.rstrip() + "\n" for line in actual)) is not None


def _normalize_output(text):
    """On Windows, normalize path separators, shell quotes and the length of pytest's horizontal rules."""
    if sys.platform != "win32":
        return text
    return re.sub("={5,}", "=====", text).replace("\\", "/").replace("'", '"')


def run_examples(text, directory):
    """Run the examples in the Markdown `text` in `directory`, and yield each one that has expected output."""
    shutil.copytree(ROOT / "examples", directory / "examples", ignore=shutil.ignore_patterns("marks"))
    progress = directory / "progress.json"
    for verb, name, language, block in BLOCK.findall(text):
        if language == "console":
            for command, expected in COMMAND.findall(block):
                program, *arguments = shlex.split(command)
                if program == "cd":
                    directory = directory / arguments[0]
                elif program == "cat":
                    yield Example(command, expected, _read_text(directory / arguments[0]))
                else:
                    yield Example(command, expected, _run_command(program, arguments, directory, progress))
        elif verb == "as":
            write_file(directory / name, block)
        elif verb == "in":
            yield Example(name, f"...\n{block}...\n", _read_text(directory / name))
        elif verb:
            write_file(directory / name, _read_text(directory / name) + block)


def _read_text(path):
    return path.read_text(encoding="utf-8-sig")


def _run_command(program, arguments, directory, progress):
    """Return the combined stdout and stderr of `program`, which is a key of `PROGRAMS`."""
    non_ci_environment = {"CI": "", "BUILD_NUMBER": ""}  # In CI, pytest does not truncate its summary lines.
    terminal_environment = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", "COLUMNS": "80"}
    env = {**non_ci_environment, **terminal_environment, "GRADER_PROGRESS": str(progress)}
    if program == "grader" and sys.platform == "linux":
        process = run_forked_command(arguments, cwd=directory, env=env, merge_stderr=True, timeout=300)
    else:
        process = subprocess.run(
            [*PROGRAMS[program], *arguments],
            cwd=directory,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
    return process.stdout.replace(sys.executable, "python")
