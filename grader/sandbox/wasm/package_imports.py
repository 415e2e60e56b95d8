"""Runs inside Pyodide, in the sandbox and on the site: imports a package of `WASM_PACKAGES` before any time limit."""

import importlib
import sys
from types import SimpleNamespace
from typing import Any

from grader.sandbox.guest import gymnasium_support

# It is not site-packages, because Pyodide cannot create a snapshot if it has found a distribution there at start-up.
PACKAGES_DIRECTORY = "/lib/packages"


def import_package(name: str) -> None:
    """Import the package `name`, whose files must be in `PACKAGES_DIRECTORY`."""
    if PACKAGES_DIRECTORY not in sys.path:
        sys.path.append(PACKAGES_DIRECTORY)
    importlib.invalidate_caches()
    if name in _IMPORT_FUNCTIONS:
        _IMPORT_FUNCTIONS[name]()
    else:
        importlib.import_module(name)


def _import_gymnasium() -> None:
    # Pyodide lacks this extension module. Gymnasium imports it only for `AsyncVectorEnv`, which is replaced.
    stub: Any = SimpleNamespace(SemLock=SimpleNamespace(SEM_VALUE_MAX=1), sem_unlink=None)
    sys.modules["_multiprocessing"] = stub
    gymnasium_support.replace_async_vector_env(importlib.import_module("gymnasium.vector"))
    gymnasium_support.preload_environments()


_IMPORT_FUNCTIONS = frozendict(gymnasium=_import_gymnasium)
