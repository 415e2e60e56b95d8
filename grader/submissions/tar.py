"""Reads a tar archive in one forward pass, since a compressed stream has no random access.

The members that may be read later are retained in memory, each compressed separately.
"""

import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable
from typing import IO, NamedTuple, Self, cast
lazy import bz2
lazy from compression import zstd

from grader.submissions.reading import SYMLINK_MESSAGE, UnreadableFileError, check_size_limit

MAX_RETAINED_BYTES = 2**30
MAX_OPTIONAL_BYTES = 256 * 2**20

_CHUNK_BYTES = 2**20
_MAX_NAME_LENGTH = 4096
_MAX_GLOBAL_HEADERS = 64  # tarfile copies these for every member.
# tarfile parses extended headers of any size. Those of a typical member take 1,536 bytes.
_MAX_HEADER_BYTES = 2**20
_HEADER_BYTES_PER_MEMBER = 3072


class TarMember(NamedTuple):
    size: int
    gzip_data: bytes | None  # None if the content was not retained.

    def open(self, max_bytes: int) -> IO[bytes]:
        check_size_limit(self.size, max_bytes)
        if self.gzip_data is None:
            raise UnreadableFileError("It is not code, and was not read from the tar archive. Unpack that first.")
        return cast("IO[bytes]", gzip.GzipFile(fileobj=io.BytesIO(self.gzip_data)))


class TarEntry(NamedTuple):
    name: str  # Ends with "/" for a directory.
    member: TarMember
    rejection_reason: str


class TarReader:
    def __init__(
        self, max_bytes: int, max_entries: int, get_size_limit: Callable[[str], int], is_optional: Callable[[str], bool]
    ) -> None:
        """`max_bytes` bounds the expanded stream. A member is retained if it is within `get_size_limit(name)`.

        Those for which `is_optional(name)` are retained only up to `MAX_OPTIONAL_BYTES` in all.
        """
        self._is_optional = is_optional
        self._optional_bytes = 0
        self.max_bytes = max_bytes
        self.max_entries = max_entries
        self._get_size_limit = get_size_limit
        self.oversized_name: str | None = None  # The member that would exceed `max_bytes`, at which reading stopped.
        self.expanded_bytes = 0
        self._retained_bytes = 0

    def read_entries(self, file: IO[bytes]) -> list[TarEntry]:
        """Return the entries in `file`. Of several with one name, only the last is returned, as tar extracts it."""
        decompressed, codec_error = _open_decompressed(file)
        stream = _ForwardStream(decompressed)
        try:
            return list(self._read_stream(stream).values())
        except tarfile.TarError, codec_error, OSError, EOFError, ValueError, IndexError, OverflowError, RecursionError:
            raise UnreadableFileError("It is not a tar archive that can be read.") from None
        finally:
            self.expanded_bytes = stream.tell()

    def _read_stream(self, stream: _ForwardStream) -> dict[str, TarEntry]:
        """Return the entries in the decompressed `stream`, by name."""
        entries: dict[str, TarEntry] = {}
        header_budget = stream.max_position = _MAX_HEADER_BYTES
        header_start = entry_count = 0
        with tarfile.TarFile(fileobj=cast("IO[bytes]", stream), tarinfo=_StrictTarInfo, encoding="utf-8") as archive:
            while header := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # Its cache of every header.
                entry_count += 1
                if entry_count > self.max_entries:
                    raise UnreadableFileError(f"It has more than {self.max_entries:,} entries.")
                if len(header.name) > _MAX_NAME_LENGTH or len(archive.pax_headers) > _MAX_GLOBAL_HEADERS:
                    raise tarfile.ReadError("header too large")
                name = header.name.removeprefix("./") + ("/" if header.isdir() else "")
                if archive.offset > self.max_bytes:
                    self.oversized_name = name
                    reason = "It expands past the limit for tar archives, so it and what follows it were not read."
                    return entries | {name: TarEntry(name, TarMember(0, None), reason)}
                header_budget += _HEADER_BYTES_PER_MEMBER - (stream.tell() - header_start)
                header_start = archive.offset
                stream.max_position = header_start + min(header_budget, _MAX_HEADER_BYTES)
                entries[name] = self._read_entry(name, header, stream)
        # The checksum of a compressed stream is at its end.
        stream.max_position = self.max_bytes + 2 * _MAX_HEADER_BYTES
        while stream.read(_CHUNK_BYTES):
            pass
        return entries

    def _read_entry(self, name: str, header: tarfile.TarInfo, stream: _ForwardStream) -> TarEntry:
        """Return the entry for `header`. Its content is read from `stream` only if it is retained."""
        if reason := _get_rejection_reason(header):
            return TarEntry(name, TarMember(0, None), reason)
        if header.isdir() or header.size > self._get_size_limit(name):
            return TarEntry(name, TarMember(header.size, None), "")
        if is_optional := self._is_optional(name):
            if self._optional_bytes + header.size > MAX_OPTIONAL_BYTES:
                return TarEntry(name, TarMember(header.size, None), "")
            self._optional_bytes += header.size
        # Most optional members are images or PDFs, which are compressed already.
        compressor = zlib.compressobj(level=0 if is_optional else 1, wbits=31)  # The gzip format.
        chunks = []
        for offset in range(0, header.size, _CHUNK_BYTES):
            chunks.append(compressor.compress(stream.read(min(_CHUNK_BYTES, header.size - offset))))
        data = b"".join([*chunks, compressor.flush()])
        self._retained_bytes += 0 if is_optional else len(data)
        if self._retained_bytes > MAX_RETAINED_BYTES:
            raise UnreadableFileError(
                f"Its code exceeds the limit of {MAX_RETAINED_BYTES // 2**20:,} MB. Unpack it first."
            )
        return TarEntry(name, TarMember(header.size, data), "")


def _get_rejection_reason(header: tarfile.TarInfo) -> str:
    """Return why the member `header` must not be read, or "" for a regular file or a directory."""
    if header.issym() or header.islnk():
        return SYMLINK_MESSAGE
    if header.issparse():
        return "It is a sparse file. Make the archive without --sparse."
    return "" if header.isreg() or header.isdir() else "It is not a regular file."


def _open_decompressed(file: IO[bytes]) -> tuple[io.BufferedIOBase | IO[bytes], type[Exception]]:
    """Return the decompressed stream of `file`, and the exception type that it raises for corrupt data.

    The format is detected from the content, since a browser may decompress a download and keep its name.
    """
    signature = file.read(10)
    file.seek(0)
    if signature.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file), zlib.error
    if signature.startswith(b"BZh") and signature.endswith(b"1AY&SY"):
        return bz2.BZ2File(file), OSError
    if signature.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(file), lzma.LZMAError
    if signature.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.ZstdFile(file), zstd.ZstdError
    return file, OSError


class _ForwardStream:
    """A stream that never reads past `max_position`, and never seeks backwards, which would restart decompression."""

    def __init__(self, source: io.BufferedIOBase | IO[bytes]) -> None:
        self._source = source
        self._position = self.max_position = 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        if size < 0 or self._position + size > self.max_position:
            raise tarfile.ReadError("read past max_position")
        data = self._source.read(size)
        self._position += len(data)
        return data

    def seek(self, position: int) -> None:
        while self._position != position:
            if not self.read(min(_CHUNK_BYTES, position - self._position)):
                raise EOFError


class _StrictTarInfo(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        """Raise for a corrupt or missing header. tarfile treats one as the end of the archive, losing later members."""
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from None
