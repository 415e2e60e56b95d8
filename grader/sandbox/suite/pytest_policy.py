"""The test process's side of the bridge, which distrusts the solution."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import EnumType
from functools import cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any

import numpy

from grader.sandbox.suite.access_control import AccessControl, is_instructor_class, is_withheld
from grader.sandbox.suite.bridge import proxies
from grader.sandbox.suite.bridge.names import COMPARISON_GROUPS, find_importable_name, get_loaded_object
from grader.sandbox.suite.bridge.policy import Policy
from grader.sandbox.suite.bridge.value_types import DATA_BASES
from grader.sandbox.suite.call_log import CallLog
from grader.sandbox.suite.memory_files import MemoryFiles, get_relative_path
from grader.sandbox.suite.patch_tracking import PatchTracker
from grader.sandbox.suite.requests import RunTestsRequest
from grader.sandbox.suite.script_recorder import ScriptRecorder
from grader.sandbox.suite.suite_importer import get_suite_module_path

# A class from one of these, from a permitted package or from `files` can be the base of a mirror.
_STANDARD_PACKAGES = {"builtins", "abc", "collections", "numbers", "queue", "typing"}
# Their exceptions and classes steer a test run.
_FRAMEWORK_PACKAGES = {"_pytest", "pytest", "pluggy", "unittest", "doctest", "hypothesis", "bdb", "asyncio", "grader"}
_PLAIN_CLASSES = (*DATA_BASES, bool, bytearray, range, object)


class PytestPolicy(Policy):
    trusts_peer = False

    def __init__(self, request: RunTestsRequest, files: MemoryFiles) -> None:
        self.uses = set(request.uses or ())
        self.call_log = CallLog()
        self.script_recorder = ScriptRecorder(request) if request.uses is None else None
        self.has_used_solution_operator = False
        self._request = request
        self.files = files
        self.access_control = AccessControl(self._is_permitted, self.is_private_module)
        self._packages = {*_STANDARD_PACKAGES, "numpy", *(name.partition(".")[0] for name in request.packages)}
        self._defined_names = set(request.defines)
        self._is_logging = False
        self._callback_depth = 0
        self.patch_tracker = PatchTracker(self._is_shared_with_solution)

    def _is_permitted(self, use: str) -> bool:
        if self._request.uses is None:
            self.uses.add(use)
        return use in self.uses

    def _is_shared_with_solution(self, value: Any) -> bool:
        name = find_importable_name(value)
        return name is not None and not self.is_private_module(name[0])

    def is_private_module(self, module_name: str) -> bool:
        if path := get_suite_module_path(module_name):
            return path not in self._request.support_files
        return module_name == "__main__" or module_name.partition(".")[0] in ("_pytest", "grader")

    def is_withheld(self, value: object) -> bool:
        return is_withheld(value)

    def resolve_class(self, module_name: str, qualified_name: str) -> type | None:
        module_path = module_name.replace(".", "/")
        is_support_module = not self._request.support_files.keys().isdisjoint(
            [f"{module_path}.py", f"{module_path}/__init__.py"]
        )
        package = module_name.partition(".")[0]
        if package in _FRAMEWORK_PACKAGES or self.is_private_module(module_name):
            return None
        cls = (self.import_object if is_support_module else get_loaded_object)(module_name, qualified_name)
        if not isinstance(cls, type) or proxies.is_mirror(cls):
            return None
        # An alias, such as a module's own import of a class, could name something from any other package.
        if cls.__module__ != module_name or cls is KeyboardInterrupt:
            return None
        is_harmless = issubclass(cls, Exception) or isinstance(cls, EnumType)
        return cls if is_harmless or is_support_module or package in self._packages else None

    def may_receive_class(self, cls: type) -> bool:
        """A callback might call the class with the solution's arguments, so most libraries' classes are mirrored."""
        if cls in _PLAIN_CLASSES or isinstance(cls, EnumType) or is_instructor_class(cls):
            return True
        return issubclass(cls, BaseException | numpy.number | numpy.bool)

    def may_forward_operator(self, group: str) -> bool:
        is_permitted = self._is_permitted(f"{group} at {_format_test_position()}")
        self.has_used_solution_operator |= is_permitted and group in COMPARISON_GROUPS
        return is_permitted

    def may_forward_method(self, name: str) -> bool:
        return name in self._defined_names or self._is_permitted(f"method {name}")

    def may_set_generator(self, name: str) -> bool:
        return self._is_permitted(f"generator {name}")

    def execute_request(self, operation: str, *arguments: Any) -> Any:
        was_hidden, self.files.hides_suite = self.files.hides_suite, True
        self._callback_depth += 1
        self.patch_tracker.resume_builtin_patches()
        try:
            return self.access_control.execute_request(operation, *arguments)
        finally:
            self.patch_tracker.suspend_builtin_patches()
            self._callback_depth -= 1
            self.files.hides_suite = was_hidden

    def send_request(self, send: Callable[..., Any], operation: str, *arguments: Any) -> Any:
        if self._is_logging:
            raise RuntimeError("the solution cannot be called while a value is being logged")
        self.patch_tracker.suspend_builtin_patches()
        try:
            if self._callback_depth:
                return send(operation, *arguments)
            return self._send_test_request(send, operation, *arguments)
        finally:
            self.patch_tracker.resume_builtin_patches()

    def _send_test_request(self, send: Callable[..., Any], operation: str, *arguments: Any) -> Any:
        """Sends a request that a test made itself, and not in a callback."""
        self.patch_tracker.record_recursion_limit()
        if operation.startswith("call") and operation != "call_library":
            self._share_named_files([*arguments[-2], *(value for _, value in arguments[-1])])
        if not self._request.describes_failures:
            return send(operation, *arguments)
        text = self.run_logging_step(self.call_log.describe_request, operation, *arguments)
        if self.script_recorder:
            result = self._send_and_record(self.script_recorder, send, operation, *arguments)
        else:
            result = send(operation, *arguments)
        if text:
            self.run_logging_step(self.call_log.record_result, text, result)
        return result

    def _send_and_record(self, recorder: ScriptRecorder, send: Callable[..., Any], *request: Any) -> Any:
        pending_request = self.run_logging_step(recorder.format_request, *request)
        if not pending_request:
            return send(*request)
        try:
            result = send(*request)
        except Exception as error:
            self.run_logging_step(recorder.record_exception, pending_request, error)
            raise
        self.run_logging_step(recorder.record_result, pending_request, result)
        return result

    def run_logging_step(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Returns the result of `function`, or None if it fails. It can send no request, so it has no side effect."""
        self._is_logging = True
        try:
            with suppress(Exception):
                return function(*arguments)
        finally:
            self._is_logging = False

    def _share_named_files(self, arguments: list[Any]) -> None:
        """Gives the solution each data file of the suite whose path a test passes to it."""
        for path in arguments:
            is_path = type(path).__name__ == "PosixPath" or (type(path) is str and "." in path and len(path) < 200)
            if is_path and not proxies.is_proxy(path) and (entry := self.files.find_entry(path)):
                suite_path, content = entry
                is_source = suite_path.endswith(".py") or get_relative_path(suite_path) in self._request.targets
                if content is not None and not is_source:
                    self.files.written_files[os.path.abspath(path)] = content
                    self.files.record_read(suite_path)

    def collect_context(self) -> Iterable[tuple[str, Any]]:
        return self.patch_tracker.find_changes()

    def validate_context(self, name: str, value: Any) -> None:
        if name == "warning":
            is_valid = issubclass(type(value), Warning)
        elif name == "log":
            is_valid = type(value) is tuple and list(map(type, value)) == [str, int, str]
        else:
            is_valid = name in ("stdout", "stderr") and type(value) is str
        if not is_valid:
            raise ValueError("the message's context is invalid")

    def apply_context(self, name: str, value: Any) -> None:
        if name == "warning":
            warnings.warn(value, stacklevel=1)
        elif name == "log":
            logger_name, level, message = value
            logging.getLogger(logger_name).log(level, "%s", message)
        else:
            (sys.stderr if name == "stderr" else sys.stdout).write(value)


def _format_test_position() -> str:
    """Returns the positions that the innermost and the outermost frame of the instructor's code have reached."""
    positions = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if position := _format_instruction(frame.f_code, frame.f_code.co_filename, frame.f_lasti):
            positions.append(position)
        frame = frame.f_back
    return " in ".join([*positions[:1], *positions[1:][-1:]])


@cache
def _format_instruction(code: CodeType, filename: str, offset: int) -> str:
    path = filename if filename.startswith("<doctest ") else get_relative_path(filename)
    if path is None:
        return ""
    line, end_line, column, end_column = next(islice(code.co_positions(), offset // 2, None))
    return f"{path}:{line}:{column}-{end_line}:{end_column}"
