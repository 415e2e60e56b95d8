"""Infers likely preconditions of a function from example arguments, as the properties that all the examples share."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise, permutations
from typing import Any

type Arguments = dict[str, Any]
type _Property = tuple[Hashable, object]  # A description, and the property's value for one set of arguments.

_SCALAR_TYPES = (bool, int, float, str)


class InputInvariants:
    def __init__(self, examples: Sequence[Arguments]) -> None:
        """An invariant is a property with one value, other than False, in all the `examples` that define it."""
        values_by_property: dict[Hashable, list[object]] = {}
        self._min_lengths: dict[str, int] = {}
        for args in examples:
            for description, value in _iter_properties(args):
                values_by_property.setdefault(description, []).append(value)
            for name, length in _get_lengths(args).items():
                self._min_lengths[name] = min(length, self._min_lengths.get(name, length))
        self._invariants = {
            description: values[0]
            for description, values in values_by_property.items()
            if values[0] is not False and all(value == values[0] for value in values)
        }

    def is_satisfied_by(self, args: Arguments) -> bool:
        if any(length < self._min_lengths[name] for name, length in _get_lengths(args).items()):
            return False
        return all(self._invariants.get(description, value) == value for description, value in _iter_properties(args))


def is_editable_sequence(value: Any) -> bool:
    """Whether `value` is a list or tuple of scalars or of records. A record has a string among its fields.

    Rows of numbers may be a graph or a matrix, which has preconditions that are not inferred here.
    """
    return isinstance(value, list | tuple) and (all(map(_is_scalar, value)) or all(map(_is_record, value)))


def _is_scalar(value: Any) -> bool:
    return type(value) in _SCALAR_TYPES


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_record(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(_is_scalar, value)) and str in map(type, value)


def _get_lengths(args: Arguments) -> dict[str, int]:
    return {name: len(value) for name, value in args.items() if isinstance(value, list | tuple | dict | set | str)}


def _iter_properties(args: Arguments) -> Iterator[_Property]:
    lengths = _get_lengths(args)
    magnitudes = {name: value for name, value in args.items() if _is_number(value)} | lengths
    yield from ((("length", name), length) for name, length in lengths.items())
    for (name, magnitude), (other_name, other_magnitude) in permutations(magnitudes.items(), 2):
        yield ("less", name, other_name), magnitude < other_magnitude
        yield ("at most", name, other_name), magnitude <= other_magnitude
        if name in lengths and other_name in lengths:
            yield ("length difference", name, other_name), magnitude - other_magnitude
    for name, value in args.items():
        if is_editable_sequence(value) and value:
            fields = zip(*value, strict=False) if _is_record(value[0]) else ()
            for column_index, column in enumerate([value, *fields]):
                for description, property_value in _iter_column_properties(column, args, magnitudes):
                    yield (name, column_index, description), property_value


def _iter_column_properties(
    column: Sequence[Any], args: Arguments, magnitudes: dict[str, float]
) -> Iterator[_Property]:
    """`column` is a non-empty sequence in `args`, or one field of each of its records."""
    yield "first", column[0]
    yield "last", column[-1]
    yield "distinct", len(set(map(repr, column))) == len(column)
    is_numeric = all(map(_is_number, column))
    if is_numeric or all(type(element) is str for element in column):
        yield "ascending", all(first <= second for first, second in pairwise(column))
        yield "descending", all(first >= second for first, second in pairwise(column))
    if is_numeric:
        yield "sum", round(sum(column), 6)
        for name, magnitude in magnitudes.items():
            yield ("below", name), max(column) < magnitude
            yield ("not above", name), max(column) <= magnitude
    for name, value in args.items():
        if _is_scalar(value):
            yield ("contains", name), value in column
            yield ("lacks", name), value not in column
