"""A zygote's children, on one core and on several."""

import os
from contextlib import closing

import psutil
import pytest

from grader.models.source import Source
from grader.models.values import to_json
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.selection import open_sandbox
from grader.sandbox.session import SandboxSession
from tests.sandbox.kernels import linux_only

pytestmark = [linux_only, pytest.mark.usefixtures("spawned_zygotes")]


def open_linux_sandbox():
    return closing(open_sandbox("linux"))


def open_session(sandbox, source, memory_mb=64):
    return SandboxSession(sandbox, Program(Source(source), ("f",), ("numpy",), 10, memory_mb, 1000))


def call_solution(session, *arguments):
    """Return the value, or else the status, of a call with each of `arguments`."""
    results = session.run_calls([pack_call([arg]) for arg in arguments])
    return [to_json(result.value) if result.status == "returned" else result.status for result in results]


def test_memory_limit_is_enforced_and_freed_memory_is_reusable():
    source = """
import numpy as np
def f(how):
    if how == "too many objects":
        return len([n + 0.5 for n in range(2_500_000)])
    if how == "objects":
        return sum(len([n + 0.5 for n in range(100_000)]) for _ in range(50))
    return len([np.empty(2**20, "u1") for _ in range(how)])  # Free-threaded Python would round a bytearray up.
"""
    with open_linux_sandbox() as sandbox, open_session(sandbox, source) as session:
        # Free space in the heap, which is aligned to huge pages, adds up to 4 MB to the limit of 64.
        assert call_solution(session, 62, 69, "objects", "too many objects") == [62, "memory", 5_000_000, "memory"]


@pytest.fixture(params=["one core", "all cores"])
def sandbox(request):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)] if request.param == "one core" else cores)
    try:
        with open_linux_sandbox() as linux_sandbox:
            yield linux_sandbox
    finally:
        os.sched_setaffinity(0, cores)


def test_concurrent_solutions_are_independent(sandbox):
    source = "import os\nseen = []\ndef f(x):\n    seen.append(x or os._exit(0))\n    return seen"
    with open_session(sandbox, source) as first, open_session(sandbox, source) as second:
        assert call_solution(first, 1) + call_solution(second, 2) + call_solution(first, 3) == [[1], [2], [1, 3]]
        assert call_solution(second, 0, 4) == ["crashed", [4]]


def test_dead_spare_child_is_replaced(sandbox):
    zygote = psutil.Process(sandbox._default_zygote._process.pid)
    (spare,) = zygote.children()
    spare.kill()
    while spare.status() != psutil.STATUS_ZOMBIE:
        os.sched_yield()
    with open_session(sandbox, "def f(x): return x") as session:
        assert call_solution(session, 7) == [7]


def test_clones_are_confined_share_the_tuning_and_exit_independently(tmp_path):
    from grader.sandbox.linux.launch import ZygoteProcess
    from grader.sandbox.linux.zygote_client import ZygoteClone, request_tuning, stop_zygote

    source = """
import os, sys, numpy
def f(path):
    open_descriptors = [fd for fd in range(64) if is_possible(os.fstat, fd)]
    return sys._is_immortal(numpy.mean), open_descriptors, is_possible(os.listdir, path), len(os.sched_getaffinity(0))
def is_possible(function, argument):
    try:
        return function(argument) is not None
    except OSError:
        return False
"""
    template, cores = ZygoteProcess(), os.sched_getaffinity(0)
    request_tuning(template)
    os.sched_setaffinity(0, [min(cores)])
    try:
        sandboxes = [open_sandbox("linux", ZygoteClone(template)) for _ in range(2)]
    finally:
        os.sched_setaffinity(0, cores)
    clones = psutil.Process(template.pid).children()
    for sandbox in sandboxes:
        with closing(sandbox), open_session(sandbox, source) as session:
            assert call_solution(session, str(tmp_path)) == [[True, [0, 1, 2, 3], False, 1]]
    stop_zygote(template)
    assert [clone.is_running() for clone in clones] == [False, False]
