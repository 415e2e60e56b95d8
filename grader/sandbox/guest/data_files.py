"""Writes a problem's data files to Pyodide's in-memory file system, read-only as they are in the Linux sandbox."""

import os
from collections.abc import Iterable

READ_ONLY_MODE = 0o555
WRITABLE_MODE = 0o755


def write_data_files(files: Iterable[tuple[str, bytes]]) -> None:
    """Writes `files`, which are pairs of a path relative to the working directory and its content."""
    set_tree_mode(os.curdir, WRITABLE_MODE)
    for path, content in files:
        os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
        with open(path, "wb") as file:
            file.write(content)
    set_tree_mode(os.curdir, READ_ONLY_MODE)


def set_tree_mode(root: str, mode: int) -> None:
    """Sets the permission bits of `root`, and of everything under it, to `mode`."""
    for directory, _, filenames in os.walk(root):
        os.chmod(directory, mode)
        for filename in filenames:
            os.chmod(os.path.join(directory, filename), mode)
