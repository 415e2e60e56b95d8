"""Runs inside Pyodide: replaces its event loop, which cannot block, so that `asyncio.run` works as on Linux."""

import asyncio
import time
from typing import Any

_IDLE_SLEEP_SECONDS = 1.0


class _SleepingSelector:
    def select(self, timeout: float | None) -> list[Any]:
        """No file can become ready, so this only waits for the next timer."""
        time.sleep(_IDLE_SLEEP_SECONDS if timeout is None else timeout)
        return []


class _BlockingEventLoop(asyncio.BaseEventLoop):
    """Has tasks and timers, but no sockets, threads or subprocesses. The Linux sandbox allows none of those."""

    _selector = _SleepingSelector()

    def _process_events(self, events: list[Any]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


def install_blocking_event_loop() -> None:
    events = vars(asyncio.events)
    policy = events["_BaseDefaultEventLoopPolicy"]()
    policy._loop_factory = _BlockingEventLoop
    events["_set_event_loop_policy"](policy)
    events["_set_running_loop"](None)  # Pyodide's own loop claims to be running at all times.
    asyncio.run = asyncio.runners.run
