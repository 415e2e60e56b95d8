"""Parses an author's scripts and checkers, and instruments them. They run only in a sandbox."""

import ast
import hashlib
import warnings
from collections.abc import Container, Iterator
from typing import NamedTuple

from grader.analysis.nodes import SCOPE_NODES, TRY_NODES, is_call_to, is_docstring_or_ellipsis
from grader.analysis.rewriting import iter_simple_statements
from grader.models.answer_key import CHECKER_ENTRY_POINT, CapturePoint, Script
from grader.sandbox.frames import SHOW, SHOW_EACH
from grader.utils.text import escape_to_one_line, truncate_text

_BRANCH_NODES = (ast.If, ast.Match, *TRY_NODES)
_MAX_LABEL_LENGTH = 80

_CHECKER_WRAPPER_TEMPLATE = """

import numpy as np
def {entry_point}(args, got, expected):
    verdict = check(args, got, expected)
    return False if {must_be_true} and not verdict else None
"""


class AuthorCodeError(ValueError):
    """The Python in a problem file is invalid. The caller adds the location to the message."""


class _CapturedExpression(NamedTuple):
    node: ast.expr
    is_bare: bool  # An expression statement, as opposed to an argument of `print`.
    is_conditional: bool


class _Insertion(NamedTuple):
    """Text to insert into a script. The field order is the sort order."""

    line: int
    column: int
    tie_breaker: int
    text: str


def parse_author_code(source: str | bytes, description: str) -> ast.Module:
    """Raises AuthorCodeError if `source` does not compile. `description` names it there, as in "starter"."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Only compilation detects some errors, such as `return` outside a function.
            compile(source, description, "exec", dont_inherit=True)
            return ast.parse(source)
    except SyntaxError as error:
        hint = " Leave out the `>>>`." if (error.text or "").lstrip().startswith(">>>") else ""
        raise AuthorCodeError(f"line {error.lineno} of the {description} is not Python: {error.msg}.{hint}") from None
    except ValueError, RecursionError, MemoryError:
        raise AuthorCodeError(f"the {description} cannot be parsed as Python.") from None


def get_code_id(source: str) -> str:
    """Returns the hash under which an answer key stores a script or a checker."""
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:16]


class ParsedScript:
    def __init__(self, text: str, *, in_place: bool = False) -> None:
        """`in_place` marks a generated script that replaces a default call whose result is its modified arguments."""
        self.text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
        self.in_place = in_place
        self.id = get_code_id(f"{in_place} {self.text}")
        self._tree = parse_author_code(self.text, "script")
        _reject_assert_statements(self._tree)
        try:
            self._captures = list(_find_captured_expressions(self._tree, is_nested_scope=False, is_conditional=False))
        except RecursionError:
            raise AuthorCodeError("the script is nested too deeply.") from None
        if not self._captures:
            raise AuthorCodeError("the script shows nothing. Print a value, or put it alone on a line.")

    def instrument(self, silent: Container[int] = ()) -> Script:
        """Returns the script as an answer key stores it, with each captured expression wrapped in a recording call.

        `silent` has the indices of the capture points at which the reference only produces None. A bare one is not
        wrapped, unless it is in a branch: there its absence would tell a solution which branch the reference took.
        """
        lines = self.text.encode().split(b"\n")  # AST columns count bytes.
        capture_points = [_create_capture_point(capture, lines) for capture in self._captures]
        insertions = []
        for index, capture in enumerate(self._captures):
            if capture.is_bare and index in silent and not capture.is_conditional:
                continue
            node, recorder = capture.node, SHOW
            if isinstance(node, ast.Starred):
                node, recorder = node.value, SHOW_EACH
            insertions.append(_Insertion(node.lineno, node.col_offset, index, f"({recorder}({index}, ("))
            insertions.append(_Insertion(node.end_lineno or 0, node.end_col_offset or 0, -index, ")))"))
        for insertion in sorted(insertions, reverse=True):
            line = lines[insertion.line - 1]
            lines[insertion.line - 1] = line[: insertion.column] + insertion.text.encode() + line[insertion.column :]
        return {
            "text": self.text,
            "code": b"\n".join(lines).decode(),
            "sites": capture_points,
            "ends": [statement.end_lineno or 0 for statement in self._tree.body],
            "in_place": self.in_place,
        }


def _reject_assert_statements(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            raise AuthorCodeError(
                f"line {node.lineno} of the script is an `assert`, which would run beside the learner's code and "
                "so prove nothing. Show the value instead, by putting it alone on a line: it is compared with "
                "the reference's. If several answers are correct, assert in a `check`."
            )


def _create_capture_point(capture: _CapturedExpression, script_lines: list[bytes]) -> CapturePoint:
    """Labels `capture` with its source text. `ast.get_source_segment` would split the whole script on each call."""
    node = capture.node
    lines = script_lines[node.lineno - 1 : node.end_lineno]
    lines[-1] = lines[-1][: node.end_col_offset]
    lines[0] = lines[0][node.col_offset :]
    label = escape_to_one_line(" ".join(line.decode().strip() for line in lines))
    return {"label": truncate_text(label, _MAX_LABEL_LENGTH), "line": node.lineno, "bare": capture.is_bare}


def _find_captured_expressions(
    node: ast.AST, *, is_nested_scope: bool, is_conditional: bool
) -> Iterator[_CapturedExpression]:
    """Yields each argument of `print` under `node`, and each expression statement outside a definition."""
    if isinstance(node, ast.Expr) and not is_nested_scope:
        if not is_call_to(node.value, "print") and not is_docstring_or_ellipsis(node):
            yield _CapturedExpression(node.value, is_bare=True, is_conditional=is_conditional)
    elif isinstance(node, ast.Call) and is_call_to(node, "print"):
        for argument in node.args:
            yield _CapturedExpression(argument, is_bare=False, is_conditional=is_conditional)
    elif isinstance(node, ast.JoinedStr):
        return
    for child in ast.iter_child_nodes(node):
        yield from _find_captured_expressions(
            child,
            is_nested_scope=is_nested_scope or isinstance(node, SCOPE_NODES),
            is_conditional=is_conditional or isinstance(node, _BRANCH_NODES),
        )


def build_checker_source(source: str) -> str:
    """Validates the `check` function that `source` defines, and appends the entry point that calls it."""
    functions = {
        node.name: node for node in parse_author_code(source, "check").body if isinstance(node, ast.FunctionDef)
    }
    check = functions.get("check")
    if not check or not _accepts_three_arguments(check.args):
        raise AuthorCodeError("it must define `check(args, got, expected)`.")
    must_be_true = any(isinstance(node, ast.Return) and node.value for node in iter_simple_statements(check.body))
    return source + _CHECKER_WRAPPER_TEMPLATE.format(entry_point=CHECKER_ENTRY_POINT, must_be_true=must_be_true)


def _accepts_three_arguments(signature: ast.arguments) -> bool:
    positional_count = len(signature.posonlyargs + signature.args)
    required_count = positional_count - len(signature.defaults)
    return required_count <= 3 and (positional_count >= 3 or signature.vararg is not None)
