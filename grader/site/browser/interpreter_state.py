"""Adjusts and restores the state of the one interpreter that the judge shares with every run of a solution."""

import builtins
import functools
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple


class _ModuleSnapshot(NamedTuple):
    namespace: dict[str, object]  # The module's live `__dict__`.
    saved_namespace: dict[str, object]

    def restore(self) -> None:
        """Resets the saved attributes and deletes those added since, except for imported submodules."""
        self.namespace.update(self.saved_namespace)
        if len(self.namespace) == len(self.saved_namespace):
            return
        for name in self.namespace.keys() - self.saved_namespace.keys():
            if not isinstance(self.namespace[name], ModuleType):
                del self.namespace[name]


@contextmanager
def restore_modules_on_exit() -> Iterator[None]:
    """Restores every module's attributes and the recursion limit on exit, and removes any trace function.

    Otherwise a bug such as `np.mean = total / n` would affect later runs and the judge.
    """
    snapshots: dict[str, _ModuleSnapshot] = {}
    original_import = builtins.__import__

    def snapshot_modules(start_index: int) -> None:
        for name, module in list(sys.modules.items())[start_index:]:
            if isinstance(module, ModuleType):
                snapshots[name] = _ModuleSnapshot(vars(module), vars(module).copy())

    def import_and_snapshot(*args: Any, **kwargs: Any) -> ModuleType:
        """Covers the modules that the solution is the first to import, such as `numpy.random`."""
        module_count = len(sys.modules)
        module = original_import(*args, **kwargs)
        if len(sys.modules) > module_count:
            snapshot_modules(module_count)
        return module

    snapshot_modules(0)
    builtins.__import__ = import_and_snapshot  # The snapshot of `builtins` undoes this.
    recursion_limit = sys.getrecursionlimit()
    yield
    for snapshot in snapshots.values():
        snapshot.restore()
    sys.setrecursionlimit(recursion_limit)
    sys.settrace(None)


@functools.cache
def load_pure_python_lru_cache() -> object:
    """Returns the Python implementation of `functools._lru_cache_wrapper`.

    With the C implementation, 400 nested calls overflow a browser's stack.
    """
    spec = functools.__spec__
    assert spec and spec.loader
    pure_functools = importlib.util.module_from_spec(spec)
    c_extension = sys.modules["_functools"]
    sys.modules["_functools"] = ModuleType("empty")
    spec.loader.exec_module(pure_functools)
    sys.modules["_functools"] = c_extension
    return pure_functools._lru_cache_wrapper
