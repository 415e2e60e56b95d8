"""Assembles a learner's package from the directory of one of its files, for both `check` and `grade`."""

import hashlib
import os
from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from pathlib import Path

from grader.models.answer_key import AnswerKey, ProblemMetadata
from grader.models.source import PACKAGE_INITIALIZER, Source, build_package_source
from grader.submissions.importable_modules import MAX_LOCAL_MODULES, attach_local_modules
from grader.submissions.reading import UnreadableFileError, parse_source, read_regular_file

_MAX_SCANNED_DIRECTORIES = 500


def get_package_name(metadata: ProblemMetadata) -> str | None:
    """Return the name of the directory that solves a problem, or None if its solution is one file."""
    return metadata["module"].rpartition(".")[2] if metadata.get("is_package") else None


def find_package_depth(path_parts: Sequence[str], answer_key: AnswerKey) -> int | None:
    """Return how many of a file's `path_parts` form its package's directory, or None if the file is in no package.

    That is the nearest directory with the package's name. Without one, the file must have a path of the starter.
    """
    name = get_package_name(answer_key["card"])
    if name is None:
        return None
    depths = range(len(path_parts) - 1, -1, -1)
    for depth in depths:
        if depth and path_parts[depth - 1] == name:
            return depth
    starter_files = answer_key["lesson"]["starter_files"]
    return next((depth for depth in reversed(depths) if "/".join(path_parts[depth:]) in starter_files), None)


def assemble_package(answer_key: AnswerKey, directory_name: str, readers: Mapping[str, Callable[[], Source]]) -> Source:
    """Return the package in a directory. `readers` has a function that reads each of its modules, by relative path.

    A directory that lacks the package's name may hold anything, so only the starter's paths and the files that those
    mention are taken from it. The starter supplies any of its files that the learner left out.
    """
    module = answer_key["card"]["module"]
    starter_files = answer_key["lesson"]["starter_files"]
    is_named = directory_name == get_package_name(answer_key["card"])
    paths = [path for path in (PACKAGE_INITIALIZER, *starter_files) if path in readers]
    files = {path: Source(text) for path, text in starter_files.items()}
    for path in list(dict.fromkeys([*paths, *(sorted(readers) if is_named else ())]))[:MAX_LOCAL_MODULES]:
        try:
            files[path] = readers[path]()
        except UnreadableFileError as error:
            files[path] = Source(f"raise ImportError({f'{path} cannot be read. {error}'!r})")
    package = build_package_source(module, files)
    prefix = package.path.removesuffix(PACKAGE_INITIALIZER)
    other_readers = [(prefix + path, read_module) for path, read_module in readers.items()]
    package = attach_local_modules(package, package.path, lambda _words: other_readers)
    return package._replace(sha256=hashlib.sha256(package.fingerprint.encode()).hexdigest())


def find_package_directory(path: Path, answer_key: AnswerKey) -> Path | None:
    """Return the directory of the package that `path` is or is in, or None."""
    path = Path(os.path.abspath(path))
    depth = len(path.parts) if path.is_dir() else find_package_depth(path.parts, answer_key)
    return None if depth is None else Path(*path.parts[:depth])


def read_package(directory: Path, answer_key: AnswerKey, protected_paths: Container[str]) -> Source:
    """Return the package in `directory`. It follows no link, and reads nothing under the real `protected_paths`."""
    readers: dict[str, Callable[[], Source]] = {}
    root = directory.resolve()
    for _, (parent, subdirectories, names) in zip(range(_MAX_SCANNED_DIRECTORIES), root.walk(), strict=False):
        subdirectories[:] = sorted(
            name for name in subdirectories if name.isidentifier() and str(parent / name) not in protected_paths
        )
        for path in (parent / name for name in names if name.endswith(".py")):
            if str(path) not in protected_paths:
                readers[path.relative_to(root).as_posix()] = partial(_read_module, path)
    return assemble_package(answer_key, directory.name, readers)


def _read_module(path: Path) -> Source:
    return parse_source(path.name, read_regular_file(path))
