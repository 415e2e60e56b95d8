"""Gives the learner's functions the imports and builtins that they would have in a sandbox.

Otherwise a solution that uses a package that the problem does not permit would pass here and fail when it is graded,
and `exit()` would shut down the kernel.
"""

import builtins
import errno
import io
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import FunctionType, ModuleType
from typing import Any

from grader.notebook.live.import_dependencies import ImportDependencies
from grader.notebook.live.libraries import IMPORTLIB_FILENAME, find_exporting_module, is_library_path
from grader.notebook.live.object_graph import Namespace, ObjectGraph, get_variable
from grader.sandbox.guest.runner import GuestRunner

_PATCHED_BUILTINS = ("input", "open")  # grader or a test may replace them, so a frontend's own must not shadow them.


def replace_variables(graph: ObjectGraph, runner: GuestRunner) -> None:
    """Unbind the globals of `graph` that unpermitted imports bound, and shadow builtins such as `input` and `exit`.

    A `VariableSnapshot` of `graph` undoes this.
    """
    dependencies_by_namespace: dict[int, ImportDependencies] = {}
    for function, _, global_names in graph.functions:
        namespace = function.__globals__
        if id(namespace) not in dependencies_by_namespace:
            dependencies_by_namespace[id(namespace)] = ImportDependencies(namespace)
        dependencies = dependencies_by_namespace[id(namespace)]
        for name in global_names:
            if name in _PATCHED_BUILTINS and _is_provided_by_frontend(namespace, name):
                namespace.pop(name, None)
            elif name in runner.console.builtins and _is_provided_by_frontend(namespace, name):
                namespace[name] = runner.console.builtins[name]
            elif name in namespace and (
                reason := explain_unpermitted_value(name, get_variable(namespace, name), dependencies, runner)
            ):
                del namespace[name]
                runner.undefined_name_reasons[name] = reason


def explain_unpermitted_value(name: str, value: object, dependencies: ImportDependencies, runner: GuestRunner) -> str:
    """Return why a sandbox could not bind the global `name` to `value`, or an empty string if it could."""
    if name in dependencies.names_with_fallback:
        return ""
    exporting_module = value.__name__ if isinstance(value, ModuleType) else find_exporting_module(value)
    try:
        for module_name in filter(None, [exporting_module, *sorted(dependencies.get_packages(name))]):
            _require_permitted_module(module_name, runner)
    except ModuleNotFoundError as error:
        return f"ModuleNotFoundError: {error}"
    return ""


@contextmanager
def restrict_builtins(graph: ObjectGraph, runner: GuestRunner) -> Iterator[None]:
    """Refuse unpermitted packages to the functions of `graph`, and `input` unless a test has replaced `sys.stdin`."""
    original_import, original_input, original_stdin = builtins.__import__, builtins.input, sys.stdin
    namespace_ids = {id(entry.function.__globals__) for entry in graph.functions}

    def import_with_checks(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if id(globals) in namespace_ids and not level and not isinstance(fromlist, list):  # C code passes a list.
            _require_permitted_module(name, runner)
        return original_import(name, globals, locals, fromlist, level)

    def read_input(prompt: object = "") -> str:
        if sys.stdin is original_stdin:
            runner.builtins["input"]()
        print(prompt, end="")
        if line := str(sys.stdin.readline()):
            return line.removesuffix("\n")
        raise EOFError("EOF when reading a line")

    vars(builtins).update(__import__=import_with_checks, input=read_input)
    try:
        yield
    finally:
        vars(builtins).update(__import__=original_import, input=original_input)


@contextmanager
def refuse_file_writes() -> Iterator[None]:
    """Make `open` refuse to write in this thread, as in a sandbox, so that a case cannot overwrite a learner's file."""
    original_builtin_open, original_io_open = builtins.open, io.open
    thread_id: int | None = threading.get_ident()

    def open_for_reading(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        is_write = not set(mode).isdisjoint("wax+") and not isinstance(file, int) and os.fsdecode(file) != os.devnull
        if is_write and threading.get_ident() == thread_id and not _is_import_running():
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), os.fspath(file))
        return original_io_open(file, mode, *args, **options)

    vars(builtins)["open"] = vars(io)["open"] = open_for_reading
    try:
        yield
    finally:
        vars(builtins)["open"], vars(io)["open"] = original_builtin_open, original_io_open
        thread_id = None  # A module that a case imported may have kept a reference to `open_for_reading`.


def _is_import_running() -> bool:
    """A library may write its caches when it is imported, which a sandbox does before it confines a solution."""
    return any(frame.f_code.co_filename == IMPORTLIB_FILENAME for frame, _ in traceback.walk_stack(sys._getframe()))


def _require_permitted_module(name: str, runner: GuestRunner) -> None:
    """Raise the sandbox's ModuleNotFoundError if `name` is in an installed package that the problem does not permit."""
    package = name.partition(".")[0]
    try:
        spec = find_spec(package)
    except ValueError:  # The module was created at run time.
        return
    if spec and any(map(is_library_path, spec.submodule_search_locations or [spec.origin or ""])):
        runner.importer.import_with_checks(package)


def _is_provided_by_frontend(namespace: Namespace, name: str) -> bool:
    """Whether `name` is a builtin, or one of the objects that IPython and marimo put among the globals."""
    if name not in namespace:
        return True
    value = namespace[name]
    module_name = value.__globals__.get("__name__") if type(value) is FunctionType else getattr(value, "__module__", "")
    return str(module_name).startswith(("IPython.", "marimo."))
