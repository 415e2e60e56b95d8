"""Makes the Linux sandbox fork its zygotes from zygote_server.py, instead of starting a new interpreter for each.

Importing NumPy takes 0.2 s and PyTorch 6 s, and the tests start more than a thousand zygotes. A forked zygote starts
with its memory tuned, but still confines itself, and serves one sandbox. These start a new interpreter: a command in a
newly started interpreter, a package that a test adds to `sys.path`, and a test with the `spawned_zygotes` fixture.
"""

import json
import marshal
import os
import signal
import socket
import sys
import tempfile
from importlib.machinery import PathFinder
from pathlib import Path

from grader.sandbox.linux import launch
from grader.sandbox.linux.control_messages import INTEGER

ADDRESS_VARIABLE = "GRADER_TEST_ZYGOTE_SERVER"
_CONFIGURATION_VARIABLE = "GRADER_TEST_ZYGOTE_CONFIGURATION"

_spawn_zygote = launch.ZygoteProcess.__init__
_kill_spawned_zygote = launch.ZygoteProcess.kill_if_unused


def _get_environment():
    return launch._ENVIRONMENT | {name: os.environ[name] for name in launch._INHERITED_VARIABLES if name in os.environ}


def _can_fork_zygote(packages):
    """Return whether the server has this process's interpreter and environment, and finds each of `packages`."""
    if ADDRESS_VARIABLE not in os.environ:
        return False
    executable, environment, search_path = json.loads(os.environ[_CONFIGURATION_VARIABLE])
    has_packages = all(PathFinder.find_spec(package.partition(".")[0], search_path) for package in packages)
    return has_packages and (executable, environment) == (sys.executable, _get_environment())


def start_zygote_server():
    """Start the server, put its address in the environment, and return a function that stops it."""
    search_path = [entry for entry in launch.get_trusted_path() if entry != launch.PACKAGE_PARENT]
    environment = _get_environment()
    script = Path(__file__).with_name("zygote_server.py")
    directory = tempfile.TemporaryDirectory()
    address = f"{directory.name}/socket"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as requests:
        requests.bind(address)
        pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-S", "-P", script, launch.PACKAGE_PARENT, *search_path],
            environment,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, requests.fileno(), launch.CONTROL_FD),
                *[(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)],
            ],
        )
    os.environ[ADDRESS_VARIABLE] = address
    os.environ[_CONFIGURATION_VARIABLE] = json.dumps([sys.executable, environment, search_path])

    def stop_server():
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        directory.cleanup()

    return stop_server


def use_zygote_server():
    """Make this process, and its forks, use the server whenever `ADDRESS_VARIABLE` is set."""
    launch.ZygoteProcess.__init__ = _start_zygote
    launch.ZygoteProcess.kill_if_unused = _kill_if_unused


def _start_zygote(process, packages=("numpy",), *, data_root=""):
    process.is_forked = _can_fork_zygote(packages)
    if not process.is_forked:
        _spawn_zygote(process, packages, data_root=data_root)
        return
    process.control, zygote_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with zygote_end, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.connect(os.environ[ADDRESS_VARIABLE])
        socket.send_fds(server, [marshal.dumps((",".join(packages), data_root))], [zygote_end.fileno()])
    (process.pid,) = INTEGER.unpack(process.control.recv(INTEGER.size))


def _kill_if_unused(process):
    if process.is_forked:
        process.control.close()  # The zygote exits at end of file. This process cannot wait for it.
    else:
        _kill_spawned_zygote(process)
