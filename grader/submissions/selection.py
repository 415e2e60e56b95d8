"""Selects one of a learner's files as the solution to each problem, and records the status of every file."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from grader.models.answer_key import AnswerKey
from grader.models.results import ResultState
from grader.models.source import PACKAGE_INITIALIZER, Source
from grader.models.unmatched import AUXILIARY_MESSAGE
from grader.submissions.auxiliary import find_probable_solutions
from grader.submissions.importable_modules import attach_submitted_files
from grader.submissions.matching import ProblemMatcher, count_required_definitions
from grader.submissions.reading import UnreadableFileError, is_archive, may_contain_code
from grader.submissions.uploads import (
    GRADED,
    IGNORED,
    SUPERSEDED,
    USED,
    Attempt,
    InventoryEntry,
    Learner,
    Upload,
    read_uploads,
)
from grader.utils.text import escape_to_one_line
lazy from grader.submissions.packages import assemble_package, find_package_depth, get_package_name

_COPY_SUFFIX = re.compile(r"(?:[-(](?P<copy>[0-9]{1,4})\)?|[-_ ][vV](?P<version>[0-9]{1,4}))\.\w+$")
CANVAS_DUPLICATE_SUFFIX = re.compile(r"-(?:[0-9]{1,4}|[0-9a-f]{8}[-0-9a-f]{28})(?=\.\w+$)")
_MAX_OTHER_CANDIDATES = 5
_EARLIER_ATTEMPT_MESSAGE = "It is of an earlier attempt."

type _Inventory = dict[str, InventoryEntry]  # By display path.


class SolutionFile(NamedTuple):
    """The file that is graded for one learner and problem."""

    submission: str  # Its display path.
    source: Source
    note: str  # Names the other solutions to the problem, if there are any.
    is_from_last_attempt: bool = True
    other_candidates: tuple[Source, ...] = ()  # The first of those that `note` names, with their display paths.


class UnmatchedFile(NamedTuple):
    """A file that is unreadable or matches no problem, and so gets a result of its own.

    The course database stores it by position, so the fields must keep their order.
    """

    state: ResultState
    submission: str  # Its display path.
    message: str


class SubmissionSelection(NamedTuple):
    """What is graded of one learner's uploads."""

    solutions: dict[str, SolutionFile]  # By problem.
    unmatched_files: list[UnmatchedFile]
    inventory: list[InventoryEntry]
    superseded_solutions: dict[str, str]  # By problem, the path of a solution that only an earlier attempt has.
    last_attempt: Attempt
    digest: bytes  # A hash of the code in `last_attempt`, regardless of file names. Empty if it has no code.
    uploads: list[Upload]  # With each readable archive replaced by its members.


class _CodeFile(NamedTuple):
    upload: Upload
    source: Source
    display_path: str
    unpacked_path: str  # Its path if every enclosing archive were extracted in place.


class _LearnerFiles:
    """One learner's uploads, grouped by how they can be used."""

    def __init__(self) -> None:
        self.code_files: list[_CodeFile] = []  # Latest attempt first.
        self.candidates: dict[str, list[_CodeFile]] = defaultdict(list)  # The possible solutions, by problem.
        self.unmatched: list[tuple[Upload, UnmatchedFile]] = []
        self.inventory: _Inventory = {}
        self.uploads: list[Upload] = []


def infer_assignment_problems(matcher: ProblemMatcher, learners: Sequence[Learner]) -> list[str]:
    """Return the problems that any of `learners` solved. Weak matches count only if there is no certain one."""
    certain_problems: set[str] = set()
    possible_problems: set[str] = set()
    for learner in learners:
        unnamed_uploads = []
        for upload in learner.uploads:
            is_code = may_contain_code(upload.name) and not is_archive(upload.name) and not upload.file.ignore_reason
            if is_code and (problem := matcher.match_file_name(upload.name)):
                certain_problems.add(problem)
            else:
                unnamed_uploads.append(upload)
        if not unnamed_uploads:
            continue
        for upload, content in read_uploads(unnamed_uploads):
            if not isinstance(content, Source):
                continue
            if problem := matcher.match_file_name(upload.name):  # A member of an archive.
                certain_problems.add(problem)
            elif problems := matcher.match_package_directories(upload.path_parts[:-1]):
                certain_problems.update(problems)
            elif not certain_problems or matcher.may_define_any(content.text, matcher.problem_ids - certain_problems):
                problems = matcher.match_file(upload.name, content.text)
                if matcher.match_definitions(content.text):
                    certain_problems.update(problems)
                else:
                    possible_problems.update(problems)
    return sorted(certain_problems or possible_problems)


class SolutionSelector:
    def __init__(
        self, matcher: ProblemMatcher, answer_keys: Mapping[str, AnswerKey], *, last_attempt_only: bool = False
    ) -> None:
        """`answer_keys` has the assigned problems. With `last_attempt_only`, no earlier attempt is ever graded."""
        self.matcher = matcher
        self.answer_keys = answer_keys
        self.last_attempt_only = last_attempt_only
        self._package_names = {
            problem: get_package_name(key["card"])
            for problem, key in answer_keys.items()
            if "is_package" in key["card"]
        }

    def select_solutions(self, learner: Learner) -> SubmissionSelection:
        """Read the uploads of `learner`, and select a solution to each assigned problem."""
        last_attempt = learner.last_attempt
        files = self._read_files(learner.uploads)
        inventory = files.inventory
        for upload, unmatched in files.unmatched:
            path = unmatched.submission
            if upload.attempt < last_attempt:
                inventory[path] = InventoryEntry(path, SUPERSEDED, _EARLIER_ATTEMPT_MESSAGE)
            else:
                inventory[path] = InventoryEntry(path, IGNORED, unmatched.message)

        solutions, superseded_solutions = {}, {}
        for problem, candidates in files.candidates.items():
            eligible = candidates
            if self.last_attempt_only:
                eligible = [file for file in candidates if file.upload.attempt == last_attempt]
            if eligible:
                solutions[problem] = self._select_solution(problem, eligible, files)
                continue
            superseded_solutions[problem] = candidates[0].display_path
            for file in candidates:
                path = file.display_path
                inventory.setdefault(path, InventoryEntry(path, SUPERSEDED, _EARLIER_ATTEMPT_MESSAGE))

        unused = [(upload, file) for upload, file in files.unmatched if inventory[file.submission].status == IGNORED]
        unmatched_files = self._mark_auxiliary_files(unused, solutions) if unused else []
        digest = _hash_attempt_code(files.code_files, last_attempt)
        return SubmissionSelection(
            solutions,
            unmatched_files,
            sorted(inventory.values()),
            superseded_solutions,
            last_attempt,
            digest,
            files.uploads,
        )

    def _read_files(self, uploads: Sequence[Upload]) -> _LearnerFiles:
        """Read `uploads`, and match them to the assigned problems. The inventory gets only the ignored files."""
        files = _LearnerFiles()
        non_code_files: list[tuple[Upload, str]] = []
        for upload, content in read_uploads(uploads):
            files.uploads.append(upload)
            path = escape_to_one_line(upload.file.display_path)
            if content is None:
                files.inventory[path] = InventoryEntry(path, IGNORED, upload.file.ignore_reason or "It is not code.")
                if not upload.file.ignore_reason:
                    non_code_files.append((upload, path))
            elif isinstance(content, UnreadableFileError):
                files.unmatched.append((upload, UnmatchedFile("unreadable", path, str(content))))
            else:
                file = _CodeFile(upload, content, path, _get_unpacked_path(upload))
                files.code_files.append(file)
                problems = self.matcher.match_assigned_problems(upload.name, content.text, self.answer_keys)
                for problem, package_name in self._package_names.items():
                    if package_name in upload.path_parts[:-1] and problem not in problems:
                        problems.append(problem)
                for problem in problems:
                    files.candidates[problem].append(file)
                if not problems:
                    message = "It answers no problem of the assignment."
                    files.unmatched.append((upload, UnmatchedFile("unmatched", path, message)))

        # A report or a data file beside the code is not an error, unless it seems to be intended as a solution.
        for upload, path in non_code_files:
            named_problem = self.matcher.match_file_name(upload.name.rpartition(".")[0])
            if not files.candidates or (named_problem and named_problem not in files.candidates):
                message = "It is not a .py file or a notebook."
                files.unmatched.append((upload, UnmatchedFile("unreadable", path, message)))
        return files

    def _select_solution(self, problem: str, eligible: Sequence[_CodeFile], files: _LearnerFiles) -> SolutionFile:
        """Return the best of the `eligible` files for `problem`, and update `files.inventory`."""
        selected = eligible[0]
        if len(eligible) > 1:
            selected = max(eligible, key=lambda file: self._rank_candidate(file, problem))
        importable_files = _get_importable_files(selected, files.code_files) if len(files.code_files) > 1 else {}
        source = attach_submitted_files(
            selected.source, selected.unpacked_path, {path: file.source for path, file in importable_files.items()}
        )
        rejected = [file for file in files.candidates[problem] if file is not selected]
        # A module that a notebook writes with `%%writefile` is not among the importable files.
        imported = [importable_files[module.path] for module in source.local_modules if module.path in importable_files]
        if problem in self._package_names and (package := self._select_package(problem, selected, files.code_files)):
            source, imported = package
            rejected = [file for file in rejected if file not in imported]
        _record_selection(files.inventory, problem, selected, rejected, imported)

        others = self._filter_other_solutions(problem, selected, rejected) if rejected else []
        other_paths = ", ".join(file.display_path for file in others)
        note = f"Graded {selected.display_path}, and not {other_paths}." if others else ""
        other_sources = tuple(file.source._replace(path=file.display_path) for file in others[:_MAX_OTHER_CANDIDATES])
        is_from_last_attempt = selected.upload.attempt == files.code_files[0].upload.attempt
        return SolutionFile(selected.display_path, source, note, is_from_last_attempt, other_sources)

    def _select_package(
        self, problem: str, selected: _CodeFile, code_files: Sequence[_CodeFile]
    ) -> tuple[Source, list[_CodeFile]] | None:
        """Return the package that contains `selected` and the files that it is made of, or None if there is none."""
        path_parts = selected.unpacked_path.split("/")
        depth = find_package_depth(path_parts, self.answer_keys[problem])
        if depth is None:
            return None
        prefix = "".join(f"{part}/" for part in path_parts[:depth])
        modules = {
            path.removeprefix(prefix): file
            for path, file in _get_importable_files(selected, code_files).items()
            if path.startswith(prefix) and path.endswith(".py")
        }
        readers = {path: partial(attrgetter("source"), file) for path, file in modules.items()}
        package = assemble_package(self.answer_keys[problem], path_parts[depth - 1] if depth else "", readers)
        package_prefix = package.path.removesuffix(PACKAGE_INITIALIZER)
        used_paths = {file.path.removeprefix(package_prefix) for file in (package, *package.local_modules)}
        return package, [file for path, file in modules.items() if path in used_paths]

    def _rank_candidate(self, file: _CodeFile, problem: str) -> tuple[object, ...]:
        """Return a key that is greatest for the best solution to `problem`.

        Modification times are not used, so that every copy of a submission gives the same selection.
        """
        upload = file.upload
        counts = count_required_definitions(file.source.text, self.answer_keys[problem])
        return (
            counts.implemented,
            counts.defined,
            upload.attempt,
            self.matcher.match_file_name(upload.name) == problem,
            upload.attachment_id,
            -len(upload.path_parts),
            _parse_copy_number(upload.name),
        )

    def _filter_other_solutions(self, problem: str, selected: _CodeFile, rejected: list[_CodeFile]) -> list[_CodeFile]:
        """Return those of `rejected` that are also solutions to `problem`."""
        answer_key = self.answer_keys[problem]
        if _is_unimplemented(selected.source, answer_key):
            return rejected
        # A test or a training script that only imports the function is not a second solution.
        return [file for file in rejected if self.matcher.is_solution(file.upload.name, file.source.text, answer_key)]

    def _mark_auxiliary_files(
        self, unused: Sequence[tuple[Upload, UnmatchedFile]], solutions: Mapping[str, SolutionFile]
    ) -> list[UnmatchedFile]:
        """Return the `unused` files, with `AUXILIARY_MESSAGE` on each readable one that is not a probable solution."""
        file_names = {index: upload.name for index, (upload, file) in enumerate(unused) if file.state == "unmatched"}
        unsolved_problems = [
            problem
            for problem, answer_key in self.answer_keys.items()
            if problem not in solutions or _is_unimplemented(solutions[problem].source, answer_key)
        ]
        auxiliary_indexes = set(file_names)
        if unsolved_problems or not solutions:
            auxiliary_indexes -= find_probable_solutions(
                file_names,
                unsolved_problems if self.answer_keys else self.matcher.problem_ids,
                is_solution_missing=True,
                has_solution=bool(solutions),
            )
        return [
            file._replace(message=AUXILIARY_MESSAGE) if index in auxiliary_indexes else file
            for index, (_, file) in enumerate(unused)
        ]


def _record_selection(
    inventory: _Inventory,
    problem: str,
    selected: _CodeFile,
    rejected: Sequence[_CodeFile],
    imported: Sequence[_CodeFile],
) -> None:
    """Update `inventory` for `problem`. A file that is graded for another problem keeps that status."""
    selected_path = selected.display_path
    for file in rejected:
        path = file.display_path
        if path not in inventory or inventory[path].status != GRADED:
            inventory[path] = InventoryEntry(path, SUPERSEDED, f"{selected_path} is the answer to {problem}.")
    for file in imported:
        path = file.display_path
        if path not in inventory or inventory[path].status == IGNORED:
            inventory[path] = InventoryEntry(path, USED, f"{selected_path} may import it.")
    # The reason of a graded file is the list of its problems.
    previous = inventory.get(selected_path)
    problems = f"{previous.reason}, {problem}" if previous and previous.status == GRADED else problem
    inventory[selected_path] = InventoryEntry(selected_path, GRADED, problems)


def _hash_attempt_code(code_files: Sequence[_CodeFile], attempt: Attempt) -> bytes:
    """Return a hash of the content of the `code_files` in `attempt`, or b"" if there are none."""
    hashes = sorted(file.source.sha256 for file in code_files if file.upload.attempt == attempt)
    return hashlib.sha256(" ".join(hashes).encode()).digest()[:12] if hashes else b""


def _parse_copy_number(file_name: str) -> int:
    """Return 0 for an original, 1 for its first copy (`gae (1).py`, `gae-1.py` or `gae_v2.py`), and so on."""
    match = _COPY_SUFFIX.search(file_name)
    if not match:
        return 0
    return int(match["copy"]) if match["copy"] else int(match["version"]) - 1


def _is_unimplemented(source: Source, answer_key: AnswerKey) -> bool:
    return not count_required_definitions(source.text, answer_key).implemented


def _get_unpacked_path(upload: Upload) -> str:
    directories = [part for part in upload.path_parts[:-1] if not is_archive(part)]
    return escape_to_one_line("/".join([*directories, upload.name]))


def _get_enclosing_archives(upload: Upload) -> list[str]:
    return [part for part in upload.path_parts[:-1] if is_archive(part)]


def _get_importable_files(solution: _CodeFile, code_files: Sequence[_CodeFile]) -> dict[str, _CodeFile]:
    """Return the `code_files` in the attempt of `solution`, by unpacked path.

    Of two files with one path, the one in the same archive as `solution` is preferred, and then the later upload.
    """
    solution_archives = _get_enclosing_archives(solution.upload)

    def get_priority(file: _CodeFile) -> tuple[bool, bool, int]:
        return file is solution, _get_enclosing_archives(file.upload) == solution_archives, file.upload.attachment_id

    attempt_files = [file for file in code_files if file.upload.attempt == solution.upload.attempt]
    importable_files = {}
    for file in sorted(attempt_files, key=get_priority):
        path = file.unpacked_path
        # Canvas renames a second upload of `helpers.py` to `helpers-1.py`, which cannot be imported.
        if file.upload.attachment_id and file is not solution and not _get_enclosing_archives(file.upload):
            path = CANVAS_DUPLICATE_SUFFIX.sub("", path)
        importable_files[path] = file
    return importable_files
