"""Interruptions, a full disk and a cluster do not change the results of a run."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.course.dask_launcher import DaskLauncher
from tests.course.processes import wait_for_descendants, wait_for_exit, wait_until
from tests.sandbox.kernels import linux_only
from tests.support import (
    CORRECT_GAE,
    CORRECT_RUNNING_MEAN,
    GRADER_COMMAND,
    INCORRECT_GAE,
    ROOT,
    RUNNING_MEAN,
    parse_results,
    run_cli,
    write_file,
)

LEARNER_COUNT = 40
SLEEP_PREFIX = "import time\ntime.sleep(0.06)\n"  # So that a run lasts long enough to interrupt.


@pytest.fixture(scope="module")
def submissions(tmp_path_factory):
    directory = tmp_path_factory.mktemp("class")
    for number in range(LEARNER_COUNT):
        write_file(
            directory / f"l{number:03}" / "gae.py", SLEEP_PREFIX + (CORRECT_GAE if number % 3 else INCORRECT_GAE)
        )
    return directory


@pytest.fixture(scope="module")
def expected_results(submissions):
    return parse_results(run_cli("grade", submissions, "--format", "json", "--jobs", 4))


def start_partial_run(submissions, output_directory, *options):
    """Start `grade`, and return its process once it has stored some results."""
    command = [*GRADER_COMMAND, "grade", submissions, "--out", output_directory, "--format", "json", *options]
    pipe = subprocess.PIPE
    run = subprocess.Popen(command, stdout=pipe, stderr=pipe, encoding="utf-8", start_new_session=True)
    write_ahead_log = output_directory / "journal.sqlite-wal"
    wait_until(lambda: write_ahead_log.exists() and write_ahead_log.stat().st_size > 200_000)
    return run


def parse_reused_count(completed):
    return int(re.search(r"reused (\d+)", completed.stderr)[1])


@pytest.mark.parametrize("interruption", [pytest.param("Ctrl-C", marks=linux_only), "killed"])
def test_interrupted_run_leaves_no_process_and_resumes(submissions, expected_results, tmp_path, interruption):
    run = start_partial_run(submissions, tmp_path, "--jobs", "2")
    # Two workers, their zygotes, and a solution that is running. Elsewhere, two Denos and their reapers.
    min_process_count = 5 if sys.platform == "linux" else 4
    descendants = wait_for_descendants(run.pid, min_process_count)
    if interruption == "Ctrl-C":
        os.killpg(run.pid, signal.SIGINT)
    else:
        run.kill()
    run.communicate()
    assert interruption == "killed" or run.returncode == 130
    wait_for_exit(descendants)
    resumed = run_cli("grade", submissions, "--out", tmp_path, "--format", "json")
    assert parse_results(resumed) == expected_results == json.loads((tmp_path / "results.json").read_bytes())["results"]
    assert 0 < parse_reused_count(resumed) < LEARNER_COUNT
    assert len(list((tmp_path / "feedback").iterdir())) == LEARNER_COUNT


@linux_only
@pytest.mark.parametrize("killed_role", ["worker", "template", "clone"])
def test_killed_worker_or_zygote_changes_no_result(submissions, expected_results, tmp_path, killed_role):
    run = start_partial_run(submissions, tmp_path, "--jobs", "2")
    main_process = psutil.Process(run.pid)
    worker = next(child for child in main_process.children() if "grade" in child.cmdline())
    template = next(child for child in main_process.children() if "grade" not in child.cmdline())
    descendants = main_process.children(recursive=True)
    {"worker": worker, "template": template, "clone": template.children()[0]}[killed_role].kill()
    assert json.loads(run.communicate()[0])["results"] == expected_results
    wait_for_exit(descendants)


@linux_only
def test_run_resumes_after_a_full_disk(submissions, expected_results, tmp_path):
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))"
    failed = run_cli("grade", submissions, "--out", tmp_path, setup_code=limit_file_size)
    assert (failed.returncode, failed.stdout) == (2, "")
    assert "the same command resumes" in failed.stderr
    resumed = run_cli("grade", submissions, "--out", tmp_path, "--format", "json", "--jobs", 4)
    assert parse_results(resumed) == expected_results
    assert parse_reused_count(resumed) > 0


def test_locked_output_directory_rejects_a_second_run(submissions, expected_results, tmp_path):
    run = start_partial_run(submissions, tmp_path, "--jobs", "1")
    first = psutil.Process(run.pid)
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:  # An environment's python.exe starts the real one.
        (first,) = (child for child in first.children() if child.name() == "python.exe")
    first.suspend()
    second = run_cli("grade", submissions, "--out", tmp_path)
    first.resume()
    assert "Another grader" in second.stderr
    assert second.returncode == 2
    assert json.loads(run.communicate()[0])["results"] == expected_results


@linux_only
def test_only_changed_solutions_and_problems_are_regraded(tmp_path):
    write_file(tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN + "limits: {cpu_seconds: 0.2}")
    for name in ("ada", "Ada", "bob"):
        write_file(tmp_path / "class" / f"{name}.py", CORRECT_RUNNING_MEAN)
    write_file(tmp_path / "class" / "hangs.py", "def running_mean(xs):\n    while id(0): pass")
    output_directory = tmp_path / "class" / "out"

    def run(*options):
        completed = run_cli(
            "grade",
            tmp_path / "class",
            "--problems",
            tmp_path / "bank",
            "--out",
            output_directory,
            "--format",
            "json",
            *options,
        )
        return parse_reused_count(completed), [result["score"] for result in parse_results(completed)]

    assert run() == (0, [1, 1, 1, 0])
    assert run() == (4, [1, 1, 1, 0])
    assert sorted(path.name for path in (output_directory / "feedback").iterdir()) == [
        "Ada.txt",
        "ada~2.txt",
        "bob.txt",
        "hangs.txt",
    ]
    assert "Ran out of time" in (output_directory / "feedback" / "hangs.txt").read_text()
    (tmp_path / "class" / "hangs.py").unlink()
    write_file(tmp_path / "class" / "bob.py", "def running_mean(xs): return [1, 2]")
    assert run() == (2, [1, 1, 0.5])
    assert (output_directory / "feedback" / "hangs.txt").exists()
    write_file(tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN + "    weight: 3")
    assert run() == (0, [1, 1, 0.25])
    assert run("--seed", 5)[0] == 0


@pytest.fixture(scope="module")
def dask_launcher(isolated_home):
    with DaskLauncher() as launcher:
        yield launcher


@pytest.fixture
def start_cluster(dask_launcher, tmp_path):
    """Yield a function that starts a scheduler and a worker for each option list, and returns (address, processes)."""
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        port = str(free_socket.getsockname()[1])
    address, daemons = f"tcp://127.0.0.1:{port}", []

    def start_dask_process(*arguments):
        # They get their own cache and working directory, so that they share nothing through the disk.
        env = {"GRADER_CACHE": str(tmp_path / "elsewhere")}
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        daemons.append(dask_launcher.start_process([*arguments, *local], cwd=str(tmp_path), env=env))

    def start(*workers):
        start_dask_process("scheduler", "--port", port)
        for options in workers:
            start_dask_process("worker", address, "--nthreads", "1", "--no-nanny", *options)
        return address, daemons

    yield start
    for daemon in daemons:
        with suppress(psutil.NoSuchProcess):
            daemon.kill()
    wait_for_exit(daemons)


@linux_only
def test_cluster_gives_the_same_results_when_a_worker_is_killed(submissions, expected_results, start_cluster, tmp_path):
    address, (_, *workers) = start_cluster([], [])
    run = start_partial_run(submissions, tmp_path / "out", "--cluster", address)
    next(worker for worker in workers if worker.children()).kill()
    assert json.loads(run.communicate(timeout=120)[0])["results"] == expected_results


@linux_only
def test_interrupted_cluster_run_prints_a_one_line_error(submissions, start_cluster, tmp_path):
    address, (scheduler, _) = start_cluster([])
    run = start_partial_run(submissions, tmp_path / "interrupted", "--cluster", address)
    run.send_signal(signal.SIGINT)
    assert run.communicate(timeout=120)[1] == "grader: interrupted.\n"
    run = start_partial_run(submissions, tmp_path / "abandoned", "--cluster", address)
    scheduler.kill()
    (message,) = run.communicate(timeout=120)[1].splitlines()
    assert (run.returncode, "the same command resumes" in message) == (2, True)


def test_cluster_worker_without_grader_is_rejected(submissions, start_cluster):
    address, _ = start_cluster(["--preload", "import sys; sys.modules['grader'] = None"])
    refused = run_cli("grade", submissions, "--cluster", address)
    assert (refused.returncode, refused.stderr.startswith("grader: Install grader")) == (2, True)


@linux_only
def test_cluster_worker_without_the_sandbox_stops_the_run(submissions, start_cluster):
    disable_seccomp = f"import runpy; runpy.run_path({str(ROOT / 'tests/sandbox/kernels.py')!r})['NO_SECCOMP']()"
    address, _ = start_cluster(["--preload", disable_seccomp])
    stopped = run_cli("grade", submissions, "--cluster", address, "--format", "json")
    assert (stopped.returncode, stopped.stdout) == (2, "")
    assert "A worker cannot start the linux sandbox of this run" in stopped.stderr


def test_output_files_do_not_depend_on_the_worker_count(tmp_path):
    users = [f"u{number}" for number in range(70)]  # Enough for several batches of rows.
    codes = (CORRECT_GAE, INCORRECT_GAE, "def gae(", "gae = 1")
    for number, user in enumerate(users):
        write_file(tmp_path / "class" / f"{user}_{1000 + number}_{5000 + number}_gae.py", codes[number % 4])
    outputs = []
    for jobs in (1, 3):
        output_directory = tmp_path / f"out{jobs}"
        run_cli("grade", tmp_path / "class", "--out", output_directory, "--jobs", jobs, "--no-fix")
        files = (path for path in output_directory.rglob("*.*") if "journal" not in path.name)
        outputs.append({path.relative_to(output_directory): path.read_bytes() for path in files})
    assert outputs[0] == outputs[1]
    assert {path.stem for path in outputs[0]} >= {*users, "report", "feedback"}
    assert all(text.startswith(f"{path.stem}: ".encode()) for path, text in outputs[0].items() if path.stem in users)
