"""Detects which LMS, if any, exported a list of files. Only files that may contain code count as evidence."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from grader.submissions.classifier import HANDOUT_DIRECTORY_NAME, FileClassifier
from grader.submissions.code_files import is_code_file
from grader.submissions.files import FileEntry
from grader.submissions.lms import LMS_LAYOUTS, DirectoryListing, LmsLayout, ParsedFilename, may_be_lms_name
from grader.submissions.names import get_file_stem
from grader.submissions.uploads import PathParts

_MAX_DEPTH = 6  # An LMS's names are searched for in this many leading parts of a path.
_ROOT: PathParts = ()

# A file, and the parsed name of the file itself or of its enclosing directory.
type _NamedFile = tuple[FileEntry, ParsedFilename]


class DetectedLms(NamedTuple):
    layout: LmsLayout
    parsed_names: dict[PathParts, ParsedFilename]  # By the path of the file or directory that has the name.

    @property
    def is_certain(self) -> bool:
        """Whether the match cannot be a coincidence, as it can for one learner's `run_1_100_gae.py`."""
        if not self.layout.is_ambiguous:
            return True
        parsed_names = self.parsed_names.values()
        return len({parsed.person.name for parsed in parsed_names}) > 1 or all(map(_has_long_ids, parsed_names))


def find_named_path(parts: PathParts, named_paths: Container[PathParts]) -> PathParts | None:
    """Return the shortest prefix of `parts` in `named_paths`, so that no learner's file can name another learner."""
    for end in range(1, min(len(parts), _MAX_DEPTH) + 1):
        if parts[:end] in named_paths:
            return parts[:end]
    return None


def detect_lms(files: Sequence[FileEntry], classifier: FileClassifier) -> DetectedLms | None:
    """Return the LMS whose names cover the most code among `files`, or None if none has credible names."""
    directories = _list_candidate_directories(files)
    if not directories:
        return None
    code_files = [file for file in files if is_code_file(file)]
    best_lms, best_score = None, (0, 0)
    for layout in LMS_LAYOUTS:
        parsed_names = {
            (*directory.path, name): parsed
            for directory in directories
            for name, parsed in layout.parse_names(directory).items()
        }
        if parsed_names:
            parsed_names = _filter_credible_names(layout, parsed_names, code_files or files, classifier)
        if not parsed_names:
            continue
        named_paths = [path for file in code_files if (path := find_named_path(file.parts, parsed_names))]
        # A tie goes to the outer names, since a learner's own files may have the names of another LMS.
        score = (len(named_paths), -sum(map(len, named_paths)))
        if best_lms is None or score > best_score:
            best_lms, best_score = DetectedLms(layout, parsed_names), score
    return best_lms


def _list_candidate_directories(files: Sequence[FileEntry]) -> list[DirectoryListing]:
    """Return a listing of each directory in which a child may have an LMS's name."""
    paths = {
        file.parts[:depth]
        for file in files
        for depth, name in enumerate(file.parts[:_MAX_DEPTH])
        if may_be_lms_name(name)
    }
    if not paths:
        return []
    child_files: dict[PathParts, dict[str, FileEntry]] = {path: {} for path in paths}
    child_directories: dict[PathParts, dict[str, None]] = {path: {} for path in paths}  # Ordered sets.
    for file in files:
        for depth, name in enumerate(file.parts[:_MAX_DEPTH]):
            path = file.parts[:depth]
            if not name or path not in paths:
                continue
            if depth + 1 == len(file.parts):
                child_files[path][name] = file
            else:
                child_directories[path][name] = None

    spreadsheet_directories = {file.parts[:-1] for file in files if file.parts[-1].lower().endswith((".xlsx", ".xls"))}
    listings = []
    for path in sorted(paths):
        has_spreadsheet = any(path[:end] in spreadsheet_directories for end in range(len(path) + 1))
        listings.append(DirectoryListing(path, child_files[path], child_directories[path], has_spreadsheet))
    return listings


def _filter_credible_names(
    layout: LmsLayout,
    parsed_names: dict[PathParts, ParsedFilename],
    files: Sequence[FileEntry],
    classifier: FileClassifier,
) -> dict[PathParts, ParsedFilename]:
    """Return `parsed_names` without those among one learner's own `files`, such as `bob/plots/loss_1_100_a.png`."""
    statistics = _NameStatistics(parsed_names, files)
    if layout.is_ambiguous:
        directories = statistics.select_directories_for_ambiguous_layout(classifier)
    else:
        directories = set(filter(statistics.is_export_directory, {path[:-1] for path in parsed_names}))
    return {path: parsed for path, parsed in parsed_names.items() if path[:-1] in directories}


class _NameStatistics:
    """How the files that have one LMS's names are distributed over directories."""

    def __init__(self, parsed_names: Mapping[PathParts, ParsedFilename], files: Sequence[FileEntry]) -> None:
        # By the directory whose children have the names.
        self._named_files: dict[PathParts, list[_NamedFile]] = defaultdict(list)
        # Both counts are by top-level directory. Files and names at the top level count under `_ROOT`.
        self._file_counts: Counter[PathParts] = Counter()
        self._named_file_counts: Counter[PathParts] = Counter()
        for file in files:
            if named_path := find_named_path(file.parts, parsed_names):
                directory = named_path[:-1]
                self._named_files[directory].append((file, parsed_names[named_path]))
                self._named_file_counts[directory[:1]] += 1
                self._file_counts[directory[:1]] += 1
            elif not any(map(HANDOUT_DIRECTORY_NAME.fullmatch, file.parts[:-1])):
                self._file_counts[file.parts[:-1][:1]] += 1
        self._multi_learner_directories = {
            directory
            for directory, named_files in self._named_files.items()
            if len({parsed.person.name for _, parsed in named_files}) > 1
        }

    def is_export_directory(self, directory: PathParts) -> bool:
        """Return whether names in `directory` are credible, for a layout that cannot match by coincidence."""
        if directory == _ROOT or directory in self._multi_learner_directories:
            return True
        return self._named_file_counts[directory[:1]] == self._file_counts[directory[:1]]

    def select_directories_for_ambiguous_layout(self, classifier: FileClassifier) -> set[PathParts]:
        """Return the directories whose names are credible, for a layout that can match by coincidence."""
        directories = {
            directory
            for directory, named_files in self._named_files.items()
            if directory != _ROOT
            and self._named_file_counts[directory[:1]] >= 0.75 * self._file_counts[directory[:1]]
            and _contains_solution(named_files, classifier)
        }
        if _ROOT in self._multi_learner_directories or self._named_file_counts[_ROOT] > 0.5 * self._file_counts[_ROOT]:
            return directories | {_ROOT}
        if directories & self._multi_learner_directories:
            return directories
        if self._named_file_counts == self._file_counts and self._has_distinct_learner_per_directory():
            return directories
        return set()

    def _has_distinct_learner_per_directory(self) -> bool:
        """Return whether the first names of all directories are of different learners, and have long ids."""
        first_names = [parsed for (_, parsed), *_ in self._named_files.values()]
        learner_names = {parsed.person.name for parsed in first_names}
        return len(learner_names) == len(first_names) and all(map(_has_long_ids, first_names))


def _contains_solution(named_files: Sequence[_NamedFile], classifier: FileClassifier) -> bool:
    """Return whether one of `named_files` is a solution. If they are not code, they cannot be checked, and pass."""
    return any(
        classifier.matcher.match_file_name(parsed.file_name)
        or not is_code_file(file)
        or classifier.find_solved_problems(file)
        for file, parsed in named_files
    )


def _has_long_ids(parsed: ParsedFilename) -> bool:
    """Return whether the ids in `parsed` have three or more digits, as Canvas's do. A directory's name passes."""
    if not parsed.file_name:
        return True
    return len(parsed.person.id) > 2 and not 0 < parsed.attachment_id < 100


def would_merge_learners(
    parsed_names: Mapping[PathParts, ParsedFilename], files: Sequence[FileEntry], classifier: FileClassifier
) -> bool:
    """Return whether `parsed_names` would give one id to solutions that are named after different learners.

    That happens with `cs_285_20261001_ada.py` and `cs_285_20261002_bob.py`. At least half of the code among `files`
    must be affected.
    """
    named_files = [
        (file, parsed_names[file.parts]) for file in files if file.parts in parsed_names and is_code_file(file)
    ]
    files_by_id: dict[str, dict[str, FileEntry]] = defaultdict(dict)  # Then by the learner name in the file name.
    for file, parsed in named_files:
        if learner_name := classifier.extract_learner_name(get_file_stem(parsed.file_name)):
            files_by_id[parsed.person.id][learner_name] = file
    if not files_by_id:
        return False
    for file, parsed in named_files:
        if parsed.person.id not in files_by_id and classifier.find_solved_problems(file):
            return False  # Only the LMS's name identifies the author of this solution.

    merged_count = 0
    for files_by_name in files_by_id.values():
        if len(files_by_name) > 1:
            solver_counts = Counter([*classifier.find_solved_problems(file) for file in files_by_name.values()])
            merged_count += max((count for count in solver_counts.values() if count > 1), default=0)
    return merged_count > 0 and 2 * merged_count >= len(named_files)
