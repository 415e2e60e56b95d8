"""Identifies two or three known mistakes in one formula, whose joint output is not in the answer key.

A mistake often adds a term to the result, scales it, reverses it or truncates it, whatever else is wrong. Its *effect*,
relative to the expected value, then predicts the joint output from that of the *base*: the other mistake or pair.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from grader.judge.evaluation import CaseEvaluation
from grader.models.answer_key import OUTPUT_CORRECT, OUTPUT_UNFINISHED, AnswerKey, Mistake, is_incorrect_value
from grader.models.codec import unpack_value
from grader.models.values import NumericArray, Value, count_elements, get_inexact_elements, iter_leaves

_MAX_RESULT_ELEMENTS = 200
_MIN_CONFIRMATIONS = 3
_RELATIVE_TOLERANCE = 1e-5

type _Elements = Sequence[float]
type _Arrays = list[_Elements]  # One entry for each array in a result.


class _Variant(NamedTuple):
    mistake_ids: frozenset[str]
    outputs: Sequence[bytes]  # As in `Mistake.behaviours`.


def diagnose_composition(answer_key: AnswerKey, evaluations: Sequence[CaseEvaluation]) -> list[Mistake]:
    """Returns the mistakes that are in each of the smallest compositions which give the solution's values.

    `evaluations` are those of the visible cases and then the small cases, in the answer key's order.
    """
    cases = [case for index, evaluation in enumerate(evaluations) if (case := _NumericCase.create(index, evaluation))]
    cases.sort(key=lambda case: not case.has_failed)  # Those refute a composition soonest.
    if sum(case.has_failed for case in cases) < _MIN_CONFIRMATIONS:
        return []
    singles = [
        _Variant(frozenset([mistake["id"]]), outputs)
        for mistake in answer_key["mistakes"]
        for outputs in mistake["behaviours"]
    ]
    pairs = [
        _Variant(frozenset(pair["ids"]), outputs) for pair in answer_key["pairs"] for outputs in pair["behaviours"]
    ]
    for bases in (singles, pairs):
        if explanations := list(_iter_explanations(bases, singles, cases)):
            mistake_ids = frozenset.intersection(*explanations)
            return [mistake for mistake in answer_key["mistakes"] if mistake["id"] in mistake_ids]
    return []


def _iter_explanations(
    bases: Sequence[_Variant], effects: Sequence[_Variant], cases: Sequence[_NumericCase]
) -> Iterator[frozenset[str]]:
    for base in bases:
        base_cases = [case for case in cases if case.has_value(base)]
        for effect in effects:
            if base.mistake_ids.isdisjoint(effect.mistake_ids) and _explains_cases(base, effect, base_cases):
                yield base.mistake_ids | effect.mistake_ids


def _explains_cases(base: _Variant, effect: _Variant, cases: Sequence[_NumericCase]) -> bool:
    """Whether the composition gives the solution's value on all `cases`, and several of them need each variant."""
    compared_cases = []
    for case in cases:
        if case.has_value(effect):
            if not case.matches_composition(base, effect):
                return False
            compared_cases.append(case)
    informative_cases = [case for case in compared_cases if case.is_informative]
    return all(
        sum(not case.matches_variant(variant) for case in informative_cases) >= _MIN_CONFIRMATIONS
        for variant in (base, effect)
    )


class _NumericCase:
    """A case without a checker, on which the solution returned only numbers, in the expected shapes."""

    def __init__(self, index: int, evaluation: CaseEvaluation, expected: _Arrays, actual: _Arrays) -> None:
        self.has_failed = evaluation.has_failed
        # Any bug that returns zeros resembles a mistake that scales by zero.
        self.is_informative = self.has_failed and any(map(any, actual))
        self._index = index
        self._evaluation = evaluation
        self._expected, self._actual = expected, actual
        self._arrays_by_output: dict[bytes, _Arrays | None] = {OUTPUT_CORRECT: expected}

    @classmethod
    def create(cls, index: int, evaluation: CaseEvaluation) -> _NumericCase | None:
        case, execution = evaluation.case, evaluation.execution
        if (
            execution.status != "returned"
            or case.checker_source
            or count_elements(case.expected) > _MAX_RESULT_ELEMENTS
        ):
            return None
        expected, actual = (
            _extract_arrays(case.expected, case.expected),
            _extract_arrays(execution.value, case.expected),
        )
        return cls(index, evaluation, expected, actual) if expected and actual else None

    def has_value(self, variant: _Variant) -> bool:
        output = variant.outputs[self._index] if self._index < len(variant.outputs) else OUTPUT_UNFINISHED
        return output == OUTPUT_CORRECT or is_incorrect_value(output)

    def matches_variant(self, variant: _Variant) -> bool:
        output = variant.outputs[self._index]
        return output != OUTPUT_CORRECT and self._evaluation.matches_output(output)

    def matches_composition(self, base: _Variant, effect: _Variant) -> bool:
        """Whether each array of the solution's result follows from those of `base` and `effect`, by one rule."""
        base_arrays, effect_arrays = self._get_arrays(base), self._get_arrays(effect)
        if base_arrays is None or effect_arrays is None:
            return False
        for actual, *arrays in zip(self._actual, self._expected, base_arrays, effect_arrays, strict=True):
            if not any(self._are_close(prediction, actual) for prediction in self._iter_predictions(*arrays)):
                return False
        return True

    def _iter_predictions(self, expected: _Elements, base: _Elements, effect: _Elements) -> Iterator[Iterable[float]]:
        """Yields the joint output for each way in which `effect` may derive from `expected`."""
        yield map(_add_effect, expected, base, effect, strict=True)
        yield map(_scale_by_effect, expected, base, effect, strict=True)
        if len(expected) > 1 and self._are_close(reversed(expected), effect):
            yield reversed(base)
        if self._are_close(map(_truncate, expected), effect):
            yield map(_truncate, base)

    def _are_close(self, predicted: Iterable[float], actual: _Elements) -> bool:
        absolute_tolerance = self._evaluation.tolerance.absolute
        for predicted_element, element in zip(predicted, actual, strict=True):
            if not math.isclose(predicted_element, element, rel_tol=_RELATIVE_TOLERANCE, abs_tol=absolute_tolerance):
                return False
        return True

    def _get_arrays(self, variant: _Variant) -> _Arrays | None:
        output = variant.outputs[self._index]
        if output not in self._arrays_by_output:
            self._arrays_by_output[output] = _extract_arrays(unpack_value(output), self._evaluation.case.expected)
        return self._arrays_by_output[output]


def _add_effect(expected: float, base: float, effect: float) -> float:
    return base + (effect - expected)


def _scale_by_effect(expected: float, base: float, effect: float) -> float:
    """Where `expected` is 0 the factor is unknown, and is taken to be -1. `_add_effect` covers a factor of 1."""
    return base * (effect / expected) if expected else effect - base


def _truncate(element: float) -> float:
    return math.modf(element)[1]


def _extract_arrays(value: Value, expected: Value) -> _Arrays | None:
    """Returns the elements of each array in `value`, or None unless it is real arrays shaped like `expected`."""
    arrays, expected_arrays = list(iter_leaves(value)), list(iter_leaves(expected))
    if len(arrays) != len(expected_arrays):
        return None
    elements = []
    for array, expected_array in zip(arrays, expected_arrays, strict=True):
        if not (isinstance(array, NumericArray) and isinstance(expected_array, NumericArray)):
            return None
        if array.shape != expected_array.shape or array.kind == "complex":
            return None
        elements.append(get_inexact_elements(array))
    return elements
