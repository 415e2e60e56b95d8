"""`grader.check` on a problem that has pytest tests."""

import runpy

import pytest

from grader import Grader, check
from tests.support import make_problem_text, run_cli, write_file

REFERENCE = """\
def scale(x):
    return 2 * x
def scale_all(xs, offset=0):
    return [scale(x) + offset for x in xs]
class Counter:
    def __init__(self, start): self.count = start
    def add(self, amount):
        self.count += amount
        return [self.count]
def greet(path):
    with open(path, "w") as file:
        file.write(input())
    print("done")
async def fetch(): return 1
"""
TESTS = """\
import asyncio, io, pytest
from homework import *
import homework

def test_keyword():
    assert scale_all([1, 2], offset=1) == [3, 5]

def test_method():
    assert Counter(1).add(2) == [3]

def test_patched_helper(monkeypatch):
    monkeypatch.setattr(homework, "scale", abs)
    assert scale_all([-1]) == [1]

def test_input_and_output(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("hello\\n"))
    greet(tmp_path / "out.txt")
    assert ((tmp_path / "out.txt").read_text(), capsys.readouterr().out) == ("hello", "done\\n")

def test_coroutine():
    assert asyncio.run(fetch()) == 1

@pytest.mark.hidden
def test_hidden():
    assert scale(31337) == 62674
"""


@pytest.fixture(scope="module")
def suite_copy(tmp_path_factory):
    bank = tmp_path_factory.mktemp("suite") / "problems"
    write_file(bank / "tests" / "test_homework.py", TESTS)
    keys = {"tests": ["tests/test_homework.py"], "module": "homework", "limits": {"cpu_seconds": 0.3}}
    write_file(bank / "scaling.yaml", make_problem_text(starter="def scale(x): ...", reference=REFERENCE, **keys))
    process = run_cli("publish", "--notebook", "--problems", bank, "--out", bank.parent / "copy")
    assert process.returncode == 0, process.stderr
    return bank.parent / "copy"


def test_result_is_that_of_the_sandbox(suite_copy, tmp_path):
    edits = [
        ("", ""),
        ("+ offset for x in xs]\nclass Counter:", "for x in xs]\nclass Counter:"),
        ("+= amount", "-= amount"),
        ("return 2 * x", "print(x); return x / 0"),
    ]
    with Grader(suite_copy) as grader:
        for index, edit in enumerate(edits):
            code = REFERENCE.replace(*edit)
            script = write_file(tmp_path / f"{index}.py", f"{code}report = check('scaling', problems=bank, fix=False)")
            actual = runpy.run_path(str(script), {"check": check, "bank": suite_copy})["report"].result
            expected = grader.grade_source(code, "scaling", fix=False)
            del expected["cases"][3]["output"]  # In one process, `capsys` consumes it.
            for actual_case, expected_case in zip(actual["cases"], expected["cases"], strict=True):
                assert actual_case == expected_case
            assert actual["passed"] == (index == 0)


def test_tests_run_in_a_kernel_and_leave_it_unchanged(kernel, suite_copy):
    kernel.run_cell(REFERENCE)
    check_code = f"report = grader.check('scaling', problems={str(suite_copy)!r})"
    kernel.run_cell(f"""
import asyncio, builtins, os, random, sys, warnings
pytest = "a variable that must not reach the tests"
{check_code}
assert report.passed, report
def get_state():
    return list(map(repr, [
        sys.path, sys.meta_path, sys.path_hooks, sys.stdout, sys.stdin, os.environ, os.getcwd(), scale,
        warnings.filters, random.getstate(), builtins.open, open, input, id(asyncio.get_running_loop()),
        getattr(sys, "last_value", None), [name for name in sys.modules if "homework" in name],
    ]))""")
    kernel.run_cell("def scale(x):\n    while True: pass")
    output = kernel.run_cell(
        f"before = get_state()\n{check_code}\nassert get_state() == before, set(get_state()) - set(before)"
    )
    assert "line 2, in scale: while True: pass" in output.text
    assert "assert scale_all([1, 2], offset=1) == [3, 5]" in output.text
    assert kernel.run_cell("report.result['cases'][0]['call']").text == "'scale_all([1, 2], offset=1)'"
    assert kernel.run_cell("[case['status'] for case in report.result['cases']]").text == str(
        ["timeout", "passed", "passed", "passed", "passed"]
    )
    assert not output.stream_text


def test_interrupt_ends_the_tests(kernel, suite_copy):
    kernel.run_cell(f"{REFERENCE}def scale(x): raise KeyboardInterrupt")
    error = kernel.run_cell(f"grader.check('scaling', problems={str(suite_copy)!r})", allow_error=True).error
    assert error["ename"] == "KeyboardInterrupt"
