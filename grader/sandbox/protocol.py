"""The interface of a sandbox back end: confined processes that run `GuestRunner.serve`, monitored from outside."""

from pathlib import Path
from typing import NamedTuple, Protocol

from grader.models.source import Source

NO_SANDBOX_NAME = "none"  # Of what `grader.check` uses, for the caller's own code and for grader's own.
WEBASSEMBLY_SANDBOX_NAMES = ("wasm", "browser")

SupportFiles = tuple[tuple[str, bytes], ...]  # (path with forward slashes, content) pairs.


class Program(NamedTuple):
    """The code to run in a sandbox, with its permissions and limits."""

    source: Source
    defines: tuple[str, ...]  # The names that `source` must define.
    imports: tuple[str, ...]  # Permitted packages, in addition to the standard library.
    cpu_seconds: float  # The time limit for loading, and for each call.
    memory_mb: int
    max_result_bytes: int
    support_files: SupportFiles = ()  # The instructor's modules and data files.
    forbid: tuple[str, ...] = ()  # The names that `source` must not use.
    skipped_statements: tuple[tuple[int, int, str], ...] = ()  # See `frames.LoadRequest`.
    variables: tuple[str, ...] = ()  # Those of `defines` that are not functions or classes.
    reverses_sets: bool = False  # See guest/reversed_sets.py.
    reverses_integer_sets: bool = False  # With `reverses_sets`, also those of small integers.
    cell_seed: int | dict[str, int] | None = None  # See `GradingConfig`.
    describes_failures: bool = True  # If not, a test's outcome has its status, but no message, location or calls.
    stops_at_first_failure: bool = False  # If so, the later tests fail without being run.
    checkpoint: dict[str, str] | None = None  # See `GradingConfig`.
    module_name: str = ""  # Under which tests import `source`. It is empty for a problem's cases.
    is_package: bool = False  # Whether `source` and its local modules together form `module_name`.

    @property
    def support_modules(self) -> SupportFiles:
        return tuple((path, content) for path, content in self.support_files if path.endswith(".py"))

    @property
    def has_data_files(self) -> bool:
        return len(self.support_modules) < len(self.support_files)


class ExitStatus(NamedTuple):
    """How a process exited, when its session did not close it."""

    description: str  # Completes the sentence "Your code ...".
    is_out_of_memory: bool = False
    is_killed_externally: bool = False  # Another process killed it, so the call should be retried.
    needs_restart: bool = False  # It lacked a package that the sandbox's next process will have.
    is_out_of_time: bool = False  # Only for a process that enforces its own time limit.


class SandboxProcess(Protocol):
    """One confined process, and the channel to its runner."""

    # Where the process can read the support files. It is empty if the process has a private file system for them.
    data_directory: str

    def send(self, data: bytes) -> None:
        """Queue `data` for the runner. This never blocks, even if the runner is not reading."""

    def receive(self, timeout_seconds: float) -> bytes | None:
        """Return a bounded chunk of the runner's replies: None after `timeout_seconds`, and empty at end of file."""

    def get_cpu_seconds(self) -> float:
        """Return the CPU time that the process has used so far."""

    def is_asleep(self) -> bool:
        """Return whether the process is blocked, as opposed to running or waiting for a core."""

    def get_exit_status(self) -> ExitStatus:
        """Return how the process exited, once `receive` is at end of file. Raise SandboxError if the sandbox failed."""

    def close(self) -> None:
        """Terminate the process."""


class Sandbox(Protocol):
    """A factory of confined processes."""

    name: str
    time_scale: float  # The factor by which time limits are multiplied, relative to native execution.

    def get_versions(self) -> dict[str, str]:
        """Return the versions of Python and NumPy that a solution sees."""

    def describe_confinement(self) -> list[str]:
        """Return the lines that `grader doctor` prints about the isolation mechanisms."""

    def assert_unreadable(self, path: Path) -> None:
        """Raise SandboxError if a solution could read `path`."""

    def start(self, program: Program) -> SandboxProcess:
        """Return a new confined process with the memory limit of `program`. It has not received the source yet."""

    def close(self) -> None:
        """Terminate every process of the sandbox."""
