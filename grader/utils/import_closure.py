"""Finds the source files of grader that a module can load, so that they can be copied into Pyodide."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

SOURCE_ROOT = Path(__file__).parents[2]  # The directory that contains the `grader` package.


def find_import_closure(*entry_modules: str) -> list[str]:
    """Return the files of `entry_modules` and of every module of grader that they import, directly or indirectly.

    The paths are sorted and relative to `SOURCE_ROOT`, with forward slashes. Lazy and function-level imports are
    followed, except in an `__init__.py`: that file is loaded with any of its submodules, and what it defers is for
    other callers. Imports under `if TYPE_CHECKING` are never followed.
    """
    paths: set[str] = set()
    pending_modules = list(entry_modules)
    while pending_modules:
        module = pending_modules.pop()
        path = _find_module_file(module)
        if path is not None and path not in paths:
            paths.add(path)
            pending_modules += _list_dependencies(module, path)
    return sorted(paths)


@cache
def _list_dependencies(module: str, path: str) -> tuple[str, ...]:
    """Return the parent package of `module`, whose file is `path`, and the names that it imports."""
    parent_package = module.rpartition(".")[0]
    is_package = path.endswith("/__init__.py")
    statements = _iter_imports(ast.parse((SOURCE_ROOT / path).read_bytes()), include_deferred=not is_package)
    names = [*_list_imported_names(statement, module if is_package else parent_package) for statement in statements]
    return parent_package, *names


@cache
def _find_module_file(module: str) -> str | None:
    """Return the path of `module` relative to `SOURCE_ROOT`, or None if it is not a module of grader."""
    if module.partition(".")[0] != "grader":
        return None
    stem = module.replace(".", "/")
    for path in (f"{stem}/__init__.py", f"{stem}.py"):
        # `from package import Name` must not match `name.py` on a case-insensitive file system.
        if (SOURCE_ROOT / path).is_file() and any(SOURCE_ROOT.glob(path, case_sensitive=True)):
            return path
    return None


def _iter_imports(node: ast.AST, *, include_deferred: bool) -> Iterator[ast.Import | ast.ImportFrom]:
    """Yield the import statements under `node`. `include_deferred` adds lazy imports and those in functions."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        if include_deferred or not node.is_lazy:
            yield node
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        for statement in node.orelse:
            yield from _iter_imports(statement, include_deferred=include_deferred)
    elif include_deferred or not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _iter_imports(child, include_deferred=include_deferred)


def _list_imported_names(statement: ast.Import | ast.ImportFrom, package: str) -> list[str]:
    """Return the absolute names in `statement` that may be modules. A relative import starts from `package`."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    module = resolve_name("." * statement.level + (statement.module or ""), package)
    return [module, *(f"{module}.{alias.name}" for alias in statement.names if alias.name != "*")]
