"""On a kernel without Landlock, a suite runs if it needs no file, and is otherwise refused."""

import json

from tests.sandbox.kernels import NO_LANDLOCK, linux_only
from tests.suites.support import REFERENCE, get_statuses, write_bank
from tests.support import run_cli, write_file

TESTS = """
from unittest import mock
import pytest
from returns import discount

def test_decay(tmp_path):
    assert discount([1, 2, 4], mock.Mock(return_value=0.5)()) == pytest.approx([3, 4, 4])

def test_negative():
    with pytest.raises(ValueError):
        discount([1], -1)
"""


@linux_only
def test_suite_runs_or_names_the_module_that_cannot_be_loaded(tmp_path):
    write_bank(tmp_path, {"test_a.py": TESTS}, tests=["test_a.py"])
    files = {"test_b.py": "import sqlite3\n" + TESTS}
    bank = write_bank(tmp_path, files, "database", module="returns", tests=["test_b.py"])
    solution = write_file(tmp_path / "returns.py", REFERENCE.replace("gamma * total", "total"))
    arguments = ["check", solution, "--problems", bank, "--format", "json", "--problem"]

    completed = run_cli(*arguments, "returns", preexec_fn=NO_LANDLOCK)
    assert completed.returncode == 1, completed.stderr
    (result,) = json.loads(completed.stdout)["results"]
    assert get_statuses(result) == {"test_decay": "wrong", "test_negative": "passed"}

    completed = run_cli(*arguments, "database", preexec_fn=NO_LANDLOCK)
    assert completed.returncode == 2
    assert "need the module `sqlite3`" in completed.stderr
