"""Runs a problem's visible tests in the worker's own interpreter. The page's timer ends a test that runs too long."""

import builtins
import inspect
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, cast

from grader.models.suite import TestSuite
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import Program
from grader.sandbox.suite.in_process.module_binding import bind_module
from grader.sandbox.suite.in_process.pytest_run import InProcessPytestRun
from grader.sandbox.suite.outcomes import TestOutcome
from grader.sandbox.suite.recording import Recording
from grader.sandbox.suite.sessions import PytestSession

if TYPE_CHECKING:
    from grader.site.browser.in_process import BrowserProcess

_PATCHABLE_BUILTINS = ("open", "input", "print")


class BrowserPytestSession(PytestSession):
    def run_remaining_tests(self, node_ids: list[str]) -> dict[str, TestOutcome]:
        process = cast("BrowserProcess", self._process)
        run = _BrowserPytestRun(process, self.program, self.suite, self._recording)
        outcomes = process.run_in_solution_context(lambda _: run.run_tests(node_ids))
        self._discard_process()
        return outcomes


class _BrowserPytestRun(InProcessPytestRun):
    def __init__(self, process: BrowserProcess, program: Program, suite: TestSuite, recording: Recording) -> None:
        loader = process.runner.loader
        filenames = loader.compiler.filenames[: loader.request.learner_file_count]
        super().__init__(process, program, suite, recording, _iter_functions(loader.solution, filenames), filenames)
        self._listener = process.listener

    def bind_solution(self, star_names: Sequence[str]) -> AbstractContextManager[None]:
        solution = self._runner.loader.solution
        vars(solution)["__all__"] = [name for name in star_names if name in vars(solution)]
        for name in _PATCHABLE_BUILTINS:  # The solution has its own copy of the builtins, which a test cannot patch.
            self._runner.builtins[name] = _forward_builtin(name)
        return bind_module(self.suite.module, self._runner.loader.import_solution)

    def start_guarded_call(self, node_id: str) -> None:
        self._runner.loop_monitor.start_case()
        self._listener.on_test_started(node_id)

    def end_guarded_call(self) -> ExecutionResult | None:
        self._listener.on_call_finished()
        error = self._runner.loop_monitor.endless_loop_error
        return self.describe_error(error) if error else None


def _forward_builtin(name: str) -> Callable[..., Any]:
    """Returns a function that calls whatever the builtin `name` is at that time."""
    return lambda *arguments, **keywords: getattr(builtins, name)(*arguments, **keywords)


def _iter_functions(module: ModuleType, filenames: Container[str]) -> Iterator[FunctionType]:
    """Yields the functions and methods of `module` that are defined in one of `filenames`."""
    for value in list(vars(module).values()):
        for member in vars(value).values() if issubclass(type(value), type) else [value]:
            function = inspect.getattr_static(member, "__wrapped__", member)
            if type(member) in (staticmethod, classmethod):
                function = member.__func__
            if type(function) is FunctionType and function.__code__.co_filename in filenames:
                yield function
