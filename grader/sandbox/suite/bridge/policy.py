"""The decisions in which the two ends of the bridge differ. These defaults trust the peer."""

import importlib
from collections.abc import Callable, Iterable
from typing import Any

from grader.sandbox.suite.bridge.names import get_loaded_object
from grader.sandbox.suite.bridge.operations import OPERATIONS


class Policy:
    trusts_peer = True

    def is_private_module(self, module_name: str) -> bool:
        """Whether the peer cannot import `module_name`, so that its classes must be described in full."""
        raise NotImplementedError

    def is_withheld(self, value: object) -> bool:
        """Whether `value`, which does not cross by value, must not cross as a handle either."""
        return False

    def resolve_class(self, module_name: str, qualified_name: str) -> type | None:
        """Returns this process's own version of a class that the peer named, or None to describe it by proxy."""
        cls = self.import_object(module_name, qualified_name)
        return cls if isinstance(cls, type) else None

    def may_receive_class(self, cls: type) -> bool:
        """Whether the peer can hand over `cls`, a result of `resolve_class`, as a value. If not, it is a mirror."""
        return True

    def import_object(self, module_name: str, qualified_name: str) -> Any:
        try:
            importlib.import_module(module_name)
        except ImportError:
            return None
        return get_loaded_object(module_name, qualified_name)

    def may_forward_operator(self, group: str) -> bool:
        """Whether the calling code may pass its operand to the peer's operator of `group`."""
        return True

    def may_forward_method(self, name: str) -> bool:
        """Whether the calling code may pass arguments to the peer's attribute `name`."""
        return True

    def may_set_generator(self, name: str) -> bool:
        """Whether the state of the global random generator `name` follows the peer's."""
        return True

    def execute_request(self, operation: str, *arguments: Any) -> Any:
        return OPERATIONS[operation](*arguments)

    def send_request(self, send: Callable[..., Any], operation: str, *arguments: Any) -> Any:
        """Returns the result of `send(operation, *arguments)`. Every request of a proxy passes through here."""
        return send(operation, *arguments)

    def handle_error(self, error: BaseException) -> None:
        """Is called before `error` is sent to the peer as a request's result. It may raise it instead."""

    def collect_context(self) -> Iterable[tuple[str, Any]]:
        """Returns the named values that accompany the next message, for the peer's `apply_context`."""
        return ()

    def validate_context(self, name: str, value: Any) -> None:
        """Raises ValueError if `apply_context` would not understand `name` and `value`."""

    def apply_context(self, name: str, value: Any) -> None:
        raise NotImplementedError
