"""Finds the top-level statements that a solution's required definitions depend on, and the external names they use."""

import ast
import builtins
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from grader.analysis.def_use import DefUse, NameUse
from grader.analysis.names import compute_transitive_closure
from grader.analysis.nodes import (
    DECLARATION_NODES,
    DEFINITION_NODES,
    DottedName,
    get_called_name,
    get_identifier,
    get_keyword_arguments,
    get_root_name,
)
from grader.analysis.rewriting import iter_simple_statements

# Of functions such as `sys.setrecursionlimit`, whose calls have an effect without binding a name.
_CONFIGURATION_PREFIXES = ("set", "register", "use")
_IN_PLACE_METHODS = frozenset(("append", "extend", "insert", "sort", "reverse", "add", "update", "remove", "fill"))
# A use with one of these parts may read or change the state of a global random generator.
_RANDOM_NAME_PATTERN = re.compile(r"rand\w*|\w*seed\w*|sample\w*|shuffle|choices?|permutation|uniform|normal|rvs")
_MAX_NAME_PARTS = 50  # Resolving `a = a.b` would otherwise extend the dotted name without end.

type _FileUse = tuple[int, NameUse]  # A file index, and a use in that file.


class ExternalUse(NamedTuple):
    file_index: int
    line: int
    name: str  # A builtin, a dotted name or a `.method`.


class _FileDefinitions:
    """The def-use sets of one file's top-level statements, indexed by name."""

    def __init__(self, statements: Iterable[ast.stmt], has_variables: bool) -> None:
        """If `has_variables`, no value is dead, since a variable may have been computed from it."""
        self.def_uses = list(map(DefUse, statements))
        self.star_imports = [module for def_use in self.def_uses for module in def_use.star_imports]
        self.definitions: dict[str, list[DefUse]] = {}  # For each name, the statements that produce its final value.
        for def_use in self.def_uses:
            modified_names = _find_in_place_operands(def_use.statement) if has_variables else set()
            for name in def_use.bindings.keys() | def_use.mutated_names | modified_names:
                if not has_variables and name in def_use.bindings and _discards_previous_value(def_use.statement, name):
                    self.definitions[name] = []
                self.definitions.setdefault(name, []).append(def_use)

    def is_variable(self, name: str) -> bool:
        """Whether a statement other than a definition or an import binds or mutates `name`."""
        return any(not isinstance(def_use.statement, DECLARATION_NODES) for def_use in self.definitions.get(name, ()))

    def find_possible_aliases(self, names: set[str]) -> set[str]:
        """Returns `names` and the variables from which they were computed, with which they may share an object."""

        def get_sources(name: str) -> Iterator[str]:
            for definition in self.definitions.get(name, ()):
                yield from filter(self.is_variable, (use.parts[0] for use in definition.uses))

        return names | compute_transitive_closure(names, get_sources)

    def uses_randomness(self, def_use: DefUse) -> bool:
        """Whether the statement of `def_use`, or a function that it uses, may use a global random generator."""

        def get_used_names(name: str) -> Iterator[str]:
            for definition in self.definitions.get(name, ()):
                if isinstance(definition.statement, DEFINITION_NODES):
                    yield from (*use.parts for use in definition.uses)

        names = {*use.parts for use in def_use.uses}
        return any(map(_RANDOM_NAME_PATTERN.fullmatch, names | compute_transitive_closure(names, get_used_names)))


def _find_in_place_operands(statement: ast.stmt) -> set[str]:
    """Returns the names that `statement` modifies with a call such as `xs.sort()` or `df.dropna(inplace=True)`."""
    return {
        get_root_name(node)
        for node in iter_simple_statements([statement])
        if isinstance(node, ast.Expr)
        and (get_called_name(node.value) in _IN_PLACE_METHODS or "inplace" in get_keyword_arguments(node.value))
    } - {""}


def _discards_previous_value(statement: ast.stmt, name: str) -> bool:
    """Whether `statement` makes the previous value of `name` dead. `class Agent(Agent)` and imports do not."""
    if isinstance(statement, DEFINITION_NODES):
        return all(get_identifier(base) != name for base in getattr(statement, "bases", ()))
    return isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Name | ast.Lambda)


class ReachabilityAnalysis:
    def __init__(
        self,
        files: Sequence[Iterable[ast.stmt]],
        module_file_indices: Mapping[str, int],
        required_names: Iterable[str],
        is_exported_by_library: Callable[[str, str], bool] = lambda module, name: False,
        *,
        has_variables: bool = False,
    ) -> None:
        """Finds what is reachable from `required_names` in the first of `files`, which is the solution.

        A dotted name, such as `package.ops.add`, is in another of them.

        `module_file_indices` maps a module name to its index in `files`. `is_exported_by_library(module, name)`
        resolves star imports of any other module. `has_variables` means that some of `required_names` are
        variables, whose values depend on what the top level does and in which order.
        """
        self._files = [_FileDefinitions(statements, has_variables) for statements in files]
        self._has_variables = has_variables
        self._module_file_indices = module_file_indices
        self._is_exported_by_library = is_exported_by_library
        self.statements: set[ast.stmt] = set()
        self.external_uses: list[ExternalUse] = []
        # These three hold pairs of a file index and a global name.
        self.called_names: set[tuple[int, str]] = set()  # Called by a reachable function.
        self.read_names: set[tuple[int, str]] = set()  # Read by a reachable function, other than to call it.
        self._used_names: set[tuple[int, str]] = set()
        self._resolved_uses: set[_FileUse] = set()
        self._worklist: list[_FileUse] = [
            (0, NameUse(tuple(name.split(".")), line=0, is_imported="." in name, is_called=True))
            for name in required_names
        ]
        self._process_worklist()

    def uses_name(self, file_index: int, name: str) -> bool:
        return (file_index, name) in self._used_names

    def include_side_effects(self) -> None:
        """Adds the statements that may mutate a reachable value without binding it, or that an annotation uses."""
        previous_count = -1
        while previous_count < len(self.statements):
            previous_count = len(self.statements)
            for file_index, file in enumerate(self._files):
                for def_use in file.def_uses:
                    if def_use.statement in self.statements:
                        self._worklist += [(file_index, use) for use in def_use.annotation_uses]
                    elif self._may_affect_reachable_code(file_index, def_use):
                        self._mark_reachable(file_index, def_use)
                    self._process_worklist()

    def find_first_forbidden_use(self, forbidden_names: Iterable[str]) -> ExternalUse | None:
        """Returns the earliest reachable use of one of `forbidden_names`, with that entry as its `name`."""
        defined_methods = {
            f".{name}" for file in self._files for def_use in file.def_uses for name in def_use.defined_attributes
        }
        violations = (
            use._replace(name=forbidden)
            for use in self.external_uses
            for forbidden in forbidden_names
            if use.line and forbidden not in defined_methods and f"{use.name}.".startswith(f"{forbidden}.")
        )
        return min(violations, default=None)

    def _may_affect_reachable_code(self, file_index: int, def_use: DefUse) -> bool:
        statement, file = def_use.statement, self._files[file_index]
        if isinstance(statement, DEFINITION_NODES):
            return bool(statement.decorator_list)
        if isinstance(statement, ast.Expr) and any(_is_configuration_call(use, file) for use in def_use.uses):
            return True
        mutated = self._find_mutated_variables(file, def_use)
        if not self._has_variables:
            return any(self.uses_name(file_index, name) and not hasattr(builtins, name) for name in mutated)
        mutated |= def_use.mutated_names
        mutated.update(get_root_name(node.target) for node in ast.walk(statement) if isinstance(node, ast.AugAssign))
        if any(self.uses_name(file_index, name) for name in file.find_possible_aliases(mutated - {""})):
            return True
        later_def_uses = file.def_uses[file.def_uses.index(def_use) + 1 :]
        return file.uses_randomness(def_use) and any(
            later.statement in self.statements and file.uses_randomness(later) for later in later_def_uses
        )

    def _find_mutated_variables(self, file: _FileDefinitions, def_use: DefUse) -> set[str]:
        """Returns the variables that the statement of `def_use` may mutate, directly or through functions it uses."""
        mutated = set(filter(file.is_variable, def_use.call_operands))
        visited, stack = {def_use}, [def_use]
        while stack:
            for use in stack.pop().uses:
                for definition in file.definitions.get(use.parts[0], ()):
                    # A reachable function has its effects again when the cases call it.
                    is_repeated = definition.statement in self.statements and not self._has_variables
                    if definition in visited or is_repeated:
                        continue
                    mutated.update(
                        name
                        for name in definition.deferred_effects
                        if file.is_variable(name) or name not in file.definitions
                    )
                    visited.add(definition)
                    stack.append(definition)
        return mutated

    def _mark_reachable(self, file_index: int, def_use: DefUse) -> None:
        if def_use.statement not in self.statements:
            self.statements.add(def_use.statement)
            self._worklist += [(file_index, use) for use in def_use.uses]

    def _process_worklist(self) -> None:
        while self._worklist:
            file_use = self._worklist.pop()
            file_index, use = file_use
            if file_use not in self._resolved_uses and len(use.parts) < _MAX_NAME_PARTS:
                self._resolved_uses.add(file_use)
                resolve = self._resolve_imported_use if use.is_imported else self._resolve_global_use
                self._worklist += resolve(file_index, use)

    def _resolve_global_use(self, file_index: int, use: NameUse) -> Iterator[_FileUse]:
        """Marks the definitions of the name in `use` as reachable, and yields a use of each thing that it aliases."""
        name, *attributes = use.parts
        self._used_names.add((file_index, name))
        if use.is_in_function and not attributes:  # A use at the top level is over before the cases run.
            names = self.called_names if use.is_called else self.read_names
            names.add((file_index, name))
        file = self._files[file_index]
        for definition in file.definitions.get(name, ()):
            self._mark_reachable(file_index, definition)
        for target in self._find_binding_targets(file, name):
            if target is None:
                self._record_attribute_uses(file_index, use.line, attributes)
            elif target[0]:
                yield file_index, use._replace(parts=(*target, *attributes), is_imported=True)
            else:
                yield file_index, use._replace(parts=(*target[1:], *attributes))

    def _find_binding_targets(self, file: _FileDefinitions, name: str) -> Sequence[DottedName | None]:
        """Returns what `name` may refer to in `file`, in the form of the values of `DefUse.bindings`."""
        if not name:
            return [None]
        definitions = file.definitions.get(name, ())
        if targets := [definition.bindings[name] for definition in definitions if name in definition.bindings]:
            return targets
        if targets := [(*module, name) for module in file.star_imports if self._is_exported(".".join(module), name)]:
            return targets
        return [(name,) if hasattr(builtins, name) else None]

    def _is_exported(self, module: str, name: str) -> bool:
        """Whether `from module import *` may bind `name`."""
        if module not in self._module_file_indices:
            return self._is_exported_by_library(module, name)
        file = self._files[self._module_file_indices[module]]
        return name in file.definitions or (bool(file.star_imports) and not hasattr(builtins, name))

    def _resolve_imported_use(self, file_index: int, use: NameUse) -> Iterator[_FileUse]:
        """Yields the uses that `use` implies in another of the files, or records it as an external use."""
        parts = use.parts[1:] if use.parts[0] == "builtins" and use.parts[1:] else use.parts
        for length in range(len(parts), 0, -1):
            imported_index = self._module_file_indices.get(".".join(parts[:length]))
            if imported_index is None:
                continue
            definitions = self._files[imported_index].definitions
            # If the module object itself is used, any of its names may be.
            members = [parts[length:]] if parts[length:] else [(name,) for name in definitions]
            for member in members:
                line = definitions[member[0]][0].statement.lineno if member[0] in definitions else 0
                yield imported_index, NameUse(member, line, is_imported=False, is_called=use.is_called)
            return
        self.external_uses.append(ExternalUse(file_index, use.line, ".".join(parts)))
        self._record_attribute_uses(file_index, use.line, parts[1:])

    def _record_attribute_uses(self, file_index: int, line: int, attributes: Iterable[str]) -> None:
        self.external_uses += [ExternalUse(file_index, line, f".{attribute}") for attribute in attributes]


def _is_configuration_call(use: NameUse, file: _FileDefinitions) -> bool:
    """Whether `use` calls a function such as `sys.setrecursionlimit` on a module or a class of `file`."""
    return (
        use.is_called
        and len(use.parts) > 1
        and use.parts[-1].startswith(_CONFIGURATION_PREFIXES)
        and not file.is_variable(use.parts[0])
    )


def find_reachable_statements(
    tree: ast.Module, required_names: Iterable[str], *, has_variables: bool = False
) -> set[ast.stmt]:
    """Returns the top-level statements of `tree` that `required_names` depend on, including through side effects."""
    analysis = ReachabilityAnalysis([tree.body], {}, required_names, has_variables=has_variables)
    analysis.include_side_effects()
    return analysis.statements
