"""Ends a call in the caller's own thread when it exceeds its time or memory limit.

A background thread measures the call. At a limit it enables `sys.monitoring`, whose callback raises in the calling
thread at every loop iteration, so `except:` cannot resume the loop. That needs no signal, and so works in any thread
and on any system. It cannot end a single call into C, such as a long `time.sleep`.
"""

import sys
import threading
import time
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from types import CodeType, FrameType
from typing import Literal, NamedTuple, Self

import psutil

from grader.notebook.live.libraries import GRADER_DIRECTORY, IMPORTLIB_FILENAME
from grader.sandbox.emulated_process import EmulatedProcess
from grader.utils.monitoring import acquire_monitoring_tool

_POLL_INTERVAL_SECONDS = 0.05
_MAX_ASLEEP_CPU_FRACTION = 0.05  # An interval in which the process uses less counts as sleep.
_LIBRARY_GRACE_SECONDS = 1.0  # A library's own loop is interrupted only after this, since it may be cleaning up.


class LimitExceeded(BaseException):
    """Unwinds a call that exceeded `limit`."""

    def __init__(self, limit: Literal["time", "memory"]) -> None:
        super().__init__(limit)
        self.limit = limit


class Limits(NamedTuple):
    """As in a sandbox, CPU time and sleep time are limited separately, and neither includes imports."""

    seconds: float
    memory_mb: int
    filenames: Container[str]  # Of the code that may be interrupted anywhere.
    test_seconds: float | None = None  # A separate limit, for the time spent outside calls into `filenames`.
    test_filenames: Container[str] = ()


@dataclass
class _TimeAccount:
    max_seconds: float
    cpu_seconds: float = 0.0
    sleep_seconds: float = 0.0


@dataclass
class _GuardedCall:
    limits: Limits
    solution_time: _TimeAccount
    test_time: _TimeAccount | None
    initial_resident_bytes: int = 0
    error: LimitExceeded | None = None
    last_raise_time: float = 0.0
    has_ended: bool = False


class Watchdog:
    """Guards the calls of the thread that creates it, one at a time."""

    def __init__(self) -> None:
        self._thread_id = threading.get_ident()
        self._call: _GuardedCall | None = None
        self._tool_id: int | None = None
        self._lock = threading.Lock()
        self._is_stopped = threading.Event()
        self._thread = threading.Thread(target=self._poll_calls, name="grader watchdog", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped.set()
        self._thread.join()
        self._disable_monitoring()

    def start_call(self, limits: Limits) -> None:
        test_time = None if limits.test_seconds is None else _TimeAccount(limits.test_seconds)
        self._call = _GuardedCall(limits, _TimeAccount(limits.seconds), test_time)

    def end_call(self) -> LimitExceeded | None:
        """Return the call's error, if it exceeded a limit. The call may have caught that, or been inside C code."""
        call = self._call
        if call is None or call.has_ended:
            return None
        call.has_ended = True
        self._disable_monitoring()
        return call.error

    def _poll_calls(self) -> None:
        wall_time, cpu_time = time.monotonic(), _get_other_threads_cpu_time()
        while not self._is_stopped.wait(_POLL_INTERVAL_SECONDS):
            previous_wall_time, previous_cpu_time = wall_time, cpu_time
            wall_time, cpu_time = time.monotonic(), _get_other_threads_cpu_time()
            call = self._call
            if call and not call.has_ended and not call.error:
                self._measure_call(call, wall_time - previous_wall_time, cpu_time - previous_cpu_time)

    def _measure_call(self, call: _GuardedCall, wall_seconds: float, cpu_seconds: float) -> None:
        """Charge one polling interval to `call`, and start to interrupt it if it has exceeded a limit."""
        resident_bytes = psutil.Process().memory_info().rss
        filenames = list(_iter_guarded_filenames(sys._current_frames().get(self._thread_id)))
        library_filenames = list(takewhile(lambda filename: filename not in call.limits.filenames, filenames))
        # The first interval began before the call did.
        if not call.initial_resident_bytes or _is_importing(library_filenames, call.limits):
            call.initial_resident_bytes = resident_bytes
            return
        is_in_solution = len(library_filenames) < len(filenames)
        account = call.solution_time if is_in_solution else call.test_time or call.solution_time
        account.cpu_seconds += min(cpu_seconds, wall_seconds)  # A library may compute on every core.
        if cpu_seconds < _MAX_ASLEEP_CPU_FRACTION * wall_seconds:
            account.sleep_seconds += _POLL_INTERVAL_SECONDS
        if resident_bytes - call.initial_resident_bytes > call.limits.memory_mb * 2**20:
            self._enable_monitoring(call, LimitExceeded("memory"))
        elif max(account.cpu_seconds, account.sleep_seconds) > account.max_seconds:
            self._enable_monitoring(call, LimitExceeded("time"))

    def _enable_monitoring(self, call: _GuardedCall, error: LimitExceeded) -> None:
        monitoring, events = sys.monitoring, sys.monitoring.events
        with self._lock:
            if call.has_ended:
                return
            call.error, call.last_raise_time = error, time.monotonic()
            self._tool_id = acquire_monitoring_tool()
            monitoring.register_callback(self._tool_id, events.JUMP, self._handle_event)
            monitoring.register_callback(self._tool_id, events.PY_START, self._handle_event)
            monitoring.set_events(self._tool_id, events.JUMP | events.PY_START)

    def _disable_monitoring(self) -> None:
        with self._lock:
            if self._tool_id is not None:
                sys.monitoring.free_tool_id(self._tool_id)
            self._tool_id = None

    def _handle_event(self, code: CodeType, offset: int, jump_target: int | None = None) -> None:
        """Raise at the start of a function or, if there is a `jump_target`, at the end of a loop's iteration."""
        call = self._call
        if not (call and call.error) or call.has_ended or threading.get_ident() != self._thread_id:
            return
        if jump_target is not None and jump_target > offset:
            return
        filename, is_loop = code.co_filename, jump_target is not None
        is_overdue = time.monotonic() > call.last_raise_time + _LIBRARY_GRACE_SECONDS
        may_end_loop = filename in call.limits.test_filenames or (
            is_overdue and not filename.startswith(GRADER_DIRECTORY)
        )
        if filename in call.limits.filenames or (is_loop and may_end_loop):
            call.last_raise_time = time.monotonic()
            raise call.error.with_traceback(None)


def _get_other_threads_cpu_time() -> float:
    """Python cannot read the CPU time of one other thread on every system."""
    return time.process_time() - time.thread_time()


def _iter_guarded_filenames(frame: FrameType | None) -> Iterator[str]:
    """Yield the files on the stack of `frame`, innermost first, without those of the code that called the check."""
    while frame and frame.f_globals.get("__name__") != EmulatedProcess.__module__:
        yield frame.f_code.co_filename
        frame = frame.f_back


def _is_importing(library_filenames: Iterable[str], limits: Limits) -> bool:
    """Whether the innermost frames, which run `library_filenames`, are importing a module other than a test."""
    return IMPORTLIB_FILENAME in takewhile(lambda filename: filename not in limits.test_filenames, library_filenames)
