"""Counts and limits the steps of a repair candidate. A step is the start of a function or a line, or a jump.

It uses `sys.monitoring` on the watched code objects alone. Each call of `sys.settrace` would make Python instrument the
guest's own functions again, which takes three times as long as a short case.
"""

import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, FrameType

from grader.sandbox import frames
from grader.sandbox.guest.errors import UnusableSolutionError
from grader.utils.monitoring import acquire_monitoring_tool

_STEPS_PER_SIZE_CHECK = 16
_MAX_INTEGER_BYTES = 2**12
_MAX_SEQUENCE_BYTES = 2**21
_MAX_SEQUENCE_BYTES_PER_STEP = 128

_EVENTS = sys.monitoring.events
_get_tool_id = cache(acquire_monitoring_tool)  # One for the interpreter, in which searches never overlap.


def watch_code(code: CodeType) -> None:
    """Makes `StepCounter` count the steps of `code`, and of the functions and classes that it defines."""
    sys.monitoring.set_local_events(_get_tool_id(), code, _EVENTS.PY_START | _EVENTS.LINE | _EVENTS.JUMP)
    for constant in code.co_consts:
        if type(constant) is CodeType:
            watch_code(constant)


class StepCounter:
    """Accumulates the `step_count` and the `executed_lines` of its runs."""

    def __init__(self) -> None:
        self.step_count = 0
        self.executed_lines: set[int] = set()

    def run_with_limit[Result](self, function: Callable[[], Result], step_limit: int) -> Result:
        """Calls `function`, and raises once the watched code has taken more than `step_limit` steps."""
        step_count, executed_lines = 0, self.executed_lines

        def count_step(code: CodeType, line: int, jump_target: int | None = None) -> None:
            """Handles a LINE event, or a JUMP event, whose second argument is an offset and not a `line`."""
            nonlocal step_count
            step_count += 1
            if jump_target is None:
                executed_lines.add(line)
            if step_count > step_limit or (
                not step_count % _STEPS_PER_SIZE_CHECK and _has_oversized_local(_find_frame(code), step_limit)
            ):
                step_count = max(step_count, step_limit + 1)
                raise UnusableSolutionError(frames.OUT_OF_STEPS, "")

        def count_call(code: CodeType, offset: int) -> None:
            count_step(code, code.co_firstlineno)  # A function on one line has no LINE event.

        _register_callbacks(count_step, count_call)
        try:
            result = function()
        finally:
            _register_callbacks(None, None)
            self.step_count += step_count
        if step_count > step_limit:  # The solution caught the exception.
            raise UnusableSolutionError(frames.OUT_OF_STEPS, "")
        return result


def _register_callbacks(on_step: Callable[..., None] | None, on_call: Callable[..., None] | None) -> None:
    for event, callback in ((_EVENTS.LINE, on_step), (_EVENTS.JUMP, on_step), (_EVENTS.PY_START, on_call)):
        sys.monitoring.register_callback(_get_tool_id(), event, callback)


def _find_frame(code: CodeType) -> FrameType:
    """Returns the innermost frame that is running `code`."""
    frame = sys._getframe(2)
    while frame.f_code is not code and frame.f_back:
        frame = frame.f_back
    return frame


def _has_oversized_local(frame: FrameType, step_limit: int) -> bool:
    """Whether a local of `frame` is too large. One that doubles in a loop exhausts time and memory in few steps."""
    max_sequence_bytes = min(_MAX_SEQUENCE_BYTES, _MAX_SEQUENCE_BYTES_PER_STEP * step_limit)
    return any(
        value.__sizeof__() > (_MAX_INTEGER_BYTES if type(value) is int else max_sequence_bytes)
        for value in frame.f_locals.values()
        if type(value) in (int, list, tuple, str)
    )
