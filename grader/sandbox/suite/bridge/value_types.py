"""Decides which classes cross by value, and which have a built-in base whose data accompanies a handle."""

import builtins
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

from grader.sandbox.suite.bridge import immutable_types, mutable_types, torch_types
from grader.sandbox.suite.bridge.immutable_types import get_type_name
from grader.sandbox.suite.bridge.pandas_types import PANDAS_IMMUTABLE_TYPES, PANDAS_MUTABLE_TYPES

IMMUTABLE_TYPES = immutable_types.IMMUTABLE_TYPES | PANDAS_IMMUTABLE_TYPES
MUTABLE_TYPES = mutable_types.MUTABLE_TYPES | torch_types.TORCH_MUTABLE_TYPES | PANDAS_MUTABLE_TYPES

IMMUTABLE_BASES = (int, float, complex, str, bytes, tuple, frozenset)
MUTABLE_BASES = (list, set, dict, deque, Counter, OrderedDict, defaultdict)
DATA_BASES = (*IMMUTABLE_BASES, *MUTABLE_BASES, BaseException)

# An instance of a subclass of one of these crosses as a value of that class.
_INHERITED_TYPE_NAMES = {
    immutable_types.NUMPY_DTYPE,
    immutable_types.NUMPY_SCALAR,
    mutable_types.NUMPY_ARRAY,
    "numpy.MaskedArray",
    torch_types.TENSOR,
    *PANDAS_IMMUTABLE_TYPES,
    *PANDAS_MUTABLE_TYPES,
}


def is_builtin_exception(cls: type) -> bool:
    return vars(builtins).get(cls.__name__) is cls and issubclass(cls, BaseException)


def find_value_type_name(cls: type) -> str | None:
    """Returns the key of `IMMUTABLE_TYPES` or `MUTABLE_TYPES` for instances of `cls`, or None if they are handles."""
    name = get_type_name(cls)
    if issubclass(cls, BaseException):
        is_copied = is_builtin_exception(cls) and cls is not KeyboardInterrupt
        return mutable_types.BUILTIN_EXCEPTION if is_copied else None
    if name in IMMUTABLE_TYPES or name in MUTABLE_TYPES:
        return name
    return next((name for name in map(get_type_name, cls.__mro__) if name in _INHERITED_TYPE_NAMES), None)


def find_data_base(cls: type) -> Any:
    """Returns the nearest of `DATA_BASES` from which `cls` derives, or None."""
    return next((base for base in cls.__mro__ if any(base is data_base for data_base in DATA_BASES)), None)


def get_base_data(value: Any, base: Any) -> Any:
    """Returns the plain data of `value`, whose class derives from the immutable `base`, ignoring its overrides."""
    if base is BaseException:
        return value.args, mutable_types.get_cause(value)
    if base in (tuple, frozenset):
        return tuple(base.__iter__(value))
    plain_value, *imaginary_part = base.__getnewargs__(value)
    return complex(plain_value, *imaginary_part) if imaginary_part else plain_value
