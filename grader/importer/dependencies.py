"""Finds the packages, modules and data files that code needs. Only files near the homework are ever copied."""

import ast
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePosixPath

from grader.analysis.names import compute_transitive_closure, find_used_names, get_def_use
from grader.analysis.nodes import IMPORT_NODES, get_first_line, split_import
from grader.analysis.parsing import parse_source
from grader.problems.suites.imports import iter_imports, iter_strings
from grader.problems.support_files import MAX_SUPPORT_BYTES

# The sandbox replaces these, or only tests may import them.
_IMPLICIT_PACKAGES = ("pytest", "hypothesis", "tqdm", "IPython", "ipywidgets", "grader", "otter", "gradescope_utils")


@dataclass
class Dependencies:
    packages: set[str] = field(default_factory=set)
    files: dict[str, Path] = field(default_factory=dict)  # By the path under which code imports or opens each.


class DependencyFinder:
    def __init__(self, paths: Iterable[Path], code: str, module: str) -> None:
        """Looks beside `paths`, and above a directory of theirs that `code` imports. `module` is the solution."""
        self._module = module
        self._missing_names: dict[str, set[str]] = {}  # By file name, for `remove_missing_imports`.
        self._get_direct_dependencies = cache(self._find_direct_dependencies)
        directories = [path.resolve().parent for path in paths]
        packages = set(re.findall(r"(?:from|import) +(\w+)", code))
        above = [*(each.parent for each in (path, *path.parents) if each.name in packages) for path in directories]
        self._roots = list(dict.fromkeys(directories + above))

    def find_dependencies(
        self, code: str, name: str = "", is_excluded: Callable[[Path], bool] = lambda path: False
    ) -> Dependencies:
        """Returns what `code`, the file `name`, needs directly or through other modules."""
        dependencies, worklist = Dependencies(), [(code, name)]
        while worklist:
            direct = self._get_direct_dependencies(*worklist.pop())
            dependencies.packages |= direct.packages
            for name, path in direct.files.items():
                if not (name in dependencies.files or path.stat().st_size > MAX_SUPPORT_BYTES or is_excluded(path)):
                    dependencies.files[name] = path
                    worklist += [(read_text(path), name)] if name.endswith(".py") else []
        return dependencies

    def _find_direct_dependencies(self, code: str, name: str) -> Dependencies:
        tree = _parse_module(code)
        dependencies = Dependencies(files=dict(self._find_data_files(tree)))
        for module in _list_imported_modules(tree, name):
            dependencies.files |= self._find_module_files(module)
            if self._is_installed(module) and not self._find_module_files(package := module.partition(".")[0]):
                dependencies.packages |= {package} - sys.stdlib_module_names
        return dependencies

    def is_importable(self, node: ast.stmt, name: str = "") -> bool:
        modules = _list_imported_modules(node, name)
        provided = ("pytest", "hypothesis", "tqdm", self._module.partition(".")[0])
        is_provided = any(module.partition(".")[0] in provided for module in modules)
        return is_provided or any(self._is_installed(each) or self._find_module_files(each) for each in modules)

    def remove_missing_imports(self, code: str, name: str) -> str:
        """Returns `code` without the top-level imports that would fail, or the statements that need them to load."""
        lines, missing_names = code.split("\n"), self._missing_names.setdefault(name, set())
        for node in _parse_module(code).body:
            parts = split_import(node)
            kept_parts = [part for part in parts if not self._would_fail(part, name)]
            if len(kept_parts) < len(parts):
                missing_names.update(*(get_def_use(part).bindings for part in parts if part not in kept_parts))
                start, end = get_first_line(node) - 1, node.end_lineno
                lines[start:end] = [f"# {line}" for line in lines[start:end]]
                lines[start] = "".join(f"{ast.unparse(part)}; " for part in kept_parts) + lines[start]
        return "\n".join(lines)

    def _would_fail(self, node: ast.stmt, name: str) -> bool:
        """Whether the statement `node` of the file `name` needs a missing package while the file loads."""
        if not isinstance(node, IMPORT_NODES):
            return any(
                not use.is_in_function and use.parts[0] in self._missing_names[name] for use in get_def_use(node).uses
            )
        modules = _list_imported_modules(node, name) if isinstance(node, ast.ImportFrom) else []
        for file_name, path in list(self._find_module_files(modules[0]).items())[:1] if modules else ():
            if file_name not in self._missing_names:
                self.remove_missing_imports(read_text(path), file_name)
            return node.names[0].name in self._missing_names[file_name]
        return not self.is_importable(node, name)

    def find_executed_modules(self, code: str) -> Iterator[Path]:
        """Yields the local modules that `code` imports, and those that the functions it calls in them import."""
        words = set(re.findall(r"\w+", code))
        worklist, seen = [(_parse_module(code).body, "")], set()
        while worklist:
            nodes, importer_name = worklist.pop()
            modules = _list_imported_modules(ast.Module(nodes, []), importer_name)
            for name, path in {**self._find_module_files(module) for module in modules}.items():
                if name not in seen:
                    seen.add(name)
                    yield path
                    tree = _parse_module(read_text(path))
                    uses = {node.name: find_used_names(node) for node in tree.body if isinstance(node, ast.FunctionDef)}
                    statements = [node for node in tree.body if not isinstance(node, ast.FunctionDef)]
                    called = words | find_used_names(*statements)
                    called |= compute_transitive_closure(called, defaultdict(set, uses).__getitem__)
                    worklist.append(
                        ([node for node in tree.body if getattr(node, "name", "") in called] + statements, name)
                    )

    def _is_installed(self, module: str) -> bool:
        package = module.partition(".")[0]
        is_listable = package.isidentifier() and package not in (
            *_IMPLICIT_PACKAGES,
            "__main__",
            "distutils",
        )  # setuptools emulates it.
        return is_listable and not self._is_solution(module) and bool(find_spec(package))

    def _is_solution(self, module: str) -> bool:
        return f"{module}.".startswith(f"{self._module}.")

    def _find_module_files(self, module: str) -> dict[str, Path]:
        """Returns the local file of `module`, and the `__init__.py` of each package above it."""
        parts = module.split(".")
        initializers = ["/".join([*parts[:length], "__init__.py"]) for length in range(len(parts), 0, -1)]
        names = ["/".join(parts) + ".py", *initializers]
        for root in self._roots if parts[0] not in sys.stdlib_module_names and not self._is_solution(module) else ():
            if is_file_under(root, names[0]) or is_file_under(root, names[1]):
                return {name: root / name for name in names if is_file_under(root, name)}
        return {}

    def _find_data_files(self, tree: ast.Module) -> Iterator[tuple[str, Path]]:
        """Yields each file that a string names, alone or after a string that names a directory."""
        strings = {str(PurePosixPath(text)) for text in iter_strings(tree) if len(text) < 100 and text.isprintable()}
        for root in self._roots:
            prefixes = ["", *(f"{text}/" for text in strings if text != "." and os.path.isdir(root / text))]
            names = sorted(prefix + text for prefix in prefixes for text in strings)
            yield from ((name, root / name) for name in names if is_file_under(root, name))


@lru_cache(maxsize=64)
def _parse_module(code: str) -> ast.Module:
    """Returns an empty module for invalid `code`, since running it reports the error."""
    try:
        return parse_source(code)
    except SyntaxError:
        return ast.Module([], [])


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def is_file_under(root: Path, name: str) -> bool:
    """Whether `name` is a file under `root` that is not a dotfile, a notebook or a link to elsewhere."""
    if name.startswith("/") or name.endswith(".ipynb") or any(part.startswith(".") for part in name.split("/")):
        return False
    return os.path.isfile(root / name) and (root / name).resolve().is_relative_to(root)


def _list_imported_modules(node: ast.AST, importer_name: str) -> list[str]:
    """Returns the absolute names that `node` may import, if it is in the file `importer_name`."""
    packages = importer_name.split("/")[:-1]
    modules = (name for name in iter_imports(node) if len(name) - len(name.lstrip(".")) <= len(packages))
    return [resolve_name(name, ".".join(packages)) for name in modules if name and "*" not in name]
