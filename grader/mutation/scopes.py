"""Finds the variables that an edit may use at a location, and infers which of them are sequences or indices."""

import ast
import builtins
from itertools import pairwise
lazy from difflib import get_close_matches

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import COMPREHENSION_NODES, LOOP_NODES, get_called_name, get_identifier
from grader.mutation.parsed_source import ParsedSource

_MAX_VISIBLE_VARIABLES = 24
_SEQUENCE_CONSUMERS = {"len", "sum", "enumerate", "zip", "sorted", "reversed", "list", "tuple", "set", "array", "mean"}
_SEQUENCE_PRODUCERS = {"list", "tuple", "set", "dict", "sorted", "array", "zeros", "zeros_like", "copy"}


class VariableScopes:
    """The variables of `source`. A variable is a name, or an attribute of `self`."""

    def __init__(self, source: ParsedSource, global_names: set[str]) -> None:
        self.global_names = global_names
        self.uses_torch = not global_names.isdisjoint(("torch", "nn", "F"))
        self.sequence_names: set[str] = set()
        self.index_names: set[str] = set()
        self.read_names: set[str] = set()
        self.parameter_names = {node.arg for node in source.parents if isinstance(node, ast.arg)}
        self.unbound_uses: dict[str, list[ast.Name]] = {}  # The uses of each undefined name, in source order.
        # The uses, in source order, of each builtin that is used as a sequence, as `list` is in `list[0]`.
        self.misused_builtins: dict[str, list[ast.Name]] = {}
        # The occurrences, other than calls, of each variable that hides a builtin which the code also calls.
        self.shadowing_occurrences: dict[str, list[ast.Name | ast.arg]] = {}
        self._source = source
        self._first_binding_lines: dict[ast.AST, dict[str, int]] = {}  # By scope, then by variable.
        self._defined_names = global_names | set(vars(builtins))
        for node in ast.walk(source.module):
            if isinstance(node, ast.arg):
                self._record_binding(node, node.arg, 0)
            elif name := get_variable_name(node):
                self._record_occurrence(node, name)
            elif isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
                self._defined_names.update(find_bound_names(node))
            elif isinstance(node, ast.TypeVar | ast.TypeVarTuple | ast.ParamSpec):
                self._defined_names.add(node.name)
        for name_node in sorted((node for node in source.parents if isinstance(node, ast.Name)), key=source.get_span):
            if self.is_unbound(name_node):
                self.unbound_uses.setdefault(name_node.id, []).append(name_node)
        self._record_builtin_conflicts()

    def _record_builtin_conflicts(self) -> None:
        parents = self._source.parents
        called_names = {get_identifier(node.func) for node in parents if isinstance(node, ast.Call)}
        variables = {*first_lines for first_lines in self._first_binding_lines.values()}
        for node in sorted(
            (node for node in parents if isinstance(node, ast.Name | ast.arg)), key=self._source.get_span
        ):
            name = node.id if isinstance(node, ast.Name) else node.arg
            if name not in vars(builtins) or node is getattr(parents[node], "func", None):
                continue
            if name in variables:
                if name in called_names:
                    self.shadowing_occurrences.setdefault(name, []).append(node)
            elif isinstance(node, ast.Name) and _is_used_as_sequence(node, parents[node]):
                ancestors = self._source.iter_ancestors(node)
                if not any(child is _get_annotation(parents.get(child)) for child in (node, *ancestors)):
                    self.misused_builtins.setdefault(name, []).append(node)

    def _record_binding(self, node: ast.AST, name: str, line: int) -> None:
        scope_types = ast.ClassDef if "." in name else (ast.FunctionDef, ast.Lambda, *COMPREHENSION_NODES)
        scopes = (ancestor for ancestor in self._source.iter_ancestors(node) if isinstance(ancestor, scope_types))
        scope = next(scopes, self._source.module)
        if not isinstance(scope, ast.FunctionDef):
            line = 0  # Only in a function does the order of lines decide whether a variable has a value.
        first_lines = self._first_binding_lines.setdefault(scope, {})
        first_lines[name] = min(line, first_lines.get(name, line))

    def _record_occurrence(self, node: ast.AST, name: str) -> None:
        if isinstance(getattr(node, "ctx", None), ast.Store):
            self._record_binding(node, name, getattr(node, "lineno", 0))
        else:
            self.read_names.add(name)
        parent = self._source.parents[node]
        if _is_used_as_sequence(node, parent):
            self.sequence_names.add(name)
        elif self.is_used_as_index(node) or get_called_name(getattr(parent, "iter", None)) == "range":
            self.index_names.add(name)

    def is_used_as_index(self, node: ast.AST) -> bool:
        """Whether `node` is part of a subscript, a slice bound or an argument of `range`, `arange` or `pop`."""
        parent = self._source.parents[node]
        if isinstance(parent, ast.BinOp | ast.Tuple):
            return self.is_used_as_index(parent)
        if isinstance(parent, ast.Call):
            return get_called_name(parent) in ("range", "arange", "pop") and node is not parent.func
        return isinstance(parent, ast.Slice) or node is getattr(parent, "slice", None)

    def list_visible_variables(self, node: ast.AST, line: int = 0) -> list[str]:
        """Returns the variables that may have a value at `node`, or after `line` of its function, innermost first."""
        ancestors = list(self._source.iter_ancestors(node))
        last_line = line or getattr(node, "lineno", 0) - 1
        # A later line of a loop binds a variable too late for the first iteration, unless that may skip `node`.
        is_conditional = False
        for child, ancestor in pairwise([node, *ancestors]):
            if isinstance(ancestor, LOOP_NODES) and is_conditional:
                last_line = max(last_line, ancestor.end_lineno or 0)
            if isinstance(ancestor, ast.If | ast.IfExp | ast.BoolOp):
                is_conditional |= child is not getattr(ancestor, "test", None)
        names = (
            name
            for scope in ancestors
            for name, first_line in self._first_binding_lines.get(scope, {}).items()
            if first_line <= last_line and name not in ("self", "_")
        )
        return list(dict.fromkeys(names))[:_MAX_VISIBLE_VARIABLES]

    def is_unbound(self, node: ast.Name) -> bool:
        """Whether no enclosing scope defines the name `node`."""
        return node.id not in self._defined_names and not any(
            node.id in self._first_binding_lines.get(scope, ()) for scope in self._source.iter_ancestors(node)
        )

    def find_similar_names(self, node: ast.Name) -> list[str]:
        """Returns up to three variables, globals, builtins or definitions of which `node` may be a misspelling."""
        return get_close_matches(
            node.id, sorted({*self._defined_names, *self.list_visible_variables(node)} - {node.id})
        )

    def get_substitution_cost(self, name: str, other_name: str) -> int:
        """Returns the extra cost of replacing `name` with `other_name`. It is 0 if they hold the same kind of value."""
        if (name in self.sequence_names) != (other_name in self.sequence_names):
            return 2
        return int((name in self.index_names) != (other_name in self.index_names))


def get_variable_name(node: ast.AST) -> str:
    """Returns `x` or `self.x` if `node` is that expression, and otherwise an empty string."""
    if isinstance(node, ast.Attribute) and get_identifier(node.value) == "self":
        return f"self.{node.attr}"
    return get_identifier(node)


def _get_annotation(node: ast.AST | None) -> ast.AST | None:
    return getattr(node, "annotation", None) or getattr(node, "returns", None)


def _is_used_as_sequence(node: ast.AST, parent: ast.AST) -> bool:
    if isinstance(parent, ast.Subscript | ast.Attribute):
        return node is parent.value
    if isinstance(parent, ast.Assign):
        return node is not parent.value and _produces_sequence(parent.value)
    return node is getattr(parent, "iter", None) or get_called_name(parent) in _SEQUENCE_CONSUMERS


def _produces_sequence(value: ast.expr) -> bool:
    if isinstance(value, ast.BinOp):
        return _produces_sequence(value.left)
    return isinstance(value, ast.List | ast.ListComp | ast.Dict) or get_called_name(value) in _SEQUENCE_PRODUCERS
