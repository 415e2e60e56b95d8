"""Compares grader with its peers on the same cases in the same run, and checks every verdict."""

import csv
import json
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import peer_runner, workload
from benchmarks.measure import (
    GRADER,
    Command,
    measure_medians,
    measure_time_and_peak_memory,
    print_table,
    print_times_relative_to_numpy_import,
    run_timed,
    time_command,
)
from benchmarks.refactory import write_refactory_class
from benchmarks.workload import BenchmarkClass, PeerProblem
from grader import Grader
from grader.models.answer_key import unpack_args
from grader.models.codec import unpack_value

FAST_TOOLS = ("grader", "EvalPlus", "bare fork and run")
SLOW_TOOLS = ("pytest", "check50")  # These start a process for each file, so they are timed on a small class.


class GradingRun(NamedTuple):
    seconds: float
    verdicts: dict[Path, bool]  # Whether each submitted file passed.


def benchmark_generated_classes(directory: Path) -> None:
    small_class = _write_gae_class(directory / "small", 20)
    mixed_title = "3,000 files, a fifth wrong"
    classes = {
        "600 files, half wrong, all differing": _write_gae_class(
            directory / "varied",
            600,
            generate_source=workload.generate_varied_submission,
            is_correct=lambda index: index % 2 == 0,
        ),
        mixed_title: _write_gae_class(directory / "mixed", 3000),
        "the same, on longer cases": _write_gae_class(directory / "longer", 3000, workload.LINEAR_CASE_LENGTHS),
    }
    rates_by_title = {}
    for title, benchmark_class in classes.items():
        measurements = {tool: partial(_measure_files_per_second, tool, benchmark_class) for tool in FAST_TOOLS}
        rates_by_title[title] = measure_medians(measurements, rounds=5)
    rates_by_title[mixed_title] |= {tool: _measure_files_per_second(tool, small_class) for tool in SLOW_TOOLS}
    rows = [
        (tool, *(_format_rate(rates, tool) for rates in rates_by_title.values())) for tool in FAST_TOOLS + SLOW_TOOLS
    ]
    print_table(("files a second", *classes), rows)
    _benchmark_single_file(small_class)


def _format_rate(rates: Mapping[str, float], tool: str) -> str:
    """Returns the rate of `tool` and its ratio to that of EvalPlus, or "" if it was not measured."""
    return f"{rates[tool]:.0f} ({rates[tool] / rates['EvalPlus']:.2f}×)" if tool in rates else ""


def benchmark_refactory_class(directory: Path) -> None:
    data_directory = os.environ.get("REFACTORY")
    if not data_directory:
        print("\nSkipped the real class: set REFACTORY to its `data` directory.")
        return
    real_class = write_refactory_class(Path(data_directory), directory)
    extra_runs = {"grader, `--out --no-fix`": ("--out", directory / "quick", "--no-fix")}
    _print_comparison_with_evalplus("real programs", real_class, extra_runs)
    seconds = _grade_with_grader(real_class, "--out", directory / "out").seconds
    print(f"\nWith `--out` and the repair search: {seconds:.0f} s.")
    for result in json.loads((directory / "out" / "results.json").read_bytes())["results"]:
        if any(case["status"] == "timeout" for case in result["cases"]):
            path = real_class.submissions_directory / result["learner"] / f"{result['problem']}.py"
            path.unlink()
            del real_class.expected_verdicts[path]
    _print_comparison_with_evalplus("of them, with no endless loop", real_class, {})


def _print_comparison_with_evalplus(
    title: str, benchmark_class: BenchmarkClass, extra_runs: Mapping[str, Command]
) -> None:
    """`extra_runs` maps the label of each additional row to its options for `grader grade`."""
    runs = {tool: _grade_with_tool(tool, benchmark_class) for tool in ("grader", "EvalPlus")}
    runs |= {label: _grade_with_grader(benchmark_class, *options) for label, options in extra_runs.items()}
    expected_verdicts = benchmark_class.expected_verdicts
    rows = []
    for label, (seconds, verdicts) in runs.items():
        agreement_count = sum(verdicts[path] == expected for path, expected in expected_verdicts.items())
        ratio = runs["EvalPlus"].seconds / seconds
        rows.append((label, f"{seconds:.1f}", f"{len(verdicts) / seconds:.0f}", f"{ratio:.2f}", f"{agreement_count:,}"))
    header = (f"{len(expected_verdicts):,} {title}", "s", "a second", "× EvalPlus", "verdicts like the course's")
    print_table(header, rows)


def _benchmark_single_file(benchmark_class: BenchmarkClass) -> None:
    """Prints each tool's time on one correct and one incorrect file, and grader's peak memory."""
    cases_path = _write_peer_cases(benchmark_class)

    def time_check(tool: str, index: int) -> float:
        learner_directory = benchmark_class.submissions_directory / f"{index:06}"
        expected_status = 0 if workload.is_correct_submission(index) else 1
        if tool == "grader":
            grader_command: Command = [GRADER, "check", "gae.py", "--problems", benchmark_class.bank]
            return time_command(grader_command, expected_status, cwd=learner_directory)
        peer_command = peer_runner.prepare_peer_command(tool, cases_path)
        environment = peer_runner.build_peer_environment(cases_path)
        return time_command(peer_command, expected_status, cwd=learner_directory, env=environment)

    measurements = {
        f"{tool}, {label}": partial(time_check, tool, index)
        for tool in ("grader", *SLOW_TOOLS)
        for label, index in {"right": 0, "wrong": 4}.items()
    }
    print_times_relative_to_numpy_import("one file", measurements, rounds=11)
    incorrect_path = benchmark_class.submissions_directory / "000004" / "gae.py"
    command: Command = [GRADER, "check", incorrect_path, "--problems", benchmark_class.bank]
    megabytes = max(measure_time_and_peak_memory(command, interval_seconds=0).peak_megabytes for _ in range(10))
    print(f"\nAll the processes of one check together: {megabytes:.0f} MB resident.")


def _write_gae_class(
    directory: Path,
    class_size: int,
    case_lengths: Sequence[int] = workload.LOG_CASE_LENGTHS,
    generate_source: Callable[[int], str] = workload.generate_submission,
    is_correct: Callable[[int], bool] = workload.is_correct_submission,
) -> BenchmarkClass:
    """Writes the problem and the submissions. `generate_source` and `is_correct` take a learner's index."""
    bank = workload.write_gae_problem(directory / "problems", case_lengths)
    with Grader(bank) as grader:
        answer_key = grader.get_answer_key("gae")
    cases = answer_key["shown"] + answer_key["hidden"]
    inputs = [list(unpack_args(case["args"]).values()) for case in cases]
    outputs = [list(unpack_value(case["expected"]).data) for case in cases]
    submissions_directory = workload.write_submissions(directory / "class", class_size, generate_source)
    expected_verdicts = {path: is_correct(int(path.parent.name)) for path in submissions_directory.glob("*/gae.py")}
    peer_problems = {"gae": PeerProblem("gae", inputs, outputs, atol=1e-5)}
    return BenchmarkClass(bank, submissions_directory, peer_problems, expected_verdicts)


def _write_peer_cases(benchmark_class: BenchmarkClass) -> Path:
    """Pickles the problems as plain tuples, which peer_runner.py can load without importing this package."""
    path = benchmark_class.bank.with_name("cases.pickle")
    problems = {problem_id: tuple(problem) for problem_id, problem in benchmark_class.peer_problems.items()}
    path.write_bytes(pickle.dumps(problems))
    return path


def _grade_with_tool(tool: str, benchmark_class: BenchmarkClass) -> GradingRun:
    if tool == "grader":
        return _grade_with_grader(benchmark_class)
    cases_path = _write_peer_cases(benchmark_class)
    run = run_timed([sys.executable, peer_runner.__file__, tool, benchmark_class.submissions_directory, cases_path])
    return GradingRun(run.seconds, {Path(path): verdict for path, verdict in json.loads(run.stdout).items()})


def _grade_with_grader(benchmark_class: BenchmarkClass, *options: str | Path) -> GradingRun:
    command: Command = [GRADER, "grade", benchmark_class.submissions_directory, "--problems", benchmark_class.bank]
    run = run_timed([*command, "--format", "csv", *options], expected_status=1)
    rows = {row["learner"]: row for row in csv.DictReader(run.stdout.splitlines())}
    verdicts = {path: rows[path.parent.name][path.stem] == "1" for path in benchmark_class.expected_verdicts}
    return GradingRun(run.seconds, verdicts)


def _measure_files_per_second(tool: str, benchmark_class: BenchmarkClass) -> float:
    run = _grade_with_tool(tool, benchmark_class)
    if run.verdicts != benchmark_class.expected_verdicts:
        raise RuntimeError(f"{tool} gave an incorrect verdict")
    return len(run.verdicts) / run.seconds
