"""Makes a solution's sets iterate in reverse, to reveal whether its result depends on their order.

The order follows from the elements' hashes, which have 32 bits in WebAssembly and 64 on Linux. Only a set of small
non-negative integers has the same order on both, so it is reversed only on request, for `verify`.
"""

import ast
import functools
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

_HASH_MODULUS = 2**31 - 1  # A smaller integer is its own hash.
_CONVERSION_NAME = "_grader_reverse_set"
_SET_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub)
_METHODS_RETURNING_SETS = ("copy", "difference", "intersection", "symmetric_difference", "union")


def _has_portable_hash(value: Any) -> bool:
    return isinstance(value, Integral) and 0 <= int(value) < _HASH_MODULUS


def _iter_reversed(members: Iterator[Any]) -> Iterator[Any]:
    elements = list(members)
    keeps_order = not _SubstituteType.includes_integers and all(map(_has_portable_hash, elements))
    return iter(elements) if keeps_order else reversed(elements)


class _SubstituteType(type):
    """The metaclass of a class that is bound to the name of its base, and so must accept instances of that base."""

    includes_integers = False

    def __instancecheck__(cls, instance: object) -> bool:
        if cls in _REVERSED_TYPES.values():
            return isinstance(instance, cls.__bases__[0])
        return super().__instancecheck__(instance)


class _ReversedSet(set[Any], metaclass=_SubstituteType):
    def __iter__(self) -> Iterator[Any]:
        return _iter_reversed(super().__iter__())

    def pop(self) -> Any:
        for element in self:
            self.remove(element)
            return element
        return super().pop()  # It raises KeyError.


class _ReversedFrozenSet(frozenset[Any], metaclass=_SubstituteType):
    def __iter__(self) -> Iterator[Any]:
        return _iter_reversed(super().__iter__())


_REVERSED_TYPES: dict[type, type] = {set: _ReversedSet, frozenset: _ReversedFrozenSet}


def reverse_set(value: Any) -> Any:
    """Returns a copy of `value` that iterates in reverse if it is a plain set, and otherwise `value` itself."""
    return _REVERSED_TYPES[type(value)](value) if type(value) in _REVERSED_TYPES else value


def _reverse_result(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(*args: Any) -> Any:
        return reverse_set(method(*args))

    return wrapper


for _base, _subclass in _REVERSED_TYPES.items():
    for _name in _METHODS_RETURNING_SETS:
        setattr(_subclass, _name, _reverse_result(getattr(_base, _name)))


def _compute_altered_hash(value: object) -> int:
    return hash(value) if _has_portable_hash(value) else ~hash(value)


def install_reversed_sets(builtins: dict[str, Any], *, includes_integers: bool) -> None:
    """Replaces the set types in `builtins`. With `includes_integers`, a set of small integers is reversed too."""
    _SubstituteType.includes_integers = includes_integers
    builtins.update(set=_ReversedSet, frozenset=_ReversedFrozenSet, hash=_compute_altered_hash)
    builtins[_CONVERSION_NAME] = reverse_set


class SetExpressionWrapper(ast.NodeTransformer):
    """Passes the value of each expression that may create a set to `reverse_set`."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern):  # It may contain `1 - 2j`, but no call.
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Set | ast.SetComp) or (
            isinstance(node, ast.BinOp) and isinstance(node.op, _SET_OPERATORS)
        ):
            function = ast.copy_location(ast.Name(_CONVERSION_NAME, ast.Load()), node)
            return ast.copy_location(ast.Call(function, [node], []), node)
        return node
