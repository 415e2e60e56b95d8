"""Resolves a solution's imports: to permitted libraries first, then the problem's files, then the learner's."""

import builtins
import importlib
import sys
from collections.abc import Callable, Container, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from grader.models.definitions import CHECKER_MODULES
from grader.sandbox.guest.checker_stubs import CheckerStub
from grader.sandbox.guest.marimo_stub import MarimoStub
from grader.sandbox.guest.progress_bars import import_tqdm
from grader.utils.text import join_with_and

SOLUTION_MODULE_NAME = "_solution"  # No other file is likely to have this name.
_OWNING_PACKAGES = {"mpl_toolkits": "matplotlib", "pylab": "matplotlib"}

# If several files can be imported under one name, the highest priority wins.
_SOLUTION_ALIAS_PRIORITY, _UNRELATED_PRIORITY, _ANCESTOR_PRIORITY, _SUPPORT_FILE_PRIORITY, _RESERVED_PRIORITY = range(5)

type _Namespace = dict[str, Any] | None
type _FromList = Sequence[str] | None


def map_module_names_to_files(
    paths: Sequence[str], learner_file_count: int, permitted_packages: Container[str]
) -> dict[str, int]:
    """Maps each importable dotted name to an index in `paths`, where the learner's files and the solution come first.

    A learner's file is importable as if any directory above it were on `sys.path`. The solution's own directory and
    its ancestors have priority, nearest first.
    """
    if len(paths) == 1:
        return {"solution": 0, SOLUTION_MODULE_NAME: 0}
    solution_directory = paths[0].split("/")[:-1]
    # Each has a priority, the depth of the directory from which it is imported, a name and a file index.
    candidates = [(_SOLUTION_ALIAS_PRIORITY, 0, "solution", 0), (_RESERVED_PRIORITY, 0, SOLUTION_MODULE_NAME, 0)]
    for file_index, path in enumerate(paths):
        parts = path.rpartition(".")[0].removesuffix("/__init__").split("/")
        is_support_file = file_index >= learner_file_count
        for depth in range(1 if is_support_file else len(parts)):
            if not parts[depth].isidentifier() or _is_permitted_library(parts[depth], permitted_packages):
                continue
            if is_support_file:
                priority = _SUPPORT_FILE_PRIORITY
            elif parts[:depth] == solution_directory[:depth]:
                priority = _ANCESTOR_PRIORITY
            else:
                priority = _UNRELATED_PRIORITY
            candidates.append((priority, depth, ".".join(parts[depth:]), file_index))
    return {name: file_index for _, _, name, file_index in sorted(candidates)}


def _is_permitted_library(package: str, permitted_packages: Container[str]) -> bool:
    return _OWNING_PACKAGES.get(package, package) in permitted_packages or package in sys.stdlib_module_names


def _is_within_package(namespace: _Namespace, level: int) -> bool:
    """Whether a relative import with `level` dots stays within the package of the module that has `namespace`."""
    package = (namespace or {}).get("__package__") or ""
    return bool(package) and level <= package.count(".") + 1


class SolutionImporter:
    """The meta path finder and loader of the files that come with a solution, and the solution's `__import__`."""

    def __init__(self, *, is_sealed: bool) -> None:
        """If `is_sealed`, the sandbox can open no file, so only modules that are already loaded can be imported."""
        self.is_sealed = is_sealed
        # The solution gets a copy of the builtins, because libraries need the real `__import__` and `print`.
        self.builtins_module = ModuleType("builtins")
        vars(self.builtins_module).update(
            vars(builtins), __import__=self.import_with_checks, __lazy_import__=self._import_lazily
        )
        self.failed_imports: list[tuple[CodeType, int]] = []  # The code and instruction offset, at module level only.
        self.permitted_packages: list[str] = []
        self.file_indices: dict[str, int] = {}  # By module name.
        self._package_names: set[str] = set()
        self._solution = ModuleType(SOLUTION_MODULE_NAME)
        self._execute_file: Callable[[int, ModuleType], None] = lambda file_index, module: None

    def install(
        self,
        file_indices: dict[str, int],
        permitted_packages: list[str],
        solution: ModuleType,
        execute_file: Callable[[int, ModuleType], None],
    ) -> None:
        """Makes the names in `file_indices` importable, in place of those of the previous `solution`.

        `execute_file(file_index, module)` runs a file when it is first imported.
        """
        self.uninstall()
        self.file_indices = file_indices
        self.permitted_packages = permitted_packages
        self._solution = solution
        self._execute_file = execute_file
        self._package_names = {*_list_parent_packages(name) for name in file_indices if "." in name}
        self.uninstall()  # Unloads any other module that has one of the new names.
        sys.meta_path.insert(0, self)
        sys.modules[SOLUTION_MODULE_NAME] = solution

    def rename_solution(self, name: str) -> None:
        """Makes `name` the solution's `__name__`, unless it is dotted or belongs to a library or another file."""
        is_taken = name in sys.modules or _is_permitted_library(name, self.permitted_packages)
        if name.isidentifier() and not is_taken and self.file_indices.setdefault(name, 0) == 0:
            self._solution.__name__ = name
            importlib.import_module(name)

    def uninstall(self) -> None:
        """Removes this finder from `sys.meta_path`, and its modules from `sys.modules`."""
        for name in (*self.file_indices, *self._package_names):
            sys.modules.pop(name, None)
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def _is_local_module(self, name: str) -> bool:
        return name in self.file_indices or name in self._package_names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not self._is_local_module(name):
            return None
        return ModuleSpec(name, self, is_package=name in self._package_names)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._solution if self.file_indices.get(spec.name) == 0 else None

    def exec_module(self, module: ModuleType) -> None:
        if module is not self._solution and module.__name__ in self.file_indices:
            self._execute_file(self.file_indices[module.__name__], module)

    def import_with_checks(
        self, name: str, globals: _Namespace = None, locals: _Namespace = None, fromlist: _FromList = (), level: int = 0
    ) -> Any:
        """Replaces `__import__`. It refuses packages that are not permitted, and records `failed_imports`."""
        try:
            return self._import_module(name, globals, locals, fromlist, level)
        except ImportError:
            caller = sys._getframe(1)
            if caller.f_code.co_name == "<module>":
                self.failed_imports.append((caller.f_code, caller.f_lasti))
            raise

    def _import_lazily(
        self,
        name: str,
        globals: _Namespace = None,
        locals: _Namespace = None,
        fromlist: _FromList = (),
        level: int = 0,
        *_: object,  # Pyodide's Python, 3.15.0rc1, passes the caller's builtins as a sixth argument.
    ) -> Any:
        """Replaces `__lazy_import__`.

        Python resolves a lazy import through `import_with_checks`, but it makes a relative `name` absolute at once.
        """
        if level and not _is_within_package(globals, level):
            return self.import_with_checks(name, globals, locals, fromlist, level)
        # The builtin refuses a call from a function's frame, and takes `__import__` from its caller's builtins.
        namespace = {
            "__builtins__": vars(self.builtins_module),
            "function": vars(builtins)["__lazy_import__"],
            "arguments": (name, globals, locals, fromlist, level),
        }
        return eval("function(*arguments)", namespace)

    def _import_module(self, name: str, globals: _Namespace, locals: _Namespace, fromlist: Any, level: int) -> Any:
        if level:
            if _is_within_package(globals, level):
                return builtins.__import__(name, globals, locals, fromlist, level)
            if globals is vars(self._solution) and (package := self._find_solution_package(name, level)):
                return builtins.__import__(name, {"__package__": package}, None, fromlist, level)
            # The package in which the learner ran the file is unknown, so the import is treated as absolute.
            if not name:
                return SimpleNamespace(**{module: self.import_with_checks(module) for module in fromlist})
        top_level_name = name.partition(".")[0]
        is_from_c_code = isinstance(fromlist, list)  # Extension modules, such as NumPy's, also import through here.
        if name == "builtins" and not is_from_c_code:
            return self.builtins_module
        if not (is_from_c_code or self._is_local_module(top_level_name)):
            if top_level_name == "tqdm":
                return import_tqdm(name, has_fromlist=bool(fromlist))
            if any(f"{name}.".startswith(f"{module}.") for module in CHECKER_MODULES):
                return CheckerStub()
            if not _is_permitted_library(top_level_name, self.permitted_packages):
                if top_level_name == "marimo":
                    return MarimoStub()
                permitted = join_with_and([*self.permitted_packages, "the standard library"])
                message = f"`{top_level_name}` cannot be used here. You may import {permitted}."
                raise ModuleNotFoundError(message, name=top_level_name)
        try:
            return builtins.__import__(name, globals, locals, fromlist)
        except ImportError, OSError:
            if self.is_sealed and name not in sys.modules:
                raise ModuleNotFoundError(
                    f"`{name}` cannot be loaded on this machine, whose sandbox offers only part of the "
                    "standard library. `grader doctor` lists that part."
                ) from None
            raise

    def _find_solution_package(self, relative_name: str, level: int) -> str:
        """Returns the solution's package from which `relative_name` with `level` dots resolves, or an empty string."""
        packages = []
        for name, file_index in self.file_indices.items():
            if file_index != 0:
                continue
            package = name.split(".") if name in self._package_names else name.split(".")[:-1]
            target = ".".join(filter(None, [*package[: len(package) - level + 1], relative_name]))
            if level <= len(package) and self._is_local_module(target):
                packages.append(package)

        def get_priority(package: list[str]) -> tuple[bool, bool, int]:
            # Absolute imports start at the outermost directory that has an `__init__.py`.
            return package[0] in self.file_indices, package[0] != "src", len(package)

        return ".".join(max(packages, key=get_priority, default=[]))

    def is_exported_by_library(self, module: str, name: str) -> bool:
        """Whether `module` is a permitted library, and `from module import *` may bind `name`."""
        package = module.partition(".")[0]
        if package == "tqdm" or not _is_permitted_library(package, self.permitted_packages):
            return False
        try:
            return hasattr(importlib.import_module(module), name)
        except ImportError, OSError, ValueError:
            return False


def _list_parent_packages(name: str) -> list[str]:
    """Returns `a` and `a.b` for the `name` `a.b.c`."""
    return [name[:index] for index, character in enumerate(name) if character == "."]
