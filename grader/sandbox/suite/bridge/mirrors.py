"""Describes a class to the peer, and creates the mirror of a class that the peer described."""

import types
from abc import ABCMeta
from collections.abc import Callable
from enum import EnumType
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from grader.sandbox.suite.bridge import proxies
from grader.sandbox.suite.bridge.names import (
    COMPARISON_GROUPS,
    OPERATOR_GROUPS,
    SPECIAL_METHODS,
    find_importable_name,
    is_special_name,
)
from grader.sandbox.suite.bridge.policy import Policy
from grader.sandbox.suite.bridge.proxies import EnumMirror, Mirror, MirrorInfo, Proxy, send_request
from grader.sandbox.suite.bridge.value_types import DATA_BASES, find_data_base, find_value_type_name

if TYPE_CHECKING:
    from grader.sandbox.suite.bridge.endpoint import Endpoint

_IMMUTABLE_TYPE_FLAG = 1 << 8  # Classes that are implemented in C have it.
_COLLECTION_METHODS = ("__len__", "__iter__", "__getitem__")
_COLLECTION_PERMISSION = "of a collection"
_FROZEN_ITEMS = "__bridge_items__"
# Built-in classes that cannot be derived from, and that a proxy may claim to be an instance of.
_INTERPRETER_TYPES = {
    cls.__name__: cls
    for cls in (types.FunctionType, types.GeneratorType, types.CoroutineType, types.ModuleType, map, filter, zip)
}


class ClassDescription(NamedTuple):
    """It omits ordinary attributes, so that most correct solutions describe their classes identically."""

    name: str
    qualified_name: str
    module: str
    is_importable: bool
    is_enum: bool
    methods: list[str]  # The special methods that it defines itself, and the attributes of a data base that it hides.
    bases: list[Any]  # Class nodes on the wire.


def describe_class(cls: type, is_private_module: Callable[[str], bool]) -> ClassDescription:
    """Returns the description of `cls`, with classes in `bases`."""
    module = str(cls.__module__)
    is_importable = not is_private_module(module) and find_importable_name(cls) == (module, cls.__qualname__)
    data_base = find_data_base(cls)
    methods = []
    if cls not in DATA_BASES:
        for name in filter(lambda name: isinstance(name, str), vars(cls)):
            if name in SPECIAL_METHODS or (data_base and not is_special_name(name) and hasattr(data_base, name)):
                methods.append(name)
    bases = [base for base in cls.__bases__ if base is not object]
    is_enum = isinstance(cls, EnumType)
    return ClassDescription(cls.__name__, cls.__qualname__, module, is_importable, is_enum, sorted(methods), bases)


def can_derive_from(cls: type) -> bool:
    """Whether a proxy can be an instance of `cls` with no state of its own that C code or a comparison relies on."""
    if type(cls) not in (type, ABCMeta) or cls is Generic:
        return False
    if cls in DATA_BASES or issubclass(cls, BaseException):
        return True
    if find_value_type_name(cls):
        return False
    return all(
        base in (object, Generic, *DATA_BASES) or not base.__flags__ & _IMMUTABLE_TYPE_FLAG for base in cls.__mro__
    )


def create_mirror(endpoint: Endpoint, handle_id: int, description: ClassDescription, local_class: type | None) -> type:
    """Returns a mirror whose bases are the mirrors in `description`, and `local_class` if that is possible."""
    origin = local_class if local_class and can_derive_from(local_class) else None
    bases = (*(description.bases or [Proxy]), *filter(None, [origin]))
    namespace = {"__module__": description.module, "__qualname__": description.qualified_name}
    metaclass = EnumMirror if description.is_enum else Mirror
    mirror: type = type.__new__(metaclass, description.name, bases, namespace)
    data_base = find_data_base(mirror)

    compares_locally = origin is not None and not endpoint.policy.trusts_peer
    for name in SPECIAL_METHODS.intersection(description.methods):
        is_comparison = OPERATOR_GROUPS.get(name) in COMPARISON_GROUPS or name == "__hash__"
        if not (is_comparison and compares_locally):
            type.__setattr__(mirror, name, _create_forwarder(mirror, name, endpoint))
    if origin and hasattr(origin, "__getattr__"):  # The owner applies that fallback itself.
        type.__setattr__(mirror, "__getattr__", Proxy.__getattribute__)
    if description.module == "builtins" and description.name in _INTERPRETER_TYPES:
        origin = _INTERPRETER_TYPES[description.name]
    if origin is types.FunctionType:
        type.__setattr__(mirror, "__get__", _bind_function)
    overrides = frozenset(description.methods).union(
        *(proxies.get_mirror_info(base).overrides for base in description.bases)
    )
    type.__setattr__(mirror, proxies.MIRROR_INFO, MirrorInfo(endpoint, handle_id, origin, data_base, overrides))
    return mirror


def _bind_function(function: Any, instance: object, owner: type | None = None) -> Any:
    return function if instance is None else types.MethodType(function, instance)


def _create_forwarder(mirror: type, name: str, endpoint: Endpoint) -> Callable[..., Any]:
    """Returns the special method `name` of `mirror`."""
    policy = endpoint.policy
    operator_group = OPERATOR_GROUPS.get(name)

    def forward_call(proxy: Any, /, *arguments: Any, **keywords: Any) -> Any:
        data_base = proxies.get_mirror_info(type(proxy)).data_base
        has_base_method = data_base is not None and getattr(data_base, name, None) is not None
        if operator_group:
            if not policy.may_forward_operator(operator_group):
                if has_base_method:
                    return getattr(data_base, name)(proxy, *arguments)
                return arguments[0] in iter(proxy) if name == "__contains__" else NotImplemented
        elif has_base_method:
            if name == "__hash__" or not policy.may_forward_method(name):
                return getattr(data_base, name)(proxy, *arguments)
        elif name in _COLLECTION_METHODS and _is_unexpected_collection(type(proxy), name, policy):
            return getattr(_get_frozen_items(proxy), name)(*arguments)
        is_super_call = type.__getattribute__(type(proxy), name) is not forward_call
        cls = mirror if is_super_call else None
        return send_request(proxy, "call_special", name, cls, arguments, tuple(keywords.items()))

    return forward_call


def _is_unexpected_collection(mirror: type, method_name: str, policy: Policy) -> bool:
    """Whether `mirror` has a length and items, in tests that treat no object of the reference as a collection."""
    has_iterator, has_length = hasattr(mirror, "__iter__"), hasattr(mirror, "__len__")
    if (hasattr(mirror, "__next__") and not has_length) or policy.may_forward_method(_COLLECTION_PERMISSION):
        return False
    if has_iterator:
        return has_length and method_name != "__getitem__"
    return has_length and hasattr(mirror, "__getitem__")


def _get_frozen_items(proxy: Any) -> list[Any]:
    """Returns the items of `proxy` as they first were, so that it cannot claim a length and then yield nothing."""

    def call_method(name: str, *arguments: Any) -> Any:
        return send_request(proxy, "call_special", name, None, arguments, ())

    namespace = proxies.get_local_namespace(proxy)
    if _FROZEN_ITEMS not in namespace:
        if hasattr(type(proxy), "__iter__"):
            iterator, end = call_method("__iter__"), object()
            namespace[_FROZEN_ITEMS] = list(iter(lambda: next(iterator, end), end))
        else:
            namespace[_FROZEN_ITEMS] = [call_method("__getitem__", index) for index in range(call_method("__len__"))]
    items: list[Any] = namespace[_FROZEN_ITEMS]
    return items
