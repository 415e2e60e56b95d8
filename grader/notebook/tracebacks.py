"""Rewrites tracebacks."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from types import TracebackType

from grader.notebook.live.libraries import GRADER_DIRECTORY
from grader.utils.errors import GraderError


class InternalFrameFilter(AbstractContextManager[None, None]):
    """Removes grader's own frames from an interrupt or a `GraderError`. In a notebook they fill several screens."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt | GraderError):
            error.__traceback__ = build_traceback(
                (entry, entry.tb_lineno)
                for entry in iter_traceback(traceback)
                if not entry.tb_frame.f_code.co_filename.startswith(GRADER_DIRECTORY)
            )


def iter_traceback(traceback: TracebackType | None) -> Iterator[TracebackType]:
    """Yield the entries of `traceback`, outermost first."""
    while traceback:
        yield traceback
        traceback = traceback.tb_next


def build_traceback(entries: Iterable[tuple[TracebackType, int | None]]) -> TracebackType | None:
    """Return a traceback with the frame and the line of each of `entries`, which are outermost first."""
    traceback = None
    for entry, line in reversed(list(entries)):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, line or 0)
    return traceback
