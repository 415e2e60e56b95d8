"""The zygote: a confined process that has imported the permitted packages, and only forks and kills copies of itself.

No problem, answer or solution passes through it, because a child would inherit them in freed memory.
"""

import _socket
import gc
import io
import marshal
import os
import sys
from contextlib import suppress
from itertools import count
from typing import NoReturn

import numpy

from grader.sandbox import frames
from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.linux import confine, control_messages
from grader.sandbox.linux.control_messages import INTEGER, REQUEST
from grader.sandbox.linux.fork_tuning import FORKS_BEFORE_TUNING, tune_memory_for_forking
from grader.sandbox.linux.launch import SIGKILL
from grader.sandbox.linux.packages import import_packages
from grader.sandbox.linux.stdlib_patches import patch_standard_library
lazy from grader.sandbox.suite.preloading import preload_test_runner

_WARM_UP_SOURCE = """
import numpy as np
def f(xs):
    out = np.zeros(len(xs))
    for t in reversed(range(len(xs))):
        out[t] = xs[t] + 0.5 * out[t - 1]
    return np.round(out @ np.eye(len(xs)), 4) if len(xs) % 2 else out.tolist()
"""


class ZygoteServer:
    """The server for a `ZygoteClient`."""

    def __init__(self, packages: list[str], data_root: str) -> None:
        """Import `packages` and confine this process. The directory `data_root` remains readable."""
        dependency_finder = import_packages(packages)
        patch_standard_library()
        sys.argv[:] = ["solution.py"]
        _warm_up_runner()
        if "pytest" in packages:
            preload_test_runner()

        # The memory size is read after confinement, which may import more. So the file is opened first, as
        # descriptor 0, which confinement leaves open.
        statm_fd = os.open("/proc/self/statm", os.O_RDONLY)
        os.dup2(statm_fd, 0)
        os.close(statm_fd)
        self._filter, readable_paths = confine.confine_zygote(dependency_finder, data_root)
        page_count = int(os.read(0, 64).split()[0])
        os.dup2(1, 0)  # Descriptor 0 is /dev/null again.

        self._startup_report = {
            "readable_paths": readable_paths,
            "deferred_packages": dependency_finder.deferred_packages,
            "memory_bytes": page_count * os.sysconf("SC_PAGE_SIZE"),
            "versions": {"python": sys.version.split()[0], "numpy": numpy.__version__},
        }
        self._runner = GuestRunner(_write_to_channel, is_sealed=readable_paths is None)
        self._reader = io.BufferedReader(io.FileIO(confine.CHANNEL_FD, closefd=False), 4096)
        self._pid = 0  # A clone has its own, so `serve` sets it.

    def serve(self, control: _socket.socket) -> NoReturn:
        """Report on `control` that this zygote has started, and handle the requests there until the client closes it.

        Then kill all children, wait until the clients of all clones have closed them, and exit.
        """
        gc.freeze()  # Otherwise a collection in a child would write to every page, and so copy it.
        gc.enable()
        self._pid = os.getpid()
        child_pids: set[int] = set()
        clone_pids = []
        fork_indices = count()
        try:
            control.send(marshal.dumps(self._startup_report))
            while True:
                request, ancillary_data, _, _ = control.recvmsg(REQUEST.size, _socket.CMSG_SPACE(INTEGER.size))
                kind, pid = REQUEST.unpack(request)  # This raises at end of file.
                socket_fd = INTEGER.unpack(ancillary_data[0][2])[0] if ancillary_data else 0
                if kind == control_messages.TUNE:
                    tune_memory_for_forking()
                elif kind == control_messages.CLONE:
                    clone_pids.append(self._fork_clone(control, socket_fd, pid))
                elif pid:
                    child_pids.remove(pid)
                    wait_status = _kill_and_wait(pid)
                    if kind == control_messages.KILL_AND_REPORT:
                        control.send(INTEGER.pack(wait_status))
                if kind == control_messages.REPLACE_CHILD and socket_fd:
                    if next(fork_indices) == FORKS_BEFORE_TUNING:
                        tune_memory_for_forking()
                    child_pid = os.fork()
                    if child_pid == 0:
                        self._run_child(socket_fd)
                    child_pids.add(child_pid)
                if socket_fd:
                    os.close(socket_fd)
        finally:
            for pid in child_pids:
                _kill_and_wait(pid)
            for pid in clone_pids:
                os.waitpid(pid, 0)
            os._exit(0)

    def _fork_clone(self, control: _socket.socket, clone_control_fd: int, client_pid: int) -> int:
        """Fork a zygote that serves `clone_control_fd` on the cores of the process `client_pid`, and return its pid."""
        if clone_pid := os.fork():
            return clone_pid
        try:
            os.dup2(clone_control_fd, control.fileno())
            os.close(clone_control_fd)
            with suppress(OSError):
                os.sched_setaffinity(0, os.sched_getaffinity(client_pid))
                os.sched_setscheduler(0, os.sched_getscheduler(client_pid), os.sched_param(0))
            self.serve(control)
        finally:
            os._exit(1)

    def _run_child(self, channel_fd: int) -> NoReturn:
        """Confine this newly forked child, send its pid on `channel_fd`, and serve requests until it is killed."""
        try:
            confine.confine_child(channel_fd, self._pid, self._filter)
            _write_to_channel(INTEGER.pack(os.getpid()))
            self._runner.serve(self._reader.read)
        finally:
            os._exit(1)


def _warm_up_runner() -> None:
    """Run a sample solution, so that children inherit BLAS buffers, lazy imports, symbols and specialized bytecode."""
    load_request = frames.LoadRequest(
        files=[("f.py", _WARM_UP_SOURCE, ())],
        learner_file_count=1,
        defines=("f",),
        packages=["numpy"],
        max_result_bytes=10_000,
    )
    calls = [frames.pack_call([[0.5] * size]) for size in (2, 3)]
    read_fd, write_fd = os.pipe()
    os.write(write_fd, b"".join([frames.pack_load(load_request), *calls * 3] * 10))
    os.close(write_fd)
    with open(read_fd, "rb") as requests:
        runner = GuestRunner(len)  # `len` discards the replies.
        runner.serve(requests.read)
        runner.importer.uninstall()


def _write_to_channel(data: bytes) -> None:
    while data:
        written_count = os.write(confine.CHANNEL_FD, data)
        data = data[written_count:]


def _kill_and_wait(pid: int) -> int:
    """Kill the child `pid`, and return its wait status."""
    os.kill(pid, SIGKILL)
    _, wait_status = os.waitpid(pid, 0)
    return wait_status
