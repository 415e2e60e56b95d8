"""Finds the statement that defined a live function, in the source that Python retains for tracebacks."""

import ast
import linecache
import warnings
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from grader.analysis.def_use import DefUse
from grader.analysis.nodes import FUNCTION_NODES, get_first_line


class Definition(NamedTuple):
    """A function, the class of a method, or a statement that contains a lambda."""

    node: ast.stmt
    file_lines: list[str]  # Of its whole file or cell.
    used_names: frozenset[str]  # Including those in its decorators, defaults, bases and annotations.


def find_definition(code: CodeType) -> Definition | None:
    """Return the definition of `code`, or None if its source is unknown or no longer has it on the same line."""
    linecache.checkcache(code.co_filename)  # The learner may have edited and reloaded a module.
    # `linecache` stores the input of Python's own prompt separately.
    lines = linecache.getlines(code.co_filename) or vars(linecache)["_getlines_from_code"](code)
    return _find_definition("".join(lines), code.co_firstlineno, code.co_name)


@lru_cache(maxsize=256)
def _find_definition(text: str, line: int, name: str) -> Definition | None:
    enclosing = _list_enclosing_statements(parse_source(text), line)
    if name != "<lambda>":
        while enclosing and not (isinstance(enclosing[-1], FUNCTION_NODES) and enclosing[-1].name == name):
            enclosing.pop()
    if not enclosing:
        return None
    node = enclosing.pop()
    while enclosing and isinstance(enclosing[-1], ast.ClassDef):
        node = enclosing.pop()
    def_use = DefUse(node)
    used_names = frozenset(use.parts[0] for use in (*def_use.uses, *def_use.annotation_uses) if not use.is_imported)
    return Definition(node, text.split("\n"), used_names)


@lru_cache(maxsize=32)
def parse_source(text: str) -> ast.Module:
    """Return an empty module if `text` is invalid. Python has already displayed its warnings, when it ran."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError, ValueError:
        return ast.Module([], [])


def _list_enclosing_statements(parent: ast.AST, line: int) -> list[ast.stmt]:
    """Return the statements under `parent` that contain `line`, outermost first."""
    for child in ast.iter_child_nodes(parent):
        if isinstance(child, ast.stmt):
            if get_first_line(child) <= line <= (child.end_lineno or 0):
                return [child, *_list_enclosing_statements(child, line)]
        elif not isinstance(child, ast.expr) and (statements := _list_enclosing_statements(child, line)):
            return statements
    return []
