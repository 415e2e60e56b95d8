"""Which files a solution may read: the standard library, shared libraries and the permitted packages.

A Landlock rule can only allow access, and it covers a whole directory tree. `site-packages` contains the bundled
reference solutions and may be inside the standard library's directory, so that directory's entries are allowed singly.
"""

import os
import stat
import struct
import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, all_suffixes
from importlib.util import spec_from_file_location

from grader.sandbox.linux import kernel

# System call numbers, which are the same on every architecture.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446

_ALL_ACCESS_RIGHTS = (1 << 13) - 1  # Those of Landlock's first version.
_READ_FILE = 1 << 2
_READ_DIRECTORY = 1 << 3
_RULE_PATH_BENEATH = 1

_SYSTEM_DATA_PATHS = ("/etc/ld.so.cache", "/usr/lib/locale", "/usr/share/zoneinfo")
_EXCLUDED_LIBRARY_ENTRIES = ("site-packages", "dist-packages", "sitecustomize.py")

STANDARD_LIBRARY = os.path.realpath(os.path.dirname(os.__file__))


def find_readable_paths(dependency_paths: Iterable[str], data_root: str) -> list[str]:
    """Return the existing paths that a solution may read.

    They cover the standard library, the packages that this process has imported, the `dependency_paths` that those may
    import later, the loaded shared libraries, time zone and locale data, and `data_root`.
    """
    paths = [entry.path for entry in os.scandir(STANDARD_LIBRARY) if entry.name not in _EXCLUDED_LIBRARY_ENTRIES]
    paths += _find_imported_package_paths()
    paths += map(os.path.realpath, dependency_paths)
    paths += _find_shared_library_paths(paths)
    time_zone_directories = filter(os.path.isabs, os.environ["PYTHONTZPATH"].split(os.pathsep))
    paths += [*map(os.path.realpath, time_zone_directories), *_SYSTEM_DATA_PATHS, data_root]
    return [path for path in paths if os.path.exists(path)]


def _find_imported_package_paths() -> list[str]:
    """Return the directories or files of the imported top-level modules, except standard ones and grader."""
    paths = []
    for name, module in list(sys.modules.items()):
        if "." in name or name in sys.stdlib_module_names or name in ("grader", "__main__"):
            continue
        module_paths = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
        paths += [os.path.realpath(path) for path in module_paths if path]
    return paths


def _find_shared_library_paths(allowed_paths: Sequence[str]) -> list[str]:
    """Return the directories of the loaded shared libraries that are not already under `allowed_paths`.

    A directory that contains an entry of `sys.path` would expose every package, so only its libraries are returned.
    """
    allowed_prefixes = tuple(os.path.join(path, "") for path in allowed_paths)
    paths = []
    for directory in _find_shared_library_directories():
        if os.path.join(directory, "").startswith(allowed_prefixes):
            continue
        if any(os.path.join(os.path.realpath(entry), "").startswith(directory + os.sep) for entry in sys.path):
            paths += [entry.path for entry in os.scandir(directory) if ".so" in entry.name and entry.is_file()]
        else:
            paths.append(directory)
    return paths


def _find_shared_library_directories() -> set[str]:
    with open("/proc/self/maps") as mappings:
        library_paths = {line[line.index("/") :].rstrip() for line in mappings if ".so" in line and "/" in line}
    return {os.path.dirname(path) for path in library_paths}


def restrict_file_access(readable_paths: Sequence[str]) -> None:
    """Permanently deny this process and its children all file access, except reading under `readable_paths`."""
    ruleset_fd = kernel.syscall(_CREATE_RULESET, struct.pack("Q", _ALL_ACCESS_RIGHTS), 8, 0)
    try:
        for path in readable_paths:
            _add_read_rule(ruleset_fd, path)
        kernel.syscall(_RESTRICT_SELF, ruleset_fd, 0)
    finally:
        os.close(ruleset_fd)


def _add_read_rule(ruleset_fd: int, path: str) -> None:
    path_fd = os.open(path, os.O_PATH)
    try:
        access_rights = _READ_FILE
        if stat.S_ISDIR(os.fstat(path_fd).st_mode):
            access_rights |= _READ_DIRECTORY
        kernel.syscall(_ADD_RULE, ruleset_fd, _RULE_PATH_BENEATH, struct.pack("=Qi", access_rights, path_fd), 0)
    finally:
        os.close(path_fd)


class StandardLibraryFinder:
    """An import finder for top-level standard modules that does not list their directory, which is unreadable."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if path is not None:
            return None
        for suffix in ("/__init__.py", *all_suffixes()):
            module_path = f"{STANDARD_LIBRARY}/{name}{suffix}"
            if os.path.isfile(module_path):
                return spec_from_file_location(name, module_path)
        return None
