"""Measures the time and memory of subprocesses, and prints Markdown tables."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

GRADER = str(Path(sys.executable).with_name("grader"))
IMPORT_NUMPY = [sys.executable, "-c", "import numpy"]

type Command = Sequence[str | Path]
type Measurement = Callable[[], float]


class TimedRun(NamedTuple):
    seconds: float
    stdout: str


class ResourceUsage(NamedTuple):
    seconds: float
    peak_megabytes: float


def run_timed(command: Command, expected_status: int = 0, **subprocess_options: Any) -> TimedRun:
    """Runs `command`. Raises RuntimeError unless it exits with `expected_status`, as its time is then meaningless."""
    start_time = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, **subprocess_options)
    seconds = time.perf_counter() - start_time
    if process.returncode != expected_status:
        raise RuntimeError(f"{command} exited with {process.returncode}:\n{process.stdout[-999:]}{process.stderr}")
    return TimedRun(seconds, process.stdout)


def time_command(command: Command, expected_status: int = 0, **subprocess_options: Any) -> float:
    """Like `run_timed`, but returns only the seconds."""
    return run_timed(command, expected_status, **subprocess_options).seconds


def measure_medians(measurements: Mapping[str, Measurement], rounds: int) -> dict[str, float]:
    """Returns the median of each measurement. They are interleaved, so a change in load affects all equally."""
    samples: dict[str, list[float]] = {name: [] for name in measurements}
    for _ in range(rounds):
        for name, measure in measurements.items():
            samples[name].append(measure())
    return {name: statistics.median(values) for name, values in samples.items()}


def print_times_relative_to_numpy_import(title: str, measurements: Mapping[str, Measurement], rounds: int = 21) -> None:
    baseline_name = "`python -c 'import numpy'`"
    medians = measure_medians({baseline_name: lambda: time_command(IMPORT_NUMPY), **measurements}, rounds)
    baseline_seconds = medians[baseline_name]
    rows = [(name, f"{seconds * 1000:,.0f}", f"{seconds / baseline_seconds:.2f}") for name, seconds in medians.items()]
    print_table((title, "ms", "× import"), rows)


def measure_time_and_peak_memory(command: Command, *, interval_seconds: float) -> ResourceUsage:
    """Runs `command`, and samples the resident memory of its whole process tree every `interval_seconds`."""
    start_time = time.perf_counter()
    peak_bytes = previous_bytes = 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        current_bytes = _sum_resident_bytes(process)
        # A peak must last for two samples: between fork and exec, a child reports its parent's memory a second time.
        peak_bytes = max(peak_bytes, min(previous_bytes, current_bytes))
        previous_bytes = current_bytes
        time.sleep(interval_seconds)
    if process.returncode not in (0, 1):
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return ResourceUsage(time.perf_counter() - start_time, peak_bytes / 2**20)


def _sum_resident_bytes(root_process: psutil.Process) -> int:
    """Returns the resident memory of `root_process` and its descendants, ignoring any that have exited."""
    total_bytes = 0
    with suppress(psutil.Error):
        for process in (root_process, *root_process.children(recursive=True)):
            with suppress(psutil.Error):
                total_bytes += process.memory_info().rss
    return total_bytes


def get_process_tree_cpu_seconds() -> float:
    """Returns the CPU time of this process and of its descendants, including those that have been reaped."""
    root_process = psutil.Process()
    total_seconds = 0.0
    for process in (root_process, *root_process.children(recursive=True)):
        with suppress(psutil.Error):
            times = process.cpu_times()
            total_seconds += times.user + times.system + times.children_user + times.children_system
    return total_seconds


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints a Markdown table in which every column but the first is right-aligned."""
    alignments = ["---", *["---:"] * (len(header) - 1)]
    print()
    for row in (header, alignments, *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
