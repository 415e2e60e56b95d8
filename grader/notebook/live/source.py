"""Reconstructs a notebook-like `Source` from live objects, for tracebacks, `forbid` and the repair search.

The source has the reachable definitions on their original lines of each cell, and nothing else from those cells.
Generated statements before and after them bind the other names that they use.
"""

import ast
import inspect
import linecache
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import get_first_line
from grader.models.source import Source
from grader.notebook.frontend import get_ipython_shell
from grader.notebook.live.libraries import find_exporting_module, get_definition_name
from grader.notebook.live.object_graph import LiveFunction, ObjectGraph, get_variable

_MAX_LITERAL_LENGTH = 50  # Of each container.
_MAX_LITERAL_DEPTH = 3


class LiveSource:
    def __init__(self, graph: ObjectGraph, forbidden_names: Sequence[str]) -> None:
        self.line_offsets: dict[str, int] = {}  # By `co_filename`: what to add to a line to get its line in `source`.
        self.file_indices: dict[str, int] = {}  # By `co_filename`, as in `frames.LoadRequest`.
        self.definition_lines: set[int] = set()  # The lines of `source` that the learner wrote.
        self._graph = graph
        self._forbidden_modules = [*(name, name.rpartition(".")[0]) for name in forbidden_names]
        self._cell_functions = self._select_cell_functions()
        definitions = [function.definition for function in self._cell_functions if function.definition]
        self._defined_names = {*find_bound_names(definition.node) for definition in definitions}

        imports_and_constants, aliases = self._generate_bindings()
        self._lines = imports_and_constants
        self._cell_starts: list[tuple[int, Any]] = [(1, None)] if self._lines else []
        filenames = dict.fromkeys(entry.function.__code__.co_filename for entry in reversed(self._cell_functions))
        for filename in sorted(filenames, key=lambda filename: _get_execution_count(filename) or 0):
            self._append_cell(filename)
        self.source = Source(
            "\n".join([*self._lines, *aliases, ""]),
            cell_starts=tuple(self._cell_starts),
            local_modules=tuple(self._read_local_modules()),
        )

    def find_enclosing_loop(self, line: int) -> int | None:
        """Return the first line of the innermost `while` loop around `line` of `source`, if there is one."""
        loop_lines = []
        for function, definition, _ in self._cell_functions:
            offset = self.line_offsets[function.__code__.co_filename]
            for node in ast.walk(definition.node) if definition else ():
                if isinstance(node, ast.While) and node.lineno <= line - offset <= (node.end_lineno or 0):
                    loop_lines.append(node.lineno + offset)
        return max(loop_lines, default=None)

    def _select_cell_functions(self) -> list[LiveFunction]:
        """Return the functions of the caller's and the solution's namespaces. The others are in local modules."""
        namespace_ids = {id(self._graph.caller_globals)}
        for value in self._graph.definitions.values():
            members = vars(value).values() if self._graph.is_learner_class(value) else [_unwrap(value)]
            namespace_ids.update(id(member.__globals__) for member in members if type(member) is FunctionType)
        return [entry for entry in self._graph.functions if id(entry.function.__globals__) in namespace_ids]

    def _append_cell(self, filename: str) -> None:
        offset = len(self._lines)
        cell_lines: dict[int, str] = {}
        definitions = [
            definition
            for function, definition, _ in self._cell_functions
            if definition and function.__code__.co_filename == filename
        ]
        # An enclosing definition is last, so that it determines the indentation.
        for node, file_lines, _ in sorted(definitions, key=lambda definition: -definition.node.col_offset):
            indentation = file_lines[node.lineno - 1][: node.col_offset]
            for line in range(get_first_line(node), (node.end_lineno or 0) + 1):
                cell_lines[line] = file_lines[line - 1].removeprefix(indentation)
        # A function without source needs its lines too, or its traceback would point into the next cell.
        last_lines = [
            line or 0
            for function, definition, _ in self._cell_functions
            if not definition and function.__code__.co_filename == filename
            for _, _, line in function.__code__.co_lines()
        ]
        self._lines += [cell_lines.get(line, "") for line in range(1, max([1, *cell_lines, *last_lines]) + 1)]
        self._cell_starts.append((offset + 1, _get_execution_count(filename)))
        self.definition_lines.update(line + offset for line in cell_lines)
        self.line_offsets[filename] = offset
        self.file_indices[filename] = 0

    def _read_local_modules(self) -> Iterator[Source]:
        namespaces = [entry.function.__globals__ for entry in self._graph.functions]
        namespaces += map(vars, self._graph.learner_modules)
        module_count = 0
        for namespace in namespaces:
            filename = namespace.get("__file__")
            if isinstance(filename, str) and filename not in self.file_indices:
                module_count += 1
                self.file_indices[filename] = module_count
                path = namespace["__name__"].replace(".", "/") + ("/__init__.py" if "__path__" in namespace else ".py")
                yield Source("".join(linecache.getlines(filename)), path=path)

    def _generate_bindings(self) -> tuple[list[str], list[str]]:
        """Return the statements that must precede the definitions, and those that refer to them."""
        values: dict[str, object] = {}
        for function, definition, _ in self._cell_functions:
            namespace = function.__globals__
            used_names = definition.used_names if definition else frozenset()
            values |= {name: get_variable(namespace, name) for name in sorted(used_names) if name in namespace}
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                with suppress(ValueError):  # The cell is empty.
                    values[name] = cell.cell_contents
        imports_and_constants, aliases = [], []
        for name, value in (values | self._graph.definitions).items():
            if name in self._defined_names or name.startswith("__"):
                continue
            if statement := self._format_import(name, value) or _format_constant(name, value):
                imports_and_constants.append(statement)
            else:
                aliases.append(self._format_alias(name, value))
        return imports_and_constants, aliases

    def _format_import(self, name: str, value: object) -> str:
        if isinstance(value, ModuleType):
            return f"import {value.__name__} as {name}"
        original_name = get_definition_name(value)
        if original_name in self._defined_names and self._is_learner_definition(value):
            return ""
        module = find_exporting_module(value, self._forbidden_modules)
        return f"from {module} import {original_name} as {name}" if module else ""

    def _is_learner_definition(self, value: object) -> bool:
        function = _unwrap(value)
        return self._graph.is_learner_class(value) or any(function is entry.function for entry in self._cell_functions)

    def _format_alias(self, name: str, value: object) -> str:
        """Bind `name` to the definition that `value` is. Otherwise bind it to those that it holds, for `forbid`."""
        if (original_name := get_definition_name(value)) in self._defined_names:
            return f"{name} = {original_name}"
        held_names = self._defined_names.intersection(map(get_definition_name, self._graph.list_referents(value)))
        return f"{name} = [{', '.join(sorted(held_names))}]"


def _format_constant(name: str, value: object) -> str:
    """Return an assignment of `value` to `name` if it is a short literal, and otherwise an empty string."""
    return f"{name} = {value!r}" if _is_short_literal(value, _MAX_LITERAL_DEPTH) else ""


def _is_short_literal(value: Any, max_depth: int) -> bool:
    if type(value) in (list, tuple, set, dict):
        if not max_depth or len(value) > _MAX_LITERAL_LENGTH:
            return False
        elements = [*value, *value.values()] if type(value) is dict else value
        return all(_is_short_literal(element, max_depth - 1) for element in elements)
    if type(value) is int:
        return value.bit_length() < 1000  # `repr` refuses a very long one.
    return value is None or type(value) in (float, bool) or (type(value) in (str, bytes) and len(value) < 1000)


def _unwrap(value: Any) -> object:
    """Return the function that the decorators of `value` wrap."""
    return inspect.unwrap(value) if get_definition_name(value) else value


def _get_execution_count(filename: str) -> int | None:
    """Return the number that IPython displays beside the cell that was compiled as `filename`."""
    shell = get_ipython_shell()
    label = shell.compile.format_code_name(filename) if shell else None
    return int(label[1].removeprefix("In[").removesuffix("]")) if label else None
