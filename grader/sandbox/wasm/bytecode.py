"""Compiles bytecode for Pyodide, which ships only source and would spend most of its start-up compiling it.

Bytecode does not depend on the platform. If this Python's magic number differs from Pyodide's, Pyodide ignores the
bytecode and compiles the source.
"""

import hashlib
import io
import marshal
import zipfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.util import MAGIC_NUMBER, source_hash
from pathlib import Path, PurePosixPath

from grader.utils.storage import get_downloads_directory, write_atomically

_UNCHECKED_HASH_FLAGS = (1).to_bytes(4, "little")  # PEP 552: Python does not compare the bytecode with the source.

# What Pyodide, NumPy and grader import at start-up. The whole library would add megabytes to the site's download.
STARTUP_MODULES = """
    __future__ _compat_pickle _missing_stdlib_info _opcode_metadata _py_warnings _pyodide _ssl _weakrefset
    annotationlib ast asyncio base64 bisect bz2 codeop collections compression concurrent/__init__
    concurrent/futures/__init__ concurrent/futures/_base contextlib contextvars copy copyreg ctypes/__init__
    ctypes/_endian dataclasses datetime dis encodings/__init__ encodings/aliases encodings/cp437 enum fnmatch functools
    glob hashlib heapq hmac importlib/__init__ importlib/_abc importlib/abc inspect json keyword linecache locale
    logging/__init__ lzma numbers opcode operator pathlib pickle platform pyodide random re reprlib secrets selectors
    shutil signal socket ssl string struct subprocess tempfile textwrap threading token tokenize traceback types typing
    warnings weakref zipfile
"""


def compile_bytecode(source: bytes, filename: str) -> bytes:
    """Return the content of a .pyc file for `source`, whose tracebacks name `filename`."""
    code = compile(source, filename, "exec", dont_inherit=True, optimize=0)
    return MAGIC_NUMBER + _UNCHECKED_HASH_FLAGS + source_hash(source) + marshal.dumps(code)


def load_package_bytecode(
    cache_name: str, files: Mapping[str, bytes], prefixes: tuple[str, ...], python_tag: str
) -> dict[str, bytes]:
    """Return the `__pycache__` files, by path, of the modules in `files` whose paths start with one of `prefixes`."""
    sources = {path: source for path, source in files.items() if path.startswith(prefixes) and path.endswith(".py")}

    def compile_sources() -> bytes:
        return marshal.dumps([compile_bytecode(source, path) for path, source in sources.items()])

    inputs = [repr([*sources]).encode(), *sources.values()]
    contents = marshal.loads(load_or_build_archive(f"{cache_name}.marshal", inputs, compile_sources))
    return {
        str(path.parent / "__pycache__" / f"{path.stem}.cpython-{python_tag}.pyc"): content
        for path, content in zip(map(PurePosixPath, sources), contents, strict=True)
    }


def add_standard_library_bytecode(cache_name: str, archive: bytes, archive_path: str, module_names: str) -> bytes:
    """Return the zip `archive`, which Pyodide imports from `archive_path`, with bytecode for `module_names`.

    The names are separated by whitespace. That of a package includes its submodules.
    """

    def build_archive() -> bytes:
        prefixes = tuple(name + suffix for name in module_names.split() for suffix in (".py", "/"))
        buffer = io.BytesIO(archive)
        with zipfile.ZipFile(buffer, "a") as writer:
            for path in writer.namelist():
                if path.startswith(prefixes) and path.endswith(".py"):
                    bytecode = compile_bytecode(writer.read(path), f"{archive_path}/{path}")
                    writer.writestr(zipfile.ZipInfo(f"{path}c"), bytecode, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    return load_or_build_archive(cache_name, [archive, archive_path.encode(), module_names.encode()], build_archive)


def load_or_build_archive(name: str, inputs: Iterable[bytes], build_archive: Callable[[], bytes]) -> bytes:
    """Return the archive that is cached as `name` if it is intact and was built from `inputs`, or else build it."""
    input_hash = hashlib.sha256(MAGIC_NUMBER + Path(__file__).read_bytes())
    for content in inputs:
        input_hash.update(b"%d\0%s" % (len(content), content))

    def compute_checksum(archive: bytes) -> bytes:
        return hashlib.sha256(input_hash.digest() + archive).digest()

    path = get_downloads_directory() / "bytecode" / name
    with suppress(OSError), path.open("rb") as file:
        checksum, archive = file.read(input_hash.digest_size), file.read()
        if checksum == compute_checksum(archive):
            return archive
    archive = build_archive()
    with suppress(OSError):  # An unwritable cache costs only time.
        write_atomically(path, compute_checksum(archive) + archive)
    return archive
