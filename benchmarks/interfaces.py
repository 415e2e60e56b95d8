"""Times each of grader's interfaces on the bundled bank: commands, library, pytest plugin, wasm sandbox and site."""

import json
import os
import pty
import shutil
import signal
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measure import GRADER, Measurement, print_table, print_times_relative_to_numpy_import, time_command
from benchmarks.workload import CORRECT_SUBMISSION, INCORRECT_SUBMISSION, generate_submission, write_submissions
from grader import Grader
from grader.problems.bank import get_bundled_directory
from grader.reports.formats import FORMATS
from tests.site.support import CHROMIUM_FLAGS, SiteDriver, StaticFileServer


def _write_solution_files(directory: Path) -> tuple[Path, Path]:
    """Returns the paths of a correct and an incorrect solution. Also writes the incorrect one as solution.py."""
    correct_path = directory / "gae.py"
    incorrect_path = directory / "my_gae.py"
    correct_path.write_text(CORRECT_SUBMISSION)
    incorrect_path.write_text(INCORRECT_SUBMISSION)
    (directory / "solution.py").write_text(INCORRECT_SUBMISSION)
    return correct_path, incorrect_path


def _time_grader(*arguments: str | Path, status: int = 0, cold: bool = False) -> float:
    """Times `grader` with `arguments`, which must exit with `status`. If `cold`, it runs with an empty cache."""
    cache_directory = os.environ["GRADER_CACHE"]
    if cold:
        cache_directory += "-cold"
        shutil.rmtree(cache_directory, ignore_errors=True)
    return time_command([GRADER, *arguments], status, env=os.environ | {"GRADER_CACHE": cache_directory})


def _make_timer(*arguments: str | Path, status: int = 0, cold: bool = False) -> Measurement:
    return partial(_time_grader, *arguments, status=status, cold=cold)


def _time_in_terminal(*arguments: str | Path) -> float:
    """Times `grader` with `arguments`, with its output on a pseudo-terminal."""
    controller_fd, terminal_fd = pty.openpty()
    start_time = time.perf_counter()
    with subprocess.Popen([GRADER, *arguments], stdout=terminal_fd), suppress(OSError):
        os.close(terminal_fd)
        while os.read(controller_fd, 2**16):
            pass
    os.close(controller_fd)
    return time.perf_counter() - start_time


def _write_large_bank(directory: Path, problem_count: int) -> Path:
    """Writes a bank of `problem_count` copies of the bundled problems under `directory`, and returns its path."""
    bank = directory / "problems"
    bank.mkdir(parents=True)
    bundled_solutions = get_bundled_directory().parent / "solutions"
    shutil.copytree(bundled_solutions, directory / "solutions")
    originals = sorted(get_bundled_directory().glob("*.yaml"))
    for index in range(problem_count):
        original = originals[index % len(originals)]
        problem_id = original.stem if index < len(originals) else f"{original.stem}_{index}"
        shutil.copy(original, bank / f"{problem_id}.yaml")
        shutil.copy(bundled_solutions / f"{original.stem}.py", directory / "solutions" / f"{problem_id}.py")
    return bank


def benchmark_commands(directory: Path) -> None:
    correct_path, incorrect_path = _write_solution_files(directory)
    repairable_path = directory / "buggy_gae.py"
    repairable_path.write_text(CORRECT_SUBMISSION.replace("- values[t] +", "- values[t - 1] +"))
    notebook = directory / "gae.ipynb"
    notebook.write_text(json.dumps({"nbformat": 4, "cells": [{"cell_type": "code", "source": CORRECT_SUBMISSION}]}))
    large_bank = _write_large_bank(directory / "large", 500)
    _time_grader("publish", "--out", directory / "copy")
    measurements = {
        "`check`, right": _make_timer("check", correct_path),
        "`check`, wrong": _make_timer("check", incorrect_path, status=1),
        "`check`, wrong, in a terminal": partial(_time_in_terminal, "check", incorrect_path),
        "`check`, wrong, with the line found": _make_timer("check", repairable_path, status=1),
        "`check`, a notebook": _make_timer("check", notebook),
        "`check`, matched by function": _make_timer("check", directory / "solution.py", status=1),
        "`check`, published copy": _make_timer("check", incorrect_path, "--problems", directory / "copy", status=1),
        "`check`, 500 problems": _make_timer("check", incorrect_path, "--problems", large_bank, status=1),
        "`check`, right, empty cache": _make_timer("check", correct_path, cold=True),
        "`check`, wrong, empty cache": _make_timer("check", incorrect_path, status=1, cold=True),
        "`check`, matched by function, empty cache": _make_timer(
            "check", directory / "solution.py", status=1, cold=True
        ),
        "`--help`": _make_timer("--help"),
        "`list`": _make_timer("list"),
        "`list`, in a terminal": partial(_time_in_terminal, "list"),
        "`list`, empty cache": _make_timer("list", cold=True),
        "`list`, 500 problems": _make_timer("list", "--problems", large_bank),
        "`show`": _make_timer("show", "gae"),
        "`show`, in a terminal": partial(_time_in_terminal, "show", "gae"),
        "`show`, empty cache": _make_timer("show", "gae", cold=True),
    }
    print_times_relative_to_numpy_import("command", measurements, rounds=15)
    slow_measurements = {
        "`verify`, the bundled bank": _make_timer("verify"),
        "`publish`, the bundled bank, empty cache": _make_timer("publish", "--out", directory / "copy", cold=True),
        "`publish`, the bundled bank": _make_timer("publish", "--out", directory / "copy"),
        "`publish --gradescope`": _make_timer("publish", "--gradescope", "--out", directory / "zip"),
        "`list`, 500 problems, empty cache": _make_timer("list", "--problems", large_bank, cold=True),
    }
    print_table(("command", "s"), [(name, f"{measure():.1f}") for name, measure in slow_measurements.items()])


def _measure_watch_latency(directory: Path, *options: str, pause_seconds: float) -> float:
    """Returns the median time from saving gae.py to the last line of its report. Saves are `pause_seconds` apart."""
    command = [GRADER, "watch", *options]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as watch_process:
        samples = []
        for save_index in range(12):
            start_time = time.perf_counter()
            if save_index:
                (directory / "gae.py").write_text(generate_submission(save_index))
            next(line for line in watch_process.stdout if "Watching" in line)
            samples.append(time.perf_counter() - start_time)
            time.sleep(pause_seconds)
        watch_process.send_signal(signal.SIGINT)
    return statistics.median(samples[1:])


def benchmark_library(directory: Path) -> None:
    correct_path, _ = _write_solution_files(directory)
    rows = [("`watch`, from save to report", _measure_watch_latency(directory, pause_seconds=0.2))]
    with Grader() as grader:
        grader.grade_source(CORRECT_SUBMISSION, "gae")
        for name, code in (("right", CORRECT_SUBMISSION), ("wrong", INCORRECT_SUBMISSION)):
            start_time = time.perf_counter()
            for _ in range(200):
                grader.grade_source(code, "gae")
            rows.append((f"`Grader.grade_source`, {name}", (time.perf_counter() - start_time) / 200))
    (directory / "test_nothing.py").write_text("def test_nothing(): pass")
    pytest_command = [sys.executable, "-m", "pytest", "-q"]
    for name, arguments in (
        ("one empty test", ["test_nothing.py"]),
        ("with the plugin, one file", ["-p", "grader.pytest_plugin", "--grade", correct_path]),
    ):
        rows.append(
            (f"pytest, {name}", min(time_command([*pytest_command, *arguments], cwd=directory) for _ in range(5)))
        )
    print_table(("interface", "ms"), [(name, f"{seconds * 1000:.1f}") for name, seconds in rows])


def benchmark_class_grading(directory: Path) -> None:
    class_size = 1000
    submissions = write_submissions(directory / "class", class_size)
    input_paths = (submissions, shutil.make_archive(str(submissions), "zip", submissions))
    looping_submissions = write_submissions(directory / "looping", 100)
    for learner_directory in sorted(looping_submissions.iterdir())[::10]:
        (learner_directory / "gae.py").write_text("def gae(*args):\n    while True: pass")
    _time_grader("check", submissions / "000000" / "gae.py")  # Caches the answer key.

    def measure_rate(path: str | Path, *options: str) -> str:
        return f"{class_size / _time_grader('grade', path, *options, status=1):.0f}"

    rows = [(f"`--format {name}`", *(measure_rate(path, "--format", name) for path in input_paths)) for name in FORMATS]
    for label in ("`--out`", "`--out`, again"):
        rows.append((label, *(measure_rate(path, "--out", f"{path}-out") for path in input_paths)))
    print_table((f"`grade`, {class_size:,} files of the bundled `gae`", "a second, directory", "a second, zip"), rows)
    small_submissions = write_submissions(directory / "small", 5)
    print(f"\nA class of 5: {min(_time_grader('grade', small_submissions, status=1) for _ in range(3)):.2f} s.")
    print(f"A class of 100, of which 10 loop for ever: {_time_grader('grade', looping_submissions, status=1):.1f} s.")


def benchmark_wasm_sandbox(directory: Path) -> None:
    correct_path, incorrect_path = _write_solution_files(directory)
    wasm_options = ("--sandbox", "wasm")
    _time_grader("check", correct_path, *wasm_options)  # Caches the answer key.

    def make_per_file_timer(class_size: int) -> Measurement:
        time_whole_class = _make_timer(
            "grade", write_submissions(directory / f"class of {class_size}", class_size), *wasm_options, status=1
        )
        return lambda: time_whole_class() / class_size

    measurements = {
        "`check`, right": _make_timer("check", correct_path, *wasm_options),
        "`check`, wrong": _make_timer("check", incorrect_path, *wasm_options, status=1),
        **{
            f"`grade`, each file of {class_size}, start included": make_per_file_timer(class_size)
            for class_size in (30, 200)
        },
    }
    print_times_relative_to_numpy_import("`--sandbox wasm`", measurements, rounds=3)
    rows = [
        ("`check`, no answer key yet", f"{_time_grader('check', correct_path, '--seed', '1', *wasm_options):.1f} s"),
        (
            "`watch`, from save to report",
            f"{_measure_watch_latency(directory, *wasm_options, pause_seconds=2) * 1000:.0f} ms",
        ),
    ]
    print_table(("`--sandbox wasm`", ""), rows)


def benchmark_site(directory: Path) -> None:
    time_publish = _make_timer("publish", "--web", "--out", directory / "site")
    time_publish()
    rows = [("`publish --web`, the bundled bank", time_publish())]
    with StaticFileServer(directory / "site") as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS).new_page()
        driver = SiteDriver(page, server)
        start_time = time.perf_counter()
        driver.navigate("gae")
        rows.append(("until the problem can be read", time.perf_counter() - start_time))
        page.wait_for_selector("#python.ready")
        rows.append(("until Python is ready", time.perf_counter() - start_time))
        for name, code in (
            ("first Run", CORRECT_SUBMISSION),
            ("warm Run, right", generate_submission(1)),
            ("warm Run, wrong", INCORRECT_SUBMISSION),
        ):
            driver.run_solution(code)
            rows.append((name, page.evaluate("performance.getEntriesByName('run').at(-1).duration") / 1000))
        for name in ("first", "warm"):
            driver.run_solution("def gae(rewards, values, gamma, lam): return [0 * reward for reward in rewards]")
            start_time = time.perf_counter()
            page.wait_for_selector(".searching", state="detached")
            rows.append((f"{name} search that finds no line, after the verdict", time.perf_counter() - start_time))
    print_table(("the site, on loopback", "ms"), [(name, f"{seconds * 1000:,.0f}") for name, seconds in rows])
