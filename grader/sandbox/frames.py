"""The wire format between grader and a sandboxed process. Each frame has a kind, a length and a body."""

import marshal
import struct
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

HEADER = struct.Struct("<cI")  # The kind, and the length of the body.

# Requests, sent to the guest. Their bodies use `marshal`, which is fast but is safe only in this direction.
LOAD = b"L"
CALL = b"C"
DIGEST_VARIABLES = b"H"  # As CALL, but the reply describes the local variables. See guest/variable_digests.py.
# These two are valid only after a load request that has `candidate_cases`.
LIST_EDITS = b"D"
RUN_CANDIDATE = b"R"
# These are for a test suite. The first two need a loaded solution, and the third goes to the test process.
DESCRIBE_GLOBALS = b"G"
SERVE_TESTS = b"S"  # It gets no reply. From then on the solution's process reads only START_TEST and MESSAGE.
RUN_TESTS = b"U"
START_TEST = b"A"
DESCRIBE_POSITION = b"Q"  # To a test process that is waiting for a MESSAGE from a solution that has been stopped.

MESSAGE = b"M"  # A message of `suite.bridge`, which grader relays between the two processes without parsing it.

# Replies, sent by the guest. Each request gets any number of the other kinds, and then one VALUE or ERROR.
OUTPUT = b"O"
STATEMENT = b"P"  # The LOCATION of the top-level statement that is about to run.
SKIP = b"K"  # A LOCATION, then the reason why the statement there was skipped.
PARTIAL_TRACE = b"T"  # What a script recorded before it raised, encoded by `models.codec`.
LOOP = b"W"  # "file:line:function" of a long-running loop, or "-" once there is none.
INTERPRETER_TIME = b"I"  # One byte: further milliseconds spent on quick Python steps. Only wasm/python.js sends it.
STEP_COUNT = b"N"  # The COUNT of steps that a candidate took.
RAISED = b"X"  # As ERROR, for the exception that the next MESSAGE carries to the tests.
TEST_EVENT = b"J"  # From the test process: the name and the fields of an event.
VALUE = b"V"  # VALUE_PREFIX, then the return value or the script's trace, encoded by `models.codec`.
ERROR = b"E"  # NUL-separated text: the exception's name, its message, then "file:line:function" for each stack frame.

LOCATION = struct.Struct("<II")  # An index into `LoadRequest.files`, and a line number.
COUNT = struct.Struct("<Q")
VALUE_PREFIX = struct.Struct("<QQ")  # A bit mask of the modified arguments, and the step count.

SCRIPT_FILE = -1  # The file index of a case's script.
UNSEEDED = -1  # The seed of a call that must not seed the random generators.
# The functions that a compiled script calls at its capture points.
SHOW = "_grader_show"
SHOW_EACH = "_grader_show_each"

MAX_OUTPUT_BYTES = 2000
MAX_ERROR_BYTES = 8000
MAX_SKIPS = 200
MAX_EDITS_BYTES = 2**22

FAILED_IMPORT_NOTE = "So the tests cannot import this file."  # Ends the reason in a SKIP frame.

# Sent as the exception's name, for errors that have no built-in exception.
NO_FUNCTION = "NoFunction"
NO_VALUE = "NoValue"  # A required variable is missing, or is still the placeholder `...`.
BAD_SIGNATURE = "BadSignature"
FORBIDDEN = "Forbidden"
SHOWS_TOO_MUCH = "ShowsTooMuch"
OUT_OF_STEPS = "OutOfSteps"
ENDLESS_LOOP = "EndlessLoop"  # The name of the guest's exception class.

_MARSHAL_VERSION = 2  # This version has no object references, so arguments never alias each other.
_MUTABLE_TYPES = {list, dict, set}


class LoadRequest(NamedTuple):
    """The body of a LOAD frame. Its items are plain tuples, because `marshal` rejects named tuples."""

    # (path, code, first line of each cell) for the solution, its local modules, and then the instructor's modules.
    files: list[tuple[str, str | bytes, tuple[int, ...]]]
    learner_file_count: int  # How many of `files` are the learner's.
    defines: tuple[str, ...]
    packages: list[str]
    max_result_bytes: int
    forbid: tuple[str, ...] = ()
    # (file index, line, reason) for the statement at which each earlier attempt to load failed.
    skipped_statements: tuple[tuple[int, int, str], ...] = ()
    data_directory: str = ""  # The directory that contains the instructor's data files.
    data_files: tuple[tuple[str, bytes], ...] = ()  # The files themselves, for a process with a private file system.
    candidate_cases: tuple[bytes, ...] = ()  # From `pack_call`. If there are any, the load is for a repair search.
    variables: tuple[str, ...] = ()  # Those of `defines` that may have any value, and not only a callable one.
    reverses_sets: bool = False  # See guest/reversed_sets.py.
    reverses_integer_sets: bool = False  # With `reverses_sets`, also those of small integers.
    cell_seed: int | dict[str, int] | None = None  # See `GradingConfig`.
    checkpoint: dict[str, str] | None = None  # See `GradingConfig`.
    checkpoint_lines: tuple[int, ...] = ()  # From `Source.get_test_lines`, if `checkpoint` has a name.
    module_name: str = ""  # See `Program`.
    # The files that tests import as plain Python would: an error at the top level fails the import.
    strict_file_indices: tuple[int, ...] = ()
    edits_package: bool = False  # With `candidate_cases`: the first file is any module of the package `module_name`.


def pack_frame(kind: bytes, body: bytes) -> bytes:
    return HEADER.pack(kind, len(body)) + body


def pack_load(request: LoadRequest) -> bytes:
    return pack_frame(LOAD, marshal.dumps(tuple(request), _MARSHAL_VERSION))


def pack_call(
    args: Sequence[Any],
    *,
    argument_types: Sequence[Any] = (),
    script: str = "",
    names: Sequence[str] = (),
    seed: int = 0,
    count_steps: bool = False,
    exact: bool = False,
) -> bytes:
    """Return a CALL frame that calls the program's first definition with `args`.

    If `script` is given, the guest runs it instead, with `args` bound to `names`. An argument of type `bytes` is a
    value encoded by `models.codec`. `argument_types` gives the conversion, if any, that the guest applies to each.
    """
    depths = list(map(get_mutable_depth, args))
    conversions = list(argument_types) if any(argument_types) else None
    body = (list(args), depths, conversions, script, list(names), seed, count_steps, exact)
    return pack_frame(CALL, marshal.dumps(body, _MARSHAL_VERSION))


def pack_digest_request(call: bytes) -> bytes:
    """Return a DIGEST_VARIABLES frame for the case in `call`, which is a CALL frame."""
    return pack_frame(DIGEST_VARIABLES, call[HEADER.size :])


def pack_candidate_run(
    edits: list[tuple[int, int, str]], case_index: int, max_steps: int, *, trace_lines: bool = False
) -> bytes:
    """Return a RUN_CANDIDATE frame that runs the solution, with `edits` applied, on `candidate_cases[case_index]`.

    With `trace_lines`, the reply lists the executed lines instead of the result.
    """
    return pack_frame(RUN_CANDIDATE, marshal.dumps((edits, case_index, max_steps, trace_lines), _MARSHAL_VERSION))


def get_mutable_depth(value: object) -> int:
    """Return the nesting depth of lists, dicts and sets in `value`, which is 0 for a value of any other type."""
    if type(value) not in _MUTABLE_TYPES:
        return 0
    depth = 1
    level = _get_elements(value)
    while not _MUTABLE_TYPES.isdisjoint(map(type, level)):
        level = [*_get_elements(element) for element in level if type(element) in _MUTABLE_TYPES]
        depth += 1
    return depth


def _get_elements(container: Any) -> Collection[object]:
    """Return the values of a dict, or the list or set `container` itself."""
    elements: Collection[object] = container.values() if type(container) is dict else container
    return elements
