"""Node type groups, and queries and copies of a single syntax tree node."""

import ast
from collections.abc import Iterable
from typing import Any

FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITION_NODES = (*FUNCTION_NODES, ast.ClassDef)
SCOPE_NODES = (*DEFINITION_NODES, ast.Lambda)
IMPORT_NODES = (ast.Import, ast.ImportFrom)
DECLARATION_NODES = (*DEFINITION_NODES, *IMPORT_NODES)
COMPREHENSION_NODES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
LOOP_NODES = (ast.For, ast.While)
TRY_NODES = (ast.Try, ast.TryStar)

# The fields of a compound statement that hold statements, `except` handlers or `case` clauses, in source order.
BLOCK_FIELDS = ("body", "handlers", "cases", "orelse", "finalbody")

DottedName = tuple[str, ...]


def get_identifier(node: ast.AST | None) -> str:
    """Returns the identifier of a `Name` node, or an empty string for any other `node`."""
    return node.id if isinstance(node, ast.Name) else ""


def get_unqualified_name(node: ast.AST | None) -> str:
    """Returns `c` for the expressions `a.b.c` and `c`, or an empty string for any other `node`."""
    return node.attr if isinstance(node, ast.Attribute) else get_identifier(node)


def get_called_name(node: ast.AST | None) -> str:
    """Returns the unqualified name of the function that `node` calls, or an empty string if it is not a call."""
    return get_unqualified_name(node.func) if isinstance(node, ast.Call) else ""


def get_outermost_call_name(node: ast.AST | None) -> str:
    """Returns `get_called_name` of `node`, or of its value if `node` is an expression statement."""
    return get_called_name(node.value if isinstance(node, ast.Expr) else node)


def get_root_name(node: ast.AST | None) -> str:
    """Returns `a` for `a.b[0].c()`, or an empty string if `node` does not start with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Expr):
        node = node.func if isinstance(node, ast.Call) else node.value
    return get_identifier(node)


def split_attribute_chain(node: ast.expr) -> tuple[ast.expr, DottedName]:
    """Returns the node `a` and the attributes `("b", "c")` for `a.b.c`."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return node, tuple(reversed(attributes))


def get_first_line(statement: ast.stmt) -> int:
    """Returns the line on which `statement` starts, including its decorators."""
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])


def get_keyword_arguments(call: ast.AST | None) -> dict[str, ast.expr]:
    """Returns the keyword arguments of `call` by name, without any `**` argument."""
    return {keyword.arg: keyword.value for keyword in getattr(call, "keywords", ()) if keyword.arg}


def list_decorators(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[tuple[str, Any]]:
    """Returns the unqualified name and the node of each decorator of `definition`, whether or not it is called."""
    return [(get_called_name(node) or get_unqualified_name(node), node) for node in definition.decorator_list]


def list_stored_names(node: ast.AST) -> list[str]:
    """Returns the name of each assignment target in `node`, in the order of `ast.walk`."""
    names = (descendant for descendant in ast.walk(node) if isinstance(descendant, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def is_call_to(node: ast.AST | None, function_name: str) -> bool:
    """Whether `node` calls the plain name `function_name`. A method of that name does not count."""
    return isinstance(node, ast.Call) and get_identifier(node.func) == function_name


def is_main_block(node: ast.AST) -> bool:
    """Whether `node` is an `if __name__ == "__main__":` statement."""
    return isinstance(node, ast.If) and is_main_condition(node.test)


def is_main_condition(condition: ast.expr) -> bool:
    """Whether `condition` is `__name__ == "__main__"`, with the operands in either order."""
    if not (isinstance(condition, ast.Compare) and isinstance(condition.ops[0], ast.Eq)):
        return False
    operands = (condition.left, *condition.comparators)
    values = {get_identifier(operand) or getattr(operand, "value", None) for operand in operands}
    return values == {"__name__", "__main__"}


def is_docstring_or_ellipsis(node: ast.AST) -> bool:
    """Whether `node` is a statement that consists of a string literal or `...`."""
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        return False
    return isinstance(node.value.value, str) or node.value.value is ...


def has_starred_element(elements: Iterable[ast.expr]) -> bool:
    """Whether any of `elements` is unpacked, as in `f(*args)` and `[first, *rest]`."""
    return any(isinstance(element, ast.Starred) for element in elements)


def copy_node[Node: ast.AST](node: Node, **attributes: object) -> Node:
    """Returns a shallow copy of `node` with `attributes` replaced. Unlike `copy.replace`, it keeps custom ones."""
    duplicate = ast.AST.__new__(type(node))
    vars(duplicate).update(vars(node), **attributes)
    return duplicate


def split_import(statement: ast.stmt) -> list[ast.stmt]:
    """Returns one statement for each name that `statement` imports. Any other statement is returned alone."""
    if not isinstance(statement, IMPORT_NODES) or len(statement.names) < 2:
        return [statement]
    return [copy_node(statement, names=[alias]) for alias in statement.names]
