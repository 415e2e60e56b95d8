"""Controls a zygote and its children from grader's own process. zygote.py is the other end."""

import _socket
import marshal
import math
import os
import resource
import select
import signal
import time
from contextlib import suppress
from pathlib import Path

from grader.sandbox.linux.control_messages import (
    CLONE,
    DEFERRED_IMPORT_EXIT_CODE,
    INTEGER,
    KILL_AND_REPORT,
    REPLACE_CHILD,
    REQUEST,
    TUNE,
)
from grader.sandbox.linux.launch import ZygoteProcess
from grader.sandbox.protocol import ExitStatus, Program
from grader.utils.errors import SandboxError

_ZYGOTE_EXITED_MESSAGE = "The sandbox's zygote process has exited."
_MAX_STARTUP_REPORT_BYTES = 2**20
_RECEIVE_BYTES = 2**16

# Indices into the result of `ChildProcess._read_proc_stat`.
_STATE_FIELD = 0
_FLAGS_FIELD = 6
_PF_EXITING = 4  # The bit in the flags field that is set once a process has begun to exit.


class ZygoteClient:
    """Waits for the zygote `process` to start, and then asks it to fork and kill children."""

    def __init__(self, process: Zygote) -> None:
        self._process = process
        self.is_closed = False
        self.needs_deferred_packages = False  # Set once a child has tried to import one.
        self._spare_child: ChildProcess | None = None
        # On a single core, forking a child in advance gains nothing, and the CPU caches go cold while it waits.
        self._has_multiple_cores = len(os.sched_getaffinity(0)) > 1
        try:
            self._fork_spare_child()  # Queued first, so that the zygote forks as soon as it has started.
            startup_report = marshal.loads(self._receive_reply(_MAX_STARTUP_REPORT_BYTES))
            if "error" in startup_report:
                raise SandboxError(startup_report["error"])
            self.readable_paths: list[str] | None = startup_report["readable_paths"]  # None without Landlock.
            self.versions: dict[str, str] = startup_report["versions"]
            self.deferred_packages: list[str] = startup_report["deferred_packages"]
            self._base_memory_bytes: int = startup_report["memory_bytes"]
            self._readable_prefixes = tuple(os.path.join(path, "") for path in self.readable_paths or ())
            self._get_confined_spare()
        except SandboxError as error:
            self.close()
            raise SandboxError(
                f"The linux sandbox did not start ({str(error).rstrip('.')}). "
                "It needs a kernel with seccomp, libseccomp2, and the packages that the problem permits."
            ) from None

    def assert_unreadable(self, path: Path) -> None:
        """Raise SandboxError if a child of this zygote could read `path`."""
        if os.path.join(os.path.realpath(path), "").startswith(self._readable_prefixes):
            raise SandboxError(f"{path} is inside a library directory, where solutions could read it. Move it.")

    def acquire_child(self, program: Program) -> ChildProcess:
        """Return a confined child whose resource limits are those of `program`."""
        try:
            child = self._get_confined_spare()
            self._spare_child = None
            if self._has_multiple_cores:
                self._fork_spare_child()
            _lower_resource_limit(child.pid, resource.RLIMIT_AS, self._base_memory_bytes + program.memory_mb * 2**20)
            # The session times each call. This limit only matters if grader's own process is suspended.
            _lower_resource_limit(child.pid, resource.RLIMIT_CPU, math.ceil(100 * program.cpu_seconds))
        except (OSError, SandboxError) as error:
            self.close()
            raise SandboxError(f"The linux sandbox failed: {error}") from None
        return child

    def kill_and_get_status(self, pid: int) -> int:
        """Kill the child `pid`, and return its wait status."""
        _send_request(self._process, KILL_AND_REPORT, pid)
        (wait_status,) = INTEGER.unpack(self._receive_reply(INTEGER.size))
        return int(wait_status)

    def kill_child(self, pid: int) -> None:
        """Kill the child `pid` without waiting. If there is no spare child, the same request forks one."""
        if self._spare_child:
            _send_request(self._process, REPLACE_CHILD, pid)
        elif not self.is_closed:
            self._fork_spare_child(pid_to_kill=pid)

    def close(self) -> None:
        """Make the zygote kill its children and exit, and wait until it has."""
        if self.is_closed:
            return
        self.is_closed = True
        if self._spare_child:
            self._spare_child.channel.close()
        stop_zygote(self._process)

    def _get_confined_spare(self) -> ChildProcess:
        """Return the spare child, forked now if there is none, once it is confined."""
        child = self._spare_child or self._fork_spare_child()
        child.wait_until_confined()
        return child

    def _fork_spare_child(self, pid_to_kill: int = 0) -> ChildProcess:
        """Ask the zygote to fork a new spare child, after it kills `pid_to_kill` if that is not 0."""
        self._spare_child = ChildProcess(self, _request_fork(self._process, REPLACE_CHILD, pid_to_kill))
        return self._spare_child

    def _receive_reply(self, max_bytes: int) -> bytes:
        """Return the zygote's next message. If it has exited, close this client and raise SandboxError."""
        # If the zygote exits with a request unread, one read fails before its last message can be read.
        for _ in range(2):
            with suppress(OSError):
                if reply := self._process.control.recv(max_bytes):
                    return reply
        self.close()
        raise SandboxError(_ZYGOTE_EXITED_MESSAGE)


class ZygoteClone:
    """A fork of the zygote `template`, for this process alone. It shares the imports and the tuning of `template`."""

    pid = 0  # Only `template` can wait for it.

    def __init__(self, template: ZygoteProcess) -> None:
        self.control = _request_fork(template, CLONE, os.getpid(), _socket.SOCK_SEQPACKET)


type Zygote = ZygoteProcess | ZygoteClone


def request_tuning(zygote: Zygote) -> None:
    """Have `zygote` tune its memory as soon as it has started, and not only once it is busy."""
    _send_request(zygote, TUNE, 0)


def stop_zygote(zygote: Zygote) -> None:
    """Make `zygote` kill its children and exit. Unless it is a clone, wait until it and its clones have."""
    with suppress(OSError):  # Unlike `close`, this works even if a fork of this process holds a duplicate.
        zygote.control.shutdown(_socket.SHUT_RDWR)
    zygote.control.close()
    if zygote.pid:
        with suppress(ChildProcessError):
            os.waitpid(zygote.pid, 0)


def _request_fork(zygote: Zygote, kind: bytes, pid: int, socket_type: int = _socket.SOCK_STREAM) -> _socket.socket:
    """Send a request of `kind` with one end of a new socket pair for the forked process, and return the other end."""
    local_end, remote_end = _socket.socketpair(_socket.AF_UNIX, socket_type)
    _send_request(zygote, kind, pid, (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, INTEGER.pack(remote_end.fileno())))
    remote_end.close()
    return local_end


def _send_request(zygote: Zygote, kind: bytes, pid: int, *ancillary_data: tuple[int, int, bytes]) -> None:
    with suppress(OSError):  # If the zygote has died, the next read reports it.
        zygote.control.sendmsg([REQUEST.pack(kind, pid)], ancillary_data, _socket.MSG_NOSIGNAL)


def _lower_resource_limit(pid: int, limit_type: int, value: int) -> None:
    """Set the soft and hard `limit_type` of `pid` to `value`, or to this process's hard limit if that is lower."""
    _, hard_limit = resource.getrlimit(limit_type)
    if hard_limit != resource.RLIM_INFINITY:
        value = min(value, hard_limit)
    resource.prlimit(pid, limit_type, (value, value))


class ChildProcess:
    """Implements `SandboxProcess` for the child of `zygote` that holds the other end of `channel`."""

    def __init__(self, zygote: ZygoteClient, channel: _socket.socket) -> None:
        self.zygote = zygote
        self.channel = channel
        self.pid = 0  # 0 until the child is confined, and again once it is killed.
        self.data_directory = ""
        self._pending_bytes = memoryview(b"")
        self._poll = select.poll()
        self._poll.register(channel, select.POLLIN)

    def wait_until_confined(self) -> None:
        """Wait for the child's pid, which it sends once it is confined and before it receives any source."""
        if not self.pid:
            handshake = self.channel.recv(INTEGER.size)
            if len(handshake) != INTEGER.size:
                raise SandboxError("a child process could not confine itself")
            (self.pid,) = INTEGER.unpack(handshake)
        if self._poll.poll(0):  # The child died while idle, so its pid may have been reused.
            raise SandboxError(_ZYGOTE_EXITED_MESSAGE)

    def send(self, data: bytes) -> None:
        if self._pending_bytes:
            data = bytes(self._pending_bytes) + data
        self._pending_bytes = memoryview(data)
        self._send_pending_bytes()

    def receive(self, timeout_seconds: float) -> bytes | None:
        events = self._poll.poll(timeout_seconds * 1000)
        if self._pending_bytes:
            self._send_pending_bytes()
        event_mask = events[0][1] if events else 0
        if event_mask in (0, select.POLLOUT):
            return None
        try:
            return self.channel.recv(_RECEIVE_BYTES)
        except OSError:
            return b""

    def get_cpu_seconds(self) -> float:
        clock_id = ~self.pid << 3 | 2  # The value that clock_getcpuclockid(3) returns.
        try:
            return time.clock_gettime(clock_id)
        except OSError:
            self.zygote.close()  # The pid can only have been freed by the zygote's death.
            raise SandboxError(_ZYGOTE_EXITED_MESSAGE) from None

    def is_asleep(self) -> bool:
        stat_fields = self._read_proc_stat()
        return not stat_fields or stat_fields[_STATE_FIELD] == b"S"

    def get_exit_status(self) -> ExitStatus:
        stat_fields = self._read_proc_stat()
        pid, self.pid = self.pid, 0
        exit_code = os.waitstatus_to_exitcode(self.zygote.kill_and_get_status(pid))
        if exit_code == DEFERRED_IMPORT_EXIT_CODE and self.zygote.deferred_packages:
            self.zygote.needs_deferred_packages = True
            return ExitStatus("imported a package that was not loaded", needs_restart=True)
        if exit_code >= 0:
            return ExitStatus(f"ended the whole process, with exit status {exit_code}")
        signal_number = -exit_code
        if signal_number == signal.SIGKILL and stat_fields and not int(stat_fields[_FLAGS_FIELD]) & _PF_EXITING:
            return ExitStatus("closed the grader's own channel")  # It was still running when the zygote killed it.
        return ExitStatus(
            f"crashed the process ({signal.strsignal(signal_number)})",
            is_killed_externally=signal_number in (signal.SIGKILL, signal.SIGTERM),
        )

    def close(self) -> None:
        if self.pid:
            self.zygote.kill_child(self.pid)
            self.pid = 0
        self.channel.close()

    def _send_pending_bytes(self) -> None:
        """Send as many pending bytes as the channel accepts without blocking, and poll for room if some remain."""
        try:
            sent_count = self.channel.send(self._pending_bytes, _socket.MSG_DONTWAIT | _socket.MSG_NOSIGNAL)
        except BlockingIOError:
            sent_count = 0
        except OSError:
            sent_count = len(self._pending_bytes)  # The child has died, which `receive` reports.
        self._pending_bytes = self._pending_bytes[sent_count:]
        self._poll.modify(self.channel, select.POLLIN | (select.POLLOUT if self._pending_bytes else 0))

    def _read_proc_stat(self) -> list[bytes]:
        """Return the fields of proc_pid_stat(5) from the state onwards, or an empty list if they cannot be read."""
        try:
            return Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b") ")[2].split()
        except OSError:
            return []
