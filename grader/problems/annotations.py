"""Expands the aliases, type variables and forward references in an annotation, from syntax trees alone."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from grader.analysis.nodes import get_called_name, get_keyword_arguments
from grader.problems.scripts import AuthorCodeError, parse_author_code

_MAX_DEPTH = 100
_MAX_NODES = 20_000
_TYPE_QUALIFIERS = ("annotated", "final", "readonly")


class TypeExpression(NamedTuple):
    """`npt.NDArray[int]` has the name "ndarray" and one operand. The operands of a "union" are never unions."""

    name: str = ""  # In lower case. It is empty for a class that the author defines, and for a non-type.
    operands: tuple[TypeExpression, ...] = ()
    is_quoted: bool = False


class _TypeVariable(NamedTuple):
    name: str
    allowed_types: Sequence[ast.expr]  # Its bound, or its constraints.
    default: ast.expr | None
    is_variadic: bool = False


class _TypeAlias(NamedTuple):
    value: ast.expr
    parameters: Sequence[_TypeVariable] | None = None  # None if they are the type variables that `value` uses.


class _ImportBinding(NamedTuple):
    module: str
    name: str = ""  # Empty if the module itself is bound.


type _Definition = _TypeAlias | _TypeVariable | _ImportBinding | ast.ClassDef


class _TypeScope(NamedTuple):
    definitions: Mapping[str, _Definition]
    type_arguments: Mapping[str, Sequence[TypeExpression]]  # Exactly one each, unless the parameter is variadic.
    expanding_ids: frozenset[int]  # The `id` of each definition that is being expanded, to detect recursion.


class AnnotationResolver:
    def __init__(self, tree: ast.Module, support_files: Mapping[str, bytes]) -> None:
        """Resolves annotations in `tree`, which may import aliases from the modules in `support_files`."""
        self._support_files = support_files
        self._definitions_by_module: dict[str, Mapping[str, _Definition]] = {}
        self._definitions = self._collect_definitions(tree, "")
        self._node_count = 0
        self._depth = 0

    def resolve_annotation(self, annotation: ast.expr, type_params: Sequence[ast.type_param]) -> TypeExpression:
        """Returns the expanded form of `annotation`, which belongs to a function with `type_params`."""
        parameters = [_parse_type_parameter(node) for node in type_params]
        scope = self._bind_type_arguments(parameters, (), _TypeScope(self._definitions, {}, frozenset()))
        return self._expand_with_limits(annotation, scope)

    def _expand_with_limits(
        self, node: ast.expr | None, scope: _TypeScope, operands: Sequence[TypeExpression] = ()
    ) -> TypeExpression:
        """Expands `node`, subscripted by `operands`, and counts it towards `_MAX_NODES` and `_MAX_DEPTH`."""
        self._node_count += 1
        self._depth += 1
        if self._node_count > _MAX_NODES or self._depth > _MAX_DEPTH:
            raise AuthorCodeError("an annotation is too large or too deeply nested, once its aliases are expanded.")
        expanded = self._expand_node(node, scope, operands)
        self._depth -= 1
        return expanded

    def _expand_node(
        self, node: ast.expr | None, scope: _TypeScope, operands: Sequence[TypeExpression]
    ) -> TypeExpression:
        match node:
            case ast.Constant(str(text)):
                return self._expand_with_limits(_parse_expression(text), scope, operands)._replace(is_quoted=True)
            case ast.Constant(value) if value is ...:
                return TypeExpression("...")
            case ast.BinOp(left, ast.BitOr(), right):
                return _create_type("union", [self._expand_with_limits(member, scope) for member in (left, right)])
            case ast.Subscript(value, subscript):
                return self._expand_with_limits(value, scope, list(self._expand_subscript(subscript, scope)))
            case ast.Name(name) if name in scope.type_arguments:
                return _create_type("union", scope.type_arguments[name])
            case ast.Name(name):
                return self._expand_name(name, scope, operands)
            case ast.Attribute(value, name):
                definitions = self._get_module_definitions(_resolve_module_name(value, scope))
                return self._expand_name(name, scope._replace(definitions=definitions), operands)
        return TypeExpression()

    def _expand_subscript(self, subscript: ast.expr, scope: _TypeScope) -> Iterator[TypeExpression]:
        for node in subscript.elts if isinstance(subscript, ast.Tuple) else [subscript]:
            match node:
                case ast.Starred(ast.Name(name)) if name in scope.type_arguments:
                    yield from scope.type_arguments[name]
                case _:
                    yield self._expand_with_limits(node, scope)

    def _expand_name(self, name: str, scope: _TypeScope, operands: Sequence[TypeExpression]) -> TypeExpression:
        definition = scope.definitions.get(name)
        if definition is None:
            return _create_type(name.lower(), operands)
        if id(definition) in scope.expanding_ids:
            return TypeExpression()
        scope = _TypeScope(scope.definitions, {}, scope.expanding_ids | {id(definition)})
        match definition:
            case _ImportBinding(module, imported_name):
                module_scope = scope._replace(definitions=self._get_module_definitions(module))
                return self._expand_name(imported_name, module_scope, operands)
            case _TypeVariable():
                return self._expand_type_variable(definition, scope)
            case _TypeAlias():
                return self._expand_alias(definition, scope, operands)
        return TypeExpression()

    def _expand_alias(self, alias: _TypeAlias, scope: _TypeScope, operands: Sequence[TypeExpression]) -> TypeExpression:
        parameters = alias.parameters
        if parameters is None:
            variables_by_name = {variable.name: variable for variable in _find_type_variables(alias.value, scope)}
            parameters = list(variables_by_name.values())
        scope = self._bind_type_arguments(parameters, operands, scope)
        # With no parameters, as in `Vector = NDArray`, the operands belong to the aliased type.
        return self._expand_with_limits(alias.value, scope, () if parameters else operands)

    def _expand_type_variable(self, variable: _TypeVariable, scope: _TypeScope) -> TypeExpression:
        """Returns the default of `variable`, or else the union of its allowed types."""
        default = self._expand_with_limits(variable.default, scope)
        if default.name not in ("", "any"):
            return default
        return _create_type("union", [self._expand_with_limits(node, scope) for node in variable.allowed_types])

    def _bind_type_arguments(
        self, parameters: Sequence[_TypeVariable], operands: Sequence[TypeExpression], scope: _TypeScope
    ) -> _TypeScope:
        """Returns `scope` with `parameters` bound to `operands`. A parameter with no operand gets its default."""
        type_arguments: dict[str, Sequence[TypeExpression]] = {}
        scope = scope._replace(type_arguments=type_arguments)  # A default may refer to an earlier parameter.
        for index, parameter in enumerate(parameters):
            later_parameter_count = len(parameters) - index - 1
            operand_count = max(0, len(operands) - later_parameter_count) if parameter.is_variadic else 1
            bound_operands, operands = operands[:operand_count], operands[operand_count:]
            if not bound_operands and not parameter.is_variadic:
                bound_operands = [self._expand_type_variable(parameter, scope)]
            type_arguments[parameter.name] = bound_operands
        return scope

    def _get_module_definitions(self, module: str) -> Mapping[str, _Definition]:
        """Parses `module` on first use. A module that is not a support file has no definitions."""
        if module not in self._definitions_by_module:
            self._definitions_by_module[module] = {}  # A circular import sees this.
            stem = module.replace(".", "/")
            for path, package in ((f"{stem}.py", module.rpartition(".")[0]), (f"{stem}/__init__.py", module)):
                if path in self._support_files:
                    tree = parse_author_code(self._support_files[path], path)
                    self._definitions_by_module[module] = self._collect_definitions(tree, package)
        return self._definitions_by_module[module]

    def _collect_definitions(self, tree: ast.Module, package: str) -> dict[str, _Definition]:
        """Returns the module-level names of `tree` that may be types. Relative imports start from `package`."""
        definitions: dict[str, _Definition] = {}
        for node in _walk_module_level(tree):
            match node:
                case ast.Import(aliases):
                    for alias in aliases:
                        module = alias.name if alias.asname else alias.name.partition(".")[0]
                        definitions[alias.asname or module] = _ImportBinding(module)
                case ast.ImportFrom(module, aliases, level):
                    parent_package = package.rsplit(".", level - 1)[0] if level else ""
                    module = _join_dotted_name(parent_package, module)
                    for alias in aliases:
                        for name in self._get_module_definitions(module) if alias.name == "*" else [alias.name]:
                            definitions[alias.asname or name] = _ImportBinding(module, name)
                case ast.ClassDef(name):
                    definitions[name] = node
                case ast.TypeAlias(ast.Name(name), type_params, value):
                    definitions[name] = _TypeAlias(value, list(map(_parse_type_parameter, type_params)))
                case ast.Assign([ast.Name(name), *_], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    # `except ImportError: Tensor = None` does not replace the type.
                    if name not in definitions or ast.unparse(value) not in ("None", "Any", "object"):
                        definitions[name] = _parse_type_assignment(name, value, definitions)
        return definitions


def _create_type(name: str, operands: Sequence[TypeExpression]) -> TypeExpression:
    """Returns `name[operands]`, with type qualifiers removed and nested unions flattened."""
    if name in _TYPE_QUALIFIERS and operands:
        return operands[0]
    if name not in ("union", "optional"):
        return TypeExpression(name, tuple(operands))
    members: list[TypeExpression] = []
    for operand in operands:
        members += operand.operands if operand.name == "union" else [operand]
    return members[0] if len(members) == 1 else TypeExpression("union", tuple(members))


def _resolve_module_name(node: ast.expr, scope: _TypeScope) -> str:
    """Returns the absolute name of the module that `node` denotes, or "" if it does not start with an import."""
    root_name, dot, attributes = ast.unparse(node).partition(".")
    binding = scope.definitions.get(root_name)
    if not isinstance(binding, _ImportBinding):
        return ""
    return _join_dotted_name(binding.module, binding.name) + dot + attributes


def _join_dotted_name(*parts: str | None) -> str:
    return ".".join(filter(None, parts))


def _walk_module_level(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the children of `node`, and descends into `if` and `try` blocks, such as `if TYPE_CHECKING:`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler):
            yield from _walk_module_level(child)
        else:
            yield child


def _parse_type_parameter(node: ast.type_param) -> _TypeVariable:
    assert isinstance(node, ast.TypeVar | ast.TypeVarTuple | ast.ParamSpec)
    allowed_types = []
    if isinstance(node, ast.TypeVar) and node.bound:
        allowed_types = node.bound.elts if isinstance(node.bound, ast.Tuple) else [node.bound]
    return _TypeVariable(node.name, allowed_types, node.default_value, isinstance(node, ast.TypeVarTuple))


def _parse_type_assignment(name: str, value: ast.expr, definitions: Mapping[str, _Definition]) -> _Definition:
    """Interprets `name = value` as a type variable if it calls `TypeVar` or `TypeVarTuple`, and else as an alias."""
    if not isinstance(value, ast.Call):
        return _TypeAlias(value)
    callee_name = get_called_name(value)
    binding = definitions.get(callee_name)
    if isinstance(binding, _ImportBinding):
        callee_name = binding.name
    keywords = get_keyword_arguments(value)
    arguments = value.args[1:]  # The first one repeats `name`.
    if callee_name in ("TypeVar", "TypeVarTuple"):
        allowed_types = [keywords["bound"]] if "bound" in keywords else arguments
        return _TypeVariable(name, allowed_types, keywords.get("default"), callee_name == "TypeVarTuple")
    if callee_name in ("NewType", "TypeAliasType") and arguments:
        scope = _TypeScope(definitions, {}, frozenset())
        return _TypeAlias(arguments[0], list(_find_type_variables(keywords.get("type_params"), scope)))
    return _TypeAlias(value)


def _find_type_variables(node: ast.AST | None, scope: _TypeScope) -> Iterator[_TypeVariable]:
    """Yields the type variables that `node` uses, in order of appearance."""
    match node:
        case ast.Name(name) if isinstance(variable := scope.definitions.get(name), _TypeVariable):
            yield variable
        case ast.Constant(str(text)):
            yield from _find_type_variables(_parse_expression(text), scope)
        case ast.AST():
            for child in ast.iter_child_nodes(node):
                yield from _find_type_variables(child, scope)


def _parse_expression(text: str) -> ast.expr | None:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except SyntaxError, ValueError:
        return None
