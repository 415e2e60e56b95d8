"""Converts this process's objects to the nodes of a message."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from itertools import count
from typing import Any

from grader.sandbox.suite.bridge import proxies, wire
from grader.sandbox.suite.bridge.immutable_types import get_type_name
from grader.sandbox.suite.bridge.mirrors import describe_class
from grader.sandbox.suite.bridge.mutable_types import VIEW_SUFFIX
from grader.sandbox.suite.bridge.names import find_importable_name
from grader.sandbox.suite.bridge.policy import Policy
from grader.sandbox.suite.bridge.shared_values import SharedValueTable
from grader.sandbox.suite.bridge.value_types import (
    IMMUTABLE_TYPES,
    MUTABLE_BASES,
    MUTABLE_TYPES,
    find_data_base,
    find_value_type_name,
    get_base_data,
)
from grader.sandbox.suite.bridge.wire import BridgeError, Node

_MAX_JSON_INTEGER = 2**2000
_JSON_TYPES = {type(None), bool, float, str}
_INTEGER_TYPES = {int, bool}


class Encoder:
    def __init__(self, policy: Policy, shared_values: SharedValueTable) -> None:
        self.exported_objects: dict[int, Any] = {}  # By handle id.
        self.blobs: list[bytes] = []  # Of the next message.
        self._policy = policy
        self._shared_values = shared_values
        self._handle_ids: dict[int, int] = {}  # By `id()`.
        self._unused_handle_ids = count()
        self._encoders: dict[type, Callable[[Any], Node]] = {
            **dict.fromkeys(_JSON_TYPES, lambda value: value),
            int: self._encode_integer,
            tuple: lambda items: [wire.TUPLE, self.encode_items(items)],
            bytes: self._encode_bytes,
        }

    def encode(self, value: Any) -> Node:
        cls = type(value)
        if cls not in self._encoders:
            self._encoders[cls] = self._select_encoder(cls)
        return self._encoders[cls](value)

    def encode_items(self, items: Sequence[Any]) -> list[Node]:
        types = set(map(type, items))
        if types <= _JSON_TYPES or (types <= _INTEGER_TYPES and max(map(abs, items)) < _MAX_JSON_INTEGER):
            return list(items)
        return list(map(self.encode, items))

    def release_handle(self, handle_id: int) -> None:
        if not isinstance(self.exported_objects[handle_id], type):
            del self._handle_ids[id(self.exported_objects.pop(handle_id))]

    def _select_encoder(self, cls: type) -> Callable[[Any], Node]:
        if proxies.is_mirror(cls):
            return lambda proxy: [wire.RETURNED, proxies.get_local_namespace(proxy)[proxies.HANDLE_ID]]
        if issubclass(cls, type):
            return self._encode_class
        type_name = find_value_type_name(cls)
        if type_name is None:
            return self._encode_object
        return partial(self._encode_immutable if type_name in IMMUTABLE_TYPES else self._encode_mutable, type_name)

    def _encode_integer(self, number: int) -> Node:
        return number if abs(number) < _MAX_JSON_INTEGER else self._encode_immutable("builtins.int", number)

    def _encode_bytes(self, content: bytes) -> Node:
        self.blobs.append(content)
        return [wire.BYTES, len(self.blobs) - 1]

    def _encode_immutable(self, type_name: str, value: Any) -> Node:
        return [wire.IMMUTABLE, type_name, self.encode_items(IMMUTABLE_TYPES[type_name].split(value))]

    def _encode_mutable(self, type_name: str, value: Any, *, is_subclass: bool = False) -> Node:
        table = self._shared_values
        if (shared_id := table.ids_by_identity.get(id(value))) is not None:
            return [wire.SHARED, shared_id]
        mutable_type = MUTABLE_TYPES[type_name]
        try:
            state, creation_parts = mutable_type.get_state(value), mutable_type.get_creation_parts(value)
        except RuntimeError, TypeError:  # Such as a sparse tensor.
            return self._encode_handle(value)
        if view_parts := mutable_type.locate_view(value, table):
            type_name, creation_parts = type_name + VIEW_SUFFIX, view_parts
            mutable_type = MUTABLE_TYPES[type_name]
        if type(value) is AssertionError and not self._policy.trusts_peer:
            creation_parts = AssertionError, (), None  # Its message quotes the expected value.
        shared_id = table.add_value(value, mutable_type)
        table.entries[shared_id].snapshot = mutable_type.take_snapshot(value, state)
        handle = self._encode_handle(value) if is_subclass else None
        creation_nodes = self.encode_items(creation_parts)
        return [wire.NEW_SHARED, shared_id, type_name, handle, creation_nodes, self.encode_items(state)]

    def _encode_object(self, value: Any) -> Node:
        """Encodes an object whose class is not one of the value types."""
        policy, cls = self._policy, type(value)
        if not policy.trusts_peer and (name := self._find_shared_name(value)):
            return [wire.NAMED, *name]
        if policy.is_withheld(value):
            return [wire.WITHHELD, cls.__name__]
        data_base = find_data_base(cls)
        if data_base in MUTABLE_BASES:
            return self._encode_mutable(get_type_name(data_base), value, is_subclass=True)
        handle = self._encode_handle(value)
        data_node = self.encode(get_base_data(value, data_base)) if data_base else None
        return [*handle, data_node, value.name if issubclass(cls, Enum) else None]

    def _find_shared_name(self, value: Any) -> tuple[str, str] | None:
        name = find_importable_name(value)
        return name if name and not self._policy.is_private_module(name[0]) else None

    def _encode_handle(self, value: Any) -> list[Node]:
        class_node = self._encode_class(type(value))
        return [wire.HANDLE, self._export_object(value), class_node]

    def _encode_class(self, cls: type) -> Node:
        if proxies.is_mirror(cls):
            return [wire.RETURNED, proxies.get_mirror_info(cls).handle_id]
        if id(cls) in self._handle_ids:
            return [wire.CLASS, self._handle_ids[id(cls)]]
        description = describe_class(cls, self._policy.is_private_module)
        base_nodes = list(map(self._encode_class, description.bases))
        return [wire.CLASS, self._export_object(cls), *description._replace(bases=base_nodes)]

    def _export_object(self, value: object) -> int:
        if id(value) not in self._handle_ids:
            if len(self.exported_objects) >= wire.MAX_HANDLES:
                raise BridgeError(f"shared more than {wire.MAX_HANDLES:,} objects with the tests")
            self._handle_ids[id(value)] = handle_id = next(self._unused_handle_ids)
            self.exported_objects[handle_id] = value
        return self._handle_ids[id(value)]
