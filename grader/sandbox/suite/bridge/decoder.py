"""Converts the nodes of a message to objects. In the test process the nodes are untrusted.

An invalid node raises some subclass of Exception.
"""

import weakref
from collections.abc import Callable
from enum import EnumType
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from grader.sandbox.suite.bridge import proxies, wire
from grader.sandbox.suite.bridge.mirrors import ClassDescription, create_mirror
from grader.sandbox.suite.bridge.mutable_types import Container
from grader.sandbox.suite.bridge.value_types import IMMUTABLE_TYPES, MUTABLE_BASES, MUTABLE_TYPES, is_builtin_exception
from grader.sandbox.suite.bridge.wire import Node

if TYPE_CHECKING:
    from grader.sandbox.suite.bridge.endpoint import Endpoint


class _PeerClass(NamedTuple):
    description: ClassDescription  # Its `bases` are handle ids.
    local_class: type | None  # This process's own version of it.


class Decoder:
    def __init__(self, endpoint: Endpoint) -> None:
        self.blobs: list[bytes] = []  # Of the message that is being decoded.
        self.released_handle_ids: dict[int, None] = {}  # Those whose proxies no longer exist, in order.
        self._endpoint = endpoint
        self._proxies: dict[int, Callable[[], Any]] = {}  # Weak references, by handle id.
        self._classes: dict[int, _PeerClass] = {}
        self._mirrors: dict[int, type] = {}
        self._decoders: dict[str, Callable[..., Any]] = {
            wire.TUPLE: lambda nodes: tuple(self.decode_items(nodes)),
            wire.BYTES: lambda index: self.blobs[index],
            wire.IMMUTABLE: self._decode_immutable,
            wire.NEW_SHARED: self._decode_new_shared_value,
            wire.SHARED: lambda shared_id: endpoint.shared_values.entries[shared_id].value,
            wire.HANDLE: self._decode_handle,
            wire.RETURNED: lambda handle_id: endpoint.encoder.exported_objects[handle_id],
            wire.CLASS: self._decode_class,
        }
        if endpoint.policy.trusts_peer:
            self._decoders |= {wire.NAMED: self._decode_named_object, wire.WITHHELD: proxies.Withheld}

    def decode(self, node: Node) -> Any:
        return self._decoders[node[0]](*node[1:]) if type(node) is list else node

    def decode_items(self, nodes: list[Node]) -> list[Any]:
        return list(map(self.decode, nodes)) if list in map(type, nodes) else list(nodes)

    def apply_update(self, shared_id: int, state_nodes: list[Node]) -> None:
        entry = self._endpoint.shared_values.entries[shared_id]
        entry.mutable_type.set_state(entry.value, self.decode_items(state_nodes))
        entry.snapshot = entry.mutable_type.take_snapshot(entry.value)

    def _decode_immutable(self, type_name: str, nodes: list[Node]) -> Any:
        return IMMUTABLE_TYPES[type_name].build(*self.decode_items(nodes))

    def _decode_named_object(self, module_name: str, qualified_name: str) -> Any:
        value = self._endpoint.policy.import_object(module_name, qualified_name)
        return proxies.Withheld(f"{module_name}.{qualified_name}") if value is None else value

    def _decode_new_shared_value(
        self, shared_id: int, type_name: str, handle: Node, creation_nodes: list[Node], state_nodes: list[Node]
    ) -> Any:
        table, mutable_type = self._endpoint.shared_values, MUTABLE_TYPES[type_name]
        if type(shared_id) is not int or shared_id in table.entries:
            raise ValueError(f"the shared id {shared_id} is not new")
        if not isinstance(mutable_type, Container):
            creation_parts = self.decode_items(creation_nodes)
            value = mutable_type.create(self.decode_items(state_nodes), *creation_parts)
            table.add_value(value, mutable_type, shared_id)
            table.entries[shared_id].snapshot = mutable_type.take_snapshot(value)
            return value
        value = self._decode_handle(*handle[1:]) if handle else mutable_type.base()
        table.add_value(value, mutable_type, shared_id)
        mutable_type.initialize(value, *self.decode_items(creation_nodes))
        self.apply_update(shared_id, state_nodes)
        return value

    def _decode_handle(self, handle_id: int, class_node: Node, data_node: Node = None, member_name: Any = None) -> Any:
        class_id = self._register_class(*class_node[1:])
        data = self.decode(data_node)
        local_class = self._classes[class_id].local_class
        if isinstance(local_class, EnumType) and member_name in local_class.__members__:
            return local_class[member_name]
        mirror = self._get_mirror(class_id)
        if handle_id in self._proxies and (proxy := self._proxies[handle_id]()) is not None:
            return proxy
        if type(handle_id) is not int or len(self._proxies) >= wire.MAX_HANDLES:
            raise ValueError(f"the handle id {handle_id} is invalid")
        data_base = proxies.get_mirror_info(mirror).data_base
        if data_base is BaseException:
            builtin_class: Any = next(base for base in mirror.__mro__ if is_builtin_exception(base))
            arguments, cause = data
            proxy = builtin_class.__new__(mirror, *arguments)
            vars(BaseException)["args"].__set__(proxy, arguments)
            if cause is not None:
                vars(BaseException)["__cause__"].__set__(proxy, cause)
        elif data_base is None or data_base in MUTABLE_BASES:
            proxy = (data_base or object).__new__(mirror)
        else:
            proxy = data_base.__new__(mirror, data)
        proxies.get_local_namespace(proxy)[proxies.HANDLE_ID] = handle_id
        self.released_handle_ids.pop(handle_id, None)
        if type(proxy).__weakrefoffset__:
            self._proxies[handle_id] = weakref.ref(proxy, partial(self._release_proxy, handle_id))
        else:
            self._proxies[handle_id] = lambda: proxy
        return proxy

    def _release_proxy(self, handle_id: int, _: object) -> None:
        del self._proxies[handle_id]
        self.released_handle_ids[handle_id] = None

    def _decode_class(self, *fields: Any) -> type:
        handle_id = self._register_class(*fields)
        local_class = self._classes[handle_id].local_class
        if local_class is not None and self._endpoint.policy.may_receive_class(local_class):
            return local_class
        return self._get_mirror(handle_id)

    def _register_class(self, handle_id: int, *fields: Any) -> int:
        """Stores the class that the `fields` of a class node describe, if there are any, and returns `handle_id`."""
        if fields:
            if handle_id in self._classes or len(self._classes) >= wire.MAX_HANDLES:
                raise ValueError(f"the class id {handle_id} is not new")
            description = ClassDescription(*fields)
            base_ids = [self._register_class(*node[1:]) for node in description.bases if node[0] == wire.CLASS]
            local_class = None
            if description.is_importable:
                local_class = self._endpoint.policy.resolve_class(description.module, description.qualified_name)
            self._classes[handle_id] = _PeerClass(description._replace(bases=base_ids), local_class)
        return handle_id

    def _get_mirror(self, handle_id: int) -> type:
        if handle_id not in self._mirrors:
            description, local_class = self._classes[handle_id]
            description = description._replace(bases=list(map(self._get_mirror, description.bases)))
            self._mirrors[handle_id] = create_mirror(self._endpoint, handle_id, description, local_class)
        return self._mirrors[handle_id]
