"""The sandbox session in which the repair search runs its candidates."""

from collections.abc import Sequence

from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult, ReplyParser
from grader.sandbox.protocol import Program, SandboxProcess
from grader.sandbox.session import SandboxSession
from grader.sandbox.time_budget import TimeBudget

_LIST_EDITS_CPU_SECONDS = 5.0


class CandidateSession(SandboxSession):
    """Runs edited versions of one solution on `cases`. They can share a process because they have the same author.

    The guest limits each run by its step count. Time in a library or asleep takes no steps, so the session also stops
    when `time_budget` is exhausted.
    """

    def __init__(self, time_budget: TimeBudget, program: Program, cases: Sequence[bytes]) -> None:
        super().__init__(time_budget, program)
        self.time_budget = time_budget
        self._cases = tuple(cases)

    def list_edits(self) -> ExecutionResult:
        """Ask the guest for the possible edits of the solution, under separate size and time limits."""
        self.load_program()
        program = self.program
        self.program = program._replace(max_result_bytes=frames.MAX_EDITS_BYTES, cpu_seconds=_LIST_EDITS_CPU_SECONDS)
        (result,) = self.run_calls([frames.pack_frame(frames.LIST_EDITS, b"")])
        self.program = program
        return result

    def restart(self) -> None:
        """End the process, so that the next request goes to one that has seen no candidate."""
        self._discard_process()
        self._load_result = None

    def _build_load_request(self, data_directory: str) -> frames.LoadRequest:
        request = super()._build_load_request(data_directory)._replace(candidate_cases=self._cases)
        # A package's scripts import what they use, so the first file need not define anything.
        return request._replace(edits_package=True, defines=(), variables=()) if self.program.is_package else request

    def _restart_process(self) -> None:
        """Each run loads its candidate anew, so no earlier one needs to be repeated."""
        self._discard_process()

    def _should_skip_calls(self) -> bool:
        return self.time_budget.is_exhausted

    def _poll_for_result(self, process: SandboxProcess, parser: ReplyParser, timeout_seconds: float) -> ExecutionResult:
        if self.time_budget.is_exhausted:
            return ExecutionResult("timeout")
        return super()._poll_for_result(process, parser, timeout_seconds)
