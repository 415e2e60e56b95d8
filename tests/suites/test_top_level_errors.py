"""An error at a script's top level fails the tests' import, unless only the sandbox causes it."""

import subprocess
import sys

import pytest

from grader import Grader, GraderError
from tests.suites.support import REFERENCE, get_statuses, write_bank
from tests.suites.test_packages import SOLUTION, STARTER, write_package
from tests.suites.test_packages import TESTS as PACKAGE_TESTS
from tests.support import make_notebook_json, write_file

TESTS = """
    import pytest
    from returns import discount

    def test_visible():
        assert discount([1, 2, 4], 0.5) == [3, 4, 4]
        assert discount([2, 2], 1) == [4, 2]
        assert discount([8, 4], 0.25) == [9, 4]

    @pytest.mark.hidden
    def test_hidden():
        assert discount([7], 1) == [7]
"""
FIRST_DEMO_LINE = REFERENCE.count("\n") + 1
# The last line of each raises.
PYTHON_ERRORS = {
    "print(1 / 0)": "ZeroDivisionError",
    "assert discount([1], 1) == [2]": "AssertionError",
    "from math import square_root": "ImportError",
    "print(undefined)": "NameError",
    "import os\nxs = [1]\nxs[1]": "IndexError",
    "import yaml\ndef dump(xs): return yaml.dump(xs, undefined)\nxs = [1]\nxs[1]": "IndexError",
    "import yaml\nyaml.dump([1])\nprint(undefined)": "NameError",
    "input()": "EOFError",
    "raise SystemExit(3)": "ImportError: The file exits",
}
SANDBOX_ERRORS = [
    "import yaml\ntext = yaml.dump([1])\nprint(text)\ndel text",
    "from yaml import *\nprint(dump([1]))",
    "import yaml\ndef show(xs): return yaml.dump(xs)\nprint(show([1]))",
    "try:\n    import yaml\nexcept ImportError:\n    yaml = None\nyaml.dump([1])",
    "rows = []\nfor line in open('data.txt'):\n    rows.append(line)\nfirst = rows[:1]\nprint(first[0])",
    "rows = []\nview = [rows]\nview[0].extend(open('data.txt'))\nprint(rows[0])",
    "size = 0\ndef load():\n    global size\n    size = len(open('data.txt').read())\nload()\nprint(1 / size)",
    "try:\n    text = open('data.txt').read()\nexcept OSError:\n    text = ''\nprint(text[0])",
    "def load():\n    try: return open('data.txt')\n    except OSError: raise SystemExit(1)\nload()",
    "open('out.txt', 'w').write('1')",
    "import glob\nprint(glob.glob('*.txt')[0])",
    "import os\nprint(os.environ['PYTEST_CURRENT_TEST'])",
    "from threading import Thread\nThread(target=print).start()",
    "import time\nlog = []\nlog.append(time.sleep(0.4))\nassert log != []",
]


def imports_in_plain_python(directory, source):
    write_file(directory / "data.txt", "1")
    write_file(directory / "returns.py", source)
    write_file(directory / "yaml.py", "dump = str")
    command = [sys.executable, "-S", "-B", "-c", "import returns"]
    return subprocess.run(command, cwd=directory, input=b"", capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def grader(tmp_path_factory, isolated_home):
    directory = tmp_path_factory.mktemp("top_level")
    keys = {"tests": ["test_returns.py"], "limits": {"cpu_seconds": 0.3}}
    write_bank(directory, {"test_returns.py": TESTS}, **keys)
    cases = [{"name": "case", "args": {"rewards": [1], "gamma": 1}}]
    write_bank(directory, {}, "mixed", module="returns", function="discount", cases=cases, **keys)
    package_keys = {"starter": STARTER, "reference": SOLUTION, "module": "mini", "limits": keys["limits"]}
    with Grader(write_bank(directory, {"t.py": PACKAGE_TESTS}, "sums", tests=["t.py"], **package_keys)) as instance:
        yield instance


@pytest.mark.parametrize("demo", PYTHON_ERRORS)
def test_error_of_plain_python_fails_the_import(grader, tmp_path, demo):
    assert not imports_in_plain_python(tmp_path, REFERENCE + demo)
    result = grader.grade_source(REFERENCE + demo, "returns", fix=False)
    assert get_statuses(result) == {"test_visible": "error", "hidden 1": "error"}
    case, line = result["cases"][0], FIRST_DEMO_LINE + demo.count("\n")
    assert case["message"].startswith(PYTHON_ERRORS[demo])
    assert case["places"][0]["line"] == line
    assert [skip["line"] for skip in result["skipped"] if "cannot import this file" in skip["reason"]] == [line]


@pytest.mark.parametrize("demo", SANDBOX_ERRORS)
def test_error_that_only_the_sandbox_causes_is_skipped(grader, tmp_path, demo):
    assert imports_in_plain_python(tmp_path, REFERENCE + demo)
    result = grader.grade_source(REFERENCE + demo, "returns", fix=False)
    assert result["passed"]
    assert result["skipped"]


def test_endless_loop_and_shadowed_function_fail(grader):
    endless, shadowed = (
        grader.grade_source(REFERENCE + demo, "returns", fix=False)
        for demo in ("n = 1\nwhile n: pass", "discount = discount([1], 1)")
    )
    assert (endless["score"], shadowed["score"]) == (0, 0)
    assert "never ends" in endless["cases"][0]["message"]
    assert "not callable" in shadowed["cases"][0]["message"]


def test_notebook_and_cases_skip_the_error(grader, tmp_path):
    write_file(tmp_path / "returns.ipynb", make_notebook_json("1 / 0", REFERENCE))
    write_file(tmp_path / "cells/returns.py", f"# %%\n1 / 0\n# %%\n{REFERENCE}")
    write_file(tmp_path / "export/returns.py", f"%matplotlib inline\n1 / 0\n{REFERENCE}")
    for path in ("returns.ipynb", "cells/returns.py", "export/returns.py"):
        [result] = grader.grade_file(tmp_path / path, ["returns"])
        assert result["passed"], path
    result = grader.grade_source(f"1 / 0\n{REFERENCE}", "mixed", fix=False)
    assert get_statuses(result) == {"case": "passed", "test_visible": "error", "hidden 1": "error"}


def test_error_in_an_imported_file_propagates_unless_it_is_caught(grader, tmp_path):
    write_file(tmp_path / "helper.py", "x = 1\n1 / 0")
    [result] = grader.grade_file(write_file(tmp_path / "returns.py", f"import helper\n{REFERENCE}"), ["returns"])
    assert result["score"] == 0
    assert [(place["file"], place["line"]) for place in result["cases"][0]["places"]] == [("", 1), ("helper.py", 2)]
    write_file(tmp_path / "returns.py", f"try: import helper\nexcept Exception: pass\n{REFERENCE}")
    [result] = grader.grade_file(tmp_path / "returns.py", ["returns"])
    assert result["passed"]


@pytest.mark.parametrize(("demo", "score"), [("total([])", 0), ("import time\ntime.sleep(0.4)", 1)])
def test_module_of_a_package_that_only_the_tests_import(grader, tmp_path, demo, score):
    write_package(tmp_path / "mini", SOLUTION | {"lists/sums.py": f"{SOLUTION['lists/sums.py']}\n{demo}"})
    [result] = grader.grade_file(tmp_path / "mini", fix=False)
    assert result["score"] == score
    assert result["skipped"][0]["file"] == "mini/lists/sums.py"


def test_repair_search_fixes_the_bug_that_fails_a_top_level_assertion(grader):
    demo = "assert discount([1, 1], 1) == [2, 1]"
    assert grader.grade_source(REFERENCE.replace("reward + gamma", "reward - gamma") + demo, "returns")["fix"][
        "lines"
    ] == [6]
    assert grader.grade_source(REFERENCE + "1 / 0", "returns")["fix"] is None


def test_solution_has_the_name_under_which_the_tests_import_it(grader):
    assert grader.grade_source(f"{REFERENCE}assert discount.__module__ == 'returns'", "returns")["passed"]


def test_reference_whose_top_level_raises_is_invalid(tmp_path):
    bank = write_bank(tmp_path, {"t.py": TESTS}, tests=["t.py"], reference=REFERENCE + "print(1 / 0)")
    with Grader(bank) as grader, pytest.raises(GraderError, match=r"`print\(1 / 0\)` does not run. ZeroDivisionError"):
        grader.get_answer_key("returns")
