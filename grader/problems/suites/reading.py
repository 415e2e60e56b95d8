"""Reads the files that a problem's `tests` key lists, and those that pytest or the tests would load beside them."""

import ast
import glob
import os
import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from grader.problems.files import PROBLEM_SUFFIXES, is_ignored_name
from grader.problems.schema import TestsEntry
from grader.problems.suites.imports import (
    ImportResolver,
    iter_strings,
    list_ancestors,
    list_implicit_files,
    parse_test_file,
)
from grader.problems.support_files import SupportFileError, iter_regular_files, resolve_entry_path

MAX_TEST_FILES = 1000
MAX_TEST_BYTES = 64 * 2**20

_TARGET_PATTERNS = ("test_*.py", "*_test.py", "test*.txt")  # pytest's defaults.
_MAX_PATH_LENGTH = 200


class SuiteFiles(NamedTuple):
    """A problem's test files. Paths are relative to the bank directory, with forward slashes."""

    contents: dict[str, bytes]
    targets: list[str]  # The files that pytest collects from.
    hidden_targets: set[str]  # Those of an entry with `hidden: true`.
    watched_paths: list[str]  # The files and directories whose change could change `contents`.


def read_suite_files(problem_path: Path, entries: Sequence[TestsEntry], module: str) -> SuiteFiles:
    """Reads `entries`, which test `module`. Raises SupportFileError with the index of the entry at fault."""
    reader = _SuiteReader(problem_path.parent.resolve(), module)
    targets: list[str] = []
    hidden_targets: set[str] = set()
    for entry_index, entry in enumerate(entries):
        try:
            entry_targets = reader.read_entry(entry.path)
        except OSError as error:
            message = f"`{entry.path}` cannot be read: {error.strerror}. Paths are relative to {reader.bank_directory}."
            raise SupportFileError(message, entry_index) from None
        except ValueError as error:
            raise SupportFileError(str(error), entry_index) from None
        targets += entry_targets
        if entry.hidden:
            hidden_targets.update(entry_targets)
    contents = dict(sorted(reader.contents.items()))
    directories = reader.listed_directories | {*list_ancestors(path) for path in contents}
    return SuiteFiles(contents, list(dict.fromkeys(targets)), hidden_targets, [*contents, *sorted(directories)])


class _SuiteReader:
    def __init__(self, bank_directory: Path, module: str) -> None:
        self.bank_directory = bank_directory
        self.contents: dict[str, bytes] = {}
        self.listed_directories: set[str] = set()
        self._total_bytes = 0
        self._import_directories: list[str] = []
        self._resolver = ImportResolver(module, self._is_file, self._import_directories)
        self._scanned_paths: set[str] = set()

    def read_entry(self, entry: str) -> list[str]:
        """Reads the file or directory `entry` and its dependencies, and returns the files to collect from."""
        path = self._get_relative_path(resolve_entry_path(self.bank_directory, entry))
        targets = self._read_tree(path)
        if (self.bank_directory / path).is_dir():
            targets = [target for target in targets if _has_target_name(target)]
            if not targets:
                raise SupportFileError(f"`{entry}` has no file named test_*.py, *_test.py or test*.txt.")
        elif not targets:
            raise SupportFileError(
                f"`{entry}` is a problem file or has the name of `module`, so it is not a test file."
            )
        self._import_directories += dict.fromkeys(map(posixpath.dirname, targets))
        for target in targets:
            self._read_dependencies([target, *filter(self._is_file, list_implicit_files(target))])
        return targets

    def _read_dependencies(self, code_paths: list[str]) -> None:
        """Reads `code_paths`, the modules that they import, and the files that their strings name."""
        while code_paths:
            path = code_paths.pop()
            if path in self._scanned_paths:
                continue
            self._scanned_paths.add(path)
            self._read_tree(path)
            try:
                tree = parse_test_file(path, self.contents[path])
            except SyntaxError as error:
                location = f"{path}, line {error.lineno}," if error.lineno else path
                raise SupportFileError(f"{location} cannot be parsed: {error.msg}.") from None
            for named_path in self._find_named_paths(path, tree):
                self._read_tree(named_path)
                if (self.bank_directory / named_path).is_dir():
                    self._import_directories.append(named_path)  # The tests may add it to `sys.path`.
            code_paths += self._resolver.find_imported_files(path, tree)

    def _find_named_paths(self, code_path: str, tree: ast.Module) -> Iterator[str]:
        """Yields the files and directories that a string in `tree` names, relative to an ancestor of `code_path`."""
        ancestors = list_ancestors(code_path)
        for pattern in sorted(find_path_patterns(tree)):
            for directory in ancestors:
                for match in sorted(glob.iglob(pattern, root_dir=self.bank_directory / directory)):
                    path = posixpath.normpath(posixpath.join(directory, match.replace(os.sep, "/")))
                    if path not in ancestors and not any(map(is_ignored_name, path.split("/"))):  # "." and ".." too.
                        yield path

    def _read_tree(self, path: str) -> list[str]:
        """Reads the file `path` or the files under it, and returns their paths."""
        root = resolve_entry_path(self.bank_directory, path)
        file_paths = []
        for file in iter_regular_files(root):
            file_path = self._get_relative_path(file)
            is_problem_file = file.parent == self.bank_directory and file.suffix.lower() in PROBLEM_SUFFIXES
            if is_problem_file or self._resolver.is_solution_path(file_path):
                continue
            file_paths.append(file_path)
            if file_path not in self.contents:
                self._total_bytes += file.stat().st_size
                if self._total_bytes > MAX_TEST_BYTES or len(self.contents) >= MAX_TEST_FILES:
                    limits = f"{MAX_TEST_FILES:,} files and {MAX_TEST_BYTES // 2**20} MB"
                    raise SupportFileError(f"with {file_path}, the tests exceed the limit of {limits} in total.")
                self.contents[file_path] = file.read_bytes()
        for directory, subdirectories, _ in root.walk():
            subdirectories[:] = [name for name in subdirectories if not is_ignored_name(name)]
            self.listed_directories.add(self._get_relative_path(directory))
        return file_paths

    def _is_file(self, path: str) -> bool:
        return os.path.isfile(self.bank_directory / path)

    def _get_relative_path(self, path: Path) -> str:
        return path.relative_to(self.bank_directory).as_posix()


def find_path_patterns(tree: ast.AST) -> set[str]:
    """Returns a glob pattern for each string in `tree` that may be a relative path. An f-string's fields are `*`."""
    patterns = set(iter_strings(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            patterns.add("".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values))
    return {pattern.strip("/") for pattern in patterns if _may_be_path(pattern.strip("/"))}


def _may_be_path(pattern: str) -> bool:
    """A pattern with wildcards must have a file suffix or a named directory, as other strings have wildcards too."""
    if not (0 < len(pattern) <= _MAX_PATH_LENGTH and pattern.isprintable()) or os.path.splitdrive(pattern)[0]:
        return False
    if not any(wildcard in pattern for wildcard in "*?["):
        return True
    first_part, separator, _ = pattern.partition("/")
    return pattern.rpartition(".")[2].isalnum() or bool(separator and first_part.isidentifier())


def _has_target_name(path: str) -> bool:
    return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in _TARGET_PATTERNS)
