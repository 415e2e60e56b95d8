"""Checks that ten times the input takes about ten times as long, in nearly the same memory."""

from pathlib import Path

from benchmarks.measure import GRADER, measure_time_and_peak_memory, print_table, time_command
from benchmarks.workload import INCORRECT_SUBMISSION, write_gae_problem, write_submissions

# Pairs of the number of cases and the number of steps in each.
PROBLEM_SIZES = [(100, 10), (1000, 10), (10_000, 10), (1, 10_000), (1, 100_000), (1, 1_000_000)]


def benchmark_case_scaling(directory: Path) -> None:
    solution_path = directory / "gae.py"
    solution_path.write_text(INCORRECT_SUBMISSION)
    rows = []
    for case_count, step_count in PROBLEM_SIZES:
        bank = write_gae_problem(directory / f"{case_count}x{step_count}", [step_count] * case_count)
        command = [GRADER, "check", solution_path, "--problems", bank]
        cold_seconds = time_command(command, expected_status=1)
        warm_seconds = time_command(command, expected_status=1)
        megabytes = measure_time_and_peak_memory(command, interval_seconds=0.01).peak_megabytes
        label = f"{case_count:,} × {step_count:,}"
        rows.append((label, f"{cold_seconds:.2f}", f"{warm_seconds:.2f}", f"{megabytes:.0f}"))
    print_table(("wrong `check`, cases × steps", "s, empty cache", "s", "MB"), rows)


def benchmark_class_scaling(directory: Path) -> None:
    bank = write_gae_problem(directory / "problems")
    rows = []
    for class_size in (10_000, 100_000):
        submissions = write_submissions(directory / str(class_size), class_size)
        command = [GRADER, "grade", submissions, "--problems", bank, "--out", f"{submissions}-out"]
        seconds, megabytes = measure_time_and_peak_memory(command, interval_seconds=0.25)
        rows.append((f"{class_size:,}", f"{seconds:.1f}", f"{class_size / seconds:.0f}", f"{megabytes:.0f}"))
    print_table(("`grade --out`, files", "s", "a second", "MB"), rows)
