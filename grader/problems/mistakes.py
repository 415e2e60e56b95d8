"""Records the outputs of each known mistake, alone and in pairs, on the inputs that a learner may see."""

import math
from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple

from grader.feedback.diagnosis import find_best_matching_mistakes, has_modified_argument
from grader.judge.cases import TestCase
from grader.judge.evaluation import CaseEvaluation
from grader.judge.requirements import REQUIREMENT_IDS
from grader.models.answer_key import (
    OUTPUT_CORRECT,
    OUTPUT_RAISED,
    OUTPUT_UNFINISHED,
    Mistake,
    MistakePair,
    is_incorrect_value,
)
from grader.models.elementwise import MIN_NUMPY_ELEMENTS
from grader.models.values import NumericArray
from grader.mutation.edits import apply_text_edits, compute_minimal_edits, has_overlapping_edits
from grader.problems.loader import LoadedProblem
from grader.problems.reference import ReferenceRunner
from grader.problems.schema import Replacements
from grader.sandbox.execution_result import ExecutionResult
from grader.utils.errors import ProblemError
from grader.utils.text import escape_to_one_line

# Pairs far outnumber mistakes, so each runs on a few small inputs, to keep the answer key small and fast to compile.
_MAX_PAIRS = 200
_MAX_CASES_PER_PAIR = 10
_EXPOSING_CASES_PER_MISTAKE = 3
_MAX_PAIR_INPUT_ELEMENTS = 60


class _VariantRun(NamedTuple):
    outputs: dict[TestCase, bytes]  # Encoded by `_encode_output`.
    modifies_argument: bool


def compile_mistakes(reference: ReferenceRunner, cases: Sequence[TestCase]) -> list[Mistake]:
    """Runs each variant of each known mistake on `cases`: the visible cases, followed by the small cases."""
    mistakes: list[Mistake] = []
    for mistake_index, mistake in enumerate(reference.problem.spec.mistakes):
        # A violated requirement is detected by its own check, and not by its outputs.
        runs = (
            [] if mistake.id in REQUIREMENT_IDS or not cases else _run_mistake_variants(reference, mistake_index, cases)
        )
        mistakes.append(
            {
                "id": mistake.id,
                "message": escape_to_one_line(" ".join(mistake.message.split())),
                "behaviours": [[run.outputs.get(case, OUTPUT_UNFINISHED) for case in cases] for run in runs],
                "may_modify": any(run.modifies_argument for run in runs),
            }
        )
    return mistakes


def _run_mistake_variants(
    reference: ReferenceRunner, mistake_index: int, cases: Sequence[TestCase]
) -> list[_VariantRun]:
    """Large outputs are slow to compute and to store, so large `cases` run only if no other one exposes the mistake."""
    sources = list(reference.problem.iter_mistake_variants(mistake_index))
    fast_cases = [case for case in cases if case.input_size < MIN_NUMPY_ELEMENTS]
    runs = [_run_variant(reference, source, mistake_index, fast_cases) for source in sources]
    is_exposed = any(is_incorrect_value(output) for run in runs for output in run.outputs.values())
    if is_exposed or len(fast_cases) == len(cases):
        return runs
    return [_run_variant(reference, source, mistake_index, cases) for source in sources]


def _run_variant(reference: ReferenceRunner, source: str, mistake_index: int, cases: Sequence[TestCase]) -> _VariantRun:
    """Runs `source` on `cases`. An output that depends on the seed is recorded as OUTPUT_UNFINISHED."""
    runner = reference.runner
    source = reference.strip_result_rounding(source)

    def evaluate_requests(requests: list[bytes]) -> list[CaseEvaluation]:
        return runner.checker.evaluate_cases(cases, runner.run_source(source, requests, ("mistakes", mistake_index)))

    evaluations = evaluate_requests([case.request for case in cases])
    outputs = {evaluation.case: _encode_output(evaluation) for evaluation in evaluations}
    if reference.may_use_randomness():
        reseeded_evaluations = evaluate_requests([case.build_request(case.data["seed"] ^ 1) for case in cases])
        for evaluation, reseeded in zip(evaluations, reseeded_evaluations, strict=True):
            if _is_seed_dependent(evaluation, reseeded):
                outputs[evaluation.case] = OUTPUT_UNFINISHED
    return _VariantRun(outputs, has_modified_argument(evaluations))


def compile_mistake_pairs(reference: ReferenceRunner, cases: Sequence[TestCase]) -> list[MistakePair]:
    """Runs each pair of mistakes that have an `edit`, using the first variant of each.

    `cases` is as for `compile_mistakes`, whose result must be in the answer key already.
    """
    problem = reference.problem
    replacements_by_id = get_first_replacements(problem)
    pairs: list[MistakePair] = []
    for first_id, second_id in islice(combinations(replacements_by_id, 2), _MAX_PAIRS):
        sample_cases = _select_pair_cases(reference, cases, (first_id, second_id))
        variant_outputs = []
        for source in _combine_edits(problem.reference, replacements_by_id[first_id], replacements_by_id[second_id]):
            if outputs := _get_distinctive_outputs(reference, source, sample_cases, cases):
                variant_outputs.append(outputs)
        if variant_outputs:
            pairs.append({"ids": [first_id, second_id], "behaviours": variant_outputs})
    return pairs


def get_first_replacements(problem: LoadedProblem) -> dict[str, Replacements]:
    """Returns the first `edit` of each known mistake that has one and is not a requirement, by the mistake's id."""
    return {
        mistake.id: mistake.edit[0] if isinstance(mistake.edit, list) else mistake.edit
        for mistake in problem.spec.mistakes
        if mistake.id not in REQUIREMENT_IDS and mistake.edit
    }


def _select_pair_cases(
    reference: ReferenceRunner, cases: Sequence[TestCase], mistake_ids: Sequence[str]
) -> list[TestCase]:
    """Returns some small `cases` that expose each of `mistake_ids`, and an evenly spaced sample of the others.

    It omits a case whose output depends on the seed.
    """
    mistakes = reference.answer_key["mistakes"]
    variant_outputs = [mistake["behaviours"][0] for mistake in mistakes if mistake["id"] in mistake_ids]
    indices = [
        index
        for index, case in enumerate(cases)
        if case.input_size <= _MAX_PAIR_INPUT_ELEMENTS
        and not (case.checker_source and case.data["is_random"])
        and all(outputs[index] != OUTPUT_UNFINISHED for outputs in variant_outputs)
    ]
    selected: set[int] = set()
    for outputs in variant_outputs:
        exposing = [index for index in indices if outputs[index] != OUTPUT_CORRECT]
        selected.update(_sample_evenly(exposing, _EXPOSING_CASES_PER_MISTAKE))
    others = [index for index in indices if index not in selected]
    selected.update(_sample_evenly(others, _MAX_CASES_PER_PAIR - len(selected)))
    return [cases[index] for index in sorted(selected)]


def _sample_evenly(indices: list[int], max_count: int) -> list[int]:
    return indices[:: max(1, math.ceil(len(indices) / max_count))]


def _get_distinctive_outputs(
    reference: ReferenceRunner, source: str, sample_cases: Sequence[TestCase], all_cases: Sequence[TestCase]
) -> list[bytes] | None:
    """Runs `source`, which has two mistakes, on `sample_cases`, and returns an output for each of `all_cases`.

    Returns None if `source` does not load, or if its outputs do not distinguish it from a single mistake.
    """
    runner = reference.runner
    requests = [case.request for case in sample_cases]
    try:
        executions = runner.run_source(reference.strip_result_rounding(source), requests, ("mistakes",))
    except ProblemError, SyntaxError:
        return None  # Two valid edits need not combine into a valid program.
    evaluated = dict(zip(sample_cases, runner.checker.evaluate_cases(sample_cases, executions), strict=True))
    evaluations = [evaluated.get(case) or CaseEvaluation(case, ExecutionResult("skipped")) for case in all_cases]
    # Many single bugs return an argument unchanged, so that is no evidence of two mistakes.
    if not any(evaluation.has_failed and not _returns_an_argument(evaluation) for evaluation in evaluations):
        return None
    if find_best_matching_mistakes(reference.answer_key["mistakes"], evaluations):
        return None  # One mistake masks the other.
    return list(map(_encode_output, evaluations))


def _returns_an_argument(evaluation: CaseEvaluation) -> bool:
    value = evaluation.execution.value
    return isinstance(value, NumericArray) and list(value.data) in evaluation.case.args.values()


def _combine_edits(source: str, first: Replacements, second: Replacements) -> list[str]:
    """Returns each distinct result of applying `first` and `second` to `source`, in either order.

    If neither order works, it applies the minimal form of both simultaneously, provided that they do not overlap.
    """
    replacements = [*first.items(), *second.items()]
    sequential_results = [
        apply_replacements(source, replacements),
        apply_replacements(source, [*second.items(), *first.items()]),
    ]
    if any(sequential_results):
        return list(dict.fromkeys(filter(None, sequential_results)))
    if not all(old_text in source for old_text, _ in replacements):
        return []
    edits = [*compute_minimal_edits(old_text, new_text, source.find(old_text)) for old_text, new_text in replacements]
    return [] if has_overlapping_edits(edits) else [apply_text_edits(source, edits)]


def apply_replacements(source: str, replacements: Sequence[tuple[str, str]]) -> str | None:
    """Applies `replacements` in order. Returns None if the old text of one does not occur exactly once."""
    for old_text, new_text in replacements:
        if source.count(old_text) != 1:
            return None
        source = source.replace(old_text, new_text)
    return source


def _is_seed_dependent(evaluation: CaseEvaluation, reseeded: CaseEvaluation) -> bool:
    """Whether the output differs in `reseeded`, which ran the same case with another seed.

    A learner with the same mistake may consume random numbers differently, so such an output identifies nothing.
    """
    if evaluation.case.data["is_random"] and not evaluation.case.checker_source:
        return False  # Here even a correct solution must consume random numbers as the reference does.
    both_returned = evaluation.execution.status == reseeded.execution.status == "returned"
    if both_returned and evaluation.has_failed and reseeded.has_failed:
        return not reseeded.matches_output(_encode_output(evaluation))
    return _encode_output(evaluation) != _encode_output(reseeded)


def _encode_output(evaluation: CaseEvaluation) -> bytes:
    """Returns the result of `evaluation` as an entry of a Mistake's `behaviours`."""
    execution = evaluation.execution
    if execution.status == "raised":
        return OUTPUT_RAISED + execution.exception.encode()
    if execution.status != "returned":
        return OUTPUT_UNFINISHED
    return OUTPUT_CORRECT if evaluation.is_correct else execution.packed_value
