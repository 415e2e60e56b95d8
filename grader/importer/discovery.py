"""Finds the tests in a file's statements: cells, assertions, pytest definitions, doctests and printed examples."""

import ast
import doctest
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from grader.analysis.names import find_used_names, get_def_use
from grader.analysis.nodes import DEFINITION_NODES, get_called_name, list_decorators
from grader.analysis.parsing import evaluate_literal, parse_source
from grader.importer.cells import parse_points
from grader.importer.homework import DISPLAY_NAMES, create_statement, has_assertion, is_test_definition
from grader.importer.statements import AUTOTEST_FUNCTION, Statement

DOCTEST_BLOCK = re.compile(r"(?m)^[ \t]*>>>.*(?:\n[ \t]*\S.*)*\n?")
HIDDEN_NAME = re.compile(r"hidden|private|secret", re.I)


@dataclass(eq=False)
class HomeworkTest:
    # "code" becomes a pytest function, and "definition" is a pytest function or class already. The others are scripts.
    kind: Literal["code", "definition", "autotest", "example"]
    name: str
    location: str
    body: list[Statement]
    context: Sequence[Statement]  # The statements that its own runner executes before it.
    points: float | None = None
    is_hidden: bool = False
    exercise: str = ""
    checkpoint_name: str = ""  # Under which otter or nbgrader finds its position in a learner's notebook.
    is_from_otter: bool = False  # If so, it reads given variables from the solution, and does not compute them.
    has_thorough_setup: bool = False  # Whether it repeats every statement that may affect what it reads.
    uses_numpy_1_repr: bool = False

    @property
    def is_script(self) -> bool:
        return self.kind in ("autotest", "example")


def find_tests(statements: list[Statement], earlier: Sequence[Statement] = ()) -> Iterator[HomeworkTest]:
    """Yields the tests in `statements`, except otter's. `earlier` has the homework's, if these are of another file."""
    statements = [statement for statement in statements if not (statement.cell.is_test and statement.cell.question)]
    context = [*earlier, *statements]
    positions = {statement: index for index, statement in enumerate(context)}
    candidates = [statement for statement in statements if not statement.exercise]
    helper_names = {each.node.name for each in candidates if each.is_definition and has_assertion(each.node)}
    plotting_names = {each.node.name for each in candidates if each.is_definition and each.used_names & DISPLAY_NAMES}
    code = [statement for statement in candidates if not statement.is_definition]
    used_names = {*statement.used_names for statement in statements}
    default_points = 0 if any(statement.cell.is_test for statement in statements) else None  # As in nbgrader.
    for cell, group in groupby(statements, lambda statement: statement.cell):
        cell_statements = list(group)
        is_one_test = cell.number and not any(statement.exercise for statement in cell_statements)
        for body in [cell_statements] if is_one_test else [[each] for each in code if each.cell is cell]:
            name = f"cell_{cell.number}" if is_one_test else f"line_{body[0].node.lineno}"
            grade_id = str(cell.config.get("grade_id") or "") if cell.is_test else ""
            name = re.sub(r"^cell-[0-9a-f]+$|^$", name, grade_id)
            points = parse_points(cell.config.get("points"), body[0].location) if cell.is_test else default_points
            kinds = _get_test_kinds(body, helper_names, plotting_names)
            for kind in kinds:
                test = HomeworkTest(kind, name, body[0].location, body, context[: positions[body[0]]])
                test.points, test.checkpoint_name = points and points / len(kinds), "" if earlier else grade_id
                yield test
    for statement in candidates:
        node = statement.node
        is_called = isinstance(node, ast.FunctionDef) and node.name in used_names
        if is_test_definition(node) and not is_called and not statement.cell.is_test:
            test_context = [other for other in context if other is not statement]
            yield HomeworkTest("definition", node.name, statement.location, [statement], test_context)
    for statement in statements:
        yield from _find_doctests(statement, context)


def _get_test_kinds(
    body: list[Statement], helper_names: set[str], plotting_names: set[str]
) -> list[Literal["code", "autotest", "example"]]:
    nodes = [statement.node for statement in body if not statement.is_definition]
    called_names = {get_called_name(child) for node in nodes for child in ast.walk(node)}
    if AUTOTEST_FUNCTION in called_names:
        return ["code", "autotest"] if any(isinstance(node, ast.Assert) for node in nodes) else ["autotest"]
    if body[0].cell.is_test or any(has_assertion(node, helper_names) for node in nodes):
        return ["code"]
    ends_in_value = body[0].cell.number and isinstance(body[-1].node, ast.Expr) and not called_names & plotting_names
    return ["example"] if ends_in_value or any(name.startswith("print") for name in called_names) else []


def _find_doctests(statement: Statement, context: list[Statement]) -> Iterator[HomeworkTest]:
    visible_texts = _get_docstrings(statement.visible_node)
    for name, text in _get_docstrings(statement.node).items():
        if ">>>" in text:
            call = build_doctest_call(text, context, "doctest.ELLIPSIS")  # pytest's default.
            visible_call = build_doctest_call(visible_texts.get(name, ""), context, "doctest.ELLIPSIS")
            body = [create_statement(call, statement.cell, visible_call)]
            test_name = f"{name or f'line_{statement.node.lineno}'}_doctest"
            yield HomeworkTest("code", test_name, statement.location, body, context, exercise=statement.exercise)


def _get_docstrings(node: ast.AST | None, prefix: str = "") -> dict[str, str]:
    """Returns the docstrings of `node` and its members by name, or the text of a top-level string by the name ""."""
    if isinstance(node, ast.Expr) and not prefix and isinstance(text := evaluate_literal(node.value), str):
        return {"": text}
    if not isinstance(node, DEFINITION_NODES):
        return {}
    members = node.body if isinstance(node, ast.ClassDef) else []
    own = {prefix + node.name: ast.get_docstring(node) or ""}
    return own | {**_get_docstrings(member, f"{prefix}{node.name}_") for member in members}


def build_doctest_call(text: str, context: Sequence[Statement], flags: str = "0") -> ast.stmt:
    """Returns a statement that runs the doctest `text` with the names that it needs from `context`."""
    text = "\n".join(DOCTEST_BLOCK.findall(text))  # The prose around the examples may describe the solution.
    free_names: set[str] = set()
    bound_names: set[str] = set()
    try:
        for example in doctest.DocTestParser().get_examples(text):
            for node in parse_source(example.source).body:
                free_names |= find_used_names(node) - bound_names
                bound_names.update(get_def_use(node).bindings)
    except SyntaxError, ValueError:
        pass  # doctest reports it when the reference is tested.
    names = sorted(name for name in free_names if any(name in statement.bound_names for statement in context))
    namespace = ", ".join(f"{name!r}: {name}" for name in names)
    return parse_source(f"run_doctest({text!r}, {{{namespace}}}, {flags})").body[0]


def is_marked_hidden(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    """Whether a name, a row's id or a decorator other than `pytest.mark.hidden` marks the test `node` as hidden."""
    for name, decorator in list_decorators(node):
        if name == "visibility" and "'visible'" not in ast.unparse(decorator):
            return True
        keywords = [child for child in ast.walk(decorator) if isinstance(child, ast.keyword)]
        labels = [name, *(ast.unparse(keyword.value) for keyword in keywords if keyword.arg in ("id", "ids"))]
        if name != "hidden" and any(map(HIDDEN_NAME.search, labels)):
            return True
    return bool(HIDDEN_NAME.search(node.name))
