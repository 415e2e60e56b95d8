"""Runs one part of a problem's test suite on a solution, and explains each test that does not pass."""

import re
from functools import cached_property
from typing import Any, NamedTuple

from grader.judge.comparison import Difference, find_difference, get_mismatch_indices
from grader.judge.difference_messages import describe_incorrect_parts, explain_difference
from grader.judge.failure_messages import explain_failure
from grader.judge.tolerance import Tolerance
from grader.models.answer_key import AnswerKey, SuitePart, SuiteTest
from grader.models.codec import unpack_value
from grader.models.results import CaseDetail, CaseStatus
from grader.models.source import Source
from grader.models.suite import TestSuite
from grader.models.value_formatting import contains_tuple, format_value_with_tuples
from grader.models.values import Value, find_opaque_value, to_json
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.suite.outcomes import CallDifference, TestOutcome
from grader.sandbox.suite.runner import SuiteRunner
from grader.utils.text import truncate_text

_MAX_RESULT_BYTES = 32 * 2**20
_EXACT = Tolerance(absolute=0, relative=0)
_ROUND_OFF = Tolerance(absolute=1e-15, relative=1e-14)
_MAX_SUMMARY_WIDTH = 100
_COMPARISON_PATTERN = re.compile(r"==|!=|equal|close")
_AUTHOR_MESSAGE_PATTERN = re.compile(r" : (.+)\Z|\A.*\n(.+)\nMismatched elements")


def build_test_suite(answer_key: AnswerKey, part: SuitePart) -> TestSuite:
    return TestSuite(
        files=tuple(part["files"].items()),
        targets=tuple(part["targets"]),
        module=answer_key["card"]["module"],
        seed=answer_key["seed"] % 2**32,
        placeholder_paths=tuple(part.get("placeholder_paths", ())),
        withheld_digests=tuple(part.get("withheld_digests", ())),
    )


def build_suite_program(answer_key: AnswerKey, part: SuitePart, source: Source) -> Program:
    metadata, config = answer_key["card"], answer_key["rules"]
    return Program(
        source=source,
        defines=tuple(dict.fromkeys([*metadata["defines"], *part["defines"]])),
        variables=tuple(dict.fromkeys([*metadata.get("variables", ()), *part["variables"]])),
        cell_seed=config.get("cell_seed"),
        checkpoint=config.get("checkpoint"),
        imports=tuple(config["imports"]),
        cpu_seconds=config["cpu_seconds"],
        memory_mb=config["memory_mb"],
        max_result_bytes=_MAX_RESULT_BYTES,
        support_files=tuple(answer_key["files"].items()),
        forbid=tuple(config["forbid"]),
        module_name=metadata["module"],
        is_package=metadata.get("is_package", False),
    )


class PreparedSuite:
    """One part of an answer key's tests, prepared once to evaluate any number of solutions."""

    def __init__(self, answer_key: AnswerKey, part: SuitePart) -> None:
        self._answer_key = answer_key
        self._part = part
        self._tolerance = Tolerance.from_config(answer_key["rules"])
        node_ids = [test["node_id"] for test in part["tests"]]
        self._runner = SuiteRunner(build_test_suite(answer_key, part), node_ids, part["recording"])

    def evaluate_solution(
        self, source: Source, sandbox: Sandbox, **overrides: Any
    ) -> tuple[ExecutionResult, list[SuiteTestEvaluation]]:
        """Runs the tests in new processes. Returns the result of loading `source`, and that of each test.

        `overrides` replace fields of the `Program`, such as `cpu_seconds`.
        """
        program = build_suite_program(self._answer_key, self._part, source)
        run = self._runner.run_tests(sandbox, program._replace(**overrides))
        pairs = zip(self._part["tests"], run.outcomes, strict=True)
        return run.load_result, [SuiteTestEvaluation(test, outcome, self._tolerance) for test, outcome in pairs]

    def fail_all_tests(self, load_result: ExecutionResult) -> list[SuiteTestEvaluation]:
        """Returns the evaluations of a solution that did not load."""
        return [
            SuiteTestEvaluation(test, TestOutcome(test["node_id"], "stopped", execution=load_result), self._tolerance)
            for test in self._part["tests"]
        ]


class IncorrectCall(NamedTuple):
    """A call whose result is the probable cause of a test's failure."""

    call: CallDifference
    expected: Value
    actual: Value
    difference: Difference
    tolerance: Tolerance


class SuiteTestEvaluation:
    """The verdict on one solution for one test. Only pytest decides it; the comparison here only explains it."""

    def __init__(self, test: SuiteTest, outcome: TestOutcome, tolerance: Tolerance) -> None:
        self.test = test
        self.outcome = outcome
        self.execution = outcome.execution
        self.tolerance = tolerance
        self.is_correct = outcome.status == "passed"
        self.has_failed = outcome.status not in ("passed", "not_run")

    @property
    def status(self) -> CaseStatus:
        if self.is_correct:
            return "passed"
        if self.outcome.status == "not_run":
            return "skipped"
        if self.execution.status in ("timeout", "memory"):
            return self.execution.status
        return "wrong" if self.execution.status == "returned" and self.outcome.status != "stopped" else "error"

    @cached_property
    def incorrect_call(self) -> IncorrectCall | None:
        """The last call whose result differs from the reference's beyond the tolerance.

        An earlier one is less likely to be the cause, as the test may have accepted it already. If there is none, a
        test that compares values may be stricter than the tolerance, so any difference in the last call counts.
        """
        if self.status != "wrong":
            return None
        outcome = self.outcome
        candidates = [(call, self.tolerance) for call in reversed(outcome.differences)]
        if _COMPARISON_PATTERN.search(outcome.message):
            candidates += [(call, _EXACT) for call in outcome.differences[-1:] if call.call == outcome.last_call]
        for call, tolerance in candidates:
            expected, actual = unpack_value(call.expected), unpack_value(call.actual)
            if not find_opaque_value(expected) and (difference := find_difference(expected, actual, tolerance)):
                return IncorrectCall(call, expected, actual, difference, tolerance)
        return None

    @property
    def failure(self) -> ExecutionResult:
        """`execution`, with pytest's explanation added to its message, since the test's own code may have raised."""
        return self.execution._replace(message=f"{self.execution.message}\n{self.outcome.message}")

    @property
    def differs_only_by_round_off(self) -> bool:
        """Whether the test failed on a call's result, though all results match the reference's up to round-off."""
        pairs = ((unpack_value(call.expected), unpack_value(call.actual)) for call in self.outcome.differences)
        return self.incorrect_call is not None and not any(find_difference(*pair, _ROUND_OFF) for pair in pairs)

    def explain_missing_verdict(self, *, is_hidden: bool) -> str:
        """Returns why this failure may be grader's doing, or an empty string. It quotes nothing of a hidden test."""
        outcome, name = self.outcome, self.test["name"]
        if outcome.missed_path:
            return (
                f"With it, {name} needs `{outcome.missed_path}`. That is withheld from the visible tests, since they "
                "do not read it for the reference. The problem's author can include a file by naming it in a test."
            )
        if not outcome.refused_attribute:
            return ""
        use = f"`{outcome.refused_attribute}` of an object from {name}"
        if is_hidden:
            use = "an attribute of a library's object from a hidden test"
        return (
            f"It uses {use}, which the tests do not lend to a solution. They lend any public attribute that the "
            "reference uses, so the problem's author can use it there, or give the points manually."
        )

    def has_same_results(self, other: SuiteTestEvaluation) -> bool:
        """Whether `other`, another run of this test, has the same status and the same incorrect result."""
        if self.status != other.status:
            return False
        if not (self.incorrect_call and other.incorrect_call):
            return True
        return not find_difference(self.incorrect_call.actual, other.incorrect_call.actual, self.tolerance)

    def build_detail(self, answer_key: AnswerKey, source: Source) -> CaseDetail:
        """Returns everything that a report shows about the test, which must not have passed."""
        detail = describe_test_failure(self.outcome, answer_key, source)
        if not self.incorrect_call:
            return detail
        explanation = detail.pop("explanation", "")
        if explanation and not explanation.startswith("Expected:\n"):  # A doctest's only repeats the two values.
            detail["explanation"] = _summarize_explanation(explanation)
        return detail | _describe_incorrect_call(self.incorrect_call)


def describe_test_failure(outcome: TestOutcome, answer_key: AnswerKey, source: Source) -> CaseDetail:
    """Returns the statement that failed and the cause: an error in `source`, or else pytest's explanation."""
    detail: CaseDetail = {"got": None, "output": outcome.execution.output}
    if outcome.statement:
        detail["assertion"] = {"file": outcome.path, "line": outcome.line, "code": outcome.statement}
    if outcome.last_call:
        detail["call"] = outcome.last_call
    if outcome.status == "not_run":
        return detail | explain_failure(ExecutionResult("skipped"), answer_key, source, is_test=True)
    if outcome.execution.status != "returned":
        return detail | explain_failure(outcome.execution, answer_key, source, is_test=True)
    if outcome.status == "skipped":
        return detail | {"message": f"The test was skipped, so it does not pass. {outcome.message}".rstrip()}
    return detail | {
        "message": outcome.message.partition("\n")[0] or "The test failed.",
        "explanation": outcome.message,
    }


def _summarize_explanation(explanation: str) -> str:
    """Keeps the comparison that failed and the author's message, but not pytest's own diff, which ours replaces."""
    lines = explanation.split("\n")
    assertion_index = next((index for index, line in enumerate(lines) if line.startswith("assert ")), 0)
    summary = [truncate_text(line, _MAX_SUMMARY_WIDTH) for line in lines[: assertion_index + 1]]
    # These are the messages of a unittest assertion, which ends its explanation, and of one in `numpy.testing`.
    if not assertion_index and (match := _AUTHOR_MESSAGE_PATTERN.search(explanation)) and match[0] not in summary[0]:
        summary.append(match[1] or match[2])
    return "\n".join(summary)


def _describe_incorrect_call(incorrect_call: IncorrectCall) -> CaseDetail:
    call, expected, actual, difference, tolerance = incorrect_call
    detail = explain_difference(difference, get_mismatch_indices(difference, tolerance), decimals=None)
    detail["message"] += describe_incorrect_parts(expected, actual, tolerance)
    detail |= {"call": call.call, "expected": to_json(expected), "got": to_json(actual)}
    if contains_tuple(expected):
        detail["expected_text"] = format_value_with_tuples(expected)
    if contains_tuple(actual):
        detail["got_text"] = format_value_with_tuples(actual)
    return detail
