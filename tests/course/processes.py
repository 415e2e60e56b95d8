"""Waits for the processes of a grading run to start and to exit."""

import time

import psutil

TIMEOUT_SECONDS = 90


def wait_until(condition):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def wait_for_descendants(pid, min_count):
    def list_descendants():
        descendants = psutil.Process(pid).children(recursive=True)
        return descendants if len(descendants) >= min_count else None

    return wait_until(list_descendants)


def wait_for_exit(processes):
    wait_until(lambda: not any(map(_is_alive, processes)))


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
