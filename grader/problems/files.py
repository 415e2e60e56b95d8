"""Reads and hashes the files of a problem. It does not import YAML, so that a warm start stays fast."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from grader.utils.errors import ProblemError

MAX_FILE_BYTES = 8 * 2**20
MAX_PACKAGE_MODULES = 200
PROBLEM_SUFFIXES = (".yaml", ".yml")


class ProblemFiles(NamedTuple):
    path: Path  # Of the problem file.
    data: bytes
    reference: bytes | None  # The content of `../solutions/<id>.py`, if that file exists.
    reference_modules: tuple[tuple[str, bytes], ...] = ()  # Otherwise, the modules in `../solutions/<id>/`, by path.

    @classmethod
    def read(cls, path: Path) -> ProblemFiles:
        data = read_bytes_with_limit(path)
        reference_path = get_reference_path(path)
        if reference_path.is_file():
            return cls(path, data, read_bytes_with_limit(reference_path))
        return cls(path, data, None, _read_package_modules(reference_path.with_suffix("")))

    @property
    def sha256(self) -> str:
        modules = repr(self.reference_modules).encode() if self.reference_modules else b""
        return hashlib.sha256(self.data + b"\0" + (self.reference or modules)).hexdigest()


def is_ignored_name(name: str) -> bool:
    """Whether a file or directory called `name` is left out of the directories that a problem lists."""
    return name.startswith(".") or name == "__pycache__"


def _read_package_modules(directory: Path) -> tuple[tuple[str, bytes], ...]:
    """Returns the relative path and the content of each Python file under `directory`, which need not exist."""
    paths = []
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not is_ignored_name(name)]
        paths += [Path(parent, name) for name in names if name.endswith(".py") and not is_ignored_name(name)]
        if len(paths) > MAX_PACKAGE_MODULES:
            raise ProblemError(f"{directory}: it has more than the limit of {MAX_PACKAGE_MODULES} modules.")
    return tuple((path.relative_to(directory).as_posix(), read_bytes_with_limit(path)) for path in sorted(paths))


def get_reference_directory(bank_directory: Path) -> Path:
    return bank_directory.resolve().parent / "solutions"


def get_reference_path(problem_path: Path) -> Path:
    return get_reference_directory(problem_path.parent) / f"{problem_path.stem}.py"


def read_reference_files(bank_directory: Path) -> list[bytes]:
    """Returns the content of each reference that a problem in `bank_directory` keeps in a separate file."""
    paths = (get_reference_path(path) for path in bank_directory.iterdir() if path.suffix.lower() in PROBLEM_SUFFIXES)
    return [read_bytes_with_limit(path) for path in paths if path.is_file()]


def read_bytes_with_limit(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Raises ProblemError if `path` is unreadable or larger than `max_bytes`."""
    try:
        if path.stat().st_size > max_bytes:
            raise ProblemError(f"{path}: it is larger than the limit of {max_bytes // 2**20} MB.")
        return path.read_bytes()
    except OSError as error:
        raise ProblemError(f"{path}: {error.strerror}.") from None
