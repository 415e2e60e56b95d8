"""Wrappers for the system calls that the standard library does not expose."""

import ctypes
import os
import struct
from collections.abc import Callable

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
CAP_DAC_READ_SEARCH = 1 << 2  # As a bit mask.
PAGE_BYTES = 2**12
HUGE_PAGE_BYTES = 2**21

_MADV_COLLAPSE = 25
_CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)  # Version 3, for this process.

_libc = ctypes.CDLL(None, use_errno=True)


def prctl(option: int, arg2: int, arg3: int = 0) -> None:
    """Call prctl(2), and raise OSError if it fails."""
    prepare_prctl(option, arg2, arg3)()


def prepare_prctl(option: int, arg2: int, arg3: int = 0) -> Callable[[], None]:
    """Return a function that calls prctl(2). The zygote converts the arguments once, so that no child has to."""
    arguments = (option, *map(ctypes.c_ulong, (arg2, arg3, 0, 0)))

    def call_prctl() -> None:
        if result := _libc.prctl(*arguments):
            _check_result(result, f"prctl {option}")

    return call_prctl


def syscall(number: int, *args: int | bytes) -> int:
    """Make the system call `number` and return its result, or raise OSError. A `bytes` argument is a pointer."""
    c_arguments = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in (number, *args)]
    return _check_result(_libc.syscall(*c_arguments), f"system call {number}")


def collapse_huge_page(address: int) -> None:
    """Ask the kernel to back the aligned `address` with a huge page. It may decline, as it does before Linux 6.1."""
    _libc.madvise(ctypes.c_void_p(address), ctypes.c_size_t(HUGE_PAGE_BYTES), _MADV_COLLAPSE)


def limit_capabilities(*, permitted_mask: int, effective_mask: int) -> None:
    """Permanently drop the capabilities outside `permitted_mask`, and disable those outside `effective_mask`."""
    current_sets = ctypes.create_string_buffer(24)
    _check_result(_libc.capget(_CAPABILITY_HEADER, current_sets), "capget")
    _, permitted = struct.unpack_from("II", current_sets)
    permitted &= permitted_mask
    new_sets = struct.pack("6I", permitted & effective_mask, permitted, 0, 0, 0, 0)
    _check_result(_libc.capset(_CAPABILITY_HEADER, new_sets), "capset")


def _check_result(result: int, call_name: str) -> int:
    """Return the `result` of the libc function `call_name`, or raise OSError from errno if it is negative."""
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, f"{call_name}: {os.strerror(error_number)}")
    return result
