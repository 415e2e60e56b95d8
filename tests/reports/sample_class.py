"""A small class, graded once in the real sandbox, which the tests of all report formats share."""

import io
import re
import sys
import tempfile
from functools import cache
from pathlib import Path

from grader.reports.formats import get_report_writer
from tests.support import (
    CORRECT_GAE,
    INCORRECT_GAE,
    make_notebook_json,
    parse_results,
    read_reference,
    run_cli,
    write_file,
)

MARKUP = "<script>alert(1)</script> ]]> </pre></code></details> **bold** [link](x) ``` | ::error::x ##[error]x %0A"
HOSTILE_NAME = "::error::<img src=x onerror=alert(1)>\" a='b' ##[x] %0A,\x1b[2J\n::stop-commands::t"
if sys.platform == "win32":
    HOSTILE_NAME = re.sub(r'[<>:"\x00-\x1f]', "_", HOSTILE_NAME)  # Invalid in Windows file names.
HOSTILE_CODE = f"""\
TEXT = {MARKUP!r} + "\\0\\x1b[2J\\r\\n\\n::error::forged\\n  ::add-mask::gae\\n\\n# heading\\ud800\\uffff"
print(TEXT)
def gae(rewards, values, gamma, lam):
    print(TEXT)
    if len(rewards) == 1:
        raise ValueError(TEXT)
    return TEXT
"""
CRASHING_CODE = "def gae(rewards, values, gamma, lam):\n    return helper()\n\ndef helper():\n    return 1 / 0\n"
ARGUMENT_MODIFYING_CODE = (
    CORRECT_GAE + "\nright = gae\ndef gae(r, v, g, l):\n    out = right(r, v, g, l)\n    v.append(0)\n    return out\n"
)

_FILES = {
    "right/gae.py": CORRECT_GAE,
    "right/td_residuals.py": read_reference("td_residuals"),
    "right/notes.py": b"\0\1",
    "wrong/gae.py": INCORRECT_GAE,
    "wrong/td_residuals.py": read_reference("td_residuals"),
    "modifies/gae.py": ARGUMENT_MODIFYING_CODE,
    "crashes/gae.py": CRASHING_CODE,
    "notebook/gae.ipynb": make_notebook_json("x = 1", CRASHING_CODE),
    "unloadable/gae.py": "x = 1\nimport torch as gae\n",
    "binary/gae.py": b"\0\1",
    f"{HOSTILE_NAME}/gae.py": HOSTILE_CODE,
}


@cache
def grade_sample_class():
    with tempfile.TemporaryDirectory() as directory:
        for name, content in _FILES.items():
            write_file(Path(directory, name), content)
        return parse_results(
            run_cli("grade", ".", "--problem=gae", "--problem=td_residuals", "--format=json", cwd=directory)
        )


def get_learner_results(learner):
    return [result for result in grade_sample_class() if result["learner"] == learner]


def get_hostile_results():
    return [result for result in grade_sample_class() if "onerror" in result["learner"]]


def replicate_results(results, learner_count):
    return [{**result, "learner": f"learner {number}"} for number in range(learner_count) for result in results]


def render_report(format_name, results):
    stream = io.StringIO()
    get_report_writer(format_name)(results, stream)
    return stream.getvalue()


def find_workflow_commands(log):
    """Return the lines of `log` that a GitHub Actions runner would interpret as commands."""
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]
