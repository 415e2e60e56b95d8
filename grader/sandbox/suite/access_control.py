"""What a solution may do with a handle to one of the tests' objects. Whatever is not listed here is refused."""

import dataclasses
import inspect
import sys
import types
import unittest
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import NonCallableMock

from grader.sandbox.suite.bridge.immutable_types import get_type_name
from grader.sandbox.suite.bridge.names import SPECIAL_METHODS, TEXT_METHODS, is_forwarded_attribute, is_special_name
from grader.sandbox.suite.bridge.operations import OPERATIONS
from grader.sandbox.suite.bridge.proxies import is_mirror, is_proxy
from grader.sandbox.suite.bridge.value_types import DATA_BASES, find_value_type_name
from grader.sandbox.suite.suite_importer import is_suite_module

_WITHHELD_TYPES = (types.FrameType, types.CodeType, types.ModuleType, types.CellType, unittest.TestCase, super)
_WITHHELD_PACKAGES = {"_pytest", "pluggy", "ctypes", "_ctypes", "_cffi_backend", "grader"}
_DESCRIPTIVE_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__match_args__", "__slots__")
_MISSING = object()
_MOCK_RECORD_ATTRIBUTES = ("method_calls", "await_count", "await_args", "await_args_list")

# By class, the attributes of library objects that give no access to code or files. Reading data is always allowed.
_ENVIRONMENT_ATTRIBUTES = (
    "reset step render close unwrapped env envs spec np_random P encode decode action_space observation_space "
    "single_action_space single_observation_space"
)
_LIBRARY_ATTRIBUTES = {
    name: frozenset(attributes.split())
    for name, attributes in {
        "builtins.generator": "send throw close",
        "builtins.coroutine": "send throw close",
        "builtins.BaseException": "add_note with_traceback",
        "_io._IOBase": "read read1 readline readlines write writelines seek tell flush close truncate getvalue "
        "readable writable seekable isatty",
        "queue.Queue": "put get put_nowait get_nowait empty full qsize task_done",
        "re.Match": "group groups groupdict start end span expand",
        "logging.Logger": "debug info warning error critical log isEnabledFor getEffectiveLevel",
        "scipy.rv_frozen": "pdf logpdf pmf logpmf cdf logcdf sf logsf ppf isf rvs mean median var std moment stats "
        "entropy interval support",
        "scipy._spbase": "toarray todense tocsr tocsc tocoo tolil todok T transpose reshape astype copy dot multiply "
        "power sum mean max min diagonal trace nonzero count_nonzero getrow getcol getnnz",
        "sklearn.BaseEstimator": "fit partial_fit predict predict_proba predict_log_proba decision_function transform "
        "fit_transform fit_predict inverse_transform score",
        "gymnasium.Env": _ENVIRONMENT_ATTRIBUTES,
        "gymnasium.VectorEnv": _ENVIRONMENT_ATTRIBUTES,
        "gymnasium.Space": "sample contains seed np_random",
        "torch.Module": "forward parameters named_parameters buffers named_buffers children named_children modules "
        "named_modules state_dict load_state_dict train eval zero_grad requires_grad_ apply to cpu float double",
        "torch.Optimizer": "step zero_grad param_groups state state_dict",
        "torch.LRScheduler": "step get_last_lr optimizer",
        "torch.Distribution": "sample rsample log_prob entropy cdf icdf",
    }.items()
}


def is_instructor_class(cls: type) -> bool:
    """Whether the tests, a doctest or the problem's `files` define `cls`."""
    module_name = str(cls.__module__)
    return module_name == "__main__" or is_suite_module(module_name)


def is_withheld(value: object) -> bool:
    """Whether `value` leads to the tests' code or to pytest, so that the solution must get no handle to it."""
    cls = type(value)
    if issubclass(cls, BaseException) or cls.__name__.startswith("Approx"):
        return False
    return issubclass(cls, _WITHHELD_TYPES) or str(cls.__module__).partition(".")[0] in _WITHHELD_PACKAGES


def _list_class_names(cls: type) -> list[str]:
    return list(map(get_type_name, cls.__mro__))


def _is_listed_library_object(value: object) -> bool:
    return any(name in _LIBRARY_ATTRIBUTES for name in _list_class_names(type(value)))


def _is_data(value: object) -> bool:
    if type(value) is types.SimpleNamespace:
        return not any(map(callable, vars(value).values()))
    return value is None or type(value) in (bool, *DATA_BASES) or find_value_type_name(type(value)) is not None


def _is_function(value: object) -> bool:
    """Whether `value` can only be called. Its attributes and its text may show the values that are bound to it."""
    return issubclass(type(value), types.FunctionType | types.MethodType | types.BuiltinFunctionType | partial)


def _is_numeric(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_numeric, value))
    if isinstance(value, sys.modules["numpy"].ndarray | sys.modules["numpy"].generic):
        return value.dtype.kind in "biufc"
    return value is None or type(value) in (bool, int, float) or find_value_type_name(type(value)) == "torch.Tensor"


def _copy_containers(value: Any) -> Any:
    """Returns `value` with new lists, dicts and sets, so that the solution cannot change a library's settings."""
    if type(value) is dict:
        return {key: _copy_containers(item) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(map(_copy_containers, value))
    return value


def _list_parameters_without_defaults(function: Any) -> tuple[tuple[Any, ...], ...]:
    """Replaces each default with None, since tests often keep an expected value in one."""
    parameters = OPERATIONS["list_parameters"](function)
    return tuple((name, kind, *(None for _ in default)) for name, kind, *default in parameters)


def _list_dataclass_fields(target: Any) -> tuple[tuple[str, bool], ...]:
    if not dataclasses.is_dataclass(target):
        raise AttributeError("__dataclass_fields__")
    return tuple((field.name, field.init) for field in dataclasses.fields(target))


class AccessControl:
    def __init__(self, is_used_by_reference: Callable[[str], bool], is_test_module: Callable[[str], bool]) -> None:
        """`is_used_by_reference("get Class.name")` permits a use of a library object that is not listed here."""
        self.refused_attribute = ""  # The first that a correct solution might have used, as in "Class.name".
        self._is_used_by_reference = is_used_by_reference
        self._is_test_module = is_test_module
        self._operations: dict[str, Callable[..., Any]] = {
            "get": self._get_attribute,
            "set": self._set_attribute,
            "delete": self._delete_attribute,
            "call_special": self._call_special_method,
            "list_fields": _list_dataclass_fields,
            "list_parameters": _list_parameters_without_defaults,
            **{name: OPERATIONS[name] for name in ("call", "dir", "copy", "deepcopy")},
        }

    def execute_request(self, operation: str, target: Any, *arguments: Any) -> Any:
        """The solution has its own version of any class that the tests do not define, and its own copy of data."""
        if issubclass(type(target), type):
            is_handle = (
                not is_mirror(target) and is_instructor_class(target) and self._is_test_module(target.__module__)
            )
        else:
            is_handle = not is_proxy(target) and not _is_data(target)
        if operation not in self._operations or not is_handle:
            raise TypeError(f"The tests do not allow `{operation}` on their {type(target).__name__} object.")
        return self._operations[operation](target, *arguments)

    def _call_special_method(self, target: Any, name: str, cls: type | None, *arguments: Any) -> Any:
        if type(name) is not str or name not in SPECIAL_METHODS | TEXT_METHODS:
            raise _create_refusal(target, name)
        if name in TEXT_METHODS and _is_function(target):
            return f"<{type(target).__name__}>"
        return OPERATIONS["call_special"](target, name, None, *arguments)

    def _get_attribute(self, target: Any, name: str) -> Any:
        if name in _DESCRIPTIVE_ATTRIBUTES or self._may_use_attribute("get", target, name):
            return getattr(target, name)
        if name == "__dict__" and self._has_only_own_attributes(target):
            return dict(vars(target))
        is_initializer = name == "__init__" and is_instructor_class(type(target))
        if is_initializer and self._is_used_by_reference(f"get {type(target).__name__}.__init__"):
            return target.__init__
        if issubclass(type(target), NonCallableMock):
            raise _create_refusal(target, name)
        if name.startswith("_"):
            return self._get_private_attribute(target, name)
        value = getattr(target, name)
        if (_is_data(value) or _is_listed_library_object(value)) and not _is_function(target):
            return _copy_containers(value)
        if self._is_used_by_reference(f"get {type(target).__name__}.{name}"):
            return value
        if not is_withheld(value):
            self._record_refusal(target, name)
        raise _create_refusal(target, name)

    def _get_private_attribute(self, target: Any, name: str) -> Any:
        """Allows only numbers, such as an environment's `_max_episode_steps`. It runs no code of `target`."""
        value = inspect.getattr_static(target, name, _MISSING)
        if _is_numeric(value) and not is_special_name(name):
            return value
        is_decorator_probe = name == "__dict__" and callable(target)  # `functools.wraps` does without it.
        if value is not _MISSING and is_forwarded_attribute(name) and not is_decorator_probe:
            self._record_refusal(target, name)
        raise _create_refusal(target, name)

    def _has_only_own_attributes(self, target: Any) -> bool:
        """Whether the instance `target` has a `__dict__`, and the solution may read each of its entries."""
        if not (is_instructor_class(type(target)) and hasattr(target, "__dict__")):
            return False
        return all(self._may_use_attribute("get", target, name) for name in vars(target))

    def _record_refusal(self, target: Any, name: str) -> None:
        self.refused_attribute = self.refused_attribute or f"{_get_class_name(target)}.{name}"

    def _set_attribute(self, target: Any, name: str, value: Any) -> None:
        self._check_assignment(target, name, is_numeric=_is_numeric(value))
        setattr(target, name, value)

    def _delete_attribute(self, target: Any, name: str) -> None:
        self._check_assignment(target, name, is_numeric=False)
        delattr(target, name)

    def _check_assignment(self, target: Any, name: str, *, is_numeric: bool) -> None:
        """Refuses to change a class or to hide a method, which would patch the tests."""
        if type(name) is not str or isinstance(target, type) or callable(getattr(type(target), name, None)):
            raise _create_refusal(target, name)
        if self._may_use_attribute("set", target, name):
            return
        if is_special_name(name) or issubclass(type(target), NonCallableMock):
            raise _create_refusal(target, name)
        if name.startswith("_") or not (
            is_numeric or self._is_used_by_reference(f"set {type(target).__name__}.{name}")
        ):
            self._record_refusal(target, name)
            raise _create_refusal(target, name)

    def _may_use_attribute(self, operation: str, target: Any, name: str) -> bool:
        """Whether the attribute `name` of `target` is the instructor's own, or is listed."""
        if type(name) is not str or is_special_name(name):
            return False
        cls = target if isinstance(target, type) else type(target)
        if issubclass(cls, NonCallableMock):
            return cls is not target and self._may_use_mock_attribute(operation, target, name)
        if cls is types.SimpleNamespace:
            return True
        owner = next((base for base in cls.__mro__ if name in vars(base)), None)
        if owner is None and is_instructor_class(cls):
            has_library_base = any(base is not object and not is_instructor_class(base) for base in cls.__mro__)
            return cls is not target and not (has_library_base and name.startswith("_"))
        if owner is not None and is_instructor_class(owner):
            return True
        names = _list_class_names(cls)
        return operation == "get" and any(name in _LIBRARY_ATTRIBUTES.get(class_name, ()) for class_name in names)

    def _may_use_mock_attribute(self, operation: str, mock: Any, name: str) -> bool:
        """A mock's own interface is refused, since it could forge or erase the record of its calls."""
        if name.startswith(("_", "assert_")) or name in _MOCK_RECORD_ATTRIBUTES:
            return False
        if hasattr(NonCallableMock, name):
            return False
        wrapped = mock._mock_wraps
        return wrapped is None or self._may_use_attribute(operation, wrapped, name)


def _get_class_name(target: Any) -> str:
    return target.__name__ if isinstance(target, type) else type(target).__name__


def _create_refusal(target: Any, name: object) -> AttributeError:
    class_name = _get_class_name(target)
    return AttributeError(f"The tests do not let a solution use `{name}` of their {class_name} object.")
