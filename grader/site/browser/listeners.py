"""Implementations of `ProgressListener`. They post what the page must show if it terminates the worker mid-call."""

from typing import NamedTuple

from grader.grading.problem_grader import ProblemGrader
from grader.judge.cases import TestCase
from grader.judge.failure_messages import explain_failure
from grader.reports.detail import build_traceback_blocks
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult, parse_loop_frames
from grader.sandbox.protocol import Program
from grader.sandbox.session import get_load_timeout, plan_load_retry
from grader.site.browser.messages import PostMessage, build_call_started_message, serialize_blocks
from grader.utils.text import escape_unprintable
lazy from grader.sandbox.suite.sessions import get_test_timeout


class NullListener:
    """Ignores every event."""

    def on_call_started(self, request: bytes, program: Program) -> None: ...

    def on_test_started(self, node_id: str) -> None: ...

    def on_load_step(self, statement_location: tuple[int, int]) -> None: ...

    def on_loop_sample(self, loop_location: bytes) -> None: ...

    def on_output(self, output: bytes) -> None: ...

    def on_call_finished(self) -> None: ...


class OutputListener(NullListener):
    """Posts only the solution's printed output."""

    def __init__(self, post_message: PostMessage) -> None:
        self._post_message = post_message

    def on_output(self, output: bytes) -> None:
        self._post_message({"kind": "output", "text": escape_unprintable(output.decode(errors="backslashreplace"))})


class _DescribedCall(NamedTuple):
    description: str  # Completes the sentence "Your code was ended ...".
    test_case: TestCase | None


_MEASUREMENT_CALL = _DescribedCall("while its result was being measured", None)


class GradingProgressListener(OutputListener):
    """Posts every event of a grading run."""

    def __init__(self, problem_grader: ProblemGrader, program: Program, post_message: PostMessage) -> None:
        super().__init__(post_message)
        self._answer_key = problem_grader.answer_key
        self._program = program
        # Cases with the same input have the same request. The first visible case then names it.
        self._calls_by_request: dict[bytes, _DescribedCall] = {}
        for case_data, test_case in zip(self._answer_key["shown"], problem_grader.visible_cases, strict=True):
            call = _DescribedCall(f"in the case “{case_data['name']}”", test_case)
            self._calls_by_request.setdefault(test_case.request, call)
        for test_case in problem_grader.small_cases:
            self._calls_by_request.setdefault(test_case.request, _DescribedCall("on a small extra input", test_case))

    def on_call_started(self, request: bytes, program: Program) -> None:
        self._program = program
        if request.startswith(frames.LOAD):
            call = _DescribedCall("while the file was loading", None)
            cpu_seconds = get_load_timeout(program)
        else:
            call = self._calls_by_request.get(request, _MEASUREMENT_CALL)
            cpu_seconds = program.cpu_seconds
        self._post_message(build_call_started_message(self._answer_key, call.description, cpu_seconds, call.test_case))

    def on_test_started(self, node_id: str) -> None:
        names = {test["node_id"]: test["name"] for test in self._answer_key["shown_tests"]["tests"]}
        if node_id:
            description, cpu_seconds = f"in the test “{names[node_id]}”", self._program.cpu_seconds
        else:  # The tests' imports are compiled from source here.
            description, cpu_seconds = "while the tests were loading", get_test_timeout(self._program)
        self._post_message(build_call_started_message(self._answer_key, description, cpu_seconds))

    def on_load_step(self, statement_location: tuple[int, int]) -> None:
        """Posts the statements that a retry would skip if this one timed out, or None if there would be no retry."""
        retry_program = plan_load_retry(self._program, statement_location, ExecutionResult("timeout"))
        skipped_statements = retry_program.skipped_statements if retry_program else None
        self._post_message({"kind": "load_step", "skipped_statements": skipped_statements})

    def on_loop_sample(self, loop_location: bytes) -> None:
        """Posts the traceback to show if the call times out in this loop."""
        timeout_result = ExecutionResult("timeout", frames=parse_loop_frames(loop_location))
        detail = explain_failure(timeout_result, self._answer_key, self._program.source)
        self._post_message({"kind": "loop", "blocks": serialize_blocks(build_traceback_blocks(detail))})

    def on_call_finished(self) -> None:
        self._post_message({"kind": "call_finished"})
