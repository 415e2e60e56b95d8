"""Runs the repair search on a class's incorrect solutions. Each outcome is stored, even if no fix was found.

Solutions that are the same up to names and layout form a group, whose first member is its *leader*. There are three
phases, and a search uses only the outcomes of earlier phases, so no outcome depends on the workers or their order:

1. The leaders of each problem's largest groups.
2. The other leaders, which try the fixes of phase 1 first.
3. The other members of each group, which try their leader's fix first. If it has none, they are not searched.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import NamedTuple

from grader.course.database import CourseDatabase
from grader.course.job_builder import JobBuilder
from grader.course.pools import WorkerPool
from grader.course.worker import FixRequest, WorkerConfig, find_fix
from grader.grading.bank_grader import BankGrader
from grader.models.results import Fix, Result, redact_fix
from grader.models.source import Source
lazy from grader.repair.outline import MAX_OUTLINED_CHARACTERS, compute_canonical_digest

_FIRST_PHASE_GROUP_COUNT = 32
_MAX_PEER_COUNT = 1000
_MAX_PEER_CHARACTERS = 400_000  # Of all the peers of one problem, which are sent with each search.


class _FixSearch(NamedTuple):
    problem: str
    job_ids: list[bytes]  # All have identical source code.


type _Group = list[_FixSearch]


class FixScheduler:
    def __init__(
        self, grader: BankGrader, job_builder: JobBuilder, database: CourseDatabase, *, store_patches: bool
    ) -> None:
        """Without `store_patches`, only line numbers are stored, so nothing in the output directory reveals an edit."""
        self._grader = grader
        self._serialized_keys = job_builder.serialized_keys
        self._database = database
        self._store_patches = store_patches
        jobs = {
            (problem, solution.job_id)
            for match in job_builder.matches
            for problem, solution in match.record.solutions.items()
            if solution.job_id and not solution.platform_limit and problem in self._serialized_keys
        }
        job_ids_by_problem: dict[str, list[bytes]] = {}
        for problem, job_id in sorted(jobs):
            job_ids_by_problem.setdefault(problem, []).append(job_id)
        self._groups: dict[str, list[_Group]] = {}  # By problem, if any of its solutions needs a search.
        self._serialized_peers: dict[str, bytes] = {}
        for problem, job_ids in job_ids_by_problem.items():
            if any(self._needs_search(problem, job_id) for job_id in job_ids):
                self._add_problem(problem, job_ids)
        searches = [*group for groups in self._groups.values() for group in groups]
        self.pending_searches = list(filter(self._is_pending, searches))

    def run_searches(self, pool: WorkerPool, config: WorkerConfig, advance_progress: Callable[[int], None]) -> None:
        for plan_phase in (self._plan_first_leaders, self._plan_other_leaders, self._plan_followers):
            planned_searches = (*plan_phase(problem) for problem in self._groups)
            running_searches: dict[Future[Fix | None], _FixSearch] = {}
            while True:
                for search, request in planned_searches:
                    if request:
                        running_searches[self._submit_search(pool, config, search, request)] = search
                    else:
                        self._store_fix(search, None)
                        advance_progress(1)
                    if len(running_searches) >= 2 * pool.worker_count:
                        break
                if not running_searches:
                    break
                for future in wait(running_searches, return_when=FIRST_COMPLETED).done:
                    self._store_fix(running_searches.pop(future), future.result())
                    advance_progress(1)

    # Each phase yields its pending searches of one problem, with a request, or with None if no fix can be found.

    def _plan_first_leaders(self, problem: str) -> Iterator[tuple[_FixSearch, FixRequest | None]]:
        request = FixRequest(self._serialized_peers[problem])
        leaders = [group[0] for group in self._groups[problem][:_FIRST_PHASE_GROUP_COUNT]]
        return ((leader, request) for leader in leaders if self._is_pending(leader))

    def _plan_other_leaders(self, problem: str) -> Iterator[tuple[_FixSearch, FixRequest | None]]:
        leaders = [group[0] for group in self._groups[problem]]
        fixes = (self._database.get_fix(leader.job_ids[0]) for leader in islice(leaders, _FIRST_PHASE_GROUP_COUNT))
        signature_counts = Counter(tuple(fix["signature"]) for fix in fixes if fix and fix.get("signature"))
        request = FixRequest(
            self._serialized_peers[problem], [signature for signature, _ in signature_counts.most_common()]
        )
        return ((leader, request) for leader in leaders[_FIRST_PHASE_GROUP_COUNT:] if self._is_pending(leader))

    def _plan_followers(self, problem: str) -> Iterator[tuple[_FixSearch, FixRequest | None]]:
        for leader, *followers in self._groups[problem]:
            for follower in filter(self._is_pending, followers):
                fix = self._database.get_fix(leader.job_ids[0])
                request = FixRequest(self._serialized_peers[problem], [fix.get("signature", [])]) if fix else None
                yield follower, request

    def _add_problem(self, problem: str, job_ids: Sequence[bytes]) -> None:
        """Groups the incorrect solutions among `job_ids`, largest group first, and selects the peers."""
        searches_by_digest: dict[str, dict[tuple[str, str], _FixSearch]] = {}
        peer_job_ids: dict[str, bytes] = {}  # By the hash of the source.
        for job_id in job_ids:
            result = self._database.get_result(job_id)
            if _passes_visible_cases(result):
                peer_job_ids[result["source_sha256"]] = job_id
            if self._is_searchable(problem, result) and (source := self._database.get_source(job_id)):
                searches = searches_by_digest.setdefault(_compute_group_digest(source), {})
                searches.setdefault((source.sha256, source.fingerprint), _FixSearch(problem, [])).job_ids.append(job_id)
        groups = [[searches[key] for key in sorted(searches)] for _, searches in sorted(searches_by_digest.items())]
        self._groups[problem] = sorted(groups, key=len, reverse=True)
        peers = (self._database.get_source(job_id) for _, job_id in sorted(peer_job_ids.items())[:_MAX_PEER_COUNT])
        self._serialized_peers[problem] = _serialize_peers(filter(None, peers))

    def _is_pending(self, search: _FixSearch) -> bool:
        return not all(map(self._has_outcome, search.job_ids))

    def _has_outcome(self, job_id: bytes) -> bool:
        """An outcome does not count if an earlier run stored the fix without its patch, and this run stores patches."""
        if not self._database.has_row("fixes", job_id.hex()):
            return False
        fix = self._database.get_fix(job_id)
        return not (self._store_patches and fix and "patched" not in fix)

    def _needs_search(self, problem: str, job_id: bytes) -> bool:
        return not self._has_outcome(job_id) and self._is_searchable(problem, self._database.get_result(job_id))

    def _is_searchable(self, problem: str, result: Result) -> bool:
        if result["passed"]:
            return False
        problem_grader = self._grader.get_problem_grader(problem)
        key = problem_grader.answer_key
        is_current = result.get("problem_sha256") == key["problem_sha256"] and result.get("seed") == key["seed"]
        return is_current and problem_grader.should_search_for_fix(result)

    def _submit_search(
        self, pool: WorkerPool, config: WorkerConfig, search: _FixSearch, request: FixRequest
    ) -> Future[Fix | None]:
        job_id = search.job_ids[0]
        source, result = self._database.get_source(job_id), self._database.get_result(job_id)
        assert source
        return pool.executor.submit(find_fix, config, self._serialized_keys[search.problem], source, result, request)

    def _store_fix(self, search: _FixSearch, fix: Fix | None) -> None:
        if fix and not self._store_patches:
            fix = redact_fix(fix)
        self._database.put_rows("fixes", [(job_id.hex(), fix) for job_id in search.job_ids])


def _passes_visible_cases(result: Result) -> bool:
    return {case["status"] for case in result["cases"] if not case["hidden"]} == {"passed"}


def _compute_group_digest(source: Source) -> str:
    """Returns a hash that is equal for solutions that have the same modules and are the same up to names and layout."""
    digest = compute_canonical_digest(source.text) if len(source.text) <= MAX_OUTLINED_CHARACTERS else source.sha256
    return hashlib.sha256(repr([digest, *(module.fingerprint for module in source.local_modules)]).encode()).hexdigest()


def _serialize_peers(sources: Iterable[Source]) -> bytes:
    """Returns a JSON list of the texts of the first `sources`, with one for each group, largest group first."""
    texts_by_digest: dict[str, list[str]] = {}
    remaining_characters = _MAX_PEER_CHARACTERS
    for source in sources:
        if len(source.text) <= min(remaining_characters, MAX_OUTLINED_CHARACTERS):
            remaining_characters -= len(source.text)
            texts_by_digest.setdefault(compute_canonical_digest(source.text), []).append(source.text)
    return json.dumps([texts[0] for texts in sorted(texts_by_digest.values(), key=len, reverse=True)]).encode()
