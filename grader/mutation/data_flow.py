"""Generates edits of suspicious data flow: a variable that is never updated, a stale value, or an alias.

Correct code seldom has these patterns, so their edits are few and cheap.
"""

import ast
from collections.abc import Iterator

from grader.analysis.nodes import LOOP_NODES, get_called_name
from grader.mutation.edits import RepairEdit
from grader.mutation.node_mutations import get_numeric_value
from grader.mutation.parsed_source import ParsedSource, get_precedence
from grader.mutation.scopes import VariableScopes, get_variable_name

_MAX_UPDATE_VALUES = 10


def generate_data_flow_edits(source: ParsedSource, scopes: VariableScopes, node: ast.AST) -> Iterator[RepairEdit]:
    if isinstance(node, LOOP_NODES):
        yield from _generate_loop_updates(source, scopes, node)
    elif isinstance(node, ast.ClassDef):
        yield from _generate_attribute_updates(source, scopes, node)
        yield from _generate_instance_attributes(source, node)
    elif isinstance(node, ast.Assign) and len(node.targets) == 1:
        yield from _generate_initial_value_edits(source, scopes, node)
        yield from _generate_stale_value_edits(source, node)


def _list_variables(region: ast.AST, context: type[ast.expr_context]) -> list[ast.expr]:
    """Returns the occurrences of variables in `region` that are loaded or stored, according to `context`."""
    expressions = (node for node in ast.walk(region) if isinstance(node, ast.Name | ast.Attribute))
    return [node for node in expressions if isinstance(node.ctx, context) and get_variable_name(node)]


def _collect_names(region: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return set(map(get_variable_name, _list_variables(region, context)))


def _collect_mutated_names(region: ast.AST) -> set[str]:
    """Returns the variables that have an element assigned, or a method called as a statement, in `region`."""
    names = set()
    for node in ast.walk(region):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            container = node.value
            while isinstance(container, ast.Subscript):
                container = container.value
            names.add(get_variable_name(container))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            names.add(get_variable_name(getattr(node.value.func, "value", node)))
    return names


def _generate_loop_updates(
    source: ParsedSource, scopes: VariableScopes, loop: ast.For | ast.While
) -> Iterator[RepairEdit]:
    """Yields edits that update a variable which is assigned beside `loop`, and which `loop` only reads."""
    last = loop.body[-1]
    if not source.get_full_line_span(last):
        return
    body = ast.Module(loop.body, [])
    stored_names = _collect_names(loop, ast.Store)
    invariant_names = _collect_names(body, ast.Load) - stored_names - _collect_mutated_names(loop)
    targets = [*_list_variables(body, ast.Store)]
    targets += (node for node in ast.walk(body) if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
    values = list(dict.fromkeys(map(source.get_text, targets)))[:_MAX_UPDATE_VALUES]
    for assignment in ast.iter_child_nodes(source.parents[loop]):
        if not isinstance(assignment, ast.Assign) or assignment.lineno >= loop.lineno:
            continue
        if get_called_name(assignment.value) == "len":
            continue
        for name in sorted(_collect_names(assignment, ast.Store) & invariant_names):
            updates = {
                f"{name} = {value}": 4 + scopes.get_substitution_cost(name, value)
                for value in values
                if value not in scopes.index_names and value != "_"
            }
            # The value that the loop computes and never uses is the likeliest one.
            updates |= {
                f"{name} = {value}": 2
                for value in values
                if value.isidentifier() and value not in scopes.read_names and value != "_"
            }
            if get_numeric_value(assignment.value) == 1:
                updates |= {f"{name} *= {other}": 4 for other in _list_scalar_variables(scopes, last) if other != name}
            for update, cost in updates.items():
                yield source.create_insertion(cost, "no step", last, update, after=True, within=loop)


def _list_scalar_variables(scopes: VariableScopes, statement: ast.stmt) -> list[str]:
    variables = scopes.list_visible_variables(statement, statement.end_lineno or 0)
    return [name for name in variables if name not in scopes.sequence_names]


def _generate_attribute_updates(
    source: ParsedSource, scopes: VariableScopes, definition: ast.ClassDef
) -> Iterator[RepairEdit]:
    """Yields edits that update an attribute which is set to a number once and never again, as a forgotten count is."""
    stored_names = list(map(get_variable_name, _list_variables(definition, ast.Store)))
    assignments = (node for node in ast.walk(definition) if isinstance(node, ast.Assign))
    names = [get_variable_name(node.targets[0]) for node in assignments if get_numeric_value(node.value) is not None]
    constant_names = [name for name in names if name.startswith("self.") and stored_names.count(name) == 1]
    for method in definition.body:
        if not isinstance(method, ast.FunctionDef) or method.name.startswith("__"):
            continue
        last = method.body[-1]
        if isinstance(last, ast.Return) or not source.get_full_line_span(last):
            continue
        values = _list_scalar_variables(scopes, last)[:_MAX_UPDATE_VALUES]
        for name in constant_names:
            updates = [f"{name} += 1", *(f"{name} {operator} {value}" for value in values for operator in ("=", "+="))]
            for update in updates:
                yield source.create_insertion(3, "no step", last, update, after=True, within=method.body[0])


def _generate_instance_attributes(source: ParsedSource, definition: ast.ClassDef) -> Iterator[RepairEdit]:
    """Yields edits that repeat a mutable class attribute's assignment in `__init__`, so that it is not shared."""
    methods = {node.name: node for node in definition.body if isinstance(node, ast.FunctionDef)}
    if "__init__" not in methods or not source.get_full_line_span(first := methods["__init__"].body[0]):
        return
    for statement in definition.body:
        if isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Constant):
            assignment = f"self.{source.get_text(statement)}"
            edit = source.create_insertion(2, "place", first, assignment, after=False, within=methods["__init__"])
            yield edit._replace(highlight_spans=(source.get_span(statement),))


def _generate_initial_value_edits(
    source: ParsedSource, scopes: VariableScopes, assignment: ast.Assign
) -> Iterator[RepairEdit]:
    """Yields edits that copy an alias which is later mutated, or start a running maximum or minimum at infinity."""
    name, value = get_variable_name(assignment.targets[0]), assignment.value
    value_name, block = get_variable_name(value), source.parents[assignment]
    if name and value_name:
        if not _collect_mutated_names(block).isdisjoint((name, value_name)):
            yield source.create_replacement(1, "copy", value, f"{value_name}.copy()")
        attribute = name.removeprefix("self.")
        if attribute != name and attribute in scopes.list_visible_variables(assignment):
            yield source.create_replacement(1, "variable", value, attribute)
    elif name and get_numeric_value(value) is not None and _is_running_extremum(source, block, name):
        for infinity in ("float('-inf')", "float('inf')"):
            yield source.create_replacement(2, "constant", value, infinity)


def _is_running_extremum(source: ParsedSource, block: ast.AST, name: str) -> bool:
    """Whether `block` assigns `name` the result of `max` or `min`, or assigns it under a comparison with itself."""
    for target in _list_variables(block, ast.Store):
        statement = source.parents[target]
        if get_variable_name(target) != name or not isinstance(statement, ast.Assign):
            continue
        branch = source.parents[statement]
        if get_called_name(statement.value) in ("max", "min") and name in _collect_names(statement, ast.Load):
            return True
        if isinstance(branch, ast.If) and name in _collect_names(branch.test, ast.Load):
            return True
    return False


def _generate_stale_value_edits(source: ParsedSource, assignment: ast.Assign) -> Iterator[RepairEdit]:
    """Yields edits that evaluate the value of `assignment` again, at each use after one of its inputs has changed."""
    name, value = get_variable_name(assignment.targets[0]), assignment.value
    input_names = _collect_names(value, ast.Load)
    if not name or name in input_names:
        return
    is_stale = False
    for statement in ast.iter_child_nodes(source.parents[assignment]):
        if not isinstance(statement, ast.stmt) or statement.lineno <= assignment.lineno:
            continue
        stored_names = _collect_names(statement, ast.Store)
        if name in stored_names:
            return
        for use in _list_variables(statement, ast.Load) if is_stale else ():
            if get_variable_name(use) == name:
                yield source.create_replacement(3, "value", use, source.get_text(value), get_precedence(value))
        is_stale = is_stale or not input_names.isdisjoint(stored_names | _collect_mutated_names(statement))
