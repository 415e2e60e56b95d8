"""Caches each problem's similar pairs in the database, so a run that only recalculates grades compares nothing."""

import hashlib
from collections.abc import Iterable, Iterator

from msgspec import Struct

from grader.course.database import CourseDatabase
from grader.course.groups import CourseMember
from grader.course.state import ProblemRecord
from grader.problems.cache import get_code_fingerprint
from grader.similarity.pairs import SimilarPair, find_similar_pairs
from grader.similarity.profiles import GradedSolution
from grader.utils.parallel import ParallelMapper


class _CachedSimilarPairs(Struct):
    digest: str  # Of every input that determined `pairs`.
    pairs: list[SimilarPair]


def get_or_compute_similar_pairs(
    database: CourseDatabase,
    problem: str,
    problem_record: ProblemRecord,
    jobs: Iterable[tuple[CourseMember, bytes]],
    mapper: ParallelMapper,
) -> list[SimilarPair]:
    """Compare the solutions of `jobs`, each a member and a job id. A group counts once, as its first member."""
    job_ids: dict[str, bytes] = {}  # By learner.
    seen_groups = set()
    for member, job_id in jobs:
        if member.group in seen_groups:
            continue
        job_ids[member.name] = job_id
        if member.group:
            seen_groups.add(member.group)
    digest = hashlib.sha256(repr((get_code_fingerprint(), problem_record, *job_ids.items())).encode()).hexdigest()
    cached = database.get_row("similar", problem, _CachedSimilarPairs)
    if cached and cached.digest == digest:
        return cached.pairs
    pairs = []
    if len(job_ids) > 1:  # Otherwise there is no pair, and no need to start the parser process.
        solutions = _load_graded_solutions(database, job_ids)
        pairs = find_similar_pairs(problem, solutions, problem_record.starter, problem_record.defines, mapper)
    database.put_row("similar", problem, _CachedSimilarPairs(digest, pairs))
    return pairs


def _load_graded_solutions(database: CourseDatabase, job_ids: dict[str, bytes]) -> Iterator[GradedSolution]:
    for learner, job_id in job_ids.items():
        if source := database.get_source(job_id):  # Version 1 of the database stored no sources.
            yield GradedSolution(learner, source.join_package(), database.get_result(job_id))
