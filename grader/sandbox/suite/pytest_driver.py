"""Runs a suite's files from memory under pytest, and reports each test to a listener. It knows nothing of proxies."""

import inspect
import os
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any, Literal, Protocol

import pytest
from _pytest.compat import legacy_path
from _pytest.config import _prepareconfig
from _pytest.python import DirectParamFixtureDef

from grader.models.suite import CollectedTest
from grader.sandbox.suite.failures import unwrap_error
from grader.sandbox.suite.memory_files import SUITE_ROOT, TEMPORARY_ROOT, MemoryFiles, get_relative_path, get_suite_path
from grader.sandbox.suite.suite_importer import SuiteImporter

type PytestStatus = Literal["passed", "failed", "skipped"]

# They need a terminal, a writable disk or threads. `_FixturePlugin` replaces the fixtures of the first.
_DISABLED_PLUGINS = (
    "tmpdir terminal cacheprovider stepwise faulthandler junitxml pastebin unraisableexception threadexception "
    "setuponly setupplan"
)
_SESSION_KEY = pytest.StashKey[pytest.Session]()
_CONFIGURATION = b"""
[pytest]
markers =
    hidden: learners see only whether the test passed
    weight(n): the test's share of the score
"""


class TestListener(Protocol):
    def handle_collection(self, tests: list[CollectedTest], errors: dict[str, BaseException]) -> None:
        """`errors` has the exception for each file or directory that could not be collected, by node id."""

    def handle_test_start(self, node_id: str) -> None: ...

    def handle_test_end(self, node_id: str, status: PytestStatus, error: BaseException | None) -> None:
        """`error` is the first exception that failed or skipped the test, if there was one."""


def create_config() -> pytest.Config:
    """Returns a configuration, with a started session, for one call of `run_pytest`. No suite affects it."""
    arguments = [f"--rootdir={SUITE_ROOT}", f"--confcutdir={SUITE_ROOT}", "-c", get_suite_path("pytest.ini")]
    arguments += ["--capture=no", "--assert=plain", "--disable-plugin-autoload", "--continue-on-collection-errors"]
    arguments += [f"-pno:{plugin}" for plugin in _DISABLED_PLUGINS.split()]
    with MemoryFiles({"pytest.ini": _CONFIGURATION}).patch_file_functions():
        config = _prepareconfig([*arguments, SUITE_ROOT])
        config.stash[_SESSION_KEY] = session = pytest.Session.from_config(config)
        config.pluginmanager.register(_FixturePlugin())
        config._do_configure()
        config.hook.pytest_sessionstart(session=session)
    # It writes to the null device, whose descriptor would not survive a WebAssembly snapshot.
    vars(config.pluginmanager.get_plugin("logging-plugin"))["log_file_handler"].close()
    return config


def run_pytest(
    config: pytest.Config,
    files: MemoryFiles,
    targets: Sequence[str],
    node_ids: Sequence[str],
    listener: TestListener,
    compiled_files: Mapping[str, CodeType] = frozendict(),
) -> None:
    """Collects `targets`, and runs those of `node_ids` that exist. The functions of `files` must be patched in."""
    plugin = _ReportingPlugin(node_ids, listener)
    config.pluginmanager.register(plugin)
    config.args = list(map(get_suite_path, targets))
    session = config.stash[_SESSION_KEY]
    with SuiteImporter(files, compiled_files).install_hook(), _configure_libraries():
        try:
            config.hook.pytest_collection(session=session)
            config.hook.pytest_runtestloop(session=session)
        except pytest.UsageError:  # A conftest.py failed, so the files below it were not found.
            if not plugin.collection_errors:
                raise
            listener.handle_collection([], plugin.collection_errors)
        except KeyboardInterrupt, pytest.exit.Exception:
            config.hook.pytest_keyboard_interrupt(excinfo=pytest.ExceptionInfo.from_current())
        finally:
            config.hook.pytest_sessionfinish(session=session, exitstatus=pytest.ExitCode.OK)
            config._ensure_unconfigure()


@contextmanager
def _configure_libraries() -> Iterator[None]:
    """Points `tempfile` at memory, and makes Hypothesis, if it is loaded, repeatable and independent of the clock."""
    original_directory, tempfile.tempdir = tempfile.tempdir, TEMPORARY_ROOT
    if hypothesis := sys.modules.get("hypothesis"):
        original_profile = hypothesis.settings.get_current_profile_name()
        hypothesis.settings.register_profile(
            "grader",
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
            phases=["explicit", "generate"],
            report_multiple_bugs=False,
            print_blob=False,
        )
        hypothesis.settings.load_profile("grader")
    try:
        yield
    finally:
        tempfile.tempdir = original_directory
        if hypothesis:
            hypothesis.settings.load_profile(original_profile)


class _TemporaryPathFactory:
    def __init__(self) -> None:
        self._directory_count = 0

    def getbasetemp(self) -> Path:
        return Path(TEMPORARY_ROOT)

    def mktemp(self, basename: str, numbered: bool = True) -> Path:
        self._directory_count += 1
        path = Path(TEMPORARY_ROOT, f"{basename}{self._directory_count if numbered else ''}")
        os.mkdir(path)
        return path


class _FixturePlugin:
    @pytest.fixture(scope="session")
    def tmp_path_factory(self) -> _TemporaryPathFactory:
        return _TemporaryPathFactory()

    @pytest.fixture
    def tmp_path(self, tmp_path_factory: _TemporaryPathFactory) -> Path:
        return tmp_path_factory.mktemp("test")

    @pytest.fixture
    def capfd(self, capsys: pytest.CaptureFixture[str]) -> pytest.CaptureFixture[str]:
        return capsys

    @pytest.fixture
    def capfdbinary(self, capsysbinary: pytest.CaptureFixture[bytes]) -> pytest.CaptureFixture[bytes]:
        return capsysbinary

    @pytest.fixture
    def tmpdir(self, tmp_path: Path) -> Any:
        return legacy_path(tmp_path)

    @pytest.fixture
    def record_property(self) -> Callable[[str, object], None]:
        return lambda name, value: None


class _ReportingPlugin:
    def __init__(self, node_ids: Sequence[str], listener: TestListener) -> None:
        self._node_ids = set(node_ids)
        self._listener = listener
        self.collection_errors: dict[str, BaseException] = {}
        self._status: PytestStatus = "passed"
        self._error: BaseException | None = None
        self._latest_error: BaseException | None = None

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any], report: Any) -> None:
        if call.when == "collect" and call.excinfo:
            self.collection_errors[node.nodeid] = unwrap_error(call.excinfo.value)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        tests = list(map(_describe_test, items))
        self._listener.handle_collection(tests, self.collection_errors)
        for item, test in zip(items, tests, strict=True):  # pytest's own reports take longer than most tests.
            vars(item).update(repr_failure=_skip_failure_report, _repr_failure_py=_skip_failure_report)
            vars(item)["location"] = test.path, max(0, test.line - 1), item.name
        items[:] = [item for item in items if item.nodeid in self._node_ids]
        for item in items:
            _fill_direct_parameters(item)
        vars(session)["gethookproxy"] = cache(session.gethookproxy)  # Every conftest.py is loaded by now.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._status, self._error = "passed", None
        self._listener.handle_test_start(item.nodeid)
        result = yield
        self._listener.handle_test_end(item.nodeid, self._status, self._error)
        self._error = self._latest_error = None
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        self._latest_error = unwrap_error(call.excinfo.value) if call.excinfo else None
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and self._status != "failed":
            self._status, self._error = "failed", self._latest_error
        elif report.skipped and self._status == "passed":
            self._status, self._error = "skipped", self._latest_error


def _fill_direct_parameters(item: pytest.Item) -> None:
    """Gives `item` the values from `parametrize`, for each of which pytest would set up and tear down a fixture."""
    if isinstance(item, pytest.Function) and hasattr(item, "callspec"):
        for name, definitions in item._fixtureinfo.name2fixturedefs.items():
            if isinstance(definitions[-1], DirectParamFixtureDef) and name in item.callspec.params:
                item.funcargs[name] = item.callspec.params[name]


def _skip_failure_report(*arguments: object, **keywords: object) -> str:
    return ""


def _describe_test(item: pytest.Item) -> CollectedTest:
    function = getattr(item, "function", None)
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    if inner_test := getattr(getattr(function, "hypothesis", None), "inner_test", None):
        code = inspect.unwrap(inner_test).__code__
    path = get_relative_path(code.co_filename) if code else None
    weight_mark = item.get_closest_marker("weight")
    return CollectedTest(
        node_id=item.nodeid,
        path=path or get_relative_path(str(item.path)) or "",
        line=code.co_firstlineno if code and path else 0,
        is_hidden=item.get_closest_marker("hidden") is not None,
        weight=float(*weight_mark.args, *weight_mark.kwargs.values()) if weight_mark else 1.0,
    )
