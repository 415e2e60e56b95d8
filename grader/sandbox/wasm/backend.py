"""The wasm sandbox, as seen from grader's own process: a pool of Deno processes, each leased with a new realm."""

from collections.abc import Callable
from pathlib import Path

from grader.sandbox.protocol import Program, SandboxProcess
from grader.sandbox.wasm import deno
from grader.sandbox.wasm.reaper import OrphanReaper
from grader.sandbox.wasm.runtime import PYODIDE_VERSION
from grader.utils.errors import SandboxError
from grader.utils.packages import (
    explain_missing_package,
    find_missing_packages,
    format_wasm_packages,
    list_extra_packages,
)
lazy from grader.sandbox.wasm.process import DenoProcess

_MAX_IDLE_PROCESSES = 2  # One for a solution, and one for the author's checks or tests.


class WasmSandbox:
    """Implements `Sandbox` with Pyodide in Deno."""

    name = "wasm"
    time_scale = 5.0

    def __init__(self) -> None:
        deno.find_deno()  # Called first, because its error says what to install.
        self._reaper = OrphanReaper()
        self._idle_processes: list[DenoProcess] = []
        self._leased_processes: set[DenoProcess] = set()
        self._is_closed = False
        try:
            self._idle_processes.append(self._start_deno_process(()))
        except BaseException:
            self.close()
            raise
        self._versions = self._idle_processes[0].versions

    def get_versions(self) -> dict[str, str]:
        return self._versions

    def describe_confinement(self) -> list[str]:
        return [
            f"Pyodide {PYODIDE_VERSION} in Deno, with no permission: no files, network, environment or subprocesses.",
            f"Time limits are {self.time_scale:g} times as long. The only packages are {format_wasm_packages()}.",
        ]

    def assert_unreadable(self, path: Path) -> None:
        """Do nothing: Deno can read no `path`, and even receives the runtime through a pipe."""

    def start(self, program: Program) -> SandboxProcess:
        packages = tuple(list_extra_packages(program.imports))
        for package in find_missing_packages(packages, self.name):
            raise SandboxError(f"This problem cannot be graded here: {explain_missing_package(package, self.name)}")
        if self._is_closed:
            raise SandboxError("The wasm sandbox has been closed.")
        process = self._acquire_process(packages)
        self._leased_processes.add(process)
        process.start_solution(program.memory_mb)
        return _ProcessLease(process, self._release_process)

    def close(self) -> None:
        self._is_closed = True
        for process in (*self._idle_processes, *self._leased_processes):
            process.close()
        self._reaper.close()

    def _acquire_process(self, packages: tuple[str, ...]) -> DenoProcess:
        """Return a process with a new realm that has `packages`: the first usable idle one, or else a new one."""
        # Otherwise a problem with both cases and tests would restart a process twice for each solution.
        usable_packages = (packages, tuple(sorted({*packages, "pytest"})))
        candidates = [process for process in self._idle_processes if process.packages in usable_packages]
        for process in sorted(candidates, key=lambda process: process.packages != packages):
            # It stays in the list while this waits, so that `close` finds it after an interrupt.
            is_usable = process.wait_for_realm()
            self._idle_processes.remove(process)
            if is_usable:
                return process
            process.close()
        if self._idle_processes and len(self._idle_processes) + len(self._leased_processes) >= _MAX_IDLE_PROCESSES:
            # It has other packages, and the new process takes its slot in the pool.
            self._idle_processes.pop(0).close()
        return self._start_deno_process(packages)

    def _start_deno_process(self, packages: tuple[str, ...]) -> DenoProcess:
        """Return a new process once its first realm is ready."""
        process = DenoProcess(self._reaper, packages)
        try:
            if not process.wait_for_realm():
                raise deno.make_startup_error(process.kill_and_read_stderr())
        except BaseException:
            process.close()
            raise
        return process

    def _release_process(self, process: DenoProcess) -> None:
        """Return the leased `process` to the pool, or kill it if the pool is full or its solution does not stop."""
        if len(self._idle_processes) < _MAX_IDLE_PROCESSES and process.finish_solution():
            self._idle_processes.append(process)
        else:
            process.close()
        self._leased_processes.remove(process)


class _ProcessLease:
    """Implements `SandboxProcess` for one realm of `process`. Closing it passes `process` to `release`, once."""

    data_directory = ""

    def __init__(self, process: DenoProcess, release: Callable[[DenoProcess], None]) -> None:
        self._process: DenoProcess | None = process
        self._release = release
        self.send = process.send
        self.receive = process.receive
        self.get_cpu_seconds = process.get_cpu_seconds
        self.is_asleep = process.is_asleep
        self.get_exit_status = process.get_exit_status

    def close(self) -> None:
        if process := self._process:
            self._process = None
            self._release(process)
