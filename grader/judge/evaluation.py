"""Evaluates one execution result against its case's expected value, or against the verdict of its checker."""

from collections.abc import Sequence
from functools import cached_property

from grader.judge.cases import TestCase, unwrap_single_value
from grader.judge.comparison import Difference, find_difference, get_mismatch_indices
from grader.judge.difference_messages import describe_incorrect_parts, explain_difference
from grader.judge.plots import plot_first_long_vector
from grader.judge.requirements import find_violations
from grader.judge.tolerance import Tolerance, inherit_absolute_tolerances
from grader.models.codec import unpack_value
from grader.models.results import CaseDetail, Finding, RecordedValue
from grader.models.value_formatting import contains_tuple, format_value_with_tuples
from grader.models.values import Trace, Value, to_json
from grader.sandbox.execution_result import ExecutionResult
from grader.utils.text import format_ordinal

_MAX_EARLIER_VALUES = 4


class CaseEvaluation:
    """The verdict on one solution's result for one case.

    Attributes:
        is_correct: Whether the value is correct, regardless of `violations`.
        difference: The first difference from the expected value. None if there is none, or the case has a checker.
        violations: The requirements that the result violates.
        has_value: Whether the call returned, or a script recorded an incorrect value before it failed.
        has_failed: Whether the case was run and the result is not correct.
    """

    def __init__(
        self, case: TestCase, execution: ExecutionResult, rejection: str = "", tolerance: Tolerance | None = None
    ) -> None:
        """`execution` must come from `case.drop_unjudged_values`. `rejection` is the checker's message, if any."""
        self.case = case
        self.execution = execution
        self.rejection = rejection
        self.tolerance = tolerance or case.tolerance
        self.is_correct = False
        self.difference: Difference | None = None
        self.violations: list[Finding] = []
        if execution.status == "returned":
            if not case.checker_source and execution.packed_value != case.packed_expected:
                self.difference = find_difference(case.expected, execution.value, self.tolerance)
            self.is_correct = self.difference is None and not rejection
            has_correct_structure = (
                self.difference.kind in ("elements", "cells") if self.difference else self.is_correct
            )
            self.violations = find_violations(case, execution, has_correct_structure=has_correct_structure)
        elif isinstance(execution.value, Trace) and not case.checker_source:
            # An incorrect value that precedes the error is reported instead, as it is often the cause.
            difference = find_difference(case.expected, execution.value, self.tolerance)
            if difference and difference.kind != "control_flow":
                self.difference = difference
        self.has_value = execution.status == "returned" or self.difference is not None
        self.has_failed = not self.is_correct and execution.status != "skipped"
        self._output_match_cache: dict[bytes, bool] = {}

    def widen_tolerance(self, extra_error: float) -> CaseEvaluation:
        """Returns a new evaluation of the same result, with `extra_error` added to the absolute tolerance."""
        tolerance = self.tolerance._replace(absolute=self.tolerance.absolute + extra_error, margin=extra_error)
        return CaseEvaluation(self.case, self.execution, self.rejection, tolerance)

    def matches_output(self, packed_output: bytes) -> bool:
        """Whether the result equals `packed_output`, a known mistake's value, within the tolerance."""
        if packed_output not in self._output_match_cache:
            self._output_match_cache[packed_output] = self.compare_with_output(packed_output) is None
        return self._output_match_cache[packed_output]

    def compare_with_output(self, packed_output: bytes) -> Difference | None:
        """Returns the first difference of the result from `packed_output`, a known mistake's value."""
        output = inherit_absolute_tolerances(unpack_value(packed_output), self.case.expected, self.tolerance)
        return find_difference(output, self.execution.value, self.tolerance)

    @cached_property
    def mismatch_indices(self) -> Sequence[int]:
        """The flat indices of the incorrect elements, if `difference` is in the elements of an array."""
        return get_mismatch_indices(self.difference, self.tolerance) if self.difference else []

    @property
    def compared_values(self) -> tuple[Value, Value]:
        """The expected and the actual value that a report shows. For a script, they are the first that differ."""
        expected = self.case.expected
        actual = self.execution.value if self.has_value else None
        if not (self.difference and isinstance(expected, Trace) and isinstance(actual, Trace)):
            return unwrap_single_value(expected), unwrap_single_value(actual)
        index = self.difference.trace_index
        expected_item = expected.items[index] if index < len(expected.items) else None
        actual_item = None if self.difference.kind == "control_flow" else actual.items[index]
        return expected_item, actual_item

    @cached_property
    def explanation(self) -> CaseDetail:
        """The message and the evidence for a result that `has_value` and is incorrect or has violations."""
        expected, actual = self.case.expected, self.execution.value
        if not self.difference:
            message = self.rejection or " ".join(violation["message"] for violation in self.violations)
            detail: CaseDetail = {"got": to_json(unwrap_single_value(actual)), "message": message}
            return self._add_reference_plot(detail) if self.rejection else detail
        if isinstance(expected, Trace) and isinstance(actual, Trace):
            return self._explain_trace_difference(self.difference, expected, actual)
        detail = explain_difference(self.difference, self.mismatch_indices, self.case.config["decimals"])
        detail["message"] += describe_incorrect_parts(expected, actual, self.tolerance)
        return {**detail, "got": to_json(actual)}

    def _add_reference_plot(self, detail: CaseDetail) -> CaseDetail:
        """Plots the first long vector beside the reference's, as a checker does not say which elements it rejects."""
        for label, expected, actual in self._pair_labelled_values():
            if plotted_part := plot_first_long_vector(expected, actual):
                path, plot = plotted_part
                subject = f"part {path} of {label}" if path else label
                message = f"{detail['message']} The plot is of {subject}, beside that of one right answer."
                return {**detail, "message": message, "plot": plot}
        return detail

    def _pair_labelled_values(self) -> list[tuple[str, Value, Value]]:
        """Returns a label, the expected value and the actual value for the result, or for each item of a trace."""
        expected, actual = self.case.expected, self.execution.value
        if not (isinstance(expected, Trace) and isinstance(actual, Trace)):
            return [("the result", expected, actual)]
        if expected.capture_points != actual.capture_points:
            return []
        labels = [f"`{self.case.get_capture_label(point)}`" for point in expected.capture_points]
        return list(zip(labels, expected.items, actual.items, strict=True))

    def _explain_trace_difference(self, difference: Difference, expected: Trace, actual: Trace) -> CaseDetail:
        """Explains the first incorrect value of a script, with the script so far and the values just before it."""
        case, index = self.case, difference.trace_index
        assert case.script
        is_expected_value = index < len(expected.capture_points)
        capture_point = expected.capture_points[index] if is_expected_value else actual.capture_points[index]
        label = case.get_capture_label(capture_point)
        expected_item, actual_item = self.compared_values

        detail = case.get_script_excerpt(case.script["sites"][capture_point]["line"])
        detail["expression"] = label
        detail["earlier"] = [
            _build_recorded_value(case.get_capture_label(actual.capture_points[earlier]), actual.items[earlier])
            for earlier in range(max(0, index - _MAX_EARLIER_VALUES), index)
        ]
        detail["expected"] = to_json(case.round_for_display(expected_item))

        subject = f"`{label}`"
        visit_number = expected.capture_points[:index].count(capture_point) + 1
        if visit_number > 1 or expected.capture_points.count(capture_point) > 1:
            subject += f", the {format_ordinal(visit_number)} time"

        if difference.kind == "control_flow":
            actual_event = "ended"
            if index < len(actual.capture_points):
                actual_event = f"showed `{case.get_capture_label(actual.capture_points[index])}`"
            expected_event = f"shown {subject}" if is_expected_value else "ended"
            detail["message"] = f"With your code the script {actual_event} where it should have {expected_event}."
            return detail

        detail |= explain_difference(difference, self.mismatch_indices, case.config["decimals"], in_script=True)
        detail["got"] = to_json(actual_item)
        detail["message"] = f"{subject}: {detail['message']}"
        detail["message"] += describe_incorrect_parts(expected_item, actual_item, self.tolerance)
        if case.script["in_place"]:
            detail["message"] += f" Change `{label}` in place: what the function returns is not used."
        return detail


def _build_recorded_value(expression: str, value: Value) -> RecordedValue:
    recorded: RecordedValue = {"expression": expression, "value": to_json(value)}
    if contains_tuple(value):
        recorded["value_text"] = format_value_with_tuples(value)
    return recorded
