"""Reads a problem's support files: the modules, packages and data that its `files` key lists. They are not secret."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from grader.problems.files import PROBLEM_SUFFIXES, is_ignored_name

MAX_SUPPORT_FILES = 1000
MAX_SUPPORT_BYTES = 16 * 2**20


class SupportFileError(ValueError):
    """The item of `files` or `tests` at `entry_index` is invalid. The caller adds the location to the message."""

    def __init__(self, message: str, entry_index: int = 0) -> None:
        super().__init__(message)
        self.entry_index = entry_index


def read_support_files(problem_path: Path, entries: Iterable[str]) -> dict[str, bytes]:
    """Reads `entries`, which are relative to the directory of `problem_path`.

    Returns each file's content, keyed by the path at which a solution sees it.
    """
    bank_directory = problem_path.parent.resolve()
    contents: dict[str, bytes] = {}
    entry_names: set[str] = set()
    total_bytes = 0
    for entry_index, entry in enumerate(entries):
        try:
            entry_path = resolve_entry_path(bank_directory, entry)
            if entry_path.name in entry_names:
                raise SupportFileError(f"another entry would also appear as `{entry_path.name}`.")
            entry_names.add(entry_path.name)
            for path in iter_regular_files(entry_path):
                if path.parent == bank_directory and path.suffix.lower() in PROBLEM_SUFFIXES:
                    raise SupportFileError(f"{path.name} is a problem file, whose answers learners could then read.")
                total_bytes += path.stat().st_size
                if total_bytes > MAX_SUPPORT_BYTES or len(contents) >= MAX_SUPPORT_FILES:
                    limits = f"{MAX_SUPPORT_FILES:,} files and {MAX_SUPPORT_BYTES // 2**20} MB"
                    raise SupportFileError(f"`files` exceeds the limit of {limits} in total.")
                contents[path.relative_to(entry_path.parent).as_posix()] = path.read_bytes()
        except OSError as error:
            message = f"`{entry}` cannot be read: {error.strerror}. Paths are relative to {bank_directory}."
            raise SupportFileError(message, entry_index) from None
        except ValueError as error:
            raise SupportFileError(str(error), entry_index) from None
    return contents


def hash_support_files(contents: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for path, content in contents.items():
        digest.update(b"%b\0%d\0%b" % (os.fsencode(path), len(content), content))
    return digest.hexdigest()


def resolve_entry_path(bank_directory: Path, entry: str) -> Path:
    """Returns the absolute path of `entry`, which must be inside `bank_directory` and cross no symbolic link."""
    path = Path(os.path.abspath(bank_directory / entry.replace("\\", "/")))
    if bank_directory not in path.parents:
        raise SupportFileError(f"`{entry}` is not inside the bank directory, {bank_directory}.")
    if path.resolve() != path:
        raise SupportFileError(f"`{entry}` is a symbolic link, or is under one. Copy the file into the bank directory.")
    return path


def iter_regular_files(path: Path) -> Iterator[Path]:
    """Yields `path`, or the files under it in sorted order, except for dotfiles and `__pycache__`."""
    if path.is_symlink():
        raise SupportFileError(f"{path} is a symbolic link. Copy the file into the bank directory.")
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not is_ignored_name(child.name):
                yield from iter_regular_files(child)
    elif path.is_file():
        yield path
    else:
        path.stat()  # Raises OSError if `path` is missing or inaccessible.
        raise SupportFileError(f"{path} is not a regular file.")
