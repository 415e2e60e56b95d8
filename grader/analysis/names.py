"""Finds the sets of names that syntax tree nodes read and assign."""

import ast
import builtins
from collections.abc import Callable, Iterable
from typing import cast

from grader.analysis.def_use import DefUse
from grader.analysis.nodes import DECLARATION_NODES, DEFINITION_NODES, get_root_name, list_stored_names

_CACHE_ATTRIBUTE = "cached_def_use"


class _CachedDefUse(DefUse):
    def __deepcopy__(self, memo: object) -> DefUse:
        return self  # Its `statement` stays the original, so a copy of the statement is analyzed again.


def get_def_use(statement: ast.stmt) -> DefUse:
    """Returns the def-use sets of `statement`. They are cached on the node, since slicing queries them repeatedly."""
    def_use: DefUse | None = getattr(statement, _CACHE_ATTRIBUTE, None)
    if def_use is None or def_use.statement is not statement:
        def_use = _CachedDefUse(ast.fix_missing_locations(statement))
        setattr(statement, _CACHE_ATTRIBUTE, def_use)
    return def_use


def find_used_names(*nodes: ast.AST) -> set[str]:
    """Returns the global names that `nodes` read, including the targets of augmented assignments and `del`."""
    names: set[str] = set()
    for node in nodes:
        statement = node if isinstance(node, ast.stmt) else ast.Expr(cast(ast.expr, node))
        names.update(use.parts[0] for use in get_def_use(statement).uses if not use.is_imported)
        if isinstance(statement, DEFINITION_NODES):
            continue
        for descendant in ast.walk(statement):
            if isinstance(descendant, ast.AugAssign):
                names.add(get_root_name(descendant.target))
            elif isinstance(descendant, ast.Delete):
                names.update(map(get_root_name, descendant.targets))
    return names - {""}


def find_stored_names(*nodes: ast.AST) -> set[str]:
    """Returns the names that are assigned anywhere in `nodes`, including in nested scopes."""
    return {name for node in nodes for name in list_stored_names(node)}


def find_variable_names(statements: Iterable[ast.AST]) -> set[str]:
    """Returns the names that `statements` bind other than by a definition or an import."""
    return find_stored_names(*(statement for statement in statements if not isinstance(statement, DECLARATION_NODES)))


def exclude_builtins(names: Iterable[str]) -> set[str]:
    return {name for name in names if not hasattr(builtins, name)}


def compute_transitive_closure(names: Iterable[str], get_successors: Callable[[str], Iterable[str]]) -> set[str]:
    """Returns the names that are reachable from `names` by one or more applications of `get_successors`."""
    closure: set[str] = set()
    worklist = list(names)
    while worklist:
        new_names = set(get_successors(worklist.pop())) - closure
        closure |= new_names
        worklist += new_names
    return closure
