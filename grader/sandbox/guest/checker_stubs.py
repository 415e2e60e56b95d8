"""Replaces the libraries with which a notebook checks itself: grader, otter, okpy and Gofer.

Their calls do nothing and never raise, so a submitted notebook is graded as if those lines were not there.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import Self

from grader.analysis.nodes import get_root_name

_CONVENTIONAL_NAMES = ("grader", "ok")  # A learner may have deleted the cell that binds them.


class CheckerStub:
    """A module of one of the libraries, and every object that comes from it. It acts as a report that passed."""

    __all__ = ("check", "hint", "show")  # For a star import.

    def _return_self(self, *args: object, **options: object) -> Self:
        return self

    def _return_true(self, other: object) -> bool:
        return True

    __call__ = __getitem__ = __round__ = _return_self
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _return_self
    __lt__ = __le__ = __gt__ = __ge__ = _return_true

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):  # Libraries probe for protocols, such as `__array__` and `_repr_html_`.
            raise AttributeError(name)
        return self

    def __iter__(self) -> Iterator[object]:
        return iter(())

    def __format__(self, specification: str) -> str:
        return ""

    def __repr__(self) -> str:
        return ""


def is_checker_statement(statement: ast.stmt, namespace: Mapping[str, object]) -> bool:
    """Whether `statement` is an expression, an assignment or an `assert` that uses a `CheckerStub` in `namespace`."""
    if not isinstance(statement, ast.Expr | ast.Assign | ast.Assert):
        return False
    names = {get_root_name(node) for node in ast.walk(statement) if isinstance(node, ast.Call | ast.Attribute)}
    return any(
        issubclass(type(namespace[name]), CheckerStub) if name in namespace else name in _CONVENTIONAL_NAMES
        for name in names
    )
