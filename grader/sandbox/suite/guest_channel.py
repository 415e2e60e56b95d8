"""Connects an `Endpoint` to the frames of a sandboxed process."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from grader.sandbox import frames
from grader.sandbox.guest.seeding import SEEDER
from grader.sandbox.suite.bridge.endpoint import Endpoint
from grader.sandbox.suite.bridge.policy import Policy
from grader.sandbox.suite.bridge.value_types import MUTABLE_TYPES
from grader.sandbox.suite.memory_files import MemoryFiles

if TYPE_CHECKING:
    from grader.sandbox.guest.runner import GuestRunner

_WRITTEN_FILES_ID = -1


def create_endpoint(
    runner: GuestRunner,
    policy: Policy,
    files: MemoryFiles,
    seed: int,
    report_abort: Callable[[BaseException], object],
    report_position: Callable[[], object] = lambda: None,
) -> Endpoint:
    """Returns an endpoint that shares the written `files`, once the random generators have been seeded.

    `report_position` answers a DESCRIBE_POSITION frame, which only the test process receives.
    """

    def receive_message() -> bytes:
        while header := runner.read(frames.HEADER.size):
            kind, length = frames.HEADER.unpack(header)
            body = runner.read(length)
            if kind == frames.MESSAGE:
                return body
            if kind == frames.DESCRIBE_POSITION:
                report_position()
            else:  # It is START_TEST.
                runner.console.reset_output_limit()
                runner.loop_monitor.start_case()
        raise SystemExit

    def abort(error: BaseException) -> NoReturn:
        report_abort(error)
        while True:
            receive_message()  # grader now ends this process.

    SEEDER.seed_all_sources(seed)
    endpoint = Endpoint(
        policy, lambda data: runner.send(frames.pack_frame(frames.MESSAGE, data)), receive_message, abort
    )
    dict_type = MUTABLE_TYPES["builtins.dict"]
    endpoint.shared_values.add_value(files.written_files, dict_type, _WRITTEN_FILES_ID)
    endpoint.shared_values.entries[_WRITTEN_FILES_ID].snapshot = dict_type.take_snapshot(files.written_files)
    return endpoint
