"""The result of one call in a sandbox, and the parser that builds it from a process's untrusted replies."""

import re
import struct
from typing import Literal, NamedTuple

from grader.models.codec import MalformedValueError, unpack_value
from grader.models.values import Value
from grader.sandbox import frames
from grader.utils.text import escape_to_one_line, escape_unprintable, strip_memory_addresses, truncate_text

_VALUE_PREFIX_BYTES = frames.VALUE_PREFIX.size
_MAX_EXCEPTION_NAME_LENGTH = 60
_MAX_MESSAGE_LENGTH = 500
_MAX_SKIP_REASON_LENGTH = 300
_MAX_STACK_FRAMES = 6
_SHORT_FRAME_KINDS = (
    frames.ERROR,
    frames.STATEMENT,
    frames.SKIP,
    frames.LOOP,
    frames.STEP_COUNT,
    frames.INTERPRETER_TIME,
)


class StackFrame(NamedTuple):
    file_index: int  # An index into the program's files, or `frames.SCRIPT_FILE`.
    line: int
    function: str


class StatementSkip(NamedTuple):
    """The guest's report that it skipped a top-level statement while loading."""

    file_index: int
    line: int
    reason: str


class ExecutionResult(NamedTuple):
    """The raw result of loading a program or of one call, before it is judged."""

    status: Literal["returned", "raised", "crashed", "timeout", "memory", "skipped"]
    value: Value = None  # For a script that raised, its trace up to that point.
    packed_value: bytes = b""  # `value`, as encoded by `models.codec`.
    output: str = ""
    modified_mask: int = 0  # Bit n is set if the call modified argument n.
    step_count: int = 0
    exception: str = ""
    message: str = ""
    frames: tuple[StackFrame, ...] = ()  # Outermost first.
    skipped_statements: tuple[StatementSkip, ...] = ()
    # Set only under wasm: most of the time limit went to long operations in compiled code, and not to Python's steps.
    # A load that succeeded has it if that was the fate of an attempt that ran only the needed statements.
    timed_out_in_compiled_code: bool = False

    @property
    def is_clean(self) -> bool:
        """Whether the call ended within its limits, so that its process can run another."""
        return self.status in ("returned", "raised") or self.exception == frames.ENDLESS_LOOP


_STATUS_BY_EXCEPTION: dict[str, Literal["raised", "timeout", "memory"]] = {
    "MemoryError": "memory",
    frames.SHOWS_TOO_MUCH: "memory",
    frames.ENDLESS_LOOP: "timeout",
}
MALFORMED_REPLY = ExecutionResult("crashed", message="wrote to the grader's own channel")


class ReplyParser:
    """Parses the frames that answer one request."""

    __slots__ = (
        "_loop_frames",
        "_max_result_bytes",
        "_output",
        "_partial_trace",
        "_skipped_statements",
        "_step_count",
        "interpreter_seconds",
        "last_statement",
    )

    def __init__(self, max_result_bytes: int) -> None:
        self._max_result_bytes = max_result_bytes
        self._output = b""
        self._partial_trace = b""
        self._skipped_statements: tuple[StatementSkip, ...] = ()
        self._loop_frames: tuple[StackFrame, ...] = ()
        self._step_count = 0
        self.interpreter_seconds = 0.0
        # The file index and line of the last top-level statement that started.
        self.last_statement: tuple[int, int] | None = None

    def consume_frames(self, buffer: bytearray) -> ExecutionResult | None:
        """Remove complete frames from `buffer` up to the end of the reply. Return its result, or None if it goes on.

        A frame's length is validated as soon as its header arrives, so an oversized body is never buffered.
        """
        while len(buffer) >= frames.HEADER.size:
            kind, length = frames.HEADER.unpack_from(buffer)
            if not 0 < length <= self._get_max_body_bytes(kind):
                return MALFORMED_REPLY
            end = frames.HEADER.size + length
            if len(buffer) < end:
                break
            body = bytes(memoryview(buffer)[frames.HEADER.size : end])
            del buffer[:end]
            try:
                if result := self._handle_frame(kind, body):
                    return result
            except struct.error, MalformedValueError:
                return MALFORMED_REPLY
        return None

    def complete_result(self, result: ExecutionResult) -> ExecutionResult:
        """Return `result` with the output, step count, loop location and skipped statements received so far."""
        if self._step_count:
            result = result._replace(step_count=self._step_count)
        if self._loop_frames and result.status in ("timeout", "memory") and not result.frames:
            result = result._replace(frames=self._loop_frames)
        if not self._output and not self._skipped_statements:
            return result
        output = escape_unprintable(self._output[: frames.MAX_OUTPUT_BYTES].decode(errors="backslashreplace"))
        if len(self._output) > frames.MAX_OUTPUT_BYTES:
            output += "\n[output cut]"
        return result._replace(output=output, skipped_statements=self._skipped_statements)

    def _get_max_body_bytes(self, kind: bytes) -> int:
        """Return the size limit for the next frame of `kind`, which is 0 if no such frame is allowed."""
        if kind in (frames.VALUE, frames.PARTIAL_TRACE):
            return _VALUE_PREFIX_BYTES + self._max_result_bytes
        if kind == frames.OUTPUT:
            return frames.MAX_OUTPUT_BYTES + 1 - len(self._output)  # The extra byte signals truncation.
        if kind == frames.SKIP and len(self._skipped_statements) >= frames.MAX_SKIPS:
            return 0
        return frames.MAX_ERROR_BYTES if kind in _SHORT_FRAME_KINDS else 0

    def _handle_frame(self, kind: bytes, body: bytes) -> ExecutionResult | None:
        """Return the result for a VALUE or ERROR frame. Store the `body` of any other `kind` and return None."""
        if kind == frames.VALUE:
            modified_mask, step_count = frames.VALUE_PREFIX.unpack_from(body)
            packed_value = body[_VALUE_PREFIX_BYTES:]
            return ExecutionResult("returned", unpack_value(packed_value), packed_value, "", modified_mask, step_count)
        if kind == frames.ERROR:
            result = parse_error(body)
            if self._partial_trace:
                result = result._replace(value=unpack_value(self._partial_trace), packed_value=self._partial_trace)
            return result

        if kind == frames.OUTPUT:
            self._output += body
        elif kind == frames.PARTIAL_TRACE:
            self._partial_trace = body
        elif kind == frames.STEP_COUNT:
            (self._step_count,) = frames.COUNT.unpack(body)
        elif kind == frames.INTERPRETER_TIME:
            self.interpreter_seconds += body[0] / 1000
        elif kind == frames.LOOP:
            self._loop_frames = parse_loop_frames(body)
        elif kind == frames.STATEMENT:
            self.last_statement = frames.LOCATION.unpack(body)
        else:
            self._skipped_statements += (_parse_statement_skip(body),)
        return None


def parse_loop_frames(body: bytes) -> tuple[StackFrame, ...]:
    """Return the location in the `body` of a LOOP frame as a stack of one frame, or of none if it names no loop."""
    return _parse_stack_frames([body.decode(errors="replace")])


def _parse_statement_skip(body: bytes) -> StatementSkip:
    file_index, line = frames.LOCATION.unpack_from(body)
    reason = strip_memory_addresses(body[frames.LOCATION.size :].decode(errors="replace"))
    return StatementSkip(file_index, line, truncate_text(escape_to_one_line(reason), _MAX_SKIP_REASON_LENGTH))


def parse_error(body: bytes) -> ExecutionResult:
    exception_name, _, details = body.decode(errors="replace").partition("\0")
    message, *locations = details.split("\0")
    return ExecutionResult(
        _STATUS_BY_EXCEPTION.get(exception_name, "raised"),
        exception=escape_to_one_line(exception_name[:_MAX_EXCEPTION_NAME_LENGTH]),
        message=truncate_text(escape_unprintable(strip_memory_addresses(message)), _MAX_MESSAGE_LENGTH),
        frames=_parse_stack_frames(locations[:_MAX_STACK_FRAMES]),
    )


def _parse_stack_frames(locations: list[str]) -> tuple[StackFrame, ...]:
    """Parse each "file:line:function" in `locations`, and ignore malformed ones."""
    stack_frames = []
    for location in locations:
        if match := re.fullmatch(r"(-1|[0-9]{1,9}):([0-9]{1,9}):(.{0,60})", location):
            file_index, line, function = match.groups()
            stack_frames.append(StackFrame(int(file_index), int(line), escape_to_one_line(function)))
    return tuple(stack_frames)
