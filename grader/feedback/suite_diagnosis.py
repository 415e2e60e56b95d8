"""Identifies a known mistake by comparing a solution's outputs on the visible tests with the mistake's."""

from collections.abc import Sequence
from typing import NamedTuple

from grader.feedback.combinations import CombinationSearch
from grader.judge.comparison import find_difference
from grader.judge.suites import SuiteTestEvaluation
from grader.models.answer_key import (
    OUTPUT_CORRECT,
    OUTPUT_RAISED,
    OUTPUT_UNFINISHED,
    AnswerKey,
    Mistake,
    is_incorrect_value,
)
from grader.models.codec import pack_value, unpack_value


def encode_test_output(evaluation: SuiteTestEvaluation) -> bytes:
    """Returns an `OUTPUT_*` marker, or else the packed incorrect value or, without one, pytest's explanation."""
    if evaluation.is_correct:
        return OUTPUT_CORRECT
    if evaluation.execution.status == "raised":
        return OUTPUT_RAISED + evaluation.execution.exception.encode()
    if evaluation.status != "wrong":
        return OUTPUT_UNFINISHED
    if evaluation.incorrect_call:
        return evaluation.incorrect_call.call.actual
    return pack_value(evaluation.outcome.message)


def diagnose_test_mistakes(answer_key: AnswerKey, evaluations: Sequence[SuiteTestEvaluation]) -> list[Mistake]:
    """Returns the one known mistake that matches the visible tests' `evaluations`, or the several that do together."""
    if matches := find_mistakes_matching_tests(answer_key, evaluations):
        return matches if len(matches) == 1 else []
    observations = [
        _TestObservation(index, evaluation)
        for index, evaluation in enumerate(evaluations)
        if encode_test_output(evaluation) != OUTPUT_UNFINISHED
    ]
    mistake_ids = CombinationSearch(observations, answer_key["shown_tests"]["behaviours"], {}).find_mistake_ids()
    return [mistake for mistake in answer_key["mistakes"] if mistake["id"] in mistake_ids]


class _TestObservation(NamedTuple):
    test_index: int
    evaluation: SuiteTestEvaluation

    @property
    def is_correct(self) -> bool:
        return self.evaluation.is_correct

    def select_output(self, outputs: Sequence[bytes]) -> bytes:
        return outputs[self.test_index]

    def matches_output(self, output: bytes) -> bool:
        return _is_same_output(output, self.evaluation)


def _is_same_output(variant_output: bytes, evaluation: SuiteTestEvaluation) -> bool:
    output = encode_test_output(evaluation)
    if output != variant_output and is_incorrect_value(output) and is_incorrect_value(variant_output):
        return not find_difference(unpack_value(variant_output), unpack_value(output), evaluation.tolerance)
    return output == variant_output


def find_mistakes_matching_tests(answer_key: AnswerKey, evaluations: Sequence[SuiteTestEvaluation]) -> list[Mistake]:
    """Returns the known mistakes that have a variant with the outputs of `evaluations`, those of the visible tests."""
    behaviours = answer_key["shown_tests"]["behaviours"] if "shown_tests" in answer_key else {}
    return [
        mistake
        for mistake in answer_key["mistakes"]
        if any(_matches_variant(outputs, evaluations) for outputs in behaviours.get(mistake["id"], ()))
    ]


def _matches_variant(variant_outputs: Sequence[bytes], evaluations: Sequence[SuiteTestEvaluation]) -> bool:
    matched_outputs = []
    for variant_output, evaluation in zip(variant_outputs, evaluations, strict=True):
        output = encode_test_output(evaluation)
        if OUTPUT_UNFINISHED in (output, variant_output):
            continue
        if not _is_same_output(variant_output, evaluation):
            return False
        matched_outputs.append(output)
    # Many unrelated bugs raise in every test, so equal exceptions count only alongside passes.
    has_exception = any(output.startswith(OUTPUT_RAISED) for output in matched_outputs)
    return any(map(is_incorrect_value, matched_outputs)) or (has_exception and OUTPUT_CORRECT in matched_outputs)
