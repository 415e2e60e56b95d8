"""Traverses the blocks of compound statements, and builds modified copies of syntax trees."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from grader.analysis.nodes import BLOCK_FIELDS, DEFINITION_NODES, copy_node

StatementList = list[ast.stmt]

_HEADER_FIELDS = ("test", "iter", "subject", "guard", "type")


def parse_statements_template(template: str, **expressions: ast.expr) -> StatementList:
    """Parses `template`, and replaces each name that is a key of `expressions` with its value."""
    statements: StatementList = substitute_nodes(
        ast.parse(template).body, lambda node: expressions.get(node.id) if isinstance(node, ast.Name) else None
    )
    return statements


def substitute_nodes(tree: Any, get_replacement: Callable[[Any], Any]) -> Any:
    """Returns a deep copy of `tree`, a node or a list, with each node replaced for which `get_replacement` has one."""
    if isinstance(tree, list):
        return [substitute_nodes(element, get_replacement) for element in tree]
    if not isinstance(tree, ast.AST):
        return tree
    if (replacement := get_replacement(tree)) is not None:
        return replacement
    fields = {field: substitute_nodes(value, get_replacement) for field, value in ast.iter_fields(tree)}
    return copy_node(tree, **fields)


def get_child_blocks(node: ast.AST) -> dict[str, list[Any]]:
    """Returns the blocks of a compound statement, `except` handler or `case` clause by field. A definition has none."""
    if isinstance(node, DEFINITION_NODES):
        return {}
    return {field: getattr(node, field) for field in BLOCK_FIELDS if hasattr(node, field)}


def get_header_expressions(node: ast.AST) -> list[ast.expr]:
    """Returns the expressions of a compound statement, handler or `case` clause that are outside its blocks."""
    expressions = [getattr(node, field, None) for field in _HEADER_FIELDS]
    return [*filter(None, expressions), *(item.context_expr for item in getattr(node, "items", ()))]


def replace_child_blocks[Node: ast.AST](node: Node, blocks: dict[str, list[Any]]) -> Node:
    """Returns a copy of `node` with `blocks`. Adds `pass` where an empty block would be a syntax error."""
    blocks = blocks.copy()
    if "body" in blocks and not blocks["body"]:
        blocks["body"] = [ast.Pass()]
    if "finalbody" in blocks and not (blocks["handlers"] or blocks["finalbody"]):
        blocks["finalbody"] = [ast.Pass()]
    return copy_node(node, **blocks)


def rewrite_statements(block: Sequence[Any], rewrite: Callable[[Any], Iterable[Any] | None]) -> StatementList:
    """Returns a copy of `block`. `rewrite` gives a statement's replacements, or None to recurse into its blocks."""
    statements: StatementList = []
    for node in block:
        if (replacements := rewrite(node)) is not None:
            statements += replacements
        elif child_blocks := get_child_blocks(node):
            rewritten = {field: rewrite_statements(child, rewrite) for field, child in child_blocks.items()}
            statements.append(replace_child_blocks(node, rewritten))
        else:
            statements.append(node)
    return statements


def iter_simple_statements(block: Sequence[Any]) -> Iterator[Any]:
    """Yields the simple statements and definitions in `block`, at any depth of compound statements."""
    for node in block:
        if child_blocks := get_child_blocks(node):
            for child_block in child_blocks.values():
                yield from iter_simple_statements(child_block)
        else:
            yield node
