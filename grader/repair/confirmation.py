"""Decides whether a candidate is a fix, by tests of increasing cost: screening, a precheck, and then grading."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import batched, combinations

from grader.mutation.edits import TextEdit
from grader.repair.candidates import (
    ORIGINAL,
    BudgetExhaustedError,
    Candidate,
    CandidateRun,
    CandidateRunner,
    CandidateScore,
)
from grader.repair.sampling import EXTENDED_STEP_LIMIT_MULTIPLIER, MAX_UNFINISHED_EXTENDED_RUNS, CaseSample

_SCREENING_STEP_LIMIT_MULTIPLIER = 8
_REDUCED_STEP_LIMIT_MULTIPLIER = 2  # For screening, if a baseline passes within the unmultiplied limits.
_BASELINE_STEP_LIMIT_MULTIPLIER = 2
_MAX_BATCH_SIZE = 24
_CANDIDATE_BATCH_SIZE = 4
_MIN_PASSES_IF_UNFINISHED = 4
_MAX_FAILED_CONFIRMATIONS = 4


class FixFound(Exception):
    """Unwinds the search as soon as `candidate` is confirmed as a fix."""

    def __init__(self, candidate: Candidate) -> None:
        super().__init__()
        self.candidate = candidate


class FixConfirmer:
    def __init__(
        self, runner: CandidateRunner, sample: CaseSample, confirm_fix: Callable[[Sequence[TextEdit]], bool]
    ) -> None:
        self.baselines = [ORIGINAL]  # Candidates that show how many steps a case needs, if they pass it.
        self._runner = runner
        self._sample = sample
        self._confirm_fix = confirm_fix
        # The case that most recently rejected a candidate comes first, as it is likely to reject the next.
        self._screening_cases = list(dict.fromkeys([*sample.get_failing_cases(ORIGINAL), *sample.case_indices]))
        self._precheck_verdicts: dict[frozenset[int], bool] = {}
        self._failed_confirmation_count = 0
        self._has_unfinished_screening = False
        self._rejected_candidates: set[Candidate] = set()
        self._passing_scores: dict[CandidateRun, CandidateScore] = {}

    def consider_fix(self, candidate: Candidate) -> None:
        """Raises `FixFound` if `candidate`, or the smallest subset of its edits that passes, is confirmed as a fix."""
        if self.passes_precheck(candidate):
            subsets = (*combinations(candidate, edit_count) for edit_count in range(1, len(candidate) + 1))
            self.consider_minimal_fix(next(filter(self.passes_precheck, subsets)))

    def consider_minimal_fix(self, candidate: Candidate) -> None:
        """Raises `FixFound` if `candidate` passes the precheck, and then passes when it is graded."""
        if self._failed_confirmation_count >= _MAX_FAILED_CONFIRMATIONS:
            raise BudgetExhaustedError
        if not self.passes_precheck(candidate):
            return
        if self._confirm_fix(self._runner.get_text_edits(candidate)):
            raise FixFound(candidate)
        self._precheck_verdicts[frozenset(candidate)] = False
        self._failed_confirmation_count += 1
        if self._failed_confirmation_count >= _MAX_FAILED_CONFIRMATIONS:
            raise BudgetExhaustedError

    def passes_screening(self, candidate: Candidate) -> bool:
        """Whether `candidate` passes the sample cases, and each case that has rejected another candidate."""
        if candidate not in self._rejected_candidates:
            scores = self._iter_scores(candidate, self._screening_cases, self._get_screening_multiplier())
            if all(score.passes for _, score in scores):
                return True
            self._rejected_candidates.add(candidate)
        return False

    def find_screened_candidate(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """Returns the first of `candidates` that passes the screening. They run their first case in batches."""
        untested_candidates = (candidate for candidate in candidates if candidate not in self._rejected_candidates)
        for batch in batched(untested_candidates, _CANDIDATE_BATCH_SIZE, strict=False):
            runs = [(candidate, self._screening_cases[0]) for candidate in batch]
            runs = [run for run in runs if run not in self._passing_scores]
            for run, score in zip(runs, self._runner.run_uncached(runs, self._get_screening_multiplier()), strict=True):
                self._has_unfinished_screening |= score.is_unfinished
                if score.passes:
                    self._passing_scores[run] = score
                else:
                    self._rejected_candidates.add(run[0])
            if candidate := next(filter(self.passes_screening, batch), None):
                return candidate
        return None

    def passes_precheck(self, candidate: Candidate) -> bool:
        """Whether `candidate` passes a broad selection of the cases, under extended step limits."""
        edit_set = frozenset(candidate)
        if edit_set not in self._precheck_verdicts:
            self._precheck_verdicts[edit_set] = self._run_precheck(candidate)
        return self._precheck_verdicts[edit_set]

    def _get_screening_multiplier(self) -> int:
        """Endless loops make screening slow, so after the first one the step limit is reduced if that is safe."""
        is_reduced = self._has_unfinished_screening and self._has_fast_baseline
        return _REDUCED_STEP_LIMIT_MULTIPLIER if is_reduced else _SCREENING_STEP_LIMIT_MULTIPLIER

    @cached_property
    def _has_fast_baseline(self) -> bool:
        runs = [(self.baselines[-1], index) for index in self._screening_cases]
        return all(score.passes for score in self._runner.run_uncached(runs, step_limit_multiplier=1))

    def _run_precheck(self, candidate: Candidate) -> bool:
        """Running out of steps is tolerated if enough other cases pass, as the candidate may only need more steps."""
        case_indices = list(dict.fromkeys([*self._screening_cases, *self._sample.precheck_indices]))
        passed_count = unfinished_count = 0
        for case_index, score in self._iter_scores(candidate, case_indices, EXTENDED_STEP_LIMIT_MULTIPLIER):
            if not score.passes and (not score.is_unfinished or self._is_short_case(case_index)):
                return False
            passed_count += score.passes
            unfinished_count += score.is_unfinished
            if unfinished_count >= MAX_UNFINISHED_EXTENDED_RUNS:
                break
        return unfinished_count == 0 or passed_count >= _MIN_PASSES_IF_UNFINISHED

    def _is_short_case(self, case_index: int) -> bool:
        """Whether a baseline passes in so few steps that an unfinished run is probably endless, and slow to grade."""
        return any(
            self._runner.run_uncached([(baseline, case_index)], _BASELINE_STEP_LIMIT_MULTIPLIER)[0].passes
            for baseline in self.baselines
        )

    def _iter_scores(
        self, candidate: Candidate, case_indices: Sequence[int], step_limit_multiplier: int
    ) -> Iterator[tuple[int, CandidateScore]]:
        """Runs the cases in batches that grow while they pass. One that fails becomes the first screening case."""
        known_scores = {index: self._passing_scores.get((candidate, index)) for index in case_indices}
        yield from ((index, score) for index, score in known_scores.items() if score)
        case_indices = [index for index, score in known_scores.items() if score is None]
        start, batch_size = 0, min(1 + 2 * (len(known_scores) - len(case_indices)), _MAX_BATCH_SIZE)
        while batch := case_indices[start : start + batch_size]:
            scores = self._runner.run_uncached([(candidate, index) for index in batch], step_limit_multiplier)
            for case_index, score in zip(batch, scores, strict=True):
                if score.passes:
                    self._passing_scores[candidate, case_index] = score
                elif not score.is_unfinished:
                    self._screening_cases = list(dict.fromkeys([case_index, *self._screening_cases]))
                yield case_index, score
            start += len(batch)
            batch_size = min(4 * batch_size, _MAX_BATCH_SIZE) if all(score.passes for score in scores) else 1
