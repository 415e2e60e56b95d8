"""The mutable values of which both processes have a copy."""

import sys
from collections.abc import Iterator
from itertools import count
from typing import Any

from grader.sandbox.suite.bridge.mutable_types import MutableType, State
from grader.sandbox.suite.bridge.wire import MAX_SHARED_VALUES, BridgeError

_TABLE_REFERENCE_COUNT = 2  # `SharedValue.value`, and the argument of `sys.getrefcount`.


class SharedValue:
    __slots__ = ("mutable_type", "snapshot", "value")

    def __init__(self, value: Any, mutable_type: MutableType) -> None:
        self.value = value
        self.mutable_type = mutable_type
        self.snapshot: Any = None  # Of the state that the peer has.


class SharedValueTable:
    """A value leaves both tables once either process no longer refers to it. Until then, changes are copied."""

    def __init__(self, first_id: int) -> None:
        """`first_id` is 0 in one process and 1 in the other, so that their ids never collide."""
        self.entries: dict[int, SharedValue] = {}
        self.ids_by_identity: dict[int, int] = {}
        self._unused_ids = count(first_id, 2)

    def __contains__(self, value: object) -> bool:
        return id(value) in self.ids_by_identity

    def __iter__(self) -> Iterator[Any]:
        return (entry.value for entry in self.entries.values())

    def __len__(self) -> int:
        return len(self.entries)

    def add_value(self, value: Any, mutable_type: MutableType, shared_id: int | None = None) -> int:
        if len(self.entries) >= MAX_SHARED_VALUES:
            raise BridgeError(f"shared more than {MAX_SHARED_VALUES:,} mutable values with the tests")
        if shared_id is None:
            shared_id = next(self._unused_ids)
        self.entries[shared_id] = SharedValue(value, mutable_type)
        self.ids_by_identity[id(value)] = shared_id
        return shared_id

    def remove_value(self, shared_id: int) -> None:
        if entry := self.entries.pop(shared_id, None):
            self.ids_by_identity.pop(id(entry.value), None)

    def find_changes(self, shared_ids: list[int]) -> Iterator[tuple[int, State]]:
        """Yields the id and the new state of each of `shared_ids` that has changed since its snapshot."""
        for shared_id in shared_ids:
            entry = self.entries[shared_id]
            if not entry.mutable_type.is_unchanged(entry.value, entry.snapshot):
                state = entry.mutable_type.get_state(entry.value)
                entry.snapshot = entry.mutable_type.take_snapshot(entry.value, state)
                yield shared_id, state

    def release_unused_values(self) -> list[int]:
        """Removes the values to which only this table refers, and returns their ids.

        A container precedes its items in the table, so one pass also releases the items.
        """
        released_ids = []
        for shared_id in list(self.entries):
            entry = self.entries[shared_id]
            if sys.getrefcount(entry.value) <= _TABLE_REFERENCE_COUNT and not entry.mutable_type.is_aliased(
                entry.value
            ):
                self.remove_value(shared_id)
                released_ids.append(shared_id)
        return released_ids
