"""Times test suites, notebooks and tables through each interface, on a small and a large input."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.features import LARGE_SIZE, REFERENCE_SOURCE, SMALL_SIZE
from benchmarks.measure import GRADER, print_table, time_command
from grader import Grader

_WRONG_SOURCE = REFERENCE_SOURCE.replace("gamma**step", "gamma ** (step + 1)")
_ROWS_PER_ITEM = 200
_CALLS_PER_ITEM = 20
_PROBLEM = {
    "title": "Discounted sum",
    "statement": "Return the discounted sum.",
    "starter": "def discounted(rewards, gamma): ...",
    "reference": REFERENCE_SOURCE,
}
_TABLE_SOURCE = """\
import pandas as pd

def totals(count):
    return pd.DataFrame({"name": [f"n{index}" for index in range(count)], "total": [0.5] * count}).set_index("name")
"""
_LIVE_CHECK_SCRIPT = """
import grader
assert grader.check("discounted", problems="copy").passed
"""

type Timings = dict[str, float]  # Seconds, by the label of a row.


def benchmark_input_sizes(directory: Path) -> None:
    timers: list[Callable[[Path, int], Timings]] = [_time_suite, _time_many_calls, _time_notebooks, _time_tables]
    rows = []
    for timer in timers:
        small, large = (timer(directory / f"{timer.__name__}{size}", size) for size in (SMALL_SIZE, LARGE_SIZE))
        rows += [(label, f"{small[label]:.2f}", f"{large[label]:.2f}") for label in small]
    print_table(("seconds", f"n = {SMALL_SIZE}", f"n = {LARGE_SIZE}"), rows)


def _write_files(directory: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text, encoding="utf-8")


def _time_grader(directory: Path, arguments: str, expected_status: int = 0) -> float:
    return time_command([GRADER, *arguments.split(), "--problems", "bank"], expected_status, cwd=directory)


def _time_python(directory: Path, arguments: str) -> float:
    return time_command([sys.executable, *arguments.split()], cwd=directory)


def _write_suite(directory: Path, test_source: str) -> None:
    files = {
        "bank/discounted.yaml": json.dumps(_PROBLEM | {"tests": ["test_discounted.py"]}),
        "bank/test_discounted.py": f"from discounted import discounted\n{test_source}",
        "discounted.py": REFERENCE_SOURCE,
        "wrong/discounted.py": _WRONG_SOURCE,
        "live.py": REFERENCE_SOURCE + _LIVE_CHECK_SCRIPT,
    }
    _write_files(directory, files)


def _time_suite(directory: Path, size: int) -> Timings:
    test = "def test_{0}():\n    assert discounted([{0}, 4, 8], 0.5) == {0} + 4\n"
    _write_suite(directory, "".join(map(test.format, range(size))))
    timings = {
        "n tests: plain pytest": _time_python(directory, "-m pytest -q --disable-plugin-autoload bank"),
        "n tests: `check`, right, cold": _time_grader(directory, "check discounted.py"),
        "n tests: `check`, right": _time_grader(directory, "check discounted.py"),
        "n tests: `check`, wrong, with the line": _time_grader(directory, "check wrong/discounted.py", 1),
        "n tests: `verify`": _time_grader(directory, "verify"),
        "n tests: `publish --notebook`": _time_grader(directory, "publish --notebook --out copy"),
        "n tests: `grader.check` in a new Python": _time_python(directory, "live.py"),
        "n tests: `check --sandbox wasm`, cold": _time_grader(directory, "check discounted.py --sandbox wasm"),
    }
    with Grader(directory / "bank") as grader:
        grader.grade_source(REFERENCE_SOURCE, "discounted")
        start_time = time.perf_counter()
        grader.grade_source(_WRONG_SOURCE, "discounted", fix=False)
        return timings | {"n tests: `Grader.grade_source`, wrong, warm": time.perf_counter() - start_time}


def _time_many_calls(directory: Path, size: int) -> Timings:
    loop = f"for index in range({size * _CALLS_PER_ITEM})"
    _write_suite(directory, f"def test_all():\n    assert all(discounted([index, 2], 0.5) == index + 1 {loop})\n")
    label = f"One test that makes {_CALLS_PER_ITEM}n calls: `check`"
    return {f"{label}{suffix}": _time_grader(directory, "check discounted.py") for suffix in (", cold", "")}


def _time_notebooks(directory: Path, size: int) -> Timings:
    cells = [*(f"value_{index} = {index} + 1\n" for index in range(size)), REFERENCE_SOURCE]
    marimo_cells = ("@app.cell\ndef _():\n    " + cell.replace("\n", "\n    ") + "return\n" for cell in cells)
    notebooks = {
        "discounted.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]}),
        "discounted.qmd": "".join(f"```{{python}}\n{cell}```\n\n" for cell in cells),
        "discounted.py": "import marimo\napp = marimo.App()\n" + "\n".join(marimo_cells),
    }
    problem = _PROBLEM | {"function": "discounted", "cases": [{"args": {"rewards": [1, 4, 8], "gamma": 0.5}}]}
    _write_files(directory, notebooks | {"bank/discounted.yaml": json.dumps(problem)})
    _time_grader(directory, "show discounted")  # Caches the answer key.
    return {
        f"n cells: `check`, {format_name}": _time_grader(directory, f"check {path}")
        for format_name, path in zip(("Jupyter", "Quarto", "marimo"), notebooks, strict=True)
    }


def _time_tables(directory: Path, size: int) -> Timings:
    problem = _PROBLEM | {
        "function": "totals",
        "starter": "def totals(count): ...",
        "reference": _TABLE_SOURCE,
        "imports": ["pandas"],
        "cases": [{"args": {"count": size * _ROWS_PER_ITEM}}],
    }
    files = {"totals.py": _TABLE_SOURCE, "wrong/totals.py": _TABLE_SOURCE.replace("0.5", "1.5")}
    _write_files(directory, files | {"bank/totals.yaml": json.dumps(problem)})
    label = f"A DataFrame of {_ROWS_PER_ITEM}n rows: `check`"
    return {
        f"{label}, right, cold": _time_grader(directory, "check totals.py"),
        f"{label}, right": _time_grader(directory, "check totals.py"),
        f"{label}, wrong": _time_grader(directory, "check wrong/totals.py", 1),
    }
