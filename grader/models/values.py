"""Represents arguments and results as inert data, which is safe to inspect outside the sandbox."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple
lazy import ast

lazy import numpy

from grader.models.elementwise import iter_true_indices, map_elements, to_inexact
from grader.utils.text import format_count

NumberKind = Literal["bool", "int", "float", "complex"]
Container = Literal[
    "scalar", "list", "tuple", "ndarray", "iterator", "tensor", "set", "Series", "DataFrame", "Index", "ExtensionArray"
]
TEXT_SCALAR_TYPES = ("datetime", "date", "time", "timedelta", "period", "interval")  # Stored by index.
PANDAS_CONTAINERS: tuple[Container, ...] = ("Series", "DataFrame", "Index", "ExtensionArray")

# In a result, a value that exceeds these limits is abridged to a preview of its start.
MAX_DISPLAYED_ELEMENTS = 100
_MAX_DISPLAYED_CHARACTERS = 1000
_PREVIEW_ELEMENTS = 5
_PREVIEW_COLUMNS = 10
_PREVIEW_CHARACTERS = 200

_KINDS_WIDEST_FIRST: tuple[NumberKind, ...] = ("complex", "float", "int", "bool")
_CONTAINER_DESCRIPTIONS = {
    "ndarray": "a NumPy array",
    "iterator": "an iterator",
    **{name: f"a pandas {name}" for name in PANDAS_CONTAINERS},
}
_SCALAR_DESCRIPTIONS = {
    "bool": "a boolean",
    "int": "a single integer",
    "float": "a single number",
    "complex": "a complex number",
}


class NumericArray(NamedTuple):
    """A single number, whose `shape` is empty, or an array of any rank."""

    shape: tuple[int, ...]
    data: Sequence[Any]  # The elements, in row-major order.
    kind: NumberKind
    container: Container
    dtype: str = ""  # NumPy's name, if it is narrower than the default for `kind`.
    # An expected value may have one number for each element in these two fields.
    error_bounds: Sequence[float] = ()  # How far float32 rounding of the arguments moves the element.
    absolute_tolerances: Sequence[float] = ()

    @property
    def is_integral(self) -> bool:
        return self.kind in ("int", "bool")


class ItemSequence(NamedTuple):
    """A sequence that is not one numeric array, such as several results or ragged rows, or a set's sorted members."""

    items: tuple[Value, ...]
    container: Container


class Trace(NamedTuple):
    """The values that a script recorded, in order, and the index of the capture point that recorded each."""

    capture_points: tuple[int, ...]
    items: tuple[Value, ...]


class Level(NamedTuple):
    """The labels on one axis of a `Table`. An axis that is a MultiIndex has several levels."""

    name: Value
    dtype: Value  # As in `Table.dtypes`.
    labels: Value  # A sequence.


class Table(NamedTuple):
    """A pandas DataFrame, or a Series, which has one column that is labelled with its name."""

    items: tuple[Value, ...]  # The columns. Each is a sequence with one cell for each row.
    container: Container
    dtypes: tuple[Value, ...]  # For each column, a name, or a tuple of the categories and whether they are ordered.
    row_levels: tuple[Level, ...]
    column_levels: tuple[Level, ...]

    @property
    def row_count(self) -> int:
        return get_sequence_length(self.row_levels[0].labels) or 0


class TextScalar(NamedTuple):
    """A value, such as a timestamp, that is compared by its canonical `text`."""

    type_name: str  # One of `TEXT_SCALAR_TYPES`.
    text: str


class OpaqueValue(NamedTuple):
    """An object that cannot be compared, and so is only described."""

    description: str


# A dict is keyed by *labels*. A label is the `repr` of the original key, so that 1 and "1" stay distinct.
type Value = "NumericArray | ItemSequence | Trace | Table | dict[str, Value] | TextScalar | OpaqueValue | str | None"
_COLLECTION_TYPES = (ItemSequence, Trace, Table, dict)


# Inspecting values


def is_set(value: Value) -> bool:
    return isinstance(value, ItemSequence) and value.container == "set"


def is_finite(numbers: NumericArray) -> bool:
    """Whether no element of `numbers` is infinite or NaN."""
    if numbers.is_integral:
        return True
    non_finite_indices = iter_true_indices(lambda element: element * 0 != 0, numbers.data)
    return next(non_finite_indices, None) is None


def get_sequence_length(value: Value) -> int | None:
    """Returns the number of items or rows in `value`, or None if it is not a sequence or a set."""
    if isinstance(value, ItemSequence):
        return len(value.items)
    if isinstance(value, Table):
        return value.row_count
    return value.shape[0] if isinstance(value, NumericArray) and value.shape else None


def get_item(sequence: Value, index: int) -> Value:
    """Returns the item or the row at `index`, as `split_sequence` would."""
    if isinstance(sequence, ItemSequence):
        return sequence.items[index]
    assert isinstance(sequence, NumericArray)
    row_shape = sequence.shape[1:]
    row_size = math.prod(row_shape)
    container = sequence.container if row_shape else "scalar"
    elements = sequence.data[index * row_size : (index + 1) * row_size]
    return NumericArray(row_shape, elements, sequence.kind, container, sequence.dtype)


def contains_instance(value: Value, types: type | tuple[type, ...]) -> bool:
    """Whether `value`, or a part of it at any depth, is an instance of `types`."""
    if isinstance(value, types):
        return True
    return isinstance(value, _COLLECTION_TYPES) and any(contains_instance(part, types) for part in _get_parts(value))


def get_inexact_elements(numbers: NumericArray) -> Sequence[Any]:
    """Returns the elements of `numbers`, with integers converted to floats."""
    return map_elements(to_inexact, numbers.data) if numbers.is_integral else numbers.data


def iter_leaves(value: Value) -> Iterator[Value]:
    """Yields the parts of `value`, at any depth, that are not collections. An array is one leaf."""
    if not isinstance(value, _COLLECTION_TYPES):
        yield value
        return
    for part in _get_parts(value):
        if isinstance(part, _COLLECTION_TYPES):
            yield from iter_leaves(part)
        else:
            yield part


def iter_arrays(value: Value) -> Iterator[NumericArray]:
    return (leaf for leaf in iter_leaves(value) if isinstance(leaf, NumericArray))


def count_elements(value: Value) -> int:
    """Returns the size of `value` in numbers. Ten characters of a string count as one number."""
    if isinstance(value, NumericArray):
        return len(value.data)
    if isinstance(value, _COLLECTION_TYPES):
        return sum(map(count_elements, _get_parts(value)))
    if isinstance(value, str):
        return 1 + len(value) // 10
    return 1


def find_opaque_value(value: Value) -> OpaqueValue | None:
    return next((leaf for leaf in iter_leaves(value) if isinstance(leaf, OpaqueValue)), None)


def find_incomparable(expected: Value) -> OpaqueValue | None:
    """Returns the first part that is invalid in an expected value. Unlike `find_opaque_value`, it reads labels."""
    if isinstance(expected, Table):
        for level in expected.row_levels + expected.column_levels:
            if opaque_label := find_opaque_value(level.labels):
                return OpaqueValue(f"a {expected.container} with a label that is {opaque_label.description}")
    if isinstance(expected, _COLLECTION_TYPES):
        return next(filter(None, map(find_incomparable, _get_parts(expected))), None)
    return expected if isinstance(expected, OpaqueValue) else None


def describe_value_type(value: Value) -> str:
    """Returns a noun phrase, such as "a list of 3 numbers"."""
    if value is None:
        return "None"
    if isinstance(value, OpaqueValue):
        return value.description
    if isinstance(value, str):
        return "a string"
    if isinstance(value, dict):
        return "a dict"
    if isinstance(value, Trace):
        return format_count(len(value.items), "value")
    if isinstance(value, TextScalar):
        return f"{'an' if value.type_name == 'interval' else 'a'} {value.type_name}"
    container = _CONTAINER_DESCRIPTIONS.get(value.container, f"a {value.container}")
    if isinstance(value, Table):
        column_text = f" and {format_count(len(value.items), 'column')}" if value.container == "DataFrame" else ""
        return f"{container} of {format_count(value.row_count, 'row')}{column_text}"
    if isinstance(value, ItemSequence):
        return f"{container} of {format_count(len(value.items), 'item')}"
    if not value.shape:
        return _SCALAR_DESCRIPTIONS[value.kind]
    if len(value.shape) == 1:
        return f"{container} of {format_count(value.shape[0], 'number')}"
    return f"{container} of shape {value.shape}"


def _get_parts(collection: ItemSequence | Trace | Table | dict[str, Value]) -> Iterable[Value]:
    return collection.values() if isinstance(collection, dict) else collection.items


# Transforming values


def split_sequence(value: Value) -> Sequence[Value]:
    """Returns the items of a sequence or the rows of an array. Any other value has none."""
    if isinstance(value, Table):
        value = drop_labels(value)
    if isinstance(value, ItemSequence):
        return value.items
    if not isinstance(value, NumericArray) or not value.shape:
        return ()
    return [get_item(value, index) for index in range(value.shape[0])]


def drop_labels(table: Table) -> Value:
    """Returns the values of a Series as a vector, or the rows of a DataFrame as a matrix or a sequence."""
    columns = table.items
    if table.container == "Series":
        assert isinstance(columns[0], NumericArray | ItemSequence)
        return columns[0]._replace(container="Series")
    matrix = stack_rows(ItemSequence(columns, "DataFrame"))
    if not (isinstance(matrix, NumericArray) and len(matrix.shape) == 2):
        rows = zip(*map(split_sequence, columns), strict=True)
        return ItemSequence(tuple(ItemSequence(row, "list") for row in rows), "DataFrame")
    row_count = table.row_count
    elements = chain.from_iterable(matrix.data[row::row_count] for row in range(row_count))
    data = array(matrix.data.typecode, elements) if isinstance(matrix.data, array) else tuple(elements)
    return matrix._replace(shape=(row_count, len(columns)), data=data)


def stack_rows(value: Value) -> Value:
    """Converts a sequence of equally shaped numeric rows to one array, and drops the labels of a `Table`.

    Any other value is returned unchanged.
    """
    if isinstance(value, Table):
        value = drop_labels(value)
    if not isinstance(value, ItemSequence) or is_set(value):
        return value
    if not value.items:
        return NumericArray((0,), (), "float", value.container)
    rows = [row for row in map(stack_rows, value.items) if isinstance(row, NumericArray)]
    if len(rows) != len(value.items) or any(row.shape != rows[0].shape for row in rows):
        return value
    kind = min({row.kind for row in rows}, key=_KINDS_WIDEST_FIRST.index)
    dtype = rows[0].dtype if all(row.dtype == rows[0].dtype for row in rows) else ""
    return NumericArray((len(rows), *rows[0].shape), _concatenate_elements(rows, kind), kind, value.container, dtype)


def _concatenate_elements(rows: Sequence[NumericArray], kind: NumberKind) -> Sequence[Any]:
    """Returns the elements of all `rows`, as an `array` if every row is stored in one of the same typecode."""
    row_elements = [row.data if kind in ("int", "bool") else get_inexact_elements(row) for row in rows]
    typecodes = {getattr(elements, "typecode", "") for elements in row_elements}
    if len(typecodes) == 1 and "" not in typecodes:
        return array(typecodes.pop(), b"".join(row_elements))  # type: ignore[arg-type]
    return tuple(chain.from_iterable(row_elements))


def map_arrays(value: Value, transform: Callable[[NumericArray], NumericArray]) -> Value:
    """Returns `value` with `transform` applied to each of its arrays, in the order of `iter_arrays`."""
    if isinstance(value, ItemSequence | Trace | Table):
        return value._replace(items=tuple(map_arrays(item, transform) for item in value.items))
    if isinstance(value, dict):
        return {label: map_arrays(part, transform) for label, part in value.items()}
    return transform(value) if isinstance(value, NumericArray) else value


# Converting values to Python objects


def to_python(value: Value, restore: Callable[[Table | TextScalar], Any] = lambda value: value) -> Any:
    """Returns the Python object that `value` represents. A tensor or a numeric pandas Index becomes a NumPy array.

    `restore` converts each `Table` and `TextScalar`. By default they stay as they are, so pandas is not imported.
    """
    if isinstance(value, Table | TextScalar):
        return restore(value)
    if isinstance(value, NumericArray):
        return _array_to_python(value)
    if isinstance(value, dict):
        return {_parse_key_label(label): to_python(part, restore) for label, part in value.items()}
    if isinstance(value, ItemSequence | Trace):
        items = [to_python(item, restore) for item in value.items]
        if is_set(value):
            return set(map(_make_hashable, items))
        return tuple(items) if isinstance(value, ItemSequence) and value.container == "tuple" else items
    return value


def _array_to_python(numbers: NumericArray) -> Any:
    if numbers.container in ("ndarray", "tensor", *PANDAS_CONTAINERS):
        return numpy.array(numbers.data, numbers.dtype or numbers.kind).reshape(numbers.shape)
    elements: list[Any] = numbers.data.tolist() if isinstance(numbers.data, array) else list(numbers.data)
    if numbers.kind == "bool":
        elements = list(map(bool, elements))
    nested = reshape_to_nested_lists(elements, numbers.shape)
    return tuple(nested) if numbers.container == "tuple" else nested


def reshape_to_nested_lists(elements: list[Any], shape: Sequence[int]) -> Any:
    """Arranges the row-major `elements` in nested lists of `shape`. An empty `shape` gives the only element."""
    if not shape:
        return elements[0]
    for axis in range(len(shape) - 1, 0, -1):
        width = shape[axis]
        elements = [elements[row * width : (row + 1) * width] for row in range(math.prod(shape[:axis]))]
    return elements


def _parse_key_label(label: str) -> Any:
    """Returns the dict key whose `repr` is `label`."""
    return _evaluate_key_literal(ast.parse(label, mode="eval").body)


def _evaluate_key_literal(node: ast.expr) -> Any:
    """Like `ast.literal_eval`, but also accepts `inf`, `-inf` and `nan`, which `repr` writes as names."""
    if isinstance(node, ast.Tuple):
        return tuple(map(_evaluate_key_literal, node.elts))
    unsigned_node = node.operand if isinstance(node, ast.UnaryOp) else node
    return float(ast.unparse(node)) if isinstance(unsigned_node, ast.Name) else ast.literal_eval(node)


def _make_hashable(member: Any) -> Any:
    """Converts the sets in a set's `member` to frozensets."""
    if type(member) is tuple:
        return tuple(map(_make_hashable, member))
    return frozenset(member) if isinstance(member, set) else member


# Converting values to JSON


def to_json(value: Value, tuple_factory: Callable[[list[Any]], object] = list) -> Any:
    """Converts `value` to strict JSON data for a result, abridging long parts. `tuple_factory` builds its tuples."""
    if isinstance(value, NumericArray):
        return _array_to_json(value, tuple_factory)
    if isinstance(value, ItemSequence | Trace):
        return _items_to_json(value, tuple_factory)
    if isinstance(value, dict):
        if len(value) > MAX_DISPLAYED_ELEMENTS:
            preview = dict(islice(value.items(), _PREVIEW_ELEMENTS))
            return _build_abridged_json([len(value)], to_json(preview, tuple_factory))
        return {_label_to_json_key(label): to_json(part, tuple_factory) for label, part in value.items()}
    if isinstance(value, Table):
        return _table_to_json(value, tuple_factory)
    if isinstance(value, TextScalar):
        return {f"{{{value.type_name}}}": value.text}
    if isinstance(value, OpaqueValue):
        return f"<{value.description}>"
    if isinstance(value, str) and len(value) > _MAX_DISPLAYED_CHARACTERS:
        return _build_abridged_json([len(value)], value[:_PREVIEW_CHARACTERS])
    return value


def _array_to_json(numbers: NumericArray, tuple_factory: Callable[[list[Any]], object]) -> Any:
    if not numbers.shape:
        return elements_to_json(numbers.data, numbers.kind)[0]
    build_sequence = tuple_factory if numbers.container == "tuple" else list
    if math.prod(filter(None, numbers.shape)) > MAX_DISPLAYED_ELEMENTS:  # Empty rows take up space too.
        preview = elements_to_json(numbers.data[:_PREVIEW_ELEMENTS], numbers.kind)
        return _build_abridged_json(list(numbers.shape), build_sequence(preview))
    if len(numbers.shape) > 1:
        return build_sequence([to_json(row, tuple_factory) for row in split_sequence(numbers)])
    return build_sequence(elements_to_json(numbers.data, numbers.kind))


def _items_to_json(sequence: ItemSequence | Trace, tuple_factory: Callable[[list[Any]], object]) -> Any:
    build_sequence = tuple_factory if isinstance(sequence, ItemSequence) and sequence.container == "tuple" else list
    if len(sequence.items) > MAX_DISPLAYED_ELEMENTS:
        preview = [to_json(item, tuple_factory) for item in sequence.items[:_PREVIEW_ELEMENTS]]
        return _build_abridged_json([len(sequence.items)], build_sequence(preview))
    items = [to_json(item, tuple_factory) for item in sequence.items]
    return {"{set}": items} if is_set(sequence) else build_sequence(items)


def _table_to_json(table: Table, tuple_factory: Callable[[list[Any]], object]) -> Any:
    """Uses the layout of pandas' `to_dict("split")`. A large table has only its first rows and columns."""

    def get_label(levels: Sequence[Level], position: int) -> Any:
        parts = [to_json(get_item(level.labels, position), tuple_factory) for level in levels]
        return parts[0] if len(parts) == 1 else tuple_factory(parts)

    is_abridged = (table.row_count or 1) * (len(table.items) or 1) > MAX_DISPLAYED_ELEMENTS
    rows = range(table.row_count)[: _PREVIEW_ELEMENTS if is_abridged else None]
    columns = table.items[: _PREVIEW_COLUMNS if is_abridged else None]
    data = [[to_json(get_item(column, row), tuple_factory) for column in columns] for row in rows]
    fields: dict[str, object] = {"index": [get_label(table.row_levels, row) for row in rows]}
    if table.container == "Series":
        fields["data"] = [cell for (cell,) in data]
        shape = [table.row_count]
    else:
        fields |= {"columns": [get_label(table.column_levels, index) for index in range(len(columns))], "data": data}
        shape = [table.row_count, len(table.items)]
    document = {f"{{{table.container}}}": fields}
    return _build_abridged_json(shape, document) if is_abridged else document


def elements_to_json(elements: Sequence[Any], kind: NumberKind) -> list[Any]:
    """Converts array `elements` to JSON data, in which complex and non-finite numbers are strings."""
    if kind == "bool":
        return list(map(bool, elements))
    if kind == "int" or (kind == "float" and math.isfinite(sum(elements))):
        return list(elements)
    return list(map(_number_to_json, elements))


def _number_to_json(number: Any) -> Any:
    if isinstance(number, complex):
        return f"{number.real:.12g}{number.imag:+.12g}j"
    return str(number) if isinstance(number, float) and not math.isfinite(number) else number


def _label_to_json_key(label: str) -> str:
    """Removes the quotes from the label of a string key, unless it could then be mistaken for another type of key."""
    unquoted = label[1:-1]
    return unquoted if label.startswith("'") and is_unambiguous_string_key(unquoted) else label


def is_unambiguous_string_key(key: str) -> bool:
    """Whether `key`, without quotes, differs from the `repr` of every key that is not a string."""
    return (key[:1].isalpha() or not key) and key not in ("True", "False", "None", "inf", "nan")


def _build_abridged_json(shape: list[int], preview: object) -> dict[str, object]:
    return {"abridged": True, "shape": shape, "start": preview}
