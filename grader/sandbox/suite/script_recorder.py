"""Records a test's requests to the reference as scripts, which the repair search can run without pytest.

A script repeats the calls and shows their results. It has none of the test's code, and none of its expected values.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from grader.sandbox.frames import SHOW
from grader.sandbox.guest.imports import SOLUTION_MODULE_NAME
from grader.sandbox.suite.bridge import proxies
from grader.sandbox.suite.bridge.operations import Keywords
from grader.sandbox.suite.bridge.value_types import is_builtin_exception
from grader.sandbox.suite.literals import InexpressibleValueError, LiteralFormatter, get_variable_name, is_handle
from grader.sandbox.suite.requests import RunTestsRequest

_MAX_STEPS_PER_TEST = 200
_CALL_SUFFIX = "(*arguments, **keywords)"
# The capture points of a script.
_RESULT, _EXCEPTION = range(2)


class PendingRequest(NamedTuple):
    """A request that has been formatted and is about to be sent."""

    operation: str
    setup: list[str]  # The statements that must precede `expression`.
    expression: str
    inputs: list[str]  # The variables of the handles that it uses. The first is its target.


class _Step(NamedTuple):
    lines: list[str]
    inputs: list[str]
    output: str = ""  # The variable of the handle that `lines` assign.
    shown_expression: str = ""  # To be shown after `lines`.
    returns_none: bool = False


class ScriptRecorder:
    """It keeps no reference to a value or a proxy, since that would change the messages that release them."""

    def __init__(self, request: RunTestsRequest) -> None:
        self._request = request
        self._definitions: dict[str, _Step] = {}  # The step that first assigned each variable, in any test.
        self._global_variables: set[str] = set()  # The solution's module, and what is reached by attribute from it.
        self._steps: list[_Step] = []
        self._is_truncated = False

    def start_test(self) -> None:
        self._steps, self._is_truncated = [], False

    def format_request(self, operation: str, *arguments: Any) -> PendingRequest | None:
        """Returns None for a request that is left out. One whose arguments are inexpressible ends the test's steps."""
        if operation == "import":
            name = SOLUTION_MODULE_NAME if arguments[0] == self._request.module else arguments[0]
            return PendingRequest(operation, [], f"__import__({name!r}, fromlist=('__name__',))", [])
        if not is_handle(arguments[0]) or get_variable_name(arguments[0]) not in self._definitions:
            return None
        is_global_lookup = operation == "get" and get_variable_name(arguments[0]) in self._global_variables
        if not (is_global_lookup or self._is_recording()):
            return None
        formatter = LiteralFormatter()
        self._is_truncated, was_truncated = True, self._is_truncated  # It stays set if formatting raises.
        setup, expression = _format_operation(formatter, operation, *arguments)
        if not self._definitions.keys() >= set(formatter.variable_names):
            raise InexpressibleValueError("a handle that no recorded request returned")
        self._is_truncated = was_truncated
        imports = [f"import {name}" for name in dict.fromkeys(formatter.package_names)]
        return PendingRequest(operation, imports + setup, expression, formatter.variable_names) if expression else None

    def record_result(self, request: PendingRequest, result: Any) -> None:
        output = get_variable_name(result) if is_handle(result) else ""
        lines = [*request.setup, f"{output or 'result'} = {request.expression}"]
        if result is None and request.expression.endswith(_CALL_SUFFIX):  # It may have modified its arguments.
            lines.append(f"{SHOW}({_RESULT}, [item for item in arguments if hasattr(item, '__setitem__')])")
        step = _Step(lines, request.inputs, output, _format_shown_expression(result, output), result is None)
        if output:
            self._definitions.setdefault(output, step)
        if output and request.operation in ("import", "get") and self._global_variables.issuperset(request.inputs):
            self._global_variables.add(output)
        elif self._is_recording():
            self._steps.append(step)

    def record_exception(self, request: PendingRequest, error: BaseException) -> None:
        """Shows the exception's class and message only if the tests name them, as a solution's may differ."""
        if request.operation in ("import", "get") or not self._is_recording():
            return
        builtin_class = next(filter(is_builtin_exception, type(error).__mro__))
        details = ["type(error).__name__"] if type(error).__name__ in self._request.defines else []
        arguments = vars(BaseException)["args"].__get__(error)
        if arguments and type(arguments[0]) is str and self._is_quoted_by_tests(arguments[0]):
            details.append("error.args[:1]")
        lines = [
            *request.setup,
            "try:",
            f"    {request.expression}",
            f"except {builtin_class.__name__} as error:",
            f"    {SHOW}({_EXCEPTION}, [{', '.join([repr(builtin_class.__name__), *details])}])",
        ]
        self._steps.append(_Step(lines, request.inputs))

    def build_scripts(self) -> list[str]:
        """Returns a script for each independent run of the current test's steps that shows anything."""
        scripts = ("\n".join(self._iter_script_lines(steps)) for steps in self._split_steps())
        return list(dict.fromkeys(script for script in scripts if SHOW in script))

    def _is_recording(self) -> bool:
        return not self._is_truncated and len(self._steps) < _MAX_STEPS_PER_TEST

    def _is_quoted_by_tests(self, text: str) -> bool:
        return any(text.encode(errors="replace") in self._request.files[path] for path in self._request.targets)

    def _split_steps(self) -> list[list[_Step]]:
        """Splits wherever no later step uses an earlier handle, unless a step may only change global state."""
        groups: list[list[_Step]] = []
        live_variables: set[str] = set()
        changes_globals = any(step.returns_none and step.inputs[0] in self._global_variables for step in self._steps)
        for step in reversed(self._steps):
            if not (groups and (live_variables or changes_globals)):
                groups.append([])
            groups[-1].insert(0, step)
            live_variables = (live_variables - {step.output}) | (set(step.inputs) - self._global_variables)
        return groups[::-1]

    def _iter_script_lines(self, steps: Sequence[_Step]) -> Iterator[str]:
        assigned_variables: set[str] = set()

        def iter_step_lines(step: _Step) -> Iterator[str]:
            for variable in step.inputs:
                if variable not in assigned_variables:
                    yield from iter_step_lines(self._definitions[variable])
            assigned_variables.add(step.output)
            yield from step.lines

        for step in steps:
            yield from iter_step_lines(step)
            # A test rarely looks at the None of an earlier call, and a solution may return something else there.
            if step.shown_expression and (step is steps[-1] or not step.returns_none):
                yield f"{SHOW}({_RESULT}, {step.shown_expression})"


def _format_operation(formatter: LiteralFormatter, operation: str, target: Any, *parts: Any) -> tuple[list[str], str]:
    """Returns the setup and the expression for one of `bridge.operations`. The latter is empty if it is left out."""
    variable = formatter.format_value(target)
    match operation, parts:
        case ("call", (arguments, keywords)) | ("call_special", ("__call__", None, arguments, keywords)):
            return _format_call(formatter, variable, arguments, keywords)
        case "call_special", ("__hash__", *_):
            return [], ""
        case "call_special", (name, None, arguments, ()):
            return [], f"type({variable}).{name}({variable}, *{formatter.format_value(list(arguments))})"
        case "get" | "set" | "delete", _:
            return [], f"{operation[:3]}attr({variable}, *{formatter.format_value(list(parts))})"
        case "copy" | "deepcopy", _:
            return ["import copy"], f"copy.{operation}({variable})"
    return [], ""


def _format_call(
    formatter: LiteralFormatter, function: str, arguments: tuple[Any, ...], keywords: Keywords
) -> tuple[list[str], str]:
    values = map(formatter.format_value, (list(arguments), dict(keywords)))
    setup = [f"arguments, keywords = {', '.join(values)}"]
    return setup, function + _CALL_SUFFIX


def _format_shown_expression(result: Any, variable: str) -> str:
    """Returns the expression for the data in `result`, which is assigned to `variable` if it is a handle."""
    if not variable:
        return "result"
    if proxies.is_mirror(result):
        return ""
    if proxies.get_mirror_info(type(result)).data_base:
        return variable
    return f"{variable}.name" if type(type(result)) is proxies.EnumMirror else ""
