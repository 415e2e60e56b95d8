"""Helpers and sample data that are shared by the tests."""

import io
import json
import os
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.fork_server import run_forked_command, run_forked_pytest

ROOT = Path(__file__).parent.parent
GRADER_COMMAND = [sys.executable, "-m", "grader"]

_HAS_TORCH = find_spec("torch") or (os.environ.get("CI") and sys.platform == "linux")  # CI must not skip them.
needs_torch = pytest.mark.skipif(not _HAS_TORCH, reason="the torch extra is not installed")

RUNNING_MEAN = """\
title: Running mean
function: running_mean
statement: Return the mean of each prefix of `xs`.
starter: |
  def running_mean(xs: list):
      ...
reference: |
  import numpy as np
  def running_mean(xs):
      return np.cumsum(xs) / np.arange(1, len(xs) + 1)
cases:
  - name: two values
    args: {xs: [1, 3]}
    expected: [1, 2]
  - args: {xs: [1e-3, 5, -2]}
    hidden: true
"""


CORRECT_RUNNING_MEAN = "def running_mean(xs): return [sum(xs[: n + 1]) / (n + 1) for n in range(len(xs))]"


def read_reference(problem):
    return (ROOT / "solutions" / f"{problem}.py").read_text(encoding="utf-8")


CORRECT_GAE = read_reference("gae")
INCORRECT_GAE = (ROOT / "examples" / "my_gae.py").read_text(encoding="utf-8")  # forgets_lambda


def run_cli(*arguments, env=None, setup_code="", timeout=300, **options):
    """Run the real command in its own process, after the Python statements in `setup_code`.

    It gets a newly started interpreter if `env` is empty, or has a variable that is not grader's own.
    """
    can_fork = env is None or (env and all(name.startswith("GRADER_") for name in env))
    if sys.platform == "linux" and can_fork and options.keys() <= {"cwd"}:
        return run_forked_command(list(map(str, arguments)), env=env, setup_code=setup_code, timeout=timeout, **options)
    script = f"{setup_code}\nimport grader.cli\ngrader.cli.run()"
    command = [sys.executable, "-c", script] if setup_code else GRADER_COMMAND
    return _run_in_new_interpreter([*command, *arguments], env=env, timeout=timeout, **options)


def run_pytest(*arguments, cwd, timeout=300):
    """Run `python -m pytest` in its own process, with no plugins but those in `arguments`."""
    arguments = ["--disable-plugin-autoload", *map(str, arguments)]
    if sys.platform == "linux":
        return run_forked_pytest(arguments, cwd=cwd, timeout=timeout)
    command = [sys.executable, "-X", "utf8", "-m", "pytest", *arguments]
    return _run_in_new_interpreter(command, cwd=cwd, timeout=timeout)


def _run_in_new_interpreter(command, *, env=None, **options):
    return subprocess.run(
        list(map(str, command)),
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        **options,
    )


def parse_results(process):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    assert process.returncode in (0, 1), process.stderr
    return json.loads(process.stdout, parse_constant=reject_constant)["results"]


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def make_notebook_json(*cells):
    return json.dumps(
        {"nbformat": 4, "cells": [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]}
    )


def get_diagnosis_ids(result):
    return [finding["id"] for finding in result["diagnosis"]]


def get_violation_ids(result):
    return [finding["id"] for finding in result["broken"]]


def make_zip(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def make_problem_text(**keys):
    """Return a problem file with `keys`, written as JSON, which is valid YAML."""
    return json.dumps({"title": "T", "statement": "S", **keys}, indent=1)


def collapse_whitespace(text):
    return " ".join(text.split())
