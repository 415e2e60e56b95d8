"""Finds a problem's `checkpoint` in a solution: the statement at which the course's own tool would run the tests."""

import ast
from collections.abc import Sequence

from grader.analysis.def_use import find_bound_names
from grader.analysis.names import find_used_names
from grader.analysis.nodes import DEFINITION_NODES, split_import
from grader.sandbox import frames


def count_statements_before_checkpoint(statements: Sequence[ast.stmt], request: frames.LoadRequest) -> int:
    """Returns how many of the solution's `statements` run, which is all of them if they have no copy of the test.

    The test's own statements run until one uses a required name, since the solution may rely on their imports.
    """
    assert request.checkpoint
    if "name" in request.checkpoint:
        test_indices = _find_named_test(statements, request.checkpoint["name"], request.checkpoint_lines)
    else:
        test_indices = _find_test_code(statements, request.checkpoint["code"])
    if test_indices is None:
        return len(statements)
    for index in test_indices:
        if not {*find_used_names(statements[index]), *find_bound_names(statements[index])}.isdisjoint(request.defines):
            return index
    return test_indices.stop


def _find_named_test(statements: Sequence[ast.stmt], name: str, cell_lines: tuple[int, ...]) -> range | None:
    """Returns the indices of the last test called `name`: the cell within `cell_lines`, or what follows a check."""
    ranges = [range(index + 1, index + 1) for index, node in enumerate(statements) if has_check_call(node, name)]
    if cell_lines:
        ranges.append(range(*(sum(node.lineno < line for node in statements) for line in cell_lines)))
    return max(ranges, key=lambda indices: indices.start, default=None)


def has_check_call(statement: ast.stmt, name: str) -> bool:
    """Whether `statement` runs otter's `grader.check(name)`."""
    for node in () if isinstance(statement, DEFINITION_NODES) else ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(attr="check"), [ast.Constant(argument), *_]) | ast.Call(
                ast.Attribute(attr="check"), [], [ast.keyword("question", ast.Constant(argument)), *_]
            ) if argument == name:
                return True
    return False


def _find_test_code(statements: Sequence[ast.stmt], code: str) -> range | None:
    """Returns the indices of the last copy of `code`: its final statement, and its others directly above that."""
    expected_dumps = [ast.dump(part) for node in ast.parse(code).body for part in split_import(node)]
    dumps = list(map(ast.dump, statements))
    start = last = max((index for index, dump in enumerate(dumps) if dump in expected_dumps[-1:]), default=-1)
    for expected_dump in reversed(expected_dumps[:-1]):
        if start > 0 and dumps[start - 1] == expected_dump:
            start -= 1
    return range(start, last + 1) if last >= 0 else None
