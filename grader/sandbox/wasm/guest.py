"""Runs inside Pyodide: `prepare_snapshot` before the snapshot is created, and `serve` in each restored realm."""

import gc
import importlib
import io
import os
import sys

import numpy

from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.wasm.environment import configure_interpreter, make_directories_read_only
from grader.sandbox.wasm.package_imports import import_package
lazy from grader.sandbox.suite.preloading import preload_test_runner

VERSIONS = f"{sys.version.split()[0]} {numpy.__version__}"

# Anything else can be imported too, but compiling it counts towards the solution's time limit.
# numpy.random is excluded, because every realm would then have to link its libraries.
_PRELOADED_MODULES = (
    "__future__ bisect copy dataclasses decimal fractions heapq pprint random secrets statistics string threading "
    "typing zoneinfo tzdata numpy.ma numpy.polynomial numpy.typing"
)


def prepare_snapshot(packages: list[str]) -> None:
    """Configure the interpreter and import common modules and `packages`, so that every realm starts with them."""
    configure_interpreter()
    for name in _PRELOADED_MODULES.split():
        importlib.import_module(name)
    for package in packages:
        import_package(package)
    if "pytest" in packages:
        preload_test_runner()
    sys.argv[:] = ["solution.py"]
    gc.collect()
    gc.freeze()


def serve() -> None:
    """Answer the requests on the channel device until end of file."""
    make_directories_read_only()
    channel_fd = os.open("/dev/channel", os.O_RDWR)
    runner = GuestRunner(lambda data: os.write(channel_fd, data))
    reader = io.BufferedReader(io.FileIO(channel_fd), 2**16)
    runner.serve(reader.read)
