"""One Deno process, monitored from outside. Threads read and write its pipes, because Windows cannot poll a pipe."""

import queue
import signal
import struct
import threading
import time
from contextlib import suppress

import psutil

from grader.sandbox.protocol import ExitStatus
from grader.sandbox.wasm import deno
from grader.sandbox.wasm.image import UINT32, load_image
from grader.sandbox.wasm.limitations import STACK_OVERFLOW
from grader.sandbox.wasm.reaper import OrphanReaper

# The reports of host.js. It wraps a solution's output in REPLY reports, so a solution cannot forge the other kinds.
_REPORT_HEADER = struct.Struct("<BI")  # The kind, and the length of the body.
_READY, _REPLY, _WAITING, _FINISHED = range(4)

_CRASH_STATUS = 134  # From host.js.
_STACK_OVERFLOW_STATUS = 135  # From python.js.
_SIGKILL = 9  # Windows has no `signal.SIGKILL`.

_START_TIMEOUT_SECONDS = 120
_FINISH_TIMEOUT_SECONDS = 10
_FINISH_CPU_SECONDS = 0.1
_FINISH_POLL_INTERVAL_SECONDS = 0.02
_ENGINE_OVERHEAD_BYTES = 128 * 2**20  # What V8 may use for compiled code and its heap, beyond the solution's limit.
_MAX_RETAINED_BYTES = 128 * 2**20  # How much earlier solutions may have grown a process that is reused.


class DenoProcess:
    """A process that runs host.js.

    For each solution, call `wait_for_realm`, `start_solution`, `send` and `receive`, and then `finish_solution`.
    """

    def __init__(self, reaper: OrphanReaper, packages: tuple[str, ...]) -> None:
        """Every realm of the process starts with `packages` imported."""
        self.packages = packages
        self.versions: dict[str, str] = {}
        self._reaper = reaper
        self._popen = deno.start_deno()
        reaper.register_process(self._popen.pid)
        self._psutil_process = psutil.Process(self._popen.pid)

        self._stdin_queue: queue.SimpleQueue[bytes | memoryview | None] = queue.SimpleQueue()  # None closes stdin.
        self._stdout_queue: queue.Queue[bytes] = queue.Queue(4)  # Bounded, so that excessive output blocks Deno.
        self._report_buffer = bytearray()

        self._is_realm_ready = False
        self._is_running_solution = False
        self._is_at_eof = False
        self._is_out_of_memory = False
        self._is_closed = False
        self._sent_message_count = 0
        self._waiting_report_count = 0
        self._initial_resident_bytes = 0
        self._max_resident_bytes = 0
        self._cpu_seconds = 0.0

        for target in (self._run_stdin_writer, self._run_stdout_reader):
            threading.Thread(target=target, daemon=True).start()
        try:
            self._stdin_queue.put(load_image(packages))  # This overlaps with Deno's start-up.
        except BaseException:
            self.close()
            raise

    def wait_for_realm(self) -> bool:
        """Wait for a new realm. Return False if none comes, or if the process has retained too much memory."""
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while not self._is_realm_ready:
            if time.monotonic() > deadline or self.receive(1) == b"":
                return False
        resident_bytes = self._get_resident_bytes()
        if not self._initial_resident_bytes:
            self._initial_resident_bytes = resident_bytes
        return 0 < resident_bytes <= self._initial_resident_bytes + _MAX_RETAINED_BYTES

    def kill_and_read_stderr(self) -> str:
        """Kill a process that failed to start, and return the beginning of its error output."""
        self._kill_and_wait()
        assert self._popen.stderr
        return self._popen.stderr.read(2000).decode(errors="replace") or "Deno did not respond"

    def start_solution(self, memory_mb: int) -> None:
        """Start the runner in the ready realm, with a memory limit of `memory_mb`."""
        self._is_realm_ready = False
        self._is_running_solution = True
        self._sent_message_count = 0
        self._waiting_report_count = 0
        self._max_resident_bytes = self._get_resident_bytes() + memory_mb * 2**20 + _ENGINE_OVERHEAD_BYTES
        self._stdin_queue.put(UINT32.pack(memory_mb))

    def finish_solution(self) -> bool:
        """Send end of file to the runner, and return whether it stopped promptly, so that the process is reusable."""
        self._send_message(b"")
        deadline = time.monotonic() + _FINISH_TIMEOUT_SECONDS
        cpu_deadline = self.get_cpu_seconds() + _FINISH_CPU_SECONDS
        while self._is_running_solution and time.monotonic() < deadline and self.get_cpu_seconds() < cpu_deadline:
            if self.receive(_FINISH_POLL_INTERVAL_SECONDS) == b"":
                break
        return not self._is_running_solution

    def send(self, data: bytes) -> None:
        if data:  # An empty message would mean end of file.
            self._send_message(data)

    def receive(self, timeout_seconds: float) -> bytes | None:
        """Implement `SandboxProcess.receive`, and kill the process if it has exceeded its memory limit."""
        if self._is_at_eof:
            return b""
        if self._is_running_solution and self._get_resident_bytes() > self._max_resident_bytes:
            self._is_at_eof = True
            self._is_out_of_memory = True
            self._kill_and_wait()
            return b""
        try:
            data = self._stdout_queue.get(timeout=timeout_seconds)
        except queue.Empty:
            return None
        self._is_at_eof = not data
        if self._is_at_eof:
            return b""
        self._report_buffer += data
        return self._consume_reports() or None

    def get_cpu_seconds(self) -> float:
        with suppress(psutil.Error):  # The process has died, which `receive` reports.
            cpu_times = self._psutil_process.cpu_times()
            self._cpu_seconds = cpu_times.user + cpu_times.system
        return self._cpu_seconds

    def is_asleep(self) -> bool:
        """Return whether the realm waits for an unsent message. It cannot block otherwise: `time.sleep` busy-waits."""
        return self._waiting_report_count > self._sent_message_count

    def get_exit_status(self) -> ExitStatus:
        if self._is_out_of_memory:
            return ExitStatus("used too much memory", is_out_of_memory=True)
        exit_code = self._popen.wait()
        if exit_code == _CRASH_STATUS:
            return ExitStatus("crashed the process")
        if exit_code == _STACK_OVERFLOW_STATUS:
            return ExitStatus(STACK_OVERFLOW)
        if exit_code >= 0:
            return ExitStatus(f"ended the whole process, with exit status {exit_code}")
        signal_number = -exit_code  # Exit codes are negative only on POSIX.
        return ExitStatus(
            f"crashed the process ({signal.strsignal(signal_number)})",
            is_killed_externally=signal_number in (_SIGKILL, signal.SIGTERM),
        )

    def close(self) -> None:
        """Kill the process, and stop the threads that serve its pipes."""
        if self._is_closed:
            return
        self._is_closed = True
        self._is_at_eof = True
        self._kill_and_wait()
        self._stdin_queue.put(None)
        while not self._stdout_queue.empty():  # This unblocks the reader thread if the queue is full.
            self._stdout_queue.get()
        assert self._popen.stderr
        self._popen.stderr.close()

    def _send_message(self, data: bytes) -> None:
        self._sent_message_count += 1
        self._stdin_queue.put(UINT32.pack(len(data)) + data)

    def _consume_reports(self) -> bytes:
        """Handle and remove the complete reports in the buffer. Return the joined bodies of the REPLY reports."""
        replies = []
        while len(self._report_buffer) >= _REPORT_HEADER.size:
            kind, length = _REPORT_HEADER.unpack_from(self._report_buffer)
            end = _REPORT_HEADER.size + length
            if len(self._report_buffer) < end:
                break
            body = self._report_buffer[_REPORT_HEADER.size : end]
            del self._report_buffer[:end]
            if kind == _REPLY:
                replies.append(body)
            elif kind == _WAITING:
                self._waiting_report_count += 1
            elif kind == _FINISHED:
                self._is_running_solution = False
            elif kind == _READY:
                self._is_realm_ready = True
                python_version, numpy_version = body.decode().split()
                self.versions = {"python": python_version, "numpy": numpy_version}
        return b"".join(replies)

    def _kill_and_wait(self) -> None:
        self._popen.kill()
        self._reaper.unregister_process(self._popen.pid)  # Before `wait`, after which the pid can be reused.
        self._popen.wait()

    def _get_resident_bytes(self) -> int:
        """Return the process's resident set size, or 0 if it has died."""
        try:
            return int(self._psutil_process.memory_info().rss)
        except psutil.Error:
            return 0

    def _run_stdin_writer(self) -> None:
        """Write each item of the stdin queue to the process, until the item None."""
        assert self._popen.stdin
        with suppress(OSError), self._popen.stdin as pipe:
            while (data := self._stdin_queue.get()) is not None:
                remaining = memoryview(data)
                while remaining:
                    written_count = pipe.write(remaining)
                    remaining = remaining[written_count:]

    def _run_stdout_reader(self) -> None:
        """Put the process's output on the stdout queue, followed by an empty item for end of file."""
        assert self._popen.stdout
        with suppress(OSError), self._popen.stdout as pipe:
            while (data := pipe.read(2**16)) and not self._is_closed:
                self._stdout_queue.put(data)
        self._stdout_queue.put(b"")
