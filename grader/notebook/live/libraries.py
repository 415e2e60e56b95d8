"""Distinguishes installed libraries from the learner's own code."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from grader.sandbox.protocol import NO_SANDBOX_NAME
from grader.utils.errors import GraderError
from grader.utils.packages import explain_missing_package, find_missing_packages

GRADER_DIRECTORY = f"{Path(__file__).parents[2]}{os.sep}"
IMPORTLIB_FILENAME = "<frozen importlib._bootstrap>"


def import_packages(packages: Sequence[str]) -> None:
    """Raise GraderError if one of `packages` is not installed."""
    for package in find_missing_packages(packages, NO_SANDBOX_NAME):
        raise GraderError(f"This problem cannot be checked here: {explain_missing_package(package, NO_SANDBOX_NAME)}")
    for package in packages:
        import_module(package)


@cache
def is_library_path(path: str) -> bool:
    """Whether `path` is in the standard library, an installed package or grader."""
    if not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts):
        return True
    return path.startswith((GRADER_DIRECTORY, sysconfig.get_path("stdlib") + os.sep))


def is_library_namespace(namespace: dict[str, object]) -> bool:
    """Whether `namespace` holds the globals of a library's module, or of code that a library generated."""
    if namespace.get("__name__") == "__main__":
        return False
    path = namespace.get("__file__")
    return not (isinstance(path, str) and path.endswith(".py")) or is_library_path(path)


def find_exporting_module(value: object, preferred_modules: Iterable[str] = ()) -> str | None:
    """Return the name of a loaded module from which the function or class `value` can be imported by its `__name__`.

    `preferred_modules` are tried first. `heapq.heappush`, for example, names `_heapq` as its module.
    """
    name = get_definition_name(value)
    if not name:
        return None
    own_module = getattr(value, "__module__", None)  # SciPy's ufuncs have none.
    for module_name in [*preferred_modules, *([own_module] if own_module else sys.modules)]:
        module = sys.modules.get(module_name)
        if module_name != "__main__" and issubclass(type(module), ModuleType) and vars(module).get(name) is value:
            return module_name
    return None


def get_definition_name(value: object) -> str:
    """Return the `__name__` of a function or class, or an empty string for any other `value`."""
    try:
        name = getattr(value, "__name__", "") if callable(value) else ""
    except Exception:  # A learner's `__getattr__` may raise anything.
        return ""
    return name if isinstance(name, str) and name.isidentifier() else ""
