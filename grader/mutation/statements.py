"""Generates edits that rewrite, move, delete or insert whole statements."""

import ast
import sys
from collections.abc import Iterator, Sequence

from grader.analysis.nodes import BLOCK_FIELDS, LOOP_NODES, get_called_name, get_first_line, list_stored_names
from grader.mutation.edits import RepairEdit, TextEdit, TextSpan
from grader.mutation.operators import OPERATOR_SYMBOLS, iter_alternative_operators
from grader.mutation.parsed_source import ParsedSource, Precedence
from grader.mutation.scopes import VariableScopes, get_variable_name

_COMPOUND_NODES = (ast.For, ast.While, ast.If, ast.With)
_MAX_MOVED_LINES = 6
_MAX_DEDENT_LEVELS = 3
_MAX_ASSIGNMENT_TARGETS = 4


def generate_statement_edits(source: ParsedSource, scopes: VariableScopes, node: ast.AST) -> Iterator[RepairEdit]:
    """Yields the edits of the statement `node`, or the missing import for the name `node`."""
    if isinstance(node, ast.Name) and scopes.is_unbound(node):
        yield from _generate_import_insertions(source, node)
    if not isinstance(node, ast.stmt):
        return
    yield from _generate_statement_rewrites(source, scopes, node)
    line_span = source.get_full_line_span(node)
    if line_span and not isinstance(source.parents[node], ast.Module | ast.ClassDef) and not _is_elif(source, node):
        if (node.end_lineno or 0) - node.lineno < _MAX_MOVED_LINES:
            yield from _StatementMover(source, node, line_span).generate_edits()
        if isinstance(node, LOOP_NODES):
            yield from _generate_loop_insertions(source, scopes, node)
    if isinstance(node, ast.FunctionDef):
        yield from _generate_function_insertions(source, scopes, node)


def _is_elif(source: ParsedSource, statement: ast.stmt) -> bool:
    return source.get_text(statement).startswith("elif")


def _generate_statement_rewrites(source: ParsedSource, scopes: VariableScopes, node: ast.stmt) -> Iterator[RepairEdit]:
    """Yields edits that turn `node` into another kind of statement."""

    def replace_keyword(kind: str, old_keyword: str, new_keyword: str) -> RepairEdit:
        start, _ = source.get_span(node)
        span = start, start + len(old_keyword)
        return source.create_edit(4, kind, node, (*span, new_keyword))._replace(highlight_spans=(span,))

    if isinstance(node, ast.AugAssign | ast.Assign):
        yield from _generate_assignment_edits(source, node)
    elif isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
        yield from _generate_discarded_value_edits(source, node)
    elif isinstance(node, ast.Break | ast.Continue | ast.Pass):
        yield from (source.create_replacement(3, "jump", node, keyword) for keyword in ("break", "continue", "pass"))
    elif isinstance(node, ast.Return) and node.value is None:
        for value in _list_possible_return_values(scopes, node):
            yield source.create_replacement(4, "return", node, f"return {value}")
    elif isinstance(node, ast.Return) and isinstance(node.value, ast.Call):
        yield replace_keyword("return", "return ", "")
    elif isinstance(node, ast.While):
        yield replace_keyword("keyword", "while", "if")
    elif isinstance(node, ast.If) and _is_elif(source, node):
        line_range = source.get_enclosing_statement(source.parents[node]).lineno, node.lineno
        yield replace_keyword("keyword", "elif", "if")._replace(line_range=line_range)
    elif isinstance(node, ast.If):
        yield replace_keyword("keyword", "if", "elif")
        yield replace_keyword("keyword", "if", "while")


def _generate_assignment_edits(source: ParsedSource, node: ast.Assign | ast.AugAssign) -> Iterator[RepairEdit]:
    """Yields edits that change the assignment operator of `node`, or turn it into a call."""
    target: ast.expr
    if isinstance(node, ast.AugAssign):
        target, symbol = node.target, OPERATOR_SYMBOLS.get(type(node.op), "")
        alternatives = [(2, ""), *iter_alternative_operators(node.op)]
    else:
        target, symbol = node.targets[-1], ""
        alternatives = [(2, "+"), (3, "-"), (3, "*")]
    offset = source.text.find(f"{symbol}=", source.get_span(target)[1], source.get_span(node.value)[0])
    if offset < 0 or isinstance(target, ast.Tuple):
        return
    operator_span = offset, offset + len(symbol) + 1
    for cost, alternative in alternatives:
        if alternative != "**":  # In a loop, the first few iterations of `**=` can exceed a candidate's time limit.
            edit = source.create_edit(cost, "assignment", node, (*operator_span, f"{alternative}="))
            yield edit._replace(highlight_spans=(operator_span,))
    name, value = source.get_text(target), source.get_text(node.value)
    if isinstance(node, ast.AugAssign):
        operand = source.get_text(node.value, Precedence.PRODUCT)
        yield source.create_replacement(5, "assignment", node, f"{name} = {name} {symbol} {operand}")
    elif isinstance(node.value, ast.Call) and value.startswith(f"{name}."):
        yield source.create_replacement(2, "assignment", node, value)  # For `xs = xs.append(x)`.
    if not isinstance(target, ast.Subscript):
        yield source.create_replacement(5, "assignment", node, f"{name}.append({value})")


def _generate_discarded_value_edits(source: ParsedSource, node: ast.Expr) -> Iterator[RepairEdit]:
    """Yields edits that return or assign the value of the expression statement `node`."""
    value, text = node.value, source.get_text(node)
    if isinstance(value, ast.Call) and get_called_name(value) == "print":
        if len(value.args) == 1:
            yield source.create_replacement(2, "return", node, f"return {source.get_text(value.args[0])}")
        return
    yield source.create_replacement(2, "return", node, f"return {text}")
    if isinstance(value, ast.Compare) and isinstance(value.ops[0], ast.Eq):
        yield source.create_replacement(1, "assignment", node, text.replace("==", "=", 1))
    receiver = getattr(value.func, "value", value) if isinstance(value, ast.Call) else value
    targets = [get_variable_name(receiver)]
    if targets[0] in ("", "np", "self", "torch"):
        targets += map(get_variable_name, ast.walk(value))
    for target in list(dict.fromkeys(filter(None, targets)))[:_MAX_ASSIGNMENT_TARGETS]:
        yield source.create_replacement(3, "unused", node, f"{target} = {text}")


class _StatementMover:
    """Generates the edits that delete `statement`, move it or change its indentation."""

    def __init__(self, source: ParsedSource, statement: ast.stmt, line_span: TextSpan) -> None:
        self._source = source
        self._statement = statement
        self._line_span = line_span
        blocks = (getattr(source.parents[statement], field, []) for field in BLOCK_FIELDS)
        self._block: list[ast.stmt] = next(block for block in blocks if statement in block)
        self._index = self._block.index(statement)
        self._removal = self._create_removal()

    def generate_edits(self) -> Iterator[RepairEdit]:
        statement = self._statement
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return
        cost = 5 if isinstance(statement, _COMPOUND_NODES) else 4
        yield self._source.create_edit(cost, "extra", statement, self._removal)
        yield from self._generate_moves_among_siblings()
        yield from self._generate_indents()
        yield from self._generate_moves_out_of_block()

    def _create_removal(self) -> TextEdit:
        source, statement = self._source, self._statement
        start, end = self._line_span
        if len(self._block) > 1:
            return start - 1, end, ""
        if source.lines[statement.lineno - 2].strip() == "else:":
            return source.get_line_end(statement.lineno - 2), end, ""
        return *source.get_span(statement), "pass"

    def _generate_moves_among_siblings(self) -> Iterator[RepairEdit]:
        block, index = self._block, self._index
        indentation = self._source.get_indentation(self._statement)
        for sibling in block[max(0, index - 3) : index]:
            yield self._create_move(4, sibling.lineno - 1, indentation, sibling)
        for sibling in block[index + 2 : index + 4]:
            yield self._create_move(5, sibling.end_lineno or 0, indentation, sibling)
        following = block[index + 1] if index + 1 < len(block) else None
        if isinstance(following, _COMPOUND_NODES):
            first_child = following.body[0]
            yield self._create_move(3, first_child.lineno - 1, self._source.get_indentation(first_child), following)
            yield self._create_move(5, following.end_lineno or 0, indentation, following)
        if isinstance(self._statement, ast.Assign):  # It may initialize a variable for each iteration of a later loop.
            cost = 3 if any(isinstance(node, ast.Name) for node in ast.walk(self._statement.value)) else 2
            for loop in block[index + 1 :]:
                if isinstance(loop, LOOP_NODES):
                    body_indentation = self._source.get_indentation(loop.body[0])
                    yield self._create_move(cost, loop.body[0].lineno - 1, body_indentation, loop)

    def _generate_indents(self) -> Iterator[RepairEdit]:
        """Yields edits that indent the statement into each block that ends directly above it."""
        source, statement = self._source, self._statement
        parent = source.get_enclosing_statement(source.parents[statement])
        previous = self._block[self._index - 1] if self._index else None
        while isinstance(previous, _COMPOUND_NODES):
            last_child = (getattr(previous, "orelse", None) or previous.body)[-1]
            text_edits = _reindent_statements(source, [statement], source.get_indentation(last_child))
            yield source.create_edit(2, "indentation", statement, *text_edits, within=parent)
            previous = last_child

    def _generate_moves_out_of_block(self) -> Iterator[RepairEdit]:
        """Yields edits that dedent the rest of the block, or move the statement before or after an enclosing one."""
        source, statement = self._source, self._statement
        remaining_statements = self._block[self._index :]
        for depth, ancestor in enumerate(source.iter_ancestors(statement)):
            if not isinstance(ancestor, _COMPOUND_NODES) or depth >= _MAX_DEDENT_LEVELS:
                break
            if _is_elif(source, ancestor):
                continue
            indentation = source.get_indentation(ancestor)
            if self._index and ancestor.end_lineno == remaining_statements[-1].end_lineno:
                text_edits = _reindent_statements(source, remaining_statements, indentation)
                edit = source.create_edit(2, "indentation", statement, *text_edits, within=ancestor)
                highlight_span = source.get_span(statement)[0], source.get_span(remaining_statements[-1])[1]
                yield edit._replace(highlight_spans=(highlight_span,))
            yield self._create_move(3 + depth, ancestor.lineno - 1, indentation, ancestor)
            yield self._create_move(3 + depth, ancestor.end_lineno or 0, indentation, ancestor)

    def _create_move(self, cost: int, after_line: int, indentation: str, crossed: ast.stmt) -> RepairEdit:
        """Returns an edit that moves the statement to below line `after_line`, into or past the statement `crossed`."""
        source, statement = self._source, self._statement
        old_indentation = source.get_indentation(statement)
        lines = source.text[slice(*self._line_span)].split("\n")
        moved_text = "".join(f"\n{indentation}{line.removeprefix(old_indentation)}" for line in lines)
        offset = source.get_line_end(after_line)
        edit = source.create_edit(cost, "place", statement, self._removal, (offset, offset, moved_text))
        line_range = min(statement.lineno, crossed.lineno), max(statement.lineno, crossed.end_lineno or 0)
        return edit._replace(line_range=line_range)


def _reindent_statements(source: ParsedSource, statements: Sequence[ast.stmt], indentation: str) -> list[TextEdit]:
    """Returns the text edits that give consecutive `statements` the new `indentation`."""
    old_indentation = source.get_indentation(statements[0])
    line_numbers = range(statements[0].lineno, (statements[-1].end_lineno or 0) + 1)
    offsets = [source.line_offsets[line] for line in line_numbers if source.lines[line - 1].startswith(old_indentation)]
    return [(offset, offset + len(old_indentation), indentation) for offset in offsets]


def _list_possible_return_values(scopes: VariableScopes, statement: ast.stmt) -> list[str]:
    """Returns the source of the values that the function may be meant to return after `statement`."""
    variables = scopes.list_visible_variables(statement, statement.end_lineno or 0)
    lengths = [f"len({name})" for name in variables if name in scopes.sequence_names]
    return [*reversed(variables), *lengths, "0", "[]", "False", "True", "-1"]


def _generate_function_insertions(
    source: ParsedSource, scopes: VariableScopes, function: ast.FunctionDef
) -> Iterator[RepairEdit]:
    """Yields edits that add a missing return, empty-input guard, defensive copy or initialization to `function`."""
    body = function.body[1:] if ast.get_docstring(function) else function.body
    if not body or not source.get_full_line_span(body[0]):
        return
    first, last = body[0], body[-1]

    def insert_first(cost: int, kind: str, new_text: str) -> RepairEdit:
        return source.create_insertion(cost, kind, first, new_text, after=False, within=first)

    if not isinstance(last, ast.Return):
        for value in _list_possible_return_values(scopes, last):
            yield source.create_insertion(3, "no return", last, f"return {value}", after=True, within=first)
    indent_unit = source.get_indentation(first).removeprefix(source.get_indentation(function))
    parameters = [parameter.arg for parameter in function.args.args]
    for name in parameters:
        if name in scopes.sequence_names:
            for value in ("0", "[]", "None", "False", "True", name):
                yield insert_first(4, "no guard", f"if len({name}) == 0:\n{indent_unit}return {value}")
            yield insert_first(5, "no copy", f"{name} = list({name})")
    local_names = [name for name in list_stored_names(function) if name not in parameters]
    for name in dict.fromkeys([*local_names, *scopes.unbound_uses]):
        initial_value = "[]" if name in scopes.sequence_names else "0"
        is_likely = name in scopes.unbound_uses and name in scopes.sequence_names
        yield insert_first(4 if is_likely else 6, "no start", f"{name} = {initial_value}")


def _generate_loop_insertions(
    source: ParsedSource, scopes: VariableScopes, loop: ast.For | ast.While
) -> Iterator[RepairEdit]:
    """Yields edits that add a missing update, reset, `break` or `continue` to the body of `loop`."""
    first, last = loop.body[0], loop.body[-1]
    if not source.get_full_line_span(last):
        return
    variables = scopes.list_visible_variables(last, last.end_lineno or 0)
    condition_names = set(map(get_variable_name, ast.walk(loop.test))) if isinstance(loop, ast.While) else set()
    for name in variables:
        if name not in scopes.sequence_names:
            cost = 3 if name in condition_names else 7
            for sign in "+-":
                yield source.create_insertion(cost, "no step", last, f"{name} {sign}= 1", after=True, within=loop)
            yield source.create_insertion(7, "no start", first, f"{name} = 0", after=False, within=loop)
        if name in scopes.index_names:
            continue
        for other_name in variables:
            if other_name != name and not scopes.get_substitution_cost(name, other_name):
                yield source.create_insertion(8, "no step", last, f"{name} = {other_name}", after=True, within=loop)
    for node in ast.walk(loop):
        if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Assign | ast.AugAssign | ast.Expr):
            branch_end = node.body[-1]
            for keyword in ("break", "continue"):
                yield source.create_insertion(4, "no step", branch_end, keyword, after=True, within=branch_end)


def _generate_import_insertions(source: ParsedSource, name: ast.Name) -> Iterator[RepairEdit]:
    """Yields an edit that imports the unbound `name`, if it is `np` or a standard library module."""
    if name.id == "np" or name.id in sys.stdlib_module_names:
        top_level_statement = [node for node in source.iter_ancestors(name) if isinstance(node, ast.stmt)][-1]
        offset = source.line_offsets[get_first_line(top_level_statement)]
        import_line = "import numpy as np\n" if name.id == "np" else f"import {name.id}\n"
        yield source.create_edit(1, "import", name, (offset, offset, import_line))
