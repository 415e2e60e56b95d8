"""The entry point of a zygote, which launch.py starts."""

import _socket
import gc
import marshal
import os

from grader.sandbox.linux.launch import CONTROL_FD


def run_zygote(packages: str, data_root: str) -> None:
    """Import the comma-separated `packages`, confine this process, and serve the parent or report an error to it."""
    gc.disable()
    os.chdir("/")  # Packages read settings from the working directory, which may be a learner's.
    control = _socket.socket(fileno=CONTROL_FD)
    try:
        from grader.sandbox.linux.zygote import ZygoteServer  # Inside `try`, to report a broken NumPy.

        zygote = ZygoteServer(packages.split(","), data_root)
    except Exception as error:
        control.send(marshal.dumps({"error": str(error)}))
        os._exit(1)
    zygote.serve(control)
