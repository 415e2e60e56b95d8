"""Makes an existing module importable under the name that a problem's tests use."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType

from grader.sandbox.suite.memory_files import SUITE_ROOT
from grader.sandbox.suite.solution_modules import ParentPackageFinder


@contextmanager
def bind_module(name: str, get_module: Callable[[], ModuleType], hidden_packages: Iterable[str] = ()) -> Iterator[None]:
    """Make an import of the dotted `name` call `get_module`. Until exit, the loaded `hidden_packages` are unloaded."""
    hidden_names = {*hidden_packages, name.partition(".")[0]}
    hidden_modules = _unload_packages(hidden_names)
    finders = _ModuleFinder(name, get_module), ParentPackageFinder(name)
    sys.meta_path.insert(0, finders[0])
    sys.meta_path.append(finders[1])
    sys.path.insert(0, SUITE_ROOT)  # The working directory may have an edited copy of the tests.
    try:
        yield
    finally:
        sys.path.remove(SUITE_ROOT)
        for finder in finders:
            sys.meta_path.remove(finder)
        _unload_packages(hidden_names)
        sys.modules.update(hidden_modules)


class _ModuleFinder:
    """The meta path finder and loader of one existing module."""

    def __init__(self, name: str, get_module: Callable[[], ModuleType]) -> None:
        self._name = name
        self._get_module = get_module

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == self._name else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self._get_module()

    def exec_module(self, module: ModuleType) -> None:
        pass


def _unload_packages(package_names: set[str]) -> dict[str, ModuleType]:
    """Remove `package_names` and their submodules from `sys.modules`, and return them."""
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in package_names}
