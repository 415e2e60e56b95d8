"""Compares grader with a pytest process for each file, on the same test file, and checks every verdict."""

import csv
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.measure import GRADER, measure_medians, print_table, run_timed
from grader import Grader
from grader.problems.bank import get_bundled_directory

_CLASS_SIZE = 600
_PYTEST_CLASS_SIZE = 30  # pytest's time is proportional to the size, so it is measured on a smaller class.
_TEST_COUNT = 20
_MAX_LENGTH = 50

_TEST_SOURCE = """\
import numpy as np
import pytest
from gae import gae

CASES = [
{rows}
]


@pytest.mark.parametrize("rewards, values, gamma, lam, expected", CASES)
def test_gae(rewards, values, gamma, lam, expected):
    np.testing.assert_allclose(gae(rewards, values, gamma, lam), expected, atol=1e-6)
"""


def benchmark_test_suites(directory: Path) -> None:
    bank = _write_problem(directory / "problems")
    with Grader(bank) as grader:
        grader.get_answer_key("gae")  # An instructor's key is compiled once, and cached.
    classes: dict[str, tuple[Callable[[int], str], bool]] = {
        "right": (partial(_generate_submission, 0), True),
        "right, all with different round-off": (partial(_generate_submission, 1e-14), True),
        "wrong, all different": (partial(_generate_submission, -1e-4), False),
    }
    rows = []
    for index, (title, (generate_source, is_correct)) in enumerate(classes.items()):
        large_class = workload.write_submissions(directory / f"large{index}", _CLASS_SIZE, generate_source)
        small_class = workload.write_submissions(directory / f"small{index}", _PYTEST_CLASS_SIZE, generate_source)
        measurements = {
            "grader": partial(_measure_grader, bank, large_class, is_correct=is_correct),
            "pytest": partial(_measure_pytest, bank, small_class, is_correct=is_correct),
        }
        rates = measure_medians(measurements, rounds=3)
        rows.append((title, *(f"{rate:.1f}" for rate in rates.values()), f"{rates['grader'] / rates['pytest']:.1f}"))
    print_table((f"files a second, {_TEST_COUNT} tests", "grader", "pytest", "× pytest"), rows)


def _generate_submission(relative_step: float, index: int) -> str:
    """Returns one of several styles of solution, whose decay is off by a factor that grows with `index`."""
    factor = f" * {1 + relative_step * (index + 100)!r}" if relative_step else ""
    template = workload.SOLUTION_TEMPLATES[index % len(workload.SOLUTION_TEMPLATES)]
    return template.format(name=f"running_{index}", decay=f"gamma * lam{factor}")


def _write_problem(bank: Path) -> Path:
    """Writes `gae` with a file of tests, every fourth of which is hidden. Returns `bank`."""
    reference = (get_bundled_directory().parent / "solutions" / "gae.py").read_text()
    namespace: dict[str, Callable[..., list[float]]] = {}
    exec(reference, namespace)
    rng = random.Random(0)
    rows = []
    for index in range(_TEST_COUNT):
        length = rng.randint(2, _MAX_LENGTH)
        rewards, values = ([round(rng.uniform(-1, 1), 2) for _ in range(count)] for count in (length, length + 1))
        arguments = rewards, values, rng.choice([0.5, 0.9, 0.99]), rng.choice([0.25, 0.7, 0.95])
        row = (*arguments, [float(advantage) for advantage in namespace["gae"](*arguments)])
        rows.append(f"pytest.param{repr(row)[:-1]}, marks=pytest.mark.hidden)" if index % 4 == 3 else repr(row))
    problem = {
        "title": "GAE",
        "statement": "Return the generalized advantage estimates.",
        "starter": "def gae(rewards, values, gamma, lam): ...",
        "reference": reference,
        "tests": ["test_gae.py"],
    }
    bank.mkdir(parents=True)
    (bank / "test_gae.py").write_text(_TEST_SOURCE.format(rows="\n".join(f"    {row}," for row in rows)))
    (bank / "gae.yaml").write_text(json.dumps(problem))
    return bank


def _measure_grader(bank: Path, submissions_directory: Path, *, is_correct: bool) -> float:
    """Returns files a second."""
    command = [GRADER, "grade", str(submissions_directory), "--problems", str(bank), "--format", "csv"]
    run = run_timed(command, expected_status=0 if is_correct else 1)
    verdicts = [row["gae"] == "1" for row in csv.DictReader(run.stdout.splitlines())]
    _require_verdicts("grader", verdicts, is_correct=is_correct)
    return len(verdicts) / run.seconds


def _measure_pytest(bank: Path, submissions_directory: Path, *, is_correct: bool) -> float:
    """Returns files a second, with a process on each core. Plugins, tracebacks and pytest's cache are turned off."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider", str(bank / "test_gae.py")]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}

    def run_pytest(learner_directory: Path) -> bool:
        status = subprocess.run(command, cwd=learner_directory, env=environment, capture_output=True).returncode
        if status not in (0, 1):
            raise RuntimeError(f"pytest exited with {status}")
        return status == 0

    start_time = time.perf_counter()
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        verdicts = list(pool.map(run_pytest, submissions_directory.iterdir()))
    seconds = time.perf_counter() - start_time
    _require_verdicts("pytest", verdicts, is_correct=is_correct)
    return len(verdicts) / seconds


def _require_verdicts(tool: str, verdicts: list[bool], *, is_correct: bool) -> None:
    if set(verdicts) != {is_correct}:
        raise RuntimeError(f"{tool} gave an incorrect verdict")
