"""Grades a class, from submission paths to the files of the output directory. It prints nothing.

On Linux it forks worker processes, so it needs a process of its own with no other thread: the `grader grade` command,
or the one that `Grader.grade_class` starts.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from grader.course.options import ClassGradingOptions
from grader.course.pools import PoolFactory, open_cluster_pool, open_local_pool, prestart_pool
from grader.course.worker import prestart_sandbox
from grader.sandbox.selection import SandboxName, choose_worker_count, resolve_sandbox
from grader.submissions.names import normalize_name
from grader.submissions.sources import DATABASE_FILE_NAME
from grader.utils.errors import GraderError

# The workers are forked before the first two are imported, so that their sandboxes start in the meantime.
lazy from grader.course.grading_run import ClassGradingRun, ClassSummary, DryRunSummary, ProgressDisplay
lazy from grader.course.outputs import GRADEBOOK_NAME, require_safe_output_directory
lazy from grader.sandbox.linux.launch import ZygoteProcess
lazy from grader.sandbox.linux.zygote_client import request_tuning, stop_zygote


def _hide_progress(label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda count: None)


@contextmanager
def grade_class(
    options: ClassGradingOptions,
    show_progress: ProgressDisplay = _hide_progress,
    prestarted_zygote: ZygoteProcess | None = None,
) -> Iterator[ClassSummary]:
    """Grade the class, write `options.output_directory`, and yield a summary.

    The results are streamed from the database, so they can be read only inside the `with` block. Grade changes count
    as reported once that block ends without an error. If it is interrupted, the next run lists them again.
    """
    _validate_options(options, is_dry_run=False)
    sandbox_name = resolve_sandbox(options.sandbox)
    with ExitStack() as workers, ExitStack() as resources:
        open_pool = None
        if options.paths or not options.cluster_address:  # Without paths, local workers only render the reports.
            pool_factory = workers.enter_context(_open_pool_factory(options, sandbox_name, prestarted_zygote))
            open_pool = workers.enter_context(prestart_pool(pool_factory))
        run = ClassGradingRun(options, sandbox_name, resources, is_dry_run=False)
        summary = run.grade_and_write_outputs(open_pool, workers.close, show_progress)
        workers.close()
        yield summary
        if run.grade_changes:
            run.grade_changes.commit()


def dry_run_class(options: ClassGradingOptions) -> DryRunSummary:
    """Return what `grade_class` would do with each file, without grading or writing anything."""
    _validate_options(options, is_dry_run=True)
    with ExitStack() as resources:
        return ClassGradingRun(options, resolve_sandbox(options.sandbox), resources, is_dry_run=True).list_inventory()


def _validate_options(options: ClassGradingOptions, *, is_dry_run: bool) -> None:
    directory = Path(options.output_directory) if options.output_directory else None
    has_database = directory and (directory / DATABASE_FILE_NAME).exists()
    has_gradebook = options.gradebook_path or (directory and has_database and (directory / GRADEBOOK_NAME).exists())
    if not options.paths and not has_database:
        raise GraderError("Give a PATH to grade, or the --out directory of an earlier run.")
    if options.problems and not options.paths:
        raise GraderError("--problem chooses what to grade, so it needs a PATH.")
    if directory and any(directory.resolve() == Path(path).resolve() for path in options.paths):
        raise GraderError("--out must not be the directory of submissions itself.")
    if options.gradebook_column and not has_gradebook:
        raise GraderError("--column chooses a column of --gradebook, which was not given.")
    if options.replace_grades and not has_gradebook:
        raise GraderError("--replace-marks is for a --gradebook, which was not given.")
    if options.gradebook_path and not (directory or is_dry_run):
        raise GraderError("--gradebook needs --out, where the filled-in copy goes.")
    if options.manual_grades_path and not directory:
        raise GraderError("--manual-grades needs --out, where the grades are kept.")
    if options.show_hidden and not directory:
        raise GraderError("--show-hidden needs --out: only the report there shows hidden cases.")
    if options.learner and options.layouts:
        raise GraderError("--learner names the only learner, so it cannot go with --layout.")
    if options.learner is not None and not normalize_name(options.learner):
        raise GraderError("--learner needs a name.")
    if options.worker_count is not None and options.worker_count < 1:
        raise GraderError(f"--jobs must be at least 1, not {options.worker_count}.")
    if directory:
        require_safe_output_directory(directory)


@contextmanager
def _open_pool_factory(
    options: ClassGradingOptions, sandbox_name: SandboxName, prestarted_zygote: ZygoteProcess | None
) -> Iterator[PoolFactory]:
    """Local workers with the Linux sandbox clone one zygote, so that NumPy is imported only once."""
    if options.cluster_address:
        yield partial(open_cluster_pool, options.cluster_address)
        return
    core_count = os.process_cpu_count() or 1
    worker_count = options.worker_count or choose_worker_count(sandbox_name, core_count)
    if not options.paths or sandbox_name != "linux":  # WebAssembly is too costly to start speculatively.
        yield partial(open_local_pool, worker_count)
        return
    template = prestarted_zygote or ZygoteProcess()
    if prestarted_zygote and core_count > 1:
        request_tuning(template)  # On an idle core, it ends before this process has listed the submissions.
    try:
        yield partial(open_local_pool, worker_count, partial(prestart_sandbox, template))
    finally:
        stop_zygote(template)
