"""A `Sandbox` that runs the solution in the judge's own interpreter.

It enforces no confinement and no time limit. Learners run only their own code, the browser confines the whole worker,
and the page terminates the worker when a call times out.
"""

import functools
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Protocol

from grader.models.suite import TestSuite
from grader.sandbox import frames
from grader.sandbox.emulated_process import EmulatedProcess
from grader.sandbox.guest.data_files import READ_ONLY_MODE, WRITABLE_MODE, set_tree_mode
from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.protocol import Program
from grader.site.browser.interpreter_state import load_pure_python_lru_cache, restore_modules_on_exit
from grader.utils.errors import SandboxError
lazy from grader.sandbox.suite.outcomes import SuiteRun
lazy from grader.sandbox.suite.recording import Recording
lazy from grader.site.browser.pytest_session import BrowserPytestSession


class ProgressListener(Protocol):
    """Receives events during a call, because a call that never returns sends no reply."""

    def on_call_started(self, request: bytes, program: Program) -> None:
        """The runner is about to handle the frame `request`."""

    def on_test_started(self, node_id: str) -> None:
        """pytest is about to run the test `node_id`, or to collect the tests if that is empty."""

    def on_load_step(self, statement_location: tuple[int, int]) -> None:
        """The top-level statement at `statement_location` is about to run."""

    def on_loop_sample(self, loop_location: bytes) -> None:
        """A loop has run for a long time. `loop_location` is the body of a LOOP frame."""

    def on_output(self, output: bytes) -> None:
        """The solution has printed `output`."""

    def on_call_finished(self) -> None:
        """The runner has replied to the request, or the test has ended."""


class InProcessSandbox:
    name = "browser"
    time_scale = 5.0  # The same as the WebAssembly sandbox's, which uses the same Python build.
    latest_process: BrowserProcess

    def __init__(self, listener: ProgressListener) -> None:
        self._listener = listener

    def get_versions(self) -> dict[str, str]:
        return {"python": sys.version.split()[0], "numpy": sys.modules["numpy"].__version__}

    def describe_confinement(self) -> list[str]:
        return ["The browser confines the judge and the solution together."]

    def assert_unreadable(self, path: Path) -> None:
        raise SandboxError(f"A solution could read {path}.")

    def start(self, program: Program) -> BrowserProcess:
        self.latest_process = BrowserProcess(self._listener, program)
        return self.latest_process

    def run_tests(self, program: Program, suite: TestSuite, node_ids: Sequence[str], recording: Recording) -> SuiteRun:
        with BrowserPytestSession(self, program, suite, recording, {}) as session:
            outcomes = session.run_tests(node_ids)
            return SuiteRun(session.load_program(), outcomes)

    def close(self) -> None:
        """Does nothing: the sandbox holds no resources."""


class BrowserProcess(EmulatedProcess[GuestRunner]):
    """Reports its progress to `listener`, and on `close` undoes what the solution changed in the interpreter."""

    def __init__(self, listener: ProgressListener, program: Program) -> None:
        super().__init__(GuestRunner)
        self.listener = listener
        self._program = program
        self.runner.console.stdout.reconfigure(write_through=True)  # A terminated worker does not flush.
        self.cleanup.enter_context(warnings.catch_warnings())
        self.cleanup.enter_context(restore_modules_on_exit())
        self.cleanup.callback(self.runner.importer.uninstall)
        self._enter_working_directory()
        vars(functools)["_lru_cache_wrapper"] = load_pure_python_lru_cache()
        # Otherwise the next run's log records would go to this run's output stream.
        self.cleanup.callback(logging.basicConfig, handlers=[], level=logging.WARNING, force=True)

    def _enter_working_directory(self) -> None:
        """Changes to a new read-only directory for the problem's support files, until `close`."""
        directory = tempfile.mkdtemp(dir="/home")  # /tmp is read-only.
        self.cleanup.callback(shutil.rmtree, directory, ignore_errors=True)
        self.cleanup.callback(set_tree_mode, directory, WRITABLE_MODE)
        self.cleanup.enter_context(chdir(directory))
        os.chmod(directory, READ_ONLY_MODE)

    def handle_request(self, request: bytes) -> None:
        self.listener.on_call_started(request, self._program)
        super().handle_request(request)
        self.listener.on_call_finished()

    def handle_reply_frame(self, frame: bytes) -> None:
        super().handle_reply_frame(frame)
        if frame.startswith(frames.OUTPUT):
            self.listener.on_output(frame[frames.HEADER.size :])
            if self.runner.console.sink.remaining_bytes <= 0:
                self.listener.on_output(b"\n[output cut]")
        elif frame.startswith(frames.LOOP):
            self.listener.on_loop_sample(frame[frames.HEADER.size :])
        elif frame.startswith(frames.STATEMENT):
            self.listener.on_load_step(frames.LOCATION.unpack_from(frame, frames.HEADER.size))
