"""Runs one program's calls in a sandbox, enforcing the limits on each call and validating every reply."""

import time
from collections.abc import Callable, Sequence
from typing import Self

from grader.models.source import Source
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult, ReplyParser
from grader.sandbox.protocol import Program, Sandbox, SandboxProcess
from grader.utils.errors import SandboxError

POLL_INTERVAL_SECONDS = 0.05

# A limit failure is a call that runs out of time or memory. After this many, the remaining calls are skipped.
_MAX_INITIAL_LIMIT_FAILURES = 2  # In a row, before any call has ended cleanly.
_MAX_CONSECUTIVE_LIMIT_FAILURES = 3
_MAX_TOTAL_LIMIT_FAILURES = 8

# The first attempt to load runs every top-level statement, even unneeded ones, so it gets a short timeout.
_FIRST_LOAD_SECONDS = 1.0
_MAX_LOAD_ATTEMPTS = 6
_SKIP_REASON_BY_STATUS = {"timeout": "ran for too long", "memory": "ran out of memory"}


def get_load_timeout(program: Program) -> float:
    """Return the time limit in seconds for the next attempt to load `program`."""
    if program.skipped_statements or program.variables:  # A variable is computed while the program loads.
        return program.cpu_seconds
    return min(program.cpu_seconds, _FIRST_LOAD_SECONDS)


def plan_load_retry(
    program: Program, last_statement: tuple[int, int] | None, load_result: ExecutionResult
) -> Program | None:
    """Return `program` with `last_statement` skipped, or None if the load should not be retried.

    `last_statement` is the file index and line of the top-level statement that was running when the attempt ended
    with `load_result`. If there was none, only a timeout of the first attempt is retried.
    """
    attempt_count = len(program.skipped_statements) + 1
    if load_result.is_clean or attempt_count >= _MAX_LOAD_ATTEMPTS:
        return None
    if last_statement is None and (attempt_count > 1 or load_result.status != "timeout"):
        return None
    file_index, line = last_statement or (0, 0)
    reason = _SKIP_REASON_BY_STATUS.get(load_result.status, load_result.message)
    return program._replace(skipped_statements=(*program.skipped_statements, (file_index, line, reason)))


class KilledExternallyError(Exception):
    """Another process killed the sandboxed one."""


class RestartNeededError(Exception):
    """See `ExitStatus.needs_restart`."""


class SandboxSession:
    """Runs calls of `program`, and replaces the process after a crash or a timeout so that other calls are unaffected.

    A process receives only the calls passed to `run_calls` so far, so hidden inputs belong in the last `run_calls`.
    """

    def __init__(self, sandbox: Sandbox, program: Program) -> None:
        self.sandbox = sandbox
        self.program = program
        self.had_failure = False  # Whether any call crashed, or ran out of time or memory.
        self.on_slow_reply: Callable[[], object] | None = None  # Called once, if a reply outlasts a poll interval.
        self._load_result: ExecutionResult | None = None  # From the first process.
        self._load_timed_out_in_compiled_code = False  # In an attempt after the first.
        self._process: SandboxProcess | None = None
        self._answered_calls: list[bytes] = []  # By the current process, since it loaded the program.
        self._buffer = bytearray()
        self._limit_failure_count = 0
        self._consecutive_limit_failures = 0
        self._clean_call_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._discard_process()

    def run_calls(self, calls: Sequence[bytes]) -> list[ExecutionResult]:
        """Return a result for each of `calls`, which are frames from `pack_call`.

        If the program fails to load, every call gets that failure. A call is retried once if the sandbox fails or the
        process is killed externally.
        """
        results: list[ExecutionResult] = []
        last_retried_index = -1
        while len(results) < len(calls) or not self._load_result:
            try:
                self._run_in_one_process(calls, results)
            except RestartNeededError:
                self._restart_process()
            except (KilledExternallyError, SandboxError) as error:
                self._discard_process()
                if last_retried_index < len(results):
                    last_retried_index = len(results)
                elif isinstance(error, SandboxError):
                    raise
                elif self._load_result:  # Two kills during the same call indicate the kernel's OOM killer.
                    self._record_result(ExecutionResult("memory"), results)
                else:
                    self._load_result = ExecutionResult("memory")
        return results

    def load_program(self) -> ExecutionResult:
        """Load the program if necessary, and return the result of loading it in the first process."""
        self.run_calls([])
        assert self._load_result
        return self._load_result

    def replace_code(self, source: Source, defines: tuple[str, ...], variables: tuple[str, ...] = ()) -> None:
        """Switch to `source` in the same process. This is only for code by the same author, never for submissions."""
        self.program = self.program._replace(source=source, defines=defines, variables=variables, skipped_statements=())
        self._load_result = None
        self._answered_calls = []
        self.reset_failure_count()

    def reset_failure_count(self) -> None:
        """Forget earlier timeouts and memory failures, so that later calls are not skipped because of them."""
        self._limit_failure_count = 0
        self._consecutive_limit_failures = 0

    def _restart_process(self) -> None:
        """Replace the process, and repeat its calls, since a program may keep state from one call to the next."""
        answered_calls = self._answered_calls
        self._discard_process()
        if answered_calls:
            self.run_calls(answered_calls)

    def _run_in_one_process(self, calls: Sequence[bytes], results: list[ExecutionResult]) -> None:
        """Append to `results` for the `calls` that have none yet, until all have one or the process is discarded."""
        remaining_calls = calls[len(results) :]
        if self._load_result and self._load_result.status != "returned":
            results += [self._load_result] * len(remaining_calls)
        elif self._should_skip_calls():
            results += [ExecutionResult("skipped")] * len(remaining_calls)
        elif self._process and self._load_result:
            self._process.send(b"".join(remaining_calls))
        else:
            self._load_and_send_calls(remaining_calls, results)

        while self._process and len(results) < len(calls):
            parser = ReplyParser(self.program.max_result_bytes)
            result = self._wait_for_reply(self._process, parser, self.program.cpu_seconds)
            self._answered_calls.append(calls[len(results)])
            self._record_result(result, results)

    def _load_and_send_calls(self, calls: Sequence[bytes], results: list[ExecutionResult]) -> None:
        """Send the program and `calls` to a process, which is started if necessary, and wait until it has loaded."""
        program = self.program
        is_reload = self._load_result is not None
        if self._process is None:
            self._process = self.sandbox.start(program)
        self._process.send(frames.pack_load(self._build_load_request(self._process.data_directory)))
        self._process.send(b"".join(calls))

        parser = ReplyParser(program.max_result_bytes)
        timeout_seconds = program.cpu_seconds if is_reload else get_load_timeout(program)
        load_result = self._wait_for_reply(self._process, parser, timeout_seconds)
        has_failed = load_result.status != "returned"
        if has_failed:
            self._discard_process()

        if is_reload:
            if has_failed:  # The program loaded before, so the failure is charged to the next call only.
                self._record_result(load_result, results)
        elif retry_program := plan_load_retry(program, parser.last_statement, load_result):
            self.program = retry_program
            if program.skipped_statements and load_result.timed_out_in_compiled_code:
                self._load_timed_out_in_compiled_code = True
        elif self._load_timed_out_in_compiled_code:
            self._load_result = load_result._replace(timed_out_in_compiled_code=True)
        else:
            self._load_result = load_result

    def _build_load_request(self, data_directory: str) -> frames.LoadRequest:
        """Return the request that loads the program. Without a `data_directory`, it carries the data files itself."""
        program = self.program
        learner_sources = [program.source, *program.source.local_modules]
        files: list[tuple[str, str | bytes, tuple[int, ...]]] = []
        for source in learner_sources:
            cell_start_lines = tuple(line for line, _ in source.cell_starts)
            files.append((source.path or "solution.py", source.text, cell_start_lines))
        files += [(path, content, ()) for path, content in program.support_modules]
        test_name = (program.checkpoint or {}).get("name")
        strict_file_indices: tuple[int, ...] = ()
        if program.module_name:
            strict_file_indices = tuple(index for index, source in enumerate(learner_sources) if not source.is_notebook)
        return frames.LoadRequest(
            files=files,
            learner_file_count=len(learner_sources),
            defines=program.defines,
            variables=program.variables,
            cell_seed=program.cell_seed,
            checkpoint=program.checkpoint,
            checkpoint_lines=program.source.get_test_lines(test_name) if test_name else (),
            module_name=program.module_name,
            strict_file_indices=strict_file_indices,
            reverses_sets=program.reverses_sets,
            reverses_integer_sets=program.reverses_integer_sets,
            packages=list(dict.fromkeys(name.partition(".")[0] for name in program.imports)),
            max_result_bytes=program.max_result_bytes,
            forbid=program.forbid,
            skipped_statements=program.skipped_statements,
            data_directory=data_directory,
            data_files=program.support_files if program.has_data_files and not data_directory else (),
        )

    def _record_result(self, result: ExecutionResult, results: list[ExecutionResult]) -> None:
        """Append `result` to `results` and update the failure counts. Discard the process unless `result` is clean."""
        results.append(result)
        if result.is_clean:
            self._clean_call_count += 1
            self._consecutive_limit_failures = 0
            return
        self.had_failure = True
        self._discard_process()
        if result.status != "crashed":
            self._limit_failure_count += 1
            self._consecutive_limit_failures += 1

    def _should_skip_calls(self) -> bool:
        """Return whether so many calls have run out of time or memory that the remaining ones are not worth running."""
        return self._limit_failure_count >= _MAX_TOTAL_LIMIT_FAILURES or self._predicts_limit_failure()

    def _predicts_limit_failure(self) -> bool:
        """Return whether the latest calls ran out of time or memory, so that the next probably would too."""
        max_consecutive = _MAX_CONSECUTIVE_LIMIT_FAILURES if self._clean_call_count else _MAX_INITIAL_LIMIT_FAILURES
        return self._consecutive_limit_failures >= max_consecutive

    def _discard_process(self) -> None:
        if self._process:
            self._process.close()
        self._process = None
        self._answered_calls = []
        self._buffer.clear()

    def _wait_for_reply(self, process: SandboxProcess, parser: ReplyParser, timeout_seconds: float) -> ExecutionResult:
        """Return the result of the next request, from the buffer if its reply has already arrived."""
        result = parser.consume_frames(self._buffer)
        if result is None:
            result = self._poll_for_result(process, parser, timeout_seconds)
        return parser.complete_result(result)

    def _poll_for_result(self, process: SandboxProcess, parser: ReplyParser, timeout_seconds: float) -> ExecutionResult:
        """Feed `parser` from `process` until the reply is complete, the process exits, or it times out.

        `timeout_seconds` limits CPU time and sleep time separately. Waiting for a core counts towards neither, so the
        machine's load does not affect a verdict.
        """
        max_seconds = timeout_seconds * self.sandbox.time_scale
        cpu_deadline = process.get_cpu_seconds() + max_seconds
        sleep_seconds = 0.0
        next_sample_time = time.monotonic() + POLL_INTERVAL_SECONDS
        while True:
            data = process.receive(POLL_INTERVAL_SECONDS)
            if data:
                self._buffer += data
                if result := parser.consume_frames(self._buffer):
                    return result
            elif data is not None:
                return get_exit_result(process)

            # Sleep is sampled by the clock, not when `receive` times out, which a slow stream of bytes could prevent.
            if time.monotonic() >= next_sample_time:
                next_sample_time = time.monotonic() + POLL_INTERVAL_SECONDS
                if process.is_asleep():
                    sleep_seconds += POLL_INTERVAL_SECONDS
                if callback := self.on_slow_reply:
                    self.on_slow_reply = None
                    callback()
                    # During the callback, the process may have spent CPU time on later calls.
                    cpu_deadline = process.get_cpu_seconds() + max_seconds
            if sleep_seconds > max_seconds or process.get_cpu_seconds() > cpu_deadline:
                return build_timeout_result(self.sandbox, max_seconds, parser.interpreter_seconds)


def build_timeout_result(sandbox: Sandbox, max_seconds: float, interpreter_seconds: float) -> ExecutionResult:
    """Return the result of a call that exceeded `max_seconds`, of which `interpreter_seconds` were Python's steps."""
    is_in_compiled_code = sandbox.name == "wasm" and interpreter_seconds < max_seconds / 2
    return ExecutionResult("timeout", timed_out_in_compiled_code=is_in_compiled_code)


def get_exit_result(process: SandboxProcess) -> ExecutionResult:
    """Return the result of the call during which `process` exited, or raise if the call must be repeated."""
    exit_status = process.get_exit_status()
    if exit_status.is_killed_externally:
        raise KilledExternallyError
    if exit_status.needs_restart:
        raise RestartNeededError
    if exit_status.is_out_of_time:
        return ExecutionResult("timeout")
    return ExecutionResult("memory" if exit_status.is_out_of_memory else "crashed", message=exit_status.description)
