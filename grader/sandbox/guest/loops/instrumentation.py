"""Adds calls to the loop monitor to each loop that may never end."""

import ast
import re
from collections.abc import Callable
from typing import Any

from grader.analysis.nodes import BLOCK_FIELDS, copy_node, get_identifier

LIST_GROWING_METHODS = ("append", "insert", "extend")
_LIST_GROWING_SUFFIXES = (*(f".{method}(" for method in LIST_GROWING_METHODS), " +=", "+=")

# `skip_check` and `active_runs` are implemented in C, so no Python code runs until a loop has had many iterations.
_GUARD_TEMPLATE = "try: {0}skip_check() or {0}check()\nfinally: {0}active_runs and {0}exit()"


def may_contain_endless_loop(source: str) -> bool:
    """Whether `source` may have a `while` loop, or grow a list that it iterates over. It can give false positives."""
    iterated_names = set(re.findall(r"\bin +(\w+) *:", source))
    return "while" in source or any(
        f"{name}{suffix}" in source for name in iterated_names for suffix in _LIST_GROWING_SUFFIXES
    )


def instrument_loops(node: Any, register_loop: Callable[[ast.While | ast.For], str]) -> Any:
    """Returns a copy of the statement `node` in which each loop that may never end calls its hooks.

    `register_loop` defines the hooks of a loop as builtins, and returns the prefix of their names.
    """
    blocks = {
        field: [instrument_loops(child, register_loop) for child in getattr(node, field)]
        for field in BLOCK_FIELDS
        if hasattr(node, field)
    }
    instrumented = copy_node(node, **blocks) if blocks else node
    if not (isinstance(node, ast.While) or (isinstance(node, ast.For) and _grows_iterated_list(node))):
        return instrumented
    guard: Any = ast.parse(_GUARD_TEMPLATE.format(register_loop(node))).body[0]
    for descendant in ast.walk(guard):
        descendant.lineno = descendant.end_lineno = node.lineno  # type: ignore[attr-defined]
        descendant.col_offset = descendant.end_col_offset = node.col_offset  # type: ignore[attr-defined]
    instrumented.body = [*guard.body, *instrumented.body]
    guard.body = [instrumented]
    return guard


def _grows_iterated_list(loop: ast.For) -> bool:
    """Whether `loop` iterates over a variable to which it may add elements."""
    name = get_identifier(loop.iter)
    if not name:
        return False
    for node in ast.walk(loop):
        if isinstance(node, ast.Attribute) and node.attr in LIST_GROWING_METHODS and get_identifier(node.value) == name:
            return True
        if isinstance(node, ast.AugAssign) and get_identifier(node.target) == name:
            return True
    return False
