"""Runs in the test process: connects pytest to the solution, and reports each test to grader."""

import doctest
import logging
import marshal
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from types import CodeType
from typing import TYPE_CHECKING, Any

import pytest

from grader.models.suite import CollectedTest
from grader.sandbox import frames
from grader.sandbox.guest.errors import get_error_message
from grader.sandbox.suite import requests
from grader.sandbox.suite.bridge.proxies import MESSAGE_NUMBER, get_local_namespace
from grader.sandbox.suite.bridge.wire import pack_document
from grader.sandbox.suite.call_log import CallLog
from grader.sandbox.suite.call_stack import install_stack_hook
from grader.sandbox.suite.failure_text import disable_failure_text
from grader.sandbox.suite.failures import Failure, describe_failure, describe_running_statement
from grader.sandbox.suite.guest_channel import create_endpoint
from grader.sandbox.suite.memory_files import MemoryFiles, get_relative_path, get_suite_path
from grader.sandbox.suite.pytest_driver import PytestStatus, create_config, run_pytest
from grader.sandbox.suite.pytest_policy import PytestPolicy
from grader.sandbox.suite.requests import RunTestsRequest, TestReport
from grader.sandbox.suite.sealed_imports import FailedImportRecorder
from grader.sandbox.suite.solution_modules import SolutionFinder
from grader.sandbox.suite.suite_importer import compile_test_file

if TYPE_CHECKING:
    from grader.sandbox.guest.runner import GuestRunner

_FIXTURES_BY_PLUGIN = {"capturemanager": (b"capsys", b"capfd", b"captee"), "logging-plugin": (b"caplog",)}

get_config = cache(create_config)  # A zygote calls it, so that each child inherits an unused configuration.


def run_tests(runner: GuestRunner, body: bytes) -> None:
    request = RunTestsRequest(*marshal.loads(body))
    runner.console.sink.remaining_bytes = 0
    if request.data_directory:
        os.chdir(request.data_directory)
    config = get_config()
    sources = _list_sources(request)
    _remove_unused_plugins(config, sources)
    if not request.describes_failures:
        disable_failure_text(config, sources)
    files = MemoryFiles(request.support_files | request.files, request.placeholder_paths, request.withheld_digests)
    with files.patch_file_functions():
        policy = PytestPolicy(request, files)
        reporter = _EventReporter(runner, policy, request)
        compiled_files = _load_compiled_files(request, reporter)
        policy.patch_tracker.install_hooks()
        endpoint = create_endpoint(runner, policy, files, request.seed, reporter.report_abort, reporter.report_position)
        install_stack_hook(lambda: endpoint.request("list_callers"))
        SolutionFinder(endpoint, request).install()
        run_pytest(config, files, request.targets, request.node_ids, reporter, compiled_files)
    read_paths = sorted(filter(None, map(get_relative_path, files.read_paths)))
    reporter.send_event(requests.FINISHED, sorted(policy.uses), read_paths, sorted(files.probed_paths))


def _list_sources(request: RunTestsRequest) -> list[bytes]:
    """Returns the Python files and the doctest files of `request`."""
    sources = [source for path, source in (request.support_files | request.files).items() if path.endswith(".py")]
    return sources + [request.files[path] for path in request.targets if not path.endswith(".py")]


def _remove_unused_plugins(config: pytest.Config, sources: list[bytes]) -> None:
    """Removes the plugins that wrap every phase of every test, unless `sources` name one of their fixtures."""
    for plugin_name, fixture_names in _FIXTURES_BY_PLUGIN.items():
        if not any(name in source for source in sources for name in fixture_names):
            config.pluginmanager.unregister(name=plugin_name)
    logging.root.addHandler(logging.NullHandler())  # As under pytest, a record is not written to standard error.


def _load_compiled_files(request: RunTestsRequest, reporter: _EventReporter) -> dict[str, CodeType]:
    """Returns the code of the suite by absolute path. If grader has not got it yet, it is compiled and reported."""
    if request.compiled_files:
        return {path: marshal.loads(code) for path, code in request.compiled_files.items()}
    compiled_files = {}
    for relative_path, source in (request.support_files | request.files).items():
        if relative_path.endswith(".py"):
            path = get_suite_path(relative_path)
            with suppress(SyntaxError, ValueError):  # Importing the file raises it again.
                compiled_files[path] = compile_test_file(path, source)
    reporter.send_event(requests.COMPILED, [*compiled_files], blobs=[*map(marshal.dumps, compiled_files.values())])
    return compiled_files


class _EventReporter:
    """Implements `TestListener`."""

    def __init__(self, runner: GuestRunner, policy: PytestPolicy, request: RunTestsRequest) -> None:
        self._runner = runner
        self._policy = policy
        self._is_reference = request.uses is None
        self._describes_failures = request.describes_failures
        self._remaining_ids = set(request.node_ids)
        self._failed_imports = FailedImportRecorder()
        if runner.importer.is_sealed:
            sys.meta_path.insert(0, self._failed_imports)

    def send_event(self, name: str, *fields: Any, blobs: Sequence[bytes] = ()) -> None:
        self._runner.send(frames.pack_frame(frames.TEST_EVENT, pack_document([name, *fields], blobs)))

    def report_abort(self, error: BaseException) -> None:
        self.send_event(requests.ABORTED, type(error).__name__, get_error_message(error))

    def report_position(self) -> None:
        """Is called beneath the test's own stack frames, while it waits for a reply that will not come."""
        last_call = self._policy.run_logging_step(self._policy.call_log.format_last_call) or ""
        report = TestReport("", "stopped", *describe_running_statement(), last_call=last_call)
        self.send_event(requests.POSITION, *self._add_withheld_names(report))

    def handle_collection(self, tests: list[CollectedTest], errors: dict[str, BaseException]) -> None:
        reports = [self._build_report(node_id, "failed", error) for node_id, error in errors.items()]
        self.send_event(requests.COLLECTED, tests, reports)

    def handle_test_start(self, node_id: str) -> None:
        self._policy.call_log = CallLog()
        self._policy.has_used_solution_operator = False
        if self._policy.script_recorder:
            self._policy.script_recorder.start_test()
        self._failed_imports.module_names.clear()
        self.send_event(requests.TEST_STARTED, node_id)

    def handle_test_end(self, node_id: str, status: PytestStatus, error: BaseException | None) -> None:
        call_log = self._policy.call_log
        if recorder := self._policy.script_recorder:
            self.send_event(requests.SCRIPTS, node_id, self._policy.run_logging_step(recorder.build_scripts) or [])
        if self._policy.files.missed_path:
            status = "failed"
        if status == "passed" and not self._is_reference:
            self.send_event(requests.TEST_ENDED, *TestReport(node_id, status))
        else:
            calls, results = tuple(call_log.calls), list(call_log.results)
            report = self._build_report(node_id, status, error)._replace(calls=calls)
            self.send_event(requests.TEST_ENDED, *report, blobs=results)
        self._remaining_ids.discard(node_id)
        if not (self._remaining_ids or self._is_reference):
            self._runner.read(1)  # Blocks until grader ends this process, so that pytest's clean-up takes no CPU time.

    def _build_report(self, node_id: str, status: PytestStatus, error: BaseException | None) -> TestReport:
        policy = self._policy
        if status != "passed" and self._failed_imports.module_names:
            self.send_event(requests.UNAVAILABLE, self._failed_imports.module_names[-1])
        last_call = policy.run_logging_step(policy.call_log.format_last_call) or ""
        failure = describe_failure(error) if error is not None and self._describes_failures else Failure("")
        if isinstance(error, doctest.UnexpectedException):
            error = error.exc_info[1]
        report = TestReport(
            node_id,
            status,
            *failure,
            error_message_number=0 if error is None else get_local_namespace(error).get(MESSAGE_NUMBER, 0),
            last_call=last_call,
            uses_solution_operators=policy.has_used_solution_operator,
        )
        return self._add_withheld_names(report)

    def _add_withheld_names(self, report: TestReport) -> TestReport:
        """They may be from collection or an earlier test, which a fixture or a global can carry over."""
        policy = self._policy
        return report._replace(
            missed_path=policy.files.missed_path, refused_attribute=policy.access_control.refused_attribute
        )
