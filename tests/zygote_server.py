"""A script that forks zygotes from templates: processes that have already imported the permitted packages.

Its arguments are the directory that contains grader, and then the module search path. It imports no more than a zygote
does. forked_zygotes.py starts it, and is its client.
"""

import _socket
import gc
import marshal
import os
import sys

gc.disable()
os.chdir("/")
sys.path[:] = sys.argv[1:2]
import grader  # noqa: E402, F401

sys.path[:] = sys.argv[2:]
from grader.sandbox.linux import boot, kernel, zygote  # noqa: E402
from grader.sandbox.linux.control_messages import INTEGER  # noqa: E402
from grader.sandbox.linux.launch import CONTROL_FD, SIGKILL  # noqa: E402


def iter_requests():
    """Yield each request on `CONTROL_FD`: its content, its ancillary data, and the descriptor in that data."""
    kernel.prctl(kernel.PR_SET_PDEATHSIG, SIGKILL)
    while True:
        requests = _socket.socket(fileno=CONTROL_FD)
        request, ancillary_data, _, _ = requests.recvmsg(4096, _socket.CMSG_SPACE(INTEGER.size))
        requests.detach()
        (control_fd,) = INTEGER.unpack(ancillary_data[0][2])
        yield request, ancillary_data, control_fd
        os.close(control_fd)


def serve_template(packages):
    """Run the steps that precede confinement for `packages`, tune the memory, and fork a zygote for each request."""
    try:
        package_names = packages.split(",")
        dependency_finder = zygote.import_packages(package_names)
        zygote.import_packages = lambda _: dependency_finder
        step_names = ["patch_standard_library", "_warm_up_runner"]
        if "pytest" in package_names:
            step_names.append("preload_test_runner")
        for name in step_names:
            getattr(zygote, name)()
            setattr(zygote, name, lambda: None)
        zygote.tune_memory_for_forking()  # Its result is cached, so no zygote repeats it.
    except Exception:
        pass  # Each zygote tries the failed step again, and reports the error.
    zygote_pids = []
    for request, _, control_fd in iter_requests():
        if not (pid := os.fork()):
            os.dup2(control_fd, CONTROL_FD)
            os.close(control_fd)
            os.write(CONTROL_FD, INTEGER.pack(os.getpid()))
            boot.run_zygote(*marshal.loads(request))
        zygote_pids = [pid, *(old_pid for old_pid in zygote_pids if not os.waitpid(old_pid, os.WNOHANG)[0])]


def forward_requests():
    """Pass each request to the template for its packages, which is forked on first use."""
    template_sockets = {}
    for request, ancillary_data, control_fd in iter_requests():
        packages, _ = marshal.loads(request)
        if packages not in template_sockets:
            template_sockets[packages], template_end = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_DGRAM)
            if not os.fork():
                os.dup2(template_end.fileno(), CONTROL_FD)
                os.close(control_fd)
                for unused_socket in (template_end, *template_sockets.values()):
                    unused_socket.close()
                serve_template(packages)
            template_end.close()
        template_sockets[packages].sendmsg([request], ancillary_data)


forward_requests()
