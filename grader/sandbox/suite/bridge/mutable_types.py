"""How each type of mutable value is read, compared with its earlier state, created and updated."""

import io
import sys
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Sequence
from itertools import chain
from operator import is_
from types import SimpleNamespace
from typing import Any
lazy import random

import numpy

from grader.sandbox.suite.bridge.immutable_types import build_array, split_array
from grader.sandbox.suite.bridge.names import is_special_name

type State = Sequence[Any]

_BIT_GENERATOR_NAMES = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class MutableType:
    """`create` and `set_state` run on untrusted states in the test process."""

    def get_state(self, value: Any) -> State:
        """Returns the simpler values that make up `value` now."""
        raise NotImplementedError

    def get_creation_parts(self, value: Any) -> State:
        """Returns what `create` needs besides the state."""
        return ()

    def create(self, state: State, *parts: Any) -> Any:
        raise NotImplementedError

    def set_state(self, value: Any, state: State) -> None:
        raise NotImplementedError

    def take_snapshot(self, value: Any, state: State | None = None) -> Any:
        """Returns the argument for `is_unchanged`. `state` is the result of `get_state`, if it is at hand."""
        return self.get_state(value) if state is None else state

    def is_unchanged(self, value: Any, snapshot: Any) -> bool:
        return bool(self.get_state(value) == snapshot)

    def is_aliased(self, value: Any) -> bool:
        """Whether `value` can change or be used even if no Python object refers to it."""
        return False

    def locate_view(self, value: Any, shared_values: Collection[Any]) -> State:
        """If `value` uses the memory of one of `shared_values`, returns the creation parts of the type's view."""
        return ()


def validate_view(shape: Any, strides: Any, offset: int, item_size: int, base_size: int) -> None:
    """Raises ValueError unless every item of a view lies between 0 and `base_size`. Its `shape` has no zero."""
    extents = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    start = offset + sum(extent for extent in extents if extent < 0)
    end = offset + sum(extent for extent in extents if extent > 0) + item_size
    if not (all(type(number) is int for number in (offset, *strides)) and 0 <= start < end <= base_size):
        raise ValueError("a view lies outside its base")


def have_same_items(first: State, second: State) -> bool:
    return len(first) == len(second) and all(map(is_, first, second, strict=True))


class Container(MutableType):
    """A container of type `base`, which may contain itself. It is created empty, and then filled."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def is_unchanged(self, value: Any, snapshot: State) -> bool:
        return have_same_items(self.get_state(value), snapshot)

    def initialize(self, value: Any, *parts: Any) -> None:
        """Applies the creation `parts` to the new, empty `value`."""


class _Collection(Container):
    def get_state(self, value: Any) -> State:
        return list(self.base.__iter__(value))

    def set_state(self, value: Any, state: State) -> None:
        self.base.clear(value)
        (set.update if self.base is set else self.base.extend)(value, state)


class _Deque(_Collection):
    def get_creation_parts(self, value: Any) -> State:
        return (value.maxlen,)

    def initialize(self, value: Any, *parts: Any) -> None:
        deque.__init__(value, (), *parts)


class _Mapping(Container):
    def get_state(self, value: Any) -> State:
        return list(chain.from_iterable(self.base.items(value)))

    def set_state(self, value: Any, state: State) -> None:
        self.base.clear(value)
        for key, item in zip(state[::2], state[1::2], strict=True):
            self.base.__setitem__(value, key, item)


class _DefaultDict(_Mapping):
    def get_creation_parts(self, value: Any) -> State:
        return (value.default_factory,)

    def initialize(self, value: Any, *parts: Any) -> None:
        defaultdict.__init__(value, *parts)


class _Namespace(Container):
    """One with a callable attribute is a handle instead, since it could imitate the methods of another type."""

    def get_state(self, value: Any) -> State:
        if any(map(callable, vars(value).values())):
            raise TypeError("a namespace has a callable attribute")
        return list(chain.from_iterable(vars(value).items()))

    def set_state(self, value: Any, state: State) -> None:
        if any(map(callable, state)) or any(map(is_special_name, state[::2])):
            raise ValueError("a namespace has a callable or special attribute")
        vars(value).clear()
        vars(value).update(zip(state[::2], state[1::2], strict=True))


class _ByteArray(MutableType):
    def get_state(self, value: Any) -> State:
        return (bytes(value),)

    def create(self, state: State, *parts: Any) -> Any:
        return bytearray(*state)

    def set_state(self, value: Any, state: State) -> None:
        (value[:],) = state


class _TypedArray(MutableType):
    def get_state(self, value: Any) -> State:
        return value.typecode, value.tobytes()

    def create(self, state: State, *parts: Any) -> Any:
        return array(*state)

    def set_state(self, value: Any, state: State) -> None:
        value[:] = self.create(state)


class _MemoryStream(MutableType):
    def __init__(self, base: Any) -> None:
        self._base = base

    def get_state(self, value: Any) -> State:
        return () if value.closed else (value.getvalue(), value.tell())

    def create(self, state: State, *parts: Any) -> Any:
        stream = self._base()
        self.set_state(stream, state)
        return stream

    def set_state(self, value: Any, state: State) -> None:
        if not state:
            value.close()
            return
        content, position = state
        value.seek(0)
        value.truncate()
        value.write(content)
        value.seek(position)


class _Array(MutableType):
    def get_state(self, value: Any) -> State:
        return split_array(value)

    def get_creation_parts(self, value: Any) -> State:
        return value.flags.writeable, isinstance(value, numpy.matrix)

    def create(self, state: State, *parts: Any) -> Any:
        is_writable, is_matrix = parts
        value = build_array(*state)
        value.flags.writeable = is_writable
        return value.view(numpy.matrix) if is_matrix else value

    def set_state(self, value: Any, state: State) -> None:
        new_value = build_array(*state)
        if new_value.shape != value.shape and new_value.size == value.size:
            value.resize(new_value.shape, refcheck=False)  # The size is equal, so the memory does not move.
        if value.flags.writeable and new_value.shape == value.shape:
            numpy.copyto(value, new_value, casting="unsafe")

    def is_unchanged(self, value: Any, snapshot: State) -> bool:
        *layout, content = self.get_state(value)
        *old_layout, old_content = snapshot
        if layout != old_layout:
            return False
        return have_same_items(content, old_content) if value.dtype.kind == "O" else bool(content == old_content)

    def is_aliased(self, value: Any) -> bool:
        # One reference to the base is the view's, and the other is the argument.
        return isinstance(value.base, numpy.ndarray) and sys.getrefcount(value.base) > 2

    def locate_view(self, value: Any, shared_values: Collection[Any]) -> State:
        base = value.base
        if not (base in shared_values and _is_numeric_array(value) and _is_numeric_array(base) and base.flags.forc):
            return ()
        offset = value.__array_interface__["data"][0] - base.__array_interface__["data"][0]
        return value.flags.writeable, base, base.flags.c_contiguous, offset, value.strides


class _ArrayView(_Array):
    """An array in the memory of another shared array, so that a test can tell it from a copy."""

    def create(self, state: State, *parts: Any) -> Any:
        is_writable, base, is_c_contiguous, offset, strides = parts
        value = super().create(state, is_writable, False)
        if not (_is_numeric_array(value) and _is_numeric_array(base)):
            return value
        if not base.flags["C" if is_c_contiguous else "F"]:  # The peer has a contiguous copy of it.
            return value
        validate_view(value.shape, strides, offset, value.itemsize, base.nbytes)
        view = numpy.ndarray(value.shape, value.dtype, base.ravel("K"), offset, strides)
        view.flags.writeable = is_writable and base.flags.writeable
        return view

    def is_aliased(self, value: Any) -> bool:
        return False  # Its base carries any later change.


def _is_numeric_array(value: Any) -> bool:
    return type(value) is numpy.ndarray and value.dtype.kind in "biufc" and value.size > 0


class _MaskedArray(MutableType):
    def get_state(self, value: Any) -> State:
        return split_array(value.data), split_array(numpy.ma.getmaskarray(value))

    def create(self, state: State, *parts: Any) -> Any:
        data, mask = state
        return numpy.ma.MaskedArray(build_array(*data), build_array(*mask))

    def set_state(self, value: Any, state: State) -> None:
        value[...] = self.create(state)


class _PythonRandom(MutableType):
    def get_state(self, value: Any) -> State:
        return tuple(value.getstate())

    def create(self, state: State, *parts: Any) -> Any:
        generator = random.Random(0)
        self.set_state(generator, state)
        return generator

    def set_state(self, value: Any, state: State) -> None:
        value.setstate(tuple(state))


def _freeze_state(state: Any) -> Any:
    """Converts the nested dict `state` of a NumPy generator to a value that `==` compares and that is not shared."""
    if isinstance(state, dict):
        return frozendict({key: _freeze_state(item) for key, item in state.items()})
    return split_array(state) if isinstance(state, numpy.ndarray) else state


def _thaw_state(state: Any) -> Any:
    if isinstance(state, frozendict):
        thawed = {key: _thaw_state(item) for key, item in state.items()}
        # NumPy does not check these indices into a generator's buffer.
        if not (0 <= thawed.get("pos", 0) <= 624 and 0 <= thawed.get("buffer_pos", 0) <= 4):
            raise ValueError("a random generator's position is out of range")
        return thawed
    return build_array(*state) if isinstance(state, tuple) else state


class _NumpyRandom(MutableType):
    def __init__(self, *, is_legacy: bool) -> None:
        self._is_legacy = is_legacy

    def get_state(self, value: Any) -> State:
        return (_freeze_state(value.get_state(legacy=False) if self._is_legacy else value.bit_generator.state),)

    def create(self, state: State, *parts: Any) -> Any:
        name = _BIT_GENERATOR_NAMES[_BIT_GENERATOR_NAMES.index(state[0]["bit_generator"])]
        generator_type: Any = numpy.random.RandomState if self._is_legacy else numpy.random.Generator
        generator = generator_type(getattr(numpy.random, name)(0))
        self.set_state(generator, state)
        return generator

    def set_state(self, value: Any, state: State) -> None:
        if self._is_legacy:
            value.set_state(_thaw_state(state[0]))
        else:
            value.bit_generator.state = _thaw_state(state[0])


def get_cause(error: BaseException) -> BaseException | None:
    """Returns None after `raise error from error`, since an exception is created after its cause."""
    return None if error.__cause__ is error else error.__cause__


class _BuiltinException(MutableType):
    """It never changes. It is shared so that an exception which passes through the peer keeps its identity."""

    def get_state(self, value: Any) -> State:
        return ()

    def get_creation_parts(self, value: Any) -> State:
        return type(value), value.__reduce__()[1], get_cause(value)

    def create(self, state: State, *parts: Any) -> Any:
        exception_type, arguments, cause = parts
        if not issubclass(exception_type, BaseException) or type(exception_type) is not type:
            raise TypeError("the class is not a built-in exception")
        error = exception_type(*arguments)
        if cause is not None:
            error.__cause__ = cause
        return error

    def set_state(self, value: Any, state: State) -> None:
        raise ValueError("an exception has no state")


BUILTIN_EXCEPTION = "builtins.BaseException"
NUMPY_ARRAY = "numpy.ndarray"
VIEW_SUFFIX = " view"  # Of the name of the type that `locate_view` returns parts for.

MUTABLE_TYPES: dict[str, MutableType] = {
    "builtins.list": _Collection(list),
    "builtins.set": _Collection(set),
    "builtins.dict": _Mapping(dict),
    "builtins.bytearray": _ByteArray(),
    BUILTIN_EXCEPTION: _BuiltinException(),
    "collections.deque": _Deque(deque),
    "collections.Counter": _Mapping(Counter),
    "collections.OrderedDict": _Mapping(OrderedDict),
    "collections.defaultdict": _DefaultDict(defaultdict),
    "types.SimpleNamespace": _Namespace(SimpleNamespace),
    "array.array": _TypedArray(),
    "_io.StringIO": _MemoryStream(io.StringIO),
    "_io.BytesIO": _MemoryStream(io.BytesIO),
    "random.Random": _PythonRandom(),
    NUMPY_ARRAY: _Array(),
    NUMPY_ARRAY + VIEW_SUFFIX: _ArrayView(),
    "numpy.MaskedArray": _MaskedArray(),
    "numpy.Generator": _NumpyRandom(is_legacy=False),
    "numpy.RandomState": _NumpyRandom(is_legacy=True),
}
