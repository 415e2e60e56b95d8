"""Times a warm `grader.check` of each bundled reference, in a real kernel. The target is a fifth of `import numpy`."""

import statistics
from ast import literal_eval
from pathlib import Path

from jupyter_client.manager import run_kernel

from benchmarks.measure import IMPORT_NUMPY, print_table, time_command
from grader.problems.bank import ProblemBank
from grader.problems.files import get_reference_directory
from grader.utils.packages import find_missing_packages

_ROUNDS = 15
_TIMER_CELL = """
import grader, time

def time_check(problem_id):
    start_time = time.perf_counter()
    assert grader.check(problem_id).passed
    return time.perf_counter() - start_time
"""


def benchmark_notebook_check(directory: Path) -> None:
    bank = ProblemBank()
    seconds_by_problem = {}
    with run_kernel(cwd=directory) as client:

        def run_cell(code: str, **expressions: str) -> dict:
            reply = client.execute_interactive(code, user_expressions=expressions, output_hook=lambda message: None)
            if reply["content"]["status"] != "ok":
                raise RuntimeError(f"{code} raised {reply['content']['ename']}: {reply['content']['evalue']}")
            return reply["content"]["user_expressions"]

        run_cell(_TIMER_CELL)
        for problem_id, metadata in bank.metadata_by_id.items():
            if not find_missing_packages(metadata["packages"], "linux"):
                run_cell((get_reference_directory(bank.directory) / f"{problem_id}.py").read_text(encoding="utf-8"))
                code = f"samples = [time_check({problem_id!r}) for _ in range({_ROUNDS + 1})][1:]"
                samples = run_cell(code, samples="samples")["samples"]["data"]["text/plain"]
                seconds_by_problem[problem_id] = statistics.median(literal_eval(samples))
    import_seconds = statistics.median(time_command(IMPORT_NUMPY) for _ in range(_ROUNDS))
    slowest_id = max(seconds_by_problem, key=seconds_by_problem.__getitem__)
    rows = {
        "`python -c 'import numpy'`": import_seconds,
        "`gae`": seconds_by_problem["gae"],
        "the median problem": statistics.median(seconds_by_problem.values()),
        f"the slowest, `{slowest_id}`": seconds_by_problem[slowest_id],
    }
    print_table(
        ("`grader.check`, warm and correct", "ms", "× import"),
        [(name, f"{seconds * 1000:.1f}", f"{seconds / import_seconds:.2f}") for name, seconds in rows.items()],
    )
    slow_ids = [problem_id for problem_id, seconds in seconds_by_problem.items() if seconds >= import_seconds / 5]
    print(f"\nAt a fifth of the import or more: {', '.join(slow_ids) or 'none'}, of {len(seconds_by_problem)}.")
