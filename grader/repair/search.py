"""Searches for a few edits that make a solution pass every case that is not hidden.

The stages are the fixes that worked for others in the class, the likely single edits, the class's correct solutions,
the other single edits, pairs and triples, and lastly a larger change from a correct solution. A solution that is
checked alone has only the stages with edits.

If the cases of several functions fail, the stages run once for each *subproblem*, on top of the edits found so far.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial

from grader.judge.cases import TestCase
from grader.mutation.edits import RepairEdit, TextEdit, has_overlapping_edits
from grader.repair.beam_search import BeamSearch
from grader.repair.candidates import MAX_SEARCH_STEPS, ORIGINAL, BudgetExhaustedError, CandidateRunner, CaseEvaluator
from grader.repair.confirmation import FixConfirmer, FixFound
from grader.repair.edit_parsing import parse_edit_list
from grader.repair.sampling import CaseSample
from grader.sandbox.candidate_session import CandidateSession
lazy from grader.repair.known_fixes import FixSignature, iter_known_candidates
lazy from grader.repair.peer_repair import DISTANT_PEERS, NEAR_PEERS, PeerLibrary, PeerRepair
lazy from grader.repair.subproblems import CaseGroups, find_case_scopes, measure_evidence

_MIN_EVIDENCE_BY_EDIT_COUNT = (2, 3, 4)  # Required before a fix of one, two or three edits is searched for.
# This many peers usually give a fix, so they are tried first. If they and the likely edits give none, the full beam
# search seldom does either, so a short one replaces it.
_MANY_PEERS = 20
_SAMPLE_SIZE = 12
_SHORT_SEARCH_SAMPLE_SIZE = 8
_SHORT_SEARCH_STEPS = 280_000
_DISTANT_PEER_STEPS = 450_000


class ClassContext:
    """What the other solutions in a class add to one search. A NamedTuple would resolve the lazy imports."""

    def __init__(self, known_fixes: Sequence[FixSignature] = (), peers: PeerLibrary | None = None) -> None:
        """`known_fixes` were found for other solutions, most likely first. An empty one is a fix from `peers`."""
        self.known_fixes = known_fixes
        self.peers = peers


NO_CLASS = ClassContext()


class RepairSearch:
    """One search for a fix of one solution."""

    def __init__(
        self,
        session: CandidateSession,
        cases: Sequence[TestCase],
        evaluate_results: CaseEvaluator,
        confirm_fix: Callable[[Sequence[TestCase] | None, Sequence[TextEdit]], bool],
        context: ClassContext,
    ) -> None:
        """`cases` are those that `session` was created with, in the same order.

        `confirm_fix` makes the final decision on edits that pass under the step limits. Its first argument is the
        cases of the subproblem, or None for the whole problem.
        """
        self._session = session
        self._source = session.program.source.text
        self._cases = cases
        self._evaluate_results = evaluate_results
        self._confirm_fix = confirm_fix
        self._context = context
        self._groups = CaseGroups(cases, find_case_scopes(self._source, session.program.defines, cases))
        self._may_have_run_peer_code = False

    def find_fix(self, failed_cases: Collection[TestCase]) -> list[RepairEdit]:
        """Returns the edits of the first confirmed fix, or an empty list if none is found within the budget.

        `failed_cases` are known to fail, and decide the subproblems.
        """
        failed_indices = [index for index, case in enumerate(self._cases) if case in failed_cases]
        edits: list[RepairEdit] = []
        step_count = 0
        for case_indices in self._groups.list_subproblems(failed_indices):
            base_edits = [*edit.text_edits for edit in edits]
            runner = CandidateRunner(self._session, self._cases, self._evaluate_results, base_edits, step_count)
            try:
                self._run_stages(runner, case_indices)
            except FixFound as fix:
                edits += [runner.edits[index] for index in fix.candidate]
                step_count = runner.step_count
            except BudgetExhaustedError:
                return []
            else:
                return []
        return edits

    def _run_stages(self, runner: CandidateRunner, case_indices: Sequence[int]) -> None:
        """Tries the cheapest ways to pass the cases at `case_indices` first. Raises `FixFound` at the first fix."""
        cases = [self._cases[index] for index in case_indices]
        evidence = measure_evidence(cases)
        max_edit_count = bisect_right(_MIN_EVIDENCE_BY_EDIT_COUNT, evidence)
        if not max_edit_count:
            return
        peers, known_fixes = self._context.peers if max_edit_count >= 2 else None, self._context.known_fixes
        has_many_peers = peers is not None and len(peers) >= _MANY_PEERS
        expects_peer_fix = not all(known_fixes)
        tries_peers_first = expects_peer_fix or has_many_peers
        if not (tries_peers_first or self._listed_edits):
            return

        sample = CaseSample(runner, case_indices, _SHORT_SEARCH_SAMPLE_SIZE if has_many_peers else _SAMPLE_SIZE)
        confirm_fix = partial(self._confirm_fix, cases if len(cases) < len(self._cases) else None)
        confirmer = FixConfirmer(runner, sample, confirm_fix)
        if runner.base_edits:  # These cases may have failed only because they call a function that is now repaired.
            confirmer.consider_minimal_fix(ORIGINAL)
        if not sample.get_failing_cases(ORIGINAL):
            return

        peer_repair = None
        if peers:
            suspect_names = self._groups.find_suspect_names(sample.failed_indices)
            peer_repair = PeerRepair(
                self._source, suspect_names, self._session.program.defines, peers, runner, confirmer
            )
            confirmer.baselines.append(peer_repair.build_nearest_replacement())
            self._may_have_run_peer_code = True
        peer_candidate = peer_repair.find_candidate(NEAR_PEERS) if peer_repair and tries_peers_first else None
        if peer_repair and expects_peer_fix and not peer_candidate:
            peer_candidate = peer_repair.find_candidate(DISTANT_PEERS) or peer_repair.large_candidate
        # Two lines of a peer's may do what one edit elsewhere does, so those wait for the likely edits.
        if peer_candidate and (expects_peer_fix or len(peer_candidate) != 2):
            confirmer.consider_minimal_fix(peer_candidate)

        for edit in self._listed_edits:
            # The less evidence there is, the more likely an edit has to be.
            if edit.cost <= evidence + 2 and not has_overlapping_edits([*runner.base_edits, *edit.text_edits]):
                runner.add_edit(edit)
        known_fixes = [fix for fix in known_fixes if 0 < len(fix) <= max_edit_count]
        for candidate in iter_known_candidates(self._source, runner.edits, known_fixes) if known_fixes else ():
            confirmer.consider_fix(candidate)
        beam_search = BeamSearch(runner, sample, confirmer, max_total_cost=3 * evidence)
        beam_search.try_likely_edits()
        if peer_repair and not tries_peers_first:
            peer_candidate = peer_repair.find_candidate(NEAR_PEERS)
        if peer_candidate:
            confirmer.consider_minimal_fix(peer_candidate)

        # A stage that uses up its steps ends, and the next one still runs.
        if peer_repair:
            with runner.limit_steps(_DISTANT_PEER_STEPS):
                if peer_candidate := peer_repair.find_candidate(DISTANT_PEERS):
                    confirmer.consider_minimal_fix(peer_candidate)
        with runner.limit_steps(_SHORT_SEARCH_STEPS if has_many_peers else MAX_SEARCH_STEPS):
            if not has_many_peers:
                rounds = beam_search.try_single_edits, beam_search.try_edit_pairs, beam_search.try_edit_triples
                for run_round in rounds[:max_edit_count]:
                    run_round()
            else:
                beam_search.try_likely_combinations(max_edit_count)
                if peer_repair and not peer_repair.has_close_peer:  # Such a peer almost always has the unlikely edit.
                    beam_search.try_single_edits()
        if peer_repair and peer_repair.large_candidate:
            confirmer.consider_minimal_fix(peer_repair.large_candidate)

    @cached_property
    def _listed_edits(self) -> list[RepairEdit]:
        # The solution can forge the list, so its process must not have seen a peer's code.
        if self._may_have_run_peer_code:
            self._session.restart()
        return parse_edit_list(self._session.list_edits(), source_length=len(self._source))
