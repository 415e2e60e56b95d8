"""Lets ordinary calls of third-party packages succeed in a child, which has no threads, processes, /proc or writes.

A request for parallelism runs sequentially. Packages that can be configured by environment variables are, in launch.py.
"""

import copy
import os
import warnings
from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

from grader.sandbox.guest.gymnasium_support import replace_async_vector_env
from grader.sandbox.linux.import_hooks import ModulePatch


def _patch_threadpoolctl(threadpoolctl: Any) -> None:
    threadpoolctl._HAS_PROCFS = False  # It then asks the dynamic loader for the loaded libraries.
    for controller_class in threadpoolctl.LibController.__subclasses__():
        controller_class.set_num_threads = lambda controller, num_threads: None


def _patch_scipy_pool(util: Any) -> None:
    initialize = util.MapWrapper.__init__

    def initialize_sequential(wrapper: Any, pool: Any = 1) -> None:
        is_worker_count = not callable(pool) and (int(pool) == -1 or int(pool) > 1)
        initialize(wrapper, map if is_worker_count else pool)

    util.MapWrapper.__init__ = initialize_sequential


class _InlineThread:
    """Runs `target` to completion in `start`, which suits only tasks that never wait for each other."""

    def __init__(self, target: Callable[..., object], args: tuple[object, ...] = (), **options: object) -> None:
        self._target, self._args = target, args

    def start(self) -> None:
        self._target(*self._args)

    def join(self) -> None:
        pass


def _patch_scipy_kdtree(ckdtree: Any) -> None:
    ckdtree.threading = SimpleNamespace(Thread=_InlineThread)


def _patch_scipy_qmc(qmc: Any) -> None:
    """Use one worker. If its threads cannot start, `discrepancy` silently returns an incorrect value."""
    validate_workers = qmc._validate_workers
    qmc._validate_workers = lambda workers=1: min(validate_workers(workers), 1)


def _patch_scipy_optimize(optimize: Any) -> None:
    """Limit HiGHS to one thread. It sizes its thread pool at its first use, by default to half of the cores."""
    with warnings.catch_warnings(action="ignore"):  # SciPy warns that it passes `threads` on verbatim.
        optimize.linprog([1], options={"threads": 1})


def _patch_scipy_matrix_market(matrix_market: Any) -> None:
    matrix_market.PARALLELISM = 1


def _ignore_saves_to_paths(save: Callable[..., None], path_index: int) -> Callable[..., None]:
    """Wrap `save` to do nothing if its parameter `fname`, at `path_index`, is a path and not a file object."""

    @wraps(save)
    def save_unless_path(*args: Any, **options: Any) -> None:
        fname = args[path_index] if len(args) > path_index else options.get("fname")
        if not isinstance(fname, str | os.PathLike):
            save(*args, **options)

    return save_unless_path


def _patch_matplotlib_figure(figure: Any) -> None:
    figure.Figure.savefig = _ignore_saves_to_paths(figure.Figure.savefig, path_index=1)
    warnings.filterwarnings("ignore", ".*(non-interactive|non-GUI backend|figures have been opened)")


def _patch_matplotlib_image(image: Any) -> None:
    image.imsave = _ignore_saves_to_paths(image.imsave, path_index=0)


def _patch_matplotlib_qhull(qhull: Any) -> None:
    """Make Qhull verbose, so that it logs to descriptor 2, which is /dev/null, instead of opening /dev/null."""
    delaunay = qhull.delaunay
    qhull.delaunay = lambda x, y, verbose: delaunay(x, y, 1)


def _skip_compilation(model: Any = None, **options: object) -> Any:
    """Replace `torch.compile`, which starts a C++ compiler. Return `model`, or a decorator if it is None."""
    return _skip_compilation if model is None else model


def _patch_torch(torch: Any) -> None:
    torch.set_num_threads(1)
    torch.set_num_interop_threads(1)
    torch.set_num_threads = torch.set_num_interop_threads = lambda thread_count: None
    torch.Tensor.share_memory_ = lambda tensor: tensor
    torch.compile = _skip_compilation


def _patch_torch_dataloader(dataloader: Any) -> None:
    class SequentialIterator(dataloader._SingleProcessDataLoaderIter):  # type: ignore[misc]
        def __init__(self, loader: Any) -> None:
            loader = copy.copy(loader)
            loader.num_workers = loader.timeout = 0
            super().__init__(loader)

        def _reset(self, loader: Any, first_iter: bool = False) -> None:
            """Restart an iterable dataset. With `persistent_workers`, each later epoch calls this."""
            super()._reset(loader, first_iter)
            self._dataset_fetcher = dataloader._DatasetKind.create_fetcher(
                self._dataset_kind, self._dataset, self._auto_collation, self._collate_fn, self._drop_last
            )

    dataloader._MultiProcessingDataLoaderIter = SequentialIterator
    dataloader.DataLoader.check_worker_number_rationality = lambda loader: None  # It warns by the count of cores.


PACKAGE_PATCHES: frozendict[str, ModulePatch] = frozendict(
    {
        "gymnasium.vector": replace_async_vector_env,
        "matplotlib._qhull": _patch_matplotlib_qhull,
        "matplotlib.figure": _patch_matplotlib_figure,
        "matplotlib.image": _patch_matplotlib_image,
        "scipy._lib._util": _patch_scipy_pool,
        "scipy.io._fast_matrix_market": _patch_scipy_matrix_market,
        "scipy.optimize": _patch_scipy_optimize,
        "scipy.spatial._ckdtree": _patch_scipy_kdtree,
        "scipy.stats._qmc": _patch_scipy_qmc,
        "threadpoolctl": _patch_threadpoolctl,
        "torch": _patch_torch,
        "torch.utils.data.dataloader": _patch_torch_dataloader,
    }
)
