"""The entry point of the `grader` command."""

import gc
import os
import sys

# Both are lazy so that the zygote starts before the rest of grader is imported.
lazy from grader.cli.main import main as run_command_line
lazy from grader.sandbox.linux.launch import ZygoteProcess

_COMMANDS_WITH_PRESTARTED_ZYGOTE = ("check", "watch", "verify", "show", "grade")
_ARGUMENTS_WITHOUT_ZYGOTE = ("wasm", "--sandbox=wasm", "--dry-run", "--cluster", "--help", "-h")


def run() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    arguments = sys.argv[1:]
    zygote = _prestart_zygote(arguments)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # If this process imports NumPy, more threads would only spin.
    gc.set_threshold(50_000)
    status = run_command_line(arguments, zygote)
    if zygote:
        zygote.kill_if_unused()
    if arguments[:1] == ["check"]:
        os._exit(status)  # Everything is flushed and closed, and interpreter shutdown would add 10% to the run time.
    gc.freeze()  # Skips the garbage collection at interpreter shutdown.
    sys.exit(status)


def _prestart_zygote(arguments: list[str]) -> ZygoteProcess | None:
    """Start the Linux zygote if `arguments` will probably need it. Its NumPy import is the slowest step of a check."""
    if sys.platform != "linux" or not arguments or arguments[0] not in _COMMANDS_WITH_PRESTARTED_ZYGOTE:
        return None
    if any(argument in _ARGUMENTS_WITHOUT_ZYGOTE for argument in arguments):
        return None
    try:
        return ZygoteProcess()
    except OSError:
        return None  # The sandbox tries again, and reports the error.
