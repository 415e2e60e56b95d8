"""A disk cache for slow computations. A stale, corrupt or unwritable cache only causes recomputation."""

import hashlib
import marshal
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Any, cast

from grader.utils.packages import list_extra_packages
from grader.utils.storage import get_cache_directory, write_atomically

_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__))
_CHECKSUM_BYTES = 32


def get_or_compute[T](
    cache_key: str, dependencies: str, compute: Callable[[], T], is_valid: Callable[[T], bool] = lambda _: True
) -> T:
    """Returns the value cached under `cache_key`, or else calls `compute` and caches its result with `marshal`.

    A cached value is used only if `dependencies` and the installed code are unchanged, and `is_valid` accepts it.
    Each `cache_key` has one entry, so editing a problem does not grow the cache.
    """
    path = get_cache_directory() / "keys" / hashlib.sha256(os.fsencode(cache_key)).hexdigest()[:32]
    checksum_prefix = os.fsencode(f"{cache_key}\0{dependencies}\0{get_code_fingerprint()}\0")
    with suppress(OSError), path.open("rb", buffering=0) as file:
        checksum = file.read(_CHECKSUM_BYTES)
        content = file.read()
        if checksum == _compute_checksum(checksum_prefix, content):
            cached: T = marshal.loads(content)
            if is_valid(cached):
                return cached
    value = compute()
    with suppress(OSError):
        content = marshal.dumps(cast(Any, value))
        write_atomically(path, _compute_checksum(checksum_prefix, content) + content, private=True)
    return value


def _compute_checksum(prefix: bytes, content: bytes) -> bytes:
    digest = hashlib.sha256(prefix)
    digest.update(content)
    return digest.digest()


@cache
def get_code_fingerprint() -> str:
    """Returns a hash that changes when grader, Python or NumPy changes."""
    numpy_spec = find_spec("numpy")
    paths = [numpy_spec.origin] if numpy_spec and numpy_spec.origin else []
    paths += sorted(_iter_module_paths(_PACKAGE_DIRECTORY))
    return hashlib.sha256(repr((sys.version, _get_mtimes_and_sizes(paths))).encode()).hexdigest()


def get_packages_fingerprint(imports: Iterable[str]) -> str:
    """Returns a hash that changes when a package in `imports` is installed, upgraded or removed.

    It is empty if `imports` has only the standard library and NumPy, which `get_code_fingerprint` covers.
    """
    package_stats: list[object] = []
    for package in list_extra_packages(imports):
        package_stats += [package, *_get_mtimes_and_sizes(_list_top_level_files(package))]
    return hashlib.sha256(repr(package_stats).encode()).hexdigest()[:16] if package_stats else ""


def _get_mtimes_and_sizes(paths: Iterable[str]) -> list[tuple[int, int]]:
    return [(status.st_mtime_ns, status.st_size) for status in map(os.stat, paths)]


def _iter_module_paths(package_directory: str) -> Iterator[str]:
    """Yields the `.py` files of the package in `package_directory` and of its subpackages."""
    for entry in os.scandir(package_directory):
        if entry.name.endswith(".py"):
            yield entry.path
        elif "." not in entry.name and os.path.exists(os.path.join(entry.path, "__init__.py")):
            yield from _iter_module_paths(entry.path)


def _list_top_level_files(package: str) -> list[str]:
    """Returns the module file of `package` and the files directly in its directories, or none if it is missing."""
    spec = find_spec(package)
    if spec is None:
        return []
    paths = [spec.origin] if spec.has_location and spec.origin else []
    for directory in spec.submodule_search_locations or ():
        paths += sorted(entry.path for entry in os.scandir(directory) if entry.is_file())
    return paths
