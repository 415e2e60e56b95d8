"""Runs inside Pyodide, in the sandbox and on the site: gives a solution the standard library that it has on Linux."""

import os
import sys

from grader.sandbox.guest.data_files import READ_ONLY_MODE
from grader.sandbox.wasm.event_loop import install_blocking_event_loop

TZDATA_PATH = "/lib/tzdata.zip"  # Imported as an archive, since each of its 600 files would add to a realm's start-up.


def configure_interpreter() -> None:
    """Configure the interpreter state that a snapshot preserves."""
    sys.maxsize = 2**63 - 1  # Solutions use it as an upper bound for their values.
    sys.path.append(TZDATA_PATH)
    install_blocking_event_loop()


def make_directories_read_only() -> None:
    """Make writes fail as on Linux, in each realm: a snapshot has no file modes. This is not a security boundary."""
    for directory in ("/tmp", os.curdir):
        os.chmod(directory, READ_ONLY_MODE)
