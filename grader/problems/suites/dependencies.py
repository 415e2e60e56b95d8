"""The dependency graph of a test suite's code: the symbols that each unit provides and needs."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from posixpath import dirname
from typing import Literal, NamedTuple

from grader.analysis.def_use import DefUse
from grader.analysis.nodes import (
    DEFINITION_NODES,
    FUNCTION_NODES,
    IMPORT_NODES,
    get_keyword_arguments,
    get_root_name,
    list_decorators,
    split_attribute_chain,
)
from grader.problems.suites.code_units import CodeFile, CodeUnit
from grader.problems.suites.imports import (
    ImportResolver,
    get_from_module,
    iter_strings,
    join_module_name,
    parse_test_file,
)


class Symbol(NamedTuple):
    # A "member" is a top-level name of any file, reached as an attribute of its module.
    kind: Literal["file", "global", "member", "attribute", "fixture"]
    name: str
    path: str = ""  # For a global, its file.


class DependencyGraph:
    """Parses the files that are needed on demand, since a directory of tests may also hold unrelated files."""

    def __init__(self, contents: Mapping[str, bytes], module: str, root_paths: Iterable[str]) -> None:
        """`root_paths` are the files that pytest loads itself."""
        self.files: dict[str, CodeFile] = {}
        self.providers: dict[Symbol, list[CodeUnit]] = defaultdict(list)
        self.needs: dict[CodeUnit, set[Symbol]] = {}
        self.doctest_needs: dict[str, set[Symbol]] = {}  # By the path of a text file.
        directories = sorted(set(map(dirname, contents)))
        self.resolver = ImportResolver(module, contents.__contains__, directories)
        pending_paths = list(root_paths)
        while pending_paths:
            path = pending_paths.pop()
            if path in self.files or path in self.doctest_needs:
                continue
            tree = parse_test_file(path, contents[path])
            pending_paths += self.resolver.find_imported_files(path, tree)
            module_names = self._find_module_names(path, tree)
            if path.endswith(".py"):
                self._add_file(CodeFile(path, contents[path]), module_names)
            else:
                self.doctest_needs[path] = set(self._iter_import_needs(path, tree, module_names))
        self._add_star_imports()

    def _add_file(self, file: CodeFile, module_names: set[str]) -> None:
        self.files[file.path] = file
        def_uses = {unit: DefUse(unit.node) for unit in file.units}
        variables = {
            *def_use.bindings
            for unit, def_use in def_uses.items()
            if not unit.parent and not isinstance(unit.node, IMPORT_NODES)
        }
        for unit, def_use in def_uses.items():
            for symbol in _iter_provided_symbols(unit, def_use, variables):
                self.providers[symbol].append(unit)
            self.needs[unit] = {
                *_iter_name_needs(unit, def_use),
                *self._iter_import_needs(file.path, unit.node, module_names),
            }

    def _find_module_names(self, path: str, tree: ast.Module) -> set[str]:
        """Returns the names that imports in `tree` bind to other files of the suite, or to their packages."""
        names = set()
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, IMPORT_NODES) else ():
                module = alias.name
                if isinstance(node, ast.ImportFrom):
                    module = join_module_name(get_from_module(node), alias.name)
                if self.resolver.resolve_module(path, module):
                    names.add(alias.asname or alias.name.partition(".")[0])
        return names

    def _iter_import_needs(self, path: str, node: ast.AST, module_names: set[str]) -> Iterator[Symbol]:
        """Yields the files that `node` imports, and the names that it takes from them."""
        yield from (Symbol("file", imported) for imported in self.resolver.find_imported_files(path, node))
        for descendant in ast.walk(node):
            if isinstance(descendant, ast.ImportFrom):
                if imported := self.resolver.resolve_module(path, get_from_module(descendant)):
                    yield from (Symbol("global", alias.name, imported) for alias in descendant.names)
            elif isinstance(descendant, ast.Attribute):
                base, attributes = split_attribute_chain(descendant)
                if isinstance(base, ast.Name) and base.id in module_names:
                    yield from (Symbol("member", attribute) for attribute in attributes)

    def _add_star_imports(self) -> None:
        """Makes the globals of a file also provide those of each file that has `from it import *`."""
        edges = [
            (imported, file.path)
            for file in self.files.values()
            for unit in file.units
            if isinstance(unit.node, ast.ImportFrom)
            and unit.node.names[0].name == "*"
            and (imported := self.resolver.resolve_module(file.path, get_from_module(unit.node)))
        ]
        for _ in edges:  # Once for each link of the longest possible chain.
            for imported, importer in edges:
                for symbol, units in list(self.providers.items()):
                    if symbol.kind == "global" and symbol.path == imported:
                        aliases = self.providers[symbol._replace(path=importer)]
                        aliases += [unit for unit in units if unit not in aliases]


def get_fixture_options(node: ast.stmt) -> dict[str, ast.expr] | None:
    """Returns the keyword arguments of the `fixture` decorator of `node`, or None if it is not a fixture."""
    for name, decorator in list_decorators(node) if isinstance(node, FUNCTION_NODES) else ():
        if name == "fixture":
            return get_keyword_arguments(decorator)
    return None


def _iter_provided_symbols(unit: CodeUnit, def_use: DefUse, variables: set[str]) -> Iterator[Symbol]:
    """A statement that changes one of the file's `variables`, as in `rows.append(1)`, provides that variable too."""
    node = unit.node
    if unit.is_hidden_row:
        return
    if (fixture_options := get_fixture_options(node)) is not None:
        yield Symbol("fixture", next(iter_strings(fixture_options.get("name", ast.Pass())), unit.name))
    if unit.parent:
        yield from (Symbol("attribute", name) for name in {*def_use.bindings, *_list_assigned_attributes(node)})
        return
    names = set(def_use.bindings)
    if isinstance(node, ast.ImportFrom):
        yield from (Symbol("fixture", name) for name in names)
    elif isinstance(node, ast.Delete):
        names.update(map(get_root_name, node.targets))
    elif not isinstance(node, (*DEFINITION_NODES, ast.Assign, ast.AnnAssign)):
        receivers = {use.parts[0] for use in def_use.uses if use.is_called and len(use.parts) > 1}
        names |= variables & receivers
    names |= variables & def_use.mutated_names
    for name in names:
        yield Symbol("global", name, unit.file.path)
        yield Symbol("member", name)


def _list_assigned_attributes(node: ast.stmt) -> list[str]:
    targets = node.targets if isinstance(node, ast.Assign) else []
    return [target.attr for target in targets if isinstance(target, ast.Attribute)]


def _find_supplied_parameters(node: ast.stmt) -> set[str]:
    """Returns the parameters of a test whose values come from its own decorators, and so not from fixtures."""
    names: set[str] = set()
    for name, decorator in list_decorators(node) if isinstance(node, FUNCTION_NODES) else ():
        keywords = get_keyword_arguments(decorator)
        if name == "given":
            names.update(keywords)
        elif name == "parametrize" and "indirect" not in keywords and getattr(decorator, "args", None):
            names.update(re.findall(r"\w+", " ".join(iter_strings(decorator.args[0]))))
    return names


def _iter_name_needs(unit: CodeUnit, def_use: DefUse) -> Iterator[Symbol]:
    """Yields the globals, attributes and fixtures that `unit` refers to, by name, as a parameter or in a string."""
    path = unit.file.path
    for use in (*def_use.uses, *def_use.annotation_uses):
        if not use.is_imported:
            yield Symbol("global", use.parts[0], path)
        is_in_class_scope = unit.parent and not use.is_in_function
        yield from (Symbol("attribute", name) for name in use.parts[0 if is_in_class_scope else 1 :])

    strings = list(iter_strings(unit.node))
    supplied_names = _find_supplied_parameters(unit.node)
    if isinstance(unit.node, FUNCTION_NODES) and (
        unit.name.startswith("test") or get_fixture_options(unit.node) is not None
    ):
        parameters = {parameter.arg for parameter in (*unit.node.args.args, *unit.node.args.kwonlyargs)}
        yield from (Symbol("fixture", name) for name in parameters - supplied_names)
    uses_getattr = any(use.parts[-1] in ("getattr", "setattr", "object") for use in def_use.uses)
    for text in strings:
        if ">>>" in text:  # A doctest, whose code sees the file's globals.
            yield from (Symbol("global", word, path) for word in re.findall(r"\w+", text))
        elif re.fullmatch(r"\w+(\.\w+)*", text) and text not in supplied_names:
            yield Symbol("fixture", text)
            if uses_getattr or "." in text:
                name = text.rpartition(".")[2]
                yield from (Symbol("member", name), Symbol("attribute", name))
