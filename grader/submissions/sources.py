"""Converts the PATH arguments of `grade` to submission sources: lists of the files of a class or of a part of one."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from grader.submissions.classifier import MAX_NAMES_PER_LEARNER, SECTION_DIRECTORY_NAME, FileClassifier
from grader.submissions.code_files import is_code_file
from grader.submissions.files import (
    IGNORED_NAME_MESSAGE,
    IGNORED_NAMES,
    FileEntry,
    list_archive,
    try_list_archive,
    walk_directory,
)
from grader.submissions.lms import parse_person_from_filename
from grader.submissions.lms_detection import DetectedLms, detect_lms
from grader.submissions.names import get_common_prefix, get_file_stem
from grader.submissions.reading import (
    SYMLINK_MESSAGE,
    UnreadableFileError,
    is_archive,
    traverses_symlink,
)
from grader.submissions.uploads import PathParts
from grader.utils.errors import GraderError

# Files in an `--out` directory.
DATABASE_FILE_NAME = "journal.sqlite"
FEEDBACK_ARCHIVE_NAME = "feedback.zip"

_OUTPUT_DIRECTORY_MESSAGE = "It is the --out folder of a run."


class SubmissionSource(NamedTuple):
    """The files under one directory or in one archive."""

    source_path: str
    files: list[FileEntry]
    # Whether the PATHs named individual children of the directory `source_path`, which may have others.
    is_partial: bool = False


class _SourceKind(Enum):
    CLASS = auto()  # It has the submissions of several learners.
    SINGLE_LEARNER = auto()  # It is the submission of the learner whom it is named after.
    UNKNOWN = auto()


def list_submission_sources(paths: Sequence[Path], excluded_paths: Mapping[str, str]) -> list[SubmissionSource]:
    """Return a source for each directory or archive in `paths`, and one for the other `paths` in each directory.

    `excluded_paths` maps the real path of each file or directory that must be ignored to the reason.
    """
    sources: list[SubmissionSource] = []
    partial_sources: dict[str, SubmissionSource] = {}
    distinct_paths = {os.path.abspath(path): path for path in paths}.values()
    for path in distinct_paths:
        listing = _list_path(path, excluded_paths, is_only_path=len(distinct_paths) == 1)
        if isinstance(listing, SubmissionSource):
            sources.append(listing)
            continue
        directory = str(path.parent)
        if directory not in partial_sources:
            partial_sources[directory] = SubmissionSource(directory, [], is_partial=True)
            sources.append(partial_sources[directory])
        partial_sources[directory].files.append(listing)
    return sources


def _list_path(path: Path, excluded_paths: Mapping[str, str], *, is_only_path: bool) -> SubmissionSource | FileEntry:
    """Return the source for a directory or archive. Return one entry for any other, ignored or unreadable `path`."""
    if not os.path.lexists(path):
        raise GraderError(f"{path} does not exist.")
    entry = FileEntry(str(path), (path.name,))
    if traverses_symlink(path):
        if path.is_dir() or is_archive(path.name):
            raise GraderError(f"{path}: {SYMLINK_MESSAGE}")
        entry = entry._replace(rejection_reason=SYMLINK_MESSAGE)

    if not is_only_path:  # A shell glob includes paths that a directory walk would ignore.
        default_reason = IGNORED_NAME_MESSAGE if path.name in IGNORED_NAMES else ""
        if ignore_reason := excluded_paths.get(os.path.realpath(os.path.abspath(path)), default_reason):
            return entry._replace(ignore_reason=ignore_reason)

    if path.is_dir():
        files = _exclude_output_directories(list(walk_directory(path, excluded_paths)))
        if (path / DATABASE_FILE_NAME).exists() and not any(map(_is_submitted_code, files)):
            return entry._replace(ignore_reason=_OUTPUT_DIRECTORY_MESSAGE)
        return SubmissionSource(str(path), files)

    if is_archive(path.name) and path.is_file():
        try:
            return SubmissionSource(str(path), _exclude_output_directories(list_archive(str(path), path)))
        except UnreadableFileError as error:
            if is_only_path:
                raise GraderError(f"{path}: {error}") from None
            return entry._replace(rejection_reason=str(error))
    return entry


def _is_submitted_code(file: FileEntry) -> bool:
    """Return whether `file` may contain code, and is not a feedback archive that grader wrote."""
    return is_code_file(file) and not file.name.startswith(get_file_stem(FEEDBACK_ARCHIVE_NAME))


def _exclude_output_directories(files: list[FileEntry]) -> list[FileEntry]:
    """Replace the `files` in each earlier `--out` directory with one ignored entry.

    Such a directory has a course database and no code. With code, it is a learner's directory.
    """
    databases = {file.parts[:-1]: file for file in files if file.parts[-1] == DATABASE_FILE_NAME and file.parts[1:]}
    if not databases:
        return files
    for file in filter(_is_submitted_code, files):
        for end in range(1, len(file.parts)):
            databases.pop(file.parts[:end], None)
    retained = [file for file in files if all(file.parts[:end] not in databases for end in range(len(file.parts)))]
    ignored = [
        FileEntry(os.path.dirname(database.display_path), directory_parts, ignore_reason=_OUTPUT_DIRECTORY_MESSAGE)
        for directory_parts, database in databases.items()
    ]
    return retained + ignored


def regroup_single_learner_sources(
    sources: Sequence[SubmissionSource], classifier: FileClassifier, *, has_layout: bool
) -> list[SubmissionSource]:
    """Turn each of `sources` that is one learner's submission into a child of a source for its parent directory.

    In `grade ada.zip bob.zip` or `grade class/*`, each PATH is a learner, and not a class. With `has_layout`, this
    applies only to a PATH that has an LMS's name.
    """
    if len(sources) > 1 and not has_layout:
        single_learner_flags = _flag_single_learner_sources(sources, classifier)
    else:
        single_learner_flags = [False] * len(sources)

    regrouped: dict[tuple[str, bool], SubmissionSource] = {}
    for source, is_single_learner in zip(sources, single_learner_flags, strict=True):
        if not source.is_partial and (is_single_learner or _is_single_lms_submission(source, classifier)):
            source = _rebase_on_parent_directory(source)
        key = source.source_path, source.is_partial
        regrouped.setdefault(key, source._replace(files=[])).files.extend(source.files)
    return list(regrouped.values())


def _flag_single_learner_sources(sources: Sequence[SubmissionSource], classifier: FileClassifier) -> list[bool]:
    """Return whether each of `sources` is one learner's submission, using the other sources as evidence."""
    kinds = [None if source.is_partial else _classify_source(source, classifier) for source in sources]

    # Among sibling PATHs that are single learners, an apparent class may be one learner with several solutions.
    single_learner_counts = Counter(
        _get_peer_group_key(source)
        for source, kind in zip(sources, kinds, strict=True)
        if kind is _SourceKind.SINGLE_LEARNER
    )
    for index, source in enumerate(sources):
        if (
            kinds[index] is _SourceKind.CLASS
            and single_learner_counts[_get_peer_group_key(source)] > 1
            and _may_be_single_learner(source, classifier)
        ):
            kinds[index] = _SourceKind.SINGLE_LEARNER

    # Unknown sources follow the majority. Without one, a child name that they all share cannot be a learner's.
    unknown_sources = [source for source, kind in zip(sources, kinds, strict=True) if kind is _SourceKind.UNKNOWN]
    class_count = kinds.count(_SourceKind.CLASS)
    single_learner_kinds = {_SourceKind.SINGLE_LEARNER}
    if kinds.count(_SourceKind.SINGLE_LEARNER) > class_count or (
        not class_count and _share_child_name(unknown_sources)
    ):
        single_learner_kinds.add(_SourceKind.UNKNOWN)
    return [kind in single_learner_kinds for kind in kinds]


def _share_child_name(sources: Sequence[SubmissionSource]) -> bool:
    """Return whether there are several `sources`, and all have code under one top-level name."""
    child_names = [{file.parts[0] for file in _filter_code_files(source.files)} for source in sources]
    return len(sources) > 1 and bool(set.intersection(*child_names))


def _rebase_on_parent_directory(source: SubmissionSource) -> SubmissionSource:
    """Return a partial source for the parent directory of `source`, with `source` as its only child."""
    name = _get_base_name(source)
    if os.path.isdir(source.source_path):
        files = [file._replace(parts=(name, *file.parts)) for file in source.files]
        files.append(FileEntry(source.source_path, (name, "")))
    else:
        files = [FileEntry(source.source_path, (name,))]
    return SubmissionSource(os.path.normpath(os.path.join(source.source_path, os.pardir)), files, is_partial=True)


def _get_base_name(source: SubmissionSource) -> str:
    return os.path.basename(os.path.abspath(source.source_path))


def _get_peer_group_key(source: SubmissionSource) -> tuple[str, bool]:
    """Return what the PATHs from one shell glob share: their parent directory, and whether they are archives."""
    return os.path.dirname(os.path.abspath(source.source_path)), is_archive(source.source_path)


def _may_be_single_learner(source: SubmissionSource, classifier: FileClassifier) -> bool:
    """Return whether an apparent class may be one learner: `gae.py` and a few others, or `lee.py` and `lee_b.py`."""
    if SECTION_DIRECTORY_NAME.fullmatch(get_file_stem(_get_base_name(source))):
        return False
    if _detect_source_lms(source, classifier):
        return False
    names = set()
    for file in _filter_code_files(source.files):
        if classifier.find_solved_problems(file):
            names.add(next(filter(None, classifier.extract_learner_names(file.parts)), ""))
    if len(names - {""}) > MAX_NAMES_PER_LEARNER:
        return False
    has_unnamed_solution = "" in names
    return has_unnamed_solution or bool(set.intersection(*(set(name.split()) for name in names)))


def _is_single_lms_submission(source: SubmissionSource, classifier: FileClassifier) -> bool:
    """Return whether `source` is one learner's directory or archive, taken from an LMS export."""
    if not parse_person_from_filename(_get_base_name(source)):
        return False
    return _classify_source(source, classifier) is not _SourceKind.CLASS


def _filter_code_files(files: Sequence[FileEntry]) -> list[FileEntry]:
    return [file for file in files if is_code_file(file) and not file.ignore_reason]


def _detect_source_lms(source: SubmissionSource, classifier: FileClassifier) -> DetectedLms | None:
    return detect_lms([file for file in source.files if not file.ignore_reason], classifier)


def _classify_source(source: SubmissionSource, classifier: FileClassifier) -> _SourceKind:
    """Return CLASS for an LMS export, or if solutions to one problem are under the names of two other learners.

    Otherwise return SINGLE_LEARNER if a solution is under no other learner's name.
    """
    lms = _detect_source_lms(source, classifier)
    if lms and lms.is_certain:
        return _SourceKind.CLASS
    source_name = classifier.extract_learner_name(get_file_stem(_get_base_name(source)))
    author_by_problem: dict[str, str] = {}
    has_own_solution = False
    for file in _filter_code_files(source.files):
        other_names = [name for name in classifier.extract_learner_names(file.parts) if name not in ("", source_name)]
        if other_names:
            author = other_names[0]
            for problem in classifier.find_solved_problems(file):
                if author_by_problem.setdefault(problem, author) != author:
                    return _SourceKind.CLASS
        elif not has_own_solution:
            is_named_after_problem = classifier.matcher.match_file_name(file.name)
            has_own_solution = bool(is_named_after_problem or classifier.find_solved_problems(file))
    return _SourceKind.SINGLE_LEARNER if has_own_solution else _SourceKind.UNKNOWN


def expand_class_archives(source: SubmissionSource, classifier: FileClassifier) -> Iterator[SubmissionSource]:
    """Yield a source for each top-level archive of `source` that contains a class, then `source` without those."""
    if source.is_partial:
        yield source
        return
    is_only_code_file = len(_filter_code_files(source.files)) == 1
    remaining_files = []
    for file in source.files:
        is_top_level_archive = len(file.parts) == 1 and is_archive(file.name) and not file.member
        if is_top_level_archive and (archive := _open_class_archive(file, classifier, is_only_code_file)):
            yield archive
        else:
            remaining_files.append(file)
    yield source._replace(files=remaining_files)


def _open_class_archive(
    file: FileEntry, classifier: FileClassifier, is_only_code_file: bool
) -> SubmissionSource | None:
    """Return the source for the archive `file` if it is an LMS export, or if it is a class and `is_only_code_file`."""
    if file.ignore_reason or parse_person_from_filename(file.name):
        return None
    archive = SubmissionSource(file.display_path, try_list_archive(file))
    lms = _detect_source_lms(archive, classifier)
    if lms and len({parsed_name.people for parsed_name in lms.parsed_names.values()}) > 1:
        return archive
    if is_only_code_file and _classify_source(archive, classifier) is _SourceKind.CLASS:
        return archive
    return None


def find_wrapper_directory(source: SubmissionSource, classifier: FileClassifier) -> PathParts:
    """Return the directory that encloses all the code in an archive, as archiving a directory produces.

    The path stops above a learner's directory. It is empty if `source` is not an archive.
    """
    code_files = [file for file in _filter_code_files(source.files) if not file.rejection_reason]
    if not code_files:
        return _find_document_wrapper(source, classifier)
    if not code_files[0].member:
        return ()
    prefix = get_common_prefix([file.parts[:-1] for file in code_files])
    if not prefix:
        return ()
    inner_files = [file._replace(parts=file.parts[len(prefix) :]) for file in code_files]
    child_names = {classifier.extract_learner_names(file.parts)[0] for file in inner_files} - {""}
    if len(child_names) > 1:
        kind = _classify_source(SubmissionSource(prefix[-1], inner_files), classifier)
        if kind is not _SourceKind.SINGLE_LEARNER:
            return prefix
    for depth, name in enumerate(classifier.extract_learner_names(code_files[0].parts)[: len(prefix) + 1]):
        if name:
            return prefix[:depth]
    return ()


def _find_document_wrapper(source: SubmissionSource, classifier: FileClassifier) -> PathParts:
    """Return the directory that encloses several learners' directories in an archive that has no code."""
    files = [file for file in source.files if file.member and not file.is_directory]
    prefix = get_common_prefix([file.parts[:-1] for file in files])
    directories = {file.parts[len(prefix)] for file in files if len(file.parts) > len(prefix) + 1}
    return prefix if len(set(map(classifier.extract_learner_name, directories)) - {""}) > 1 else ()
