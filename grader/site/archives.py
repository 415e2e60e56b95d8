"""Builds the zip archives that the site's worker extracts into Pyodide's file system."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from grader.sandbox.wasm.bytecode import load_or_build_archive, load_package_bytecode
from grader.sandbox.wasm.runtime import PYTHON_TAG


def build_package_zip(name: str, files: Mapping[str, bytes], startup_prefixes: tuple[str, ...]) -> bytes:
    """Returns a zip archive of `files`, with bytecode for the modules whose paths start with `startup_prefixes`.

    `files` maps each path to its content. The archive is cached as `name`.
    """

    def build_archive() -> bytes:
        return build_zip({**files, **load_package_bytecode(name, files, startup_prefixes, PYTHON_TAG)})

    settings = repr([*files, startup_prefixes]).encode()
    return load_or_build_archive(name, [Path(__file__).read_bytes(), settings, *files.values()], build_archive)


def build_zip(files: Mapping[str, bytes]) -> bytes:
    """Returns a reproducible zip archive of `files`, which maps each path to its content."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for path, content in sorted(files.items()):
            # A new ZipInfo has a fixed timestamp, whereas passing `path` alone would record the current time.
            writer.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()
