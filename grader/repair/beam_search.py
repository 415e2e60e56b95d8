"""Searches for the fewest and most likely of the listed edits that make a solution pass.

This is a beam search over *candidates*, each of which is a set of up to three edits. A candidate's *parent* is the
candidate without its last edit, and the empty candidate is the original solution. Each round has up to three passes:

1. `_try_children_as_fixes` adds one edit to each parent, and discards a child at the first case that it fails.
2. If no child is a fix, `_explore_children` runs the children again to find partial improvements.
3. `_rank_candidates` sorts those by fitness. The best become the parents of the next round.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

from grader.mutation.edits import has_overlapping_edits
from grader.repair.candidates import MAX_SEARCH_STEPS, ORIGINAL, Candidate, CandidateRunner, CandidateScore
from grader.repair.confirmation import FixConfirmer
from grader.repair.sampling import EXTENDED_STEP_LIMIT_MULTIPLIER, LONG_RUN_STEP_LIMIT_MULTIPLIER, CaseSample
from grader.sandbox import frames


class _BeamWidths(NamedTuple):
    """How many of the best parents are extended with each class of edit."""

    useful: int  # With the edits that are part of any of the best candidates.
    cheap: int  # With the edits that cost up to `_MAX_CHEAP_EDIT_COST`.
    costly: int  # With the other edits, up to `max_edit_cost`.
    max_edit_cost: int


class _Expansion(NamedTuple):
    """A parent, and the edits that are each added to it to make one child."""

    parent: Candidate
    edit_indices: Sequence[int]


_QUICK_SECOND_EDIT_BEAM = _BeamWidths(useful=12, cheap=2, costly=2, max_edit_cost=4)
_SECOND_EDIT_BEAM = _BeamWidths(useful=12, cheap=10, costly=4, max_edit_cost=6)
_THIRD_EDIT_BEAM = _BeamWidths(useful=16, cheap=5, costly=5, max_edit_cost=5)
_SHORT_SEARCH_BEAMS = (  # For the second edit and the third.
    _BeamWidths(useful=6, cheap=2, costly=0, max_edit_cost=0),
    _BeamWidths(useful=4, cheap=1, costly=0, max_edit_cost=0),
)
_MAX_CHEAP_EDIT_COST = 3
_MAX_LIKELY_EDIT_COST = 4

_MAX_BATCH_SIZE = 32
_MAX_RAISING_PARENTS = 2
_MAX_EDITS_PER_EXCEPTION = 2

# A neutral edit changes the output on a failing case without improving the fitness.
_MAX_NEUTRAL_EDIT_COST = 4
_MAX_DISTINCT_NEUTRAL_OUTPUTS = 24
_DEAD_END_EXCEPTIONS = (frames.OUT_OF_STEPS, "SyntaxError", "IndentationError")


class BeamSearch:
    """Its three rounds must run in order. Each raises `FixFound` at the first fix."""

    def __init__(
        self, runner: CandidateRunner, sample: CaseSample, confirmer: FixConfirmer, max_total_cost: int
    ) -> None:
        """The search combines the listed edits of `runner`. `max_total_cost` limits a candidate's cost."""
        self._runner = runner
        self._sample = sample
        self._confirmer = confirmer
        self._max_total_cost = max_total_cost
        self._edits = runner.edits
        self._every_edit = _Expansion(ORIGINAL, self._list_edits_up_to(math.inf))
        self._edit_sets_tried_as_fixes: set[frozenset[int]] = set()
        self._promising_candidates: list[Candidate] = []
        self._best_single_edits: list[Candidate] = []

    def try_likely_edits(self) -> None:
        """Does only the first part of `try_single_edits`, which then skips it."""
        self._try_children_as_fixes(_Expansion(ORIGINAL, self._list_edits_up_to(_MAX_LIKELY_EDIT_COST)))

    def try_likely_combinations(self, max_edit_count: int) -> None:
        """A short substitute for the three rounds. Its pass 2 has only the edits that may remove an exception."""
        ancestors: list[Candidate] = []
        for parent_edit_count in range(1, max_edit_count):
            for parent in ancestors[:_MAX_RAISING_PARENTS] if parent_edit_count > 1 else [ORIGINAL]:
                self._explore_exception_edits(parent)
            parents = self._rank_candidates(parent_edit_count)
            for expansion in self._iter_expansions(parents, _SHORT_SEARCH_BEAMS[parent_edit_count - 1], ancestors):
                self._try_children_as_fixes(expansion)
            ancestors = parents

    def try_single_edits(self) -> None:
        self._try_children_as_fixes(self._every_edit)
        self._retry_unfinished_candidates()

    def try_edit_pairs(self) -> None:
        """Extends the best cheap edits first, as exploring all of them can use up the time if runs are slow."""
        cheap_edits = _Expansion(ORIGINAL, self._list_edits_up_to(_MAX_CHEAP_EDIT_COST))
        for first_edits, beam in ((cheap_edits, _QUICK_SECOND_EDIT_BEAM), (self._every_edit, _SECOND_EDIT_BEAM)):
            self._explore_children(first_edits)
            self._best_single_edits = self._rank_candidates(edit_count=1)
            for expansion in self._iter_expansions(self._best_single_edits, beam):
                self._try_children_as_fixes(expansion)

    def try_edit_triples(self) -> None:
        for expansion in self._iter_expansions(self._best_single_edits, _SECOND_EDIT_BEAM):
            self._explore_children(expansion)
        best_edit_pairs = self._rank_candidates(edit_count=2)
        for expansion in self._iter_expansions(best_edit_pairs, _THIRD_EDIT_BEAM, ancestors=self._best_single_edits):
            self._try_children_as_fixes(expansion)

    # Generating candidates

    def _list_edits_up_to(self, max_cost: float) -> list[int]:
        return [index for index, edit in enumerate(self._edits) if edit.cost <= max_cost and not edit.is_from_peer]

    def _iter_expansions(
        self, parents: Sequence[Candidate], beam: _BeamWidths, ancestors: Sequence[Candidate] = ()
    ) -> Iterator[_Expansion]:
        """Pairs the best of `parents` with edits to add to them, the most likely edits first.

        `ancestors` are the best candidates of the previous round, whose edits also count as useful.
        """
        best_candidates = [*parents[: beam.useful], *ancestors[: beam.useful]]
        useful_edits = list(dict.fromkeys(index for candidate in best_candidates for index in candidate))
        for parent in parents[: beam.useful]:
            yield _Expansion(parent, useful_edits)

        cheap_edits = self._list_edits_up_to(_MAX_CHEAP_EDIT_COST)
        costly_edits = sorted(set(self._list_edits_up_to(beam.max_edit_cost)) - set(cheap_edits))
        # Each expansion can reveal more edits as ineffective, so they are filtered again for each parent.
        for parent in parents[: beam.cheap]:
            yield _Expansion(parent, self._runner.drop_ineffective_edits(cheap_edits))
        for parent in parents[: beam.costly]:
            yield _Expansion(parent, self._runner.drop_ineffective_edits(costly_edits))

    def _generate_children(self, parent: Candidate, edit_indices: Iterable[int]) -> list[Candidate]:
        """Returns `parent` plus each affordable edit that does not overlap its own, the most likely first."""
        exception_lines = {score.exception_line for score in self._sample.get_target_cases(parent).values()}

        def get_adjusted_cost(edit_index: int) -> int:
            edit = self._edits[edit_index]
            first_line, _ = edit.line_range
            return edit.cost - 1 if first_line in exception_lines else edit.cost

        max_edit_cost = self._max_total_cost - self._runner.get_total_cost(parent)
        parent_text_edits = self._runner.get_text_edits(parent)
        children = []
        for edit_index in sorted(edit_indices, key=get_adjusted_cost):
            edit = self._edits[edit_index]
            if edit.cost <= max_edit_cost and not has_overlapping_edits([*parent_text_edits, *edit.text_edits]):
                children.append((*parent, edit_index))
        return children

    def _split_into_batches(
        self, candidates: Sequence[Candidate], case_indices: Iterable[int]
    ) -> Iterator[Sequence[Candidate]]:
        """Splits `candidates` into batches that are smaller for large inputs, as the budget is checked per batch."""
        input_size = sum(self._runner.cases[index].input_size for index in case_indices)
        batch_size = max(1, min(_MAX_BATCH_SIZE, MAX_SEARCH_STEPS // (8 * input_size + 1)))
        return batched(candidates, batch_size, strict=False)

    # Search passes

    def _try_children_as_fixes(self, expansion: _Expansion) -> None:
        """Raises `FixFound` if adding one of the edits to the parent makes it pass every case."""
        parent = expansion.parent
        failing_cases = self._sample.get_failing_cases(parent)
        if not failing_cases:
            return
        target_cases = self._sample.get_target_cases(parent)

        # A single edit can fix every failing case only if every failing case executes it.
        self._runner.measure_coverage(parent, failing_cases)
        coverage = (self._runner.get_covered_ranges(parent, index) or set() for index in failing_cases)
        covered_ranges = set.intersection(*coverage)
        covered_edits = [index for index in expansion.edit_indices if self._edits[index].line_range in covered_ranges]
        children = self._generate_children(parent, covered_edits)
        children = [child for child in children if frozenset(child) not in self._edit_sets_tried_as_fixes]
        self._edit_sets_tried_as_fixes.update(map(frozenset, children))

        first_cases = [*self._sample.get_guard_cases(parent), *target_cases]
        for batch in self._split_into_batches(children, target_cases):
            survivors = [
                child
                for child in self._discard_failing_candidates(batch, first_cases)
                if any(self._runner.score_cache[child, index].passes for index in target_cases)
            ]
            for child in self._discard_failing_candidates(survivors, [*failing_cases, *self._sample.case_indices]):
                self._confirmer.consider_fix(child)

    def _discard_failing_candidates(
        self, candidates: Sequence[Candidate], case_indices: Iterable[int]
    ) -> Sequence[Candidate]:
        """Returns the `candidates` that pass each case on which they finish. Each stops at its first failure."""
        for case_index in case_indices:
            if not candidates:
                break
            scores = self._runner.score_runs([(candidate, case_index) for candidate in candidates])
            candidates = [
                candidate
                for candidate, score in zip(candidates, scores, strict=True)
                if score.passes or score.is_unfinished
            ]
        return candidates

    def _retry_unfinished_candidates(self) -> None:
        """Reruns each candidate that ran out of steps with an extended step limit. Raises `FixFound` at a fix.

        A correct candidate can need far more steps than the original, as when that leaves its loop too early.
        """
        scores = self._runner.score_cache
        candidates = list(dict.fromkeys(run[0] for run, score in scores.items() if score.is_unfinished))
        candidates = [candidate for candidate in candidates if candidate != ORIGINAL]
        unfinished_candidates = self._rerun_candidates(candidates, EXTENDED_STEP_LIMIT_MULTIPLIER)
        # One that passes another case and fails none is unlikely to be an endless loop, so it gets a still longer run.
        case_indices = self._sample.case_indices
        plausible_candidates = [
            candidate
            for candidate in self._discard_failing_candidates(unfinished_candidates, case_indices)
            if any(scores[candidate, index].passes for index in case_indices)
        ]
        self._rerun_candidates(plausible_candidates, LONG_RUN_STEP_LIMIT_MULTIPLIER)

    def _rerun_candidates(self, candidates: Sequence[Candidate], step_limit_multiplier: int) -> list[Candidate]:
        """Runs `candidates` on one target case, within a tenth of the budget. Returns those that ran out of steps."""
        first_target_case = next(iter(self._sample.get_target_cases(ORIGINAL)))
        max_step_count = self._runner.step_count + self._runner.max_steps // 10
        unfinished_candidates = []
        for candidate in candidates:
            if self._runner.step_count > max_step_count:
                break
            (score,) = self._runner.run_uncached([(candidate, first_target_case)], step_limit_multiplier)
            if score.passes:
                self._confirmer.consider_fix(candidate)
            elif score.is_unfinished:
                unfinished_candidates.append(candidate)
        return unfinished_candidates

    def _explore_children(self, expansion: _Expansion) -> None:
        """Runs each child on every target case, and records the promising ones for `_rank_candidates`.

        A child is promising if it improves on its parent on any target case. One bug can mask another, so a child
        is also promising if its last edit is cheap and makes it fail in a new way.
        """
        parent_scores = self._sample.get_target_cases(expansion.parent)
        seen_output_ids = {score.output_id for score in parent_scores.values()}
        children = self._generate_children(expansion.parent, expansion.edit_indices)
        for batch in self._split_into_batches(children, parent_scores):
            runs = [(child, case_index) for child in batch for case_index in parent_scores]
            for (child, case_index), score in zip(runs, self._runner.score_runs(runs), strict=True):
                is_improvement = score.fitness > parent_scores[case_index].fitness
                is_new_neutral_edit = (
                    score.output_id not in seen_output_ids
                    and len(seen_output_ids) < _MAX_DISTINCT_NEUTRAL_OUTPUTS
                    and self._edits[child[-1]].cost <= _MAX_NEUTRAL_EDIT_COST
                    and score.exception not in _DEAD_END_EXCEPTIONS
                )
                if is_improvement or is_new_neutral_edit:
                    self._promising_candidates.append(child)
                    seen_output_ids.add(score.output_id)

    def _explore_exception_edits(self, parent: Candidate) -> None:
        """Records as promising the likeliest children of `parent` that get past a line on which it raises."""
        for case_index, parent_score in self._sample.get_target_cases(parent).items():
            line = parent_score.exception_line
            if not line or parent_score.is_unfinished:
                continue
            cheap_edits = self._list_edits_up_to(_MAX_CHEAP_EDIT_COST)
            line_edits = [index for index in cheap_edits if self._edits[index].line_range[0] == line]
            children = self._generate_children(parent, line_edits)
            scores = self._runner.score_runs([(child, case_index) for child in children])
            self._promising_candidates += [
                child
                for child, score in zip(children, scores, strict=True)
                if score.exception_line != line and score.exception not in _DEAD_END_EXCEPTIONS
            ][:_MAX_EDITS_PER_EXCEPTION]

    def _rank_candidates(self, edit_count: int) -> list[Candidate]:
        """Returns the promising candidates with `edit_count` edits, by descending fitness on the sample cases.

        Of candidates that behave identically, only the cheapest is kept. One that behaves like its parent is dropped.
        """
        candidates_by_scores: dict[tuple[CandidateScore, ...], Candidate] = {}
        for candidate in sorted(self._collect_promising_candidates(edit_count), key=self._runner.get_total_cost):
            scores = self._runner.score_runs([(candidate, index) for index in self._sample.case_indices])
            parent_scores = [self._runner.score_cache[candidate[:-1], index] for index in self._sample.case_indices]
            if scores != parent_scores:
                candidates_by_scores.setdefault(tuple(scores), candidate)
        ranked_scores = sorted(candidates_by_scores, key=_get_total_fitness, reverse=True)
        return [candidates_by_scores[scores] for scores in ranked_scores]

    def _collect_promising_candidates(self, edit_count: int) -> list[Candidate]:
        """Returns the recorded promising candidates, then any that improved on its parent in another pass."""
        score_cache = self._runner.score_cache
        recorded = [candidate for candidate in self._promising_candidates if len(candidate) == edit_count]
        improved = [
            candidate
            for (candidate, case_index), score in score_cache.items()
            if len(candidate) == edit_count and score.fitness > score_cache[candidate[:-1], case_index].fitness
        ]
        candidates_by_edit_set: dict[frozenset[int], Candidate] = {}
        for candidate in (*recorded, *improved):
            candidates_by_edit_set.setdefault(frozenset(candidate), candidate)
        return list(candidates_by_edit_set.values())


def _get_total_fitness(scores: Iterable[CandidateScore]) -> float:
    return sum(score.fitness for score in scores)
