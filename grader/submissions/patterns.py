"""Matches `--layout` patterns: globs that give the position of the learner's name in a path."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from grader.submissions.classifier import FileClassifier
from grader.submissions.files import FileEntry, try_list_archive
from grader.submissions.names import get_file_stem, normalize_unicode
from grader.submissions.reading import is_archive
from grader.submissions.uploads import PathParts
from grader.utils.errors import GraderError

LEARNER_PLACEHOLDER = "{learner}"
_MAX_NAME_LENGTH = 255
_MAX_NAME_BOUNDARIES = 8  # How many start offsets, and how many end offsets, are tried for a name.


class LayoutMatch(NamedTuple):
    depth: int  # The index of the path part that contains the name.
    name: str
    # Every name that fits: `{learner}_*` gives `li` and `li_wei` for `li_wei_gae.py`. Empty for a bare `{learner}`.
    candidate_names: list[str]
    is_excluded: bool  # Whether the file is in a learner's directory, but does not match the rest of the pattern.


class LayoutPattern:
    def __init__(self, text: str) -> None:
        """Compile the pattern `text`. Raise `GraderError` if it is invalid."""
        if text.count(LEARNER_PLACEHOLDER) != 1 or len(re.findall(r"\{\w*\}", text)) != 1:
            raise GraderError(
                f"--layout `{text}` must contain {LEARNER_PLACEHOLDER} exactly once, as `*/{LEARNER_PLACEHOLDER}` does."
            )
        parts = [part for part in normalize_unicode(text).replace("\\", "/").split("/") if part not in ("", ".")]
        depth = next(index for index, part in enumerate(parts) if LEARNER_PLACEHOLDER in part)
        if "**" in parts[:depth]:
            raise GraderError(
                f"--layout `{text}` has ** before {LEARNER_PLACEHOLDER}. Write one * for each directory level."
            )
        self.text = text
        self._depth = depth
        self._parent_globs = [_compile_glob(part) for part in parts[:depth]]
        self._prefix_glob, self._suffix_glob = map(_compile_glob, parts[depth].split(LEARNER_PLACEHOLDER))
        self._is_bare_placeholder = parts[depth] == LEARNER_PLACEHOLDER
        subpath = "/".join(parts[depth + 1 :])
        self._subpath_glob = _compile_glob(subpath.replace("**/", "*")) if subpath else None

    def should_expand_archive(self, file: FileEntry) -> bool:
        """Return whether `file` is an archive, and the pattern puts the learners' names inside it."""
        return len(file.parts) <= self._depth and is_archive(file.name) and self._matches_parent_directories(file.parts)

    def match_path(self, parts: PathParts, classifier: FileClassifier) -> LayoutMatch | None:
        """Return the learner's name in the file path `parts`, or None if the pattern does not apply to it."""
        if len(parts) <= self._depth or not parts[self._depth] or not self._matches_parent_directories(parts):
            return None
        base_name = normalize_unicode(parts[self._depth])
        relative_parts = parts[self._depth + 1 :]
        is_file = not relative_parts
        if self._subpath_glob and is_file:
            return None
        is_excluded = not self._matches_subpath(relative_parts)
        stem = get_file_stem(base_name) if is_file else base_name

        if self._is_bare_placeholder:
            # With `*/{learner}`, the file `ada/gae.py` is not the learner `gae`.
            if is_file and self._depth > 0 and classifier.matcher.match_file_name(base_name):
                return None
            return LayoutMatch(self._depth, stem, [], is_excluded)

        names = self._find_candidate_names(stem)
        if not names and is_file:
            names = self._find_candidate_names(base_name)
        if not names:
            return None
        # Prefer the shortest name that omits no part of the learner's name.
        full_name = classifier.extract_learner_name(stem)
        name = next((name for name in names if classifier.extract_learner_name(name) == full_name), names[0])
        return LayoutMatch(self._depth, name, names, is_excluded)

    def _find_candidate_names(self, text: str) -> list[str]:
        """Return the substrings of `text` that the placeholder can match, shortest first."""
        length = min(len(text), _MAX_NAME_LENGTH)
        starts = [start for start in range(length) if self._prefix_glob.match(text[:start])][-_MAX_NAME_BOUNDARIES:]
        ends = [end for end in range(1, length + 1) if self._suffix_glob.match(text[end:])][:_MAX_NAME_BOUNDARIES]
        return sorted((text[start:end] for start in starts for end in ends if start < end), key=len)

    def _matches_parent_directories(self, parts: PathParts) -> bool:
        """Return whether `parts` match the globs before the placeholder. An archive may match by its stem."""
        return all(
            glob.match(part) or (is_archive(part) and glob.match(get_file_stem(part)))
            for glob, part in zip(self._parent_globs, map(normalize_unicode, parts), strict=False)
        )

    def _matches_subpath(self, relative_parts: PathParts) -> bool:
        """Return whether `relative_parts`, or a parent of that path, matches the glob after the placeholder, if any."""
        if not self._subpath_glob:
            return True
        subpaths = ("/".join(relative_parts[:end]) for end in range(1, len(relative_parts) + 1))
        return any(map(self._subpath_glob.match, subpaths))


def _compile_glob(text: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(text))


def expand_matching_archives(files: Sequence[FileEntry], patterns: Sequence[LayoutPattern]) -> Iterator[FileEntry]:
    """Yield `files`, with the members of each archive that `patterns` descend into, such as a zipped section."""
    for file in files:
        should_expand = not file.ignore_reason and any(pattern.should_expand_archive(file) for pattern in patterns)
        if should_expand and (members := try_list_archive(file)):
            nested_files = [member._replace(parts=file.parts + member.parts) for member in members]
            yield from expand_matching_archives(nested_files, patterns)
        else:
            yield file
