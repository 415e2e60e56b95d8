"""Times `grader check` on one case of 1,000,000 elements, and on 10,000 small cases.

Set GRADER_OTHER to the path of another `grader` command, such as an earlier release's, to time that as well.
"""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.measure import GRADER, measure_medians, print_table, time_command
from benchmarks.workload import CORRECT_SUBMISSION, INCORRECT_SUBMISSION
from grader.problems.bank import get_bundled_directory

ELEMENT_COUNT = 1_000_000


class Workload(NamedTuple):
    title: str
    problem: dict[str, Any]
    correct_source: str
    incorrect_source: str


def _build_float_generator(*shape: str | int) -> dict[str, object]:
    return {"shape": list(shape), "range": [-1, 1]}


def _build_generated_cases(count: int, length: int | list[int], **args: object) -> dict[str, object]:
    """Returns an entry of `cases` that generates `count` cases, in which the size `T` is `length`."""
    return {"generate": {"count": count, "sizes": {"T": length}, "args": args}}


def _build_prefix_means_workload(title: str, case: dict[str, object]) -> Workload:
    """The correct solution rounds differently from the reference, so their results are not byte-identical."""
    template = "import numpy as np\ndef f(xs):\n    xs = np.array(xs)\n    return (xs.cumsum(0).T {}).T\n"
    problem = {
        "title": title,
        "function": "f",
        "statement": "Return the mean of each prefix.",
        "starter": "def f(xs): ...",
        "reference": template.format("/ np.arange(1, len(xs) + 1)"),
        "cases": [case],
    }
    correct_source = template.format("* (1 / np.arange(1, len(xs) + 1))")
    incorrect_source = template.format("/ np.arange(2, len(xs) + 2)")
    return Workload(title, problem, correct_source, incorrect_source)


def _build_gae_workload(*, with_bundled_cases: bool) -> Workload:
    """If `with_bundled_cases`, the incorrect solution needs the repair search. Otherwise it has a known mistake."""
    problem = yaml.safe_load((get_bundled_directory() / "gae.yaml").read_bytes())
    reference = (get_bundled_directory().parent / "solutions" / "gae.py").read_text()
    problem["reference"] = reference
    arrays = {"rewards": _build_float_generator("T"), "values": _build_float_generator("T+1")}
    if with_bundled_cases:
        problem["cases"].append(_build_generated_cases(1, ELEMENT_COUNT, **arrays, gamma=0.99, lam=0.95))
        return Workload("`gae`, with such a case added", problem, reference, reference.replace("* lam", "* lam * lam"))
    problem["cases"] = [_build_generated_cases(1, ELEMENT_COUNT, **arrays, gamma=0.9, lam=0.7)]
    del problem["one_pass"]
    return Workload("`gae`, with one case of 1,000,000 steps", problem, CORRECT_SUBMISSION, INCORRECT_SUBMISSION)


def _iter_workloads() -> Iterator[Workload]:
    yield _build_gae_workload(with_bundled_cases=False)
    yield _build_gae_workload(with_bundled_cases=True)
    vector, matrix = _build_float_generator("T"), _build_float_generator("T", 4)
    yield _build_prefix_means_workload("1,000,000 floats", _build_generated_cases(1, ELEMENT_COUNT, xs=vector))
    yield _build_prefix_means_workload("250,000 rows of 4", _build_generated_cases(1, ELEMENT_COUNT // 4, xs=matrix))
    integers = [index * index % 7 for index in range(ELEMENT_COUNT)]
    yield _build_prefix_means_workload("1,000,000 written integers", {"args": {"xs": integers}})
    small_cases = _build_generated_cases(10_000, [1, 20], xs=vector)
    yield _build_prefix_means_workload("10,000 cases of 1 to 20 floats", small_cases)


def _time_check(executable: str, directory: Path, solution_name: str, *, clear_cache: bool) -> float:
    """Times `check` on `solution_name`, which is "right" or "wrong"."""
    cache_directory = directory / "cache"
    if clear_cache:
        shutil.rmtree(cache_directory, ignore_errors=True)
    return time_command(
        [
            executable,
            "check",
            directory / f"{solution_name}.py",
            "--problem=large",
            "--problems",
            directory / "problems",
        ],
        expected_status=1 if solution_name == "wrong" else 0,
        env=os.environ | {"GRADER_CACHE": str(cache_directory)},
    )


def benchmark_large_cases(directory: Path) -> None:
    executables = {"this": GRADER}
    if os.environ.get("GRADER_OTHER"):
        executables["other"] = os.environ["GRADER_OTHER"]
    (directory / "problems").mkdir()
    rows = []
    for workload in _iter_workloads():
        problem = {**workload.problem, "limits": {"cpu_seconds": 20}}
        problem_text = yaml.safe_dump(problem, default_flow_style=None, width=200)
        (directory / "problems" / "large.yaml").write_text(problem_text, encoding="utf-8")
        (directory / "right.py").write_text(workload.correct_source, encoding="utf-8")
        (directory / "wrong.py").write_text(workload.incorrect_source, encoding="utf-8")
        for label, executable in executables.items():
            # The cold runs come first, and fill the cache for the warm ones.
            measurements = {
                f"{name}, {cache}": partial(_time_check, executable, directory, name, clear_cache=cache == "cold")
                for cache in ("cold", "warm")
                for name in ("right", "wrong")
            }
            medians = measure_medians(measurements, rounds=3)
            rows.append((workload.title, label, *(f"{seconds:.2f}" for seconds in medians.values())))
    print_table(("`check`, in seconds", "grader", *measurements), rows)
