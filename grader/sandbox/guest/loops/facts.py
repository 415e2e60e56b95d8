"""Static analysis of a `while` loop: the facts that the monitor's proofs of nontermination take from its syntax."""

import ast
from collections.abc import Iterable

from grader.analysis.nodes import IMPORT_NODES, get_called_name, is_call_to
from grader.sandbox.guest.loops.instrumentation import LIST_GROWING_METHODS

# With one of these in a loop, code that the analysis does not see may run between its iterations.
_OPAQUE_NODES = (ast.Yield, ast.YieldFrom, ast.Await, *IMPORT_NODES, ast.FunctionDef, ast.ClassDef)
_LOOP_EXIT_NODES = (ast.Break, ast.Return, ast.Raise, ast.Assert)
_SIMPLE_CONDITION_NODES = (ast.Name, ast.Constant, ast.Compare, ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.Subscript)
_SET_SHRINKING_OPERATORS = (ast.Sub, ast.BitAnd, ast.BitXor)
# A partial operation raises for some values of the types that it accepts, and a total one does not.
_PARTIAL_OPERATORS = (ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.LShift, ast.RShift)
_TOTAL_FUNCTIONS = (*LIST_GROWING_METHODS, "add", "print", "len", "abs", "min", "max", "sum")


class LoopFacts:
    def __init__(self, condition: ast.expr, nodes: list[ast.AST]) -> None:
        """`nodes` are all those of the loop's `condition` and body."""
        condition_nodes = [node for node in ast.walk(condition) if isinstance(node, ast.expr)]
        self.names = _list_names(nodes)
        self.attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        self.condition_names = _list_names(sorted(condition_nodes, key=lambda node: (node.lineno, node.col_offset)))
        self.accumulators = _find_accumulators(nodes)
        self.may_shrink_sets = any(
            isinstance(node, ast.AugAssign) and isinstance(node.op, _SET_SHRINKING_OPERATORS) for node in nodes
        )
        self.mutated_names = _find_mutated_names(nodes, condition_nodes)


def analyze_loop(loop: ast.While | ast.For) -> LoopFacts | None:
    """Returns the facts of `loop`, or None if nothing can be proved: it has an iterator, or may run unseen code."""
    if not isinstance(loop, ast.While):
        return None
    nodes = [*ast.walk(child) for child in (loop.test, *loop.body)]
    if any(isinstance(node, _OPAQUE_NODES) for node in nodes):
        return None
    if any(name.startswith("__") for name in _list_names(nodes)):
        return None  # In a class, such a name is mangled.
    return LoopFacts(loop.test, nodes)


def _list_names(nodes: Iterable[ast.AST]) -> list[str]:
    """Returns the distinct identifiers of the `Name` nodes among `nodes`, in order."""
    return list(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name)))


def _find_accumulators(nodes: list[ast.AST]) -> set[str]:
    """Returns the names that `nodes` only add to, as in `count += 1` and `out.append(x)`."""
    targets: set[ast.AST] = set()
    for node in nodes:
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub):
            targets.add(node.target)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "append":
            targets.add(node.func.value)
    return set(_list_names(targets)) - set(_list_names(node for node in nodes if node not in targets))


def _find_mutated_names(nodes: list[ast.AST], condition_nodes: list[ast.expr]) -> set[str] | None:
    """Returns the names whose objects the loop of `nodes` mutates.

    Returns None if anything but its condition may end the loop, or if it writes a name that the condition reads.
    """
    if not all(isinstance(node, _SIMPLE_CONDITION_NODES) or is_call_to(node, "len") for node in condition_nodes):
        return None
    augmented_targets = {node.target for node in nodes if isinstance(node, ast.AugAssign)}
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    mutated_names: set[str] = set()
    assigned_names: set[str] = set()
    for node in nodes:
        if isinstance(node, (*_LOOP_EXIT_NODES, ast.Lambda, ast.Match, ast.keyword)):
            return None
        is_written = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if isinstance(node, ast.Name) and is_written:
            names = mutated_names if node in augmented_targets else assigned_names
            names.add(node.id)
        elif isinstance(node, ast.Attribute) or (isinstance(node, ast.Subscript) and is_written):
            # A nested object, or a bound method that is called later, may alias what the condition reads.
            may_alias = node in augmented_targets or (isinstance(node, ast.Attribute) and node not in callees)
            if may_alias or not isinstance(node.value, ast.Name):
                return None
            mutated_names.add(node.value.id)
    if mutated_names & assigned_names or (mutated_names | assigned_names) & set(_list_names(condition_nodes)):
        return None
    return None if _may_raise_later(nodes, mutated_names, assigned_names) else mutated_names


def _may_raise_later(nodes: list[ast.AST], mutated_names: set[str], assigned_names: set[str]) -> bool:
    """Whether an operation that has succeeded so far may end the loop with an exception later, as `xs[j]` may."""
    operands: list[ast.AST] = []  # Those on whose value it depends whether an operation raises.
    for node in nodes:
        if isinstance(node, ast.Delete):
            return True
        if isinstance(node, ast.Subscript):
            if isinstance(node.value, ast.Name) and node.value.id in assigned_names:
                return True
            operands.append(node.slice)
        elif isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, _PARTIAL_OPERATORS):
            right_operand = node.right if isinstance(node, ast.BinOp) else node.value
            operands.append(node if isinstance(node.op, ast.Pow) else right_operand)
        elif isinstance(node, ast.Call) and get_called_name(node) not in _TOTAL_FUNCTIONS:
            operands.append(node)
    operand_names = _list_names([*ast.walk(operand) for operand in operands])
    return not (mutated_names | assigned_names).isdisjoint(operand_names)
