"""Runs an author's `check` functions in a sandboxed process of their own, in which no learner's code has run."""

from collections.abc import Sequence
from typing import Self

from grader.judge.cases import TestCase
from grader.judge.evaluation import CaseEvaluation
from grader.models.answer_key import CHECKER_ENTRY_POINT, UNLABELLED
from grader.models.codec import split_trace
from grader.models.source import Source
from grader.models.values import Table, Trace, Value, contains_instance, find_opaque_value
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.session import SandboxSession
from grader.utils.errors import ProblemError

_DEFAULT_REJECTION = "This is not one of the right answers."


class CheckerRunner:
    """Evaluates results with their cases' checkers. A *rejection* is a checker's message, or empty if it accepts."""

    def __init__(self, sandbox: Sandbox, solution_program: Program) -> None:
        """The checkers get the packages, support files and limits of `solution_program`, and NumPy."""
        imports = tuple(dict.fromkeys([*solution_program.imports, "numpy"]))
        program = solution_program._replace(source=Source(""), imports=imports, forbid=(), skipped_statements=())
        self._session = SandboxSession(sandbox, program)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.__exit__()

    def evaluate_cases(self, cases: Sequence[TestCase], executions: Sequence[ExecutionResult]) -> list[CaseEvaluation]:
        """Evaluates each execution with its case's checker or, if the case has none, by comparison."""
        executions = [case.drop_unjudged_values(execution) for case, execution in zip(cases, executions, strict=True)]
        rejections = self._collect_rejections(cases, executions)
        return list(map(CaseEvaluation, cases, executions, rejections, strict=True))

    def check_expected_values(self, cases: Sequence[TestCase]) -> list[str]:
        """Runs each case's checker on the reference's own result, and returns the rejections."""
        executions = [ExecutionResult("returned", case.expected, case.packed_expected) for case in cases]
        return self._collect_rejections(cases, executions)

    def _collect_rejections(self, cases: Sequence[TestCase], executions: Sequence[ExecutionResult]) -> list[str]:
        """Returns one rejection for each case. The cases that share a checker are run in one batch."""
        rejections = [""] * len(executions)
        indices_by_checker: dict[str, list[int]] = {}
        for index, (case, execution) in enumerate(zip(cases, executions, strict=True)):
            if not case.checker_source or execution.status != "returned":
                continue
            if opaque_value := find_opaque_value(execution.value):
                rejections[index] = f"The result holds {opaque_value.description}, which cannot be checked."
            else:
                indices_by_checker.setdefault(case.checker_source, []).append(index)

        for checker_source, indices in indices_by_checker.items():
            requests = [_build_checker_request(cases[index], executions[index]) for index in indices]
            for index, checker_result in zip(indices, self._run_checker(checker_source, requests), strict=True):
                rejections[index] = _describe_rejection(checker_result)
        return rejections

    def _run_checker(self, checker_source: str, requests: Sequence[bytes]) -> list[ExecutionResult]:
        """Raises `ProblemError` if `checker_source` cannot be loaded."""
        if self._session.program.source.text != checker_source:
            self._session.replace_code(Source(checker_source), (CHECKER_ENTRY_POINT,))
        self._session.reset_failure_count()
        checker_results = self._session.run_calls(requests)
        load_result = self._session.load_program()
        if load_result.status != "returned":
            raise ProblemError(f"The problem's check does not load. {load_result.message}")
        return checker_results


def _build_checker_request(case: TestCase, execution: ExecutionResult) -> bytes:
    """Returns the message that calls `check(args, got, expected)`. A script's only value is passed unwrapped."""
    packed_actual, packed_expected = execution.packed_value, case.packed_expected
    if _is_single_value_trace(case.expected):
        ((_, packed_expected),) = split_trace(packed_expected)
        if _is_single_value_trace(execution.value):
            ((_, packed_actual),) = split_trace(packed_actual)
    # If the reference gives no Series or DataFrame, the checker was written for arrays.
    drops_labels = contains_instance(execution.value, Table) and not contains_instance(case.expected, Table)
    argument_types = [None, [UNLABELLED] if drops_labels else None, None]
    arguments = [case.checker_args, packed_actual, packed_expected]
    return pack_call(arguments, argument_types=argument_types, seed=case.data["seed"])


def _is_single_value_trace(value: Value) -> bool:
    return isinstance(value, Trace) and len(value.items) == 1


def _describe_rejection(checker_result: ExecutionResult) -> str:
    """Returns the message for the learner, or an empty string if the checker accepted the value."""
    if checker_result.status == "returned":
        return "" if checker_result.value is None else _DEFAULT_REJECTION
    if checker_result.exception == "AssertionError":
        return checker_result.message or _DEFAULT_REJECTION
    if checker_result.status == "raised":
        return f"The result could not be checked ({checker_result.exception}: {checker_result.message.rstrip('.')})."
    return "The result could not be checked within the limits on time and memory."
