"""The image: everything that Deno receives before any solution. A process that sees no solution builds it once.

An image is two archives: the files of contents.py, and the memory snapshot that host.js creates from them. An archive
is the length of a JSON list of names and sizes, that list, and then the content of each file.
"""

import hashlib
import json
import mmap
import os
import struct
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from grader.sandbox.wasm import contents, deno
from grader.utils.storage import get_downloads_directory, write_atomically
lazy from grader.utils.wasm_packages import WASM_PACKAGES

UINT32 = struct.Struct("<I")

_MAX_CACHED_IMAGES = 6  # Each set of packages has its own, and several versions of grader may share the directory.
_MANIFEST_NAME = "guest-files.txt"
_LOAD_LOCK = threading.Lock()


def load_image(packages: tuple[str, ...] = ()) -> memoryview:
    """Return the image with `packages` for this version of grader, and build it if it is not cached."""
    with _LOAD_LOCK:
        return _load_or_build_image(get_downloads_directory().absolute() / "images", packages)


@cache
def _load_or_build_image(directory: Path, packages: tuple[str, ...]) -> memoryview:
    """Return the image that is cached in `directory`, or build it and cache it there.

    A manifest lists the guest files of the last image used, so that a warm start need not parse them. A stale manifest
    cannot select an incorrect image: a change to the import closure requires a change to one of the listed files, and
    their contents are in the cache key.
    """
    manifest_path = directory / _MANIFEST_NAME
    with suppress(OSError, ValueError):  # The manifest, or a file that it lists, is missing or corrupt.
        listed_files = manifest_path.read_text(encoding="utf-8").splitlines()
        if image := _read_cached_image(_get_image_path(directory, listed_files, packages)):
            return image

    guest_files = contents.find_guest_files()
    image_path = _get_image_path(directory, guest_files, packages)
    image = _read_cached_image(image_path)
    if not image:
        built_image = _build_image(guest_files, packages)
        _write_cached_image(image_path, built_image)
        image = memoryview(built_image)
    with suppress(OSError):
        write_atomically(manifest_path, "\n".join(guest_files).encode())
    return image


def _get_image_path(directory: Path, guest_files: Sequence[str], packages: Sequence[str]) -> Path:
    """Return the path in `directory` named after a hash of the image's source files, `packages` and Deno's version."""
    sources = b"\0".join(path.read_bytes() for path in contents.list_source_files(guest_files))
    deno_size = os.path.getsize(deno.find_deno())  # It stands in for the version, which takes a subprocess to read.
    pins = [WASM_PACKAGES[package] for package in packages]
    cache_key = hashlib.sha256(f"{deno_size} {pins}\0".encode() + sources).hexdigest()[:32]
    return directory / f"{cache_key}.image"


def _read_cached_image(path: Path) -> memoryview | None:
    """Return the image at `path`, memory-mapped so that workers share it, or None if it is missing or corrupt."""
    try:
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError, ValueError:  # An empty file cannot be mapped.
        return None
    checksum, image = content[: UINT32.size], content[UINT32.size :]
    return image if checksum == UINT32.pack(zlib.crc32(image)) else None


def _write_cached_image(path: Path, image: bytes) -> None:
    """Write `image` and its checksum to `path`, and delete the oldest images beside it."""
    with suppress(OSError):  # An unwritable cache costs only time.
        write_atomically(path, UINT32.pack(zlib.crc32(image)) + image)
        for old_path in sorted(path.parent.glob("*.image"), key=os.path.getmtime)[:-_MAX_CACHED_IMAGES]:
            old_path.unlink()


def _build_image(guest_files: Sequence[str], packages: Sequence[str]) -> bytes:
    """Return the archive of the image's files, followed by the snapshot that a new Deno process creates from them."""
    files = contents.collect_image_files(guest_files, packages)
    file_archive = _pack_archive(files)
    bytecode_archive = _pack_archive(contents.collect_snapshot_bytecode(files, packages))
    with deno.start_deno() as process:
        try:
            snapshot_archive, stderr = process.communicate(file_archive + bytecode_archive)
        finally:
            process.kill()
    if process.returncode or not snapshot_archive:
        raise deno.make_startup_error(stderr.decode(errors="replace") or f"exit status {process.returncode}")
    return file_archive + snapshot_archive


def _pack_archive(files: dict[str, bytes]) -> bytes:
    listing = json.dumps([[name, len(content)] for name, content in files.items()]).encode()
    return b"".join([UINT32.pack(len(listing)), listing, *files.values()])
