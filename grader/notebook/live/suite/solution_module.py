"""Makes the caller's variables importable under the name that a problem's tests use."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any

from grader.models.suite import TestSuite
from grader.notebook.live.libraries import is_library_path
from grader.notebook.live.object_graph import Namespace, get_variable
from grader.notebook.live.variable_snapshot import Restorer, save_bindings
from grader.sandbox.suite.in_process.module_binding import bind_module


@contextmanager
def install_solution_module(
    suite: TestSuite, variables: Namespace, caller_globals: Namespace, star_names: Iterable[str]
) -> Iterator[None]:
    """Bind `suite.module` to `variables`, and hide the caller's modules that have the name of one of the suite's.

    `import *` gives only `star_names`, so that the other variables of a notebook cannot replace those of a test.
    """
    restorers: list[Restorer] = []
    module = _create_module(suite.module, variables, caller_globals, restorers)
    vars(module)["__all__"] = [name for name in star_names if name in variables]
    suite_names = {part.removesuffix(".py") for path, _ in suite.files for part in PurePosixPath(path).parts}
    hidden_names = {name for name in suite_names & sys.modules.keys() if not _is_library(name)}
    try:
        with bind_module(suite.module, lambda: module, hidden_names):
            yield
    finally:
        for restorer in reversed(restorers):
            restorer()


def _create_module(name: str, variables: Namespace, caller_globals: Namespace, restorers: list[Restorer]) -> ModuleType:
    """Return a module of `variables` that shares `caller_globals`, which is where the learner's functions look.

    A test can then patch a helper, or read a global that a call has assigned. `restorers` receives what undoes a patch.
    """
    local_names = {key for key, value in variables.items() if caller_globals.get(key, value) is not value}

    def is_shared(key: str) -> bool:
        return key not in local_names and not key.startswith("__")

    class SolutionModule(ModuleType):
        def __getattribute__(self, key: str) -> Any:
            if is_shared(key) and key in caller_globals:
                return get_variable(caller_globals, key)
            return super().__getattribute__(key)

        def __setattr__(self, key: str, value: object) -> None:
            super().__setattr__(key, value)
            if is_shared(key):
                restorers.append(save_bindings(caller_globals, [key]))
                caller_globals[key] = value

        def __delattr__(self, key: str) -> None:
            super().__delattr__(key)
            if is_shared(key):
                restorers.append(save_bindings(caller_globals, [key]))
                caller_globals.pop(key, None)

    module = SolutionModule(name)
    vars(module).update({key: value for key, value in variables.items() if not key.startswith("__")})
    return module


def _is_library(module_name: str) -> bool:
    path = getattr(sys.modules[module_name], "__file__", None)
    return module_name in sys.stdlib_module_names or (isinstance(path, str) and is_library_path(path))
