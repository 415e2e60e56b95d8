"""Lists the files under a directory or in an archive. Nothing is extracted to disk, and no symlink is followed."""

import io
import os
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from grader.submissions.reading import (
    GRADESCOPE_METADATA,
    SYMLINK_MESSAGE,
    UnreadableFileError,
    check_size_limit,
    get_size_limit,
    may_be_markdown_notebook,
    may_contain_code,
    read_regular_file,
)
from grader.submissions.size_limits import MAX_METADATA_BYTES
from grader.utils.text import escape_to_one_line
lazy from grader.submissions.tar import TarEntry, TarMember, TarReader

MAX_ARCHIVE_ENTRIES = 500_000
MAX_LEARNER_ARCHIVE_ENTRIES = 50_000  # Enough for a virtual environment that was archived by accident.
# A tar archive is decompressed even to skip a member. One on disk may contain a class, so its limit is MAX_TAR_BYTES
# plus MAX_TAR_RATIO times its size.
MAX_TAR_BYTES = 512 * 2**20
MAX_TAR_RATIO = 100

# Files that may answer a manual item.
DOCUMENT_SUFFIXES = (
    *(".md", ".markdown", ".rmd", ".qmd", ".txt", ".tex", ".rst", ".html"),
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages"),
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".heic"),
)
IGNORED_NAMES = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "venv", "Thumbs.db", "desktop.ini"}
IGNORED_NAME_MESSAGE = "It is hidden, or was made by a tool."
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)

_ZIP_ENCRYPTED_FLAG = 0x1
_ZIP_UTF8_FLAG = 0x800
_ZIP_ENTRY_SIGNATURE = b"PK\1\2"
_ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)


@dataclass(slots=True)
class ExpansionBudget:
    """The number of bytes to which one learner's remaining tar archives may decompress."""

    remaining_bytes: int = MAX_TAR_BYTES


class ZipMember(NamedTuple):
    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo

    @property
    def size(self) -> int:
        return self.entry.file_size

    def open(self, max_bytes: int) -> IO[bytes]:
        check_size_limit(self.size, max_bytes)
        # zipfile does not bound the output of the other compression methods.
        is_supported_method = self.entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not is_supported_method or self.entry.flag_bits & _ZIP_ENCRYPTED_FLAG:
            raise UnreadableFileError("It is encrypted, or compressed in an unusual way. Make a plain zip.")
        return self.archive.open(self.entry)


class FileEntry(NamedTuple):
    """A file on disk or in an archive.

    A directory has an entry too, with "" as its last part, so that a learner who submitted an empty one is not lost.
    """

    display_path: str  # Its path in results. If `member` is None, this is also its path on disk.
    parts: tuple[str, ...]  # Its path relative to the directory or archive that was listed.
    member: ZipMember | TarMember | None = None
    rejection_reason: str = ""  # Why it must not be read.
    ignore_reason: str = ""  # Why it is not part of a submission. An ignored directory is not entered.

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def is_directory(self) -> bool:
        return not self.parts[-1]

    def read_bytes(self) -> bytes:
        """Return the content. Raise `UnreadableFileError` if the file is rejected, too large or corrupt."""
        if self.member is None and not self.rejection_reason:
            return read_regular_file(self.display_path)
        max_bytes = get_size_limit(self.name)
        try:
            with self.open(max_bytes) as stream:
                return stream.read(self.member.size + 1 if self.member else max_bytes)
        except ZIP_ERRORS:
            raise UnreadableFileError("Its part of the zip is damaged.") from None

    def open(self, max_bytes: int) -> IO[bytes]:
        """Open the file. Raise `UnreadableFileError` if it is rejected or is larger than `max_bytes`."""
        if self.rejection_reason:
            raise UnreadableFileError(self.rejection_reason)
        if self.member is not None:
            return self.member.open(max_bytes)
        if not os.path.isfile(self.display_path):
            raise UnreadableFileError("It is not a regular file.")
        check_size_limit(os.path.getsize(self.display_path), max_bytes)
        return open(self.display_path, "rb")


def _is_ignored_name(name: str) -> bool:
    """Return whether `name` is that of a hidden or tool-generated file or directory."""
    if not name.startswith("."):
        return name in IGNORED_NAMES
    # In Moodle, a learner with a single name may have "." as their first name.
    return name.startswith("._") or "_assignsubmission_" not in name


def _is_ignored_path(path: str) -> bool:
    return any(_is_ignored_name(part) for part in path.replace("\\", "/").split("/") if part not in (".", ".."))


def walk_directory(root: Path, excluded_paths: Mapping[str, str]) -> Iterator[FileEntry]:
    """Yield the files under `root`, and each subdirectory that is ignored, unreadable or effectively empty.

    `excluded_paths` maps the real path of each file or directory that must be ignored to the reason.
    """
    pending: list[tuple[str, tuple[str, ...]]] = [(str(root), ())]
    real_root = os.path.realpath(root)
    excluded_names = {os.path.basename(path) for path in excluded_paths}
    while pending:
        directory, directory_parts = pending.pop()
        try:
            entries = list(os.scandir(directory))
        except OSError as error:
            if not directory_parts:
                raise
            # It is reported as a file inside itself, so that it is attributed to the right learner.
            parts = (*directory_parts, directory_parts[-1])
            yield FileEntry(directory, parts, rejection_reason=f"It cannot be read: {error.strerror}.")
            continue
        if directory_parts and all(_is_ignored_name(entry.name) for entry in entries):
            yield FileEntry(directory, (*directory_parts, ""))
        for entry in entries:
            path = entry.name if directory == os.curdir else entry.path
            parts = (*directory_parts, sys.intern(entry.name))
            if entry.name in excluded_names and (reason := excluded_paths.get(os.path.join(real_root, *parts))):
                yield FileEntry(path, parts, ignore_reason=reason)
            elif _is_ignored_name(entry.name):
                yield FileEntry(path, parts, ignore_reason=IGNORED_NAME_MESSAGE)
            elif entry.is_dir(follow_symlinks=False):
                pending.append((path, parts))
            else:
                yield FileEntry(path, parts, rejection_reason=SYMLINK_MESSAGE if entry.is_symlink() else "")


def try_list_archive(file: FileEntry) -> list[FileEntry]:
    """Return the members of the archive `file`, which may contain a class, or an empty list if it is unreadable."""
    is_on_disk = not file.member and not file.rejection_reason and os.path.isfile(file.display_path)
    try:
        return list_archive(file.display_path, Path(file.display_path) if is_on_disk else file.read_bytes())
    except UnreadableFileError:
        return []


def list_archive(display_path: str, content: Path | bytes, budget: ExpansionBudget | None = None) -> list[FileEntry]:
    """Return the members of an archive. Raise `UnreadableFileError` if it is corrupt or exceeds a limit.

    `content` is the path of an archive that may contain a class, or the bytes of one learner's archive. A tar archive
    that exceeds the learner's `budget` does not raise: its members up to that point are returned.
    """
    is_zip = display_path.lower().endswith(".zip")
    files = []
    ignored_paths: set[tuple[str, ...]] = set()
    for raw_name, member, rejection_reason in (
        _read_zip_entries(content) if is_zip else _read_tar_entries(content, budget)
    ):
        name = raw_name.replace("\\", "/")
        raw_parts = name.split("/")
        parts = tuple(part for part in raw_parts if part not in ("", ".", ".."))
        if not parts:
            continue
        if ignored_path := _find_ignored_prefix(parts):
            ignored_paths.add(ignored_path)
            continue
        is_absolute = not raw_parts[0] or raw_parts[0].endswith(":")
        if is_absolute or ".." in raw_parts:
            rejection_reason = f"Its name leads out of the {'zip' if is_zip else 'tar archive'}."
        if name.endswith("/"):
            parts = (*parts, "")
        files.append(FileEntry(f"{display_path}/{name}", parts, member, rejection_reason))

    for parts in sorted(ignored_paths):
        files.append(FileEntry("/".join([display_path, *parts]), parts, ignore_reason=IGNORED_NAME_MESSAGE))
        if parent_parts := parts[:-1]:  # The parent may be a learner's directory with no other content.
            files.append(FileEntry("/".join([display_path, *parent_parts]), (*parent_parts, "")))
    return files


def _find_ignored_prefix(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Return `parts` up to and including the first ignored name, or an empty tuple if there is none."""
    for depth, part in enumerate(parts, 1):
        if _is_ignored_name(part):
            return parts[:depth]
    return ()


def _read_zip_entries(content: Path | bytes) -> Iterator[tuple[str, ZipMember, str]]:
    """Yield the name, member and rejection reason of each entry in the zip `content`."""
    # A learner's entries are counted before they are listed, since listing them takes memory.
    if isinstance(content, bytes) and content.count(_ZIP_ENTRY_SIGNATURE) > MAX_LEARNER_ARCHIVE_ENTRIES:
        raise UnreadableFileError(f"It has more than {MAX_LEARNER_ARCHIVE_ENTRIES:,} entries.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(content) if isinstance(content, bytes) else content)
    except ZIP_ERRORS:
        raise UnreadableFileError("It is not a zip that can be read.") from None
    if len(archive.filelist) > MAX_ARCHIVE_ENTRIES:
        raise UnreadableFileError(f"It has more than {MAX_ARCHIVE_ENTRIES:,} entries.")
    for entry in archive.filelist:
        entry.date_time, entry.extra, entry.comment = _ZIP_EPOCH, b"", b""  # Frees unused data, for a large class.
        rejection_reason = SYMLINK_MESSAGE if stat.S_ISLNK(entry.external_attr >> 16) else ""
        yield _decode_zip_entry_name(entry), ZipMember(archive, entry), rejection_reason
    archive.filelist, archive.NameToInfo = [], {}  # Each entry can then be freed once its learner is graded.


def _decode_zip_entry_name(entry: zipfile.ZipInfo) -> str:
    """Return the name of `entry`. macOS writes UTF-8 without setting the flag, which zipfile decodes as cp437."""
    if not entry.flag_bits & _ZIP_UTF8_FLAG:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _read_tar_entries(content: Path | bytes, budget: ExpansionBudget | None) -> list[TarEntry]:
    """Return the entries in the tar archive `content`, and subtract its decompressed size from `budget`."""
    try:
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            reader = _create_tar_reader(content, budget)
            try:
                entries = reader.read_entries(file)
            finally:
                if budget:
                    budget.remaining_bytes -= reader.expanded_bytes
    except OSError as error:
        raise UnreadableFileError(f"It cannot be read: {error.strerror}.") from None
    # Without a budget, the unread members may be other learners. The rejection of an ignored path is never reported.
    if reader.oversized_name is not None and (not budget or _is_ignored_path(reader.oversized_name)):
        limit = f"{max(0, reader.max_bytes) // 2**20:,} MB"
        raise UnreadableFileError(
            f"It expands past the limit of {limit} at `{escape_to_one_line(reader.oversized_name)}`."
        )
    return entries


def _create_tar_reader(content: Path | bytes, budget: ExpansionBudget | None) -> TarReader:
    """Return a reader with the limits for a class if `content` is a path, else with those for one learner."""
    if isinstance(content, bytes):
        max_bytes = budget.remaining_bytes if budget else MAX_TAR_BYTES
        return TarReader(max_bytes, MAX_LEARNER_ARCHIVE_ENTRIES, _get_retention_limit, _is_document)
    max_bytes = MAX_TAR_BYTES + MAX_TAR_RATIO * content.stat().st_size
    return TarReader(max_bytes, MAX_ARCHIVE_ENTRIES, _get_retention_limit, _is_document)


def _get_retention_limit(path: str) -> int:
    """Return the size up to which the tar member `path` is retained, so that it can be read later."""
    if _is_ignored_path(path):
        return 0
    if os.path.basename(path) == GRADESCOPE_METADATA:
        return MAX_METADATA_BYTES
    is_readable = may_contain_code(path) or may_be_markdown_notebook(path) or _is_document(path)
    return get_size_limit(path) if is_readable else 0


def _is_document(path: str) -> bool:
    return path.lower().endswith(DOCUMENT_SUFFIXES) and not (may_contain_code(path) or may_be_markdown_notebook(path))
