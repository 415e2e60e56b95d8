"""The sandbox's runner and loader, with the caller's live objects in place of a solution's file."""

from collections.abc import Callable
from functools import partial
from types import ModuleType, TracebackType

from grader.notebook.live.environment import explain_unpermitted_value, replace_variables
from grader.notebook.live.import_dependencies import ImportDependencies
from grader.notebook.live.libraries import get_definition_name
from grader.notebook.live.solution import LiveSolution
from grader.notebook.live.watchdog import LimitExceeded, Limits, Watchdog
from grader.notebook.tracebacks import build_traceback, iter_traceback
from grader.sandbox import frames
from grader.sandbox.guest.compilation import CompiledStatement
from grader.sandbox.guest.errors import UnusableSolutionError, format_location
from grader.sandbox.guest.loader import SolutionLoader
from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.protocol import Program


class GuardedRunner(GuestRunner):
    """Enforces the limits of `program` on each call, since no other process does. It runs a problem's checks."""

    def __init__(self, program: Program, watchdog: Watchdog, send: Callable[[bytes], object]) -> None:
        super().__init__(send)
        self.has_timed_out = False
        self.interrupt: KeyboardInterrupt | None = None  # `serve` would report it as the failure of one case.
        self._program = program
        self.watchdog = watchdog

    def handle_call(self, body: bytes) -> bytes:
        return self.run_guarded(partial(super().handle_call, body))

    def run_guarded(self, function: Callable[[], bytes]) -> bytes:
        self.watchdog.start_call(Limits(self._program.cpu_seconds, self._program.memory_mb, self.file_indices))
        try:
            try:
                return function()
            finally:
                if limit_error := self.watchdog.end_call():
                    raise limit_error
        except KeyboardInterrupt as interrupt:
            self.interrupt = KeyboardInterrupt().with_traceback(interrupt.__traceback__)
            raise
        except LimitExceeded as error:
            if error.limit == "memory":
                raise MemoryError().with_traceback(error.__traceback__) from None
            self.has_timed_out = True
            raise


class LiveRunner(GuardedRunner):
    """Runs cases on `solution`."""

    def __init__(
        self, solution: LiveSolution, program: Program, watchdog: Watchdog, send: Callable[[bytes], object]
    ) -> None:
        super().__init__(program, watchdog, send)
        self.solution = solution

    def create_loader(self, request: frames.LoadRequest) -> SolutionLoader:
        return _LiveLoader(request, self)

    def handle_load(self, body: bytes) -> bytes:
        reply = super().handle_load(body)
        self.file_indices |= self.solution.reconstruction.file_indices
        replace_variables(self.solution.graph, self)
        return reply

    def run_guarded(self, function: Callable[[], bytes]) -> bytes:
        try:
            return super().run_guarded(function)
        except BaseException as error:
            error.__traceback__ = self.renumber_traceback(error.__traceback__)
            if self.has_timed_out:
                self.report_running_loop(error.__traceback__)
            raise

    def renumber_traceback(self, traceback: TracebackType | None) -> TracebackType | None:
        """Return `traceback` with the lines of the reconstructed source in place of those of each cell."""
        line_offsets = self.solution.reconstruction.line_offsets
        return build_traceback(
            (entry, (entry.tb_lineno or 0) + line_offsets.get(entry.tb_frame.f_code.co_filename, 0))
            for entry in iter_traceback(traceback)
        )

    def report_running_loop(self, traceback: TracebackType | None) -> None:
        """Send the location of each `while` loop in the renumbered `traceback`. The session reports the last."""
        reconstruction = self.solution.reconstruction
        for entry in iter_traceback(traceback):
            code = entry.tb_frame.f_code
            if code.co_filename in reconstruction.line_offsets and (
                line := reconstruction.find_enclosing_loop(entry.tb_lineno)
            ):
                self.send(frames.pack_frame(frames.LOOP, format_location(0, line, code).encode()))


class _LiveLoader(SolutionLoader):
    """Fills the solution's module with the caller's variables. It reads the reconstructed source only for `forbid`."""

    def __init__(self, request: frames.LoadRequest, runner: LiveRunner) -> None:
        super().__init__(request, runner.importer, runner.loop_monitor, runner.send)
        self._runner = runner

    def explain_missing_definition(self, name: str) -> BaseException:
        if name in vars(self.solution):
            return super().explain_missing_definition(name)
        message = self.undefined_name_reasons.get(name, f"`{name}` is not defined. Run the code that defines it first.")
        return UnusableSolutionError(frames.NO_FUNCTION, message)

    def _execute_file(
        self, file_index: int, module: ModuleType, statements: list[CompiledStatement] | None = None
    ) -> None:
        if module is not self.solution:
            super()._execute_file(file_index, module, statements)
            return
        live_solution = self._runner.solution
        vars(module).update({name: value for name, value in live_solution.variables.items() if name[:2] != "__"})
        caller_globals = live_solution.graph.caller_globals
        dependencies = ImportDependencies(caller_globals)
        for name, value in live_solution.graph.definitions.items():
            # The caller may have passed a local, or a global of another name.
            global_names = (key for key in (name, get_definition_name(value)) if caller_globals.get(key) is value)
            if reason := explain_unpermitted_value(next(global_names, ""), value, dependencies, self._runner):
                delattr(module, name)
                self.undefined_name_reasons[name] = reason
