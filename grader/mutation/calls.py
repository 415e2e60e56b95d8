"""Generates edits of calls: the function, its arguments, and missing conversions or copies."""

import ast
from collections.abc import Iterator
from itertools import combinations, pairwise
lazy from difflib import get_close_matches

from grader.analysis.nodes import get_called_name
from grader.mutation.edits import RepairEdit
from grader.mutation.node_mutations import RELATED_FUNCTIONS
from grader.mutation.operators import generate_closing_parenthesis_moves
from grader.mutation.parsed_source import ParsedSource, Precedence, get_precedence
from grader.mutation.scopes import VariableScopes, get_variable_name

# A learner may have written any function of a group in place of any other.
_CONFUSABLE_FUNCTIONS = (
    ("sum", "mean", "prod", "max", "min", "median"),
    ("sum", "len", "max", "min"),
    ("sum", "cumsum", "cumprod", "prod"),
    ("zeros", "ones"),
    ("empty", "zeros"),
    ("array", "asarray"),
    ("zeros_like", "ones_like"),
    ("exp", "log", "sqrt", "log2", "log10"),
    ("max", "maximum", "argmax"),
    ("min", "minimum", "argmin"),
    ("dot", "outer", "multiply"),
    ("append", "extend", "add", "remove"),
    ("remove", "pop"),
    ("pop", "popleft"),
    ("append", "appendleft"),
    ("index", "count", "find"),
    ("sort", "reverse"),
    ("list", "tuple", "set"),
    ("int", "float", "round"),
    ("floor", "ceil", "round"),
    ("keys", "values", "items"),
    ("copy", "deepcopy"),
    ("lower", "upper"),
    ("softmax", "log_softmax"),
    ("sigmoid", "logsigmoid", "softplus"),
    ("mse_loss", "l1_loss", "smooth_l1_loss"),
    ("randint", "randrange"),
    ("rand", "randn"),
    ("add", "update"),
)
_REDUCTIONS = {"sum", "mean", "max", "min", "std", "var", "prod", "argmax", "argmin", "cumsum", "norm", "any", "all"}
_KNOWN_METHODS = {*group for group in _CONFUSABLE_FUNCTIONS} | _REDUCTIONS | {"item", "tolist", "detach"}
_RESHAPING_METHODS = {"reshape", "view", "squeeze", "unsqueeze", "flatten", "ravel", "transpose", "astype"}
_COPYING_EQUIVALENTS = {"sort": "sorted({})", "reverse": "{}[::-1]"}  # Of in-place methods, which return None.
_BUILTINS_FOR_METHODS = {"len": "len", "length": "len", "size": "len", "sum": "sum", "max": "max", "min": "min"}
_MAX_SWAPPED_ARGUMENTS = 5


def generate_call_edits(source: ParsedSource, scopes: VariableScopes, node: ast.AST) -> Iterator[RepairEdit]:
    """Yields the edits that change a call at `node`, or add one around it."""
    parent = source.parents[node]
    if isinstance(node, ast.Call):
        yield from _generate_function_edits(source, scopes, node)
        yield from _generate_argument_edits(source, scopes, node)
        yield from generate_closing_parenthesis_moves(source, node)
    elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        yield from _generate_attribute_edits(source, node)
    elif isinstance(node, ast.For | ast.comprehension):
        yield from _generate_iterable_edits(source, node)
    elif isinstance(node, ast.BinOp):
        yield from _generate_list_repetition_edits(source, node)
    if isinstance(node, ast.expr) and not isinstance(node, ast.Constant):
        if isinstance(parent, ast.Assign | ast.Return) and node is parent.value:
            yield from _generate_conversion_edits(source, scopes, node)
        if _is_stored_variable(source, node):
            yield source.create_replacement(4, "copy", node, f"{source.get_text(node)}.copy()")
        if isinstance(parent, ast.BinOp) or (isinstance(parent, ast.Call) and node in parent.args):
            yield from _generate_operand_conversions(source, scopes, node)
        if _is_matrix_product_operand(node, parent):
            yield source.create_replacement(3, "transpose", node, f"{source.get_text(node, Precedence.ATOM)}.T")


def _generate_operand_conversions(
    source: ParsedSource, scopes: VariableScopes, operand: ast.expr
) -> Iterator[RepairEdit]:
    """Yields edits that detach a tensor, make a list an array, or exponentiate a value that is named as a logarithm."""
    name, text = get_variable_name(operand), source.get_text(operand, Precedence.ATOM)
    is_arithmetic = isinstance(source.parents[operand], ast.BinOp)
    is_logarithm = name.startswith("log") or "_log" in name
    if scopes.uses_torch:
        if is_arithmetic:
            yield source.create_replacement(4, "call", operand, f"{text}.detach()")
        if is_logarithm:
            yield source.create_replacement(3, "call", operand, f"{text}.exp()")
    elif "np" in scopes.global_names:
        if is_arithmetic and name in scopes.parameter_names:
            yield source.create_replacement(4, "type", operand, f"np.array({name})")
        if is_logarithm:
            yield source.create_replacement(4, "call", operand, f"np.exp({name})")


def _generate_list_repetition_edits(source: ParsedSource, node: ast.BinOp) -> Iterator[RepairEdit]:
    """Yields an edit that replaces `[row] * n`, whose rows are all the same object, with a comprehension."""
    if isinstance(node.op, ast.Mult) and isinstance(node.left, ast.List) and node.left.elts:
        comprehension = f"[{source.get_text(node.left.elts[0])} for _ in range({source.get_text(node.right)})]"
        yield source.create_replacement(4, "copy", node, comprehension)


def _is_stored_variable(source: ParsedSource, node: ast.expr) -> bool:
    """Whether `node` is a variable that is appended, or put in a tuple, list or dict that is assigned or appended."""
    parent = source.parents[node]
    if not get_variable_name(node) or not isinstance(getattr(node, "ctx", None), ast.Load):
        return False
    if isinstance(parent, ast.Tuple | ast.List | ast.Dict):
        parent = source.parents[parent]
        if isinstance(parent, ast.Assign):
            return True
    return get_called_name(parent) in ("append", "appendleft", "insert")


def _is_matrix_product_operand(node: ast.expr, parent: ast.AST) -> bool:
    if isinstance(parent, ast.Call):
        return get_called_name(parent) in ("dot", "matmul") and node is not parent.func
    return isinstance(getattr(parent, "op", None), ast.MatMult)


def _generate_function_edits(source: ParsedSource, scopes: VariableScopes, call: ast.Call) -> Iterator[RepairEdit]:
    """Yields edits that call another function in `call`, or remove the call."""
    name, function = get_called_name(call), call.func
    _, name_end = source.get_span(function)
    for cost, alternative in _iter_alternative_functions(name):
        yield source.create_edit(cost, "function", function, (name_end - len(name), name_end, alternative))
    if isinstance(function, ast.Attribute):
        yield from _generate_method_call_edits(source, call, function)
    if len(call.args) == 1 and not call.keywords:
        argument = source.get_text(call.args[0])
        yield source.create_replacement(4, "call", call, argument, get_precedence(call.args[0]))
        if name == "set":  # A set loses the order of its elements.
            yield source.create_replacement(4, "function", call, f"dict.fromkeys({argument})")
        if get_variable_name(function) in scopes.list_visible_variables(call):
            yield source.create_replacement(2, "brackets", call, f"{source.get_text(function)}[{argument}]")


def _iter_alternative_functions(name: str) -> Iterator[tuple[int, str]]:
    """Yields the cost and the name of each function that may replace the function `name`, most likely first."""
    costs = {RELATED_FUNCTIONS[name]: 2} if name in RELATED_FUNCTIONS else {}
    for group in _CONFUSABLE_FUNCTIONS:
        if name in group:
            for alternative in group:
                costs.setdefault(alternative, 3)
    return ((cost, alternative) for alternative, cost in costs.items() if alternative != name)


def _generate_method_call_edits(source: ParsedSource, call: ast.Call, method: ast.Attribute) -> Iterator[RepairEdit]:
    name, arguments = method.attr, call.args
    receiver = source.get_text(method.value, Precedence.ATOM)
    is_result_used = not isinstance(source.parents[call], ast.Expr)
    if name in _COPYING_EQUIVALENTS and is_result_used:
        yield source.create_replacement(2, "call", call, _COPYING_EQUIVALENTS[name].format(receiver))
    if name == "append" and arguments:
        loop = next((node for node in source.iter_ancestors(call) if isinstance(node, ast.For)), None)
        is_backward = loop and any(text in source.get_text(loop.iter) for text in ("reversed", "-1"))
        prepend = f"{receiver}.insert(0, {source.get_text(arguments[0])})"
        yield source.create_replacement(3 if is_backward else 4, "function", call, prepend)
    if name == "fromkeys" and len(arguments) == 2:  # All the keys share one value.
        keys, value = map(source.get_text, arguments)
        yield source.create_replacement(2, "copy", call, f"{{_key: {value} for _key in {keys}}}")
    if name == "insert" and len(arguments) == 2:
        yield source.create_replacement(4, "function", call, f"{receiver}.append({source.get_text(arguments[1])})")
    if name == "sample" and len(arguments) == 2:
        population, count = map(source.get_text, arguments)
        yield source.create_replacement(3, "function", call, f"{receiver}.choices({population}, k={count})")
    if name == "pop":
        yield source.create_replacement(3, "arguments", call, f"{receiver}.pop({'' if arguments else 0})")
    if name in _RESHAPING_METHODS:  # This must precede the edits that would reshape another value to compensate.
        yield source.create_replacement(2, "transpose", call, receiver)
    if is_result_used and not arguments:
        yield source.create_replacement(4, "call", call, receiver)
        yield source.create_replacement(4, "call", call, source.get_text(method))
    if name in _BUILTINS_FOR_METHODS and not arguments:
        yield source.create_replacement(3, "call", call, f"{_BUILTINS_FOR_METHODS[name]}({receiver})")


def _generate_argument_edits(source: ParsedSource, scopes: VariableScopes, call: ast.Call) -> Iterator[RepairEdit]:
    """Yields edits that swap, remove or append arguments of `call`."""
    arguments = sorted([*call.args, *call.keywords], key=source.get_span)
    spans = list(map(source.get_span, arguments))
    if len(call.args) <= _MAX_SWAPPED_ARGUMENTS:
        yield from (source.create_swap(3, "order", call, *pair) for pair in combinations(call.args, 2))
    for (_, previous_end), (_, end) in pairwise(spans):
        yield source.create_edit(4, "arguments", call, (previous_end, end, ""))
    if len(arguments) > 1:
        yield source.create_edit(4, "arguments", call, (spans[0][0], spans[1][0], ""))

    def append_argument(cost: int, text: str) -> RepairEdit:
        offset = source.get_span(call)[1] - 1
        return source.create_edit(cost, "arguments", call, (offset, offset, f", {text}" if arguments else text))

    if get_called_name(call) in ("Categorical", "Bernoulli") and len(arguments) == 1:
        value = source.get_text(call.args[0] if call.args else call.keywords[0].value)
        for keyword in ("logits", "probs"):
            yield source.create_edit(2, "arguments", call, (*spans[0], f"{keyword}={value}"))
    yield from (append_argument(4, text) for text in _list_optional_arguments(call))
    if get_called_name(call) == "sorted" and len(arguments) == 1:
        yield append_argument(5, f"key={source.get_text(arguments[0], Precedence.ATOM)}.index")
        yield from (append_argument(6, f"key={name}.index") for name in scopes.list_visible_variables(call))


def _list_optional_arguments(call: ast.Call) -> list[str]:
    """Returns the source of the arguments that are commonly omitted from a `call` of its function."""
    match get_called_name(call):
        case "range" if len(call.args) + len(call.keywords) == 2:
            return ["-1"]
        case "enumerate":
            return ["1"]
        case "sorted" | "sort":
            return ["reverse=True"]
        case "cross_entropy" | "nll_loss" | "mse_loss":
            return ['reduction="none"']
        case "array" | "asarray" | "zeros_like":
            return ["dtype=float"]
        case name if name in _REDUCTIONS and isinstance(call.func, ast.Attribute):
            options = ["axis=0", "axis=1", "axis=-1", "keepdims=True", "axis=1, keepdims=True"]
            return [*options, "ddof=1"] if name in ("std", "var") else options
    return []


def _generate_attribute_edits(source: ParsedSource, attribute: ast.Attribute) -> Iterator[RepairEdit]:
    """Yields edits that call an uncalled method, remove `.T`, or correct a misspelled method name."""
    name, parent = attribute.attr, source.parents[attribute]
    if attribute is not getattr(parent, "func", None):
        if name in _KNOWN_METHODS or isinstance(parent, ast.Expr):
            yield source.create_replacement(1, "call", attribute, f"{source.get_text(attribute)}()")
        if name == "T":
            yield source.create_replacement(
                3, "transpose", attribute, source.get_text(attribute.value, Precedence.ATOM)
            )
    if name not in _KNOWN_METHODS and not get_variable_name(attribute):
        _, end = source.get_span(attribute)
        for correction in get_close_matches(name, sorted(_KNOWN_METHODS), n=2, cutoff=0.75):
            yield source.create_edit(3, "name", attribute, (end - len(name), end, correction))


def _generate_iterable_edits(source: ParsedSource, loop: ast.For | ast.comprehension) -> Iterator[RepairEdit]:
    """Yields edits that wrap the iterable of `loop` in a call, or replace `range(len(xs))` with `xs`."""
    iterable = loop.iter
    # Sorting or reversing the elements makes a wrong algorithm fit the cases more often than it corrects a bug.
    templates = ["reversed({})"] if get_called_name(iterable) == "range" else []
    if isinstance(loop.target, ast.Tuple):
        templates += ["enumerate({})", "{}.items()"]
    elif get_called_name(iterable) != "range":
        templates += ["range(len({}))", "range({})", "list({})"]
    for template in templates:
        yield source.create_replacement(3, "loop", iterable, template.format(source.get_text(iterable)))
    match iterable:
        case ast.Call(args=[ast.Call(args=[sequence, *_]) as stop]):
            if get_called_name(iterable) == "range" and get_called_name(stop) == "len":
                yield source.create_replacement(3, "loop", iterable, source.get_text(sequence))


def _generate_conversion_edits(source: ParsedSource, scopes: VariableScopes, value: ast.expr) -> Iterator[RepairEdit]:
    """Yields edits that copy, convert or reduce a `value` that is assigned or returned."""
    argument, receiver = source.get_text(value, Precedence.OR), source.get_text(value, Precedence.ATOM)
    is_returned = isinstance(source.parents[value], ast.Return)
    if get_variable_name(value) or isinstance(value, ast.Subscript):
        is_likely = get_variable_name(value) and not is_returned
        yield source.create_replacement(3 if is_likely else 5, "copy", value, f"{argument}.copy()")
    for type_name in ("list", "tuple", "float", "int") if is_returned else ("list",):
        yield source.create_replacement(5, "type", value, f"{type_name}({argument})")
    if "np" in scopes.global_names:
        yield source.create_replacement(4, "type", value, f"np.array({argument})")
        for function_name in ("sum", "mean", "exp", "log", "sqrt"):
            yield source.create_replacement(6, "call", value, f"np.{function_name}({argument})")
        for suffix in (".T", "[:, None]"):
            yield source.create_replacement(6, "transpose", value, receiver + suffix)
    if scopes.uses_torch:
        yield source.create_replacement(3, "call", value, f"{receiver}.detach()")
        for method_call in ("squeeze(-1)", "unsqueeze(-1)"):
            yield source.create_replacement(4, "transpose", value, f"{receiver}.{method_call}")
        for method_call in ("mean()", "sum(-1)", "exp()", "log()"):
            yield source.create_replacement(4, "call", value, f"{receiver}.{method_call}")
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):  # It may return a tuple.
        yield source.create_replacement(4, "index", value, f"{receiver}[0]")
    if is_returned:
        yield source.create_replacement(5, "order", value, f"{receiver}[::-1]")
        yield source.create_replacement(6, "call", value, f"sum({argument})")
