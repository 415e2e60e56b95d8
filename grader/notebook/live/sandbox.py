"""The `Sandbox` interface over the caller's own process, so that `ProblemGrader` can grade a `LiveSolution`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from grader.models.answer_key import CHECKER_ENTRY_POINT
from grader.models.suite import TestSuite
from grader.notebook.live.environment import refuse_file_writes, restrict_builtins
from grader.notebook.live.interpreter_state import preserve_interpreter_state
from grader.notebook.live.libraries import import_packages
from grader.notebook.live.runner import GuardedRunner, LiveRunner
from grader.notebook.live.solution import LiveSolution
from grader.notebook.live.variable_snapshot import VariableSnapshot
from grader.notebook.live.watchdog import Watchdog
from grader.sandbox import frames
from grader.sandbox.data_directories import DataDirectories
from grader.sandbox.emulated_process import EmulatedProcess
from grader.sandbox.protocol import NO_SANDBOX_NAME, ExitStatus, Program, SandboxProcess
from grader.sandbox.suite.outcomes import SuiteRun
from grader.utils.errors import SandboxError
from grader.utils.packages import list_extra_packages
lazy from grader.notebook.live.suite.session import LivePytestSession
lazy from grader.sandbox.suite.recording import Recording


class LiveSandbox:
    """Runs `solution` in this thread. `close` restores the state that the interpreter had before."""

    name = NO_SANDBOX_NAME
    time_scale = 1.0

    def __init__(self, solution: LiveSolution, program: Program) -> None:
        self._solution = solution
        self._variables = VariableSnapshot(solution.graph)
        self._initial_modules = sys.modules.copy()
        self._data_directory = ""
        with ExitStack() as stack:
            stack.enter_context(preserve_interpreter_state())
            self._watchdog = stack.enter_context(Watchdog())
            if program.has_data_files:
                directories = stack.enter_context(closing(DataDirectories()))
                self._data_directory = directories.get_or_create_directory(program.support_files)
                # A kernel finds the learner's modules through "". `preserve_interpreter_state` undoes both changes.
                sys.path[:] = map(os.path.abspath, sys.path)
                os.chdir(self._data_directory)
            self._cleanup = stack.pop_all()

    def get_versions(self) -> dict[str, str]:
        return {"python": sys.version.split()[0], "numpy": np.__version__}

    def describe_confinement(self) -> list[str]:
        return ["The caller's own code runs in the caller's own process."]

    def assert_unreadable(self, path: Path) -> None:
        raise SandboxError(f"A solution could read {path}.")

    def start(self, program: Program) -> SandboxProcess:
        process: LiveProcess
        if program.defines == (CHECKER_ENTRY_POINT,):
            process = LiveProcess(partial(GuardedRunner, program, self._watchdog), self)
        else:
            process = LiveProcess(partial(LiveRunner, self._solution, program, self._watchdog), self)
            process.cleanup.callback(self._variables.restore)  # A new process starts from the same state.
        process.data_directory = self._data_directory
        process.cleanup.callback(self.restore_modules)
        process.cleanup.callback(process.runner.importer.uninstall)
        return process

    def run_tests(self, program: Program, suite: TestSuite, node_ids: Sequence[str], recording: Recording) -> SuiteRun:
        with LivePytestSession(self, program, suite, recording, {}) as session:
            import_packages(list_extra_packages(session.program.imports))  # It has added those of the tests.
            outcomes = session.run_tests(node_ids)
            return SuiteRun(session.load_program(), outcomes)

    @contextmanager
    def prepare_request(self, runner: GuardedRunner) -> Iterator[None]:
        self._variables.restore_generators()
        with restrict_builtins(self._solution.graph, runner):
            yield

    def restore_modules(self) -> None:
        """Put back the modules that a runner's importer unloaded, because they have the name of one of its files.

        A script must get the copy of a support module that the learner's code has imported, or their classes would
        differ.
        """
        for name in self._initial_modules.keys() - sys.modules.keys():
            sys.modules[name] = self._initial_modules[name]

    def close(self) -> None:
        self._cleanup.close()


class LiveProcess(EmulatedProcess[GuardedRunner]):
    def __init__(
        self, create_runner: Callable[[Callable[[bytes], object]], GuardedRunner], sandbox: LiveSandbox
    ) -> None:
        super().__init__(create_runner)
        self._sandbox = sandbox

    def receive(self, timeout_seconds: float) -> bytes:
        return b"" if self.runner.has_timed_out else super().receive(timeout_seconds)

    def handle_request(self, request: bytes) -> None:
        with self._sandbox.prepare_request(self.runner), refuse_file_writes():
            super().handle_request(request)
        if request.startswith(frames.LOAD):
            self._sandbox.restore_modules()
        if self.runner.interrupt:
            raise self.runner.interrupt

    def run_with_checks[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` with the output stream and the builtins that a request has."""
        with self._sandbox.prepare_request(self.runner):
            return self.run_in_solution_context(lambda _: function())

    def handle_reply_frame(self, frame: bytes) -> None:
        """Withhold the error that ended a call at its time limit. The process then appears to have exited."""
        if not (self.runner.has_timed_out and frame.startswith(frames.ERROR)):
            super().handle_reply_frame(frame)

    def get_exit_status(self) -> ExitStatus:
        return ExitStatus("ran out of time", is_out_of_time=True)
