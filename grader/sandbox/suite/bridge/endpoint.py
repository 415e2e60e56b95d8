"""One end of the bridge. It sends requests, and serves the peer's requests while it waits for a reply."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from grader.sandbox.suite.bridge import wire
from grader.sandbox.suite.bridge.ambient_state import AmbientState
from grader.sandbox.suite.bridge.decoder import Decoder
from grader.sandbox.suite.bridge.encoder import Encoder
from grader.sandbox.suite.bridge.policy import Policy
from grader.sandbox.suite.bridge.proxies import MESSAGE_NUMBER, get_local_namespace
from grader.sandbox.suite.bridge.shared_values import SharedValueTable
from grader.sandbox.suite.bridge.wire import BridgeError, Message, Node

_AMBIENT = "ambient"
# The bridge's own stack frames must not count towards the recursion limit of the code that uses it.
_FRAMES_PER_CALL = 12
_FRAMES_FOR_NESTED_VALUES = 6000


class Endpoint:
    def __init__(
        self,
        policy: Policy,
        send: Callable[[bytes], object],
        receive: Callable[[], bytes],
        abort: Callable[[BaseException], NoReturn],
    ) -> None:
        """`abort` is called when the bridge cannot continue, so that no `except` clause can hide that."""
        self.policy = policy
        self.shared_values = SharedValueTable(first_id=int(policy.trusts_peer))
        self.encoder = Encoder(policy, self.shared_values)
        self.decoder = Decoder(self)
        self.received_count = 0  # Of messages.
        self._send = send
        self._receive = receive
        self._abort = abort
        self._ambient_state = AmbientState()
        self._call_depth = 0
        # Decoding a set or a dict can send requests. Shared values are then incomplete, so they are not synchronized.
        self._decoding_depth = 0
        self._pending_releases: list[Message] = []

    def request(self, operation: str, *arguments: Any) -> Any:
        """Returns the result of `operation` in the peer, or raises its exception."""
        return self.policy.send_request(self._exchange_messages, operation, *arguments)

    def serve_requests(self) -> NoReturn:
        while True:
            _, request = self._receive_message()
            self._serve_request(request)

    def _exchange_messages(self, *request: Any) -> Any:
        if self._call_depth >= wire.MAX_CALL_DEPTH:
            raise RecursionError(f"more than {wire.MAX_CALL_DEPTH} nested calls between the solution and the tests")
        self._call_depth += 1
        _change_recursion_limit(_FRAMES_PER_CALL)
        try:
            self._send_message(wire.REQUEST, [request])
            while True:
                kind, payload = self._receive_message()
                if kind == wire.RETURN:
                    return payload.pop()
                if kind == wire.RAISE:
                    get_local_namespace(payload[0])[MESSAGE_NUMBER] = self.received_count
                    raise payload.pop()
                self._serve_request(payload)
        finally:
            self._call_depth -= 1
            _change_recursion_limit(-_FRAMES_PER_CALL)

    def _serve_request(self, request: list[Any]) -> None:
        """Payloads are passed in a list and popped, since a reference from here would keep their values shared."""
        try:
            kind, payload = wire.RETURN, [self.policy.execute_request(*request.pop())]
        except BaseException as error:
            self.policy.handle_error(error)
            error.__traceback__ = error.__context__ = None
            kind, payload = wire.RAISE, [error]
        self._send_message(kind, payload)

    def _send_message(self, kind: int, payload: list[Any]) -> None:
        _change_recursion_limit(_FRAMES_FOR_NESTED_VALUES)
        try:
            data = self._pack_message(kind, payload)
            if len(data) > wire.MAX_MESSAGE_BYTES:
                raise BridgeError(f"exchanged more than {wire.MAX_MESSAGE_BYTES >> 20} MB with the tests in one call")
        except RecursionError:
            self._abort(BridgeError("exchanged a value with the tests that is nested too deeply"))
        except BaseException as error:
            self._abort(error)
        self._send(data)
        _change_recursion_limit(-_FRAMES_FOR_NESTED_VALUES)

    def _pack_message(self, kind: int, payload: list[Any]) -> bytes:
        encoder, table = self.encoder, self.shared_values
        earlier_ids = list(table.entries)
        message = Message(kind, encoder.encode(payload.pop()), [], [], [], [])
        if not self._decoding_depth:
            context = [*((_AMBIENT, change) for change in self._ambient_state.find_changes())]
            message.context.extend(encoder.encode_items([*context, *self.policy.collect_context()]))
            message.updates.extend(
                [shared_id, encoder.encode_items(state)] for shared_id, state in table.find_changes(earlier_ids)
            )
            message.released_values.extend(table.release_unused_values())
            released_handle_ids, self.decoder.released_handle_ids = self.decoder.released_handle_ids, {}
            message.released_handles.extend(released_handle_ids)
        blobs, encoder.blobs = encoder.blobs, []
        return wire.pack_document(message, blobs)

    def _receive_message(self) -> tuple[int, list[Any]]:
        data = self._receive()
        self.received_count += 1
        outer_blobs = self.decoder.blobs
        self._decoding_depth += 1
        _change_recursion_limit(_FRAMES_FOR_NESTED_VALUES)
        try:
            kind, payload, context = self._unpack_message(data)
        except MemoryError as error:
            self._abort(error)
        except Exception as error:
            self._abort(BridgeError(f"exchanged a value with the tests that cannot be copied ({error!r})"))
        finally:
            _change_recursion_limit(-_FRAMES_FOR_NESTED_VALUES)
            self._decoding_depth -= 1
            self.decoder.blobs = outer_blobs
        for name, value in context:  # It may raise, as a warning does under the filter "error".
            self.policy.apply_context(name, value)
        return kind, [payload]

    def _unpack_message(self, data: bytes) -> tuple[int, Any, list[Node]]:
        decoder = self.decoder
        document, decoder.blobs = wire.unpack_document(data)
        message = Message(*document)
        payload = decoder.decode(message.payload)
        is_exception = issubclass(type(payload), BaseException)
        if message.kind not in (wire.REQUEST, wire.RETURN) and not (message.kind == wire.RAISE and is_exception):
            raise ValueError("the message's kind is invalid")
        context = []
        for name, value in decoder.decode_items(message.context):
            if name == _AMBIENT:
                variable_name, variable_value = value
                self._ambient_state.apply_change(variable_name, variable_value, self.policy.may_set_generator)
            else:
                self.policy.validate_context(name, value)
                context.append((name, value))
        for shared_id, state in message.updates:
            decoder.apply_update(shared_id, state)
        self._pending_releases.append(message)
        if self._decoding_depth == 1:
            self._apply_releases()
        return message.kind, payload, context

    def _apply_releases(self) -> None:
        messages, self._pending_releases = self._pending_releases, []
        for message in messages:
            for shared_id in message.released_values:
                self.shared_values.remove_value(shared_id)
            for handle_id in message.released_handles:
                self.encoder.release_handle(handle_id)


def _change_recursion_limit(frame_count: int) -> None:
    try:
        sys.setrecursionlimit(sys.getrecursionlimit() + frame_count)
    except RecursionError, ValueError, OverflowError:  # The solution or a test set an extreme limit.
        return
