"""Takes a comparable snapshot of all the state that a loop can reach, if that is plain data and pure functions."""

import builtins
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from opcode import opmap
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

_PURE_BUILTIN_LIST = (
    "abs all any bin bool callable chr complex dict divmod enumerate filter float format frozenset int isinstance "
    "iter len list map max min next ord pow range repr reversed round set slice sorted str sum tuple type zip"
)
# The ufuncs are also pure.
_PURE_NUMPY_LIST = (
    "all allclose amax amin any append arange argmax argmin argsort array array_equal asarray astype clip concatenate "
    "copy cumprod cumsum delete dot einsum eye float32 float64 full inf insert int32 int64 isclose linalg max mean "
    "min nan ndim norm ones ones_like outer pi prod reshape round shape size sort stack std sum transpose var where "
    "zeros zeros_like"
)
_PURE_BUILTIN_NAMES = frozenset(_PURE_BUILTIN_LIST.split())
_PURE_NUMPY_NAMES = frozenset(_PURE_NUMPY_LIST.split())
_PURE_MODULES = ("math", "cmath", "_heapq", "heapq", "_bisect", "bisect")
# These lead from plain data to the interpreter, to an address, or to uninitialized memory.
_IMPURE_ATTRIBUTES = frozenset(("gi_frame", "tb_frame", "ctypes", "tofile", "dump", "cr_frame", "ag_frame"))
_PURE_DUNDERS = frozenset(("__init__", "__name__", "__class__"))
# After one of these, a set's iteration order and its `pop` depend on more than its members.
_SET_SHRINKING_METHODS = frozenset(("pop", "remove", "discard", "clear"))
_IGNORED_CLASS_ATTRIBUTES = frozenset(
    ("__dict__", "__weakref__", "__annotations__", "__annotate_func__", "__annotations_cache__")
)
_IMPORT_OPCODE = opmap["IMPORT_NAME"]
_HEAP_TYPE_FLAG = 1 << 9
# Large values count as several objects against a snapshot's budget.
_SCALAR_BYTES_PER_OBJECT = 1024
_ARRAY_BYTES_PER_OBJECT = 256


class UnsupportedStateError(Exception):
    """The state is too large, or has an object whose behavior may depend on something outside the snapshot."""


class StateSnapshot:
    """A serialization of an object graph, including its aliasing. Equal snapshots imply equal future behavior."""

    def __init__(self, object_budget: int, print_function: object, file_indices: Mapping[str, int]) -> None:
        """It holds at most `object_budget` objects. Only functions of the files in `file_indices` can be inspected."""
        self.object_budget = object_budget
        self.object_indices: dict[int, int] = {}  # By `id`, in the order in which the objects were added.
        self.has_arrays = False
        self.has_indirect_effects = False  # It has code that may mutate an object which the loop does not name.
        self._print_function = print_function
        self._file_indices = file_indices
        self._tokens: list[object] = []
        self._objects: list[object] = []  # Keeps them alive, so that no `id` is reused.
        self._attributes: set[str] = set()
        self._has_numpy = self._has_set = self._has_function = False

    def add_variables(self, names: Iterable[str], attributes: Iterable[str], *namespaces: Mapping[str, Any]) -> None:
        """Adds the value of each of `names` from the first of `namespaces` with it. The code uses `attributes`."""
        self._attributes.update(attributes)
        for name in names:
            namespace = next((namespace for namespace in namespaces if name in namespace), None)
            self._tokens.append(namespace is None)
            if namespace is not None:
                self.add_value(namespace[name])

    def to_hashable(self, *, may_shrink_sets: bool = False) -> tuple[object, ...]:
        """Returns the snapshot as a tuple. Raises if an attribute that the code uses may be impure."""
        if any(map(self._is_impure_attribute, self._attributes)):
            raise UnsupportedStateError
        may_shrink_sets = may_shrink_sets or any(
            name in _SET_SHRINKING_METHODS or name.endswith("_update") for name in self._attributes
        )
        if self._has_set and (may_shrink_sets or self._has_function):  # A function may shrink one with an operator.
            raise UnsupportedStateError
        return tuple(self._tokens)

    def _is_impure_attribute(self, name: str) -> bool:
        if name in _IMPURE_ATTRIBUTES or (name.startswith("__") and name not in _PURE_DUNDERS):
            return True
        return self._has_numpy and _is_impure_numpy_attribute(name)

    def add_value(self, value: Any) -> None:
        """Adds `value` and everything that it references."""
        self.object_budget -= 1
        if self.object_budget < 0:
            raise UnsupportedStateError
        if id(value) in self.object_indices:
            self._tokens.append(("reference", self.object_indices[id(value)]))
            return
        self.object_indices[id(value)] = len(self.object_indices)
        self._objects.append(value)
        value_type = type(value)
        if value is None or value_type in (bool, int, str, bytes):
            self.object_budget -= value.__sizeof__() // _SCALAR_BYTES_PER_OBJECT
            self._tokens.append((value_type, value))
        elif value_type in (float, complex, range):
            self._tokens.append((value_type, repr(value)))
        elif value_type in (list, tuple, deque):
            self._add_collection((value_type, getattr(value, "maxlen", None)), value)
        elif value_type in (set, frozenset):
            self._has_set = True
            self._add_collection(_IdentityKey(value), value)  # An equal set may iterate in another order.
        elif value_type in (dict, defaultdict, OrderedDict, Counter):
            self.has_indirect_effects |= value_type is defaultdict  # Reading a missing key inserts it.
            self._add_collection(value_type, [getattr(value, "default_factory", None), *value, *value.values()])
        else:
            self._add_object(value, value_type)

    def _add_collection(self, tag: object, elements: Collection[object]) -> None:
        self._tokens.append((tag, len(elements)))
        for element in elements:
            self.add_value(element)

    def _add_object(self, value: Any, value_type: type) -> None:
        numpy = sys.modules["numpy"]
        is_array = value_type is numpy.ndarray or issubclass(value_type, numpy.number | numpy.bool_)
        if is_array and value_type.__module__ == "numpy":
            self._add_array(value)
        elif value is numpy or value is self._print_function or _is_builtin_ufunc(value):
            self._has_numpy |= value is numpy
            self._tokens.append(_IdentityKey(value))
        elif _is_pure_library_object(value, value_type):
            self.has_indirect_effects |= getattr(value, "__module__", value.__name__) not in ("builtins", "math")
            members = vars(value).items() if value_type is ModuleType else ()
            constants = [member for name, member in members if not (callable(member) or name.startswith("__"))]
            self._add_collection(_IdentityKey(value), constants)
        else:
            self.has_indirect_effects = True
            self._add_user_defined_object(value, value_type)

    def _add_user_defined_object(self, value: Any, value_type: type) -> None:
        if value_type is FunctionType and value.__code__.co_filename in self._file_indices:
            self._add_function(value)
        elif value_type is MethodType:
            self._add_collection(value_type, [value.__func__, value.__self__])
        elif value_type in (staticmethod, classmethod):
            self._add_collection(value_type, [value.__func__])
        elif value_type is property:
            self._add_collection(value_type, [value.fget, value.fset, value.fdel])
        elif value_type is type and value.__module__ != "builtins" and _stores_state_in_dict(value):
            self._tokens.append(_IdentityKey(value))
            members = {name: member for name, member in vars(value).items() if name not in _IGNORED_CLASS_ATTRIBUTES}
            self._add_collection(tuple(members), [*members.values(), *value.__bases__])
        elif type(value_type) is type and _stores_state_in_dict(value_type) and value_type is not object:
            self.add_value(value_type)  # The class comes first, so that an unsupported method raises here.
            attributes = object.__getattribute__(value, "__dict__")
            self._add_collection(tuple(attributes), list(attributes.values()))
        else:
            raise UnsupportedStateError

    def _add_array(self, array: Any) -> None:
        self.has_arrays = True
        self.object_budget -= array.nbytes // _ARRAY_BYTES_PER_OBJECT
        if array.dtype.kind not in "biufc" or self.object_budget < 0:
            raise UnsupportedStateError
        self._tokens.append((type(array), array.dtype.str, array.shape, array.strides, array.tobytes()))
        if array.base is not None:
            if type(array.base) is not sys.modules["numpy"].ndarray:
                raise UnsupportedStateError
            self.add_value(array.base)
            view_offset = array.__array_interface__["data"][0] - array.base.__array_interface__["data"][0]
            self._tokens.append(view_offset)

    def _add_function(self, function: FunctionType) -> None:
        self._has_function = True
        self._tokens.append(_IdentityKey(function.__code__))
        try:
            closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
        except ValueError:  # A cell is empty.
            raise UnsupportedStateError from None
        self._add_collection(
            FunctionType, [function.__defaults__, function.__kwdefaults__, vars(function), *closure_values]
        )
        code_objects = [function.__code__]
        for code in code_objects:
            if _IMPORT_OPCODE in code.co_code[::2]:
                raise UnsupportedStateError
            code_objects += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
            # `co_names` mixes attributes and globals. The monitor's own hooks cannot change what the code does.
            names = [name for name in code.co_names if not name.startswith("_grader_")]
            # The cast is needed because mypy's cache loses an attribute that is named `__builtins__`.
            self.add_variables(names, names, function.__globals__, cast(Any, function).__builtins__)


class _IdentityKey:
    """Compares and hashes by the identity of `value`, which it keeps alive."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _IdentityKey) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def _is_pure_library_object(value: Any, value_type: type) -> bool:
    """Whether `value` is a standard module, function or class whose results depend only on its arguments."""
    if value_type is ModuleType:
        return value.__name__ in _PURE_MODULES and sys.modules.get(value.__name__) is value
    if value_type not in (type, BuiltinFunctionType):
        return False
    if id(vars(builtins).get(value.__name__)) == id(value):
        is_exception_class = value_type is type and issubclass(value, Exception)
        return value.__name__ in _PURE_BUILTIN_NAMES or value is object or is_exception_class
    return value in (deque, defaultdict) or (value_type is BuiltinFunctionType and value.__module__ in _PURE_MODULES)


def _is_builtin_ufunc(value: Any) -> bool:
    """Whether `value` is one of NumPy's own ufuncs. One that `frompyfunc` created may run any code."""
    numpy = sys.modules["numpy"]
    return type(value) is numpy.ufunc and vars(numpy).get(value.__name__) is value


def _is_impure_numpy_attribute(name: str) -> bool:
    if name in _PURE_NUMPY_NAMES:
        return False
    members = vars(sys.modules["numpy"])
    # NumPy loads `random` on first use, so it may not be among the members yet.
    return name == "random" or (name in members and not isinstance(members[name], members["ufunc"]))


def _stores_state_in_dict(class_object: type) -> bool:
    """Whether `class_object` is a pure Python class whose instances keep all their state in `__dict__`."""
    return all("__dict__" in dir(base) and base.__flags__ & _HEAP_TYPE_FLAG for base in class_object.__mro__[:-1])
