"""Runs a learner's own script against their solution, or the solution as `__main__`. Nothing is graded."""

import ast
import sys
import textwrap
from types import ModuleType
from typing import NoReturn

from grader.analysis.nodes import is_docstring_or_ellipsis
from grader.grading.problem_grader import ProblemGrader
from grader.judge.failure_messages import explain_failure
from grader.models.answer_key import Script
from grader.models.source import Source
from grader.reports.blocks import Block, make_text_block
from grader.reports.detail import build_traceback_blocks
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult, ReplyParser
from grader.sandbox.guest.errors import encode_error
from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.session import SandboxSession
from grader.site.browser.in_process import InProcessSandbox
from grader.site.browser.listeners import OutputListener
from grader.site.browser.messages import PostMessage, build_call_started_message
from grader.utils.text import escape_to_one_line, escape_unprintable, truncate_text

_MAX_OUTPUT_BYTES = 20_000
_MAX_VALUE_COUNT = 200
_MAX_VALUE_LENGTH = 2000
_MAX_LABEL_LENGTH = 80
_PLACEHOLDER_SOURCE = Source("def nothing(): ...")  # Loading it sets up the imports and the problem's support files.


def has_demo_code(source: Source) -> bool:
    """Returns whether `source` has a `__main__` guard or ends in a bare expression. Grading shows neither's output."""
    try:
        statements = ast.parse(source.text).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    if any(isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test) for node in statements):
        return True
    if not statements:
        return False
    last_statement = statements[-1]
    return (
        isinstance(last_statement, ast.Expr)
        and not is_docstring_or_ellipsis(last_statement)
        and not ast.unparse(last_statement).startswith("print(")
    )


def run_custom_input(
    problem_grader: ProblemGrader, source: Source, script: str, post_message: PostMessage
) -> list[Block]:
    """Runs `script` and returns the blocks that explain its error, if any. Output and values go to `post_message`.

    `script` sees the globals of `source` as grading loads them. If `script` is empty, `source` runs as `__main__`.
    """
    answer_key = problem_grader.answer_key
    if script:
        program = problem_grader.build_program(source)
        description = "on your input"
    else:
        program = problem_grader.build_program(_PLACEHOLDER_SOURCE)._replace(defines=("nothing",))
        description = "while it ran as a program"
    sandbox = InProcessSandbox(OutputListener(post_message))
    post_message(build_call_started_message(answer_key, description, program.cpu_seconds))
    with SandboxSession(sandbox, program._replace(forbid=())) as session:
        load_result = session.load_program()
        if load_result.status == "returned":
            encoded_error = sandbox.latest_process.run_in_solution_context(
                lambda runner: _InteractiveRunner(runner, post_message).run_script_or_main(source, script)
            )
            failure = _parse_encoded_error(encoded_error)
        else:
            failure = load_result
    post_message({"kind": "call_finished"})
    if failure is None:
        return []
    executed_script = Script(text=script, code=script, sites=[], ends=[], in_place=False)
    detail = explain_failure(failure, answer_key, source, script=executed_script)
    return [*build_traceback_blocks(detail), make_text_block(detail["message"], "error")]


class _InteractiveRunner:
    """Executes code as the REPL does, and posts the value of each expression statement."""

    def __init__(self, runner: GuestRunner, post_message: PostMessage) -> None:
        self._runner = runner
        self._post_message = post_message
        self._value_count = 0

    def run_script_or_main(self, source: Source, script: str) -> bytes:
        """Runs `script`, or `source` as `__main__` if it is empty. Returns the body of an ERROR frame, or b""."""
        self._runner.console.sink.remaining_bytes = _MAX_OUTPUT_BYTES
        builtins = self._runner.builtins | {"input": _reject_input_call}
        try:
            if script:
                namespace = {"np": sys.modules["numpy"], **vars(self._runner.loader.solution), "__builtins__": builtins}
                self._execute_interactively(textwrap.dedent(script), "<script>", namespace)
            else:
                self._run_as_main(source, builtins)
        except SystemExit:
            return b""
        except BaseException as error:
            return encode_error(error, self._runner.file_indices, self._runner.undefined_name_reasons)
        return b""

    def _run_as_main(self, source: Source, builtins: dict[str, object]) -> None:
        main_module = ModuleType("__main__")
        vars(main_module).update(__builtins__=builtins, __file__="solution.py")
        original_main = sys.modules["__main__"]
        sys.modules["__main__"] = main_module  # unittest and doctest look for their tests here.
        try:
            self._execute_interactively(source.text, "<solution>", vars(main_module))
        finally:
            sys.modules["__main__"] = original_main

    def _execute_interactively(self, code: str, filename: str, namespace: dict[str, object]) -> None:
        """Executes `code` in `namespace`. If it has several statements, each value is labelled with its source line."""
        statements = ast.parse(code, filename).body
        if filename != "<script>":
            statements = [node for node in statements if not is_docstring_or_ellipsis(node)]
        source = Source(code)

        def display_value(value: object) -> None:
            if value is None or self._value_count > _MAX_VALUE_COUNT:
                return
            self._value_count += 1
            label = ""
            if len(statements) != 1:
                line_text = source.get_line_text(sys._getframe(1).f_lineno)
                label = truncate_text(escape_to_one_line(line_text), _MAX_LABEL_LENGTH)
            text = "[more values cut]" if self._value_count > _MAX_VALUE_COUNT else repr(value)
            text = escape_unprintable(truncate_text(text, _MAX_VALUE_LENGTH))
            self._post_message({"kind": "value", "label": label, "text": text})

        sys.displayhook = display_value  # `restore_modules_on_exit` undoes this.
        exec(compile(ast.Interactive(statements), filename, "single", dont_inherit=True), namespace)


def _parse_encoded_error(encoded_error: bytes) -> ExecutionResult | None:
    """Returns the result that an ERROR frame with the body `encoded_error` stands for, or None if that is empty."""
    if not encoded_error:
        return None
    return ReplyParser(0).consume_frames(bytearray(frames.pack_frame(frames.ERROR, encoded_error)))


def _reject_input_call(prompt: object = "") -> NoReturn:
    raise EOFError("input() has no one to ask here. Write the value in its place.")
