"""Loads the instructor's file, and decides which of its statements are solutions and which are tests."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from grader.analysis.names import compute_transitive_closure
from grader.analysis.nodes import DEFINITION_NODES, get_called_name, get_root_name, list_decorators
from grader.importer.cells import Cell, Notices, read_homework_file
from grader.importer.statements import AUTOTEST_FUNCTION, Statement, split_into_statements

_ASSERTION_CALL = re.compile(rf"_?assert\w*|raises|eq_|ok_|AssertionError|test_\w+|{AUTOTEST_FUNCTION}")
_CHECK_HELPER = re.compile(r"_?(?:check|verify|assert|expect|compare|run_test)\w*")
ERROR_METRIC = re.compile(r"_?(?:(?:rel|relative|abs|max)_(?:err|diff)\w*|(?:is|all)?_?(?:close|near))")
DISPLAY_NAMES = frozenset(("plt", "sns", "display", "interact", "clear_output"))
_ORACLE_AFFIXES = "ref|reference|true|correct|expected|sol|soln|solution|oracle|brute_force"


class Homework:
    """The file at `path`. Each of its `statements` that is a solution has an `exercise`."""

    def __init__(self, path: Path, notices: Notices) -> None:
        self.notices = notices
        self.file = read_homework_file(path)
        self.statements = split_into_statements(self.file, notices)
        self.bound_names = {*statement.bound_names for statement in self.statements}
        self.own_names = {*statement.bound_names for statement in self.statements if not statement.is_import}
        self.is_marked = any(statement.is_marked or statement.cell.is_solution for statement in self.statements)
        self.definitions = {statement.node.name: statement for statement in self.statements if statement.is_definition}
        self.oracles: set[str] = set()  # Functions that tests call only to compute expected values.
        self.tested_exercises: set[str] = set()  # It is filled once the tests are found.
        groups: defaultdict[object, list[Statement]] = defaultdict(list)
        for statement in filter(self._is_solution, self.statements):
            cell = statement.cell
            group = (cell.question or cell) if cell.number and self.is_marked else min(statement.bound_names, default=0)
            groups[group].append(statement)
        for statements in groups.values():
            exercise = _choose_exercise_name(statements)
            for statement in statements:
                statement.exercise = exercise

    @property
    def solutions(self) -> list[Statement]:
        return [statement for statement in self.statements if statement.exercise]

    @cached_property
    def rebound_names(self) -> set[str]:
        counts = Counter(name for statement in self.statements for name in statement.bound_names)
        return {name for name, count in counts.items() if count > 1}

    @cached_property
    def shared_names(self) -> set[str]:
        """The globals that the solutions' functions and classes use, directly or through other definitions."""
        return compute_transitive_closure(
            (name for name, statement in self.definitions.items() if statement.exercise),
            lambda name: self.definitions[name].used_names if name in self.definitions else (),
        )

    @cached_property
    def cell_seed(self) -> int | dict[str, int] | None:
        """The seed, or the seed variable, that otter sets before each cell of a submitted notebook."""
        match self.file.otter_config:
            case {"seed": {"variable": str(name), "autograder_value": int(seed)}} if name.isidentifier():
                return {name: seed}
            case {"generate": {"seed": int(seed)}}:
                return seed
        return None

    def is_graded_manually(self, exercise: str) -> bool:
        cells = (statement.cell for statement in self.solutions if statement.exercise == exercise)
        return any(cell.is_manual or (cell.question and cell.question.config.get("manual")) for cell in cells)

    def reclassify_oracles(self, test_code: Iterable[Statement]) -> None:
        """Without markers, a function with no docstring is an oracle if it is called like an exercise that has one."""
        names_by_arguments = defaultdict(set)
        for call in (node for each in test_code for node in ast.walk(each.node) if isinstance(node, ast.Call)):
            if isinstance(call.func, ast.Name) and call.func.id in self.definitions and call.args:
                names_by_arguments[ast.unparse(ast.Tuple(call.args))].add(call.func.id)
        documented = {name for name, each in self.definitions.items() if each.exercise and ast.get_docstring(each.node)}
        for name in () if self.is_marked else self.definitions.keys() - documented - self.shared_names:
            groups = [names for names in names_by_arguments.values() if name in names]
            if self.definitions[name].exercise and groups and all(names & documented for names in groups):
                self.definitions[name].exercise = ""
                self.oracles.add(name)
                self.notices["It was taken for an oracle. If it is an exercise, give it a docstring."].append(name)

    def add_answer_variables(self, names: Iterable[str], exercise: str, context: Iterable[Statement]) -> None:
        """In a file without markers, makes solutions of the statements or cells of `context` that assign `names`."""
        if self.is_marked:
            return
        code = [each for each in context if not (each.is_import or each.is_definition or each.is_test)]
        assignments = [statement for statement in code if not statement.bound_names.isdisjoint(names)]
        cells = {statement.cell for statement in assignments if statement.cell.number}
        for statement in code:
            if (statement in assignments or statement.cell in cells) and not has_assertion(statement.node):
                statement.exercise = statement.exercise or exercise

    def _is_solution(self, statement: Statement) -> bool:
        node = statement.node
        if statement.is_import or statement.is_test:
            return False
        if statement.is_marked:
            return True
        if self.is_marked:
            return statement.cell.is_solution and (statement.is_definition or not has_assertion(node))
        if not statement.is_definition:
            return isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda)
        if strip_oracle_affix(node.name) in self.bound_names - {node.name}:
            self.oracles.add(node.name)
            return False
        returns_value = any(isinstance(child, ast.Return) and child.value for child in ast.walk(node))
        is_check = _CHECK_HELPER.fullmatch(node.name) and has_assertion(node) and not returns_value
        is_metric = ERROR_METRIC.fullmatch(node.name) and not ast.get_docstring(node)
        return not (is_check or is_metric or is_test_definition(node) or is_fixture(node))


def _choose_exercise_name(statements: list[Statement]) -> str:
    """Returns the name of the otter question, or else of the first marked definition, definition or variable."""
    if question := statements[0].cell.question:
        return question.name
    named = [statement for statement in statements if statement.bound_names]
    first = min(named, key=lambda statement: (not statement.is_definition, not statement.is_marked), default=None)
    return min(first.bound_names) if first else "answer"


def strip_oracle_affix(name: str) -> str:
    """Returns `name` without a prefix or suffix such as `ref_` or `_expected`."""
    return re.sub(rf"^_?(?:{_ORACLE_AFFIXES})_|_(?:{_ORACLE_AFFIXES})$", "", name)


def has_assertion(node: ast.AST, helper_names: Container[str] = ()) -> bool:
    """Whether `node` asserts, raises AssertionError, or calls an assertion function or one of `helper_names`."""
    for child in ast.walk(node):
        if isinstance(child, ast.Assert) or get_called_name(child) in helper_names:
            return True
        if isinstance(child, ast.Raise) and get_root_name(child.exc) == "AssertionError":
            return True
        if isinstance(child, ast.Expr | ast.withitem):
            call = child.value if isinstance(child, ast.Expr) else child.context_expr
            if _ASSERTION_CALL.fullmatch(get_called_name(call)):
                return True
    return False


def is_test_definition(node: Any) -> bool:
    """Whether `node` is a function or class that pytest would collect."""
    if isinstance(node, ast.ClassDef):
        has_test_name = node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
        return has_test_name and any(map(is_test_definition, node.body))
    if not (isinstance(node, DEFINITION_NODES) and node.name.startswith("test")):
        return False
    return not any(isinstance(statement, ast.Return) and statement.value for statement in node.body)


def is_fixture(node: Any) -> bool:
    return isinstance(node, DEFINITION_NODES) and "fixture" in dict(list_decorators(node))


def is_display_statement(node: ast.stmt) -> bool:
    """Whether `node` only plots or displays something."""
    root_name = get_root_name(node.targets[0] if isinstance(node, ast.Assign) else node)
    return root_name in DISPLAY_NAMES or (isinstance(node, ast.Expr) and "plot" in get_called_name(node.value))


def is_seed_call(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and "seed" in get_called_name(node.value)


def create_statement(node: ast.stmt, cell: Cell, visible_node: ast.stmt | None = None) -> Statement:
    """Returns a test statement that is not in the source of `cell`. `visible_node` defaults to `node`."""
    return Statement(node, cell, visible_node or node, is_test=True)
