"""Gathers a homework's tests from its own file and from other files, and selects the files to copy unchanged."""

import ast
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from grader.analysis.def_use import DefUse
from grader.analysis.nodes import get_called_name
from grader.analysis.parsing import parse_source
from grader.analysis.rewriting import substitute_nodes
from grader.importer.cells import read_homework_file
from grader.importer.dependencies import is_file_under, read_text
from grader.importer.discovery import HIDDEN_NAME, HomeworkTest, find_tests, is_marked_hidden
from grader.importer.homework import Homework, create_statement, is_test_definition
from grader.importer.otter import find_otter_file_tests, find_otter_notebook_tests
from grader.importer.statements import Statement, split_into_statements
from grader.problems.suites.imports import parse_test_file
from grader.submissions.size_limits import MAX_CODE_BYTES
from grader.utils.errors import GraderError

_TEST_FILE_NAME = re.compile(r"(?:.*_)?tests?(?:_.*)?\.py")


@dataclass
class TestSources:
    module: str  # The name under which tests import the solution.
    tests: list[HomeworkTest]  # Those to write out.
    paths: list[Path]  # Every file that was read.
    copied_files: dict[Path, bool] = field(default_factory=dict)  # Whether each is hidden.
    imported_names: set[str] = field(default_factory=set)  # What the copied files use of the solution.
    root: Path = field(default_factory=Path)  # The copied files keep their paths from this directory.

    def list_companion_files(self, path: Path) -> list[Path]:
        """Returns the test file at `path`, what pytest loads with it, and the data in a directory of tests."""
        path = path.resolve()
        directories = [directory for directory in path.parents if directory.is_relative_to(self.root)]
        paths = [path, *(directory / name for directory in directories for name in ("conftest.py", "__init__.py"))]
        if _TEST_FILE_NAME.fullmatch(f"{path.parent.name}.py"):
            paths += [file for file in sorted(path.parent.rglob("*")) if file.suffix not in (".py", ".pyc", ".ipynb")]
        return [file for file in paths if is_file_under(self.root, file.relative_to(self.root).as_posix())]


def gather_tests(homework: Homework, test_paths: Sequence[Path]) -> TestSources:
    """Returns the tests of `homework`, with those under `test_paths` or, if it is empty, those found near it."""
    paths = [*(sorted(path.rglob("*.py")) if path.is_dir() else [path]) for path in test_paths]
    paths = [path for path in dict.fromkeys(paths or _discover_test_files(homework)) if path != homework.file.path]
    if missing_paths := [path for path in paths if not path.is_file()]:
        raise GraderError(f"{missing_paths[0]} does not exist.")
    if sum(path.stat().st_size for path in paths if path.suffix != ".ipynb") > MAX_CODE_BYTES:
        raise GraderError("The tests have more code than the limit of 1 MB. Select fewer files with --tests.")
    statements_by_path = {
        path: split_into_statements(read_homework_file(path), homework.notices)
        for path in paths
        if path.suffix not in (".txt", ".rst")
    }
    # What a file of such functions imports from the homework is an oracle, and not the learner's solution.
    helper_paths = [
        path
        for path, group in statements_by_path.items()
        if any(_takes_solutions(homework, each.node) for each in group)
    ]
    test_files = (path for path in paths if path not in helper_paths)
    uses_by_path = {path: list(_find_imported_names(path, statements_by_path.get(path))) for path in test_files}
    module = _choose_module(homework, [*uses for uses in uses_by_path.values()])
    sources = TestSources(module, list(find_otter_notebook_tests(homework)), paths)
    has_otter_tests = bool(sources.tests)
    for path in paths:
        statements = statements_by_path.get(path, [])
        is_hidden = any(HIDDEN_NAME.search(label) for label in _list_labels(homework, path, statements))
        if tests := find_otter_file_tests(homework, statements, path.stem):
            tests = [] if has_otter_tests else tests  # Otter exports a notebook's tests to files.
        elif path in helper_paths:
            tests = list(_call_unused_test_functions(homework, path, statements))
        elif path not in statements_by_path or _can_run_unchanged(path, statements):
            sources.copied_files[path] = is_hidden
            sources.imported_names |= {
                name for used_module, name in uses_by_path[path] if f"{used_module}.".startswith(f"{module}.")
            }
        elif path.name != "conftest.py":
            tests = list(find_tests(_remove_solution_imports(statements, module), homework.statements))
        for test in tests:
            test.is_hidden |= is_hidden
        sources.tests += tests
    homework.add_answer_variables(sources.imported_names, module, homework.statements)
    own_tests = list(find_tests(homework.statements))
    if any(test.is_from_otter for test in sources.tests):
        for test in own_tests:
            test.points = test.points or 0  # Otter awards points only for its own tests.
        sources.tests += own_tests
    else:
        sources.tests = [] if homework.file.path.is_dir() else [*own_tests, *sources.tests]
    if sources.copied_files:
        sources.root = _find_root(homework, [path.resolve() for path in sources.copied_files])
    return sources


def _find_root(homework: Homework, paths: list[Path]) -> Path:
    """Returns the homework's directory if it contains `paths`. Otherwise, the nearest one that does."""
    root, directory = Path(os.path.commonpath([path.parent for path in paths])), homework.file.path.resolve().parent
    root = directory if root.is_relative_to(directory) else root
    return next(parent for parent in (root, *root.parents) if not (parent / "__init__.py").exists())


def _discover_test_files(homework: Homework) -> Iterator[Path]:
    """Yields each file that is named like a test, beside the homework or in tests/, and mentions one of its names."""
    directory = homework.file.path.parent
    paths = [path for path in directory.glob("*.py") if _TEST_FILE_NAME.fullmatch(path.name)]
    for path in sorted([*paths, *directory.glob("test/**/*.py"), *directory.glob("tests/**/*.py")]):
        words = set(re.findall(r"\w+", read_text(path))) if path.is_file() else set()
        has_tests = any(word.startswith(("assert", "raises", "suites")) for word in words)
        if has_tests and words & (homework.definitions.keys() or homework.bound_names):
            yield path


def _list_labels(homework: Homework, path: Path, statements: list[Statement]) -> list[str]:
    marks = [ast.unparse(statement.node) for statement in statements if "pytestmark" in statement.bound_names]
    is_in_subdirectory = path.resolve().parent != homework.file.path.resolve().parent
    return [path.stem, *marks, *[path.resolve().parent.name] * is_in_subdirectory]


def _find_imported_names(path: Path, statements: list[Statement] | None) -> Iterator[tuple[str, str]]:
    """Yields the module and the name of each thing that the file at `path` takes from another module."""
    try:
        nodes = (
            [each.node for each in statements]
            if statements is not None
            else parse_test_file("", path.read_bytes()).body
        )
    except SyntaxError as error:
        raise GraderError(f"{path}: these are not valid doctests: {error.msg}.") from None
    def_uses = list(map(DefUse, nodes))
    targets = {name: target for def_use in def_uses for name, target in def_use.bindings.items() if target}
    for use in (use for def_use in def_uses for use in def_use.uses):
        stars = [(*module, *use.parts) for def_use in def_uses for module in def_use.star_imports]
        direct = use.parts if use.is_imported else (*targets.get(use.parts[0], ("",)), *use.parts[1:])
        for parts in [direct] if direct[0] else stars:
            yield from ((".".join(parts[:length]), parts[length]) for length in range(1, len(parts)))


def _choose_module(homework: Homework, uses: list[tuple[str, str]]) -> str:
    """Returns the module from which the tests take most of the names that `homework` defines."""
    stem = homework.file.path.stem
    if homework.file.path.is_dir():
        return homework.file.path.resolve().name
    counts = Counter(module for module, name in set(uses) if module and name in homework.own_names)
    own_modules = [module for module in counts if module.rpartition(".")[2] == stem]
    other_modules = [module for module in counts if not find_spec(module.partition(".")[0])]
    return max(own_modules or other_modules, key=counts.__getitem__, default="submission")


def _takes_solutions(homework: Homework, node: Any) -> bool:
    """Whether `node` is a test function whose required parameters are all definitions of `homework`."""
    if not (isinstance(node, ast.FunctionDef) and is_test_definition(node) and not node.decorator_list):
        return False
    parameters = _get_required_parameters(node)
    return bool(parameters) and all(name in homework.definitions for name in parameters)


def _get_required_parameters(function: ast.FunctionDef) -> list[str]:
    parameters = function.args.args
    return [parameter.arg for parameter in parameters[: len(parameters) - len(function.args.defaults)]]


def _call_unused_test_functions(homework: Homework, path: Path, statements: list[Statement]) -> Iterator[HomeworkTest]:
    """Yields a call of each function in `statements` that takes solutions, unless `homework` calls it itself."""
    called_names = {get_called_name(node) for each in homework.statements for node in ast.walk(each.node)}
    for statement in statements:
        if _takes_solutions(homework, node := statement.node) and node.name not in called_names:
            code = f"from {path.stem} import {node.name}\n{node.name}({', '.join(_get_required_parameters(node))})"
            body = [create_statement(child, statement.cell) for child in parse_source(code).body]
            yield HomeworkTest("code", node.name, statement.location, body, homework.statements)


def _can_run_unchanged(path: Path, statements: list[Statement]) -> bool:
    """Whether pytest finds tests in `statements`, and grader would find their weights and hidden parts."""
    nodes: list[Any] = [
        node for statement in statements for node in ast.walk(statement.node) if is_test_definition(node)
    ]
    has_markers = any(statement.visible_node is not statement.node for statement in statements)
    has_other_marks = any(map(is_marked_hidden, nodes)) or any(
        statement.is_import and "gradescope_utils" in ast.unparse(statement.node) for statement in statements
    )
    return path.suffix == ".py" and bool(nodes) and not (has_markers or has_other_marks)


def _remove_solution_imports(statements: list[Statement], module: str) -> list[Statement]:
    """Rewrites `statements` to use the names of `module` as globals, as a test within the homework would."""
    prefixes = {module}

    def remove_prefix(node: Any) -> ast.expr | None:
        is_member = isinstance(node, ast.Attribute) and ast.unparse(node.value) in prefixes
        return ast.copy_location(ast.Name(node.attr, node.ctx), node) if is_member else None

    rewritten = []
    for statement in statements:
        node, def_use = statement.node, DefUse(statement.node)
        name, target = next(iter(def_use.bindings.items()), ("", None)) if statement.is_import else ("", None)
        if ".".join(target or ()) == module or tuple(module.split(".")) in def_use.star_imports:
            prefixes.add(name)
        elif target and ".".join(target[:-1]) == module:
            alias = parse_source(f"{name} = {target[-1]}").body[0]
            rewritten += [create_statement(alias, statement.cell)] if name != target[-1] else []
        else:
            node, visible_node = (substitute_nodes(view, remove_prefix) for view in (node, statement.visible_node))
            rewritten.append(Statement(node, statement.cell, visible_node, is_test=True))
    return rewritten
