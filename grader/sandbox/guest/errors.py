"""The guest's own exceptions, and the encoding of any exception as the body of an ERROR frame."""

from collections.abc import Mapping
from types import CodeType

from grader.sandbox import frames

# From torch when an allocation fails, and from Python and NumPy for a size that exceeds WebAssembly's 32 bits.
_ALLOCATION_FAILURE_MESSAGES = (
    "can't allocate memory",
    "array is too big",
    "Maximum allowed",
    "cannot fit 'int' into an index-sized",
)
_MAX_NAME_CHARACTERS = 60
_MAX_MESSAGE_CHARACTERS = 500
_MAX_INNER_FRAMES = 5


class UnusableSolutionError(BaseException):
    """A failure for which Python has no exception, such as a missing function or a forbidden name.

    Its arguments are an error name from `frames`, a message, and any number of results of `format_location`.
    """


class EndlessLoop(BaseException):
    """Stops a loop that is proved never to end. The class name is `frames.ENDLESS_LOOP`, which results store."""


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, ValueError | OverflowError | RuntimeError) and error.args and isinstance(error.args[0], str):
        return any(message in error.args[0] for message in _ALLOCATION_FAILURE_MESSAGES)
    return isinstance(error, MemoryError)


def get_error_message(error: BaseException) -> str:
    """Returns the truncated message of `error`, or an empty string if its `__str__` raises."""
    try:
        return str(error.msg if isinstance(error, SyntaxError) else error)[:_MAX_MESSAGE_CHARACTERS]
    except Exception:
        return ""


def format_location(file_index: int, line: int | None, code: CodeType | None = None) -> str:
    """Returns "file:line:function", as ERROR and LOOP frames hold it. Without `code`, it is at module level."""
    return f"{file_index}:{line}:{code.co_name[:_MAX_NAME_CHARACTERS] if code else '<module>'}"


def encode_error(
    error: BaseException, file_indices: Mapping[str, int], undefined_name_reasons: Mapping[str, str]
) -> bytes:
    """Returns the body of an ERROR frame for `error`, with the stack frames whose files are in `file_indices`.

    `undefined_name_reasons` maps a name to the reason why the statement that defines it was skipped.
    """
    locations = _list_traceback_locations(error, file_indices)
    error.__traceback__ = None  # Frees the solution's local variables.
    name = "MemoryError" if is_out_of_memory(error) else type(error).__name__
    message = get_error_message(error)
    if isinstance(error, UnusableSolutionError):
        name, message, *explicit_locations = error.args
        script_locations = [location for location in locations if location.startswith(f"{frames.SCRIPT_FILE}:")]
        locations = explicit_locations or script_locations
    elif isinstance(error, SyntaxError) and error.filename and error.filename in file_indices:
        locations = [format_location(file_indices[error.filename], error.lineno)]
    elif isinstance(error, NameError) and error.name and error.name in undefined_name_reasons:
        message += f", because the line that defines it was skipped. {undefined_name_reasons[error.name]}"
    locations = list(dict.fromkeys(locations))
    fields = [
        name[:_MAX_NAME_CHARACTERS],
        message[:_MAX_MESSAGE_CHARACTERS].replace("\0", "\\x00"),
        *locations[:1],
        *locations[1:][-_MAX_INNER_FRAMES:],
    ]
    return "\0".join(fields).encode("utf-8", "backslashreplace")


def _list_traceback_locations(error: BaseException, file_indices: Mapping[str, int]) -> list[str]:
    locations = []
    traceback = error.__traceback__
    while traceback:
        code = traceback.tb_frame.f_code
        if code.co_filename in file_indices:
            locations.append(format_location(file_indices[code.co_filename], traceback.tb_lineno, code))
        traceback = traceback.tb_next
    return locations
