"""Identifies several known mistakes in one solution, from the outputs that are recorded for each one alone.

An *observation* is a case's result, one value that its script shows, or a test's result. A combination of mistakes
explains a solution if every observation that none of them affects is correct, and every one that a single mistake
affects has that mistake's output. Where several interact, the output is unknown unless the answer key has that pair.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Protocol

from grader.judge.comparison import find_difference
from grader.judge.evaluation import CaseEvaluation
from grader.judge.tolerance import inherit_absolute_tolerances
from grader.models.answer_key import (
    OUTPUT_CORRECT,
    OUTPUT_UNFINISHED,
    AnswerKey,
    Mistake,
    is_incorrect_value,
)
from grader.models.codec import split_trace, unpack_value
from grader.models.values import Trace

_MAX_COMBINED_MISTAKES = 4
_MAX_CANDIDATES = 12
_MIN_CONFIRMATIONS = 3  # A mistake that affects fewer than twice as many observations needs half of them.

type _Mask = int  # One bit for each observation.


class Observation(Protocol):
    @property
    def is_correct(self) -> bool: ...

    def select_output(self, outputs: Sequence[bytes]) -> bytes:
        """Returns this observation's part of `outputs`, which are those of one variant of a mistake."""

    def matches_output(self, output: bytes) -> bool:
        """Whether the solution gave `output`, which is a packed incorrect value."""


@dataclass(slots=True)
class _Evidence:
    """How the outputs of one variant, or of one pair of variants, compare with the solution's."""

    affected: _Mask = 0  # Its output is incorrect or unknown.
    unknown: _Mask = 0
    confirmed: _Mask = 0  # The solution has the same incorrect value.
    refuted: _Mask = 0  # The solution has another output.


class _Variant(NamedTuple):
    mistake_id: str
    is_first: bool  # The answer key's pairs combine only the first variant of each mistake.
    evidence: _Evidence


def diagnose_case_combination(answer_key: AnswerKey, evaluations: Sequence[CaseEvaluation]) -> list[Mistake]:
    """`evaluations` are those of the visible cases and then the small cases, in the answer key's order."""
    outputs_by_id = {mistake["id"]: mistake["behaviours"] for mistake in answer_key["mistakes"]}
    outputs_by_pair = {frozenset(pair["ids"]): pair["behaviours"] for pair in answer_key["pairs"]}
    observations = [*_iter_case_observations(index, evaluation) for index, evaluation in enumerate(evaluations)]
    mistake_ids = CombinationSearch(observations, outputs_by_id, outputs_by_pair).find_mistake_ids()
    return [mistake for mistake in answer_key["mistakes"] if mistake["id"] in mistake_ids]


class CombinationSearch:
    def __init__(
        self,
        observations: Sequence[Observation],
        outputs_by_id: dict[str, list[list[bytes]]],
        outputs_by_pair: dict[frozenset[str], list[list[bytes]]],
    ) -> None:
        """Both dicts have the outputs of each variant, as in `Mistake.behaviours`."""
        self._observations = observations
        self._outputs_by_id = outputs_by_id
        self._outputs_by_pair = outputs_by_pair
        self._pair_evidence: dict[frozenset[str], _Evidence] = {}
        self._incorrect = sum(1 << index for index, item in enumerate(observations) if not item.is_correct)

    def find_mistake_ids(self) -> set[str]:
        """Returns the mistakes that belong to every combination which explains the solution."""
        if len(self._outputs_by_id) < 2:
            return set()
        variants = [
            _Variant(mistake_id, index == 0, self._collect_evidence(outputs))
            for mistake_id, variant_outputs in self._outputs_by_id.items()
            for index, outputs in enumerate(variant_outputs)
        ]
        candidates = [variant for variant in variants if variant.evidence.confirmed]
        candidates.sort(key=lambda variant: -variant.evidence.confirmed.bit_count())
        explanations = []
        for size in range(2, _MAX_COMBINED_MISTAKES + 1):
            for combination in combinations(candidates[:_MAX_CANDIDATES], size):
                mistake_ids = {variant.mistake_id for variant in combination}
                if len(mistake_ids) == size and self._explains_solution(combination):
                    explanations.append(mistake_ids)
        return set.intersection(*explanations) if explanations else set()

    def _collect_evidence(self, outputs: Sequence[bytes]) -> _Evidence:
        evidence = _Evidence()
        for index, observation in enumerate(self._observations):
            output, bit = observation.select_output(outputs), 1 << index
            if output == OUTPUT_CORRECT:
                evidence.refuted |= bit & self._incorrect
                continue
            evidence.affected |= bit
            if not is_incorrect_value(output):  # Whether a mistake raises, and what, depends on the code's style.
                evidence.unknown |= bit
            elif observation.matches_output(output):
                evidence.confirmed |= bit & self._incorrect
            else:
                evidence.refuted |= bit
        return evidence

    def _explains_solution(self, combination: Sequence[_Variant]) -> bool:
        affected = affected_by_two = affected_by_three = 0
        for variant in combination:
            affected_by_three |= affected_by_two & variant.evidence.affected
            affected_by_two |= affected & variant.evidence.affected
            affected |= variant.evidence.affected
        if self._incorrect & ~affected:
            return False
        for variant in combination:
            evidence = variant.evidence
            isolated = evidence.affected & ~affected_by_two
            known_count = (evidence.affected & ~evidence.unknown).bit_count()
            confirmation_count = (evidence.confirmed & isolated).bit_count()
            if evidence.refuted & isolated or confirmation_count < min(_MIN_CONFIRMATIONS, known_count / 2):
                return False
        return not any(
            self._get_pair_evidence(first, second).refuted
            & first.evidence.affected
            & second.evidence.affected
            & ~affected_by_three
            for first, second in combinations(combination, 2)
            if first.is_first and second.is_first
        )

    def _get_pair_evidence(self, first: _Variant, second: _Variant) -> _Evidence:
        """The evidence is empty unless the answer key has exactly one way to combine the two variants."""
        pair = frozenset((first.mistake_id, second.mistake_id))
        if pair not in self._pair_evidence:
            variant_outputs = self._outputs_by_pair.get(pair, [])
            is_known = len(variant_outputs) == 1
            self._pair_evidence[pair] = self._collect_evidence(variant_outputs[0]) if is_known else _Evidence()
        return self._pair_evidence[pair]


def _iter_case_observations(case_index: int, evaluation: CaseEvaluation) -> Iterator[Observation]:
    """Yields one for each value of a script that ran to its end, and otherwise one for the whole case."""
    execution, expected = evaluation.execution, evaluation.case.expected
    if execution.status not in ("returned", "raised"):
        return
    if (
        execution.status == "returned"
        and not evaluation.case.checker_source
        and isinstance(expected, Trace)
        and isinstance(execution.value, Trace)
        and expected.capture_points == execution.value.capture_points
        and len(expected.items) > 1
    ):
        script_run = _ScriptRun(case_index, evaluation, expected, execution.value)
        yield from (_ScriptValueObservation(script_run, index) for index in range(len(expected.items)))
    else:
        yield _CaseObservation(case_index, evaluation)


class _CaseObservation(NamedTuple):
    case_index: int
    evaluation: CaseEvaluation

    @property
    def is_correct(self) -> bool:
        return self.evaluation.is_correct

    def select_output(self, outputs: Sequence[bytes]) -> bytes:
        return outputs[self.case_index] if self.case_index < len(outputs) else OUTPUT_UNFINISHED

    def matches_output(self, output: bytes) -> bool:
        evaluation = self.evaluation
        return evaluation.execution.status == "returned" and not self.is_correct and evaluation.matches_output(output)


class _ScriptRun:
    """A script's run that reached the same capture points as the reference's."""

    def __init__(self, case_index: int, evaluation: CaseEvaluation, expected: Trace, actual: Trace) -> None:
        self.expected, self.actual = expected, actual
        self.tolerance = evaluation.tolerance
        self._case = _CaseObservation(case_index, evaluation)
        self._expected_items = [packed for _, packed in split_trace(evaluation.case.packed_expected)]
        self._items_by_output: dict[bytes, list[bytes]] = {}

    def split_output(self, outputs: Sequence[bytes]) -> list[bytes]:
        """Returns an output for each value of the script, from the entry for this case in `outputs`."""
        output = self._case.select_output(outputs)
        if output not in self._items_by_output:
            items = [output] * len(self._expected_items)
            if is_incorrect_value(output):
                entries = list(split_trace(output))
                if tuple(point for point, _ in entries) == self.expected.capture_points:
                    pairs = zip(entries, self._expected_items, strict=True)
                    items = [OUTPUT_CORRECT if packed == expected else packed for (_, packed), expected in pairs]
            self._items_by_output[output] = items
        return self._items_by_output[output]


class _ScriptValueObservation:
    def __init__(self, script_run: _ScriptRun, item_index: int) -> None:
        self._script_run = script_run
        self._item_index = item_index
        self._matches_by_output: dict[bytes, bool] = {}
        self._expected, self._actual = script_run.expected.items[item_index], script_run.actual.items[item_index]
        self.is_correct = not find_difference(self._expected, self._actual, script_run.tolerance)

    def select_output(self, outputs: Sequence[bytes]) -> bytes:
        return self._script_run.split_output(outputs)[self._item_index]

    def matches_output(self, output: bytes) -> bool:
        if output not in self._matches_by_output:
            tolerance = self._script_run.tolerance
            value = inherit_absolute_tolerances(unpack_value(output), self._expected, tolerance)
            self._matches_by_output[output] = not find_difference(value, self._actual, tolerance)
        return self._matches_by_output[output]
