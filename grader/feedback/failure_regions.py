"""Describes where a result is incorrect: in which of its rows, or for which inputs.

A *flag argument* is a list of booleans, or of zeros and ones, such as a mask of terminal steps.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from grader.judge.evaluation import CaseEvaluation
from grader.models.values import NumericArray

_MIN_SUPPORTING_CASES = 3  # On each side of a condition, so that it is unlikely to hold by chance.


def get_mismatched_arrays(evaluation: CaseEvaluation) -> tuple[NumericArray, NumericArray] | None:
    """Returns the expected and the actual value, if they differ and each as a whole is an array of real numbers."""
    if not evaluation.difference or evaluation.difference.path:
        return None
    expected, actual = evaluation.difference.expected, evaluation.difference.actual
    if not (isinstance(expected, NumericArray) and isinstance(actual, NumericArray)):
        return None
    return None if "complex" in (expected.kind, actual.kind) else (expected, actual)


def describe_failure_regions(failures: Sequence[CaseEvaluation], successes: Sequence[CaseEvaluation]) -> Iterator[str]:
    """Yields sentences that are true of all `failures`, the most informative first."""
    if len(failures) < _MIN_SUPPORTING_CASES:
        return
    argument_names = list(failures[0].case.args)
    for name in argument_names:
        if sentence := _describe_failures_at_flags(name, failures):
            yield sentence
        if _does_condition_separate_cases(name, _is_any_flag_set, failures, successes):
            yield f"Your result is wrong only when `{name}` is set at some step."
    for name in argument_names:
        if _does_condition_separate_cases(name, _is_last_number_nonzero, failures, successes):
            yield f"Your result is wrong only when the last value of `{name}` is not 0."
    if sentence := _describe_correct_end_row(failures):
        yield sentence


def _describe_failures_at_flags(name: str, failures: Sequence[CaseEvaluation]) -> str | None:
    """Returns a sentence if the flag argument `name` has the same state at every incorrect row of all `failures`."""
    flag_lists = [_parse_flags(failure.case.args.get(name)) or [] for failure in failures]
    if sum(len(set(flags)) == 2 for flags in flag_lists) < _MIN_SUPPORTING_CASES:
        return None
    flag_states: set[bool] = set()
    for failure, flags in zip(failures, flag_lists, strict=True):
        shape = _get_shape_if_rows_differ(failure)
        if not shape or shape[0] != len(flags):
            return None
        row_size = math.prod(shape[1:])
        flag_states.update(flags[index // row_size] for index in failure.mismatch_indices)
    if len(flag_states) != 1:
        return None
    state = "set" if True in flag_states else "not set"
    return f"Your result is wrong only at the steps where `{name}` is {state}."


def _describe_correct_end_row(failures: Sequence[CaseEvaluation]) -> str | None:
    """Returns a sentence if the first row, or else the last row, is correct in all `failures`."""
    is_first_row_correct = is_last_row_correct = are_all_matrices = True
    for failure in failures:
        shape = _get_shape_if_rows_differ(failure)
        if not shape:
            return None
        row_size = math.prod(shape[1:])
        is_first_row_correct &= failure.mismatch_indices[0] // row_size != 0
        is_last_row_correct &= failure.mismatch_indices[-1] // row_size != shape[0] - 1
        are_all_matrices &= len(shape) > 1
    noun = "row" if are_all_matrices else "entry"
    if is_first_row_correct:
        return f"The first {noun} of your result is right. It goes wrong only after that."
    if is_last_row_correct:
        return f"The last {noun} of your result is right. It goes wrong only before that."
    return None


def _get_shape_if_rows_differ(evaluation: CaseEvaluation) -> tuple[int, ...] | None:
    """Returns the result's shape if it is a correctly shaped array, of rank 1 or more, with incorrect elements."""
    arrays = get_mismatched_arrays(evaluation)
    if not arrays:
        return None
    expected, _ = arrays
    return expected.shape if expected.shape and evaluation.mismatch_indices else None


def _does_condition_separate_cases(
    name: str,
    condition: Callable[[Any], bool | None],
    failures: Sequence[CaseEvaluation],
    successes: Sequence[CaseEvaluation],
) -> bool:
    """Whether the argument `name` satisfies `condition` in all `failures`, and mostly does not in `successes`.

    `condition` returns None for an argument that it does not apply to.
    """
    if not all(condition(failure.case.args.get(name)) for failure in failures):
        return False
    arguments: list[Any] = [success.case.args.get(name) for success in successes]
    verdicts = list(map(condition, arguments))
    unsatisfying = [argument for argument, verdict in zip(arguments, verdicts, strict=True) if verdict is False]
    return (
        len(unsatisfying) >= _MIN_SUPPORTING_CASES
        and any(len(argument) > 2 for argument in unsatisfying)
        and verdicts.count(True) <= len(failures)
    )


def _parse_flags(argument: Any) -> list[bool] | None:
    """Returns `argument` as booleans, or None if it is not a non-empty flag argument."""
    if not (isinstance(argument, list) and argument):
        return None
    if {bool, int}.issuperset(map(type, argument)) and {0, 1}.issuperset(argument):
        return list(map(bool, argument))
    return None


def _is_any_flag_set(argument: Any) -> bool | None:
    """Returns None unless `argument` is a flag argument."""
    flags = _parse_flags(argument)
    return None if flags is None else any(flags)


def _is_last_number_nonzero(argument: Any) -> bool | None:
    """Returns None unless `argument` is a list that ends with a number."""
    if isinstance(argument, list) and argument and type(argument[-1]) in (int, float):
        return bool(argument[-1] != 0)
    return None
