"""Suggests a `script` for a case in which the reference prints or raises, and so returns no value to compare."""

import ast
import builtins
import textwrap

from grader.models.answer_key import ArgumentType, PackedArgs
from grader.problems.loader import LoadedProblem
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.frames import SCRIPT_FILE

_CAPTURE_OUTPUT_TEMPLATE = """\
import contextlib, io
with contextlib.redirect_stdout(io.StringIO()) as output:
{statements}
output.getvalue()"""
_CATCH_EXCEPTION_TEMPLATE = """\
try:
{statements}
    print("no exception")
except {clause}:
    print({name})"""


def format_default_call(problem: LoadedProblem, args: PackedArgs) -> str:
    """Returns script source for the default call on `args`. It converts them explicitly, as a script must."""
    arguments = (_format_argument_conversion(name, problem.argument_types.get(name)) for name in args)
    call = f"{problem.defines[0]}({', '.join(arguments)})"
    return f"import torch\n{call}" if "torch.tensor(" in call else call


def suggest_output_capture_script(statements: str, target: str) -> str:
    """Returns advice with a script that records what `statements` print. `target` is "the case" or "the problem"."""
    script = _CAPTURE_OUTPUT_TEMPLATE.format(statements=textwrap.indent(statements, "    "))
    return f"To compare what it prints, give {target} this script:\n{_format_script_yaml(script)}"


def suggest_exception_script(execution: ExecutionResult, statements: str, *, is_script: bool) -> str:
    """Returns advice with a script that records the exception in `execution`, which is the result of `statements`.

    It returns "" unless the reference raised an exception that may be intentional.
    """
    is_in_reference = bool(execution.frames) and execution.frames[-1].file_index != SCRIPT_FILE
    if execution.status != "raised" or not is_in_reference:
        return ""
    if execution.exception in ("NameError", "ModuleNotFoundError"):
        return ""
    if is_script:
        statements = _truncate_after_statement(statements, execution.frames[0].line)
    earlier_statements, failing_statement = _split_last_statement(statements)
    is_builtin = hasattr(builtins, execution.exception)
    try_statement = _CATCH_EXCEPTION_TEMPLATE.format(
        statements=textwrap.indent(failing_statement, "    "),
        clause=execution.exception if is_builtin else "Exception as error",
        name=f'"{execution.exception}"' if is_builtin else "type(error).__name__",
    )
    script_yaml = _format_script_yaml(earlier_statements + try_statement)
    return f" If it is meant to raise, give the case this script:\n{script_yaml}"


def _format_argument_conversion(name: str, argument_type: ArgumentType) -> str:
    """Returns an expression that converts the variable `name` to `argument_type`."""
    match argument_type:
        case ["ndarray", dtype]:
            return f"np.array({name}, dtype=np.{dtype})" if dtype else f"np.array({name})"
        case ["tensor", dtype]:
            return f"torch.tensor({name}, dtype=torch.{dtype})" if dtype else f"torch.tensor({name})"
        case ["record", *_]:
            return f"tuple({name})"
        case ["tuple" | "set" | "frozenset" as container, _]:
            return f"{container}({name})"
    return name


def _truncate_after_statement(source: str, line: int) -> str:
    """Returns `source` up to the end of the top-level statement that contains `line`."""
    end_line = next(node.end_lineno for node in ast.parse(source).body if (node.end_lineno or 0) >= line)
    return "\n".join(source.split("\n")[:end_line])


def _split_last_statement(source: str) -> tuple[str, str]:
    """Returns the lines before the last top-level statement of `source`, and that statement."""
    lines = source.split("\n")
    start_index = ast.parse(source).body[-1].lineno - 1
    return "".join(f"{line}\n" for line in lines[:start_index]), "\n".join(lines[start_index:])


def _format_script_yaml(script: str) -> str:
    return f"  script: |\n{textwrap.indent(script, '    ')}"
