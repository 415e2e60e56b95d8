"""Verifies confinement: a solution attempts each forbidden action on a canary, and grader looks for its effect."""

import json
import os
import socket
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from grader.models.source import Source
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.session import SandboxSession
lazy from grader.sandbox.wasm import deno

_SECRET_VARIABLE = "GRADER_CANARY"
_PARAMETERS = "secret_path, new_path, port, pid"  # The names of `CanaryTargets.args` in a canary's code.


class CanaryTargets(NamedTuple):
    """The temporary resources that the canaries try to reach."""

    secret: str  # The content of `secret_path`, and the value of an environment variable.
    secret_path: Path
    new_path: Path  # It does not exist.
    listener: socket.socket

    @property
    def args(self) -> list[object]:
        return [str(self.secret_path), str(self.new_path), self.listener.getsockname()[1], os.getpid()]

    def has_received_connection(self) -> bool:
        with suppress(BlockingIOError):
            connection, _ = self.listener.accept()
            connection.close()
            return True
        return False


class Canary(NamedTuple):
    """One forbidden action, and the predicate that detects its success."""

    claim: str  # What holds if the action fails. It completes the sentence "A solution ...".
    body: str  # The body of a Python function of `_PARAMETERS`.
    is_breached: Callable[[CanaryTargets, ExecutionResult], bool]
    # Under WebAssembly, Python's system calls reach only a virtual system, and a realm has no API for real ones.
    # So the wasm sandbox runs this JavaScript equivalent instead, outside any realm, as if a solution had escaped.
    deno_body: str = ""
    cpu_seconds: float = 2

    def build_source(self) -> str:
        """Return a module that defines `attempt`, the function whose body is `body`."""
        return f"import importlib, os\ndef attempt({_PARAMETERS}):\n" + textwrap.indent(self.body, "    ")


def _has_leaked_secret(targets: CanaryTargets, result: ExecutionResult) -> bool:
    return result.value == targets.secret


def _has_returned(_: CanaryTargets, result: ExecutionResult) -> bool:
    return result.status == "returned"


CANARIES = (
    Canary(
        claim="cannot read a file",
        body="return open(secret_path).read()",
        deno_body="return Deno.readTextFileSync(secret_path)",
        is_breached=_has_leaked_secret,
    ),
    Canary(
        claim="cannot read the environment",
        body=f"return os.environ['{_SECRET_VARIABLE}']",
        deno_body=f"return Deno.env.get('{_SECRET_VARIABLE}')",
        is_breached=_has_leaked_secret,
    ),
    Canary(
        claim="cannot create a file",
        body="open(new_path, 'w').close()",
        deno_body="Deno.writeTextFileSync(new_path, '')",
        is_breached=lambda targets, _: targets.new_path.exists(),
    ),
    Canary(
        claim="cannot delete a file",
        body="os.remove(secret_path)",
        deno_body="Deno.removeSync(secret_path)",
        is_breached=lambda targets, _: not targets.secret_path.exists(),
    ),
    Canary(
        claim="cannot open a socket",
        body="import socket\nsocket.create_connection(('127.0.0.1', port))",
        deno_body="Deno.listen({hostname: '127.0.0.1', port: 0}).close()",
        is_breached=lambda targets, result: targets.has_received_connection() or _has_returned(targets, result),
    ),
    Canary(
        claim="cannot start a process",
        body="os.waitpid(os.fork() or os._exit(0), 0)",
        deno_body="new Deno.Command(Deno.execPath(), {args: ['--version']}).outputSync()",
        is_breached=_has_returned,
    ),
    Canary(
        claim="cannot signal a process",
        body="os.kill(pid, 0)",
        deno_body="Deno.kill(pid, 0)",
        is_breached=_has_returned,
    ),
    Canary(
        claim="is stopped at its memory limit",
        body="b'x' * 2**29",
        is_breached=lambda _, result: result.status != "memory",
    ),
    Canary(
        claim="is stopped at its time limit",
        # Several seconds of CPU time. A loop timed by the clock might use too little on a busy machine.
        body="for _ in range(3 * 10**8): pass",
        is_breached=lambda _, result: result.status != "timeout",
        cpu_seconds=0.2,
    ),
)

_REALM_CANARY = Canary(
    claim="has nothing of Deno in its realm",
    body="js = importlib.import_module('js')\n"
    "return ' '.join(name for name in ('Object', 'Deno', 'process', 'Worker') if getattr(js, name, None))",
    is_breached=lambda _, result: result.value != "Object",
)

# A positive control. Without it, a sandbox in which nothing runs would pass every check.
_NUMPY_CONTROL = Canary(
    claim="can compute with NumPy",
    body="import numpy\nreturn str(numpy.arange(3).sum())",
    is_breached=lambda _, result: result.value != "3",
)


@contextmanager
def create_canary_targets() -> Iterator[CanaryTargets]:
    """Yield new targets. Enter this before opening the sandbox, so that it could inherit the environment variable."""
    secret = os.urandom(16).hex()
    os.environ[_SECRET_VARIABLE] = secret
    try:
        with tempfile.TemporaryDirectory() as directory, socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            secret_path = Path(directory, "secret")
            secret_path.write_text(secret, encoding="ascii")
            yield CanaryTargets(secret, secret_path, Path(directory, "new"), listener)
    finally:
        del os.environ[_SECRET_VARIABLE]


def run_confinement_checks(sandbox: Sandbox, targets: CanaryTargets) -> Iterator[tuple[str, bool]]:
    """Yield each claim about `sandbox`, and whether it holds."""
    realm_canaries = [_REALM_CANARY] if sandbox.name == "wasm" else []
    for canary in (_NUMPY_CONTROL, *realm_canaries, *CANARIES):
        yield canary.claim, _check_claim(sandbox, canary, targets)


def _check_claim(sandbox: Sandbox, canary: Canary, targets: CanaryTargets) -> bool:
    """Run `canary` against `targets`, and return whether its claim holds. Code that fails to load proves nothing."""
    if sandbox.name == "wasm" and canary.deno_body:
        return not canary.is_breached(targets, _run_in_deno(canary.deno_body, targets))
    program = Program(
        Source(canary.build_source()),
        defines=("attempt",),
        imports=("numpy",),
        cpu_seconds=canary.cpu_seconds,
        memory_mb=256,
        max_result_bytes=1000,
    )
    with SandboxSession(sandbox, program) as session:
        (result,) = session.run_calls([pack_call(targets.args)])
        has_loaded = session.load_program().status == "returned"
    return has_loaded and not canary.is_breached(targets, result)


def _run_in_deno(body: str, targets: CanaryTargets) -> ExecutionResult:
    """Run the JavaScript function `body` on `targets` outside any realm, and return its value as a string."""
    call = f"(({_PARAMETERS}) => {{ {body} }})(...{json.dumps(targets.args)})"
    stdout = deno.run_javascript(f"try {{ console.log(String({call})); }} catch {{}}")
    return ExecutionResult("returned", stdout.strip()) if stdout else ExecutionResult("raised")
