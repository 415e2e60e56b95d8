"""Decides whether plain Python would also have raised the error of a top-level statement. In doubt, it would not."""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from grader.analysis.def_use import DefUse
from grader.analysis.names import compute_transitive_closure
from grader.analysis.nodes import DECLARATION_NODES, IMPORT_NODES, TRY_NODES, get_called_name, get_root_name
from grader.sandbox.guest.errors import get_error_message

# Code that uses one of these may behave differently in the sandbox, even if nothing is denied with an OSError.
_ENVIRONMENT_NAMES = (
    "os pathlib glob shutil argv argparse platform subprocess multiprocessing threading concurrent socket sqlite3 "
    "tkinter turtle pygame cuda tqdm marimo"
)
_DENIAL_PATTERN = re.compile(r"can't start new thread|cannot be opened|Parent directory .* does not exist|CUDA")
_FILE_FUNCTION_PATTERN = re.compile(r"open|(load|read|save|write|import)\w*|genfromtxt")


class ErrorAttribution:
    """The top-level statements of all files so far, and those of them that did not run to their end."""

    def __init__(self) -> None:
        self.statements: list[ast.stmt] = []
        self.skipped_statements: set[ast.stmt] = set()

    def may_be_caused_by_sandbox(self, statement: ast.stmt, error: BaseException) -> bool:
        """Whether `statement` was denied something, or uses a value that may differ from plain Python's."""
        if any(map(_is_denial, _iter_error_chain(error))):
            return True
        if isinstance(error, NameError) and any(DefUse(node).star_imports for node in self.skipped_statements):
            return True
        used_names = _find_used_names(DefUse(statement))
        if isinstance(error, NameError) and error.name:
            used_names.add(error.name)
        return _may_handle_denial(statement) or not used_names.isdisjoint(self._find_unreliable_names())

    def _find_unreliable_names(self) -> set[str]:
        """Returns the names whose values may depend on the environment or on a skipped statement.

        Names are not qualified by file or by object, so that imports and attributes need no resolution.
        """
        used_names = {def_use: _find_used_names(def_use) for def_use in map(DefUse, self.statements)}
        sources_by_name: dict[str, set[str]] = defaultdict(set)
        for def_use, names in used_names.items():
            for name in def_use.bindings:
                sources_by_name[name] |= names
        variables = _find_variables(used_names)
        pending = set(used_names)
        unreliable_names = set(_ENVIRONMENT_NAMES.split())
        affected = {
            def_use
            for def_use in pending
            if def_use.statement in self.skipped_statements or _may_handle_denial(def_use.statement)
        }
        while affected := affected or {each for each in pending if not unreliable_names.isdisjoint(used_names[each])}:
            def_use = affected.pop()
            pending.remove(def_use)
            unreliable_names.update(def_use.bindings, def_use.mutated_names)
            if not isinstance(def_use.statement, DECLARATION_NODES):  # It may mutate any variable that it can reach.
                names = used_names[def_use]
                unreliable_names |= variables & (names | compute_transitive_closure(names, sources_by_name.__getitem__))
        return unreliable_names


def _find_used_names(def_use: DefUse) -> set[str]:
    """Returns the globals, modules and attributes that the statement of `def_use` reads or imports."""
    dotted_names = [*(use.parts for use in def_use.uses), *filter(None, def_use.bindings.values())]
    names = {*parts for parts in (*dotted_names, *def_use.star_imports)}
    names.update(get_root_name(node.target) for node in ast.walk(def_use.statement) if isinstance(node, ast.AugAssign))
    return (names | def_use.deferred_effects) - {""}


def _find_variables(def_uses: Iterable[DefUse]) -> set[str]:
    """Returns the names that are assigned at the top level, or that a function may rebind or mutate."""
    assigned_names, mutated_names, constant_names = set[str](), set[str](), set(vars(builtins))
    for def_use in def_uses:
        mutated_names |= def_use.deferred_effects
        if not isinstance(def_use.statement, DECLARATION_NODES):
            assigned_names.update(def_use.bindings)
        elif not isinstance(def_use.statement, ast.ClassDef):
            constant_names.update(def_use.bindings)
    return assigned_names | (mutated_names - constant_names)


def _iter_error_chain(error: BaseException | None) -> Iterator[BaseException]:
    visited_ids = set()
    while error is not None and id(error) not in visited_ids:
        visited_ids.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _is_denial(error: BaseException) -> bool:
    """Whether `error` is how the sandbox refuses a module, a file, a thread or a device."""
    if isinstance(error, ImportError):
        return not error.name_from  # That is set if the module was found, and lacks the name.
    return isinstance(error, OSError) or bool(_DENIAL_PATTERN.search(get_error_message(error)))


def _may_handle_denial(statement: ast.stmt) -> bool:
    """Whether `statement` has an import or a file access in a `try` or `suppress`, which could hide its failure."""
    guarded_blocks = (
        node.body
        for node in ast.walk(statement)
        if (isinstance(node, TRY_NODES) and node.handlers)
        or (isinstance(node, ast.With) and get_called_name(node.items[0].context_expr) == "suppress")
    )
    return any(
        isinstance(node, IMPORT_NODES) or _FILE_FUNCTION_PATTERN.fullmatch(get_called_name(node))
        for block in guarded_blocks
        for node in ast.walk(ast.Module(block, []))
    )
