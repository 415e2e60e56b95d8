"""Handles the requests that a sandboxed process receives: it loads a solution, runs cases and sends the results."""

import marshal
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from types import CodeType, FrameType
from typing import Any, NoReturn
lazy import json

from grader.models.codec import pack_trace, pack_value
from grader.sandbox import frames
from grader.sandbox.guest.arguments import CallArguments
from grader.sandbox.guest.candidates import CandidateExecutor
from grader.sandbox.guest.console import GuestConsole
from grader.sandbox.guest.data_files import write_data_files
from grader.sandbox.guest.errors import UnusableSolutionError, encode_error
from grader.sandbox.guest.imports import SOLUTION_MODULE_NAME, SolutionImporter
from grader.sandbox.guest.loader import SolutionLoader
from grader.sandbox.guest.loops.monitor import LoopMonitor
from grader.sandbox.guest.package_candidates import PackageCandidateExecutor
from grader.sandbox.guest.reversed_sets import install_reversed_sets, reverse_set
from grader.sandbox.guest.seeding import SEEDER
from grader.sandbox.guest.step_counter import watch_code
from grader.sandbox.guest.variable_digests import collect_variable_digests
lazy from grader.sandbox.suite import pytest_process, solution_process

_SCRIPT_FILENAME = "<script>"
_TRACE_ENTRY_OVERHEAD_BYTES = 8
_RESERVED_TRACE_BYTES = 256  # For the description that replaces a value which exceeds the limit.


class GuestRunner:
    """The request loop of a sandboxed process. A zygote constructs it once, and each child calls `serve`."""

    loader: SolutionLoader
    candidate_executor: CandidateExecutor
    read: Callable[[int], bytes]

    def __init__(self, send: Callable[[bytes], object], *, is_sealed: bool = False) -> None:
        """`send` writes a frame to the host. `is_sealed` means that the sandbox can open no file."""
        self.send = send
        self.console = GuestConsole(send)
        self.importer = SolutionImporter(is_sealed=is_sealed)
        self.builtins = vars(self.importer.builtins_module)
        self.builtins.update(self.console.builtins)
        self.loop_monitor = LoopMonitor(self.builtins, send)
        self.file_indices: dict[str, int] = {}  # By `co_filename`.
        self.undefined_name_reasons: dict[str, str] = {}
        self._compiled_scripts: dict[str, CodeType] = {}
        self._step_count = 0
        self._arguments: CallArguments | None = None
        self._handlers: dict[bytes, Callable[[bytes], bytes]] = {
            frames.LOAD: self.handle_load,
            frames.CALL: self.handle_call,
            frames.DIGEST_VARIABLES: self.handle_digest_request,
            frames.LIST_EDITS: self.handle_list_edits,
            frames.RUN_CANDIDATE: self.handle_candidate_run,
            frames.DESCRIBE_GLOBALS: lambda body: _pack_reply(solution_process.describe_globals(self, body)),
            frames.SERVE_TESTS: lambda body: solution_process.serve_tests(self, body),
            frames.RUN_TESTS: self.handle_run_tests,
        }
        if SEEDER not in sys.meta_path:
            sys.meta_path.insert(0, SEEDER)

    def serve(self, read: Callable[[int], bytes]) -> None:
        """Handles requests until the end of input. `read(n)` must return fewer than `n` bytes only at the end."""
        sys.stdout = sys.stderr = self.console.stdout
        self.read = read
        while header := read(frames.HEADER.size):
            kind, length = frames.HEADER.unpack(header)
            body = read(length)
            self.console.reset_output_limit()
            try:
                reply = frames.pack_frame(frames.VALUE, self._handlers[kind](body))
            except BaseException as error:
                reply = frames.pack_frame(
                    frames.ERROR, encode_error(error, self.file_indices, self.undefined_name_reasons)
                )
            self.console.flush()
            if kind == frames.RUN_CANDIDATE:
                step_count = frames.COUNT.pack(self.candidate_executor.step_count)
                reply = frames.pack_frame(frames.STEP_COUNT, step_count) + reply
            self.send(reply)
            self._arguments = None  # Only after the reply, since large arguments are slow to free.

    def handle_load(self, body: bytes) -> bytes:
        """Loads the solution of a `frames.LoadRequest`, or prepares it for editing if it has `candidate_cases`."""
        request = frames.LoadRequest(*marshal.loads(body))
        if request.data_directory:
            os.chdir(request.data_directory)
        if request.data_files:
            write_data_files(request.data_files)
        if request.reverses_sets:
            install_reversed_sets(self.builtins, includes_integers=request.reverses_integer_sets)
        self.loader = self.create_loader(request)
        self.file_indices = {filename: index for index, filename in enumerate(self.loader.compiler.filenames)}
        self.file_indices[_SCRIPT_FILENAME] = frames.SCRIPT_FILE
        self.undefined_name_reasons = self.loader.undefined_name_reasons
        self.loop_monitor.reset_for_solution(self.file_indices, [str(source) for _, source, _ in request.files])
        SEEDER.clear_tracked_generators()
        SEEDER.seed_all_sources(0)
        if request.edits_package:
            self.candidate_executor = PackageCandidateExecutor(self.loader, self.importer)
        elif request.candidate_cases:
            self.candidate_executor = CandidateExecutor(self.loader)
        else:
            self.loader.load_solution()
        return _pack_reply(None)

    def create_loader(self, request: frames.LoadRequest) -> SolutionLoader:
        return SolutionLoader(request, self.importer, self.loop_monitor, self.send)

    def handle_run_tests(self, body: bytes) -> bytes:
        """Makes this the test process. See `suite.requests.RunTestsRequest`."""
        pytest_process.run_tests(self, body)
        return _pack_reply(None)

    def handle_list_edits(self, body: bytes) -> bytes:
        """Replies with the solution's repair edits, as JSON."""
        return _pack_reply(json.dumps(self.candidate_executor.list_edits()))

    def handle_candidate_run(self, body: bytes) -> bytes:
        """Runs one case on the solution with text edits applied. See `frames.pack_candidate_run`."""
        text_edits, case_index, step_limit, trace_lines = marshal.loads(body)
        self.console.sink.remaining_bytes = 0  # A candidate's output is never displayed.
        run_case = partial(self.handle_call, self.loader.request.candidate_cases[case_index][frames.HEADER.size :])
        if trace_lines:
            return _pack_reply(self.candidate_executor.find_executed_lines(text_edits, step_limit, run_case))
        return self.candidate_executor.run_candidate(text_edits, step_limit, run_case)

    def handle_digest_request(self, body: bytes) -> bytes:
        """Runs one case, and replies with digests of the variables of the solution's functions."""
        filenames = {filename for filename, index in self.file_indices.items() if index == 0}
        return _pack_reply(collect_variable_digests(partial(self.handle_call, body), filenames))

    def handle_call(self, body: bytes) -> bytes:
        """Runs one case, which is a script or a call of the first required name. See `frames.pack_call`."""
        raw_values, depths, argument_types, script, names, seed, count_steps, exact = marshal.loads(body)
        self._arguments = arguments = CallArguments(raw_values, depths, argument_types)
        if self.loader.request.reverses_sets:
            arguments.values[:] = map(reverse_set, arguments.values)
        SEEDER.seed_all_sources(seed)
        self.loop_monitor.start_case(script)
        self._step_count = 0
        if count_steps:
            sys.settrace(self._count_step)
        try:
            if script:
                packed = self._run_script(script, dict(zip(names, arguments.values, strict=True)), exact)
            else:
                packed = pack_value(
                    self._call_function(arguments.values), self.loader.request.max_result_bytes, exact=exact
                )
        finally:
            if count_steps:
                sys.settrace(None)
        if self.loop_monitor.endless_loop_error:  # The solution caught it, but without it would never have returned.
            raise self.loop_monitor.endless_loop_error
        return frames.VALUE_PREFIX.pack(arguments.get_modified_mask(), self._step_count) + packed

    def _call_function(self, arguments: list[Any]) -> Any:
        function = self._get_definition(self.loader.request.defines[0])
        try:
            return function(*arguments)
        except TypeError as error:
            if error.__traceback__ and not error.__traceback__.tb_next:  # The function's body never started.
                raise UnusableSolutionError(frames.BAD_SIGNATURE, str(error)) from None
            raise

    def _run_script(self, script: str, variables: dict[str, Any], exact: bool) -> bytes:
        """Runs `script` with `variables` and the required names in scope, and returns its packed trace."""
        if script not in self._compiled_scripts:
            self._compiled_scripts[script] = compile(script, _SCRIPT_FILENAME, "exec", dont_inherit=True)
        if self.loader.request.candidate_cases:
            watch_code(self._compiled_scripts[script])
        recorder = _TraceRecorder(self.loader.request.max_result_bytes, exact)
        namespace = {
            "__name__": SOLUTION_MODULE_NAME,  # A dataclass in the script looks up its module.
            "__builtins__": self.builtins,
            "np": sys.modules["numpy"],
            "print": lambda *values, **options: None,  # Its arguments have already been recorded.
            frames.SHOW: recorder.record_value,
            frames.SHOW_EACH: recorder.record_each_value,
            **{name: self._get_definition(name) for name in self.loader.request.defines},
            **variables,
        }
        if missing_names := [name for name in self.loader.request.variables if not self.loader.is_defined(name)]:
            namespace = _IncompleteNamespace(namespace, missing_names)
        try:
            exec(self._compiled_scripts[script], namespace)
        except BaseException:
            self.send(frames.pack_frame(frames.PARTIAL_TRACE, pack_trace(recorder.entries)))
            raise
        return pack_trace(recorder.entries)

    def _get_definition(self, name: str) -> Any:
        """Returns the solution's value of `name`, or a placeholder that raises when it is used."""
        if self.loader.is_defined(name):
            return vars(self.loader.solution)[name]
        return _MissingDefinition(self.loader.explain_missing_definition(name))

    def _count_step(self, frame: FrameType, event: str, _: object) -> Any:
        """The trace function that counts the events in the learner's files."""
        if event == "call":
            file_index = self.file_indices.get(frame.f_code.co_filename, -1)
            if not 0 <= file_index < self.loader.request.learner_file_count:
                return None
        self._step_count += 1
        return self._count_step


def _pack_reply(value: object) -> bytes:
    """Returns the body of a VALUE frame for `value`, with no modified arguments and no steps."""
    return frames.VALUE_PREFIX.pack(0, 0) + pack_value(value)


class _MissingDefinition:
    """Raises `error` on a call or an attribute access, so that only the cases that use the definition fail."""

    def __init__(self, error: BaseException) -> None:
        self._error = error
        self._traceback = error.__traceback__

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise self._error.with_traceback(self._traceback)

    __getattr__ = __call__


class _IncompleteNamespace(dict[str, Any]):
    """A script's globals, in which reading one of `missing_names` raises the error of its `_MissingDefinition`."""

    def __init__(self, namespace: dict[str, Any], missing_names: list[str]) -> None:
        super().__init__(namespace)
        self._missing_definitions = {name: self.pop(name) for name in missing_names}

    def __missing__(self, name: str) -> Any:
        return self._missing_definitions[name]()


class _TraceRecorder:
    """Packs each value that a script shows immediately, so that later mutations do not change it."""

    def __init__(self, max_bytes: int, exact: bool) -> None:
        self.entries: list[tuple[int, bytes]] = []  # The index of a capture point, and the packed value.
        self._exact = exact
        self._remaining_bytes = max_bytes - _RESERVED_TRACE_BYTES

    def record_value(self, capture_point: int, value: Any) -> Any:
        if self._remaining_bytes < 0:
            raise UnusableSolutionError(frames.SHOWS_TOO_MUCH, "")
        packed = pack_value(value, self._remaining_bytes, exact=self._exact)
        self.entries.append((capture_point, packed))
        self._remaining_bytes -= len(packed) + _TRACE_ENTRY_OVERHEAD_BYTES
        return value

    def record_each_value(self, capture_point: int, values: Iterable[Any]) -> list[Any]:
        return [self.record_value(capture_point, value) for value in values]
