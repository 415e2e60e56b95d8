"""Builds the feedback for a failing solution, using only inputs that the learner may see."""

from collections.abc import Sequence
from typing import NamedTuple

from grader.feedback.diagnosis import diagnose_mistake, diagnose_mistake_pair, has_modified_argument
from grader.feedback.patterns import find_pattern
from grader.judge.evaluation import CaseEvaluation
from grader.judge.requirements import find_unrounded_element
from grader.judge.scoring import SolutionEvaluation, build_case_detail
from grader.models.answer_key import AnswerKey, Mistake
from grader.models.results import Finding, Result
from grader.models.source import Source
from grader.models.values import is_finite, iter_arrays
from grader.utils.text import format_count, get_first_sentence
lazy from grader.feedback.combinations import diagnose_case_combination
lazy from grader.feedback.composition import diagnose_composition
lazy from grader.feedback.suite_diagnosis import diagnose_test_mistakes
lazy from grader.feedback.unfinished_code import explain_unfinished_code

_MAX_COUNTEREXAMPLE_SIZE = 40  # The largest input, in numbers, that a learner can work through by hand.
_MAX_DETECTED_DECIMALS = 6
_STATEFUL_SOLUTION_MESSAGE = (
    "Your code gives two different results for one input. Does it keep something from call to call, "
    "in a global, a class's own attribute or a default argument?"
)


class Feedback(NamedTuple):
    """The explanation of a solution's failures."""

    mistakes: Sequence[Mistake] = ()
    pattern: str | None = None
    counterexample: CaseEvaluation | None = None


def add_feedback(answer_key: AnswerKey, source: Source, solution: SolutionEvaluation, result: Result) -> None:
    """Fills in the `diagnosis`, the `pattern` and the `counterexample` of the scored `result`."""
    feedback = _analyze_failures(answer_key, solution)
    if not feedback.mistakes and (hint := explain_unfinished_code(answer_key, source, result)):
        feedback = feedback._replace(pattern=hint)
    result["pattern"] = feedback.pattern
    result["diagnosis"] += [{"id": mistake["id"], "message": mistake["message"]} for mistake in feedback.mistakes]
    if solution.matching_variables and not feedback.mistakes:
        result["matching_variables"] = list(solution.matching_variables)
    if feedback.counterexample:
        result["counterexample"] = build_case_detail(answer_key, source, feedback.counterexample)

    # An incorrect value matters more than a violation. If no known mistake explains it, the pattern leads the report.
    failure_count = sum(evaluation.has_failed for evaluation in solution.visible)
    has_undiagnosed_failures = failure_count > 0 and not feedback.mistakes
    if has_undiagnosed_failures and result["broken"] and not result["pattern"]:
        case_count = format_count(len(solution.visible), "case")
        result["pattern"] = (
            f"Your result is wrong in {failure_count} of the {case_count} that you can see. Put that right first."
        )
    _add_violation_advice(answer_key, result, has_undiagnosed_failures=has_undiagnosed_failures)


def _add_violation_advice(answer_key: AnswerKey, result: Result, *, has_undiagnosed_failures: bool) -> None:
    """Adds the author's advice for each violated requirement that the problem lists among its mistakes.

    The advice goes into the diagnosis, unless it would lead the report there ahead of undiagnosed failures.
    """
    advice_by_id = {mistake["id"]: mistake["message"] for mistake in answer_key["mistakes"]}
    for index, violation in enumerate(result["broken"]):
        if violation["id"] not in advice_by_id:
            continue
        message = f"{get_first_sentence(violation['message'])} {advice_by_id[violation['id']]}"
        finding = Finding(id=violation["id"], message=message)
        if has_undiagnosed_failures:
            result["broken"][index] = finding
        else:
            result["diagnosis"].append(finding)


def _analyze_failures(answer_key: AnswerKey, solution: SolutionEvaluation) -> Feedback:
    """Explains the failures by the first that fits: retained state, known mistakes, excess rounding or a pattern."""
    repeated_case = solution.repeated_case
    if repeated_case and repeated_case.has_failed and repeated_case.execution.status == "returned":
        return Feedback(pattern=_STATEFUL_SOLUTION_MESSAGE)  # No single call would reproduce the bug.

    evaluations = [*solution.visible, *solution.small_cases]
    counterexample = _select_counterexample(solution.visible, solution.small_cases)
    if not any(evaluation.has_failed for evaluation in evaluations):
        mistakes = diagnose_test_mistakes(answer_key, solution.visible_tests) if solution.visible_tests else []
        return Feedback(mistakes, counterexample=counterexample)
    if mistakes := _diagnose_mistakes(answer_key, evaluations):
        return Feedback(mistakes, counterexample=counterexample)

    required_decimals = answer_key["rules"]["decimals"]
    decimals = _detect_excess_rounding(evaluations, required_decimals)
    if decimals is not None:
        lenient_evaluations = [evaluation.widen_tolerance(0.5 * 10.0**-decimals) for evaluation in evaluations]
        mistakes = _diagnose_mistakes(answer_key, lenient_evaluations)
        if mistakes or not any(evaluation.has_failed for evaluation in lenient_evaluations):
            requirement = "no rounding" if required_decimals is None else format_count(required_decimals, "decimal")
            pattern = f"You round to {format_count(decimals, 'decimal')}, and this problem asks for {requirement}."
            return Feedback(mistakes, pattern, counterexample)
    return Feedback(pattern=find_pattern(evaluations), counterexample=counterexample)


def _diagnose_mistakes(answer_key: AnswerKey, evaluations: Sequence[CaseEvaluation]) -> list[Mistake]:
    """Returns the one known mistake that matches, or else the several that do together, or else an empty list."""
    if mistake := diagnose_mistake(answer_key["mistakes"], evaluations):
        return [mistake]
    if len(answer_key["mistakes"]) < 2 or has_modified_argument(evaluations):
        return []
    # A pair is matched on a sample of the cases, so the others may show a third mistake.
    mistakes = max(
        diagnose_mistake_pair(answer_key, evaluations), diagnose_case_combination(answer_key, evaluations), key=len
    )
    return mistakes or diagnose_composition(answer_key, evaluations)


def _select_counterexample(
    visible: Sequence[CaseEvaluation], small_cases: Sequence[CaseEvaluation]
) -> CaseEvaluation | None:
    """Returns the smallest case that fails or, if none fails, that violates a requirement. A large one is not used."""
    smallest_first = [*small_cases, *sorted(visible, key=lambda evaluation: evaluation.case.input_size)]
    candidates = [evaluation for evaluation in smallest_first if evaluation.has_failed]
    if not candidates:
        candidates = [evaluation for evaluation in smallest_first if evaluation.violations]
    candidates = [evaluation for evaluation in candidates if evaluation.case.input_size <= _MAX_COUNTEREXAMPLE_SIZE]
    if not candidates:
        return None
    # A tiny input often causes a division by zero, which would hide the incorrect number that a visible case shows.
    if _has_undefined_result(candidates[0]) and any(
        evaluation.has_failed and not _has_undefined_result(evaluation) for evaluation in visible
    ):
        return next((evaluation for evaluation in candidates if not _has_undefined_result(evaluation)), None)
    return candidates[0]


def _has_undefined_result(evaluation: CaseEvaluation) -> bool:
    """Whether the solution divided by zero, or gave an infinity or NaN where a finite value was expected."""
    if not evaluation.difference:
        return evaluation.execution.exception == "ZeroDivisionError"
    expected, actual = evaluation.difference.expected, evaluation.difference.actual
    return all(map(is_finite, iter_arrays(expected))) and not all(map(is_finite, iter_arrays(actual)))


def _detect_excess_rounding(evaluations: Sequence[CaseEvaluation], required_decimals: int | None) -> int | None:
    """Returns the number of decimals that every result is rounded to, if the expected values have more."""
    returned = [evaluation for evaluation in evaluations if evaluation.execution.status == "returned"]

    def are_results_rounded(decimals: int) -> bool:
        return all(find_unrounded_element(evaluation.execution.value, decimals) is None for evaluation in returned)

    if are_results_rounded(0):
        return None  # Zeros in place of small values are no evidence of rounding.
    max_decimals = _MAX_DETECTED_DECIMALS if required_decimals is None else required_decimals - 1
    for decimals in range(1, max_decimals + 1):
        if are_results_rounded(decimals):
            is_excess = any(find_unrounded_element(evaluation.case.expected, decimals) for evaluation in returned)
            return decimals if is_excess else None
    return None
