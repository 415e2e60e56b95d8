"""A solution's standard output, and its replacements for the builtins of a terminal and of IPython."""

import io
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from grader.sandbox import frames


class _OutputSink(io.RawIOBase):
    """Sends up to `remaining_bytes` of output without buffering, so that it survives a crash. Discards the rest."""

    name = "<output>"

    def __init__(self, send: Callable[[bytes], object]) -> None:
        self.send = send
        self.remaining_bytes = 0

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Does nothing, since the next case needs the stream."""

    def write(self, data: Any) -> int:
        if self.remaining_bytes > 0 and (chunk := bytes(data)[: self.remaining_bytes]):
            self.remaining_bytes -= len(chunk)
            self.send(frames.pack_frame(frames.OUTPUT, chunk))
        return len(data)


class _ReusableTextStream(io.TextIOWrapper):
    def detach(self) -> Any:
        """Returns the buffer and stays usable, for a solution that wraps its output again to set the encoding."""
        return self.buffer


class _NullIPythonShell:
    """The result of `get_ipython()`, on which an exported notebook calls its magics. Every method does nothing."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *args, **kwargs: None


class GuestConsole:
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self.sink = _OutputSink(send)
        self.stdout = _ReusableTextStream(self.sink, "utf-8", "backslashreplace", "\n", line_buffering=True)
        self.builtins = {
            "print": self.print_within_limit,
            "display": self.print_within_limit,
            "get_ipython": _NullIPythonShell,
            "input": _reject_input_call,
            "breakpoint": _reject_breakpoint_call,
            "exit": sys.exit,
            "quit": sys.exit,
        }

    def reset_output_limit(self) -> None:
        self.sink.remaining_bytes = frames.MAX_OUTPUT_BYTES + 1  # The extra byte shows that output was truncated.

    def flush(self) -> None:
        self.stdout.flush()
        if sys.stdout is not self.stdout:
            try:
                sys.stdout.flush()
            except Exception:  # The solution closed its own stream, so its next `print` would fail.
                sys.stdout = self.stdout

    def print_within_limit(self, *values: object, **options: Any) -> None:
        """Replaces `print`. Past the output limit it does not format `values`, which could time out correct code."""
        if self.sink.remaining_bytes > 0 or (options.get("file") or sys.stdout) is not self.stdout:
            print(*values, **options)
            self.stdout.flush()  # An unterminated line must also survive a timeout.


def _reject_breakpoint_call(*args: object, **options: object) -> NoReturn:
    raise RuntimeError("breakpoint() has no debugger to start here. Remove it.")


def _reject_input_call(prompt: object = "") -> NoReturn:
    raise EOFError('input() has no one to ask here. Remove it, or put it under `if __name__ == "__main__":`.')
