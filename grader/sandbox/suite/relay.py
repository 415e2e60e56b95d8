"""Runs pytest once: relays messages between the test process and the solution, and collects the outcomes."""

import marshal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from grader.models.suite import CollectedTest
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult, parse_error
from grader.sandbox.suite import requests
from grader.sandbox.suite.bridge.wire import unpack_document
from grader.sandbox.suite.host_channels import ProcessStoppedError, SolutionChannel, TimedChannel, convert_fatal_error
from grader.sandbox.suite.outcomes import CallDifference, TestOutcome
from grader.sandbox.suite.recording import Exchange, LoggedCall, Transcript, compute_reply_digest
from grader.sandbox.suite.requests import RunTestsRequest, TestReport
from grader.utils.errors import PlatformLimitError, SandboxError
from grader.utils.text import escape_to_one_line, escape_unprintable, strip_memory_addresses

MAX_TRANSCRIPT_BYTES = 2**24
_MAX_DIFFERENCES = 8


class Relay:
    """`run` fills in the attributes."""

    def __init__(
        self, tests: TimedChannel, solution: SolutionChannel, reference_calls: Mapping[str, list[LoggedCall]]
    ) -> None:
        self.collected_tests: list[CollectedTest] = []
        self.collection_errors: list[TestOutcome] = []
        self.outcomes: dict[str, TestOutcome] = {}
        self.calls: dict[str, list[LoggedCall]] = {}
        self.scripts: dict[str, list[str]] = {}
        self.message_counts: dict[str, int] = {}
        self.transcript: Transcript | None = []  # None if it is too long.
        self.compiled_files: dict[str, bytes] = {}
        self.uses: list[str] = []
        self.read_paths: list[str] = []
        self.probed_paths: list[str] = []
        self._tests = tests
        self._solution = solution
        self._reference_calls = reference_calls
        self._transcript_bytes = 0
        self._has_failure = False
        self._has_reached_solution = False
        self._is_test_process_waiting = False  # For a message, so that it can answer DESCRIBE_POSITION.

    def run(self, request: RunTestsRequest, *, stops_at_first_failure: bool) -> None:
        """Gives every test an outcome, except those that would have followed a stopped test."""
        try:
            self._relay_frames(request, stops_at_first_failure)
        except ProcessStoppedError as error:
            self.transcript = None
            execution = self._solution.complete_result(error.result)
            node_id = self._solution.node_id
            outcome = build_outcome(self._fetch_position()._replace(node_id=node_id), (), execution)
            if not node_id:
                self.collection_errors = [outcome]
            elif node_id in request.node_ids:
                self.outcomes[node_id] = outcome
                if not stops_at_first_failure:
                    return
        for node_id in request.node_ids:
            if node_id not in self.outcomes:
                self.outcomes[node_id] = explain_missing_test(node_id, self.collection_errors)

    def _fetch_position(self) -> TestReport:
        """Returns the statement and the call at which the current test was stopped, if the test process can tell."""
        if self._is_test_process_waiting:
            self._tests.restart_timer()
            self._tests.process.send(frames.pack_frame(frames.DESCRIBE_POSITION, b""))
            with suppress(ProcessStoppedError):
                kind, body = self._tests.read_frame()
                if kind == frames.TEST_EVENT:
                    (name, *fields), _ = unpack_document(body)
                    if name == requests.POSITION:
                        return TestReport(*fields)
        return TestReport("", "stopped")

    def _relay_frames(self, request: RunTestsRequest, stops_at_first_failure: bool) -> None:
        self._tests.process.send(frames.pack_frame(frames.RUN_TESTS, marshal.dumps(tuple(request))))
        while True:
            kind, body = self._tests.read_frame()
            if kind == frames.MESSAGE:
                self._relay_message(body)
            elif kind == frames.TEST_EVENT:
                (name, *fields), blobs = unpack_document(body)
                if name == requests.FINISHED:
                    self.uses, self.read_paths, self.probed_paths = fields
                    return
                self._handle_event(name, fields, blobs)
                if request.uses is not None and 0 < len(self.outcomes) == len(request.node_ids):
                    return  # Only the reference's run needs the last event, which follows pytest's clean-up.
                if stops_at_first_failure and self._has_failure:
                    return
            elif kind == frames.ERROR:
                error = parse_error(body)
                if not self._has_reached_solution:
                    raise SandboxError(f"pytest failed in the sandbox: {error.exception}: {error.message}")
                raise ProcessStoppedError(convert_fatal_error(error))

    def _relay_message(self, request: bytes) -> None:
        self._has_reached_solution = self._is_test_process_waiting = True
        reply = self._solution.exchange_message(request)
        self._is_test_process_waiting = False
        self._tests.extra_seconds = self._solution.extra_seconds
        self._tests.process.send(frames.pack_frame(frames.MESSAGE, reply))
        self.message_counts[self._solution.node_id] = self._solution.message_count
        self._transcript_bytes += len(request) + 200
        if self._transcript_bytes > MAX_TRANSCRIPT_BYTES:
            self.transcript = None
        if self.transcript is not None:
            self.transcript.append(Exchange(self._solution.node_id, request, compute_reply_digest(reply)))

    def _handle_event(self, name: str, fields: list[Any], blobs: Sequence[bytes]) -> None:
        if name == requests.TEST_STARTED:
            self._tests.restart_timer()
            self._solution.start_test(*fields)
        elif name == requests.TEST_ENDED:
            report = TestReport(*fields)
            self.calls[report.node_id] = list(map(LoggedCall, report.calls, blobs, strict=True))
            self.outcomes[report.node_id] = self._build_outcome(report)
            self._has_failure |= report.status != "passed"
        elif name == requests.COLLECTED:
            tests, errors = fields
            self.collected_tests = [CollectedTest(*test) for test in tests]
            self.collection_errors = [self._build_outcome(TestReport(*report)) for report in errors]
        elif name == requests.SCRIPTS:
            node_id, scripts = fields
            self.scripts[node_id] = scripts
        elif name == requests.ABORTED:
            self._is_test_process_waiting = True
            raise ProcessStoppedError(convert_fatal_error(parse_error("\0".join(fields).encode(errors="replace"))))
        elif name == requests.UNAVAILABLE:
            raise PlatformLimitError(
                f"This problem's tests need the module `{escape_to_one_line(*fields)}`. It cannot be loaded, because "
                "this kernel lacks Landlock (Linux 5.13), so the sandbox cannot open files. "
                "Use --sandbox wasm, or a machine that has Landlock."
            )
        elif name == requests.COMPILED and not self._has_reached_solution:  # No solution can have influenced it.
            self.compiled_files = dict(zip(*fields, blobs, strict=True))

    def _build_outcome(self, report: TestReport) -> TestOutcome:
        execution = self._solution.get_error(report.error_message_number) or ExecutionResult("returned")
        node_id = report.node_id
        differences = find_differences(self._reference_calls.get(node_id, ()), self.calls.get(node_id, ()))
        return build_outcome(report, differences, self._solution.complete_result(execution))


def build_outcome(
    report: TestReport, differences: tuple[CallDifference, ...], execution: ExecutionResult
) -> TestOutcome:
    return TestOutcome(
        node_id=report.node_id,
        status=report.status,
        message=escape_unprintable(strip_memory_addresses(report.message)),
        path=report.path,
        line=report.line,
        statement=escape_unprintable(report.statement),
        last_call=escape_to_one_line(strip_memory_addresses(report.last_call)),
        differences=differences,
        execution=execution,
        uses_solution_operators=report.uses_solution_operators,
        missed_path=escape_to_one_line(report.missed_path),
        refused_attribute=escape_to_one_line(report.refused_attribute),
    )


def find_differences(reference_calls: Sequence[LoggedCall], calls: Sequence[LoggedCall]) -> tuple[CallDifference, ...]:
    """Compares a test's `calls` with the reference's, for as long as the test asked the same of both."""
    differences = []
    for expected, actual in zip(reference_calls, calls, strict=False):
        if expected.text != actual.text:
            break
        if expected.result != actual.result:
            differences.append(CallDifference(escape_to_one_line(actual.text), expected.result, actual.result))
    return (*differences[:-1][: _MAX_DIFFERENCES - 1], *differences[-1:])


def explain_missing_test(node_id: str, collection_errors: Sequence[TestOutcome]) -> TestOutcome:
    for outcome in collection_errors:
        if outcome.node_id in ("", ".") or node_id.startswith((f"{outcome.node_id}::", f"{outcome.node_id}/")):
            return outcome._replace(node_id=node_id)
    return TestOutcome(node_id, "failed", "pytest did not run this test with this solution.")
