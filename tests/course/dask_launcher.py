"""Starts the `dask` command in forks of one process, since importing Dask takes a second.

As a script, it is that process. It reads one JSON request from each line of stdin, and writes the new process's pid.
"""

import json
import os
import subprocess
import sys

import psutil


class DaskLauncher(subprocess.Popen):
    def __init__(self):
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # A process that forks must have no other thread.
        pipe = subprocess.PIPE
        super().__init__([sys.executable, "-P", __file__], env=environment, stdin=pipe, stdout=pipe, text=True)

    def start_process(self, arguments, *, cwd, env):
        """Start `dask` with `arguments` in the directory `cwd`, with `env` added, and return its `psutil.Process`."""
        print(json.dumps([arguments, cwd, env]), file=self.stdin, flush=True)
        return psutil.Process(int(self.stdout.readline()))


def serve_requests():
    import distributed.cli.dask_scheduler
    import distributed.cli.dask_worker  # noqa: F401

    for line in sys.stdin:
        arguments, cwd, env = json.loads(line)
        if sys.platform != "linux":
            command = [sys.executable, "-m", "dask", *arguments]
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            pid = subprocess.Popen(command, cwd=cwd, env=os.environ | env, **streams).pid
        elif not (pid := os.fork()):
            run_dask_and_exit(arguments, cwd, env)
        print(pid, flush=True)


def run_dask_and_exit(arguments, cwd, env):
    from dask.cli import run_cli

    os.chdir(cwd)
    os.environ.update(env)
    null_fd = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(null_fd, descriptor)
    sys.argv[:] = ["dask", *arguments]
    sys.exit(run_cli())


if __name__ == "__main__":
    serve_requests()
