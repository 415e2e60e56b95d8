"""Runs the references of the bundled bank in plain child processes, so that its answer keys need no sandbox.

That code is part of grader itself. No other bank's code, and no submission, may be run here.
"""

import os
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import IO

import psutil

from grader.sandbox.child_interpreter import build_child_command, build_child_environment
from grader.sandbox.data_directories import DataDirectories
from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.protocol import NO_SANDBOX_NAME, ExitStatus, Program, SandboxProcess
from grader.utils.errors import SandboxError

_ENVIRONMENT = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # As in a sandbox.


class BundledReferenceRunner:
    """A `Sandbox` that confines nothing. It keeps the references apart from the state of the caller's kernel."""

    name = NO_SANDBOX_NAME
    time_scale = 5.0  # A call includes what a library imports on first use.

    def __init__(self) -> None:
        self._data_directories = DataDirectories()

    def get_versions(self) -> dict[str, str]:
        return {"python": sys.version.split()[0], "numpy": version("numpy")}

    def describe_confinement(self) -> list[str]:
        return ["Only grader's own code runs here."]

    def assert_unreadable(self, path: Path) -> None:
        raise SandboxError(f"A solution could read {path}.")

    def start(self, program: Program) -> SandboxProcess:
        return _ChildProcess(program.imports, self._data_directories.get_or_create_directory(program.support_files))

    def close(self) -> None:
        self._data_directories.close()


class _ChildProcess:
    """Threads read and write its pipes, because Windows cannot poll a pipe."""

    def __init__(self, imports: tuple[str, ...], data_directory: str) -> None:
        self.data_directory = data_directory
        command = build_child_command(__name__, serve_requests.__name__)
        environment = build_child_environment() | _ENVIRONMENT
        self._popen = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
        )
        assert self._popen.stdin and self._popen.stdout
        self._stdin, self._stdout = self._popen.stdin, self._popen.stdout
        self._writer = ThreadPoolExecutor(1)
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._cpu_seconds = 0.0
        try:
            self.send(f"{' '.join(imports)}\n".encode())
            greeting = self._stdout.readline().decode(errors="replace").strip()
            if not greeting.isdigit():
                raise SandboxError(f"Python could not be started to compute the expected values. {greeting}")
            self._psutil_process = psutil.Process(int(greeting))  # On Windows, `_popen` may be only a launcher.
        except BaseException:
            self.close()
            self._stdout.close()
            raise
        threading.Thread(target=self._read_chunks, daemon=True).start()

    def send(self, data: bytes) -> None:
        self._writer.submit(_write_and_flush, self._stdin, data)

    def receive(self, timeout_seconds: float) -> bytes | None:
        try:
            return self._chunks.get(timeout=timeout_seconds)
        except queue.Empty:
            return None

    def get_cpu_seconds(self) -> float:
        with suppress(psutil.Error):  # The process has died, which `receive` reports.
            self._cpu_seconds = self._psutil_process.cpu_times().user
        return self._cpu_seconds

    def is_asleep(self) -> bool:
        return False

    def get_exit_status(self) -> ExitStatus:
        raise SandboxError(f"The process that computes the expected values exited with status {self._popen.wait()}.")

    def close(self) -> None:
        self._popen.kill()
        self._popen.wait()
        self._writer.shutdown()
        with suppress(OSError):  # It may hold data that the process did not read.
            self._stdin.close()

    def _read_chunks(self) -> None:
        with self._stdout:
            while chunk := self._stdout.read1():  # type: ignore[attr-defined]
                self._chunks.put(chunk)
        self._chunks.put(b"")


def _write_and_flush(stream: IO[bytes], data: bytes) -> None:
    stream.write(data)
    stream.flush()


def serve_requests() -> None:
    """Run in the child: import the packages on the first line of input, reply with the pid, and then serve frames."""
    with open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # Nothing that a library prints may enter the replies.
        try:
            for package in sys.stdin.buffer.readline().decode().split():
                import_module(package)
        except Exception as error:
            _write_and_flush(replies, f"{type(error).__name__}: {error}\n".encode())
            return
        _write_and_flush(replies, f"{os.getpid()}\n".encode())
        GuestRunner(lambda frame: _write_and_flush(replies, frame)).serve(sys.stdin.buffer.read)
