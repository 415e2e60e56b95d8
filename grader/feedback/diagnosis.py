"""Identifies known mistakes by comparing a solution's outputs with theirs, on inputs that are not hidden.

In this module, `evaluations` are those of the visible cases and then the small cases, in the answer key's order.
"""

from collections.abc import Sequence

from grader.judge.evaluation import CaseEvaluation
from grader.judge.requirements import MODIFIED_ARGUMENT
from grader.models.answer_key import (
    OUTPUT_CORRECT,
    OUTPUT_RAISED,
    OUTPUT_UNFINISHED,
    AnswerKey,
    Mistake,
    is_incorrect_value,
)
from grader.models.values import Trace

# A match that could otherwise be a coincidence needs this many equal incorrect values.
_MIN_MATCHING_VALUES = 3


def diagnose_mistake(mistakes: Sequence[Mistake], evaluations: Sequence[CaseEvaluation]) -> Mistake | None:
    """Returns the one of `mistakes` that matches `evaluations` best, or None if none matches or there is a tie."""
    if has_modified_argument(evaluations):
        mistakes = [mistake for mistake in mistakes if mistake["may_modify"]]
    matches = find_best_matching_mistakes(mistakes, evaluations)
    return matches[0] if len(matches) == 1 else None


def diagnose_mistake_pair(answer_key: AnswerKey, evaluations: Sequence[CaseEvaluation]) -> list[Mistake]:
    """Returns the two mistakes that together explain all of `evaluations`, or none unless exactly one pair does."""
    matching_pairs = [
        pair
        for pair in answer_key["pairs"]
        if any(_is_conclusive_match(outputs, evaluations) for outputs in pair["behaviours"])
    ]
    if len(matching_pairs) != 1:
        return []
    return [mistake for mistake in answer_key["mistakes"] if mistake["id"] in matching_pairs[0]["ids"]]


def has_modified_argument(evaluations: Sequence[CaseEvaluation]) -> bool:
    """Whether the solution modifies an argument.

    Such code can read back its own output, and so resemble by accident a mistake that modifies nothing.
    """
    return any(
        violation["id"] == MODIFIED_ARGUMENT for evaluation in evaluations for violation in evaluation.violations
    )


def find_best_matching_mistakes(mistakes: Sequence[Mistake], evaluations: Sequence[CaseEvaluation]) -> list[Mistake]:
    """Returns the `mistakes` that have a variant which matches `evaluations` with the fewest unconfirmed outputs."""
    matches = []
    for mistake in mistakes:
        for outputs in mistake["behaviours"]:
            unconfirmed_count = _count_unconfirmed_outputs(outputs, evaluations)
            if unconfirmed_count is not None:
                matches.append((unconfirmed_count, mistake))
    min_count = min((count for count, _ in matches), default=0)
    best_matches_by_id = {mistake["id"]: mistake for count, mistake in matches if count == min_count}
    return list(best_matches_by_id.values())


def _is_conclusive_match(outputs: Sequence[bytes], evaluations: Sequence[CaseEvaluation]) -> bool:
    """A stricter match for pairs, of which there are many: it needs several incorrect values, all confirmed."""
    return (
        _count_unconfirmed_outputs(outputs, evaluations) == 0
        and sum(map(is_incorrect_value, outputs[: len(evaluations)])) >= _MIN_MATCHING_VALUES
        and all(evaluation.execution.is_clean for evaluation in evaluations)
    )


def _count_unconfirmed_outputs(outputs: Sequence[bytes], evaluations: Sequence[CaseEvaluation]) -> int | None:
    """Matches the solution with the `outputs` of one variant of a mistake. Returns None if they do not match.

    An output is unconfirmed if only one of the two raised, or they raised different exceptions. That does not rule out
    a match that has enough equal incorrect values, since one mistake can raise in one variant and not in another.
    """
    same_incorrect_value_count = same_exception_count = both_correct_count = unconfirmed_count = 0
    for output, evaluation in zip(outputs, evaluations, strict=False):
        execution = evaluation.execution
        if output == OUTPUT_UNFINISHED or execution.status not in ("returned", "raised"):
            continue
        if output == OUTPUT_CORRECT:
            if not evaluation.is_correct:
                return None
            both_correct_count += 1
        elif output == OUTPUT_RAISED + execution.exception.encode():
            same_exception_count += 1
        elif output.startswith(OUTPUT_RAISED) or execution.status == "raised":
            if _differs_before_exception(output, evaluation):
                return None
            unconfirmed_count += 1
        elif not evaluation.matches_output(output):
            return None
        elif not evaluation.is_correct:
            same_incorrect_value_count += 1

    if unconfirmed_count:
        return unconfirmed_count if same_incorrect_value_count >= _MIN_MATCHING_VALUES else None
    # Many unrelated bugs raise on every input, so equal exceptions count only alongside correct results.
    is_match = same_incorrect_value_count > 0 or (same_exception_count > 0 and both_correct_count > 0)
    return 0 if is_match else None


def _differs_before_exception(output: bytes, evaluation: CaseEvaluation) -> bool:
    """Whether a script recorded an incorrect value, before the exception, that the mistake's `output` lacks."""
    if not evaluation.case.script or not evaluation.difference:
        return False
    if output.startswith(OUTPUT_RAISED):
        trace = evaluation.execution.value
        return isinstance(trace, Trace) and evaluation.difference.trace_index < len(trace.items) - 1
    difference = evaluation.compare_with_output(output)
    return difference is not None and difference.kind != "control_flow"
