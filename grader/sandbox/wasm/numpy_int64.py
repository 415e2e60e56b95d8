"""Runs inside Pyodide as `numpy._int64`: converts to int64 the results that NumPy's C code writes as 32-bit integers.

`numpy_patch.py` adds it to the wheel. It must import nothing of grader.
"""

import functools
import gc
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

type Function = Callable[..., Any]

_INDEX_METHODS = ("argmax", "argmin", "argpartition", "argsort", "nonzero", "searchsorted")
_INDEX_FUNCTIONS = ("bincount", "count_nonzero", "lexsort", "ravel_multi_index", "unravel_index")
_DISCRETE_DISTRIBUTIONS = ("geometric", "logseries", "negative_binomial", "poisson", "random_integers", "zipf")
_DISTRIBUTIONS_OF_COUNTS = ("binomial", "hypergeometric", "multinomial")
_STRING_INDEX_FUNCTIONS = ("count", "find", "index", "rfind", "rindex", "str_len")
_C_LONG = np.long
_INT32 = np.dtype(np.int32)


def patch_core() -> None:
    """Make the integer aliases and the index results of the `numpy` module int64."""
    for names, scalar_type in ((("int", "int_", "intp", "long"), np.int64), (("uint", "uintp", "ulong"), np.uint64)):
        for name in names:
            np.sctypeDict[name] = scalar_type
            if name in vars(np):
                setattr(np, name, scalar_type)
    for name in _INDEX_METHODS:
        _set_method(np.ndarray, name, _widen_result(getattr(np.ndarray, name)))
    for name in _INDEX_FUNCTIONS:
        setattr(np, name, _widen_result(getattr(np, name)))
    # `repr` omits the dtypes in this list, of which the first is the default integer.
    sys.modules["numpy._core.arrayprint"]._typelessdata[0] = np.int64
    where, reduceat = np.where, np.ufunc.reduceat

    @functools.wraps(where)
    def where_int64(*args: Any, **kwargs: Any) -> Any:
        result = where(*args, **kwargs)
        return _widen_to_int64(result) if type(result) is tuple else result

    @functools.wraps(reduceat)
    def reduceat_int64(self: Any, array: Any, indices: Any, *args: Any, **kwargs: Any) -> Any:
        return reduceat(self, array, _narrow_to_int32(indices), *args, **kwargs)

    vars(np)["where"] = where_int64
    _set_method(np.ufunc, "reduceat", reduceat_int64)


def patch_random() -> None:
    """Make the legacy generator return int64, not C longs. It draws the same values for either width, as on Linux."""
    module = sys.modules["numpy.random"]
    # Its C code writes C longs into arrays of the type `np.long`, so it must not see the wider alias.
    module.mtrand.np = ModuleType("numpy")
    vars(module.mtrand.np).update(long=_C_LONG, __getattr__=functools.partial(getattr, np))
    state_type = module.RandomState
    randint = state_type.randint

    @functools.wraps(randint)
    def randint_int64(self: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        result = randint(self, low, high, size, np.int64 if dtype is int else dtype)
        return int(result) if dtype is int and isinstance(result, np.integer) else result

    methods: dict[str, Function] = {
        "randint": randint_int64,
        **{name: _widen_result(getattr(state_type, name)) for name in _DISCRETE_DISTRIBUTIONS},
        **{name: _widen_result(_narrow_arguments(getattr(state_type, name))) for name in _DISTRIBUTIONS_OF_COUNTS},
        "choice": _widen_sampled_range(state_type.choice, "a"),
        "permutation": _widen_sampled_range(state_type.permutation, "x"),
    }
    for name, method in methods.items():
        _set_method(state_type, name, method)
        setattr(module, name, getattr(module.mtrand._rand, name))


def patch_strings() -> None:
    """Make the lengths and positions that `numpy.strings` returns int64."""
    module = sys.modules["numpy.strings"]
    for name in _STRING_INDEX_FUNCTIONS:
        setattr(module, name, _widen_result(getattr(module, name)))


def _set_method(immutable_type: type, name: str, method: Function) -> None:
    """Set the attribute `name` of an extension type, which `setattr` refuses to do."""
    (namespace,) = gc.get_referents(vars(immutable_type))
    namespace[name] = method
    sys._clear_internal_caches()  # Attribute lookups on types are cached.


def _widen_to_int64(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_widen_to_int64, value))
    return value.astype(np.int64) if getattr(value, "dtype", None) == _INT32 else value


def _narrow_to_int32(value: Any) -> Any:
    """Convert an int64 `value` to int32 if it fits. Otherwise return it unchanged, for NumPy to reject."""
    if isinstance(value, np.ndarray | np.integer) and value.dtype == np.int64:
        narrowed = value.astype(_INT32)
        if (narrowed == value).all():
            return narrowed
    return value


def _widen_result(function: Function) -> Function:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return _widen_to_int64(function(*args, **kwargs))

    return wrapper


def _narrow_arguments(function: Function) -> Function:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(
            *map(_narrow_to_int32, args), **{name: _narrow_to_int32(value) for name, value in kwargs.items()}
        )

    return wrapper


def _widen_sampled_range(method: Function, population_name: str) -> Function:
    """Wrap `method` to widen its result if its population is an integer, meaning a range. An array keeps its dtype."""

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        population = args[0] if args else kwargs[population_name]
        return _widen_to_int64(result) if isinstance(population, int | np.integer) else result

    return wrapper
