"""Obfuscates source code as a learner might to hide copying. Each level includes the levels before it."""

import ast
import random
from collections.abc import Collection

OBFUSCATION_LEVELS = ("layout", "names", "dead code", "rewritten", "restructured")

_FILLER_WORDS = [
    "acc",
    "item",
    "cur",
    "val",
    "res",
    "tmp",
    "out",
    "idx",
    "pos",
    "elem",
    "data",
    "ans",
    "num",
    "keep",
    "seen",
    "best",
    "left",
    "node",
    "entry",
    "thing",
]
_DEAD_CODE_TEMPLATES = (
    "{0} = 0",
    "{0} = []",
    "{0} = len(str({1}))",
    "if False:\n    print('debug', {1})",
    "{0} = {1}\n{0}_copy = {0}",
    "for {0} in range(0):\n    pass",
)
_MIRRORED_OPERATORS = {
    ast.Lt: ast.Gt,
    ast.Gt: ast.Lt,
    ast.LtE: ast.GtE,
    ast.GtE: ast.LtE,
    ast.Eq: ast.Eq,
    ast.NotEq: ast.NotEq,
}


def obfuscate_source(source: str, level: str, required_names: Collection[str], rng: random.Random) -> str:
    """Returns `source` obfuscated at `level`, one of `OBFUSCATION_LEVELS`. `required_names` are not renamed."""
    tree = ast.parse(source)
    applied_levels = OBFUSCATION_LEVELS[: OBFUSCATION_LEVELS.index(level) + 1]
    if "restructured" in applied_levels:
        tree = ast.parse(ast.unparse(ast.fix_missing_locations(_ControlFlowRewriter(rng).visit(tree))))
    if "rewritten" in applied_levels:
        tree = _ExpressionRewriter(rng).visit(tree)
    if "dead code" in applied_levels:
        _insert_dead_code(tree, rng)
    if "names" in applied_levels:
        _rename_identifiers(tree, required_names, rng)
    return _insert_random_comments(ast.unparse(ast.fix_missing_locations(tree)), rng)


def _insert_random_comments(source: str, rng: random.Random) -> str:
    lines = []
    for line in source.split("\n"):
        if rng.random() < 0.2:
            lines.append(f"# {' '.join(rng.sample(_FILLER_WORDS, 4))}\n")
        lines.append(f"{line}\n")
    return "".join(lines)


def _rename_identifiers(tree: ast.Module, required_names: Collection[str], rng: random.Random) -> None:
    nodes = list(ast.walk(tree))
    bound_names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound_names |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound_names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    old_names = sorted(bound_names.difference(required_names))
    new_names = {name: f"{rng.choice(_FILLER_WORDS)}{index}" for index, name in enumerate(old_names)}
    for node in nodes:
        for field in ("id", "arg", "name"):
            if getattr(node, field, None) in new_names and not isinstance(node, ast.keyword | ast.alias):
                setattr(node, field, new_names[getattr(node, field)])


def _insert_dead_code(tree: ast.Module, rng: random.Random) -> None:
    """Inserts three statements with no effect into each function, and an unused function at the top of `tree`."""
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        parameter = function.args.args[0].arg if function.args.args else "None"
        blocks = [
            node.body for node in ast.walk(function) if isinstance(node, ast.FunctionDef | ast.For | ast.While | ast.If)
        ]
        for number in range(3):
            block = rng.choice(blocks)
            index = rng.randrange(len(block))
            block[index:index] = ast.parse(rng.choice(_DEAD_CODE_TEMPLATES).format(f"spare{number}", parameter)).body
    tree.body[:0] = ast.parse(f"def helper(a, b):\n    return a * {rng.randrange(99)} + b").body


class _ExpressionRewriter(ast.NodeTransformer):
    """Randomly mirrors comparisons, expands `+=`, swaps `if` branches and assigns return values to a variable."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return self.rewrite_node(node) if self.rng.random() < 0.6 else node

    def rewrite_node(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        match node:
            case ast.Compare(left, [operator], [right]) if type(operator) in _MIRRORED_OPERATORS:
                return ast.Compare(right, [_MIRRORED_OPERATORS[type(operator)]()], [left])
            case ast.AugAssign(ast.Name(name), operator, ast.Constant() as value):
                return ast.Assign([ast.Name(name, ast.Store())], ast.BinOp(ast.Name(name, ast.Load()), operator, value))
            case ast.If(test, body, else_body) if else_body:
                return ast.If(ast.UnaryOp(ast.Not(), test), else_body, body)
            case ast.Return(ast.Call() | ast.BinOp() as value):
                return ast.parse(f"answer = {ast.unparse(ast.fix_missing_locations(value))}\nreturn answer").body
        return node


class _ControlFlowRewriter(_ExpressionRewriter):
    """Makes changes that grader does not normalize: `for` to `while`, `append` to `+=`, and emptiness tests."""

    def rewrite_node(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        match node:
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [stop]), body, []):
                start, loop = ast.parse(f"{name} = 0\nwhile {name} < {ast.unparse(stop)}:\n    {name} += 1").body
                if not any(isinstance(child, ast.Continue) for child in ast.walk(node)):
                    loop.body[:0] = body
                    return [start, loop]
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value])):
                return ast.parse(f"{name} += [{ast.unparse(value)}]").body
            case ast.Compare(left, [ast.Eq()], [ast.List([]) | ast.Tuple([])]):
                return ast.parse(f"len({ast.unparse(left)}) == 0", mode="eval").body
            case ast.While(ast.Name(name), body, else_body):
                return ast.While(ast.parse(f"len({name}) > 0", mode="eval").body, body, else_body)
        return node
