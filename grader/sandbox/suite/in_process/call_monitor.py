"""Logs the calls that a test makes of the learner's functions, as the bridge does in a sandbox.

It uses `sys.monitoring`, and not wrappers, so that it cannot change a verdict.
"""

import inspect
import sys
import threading
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Any, Self

from grader.models.codec import pack_value
from grader.sandbox.suite.call_log import MAX_RESULT_BYTES, format_call
from grader.sandbox.suite.memory_files import get_relative_path
from grader.sandbox.suite.recording import LoggedCall
from grader.utils.monitoring import acquire_monitoring_tool

_MAX_EVENTS_PER_TEST = 500  # After these, the learner's functions run at full speed.
_RESUMABLE_FLAGS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class CallMonitor:
    def __init__(self, functions: Iterable[FunctionType], learner_filenames: Container[str]) -> None:
        self.calls: list[LoggedCall] = []  # Those of the current test that the reference also received.
        self.last_call = ""
        self._functions = {function.__code__: function for function in functions}
        self._learner_filenames = learner_filenames
        self._thread_id = threading.get_ident()
        self._expected_texts: deque[str] = deque()
        self._outermost_frame: FrameType | None = None
        self._event_count = 0

    def __enter__(self) -> Self:
        self._tool_id = acquire_monitoring_tool()
        sys.monitoring.register_callback(self._tool_id, sys.monitoring.events.PY_START, self._handle_start)
        sys.monitoring.register_callback(self._tool_id, sys.monitoring.events.PY_RETURN, self._handle_return)
        return self

    def __exit__(self, *_: object) -> None:
        self._set_events(0)
        sys.monitoring.free_tool_id(self._tool_id)

    def start_test(self, reference_calls: Iterable[LoggedCall]) -> None:
        """`reference_calls` are those of the reference's run. They determine how an argument is shown."""
        self.calls, self.last_call, self._event_count = [], "", 0
        self._expected_texts = deque(call.text for call in reference_calls)
        self._set_events(sys.monitoring.events.PY_START | sys.monitoring.events.PY_RETURN)

    def _set_events(self, events: int) -> None:
        for code in self._functions:
            sys.monitoring.set_local_events(self._tool_id, code, events)

    def _handle_start(self, code: CodeType, _: int) -> None:
        frame = sys._getframe(1)
        self._event_count += 1
        if self._event_count > _MAX_EVENTS_PER_TEST:
            self.last_call = ""  # A later call may be the one that fails.
            self._set_events(0)
        elif threading.get_ident() == self._thread_id and self._is_called_by_test(frame):
            with suppress(Exception):
                texts = list(_iter_call_texts(self._functions[code], dict(frame.f_locals)))
                self.last_call = next((text for text in texts if text in self._expected_texts), texts[0])
                self._outermost_frame = frame

    def _handle_return(self, code: CodeType, _: int, result: object) -> None:
        if sys._getframe(1) is not self._outermost_frame:
            return
        self._outermost_frame = None
        if self._expected_texts and self.last_call == self._expected_texts[0]:
            with suppress(Exception):
                self.calls.append(LoggedCall(self._expected_texts.popleft(), pack_value(result, MAX_RESULT_BYTES)))

    def _is_called_by_test(self, frame: FrameType) -> bool:
        code = frame.f_code
        if code.co_flags & _RESUMABLE_FLAGS or (code.co_name.startswith("__") and code.co_name != "__init__"):
            return False
        caller = frame.f_back
        while caller and caller.f_code.co_filename not in self._learner_filenames:
            if get_relative_path(caller.f_code.co_filename) or caller.f_code.co_filename.startswith("<doctest "):
                return True
            caller = caller.f_back
        return False


def _iter_call_texts(function: FunctionType, arguments: dict[str, Any]) -> Iterator[str]:
    """Yield the ways in which a test could have passed `arguments`, since a frame does not record that."""
    parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())
    label = function.__name__
    if parameters and parameters[0].name == "self":
        class_name = type(arguments[parameters.pop(0).name]).__name__
        label = class_name if label == "__init__" else f"<{class_name}>.{label}"
    positional = [entry for entry in parameters if entry.kind in (entry.POSITIONAL_ONLY, entry.POSITIONAL_OR_KEYWORD)]
    named = positional + [entry for entry in parameters if entry.kind == entry.KEYWORD_ONLY]
    extra_values = [*arguments[entry.name] for entry in parameters if entry.kind == entry.VAR_POSITIONAL]
    extra_keywords = [*arguments[entry.name].items() for entry in parameters if entry.kind == entry.VAR_KEYWORD]
    for count in range(len(positional), len(positional) - 1 if extra_values else -1, -1):
        values = [arguments[entry.name] for entry in positional[:count]]
        keywords = [
            (entry.name, arguments[entry.name]) for entry in named[count:] if arguments[entry.name] is not entry.default
        ]
        yield format_call(label, (*values, *extra_values), (*keywords, *extra_keywords))
