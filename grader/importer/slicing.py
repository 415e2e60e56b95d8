"""Selects the earlier statements that a test must repeat, and the names that it reads from the solution instead."""

import ast
from typing import Any, NamedTuple

from grader.analysis.names import find_used_names, get_def_use
from grader.analysis.nodes import DECLARATION_NODES, DEFINITION_NODES, get_root_name, list_stored_names
from grader.analysis.rewriting import get_child_blocks, get_header_expressions
from grader.importer.discovery import HomeworkTest
from grader.importer.homework import Homework, has_assertion, is_display_statement, is_fixture, is_seed_call
from grader.importer.statements import Statement

_RANDOM_STATE = "<random state>"  # The global generators, as a variable that a seed assigns and any call may change.


class _Read(NamedTuple):
    name: str
    position: int
    is_by_solution: bool


class Slice(NamedTuple):
    nodes: dict[Statement, Any]  # The statements to run, in order.
    remote_names: set[str]  # The names that are attributes of the solution's module.
    sources: list[Statement]  # The statements whose results it reads from that module.
    loaded_statements: set[Statement]  # Those that it does not repeat, and that must have run in that module.


def slice_test(homework: Homework, test: HomeworkTest, nodes: dict[Statement, Any], required: list[Statement]) -> Slice:
    """Returns the statements `required` by `test`, with those of `nodes` on which they depend.

    A solution is never repeated, nor is a definition that a solution uses. A variable that a solution uses is assigned
    on the solution's module, so that the solution sees the value that it would at that point of a notebook.
    """
    statements = list(nodes)
    positions = {statement: index for index, statement in enumerate(statements)}
    is_thorough = test.has_thorough_setup or test.kind == "example"
    test_position = min(map(positions.__getitem__, required), default=0)
    selected: set[Statement] = set()
    sources: set[Statement] = set()
    remote_names: set[str] = set()
    all_writers: set[Statement] = set()
    worklist: list[_Read] = []
    resolved: set[_Read] = set()

    def select(statement: Statement, read_position: int) -> None:
        selected.add(statement)
        # A function reads its globals when it is called, and a method may be called long after its class is named.
        read_positions = {read_position, test_position} if statement.is_definition else {positions[statement]}
        names = _find_dependency_names(nodes[statement]) | ({_RANDOM_STATE} if test.has_thorough_setup else set())
        worklist.extend(_Read(name, position, False) for name in names for position in read_positions)
        remote_names.update(homework.shared_names & statement.bound_names)

    for statement in required:
        select(statement, len(statements))
    while worklist:
        if (read := worklist.pop()) in resolved:
            continue
        resolved.add(read)
        writers = _find_writers(read.name, statements[: read.position], nodes, is_thorough)
        all_writers.update(writer for writer in writers if not writer.is_import)
        if remote_writers := [writer for writer in writers if _is_remote(homework, test, writer)]:
            if not read.is_by_solution:
                remote_names.add(read.name)
                sources.update(remote_writers)
            used_names = {*writer.used_names for writer in remote_writers if writer.is_definition}
            worklist += [
                _Read(name, position, True) for name in used_names for position in (read.position, test_position)
            ]
        elif not read.is_by_solution or read.name in homework.rebound_names or any(each.is_test for each in writers):
            for writer in writers:
                if not (read.is_by_solution and writer.is_import):
                    select(writer, read.position)
    remote_names -= {*statement.bound_names for statement in selected if statement.is_import}
    ordered_sources = [statement for statement in statements if statement in sources]
    selected_nodes = {statement: nodes[statement] for statement in statements if statement in selected}
    return Slice(selected_nodes, remote_names, ordered_sources, all_writers - selected)


def _is_remote(homework: Homework, test: HomeworkTest, statement: Statement) -> bool:
    if statement.exercise or statement.is_import or statement.is_test or statement in test.body:
        return bool(statement.exercise)
    return statement.node.name in homework.shared_names if statement.is_definition else test.is_from_otter


def _find_dependency_names(node: Any) -> set[str]:
    """Returns the globals that `node` reads. The parameters of a test or a fixture may name fixtures."""
    names = _find_live_names([node])
    if isinstance(node, DEFINITION_NODES):
        names |= {f"fixture {child.arg}" for child in ast.walk(node) if isinstance(child, ast.arg)}
    return names


def _find_live_names(block: list[Any]) -> set[str]:
    """Returns the globals that `block` may read before it assigns them. A loop's own variable is not one."""
    live_names: set[str] = set()
    for node in reversed(block):
        if child_blocks := get_child_blocks(node):
            loop_names = set(list_stored_names(node.target)) if isinstance(node, ast.For) else set()
            live_names |= {*_find_live_names(child) for child in child_blocks.values()} - loop_names
            live_names |= find_used_names(*get_header_expressions(node))
        else:
            live_names = live_names - get_def_use(node).bindings.keys() | find_used_names(node)
    return live_names


def _find_writers(name: str, statements: list[Statement], nodes: dict[Statement, Any], is_thorough: bool) -> list[Any]:
    """Returns those of `statements` that give `name` its value at their end, from the last to the first."""
    writers = []
    for statement in reversed(statements):
        node = nodes[statement]
        if name == _RANDOM_STATE:
            if not (statement.exercise or isinstance(node, DECLARATION_NODES) or is_display_statement(node)):
                writers += [statement] if any(isinstance(child, ast.Call) for child in ast.walk(node)) else []
            if is_seed_call(node):
                return writers
        elif name.startswith("fixture "):
            if is_fixture(node) and (name == f"fixture {node.name}" or "autouse" in ast.unparse(node)):
                writers.append(statement)
        elif name in statement.bound_names:
            is_constant = isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
            if statement.is_import or is_constant:  # A call such as `np.power(x, gamma)` modifies neither name.
                writers = [writer for writer in writers if name in writer.bound_names or writer.is_import]
            writers.append(statement)
            is_submodule_import = isinstance(node, ast.Import) and "." in node.names[0].name
            if not (is_submodule_import or isinstance(node, ast.If | ast.Try | ast.AugAssign)):
                if statement.is_definition:
                    return [statement, *(each for each in writers if name in get_def_use(each.node).mutated_names)]
                if name not in statement.used_names:
                    return writers
        elif name in statement.used_names and _may_mutate(node, name, is_thorough):
            writers.append(statement)
    return writers if any(name in writer.bound_names for writer in writers) or name.startswith("fixture ") else []


def _may_mutate(node: Any, name: str, is_thorough: bool) -> bool:
    if isinstance(node, DECLARATION_NODES) or is_display_statement(node):
        return False
    def_use = get_def_use(node)
    if name in def_use.mutated_names or (is_thorough and name in def_use.call_operands):
        return True
    if isinstance(node, ast.Expr | ast.For | ast.While) and not has_assertion(node):
        return name in def_use.call_operands and get_root_name(node) != "print"
    calls = (child.func for child in ast.walk(node) if isinstance(child, ast.Call))
    return any(isinstance(function, ast.Attribute) and get_root_name(function) == name for function in calls)
