"""Starts a zygote. The command line calls this before importing anything else, so it imports almost nothing."""

import _socket
import os
import sys

CONTROL_FD = 3
SIGKILL = 9  # The `signal` module is slow to import.

PACKAGE_PARENT = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
# The zygote must import this copy of grader, and nothing else from the directory that contains it.
_BOOT_SCRIPT = (
    "import sys; sys.path[:] = sys.argv[3:4]; import grader; sys.path[:] = sys.argv[4:]; "
    "from grader.sandbox.linux.boot import run_zygote; run_zygote(*sys.argv[1:3])"
)
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "DUCC0_NUM_THREADS": "1",  # SciPy's FFT.
    "MKL_NUM_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",  # Any `n_jobs` then runs sequentially.
    "MIMALLOC_ARENA_RESERVE": "0",  # Free-threaded Python would reserve 1 GiB, which the memory limit does not count.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Huge pages save a tenth of the time of a million elements.
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    # Landlock allows these directories. Reading Python's own default from `sysconfig` would delay every check.
    "PYTHONTZPATH": f"{sys.base_prefix}/share/zoneinfo:/usr/share/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo",
    "LC_ALL": "C",
    "MPLBACKEND": "agg",
    "CUDA_VISIBLE_DEVICES": "",
}
# Some installations of Python or NumPy do not work without these.
_INHERITED_VARIABLES = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONTZPATH", "OPENBLAS_CORETYPE")


def get_trusted_path() -> list[str]:
    """Return `sys.path` without the working directory and the script's directory, which may hold learners' modules."""
    untrusted_directories = {os.getcwd()}
    main_module = sys.modules["__main__"]
    # `python -m` finds its module on the existing path, as it does for a Jupyter kernel, and adds no script directory.
    is_run_as_module = getattr(main_module, "__spec__", None) is not None
    python_path = os.environ.get("PYTHONPATH", "").split(os.pathsep) if is_run_as_module else []
    # `sys.argv[0]` may be relative to an earlier working directory, whereas `__file__` is absolute.
    for script in filter(None, {*sys.argv[:1], getattr(main_module, "__file__", None)}):
        for directory in {os.path.dirname(os.path.abspath(script)), os.path.dirname(os.path.realpath(script))}:
            is_site_directory = os.path.basename(directory) in ("site-packages", "dist-packages")
            if not is_site_directory and directory not in map(os.path.normpath, python_path):
                untrusted_directories.add(os.path.realpath(directory))
    absolute_entries = filter(os.path.isabs, sys.path)
    return [entry for entry in absolute_entries if os.path.realpath(entry) not in untrusted_directories]


class ZygoteProcess:
    """Spawns a zygote that imports `packages`, and whose children can read the directory `data_root`.

    It starts by exec, so it inherits none of this process's memory, and only `_INHERITED_VARIABLES` of its environment.
    """

    def __init__(self, packages: tuple[str, ...] = ("numpy",), *, data_root: str = "") -> None:
        self.control, zygote_end = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        search_path = get_trusted_path()
        try:
            self.pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-S", "-c", _BOOT_SCRIPT, ",".join(packages), data_root, PACKAGE_PARENT, *search_path],
                _ENVIRONMENT | {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, zygote_end.fileno(), CONTROL_FD),
                    *[(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)],
                ],
            )
        finally:
            zygote_end.close()

    def kill_if_unused(self) -> None:
        """Kill the zygote, unless a sandbox has adopted it and closed its control socket."""
        if self.control.fileno() >= 0:
            self.control.close()
            os.kill(self.pid, SIGKILL)
            os.waitpid(self.pid, 0)
