"""Times the authoring and practice commands, each on a small and a large input."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import GRADER, Command, Measurement, measure_medians, print_table, time_command

SMALL_SIZE = 3
LARGE_SIZE = 500

REFERENCE_SOURCE = '''\
def discounted(rewards, gamma):
    """The sum of the rewards, each discounted by its step."""
    return sum(reward * gamma**step for step, reward in enumerate(rewards))
'''
STATEMENT_SECTION = r"""
At step $t$ the error is $\delta_t = r_t + \gamma V(s_{t+1}) - V(s_t)$, so
$$
A_t = \sum_{l=0}^{T-t-1} (\gamma\lambda)^l \delta_{t+l} \quad P = \begin{bmatrix} \frac{1}{2} & 0 \\ 1 & p \end{bmatrix}
$$

| $\lambda$ | bias |
|---|---|
| $0$ | $|V - \hat V|$ |
"""


def benchmark_features(directory: Path) -> None:
    small_measurements = _prepare_measurements(directory / "small", SMALL_SIZE)
    large_measurements = _prepare_measurements(directory / "large", LARGE_SIZE)
    small_seconds = measure_medians(small_measurements, rounds=3)
    large_seconds = measure_medians(large_measurements, rounds=1)
    rows = [(name, f"{small_seconds[name]:.2f}", f"{large_seconds[name]:.2f}") for name in small_seconds]
    print_table(("command", f"n = {SMALL_SIZE}, s", f"n = {LARGE_SIZE}, s"), rows)


def _prepare_measurements(directory: Path, size: int) -> dict[str, Measurement]:
    """Writes inputs of `size` items to `directory`, and returns a measurement for each command."""
    bank = directory / "bank"
    homework = directory / "homework.py"
    solution = directory / "discounted.py"
    _write_bank(bank, size)
    tests = (
        f"def test_{index}():\n    assert discounted([{index}, 4, 8], 0.5) == {index + 4}\n" for index in range(size)
    )
    homework.write_text("\n".join([REFERENCE_SOURCE, *tests]))
    solution.write_text(REFERENCE_SOURCE)
    time_command([GRADER, "check", solution, "--problems", bank])  # Caches the answer key for the timed commands.
    plugin_options = ["-p", "grader.pytest_plugin", "--grade", solution, "--grade-problems", bank]
    commands: dict[str, Command] = {
        "`new --from`, n tests": [GRADER, "new", "homework", "--from", homework],
        "`verify`, n cases and n sections of maths": [GRADER, "verify", "discounted", "--problems", bank],
        "`show`, n sections of two formulas and a table": [GRADER, "show", "discounted", "--problems", bank],
        "`start`, n data files": [GRADER, "start", "discounted", "--problems", bank],
        "pytest with the plugin, n cases": [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            *plugin_options,
        ],
    }
    return {name: partial(_time_in_empty_directory, command) for name, command in commands.items()}


def _write_bank(bank: Path, size: int) -> None:
    (bank / "data").mkdir(parents=True)
    for index in range(size):
        (bank / "data" / f"{index}.csv").write_text("1,2,3\n" * 100)
    problem = {
        "title": "Discounted sum",
        "function": "discounted",
        "statement": STATEMENT_SECTION * size,
        "starter": "def discounted(rewards, gamma): ...",
        "reference": REFERENCE_SOURCE,
        "files": ["data"],
        "cases": [{"args": {"rewards": [index, 4, 8], "gamma": 0.5}} for index in range(size)],
    }
    (bank / "discounted.yaml").write_text(json.dumps(problem))


def _time_in_empty_directory(command: Command) -> float:
    """Uses a new working directory each time, because `new` and `start` refuse to overwrite files."""
    with tempfile.TemporaryDirectory() as directory:
        return time_command(command, cwd=directory)
