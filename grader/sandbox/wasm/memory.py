"""Estimates how many wasm workers fit in memory. An out-of-memory kill would cost a learner points."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

lazy import psutil

_WORKER_BYTES = 768 * 2**20  # Two Deno processes of about 250 MiB each, and what the code in them allocates.

_PROCESS_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_LIMIT_FILE_BY_CONTROLLER = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # In cgroup v2, the name is empty.


def count_workers_fitting_memory() -> int:
    """Return how many workers fit in the available memory and the cgroup limits, but at least 1."""
    available_bytes = min([psutil.virtual_memory().available, *_read_cgroup_limits()])
    return max(1, available_bytes // _WORKER_BYTES)


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the memory limits in bytes of this process's cgroups and their ancestors.

    Containers and cluster jobs have such limits, and psutil reports the whole machine's memory there.
    """
    for line in _read_text_or_empty(_PROCESS_CGROUPS).splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _LIMIT_FILE_BY_CONTROLLER:
            continue
        process_cgroup = PurePosixPath(path.lstrip("/"))
        for cgroup in (process_cgroup, *process_cgroup.parents):
            limit_path = _CGROUP_ROOT / controller / cgroup / _LIMIT_FILE_BY_CONTROLLER[controller]
            with suppress(ValueError):  # The limit is "max", or the cgroup is outside the container.
                yield int(_read_text_or_empty(limit_path))


def _read_text_or_empty(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
