"""Generates the problem and the submissions that the benchmarks grade."""

import json
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from grader.problems.bank import get_bundled_directory

# Twenty lengths from 1 to 1,000. The linear spacing has three times as many steps in total as the logarithmic one.
LOG_CASE_LENGTHS = [round(1000 ** (index / 19)) for index in range(20)]
LINEAR_CASE_LENGTHS = [1 + round(999 * index / 19) for index in range(20)]

# Each returns a list, because EvalPlus cannot compare arrays.
SOLUTION_TEMPLATES = [
    """import numpy as np

def gae(rewards, values, gamma, lam):
    out, {name} = np.zeros(len(rewards)), 0.0
    for t in reversed(range(len(rewards))):
        {name} = rewards[t] + gamma * values[t + 1] - values[t] + {decay} * {name}
        out[t] = {name}
    return out.tolist()
""",
    """def gae(rewards, values, gamma, lam):
    out, {name} = [], 0.0
    for reward, now, later in zip(rewards[::-1], values[-2::-1], values[::-1]):
        {name} = {name} * {decay} + (reward - now) + later * gamma
        out.append({name})
    return out[::-1]
""",
    """import numpy as np

def gae(rewards, values, gamma, lam):
    values = np.asarray(values)
    {name} = np.asarray(rewards) + gamma * values[1:] - values[:-1]
    for t in range(len({name}) - 2, -1, -1):
        {name}[t] += {decay} * {name}[t + 1]
    return {name}.tolist()
""",
    """from itertools import accumulate

def gae(rewards, values, gamma, lam):
    {name} = [r + gamma * b - a for r, a, b in zip(rewards, values, values[1:])]
    return list(accumulate(reversed({name}), lambda total, delta: delta + {decay} * total))[::-1]
""",
]


class PeerProblem(NamedTuple):
    """A problem in the form that the peer tools accept."""

    function_name: str
    inputs: list[list[object]]
    expected_outputs: Sequence[object]
    atol: float


class BenchmarkClass(NamedTuple):
    bank: Path
    submissions_directory: Path
    peer_problems: dict[str, PeerProblem]  # By problem id, which is also the stem of each submitted file.
    expected_verdicts: dict[Path, bool]  # Whether each submitted file is correct.


def is_correct_submission(index: int) -> bool:
    return index % 5 != 4


def generate_submission(index: int) -> str:
    """Returns different source code for each `index`. Every fifth submission is incorrect."""
    decay = "gamma * lam" if is_correct_submission(index) else ("gamma", "lam", "gamma * gamma")[index % 3]
    return SOLUTION_TEMPLATES[index % len(SOLUTION_TEMPLATES)].format(name=f"running_{index}", decay=decay)


def generate_varied_submission(index: int) -> str:
    """Returns source code that is incorrect if `index` is odd. No two submissions return the same values."""
    factor = 1 + index * 1e-14 if index % 2 == 0 else 0.9 - index * 1e-4
    template = SOLUTION_TEMPLATES[index // 2 % len(SOLUTION_TEMPLATES)]
    return template.format(name=f"running_{index}", decay=f"gamma * lam * {factor!r}")


CORRECT_SUBMISSION = generate_submission(0)
INCORRECT_SUBMISSION = generate_submission(4)


def write_submissions(
    directory: Path, class_size: int, generate_source: Callable[[int], str] = generate_submission
) -> Path:
    """Writes a subdirectory with a gae.py for each of `class_size` learners, and returns `directory`."""
    for index in range(class_size):
        learner_directory = directory / f"{index:06}"
        learner_directory.mkdir(parents=True)
        (learner_directory / "gae.py").write_text(generate_source(index))
    return directory


def write_gae_problem(bank: Path, case_lengths: Sequence[int] = LOG_CASE_LENGTHS) -> Path:
    """Writes the bundled `gae` with its known mistakes, and a random case for each of `case_lengths`. Returns `bank`.

    Every fourth case is hidden.
    """
    problem = yaml.safe_load((get_bundled_directory() / "gae.yaml").read_text())
    del problem["one_pass"], problem["prerequisites"]  # No peer checks for one pass.
    generators = problem["cases"][4]["generate"]["args"]
    rng = random.Random(0)
    problem["reference"] = (get_bundled_directory().parent / "solutions" / "gae.py").read_text()
    problem["cases"] = [
        {
            "hidden": index % 4 == 3,
            "generate": {
                "count": 1,
                "sizes": {"T": length},
                "args": generators | {"gamma": rng.choice([0.5, 0.9, 0.99]), "lam": rng.choice([0.25, 0.7, 0.95])},
            },
        }
        for index, length in enumerate(case_lengths)
    ]
    bank.mkdir(parents=True)
    (bank / "gae.yaml").write_text(json.dumps(problem, ensure_ascii=False))
    return bank
