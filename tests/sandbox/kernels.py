"""Simulates an older kernel with a seccomp filter, which a process and its children cannot remove."""

import ctypes
import errno
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the linux sandbox")


def make_syscall_blocker(*syscall_numbers, prctl_option=None):
    """Return a `preexec_fn` that makes the system calls `syscall_numbers` and `prctl_option` fail with ENOSYS."""

    def install_filter():
        library = ctypes.CDLL("libseccomp.so.2")
        library.seccomp_init.restype = ctypes.c_void_p
        context = ctypes.c_void_p(library.seccomp_init(0x7FFF0000))
        enosys_action = 0x00050000 | errno.ENOSYS
        for number in syscall_numbers:
            assert library.seccomp_rule_add_array(context, enosys_action, number, 0, None) == 0
        if prctl_option:
            option_condition = (ctypes.c_uint64 * 3)(4 << 32, prctl_option, 0)
            prctl = library.seccomp_syscall_resolve_name(b"prctl")
            assert library.seccomp_rule_add_array(context, enosys_action, prctl, 1, option_condition) == 0
        assert library.seccomp_load(context) == 0

    return install_filter


NO_LANDLOCK = make_syscall_blocker(444, 445, 446)
NO_SECCOMP = make_syscall_blocker(prctl_option=22)
