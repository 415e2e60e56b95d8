"""Compiles the Python files of a test suite, and imports them from memory."""

import ast
import linecache
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from types import CodeType, ModuleType
from typing import Any

from _pytest.assertion.rewrite import rewrite_asserts

from grader.sandbox.suite.memory_files import SUITE_ROOT, MemoryFiles, get_relative_path


def compile_test_file(path: str, source: bytes) -> CodeType:
    """Compiles `source` with assertions that explain their failures."""
    if b"assert " not in source and b"assert(" not in source:
        return compile(source, path, "exec", dont_inherit=True)
    tree = ast.parse(source, path)
    rewrite_asserts(tree, source, path)
    return compile(tree, path, "exec", dont_inherit=True)


class SuiteImporter:
    """The path hook and loader for the directories under `SUITE_ROOT`."""

    def __init__(self, files: MemoryFiles, compiled_files: Mapping[str, CodeType]) -> None:
        """`compiled_files` has the results of `compile_test_file` that are known, by absolute path."""
        self._entries = files.suite_entries
        self._compiled_files = compiled_files

    @contextmanager
    def install_hook(self) -> Iterator[None]:
        """On exit, the suite's modules are unloaded."""
        original_path = list(sys.path)
        sys.path.append(SUITE_ROOT)
        sys.path_hooks.insert(0, self._create_finder)
        own_package = sys.modules["grader"]
        if any(os.path.basename(path) == "grader.py" for path in self._entries):  # A course's helper module.
            del sys.modules["grader"]  # Our subpackages stay loaded, so their modules can still be imported.
        try:
            yield
        finally:
            sys.path[:] = original_path
            sys.path_hooks.remove(self._create_finder)
            for path in self._entries:
                sys.path_importer_cache.pop(path, None)
                linecache.cache.pop(path, None)
            for name in list(sys.modules):
                if is_suite_module(name):
                    del sys.modules[name]
            sys.modules["grader"] = own_package

    def _create_finder(self, directory: str) -> Any:
        if directory not in self._entries:
            raise ImportError(f"{directory} is not a directory of the test suite")
        return _DirectoryFinder(self, directory)

    def find_spec_in_directory(self, name: str, directory: str) -> ModuleSpec | None:
        base_path = os.path.join(directory, name.rpartition(".")[2])
        for path in (os.path.join(base_path, "__init__.py"), f"{base_path}.py"):
            if path in self._entries:
                spec = ModuleSpec(name, self, origin=path)  # type: ignore[arg-type]
                spec.has_location = True
                spec.submodule_search_locations = None if path == f"{base_path}.py" else [base_path]
                return spec
        if base_path not in self._entries:
            return None
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = [base_path]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = str(module.__file__)
        source = self._entries[path] or b""
        linecache.cache[path] = len(source), None, decode_source(source).splitlines(keepends=True), path
        exec(self._compiled_files.get(path) or compile_test_file(path, source), vars(module))


class _DirectoryFinder:
    def __init__(self, importer: SuiteImporter, directory: str) -> None:
        self._importer = importer
        self._directory = directory

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        return self._importer.find_spec_in_directory(name, self._directory)


def get_suite_module_path(name: str) -> str | None:
    """Returns the path within the suite of the loaded module `name`, or None if it is not from there."""
    module = sys.modules.get(name)
    if type(module) is not ModuleType:
        return None
    spec = vars(module).get("__spec__")
    locations = [spec.origin, *(vars(module).get("__path__") or ())] if isinstance(spec, ModuleSpec) else []
    return get_relative_path(next(filter(None, locations), ""))


def is_suite_module(name: str) -> bool:
    return get_suite_module_path(name) is not None
