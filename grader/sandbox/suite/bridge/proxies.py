"""Stand-ins for the peer's objects and classes. Each class of the peer has a *mirror*, whose instances are proxies."""

from abc import ABCMeta
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn
lazy import dataclasses
lazy import inspect

from grader.sandbox.suite.bridge.names import is_forwarded_attribute, is_special_name

if TYPE_CHECKING:
    from grader.sandbox.suite.bridge.endpoint import Endpoint

# Keys in the local namespace of a proxy or a mirror.
MESSAGE_NUMBER = "__bridge_message__"  # Of any exception that a request raised.
HANDLE_ID = "__bridge_handle__"
LABEL = "__bridge_label__"
MIRROR_INFO = "__bridge_mirror__"

_get_class_namespace: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
_CLASS_NAME_ATTRIBUTES = ("__name__", "__qualname__", "__module__")


class MirrorInfo(NamedTuple):
    endpoint: Endpoint
    handle_id: int
    origin: type | None  # This process's own version of the class, if it belongs to a library or to `files`.
    data_base: Any  # The built-in base whose data each proxy holds, or None.
    overrides: frozenset[str]  # The attributes of `data_base` that the peer's class replaces.


def is_proxy(value: object) -> bool:
    return type(type(value)) in MIRROR_TYPES


def is_mirror(value: object) -> bool:
    return type(value) in MIRROR_TYPES


def find_mirror_info(mirror: type) -> MirrorInfo | None:
    """Returns None while `mirror` is being created."""
    return _get_class_namespace(mirror).get(MIRROR_INFO)


def get_mirror_info(mirror: type) -> MirrorInfo:
    info: MirrorInfo = _get_class_namespace(mirror)[MIRROR_INFO]
    return info


def get_local_namespace(proxy: object) -> dict[str, Any]:
    namespace: dict[str, Any] = object.__getattribute__(proxy, "__dict__")
    return namespace


def send_request(target: Any, operation: str, *arguments: Any) -> Any:
    """Asks the owner of the proxy or mirror `target` to apply `operation` to it."""
    endpoint = get_mirror_info(target if is_mirror(target) else type(target)).endpoint
    return endpoint.request(operation, target, *arguments)


def _get_remote_attribute(target: Any, name: str, endpoint: Endpoint) -> Any:
    if name == "__signature__":
        return _get_signature(target)
    if name == "__dataclass_fields__" and endpoint.policy.trusts_peer:
        return _get_dataclass_fields(target)
    value = endpoint.request("get", target, name)
    if callable(value) and not endpoint.policy.may_forward_method(name):
        return _restrict_to_no_arguments(value, name)
    return value


def _restrict_to_no_arguments(method: Callable[[], Any], name: str) -> Callable[..., Any]:
    def call_method(*arguments: Any, **keywords: Any) -> Any:
        if arguments or keywords:
            raise TypeError(f"The test cannot pass values to `{name}` of this object. It expects another type.")
        return method()

    return call_method


def _get_signature(function: Any) -> inspect.Signature:
    if not callable(function):
        raise AttributeError("__signature__")
    parameters = [
        inspect.Parameter(name, kind, default=default[0] if default else inspect.Parameter.empty)
        for name, kind, *default in send_request(function, "list_parameters")
    ]
    return inspect.Signature(parameters)


def _get_dataclass_fields(target: Any) -> Any:
    """Returns local fields, since `dataclasses` compares their private attributes by identity."""
    fields = [(name, Any, dataclasses.field(init=is_init)) for name, is_init in send_request(target, "list_fields")]
    return vars(dataclasses.make_dataclass("Fields", fields))["__dataclass_fields__"]


def _find_own_class(mirror: type) -> type | None:
    """Returns the solution's own version of a library's class, or of one from `files`. The tests lend neither."""
    info = find_mirror_info(mirror)
    return info.origin if info and info.endpoint.policy.trusts_peer else None


class _RemoteNamespace(Mapping[str, Any]):
    """The `__dict__` of a class or module of the peer. It fetches only the entries that are read."""

    def __init__(self, owner: Any, local_namespace: Mapping[str, Any]) -> None:
        self._owner = owner
        self._local_namespace = local_namespace

    def __getitem__(self, name: str) -> Any:
        if not is_forwarded_attribute(name):
            return self._local_namespace[name]
        return send_request(self._owner, "get_own", name)

    def __iter__(self) -> Iterator[str]:
        return filter(is_forwarded_attribute, send_request(self._owner, "list_own"))

    def __len__(self) -> int:
        return len(list(iter(self)))


class Proxy:
    """The base of every mirror."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        info = get_mirror_info(type(self))
        namespace = get_local_namespace(self)
        if name in namespace:
            return namespace[name]
        if name == "__class__":
            return info.origin or type(self)
        if name == "__dict__" and info.origin is ModuleType:
            return _RemoteNamespace(self, namespace)
        is_local = name != "__signature__" and not is_forwarded_attribute(name)
        if info.data_base and hasattr(info.data_base, name) and not is_special_name(name):
            is_local = not (name in info.overrides and info.endpoint.policy.may_forward_method(name))
        return object.__getattribute__(self, name) if is_local else _get_remote_attribute(self, name, info.endpoint)

    def __setattr__(self, name: str, value: Any) -> None:
        if is_forwarded_attribute(name):
            get_local_namespace(self).pop(name, None)
            send_request(self, "set", name, value)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        send_request(self, "delete", name)

    def __repr__(self) -> Any:
        return send_request(self, "call_special", "__repr__", None, (), ())

    def __str__(self) -> Any:
        return send_request(self, "call_special", "__str__", None, (), ())

    def __format__(self, specification: str) -> Any:
        return send_request(self, "call_special", "__format__", None, (specification,), ())

    def __dir__(self) -> Any:
        return send_request(self, "dir")

    def __copy__(self) -> Any:
        return send_request(self, "copy")

    def __deepcopy__(self, memo: object) -> Any:
        return send_request(self, "deepcopy")

    def __del__(self) -> None:
        """Replaces the finalizer of a library base class, which only the owner must run."""


class _InheritedAttribute:
    """Lets `super()`, in a local method of a subclass of `mirror`, find the attribute `name` of the peer's class."""

    def __init__(self, mirror: type, name: str) -> None:
        self._mirror = mirror
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return getattr(self._mirror, self._name)
        return send_request(instance, "bind", self._name, self._mirror)


class Mirror(ABCMeta):
    """The metaclass of mirrors. It derives from ABCMeta so that a mirror can derive from an abstract class."""

    def __new__(mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **keywords: Any) -> Any:
        """Creates the class of a local `class` statement in the peer, where its methods are callbacks."""
        mirrors = [base for base in bases if is_mirror(base)]
        endpoint = get_mirror_info(mirrors[0]).endpoint
        class_cell = namespace.pop("__classcell__", None)
        namespace.pop("__classdictcell__", None)
        remote_bases = []
        for base in bases:
            if is_mirror(base) or not endpoint.policy.is_private_module(base.__module__):
                remote_bases.append(base)
            else:
                for mixin in base.__mro__[:-1]:
                    namespace = {**vars(mixin), **namespace}
        for mirror in mirrors:
            for attribute in ("__init__", *filter(lambda name: not is_special_name(name), send_request(mirror, "dir"))):
                type.__setattr__(mirror, attribute, _InheritedAttribute(mirror, attribute))
        entries = tuple(entry for entry in namespace.items() if entry[0] not in ("__dict__", "__weakref__"))
        subclass = endpoint.request("subclass", name, tuple(remote_bases), entries, tuple(keywords.items()))
        if class_cell:
            class_cell.cell_contents = subclass
        return subclass

    def __init__(cls, *arguments: Any, **keywords: Any) -> None:
        pass

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if own_class := _find_own_class(cls):
            return own_class(*arguments, **keywords)
        return send_request(cls, "call", arguments, tuple(keywords.items()))

    def __getattribute__(cls, name: str) -> Any:
        info = find_mirror_info(cls)
        if info and name == "__dict__":
            return _RemoteNamespace(cls, _get_class_namespace(cls))
        is_forwarded = name == "__signature__" or (is_forwarded_attribute(name) and name not in _CLASS_NAME_ATTRIBUTES)
        if not (info and is_forwarded):
            return type.__getattribute__(cls, name)
        if own_class := _find_own_class(cls):
            return getattr(own_class, name)
        return _get_remote_attribute(cls, name, info.endpoint)

    def __setattr__(cls, name: str, value: Any) -> None:
        if find_mirror_info(cls):
            send_request(cls, "set", name, value)
        else:
            type.__setattr__(cls, name, value)

    def __delattr__(cls, name: str) -> None:
        send_request(cls, "delete", name)

    def __dir__(cls) -> Any:
        return send_request(cls, "dir")

    def __eq__(cls, other: object) -> bool:
        info = find_mirror_info(cls)
        return cls is other or (info is not None and info.origin is not None and info.origin is other)

    def __ne__(cls, other: object) -> bool:
        return not cls == other

    __hash__ = type.__hash__
    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


class EnumMirror(Mirror):
    """The metaclass of an enumeration's mirror."""

    def __iter__(cls) -> Any:
        return send_request(cls, "call_special", "__iter__", None, (), ())

    def __len__(cls) -> Any:
        return send_request(cls, "call_special", "__len__", None, (), ())

    def __getitem__(cls, name: str) -> Any:
        return send_request(cls, "call_special", "__getitem__", None, (name,), ())

    def __bool__(cls) -> bool:
        return True


MIRROR_TYPES = {Mirror, EnumMirror}


class Withheld:
    """Stands for an object that the peer did not send. It can only be passed on."""

    def __init__(self, type_name: str) -> None:
        self._type_name = type_name

    def __repr__(self) -> str:
        return f"<{self._type_name}, which stays in the test process>"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"The tests do not share their {self._type_name} object, so `{name}` cannot be used.")
