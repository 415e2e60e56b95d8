"""Generates edits of the values in an expression: variables, constants, subscripts, and missing terms or factors."""

import ast
from collections.abc import Iterator
from itertools import combinations

from grader.analysis.nodes import get_called_name
from grader.mutation.edits import RepairEdit
from grader.mutation.node_mutations import generate_node_mutations, get_numeric_value
from grader.mutation.parsed_source import ParsedSource, Precedence, get_precedence
from grader.mutation.scopes import VariableScopes, get_variable_name

# The cost and the kind of the edits that `generate_node_mutations` gives for each node type.
_MUTATION_COSTS_AND_KINDS: dict[type, tuple[int, str]] = {
    ast.BinOp: (3, "terms"),
    ast.UnaryOp: (2, "sign"),
    ast.BoolOp: (4, "condition"),
    ast.IfExp: (5, "branches"),
    ast.Call: (3, "call"),
}
_TRIVIAL_LITERALS = ("0", "[]", "()", "None", "False", "True", "''", "{}")
_COMMON_SLICES = ("1:", ":-1", "::-1", ":")
_MAX_SWAPPED_ELEMENTS = 5
_MAX_RENAMED_USES = 20
_MAX_REPLACED_CHARACTERS = 16  # Of an expression that is replaced whole by a variable.


def generate_value_edits(source: ParsedSource, scopes: VariableScopes, node: ast.AST) -> Iterator[RepairEdit]:
    """Yields the edits that change the value of the expression `node`."""
    if not isinstance(node, ast.expr) or isinstance(node, ast.Starred):
        return
    parent = source.parents[node]
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) <= _MAX_SWAPPED_ELEMENTS:
        cost = 1 if isinstance(parent, ast.Return) else 2  # A problem specifies the order of a result.
        yield from (source.create_swap(cost, "order", node, *pair) for pair in combinations(node.elts, 2))
    if isinstance(node, ast.Subscript):
        yield from _generate_subscript_edits(source, node)
    if isinstance(parent, ast.Expr) and isinstance(node, ast.Constant):
        return  # A docstring, or the starter's `...`.
    if get_variable_name(node):
        yield from _generate_variable_edits(source, scopes, node)
    if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) or node is getattr(parent, "func", None):
        return
    yield from _generate_mutation_edits(source, scopes, node)
    if isinstance(parent, ast.Expr | ast.Attribute) or isinstance(node, ast.Slice):
        return
    is_constant = isinstance(node, ast.Constant) or get_numeric_value(node) is not None
    if is_constant or source.get_text(node) in _TRIVIAL_LITERALS:
        yield from _generate_constant_edits(source, scopes, node)
    elif not (isinstance(parent, ast.Subscript) and node is parent.value):
        yield from _generate_expression_replacements(source, scopes, node)
        yield from _generate_container_edits(source, node)
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.BinOp | ast.UnaryOp):
            yield from _generate_off_by_one_edits(source, scopes, node)
            yield from _generate_missing_operand_edits(source, scopes, node)
    if _is_plus_or_minus_one(node) and isinstance(parent, ast.Assign):
        yield from _generate_counter_bounds(source, scopes, node)


def _generate_mutation_edits(source: ParsedSource, scopes: VariableScopes, node: ast.expr) -> Iterator[RepairEdit]:
    """Yields the mutations of `node` from `generate_node_mutations`, as text edits."""
    if get_numeric_value(node) is not None:
        cost, kind = 2, "constant"
    else:
        cost, kind = _MUTATION_COSTS_AND_KINDS.get(type(node), (0, ""))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        kind = "condition"
    for mutation in generate_node_mutations(node):
        precedence = get_precedence(mutation)
        if _is_plus_or_minus_one(node) and mutation is getattr(node, "left", None):
            yield source.create_replacement(1, "off by one", node, source.get_text(mutation), precedence)
        if mutation in source.parents:
            new_text = source.get_text(mutation)
        elif "\n" in source.get_text(node):
            continue  # Unparsing it would lose the learner's formatting.
        else:
            new_text = ast.unparse(mutation)
        # An index offset of 2 passes the cases by coincidence more often than it is the intended fix.
        is_unlikely = scopes.is_used_as_index(node) and get_numeric_value(mutation) in (2, -2)
        yield source.create_replacement(7 if is_unlikely else cost, kind, node, new_text, precedence)


def _generate_variable_edits(source: ParsedSource, scopes: VariableScopes, node: ast.expr) -> Iterator[RepairEdit]:
    """Yields edits that replace the variable `node` with another, or subscript it."""
    name, parent = get_variable_name(node), source.parents[node]
    variables = scopes.list_visible_variables(node)
    if isinstance(node, ast.Name) and (scopes.is_unbound(node) or node in scopes.misused_builtins.get(name, ())):
        yield from _generate_spelling_corrections(source, scopes, node)
    elif name not in variables and (isinstance(parent, ast.Attribute) or node is getattr(parent, "func", None)):
        return  # It names a function or a module.
    if name in scopes.shadowing_occurrences:
        yield from _generate_shadowing_corrections(source, scopes.shadowing_occurrences[name], node, name)
    is_target = isinstance(getattr(node, "ctx", None), ast.Store)
    excluded_names = [name, *_list_cancelling_variables(parent)]
    for other_name in variables:
        if other_name not in excluded_names:
            is_unread = other_name not in scopes.read_names
            cost = 3 + scopes.get_substitution_cost(name, other_name) + is_target - is_unread
            yield source.create_replacement(cost, "variable", node, other_name)
    if is_target:
        return
    if isinstance(parent, ast.Assign | ast.UnaryOp) or node is getattr(parent, "test", None):  # It may be a flag.
        for other_name in variables:
            if other_name not in scopes.read_names:
                yield source.create_replacement(4, "condition", node, f"{name} or {other_name}", Precedence.OR)
    is_sequence, is_index = name in scopes.sequence_names, name in scopes.index_names
    for other_name in variables:
        if other_name in scopes.index_names and not is_index:
            yield source.create_replacement(4 if is_sequence else 6, "index", node, f"{name}[{other_name}]")
    if is_sequence:
        yield source.create_replacement(5, "variable", node, f"len({name})")
        for subscript in (*_COMMON_SLICES, "0", "-1"):
            is_other_dimension = subscript == "0" and get_called_name(parent) == "len"
            yield source.create_replacement(3 if is_other_dimension else 5, "slice", node, f"{name}[{subscript}]")
    elif is_index and not scopes.is_used_as_index(node):
        for other_name in variables:
            if other_name in scopes.sequence_names:
                yield source.create_replacement(5, "variable", node, f"{other_name}[{name}]")


def _generate_spelling_corrections(
    source: ParsedSource, scopes: VariableScopes, node: ast.Name
) -> Iterator[RepairEdit]:
    """Yields edits that rename all uses of the unbound name or misused builtin `node`, if it is the first of them."""
    uses = scopes.unbound_uses[node.id] if scopes.is_unbound(node) else scopes.misused_builtins[node.id]
    if node is uses[0] and len(uses) <= _MAX_RENAMED_USES:
        spans = tuple(map(source.get_span, uses))
        costs = dict.fromkeys(scopes.list_visible_variables(node), 2)
        for correction, cost in (costs | dict.fromkeys(scopes.find_similar_names(node), 1)).items():
            text_edits = tuple((*span, correction) for span in spans)
            yield RepairEdit(cost, "name", text_edits, spans, (node.lineno, uses[-1].lineno))


def _generate_shadowing_corrections(
    source: ParsedSource, occurrences: list[ast.Name | ast.arg], node: ast.expr, name: str
) -> Iterator[RepairEdit]:
    """Yields an edit that renames the `occurrences` of a variable that hides the builtin `name`, if `node` is last."""
    if node is occurrences[-1] and len(occurrences) <= _MAX_RENAMED_USES:
        spans = [(start, start + len(name)) for start, _ in map(source.get_span, occurrences)]
        text_edits = tuple((*span, f"{name}_") for span in spans)
        yield RepairEdit(1, "name", text_edits, (spans[0],), (occurrences[0].lineno, node.lineno))


def _list_cancelling_variables(operation: ast.AST) -> list[str]:
    """Returns the variables that would make `operation` trivial as its other operand, as in `x > x` or `i - i`.

    Such code is never intended, but it may pass the cases by coincidence.
    """
    if isinstance(operation, ast.Compare) or isinstance(getattr(operation, "op", None), ast.Sub | ast.Div | ast.Mod):
        return list(map(get_variable_name, ast.iter_child_nodes(operation)))
    return []


def _generate_constant_edits(source: ParsedSource, scopes: VariableScopes, node: ast.expr) -> Iterator[RepairEdit]:
    """Yields edits that replace the literal `node` with a common constant or a variable, never a fitted number."""

    def replace_constant(cost: int, new_text: str, precedence: int = Precedence.ATOM) -> RepairEdit:
        return source.create_replacement(cost, "constant", node, new_text, precedence)

    text, number, parent = source.get_text(node), get_numeric_value(node), source.parents[node]
    is_index = scopes.is_used_as_index(node)
    if number is not None and not isinstance(number, bool):
        replacements = [0, 1, -1, -number]
        if isinstance(parent, ast.List | ast.Assign):
            replacements.append(float(number))
        for replacement in replacements:
            yield replace_constant(3, repr(replacement), Precedence.UNARY if replacement < 0 else Precedence.ATOM)
        if isinstance(parent, ast.Assign):
            yield from (replace_constant(5, infinity) for infinity in ("float('inf')", "float('-inf')"))
    if text in _TRIVIAL_LITERALS and not is_index:
        yield from (replace_constant(4 if text == "0" else 3, literal) for literal in _TRIVIAL_LITERALS)
    if isinstance(parent, ast.keyword):
        return
    excluded_names = _list_cancelling_variables(parent)
    for name in scopes.list_visible_variables(node):
        if name in excluded_names:
            continue
        if name not in scopes.sequence_names:
            yield replace_constant(4 if (name in scopes.index_names) == is_index else 5, name)
        elif isinstance(parent, ast.Return | ast.Assign):
            yield from (replace_constant(5, value) for value in (name, f"len({name})", f"{name}[0]", f"{name}[-1]"))
        elif isinstance(parent, ast.AugAssign) and number == 1:
            yield replace_constant(4, f"len({name})")


def _generate_expression_replacements(
    source: ParsedSource, scopes: VariableScopes, node: ast.expr
) -> Iterator[RepairEdit]:
    """Yields edits that replace all of `node` with a variable, a length or a trivial literal."""
    parent = source.parents[node]
    is_returned, is_index = isinstance(parent, ast.Return), scopes.is_used_as_index(node)
    is_variable, is_subscript = bool(get_variable_name(node)), isinstance(node, ast.Subscript)
    is_short = len(source.get_text(node)) <= _MAX_REPLACED_CHARACTERS
    if is_subscript or (is_short and (is_returned or isinstance(node, ast.Call | ast.BinOp | ast.List | ast.Tuple))):
        for name in scopes.list_visible_variables(node):
            if not is_variable:
                yield source.create_replacement(5 if is_subscript else 6, "value", node, name)
            if name in scopes.sequence_names and (is_returned or is_index):
                yield source.create_replacement(5, "value", node, f"len({name})")
    is_whole_value = is_returned or is_index or isinstance(parent, ast.Assign | ast.AugAssign)
    if is_whole_value and (is_variable or is_subscript or isinstance(node, ast.List)):
        yield from (source.create_replacement(6, "value", node, literal) for literal in ("0", "1", "[]"))


def _generate_container_edits(source: ParsedSource, node: ast.expr) -> Iterator[RepairEdit]:
    """Yields edits that wrap `node` in a list or tuple, or unwrap or convert one that has a single element."""
    parent = source.parents[node]
    is_returned = isinstance(parent, ast.Return)
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) == 1:
        element = source.get_text(node.elts[0])
        other_container = f"[{element}]" if isinstance(node, ast.Tuple) else f"({element},)"
        yield source.create_replacement(4, "type", node, other_container)
        yield source.create_replacement(4, "type", node, element, get_precedence(node.elts[0]))
    elif is_returned or (isinstance(parent, ast.AugAssign | ast.BinOp) and isinstance(parent.op, ast.Add)):
        element = source.get_text(node)
        for container in (f"[{element}]", f"({element},)"):
            yield source.create_edit(5, "type", node, (*source.get_parenthesized_span(node), container))
    if is_returned and isinstance(node, ast.BinOp):
        pair = f"{source.get_text(node.left)}, {source.get_text(node.right)}"
        yield source.create_replacement(5, "operator", node, pair)


def _is_sum_or_difference(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _is_plus_or_minus_one(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and _is_sum_or_difference(node) and get_numeric_value(node.right) == 1


def _generate_off_by_one_edits(source: ParsedSource, scopes: VariableScopes, node: ast.expr) -> Iterator[RepairEdit]:
    """Yields edits that add 1 to `node`, or subtract 1 from it."""
    name, parent = get_variable_name(node), source.parents[node]
    if name in scopes.sequence_names or _is_sum_or_difference(parent):
        return
    if _is_plus_or_minus_one(node):
        return  # Its literal 1 is edited instead.
    is_count = name in scopes.index_names or get_called_name(node) in ("len", "int", "index")
    if scopes.is_used_as_index(node):
        cost = 2
    elif is_count or isinstance(parent, ast.Return):
        cost = 4
    else:
        cost = 6
    term = source.get_text(node, Precedence.SUM)
    for sign in "+-":
        yield source.create_replacement(cost, "off by one", node, f"{term} {sign} 1", Precedence.SUM)


def _generate_counter_bounds(source: ParsedSource, scopes: VariableScopes, counter: ast.expr) -> Iterator[RepairEdit]:
    """Yields edits that wrap or cap the incremented `counter` at an attribute, as a ring buffer does."""
    for name in scopes.list_visible_variables(counter):
        if name.startswith("self.") and name not in scopes.sequence_names:
            text = source.get_text(counter)
            yield source.create_replacement(4, "terms", counter, f"({text}) % {name}", Precedence.PRODUCT)
            yield source.create_replacement(4, "call", counter, f"min({text}, {name})")


def _generate_missing_operand_edits(
    source: ParsedSource, scopes: VariableScopes, node: ast.expr
) -> Iterator[RepairEdit]:
    """Yields edits that apply one more arithmetic operation to `node`."""
    parent = source.parents[node]
    is_index = scopes.is_used_as_index(node)
    is_arithmetic = isinstance(parent, ast.BinOp | ast.AugAssign) or isinstance(node, ast.BinOp)
    if not (is_arithmetic or is_index or isinstance(parent, ast.Assign | ast.Return | ast.Call)):
        return
    if get_called_name(parent) in ("len", "enumerate", "zip", "reversed", "print"):
        return
    penalty = 0 if is_arithmetic else 1
    # An operand that is added to a term or a factor would duplicate the edit of the whole sum or product.
    is_factor = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Mult)
    is_term = _is_sum_or_difference(parent)
    term, factor = source.get_text(node, Precedence.SUM), source.get_text(node, Precedence.PRODUCT)

    def replace_node(cost: int, kind: str, new_text: str, precedence: int) -> RepairEdit:
        return source.create_replacement(cost + penalty, kind, node, new_text, precedence)

    def append_term(cost: int, operand: str) -> list[RepairEdit]:
        return [replace_node(cost, "missing term", f"{term} {sign} {operand}", Precedence.SUM) for sign in "+-"]

    def append_factor(cost: int, operation: str) -> RepairEdit:
        return replace_node(cost, "missing factor", f"{factor} {operation}", Precedence.PRODUCT)

    if not is_index:
        yield replace_node(3, "sign", f"-{factor}", Precedence.PRODUCT)
        yield replace_node(5, "terms", f"1 - {factor}", Precedence.SUM)
        is_difference = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)  # It may be a distance.
        yield replace_node(4 if is_difference else 5, "call", f"abs({source.get_text(node)})", Precedence.ATOM)
        square = f"{source.get_text(node, Precedence.ATOM)} ** 2"
        yield replace_node(4 if is_difference else 6, "missing factor", square, Precedence.POWER)
        if not is_factor:
            yield from (append_factor(6, operation) for operation in ("* 2", "/ 2"))
    for name in scopes.list_visible_variables(node):
        cost = 6 + (name in scopes.sequence_names) - 2 * (name not in scopes.read_names)
        if not is_term and (name in scopes.index_names) == is_index:
            yield from append_term(cost, name)
        if is_factor or is_index:
            continue
        yield append_factor(cost, f"* {name}")
        yield append_factor(cost, f"/ {name}")
        if name in scopes.sequence_names:
            yield append_factor(cost, f"/ len({name})")
        elif name not in scopes.index_names:
            yield append_factor(cost + 1, f"* (1 - {name})")
    if is_index:
        return
    for name, element in _find_current_elements(source, scopes, node).items():
        cost = 8 if name in scopes.read_names else 5
        if not is_term:
            yield from append_term(cost, element)
        if not is_factor:
            yield append_factor(cost, f"* {element}")
            yield append_factor(cost, f"* (1 - {element})")


def _find_current_elements(source: ParsedSource, scopes: VariableScopes, node: ast.AST) -> dict[str, str]:
    """Maps each sequence or unread variable `xs` to `xs[i]`, where `i` is the index of the loop around `node`."""
    loop = next((ancestor for ancestor in source.iter_ancestors(node) if isinstance(ancestor, ast.For)), None)
    index_name = get_variable_name(loop.target) if loop else ""
    if index_name not in scopes.index_names:
        return {}
    return {
        name: f"{name}[{index_name}]"
        for name in scopes.list_visible_variables(node)
        if name in scopes.sequence_names or name not in scopes.read_names
    }


def _generate_subscript_edits(source: ParsedSource, node: ast.Subscript) -> Iterator[RepairEdit]:
    """Yields edits that swap or remove the index of `node`, or turn it into a slice or a call."""
    index, sequence = node.slice, source.get_text(node.value, Precedence.ATOM)
    if isinstance(node.value, ast.Subscript):
        yield source.create_swap(2, "index", node, node.value.slice, index)
    if not isinstance(node.ctx, ast.Load):
        return
    adds_axis = isinstance(index, ast.Tuple) and source.get_text(index).endswith(("None", "newaxis"))
    yield source.create_replacement(2 if adds_axis else 4, "index", node, sequence)
    if isinstance(index, ast.Slice):
        bounds = [source.get_text(bound) for bound in (index.lower, index.upper) if bound]
        complements = [f"{bound}:" if index.upper else f":{bound}" for bound in bounds]
        for subscript in dict.fromkeys([*complements, *_COMMON_SLICES, *bounds]):
            yield source.create_replacement(3, "slice", node, f"{sequence}[{subscript}]")
    else:
        index_text = source.get_text(index)
        yield source.create_replacement(3, "brackets", node, f"{sequence}({index_text})")
        for subscript in (f"{index_text}:", f":{index_text}"):
            yield source.create_replacement(4, "slice", node, f"{sequence}[{subscript}]")
