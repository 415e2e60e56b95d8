"""Runs the `grader` command, or pytest, in a process that is forked from a server which has already imported both.

Importing takes half of a small command's time, and the tests run about a thousand commands. Each still has a process,
environment, working directory and sandbox of its own.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import grader.cli
from tests.forked_zygotes import use_zygote_server


@cache
def _get_context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", __name__, "tests.fork_server_preload"], on_error="fail")
    return context


def run_forked_command(arguments, *, setup_code="", **options):
    """Run `setup_code` and then `grader` with `arguments`. `options` are those of `_run_in_forked_process`."""
    return _run_in_forked_process(partial(_run_grader, setup_code), arguments, **options)


def run_forked_pytest(arguments, **options):
    """Run `python -m pytest` with `arguments`. `options` are those of `_run_in_forked_process`."""
    return _run_in_forked_process(_run_pytest, arguments, **options)


def _run_in_forked_process(run_program, arguments, *, cwd=None, env=None, merge_stderr=False, timeout):
    """Call `run_program` in the directory `cwd` with `arguments` in `sys.argv`, and return what `subprocess.run` would.

    `env` is added to the environment. With `merge_stderr`, both streams go to one file, in the order of their lines.
    """
    with tempfile.TemporaryDirectory() as directory:
        stdout_path, stderr_path = Path(directory, "stdout"), Path(directory, "stdout" if merge_stderr else "stderr")
        environment = {**os.environ, **{name: os.fspath(value) for name, value in (env or {}).items()}}
        child_arguments = run_program, arguments, environment, cwd or os.getcwd(), stdout_path, stderr_path
        process = _get_context().Process(target=_run_in_child, args=child_arguments)
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        stdout, stderr = stdout_path.read_text("utf-8"), stderr_path.read_text("utf-8")
    return subprocess.CompletedProcess(arguments, process.exitcode, stdout, stderr)


def _run_in_child(run_program, arguments, environment, cwd, stdout_path, stderr_path):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, path in ((1, stdout_path), (2, stderr_path)):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), descriptor)
    if stdout_path == stderr_path:
        sys.stdout.reconfigure(line_buffering=True)
    sys.argv[1:] = arguments
    use_zygote_server()
    run_program()


def _run_grader(setup_code):
    sys.argv[0] = str(Path(grader.__file__).with_name("__main__.py"))
    exec(setup_code, {})
    grader.cli.run()


def _run_pytest():
    sys.path.insert(0, os.getcwd())  # As `python -m` does.
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)
