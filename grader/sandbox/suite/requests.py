"""The bodies of the frames that start the two processes of a test run, and the events of the test process."""

from typing import Any, NamedTuple

# Each event is a document of `bridge.wire`: a list of its name and its fields.
COMPILED = "compiled"  # The paths of the suite's Python files. The blobs are their marshalled code.
COLLECTED = "collected"  # The fields of each `CollectedTest`, and a `TestReport` for each collection error.
TEST_STARTED = "started"  # The node id.
TEST_ENDED = "ended"  # The fields of a `TestReport`. The blobs are the results of its `calls`.
SCRIPTS = "scripts"  # Only for the reference: a node id, and what `ScriptRecorder` built from that test.
POSITION = "position"  # The reply to DESCRIBE_POSITION: the fields of a `TestReport` for the running test.
ABORTED = "aborted"  # Why the bridge cannot continue.
UNAVAILABLE = "unavailable"  # The name of a module that a failed test needed, and that a sealed sandbox cannot load.
FINISHED = "finished"  # `Permissions.uses` if the solution is the reference, then the read paths and the probed paths.


class RunTestsRequest(NamedTuple):
    """The body of a RUN_TESTS frame. Its items are plain, because `marshal` rejects named tuples."""

    files: dict[str, bytes]
    support_files: dict[str, bytes]
    placeholder_paths: tuple[str, ...]  # See `TestSuite`, for this and the next.
    withheld_digests: tuple[str, ...]
    compiled_files: dict[str, bytes]  # From a COMPILED event, or empty.
    targets: tuple[str, ...]
    node_ids: list[str]
    module: str
    seed: int
    defines: tuple[str, ...]
    packages: tuple[str, ...]
    data_directory: str
    global_names: dict[str, list[tuple[Any, ...]]]  # See `Permissions`.
    uses: list[str] | None  # None if the solution is the reference.
    describes_failures: bool  # See `Program`.


class TestReport(NamedTuple):
    node_id: str
    status: Any  # "passed", "failed", "skipped" or, in a POSITION event, "stopped".
    message: str = ""
    path: str = ""
    line: int = 0
    statement: str = ""
    error_message_number: int = 0  # Of the solution's message that carried the failure's exception, counted from 1.
    last_call: str = ""
    calls: tuple[str, ...] = ()  # The first few requests that returned data.
    uses_solution_operators: bool = False
    missed_path: str = ""  # See `TestOutcome`, for this and the next.
    refused_attribute: str = ""
