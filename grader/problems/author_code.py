"""Runs an author's code in the same sandbox as a learner's, so that an untrusted bank is safe to use."""

import ast
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import PurePosixPath

from grader.analysis.nodes import DECLARATION_NODES
from grader.analysis.reachability import find_reachable_statements
from grader.judge.checker import CheckerRunner
from grader.models.source import Source
from grader.problems.loader import LoadedProblem
from grader.problems.scripts import ParsedScript
from grader.problems.yaml_document import KeyPath
from grader.sandbox.execution_result import ExecutionResult, StatementSkip
from grader.sandbox.frames import SCRIPT_FILE
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.session import SandboxSession
lazy from grader.sandbox.wasm.limitations import FLOAT_ERRORS_CAUSE, handles_float_errors

MAX_RESULT_BYTES = 32 * 2**20


class AuthorCodeRunner(ExitStack):
    """Runs a problem's reference, generators and mistakes in one process, since a wasm process is slow to start."""

    def __init__(self, problem: LoadedProblem, sandbox: Sandbox) -> None:
        super().__init__()
        self.problem = problem
        self.sandbox = sandbox
        program = Program(
            source=Source(""),
            defines=(),
            imports=tuple(dict.fromkeys([*problem.spec.imports, "numpy"])),
            cpu_seconds=problem.spec.limits.cpu_seconds,
            memory_mb=problem.spec.limits.memory_mb,
            max_result_bytes=MAX_RESULT_BYTES,
            support_files=tuple(problem.support_files.items()),
        )
        self._session = self.enter_context(SandboxSession(sandbox, program))
        self.checker = self.enter_context(CheckerRunner(sandbox, program))

    def run_source(
        self,
        source: str,
        requests: Sequence[bytes],
        key_path: KeyPath,
        *,
        defines: tuple[str, ...] = (),
        require_all_statements: bool = False,
    ) -> list[ExecutionResult]:
        """Loads `source` and returns the result of each of `requests`. `defines` defaults to the problem's.

        Raises ProblemError at `key_path` if `source` does not load, or if loading skips a top-level statement that
        can affect the result. With `require_all_statements`, any skipped statement is an error.
        """
        if self.sandbox.name == "wasm" and handles_float_errors(source):  # The expected values could be incorrect.
            raise self.problem.create_error(key_path, f"This code needs the Linux sandbox. {FLOAT_ERRORS_CAUSE}")
        variables = () if defines else tuple(self.problem.variables)
        defines = defines or tuple(self.problem.defines)
        self._session.replace_code(Source(source), defines, variables)
        executions = self._session.run_calls(requests)
        load_result = self._session.load_program()
        self.require_returned(load_result, source, key_path, "this code")
        skips: Sequence[StatementSkip] = load_result.skipped_statements
        if not require_all_statements:
            skips = _select_skips_affecting_result(source, defines, variables, skips)
        if skips:
            message = f"`{Source(source).get_line_text(skips[0].line)}` does not run. {skips[0].reason}"
            raise self.problem.create_error(key_path, message)
        return executions

    def validate_support_modules(self) -> None:
        """Imports each module in `files`, since a learner may import one that the reference does not."""
        for index, entry in enumerate(self.problem.spec.files):
            path = PurePosixPath(entry)
            if path.suffix == ".py" and path.stem.isidentifier():
                source = f"import {path.stem}\ndef _f(): pass"
                self.run_source(source, [], ("files", index), defines=("_f",), require_all_statements=True)

    def require_returned(
        self,
        execution: ExecutionResult,
        source: str,
        key_path: KeyPath,
        subject: str,
        script: ParsedScript | None = None,
        advice: str = "",
    ) -> None:
        """Raises ProblemError at `key_path` unless `execution`, which ran `source` and `script`, returned a value.

        The message starts with `subject`, such as "the reference", and ends with `advice`.
        """
        if execution.status == "returned":
            return
        if execution.frames and execution.frames[-1].file_index == SCRIPT_FILE:
            subject = "the script"
        failure = _describe_failure(execution)
        message = f"{subject} {failure.rstrip('.')}{_format_failing_line(execution, source, script)}"
        if execution.exception == "NameError" and "was skipped" not in failure:
            skips = self._session.load_program().skipped_statements
            if skips:
                skipped_line = Source(source).get_line_text(skips[0].line)
                message += f". Before that, `{skipped_line}` did not run: {skips[0].reason.rstrip('.')}"
        raise self.problem.create_error(key_path, f"{message}.{advice}")


def _describe_failure(execution: ExecutionResult) -> str:
    """Returns a verb phrase, such as "ran out of memory"."""
    match execution.status:
        case "raised":
            return f"raised {execution.exception}: {execution.message}"
        case "crashed":
            return execution.message
        case "memory":
            return "ran out of memory"
    return "ran out of time"


def _format_failing_line(execution: ExecutionResult, source: str, script: ParsedScript | None) -> str:
    """Returns a clause that quotes the innermost frame in `source` or `script`, or "" if there is none."""
    sources_by_file_index = {0: source, SCRIPT_FILE: script.text if script else ""}
    for frame in reversed(execution.frames):
        if frame_source := sources_by_file_index.get(frame.file_index):
            return f", at `{Source(frame_source).get_line_text(frame.line)}`"
    return ""


def _select_skips_affecting_result(
    source: str, defines: tuple[str, ...], variables: tuple[str, ...], skips: Sequence[StatementSkip]
) -> list[StatementSkip]:
    """Returns the `skips` that could silently change a result. A skipped import or definition raises when used."""
    if any(skip.reason.startswith("ModuleNotFoundError") for skip in skips):
        skips = [skip for skip in skips if not skip.reason.startswith("NameError")]
    if not skips:
        return []
    reachable = find_reachable_statements(ast.parse(source), defines, has_variables=bool(variables))
    lines = {node.lineno for node in reachable if not isinstance(node, DECLARATION_NODES)}
    return [skip for skip in skips if skip.line in lines]
