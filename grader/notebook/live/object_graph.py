"""Finds the learner's functions, variables and objects that the required definitions can reach."""

import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CellType, CodeType, FunctionType, LazyImportType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeGuard

from grader.notebook.live.definitions import Definition, find_definition
from grader.notebook.live.libraries import is_library_namespace

type Namespace = dict[str, Any]

CONTAINER_TYPES = (list, dict, set, deque, tuple, frozenset)
_ATOMIC_TYPES = frozenset((int, float, complex, bool, str, bytes, type(None)))
_MAX_CONTAINER_ELEMENTS = 200_000  # In total. The search does not enter a container that would exceed it.


class LiveFunction(NamedTuple):
    function: Any  # A FunctionType, which mypy would treat as a method here.
    definition: Definition | None
    global_names: frozenset[str]  # A superset of the globals that it reads or assigns.


class ObjectGraph:
    def __init__(self, definitions: Namespace, caller_globals: Namespace, support_modules: Collection[str]) -> None:
        """Search from `definitions`, which are the values of the required names.

        `support_modules` are the top-level names of the problem's own modules, which count as libraries.
        """
        self.definitions = definitions
        self.functions: list[LiveFunction] = []  # Only the learner's, in breadth-first order.
        self.objects: list[object] = []  # Without the containers that exceed the limit.
        self.learner_modules: list[ModuleType] = []  # Those that a function refers to by name.
        self.caller_globals = caller_globals
        self._support_modules = support_modules
        self._remaining_elements = _MAX_CONTAINER_ELEMENTS
        visited: dict[int, object] = {}
        pending = deque(definitions.values())
        while pending:
            value = pending.popleft()
            if type(value) not in _ATOMIC_TYPES and id(value) not in visited:
                visited[id(value)] = value
                pending.extend(self._visit_object(value))

    def is_learner_namespace(self, namespace: Namespace) -> bool:
        if namespace is self.caller_globals:
            return True
        package = str(namespace.get("__name__")).partition(".")[0]
        return package not in self._support_modules and not is_library_namespace(namespace)

    def is_learner_class(self, value: object) -> TypeGuard[type]:
        if not issubclass(type(value), type):
            return False
        module = sys.modules.get(value.__module__)
        if value.__module__ == self.caller_globals.get("__name__"):
            return True
        if module and self.is_learner_namespace(vars(module)):
            return True
        # A class that `exec` defined may name any module.
        methods = (member for member in vars(value).values() if type(member) is FunctionType)
        return any(method.__globals__ is self.caller_globals for method in methods)

    def has_restorable_attributes(self, value: object) -> bool:
        """Whether `value` is an instance of a learner's class, or a torch module or optimizer."""
        torch = sys.modules.get("torch")
        if torch and issubclass(type(value), torch.nn.Module | torch.optim.Optimizer):
            return True
        return self.is_learner_class(type(value))

    def list_referents(self, value: Any) -> Iterable[object]:
        """Return the objects that `value` holds directly, other than through a function's variables."""
        value_type = type(value)
        if issubclass(value_type, CONTAINER_TYPES):
            elements = value.values() if issubclass(value_type, dict) else value
            referents = [] if _ATOMIC_TYPES.issuperset(map(type, elements)) else list(elements)
            return [*referents, value_type, *get_instance_attributes(value).values()]
        if self.is_learner_class(value):
            return [*value.__bases__, value_type, *vars(value).values()]
        if self.has_restorable_attributes(value):
            return [value_type, *get_instance_attributes(value).values()]
        if value_type is CellType:
            with suppress(ValueError):  # The cell is empty.
                return [value.cell_contents]
        if value_type is MethodType:
            return [value.__func__, value.__self__]
        if value_type is partial:
            return [value.func, *value.args, *value.keywords.values()]
        if value_type is property:
            return [value.fget, value.fset, value.fdel]
        if value_type is cached_property:
            return [value.func]
        if value_type in (staticmethod, classmethod):
            return [value.__func__]
        attributes = get_instance_attributes(value) if callable(value) else {}  # Such as `cache` and `np.vectorize`.
        return [attributes[name] for name in ("__wrapped__", "pyfunc") if name in attributes]

    def _visit_object(self, value: Any) -> Iterable[object]:
        """Record `value`, and return the objects to visit next."""
        if issubclass(type(value), ModuleType):
            if not self.is_learner_namespace(vars(value)):
                return ()
            self.learner_modules.append(value)
            return [member for name, member in vars(value).items() if not name.startswith("__")]
        if issubclass(type(value), CONTAINER_TYPES):
            is_namespace = type(value) is dict and "__builtins__" in value
            if is_namespace or len(value) > self._remaining_elements:
                return ()
            self._remaining_elements -= len(value)
        self.objects.append(value)
        # `__create_fn__` defines the methods that `dataclass` generates.
        is_written_function = type(value) is FunctionType and not value.__code__.co_qualname.startswith("__create_fn__")
        if is_written_function and self.is_learner_namespace(value.__globals__):
            return self._visit_learner_function(value)
        return self.list_referents(value)

    def _visit_learner_function(self, function: FunctionType) -> Iterable[object]:
        namespace = function.__globals__
        definition = find_definition(function.__code__)
        names = frozenset(_iter_names(function.__code__)).union(definition.used_names if definition else ())
        self.functions.append(LiveFunction(function, definition, names))
        return [
            *(get_variable(namespace, name) for name in sorted(names) if name in namespace and name[:2] != "__"),
            *(function.__closure__ or ()),
            *(function.__defaults__ or ()),
            *(function.__kwdefaults__ or {}).values(),
            vars(function),
        ]


def get_variable(namespace: Namespace, name: str) -> Any:
    """Return the value of `name`, and resolve it if it is a lazy import that succeeds."""
    value = namespace[name]
    if type(value) is LazyImportType:
        with suppress(Exception):  # The code that uses it raises the same error.
            return value.resolve()
    return value


def get_instance_attributes(value: object) -> Namespace:
    """Return the `__dict__` of `value` without calling its `__getattr__`, or an empty dict if it has none."""
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return attributes if type(attributes) is dict else {}


def _iter_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code` and in its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)
