"""Runs pytest against a loaded `EmulatedProcess`, and gives the outcomes that a sandbox's two processes would."""

import doctest
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from traceback import walk_tb
from types import FunctionType, TracebackType
from typing import Any

import pytest

from grader.models.suite import CollectedTest, TestSuite
from grader.sandbox.emulated_process import EmulatedProcess
from grader.sandbox.execution_result import ExecutionResult, ReplyParser, parse_error
from grader.sandbox.guest.errors import encode_error
from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.guest.seeding import SEEDER
from grader.sandbox.protocol import Program
from grader.sandbox.suite.failures import Failure, describe_failure
from grader.sandbox.suite.in_process.call_monitor import CallMonitor
from grader.sandbox.suite.memory_files import MemoryFiles
from grader.sandbox.suite.outcomes import TestOutcome
from grader.sandbox.suite.pytest_driver import PytestStatus, create_config, run_pytest
from grader.sandbox.suite.recording import LoggedCall, Recording
from grader.sandbox.suite.relay import build_outcome, explain_missing_test, find_differences
from grader.sandbox.suite.requests import TestReport


class InProcessPytestRun(ABC):
    """One run of pytest. It is its `TestListener`, and also a plugin. A subclass binds and limits the solution."""

    def __init__(
        self,
        process: EmulatedProcess[Any],
        program: Program,
        suite: TestSuite,
        recording: Recording,
        functions: Iterable[FunctionType],
        learner_filenames: Container[str],
    ) -> None:
        """`functions` are the learner's, whose calls a failure shows."""
        self.suite = suite
        self._process = process
        self._runner: GuestRunner = process.runner
        self._recording = recording
        self._learner_filenames = learner_filenames
        self._monitor = CallMonitor(functions, learner_filenames)
        self._outcomes: dict[str, TestOutcome] = {}
        self._collection_errors: list[TestOutcome] = []
        self._is_stopped = False
        files = dict([*program.support_files, *suite.files])
        self._files = MemoryFiles(files, suite.placeholder_paths, suite.withheld_digests)

    @abstractmethod
    def bind_solution(self, star_names: Sequence[str]) -> AbstractContextManager[None]:
        """Make the solution importable as `suite.module`, of which `import *` gives only `star_names`."""

    @abstractmethod
    def start_guarded_call(self, node_id: str) -> None:
        """Start to apply the limits to the test `node_id`, which is empty for collection."""

    @abstractmethod
    def end_guarded_call(self) -> ExecutionResult | None:
        """Return the result of the test or of collection, if it exceeded a limit."""

    def renumber_traceback(self, traceback: TracebackType | None) -> TracebackType | None:
        """Return `traceback` with the line numbers of the source that a report quotes."""
        return traceback

    def run_tests(self, node_ids: list[str]) -> dict[str, TestOutcome]:
        """Return an outcome for each of `node_ids`, except those that would have followed a stopped test.

        Call it in the solution's context, so that the solution's output is captured.
        """
        suite = self.suite
        global_names = self._recording.permissions.global_names.get(suite.module, ())
        star_names = [entry.name for entry in global_names if entry.is_star_exported]
        config = create_config()
        config.pluginmanager.register(self)
        with ExitStack() as stack:
            stack.enter_context(self._files.patch_file_functions())
            stack.enter_context(self.bind_solution(star_names))
            stack.enter_context(self._monitor)
            SEEDER.seed_all_sources(suite.seed)
            self.handle_test_start("")  # Collection may call the solution too.
            run_pytest(config, self._files, suite.targets, node_ids, self)
        if self._is_stopped:
            return self._outcomes
        return {
            node_id: self._outcomes.get(node_id) or explain_missing_test(node_id, self._collection_errors)
            for node_id in node_ids
        }

    def handle_collection(self, tests: list[CollectedTest], errors: dict[str, BaseException]) -> None:
        if stop := self.end_guarded_call():
            self._collection_errors = [TestOutcome("", "stopped", execution=self._add_output(stop))]
        else:
            self._collection_errors = [
                self._build_outcome(node_id, "failed", error) for node_id, error in errors.items()
            ]

    def handle_test_start(self, node_id: str) -> None:
        self._process.take_replies()
        self._runner.console.reset_output_limit()
        self._monitor.start_test(self._list_reference_calls(node_id))
        self.start_guarded_call(node_id)

    def handle_test_end(self, node_id: str, status: PytestStatus, error: BaseException | None) -> None:
        traceback = error.__traceback__ if error else None  # Ending the call may clear it.
        if stop := self.end_guarded_call():
            failure = describe_failure(error.with_traceback(traceback)) if error else Failure("")
            report = TestReport(node_id, "stopped", *failure._replace(message=""), last_call=self._monitor.last_call)
            self._outcomes[node_id] = build_outcome(report, (), self._add_output(stop))
            self._is_stopped = True
            pytest.exit("a limit was exceeded")
        self._outcomes[node_id] = self._build_outcome(node_id, status, error)

    def describe_error(self, error: BaseException) -> ExecutionResult:
        error.__traceback__ = self.renumber_traceback(error.__traceback__)
        return parse_error(encode_error(error, self._runner.file_indices, self._runner.undefined_name_reasons))

    def _build_outcome(self, node_id: str, status: PytestStatus, error: BaseException | None) -> TestOutcome:
        if missed_path := self._files.missed_path:
            return TestOutcome(node_id, "failed", missed_path=missed_path)
        if status == "passed":
            return TestOutcome(node_id, status, execution=self._add_output(ExecutionResult("returned")))
        failure = describe_failure(error) if error else Failure("")
        report = TestReport(node_id, status, *failure, last_call=self._monitor.last_call)
        differences = find_differences(self._list_reference_calls(node_id), self._monitor.calls)
        return build_outcome(report, differences, self._add_output(self._describe_solution_error(error)))

    def _describe_solution_error(self, error: BaseException | None) -> ExecutionResult:
        """Return a result with the status "returned" unless `error` came from the learner's code."""
        if isinstance(error, doctest.UnexpectedException):
            error = error.exc_info[1]
        if error is None:
            return ExecutionResult("returned")
        filenames = (frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__))
        if not any(filename in self._learner_filenames for filename in filenames):
            return ExecutionResult("returned")
        return self.describe_error(error)

    def _list_reference_calls(self, node_id: str) -> Sequence[LoggedCall]:
        """Without the reads of attributes, which only a proxy can observe."""
        return [call for call in self._recording.calls.get(node_id, ()) if call.text.endswith(")")]

    def _add_output(self, result: ExecutionResult) -> ExecutionResult:
        self._runner.console.stdout.flush()
        parser = ReplyParser(0)
        parser.consume_frames(bytearray(self._process.take_replies()))
        return parser.complete_result(result)
