"""Runs the top level of a solution's files, so that only the statements that its cases need can affect its grade.

The first attempt runs every statement, and continues after one that raises. If a statement times out or ends the
process, the session starts another attempt, which from that statement on runs only what the required names need.

For a problem's tests, an error that plain Python would raise too ends a file that is not a notebook, and fails its
import.
"""

import ast
import io
import linecache
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from types import FrameType, LazyImportType, ModuleType, TracebackType
from typing import Any, NamedTuple

from grader.analysis.def_use import DefUse, find_bound_names, is_demo_call
from grader.analysis.nodes import DEFINITION_NODES, IMPORT_NODES, split_import
from grader.analysis.reachability import ReachabilityAnalysis
from grader.sandbox import frames
from grader.sandbox.guest.checker_stubs import is_checker_statement
from grader.sandbox.guest.compilation import CompiledStatement, StatementCompiler
from grader.sandbox.guest.error_attribution import ErrorAttribution
from grader.sandbox.guest.errors import (
    EndlessLoop,
    UnusableSolutionError,
    format_location,
    get_error_message,
    is_out_of_memory,
)
from grader.sandbox.guest.imports import SOLUTION_MODULE_NAME, SolutionImporter, map_module_names_to_files
from grader.sandbox.guest.interruptions import (
    SourcePosition,
    find_interrupted_declarations,
    get_instruction_position,
    is_in_try_body,
)
from grader.sandbox.guest.library_settings import LibrarySettings
from grader.sandbox.guest.loops.instrumentation import may_contain_endless_loop
from grader.sandbox.guest.loops.monitor import LoopMonitor
from grader.sandbox.guest.missing_definitions import explain_missing_name
from grader.sandbox.guest.module_annotations import ModuleAnnotations
from grader.sandbox.guest.seeding import SEEDER
from grader.utils.text import truncate_text

_SOLUTION_INDEX = 0  # In `LoadRequest.files`.
# Matches a semicolon, or an unindented line that is not a comment, a function definition or an import.
_NON_DECLARATION_PATTERN = re.compile(r";|[\n\r](?![ \t\n#)]|def |import |from |$)")
_POSSIBLY_SLOW_NODES = (ast.Call, ast.For, ast.While, ast.comprehension)
_SEEDING_METHODS = frozenset(("seed", "manual_seed", "setstate", "set_state"))
_MAX_RETRIES_WITH_SIDE_EFFECTS = 2  # Later attempts skip the statements that only may mutate a reachable value.
_MAX_REASON_CHARACTERS = 300
_MAX_FAILURE_CHARACTERS = 250  # It leaves room for `frames.FAILED_IMPORT_NOTE`.


class _ShadowedCallable:
    """A function or class whose name the statement on `line` bound to something else."""

    def __init__(self, original: Callable[..., object], line: int) -> None:
        self.original = original
        self.line = line


class _ImportFailure(NamedTuple):
    """An `error` that ends the files that are being imported, and the statement at which it was first raised."""

    error: BaseException
    file_index: int
    line: int


class SolutionLoader:
    def __init__(
        self,
        request: frames.LoadRequest,
        importer: SolutionImporter,
        loop_monitor: LoopMonitor,
        send: Callable[[bytes], object],
    ) -> None:
        self.request = request
        self.compiler = StatementCompiler(request, loop_monitor)
        self.solution = ModuleType(SOLUTION_MODULE_NAME)
        self.undefined_name_reasons: dict[str, str] = {}  # Why the statement that binds each name was skipped.
        self._importer = importer
        self._builtins = loop_monitor.builtins
        self._send = send
        # What the definition of each required name raised. Reporting an error clears its `__traceback__`.
        self._definition_errors: dict[str, tuple[BaseException, TracebackType | None]] = {}
        self._error_attribution = ErrorAttribution()
        self._last_import_failure: _ImportFailure | None = None
        self._solution_error: tuple[BaseException, TracebackType | None] | None = None  # It fails every import.
        self._preloaded_file_indices: set[int] = set()
        self._library_settings: LibrarySettings | None = None
        self._data_directory = os.getcwd() if request.data_directory or request.data_files else ""
        self._reported_skip_count = 0
        self._is_loading = True
        self._has_missing_package = False
        # True in the second attempt, until it reaches the statement that ended the first.
        self._is_replaying_first_attempt = len(request.skipped_statements) == 1
        paths = [path for path, _, _ in request.files]
        file_indices = map_module_names_to_files(paths, request.learner_file_count, request.packages)
        importer.install(file_indices, request.packages, self.solution, self._execute_file)

    def load_solution(self) -> None:
        """Runs the solution's top level. Raises if it uses a forbidden name, or defines none of the required ones."""
        if self.request.forbid:
            self._reject_forbidden_names()
        if self.request.module_name:
            self._importer.rename_solution(self.request.module_name)
        try:
            self._execute_file(_SOLUTION_INDEX, self.solution)
        except BaseException as error:
            if not self._report_import_failure(error):
                raise
            self._solution_error = error, error.__traceback__
            self._is_loading = False
            return
        if self.request.strict_file_indices:
            self._preload_tested_modules()
        if self._library_settings:
            self._library_settings.restore()
        if self._data_directory:
            os.chdir(self._data_directory)  # A notebook may have changed directory to reach its own data.
        self._is_loading = False
        # A variable need only be assigned, as in the starter. So need any name that tests import.
        assignable_names = self.request.defines if self.request.strict_file_indices else self.request.variables
        has_variable = not vars(self.solution).keys().isdisjoint(assignable_names)
        is_package = any("." in name for name in self.request.defines)  # Its other modules are not loaded yet.
        if self.request.defines and not (is_package or has_variable or any(map(self.is_defined, self.request.defines))):
            raise self.explain_missing_definition(self.request.defines[0])

    def import_solution(self) -> ModuleType:
        """Returns the loaded solution's module for a test, or raises the error that ended its top level."""
        if self._solution_error:
            error, traceback = self._solution_error
            raise error.with_traceback(traceback)
        return self.solution

    def _preload_tested_modules(self) -> None:
        """Imports the modules of a package that the tests use, since only now can a slow statement be skipped."""
        for name in dict.fromkeys(name.rpartition(".")[0] for name in self.request.defines):
            if self._importer.file_indices.get(name, _SOLUTION_INDEX) != _SOLUTION_INDEX:
                try:
                    self._importer.import_with_checks(name)
                except BaseException as error:  # A test that imports the module runs it again.
                    if is_out_of_memory(error):
                        raise
                    self._report_import_failure(error)

    def _report_import_failure(self, error: BaseException) -> bool:
        """Reports the statement that raised `error`, and returns True, if that was a failure of a strict file."""
        failure = self._last_import_failure
        if not (failure and failure.error is error):
            return False
        description = truncate_text(_describe_error(error), _MAX_FAILURE_CHARACTERS).rstrip(".")
        self._record_skip(failure.file_index, failure.line, f"{description}. {frames.FAILED_IMPORT_NOTE}")
        return True

    def is_defined(self, name: str) -> bool:
        """Whether the required `name` is callable or, if it is a variable, has a value other than `...`."""
        value = vars(self.solution).get(name, ...)
        return value is not ... if name in self.request.variables else callable(value)

    def _reject_forbidden_names(self) -> None:
        if not self.compiler.compile_file(_SOLUTION_INDEX):
            return
        use = self._analyze_reachability(include_demo_calls=False).find_first_forbidden_use(self.request.forbid)
        if use:
            raise UnusableSolutionError(frames.FORBIDDEN, use.name, format_location(use.file_index, use.line))

    def find_needed_statements(self, *, include_side_effects: bool) -> list[CompiledStatement]:
        """Returns the solution's imports and reachable statements, without running them.

        `include_side_effects` adds the statements that may mutate a reachable value.
        """
        needed = self._needed_nodes if include_side_effects else self._reachability.statements
        statements = self.compiler.compile_file(_SOLUTION_INDEX)
        return [
            statement
            for statement in statements
            if statement.node in needed or isinstance(statement.node, IMPORT_NODES)
        ]

    def reload_solution(self, statements: list[CompiledStatement]) -> None:
        """Empties the solution's module, and runs `statements` in it."""
        self._is_loading = False
        vars(self.solution).clear()
        vars(self.solution).update(vars(ModuleType(SOLUTION_MODULE_NAME)))
        SEEDER.clear_tracked_generators()
        self._execute_file(_SOLUTION_INDEX, self.solution, statements)

    def explain_missing_definition(self, name: str) -> BaseException:
        """Returns the exception that tells the learner why the required `name` is not defined."""
        namespace = vars(self.solution)
        if namespace.get(name, ...) is ... and name in self._definition_errors:
            error, traceback = self._definition_errors[name]
            return error.with_traceback(traceback)
        return explain_missing_name(name, namespace, self.compiler, self.request.variables, self.undefined_name_reasons)

    def _analyze_reachability(self, *, include_demo_calls: bool = True) -> ReachabilityAnalysis:
        required_names, file_count = self.request.defines, self.request.learner_file_count
        has_variables = bool(self.request.variables)
        include_demo_calls |= has_variables  # A call of a required function may compute a required variable.
        files = []
        for file_index in range(file_count):
            try:
                nodes = [statement.node for statement in self.compiler.compile_file(file_index)]
            except SyntaxError, ValueError:
                nodes = []  # The error is reported if the file is imported.
            files.append([node for node in nodes if include_demo_calls or not is_demo_call(node, required_names)])
        file_indices = {name: index for name, index in self._importer.file_indices.items() if index < file_count}
        return ReachabilityAnalysis(
            files, file_indices, required_names, self._importer.is_exported_by_library, has_variables=has_variables
        )

    @cached_property
    def _reachability(self) -> ReachabilityAnalysis:
        return self._analyze_reachability()

    @cached_property
    def _needed_nodes(self) -> set[ast.stmt]:
        """The statements that this attempt runs when it does not run all of them."""
        if len(self.request.skipped_statements) > _MAX_RETRIES_WITH_SIDE_EFFECTS and not self.request.variables:
            return self._reachability.statements
        analysis = self._analyze_reachability()
        analysis.include_side_effects()
        return analysis.statements

    def _is_learner_file(self, file_index: int) -> bool:
        return file_index < self.request.learner_file_count

    def _execute_file(
        self, file_index: int, module: ModuleType, statements: list[CompiledStatement] | None = None
    ) -> None:
        """Runs a file in `module`. With `statements`, it runs those in place of the file's own."""
        namespace = vars(module)
        is_learner_file = self._is_learner_file(file_index)
        path, source, _ = self.request.files[file_index]
        namespace["__file__"] = f"{self._data_directory or '.'}/{path.rpartition('/')[2] if is_learner_file else path}"
        namespace["__builtins__"] = self._builtins
        if isinstance(source, str):
            # `inspect.getsource` finds a function by its code's filename, and a class by its module's `__file__`.
            _cache_source_lines(source, self.compiler.filenames[file_index], namespace["__file__"])
        if self._try_executing_whole_file(file_index, namespace):
            return
        if statements is None:
            statements = self.compiler.compile_file(file_index)
        if self._is_loading and self.request.strict_file_indices:
            self._preloaded_file_indices.add(file_index)
        for cell in self.compiler.invalid_cells.get(file_index, ()):
            self._record_skip(file_index, cell.line, _describe_error(cell.error))
        shadowed: dict[str, _ShadowedCallable] = {}
        annotations = ModuleAnnotations(namespace)
        failed_cell_start = None  # Of the last cell in which an assertion failed.
        seeded_cell_start = 0
        for statement in statements:
            if file_index == _SOLUTION_INDEX and statement.cell_start != seeded_cell_start:
                seeded_cell_start = statement.cell_start
                _apply_cell_seed(self.request.cell_seed, namespace)
            node, follows_failed_assertion = statement.node, statement.cell_start == failed_cell_start
            if self.request.strict_file_indices:
                self._error_attribution.statements.append(node)
            if is_learner_file and (reason := self._get_skip_reason(file_index, node, follows_failed_assertion)):
                self._record_skip(file_index, node.lineno, reason, node)
                continue
            error = self._execute_and_track_bindings(file_index, statement, namespace, shadowed)
            if isinstance(error, AssertionError) and not is_checker_statement(node, namespace):
                failed_cell_start = statement.cell_start
            del error  # Its traceback keeps the objects of the failed statement alive.
            annotations.record_statement(statement.code)
        if file_index == _SOLUTION_INDEX:
            self._resolve_lazy_definitions(namespace)
        if file_index not in self.request.strict_file_indices or self._error_attribution.skipped_statements:
            self._restore_shadowed_callables(file_index, namespace, shadowed)

    def _try_executing_whole_file(self, file_index: int, namespace: dict[str, Any]) -> bool:
        """Runs a file in one piece if it only imports and defines functions. Returns whether that succeeded.

        Most solutions qualify. Compiling them statement by statement would add a fifth to the time to grade a class.
        """
        request = self.request
        _, source, cell_starts = request.files[file_index]
        if len(request.files) > 1 or cell_starts or request.skipped_statements or request.candidate_cases:
            return False
        if request.reverses_sets:
            return False
        if _NON_DECLARATION_PATTERN.search(f"\n{source!s}") or may_contain_endless_loop(str(source)):
            return False
        initial_namespace = namespace.copy()
        try:
            exec(compile(source, self.compiler.filenames[file_index], "exec", dont_inherit=True), namespace)
        except Exception:
            namespace.clear()
            namespace.update(initial_namespace)
            return False
        return True

    def _get_skip_reason(self, file_index: int, node: ast.stmt, follows_failed_assertion: bool) -> str:
        """Returns the message that tells the learner why `node` is skipped, or an empty string if it is to run."""
        earlier_failures = self.request.skipped_statements
        for attempt, (failed_file_index, failed_line, description) in enumerate(earlier_failures):
            if (failed_file_index, failed_line) == (file_index, node.lineno):
                self._is_replaying_first_attempt = False
                # The first two attempts run more code, so they may have timed out in a needed statement that is fast.
                needed_nodes = self._needed_nodes if self.request.variables else self._reachability.statements
                if attempt > 1 or node not in needed_nodes:
                    return f"It {description}."
        # What ran before the first attempt ended is known to be fast. A file that a case imports gets no retry.
        is_known_fast = self._is_loading or file_index in self._preloaded_file_indices
        runs_everything = is_known_fast and (self._is_replaying_first_attempt or not earlier_failures)
        if (runs_everything and not follows_failed_assertion) or _is_cheap_to_run(node) or node in self._needed_nodes:
            return ""
        return "It follows an `assert` that failed." if follows_failed_assertion else "The answer does not need it."

    def _execute_and_track_bindings(
        self,
        file_index: int,
        statement: CompiledStatement,
        namespace: dict[str, Any],
        shadowed: dict[str, _ShadowedCallable],
    ) -> BaseException | None:
        """Runs `statement`, and returns what it raised. Tracks its random generators, and updates `shadowed`."""
        names, builtins = statement.code.co_names, self._builtins
        # Only callables are referenced from here, so that `del` frees any other object at once.
        old_ids = {name: id(namespace.get(name, builtins.get(name))) for name in names}
        old_callables = {name: old for name in names if callable(old := namespace.get(name, builtins.get(name)))}
        error = self._execute_statement(file_index, statement, namespace)
        may_reseed = not _SEEDING_METHODS.isdisjoint(names)
        for name, old_id in old_ids.items():
            value = namespace.get(name, builtins.get(name))
            if id(value) == old_id:
                if may_reseed:
                    SEEDER.store_generator_states(value, (file_index, name), is_reseeded=True)
                continue
            SEEDER.store_generator_states(value, (file_index, name))
            if name in old_callables and _shadows_callable(name, old_callables[name], value):
                shadowed[name] = _ShadowedCallable(old_callables[name], statement.node.lineno)
            elif file_index == _SOLUTION_INDEX and name in self.request.defines:
                self._library_settings = LibrarySettings()
        return error

    def _execute_statement(
        self, file_index: int, statement: CompiledStatement, namespace: dict[str, Any]
    ) -> BaseException | None:
        """Runs `statement`. Returns what it raised, unless that error must end the whole file."""
        node, is_learner_file = statement.node, self._is_learner_file(file_index)
        if self._is_loading and is_learner_file:
            self._send(frames.pack_frame(frames.STATEMENT, frames.LOCATION.pack(file_index, node.lineno)))
        error: BaseException | None = None
        earlier_failure_count = len(self._importer.failed_imports)
        try:
            if coroutine := eval(statement.code, namespace):
                coroutine.close()
                raise SyntaxError("'await' outside function")
        except BaseException as raised:
            error = raised
            if is_out_of_memory(error):
                raise  # The memory may still be referenced, so the next attempt needs a new process.
            if not is_learner_file and not self._is_caused_by_missing_package(error):
                raise  # Skipping a statement of the instructor's could silently change a result.
        failed_imports = self._importer.failed_imports[earlier_failure_count:]
        failure_offsets = [offset for code, offset in failed_imports if code is statement.code]
        if error is not None:
            if self._is_handled_by_importing_code(file_index, node, error):
                raise error
            if file_index in self.request.strict_file_indices:
                self._raise_unless_caused_by_sandbox(file_index, node, namespace, error)
            self._record_skip(file_index, node.lineno, _describe_error(error), node)
            if file_index == _SOLUTION_INDEX:
                self._definition_errors |= {
                    name: (error, error.__traceback__)
                    for name in find_bound_names(node)
                    if name in self.request.defines
                }
            if error.__traceback__ and (statement_traceback := error.__traceback__.tb_next):
                failure_offsets.append(statement_traceback.tb_lasti)
        if failure_offsets:
            failures = [get_instruction_position(statement.code, offset) for offset in failure_offsets]
            self._execute_interrupted_declarations(file_index, statement, namespace, failures)
        return error

    def _raise_unless_caused_by_sandbox(
        self, file_index: int, node: ast.stmt, namespace: dict[str, Any], error: BaseException
    ) -> None:
        """Raises `error`, which `node` raised, if plain Python would have ended the file with it too."""
        if self._last_import_failure and self._last_import_failure.error is error:
            raise error  # It ended a file that `node` imports.
        if not (is_checker_statement(node, namespace) or self._error_attribution.may_be_caused_by_sandbox(node, error)):
            if isinstance(error, SystemExit):  # It would end pytest's collection without a report.
                error = ImportError("The file exits while it is imported").with_traceback(error.__traceback__)
            self._last_import_failure = _ImportFailure(error, file_index, node.lineno)
            raise error

    def _execute_interrupted_declarations(
        self, file_index: int, statement: CompiledStatement, namespace: dict[str, Any], failures: list[SourcePosition]
    ) -> None:
        """Runs the needed imports and definitions that follow `failures` in `statement`, as after `try: import gym`."""
        declarations = [*find_interrupted_declarations(statement.node, failure) for failure in failures]
        missing_names: set[str] = set()  # Still unbound, so that code which uses one cannot work.
        for node in [*split_import(declaration) for declaration in declarations]:
            def_use = DefUse(node)
            unbound_names = {name for name in def_use.bindings if name not in namespace}
            if self._is_learner_file(file_index):
                is_needed = any(self._reachability.uses_name(file_index, name) for name in unbound_names)
            else:
                is_needed = bool(unbound_names)
            if (is_needed or def_use.star_imports) and missing_names.isdisjoint(use.parts[0] for use in def_use.uses):
                module, filename = ast.Module([node], []), self.compiler.filenames[file_index]
                with suppress(Exception):
                    exec(compile(module, filename, "exec", statement.future_flags, dont_inherit=True), namespace)
            missing_names.update(name for name in unbound_names if name not in namespace)

    def _is_handled_by_importing_code(self, file_index: int, node: ast.stmt, error: BaseException) -> bool:
        """Whether `error` must propagate, as when `try: from fast import f` needs a missing package for `f`."""
        if not (isinstance(error, ImportError) and isinstance(node, IMPORT_NODES) and self._is_called_under_try()):
            return False
        return any(self._reachability.uses_name(file_index, name) for name in find_bound_names(node))

    def _is_called_under_try(self) -> bool:
        """Whether a stack frame of one of the files is in the body of a `try` that has a handler."""
        filenames = self.compiler.filenames
        frame: FrameType | None = sys._getframe()
        while frame:
            if frame.f_code.co_filename in filenames:
                statements = self.compiler.compile_file(filenames.index(frame.f_code.co_filename))
                if any(is_in_try_body(statement.node, frame.f_lineno) for statement in statements):
                    return True
            frame = frame.f_back
        return False

    def _is_caused_by_missing_package(self, error: BaseException) -> bool:
        """Whether `error` is an ImportError, or a NameError after one."""
        self._has_missing_package |= isinstance(error, ImportError)
        return self._has_missing_package and isinstance(error, ImportError | NameError)

    def _resolve_lazy_definitions(self, namespace: dict[str, Any]) -> None:
        """Resolves required names that are lazy imports. The runner reads `namespace`, which does not resolve them."""
        for name in self.request.defines:
            if isinstance(namespace.get(name), LazyImportType):
                try:
                    getattr(self.solution, name)
                except Exception as error:
                    del namespace[name]
                    self._definition_errors[name] = error, error.__traceback__

    def _restore_shadowed_callables(
        self, file_index: int, namespace: dict[str, Any], shadowed: dict[str, _ShadowedCallable]
    ) -> None:
        """Undoes assignments such as `gae = gae(...)` and `sum = 0`, where the cases need the callable."""
        for name, entry in shadowed.items():
            original, current = entry.original, namespace.get(name, self._builtins.get(name))
            if _shadows_callable(name, original, current) and self._is_callable_needed(
                file_index, name, original, current
            ):
                namespace[name] = original
                reason = f"It gives the name `{name}` to something else, and the answer needs it."
                self._record_skip(file_index, entry.line, reason)

    def _is_callable_needed(self, file_index: int, name: str, original: object, current: object) -> bool:
        """Whether the cases need `name` to be the callable `original`, rather than its `current` value."""
        if file_index == _SOLUTION_INDEX and name in self.request.defines:
            return name not in self.request.variables and self._builtins.get(name) is not original
        if (
            callable(current)
            or name in self.request.forbid
            or (file_index, name) not in self._reachability.called_names
        ):
            return False
        # After `hook = None`, the solution may test `hook` before it calls it.
        return current is not None or (file_index, name) not in self._reachability.read_names

    def _record_skip(self, file_index: int, line: int, reason: str, node: ast.stmt | None = None) -> None:
        """Reports that the statement on `line` was skipped, and records `reason` for the names that `node` binds."""
        if node:
            self._error_attribution.skipped_statements.add(node)
            self.undefined_name_reasons.update(dict.fromkeys(find_bound_names(node), reason))
            if file_index == _SOLUTION_INDEX and is_checker_statement(node, vars(self.solution)):
                return
        if self._is_loading and self._is_learner_file(file_index) and self._reported_skip_count < frames.MAX_SKIPS:
            self._reported_skip_count += 1
            body = frames.LOCATION.pack(file_index, line) + reason.encode(errors="replace")
            self._send(frames.pack_frame(frames.SKIP, body))


def _apply_cell_seed(cell_seed: int | dict[str, int] | None, namespace: dict[str, Any]) -> None:
    """Seeds the generators of `random` and NumPy, or assigns seed variables, as otter does before each cell."""
    if isinstance(cell_seed, dict):
        namespace.update(cell_seed)
    elif cell_seed is not None:
        for module_name in ("random", "numpy.random"):
            import_module(module_name).seed(cell_seed)


def _cache_source_lines(source: str, *filenames: str) -> None:
    """Puts `source` in `linecache` under each of `filenames`."""
    lines = io.StringIO(source, newline=None).readlines()
    for filename in filenames:
        linecache.cache[filename] = len(source), None, lines, filename


def _describe_error(error: BaseException) -> str:
    """Returns one line that tells the learner why a statement that raised `error` was skipped."""
    if isinstance(error, EndlessLoop):
        return "It has a loop that never ends."
    description = f"{type(error).__name__}: {get_error_message(error)}"[:_MAX_REASON_CHARACTERS]
    return description.partition("\n")[0].removesuffix(": ")


def _shadows_callable(name: str, original: object, new_value: object) -> bool:
    """Whether binding `name` to `new_value` breaks code that calls `original`.

    A callable instance can replace a function, but not its own class, as in `Net = Net()`.
    """
    if callable(new_value):
        return original is not type and type(new_value) is original and name[0].isupper()
    return not isinstance(new_value, LazyImportType)


def _is_cheap_to_run(statement: ast.stmt) -> bool:
    """Whether `statement` is a definition, or contains no call or loop."""
    if isinstance(statement, DEFINITION_NODES):
        return True
    return not any(isinstance(node, _POSSIBLY_SLOW_NODES) for node in ast.walk(statement))
