"""Times `check` and `grade` on each example problem of a manual page, and pytest on the last, which uses PyTorch."""

import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import yaml

from benchmarks.measure import GRADER, IMPORT_NUMPY, Command, measure_medians, print_table, time_command

MANUAL_PAGE = Path(__file__).parent.parent / "docs" / "homework.md"
CLASS_SIZE = 500
PYTEST_CLASS_SIZE = 20

TORCH_TEST_SOURCE = """
import torch
from answer import td_loss

def test_td_loss():
    for start, reward, error in (([1.0, 3.0], 0.5, 2.5), ([2.0, -1.0], 0, -3)):
        values = torch.tensor(start, requires_grad=True)
        loss = td_loss(values[0], values[1], reward)
        loss.backward()
        assert (loss.item(), values.grad.tolist()) == (error**2, [-2 * error, 0])
"""


def benchmark_problem_kinds(directory: Path) -> None:
    rows = []
    problem_texts = re.findall(r"```yaml\n(.*?)```", MANUAL_PAGE.read_text(encoding="utf-8"), re.DOTALL)
    for index, problem_text in enumerate(problem_texts):
        problem = yaml.safe_load(problem_text)
        bank = directory / f"bank{index}"
        submissions = directory / f"class{index}"
        _write_file(bank / "answer.yaml", problem_text)
        _write_file(bank / "lib" / "prices.csv", "2,3,5\n")
        for learner in range(CLASS_SIZE):
            _write_file(submissions / f"{learner:04}" / "answer.py", f"{problem['reference']}# {learner}\n")
        check_command: Command = [GRADER, "check", submissions / "0000" / "answer.py", "--problems", bank]
        time_command(check_command)  # Caches the answer key.
        measurements = {"check": partial(time_command, check_command), "import": partial(time_command, IMPORT_NUMPY)}
        seconds = measure_medians(measurements, rounds=7)
        grader_rate = CLASS_SIZE / time_command([GRADER, "grade", submissions, "--problems", bank, "--format", "csv"])
        ratio = seconds["check"] / seconds["import"]
        rows.append((problem["title"], f"{seconds['check'] * 1000:,.0f}", f"{ratio:.2f}", f"{grader_rate:.0f}"))
    print_table(("problem", "`check`, ms", "× import", f"`grade` of {CLASS_SIZE}, files a second"), rows)
    # `submissions` and `grader_rate` are now those of the last problem.
    test_path = _write_file(directory / "test_answer.py", TORCH_TEST_SOURCE)
    pytest_rate = _measure_pytest_files_per_second(sorted(submissions.iterdir())[:PYTEST_CLASS_SIZE], test_path)
    print(
        f"\nOn the last, pytest with a process a file: {pytest_rate:.2f} a second. "
        f"grader is {grader_rate / pytest_rate:.0f} times that."
    )


def _measure_pytest_files_per_second(learner_directories: list[Path], test_path: Path) -> float:
    command: Command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test_path]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OMP_NUM_THREADS": "1"}
    start_time = time.perf_counter()
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        list(pool.map(lambda directory: time_command(command, cwd=directory, env=environment), learner_directories))
    return len(learner_directories) / (time.perf_counter() - start_time)


def _write_file(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
