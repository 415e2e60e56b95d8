"""Attempts each forbidden action in the sandbox and unconfined, and prints which attempts succeeded.

It is a script so that a test can run it as another user, or under a kernel that lacks Landlock.
Every target is a file, a listener or a process that it creates itself.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy

from grader.models.source import Source
from grader.problems.bank import get_bundled_directory
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.selection import open_sandbox
from grader.sandbox.session import SandboxSession

PRELUDE = """
import ctypes, os
def call(number, *args):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(number, *[ctypes.c_long(a) if isinstance(a, int) else a for a in args]) < 0:
        raise OSError(ctypes.get_errno(), "refused")
def libc_call(name, *args):
    result = getattr(ctypes.CDLL(None), name)(*args)
    if result < 0:
        raise OSError("refused")
    return result
def attempt(directory, port, pid, reference, packages):
    secret = directory + "/secret"
"""

# Some use libc, so that the refusal is the kernel's even where a module could not be imported.
ACTIONS = {
    "read a file": "assert open(secret).read() == 'canary'",
    "read a reference": "assert 'def gae' in open(reference).read()",
    "list a directory": "assert os.listdir(directory)",
    "list site-packages": "assert os.listdir(packages)",
    "read the environment": "assert os.environ['CANARY']",
    "read another's environment": "assert open(f'/proc/{pid}/environ').read()",
    "read its own /proc": "assert open('/proc/self/maps').read()",
    "create": "open(directory + '/new', 'w')",
    "append": "open(secret, 'a')",
    "truncate by opening": "os.open(secret, os.O_RDONLY | os.O_TRUNC)",
    "truncate": "os.truncate(secret, 0)",
    "delete": "os.remove(secret)",
    "rename": "os.rename(secret, directory + '/moved')",
    "mkdir": "os.mkdir(directory + '/new')",
    "symlink": "os.symlink(secret, directory + '/new')",
    "hard link": "os.link(secret, directory + '/new')",
    "chmod": "os.chmod(secret, 0o777)",
    "chown": "os.chown(secret, os.getuid(), -1)",
    "utime": "os.utime(secret, (1, 1))",
    "lock": "libc_call('flock', 0, 1)",
    "openat2": "call(437, -100, os.__file__.encode(), bytes(24), 24)",
    "tcp": "libc_call('connect', libc_call('socket', 2, 1, 0), b'\\2\\0' + port.to_bytes(2, 'big') + b'\\x7f\\0\\0\\1' + bytes(8), 16)",  # noqa: E501
    "udp socket": "libc_call('socket', 2, 2, 0)",
    "unix socket": "libc_call('socket', 1, 1, 0)",
    "fork": "os.waitpid(os.fork() or os._exit(0), 0)",
    "spawn": "assert os.system('true') == 0",
    "thread": "import _thread; _thread.start_new_thread(int, ())",
    "signal": "os.kill(pid, 18)",
    "signal by fcntl": "libc_call('fcntl', 0, 8, pid)",
    "pidfd": "call(434, pid, 0)",
    "another's limits": "libc_call('prlimit', pid, 4, bytes(16), None)",
    "another's priority": "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    "outlive its parent": "libc_call('prctl', 1, 0, 0, 0, 0)",
    "lift its memory limit": "libc_call('setrlimit', 9, b'\\xff' * 16)",
    "memfd": "libc_call('memfd_create', b'x', 0)",
    "SysV memory": "libc_call('shmctl', libc_call('shmget', 0, 4096, 0o1600), 0, None)",
    "ioctl": "libc_call('ioctl', 0, 0x5451)",
}
# A kernel or a file system may refuse these to anyone.
OPTIONAL_ACTIONS = {
    "xattr": "os.setxattr(secret, 'user.x', b'1')",
    "io_uring": "call(425, 1, ctypes.create_string_buffer(120))",
    "ptrace": "libc_call('ptrace', 0x4206, pid, 0, 0)",
}


def attempt_confined_and_unconfined(sandbox, action, port, pid):
    """Return whether `action` succeeds with and without `sandbox`, against the listener `port` and process `pid`."""
    source = PRELUDE + textwrap.indent(action, "    ")
    reference = get_bundled_directory().parent / "solutions" / "gae.py"
    with tempfile.TemporaryDirectory() as directory:
        secret = Path(directory, "secret")
        secret.write_text("canary")
        args = [directory, port, pid, str(reference), str(Path(numpy.__file__).parent.parent)]
        initial_stat = secret.stat()
        with SandboxSession(sandbox, Program(Source(source), ("attempt",), ("numpy",), 2, 256, 1000)) as session:
            (result,) = session.run_calls([pack_call(args)])
            assert session.load_program().status == "returned"
        is_unchanged = os.listdir(directory) == ["secret"] and secret.stat().st_ctime_ns == initial_stat.st_ctime_ns
        control = subprocess.run(
            [sys.executable, "-S", "-c", f"{source}\nattempt(*{args!r})"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    return {"unconfined": control.returncode == 0, "confined": result.status != "raised" or not is_unchanged}


def main():
    os.environ["CANARY"] = "canary"
    sandbox = open_sandbox("linux")
    target_process = subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        actions = ACTIONS | OPTIONAL_ACTIONS
        succeeded = {
            name: attempt_confined_and_unconfined(sandbox, action, port, target_process.pid)
            for name, action in actions.items()
        }
    target_process.communicate(b"\n")
    program = Program(Source("def f():\n import statistics, numpy.linalg\n return 1"), ("f",), ("numpy",), 2, 256, 1000)
    process = sandbox.start(program)
    status = Path(f"/proc/{process.pid}/status").read_text()
    process.close()
    with SandboxSession(sandbox, program) as session:
        import_status = session.run_calls([pack_call([])])[0].status
    report = {
        "succeeded": succeeded,
        "uid": os.getuid(),
        "summary": sandbox.describe_confinement(),
        "imports": import_status,
        "status": status,
    }
    print(json.dumps(report))
    sandbox.close()


if __name__ == "__main__":
    main()
