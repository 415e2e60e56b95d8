"""A helper process that kills a sandbox's processes if grader dies, which not every kernel can do by itself."""

import subprocess
import sys
from contextlib import suppress

from grader.sandbox.wasm.deno import DETACH_OPTIONS

# It reads "+PID" for each process that starts, and "-PID" for each that is about to be waited for.
# Its input reaches end of file when grader exits for any reason. Signal 9 kills a process on Windows too.
_REAPER_SCRIPT = """
import os, sys
running_pids = set()
for line in sys.stdin:
    if line[0] == "+":
        running_pids.add(int(line[1:]))
    else:
        running_pids.discard(int(line[1:]))
for pid in running_pids:
    try:
        os.kill(pid, 9)
    except OSError:
        pass
"""


class OrphanReaper:
    """Kills the registered processes if this process exits without calling `close`."""

    def __init__(self) -> None:
        self._popen = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _REAPER_SCRIPT],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **DETACH_OPTIONS,
        )

    def register_process(self, pid: int) -> None:
        self._send_line(f"+{pid}\n")

    def unregister_process(self, pid: int) -> None:
        self._send_line(f"-{pid}\n")

    def close(self) -> None:
        with self._popen:
            self._popen.kill()

    def _send_line(self, line: str) -> None:
        assert self._popen.stdin
        with suppress(OSError, ValueError):  # If the reaper has exited, the sandbox still kills its processes itself.
            self._popen.stdin.write(line.encode())
