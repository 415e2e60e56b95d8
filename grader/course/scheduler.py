"""Sends grading jobs to the workers and stores their results. A job whose result is stored already is skipped."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import NamedTuple

from grader.course.database import CourseDatabase
from grader.course.job_builder import JobBuilder
from grader.course.pools import PoolFactory, WorkerPool
from grader.course.worker import GradingJob, JobResult, WorkerConfig, grade_jobs
from grader.utils.errors import GraderError, PlatformLimitError

_MAX_JOBS_PER_TASK = 48
_MAX_POOL_FAILURES = 3  # In a row, with no job finished in between.


class _GradingTask(NamedTuple):
    """Jobs for one problem that are sent to a worker together."""

    problem: str
    jobs: list[GradingJob]


class JobScheduler:
    def __init__(
        self, job_builder: JobBuilder, database: CourseDatabase, advance_progress: Callable[[int], None]
    ) -> None:
        """`advance_progress` is called with the number of learners who have just been completed."""
        self.job_builder = job_builder
        self.graded_count = 0
        self.reused_count = 0
        self._database = database
        self._advance_progress = advance_progress
        self._pending_job_counts: Counter[str] = Counter()  # By learner.
        self._scheduled_job_ids: set[bytes] = set()  # The members of a group share their jobs.
        self._queued_tasks: list[_GradingTask] = []  # Generated, but not running: new ones, and those to retry.
        self._task_generator: Iterator[_GradingTask] | None = None
        self._platform_limits: dict[bytes, str] = {}  # The error message of each job that has no verdict, by job id.

    def run_jobs(self, open_pool: PoolFactory, config: WorkerConfig) -> None:
        """Run every job. If a worker is killed, open a new pool and retry the unfinished tasks."""
        failure_count = 0
        while True:
            previous_graded_count = self.graded_count
            try:
                with open_pool() as pool:
                    self._submit_and_collect_tasks(pool, config)
                break
            except BrokenExecutor:
                failure_count = failure_count + 1 if self.graded_count == previous_graded_count else 0
                if failure_count == _MAX_POOL_FAILURES:
                    raise GraderError("Worker processes keep being killed. Is the machine out of memory?") from None
        self._record_platform_limits()

    def _record_platform_limits(self) -> None:
        """Flag each solution whose job has no verdict, and clear the flag of each that now has one."""
        for match in self.job_builder.matches:
            for solution in match.record.solutions.values():
                if solution.job_id in self._platform_limits:
                    solution.platform_limit = self._platform_limits[solution.job_id]
                elif solution.platform_limit and self._database.has_result(solution.job_id):
                    solution.platform_limit = ""

    def _submit_and_collect_tasks(self, pool: WorkerPool, config: WorkerConfig) -> None:
        self._task_generator = self._task_generator or self._generate_tasks(pool.worker_count, config)
        running_tasks: dict[Future[list[JobResult]], _GradingTask] = {}
        try:
            while True:
                while len(running_tasks) < 2 * pool.worker_count and self._refill_queue(self._task_generator):
                    task = self._queued_tasks[-1]  # It stays queued if `submit` raises.
                    serialized_key = self.job_builder.serialized_keys[task.problem]
                    future = pool.executor.submit(grade_jobs, config, serialized_key, task.jobs)
                    running_tasks[future] = self._queued_tasks.pop()
                if not running_tasks:
                    return
                for future in wait(running_tasks, return_when=FIRST_COMPLETED).done:
                    try:
                        self._store_results(running_tasks[future], future.result(), config)
                    except PlatformLimitError as error:
                        self._isolate_failing_job(running_tasks[future], error)
                    del running_tasks[future]
        finally:
            self._queued_tasks += running_tasks.values()

    def _isolate_failing_job(self, task: _GradingTask, error: PlatformLimitError) -> None:
        """Retry the jobs of `task` one by one, so that only the job that raised is left without a result."""
        if len(task.jobs) == 1:
            (job,) = task.jobs
            self._platform_limits[job.id] = str(error)
            self._database.add_source(job.id, job.solution.source)  # So that it can be graded manually.
            self._count_finished_job(job)
        else:
            self._queued_tasks += [_GradingTask(task.problem, [job]) for job in task.jobs]

    def _refill_queue(self, tasks: Iterator[_GradingTask]) -> bool:
        """Queue the next of `tasks` if the queue is empty. Return whether the queue now has a task."""
        if not self._queued_tasks and (task := next(tasks, None)):
            self._queued_tasks.append(task)
        return bool(self._queued_tasks)

    def _store_results(self, task: _GradingTask, results: list[JobResult], config: WorkerConfig) -> None:
        """Store `results`, which belong to the first jobs of `task`, and queue its remaining jobs again."""
        finished_jobs, remaining_jobs = task.jobs[: len(results)], task.jobs[len(results) :]
        with self._database.transaction():
            self._database.add_results((result.job_id, result.result_json) for result in results)
            if config.show_hidden:
                self._database.put_rows("hidden", ((result.job_id.hex(), result.hidden_cases) for result in results))
            if config.include_feedback:
                for job in finished_jobs:
                    self._database.add_source(job.id, job.solution.source)
                    if job.solution.other_candidates:
                        self._database.add_source_files("candidates", job.id, job.solution.other_candidates)
        self.graded_count += len(results)
        for job in finished_jobs:
            self._scheduled_job_ids.remove(job.id)
            self._count_finished_job(job)
        if remaining_jobs:
            self._queued_tasks.append(_GradingTask(task.problem, remaining_jobs))

    def _count_finished_job(self, job: GradingJob) -> None:
        self._pending_job_counts[job.learner] -= 1
        if not self._pending_job_counts[job.learner]:
            del self._pending_job_counts[job.learner]
            self._advance_progress(1)

    def _has_stored_result(self, job: GradingJob, config: WorkerConfig) -> bool:
        if not self._database.has_result(job.id):
            return False
        return not config.show_hidden or self._database.has_row("hidden", job.id.hex())

    def _generate_tasks(self, worker_count: int, config: WorkerConfig) -> Iterator[_GradingTask]:
        """Yield tasks on demand, so that only a few source files are in memory at once."""
        batches: dict[str, list[GradingJob]] = {}  # By problem.
        remaining_learner_count = len(self.job_builder.matches)
        for jobs in self.job_builder.generate_jobs(self._database):
            remaining_learner_count -= 1
            new_jobs = {
                problem: job
                for problem, job in jobs.items()
                if job.id not in self._scheduled_job_ids and not self._has_stored_result(job, config)
            }
            self.reused_count += len(jobs) - len(new_jobs)
            for problem, job in new_jobs.items():
                self._scheduled_job_ids.add(job.id)
                self._pending_job_counts[job.learner] += 1
                batches.setdefault(problem, []).append(job)
            if not new_jobs:
                self._advance_progress(1)
            # Tasks shrink towards the end, so that the workers finish together.
            task_size = min(_MAX_JOBS_PER_TASK, remaining_learner_count // (4 * worker_count))
            for problem in new_jobs:
                if len(batches[problem]) > task_size:
                    yield _GradingTask(problem, batches.pop(problem))
        for problem, batch in batches.items():
            yield _GradingTask(problem, batch)
