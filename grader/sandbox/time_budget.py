"""One time limit for all the processes of a repair search.

Time spent waiting for a core is not charged, so the machine's load does not affect a result.
"""

from pathlib import Path

from grader.sandbox.protocol import ExitStatus, Program, Sandbox, SandboxProcess

_POLL_INTERVAL_SECONDS = 0.002  # Short enough to charge for thousands of brief sleeps.


class TimeBudget:
    """A `Sandbox` wrapper whose processes share `seconds` of CPU and sleep time. The caller checks `is_exhausted`."""

    def __init__(self, sandbox: Sandbox, seconds: float) -> None:
        self._sandbox = sandbox
        self.name = sandbox.name
        self.time_scale = sandbox.time_scale
        self.remaining_seconds = seconds * sandbox.time_scale

    @property
    def is_exhausted(self) -> bool:
        return self.remaining_seconds < 0

    def start(self, program: Program) -> SandboxProcess:
        return _MeteredProcess(self._sandbox.start(program), self)

    def get_versions(self) -> dict[str, str]:
        return self._sandbox.get_versions()

    def describe_confinement(self) -> list[str]:
        return self._sandbox.describe_confinement()

    def assert_unreadable(self, path: Path) -> None:
        self._sandbox.assert_unreadable(path)

    def close(self) -> None:
        """Do nothing: the owner of the wrapped sandbox closes it."""


class _MeteredProcess:
    """A `SandboxProcess` wrapper that charges the CPU and sleep time of `process` to `budget`."""

    def __init__(self, process: SandboxProcess, budget: TimeBudget) -> None:
        self._process = process
        self._budget = budget
        self.data_directory = process.data_directory
        self._charged_cpu_seconds = process.get_cpu_seconds()

    def send(self, data: bytes) -> None:
        self._process.send(data)

    def receive(self, timeout_seconds: float) -> bytes | None:
        data = self._process.receive(min(timeout_seconds, _POLL_INTERVAL_SECONDS))
        if data is None and self._process.is_asleep():
            self._budget.remaining_seconds -= _POLL_INTERVAL_SECONDS
        return data

    def get_cpu_seconds(self) -> float:
        """Return the CPU time used, and charge the increase. A session calls this whenever it waits for a reply."""
        cpu_seconds = self._process.get_cpu_seconds()
        self._budget.remaining_seconds -= cpu_seconds - self._charged_cpu_seconds
        self._charged_cpu_seconds = cpu_seconds
        return cpu_seconds

    def is_asleep(self) -> bool:
        return self._process.is_asleep()

    def get_exit_status(self) -> ExitStatus:
        return self._process.get_exit_status()

    def close(self) -> None:
        self._process.close()
