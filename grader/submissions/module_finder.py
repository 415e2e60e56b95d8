"""Finds a solution's local modules on disk for `check`, where no layout says which directory is the learner's."""

import os
import re
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from grader.models.source import Source
from grader.submissions.classifier import HANDOUT_DIRECTORY_NAME, SECTION_DIRECTORY_NAME, FileClassifier
from grader.submissions.files import IGNORED_NAMES, walk_directory
from grader.submissions.importable_modules import WORD_PATTERN, attach_local_modules
from grader.submissions.matching import collect_imported_modules
from grader.submissions.reading import (
    CODE_SUFFIXES,
    MARKDOWN_SUFFIXES,
    UnreadableFileError,
    parse_source,
    read_regular_file,
)

_PROJECT_MARKERS = (".git", "pyproject.toml", "setup.py", "setup.cfg")
_MAX_SCANNED_FILES = 2000
_OTHER_SOLUTION_MESSAGE = (
    "This file is another solution in the same command. To import it, leave it out of the command."
)
_OUTSIDE_SOLUTION_MESSAGE = "This file solves the same problem, and is outside the learner's directory."
_REFERENCE_NAME = re.compile(r"(?i)answer|reference|solution")
_SYS_PATH_USE = re.compile(r"\bsys\.path\b")


class LocalModuleFinder:
    def __init__(
        self,
        classifier: FileClassifier,
        protected_paths: Collection[str],
        input_paths: Container[str],
        *,
        whole_project: bool,
    ) -> None:
        """`protected_paths` are never read, and `input_paths` are graded in the same call. Both are real paths.

        Without `whole_project`, the search goes above a solution's directory only to leave a package or `src`.
        """
        self._classifier = classifier
        self._protected_paths = dict.fromkeys(protected_paths, "It is a protected path.")
        self._input_paths = input_paths
        self._whole_project = whole_project

    def attach_modules(self, source: Source, solution_path: Path, problems: Sequence[str]) -> Source:
        """Return `source`, which is a solution to `problems`, with the local modules that it may import.

        The search covers the directory of `solution_path`, and then each ancestor that adds a module. It stops below
        a directory that contains another learner's solution.
        """
        solution_path = Path(os.path.realpath(solution_path.parent), solution_path.name)
        attached = self._search_directory(source, solution_path, solution_path.parent, problems)
        unchecked_directories = []  # They are scanned for other learners only once an ancestor adds a module.
        for root in solution_path.parents[1:]:
            if not self._may_search_parent(root, solution_path, attached):
                break
            unchecked_directories.append(root)
            extended = self._search_directory(source, solution_path, root, problems)
            if len(extended.local_modules) <= len(attached.local_modules):
                continue
            if any(
                self._contains_other_learners_solution(directory, solution_path, problems)
                for directory in unchecked_directories
            ):
                break
            attached = extended
            unchecked_directories = []
        return attached

    def _may_search_parent(self, root: Path, solution_path: Path, source: Source) -> bool:
        """Return whether the search may go up to `root` from its child that contains `solution_path`."""
        child = root / solution_path.relative_to(root).parts[0]
        if str(root) in self._protected_paths or root == root.parent or _is_project_root(child):
            return False
        if child.name == "src" or _is_package(child):
            return True
        if not self._whole_project or _contains_home_directory(root):
            return False
        if root.is_relative_to(Path.cwd()):
            return True

        # `root` is outside the working directory, so there must be evidence that it is part of the project.
        if any(map(_is_project_root, _list_ancestors_below_home(root))):
            return True
        depth = len(solution_path.parent.relative_to(root).parts)
        package_names = {directory.name for directory in _list_ancestors_below_home(child)}
        for module in collect_imported_modules(source):
            if _count_leading_dots(module) > depth or module.partition(".")[0] in package_names:
                return True
        return depth == 1 and bool(_SYS_PATH_USE.search(source.text))

    def _search_directory(self, source: Source, solution_path: Path, root: Path, problems: Sequence[str]) -> Source:
        """Return `source` with the modules under `root` that it may import."""
        import_root = _find_import_root(source, solution_path, root)

        def list_files(words: Container[str]) -> Iterator[tuple[str, Callable[[], Source]]]:
            for path in self._list_code_files(root, solution_path, words):
                yield (
                    path.relative_to(import_root).as_posix(),
                    partial(self._read_module, path, solution_path, problems),
                )

        return attach_local_modules(source, solution_path.relative_to(import_root).as_posix(), list_files)

    def _list_code_files(self, directory: Path, solution_path: Path, words: Container[str]) -> Iterator[Path]:
        """Yield the code files under `directory` that the solution may import. `words` are those in its code."""
        with suppress(OSError):
            for entry in list(os.scandir(directory)):
                if entry.path in self._protected_paths or entry.name.startswith(".") or entry.name in IGNORED_NAMES:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if self._may_enter_directory(Path(entry.path), solution_path, words):
                        yield from self._list_code_files(Path(entry.path), solution_path, words)
                elif entry.name.lower().endswith(CODE_SUFFIXES + MARKDOWN_SUFFIXES):
                    yield Path(entry.path)

    def _may_enter_directory(self, directory: Path, solution_path: Path, words: Container[str]) -> bool:
        """Return whether `directory` contains the solution, is named in `words`, or has a generic name like `lib`."""
        if solution_path.is_relative_to(directory):
            return True
        name = directory.name
        if HANDOUT_DIRECTORY_NAME.fullmatch(name) and not directory.parent.is_relative_to(solution_path.parent):
            return False
        is_mentioned = all(word in words for word in WORD_PATTERN.findall(name))
        return is_mentioned or not self._classifier.extract_learner_name(name)

    def _read_module(self, path: Path, solution_path: Path, problems: Sequence[str]) -> Source:
        """Return the module at `path`, or one that raises `ImportError` if it is another author's solution."""
        module = parse_source(path.name, read_regular_file(path))
        if str(path) in self._input_paths:
            if not self._whole_project:
                raise UnreadableFileError("It is graded in the same call.")
            has_other_author = self._belong_to_different_learners(path, solution_path) or _REFERENCE_NAME.search(
                path.name
            )
            if has_other_author and self._solves_any_problem(path, module, problems):
                return Source(f"raise ImportError({_OTHER_SOLUTION_MESSAGE!r})")
        if self._is_outside_learner_directory(path, solution_path) and self._solves_any_problem(path, module, problems):
            return Source(f"raise ImportError({_OUTSIDE_SOLUTION_MESSAGE!r})")
        return module

    def _is_outside_learner_directory(self, path: Path, solution_path: Path) -> bool:
        """Return whether `path` is outside a directory of `solution_path` that seems to be the learner's own.

        That is so if the directory is named like `ada` or `submissions`, or if `path` is named like `answers/gae.py`.
        """
        common_directory = Path(os.path.commonpath([path, solution_path]))
        directory_names = solution_path.parent.relative_to(common_directory).parts
        if not directory_names or _is_package(common_directory):
            return False
        if _REFERENCE_NAME.search(str(path.relative_to(common_directory))):
            return True
        return any(
            self._classifier.extract_learner_name(name) or SECTION_DIRECTORY_NAME.fullmatch(name)
            for name in directory_names
        )

    def _belong_to_different_learners(self, first: Path, second: Path) -> bool:
        """Compare the learner names in two paths. The modules of one package have one learner, whatever their names."""
        if _is_package(Path(os.path.commonpath([first, second]))):
            return False
        return self._classifier.belong_to_different_learners(first.parts, second.parts)

    def _contains_other_learners_solution(self, directory: Path, solution_path: Path, problems: Sequence[str]) -> bool:
        """Scan `directory`, except for its child that contains `solution_path`, for a solution to `problems`."""
        own_child = directory / solution_path.relative_to(directory).parts[0]
        excluded_paths = self._protected_paths | {str(own_child): "It has been searched."}
        for file in islice(walk_directory(directory, excluded_paths), _MAX_SCANNED_FILES):
            path = Path(file.display_path)
            is_code = path.name.lower().endswith(CODE_SUFFIXES + MARKDOWN_SUFFIXES) and not file.ignore_reason
            if is_code and self._belong_to_different_learners(path, solution_path):
                with suppress(UnreadableFileError):
                    if self._solves_any_problem(path, parse_source(path.name, file.read_bytes()), problems):
                        return True
        return False

    def _solves_any_problem(self, path: Path, source: Source, problems: Sequence[str]) -> bool:
        """Return whether the file `path`, whose code is `source`, is named after or defines one of `problems`."""
        matcher = self._classifier.matcher
        return not {matcher.match_file_name(path.name), *matcher.match_definitions(source.text)}.isdisjoint(problems)


def _find_import_root(source: Source, solution_path: Path, root: Path) -> Path:
    """Return the directory to which module paths are relative, so that `mypkg.ops` is found from inside `mypkg`.

    It is the parent of the outermost directory, from `root` upwards, that `source` imports. Otherwise it is `root`.
    """
    modules = collect_imported_modules(source)
    package_names = {module.partition(".")[0] for module in modules}
    relative_level = max(map(_count_leading_dots, modules), default=0)
    package_names.update(directory.name for directory in solution_path.parents[:relative_level])
    for directory in reversed((root, *root.parents)):
        if directory.name and directory.name in package_names:
            return directory.parent
    return root


def _count_leading_dots(module: str) -> int:
    return len(module) - len(module.lstrip("."))


def _list_ancestors_below_home(directory: Path) -> list[Path]:
    """Return `directory` and its ancestors, except for the home directory and those that contain it."""
    return [ancestor for ancestor in (directory, *directory.parents) if not _contains_home_directory(ancestor)]


def _is_package(directory: Path) -> bool:
    return os.path.isfile(directory / "__init__.py")


def _is_project_root(directory: Path) -> bool:
    return any(os.path.lexists(directory / marker) for marker in _PROJECT_MARKERS)


def _contains_home_directory(directory: Path) -> bool:
    return Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(directory)
