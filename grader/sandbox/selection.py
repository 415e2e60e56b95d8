"""Resolves `auto` to a sandbox, and opens that sandbox. No choice runs code unconfined.

`resolve_sandbox` starts no process, so the answer key for the sandbox can be read while its zygote starts. A sandbox
that then fails to start is an error. It is never replaced by the other one, whose keys and packages differ.
"""

import sys
from typing import Literal

from grader.utils.errors import SandboxError
lazy from grader.sandbox.linux.backend import LinuxSandbox
lazy from grader.sandbox.linux.seccomp import find_seccomp_error
lazy from grader.sandbox.linux.zygote_client import Zygote
lazy from grader.sandbox.protocol import Sandbox
lazy from grader.sandbox.wasm.backend import WasmSandbox
lazy from grader.sandbox.wasm.memory import count_workers_fitting_memory

type SandboxName = Literal["linux", "wasm"]
type SandboxOption = Literal["auto", "linux", "wasm"]


def resolve_sandbox(option: SandboxOption = "auto") -> SandboxName:
    """Return the sandbox that `option` selects: for `auto`, `linux` if this machine supports it, else `wasm`."""
    if option == "auto":
        return "wasm" if _find_linux_error() else "linux"
    if option not in ("linux", "wasm"):
        raise SandboxError(f"There is no sandbox named {option!r}. Choose auto, linux or wasm.")
    return option


def open_sandbox(name: SandboxName, prestarted_zygote: Zygote | None = None) -> Sandbox:
    """Start the sandbox `name`. The Linux sandbox adopts `prestarted_zygote`, if there is one."""
    linux_error = _find_linux_error()
    if name == "wasm":
        try:
            return WasmSandbox()
        except SandboxError as wasm_error:
            if not linux_error:
                raise
            raise SandboxError(f"No sandbox is available, so nothing was run. {linux_error} {wasm_error}") from None
    advice = "To use the other sandbox, add --sandbox wasm."
    if linux_error:
        raise SandboxError(f"{linux_error} {advice}")
    try:
        return LinuxSandbox(prestarted_zygote)
    except SandboxError as error:
        raise SandboxError(f"{error} {advice}") from None


def choose_worker_count(name: SandboxName, core_count: int) -> int:
    """Return `core_count`, reduced for the wasm sandbox to the number of workers that fit in memory."""
    if name == "linux" or core_count == 1:
        return core_count
    return min(core_count, count_workers_fitting_memory())


def _find_linux_error() -> str | None:
    """Return the reason why this machine does not support the Linux sandbox, or None if it does."""
    if sys.platform != "linux":
        return "The linux sandbox needs Linux."
    if error := find_seccomp_error():
        return f"The linux sandbox needs a kernel with seccomp, and libseccomp2 ({error})."
    return None
