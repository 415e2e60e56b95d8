"""Downloads packages from the user's registries and caches them. Every use verifies them against a pinned hash."""

import base64
import hashlib
import io
import sys
import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
lazy import tarfile

from grader.utils.errors import GraderError
from grader.utils.storage import get_downloads_directory, write_atomically
lazy from grader.utils.downloads.npm import download_tarball
lazy from grader.utils.downloads.pypi import download_wheels

_DOWNLOAD_LOCK = threading.Lock()  # It only avoids duplicate downloads. Atomic renames make concurrent writes safe.


def load_npm_package(name: str, version: str, integrity: str) -> dict[str, bytes]:
    """Return the files of the npm package `name` by relative path. `integrity` is npm's "sha512-..." string."""

    def has_pinned_hash(data: bytes) -> bool:
        return f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}" == integrity

    cache_path = get_downloads_directory() / "npm" / f"{name.replace('/', '+')}-{version}.tgz"
    tarball = _read_or_download(cache_path, has_pinned_hash, lambda: download_tarball(name, version, has_pinned_hash))
    files = {}
    with tarfile.open(fileobj=io.BytesIO(tarball)) as archive:
        for member in archive:
            if file := archive.extractfile(member):
                _, _, relative_path = member.name.partition("/")  # Every path starts with one top-level directory.
                files[relative_path] = file.read()
    return files


def load_pypi_wheel(filename: str, sha256: str) -> bytes:
    """Return the content of the wheel `filename`, whose hash must be `sha256`."""
    return load_pypi_wheels({filename: sha256})[filename]


def load_pypi_wheels(sha256_by_filename: Mapping[str, str]) -> dict[str, bytes]:
    """Return the content of each wheel by filename. All must have the same tags, since one pip process fetches them."""
    download_once = cache(lambda: download_wheels(sha256_by_filename))

    def load_wheel(filename: str, sha256: str) -> bytes:
        def has_pinned_hash(data: bytes) -> bool:
            return hashlib.sha256(data).hexdigest() == sha256

        cache_path = get_downloads_directory() / "pypi" / sha256[:12] / filename
        return _read_or_download(cache_path, has_pinned_hash, lambda: download_once()[sha256])

    return {filename: load_wheel(filename, sha256) for filename, sha256 in sha256_by_filename.items()}


def _read_or_download(
    cache_path: Path, has_pinned_hash: Callable[[bytes], bool], download: Callable[[], bytes]
) -> bytes:
    """Return the content of `cache_path` if it has the pinned hash. Otherwise call `download` and cache its result."""
    with _DOWNLOAD_LOCK:
        data = _read_bytes_or_empty(cache_path)
        if has_pinned_hash(data):
            return data
        if sys.stderr.isatty():
            print(f"Downloading {cache_path.name}, once ...", file=sys.stderr, flush=True)
        data = download()
        try:
            write_atomically(cache_path, data)
        except OSError as error:
            # Windows cannot replace a file that another process has open, but that file may be the same download.
            if _read_bytes_or_empty(cache_path) != data:
                raise GraderError(
                    f"A download could not be saved in {get_downloads_directory()} ({error.strerror}). "
                    "Set GRADER_DOWNLOADS to a writable directory."
                ) from None
        return data


def _read_bytes_or_empty(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
