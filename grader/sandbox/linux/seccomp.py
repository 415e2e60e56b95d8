"""The system calls that a solution may make. Any other fails with EPERM, and a foreign architecture is fatal.

The policy relies only on Landlock's first version, which controls opening files and little else.
Not listed, and therefore denied: sockets and io_uring; clone and exec; sending signals; ptrace and process_vm_*;
the chmod, chown, utime, xattr, truncate, link and rename families; openat2; ioctl; locks; keyrings;
SysV IPC and memfd; prctl; mounts and namespaces.
"""

import ctypes
import errno
import os
import struct

from grader.sandbox.linux import kernel

_LIBRARY_NAME = "libseccomp.so.2"
_ALL_BITS = 2**64 - 1
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND | os.O_PATH
_F_GETFD, _F_SETFD, _F_GETFL = 1, 2, 3

# Constants of libseccomp and of the kernel.
_SCMP_ACT_ALLOW = 0x7FFF0000
_SCMP_ACT_ERRNO = 0x00050000
_SCMP_CMP_MASKED_EQ = 7
_SCMP_FLTATR_CTL_OPTIMIZE = 8
_OPTIMIZE_AS_BINARY_TREE = 2
_SECCOMP_MODE_FILTER = 2
_BPF_INSTRUCTION_BYTES = 8


def _require_argument(index: int, *, value: int, mask: int = _ALL_BITS) -> bytes:
    """Return a `struct scmp_arg_cmp` for the condition `arguments[index] & mask == value`."""
    return struct.pack("IIQQ", index, _SCMP_CMP_MASKED_EQ, mask, value)


# Space-separated names of allowed system calls, and optionally a condition from `_require_argument`.
type SyscallRule = tuple[str, bytes | None]

_BASE_RULES: list[SyscallRule] = [
    # Open descriptors: the channel, /dev/null, and files that Landlock allowed.
    ("read readv pread64 write writev lseek close fstat", None),
    # Memory, within the address-space limit.
    ("brk mmap munmap mremap mprotect madvise", None),
    # Clocks and waiting. The session limits sleep time.
    ("clock_gettime clock_getres gettimeofday time times getrusage", None),
    ("nanosleep clock_nanosleep select pselect6 futex sched_yield restart_syscall", None),
    # The process's own signal handlers and timers, and exiting.
    ("rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack alarm getitimer setitimer exit exit_group", None),
    # Process and system information that libraries query.
    ("getpid getppid gettid getuid geteuid getgid getegid getcwd getrandom umask uname", None),
    ("prlimit64 sched_getaffinity", _require_argument(0, value=0)),  # Only for pid 0, the calling process.
    # No locks, leases or F_SETOWN, which sends signals.
    *[("fcntl", _require_argument(1, value=command)) for command in (_F_GETFD, _F_SETFD, _F_GETFL)],
]

# For imports and the instructor's data files. Landlock decides which files can be opened.
_FILE_ACCESS_RULES: list[SyscallRule] = [
    ("open", _require_argument(1, mask=_WRITE_FLAGS, value=0)),
    ("openat", _require_argument(2, mask=_WRITE_FLAGS, value=0)),
    ("stat lstat newfstatat statx getdents64 chdir", None),
    # These reveal no more than stat does. A test for write permission fails, as the write would.
    ("access", _require_argument(1, mask=os.W_OK, value=0)),
    ("faccessat faccessat2", _require_argument(2, mask=os.W_OK, value=0)),
]


class SeccompFilter:
    """A BPF program that libseccomp compiles once in the zygote. Each child installs it by calling `apply`."""

    def __init__(self, *, can_open_files: bool) -> None:
        rules = _BASE_RULES + _FILE_ACCESS_RULES if can_open_files else _BASE_RULES
        code = _compile_filter(rules)
        # `apply` holds only the addresses of these two buffers, so they must stay referenced.
        self._code = ctypes.create_string_buffer(code)
        sock_fprog = struct.pack("HP", len(code) // _BPF_INSTRUCTION_BYTES, ctypes.addressof(self._code))
        self._program = ctypes.create_string_buffer(sock_fprog)
        self.apply = kernel.prepare_prctl(kernel.PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(self._program))


def find_seccomp_error() -> str | None:
    """Return the reason why no filter could be compiled or installed here, or None. This installs no filter."""
    try:
        ctypes.CDLL(_LIBRARY_NAME)
        kernel.prctl(kernel.PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, 0)
    except OSError as error:
        # A kernel that supports filters gets as far as reading the null pointer.
        if error.errno != errno.EFAULT:
            return error.strerror or str(error)
    return None


def _compile_filter(rules: list[SyscallRule]) -> bytes:
    """Return a BPF program that allows the system calls in `rules`, and fails all others with EPERM."""
    library = ctypes.CDLL(_LIBRARY_NAME)
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_SCMP_ACT_ERRNO | errno.EPERM))
    # On installation, the kernel evaluates a filter for every system call number, which a binary tree speeds up.
    # The result is ignored, because older versions of libseccomp lack this attribute.
    library.seccomp_attr_set(context, _SCMP_FLTATR_CTL_OPTIMIZE, _OPTIMIZE_AS_BINARY_TREE)
    for names, condition in rules:
        condition_count = 1 if condition else 0
        for name in names.split():
            number = library.seccomp_syscall_resolve_name(name.encode())
            if number >= 0:  # It is negative if this architecture lacks the system call.
                result = library.seccomp_rule_add_array(context, _SCMP_ACT_ALLOW, number, condition_count, condition)
                _check_result(result)
    read_fd, write_fd = os.pipe()
    with open(read_fd, "rb") as reader:
        with open(write_fd, "wb"):
            _check_result(library.seccomp_export_bpf(context, write_fd))
        return reader.read()


def _check_result(result: int) -> None:
    """Raise OSError if `result`, from a libseccomp function, is a negated error number."""
    if result < 0:
        raise OSError(-result, f"libseccomp: {os.strerror(-result)}")
