"""Runs pytest against a loaded `LiveProcess`, under the watchdog's limits."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, cast

import pytest

from grader.models.suite import TestSuite
from grader.notebook.live.runner import LiveRunner
from grader.notebook.live.suite.solution_module import install_solution_module
from grader.notebook.live.variable_snapshot import save_bindings
from grader.notebook.live.watchdog import Limits
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import Program
from grader.sandbox.suite.in_process.pytest_run import InProcessPytestRun
from grader.sandbox.suite.memory_files import get_suite_path
from grader.sandbox.suite.outcomes import TestOutcome
from grader.sandbox.suite.recording import Recording
from grader.sandbox.suite.sessions import PytestSession, get_test_timeout

if TYPE_CHECKING:
    from grader.notebook.live.sandbox import LiveProcess


class LivePytestSession(PytestSession):
    def run_remaining_tests(self, node_ids: list[str]) -> dict[str, TestOutcome]:
        process = cast("LiveProcess", self._process)
        run = _LivePytestRun(process, self.program, self.suite, self._recording)
        outcomes = process.run_with_checks(partial(run.run_tests, node_ids))
        self._discard_process()
        return outcomes


class _LivePytestRun(InProcessPytestRun):
    _runner: LiveRunner

    def __init__(self, process: LiveProcess, program: Program, suite: TestSuite, recording: Recording) -> None:
        solution = cast(LiveRunner, process.runner).solution
        functions = (entry.function for entry in solution.graph.functions)
        super().__init__(process, program, suite, recording, functions, solution.reconstruction.file_indices)
        self._limits = Limits(
            seconds=program.cpu_seconds,
            memory_mb=program.memory_mb,
            filenames=self._runner.file_indices,
            test_seconds=get_test_timeout(program),
            test_filenames={get_suite_path(path) for path, _ in suite.files},
        )
        self._interrupt: BaseException | None = None

    def run_tests(self, node_ids: list[str]) -> dict[str, TestOutcome]:
        with _isolate_pytest_state():
            outcomes = super().run_tests(node_ids)
        if self._interrupt:
            raise self._interrupt
        return outcomes

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if type(excinfo.value) is KeyboardInterrupt:
            self._interrupt = excinfo.value

    @contextmanager
    def bind_solution(self, star_names: Sequence[str]) -> Iterator[None]:
        runner = self._runner
        variables, caller_globals = vars(runner.loader.solution), runner.solution.graph.caller_globals
        with install_solution_module(self.suite, variables, caller_globals, star_names):
            try:
                yield
            finally:
                runner.watchdog.end_call()

    def start_guarded_call(self, node_id: str) -> None:
        self._runner.watchdog.start_call(self._limits)

    def end_guarded_call(self) -> ExecutionResult | None:
        error = self._runner.watchdog.end_call()
        if error is None:
            return None
        if error.limit == "memory":
            return ExecutionResult("memory")
        self._runner.report_running_loop(self.renumber_traceback(error.__traceback__))
        return ExecutionResult("timeout")

    def renumber_traceback(self, traceback: TracebackType | None) -> TracebackType | None:
        return self._runner.renumber_traceback(traceback)


@contextmanager
def _isolate_pytest_state() -> Iterator[None]:
    """Hide the environment's options from pytest. Restore the error that `%debug` would open.

    `preserve_interpreter_state` restores the environment.
    """
    restore_last_error = save_bindings(vars(sys), ["last_exc", "last_type", "last_value", "last_traceback"])
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    try:
        yield
    finally:
        restore_last_error()
