"""How each type of immutable value is split into simpler values, and built from them again.

`build` runs on untrusted parts in the test process, so it may only call constructors of plain data.
"""

import sys
from collections.abc import Callable
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple
lazy import datetime
lazy import decimal
lazy import fractions
lazy import pathlib
lazy import re
lazy import uuid
lazy import zoneinfo

import numpy


class ImmutableType(NamedTuple):
    split: Callable[[Any], Any]
    build: Callable[..., Any]


def get_type_name(cls: type) -> str:
    """Returns the top-level package and the name of `cls`, which do not depend on a library's internal layout."""
    return f"{str(cls.__module__).partition('.')[0]}.{cls.__name__}"


def split_array(array: Any) -> tuple[Any, ...]:
    """Returns the dtype, shape and memory order of a NumPy `array`, and its bytes or else its elements."""
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    array = numpy.asarray(array)
    content = tuple(array.ravel(order).tolist()) if array.dtype.hasobject else array.tobytes(order)
    return array.dtype, array.shape, order, content


def build_array(dtype: Any, shape: tuple[int, ...], order: Any, content: Any) -> Any:
    if type(content) is not bytes:
        elements = (
            numpy.fromiter(content, object, len(content)) if dtype.kind == "O" else numpy.array([*content], dtype)
        )
    elif content:
        elements = numpy.frombuffer(content, dtype)
    else:
        return numpy.zeros(shape, dtype)
    return elements.reshape(shape, order=order).copy(order)


def _split_dtype(dtype: Any) -> tuple[Any, ...]:
    if dtype.names is not None:
        return (tuple((name, dtype[name]) for name in dtype.names),)
    if dtype.subdtype:
        return tuple(dtype.subdtype)
    return ("T" if dtype.kind == "T" else dtype.str,)


def _build_dtype(description: Any, shape: Any = None) -> Any:
    if shape is not None:
        return numpy.dtype((description, shape))
    return numpy.dtype(str(description) if isinstance(description, str) else [*description])


def _build_numpy_scalar(*parts: Any) -> Any:
    return build_array(*parts)[()]


def _get_torch_dtype(name: str) -> Any:
    dtype = vars(sys.modules["torch"])[name]
    if not isinstance(dtype, sys.modules["torch"].dtype):
        raise TypeError(f"torch.{name} is not a dtype")
    return dtype


def _split_as_text(value: object) -> tuple[str]:
    return (str(value),)


def _split_timezone(zone: Any) -> tuple[Any, ...]:
    return tuple(zone.__getinitargs__())


_TIME_FIELDS = ("hour", "minute", "second", "microsecond", "tzinfo", "fold")

NUMPY_DTYPE = "numpy.dtype"
NUMPY_SCALAR = "numpy.generic"

IMMUTABLE_TYPES: dict[str, ImmutableType] = {
    "builtins.int": ImmutableType(lambda number: (hex(number),), lambda text: int(text, 16)),  # Too long for JSON.
    "builtins.complex": ImmutableType(attrgetter("real", "imag"), complex),
    "builtins.frozenset": ImmutableType(tuple, lambda *items: frozenset(items)),
    "builtins.frozendict": ImmutableType(lambda mapping: tuple(mapping.items()), lambda *items: frozendict(items)),
    "builtins.mappingproxy": ImmutableType(
        lambda mapping: tuple(mapping.items()), lambda *items: MappingProxyType(dict(items))
    ),
    "builtins.dict_keys": ImmutableType(tuple, lambda *keys: dict.fromkeys(keys).keys()),
    "builtins.dict_values": ImmutableType(tuple, lambda *values: dict(enumerate(values)).values()),
    "builtins.dict_items": ImmutableType(tuple, lambda *items: dict(items).items()),
    "builtins.range": ImmutableType(attrgetter("start", "stop", "step"), range),
    "builtins.slice": ImmutableType(attrgetter("start", "stop", "step"), slice),
    "builtins.memoryview": ImmutableType(lambda view: (view.tobytes(),), memoryview),
    "builtins.ellipsis": ImmutableType(lambda _: (), lambda: ...),
    "builtins.NotImplementedType": ImmutableType(lambda _: (), lambda: NotImplemented),
    "builtins.traceback": ImmutableType(lambda _: (), lambda: None),
    "builtins.property": ImmutableType(attrgetter("fget", "fset", "fdel"), property),
    "builtins.staticmethod": ImmutableType(lambda method: (method.__func__,), staticmethod),
    "builtins.classmethod": ImmutableType(lambda method: (method.__func__,), classmethod),
    "decimal.Decimal": ImmutableType(_split_as_text, lambda text: decimal.Decimal(text)),
    "fractions.Fraction": ImmutableType(attrgetter("numerator", "denominator"), lambda *xs: fractions.Fraction(*xs)),
    "datetime.date": ImmutableType(attrgetter("year", "month", "day"), lambda *fields: datetime.date(*fields)),
    "datetime.time": ImmutableType(
        attrgetter(*_TIME_FIELDS), lambda *fields: datetime.time(*fields[:-1], fold=fields[-1])
    ),
    "datetime.datetime": ImmutableType(
        attrgetter("year", "month", "day", *_TIME_FIELDS),
        lambda *fields: datetime.datetime(*fields[:-1], fold=fields[-1]),
    ),
    "datetime.timedelta": ImmutableType(
        attrgetter("days", "seconds", "microseconds"), lambda *fields: datetime.timedelta(*fields)
    ),
    "datetime.timezone": ImmutableType(_split_timezone, lambda *fields: datetime.timezone(*fields)),
    "zoneinfo.ZoneInfo": ImmutableType(_split_as_text, lambda key: zoneinfo.ZoneInfo(key)),
    "pathlib.PosixPath": ImmutableType(_split_as_text, lambda text: pathlib.Path(text)),
    "_pytest.LocalPath": ImmutableType(_split_as_text, lambda text: pathlib.Path(text)),  # From the fixture `tmpdir`.
    "pathlib.PurePosixPath": ImmutableType(_split_as_text, lambda text: pathlib.PurePosixPath(text)),
    "re.Pattern": ImmutableType(attrgetter("pattern", "flags"), lambda *fields: re.compile(*fields)),
    "uuid.UUID": ImmutableType(_split_as_text, lambda text: uuid.UUID(text)),
    NUMPY_DTYPE: ImmutableType(_split_dtype, _build_dtype),
    NUMPY_SCALAR: ImmutableType(lambda scalar: split_array(numpy.asarray(scalar)), _build_numpy_scalar),
    "numpy.float64": ImmutableType(lambda number: (float(number),), numpy.float64),
    "numpy.int64": ImmutableType(lambda number: (int(number),), numpy.int64),
    "torch.Size": ImmutableType(tuple, lambda *sizes: sys.modules["torch"].Size(sizes)),
    "torch.dtype": ImmutableType(lambda dtype: (str(dtype).removeprefix("torch."),), _get_torch_dtype),
    "torch.device": ImmutableType(_split_as_text, lambda text: sys.modules["torch"].device(text)),
}
