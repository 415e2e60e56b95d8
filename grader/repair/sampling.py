"""Selects the cases on which the repair search compares its candidates.

The *sample cases* are a small subset of the cases that are cheap to run. A parent's *target cases* are the few sample
cases that it fails and that its children are run on first.
"""

from collections.abc import Sequence
from itertools import islice

from grader.repair.candidates import ORIGINAL, Candidate, CandidateRunner, CandidateScore

EXTENDED_STEP_LIMIT_MULTIPLIER = 40  # An extended run gets this multiple of the case's step limit.
LONG_RUN_STEP_LIMIT_MULTIPLIER = 200  # For a candidate that passes every case that it finishes.
MAX_UNFINISHED_EXTENDED_RUNS = 3

_PROFILED_CASES_PER_SAMPLE_CASE = 4  # Exceeded only until a failing case is found.
_MAX_UNFINISHED_PROFILED_CASES = 16
_MAX_SAMPLE_STEP_RATIO = 8  # Of a sample case's step limit to that of the cheapest failing case.
_RAISED_RUN_STEP_RATIO = 2  # An estimate of the length of a complete run, relative to one that raised.
_ORIGINAL_TARGET_COUNT = 3
_CANDIDATE_TARGET_COUNT = 2
_MAX_PRECHECKED_CASES = 300
_REDUCED_STEP_LIMIT_MULTIPLIER = 8  # For the original, after `MAX_UNFINISHED_EXTENDED_RUNS`.
_MIN_GUARD_COST_RATIO = 4
_MAX_GUARD_CASES = 3


class CaseSample:
    def __init__(self, runner: CandidateRunner, case_indices: Sequence[int], sample_size: int) -> None:
        """Runs the original solution on the smallest of the cases of `runner` at `case_indices`."""
        self._runner = runner
        self._sample_size = sample_size
        self.failed_indices: list[int] = []  # Of all the cases that were run, in the sample or not.
        self._case_indices_by_size = sorted(case_indices, key=lambda index: runner.cases[index].input_size)
        self.case_indices = self._select_sample_cases()
        self.precheck_indices = _sample_evenly(self._case_indices_by_size, _MAX_PRECHECKED_CASES)

    def _select_sample_cases(self) -> list[int]:
        """Returns the indices of a few cheap cases, cheapest first, or none if the original passes every case."""
        original_scores = self._profile_smallest_cases()
        if any(not (score.passes or score.is_unfinished) for score in original_scores.values()):
            # An unfinished run may only be a long one, such as a training run, so it is no evidence of a failure.
            original_scores = {index: score for index, score in original_scores.items() if not score.is_unfinished}
        self.failed_indices = [index for index, score in original_scores.items() if not score.passes]
        if not self.failed_indices:
            return []

        step_limits = self._runner.step_limits
        max_step_limit = _MAX_SAMPLE_STEP_RATIO * min(
            step_limits[index] * (_RAISED_RUN_STEP_RATIO if original_scores[index].exception else 1)
            for index in self.failed_indices
        )
        cheap_cases = [index for index in original_scores if step_limits[index] <= max_step_limit]
        cheap_cases.sort(key=self._runner.run_costs.__getitem__)
        failing_cases = [index for index in cheap_cases if not original_scores[index].passes]
        passing_cases = [index for index in cheap_cases if original_scores[index].passes]

        # A third of the sample is reserved for passing cases, which reveal an edit that breaks something.
        max_passing_count = max(self._sample_size // 3, self._sample_size - len(failing_cases))
        sampled_passing = _sample_evenly(passing_cases, max_passing_count)
        sampled_failing = _sample_evenly(failing_cases, self._sample_size - len(sampled_passing))
        sampled = {*sampled_passing, *sampled_failing}
        return [index for index in cheap_cases if index in sampled]

    def _profile_smallest_cases(self) -> dict[int, CandidateScore]:
        """Runs the original solution on the cases, smallest first, and returns its scores by case index."""
        scores: dict[int, CandidateScore] = {}
        profiled_count = _PROFILED_CASES_PER_SAMPLE_CASE * self._sample_size
        while len(scores) < profiled_count or all(score.passes for score in scores.values()):
            unfinished_count = sum(score.is_unfinished for score in scores.values())
            if unfinished_count >= _MAX_UNFINISHED_PROFILED_CASES:
                break
            is_extended = unfinished_count < MAX_UNFINISHED_EXTENDED_RUNS
            batch_size = 1 if is_extended and unfinished_count else min(len(scores) + 1, self._sample_size)
            batch = self._case_indices_by_size[len(scores) :][:batch_size]
            if not batch:
                break
            multiplier = EXTENDED_STEP_LIMIT_MULTIPLIER if is_extended else _REDUCED_STEP_LIMIT_MULTIPLIER
            scores.update(zip(batch, self._runner.profile_original(batch, multiplier), strict=True))
        if all(score.passes or score.is_unfinished for score in scores.values()):
            for case_index in [index for index in scores if scores[index].is_unfinished][:MAX_UNFINISHED_EXTENDED_RUNS]:
                (scores[case_index],) = self._runner.profile_original([case_index], LONG_RUN_STEP_LIMIT_MULTIPLIER)
        return scores

    def get_guard_cases(self, parent: Candidate) -> list[int]:
        """Returns a few sample cases that `parent` passes, and that are far cheaper than any that it fails.

        Most children break one of them, which is the cheapest way to discard those.
        """
        run_costs = self._runner.run_costs
        max_cost = min(run_costs[index] for index in self.get_failing_cases(parent)) // _MIN_GUARD_COST_RATIO
        passing_cases = [index for index in self.case_indices if self._runner.score_cache[parent, index].passes]
        return [index for index in reversed(passing_cases) if run_costs[index] <= max_cost][:_MAX_GUARD_CASES]

    def get_failing_cases(self, candidate: Candidate) -> dict[int, CandidateScore]:
        """Returns the scores of the sample cases that `candidate` fails, by case index, the most informative first.

        The order is the cheapest case, then one case for each other kind of failure, then the costlier half, and
        then the rest. A case on which `candidate` terminates the process is left out.
        """
        scores: dict[int, CandidateScore] = {}
        for case_index in self.case_indices:
            score = self._runner.score_cache[candidate, case_index]
            if score.passes:
                continue
            if score.is_clean or self._runner.get_covered_ranges(candidate, case_index) is not None:
                scores[case_index] = score

        failing_cases = list(scores)
        cheapest_by_kind = {scores[index].failure_kind: index for index in reversed(failing_cases)}
        costlier_half = failing_cases[len(failing_cases) // 2 :]
        priority_order = [*failing_cases[:1], *cheapest_by_kind.values(), *costlier_half, *failing_cases]
        return {index: scores[index] for index in priority_order}

    def get_target_cases(self, parent: Candidate) -> dict[int, CandidateScore]:
        """Returns the first few of the cases that `parent` fails. Its children are run on those first."""
        target_count = _ORIGINAL_TARGET_COUNT if parent == ORIGINAL else _CANDIDATE_TARGET_COUNT
        return dict(islice(self.get_failing_cases(parent).items(), target_count))


def _sample_evenly(case_indices: list[int], max_count: int) -> list[int]:
    """Returns up to `max_count` evenly spaced elements of `case_indices`, in order."""
    if len(case_indices) <= max_count:
        return case_indices
    return [case_indices[position * len(case_indices) // max_count] for position in range(max_count)]
