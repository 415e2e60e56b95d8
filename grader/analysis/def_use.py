"""Def-use analysis: the global names that a top-level statement binds, reads and may mutate."""

import ast
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from grader.analysis.nodes import (
    COMPREHENSION_NODES,
    DEFINITION_NODES,
    FUNCTION_NODES,
    SCOPE_NODES,
    DottedName,
    get_called_name,
    get_identifier,
    is_call_to,
    is_main_block,
    split_attribute_chain,
)

# The names that are bound in a scope. The value is the dotted name of what an import binds, and otherwise None.
_Bindings = dict[str, DottedName | None]


class NameUse(NamedTuple):
    parts: DottedName  # Such as ("np", "linalg", "solve"). It starts with "" for an attribute of a local or a value.
    line: int
    is_imported: bool  # The first part is the name of a module, and not of a variable.
    is_called: bool
    is_in_function: bool = True


class DefUse:
    """The def-use sets of one top-level `statement`."""

    def __init__(self, statement: ast.stmt) -> None:
        self.statement = statement
        self.uses: list[NameUse] = []
        self.annotation_uses: list[NameUse] = []  # Evaluated only if something, such as `dataclass`, reads them.
        self.star_imports: list[DottedName] = []
        self.bindings = _find_bindings([statement])  # An alias of a global name has a target that starts with "".
        self.mutated_names: set[str] = set()  # Names whose attribute or item the statement sets.
        self.call_operands: set[str] = set()  # Names whose method it calls, or that it passes to a call.
        self.deferred_effects: set[str] = set()  # Names that its functions may mutate or rebind when they are called.
        self.defined_attributes: set[str] = set()  # The methods and attributes that it defines.
        self._is_in_function = False
        self._visit(statement, {})
        if isinstance(statement, ast.Assign) and len(self.bindings) == 1:
            self._record_alias(statement)

    def _record_alias(self, assignment: ast.Assign) -> None:
        """Records the target of an `assignment` such as `la = np.linalg`."""
        base, attributes = split_attribute_chain(assignment.value)
        target = assignment.targets[0]
        if isinstance(base, ast.Name) and isinstance(target, ast.Name):
            self.bindings[target.id] = ("", base.id, *attributes)

    def _visit(self, node: ast.AST, scope: _Bindings, is_called: bool = False) -> None:
        """Records the uses in `node`. `scope` holds the local names that shadow global ones there."""
        if isinstance(node, ast.Name | ast.Attribute) or (isinstance(node, ast.Call) and _get_dynamic_import(node)):
            self._visit_attribute_chain(node, scope, is_called)
        elif isinstance(node, (*FUNCTION_NODES, ast.Lambda)):
            self._visit_function(node, scope, scope)
        elif isinstance(node, ast.ClassDef):
            self._visit_class(node, scope)
        elif isinstance(node, ast.TypeAlias):
            self._visit(node.value, self._enter_type_parameters(node, scope))
        elif isinstance(node, COMPREHENSION_NODES):
            self._visit(node.generators[0].iter, scope)
            targets = _find_bindings(generator.target for generator in node.generators)
            self._visit_nodes(ast.iter_child_nodes(node), scope | targets)
        elif isinstance(node, ast.Call):
            self._visit_call(node, scope)
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            self.star_imports.append(tuple((node.module or "").split(".")))
        else:
            if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
                self._record_mutation(node, scope, self.mutated_names)
            if isinstance(node, ast.AnnAssign):
                self._visit_annotations([node.annotation], scope)
            self._visit_nodes(_get_evaluated_children(node), scope)

    def _visit_nodes(self, nodes: Iterable[ast.AST], scope: _Bindings) -> None:
        for node in nodes:
            self._visit(node, scope)

    def _visit_annotations(self, annotations: Iterable[ast.AST | None], scope: _Bindings) -> None:
        """Records the uses in `annotations` under `annotation_uses`."""
        uses, self.uses = self.uses, self.annotation_uses
        self._visit_nodes(filter(None, annotations), scope)
        self.uses = uses

    def _enter_type_parameters(self, node: ast.AST, scope: _Bindings) -> _Bindings:
        """Returns `scope` with the type parameters of `node`, whose bounds are evaluated lazily, like annotations."""
        parameters = getattr(node, "type_params", ())
        scope = scope | dict.fromkeys(parameter.name for parameter in parameters)
        self._visit_annotations(parameters, scope)
        return scope

    def _visit_class(self, definition: ast.ClassDef, scope: _Bindings) -> None:
        self._visit_nodes(definition.decorator_list, scope)
        scope = self._enter_type_parameters(definition, scope)
        self._visit_nodes([*definition.bases, *definition.keywords], scope)
        members = _find_bindings(definition.body)
        self.defined_attributes.update(members)
        class_scope = scope | members
        for member in definition.body:
            if isinstance(member, FUNCTION_NODES):
                self._visit_function(member, class_scope, scope)
            else:
                self._visit(member, class_scope)

    def _visit_function(
        self,
        function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda,
        defining_scope: _Bindings,
        enclosing_scope: _Bindings,
    ) -> None:
        """Visits decorators and defaults in `defining_scope`, and the body, which sees only `enclosing_scope`."""
        signature = function.args
        defaults = filter(None, [*signature.defaults, *signature.kw_defaults])
        self._visit_nodes([*getattr(function, "decorator_list", ()), *defaults], defining_scope)

        parameters = [child for child in ast.iter_child_nodes(signature) if isinstance(child, ast.arg)]
        enclosing_scope = self._enter_type_parameters(function, enclosing_scope)
        annotations = [getattr(function, "returns", None), *(parameter.annotation for parameter in parameters)]
        self._visit_annotations(annotations, enclosing_scope)

        body: list[ast.stmt] | list[ast.expr] = [function.body] if isinstance(function, ast.Lambda) else function.body
        scope = enclosing_scope | _find_bindings(body) | dict.fromkeys(parameter.arg for parameter in parameters)
        for node in _walk_scope(body):
            if isinstance(node, ast.Global):
                self.deferred_effects.update(node.names)
                for name in node.names:
                    scope.pop(name, None)
        was_in_function, self._is_in_function = self._is_in_function, True
        self._visit_nodes(body, scope)
        self._is_in_function = was_in_function

    def _visit_call(self, call: ast.Call, scope: _Bindings) -> None:
        self._visit(call.func, scope, is_called=True)
        self._visit_nodes([*call.args, *call.keywords], scope)
        if is_call_to(call, "setattr") and call.args:
            self._record_mutation(call.args[0], scope, self.mutated_names)
        for operand in [*call.args, getattr(call.func, "value", None)]:
            self._record_mutation(operand, scope, self.call_operands)

    def _visit_attribute_chain(self, node: ast.expr, scope: _Bindings, is_called: bool) -> None:
        base, attributes = split_attribute_chain(node)
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            if not attributes:
                return
            self.defined_attributes.add(attributes[-1])
            self._record_mutation(node, scope, self.mutated_names)
            attributes = attributes[:-1]
        line = node.end_lineno or 0
        if isinstance(base, ast.Name) and base.id not in scope:
            self.uses.append(NameUse((base.id, *attributes), line, False, is_called, self._is_in_function))
            return
        module = scope[base.id] if isinstance(base, ast.Name) else _get_dynamic_import(base)
        if module:
            self.uses.append(NameUse((*module, *attributes), line, True, is_called))
            return
        self.uses.append(NameUse(("", *attributes), line, False, is_called))
        if not isinstance(base, ast.Name):
            self._visit(base, scope)

    def _record_mutation(self, target: ast.AST | None, scope: _Bindings, top_level_names: set[str]) -> None:
        """Adds the global that `target` is part of to `top_level_names`, or in a function to `deferred_effects`."""
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name) and target.id not in scope:
            names = self.deferred_effects if self._is_in_function else top_level_names
            names.add(target.id)


def find_bound_names(statement: ast.stmt) -> Iterable[str]:
    """Returns the names that `statement` binds in its own scope."""
    return _find_bindings([statement])


def is_demo_call(statement: ast.stmt, required_names: Container[str]) -> bool:
    """Whether `statement` calls one of `required_names` and defines no function or class, as a test or demo does."""
    nodes = list(_walk_scope([statement]))
    if any(isinstance(node, DEFINITION_NODES) for node in nodes):
        return False
    return any(isinstance(node, ast.Call) and get_identifier(node.func) in required_names for node in nodes)


def _get_dynamic_import(node: ast.AST) -> DottedName | None:
    """Returns the module that `node` evaluates to, if it calls `import_module` or `__import__` with a literal."""
    if not (isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)):
        return None
    module = tuple(str(node.args[0].value).split("."))
    match get_called_name(node):
        case "import_module":
            return module
        case "__import__":
            return module[:1]
    return None


def _get_evaluated_children(node: ast.AST) -> Iterable[ast.AST]:
    """Returns the children of `node`, except its annotation and the body of a `__main__` block, which do not run."""
    if isinstance(node, ast.AnnAssign):
        return filter(None, [node.target, node.value])
    if isinstance(node, ast.If) and is_main_block(node):
        return node.orelse
    return ast.iter_child_nodes(node)


def _walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yields `nodes` and their evaluated descendants, without entering nested scopes or comprehension targets."""
    stack = list(nodes)
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, ast.comprehension):
            stack += node.ifs
        elif not isinstance(node, SCOPE_NODES):
            stack += _get_evaluated_children(node)


def _find_bindings(nodes: Iterable[ast.AST]) -> _Bindings:
    bindings: _Bindings = {}
    for node in _walk_scope(nodes):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bindings.setdefault(node.id, None)
        elif isinstance(node, (*DEFINITION_NODES, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)) and node.name:
            bindings.setdefault(node.name, None)
        elif isinstance(node, ast.MatchMapping) and node.rest:
            bindings.setdefault(node.rest, None)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                parts = tuple(alias.name.split("."))
                bindings[alias.asname or parts[0]] = parts if alias.asname else parts[:1]
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            for alias in node.names:
                if alias.name != "*":
                    bindings[alias.asname or alias.name] = (*module, alias.name)
    return bindings
