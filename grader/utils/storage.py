"""The locations of grader's caches, and atomic file writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy import platformdirs

TEMPORARY_FILE_PATTERN = ".grader-*.tmp"


def get_cache_directory() -> Path:
    """Return `GRADER_CACHE`, or else this platform's cache directory for grader."""
    if directory := os.environ.get("GRADER_CACHE"):
        return Path(directory)
    return platformdirs.user_cache_path("grader", appauthor=False)


def get_downloads_directory() -> Path:
    """Return `GRADER_DOWNLOADS`, or else a subdirectory of the cache directory."""
    return Path(os.environ.get("GRADER_DOWNLOADS") or get_cache_directory() / "downloads")


@contextmanager
def replace_atomically(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` on success, so that readers never see a partial file.

    With `private`, only the owner can access the file, and its directory if that is new.
    """
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
    temporary_path = path.with_name(TEMPORARY_FILE_PATTERN.replace("*", os.urandom(8).hex()))
    try:
        temporary_path.touch(mode=0o600 if private else 0o666, exist_ok=False)
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        if str(error.filename) == str(temporary_path):  # Report `path`, which is the name that the user knows.
            error.filename = str(path)
            error.filename2 = None
        raise
    finally:
        with suppress(OSError):  # The file may not exist, and an error here must not mask the original one.
            temporary_path.unlink()


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Write `data` to `path` through `replace_atomically`."""
    with replace_atomically(path, private=private) as temporary_path:
        temporary_path.write_bytes(data)
