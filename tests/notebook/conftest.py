import sys
from typing import NamedTuple

import pytest
from jupyter_client import KernelManager

from tests.sandbox.kernels import NO_SECCOMP
from tests.support import make_problem_text, run_cli, write_file

TOTAL_CASES = [{"name": "small", "args": {"xs": [1, 2]}}, {"name": "large", "args": {"xs": [3, 4, 5]}}]
TOTAL = {
    "function": "total",
    "starter": "def total(xs): ...",
    "reference": "def total(xs): return sum(xs)",
    "hints": ["Add $x_i$.", "Start at 0."],
    "cases": [*TOTAL_CASES, {"args": {"xs": [31337]}, "hidden": True}],
}
PROBLEMS = {
    "total": TOTAL,
    "quick": {
        "function": "quick",
        "starter": "def quick(): ...",
        "reference": "def quick(): return 1",
        "cases": [{"args": {}}],
        "limits": {"cpu_seconds": 0.2},
    },
    "frugal": {
        "function": "frugal",
        "starter": "def frugal(): ...",
        "reference": "def frugal(): return 1",
        "cases": [{"args": {}}],
        "limits": {"memory_mb": 64, "cpu_seconds": 20},
    },
    "smallest": {
        "function": "smallest",
        "starter": "def smallest(xs): ...",
        "reference": "def smallest(xs): return -max(-x for x in xs)",
        "forbid": ["min", "heapq", "numpy.sort"],
        "cases": [{"args": {"xs": [3, 1, 2]}}],
    },
    "walk": {
        "defines": ["Walker"],
        "starter": "import grid\nclass Walker:\n    def step(self, cell): ...",
        "reference": "import grid\nclass Walker:\n    def step(self, cell): return grid.Cell(cell.x + 2)",
        "files": ["lib/grid.py", "lib/stride.txt"],
        "script": "import grid\ncell = Walker().step(grid.Cell(1))\nprint(cell.x * isinstance(cell, grid.Cell))",
        "check": "def check(args, got, expected): assert got >= expected, 'Walk further.'",
        "cases": [{"name": "one step"}],
    },
    "answer": {
        "defines": ["answer"],
        "starter": "answer = ...",
        "reference": "answer = [1, 2]",
        "cases": [{"script": "answer.append(3)\nanswer"}],
    },
}
GRID = """\
class Cell:
    def __init__(self, x): self.x = x
def read_stride():
    with open("stride.txt") as file: return int(file.read())
"""


@pytest.fixture(scope="session")
def source_bank(tmp_path_factory, isolated_home):
    directory = tmp_path_factory.mktemp("course") / "problems"
    for problem_id, keys in PROBLEMS.items():
        write_file(directory / f"{problem_id}.yaml", make_problem_text(**keys))
    write_file(directory / "lib" / "grid.py", GRID)
    write_file(directory / "lib" / "stride.txt", "2")
    return directory


@pytest.fixture(scope="session")
def published_copy(source_bank):
    directory = source_bank.parent / "handout"
    process = run_cli("publish", "--notebook", "--problems", source_bank, "--out", directory)
    assert process.returncode == 0, process.stderr
    return directory


class CellOutput(NamedTuple):
    displays: list[dict]  # The MIME bundle of each display and result.
    stream_text: str
    error: dict | None

    @property
    def text(self):
        return "".join(bundle["text/plain"] for bundle in self.displays)


class Kernel:
    """A real IPython kernel."""

    def __init__(self, manager):
        self.manager = manager
        self.client = manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=120)

    def run_cell(self, code, *, allow_error=False, on_message=lambda message: None):
        messages = []

        def record_message(message):
            messages.append(message["content"])
            on_message(message["content"])

        self.client.execute_interactive(code, output_hook=record_message, timeout=60, stop_on_error=False)
        error = next((content for content in messages if "ename" in content), None)
        assert allow_error or not error, "\n".join(error["traceback"])
        displays = [content["data"] for content in messages if "data" in content]
        return CellOutput(displays, "".join(content.get("text", "") for content in messages), error)


@pytest.fixture(scope="session")
def shared_kernel(published_copy, tmp_path_factory):
    """A kernel in the published copy's directory, on a machine that has neither sandbox."""
    manager = KernelManager()
    arguments = [f"--ipython-dir={tmp_path_factory.mktemp('ipython')}", "--HistoryManager.enabled=False"]
    options = {"preexec_fn": NO_SECCOMP} if sys.platform == "linux" else {}
    manager.start_kernel(cwd=published_copy, extra_arguments=arguments, **options)
    try:
        kernel = Kernel(manager)
        kernel.run_cell("import sys; sys.modules['deno'] = None")
        yield kernel
        kernel.client.stop_channels()
    finally:
        manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(shared_kernel):
    """The shared kernel, with no variable but `grader`."""
    shared_kernel.run_cell("for _ in get_ipython().run_line_magic('who_ls', ''): del globals()[_]\nimport grader")
    return shared_kernel
