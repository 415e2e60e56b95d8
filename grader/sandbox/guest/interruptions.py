"""Finds the imports and definitions of a compound statement that an exception prevented from running."""

import ast
from collections.abc import Iterator
from itertools import islice
from types import CodeType

from grader.analysis.nodes import DECLARATION_NODES, IMPORT_NODES, TRY_NODES, get_first_line

SourcePosition = tuple[int, int]  # A line and a column.


def get_instruction_position(code: CodeType, instruction_offset: int) -> SourcePosition:
    line, _, column, _ = next(islice(code.co_positions(), instruction_offset // 2, None))
    return line or 0, column or 0


def find_interrupted_declarations(node: ast.stmt, failure: SourcePosition) -> Iterator[ast.stmt]:
    """Yields the imports and definitions in `node` that were certain to run after `failure`."""
    if not isinstance(node, (ast.If, ast.With, *TRY_NODES)):
        return
    blocks = [getattr(node, field, []) for field in ("body", "orelse", "finalbody")]
    for block in [*blocks, *(handler.body for handler in getattr(node, "handlers", ()))]:
        for index, statement in enumerate(block):
            if _contains_position(statement, failure):
                if isinstance(statement, IMPORT_NODES):
                    yield statement  # It may import other names than the one that failed.
                yield from find_interrupted_declarations(statement, failure)
                yield from _find_unconditional_declarations(block[index + 1 :])
                return
    if isinstance(node, ast.With) and _contains_position(node, failure):
        yield from _find_unconditional_declarations(node.body)


def is_in_try_body(statement: ast.stmt, line: int) -> bool:
    """Whether `line` is in the body of a `try` that has a handler, anywhere in `statement`."""
    blocks = (node.body for node in ast.walk(statement) if isinstance(node, TRY_NODES) and node.handlers)
    return any(block[0].lineno <= line <= (block[-1].end_lineno or 0) for block in blocks)


def _contains_position(statement: ast.stmt, position: SourcePosition) -> bool:
    start = get_first_line(statement), statement.col_offset
    return start <= position < (statement.end_lineno, statement.end_col_offset)


def _find_unconditional_declarations(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        if isinstance(statement, DECLARATION_NODES):
            yield statement
        elif isinstance(statement, (ast.With, *TRY_NODES)):
            yield from _find_unconditional_declarations(statement.body)
