"""DataFrames and Series as shared values, and the immutable pandas values that they are made of."""

from operator import attrgetter
from typing import Any

import numpy
lazy import pandas  # type: ignore[import-untyped]

from grader.sandbox.suite.bridge.immutable_types import ImmutableType, build_array, split_array
from grader.sandbox.suite.bridge.mutable_types import MutableType, State


def _split_column(column: Any) -> tuple[Any, ...]:
    """Returns the dtype and the elements of `column`, which is a Series, an Index or an extension array."""
    if isinstance(column.dtype, numpy.dtype):
        return None, split_array(column.to_numpy())
    return column.dtype, tuple(column)


def _build_column(extension_dtype: Any, content: Any) -> Any:
    if extension_dtype is None:
        return build_array(*content)
    return pandas.array(numpy.fromiter(content, object, len(content)), dtype=extension_dtype)


def _build_series(column: tuple[Any, ...], index: Any = None, name: Any = None) -> Any:
    values = _build_column(*column)
    if values.dtype == object and any(map(callable, values)):  # A label is also an attribute, like a method.
        raise TypeError("a column contains a function or a class")
    return pandas.Series(values, index=index, name=name, dtype=values.dtype)


def _split_index(index: Any) -> tuple[Any, ...]:
    return _split_column(index), index.name, getattr(index, "freqstr", None)


def _build_index(column: tuple[Any, ...], name: Any, frequency: str | None) -> Any:
    values = _build_column(*column)
    index = pandas.Index(values, name=name, dtype=values.dtype, tupleize_cols=False)
    return type(index)(index, freq=frequency) if frequency else index


def _split_multi_index(index: Any) -> tuple[Any, ...]:
    return tuple(index.levels), tuple(map(split_array, index.codes)), tuple(index.names)


def _build_multi_index(levels: Any, codes: Any, names: Any) -> Any:
    return pandas.MultiIndex(levels, [build_array(*level_codes) for level_codes in codes], names=names)


def _build_timestamp(instant: Any, zone: Any) -> Any:
    timestamp = pandas.Timestamp(instant)
    return timestamp if zone is None else timestamp.tz_localize("UTC").tz_convert(zone)


def _have_same_labels(first: Any, second: Any) -> bool:
    return all(axis.identical(other_axis) for axis, other_axis in zip(first.axes, second.axes, strict=True))


class _Series(MutableType):
    def get_state(self, value: Any) -> State:
        return _split_column(value), value.index, value.name

    def create(self, state: State, *parts: Any) -> Any:
        return _build_series(*state)

    def set_state(self, value: Any, state: State) -> None:
        new_value = self.create(state)
        value._update_inplace(new_value)
        value.name = new_value.name

    def take_snapshot(self, value: Any, state: State | None = None) -> Any:
        return value.copy()

    def is_unchanged(self, value: Any, snapshot: Any) -> bool:
        return value.name is snapshot.name and _have_same_labels(value, snapshot) and value.equals(snapshot)


class _DataFrame(_Series):
    def get_state(self, value: Any) -> State:
        return tuple(_split_column(column) for _, column in value.items()), value.index, value.columns

    def create(self, state: State, *parts: Any) -> Any:
        columns, index, labels = state
        frame = pandas.DataFrame(dict(enumerate(map(_build_series, columns))), index=range(len(index)))
        frame.index, frame.columns = index, labels
        return frame

    def set_state(self, value: Any, state: State) -> None:
        value._update_inplace(self.create(state))

    def is_unchanged(self, value: Any, snapshot: Any) -> bool:
        return _have_same_labels(value, snapshot) and value.equals(snapshot)


PANDAS_MUTABLE_TYPES: dict[str, MutableType] = {"pandas.Series": _Series(), "pandas.DataFrame": _DataFrame()}

# A class that is not listed takes the entry of its nearest listed base.
PANDAS_IMMUTABLE_TYPES: dict[str, ImmutableType] = {
    "pandas.Index": ImmutableType(_split_index, _build_index),
    "pandas.RangeIndex": ImmutableType(
        attrgetter("start", "stop", "step", "name"),
        lambda start, stop, step, name: pandas.RangeIndex(start, stop, step, name=name),
    ),
    "pandas.MultiIndex": ImmutableType(_split_multi_index, _build_multi_index),
    "pandas.ExtensionArray": ImmutableType(_split_column, _build_column),
    "pandas.ExtensionDtype": ImmutableType(
        lambda dtype: (str(dtype),), lambda name: pandas.api.types.pandas_dtype(str(name))
    ),
    "pandas.CategoricalDtype": ImmutableType(
        attrgetter("categories", "ordered"), lambda *fields: pandas.CategoricalDtype(*fields)
    ),
    "pandas.Timestamp": ImmutableType(attrgetter("asm8", "tzinfo"), _build_timestamp),
    "pandas.Timedelta": ImmutableType(lambda delta: (delta.asm8,), lambda delta: pandas.Timedelta(delta)),
    "pandas.Period": ImmutableType(
        attrgetter("ordinal", "freqstr"), lambda ordinal, frequency: pandas.Period(ordinal=ordinal, freq=frequency)
    ),
    "pandas.Interval": ImmutableType(attrgetter("left", "right", "closed"), lambda *fields: pandas.Interval(*fields)),
    "pandas.NAType": ImmutableType(lambda _: (), lambda: pandas.NA),
    "pandas.NaTType": ImmutableType(lambda _: (), lambda: pandas.NaT),
}
