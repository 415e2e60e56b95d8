"""Finds the files that pytest and Python load for a test file. Paths are relative to the bank directory."""

import ast
import doctest
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.util import decode_source
from posixpath import dirname, join

from grader.analysis.nodes import get_called_name, get_identifier
from grader.analysis.parsing import parse_source


def list_ancestors(path: str) -> list[str]:
    """Returns the directories that contain `path`, innermost first. The last is "", the bank directory."""
    ancestors = [dirname(path)]
    while ancestors[-1]:
        ancestors.append(dirname(ancestors[-1]))
    return ancestors


def list_implicit_files(target: str) -> list[str]:
    """Returns the paths that pytest loads before the test file `target`, if they exist."""
    return [join(directory, name) for directory in list_ancestors(target) for name in ("conftest.py", "__init__.py")]


def parse_test_file(path: str, content: bytes) -> ast.Module:
    """Parses a Python file, or the examples in a text file of doctests. Raises SyntaxError."""
    try:
        text = decode_source(content)
        if path.endswith(".py"):
            return parse_source(text)
        examples = doctest.DocTestParser().get_examples(text)
    except (ValueError, LookupError) as error:
        raise SyntaxError(str(error)) from None
    return ast.Module([*_parse_example(example.source) for example in examples], [])


def _parse_example(source: str) -> list[ast.stmt]:
    with suppress(SyntaxError):  # An example may expect one.
        return parse_source(source).body
    return []


def iter_imports(node: ast.AST) -> Iterator[str]:
    """Yields the dotted names that `node` may import. A relative one keeps its leading dots."""
    for descendant in ast.walk(node):
        match descendant:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(names=aliases):
                yield get_from_module(descendant)
                yield from (join_module_name(get_from_module(descendant), alias.name) for alias in aliases)
            case ast.Call(args=[ast.Constant(str(name)), *_]):
                if get_called_name(descendant) in ("import_module", "importorskip", "__import__"):
                    yield name
            case ast.Assign([target], value) if get_identifier(target) == "pytest_plugins":
                yield from iter_strings(value)
            case ast.Constant(str(text)) if ">>>" in text:
                with suppress(SyntaxError):
                    yield from iter_imports(parse_test_file("", text.encode(errors="replace")))


def get_from_module(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


def join_module_name(package: str, name: str) -> str:
    return package + name if package.endswith(".") else f"{package}.{name}"


def iter_strings(node: ast.AST) -> Iterator[str]:
    """Yields the string literals in `node`."""
    for descendant in ast.walk(node):
        if isinstance(descendant, ast.Constant) and isinstance(descendant.value, str):
            yield descendant.value


class ImportResolver:
    """Resolves module names to test files. `module` and its submodules are the solution, and never a test file."""

    def __init__(self, module: str, is_file: Callable[[str], bool], directories: Sequence[str]) -> None:
        """`directories` may be on `sys.path`. The ancestors of the importing file take priority over them."""
        self._module = module
        self._is_file = is_file
        self._directories = directories

    def resolve_module(self, importer_path: str, name: str) -> str | None:
        """Returns the file that defines the module `name` for code in `importer_path`, or None."""
        absolute_name = name.lstrip(".")
        level = len(name) - len(absolute_name)
        if f"{name}.".startswith(f"{self._module}."):
            return None
        ancestors = list_ancestors(importer_path)
        parts = absolute_name.split(".") if absolute_name else []
        if not (name and all(map(str.isidentifier, parts))):
            return None
        for directory in ancestors[level - 1 : level] if level else [*ancestors, *self._directories]:
            stem = join(directory, *parts)
            for path in (join(stem, "__init__.py"), f"{stem}.py"):
                if self._is_file(path) and not self.is_solution_path(path):
                    return path
        return None

    def find_imported_files(self, importer_path: str, node: ast.AST) -> Iterator[str]:
        """Yields the files that the imports in `node` load, with the `__init__.py` of their packages."""
        for name in iter_imports(node):
            if path := self.resolve_module(importer_path, name):
                yield path
                initializers = (join(directory, "__init__.py") for directory in list_ancestors(path))
                yield from filter(self._is_file, initializers)

    def is_solution_path(self, path: str) -> bool:
        """Whether `path` is where the solution would be in the course's own repository."""
        return f"/{path}".endswith(f"/{self._module.replace('.', '/')}.py")
