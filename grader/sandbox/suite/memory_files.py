"""An in-memory layer over the file system, for the test files and for the files that tests and solutions write."""

import builtins
import errno
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from traceback import walk_stack
from typing import Any

from numpy.lib import _datasource

from grader.models.suite import hash_path

SUITE_ROOT = os.path.abspath("/suite")
TEMPORARY_ROOT = os.path.abspath("/suite-tmp")
_FIRST_DESCRIPTOR = 2**24  # Above any real file descriptor.
_FILE_SYSTEM_ROOT = os.path.dirname(SUITE_ROOT)


def get_suite_path(relative_path: str) -> str:
    return os.path.normpath(os.path.join(SUITE_ROOT, relative_path))


def get_relative_path(path: str) -> str | None:
    """Returns `path` from `SUITE_ROOT`, with forward slashes, or None if it is outside."""
    prefix = os.path.join(SUITE_ROOT, "")
    return path.removeprefix(prefix).replace(os.sep, "/") if path.startswith(prefix) else None


class _WrittenFile(io.BytesIO):
    def __init__(self, content: bytes, store: Callable[[bytes], object]) -> None:
        super().__init__(content)
        self._store = store

    def flush(self) -> None:
        self._store(self.getvalue())

    def close(self) -> None:
        if not self.closed:
            self.flush()
        super().close()


class _DirectoryIterator(nullcontext[Any]):
    """The result of `os.scandir`."""

    def __init__(self, entries: list[_DirectoryEntry]) -> None:
        super().__init__(self)
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[_DirectoryEntry]:
        return self._entries

    def __next__(self) -> _DirectoryEntry:
        return next(self._entries)

    def close(self) -> None:
        self._entries = iter(())


class _DirectoryEntry:
    def __init__(self, directory: str, name: str) -> None:
        self.name = name
        self.path = os.path.join(directory, name)

    def __fspath__(self) -> str:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self.stat().st_mode)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink


class MemoryFiles:
    """Files are bytes, and directories are None, by absolute path. A written file never hides any other file."""

    def __init__(
        self,
        suite_files: Mapping[str, bytes],
        placeholder_paths: Collection[str] = (),
        withheld_digests: Collection[str] = (),
    ) -> None:
        """`suite_files` appear, read-only, under `SUITE_ROOT` and under the first working directory.

        See `TestSuite` for the other parameters.
        """
        suite_files = {**dict.fromkeys(placeholder_paths, b""), **suite_files}
        self.written_files: dict[str, Any] = {TEMPORARY_ROOT: None}  # The two processes share this.
        self.suite_entries: dict[str, bytes | None] = {SUITE_ROOT: None} if suite_files else {}
        for relative_path, content in suite_files.items():
            self.suite_entries |= {get_suite_path(str(parent)): None for parent in Path(relative_path).parents}
            self.suite_entries[get_suite_path(relative_path)] = content
        self.hides_suite = False
        self.read_paths: set[str] = set()  # The files that were opened, or passed to the solution.
        self.probed_paths: set[str] = set()  # The relative paths that tests looked up or, with a slash, listed.
        self.missed_path = ""  # The first withheld file or directory that a test needed.
        self._placeholder_paths = set(map(get_suite_path, placeholder_paths))
        self._withheld_digests = set(withheld_digests)
        self._initial_directory = os.getcwd()
        self._memory_directory = ""  # The working directory, if it is in memory.
        self._real_stat = os.stat
        self._descriptor_paths: dict[int, str] = {}  # The files in memory that `os.open` has opened.
        self._unused_descriptors = count(_FIRST_DESCRIPTOR)
        self._real_getcwd = os.getcwd

    @contextmanager
    def patch_file_functions(self) -> Iterator[None]:
        replacements: list[tuple[Any, str, Callable[..., Any]]] = [
            (builtins, "open", self._open_file),
            (io, "open", self._open_file),
            (os, "open", self._open_descriptor),
            (os, "close", self._close_descriptor),
            (os, "stat", self._get_status),
            (os, "lstat", self._get_status),
            (os, "listdir", self._list_directory),
            (os, "scandir", self._scan_directory),
            (os, "mkdir", self._make_directory),
            (os, "remove", self._remove_entry),
            (os, "unlink", self._remove_entry),
            (os, "rmdir", self._remove_entry),
            (os, "rename", self._rename_entry),
            (os, "replace", self._rename_entry),
            (shutil, "_rmtree_impl", _remove_tree_by_path),
            (os, "chdir", self._change_directory),
            (os, "getcwd", self._get_working_directory),
        ]
        if torch_serialization := sys.modules.get("torch.serialization"):
            replacements.append((torch_serialization, "_open_zipfile_writer", _open_torch_archive))
        if sys.platform == "win32":  # There, these do not call `os.stat`.
            replacements += [(os.path, name, self._test_path) for name in ("exists", "isdir", "isfile")]
        originals = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
        numpy_openers = vars(_datasource)["_file_openers"]._file_openers  # `loadtxt` has its own reference to `open`.
        numpy_opener = numpy_openers[None]
        cleanup = vars(tempfile)["_TemporaryFileCloser"].cleanup  # Its last parameter defaults to `os.unlink`.
        cleanup_defaults = cleanup.__defaults__
        for owner, name, function in replacements:
            setattr(owner, name, staticmethod(partial(function, getattr(owner, name))))
        numpy_openers[None] = builtins.open
        cleanup.__defaults__ = (*cleanup_defaults[:-1], os.unlink)
        try:
            yield
        finally:
            numpy_openers[None] = numpy_opener
            cleanup.__defaults__ = cleanup_defaults
            for owner, name, original in originals:
                setattr(owner, name, original)

    def get_absolute_path(self, path: object) -> str:
        """Returns an empty string if `path` is not a path of text, such as a file descriptor."""
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        return os.path.abspath(text) if isinstance(text, str) and text else ""

    def find_entry(self, path: object) -> tuple[str, bytes | None] | None:
        """Returns the absolute form of `path` and its content, or None if it is not in memory."""
        absolute_path = self.get_absolute_path(path)
        if absolute_path and not self.hides_suite:
            suite_paths = [absolute_path]
            if not os.path.isabs(path) and os.getcwd() == self._initial_directory:  # type: ignore[arg-type]
                suite_paths = self._resolve_relative_path(os.fspath(path))  # type: ignore[call-overload]
            for suite_path in suite_paths:
                self._record_probe(suite_path)
                if suite_path in self.suite_entries:
                    return suite_path, self.suite_entries[suite_path]
        if absolute_path and absolute_path in self.written_files and not self._exists_on_disk(absolute_path):
            return absolute_path, self.written_files[absolute_path]
        return None

    def record_read(self, path: str) -> None:
        """Notes that the content of the absolute `path` was used."""
        self.read_paths.add(path)
        if path in self._placeholder_paths:
            self.missed_path = self.missed_path or get_relative_path(path) or ""

    def _record_probe(self, path: str) -> None:
        """Notes a lookup of the absolute `path`, unless it is code or is part of pytest's own collection."""
        relative_path = None if path.endswith(".py") else get_relative_path(path)
        if relative_path is None or relative_path in self.probed_paths:
            return
        if any(frame.f_code.co_filename.startswith((SUITE_ROOT, "<doctest ")) for frame, _ in walk_stack(None)):
            self.probed_paths.add(relative_path)
            if self._withheld_digests and hash_path(relative_path) in self._withheld_digests:
                self.missed_path = self.missed_path or relative_path or "./"

    def _resolve_relative_path(self, path: str) -> list[str]:
        """Returns `path` in `SUITE_ROOT`, and in each directory of tests, where a course may run pytest."""
        directories = [SUITE_ROOT, *(directory for directory in sys.path if directory in self.suite_entries)]
        return [os.path.normpath(os.path.join(directory, path)) for directory in directories]

    def _exists_on_disk(self, path: str) -> bool:
        try:
            self._real_stat(path)
        except OSError:
            return False
        return True

    def _open_file(self, original: Any, file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
        if getattr(keywords.get("opener"), "__module__", None) == "tempfile":
            file = keywords.pop("opener")()
        if type(file) is int:
            file = self._descriptor_paths.get(file, file)
        entry, path = self.find_entry(file), self.get_absolute_path(file)
        is_writable = not set(mode).isdisjoint("wxa+")
        if entry is None and (not path or "r" in mode or self._exists_on_disk(path)):
            return _access_disk(original, file, mode, *arguments, **keywords)
        path, content = entry or (path, b"")
        if content is None:
            raise _create_os_error(errno.EISDIR, file)
        if entry and "x" in mode:
            raise _create_os_error(errno.EEXIST, file)
        if is_writable and path in self.suite_entries:
            raise _create_os_error(errno.EACCES, file)
        stream: Any
        if is_writable:
            stream = _WrittenFile(b"" if "w" in mode else content, partial(self.written_files.__setitem__, path))
            stream.flush()
            stream.seek(0, os.SEEK_END if "a" in mode else os.SEEK_SET)
        else:
            stream = _WrittenFile(content, len)
            self.record_read(path)
        stream.name = os.fspath(file)
        if "b" in mode:
            return stream
        options = dict(zip(("buffering", "encoding", "errors", "newline"), arguments, strict=False)) | keywords
        return io.TextIOWrapper(stream, options.get("encoding"), options.get("errors"), options.get("newline"))

    def _open_descriptor(self, original: Any, path: Any, flags: int, *arguments: Any, **keywords: Any) -> Any:
        """The descriptor of a file in memory serves only `open`, `os.fdopen` and `os.close`, as `tempfile` needs."""
        entry, absolute_path = self.find_entry(path), self.get_absolute_path(path)
        if entry is None and not (absolute_path and flags & os.O_CREAT and not self._exists_on_disk(absolute_path)):
            return original(path, flags, *arguments, **keywords)
        mode = "xb" if flags & os.O_EXCL else "ab" if flags & os.O_CREAT else "rb"
        self._open_file(None, path, mode).close()
        descriptor = next(self._unused_descriptors)
        self._descriptor_paths[descriptor] = entry[0] if entry else absolute_path
        return descriptor

    def _close_descriptor(self, original: Any, descriptor: int) -> None:
        if self._descriptor_paths.pop(descriptor, None) is None:
            original(descriptor)

    def _get_status(self, original: Any, path: Any, **keywords: Any) -> Any:
        entry = self.find_entry(path)
        if self.get_absolute_path(path) == _FILE_SYSTEM_ROOT:  # A sealed sandbox cannot even read its status.
            entry = _FILE_SYSTEM_ROOT, None
        if entry is None:
            return _access_disk(original, path, **keywords)
        absolute_path, content = entry
        mode = stat.S_IFDIR | 0o755 if content is None else stat.S_IFREG | 0o644
        return os.stat_result((mode, abs(hash(absolute_path)), 0, 1, 0, 0, len(content or b""), 0, 0, 0))

    def _test_path(self, original: Any, path: Any) -> bool:
        entry = self.find_entry(path)
        if entry is None:
            return bool(original(path))
        return original.__name__.endswith(("exists", "isdir" if entry[1] is None else "isfile"))  # type: ignore[no-any-return]

    def _list_directory(self, original: Any, path: Any = ".") -> Any:
        entry = self.find_entry(path)
        if entry is None:
            return original(path)
        self._record_probe(os.path.join(entry[0], ""))
        paths = {*self.written_files, *(() if self.hides_suite else self.suite_entries)}
        return sorted(os.path.basename(child) for child in paths if os.path.dirname(child) == entry[0])

    def _scan_directory(self, original: Any, path: Any = ".") -> Any:
        if self.find_entry(path) is None:
            return original(path)
        entries = [_DirectoryEntry(os.fspath(path), name) for name in self._list_directory(None, path)]
        return _DirectoryIterator(entries)

    def _make_directory(self, original: Any, path: Any, *arguments: Any, **keywords: Any) -> None:
        absolute_path = self.get_absolute_path(path)
        if self.find_entry(path) or self._exists_on_disk(absolute_path):
            raise _create_os_error(errno.EEXIST, path)
        if not os.path.isdir(Path(path).parent):
            raise _create_os_error(errno.ENOENT, path)
        self.written_files[absolute_path] = None

    def _remove_entry(self, original: Any, path: Any, **keywords: Any) -> None:
        absolute_path = self.get_absolute_path(path)
        if absolute_path and absolute_path in self.written_files:
            del self.written_files[absolute_path]
        else:
            original(path, **keywords)

    def _rename_entry(self, original: Any, source: Any, destination: Any, **keywords: Any) -> None:
        source_path, destination_path = self.get_absolute_path(source), self.get_absolute_path(destination)
        if not (source_path and source_path in self.written_files):
            original(source, destination, **keywords)
            return
        for path in list(self.written_files):
            if path == source_path or path.startswith(source_path + os.sep):
                self.written_files[destination_path + path.removeprefix(source_path)] = self.written_files.pop(path)

    def _change_directory(self, original: Any, path: Any) -> None:
        if entry := self.find_entry(path):
            self._memory_directory = entry[0]
        else:
            # pytest returns to its initial directory, and a sealed sandbox denies even that.
            if self.get_absolute_path(path) != self._real_getcwd():
                original(path)
            self._memory_directory = ""

    def _get_working_directory(self, original: Any) -> Any:
        return self._memory_directory or original()


def _access_disk(function: Callable[..., Any], path: Any, *arguments: Any, **keywords: Any) -> Any:
    """Calls `function`. A sealed sandbox denies every path with EPERM, which is reported as a missing file."""
    try:
        return function(path, *arguments, **keywords)
    except PermissionError as error:
        if error.errno != errno.EPERM or isinstance(path, int):
            raise
    raise _create_os_error(errno.ENOENT, path)


def _remove_tree_by_path(original: Any, *arguments: Any) -> None:
    """Replaces the implementation of `shutil.rmtree` that uses directory descriptors."""
    vars(shutil)["_rmtree_unsafe"](*arguments)


@contextmanager
def _open_torch_archive(original: Any, file: Any) -> Iterator[Any]:
    """Makes `torch.save` write to a path through `open`, and not from C++."""
    is_path = isinstance(file, str | os.PathLike)
    with open(file, "wb") if is_path else nullcontext(file) as stream, original(stream) as archive:
        yield archive


def _create_os_error(code: int, path: Any) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))
