"""What a proxy can ask of the process that owns its object."""

import copy
import types
from collections.abc import Callable
from typing import Any
lazy import inspect

type Keywords = tuple[tuple[str, Any], ...]


def _call_object(function: Any, arguments: tuple[Any, ...], keywords: Keywords) -> Any:
    return function(*arguments, **dict(keywords))


def bind_class_attribute(target: Any, name: str, cls: type | None) -> Any:
    """Returns the attribute `name` of `cls`, or of the class of `target`, bound to `target`."""
    for base in (cls or type(target)).__mro__:
        if name in vars(base):
            attribute = vars(base)[name]
            bind = getattr(type(attribute), "__get__", None)
            return bind(attribute, target, type(target)) if bind else attribute
    raise AttributeError(f"{type(target).__name__!r} object has no attribute {name!r}")


def _call_special_method(
    target: Any, name: str, cls: type | None, arguments: tuple[Any, ...], keywords: Keywords
) -> Any:
    method = bind_class_attribute(target, name, cls)
    if method is None:
        raise TypeError(f"{'unhashable type' if name == '__hash__' else f'no {name}'}: {type(target).__name__!r}")
    return method(*arguments, **dict(keywords))


def _list_parameters(function: Any) -> tuple[tuple[Any, ...], ...]:
    """Returns the name and kind of each parameter of `function`, followed by its default if it has one."""
    return tuple(
        (name, int(parameter.kind), *([] if parameter.default is parameter.empty else [parameter.default]))
        for name, parameter in inspect.signature(function).parameters.items()
    )


def _create_subclass(name: str, bases: tuple[type, ...], namespace: Keywords, keywords: Keywords) -> type:
    def fill_namespace(class_namespace: dict[str, Any]) -> None:
        for key, value in namespace:
            class_namespace[key] = value

    return types.new_class(name, bases, dict(keywords), fill_namespace)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": _call_object,
    "call_special": _call_special_method,
    "get": getattr,
    "set": setattr,
    "delete": delattr,
    "dir": lambda target: tuple(dir(target)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "list_parameters": _list_parameters,
    "bind": bind_class_attribute,
    "get_own": lambda target, name: vars(target)[name],
    "list_own": lambda target: tuple(vars(target)),
    "subclass": _create_subclass,
}
