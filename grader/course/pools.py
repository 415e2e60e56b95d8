"""Worker pools, on this machine or on a Dask cluster. Each provides an `Executor`."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.util import Finalize
from typing import Any, NamedTuple, Protocol
lazy from pkgutil import resolve_name

from grader import __version__
from grader.utils.commands import format_install_command
from grader.utils.errors import GraderError
lazy from grader.sandbox.linux import kernel

_CLUSTER_TIMEOUT_SECONDS = 20


class _Closable(Protocol):
    def close(self) -> None: ...


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.resources: dict[Hashable, Any] = {}


_thread_state = _ThreadState()


class WorkerPool(NamedTuple):
    executor: Executor
    worker_count: int


PoolFactory = Callable[[], AbstractContextManager[WorkerPool]]


def get_worker_resource[Resource: _Closable](cache_key: Hashable, open_resource: Callable[[], Resource]) -> Resource:
    """Return this worker's resource for `cache_key`, from `open_resource` the first time. It is closed at exit."""
    resources: dict[Hashable, Resource] = _thread_state.resources
    if cache_key not in resources:
        resources[cache_key] = open_resource()
        Finalize(None, resources[cache_key].close, exitpriority=0)  # Unlike atexit, this also runs in pool workers.
    return resources[cache_key]


@contextmanager
def prestart_pool(open_pool: PoolFactory) -> Iterator[PoolFactory]:
    """Open a pool now, and yield a factory that reuses it. After a use that raises, the factory opens a new pool.

    Workers that are forked before the submissions are listed do not each hold a copy of that list.
    """
    with ExitStack() as idle_stack:
        idle_pool: WorkerPool | None = idle_stack.enter_context(open_pool())

        @contextmanager
        def reuse_pool() -> Iterator[WorkerPool]:
            nonlocal idle_pool
            # While the pool is in use, `active_stack` owns it, and so closes it if the caller raises.
            with idle_stack.pop_all() as active_stack:
                pool = idle_pool or active_stack.enter_context(open_pool())
                idle_pool = None
                yield pool
                idle_pool = pool
                idle_stack.push(active_stack.pop_all())

        yield reuse_pool


@contextmanager
def open_local_pool(worker_count: int, prepare_worker: Callable[[], None] | None = None) -> Iterator[WorkerPool]:
    """Yield a pool of forked processes on Linux. Elsewhere, threads suffice: the work is in the sandbox's processes.

    Each process calls `prepare_worker` as soon as it starts.
    """
    executor: Executor | None = None
    try:
        with _block_sigint():
            if sys.platform == "linux":
                executor = _fork_workers(worker_count, prepare_worker)
            else:
                executor = ThreadPoolExecutor(worker_count)
        yield WorkerPool(executor, worker_count)
    except BaseException:
        for process in multiprocessing.active_children():
            process.kill()
        raise
    finally:
        if executor:
            executor.shutdown(cancel_futures=True)


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Defer SIGINT. During a fork, the at-fork hooks would swallow it, or it would leave orphaned workers."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


def _fork_workers(worker_count: int, prepare_worker: Callable[[], None] | None) -> Executor:
    """Use `fork`, because a spawned Python imports from the working directory, which may be a learner's."""
    context = multiprocessing.get_context("fork")
    worker_indexes = context.SimpleQueue()
    for index in range(worker_count):
        worker_indexes.put(index)
    initializer = partial(_initialize_worker, os.getpid(), worker_count, worker_indexes.get, prepare_worker)
    executor = ProcessPoolExecutor(worker_count, context, initializer=initializer)
    executor.submit(int)  # The first task forks all workers.
    return executor


def exit_with_parent(parent_pid: int) -> None:
    """On Linux, have this process killed when its parent exits. Exit now if `parent_pid` has exited already."""
    if sys.platform == "linux":
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent_pid:
            os._exit(1)


def _initialize_worker(
    parent_pid: int, worker_count: int, get_worker_index: Callable[[], int], prepare_worker: Callable[[], None] | None
) -> None:
    worker_index = get_worker_index()
    if sys.platform == "linux":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        exit_with_parent(parent_pid)
        cores = sorted(os.sched_getaffinity(0))
        with suppress(OSError):
            if worker_count == len(cores):  # A worker and its sandbox alternate, so they can share one core's caches.
                os.sched_setaffinity(0, [cores[worker_index]])
            # With SCHED_BATCH, a reply does not preempt the solution that sent it, so replies are read in batches.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    if prepare_worker:
        prepare_worker()


@contextmanager
def open_cluster_pool(address: str) -> Iterator[WorkerPool]:
    """Yield a pool of the workers of the Dask scheduler at `address`."""
    try:
        import distributed  # It is optional, and a lazy import would raise outside this `try`.
    except ImportError:
        raise GraderError(f"--cluster needs Dask. To install it: {format_install_command('distributed')}") from None
    logging.disable(logging.ERROR)  # Dask logs a traceback for each cancelled task.
    create_client: Any = distributed.Client  # Dask has no type annotations for it.
    try:
        client = create_client(address, timeout=_CLUSTER_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GraderError(f"The Dask scheduler at {address} cannot be reached: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_TIMEOUT_SECONDS)
        except TimeoutError, distributed.TimeoutError:
            raise GraderError(f"The Dask scheduler at {address} has no workers.") from None
        _require_same_grader_version(client, address)
        try:
            yield WorkerPool(client.get_executor(pure=False), sum(client.nthreads().values()))
        except CancelledError, distributed.KilledWorker:
            raise GraderError(
                f"The Dask cluster at {address} lost its scheduler or workers. With --out, the same command resumes."
            ) from None


def _require_same_grader_version(client: Any, address: str) -> None:
    """Fail early: a worker that cannot unpickle a task exits, and the task would wait forever for another worker."""
    version_name = "grader:__version__"
    with suppress(ImportError):
        scheduler_version = client.run_on_scheduler(resolve_name, version_name)
        worker_versions = client.run(resolve_name, version_name).values()
        if {scheduler_version, *worker_versions} == {__version__}:
            return
    raise GraderError(
        f"Install grader {__version__} for the Dask scheduler at {address}, and for each of its workers. "
        'It is on no index, so in a clone there, run: pip install ".[cluster]"'
    )
