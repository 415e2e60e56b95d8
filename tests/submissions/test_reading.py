"""Reading scripts and notebooks, and matching them to problems."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.reports.text import format_result
from grader.submissions.notebook import parse_notebook
from grader.submissions.reading import UnreadableFileError, parse_source
from tests.models.strategies import corrupted_bytes, plain_values
from tests.sandbox.kernels import linux_only
from tests.support import CORRECT_GAE, ROOT, make_notebook_json, read_reference, write_file

ACCENTED = "# é\n" + CORRECT_GAE


def grade_to_verdicts(grader, path):
    return [(result["problem"], result["passed"]) for result in grader.grade_file(path, fix=False)]


@pytest.mark.parametrize(
    "content",
    [
        ACCENTED.encode("utf-8-sig"),
        ACCENTED.replace("\n", "\r\n").encode(),
        ACCENTED.replace("\n", "\r").encode(),
        ("# coding: latin-1\n" + ACCENTED).encode("latin-1"),
        ACCENTED.replace("    ", "\t").rstrip().encode(),
    ],
    ids=["BOM", "CRLF", "CR", "coding line", "tabs"],
)
def test_encoding_newlines_and_tabs_do_not_change_result(grader, tmp_path, content):
    assert grade_to_verdicts(grader, write_file(tmp_path / "solution.py", content)) == [("gae", True)]


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("gae.py", b"\x7fELF\0\0", "binary"),
        ("gae.py", CORRECT_GAE.encode("utf-16"), "UTF-16"),
        ("gae.py", (CORRECT_GAE + "# é").encode("cp1252"), "Save it as UTF-8"),
        ("gae.py", b"# coding: hex\n", "`coding:` line"),
        ("gae.py", b"#" * (2**20 + 1), "limit of 1 MB"),
        ("gae.ipynb", b"{", "not a valid notebook"),
        ("gae.ipynb", b"[" * 10**6, "not a notebook"),
        ("gae.ipynb", b'{"worksheets": []}', "format 4"),
    ],
    ids=lambda part: str(part)[:12],
)
def test_unreadable_file_has_result_with_reason(grader, tmp_path, name, content, expected_message):
    (result,) = grader.grade_file(write_file(tmp_path / name, content))
    assert (result["state"], result["problem"], result["passed"]) == ("unreadable", None, False)
    assert expected_message in result["message"]


@linux_only
def test_symlinks_and_pipes_are_rejected(grader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(ROOT / "solutions" / "gae.py", "gae.py")
    os.symlink(ROOT / "solutions", "src")
    os.mkfifo("pipe.py")
    for path in ("gae.py", "src/gae.py", tmp_path / "src" / "gae.py", "src/../solutions/gae.py", "pipe.py"):
        assert grader.grade_file(path, fix=False)[0]["state"] == "unreadable"


@pytest.mark.parametrize(
    "name", ["my gae (1).py", "GAE.py", "gae-1.py", "gae.py.txt", "Copy of gae_v2.py", "hw3_gae.py"]
)
def test_file_is_matched_by_name_without_required_function(grader, tmp_path, name):
    assert grade_to_verdicts(grader, write_file(tmp_path / name, "x = 1")) == [("gae", False)]


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("gae.py", CORRECT_GAE + read_reference("td_residuals"), [("gae", True)]),
        ("all.py", CORRECT_GAE + read_reference("td_residuals"), [("td_residuals", True), ("gae", True)]),
        ("gae_rollout.py", CORRECT_GAE, [("gae_rollout", False)]),
        ("ada.py", CORRECT_GAE + '"""\ndef td_residuals(): pass\n"""\ndiscounted_returns = [1]', [("gae", True)]),
        ("ada.py", "def gae(:", [("gae", False)]),
        ("ada.py", "class Solution:\n    def gae(self): pass", [("gae", False)]),
        ("ada.py", "def td_residual(r, v, g): pass", [("td_residuals", False)]),
        ("ada.py", "def main(): pass", [(None, False)]),
    ],
    ids=lambda part: str(part)[-25:],
)
def test_file_is_matched_by_definitions(grader, tmp_path, name, code, expected):
    assert grade_to_verdicts(grader, write_file(tmp_path / name, code)) == expected


def test_notebook_with_magics_is_graded(grader, tmp_path):
    cells = [
        "%matplotlib inline\n!pip install numpy \\\n  scipy\nfiles = !ls\nnp.zeros?",
        "from __future__ import annotations\ndef f(x: Undefined): pass\nm = %time 1\nget_ipython().system('ls')",
        "%%writefile helper.py\nassert m == 1\nk = 1",
        "assert k",
        "%%bash\necho (",
        "%%time\n" + CORRECT_GAE,
        "odd = (3\n% 2)\nassert odd == 1\ntext = '''\n%kept\n'''\nassert '%kept' in text",
        "if odd:\n    !ls\n%time n = 2",
        "  assert n == 2\n  display(gae([1], [0, 0], 1, 1))",
    ]
    (result,) = grader.grade_file(write_file(tmp_path / "Untitled.ipynb", make_notebook_json(*cells)))
    assert (result["problem"], result["passed"], result.get("cell_errors")) == ("gae", True, None)


@pytest.mark.parametrize(
    "cell",
    [
        "ls",
        "cd /content/drive\n",
        "pip list",
        "conda install numpy",
        "#@title Set up\n%%shell\necho a b",
        "from __future__ import annotations  # For hints.",
    ],
)
def test_jupyter_and_colab_cells_cause_no_error(grader, tmp_path, cell):
    content = make_notebook_json("ls = [1]", "ls += [2]", cell, "assert ls == [1, 2]", "%%file gae.py\n" + CORRECT_GAE)
    (result,) = grader.grade_file(write_file(tmp_path / "gae.ipynb", content))
    assert (result["passed"], result.get("cell_errors")) == (True, None)


@pytest.mark.parametrize(
    ("cell", "error"),
    [
        ("import matplotlib.pyplot as plt", "line 1: ModuleNotFoundError: `matplotlib` cannot be used"),
        ("x = 1\nfrom google.colab import drive", "line 2: ModuleNotFoundError"),
        ("open('rewards.csv', 'w')", "line 1: PermissionError"),
        ("assert 1 == 2", "line 1: AssertionError"),
        ("input()", "line 1: EOFError"),
        ("exit()", "line 1: SystemExit"),
        ("x = 1\ngae(1, 2", "line 2: SyntaxError"),
        ("text = '''", "line 1: SyntaxError"),
        ("await sleep(1)", "line 1: SyntaxError"),
        (
            "raise ValueError('\\x1b[2J' + repr(object()) + '\\n9:forged')",
            "line 1: ValueError: \\x1b[2J<object object>",
        ),
    ],
)
@pytest.mark.parametrize("cell_number", [1, 2])
def test_error_in_unrelated_cell_is_listed_without_penalty(grader, tmp_path, cell, error, cell_number):
    cells = [cell, CORRECT_GAE] if cell_number == 1 else [CORRECT_GAE, cell]
    (result,) = grader.grade_file(write_file(tmp_path / "gae.ipynb", make_notebook_json(*cells)))
    (cell_error,) = result["cell_errors"]
    assert result["passed"]
    assert cell_error.startswith(f"cell {cell_number}, {error}")
    assert f"cell {cell_number}, line" in format_result(result, verbose=True)


def test_cell_continues_after_error_and_root_cause_is_listed_first(grader, tmp_path):
    cells = "plt.plot()\n" * 9, "import torch\nimport math", "def gae(*args: torch.Tensor):\n    math.e + torch.e"
    (result,) = grader.grade_file(write_file(tmp_path / "gae.ipynb", make_notebook_json(*cells)), fix=False)
    assert "'torch' is not defined, because" in result["cases"][0]["message"]
    assert "`torch` cannot be used here" in result["cases"][0]["message"]
    assert [error.split(": ")[1] for error in result["cell_errors"]] == ["ModuleNotFoundError", *["NameError"] * 4]


@pytest.mark.parametrize(
    ("cell", "message", "traceback"),
    [
        ("def gae(*args)\n    pass", "SyntaxError", ["cell 2, line 1: def gae(*args)"]),
        ("@njit\ndef gae(*args): pass", "NameError: name 'njit'", ["cell 2, line 1: @njit"]),
        ("def gea(*args): pass", "The file has no function named `gae`", []),
    ],
)
def test_notebook_reports_error_that_prevented_definition(grader, tmp_path, cell, message, traceback):
    (result,) = grader.grade_file(
        write_file(tmp_path / "gae.ipynb", make_notebook_json("import numba", cell, "if (")), fix=False
    )
    assert (result["score"], result["traceback"]) == (0, traceback)
    assert result["message"].startswith(message)


def test_notebook_traceback_has_cell_number(grader, tmp_path):
    content = json.loads(make_notebook_json("x = 1", "%%time\ndef gae(*args):\n    return 1 / 0"))
    content["cells"].insert(0, {"cell_type": "markdown", "source": "# Title"})
    (result,) = grader.grade_file(write_file(tmp_path / "gae.ipynb", json.dumps(content)), fix=False)
    assert result["cases"][0]["traceback"] == ["cell 3, line 3, in gae: return 1 / 0"]


PYTHON_LINES = ["x = (1\n% 2)", "y = x \\\n!= 2", "s = '(' # '", 't = """\n!a\n"""', "u = '\\''", "# (", "v = [\n]"]


@given(st.lists(st.sampled_from([*PYTHON_LINES, "%magic (", "!echo '"]), min_size=1))
def test_parse_notebook_preserves_python_and_removes_magics(lines):
    expected = "".join(f"{line if line in PYTHON_LINES else ''}\n" for line in lines)
    assert parse_notebook(make_notebook_json("\n".join(lines)).encode()).text == expected


cells = st.fixed_dictionaries(
    {"cell_type": st.just("code") | plain_values, "source": st.text("%!?\\\n\r '\"(#a=") | plain_values}
)


@given(corrupted_bytes(st.lists(cells, max_size=3).map(lambda cell_list: json.dumps({"cells": cell_list}).encode())))
def test_fuzzed_notebook_is_parsed_or_rejected(data):
    try:
        source = parse_source("a.ipynb", data)
    except UnreadableFileError:
        return
    assert (source.get_cell_and_line(1)[0] is None) == (not source.cell_starts)
