"""Starts Deno. Its flags and environment are what isolates a solution from the machine."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from grader.utils.commands import format_install_command
from grader.utils.errors import SandboxError

REQUIREMENT = "deno~=2.9"  # As in pyproject.toml.
HOST_SCRIPT = Path(__file__).absolute().with_name("host.js")

# Deno fails to start if V8 has removed a flag, so only long-established flags are used.
_V8_FLAGS = (
    "--stack-size=3800",  # KiB. With less, V8 overflows before Python can raise RecursionError.
    "--disallow-code-generation-from-strings",  # Even a leaked host object then gives no way to run code.
    "--no-wasm-inlining",  # Inlining doubles the time to optimize Pyodide, and the result is no faster.
    # A realm's JavaScript runs once and is garbage-collected all at once. These flags do not affect WebAssembly.
    "--expose-gc",
    "--no-incremental-marking",
    "--no-opt",
    "--no-maglev",
)

# No --allow flag is given: no file, network, environment, subprocess, FFI or system information access.
FLAGS = (
    "--no-prompt",
    "--deny-import",  # Some hosts are allowed by default.
    "--no-remote",
    "--no-npm",
    "--no-config",
    "--no-lock",
    "--no-code-cache",
    f"--v8-flags={','.join(_V8_FLAGS)}",
)

# Deno's storage APIs need no permission. No directory can be created under a file, so they can store nothing.
_UNCREATABLE_PATH = str(HOST_SCRIPT / "nowhere")
ENVIRONMENT = {
    **dict.fromkeys(("DENO_DIR", "TMPDIR", "TMP", "TEMP"), _UNCREATABLE_PATH),
    **dict.fromkeys(("HOME", "USERPROFILE"), str(HOST_SCRIPT.parent)),  # Otherwise Deno reads the user's .npmrc.
    "DENO_NO_PACKAGE_JSON": "1",
    "DENO_NO_UPDATE_CHECK": "1",
    "NO_COLOR": "1",
}
_INHERITED_VARIABLES = ("SYSTEMROOT",)  # Programs do not start on Windows without it.

# Popen options that detach a process from the terminal, whose Ctrl-C would look like a crash of the solution.
DETACH_OPTIONS: dict[str, Any]
_COMMAND_PREFIX: tuple[str, ...]
if sys.platform == "win32":
    DETACH_OPTIONS = {"creationflags": subprocess.CREATE_NO_WINDOW}
    _COMMAND_PREFIX = ()
else:
    DETACH_OPTIONS = {"start_new_session": True}
    # Here, node:sqlite can write to /var/tmp without permission, regardless of TMPDIR. So the file size limit is 0.
    _COMMAND_PREFIX = ("/bin/sh", "-c", 'trap "" XFSZ && ulimit -f 0 && ulimit -c 0 && exec "$0" "$@"')


def find_deno() -> str:
    """Return the path of the Deno executable. Raise SandboxError if the package deno is missing."""
    try:
        from deno import find_deno_bin  # type: ignore[import-untyped]

        return str(find_deno_bin())
    except ImportError, FileNotFoundError:
        if sysconfig.get_platform() == "win-arm64":
            advice = "There is no deno package for Arm's Python on Windows. Install grader with the x64 Python instead."
        else:
            advice = f"To install it: {format_install_command(REQUIREMENT)}"
        raise SandboxError(f"The wasm sandbox needs the package deno. {advice}") from None


def start_deno(script: Path | str = HOST_SCRIPT) -> subprocess.Popen[bytes]:
    """Start Deno with no permissions and with unbuffered pipes. It runs `script`, or its standard input for "-"."""
    try:
        return subprocess.Popen(
            [*_COMMAND_PREFIX, find_deno(), "run", *FLAGS, script],
            env=ENVIRONMENT | {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
            cwd=HOST_SCRIPT.anchor,  # The working directory may be a learner's.
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **DETACH_OPTIONS,
        )
    except OSError as error:
        raise make_startup_error(str(error)) from None


def run_javascript(code: str) -> str:
    """Run grader's own JavaScript `code` outside any realm, confined only by Deno, and return its standard output."""
    with start_deno("-") as process:
        stdout, stderr = process.communicate(code.encode())
    if process.returncode:
        raise make_startup_error(stderr.decode(errors="replace") or f"exit status {process.returncode}")
    return stdout.decode()


def make_startup_error(reason: str) -> SandboxError:
    """Return the error for a Deno process that failed to start, with `reason` shortened to one line."""
    return SandboxError(f"The wasm sandbox did not start ({' '.join(reason.split())[:600]}).")
