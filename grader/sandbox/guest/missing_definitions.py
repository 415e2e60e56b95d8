"""Tells a learner why a loaded solution lacks a required function, class or variable."""

from collections.abc import Container, Mapping
from typing import Any

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import is_main_block, list_stored_names
from grader.models.definitions import find_assignments
from grader.sandbox import frames
from grader.sandbox.guest.compilation import StatementCompiler
from grader.sandbox.guest.errors import UnusableSolutionError
from grader.utils.text import normalize_id

_MAX_LISTED_DEFINITIONS = 5


def explain_missing_name(
    name: str,
    namespace: Mapping[str, Any],
    compiler: StatementCompiler,
    variables: Container[str],
    skip_reasons: Mapping[str, str],
) -> BaseException:
    """`namespace` is that of `compiler`'s file 0. `skip_reasons` says why a name's statement was skipped."""
    if name not in namespace and any(name in find_bound_names(node) for node in compiler.nodes_after_checkpoint):
        message = f"`{name}` is defined only below its test. Move it above the test."
        is_variable = name in variables
        return UnusableSolutionError(frames.NO_VALUE if is_variable else frames.NO_FUNCTION, message)
    if name in variables:
        return _explain_missing_variable(name, namespace, compiler, skip_reasons)
    if name in namespace:
        message = f"`{name}` is not a function here: it is of type {type(namespace[name]).__name__}."
        return UnusableSolutionError(frames.NO_FUNCTION, message)
    for cell in reversed(compiler.invalid_cells.get(0, [])):
        if name in cell.source:
            return cell.error
    defined_names = [
        key for key, value in namespace.items() if getattr(value, "__module__", "") == namespace.get("__name__")
    ]
    for class_name in defined_names:
        if isinstance(namespace[class_name], type) and hasattr(namespace[class_name], name):
            message = f"`{name}` is inside the class `{class_name}`. Move it to the top level of the file."
            return UnusableSolutionError(frames.NO_FUNCTION, message)
    kind = "class" if name[0].isupper() else "function"
    message = f"The file has no {kind} named `{name}` at its top level."
    if defined_names:
        message += f" It defines {', '.join(f'`{key}`' for key in defined_names[:_MAX_LISTED_DEFINITIONS])}."
    return UnusableSolutionError(frames.NO_FUNCTION, message)


def _explain_missing_variable(
    name: str, namespace: Mapping[str, Any], compiler: StatementCompiler, skip_reasons: Mapping[str, str]
) -> BaseException:
    for cell in reversed(compiler.invalid_cells.get(0, [])):
        if name in find_assignments(cell.source):
            return cell.error
    nodes = [statement.node for statement in compiler.compile_file(0)]
    if name in skip_reasons:
        message = f"The line that assigns `{name}` was skipped. {skip_reasons[name]}"
    elif any(is_main_block(node) and name in list_stored_names(node) for node in nodes):
        message = f'`{name}` is assigned under `if __name__ == "__main__":`, which is not run. Move it out.'
    elif name in namespace:
        message = f"`{name}` is not answered yet: its value is still `...`."
    else:
        message = f"The file has no variable named `{name}` at its top level."
        if close_names := [key for key in namespace if normalize_id(key) == normalize_id(name)]:
            message += f" It has `{close_names[0]}`."
    return UnusableSolutionError(frames.NO_VALUE, message)
