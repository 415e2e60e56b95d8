"""Converts between Python source and syntax trees."""

import ast
import warnings
from collections.abc import Sequence
from typing import Any

_MAX_INTEGER_BITS = 14_000  # Python parses a longer hexadecimal literal, but `ast.unparse` refuses to write it.


def parse_source(source: str) -> ast.Module:
    """Parses `source` without warnings. Raises SyntaxError for every kind of failure."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except ValueError, RecursionError, MemoryError:
        raise SyntaxError("it cannot be parsed") from None
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, int)
            and node.value.bit_length() > _MAX_INTEGER_BITS
        ):
            raise SyntaxError("a number is too long", ("", node.lineno, 0, ""))
    return tree


def is_valid_python(source: str) -> bool:
    """Whether `source` parses without its trailing blank lines, which a final backslash would otherwise continue."""
    try:
        parse_source(source.rstrip())
    except SyntaxError:
        return False
    return True


def evaluate_literal(expression: ast.AST | str | None) -> Any:
    """Returns the value of `expression`, or None if it is not a literal."""
    try:
        return None if expression is None else ast.literal_eval(expression)
    except ValueError, TypeError, SyntaxError, OverflowError:
        return None


def unparse_statements(statements: Sequence[ast.stmt]) -> str:
    """Returns the source of `statements`, each followed by exactly one newline."""
    return "".join(ast.unparse(ast.fix_missing_locations(statement)).strip("\n") + "\n" for statement in statements)
