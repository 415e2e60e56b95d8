"""Applies the confinement steps in order: those that a fork inherits once in the zygote, the rest in each child."""

import importlib
import os
import resource
import sys
import warnings
from contextlib import suppress

from grader.sandbox.linux import kernel, landlock
from grader.sandbox.linux.launch import SIGKILL
from grader.sandbox.linux.seccomp import SeccompFilter
lazy from grader.sandbox.linux.packages import DependencyFinder  # It imports NumPy, and the parent imports this module.
lazy from grader.sandbox.suite.sealed_imports import SEALED_TEST_MODULES

CHANNEL_FD = 3

_set_parent_death_signal = kernel.prepare_prctl(kernel.PR_SET_PDEATHSIG, SIGKILL)

# Without Landlock no file can be opened, so these modules are imported in advance.
SEALED_STANDARD_MODULES = (
    "__future__ abc array bisect cmath collections contextlib copy dataclasses datetime decimal doctest enum "
    "fractions functools heapq inspect io itertools json logging math numbers operator os pathlib pprint "
    "random re statistics string struct sys textwrap time traceback types typing unicodedata unittest warnings"
)
_SEALED_NUMPY_MODULES = "char fft lib.stride_tricks linalg ma matlib polynomial random rec testing typing"


def confine_zygote(dependency_finder: DependencyFinder, data_root: str) -> tuple[SeccompFilter, list[str] | None]:
    """Confine this process, so that it can read only libraries and the directory `data_root`.

    Return the seccomp filter for its children, and the readable paths. Without Landlock, the paths are None, and the
    filter lets no file be opened.
    """
    os.setsid()
    _close_extra_descriptors()
    for limit_type, value in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, 0), (resource.RLIMIT_NOFILE, 64)):
        resource.setrlimit(limit_type, (value, value))
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    sys.dont_write_bytecode = True
    child_filter = SeccompFilter(can_open_files=True)
    readable_paths: list[str] | None
    try:
        readable_paths = landlock.find_readable_paths(dependency_finder.paths, data_root)
        landlock.restrict_file_access(readable_paths)
        sys.meta_path += [landlock.StandardLibraryFinder(), dependency_finder]
        # NumPy tries to import optional packages, which must fail with ImportError and not with PermissionError.
        prefixes = tuple(os.path.join(path, "") for path in readable_paths)
        sys.path[:] = [entry for entry in sys.path if os.path.join(os.path.realpath(entry), "").startswith(prefixes)]
    except OSError:
        child_filter = SeccompFilter(can_open_files=False)
        readable_paths = None
        _preload_sealed_modules()
    _drop_capabilities(readable_paths or [])
    kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
    return child_filter, readable_paths


def confine_child(channel_fd: int, zygote_pid: int, child_filter: SeccompFilter) -> None:
    """Confine this newly forked child of `zygote_pid` with `child_filter`, and move `channel_fd` to `CHANNEL_FD`.

    grader's own process adds the problem's memory and CPU limits from outside, before it sends any source.
    """
    os.dup2(channel_fd, CHANNEL_FD)  # This closes the zygote's control socket, the only other descriptor.
    os.close(channel_fd)
    _set_parent_death_signal()
    if os.getppid() != zygote_pid:
        raise OSError("the zygote has exited")
    child_filter.apply()


def _close_extra_descriptors() -> None:
    """Close the inherited descriptors above `CHANNEL_FD`, and redirect those that packages opened to /dev/null.

    If a package's descriptor were closed, its number could be reused, and the package might later close the new file.
    """
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor <= CHANNEL_FD:
            continue
        with suppress(OSError):  # The descriptor that `listdir` used is already closed.
            if os.get_inheritable(descriptor):
                os.close(descriptor)
            else:
                os.dup2(1, descriptor)


def _drop_capabilities(readable_paths: list[str]) -> None:
    """Drop all capabilities, except CAP_DAC_READ_SEARCH if one of `readable_paths` is unreadable without it.

    Under sudo, Python may be installed in another user's home directory. Landlock still restricts that capability.
    """
    kernel.limit_capabilities(permitted_mask=kernel.CAP_DAC_READ_SEARCH, effective_mask=0)
    can_read_all = all(os.access(path, os.R_OK, effective_ids=True) for path in readable_paths)
    required_mask = 0 if can_read_all else kernel.CAP_DAC_READ_SEARCH
    kernel.limit_capabilities(permitted_mask=required_mask, effective_mask=required_mask)


def _preload_sealed_modules() -> None:
    """Import the modules that a solution can use on a kernel without Landlock."""
    module_names = SEALED_STANDARD_MODULES.split() + [f"numpy.{name}" for name in _SEALED_NUMPY_MODULES.split()]
    if "pytest" in sys.modules:
        module_names += SEALED_TEST_MODULES.split()
    with warnings.catch_warnings(action="ignore"):
        for name in module_names:
            importlib.import_module(name)
