"""Finds the packages that each global's value came from, in the top-level statements that filled its namespace.

A sandbox skips a statement that needs an unpermitted package, so the names that it binds are undefined there. A value
such as `scipy.constants.kilo` does not reveal its origin, so only the statements can tell.
"""

import ast
import linecache
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from grader.analysis.def_use import DefUse, find_bound_names
from grader.analysis.nodes import DECLARATION_NODES, get_called_name
from grader.notebook.frontend import get_ipython_shell
from grader.notebook.live.definitions import parse_source
from grader.notebook.live.object_graph import Namespace

_UNCONDITIONAL_NODES = (*DECLARATION_NODES, ast.Assign, ast.AnnAssign)
_MAGICS_THAT_BIND = ("time", "capture", "prun")


class _Binding(NamedTuple):
    """What one statement needs in order to bind `names`."""

    names: tuple[str, ...]
    packages: frozenset[str] = frozenset()
    used_names: frozenset[str] = frozenset()
    has_fallback: bool = False  # As in `try: import numba` with `except ImportError: numba = None`.


class ImportDependencies:
    def __init__(self, namespace: Namespace) -> None:
        self._packages_by_name: dict[str, frozenset[str]] = {}
        self.names_with_fallback: set[str] = set()
        for binding in [*_list_bindings(source) for source in _read_sources(namespace)]:
            packages = binding.packages.union(*map(self.get_packages, binding.used_names))
            self._packages_by_name.update(dict.fromkeys(binding.names, packages))
            if binding.has_fallback:
                self.names_with_fallback.update(binding.names)
            else:
                self.names_with_fallback.difference_update(binding.names)

    def get_packages(self, name: str) -> frozenset[str]:
        """Return the top-level packages without which the last statement that bound `name` would have raised."""
        return self._packages_by_name.get(name, frozenset())


def _read_sources(namespace: Namespace) -> Iterable[str]:
    """Return the cells that IPython has run in `namespace`, in order, or else the text of its file."""
    shell = get_ipython_shell()
    if shell and shell.user_global_ns is namespace:
        return list(shell.history_manager.input_hist_parsed)
    filename = namespace.get("__file__")
    return ["".join(linecache.getlines(filename))] if isinstance(filename, str) else []


@cache
def _list_bindings(source: str) -> tuple[_Binding, ...]:
    try:
        return tuple([*_iter_statement_bindings(statement) for statement in parse_source(source).body])
    except RecursionError:  # `DefUse` recurses over a long chain of operators.
        return ()


def _iter_statement_bindings(statement: ast.stmt) -> Iterator[_Binding]:
    match statement:
        case ast.Import(names=aliases):
            for alias in aliases:
                package = alias.name.partition(".")[0]
                yield _Binding((alias.asname or package,), frozenset([package]))
        case ast.ImportFrom(module=str(module), level=0):
            yield _Binding(tuple(find_bound_names(statement)), frozenset([module.partition(".")[0]]))
        case ast.Expr(ast.Call(args=[ast.Constant(magic), *_, ast.Constant(str(code))]) as call) if (
            magic in _MAGICS_THAT_BIND and get_called_name(call) in ("run_line_magic", "run_cell_magic")
        ):
            yield from _list_bindings(code)
        case _ if isinstance(statement, _UNCONDITIONAL_NODES):
            def_use = DefUse(statement)
            used_names = frozenset(use.parts[0] for use in def_use.uses if not use.is_in_function)
            yield _Binding(tuple(def_use.bindings), used_names=used_names)
        case _:  # Which parts of a compound statement would run is unknown.
            yield _Binding(tuple(find_bound_names(statement)), has_fallback=_has_fallback(statement))


def _has_fallback(statement: ast.stmt) -> bool:
    """Whether `statement` is a `try` with a handler that binds a name other than by an import."""
    return isinstance(statement, ast.Try) and any(
        isinstance(node, ast.Assign | ast.FunctionDef | ast.ClassDef)
        for handler in statement.handlers
        for node in handler.body
    )
