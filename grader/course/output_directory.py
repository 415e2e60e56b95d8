"""Writes files in the output directory without ever losing a user's edit, even if the run is killed.

The database records a file's new content before the file is replaced, and keeps the previous content too. So either
version is recognized as generated, and any other content is an edit.
"""

import hashlib
import itertools
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from grader.course.database import CourseDatabase
from grader.submissions.names import normalize_unicode
from grader.utils.storage import TEMPORARY_FILE_PATTERN, replace_atomically, write_atomically

FEEDBACK_DIRECTORY = "feedback"
EDITED_DIRECTORY = "edited"  # Backups of the files that a user edited.
EARLIER_DIRECTORY = "earlier"  # Backups of the feedback files of database version 1.

_FEEDBACK_BATCH_SIZE = 500
_MAX_STEM_LENGTH = 60
_RESERVED_ON_WINDOWS = re.compile(r"(?i)con|prn|aux|nul|(com|lpt)[0-9]")


class WrittenFile(Struct):
    contents: list[str]  # Digests for a report, or the full text for a feedback file. The newest is first.
    learner: str | None = None  # Set for a feedback file.
    is_inferred: bool = False  # `contents` was inferred from the file itself, and so may include a user's lines.


class _FeedbackContent(NamedTuple):
    """An existing feedback file, split into what grader generated and what a user added."""

    generated_text: str | None = None  # None if the file does not exist.
    added_lines: Sequence[bytes] = ()


class _FeedbackUpdate(NamedTuple):
    name: str
    learner: str
    text: str
    existing: _FeedbackContent


class OutputDirectory:
    """Each `name` parameter is a path relative to the directory, with forward slashes."""

    def __init__(self, path: Path, database: CourseDatabase) -> None:
        self.path = path
        self.commented_files: list[str] = []  # Feedback files that were rewritten with a user's lines preserved.
        self.legacy_backup_count = 0  # Feedback files of version 1 that were copied before being rewritten.
        self._database = database
        for directory in (path, path / FEEDBACK_DIRECTORY):
            for temporary_path in list(directory.glob(TEMPORARY_FILE_PATTERN)):
                temporary_path.unlink()  # Left by a run that was killed.

    @property
    def edited_files(self) -> list[str]:
        paths = (path for path in (self.path / EDITED_DIRECTORY).rglob("*") if not path.is_dir())
        return sorted(path.relative_to(self.path).as_posix() for path in paths)

    @contextmanager
    def replace_file(self, name: str, *, includes_edits: bool = False) -> Iterator[Path]:
        """Yield a temporary path to write, which then replaces the file `name`.

        An edited file is backed up first, unless `includes_edits` says that the new content was derived from it.
        """
        with replace_atomically(self._get_path(name)) as temporary_path:
            yield temporary_path
            digests = [hash_file(temporary_path)]
            if not includes_edits and (previous_digest := self._back_up_if_edited(name)):
                digests.append(previous_digest)
            self._database.put_row("files", name, WrittenFile(digests))

    def is_edited(self, name: str) -> bool:
        """Return whether the file `name` exists, and is not as grader wrote it."""
        path, written = self._get_path(name), self._database.get_row("files", name, WrittenFile)
        return path.exists() and not (written and path.is_file() and hash_file(path) in written.contents)

    def remove_file(self, name: str) -> None:
        self._back_up_if_edited(name)
        self._get_path(name).unlink(missing_ok=True)

    def write_feedback(self, texts: Iterable[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
        """Write each pair of a learner and their text, and yield the learner and the content of their file.

        Lines that a user added to a file are preserved. The files of learners who are not in `texts` are removed.
        """
        unused_names = {
            written.learner: name
            for name, written in self._database.iter_rows("files", WrittenFile)
            if written.learner is not None
        }
        namer = FeedbackFileNamer(unused_names.values())
        for batch in itertools.batched(texts, _FEEDBACK_BATCH_SIZE, strict=False):
            updates = []
            for learner, text in batch:
                name = unused_names.pop(learner, None) or namer.allocate_name(learner)
                updates.append(_FeedbackUpdate(name, learner, text, self._read_feedback(name)))
            self._record_feedback_updates(updates)
            for update in updates:
                yield update.learner, self._apply_feedback_update(update)
        for name in unused_names.values():
            if self._read_feedback(name).added_lines:
                self._back_up_file(name)
            self._get_path(name).unlink(missing_ok=True)
        self._database.delete_rows("files", unused_names.values())

    def _record_feedback_updates(self, updates: Iterable[_FeedbackUpdate]) -> None:
        rows = []
        for update in updates:
            previous_text = update.existing.generated_text
            if update.text != previous_text:
                contents = [update.text] if previous_text is None else [update.text, previous_text]
                rows.append((update.name, WrittenFile(contents, update.learner)))
        self._database.put_rows("files", rows)

    def _apply_feedback_update(self, update: _FeedbackUpdate) -> bytes:
        """Rewrite the file if its generated text has changed, and return its content."""
        added_lines = update.existing.added_lines
        content = update.text.encode() + b"".join(line + b"\n" for line in added_lines)
        if update.text == update.existing.generated_text:
            return self._get_path(update.name).read_bytes() if added_lines else content
        write_atomically(self._get_path(update.name), content)
        if added_lines:
            self.commented_files.append(update.name)
        return content

    def _read_feedback(self, name: str) -> _FeedbackContent:
        """Split the file `name`. If a generated line was changed or removed, move the file to the backups instead."""
        try:
            content = self._get_path(name).read_bytes()
        except FileNotFoundError:
            return _FeedbackContent()
        written = self._database.get_row("files", name, WrittenFile) or WrittenFile([])
        candidates = []
        for text in written.contents:
            added_lines = _find_added_lines(text, content)
            if added_lines is not None:
                candidates.append(_FeedbackContent(text, added_lines))
        if not candidates:
            self._back_up_file(name)
            return _FeedbackContent()
        if written.is_inferred:
            write_atomically(self._find_unused_path(f"{EARLIER_DIRECTORY}/{name}"), content)
            self.legacy_backup_count += 1
            self._database.put_row("files", name, WrittenFile(written.contents, written.learner))
        return min(candidates, key=lambda candidate: len(candidate.added_lines))

    def _get_path(self, name: str) -> Path:
        """Encode `name` as UTF-8, whatever the locale."""
        return self.path / os.fsdecode(name.encode())

    def _back_up_if_edited(self, name: str) -> str | None:
        """Return the file's digest if it is as grader wrote it. Otherwise move it to the backups, if it exists."""
        path = self._get_path(name)
        if not path.exists():
            return None
        written = self._database.get_row("files", name, WrittenFile)
        if written and path.is_file():
            digest = hash_file(path)
            if digest in written.contents:
                return digest
        self._back_up_file(name)
        return None

    def _back_up_file(self, name: str) -> None:
        self._get_path(name).rename(self._find_unused_path(f"{EDITED_DIRECTORY}/{name}"))

    def _find_unused_path(self, name: str) -> Path:
        """Return the path of `name`, numbered if it exists already, and create its parent directory."""
        path = self._get_path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        stem, number = path.stem, 1
        while path.exists():
            number += 1
            path = path.with_stem(f"{stem}-{number}")
        return path


def _find_added_lines(text: str, content: bytes) -> list[bytes] | None:
    """Return the lines that `content` adds to `text`, after a blank one, or None if it lacks a line of `text`.

    An editor's changes to line endings, trailing spaces and the byte order mark are ignored.
    """
    if text.encode() == content:
        return []
    expected_lines = [line.rstrip() for line in reversed(text.encode().splitlines()) if line.strip()]  # A stack.
    added_lines: list[bytes] = []
    for line in content.removeprefix(BOM_UTF8).splitlines():
        if expected_lines and line.rstrip() == expected_lines[-1]:
            expected_lines.pop()
        elif line.strip() or (added_lines and not expected_lines):
            added_lines.append(line)
    if expected_lines:
        return None
    return [b"", *added_lines] if added_lines else []


class FeedbackFileNamer:
    """Allocates file names that are valid on every system, and distinct even on a case-insensitive file system."""

    def __init__(self, used_names: Iterable[str] = ()) -> None:
        self._used_names = {name.casefold() for name in used_names}
        self._counts_by_stem: dict[str, int] = {}

    def allocate_name(self, learner: str) -> str:
        stem = re.sub(r"[^\w ()-]", "_", normalize_unicode(learner))[:_MAX_STEM_LENGTH].strip(" -") or "_"
        suffix = "_" if _RESERVED_ON_WINDOWS.fullmatch(stem) else ""
        name = f"{FEEDBACK_DIRECTORY}/{stem}{suffix}.txt"
        while name.casefold() in self._used_names:
            self._counts_by_stem[stem] = self._counts_by_stem.get(stem, 1) + 1
            name = f"{FEEDBACK_DIRECTORY}/{stem}~{self._counts_by_stem[stem]}.txt"
        self._used_names.add(name.casefold())
        return name


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
