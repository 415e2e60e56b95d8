"""grader's own end of the channels to the two processes of a test run. It holds each to its limits."""

import time
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

from grader.sandbox import frames
from grader.sandbox.execution_result import MALFORMED_REPLY, ExecutionResult, ReplyParser, parse_error
from grader.sandbox.protocol import Sandbox, SandboxProcess
from grader.sandbox.session import POLL_INTERVAL_SECONDS, build_timeout_result, get_exit_result
from grader.sandbox.suite.bridge.wire import MAX_MESSAGE_BYTES, BridgeError

# Each message adds this to both time limits, for the work of the bridge, up to a multiple of the reference's messages.
_SECONDS_PER_MESSAGE = 0.001
_MESSAGE_COUNT_MULTIPLIER = 4
_BASE_MESSAGE_COUNT = 500
_MAX_REFERENCE_MESSAGE_COUNT = 5_000_000  # Later ones add no time, so that an endless test of the reference ends.
_MAX_RETAINED_ERRORS = 1000
_MAX_HISTORY_BYTES = 2**22


class ProcessStoppedError(Exception):
    """A process exited, broke the protocol or exceeded a limit, as `result` describes."""

    def __init__(self, result: ExecutionResult) -> None:
        super().__init__(result.status)
        self.result = result


class RequestMismatchError(Exception):
    """After `SolutionChannel.rewind`, a request was not the one that the solution has already answered."""


class _AnsweredRequest(NamedTuple):
    node_id: str
    request: bytes
    reply: bytes
    error: bytes | None  # The body of the RAISED frame that preceded `reply`.


class TimedChannel:
    """Reads frames from `process`. Only the time that it spends running or asleep counts, not waiting for its peer."""

    def __init__(self, process: SandboxProcess, sandbox: Sandbox, cpu_seconds: float) -> None:
        """`cpu_seconds` is the time limit for native Python."""
        self.process = process
        self._sandbox = sandbox
        self._max_seconds = cpu_seconds * sandbox.time_scale
        self._buffer = bytearray()
        self._seconds_until_sample = POLL_INTERVAL_SECONDS
        self.restart_timer()

    def restart_timer(self) -> None:
        self._start_cpu_seconds = self.process.get_cpu_seconds()
        self._sleep_seconds = 0.0
        self.extra_seconds = 0.0  # Added to the limit.
        self._interpreter_seconds = 0.0

    def read_frame(self) -> tuple[bytes, bytes]:
        """Returns the kind and the body of the next frame, or raises ProcessStoppedError."""
        buffer = self._buffer
        while True:
            if len(buffer) >= frames.HEADER.size:
                kind, length = frames.HEADER.unpack_from(buffer)
                is_large_kind = kind in (frames.MESSAGE, frames.TEST_EVENT)
                if length > (MAX_MESSAGE_BYTES if is_large_kind else frames.MAX_ERROR_BYTES):
                    raise ProcessStoppedError(MALFORMED_REPLY)
                end = frames.HEADER.size + length
                if len(buffer) >= end:
                    body = bytes(memoryview(buffer)[frames.HEADER.size : end])
                    del buffer[:end]
                    if kind != frames.INTERPRETER_TIME:
                        return kind, body
                    self._interpreter_seconds += sum(body) / 1000
                    continue
            self._receive_data()

    def _receive_data(self) -> None:
        start_time = time.monotonic()
        data = self.process.receive(self._seconds_until_sample)
        if data == b"":
            raise ProcessStoppedError(get_exit_result(self.process))
        self._buffer += data or b""
        self._seconds_until_sample -= time.monotonic() - start_time
        if self._seconds_until_sample > 0:
            return
        self._seconds_until_sample = POLL_INTERVAL_SECONDS
        if data is None and self.process.is_asleep():
            self._sleep_seconds += POLL_INTERVAL_SECONDS
        cpu_seconds = self.process.get_cpu_seconds() - self._start_cpu_seconds
        if max(cpu_seconds, self._sleep_seconds) > self._max_seconds + self.extra_seconds:
            raise ProcessStoppedError(build_timeout_result(self._sandbox, self._max_seconds, self._interpreter_seconds))


class SolutionChannel(TimedChannel):
    """Exchanges messages with a solution's process that is serving tests. Its time limit applies to each test."""

    def __init__(
        self, process: SandboxProcess, sandbox: Sandbox, cpu_seconds: float, message_counts: Mapping[str, int] | None
    ) -> None:
        """`message_counts` has the reference's number of messages by node id. It is None for the reference."""
        super().__init__(process, sandbox, cpu_seconds)
        self.message_count = 0  # In the current test.
        self._message_counts = message_counts
        self._total_message_count = 0
        self._errors: dict[int, bytes] = {}  # The bodies of RAISED frames, by the number of the next message.
        self._parsers: defaultdict[str, ReplyParser] = defaultdict(lambda: ReplyParser(0))  # By node id.
        self._process_node_id: str | None = None  # Of the test that the process has been told to start.
        self._history: list[_AnsweredRequest] | None = []  # None if it is too long, or has been rewound.
        self._history_bytes = 0
        self._pending_history: deque[_AnsweredRequest] = deque()
        self.start_test("")

    def rewind(self) -> bool:
        """Starts again from the first request, and answers those so far from memory. Returns whether it can."""
        if self._history is None:
            return False
        self._pending_history, self._history = deque(self._history), None
        self._total_message_count = 0
        self.start_test("")
        return True

    def start_test(self, node_id: str) -> None:
        self.restart_timer()
        self.node_id = node_id
        self.message_count = 0
        self._max_credited_count = _MAX_REFERENCE_MESSAGE_COUNT
        if self._message_counts is not None:
            reference_count = self._message_counts.get(node_id, 0)
            self._max_credited_count = _BASE_MESSAGE_COUNT + _MESSAGE_COUNT_MULTIPLIER * reference_count
        self._errors.clear()

    def exchange_message(self, request: bytes) -> bytes:
        """Sends the message `request` and returns the next message, or raises ProcessStoppedError."""
        self.message_count += 1
        self._total_message_count += 1
        if self.message_count <= self._max_credited_count:
            self.extra_seconds += _SECONDS_PER_MESSAGE * self._sandbox.time_scale
        answer = self._pending_history.popleft() if self._pending_history else self._send_request(request)
        if (answer.node_id, answer.request) != (self.node_id, request):
            raise RequestMismatchError
        if self._history is not None:
            self._history.append(answer)
            self._history_bytes += len(answer.request) + len(answer.reply) + len(answer.error or b"")
            if self._history_bytes > _MAX_HISTORY_BYTES:
                self._history = None
        if answer.error is not None:
            self._errors[self._total_message_count] = answer.error
            if len(self._errors) > _MAX_RETAINED_ERRORS:
                del self._errors[next(iter(self._errors))]
        return answer.reply

    def _send_request(self, request: bytes) -> _AnsweredRequest:
        start_frame = b"" if self._process_node_id == self.node_id else frames.pack_frame(frames.START_TEST, b"")
        self._process_node_id = self.node_id
        self.process.send(start_frame + frames.pack_frame(frames.MESSAGE, request))
        error = None
        while True:
            kind, body = self.read_frame()
            if kind == frames.MESSAGE:
                return _AnsweredRequest(self.node_id, request, body, error)
            if kind == frames.RAISED:
                error = body
            elif kind == frames.ERROR:
                raise ProcessStoppedError(convert_fatal_error(parse_error(body)))
            elif kind not in (frames.OUTPUT, frames.LOOP) or self._parsers[self.node_id].consume_frames(
                bytearray(frames.pack_frame(kind, body))
            ):
                raise ProcessStoppedError(MALFORMED_REPLY)

    def get_error(self, message_number: int) -> ExecutionResult | None:
        """Returns the exception that the solution's message of that number carried in the current test, if any."""
        body = self._errors.get(message_number)
        return None if body is None else parse_error(body)._replace(status="raised")

    def complete_result(self, result: ExecutionResult) -> ExecutionResult:
        """Returns `result` with the current test's output, and the location of its long-running loop."""
        return self._parsers[self.node_id].complete_result(result)


def convert_fatal_error(result: ExecutionResult) -> ExecutionResult:
    """Returns `result`, an exception that ended the bridge, as a crash unless it is a timeout or lack of memory."""
    if result.status != "raised":
        return result
    is_described = result.exception == BridgeError.__name__
    message = (
        result.message if is_described else f"broke the connection to the tests ({result.exception}: {result.message})"
    )
    return ExecutionResult("crashed", message=message)
