"""Finds otter's tests, in test cells, test files and notebook metadata, and gives them points by otter's rules."""

import ast
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from grader.analysis.nodes import copy_node, get_keyword_arguments, list_decorators
from grader.analysis.parsing import evaluate_literal, parse_source
from grader.importer.cells import Cell, HomeworkFile, parse_points
from grader.importer.discovery import HomeworkTest, build_doctest_call
from grader.importer.homework import Homework, create_statement
from grader.importer.statements import Statement, split_into_statements
from grader.sandbox.guest.checkpoint import has_check_call
from grader.utils.errors import GraderError

type _Case = tuple[list[Statement], dict[str, Any]]  # A test's body and its settings.


def find_otter_notebook_tests(homework: Homework) -> Iterator[HomeworkTest]:
    """Yields the tests in the test cells of `homework`, or else those in its metadata."""
    context: list[Statement] = []
    has_test_cells = False
    for question, statements in groupby(homework.statements, lambda statement: statement.cell.question):
        cases: list[_Case] = []
        for cell, group in groupby(statements, lambda statement: statement.cell):
            if question and cell.is_test:
                cases.append((_convert_test_cell(cell, [statement.node for statement in group], context), cell.config))
            else:
                context += group
        if question and cases:
            has_test_cells = True
            yield from _build_tests(homework, question.config | {"name": question.name}, cases, list(context))
    for name, spec in () if has_test_cells else homework.file.otter_tests.items():
        cell = Cell(homework.file.path, 0, spec if isinstance(spec, str) else f"test = {spec!r}")
        file = HomeworkFile(cell.path, [cell])
        yield from find_otter_file_tests(homework, split_into_statements(file, homework.notices), name)


def find_otter_file_tests(homework: Homework, statements: list[Statement], name: str) -> list[HomeworkTest]:
    """Returns the tests in `statements`, if they are those of an OK-format or an exception-based file."""
    config: dict[str, Any] = {"name": name}
    cases: list[_Case] = []
    helpers = []
    for statement in statements:
        node = statement.node
        value = evaluate_literal(node.value) if isinstance(node, ast.Assign) else None
        if statement.bound_names == {"test"} and isinstance(value, dict) and "suites" in value:
            config |= value
            cases += _convert_ok_suites(statement, value, homework.statements)
        elif statement.bound_names & {"name", "points", "all_or_nothing"}:
            config[min(statement.bound_names)] = value
        elif statement.is_definition and (decorator := dict(list_decorators(node)).get("test_case")):
            settings = {key: evaluate_literal(value) for key, value in get_keyword_arguments(decorator).items()}
            function = copy_node(node, decorator_list=[])
            cases.append((_call_test_function(function, statement.cell, homework.statements), settings))
        else:
            statement.is_test = True
            helpers.append(statement)
    if not cases:
        return []
    ends = [end for end, each in enumerate(homework.statements, 1) if has_check_call(each.node, str(config["name"]))]
    context = homework.statements[: max(ends, default=None)]  # Otter keeps the result of the last check.
    return _build_tests(homework, config, cases, [*context, *helpers])


def _convert_ok_suites(statement: Statement, spec: dict[str, Any], context: list[Statement]) -> Iterator[_Case]:
    visible_text = ast.unparse(statement.visible_node) if statement.visible_node else ""
    try:
        for suite in spec["suites"]:
            for case in suite["cases"]:
                parts = [suite.get("setup") or "", case["code"], suite.get("teardown") or ""]
                call = build_doctest_call("\n".join(map(textwrap.dedent, parts)).strip("\n"), context)
                is_hidden = case.get("hidden", True) or repr(case["code"]) not in visible_text  # Otter's default.
                yield [create_statement(call, statement.cell)], case | {"hidden": is_hidden}
    except LookupError, TypeError, AttributeError:
        raise GraderError(f"{statement.location}: this is not a test in the OK format.") from None


def _convert_test_cell(cell: Cell, nodes: list[Any], context: list[Statement]) -> list[Statement]:
    """A cell that defines a test function is exception-based. Any other is a doctest of its saved output."""
    if isinstance(nodes[0], ast.FunctionDef) and nodes[0].name.startswith("test") and len(nodes) <= 2:
        return _call_test_function(nodes[0], cell, context)
    examples = [">>> " + ast.unparse(node).replace("\n", "\n... ") for node in nodes]
    output = [line if line.strip() else "<BLANKLINE>" for line in cell.output.splitlines()]
    return [create_statement(build_doctest_call("\n".join(examples + output), context), cell)]


def _call_test_function(function: Any, cell: Cell, context: Sequence[Statement]) -> list[Statement]:
    """Returns `function` and a call of it. Otter passes globals by name, and `env` as a dict of them."""
    global_names = {*statement.bound_names for statement in context}
    constants = {node.value for node in ast.walk(function) if isinstance(node, ast.Constant)}
    values = {name: name for name in global_names}
    values["env"] = "{" + ", ".join(f"{name!r}: {name}" for name in sorted(global_names) if name in constants) + "}"
    arguments = ", ".join(values.get(parameter.arg, "None") for parameter in function.args.args)
    return [create_statement(node, cell) for node in (function, parse_source(f"{function.name}({arguments})").body[0])]


def _build_tests(
    homework: Homework, config: dict[str, Any], cases: list[_Case], context: list[Statement]
) -> list[HomeworkTest]:
    """Returns a test for each of `cases` of the question that `config` describes."""
    name = str(config["name"])
    locations = [body[0].cell.format_location() if body[0].cell.number else name for body, _ in cases]
    points = _distribute_points(config.get("points"), [settings.get("points") for _, settings in cases], locations[0])
    tests = []
    for index, (body, settings) in enumerate(cases):
        test_name, is_hidden = f"{name}_{index + 1}", bool(settings.get("hidden"))
        homework.add_answer_variables(body[-1].used_names, name, context)
        tests.append(HomeworkTest("code", test_name, locations[index], body, context, points[index], is_hidden, name))
        if settings.get("success_message") or settings.get("failure_message"):
            homework.notices["Otter's success and failure messages were left out."].append(test_name)
    if config.get("all_or_nothing") and len(tests) > 1:
        body, is_hidden = [*test.body for test in tests], any(test.is_hidden for test in tests)
        for test in tests:
            test.points = 0
        tests.append(HomeworkTest("code", f"{name}_all", locations[0], body, context, sum(points), is_hidden, name))
    for test in tests:
        test.is_from_otter, test.checkpoint_name = True, name
    return tests


def _distribute_points(total: object, stated_points: list[object], location: str) -> list[float]:
    """`total` is a number, a list, `{each: N}` or None. Tests without `stated_points` share what remains of it."""
    if isinstance(total, list):
        if len(total) != len(stated_points):
            raise GraderError(f"{location}: the question lists {len(total)} points for {len(stated_points)} tests.")
        stated_points = total
        total = None
    elif isinstance(total, dict):
        total = (parse_points(total.get("each", 1), location) or 0) * len(stated_points)
    points = [parse_points(value, location) for value in stated_points]
    stated_total = sum(filter(None, points))
    total = parse_points(total, location)
    remainder = max(0, ((stated_total or 1) if total is None else total) - stated_total)
    return [remainder / points.count(None) if value is None else value for value in points]
