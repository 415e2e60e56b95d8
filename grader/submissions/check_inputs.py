"""Decides which of its input files `check` grades, on which problems, and what each of them may import."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

from grader.models.answer_key import AnswerKey
from grader.models.results import ResultState
from grader.models.source import Source
from grader.models.unmatched import AUXILIARY_MESSAGE
from grader.submissions.matching import (
    ProblemMatcher,
    collect_imported_modules,
    count_required_definitions,
    uses_without_defining,
)
from grader.submissions.reading import (
    SYMLINK_MESSAGE,
    UnreadableFileError,
    may_contain_code,
    parse_source,
    read_regular_file,
    traverses_symlink,
)
from grader.utils.errors import GraderError
lazy from grader.submissions.auxiliary import find_probable_solutions
lazy from grader.submissions.classifier import FileClassifier
lazy from grader.submissions.module_finder import LocalModuleFinder
lazy from grader.submissions.packages import find_package_directory, read_package

NO_MATCH_MESSAGE = "It is not named after a problem, and defines no problem's function. Choose one with --problem."
DIRECTORY_MESSAGE = "{path} is a directory. Name a file in it, or use `grader grade` for a class."
_MAX_PACKAGE_DEPTH = 4


class InputFile:
    """A file that is graded on `problems`. If `problems` is empty, `state` and `message` give the reason."""

    def __init__(
        self,
        path: Path,
        source: Source | None,
        problems: list[str],
        state: ResultState = "unmatched",
        message: str = NO_MATCH_MESSAGE,
    ) -> None:
        self.path = path
        self.source = source  # None if the file is unreadable.
        self.problems = problems
        self.state = state
        self.message = message
        self.packages: dict[str, Source] = {}  # By problem, the package that is graded in place of `source`.

    def mark_auxiliary(self) -> None:
        """Record that the file is not a solution, and that this is not a failure."""
        self.problems = []
        self.state = "unmatched"
        self.message = AUXILIARY_MESSAGE


class InputFileSelector:
    def __init__(
        self,
        matcher: ProblemMatcher,
        get_answer_key: Callable[[str], AnswerKey],
        protected_paths: Collection[str],
        *,
        whole_project: bool,
    ) -> None:
        """`protected_paths` and `whole_project` limit the search for local modules: see `LocalModuleFinder`."""
        self._matcher = matcher
        self._get_answer_key = get_answer_key
        self._protected_paths = protected_paths
        self._whole_project = whole_project

    @cached_property
    def _classifier(self) -> FileClassifier:
        return FileClassifier(self._matcher, self._matcher.problem_ids, self._get_answer_key, assigned_problems=())

    def select_files(self, paths: Sequence[Path], requested_problems: Sequence[str]) -> list[InputFile]:
        """Read `paths`, and match each to problems. `requested_problems` are the values of `--problem`."""
        files = [self._read_file(path, requested_problems) for path in paths]
        graded_packages: set[tuple[str, Path]] = set()
        for file in files:
            self._attach_packages(file, graded_packages)
            self._attach_modules(file, paths)
        if len(files) > 1:
            self._mark_auxiliary_files(files, requested_problems)
        return files

    def _read_file(self, path: Path, requested_problems: Sequence[str]) -> InputFile:
        try:
            if traverses_symlink(path):
                raise UnreadableFileError(SYMLINK_MESSAGE)
            is_directory = path.is_dir()
            source = parse_source(path.name, b"" if is_directory else read_regular_file(path))._replace(path=path.name)
        except UnreadableFileError as error:
            return InputFile(path, None, [], "unreadable", str(error))
        problems = list(requested_problems)
        if not problems and not is_directory:
            problems = self._matcher.match_file(path.name, source.text)
        if not problems:
            directory = path if is_directory else path.parent
            problems = self._matcher.match_package_directories(
                Path(os.path.abspath(directory)).parts[-_MAX_PACKAGE_DEPTH:]
            )
        if is_directory and not (
            problems and all("is_package" in self._get_answer_key(problem)["card"] for problem in problems)
        ):
            raise GraderError(DIRECTORY_MESSAGE.format(path=path))
        return InputFile(path, source, problems)

    def _attach_packages(self, file: InputFile, graded_packages: set[tuple[str, Path]]) -> None:
        """Find the package of `file` for each problem that takes one, unless it is in `graded_packages` already."""
        for problem in list(file.problems):
            answer_key = self._get_answer_key(problem)
            directory = find_package_directory(file.path, answer_key) if "is_package" in answer_key["card"] else None
            if directory is None:
                continue
            if (problem, directory) in graded_packages:
                file.problems.remove(problem)
                if not file.problems:
                    file.mark_auxiliary()
            else:
                graded_packages.add((problem, directory))
                file.packages[problem] = read_package(directory, answer_key, self._protected_paths)

    def _attach_modules(self, file: InputFile, input_paths: Sequence[Path]) -> None:
        """Add the local modules that `file` may import to its source."""
        if (
            not file.source
            or file.packages.keys() >= set(file.problems)
            or not self._may_import_local_modules(file.source, file.problems)
        ):
            return
        real_paths = set(map(os.path.realpath, input_paths))
        finder = LocalModuleFinder(
            self._classifier, self._protected_paths, real_paths, whole_project=self._whole_project
        )
        file.source = finder.attach_modules(file.source, file.path, file.problems)

    def _may_import_local_modules(self, source: Source, problems: Sequence[str]) -> bool:
        """Return False if `source` imports only libraries, as most solutions do. No disk search is then needed."""
        allowed_imports = {*self._get_answer_key(problem)["rules"]["imports"] for problem in problems}
        libraries = {name.partition(".")[0] for name in allowed_imports} | (sys.stdlib_module_names - {"importlib"})
        imported_packages = {module.partition(".")[0] for module in collect_imported_modules(source)}
        return not imported_packages <= libraries or "__import__" in source.text

    def _mark_auxiliary_files(self, files: Sequence[InputFile], requested_problems: Sequence[str]) -> None:
        """Mark those of `files` that accompany a solution, such as helpers and tests, so that they do not fail."""
        solutions = [file for file in files if self._is_solution(file)]
        if not solutions and requested_problems:
            return
        solution_set = set(solutions)
        imported_hashes = {module.sha256 for file in solutions if file.source for module in file.source.local_modules}
        unmatched_names = {}  # By index in `files`.
        for index, file in enumerate(files):
            is_unreadable_code = not file.source and may_contain_code(file.path.name)
            if file in solution_set or is_unreadable_code:
                continue
            if file.source and file.source.sha256 in imported_hashes and file.source.text.strip():
                file.mark_auxiliary()
            elif self._is_parallel_submission(file, solutions):
                continue
            elif not file.problems or file.path.name == "__init__.py":
                unmatched_names[index] = file.path.name
            elif all(
                self._is_solved_elsewhere(file, problem, solutions, requested_problems) for problem in file.problems
            ):
                file.mark_auxiliary()

        graded_problems = {*file.problems for index, file in enumerate(files) if index not in unmatched_names}
        probable_indexes = find_probable_solutions(
            unmatched_names,
            self._matcher.problem_ids - graded_problems,
            is_solution_missing=False,
            has_solution=bool(graded_problems),
        )
        for index in unmatched_names.keys() - probable_indexes:
            files[index].mark_auxiliary()

    def _is_solution(self, file: InputFile) -> bool:
        source = file.source
        if file.packages:
            return True
        return source is not None and any(
            self._matcher.is_solution(file.path.name, source.text, self._get_answer_key(problem))
            for problem in file.problems
        )

    def _is_parallel_submission(self, file: InputFile, solutions: Sequence[InputFile]) -> bool:
        """Return whether another learner's solution has the name of `file`, as with `ada/work.py` and `bob/work.py`."""
        if file.path.name == "__init__.py":
            return False
        return any(
            solution.path.name == file.path.name and self._belong_to_different_learners(file, solution)
            for solution in solutions
        )

    def _is_solved_elsewhere(
        self, file: InputFile, problem: str, solutions: Sequence[InputFile], requested_problems: Sequence[str]
    ) -> bool:
        """Return whether one of `solutions` implements `problem`, and `file` has the same learner or only calls it."""
        answer_key = self._get_answer_key(problem)
        code = file.source.text if file.source else ""
        # A file that imports the function and never calls it is submitting that function as its own solution.
        is_caller = (
            not requested_problems
            and uses_without_defining(code, answer_key)
            and any(code.count(name) > 1 for name in answer_key["card"]["defines"])
        )
        return any(
            solution.source
            and problem in solution.problems
            and (is_caller or not self._belong_to_different_learners(file, solution))
            and count_required_definitions(solution.source.text, answer_key).implemented
            for solution in solutions
        )

    def _belong_to_different_learners(self, first: InputFile, second: InputFile) -> bool:
        return self._classifier.belong_to_different_learners(first.path.absolute().parts, second.path.absolute().parts)
