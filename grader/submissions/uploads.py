"""Defines a learner and their uploads, and reads those uploads within the limits for one learner.

The course database stores `Person`, `Attempt` and `InventoryEntry` by position, so their fields must keep their order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from grader.models.source import Source
from grader.submissions.code_files import is_code_file
from grader.submissions.files import MAX_LEARNER_ARCHIVE_ENTRIES, ExpansionBudget, FileEntry, list_archive
from grader.submissions.reading import UnreadableFileError, get_size_limit, is_archive, parse_source

# The limits for one learner.
MAX_FILES = 1000
MAX_BYTES = 256 * 2**20
MAX_CODE_LENGTH = 32 * 2**20
MAX_ARCHIVE_DEPTH = 2

# The values of `InventoryEntry.status`.
GRADED = "graded"
USED = "used"
SUPERSEDED = "superseded"
IGNORED = "passed over"

type PathParts = tuple[str, ...]
type UploadContent = Source | UnreadableFileError | None  # None for a file that is ignored or is not code.


class Person(NamedTuple):
    name: str
    lms: str = ""
    id: str = ""  # Their id in `lms`.
    logins: tuple[str, ...] = ()  # Other identifiers that a gradebook may use for them.


class Attempt(NamedTuple):
    """One submission event. A later attempt compares greater."""

    sort_key: str = ""  # Derived from the LMS's timestamp or number, so it is comparable across exports.
    source_index: int = 0  # The position of its source among the PATHs.
    timestamp: str = ""  # In the LMS's own format.
    is_late: bool = False  # Whether the LMS flagged it as late.
    feedback_path: str = ""  # The path at which the LMS expects feedback on it in an uploaded archive.


class Upload(NamedTuple):
    """One file of a learner."""

    file: FileEntry
    path_parts: PathParts  # Its path as the learner submitted it. An enclosing archive is one of the parts.
    attempt: Attempt = Attempt()
    attachment_id: int = 0  # Canvas's. It increases with time, but also between the files of one attempt.

    @property
    def name(self) -> str:
        return self.path_parts[-1]


@dataclass(slots=True)
class Learner:
    person: Person
    source_path: str  # The directory or archive in which the learner was found.
    group: str = ""
    uploads: list[Upload] = field(default_factory=list)
    is_source_complete: bool = True  # False if the PATHs named individual files, so `source_path` may have others.
    has_late_file: bool = False  # ILIAS flags files as late, and not attempts.

    @property
    def code_uploads(self) -> list[Upload]:
        """The uploads that are Python files, notebooks or archives."""
        return [upload for upload in self.uploads if is_code_file(upload.file)]

    @property
    def last_attempt(self) -> Attempt:
        """The latest attempt with code, if there is one. A report that is submitted afterwards supersedes nothing."""
        return max((upload.attempt for upload in self.code_uploads or self.uploads), default=Attempt())


class InventoryEntry(NamedTuple):
    """How one file was handled, and why."""

    file: str
    status: str
    reason: str


def read_uploads(uploads: Sequence[Upload]) -> Iterator[tuple[Upload, UploadContent]]:
    """Yield one learner's `uploads` with their content, latest attempt first. An archive's members replace it."""
    return _UploadReader().read_uploads(uploads, archive_depth=0)


class _UploadReader:
    """Reads one learner's uploads, and counts them against the limits."""

    def __init__(self) -> None:
        self._file_count = 0
        self._byte_count = 0
        self._code_length = 0
        self._archive_entry_count = 0
        self._expansion_budget = ExpansionBudget()
        self._is_exhausted = False

    def read_uploads(self, uploads: Sequence[Upload], archive_depth: int) -> Iterator[tuple[Upload, UploadContent]]:
        """`archive_depth` is the number of the learner's archives that enclose `uploads`."""
        uploads_by_path = sorted(uploads, key=lambda upload: (len(upload.path_parts), upload.file.display_path))
        for upload in sorted(uploads_by_path, key=lambda upload: upload.attempt, reverse=True):
            file = upload.file
            if file.ignore_reason or not (file.rejection_reason or is_code_file(file)):
                yield upload, None
                continue
            self._file_count += 1
            if self._is_exhausted:
                yield upload._replace(file=file._replace(ignore_reason="It is past the limit for one learner.")), None
            elif self._file_count > MAX_FILES or self._byte_count > MAX_BYTES or self._code_length > MAX_CODE_LENGTH:
                self._is_exhausted = True
                limits = f"{MAX_FILES:,} files, {MAX_BYTES // 2**20} MB or {MAX_CODE_LENGTH // 2**20} MB of code"
                message = f"It and those after it are past the limit of {limits} for one learner."
                yield upload, UnreadableFileError(message)
            else:
                try:
                    yield from self._read_upload(upload, archive_depth)
                except UnreadableFileError as error:
                    yield upload, error

    def _read_upload(self, upload: Upload, archive_depth: int) -> Iterator[tuple[Upload, UploadContent]]:
        data = self._read_bytes(upload)
        if not is_archive(upload.name):
            source = parse_source(upload.name, data)
            self._code_length += len(source.text)
            yield upload, source
        elif archive_depth == MAX_ARCHIVE_DEPTH:
            raise UnreadableFileError(f"Archives are opened only {MAX_ARCHIVE_DEPTH} deep.")
        else:
            yield from self.read_uploads(self._list_members(upload, data), archive_depth + 1)

    def _read_bytes(self, upload: Upload) -> bytes:
        try:
            data = upload.file.read_bytes()
        except UnreadableFileError:
            # A corrupt member is detected only after it is decompressed, so it still counts against the limit.
            member = upload.file.member
            if member and member.size <= get_size_limit(upload.name):
                self._byte_count += member.size
            raise
        self._byte_count += len(data)
        return data

    def _list_members(self, archive: Upload, data: bytes) -> list[Upload]:
        """Return an upload for each file in `archive`, whose content is `data`."""
        entries = []
        if self._archive_entry_count <= MAX_LEARNER_ARCHIVE_ENTRIES:
            entries = list_archive(archive.file.display_path, data, self._expansion_budget)
            self._archive_entry_count += len(entries)
        if self._archive_entry_count > MAX_LEARNER_ARCHIVE_ENTRIES:
            raise UnreadableFileError(
                f"It is past the limit of {MAX_LEARNER_ARCHIVE_ENTRIES:,} entries in one learner's archives."
            )
        files = [entry for entry in entries if not entry.is_directory]
        if not files:
            raise UnreadableFileError("It is an empty archive.")
        return [archive._replace(file=file, path_parts=archive.path_parts + file.parts) for file in files]
