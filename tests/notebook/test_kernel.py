"""`grader.check`, `show` and `hint` in a real kernel that has no sandbox."""

import json
import os
import re
from pathlib import Path

import nbformat
import pytest

from tests.support import CORRECT_GAE, INCORRECT_GAE, parse_results, run_cli


def test_bundled_problem_is_diagnosed_and_then_solved(kernel):
    kernel.run_cell(INCORRECT_GAE)
    output = kernel.run_cell("grader.check('gae')")
    [bundle] = output.displays  # The returned report is not displayed a second time.
    assert "λ is never used" in bundle["text/plain"]
    for fragment in ("λ is never used", "Smallest failing input", '<table class="diff"', "<svg"):
        assert fragment in bundle["text/html"]
    assert not output.stream_text

    kernel.run_cell(CORRECT_GAE)
    assert "the cases here pass" in kernel.run_cell("report = grader.check(gae)").text
    assert kernel.run_cell("report.passed, report.score").text == "(True, 1.0)"
    assert "text/html" in kernel.run_cell("report").displays[0]
    assert "gae" in json.loads(Path(os.environ["GRADER_PROGRESS"]).read_text())["solved"]


def test_unpublished_bank_needs_a_sandbox(kernel, tmp_path):
    marker = tmp_path / "ran"
    problem = {"title": "T", "statement": "S", "function": "f", "starter": "def f(): ...", "cases": [{"args": {}}]}
    reference = f"open({str(marker)!r}, 'w')\ndef f(): return 1"
    (tmp_path / "p.yaml").write_text(json.dumps(problem | {"reference": reference}))
    error = kernel.run_cell(f"grader.check('p', problems={str(tmp_path)!r})", allow_error=True).error
    assert "run only in a sandbox" in error["evalue"]
    assert not marker.exists()


def test_traceback_names_each_cell_and_line(kernel):
    kernel.run_cell("unused = 1\n\ndef divide(x):\n    return x / 0")
    cell_number = int(kernel.run_cell("len(In) - 2").text)
    kernel.run_cell("def total(xs):\n    print('<b>')\n    return divide(xs[0])")
    output = kernel.run_cell("grader.check(total, problems='.')")
    assert f"cell {cell_number + 2}, line 3, in total: return divide(xs[0])" in output.text
    assert f"cell {cell_number}, line 4, in divide: return x / 0" in output.text
    assert "Where to look" not in output.text
    assert "&lt;b&gt;" in output.displays[0]["text/html"]


@pytest.mark.parametrize(
    ("last_line", "status"),
    [("return 1", "passed"), ("while True: pass", "timeout"), ("raise KeyboardInterrupt", "interrupted")],
)
def test_kernel_state_is_unchanged(kernel, last_line, status):
    kernel.run_cell(
        """
import builtins, logging, os, random, sys, threading, warnings
import numpy as np
generator, history, weights, call_count = np.random.default_rng(1), [0], np.ones(2), 0
class Counter:
    count = 0
counter = Counter()
def quick(xs=[1], seen=[]):
    global call_count, created
    call_count += 1; created = 1; Counter.count += 1; counter.last = xs; weights[0] = 5
    history.append(generator.random() + random.random() + np.random.rand()); seen.append(1)
    warnings.simplefilter("always"); warnings.warn("careful"); logging.warning("logged")
    np.seterr(all="raise"); sys.setrecursionlimit(500); sys.stdin = sys.stdout = sys.stderr = None
    os.chdir("/"); os.environ["CHANGED"] = "1"; sys.path.append("/"); sys.settrace(lambda *_: None)
    LAST_LINE
def get_state():
    return repr([
        random.getstate(), np.random.get_state(), generator.bit_generator.state, history, weights, call_count,
        vars(Counter), vars(counter), quick.__defaults__, sorted(name for name in globals() if name[0] != "_"),
        "__warningregistry__" in globals(), sys.stdout, sys.stderr, sys.meta_path, sys.path, sys.getrecursionlimit(),
        warnings.filters, logging.root.handlers, np.geterr(), os.getcwd(), builtins.__import__, random.Random.seed,
        np.random.bit_generator.randbits, threading.active_count(), {"_solution", "solution"} & sys.modules.keys(),
        sys.stdin, sys.gettrace(), os.environ,
    ])
before = status = None""".replace("LAST_LINE", last_line)
    )
    output = kernel.run_cell("""
before = get_state()
try: status = grader.check(quick, problems=".").result["cases"][0]["status"]
except KeyboardInterrupt: status = "interrupted"
assert get_state() == before
print(status)""")
    assert output.stream_text == f"{status}\n"


@pytest.mark.parametrize(
    ("cells", "should_pass"),
    [
        (["import yaml", "one = yaml.safe_load('1')"], False),
        (["import yaml", "%time one = yaml.safe_load('1')"], False),
        (["import yaml\none = yaml.safe_load('1')", "one = 1"], True),
        (["import yaml\none = yaml.safe_load('1')", "%%time\none = 1"], True),
    ],
)
def test_variable_depends_on_the_packages_of_its_last_assignment(kernel, cells, should_pass):
    for cell in [*cells, "def quick(): return one"]:
        kernel.run_cell(cell)
    text = kernel.run_cell("grader.check(quick, problems='.')").text
    assert ("the cases here pass" if should_pass else "`yaml` cannot be used here") in text


def test_recursion_depth_is_that_of_a_sandbox(kernel):
    kernel.run_cell("def recurse(n): return recurse(n - 1) if n else 1\ndef quick(): return recurse(depth)")
    for setup in ("", "import jedi, sys; sys.setrecursionlimit(3000)"):
        kernel.run_cell(setup)
        assert "the cases here pass" in kernel.run_cell("depth = 975; grader.check(quick, problems='.')").text
        assert "RecursionError" in kernel.run_cell("depth = 1000; grader.check(quick, problems='.')").text


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while True:\n        try: len([])\n        except BaseException: pass", "line 3, in quick: while True:"),
        ("while True: time.sleep(0.02)", "This loop was still running"),
        ("fibonacci = lambda n: n < 2 or fibonacci(n - 1) + fibonacci(n - 2)\n    fibonacci(99)", "Ran out of time"),
        ("exit()", "SystemExit"),
        ("input()", "no one to ask"),
        ("breakpoint()", "no debugger to start"),
    ],
)
def test_kernel_survives_code_that_never_returns(kernel, body, message):
    kernel.run_cell(f"import time\ndef quick():\n    {body}")
    assert message in kernel.run_cell("grader.check(quick, problems='.')").text
    assert kernel.run_cell("type(exit).__name__").text == "'ZMQExitAutocall'"


def test_loop_that_allocates_is_stopped(kernel):
    kernel.run_cell("import time\ndef frugal():\n    xs = []\n    while True: xs += [b'x' * 2**23]; time.sleep(0.01)")
    assert "Ran out of memory: the limit is 64 MB" in kernel.run_cell("grader.check(frugal, problems='.')").text


def test_interrupt_ends_the_check_and_restores_the_streams(kernel):
    kernel.run_cell("""
import sys
def frugal():
    sys.modules["IPython"].get_ipython().display_pub.publish({"text/plain": "started"})
    while True: pass""")

    def interrupt_once_started(content):
        if "data" in content:
            kernel.manager.interrupt_kernel()

    code = "grader.check(frugal, problems='.')"
    error = kernel.run_cell(code, allow_error=True, on_message=interrupt_once_started).error
    assert error["ename"] == "KeyboardInterrupt"
    assert "session.py" not in "".join(error["traceback"])
    assert kernel.run_cell("print('alive')").stream_text == "alive\n"


def test_show_and_hint_display_markdown_with_formulas(kernel):
    [statement] = kernel.run_cell("grader.show('gae')").displays
    assert re.search(r"\$\$\s*\\delta_t", statement["text/markdown"])
    kernel.run_cell("grader.hint('total', problems='.')")
    [hints] = kernel.run_cell("grader.hint('total', problems='.')").displays
    assert hints["text/markdown"] == "**Hint 1 of 2**\n\nAdd $x_i$.\n\n**Hint 2 of 2**\n\nStart at 0."


def test_handout_is_solved_in_place_and_then_graded(kernel, published_copy, source_bank, tmp_path):
    notebook = nbformat.read(published_copy / "walk.ipynb", as_version=4)
    import_cell, _, solution_cell, check_cell = notebook.cells
    kernel.run_cell(import_cell.source)
    for stride, message in (("1", "Walk further."), ("grid.read_stride()", "the cases here pass")):
        code = solution_cell.source.replace("...", f"return grid.Cell(cell.x + {stride})")
        kernel.run_cell(code)
        assert message in kernel.run_cell(check_cell.source).text
    kernel.run_cell("import sys; assert sys.modules['grid'] is grid")

    solution_cell.source = code
    nbformat.write(notebook, tmp_path / "ada.ipynb")
    [result] = parse_results(run_cli("grade", tmp_path, "--problems", source_bank, "--format", "json"))
    assert result["passed"]
    assert "skipped" not in result
