"""Converts pandas objects and dates to the parts that the codec stores, and back. It runs only beside such objects."""

import sys
from importlib import import_module
from typing import Any
lazy import datetime
lazy import re

from grader.models.values import Container, Level, Table, TextScalar, Value, to_python

_PANDAS_CLASS_NAMES: tuple[Container, ...] = ("Series", "DataFrame", "Index")
_TIMEDELTA_PATTERN = r"(-?\d+) days \+?(\d+):(\d+):([\d.]+)"


def get_pandas_container(value: object) -> Container | None:
    """Returns the name of the pandas class that `value` is an instance of, or None."""
    pandas = sys.modules.get("pandas")
    if not pandas:
        return None
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return "ExtensionArray"
    return next((name for name in _PANDAS_CLASS_NAMES if isinstance(value, getattr(pandas, name))), None)


def is_pandas_missing_value(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def get_vector_values(vector: Any) -> Any:
    """Returns the values of a Series, an Index or an extension array: as a NumPy array if numeric, else as a list."""
    values = sys.modules["numpy"].asarray(vector)
    if values.dtype.kind in "biufc":
        return values
    return (values if values.dtype.kind == "O" else vector.astype(object)).tolist()


def describe_dtype(dtype: Any) -> object:
    """Returns the name of `dtype` or, if it is categorical, its categories and whether they are ordered."""
    if dtype.name == "category":
        return get_vector_values(dtype.categories), bool(dtype.ordered)
    return str(dtype)


def create_text_scalar(value: Any) -> TextScalar | None:
    """Returns the canonical text of `value` if it is a date, a time, a duration, a period or an interval."""
    if "datetime" not in sys.modules:
        return None
    if isinstance(value, datetime.datetime):
        return TextScalar("datetime", value.isoformat(" "))
    if isinstance(value, datetime.date | datetime.time):
        return TextScalar("date" if isinstance(value, datetime.date) else "time", value.isoformat())
    if isinstance(value, datetime.timedelta):
        return TextScalar("timedelta", _format_timedelta(value))
    if pandas := sys.modules.get("pandas"):
        if isinstance(value, pandas.Period):
            return TextScalar("period", str(value))
        if isinstance(value, pandas.Interval):
            left, right = (f"{end:.12g}" if isinstance(end, float) else str(end) for end in (value.left, value.right))
            return TextScalar("interval", f"{'(['[value.closed_left]}{left}, {right}{')]'[value.closed_right]}")
    return None


def _format_timedelta(duration: Any) -> str:
    minutes, seconds = divmod(duration.seconds, 60)
    fraction = f".{duration.microseconds:06}{getattr(duration, 'nanoseconds', 0):03}".rstrip("0").rstrip(".")
    sign = "+" if duration.days < 0 else ""
    return f"{duration.days} days {sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"


def restore_object(value: Table | TextScalar) -> Any:
    """Returns the pandas object or the date that `value` represents. It is the `restore` argument of `to_python`."""
    if isinstance(value, TextScalar):
        return _restore_scalar(value)
    pandas = import_module("pandas")
    index, columns = _restore_index(value.row_levels), _restore_index(value.column_levels)
    vectors = list(map(_restore_series, value.items, value.dtypes, strict=True))
    if value.container == "Series":
        return vectors[0].set_axis(index).rename(columns.tolist()[0])
    frame = pandas.DataFrame(dict(enumerate(vectors)), index=range(len(index)))
    return frame.set_axis(index).set_axis(columns, axis="columns")


def _restore_series(vector: Value, dtype_value: Value) -> Any:
    pandas = import_module("pandas")
    dtype = to_python(dtype_value, restore_object)
    if isinstance(dtype, tuple):
        dtype = pandas.CategoricalDtype(*dtype)
    values = to_python(vector, restore_object)
    if dtype == "object":
        return pandas.Series(list(values), dtype=object)
    if len(values) and all(value != value for value in values):  # NaN, which was NA or NaT.
        values = [None] * len(values)
    return pandas.Series(values, dtype=dtype)


def _restore_index(levels: tuple[Level, ...]) -> Any:
    pandas = import_module("pandas")
    vectors = [_restore_series(level.labels, level.dtype) for level in levels]
    names = [to_python(level.name, restore_object) for level in levels]
    if len(levels) > 1:
        return pandas.MultiIndex.from_arrays(vectors, names=names)
    return pandas.Index(vectors[0], tupleize_cols=False).rename(names[0])


def _restore_scalar(scalar: TextScalar) -> Any:
    type_name, text = scalar
    if type_name in ("date", "time") or (type_name == "datetime" and "pandas" not in sys.modules):
        return getattr(datetime, type_name).fromisoformat(text)
    if type_name == "timedelta" and "pandas" not in sys.modules:
        days, hours, minutes, seconds = map(float, re.findall(_TIMEDELTA_PATTERN, text)[0])
        return datetime.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    pandas = import_module("pandas")
    if type_name == "interval":
        closed = {"[]": "both", "[)": "left", "(]": "right", "()": "neither"}[text[0] + text[-1]]
        return pandas.Interval(*map(_restore_interval_end, text[1:-1].split(", ")), closed)
    return {"datetime": pandas.Timestamp, "timedelta": pandas.Timedelta, "period": pandas.Period}[type_name](text)


def _restore_interval_end(text: str) -> Any:
    if ":" in text:
        return _restore_scalar(TextScalar("timedelta" if "days" in text else "datetime", text))
    return int(text) if text.removeprefix("-").isdecimal() else float(text)
