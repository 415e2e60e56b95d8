"""Finds the top-level names of a solution that a suite's code uses."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import DEFINITION_NODES, IMPORT_NODES
from grader.analysis.parsing import parse_source
from grader.models.source import Source
from grader.problems.suites.imports import iter_strings, parse_test_file


class TestedNames(NamedTuple):
    defines: list[str]
    variables: list[str]  # Those of `defines` that are not functions or classes.


def find_tested_names(files: Mapping[str, bytes], starter: Source, reference: Source) -> TestedNames:
    """Returns the names that `starter` or `reference` defines and that the code in `files` uses.

    For a package, each is also listed with its module, as in `package.ops.add`.
    """
    is_package = bool(starter.path)
    qualified_names = {f"{_get_module_name(starter)}.__name__": None}  # One dotted name marks a package.
    used_names = {*_find_used_names(path, content) for path, content in files.items()}
    is_variable_by_name: dict[str, bool] = {}
    for file in [*(source, *source.local_modules) for source in (starter, reference)]:
        for statement in parse_source(file.text).body:
            if not isinstance(statement, IMPORT_NODES):
                for name in sorted(used_names.intersection(find_bound_names(statement))):
                    is_variable_by_name.setdefault(name, not isinstance(statement, DEFINITION_NODES))
                    qualified_names[f"{_get_module_name(file)}.{name}"] = None
    variables = [name for name, is_variable in is_variable_by_name.items() if is_variable]
    return TestedNames([*is_variable_by_name, *(qualified_names if is_package else ())], variables)


def _get_module_name(file: Source) -> str:
    return file.path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _find_used_names(path: str, content: bytes) -> set[str]:
    """Returns each name that the file could take from a module: by import, as an attribute or through a string."""
    names: set[str] = set()
    if not (path.endswith(".py") or b">>>" in content):
        return names
    with suppress(SyntaxError):  # No test loads this file.
        tree = parse_test_file(path, content)
        nodes = list(ast.walk(tree))
        names.update(node.attr for node in nodes if isinstance(node, ast.Attribute))
        names.update(node.name for node in nodes if isinstance(node, ast.alias))
        names.update(text.rpartition(".")[2] for text in iter_strings(tree))
        if "*" in names or b">>>" in content:
            names.update(re.findall(r"\w+", content.decode(errors="replace")))
    return names
