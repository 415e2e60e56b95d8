"""Writes a homework's test as pytest code or, if it only shows values, as a script. Assertions are not changed."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from grader.analysis.names import exclude_builtins, find_used_names, get_def_use
from grader.analysis.nodes import (
    COMPREHENSION_NODES,
    DEFINITION_NODES,
    SCOPE_NODES,
    copy_node,
    get_called_name,
    get_outermost_call_name,
    list_decorators,
)
from grader.analysis.parsing import unparse_statements
from grader.analysis.rewriting import parse_statements_template, rewrite_statements, substitute_nodes
from grader.importer.discovery import HomeworkTest, is_marked_hidden
from grader.importer.homework import (
    DISPLAY_NAMES,
    ERROR_METRIC,
    Homework,
    has_assertion,
    is_display_statement,
    is_seed_call,
    is_test_definition,
)
from grader.importer.slicing import Slice, slice_test
from grader.importer.statements import AUTOTEST_FUNCTION, Statement

_ALIAS = "solution"  # Under which tests and scripts import the solution's module.
_GRADESCOPE_DECORATORS = ("visibility", "number", "tags", "hide_errors")
_NOSE_NAMES = {"ok_": "assertTrue", "eq_": "assertEqual", "assert_equals": "assertEqual"}

_DOCTEST_RUNNER = """def run_doctest(text, names, flags):
    __tracebackhide__ = True
    test = doctest.DocTestParser().get_doctest(text, globals() | names, "doctest", None, 0)
    try:
        doctest.DebugRunner(verbose=False, optionflags=flags).run(test)
    except doctest.UnexpectedException as error:
        raise error.exc_info[1] from None
    except doctest.DocTestFailure as failure:
        example = failure.example
        raise AssertionError(f"`{example.source.strip()}` shows {failure.got!r}, not {example.want!r}") from None
"""
# What nbgrader's default templates compare.
_AUTOTEST_DEFINITION = f"""def {AUTOTEST_FUNCTION}(value):
    text = round(value, 2) if type(value) is float else sorted(map(str, value)) if type(value) is set else value
    print(type(value).__name__, str(text))
"""


@dataclass(eq=False)
class RenderedTest:
    test: HomeworkTest
    nodes: list[Any]
    selection: Slice
    is_hidden: bool
    weight: float | None
    function_name: str = ""  # Within its file.

    @property
    def text(self) -> str:
        return unparse_statements(self.nodes)


def render_test(homework: Homework, test: HomeworkTest) -> list[RenderedTest]:
    """Returns `test` in full, preceded by a visible version without points if only some of its lines are hidden."""
    full = _render_view(homework, test, is_visible=False)
    if test.is_hidden:
        return [full]
    visible = _render_view(homework, test, is_visible=True)
    if visible.text == full.text:
        return [visible]
    if not (visible.selection.sources and (test.is_script or any(map(_has_check, visible.nodes)))):
        return [full]
    visible.weight = None if test.points is None else 0
    if test.kind == "definition" and isinstance(definition := full.nodes[-1], ast.ClassDef):
        visible_methods = {ast.dump(member) for member in visible.nodes[-1].body if is_test_definition(member)}
        members = [member for member in definition.body if ast.dump(member) not in visible_methods]
        if any(map(is_test_definition, members)) and unparse_statements(full.nodes[:-1]) in visible.text:
            full.nodes[-1] = copy_node(definition, body=members)
    return [visible, full]


def format_test_file(tests: Sequence[RenderedTest], module: str) -> str:
    """Returns a pytest file with `tests`, which import the solution as `module`. Sets each one's `function_name`."""
    parts: list[str] = []
    star_imports: dict[str, None] = {}  # They are not allowed in a function.
    function_names = {rendered.nodes[-1].name for rendered in tests if rendered.test.kind == "definition"}
    for rendered in tests:
        star_imports |= {ast.unparse(node): None for node in rendered.nodes if is_star_import(node)}
        nodes = [node for node in rendered.nodes if not is_star_import(node)]
        if rendered.test.kind == "definition":
            rendered.function_name = nodes[-1].name
        else:
            name = "test_" + re.sub(r"\W+", "_", rendered.test.name, flags=re.A).removeprefix("test_")
            while name in function_names:
                name += "_"
            function_names.add(name)
            rendered.function_name = name
            nodes = [_wrap_in_function(name, nodes, rendered.test.uses_numpy_1_repr)]
        if rendered.weight not in (None, 1):
            mark = ast.parse(f"pytest.mark.weight({rendered.weight!r})", mode="eval").body
            nodes[-1] = copy_node(nodes[-1], decorator_list=[mark, *nodes[-1].decorator_list])
        earlier_parts = set(parts)
        parts += [part for node in nodes if (part := unparse_statements([node])) not in earlier_parts]
    has_doctest = any("run_doctest(" in part for part in parts)
    imports = [*["import doctest"] * has_doctest, "import pytest", *star_imports, f"import {module} as {_ALIAS}\n"]
    return "\n\n".join(["\n".join(imports), *[_DOCTEST_RUNNER] * has_doctest, *parts])


def format_script(rendered: RenderedTest) -> str:
    definitions = _AUTOTEST_DEFINITION if rendered.test.kind == "autotest" else ""
    return f"import {_ALIAS}\n" * (f"{_ALIAS}." in rendered.text) + definitions + rendered.text


def _render_view(homework: Homework, test: HomeworkTest, *, is_visible: bool) -> RenderedTest:
    display_names = DISPLAY_NAMES - homework.own_names
    views = ((each, each.visible_node if is_visible else each.node) for each in [*test.context, *test.body])
    nodes = {statement: _remove_displays(node, display_names) for statement, node in views if node}
    required = [statement for statement in test.body if statement in nodes and not statement.is_import]
    if test.kind == "definition" and required:
        nodes[required[0]] = _convert_test_definition(nodes[required[0]], is_visible)
        required = [statement for statement in required if nodes[statement]]
        nodes = {statement: node for statement, node in nodes.items() if node}
    elif test.kind == "example":
        required = _select_printed_values(nodes, test.body)
    selection = slice_test(homework, test, nodes, required)
    output = []
    for statement, node in selection.nodes.items():
        output += _adapt_statement(node, test, is_setup=statement not in required)
    stored_names = {*get_def_use(node).bindings for node in output} | homework.rebound_names
    answer_names = {*statement.bound_names for statement in selection.sources if statement.exercise}
    # A script has the answers as globals, and only needs the module in order to change one.
    qualified_names = selection.remote_names - (answer_names - stored_names if test.is_script else set())
    output = [*_qualify_statement(node, qualified_names) for node in output]
    unbound_names = exclude_builtins(find_used_names(*output)) - stored_names - selection.remote_names - {_ALIAS}
    star_imports = [node for node in nodes.values() if unbound_names and is_star_import(node)]
    return RenderedTest(test, star_imports + output, selection, not is_visible, test.points)


def _remove_displays(node: ast.stmt, display_names: frozenset[str]) -> ast.stmt:
    if display_names.isdisjoint(find_used_names(node)):
        return node
    statements = rewrite_statements([node], lambda child: [] if is_display_statement(child) else None)
    return statements[0] if statements else ast.Pass()


def _adapt_statement(node: Any, test: HomeworkTest, *, is_setup: bool) -> list[ast.stmt]:
    """Returns `node` without the checks that are not part of `test`. `is_setup` is true if it is of an earlier test."""

    def adapt(child: Any) -> list[ast.stmt] | None:
        called_name = get_outermost_call_name(child)
        if isinstance(child, ast.ImportFrom) and child.module == "nose.tools":  # Which no longer installs.
            name = child.names[0].name
            method = _NOSE_NAMES.get(name) or re.sub(r"_(\w)", lambda match: match[1].upper(), name)
            template = f"import unittest\n{child.names[0].asname or name} = unittest.TestCase().{method}"
            return parse_statements_template(template) if name != "*" else None
        if isinstance(child, ast.Pass):
            return []
        if called_name == AUTOTEST_FUNCTION:
            return [child] if test.kind == "autotest" and not is_setup else []
        if called_name == "print" and test.is_script:
            return [child] if test.kind == "example" and not is_setup else []
        if not (isinstance(child, ast.Assert | ast.Expr) and (is_setup or test.is_script)) or is_seed_call(child):
            return None
        value = child.test if isinstance(child, ast.Assert) else child.value
        if is_display_statement(child) or not any(isinstance(part, ast.Call) for part in ast.walk(value)):
            return []
        template = "try:\n    _ = VALUE\nexcept Exception:\n    pass" if is_setup else "_ = VALUE"
        return parse_statements_template(template, VALUE=value)

    return rewrite_statements([node], adapt)


def _qualify_statement(node: Any, names: set[str]) -> list[ast.stmt]:
    """Returns `node` with each global in `names` replaced by that attribute of the solution's module."""

    def qualify(child: Any, global_names: set[str]) -> Any:
        if isinstance(child, ast.Name) and child.id == _ALIAS and _ALIAS not in global_names:
            return ast.Name(f"{_ALIAS}_", child.ctx)
        if isinstance(child, ast.Name):
            return ast.Attribute(ast.Name(_ALIAS), child.id, child.ctx) if child.id in global_names else child
        if not isinstance(child, (*SCOPE_NODES, *COMPREHENSION_NODES)):
            return None
        inner_names = global_names & (find_used_names(child) | _find_global_declarations(child))
        return substitute_nodes(child, lambda inner: None if inner is child else qualify(inner, inner_names))

    statements = [substitute_nodes(node, lambda child: qualify(child, names))]
    if isinstance(node, DEFINITION_NODES) and node.name in names:
        statements += parse_statements_template(f"{_ALIAS}.{node.name} = {node.name}")
    return statements


def _find_global_declarations(*nodes: ast.AST) -> set[str]:
    return {*child.names for node in nodes for child in ast.walk(node) if isinstance(child, ast.Global)}


def _wrap_in_function(name: str, nodes: list[Any], uses_numpy_1_repr: bool) -> Any:
    if uses_numpy_1_repr:
        import_node, with_node = parse_statements_template("import numpy\nwith numpy.printoptions(legacy='1.25'): pass")
        nodes = [import_node, copy_node(with_node, body=nodes)]
    declarations = [ast.Global(sorted(names))] if (names := _find_global_declarations(*nodes)) else []
    return copy_node(parse_statements_template(f"def {name}(): pass")[0], body=declarations + (nodes or [ast.Pass()]))


def _convert_test_definition(node: Any, is_visible: bool) -> Any:
    """Returns `node` with pytest's marks for Gradescope's. If `is_visible`, it is without what is marked as hidden."""
    if not is_test_definition(node):
        return node
    if is_visible and is_marked_hidden(node):
        return None
    decorators = []
    for name, decorator in list_decorators(node):
        if name == "weight" and isinstance(decorator, ast.Call):
            decorators.append(copy_node(decorator, func=ast.parse("pytest.mark.weight", mode="eval").body))
        elif name not in _GRADESCOPE_DECORATORS:
            decorators.append(decorator)
    is_class = isinstance(node, ast.ClassDef)
    body = [_convert_test_definition(member, is_visible) for member in node.body] if is_class else node.body
    converted = copy_node(node, decorator_list=decorators, body=list(filter(None, body)))
    return converted if is_test_definition(converted) else None


def _select_printed_values(nodes: dict[Statement, Any], body: list[Statement]) -> list[Statement]:
    """Rewrites the prints of `body` in `nodes` to show only results of the solution. Returns those that show any."""
    tainted_names: set[str] = set()

    def rewrite_print(node: Any) -> list[ast.stmt] | None:
        is_print = isinstance(node, ast.Expr) and get_outermost_call_name(node).startswith("print")
        if not (is_print or (node is body[-1].node and body[-1].cell.number and isinstance(node, ast.Expr))):
            return None
        arguments = node.value.args if is_print else [node.value]
        values = [*_find_results(argument, tainted_names) for argument in arguments]
        return [ast.Expr(ast.Call(ast.Name("print"), values))] if values else []

    required = []
    for statement, node in nodes.items():
        if statement.exercise or tainted_names & statement.used_names:
            is_call = isinstance(node, ast.Expr) and not get_outermost_call_name(node).startswith("print")
            tainted_names |= statement.bound_names | (get_def_use(node).call_operands if is_call else set())
        else:
            tainted_names -= statement.bound_names
        if statement in body and not (statement.is_definition or is_display_statement(node)):
            nodes[statement] = next(iter(rewrite_statements([node], rewrite_print)), ast.Pass())
            if any(get_called_name(child) == "print" for child in ast.walk(nodes[statement])):
                required.append(statement)
    return required and required + [statement for statement in body if is_seed_call(statement.node)]


def _find_results(node: Any, tainted_names: set[str]) -> Iterator[ast.expr]:
    """Yields the values in `node` that depend on `tainted_names`, without formatting or a measure of their error."""
    if tainted_names.isdisjoint(find_used_names(node)):
        return
    called_name = get_called_name(node)
    is_formatting = isinstance(node, ast.JoinedStr | ast.FormattedValue | ast.Tuple) or called_name in ("format", "str")
    if isinstance(node, ast.BinOp):
        is_formatting = isinstance(node.left, ast.Constant) and isinstance(node.left.value, str)
    is_difference = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
    is_distance = called_name in ("abs", "norm") or ERROR_METRIC.fullmatch(called_name)
    if is_formatting or is_difference or is_distance:
        for child in node.args if called_name else ast.iter_child_nodes(node):
            yield from _find_results(child, tainted_names) if isinstance(child, ast.expr) else ()
    else:
        yield node


def is_star_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.names[0].name == "*"


def _has_check(node: ast.stmt) -> bool:
    return has_assertion(node) or is_test_definition(node) or get_outermost_call_name(node) == "run_doctest"
