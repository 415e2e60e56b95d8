"""Runs in the solution's process, and serves the requests of the test process."""

import builtins
import decimal
import io
import json
import logging
import marshal
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

from grader.sandbox import frames
from grader.sandbox.guest.errors import EndlessLoop, encode_error, is_out_of_memory
from grader.sandbox.guest.imports import SOLUTION_MODULE_NAME
from grader.sandbox.suite.bridge.names import find_importable_name
from grader.sandbox.suite.bridge.operations import OPERATIONS
from grader.sandbox.suite.bridge.policy import Policy
from grader.sandbox.suite.call_stack import list_callers
from grader.sandbox.suite.guest_channel import create_endpoint
from grader.sandbox.suite.memory_files import TEMPORARY_ROOT, MemoryFiles
from grader.sandbox.suite.permissions import GlobalName

if TYPE_CHECKING:
    from grader.sandbox.guest.runner import GuestRunner

# For one message. The rest is discarded.
MAX_OUTPUT_CHARACTERS = 2**22
MAX_EVENTS = 10_000  # Warnings, log records, and switches between the two output streams.

_MISSING = object()


def serve_tests(runner: GuestRunner, body: bytes) -> NoReturn:
    module_name, seed = marshal.loads(body)
    policy = _SolutionPolicy(runner, module_name)
    files = MemoryFiles({})
    endpoint = create_endpoint(runner, policy, files, seed, policy.report_fatal_error)
    policy.capture_output()
    tempfile.tempdir = TEMPORARY_ROOT
    with files.patch_file_functions():
        runner.builtins["open"] = builtins.open
        endpoint.serve_requests()


def describe_globals(runner: GuestRunner, body: bytes) -> str:
    """Returns, as JSON, a `GlobalName` for each global of the solution's modules that is among the words in `body`."""
    root_name, words = marshal.loads(body)
    policy = _SolutionPolicy(runner, root_name)
    global_names = {}
    submodule_names = [name for name in runner.importer.file_indices if name.startswith(f"{root_name}.")]
    for module_name in (root_name, *submodule_names):
        with suppress(Exception, SystemExit, EndlessLoop):  # The tests get the same error.
            namespace = vars(policy.import_solution_module(module_name))
            public_names = namespace.get("__all__", [name for name in namespace if not name.startswith("_")])
            global_names[module_name] = [
                GlobalName(name, name in public_names, *policy.find_library_name(namespace[name]))
                for name in words
                if name in namespace
            ]
    return json.dumps(global_names)


class _ForwardedStream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, write_text: Callable[[str], object]) -> None:
        self._write_text = write_text
        self.buffer = SimpleNamespace(write=self._write_bytes, flush=self.flush)

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        self._write_text(text)
        return len(text)

    def _write_bytes(self, content: bytes) -> int:
        self._write_text(str(content, self.encoding, "replace"))
        return len(content)


class _ForwardingHandler(logging.Handler):
    def __init__(self, add_event: Callable[[str, Any], object]) -> None:
        super().__init__()
        self._add_event = add_event

    def emit(self, record: logging.LogRecord) -> None:
        self._add_event("log", (record.name, record.levelno, record.getMessage()))


class _SolutionPolicy(Policy):
    def __init__(self, runner: GuestRunner, root_name: str) -> None:
        self._runner = runner
        self._root_name = root_name
        self._events: list[tuple[str, Any]] = []
        self._output_length = 0
        self._unpatched_values: dict[tuple[Any, str], Any] = {}
        self._extra_operations: dict[str, Callable[..., Any]] = {
            "import": self.import_solution_module,
            "list_callers": lambda: list_callers(self._get_module_filename),
            "list_present": lambda module, names: tuple(name for name in names if hasattr(module, name)),
            "call_library": lambda module, name, *call: OPERATIONS["call"](self.import_object(module, name), *call),
        }

    def capture_output(self) -> None:
        """Collects what the solution prints, warns and logs, for the tests."""
        sys.stdout = _ForwardedStream(lambda text: self._write_text("stdout", text))
        sys.stderr = _ForwardedStream(lambda text: self._write_text("stderr", text))
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_, **__: self._add_event("warning", message)
        logging.root.handlers[:] = [_ForwardingHandler(self._add_event)]
        logging.root.setLevel(logging.NOTSET)

    def import_solution_module(self, name: str) -> Any:
        if name == self._root_name:
            return self._runner.loader.import_solution()
        if self._root_name not in self._runner.importer.file_indices:  # Python tries this for a missing attribute.
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        self._runner.importer.import_with_checks(name)
        return sys.modules[name]

    def find_library_name(self, value: Any) -> tuple[str, str]:
        name = find_importable_name(value)
        return name if name and not self.is_private_module(name[0]) else ("", "")

    def is_private_module(self, module_name: str) -> bool:
        file_indices, file_count = self._runner.importer.file_indices, self._runner.loader.request.learner_file_count
        if module_name in file_indices:
            return file_indices[module_name] < file_count
        return module_name in (SOLUTION_MODULE_NAME, self._root_name)

    def _get_module_filename(self, module_name: str) -> str:
        if not self.is_private_module(module_name):
            return ""
        return f"{self._root_name if module_name == SOLUTION_MODULE_NAME else module_name}".replace(".", "/") + ".py"

    def execute_request(self, operation: str, *arguments: Any) -> Any:
        if operation in self._extra_operations:
            return self._extra_operations[operation](*arguments)
        result = super().execute_request(operation, *arguments)
        if error := self._runner.loop_monitor.endless_loop_error:  # The solution caught it.
            raise error
        return result

    def handle_error(self, error: BaseException) -> None:
        if isinstance(error, EndlessLoop) or is_out_of_memory(error):
            self.report_fatal_error(error)
        else:
            self._send_error(frames.RAISED, error)

    def report_fatal_error(self, error: BaseException) -> None:
        self._send_error(frames.ERROR, error)

    def _send_error(self, kind: bytes, error: BaseException) -> None:
        runner = self._runner
        runner.send(frames.pack_frame(kind, encode_error(error, runner.file_indices, runner.undefined_name_reasons)))

    def collect_context(self) -> Iterable[tuple[str, Any]]:
        self._runner.console.stdout.flush()
        events, self._events, self._output_length = self._events, [], 0
        return [(name, "".join(value) if name in ("stdout", "stderr") else value) for name, value in events]

    def apply_context(self, name: str, value: Any) -> None:
        if name == "environment":
            os.environ.clear()
            os.environ.update(value)
        elif name == "directory":
            with suppress(OSError):  # It may be one of the suite's directories.
                os.chdir(value)
        elif name == "recursion_limit":
            sys.setrecursionlimit(value)
        elif name == "decimal_context":
            decimal.getcontext().prec, decimal.getcontext().rounding = value
        else:
            self._apply_patch(*value)

    def _apply_patch(self, owner: Any, attribute: str, replacement: tuple[Any, ...]) -> None:
        if owner is builtins:
            owner = self._runner.importer.builtins_module
        if isinstance(owner, ModuleType | type):
            self._patch_attribute(owner, attribute, *replacement)
        if owner is sys and attribute == "stdin":
            self._patch_attribute(self._runner.importer.builtins_module, "input", *(input for _ in replacement))

    def _patch_attribute(self, owner: Any, name: str, value: Any = _MISSING) -> None:
        """Sets the attribute `name` of `owner`. Without `value`, it restores the original."""
        original = self._unpatched_values.setdefault((owner, name), vars(owner).get(name, _MISSING))
        value = original if value is _MISSING else value
        if value is not _MISSING:
            setattr(owner, name, value)
        elif name in vars(owner):
            delattr(owner, name)

    def _write_text(self, stream_name: str, text: str) -> None:
        if self._output_length > MAX_OUTPUT_CHARACTERS:
            return
        self._runner.console.stdout.write(text)
        self._output_length += len(text)
        if self._events and self._events[-1][0] == stream_name:
            self._events[-1][1].append(text)
        else:
            self._add_event(stream_name, [text])

    def _add_event(self, name: str, value: Any) -> None:
        if len(self._events) < MAX_EVENTS:
            self._events.append((name, value))
