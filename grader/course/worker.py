"""The functions that run on a worker: a process, a thread or a cluster node. Their arguments hold all they need."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from grader.course.pools import get_worker_resource
from grader.grading.problem_grader import ProblemGrader
from grader.judge.scoring import build_hidden_case_results
from grader.models.answer_key_json import parse_answer_key
from grader.models.results import CaseResult, Fix, Result
from grader.models.source import Source
from grader.sandbox.selection import SandboxName, open_sandbox
from grader.submissions.selection import SolutionFile
from grader.utils.errors import SandboxError
lazy from grader.grading.fix_finder import FixFinder
lazy from grader.repair.peer_repair import PeerLibrary
lazy from grader.repair.search import ClassContext
lazy from grader.sandbox.linux.launch import ZygoteProcess
lazy from grader.sandbox.linux.zygote_client import ZygoteClone
lazy from grader.sandbox.protocol import Sandbox

_TIME_SLICE_SECONDS = 0.5


class GradingJob(NamedTuple):
    id: bytes
    learner: str
    solution: SolutionFile


class WorkerConfig(NamedTuple):
    sandbox_name: SandboxName
    protected_paths: tuple[Path, ...]  # The sandbox must not be able to read these.
    show_hidden: bool = False
    include_feedback: bool = True  # As for `ProblemGrader`.
    has_all_cases: bool = False  # False for a published copy, whose hidden cases are removed.


class JobResult(NamedTuple):
    job_id: bytes
    result_json: bytes
    hidden_cases: list[CaseResult]  # In full. Empty without --show-hidden.


class FixRequest(NamedTuple):
    """The serializable form of a `ClassContext`."""

    serialized_peers: bytes  # A JSON list of source texts.
    known_fixes: Sequence[Sequence[str]] = ()


def prestart_sandbox(template: ZygoteProcess) -> None:
    """Start this worker's sandbox with a clone of `template`. If that fails, a job starts another, or reports why."""
    with suppress(SandboxError):
        get_worker_resource("linux", partial(open_sandbox, "linux", ZygoteClone(template)))


def grade_jobs(config: WorkerConfig, serialized_key: bytes, jobs: Sequence[GradingJob]) -> list[JobResult]:
    """Grade `jobs` in order until the time slice ends. The scheduler gives the remaining jobs to any free worker."""
    sandbox = _get_worker_sandbox(config)
    grader = _get_problem_grader(serialized_key, config.include_feedback)
    deadline = time.monotonic() + _TIME_SLICE_SECONDS
    evaluations = []
    for job in jobs:
        evaluations.append(grader.evaluate_solution(job.solution.source, sandbox))
        if time.monotonic() > deadline:
            break
    # The results are built together, because each solution that ran in between would evict this code from CPU caches.
    job_results = []
    for job, evaluation in zip(jobs, evaluations, strict=False):
        solution = job.solution
        result = grader.build_result(
            solution.source, evaluation, sandbox, submission=solution.submission, learner=job.learner
        )
        if solution.note:
            result["note"] = solution.note
        if config.has_all_cases and result.get("practice"):
            result["complete"] = True
        hidden_cases = []
        if config.show_hidden:
            hidden_cases = build_hidden_case_results(grader.answer_key, solution.source, evaluation)
        job_results.append(JobResult(job.id, msgspec.json.encode(result), hidden_cases))
    return job_results


def find_fix(
    config: WorkerConfig, serialized_key: bytes, source: Source, result: Result, request: FixRequest
) -> Fix | None:
    """Return a fix that includes its patch and its signature."""
    grader = _get_problem_grader(serialized_key, config.include_feedback)
    context = ClassContext(request.known_fixes, _get_peer_library(request.serialized_peers))
    return FixFinder(grader, source, _get_worker_sandbox(config), result).find_fix(context)


@lru_cache(maxsize=4)
def _get_peer_library(serialized_peers: bytes) -> PeerLibrary:
    return PeerLibrary(msgspec.json.decode(serialized_peers, type=list[str]))


def _get_worker_sandbox(config: WorkerConfig) -> Sandbox:
    try:
        sandbox = get_worker_resource(config.sandbox_name, partial(open_sandbox, config.sandbox_name))
    except SandboxError as error:
        raise SandboxError(f"A worker cannot start the {config.sandbox_name} sandbox of this run. {error}") from None
    for path in config.protected_paths:
        sandbox.assert_unreadable(path)
    return sandbox


@lru_cache(maxsize=64)
def _get_problem_grader(serialized_key: bytes, include_feedback: bool) -> ProblemGrader:
    return ProblemGrader(parse_answer_key(serialized_key), include_feedback=include_feedback)
