"""Joins the call stacks of the two processes, for a test's callback that looks at its callers."""

import inspect
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import Any

type Caller = tuple[str, int, str]  # A file name, a line number and a function name.


def _is_request_frame(frame: FrameType) -> bool:
    """Whether the peer's code called the code above `frame`."""
    return frame.f_code.co_qualname == "Endpoint._serve_request"


def list_callers(get_filename: Callable[[str], str]) -> tuple[tuple[Caller, ...], ...]:
    """Returns the solution's frames in each of its calls that is waiting for the tests, innermost first.

    `get_filename` maps the name of one of the solution's modules to its file, and any other name to "".
    """
    segments: list[list[Caller]] = []
    for frame, line in traceback.walk_stack(sys._getframe()):
        if _is_request_frame(frame):
            segments.append([])
        elif segments and (filename := get_filename(str(frame.f_globals.get("__name__")))):
            segments[-1].append((filename, line, frame.f_code.co_name))
    return tuple(map(tuple, segments))


def install_stack_hook(request_callers: Callable[[], Any]) -> None:
    """Makes `inspect.stack` and `inspect.getouterframes` list the solution's frames in place of the bridge's.

    `request_callers` returns the result of `list_callers` in the solution's process.
    """
    get_local_frames = inspect.getouterframes

    @wraps(get_local_frames)
    def get_joined_frames(frame: Any, context: int = 1) -> list[inspect.FrameInfo]:
        local_frames = get_local_frames(frame, context)
        if not any(_is_request_frame(info.frame) for info in local_frames):
            return local_frames
        segments = iter(request_callers())
        joined_frames = []
        for info in local_frames:
            if _is_request_frame(info.frame):
                joined_frames += [_build_frame_info(*caller) for caller in next(segments, ())]
            elif not str(info.frame.f_globals.get("__name__")).startswith("grader."):
                joined_frames.append(info)
        return joined_frames

    inspect.getouterframes = get_joined_frames


def _build_frame_info(filename: str, line: int, function: str) -> inspect.FrameInfo:
    return inspect.FrameInfo(None, filename, line, function, None, None)  # type: ignore[arg-type]
