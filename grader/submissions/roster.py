"""Assigns each file to a learner: by the LMS's file names, else by `--layout`, else by top directory or file stem."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from grader.submissions.classifier import HANDOUT_DIRECTORY_NAME, FileClassifier
from grader.submissions.code_files import is_code_file
from grader.submissions.files import FileEntry
from grader.submissions.lms import ILIAS, ILIAS_LATE_PREFIX, MOODLE, ParsedFilename
from grader.submissions.lms_detection import DetectedLms, detect_lms, find_named_path, would_merge_learners
from grader.submissions.names import escape_blank_name, get_file_stem, normalize_unicode
from grader.submissions.patterns import LayoutMatch, LayoutPattern, expand_matching_archives
from grader.submissions.sources import (
    SubmissionSource,
    expand_class_archives,
    find_wrapper_directory,
    regroup_single_learner_sources,
)
from grader.submissions.uploads import IGNORED, InventoryEntry, Learner, PathParts, Person, Upload
from grader.utils.text import escape_to_one_line

_DATA_FILE = re.compile(r"(?i).*\.(csv|tsv|xlsx?|json|ya?ml|toml|ini|cfg|npy|npz)")


@dataclass(slots=True)
class RosterEntry:
    """A learner who is identified by the name of a file or directory, and not by an LMS."""

    learner: Learner
    parent_parts: PathParts  # The directory that contains that file or directory.
    base_name: str  # The name of that file or directory.
    is_file: bool
    is_from_layout: bool  # Whether a `--layout` pattern matched it.

    @property
    def name(self) -> str:
        return self.learner.person.name


@dataclass
class Roster:
    """The learners that one run found, and the files that belong to none of them."""

    learners: list[Learner] = field(default_factory=list)
    entries: list[RosterEntry] = field(default_factory=list)
    ignored_files: dict[str, list[InventoryEntry]] = field(default_factory=dict)  # By source path.
    # The ignored files that may have been intended as submissions.
    notable_ignored_files: list[InventoryEntry] = field(default_factory=list)
    lms_names: dict[str, str] = field(default_factory=dict)  # By source path.
    ambiguous_lms: str = ""  # An LMS whose layout fits the file names, but would merge several learners.
    unused_patterns: list[str] = field(default_factory=list)  # The `--layout` patterns that matched nothing.
    warnings: dict[str, list[str]] = field(default_factory=dict)  # Possibly misidentified learners, by message.

    def ignore_file(self, source_path: str, file: FileEntry, notable_reason: str = "") -> None:
        """Record that `file` belongs to no learner. With `notable_reason`, the instructor is also warned of it."""
        if file.is_directory:
            return
        entry = InventoryEntry(escape_to_one_line(file.display_path), IGNORED, notable_reason or file.ignore_reason)
        self.ignored_files.setdefault(source_path, []).append(entry)
        if notable_reason:
            self.notable_ignored_files.append(entry)


def build_single_learner_roster(sources: Sequence[SubmissionSource], name: str) -> Roster:
    """Return a roster in which all the files of `sources` belong to the learner `name`, as with `--learner`."""
    learner = Learner(
        Person(normalize_unicode(name).strip()),
        sources[0].source_path,
        uploads=[Upload(file, file.parts) for source in sources for file in source.files if not file.is_directory],
        is_source_complete=not sources[0].is_partial,
    )
    return Roster([learner])


def build_roster(
    sources: Sequence[SubmissionSource], classifier: FileClassifier, patterns: Sequence[LayoutPattern]
) -> Roster:
    """Return the roster of `sources` under the `--layout` `patterns`, without checking it for ambiguity."""
    sources = regroup_single_learner_sources(sources, classifier, has_layout=bool(patterns))
    builder = _RosterBuilder(classifier, patterns, has_multiple_sources=len(sources) > 1)
    for source_index, source in enumerate(sources):
        if patterns:
            files = list(expand_matching_archives(source.files, patterns))
            builder.add_source(source._replace(files=files), source_index)
        else:
            for expanded_source in expand_class_archives(source, classifier):
                builder.add_source(expanded_source, source_index)
    return builder.roster


class _RosterBuilder:
    def __init__(
        self, classifier: FileClassifier, patterns: Sequence[LayoutPattern], *, has_multiple_sources: bool
    ) -> None:
        self.roster = Roster(unused_patterns=[pattern.text for pattern in patterns])
        self._classifier = classifier
        self._patterns = patterns
        self._has_multiple_sources = has_multiple_sources
        self._lms_learners: dict[tuple[str, str, str], Learner] = {}

    def add_source(self, source: SubmissionSource, source_index: int) -> None:
        """Add the learners and the ignored files of `source`. `source_index` is its position among the PATHs."""
        source_path = source.source_path
        first_learner_index = len(self.roster.learners)
        self.roster.ignored_files.setdefault(source_path, [])
        files = []
        for file in source.files:
            if file.ignore_reason:
                self.roster.ignore_file(source_path, file)
            else:
                files.append(file)

        lms = detect_lms(files, self._classifier)
        is_lms_doubtful = False
        if lms and lms.layout.is_ambiguous and would_merge_learners(lms.parsed_names, files, self._classifier):
            is_lms_doubtful = True
            if not self._patterns:
                self.roster.ambiguous_lms = lms.layout.name

        lms_paths: set[PathParts] = set()
        other_files: list[tuple[FileEntry, LayoutMatch | None]] = []
        for file in files:
            named_path = find_named_path(file.parts, lms.parsed_names) if lms else None
            match = self._match_layout_patterns(file.parts) if self._patterns else None
            if lms and named_path and _lms_overrides_layout(lms, named_path, match, is_lms_doubtful):
                self._add_lms_file(lms.parsed_names[named_path], file, named_path, source_path, source_index)
                lms_paths.add(named_path)
            else:
                other_files.append((file, match))
        if lms and lms_paths:
            self.roster.lms_names[source_path] = lms.layout.name
            if not lms.layout.is_ambiguous:
                self._add_learners_without_files(lms, lms_paths, source_path)

        containers = {(), *(named_path[:-1] for named_path in lms_paths)}
        containers.update(file.parts[: match.depth] for file, match in other_files if match)
        if other_files and not lms_paths and not self._patterns:
            containers.add(find_wrapper_directory(source, self._classifier))
        entries = self._group_files_by_learner(source_path, other_files, containers)
        self._add_learner_entries(entries, source_path, is_lms_export=bool(lms_paths))

        for learner in self.roster.learners[first_learner_index:]:
            learner.is_source_complete = not source.is_partial

    def _match_layout_patterns(self, parts: PathParts) -> LayoutMatch | None:
        """Return the first match that includes the path `parts`, else the first that excludes it, else None.

        Every pattern that includes the path is recorded as used.
        """
        matches = []
        for pattern in self._patterns:
            if match := pattern.match_path(parts, self._classifier):
                matches.append(match)
                if not match.is_excluded and pattern.text in self.roster.unused_patterns:
                    self.roster.unused_patterns.remove(pattern.text)
        return min(matches, key=lambda match: match.is_excluded, default=None)

    def _get_or_create_learners(self, parsed_name: ParsedFilename, source_path: str) -> list[Learner]:
        """Return the learner for each person in `parsed_name`, and add the new ones to the roster."""
        learners = []
        for person in parsed_name.people:
            # Moodle's ids are not unique: a group's may equal a participant's, or one in another section.
            key = (person.lms, person.id, person.name if person.lms == MOODLE else "")
            if key not in self._lms_learners:
                self._lms_learners[key] = Learner(person, source_path, parsed_name.group)
                self.roster.learners.append(self._lms_learners[key])
            learners.append(self._lms_learners[key])
        return learners

    def _add_learners_without_files(self, lms: DetectedLms, paths_with_files: set[PathParts], source_path: str) -> None:
        """Add the learners whom `lms` lists under a path that is not in `paths_with_files`."""
        for named_path, parsed_name in lms.parsed_names.items():
            if named_path not in paths_with_files:
                self._get_or_create_learners(parsed_name, source_path)

    def _add_lms_file(
        self, parsed_name: ParsedFilename, file: FileEntry, named_path: PathParts, source_path: str, source_index: int
    ) -> None:
        """Add `file`, which is at or under `named_path`, to the uploads of each person in `parsed_name`."""
        relative_parts = file.parts[len(named_path) :] or (parsed_name.file_name or named_path[-1],)
        for learner in self._get_or_create_learners(parsed_name, source_path):
            learner.source_path = source_path
            path_parts = relative_parts
            attempt = parsed_name.attempt
            if source_index:
                attempt = attempt._replace(source_index=source_index)
            if learner.person.lms == ILIAS:  # Each member of a team has their own feedback directory.
                attempt = attempt._replace(feedback_path=f"multi_feedback/{learner.person.name}/feedback.txt")
                path_parts = (*relative_parts[:-1], ILIAS_LATE_PREFIX.sub("", relative_parts[-1]))
                learner.has_late_file |= path_parts != relative_parts
            if not file.is_directory:
                learner.uploads.append(Upload(file, path_parts, attempt, parsed_name.attachment_id))

    def _group_files_by_learner(
        self, source_path: str, files: Sequence[tuple[FileEntry, LayoutMatch | None]], containers: set[PathParts]
    ) -> list[RosterEntry]:
        """Return an entry for each learner name in `files`, which are paired with their `--layout` matches.

        `containers` are directories that contain learners, so neither they nor their ancestors are learners.
        """
        containers = {path[:end] for path in containers for end in range(len(path) + 1)}
        entries: dict[tuple[str, str], RosterEntry] = {}
        section_paths: dict[PathParts, str] = {}
        for file, match in files:
            parts = file.parts
            depth = match.depth if match else max(end for end in range(len(parts)) if parts[:end] in containers)
            parent_parts, base_name, relative_parts = parts[:depth], parts[depth], parts[depth + 1 :]
            if not base_name:  # `file` is the container itself.
                continue
            is_file = not relative_parts
            name = _get_entry_name(base_name, match, is_file=is_file)

            if parent_parts not in section_paths:
                section_paths[parent_parts] = self._get_section_path(source_path, parent_parts)
            section_path = section_paths[parent_parts]
            entry = entries.get((section_path, name))
            if entry is None:
                learner = Learner(Person(name), section_path)
                entry = RosterEntry(learner, parent_parts, base_name, is_file, is_from_layout=bool(match))
                entries[section_path, name] = entry
            entry.is_file &= is_file

            if match and match.is_excluded:
                file = file._replace(ignore_reason="--layout leaves it out.")
            if not file.is_directory:
                entry.learner.uploads.append(Upload(file, relative_parts or parts[-1:]))
        return list(entries.values())

    def _get_section_path(self, source_path: str, parent_parts: PathParts) -> str:
        """Return the path within which equal names are one learner.

        Equal names in two sections are two learners. But directories that are named after problems contain the same
        learners, so those are omitted from `parent_parts`.
        """
        section_parts = [part for part in parent_parts if not self._classifier.matcher.match_file_name(part)]
        return os.path.normpath(os.path.join(source_path, *section_parts))

    def _add_learner_entries(self, entries: Sequence[RosterEntry], source_path: str, *, is_lms_export: bool) -> None:
        """Add those of `entries` that are learners to the roster, and ignore the files of the others."""
        context = _summarize_entries(entries, self._classifier, is_lms_export=is_lms_export)
        for entry in entries:
            if not self._is_unnamed_learner(entry, context) and (reason := self._get_ignore_reason(entry, context)):
                for upload in entry.learner.uploads:
                    self.roster.ignore_file(source_path, upload.file, reason)
            else:
                self.roster.entries.append(entry)
                self.roster.learners.append(entry.learner)

    def _is_unnamed_learner(self, entry: RosterEntry, context: _SourceContext) -> bool:
        """Return whether `entry` is a learner in a source where nothing has a learner's name."""
        if context.has_named_learners:
            return False
        if _has_code(entry):
            return entry.is_file or not self._has_multiple_sources
        # Beside `project1` and `project2`, the directory `project3` is a learner even without code.
        return not entry.is_file and _mask_digits(entry.name) in context.masked_generic_names

    def _get_ignore_reason(self, entry: RosterEntry, context: _SourceContext) -> str:
        """Return why `entry` is not a learner, or "" if it is one."""
        if not entry.is_file and HANDOUT_DIRECTORY_NAME.fullmatch(entry.name):
            is_outside_layout = context.is_lms_export or (self._patterns and not entry.is_from_layout)
            if is_outside_layout or not self._has_implemented_solution(entry):
                return f"`{escape_to_one_line(entry.name)}` is taken to be the instructor's folder."

        if _has_code(entry):
            if not entry.is_file or context.has_named_code_files or self._classifier.extract_learner_name(entry.name):
                return ""
            if self._has_implemented_solution(entry):
                return ""
            return "It is named after no learner, and answers nothing."

        name = self._classifier.extract_learner_name(entry.name)
        is_data = all(_DATA_FILE.fullmatch(upload.name) for upload in entry.learner.uploads)
        is_extra_file = entry.is_file and (context.is_lms_export or is_data or name in context.names_with_code)
        if not name or is_extra_file:
            return "It is not code, and is not named after a learner who handed in nothing else."
        return ""

    def _has_implemented_solution(self, entry: RosterEntry) -> bool:
        return any(match.is_implemented for match in self._classifier.match_uploads(entry.learner.uploads))


class _SourceContext(NamedTuple):
    """The facts about all the entries of one source that decide which of them are learners."""

    is_lms_export: bool
    has_named_learners: bool
    has_named_code_files: bool  # Whether the layout is flat, with files such as `ada.py`.
    names_with_code: Collection[str]  # The names extracted from the entries that have code.
    masked_generic_names: Collection[str]  # Such as `project0`, for each entry that has code and no learner's name.


def _summarize_entries(
    entries: Sequence[RosterEntry], classifier: FileClassifier, *, is_lms_export: bool
) -> _SourceContext:
    names_with_code, masked_generic_names = set(), set()
    has_named_code_files = False
    for entry in filter(_has_code, entries):
        if name := classifier.extract_learner_name(entry.name):
            names_with_code.add(name)
            has_named_code_files |= entry.is_file
        else:
            masked_generic_names.add(_mask_digits(entry.name))
    has_named_learners = is_lms_export or any(classifier.extract_learner_name(entry.name) for entry in entries)
    return _SourceContext(
        is_lms_export, has_named_learners, has_named_code_files, names_with_code, masked_generic_names
    )


def _get_entry_name(base_name: str, match: LayoutMatch | None, *, is_file: bool) -> str:
    """Return the learner's name from the `--layout` `match`, or else from the file or directory `base_name`."""
    if match:
        name = match.name
    elif is_file:
        name = normalize_unicode(get_file_stem(base_name))
    else:
        name = normalize_unicode(base_name)
    return escape_blank_name(name).strip()


def _mask_digits(name: str) -> str:
    """Replace each number in `name` with 0."""
    return re.sub(r"[0-9]+", "0", name)


def _has_code(entry: RosterEntry) -> bool:
    """Return whether `entry` has a code file, an archive, or a rejected file, which may be either."""
    return any(is_code_file(upload.file) or upload.file.rejection_reason for upload in entry.learner.uploads)


def _lms_overrides_layout(
    lms: DetectedLms, named_path: PathParts, match: LayoutMatch | None, is_lms_doubtful: bool
) -> bool:
    """Return whether the learner of `named_path` is taken from `lms`, and not from the `--layout` `match`.

    A name can fit an ambiguous LMS layout by coincidence. `--layout` may then select another part of that name.
    """
    if not lms.layout.is_ambiguous:
        return True
    if match and lms.parsed_names[named_path].people[0].name in match.candidate_names:
        return True
    if is_lms_doubtful:
        return False
    if not match or not match.candidate_names:
        return True
    return match.name in (named_path[-1], get_file_stem(named_path[-1]))
