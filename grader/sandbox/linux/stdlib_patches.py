"""Lets ordinary calls of the standard library succeed without the files and system calls that a child is denied."""

import builtins
import io
import os
from functools import wraps
from typing import Any

from grader.sandbox.linux.import_hooks import register_patches

_NULL_FD = 1  # A zygote's standard descriptors are /dev/null, open for reading and writing.


def patch_standard_library() -> None:
    """Apply all patches. Call this after importing packages, since some read caches in the real home directory."""
    os.environ.update(HOME="/nonexistent", USER="learner")
    _patch_open()
    register_patches(
        {
            "asyncio.selector_events": _patch_event_loop,
            "mimetypes": _patch_mimetypes,
            "platform": _patch_platform,
            "selectors": _patch_selectors,
        }
    )


def _patch_open() -> None:
    """Make `open(os.devnull)` use an open descriptor. seccomp cannot inspect paths, so it denies all write access."""
    builtin_open: Any = builtins.open

    @wraps(builtin_open)
    def open_file(file: Any, *args: Any, **options: Any) -> Any:
        if isinstance(file, str | os.PathLike) and os.fspath(file) == os.devnull:
            return builtin_open(_NULL_FD, *args, **options | {"closefd": False})
        return builtin_open(file, *args, **options)

    # Like the built-in function, a staticmethod is not bound when it is a class attribute.
    builtins.open = io.open = staticmethod(open_file)


def _patch_event_loop(selector_events: Any) -> None:
    """Remove the event loop's socket pair, which only wakes it from another thread or a signal handler."""
    loop_class = selector_events.BaseSelectorEventLoop
    loop_class._make_self_pipe = loop_class._close_self_pipe = loop_class._write_to_self = lambda loop: None


def _patch_mimetypes(mimetypes: Any) -> None:
    mimetypes.knownfiles.clear()  # Its built-in table remains.


def _patch_platform(platform: Any) -> None:
    platform._syscmd_file = lambda target, default="": default  # As where the `file` command is not installed.


def _patch_selectors(selectors: Any) -> None:
    selectors.DefaultSelector = selectors.SelectSelector
