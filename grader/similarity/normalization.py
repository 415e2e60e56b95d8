"""Converts a program to a normalized syntax tree, in which equivalent constructs have one form."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

# A normalized expression: the name of a variable, or a label and its operands. These are plain tuples for speed.
type Term = str | tuple[str, tuple[Term, ...]]

EMPTY_TERM: Term = ("nothing", ())  # An omitted operand, such as a bound of a slice.

_MIRRORED_COMPARISONS = {"Gt": "Lt", "GtE": "LtE"}
_NEGATED_COMPARISONS = {"NotEq": "Eq", "NotIn": "In", "IsNot": "Is"}
_JUMP_KINDS = ("Return", "Raise", "Break", "Continue")
_IGNORED_STATEMENTS = (ast.Pass, ast.Global, ast.Nonlocal, ast.Assert)


@dataclass(slots=True)
class NormalizedStatement:
    """A statement of the normalized tree. Without a docstring, `dataclass` would import `inspect` to build one."""

    kind: str  # "Function", "Class", "Assign", or the name of another `ast` class.
    lines: range  # Without the lines of its nested blocks.
    terms: tuple[Term, ...] = ()  # For an assignment, the target and the value.
    reads: list[str] = field(default_factory=list)  # The variables that `terms` read.
    writes: list[str] = field(default_factory=list)  # The variables that `terms` bind.
    name: str = ""  # The name of a function or class, or the target of an assignment to one variable.
    body: list[NormalizedStatement] = field(default_factory=list)
    else_body: list[NormalizedStatement] = field(default_factory=list)  # Also its handlers, `finally` and cases.


def walk_normalized_statements(block: Iterable[NormalizedStatement]) -> Iterator[NormalizedStatement]:
    """Yield the statements in `block` and in its nested blocks, in pre-order."""
    for statement in block:
        yield statement
        if statement.body or statement.else_body:
            yield from walk_normalized_statements(statement.body + statement.else_body)


class NormalizedModule:
    def __init__(self, text: str) -> None:
        """Parse `text`. Hostile code can crash or hang Python's parser, so only the parser process may call this."""
        self.import_aliases: dict[str, str] = {}  # The imported name, by its name in this module.
        self.defined_attributes: set[str] = set()  # Like variables, these have names that the learner chose.
        self._current_statement = NormalizedStatement("", range(0))  # Collects the reads and writes of expressions.
        self.statements = self._normalize_block(ast.parse(text).body)

    def _normalize_block(self, nodes: Iterable[ast.AST]) -> list[NormalizedStatement]:
        """Return the statements for `nodes`, up to the first jump. Those after it are unreachable."""
        block: list[NormalizedStatement] = []
        for node in nodes:
            block += self._normalize_statement(node)
            if _ends_with_jump(block):
                break
        return block

    def _normalize_statement(self, node: ast.AST) -> list[NormalizedStatement]:
        """Return the statements that replace `node`. There are none if it does not affect a result."""
        match node:
            case ast.Import() | ast.ImportFrom():
                self.import_aliases |= {alias.asname or alias.name: alias.name for alias in node.names}
                return []
            case ast.Expr(ast.Constant() | ast.Name() | ast.Call(ast.Name("print"))) | ast.AnnAssign(value=None):
                return []
            case ast.If(ast.Constant(value)):
                return self._normalize_block(node.body if value else node.orelse)
            case ast.While(ast.Constant(value)) if not value:
                return self._normalize_block(node.orelse)
            case ast.If():
                return self._normalize_if(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return [self._normalize_definition(node)]
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return [self._normalize_assignment(node, target, value)]
            case ast.AugAssign(target, operator, value):
                old_value = ast.Name(target.id, ast.Load()) if isinstance(target, ast.Name) else target
                return [self._normalize_assignment(node, target, ast.BinOp(old_value, operator, value))]
        if isinstance(node, _IGNORED_STATEMENTS):
            return []
        return [self._normalize_generic_statement(node)]

    def _create_statement(self, kind: str, node: ast.AST, header_nodes: Sequence[ast.AST]) -> NormalizedStatement:
        """Return a statement for `node`, without its blocks. `header_nodes` are the children that become its terms."""
        first_line = getattr(node, "lineno", None) or getattr(header_nodes[0], "lineno", 1)
        last_line = max(
            (getattr(child, "end_lineno", None) or first_line for child in header_nodes), default=first_line
        )
        statement = self._current_statement = NormalizedStatement(kind, range(first_line, last_line + 1))
        statement.terms = tuple(map(self._normalize_expression, header_nodes))
        return statement

    def _normalize_assignment(self, node: ast.AST, target: ast.expr, value: ast.expr) -> NormalizedStatement:
        statement = self._create_statement("Assign", node, [target, value])
        statement.name = target.id if isinstance(target, ast.Name) else ""
        return statement

    def _normalize_definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> NormalizedStatement:
        if isinstance(node, ast.ClassDef):
            statement = self._create_statement("Class", node, node.bases)
            self.defined_attributes.update(member.name for member in node.body if isinstance(member, ast.FunctionDef))
        else:
            statement = self._create_statement("Function", node, [node.args])
        statement.name = node.name
        statement.body = self._normalize_block(node.body)
        return statement

    def _normalize_if(self, node: ast.If) -> list[NormalizedStatement]:
        """Swap the branches of a negated condition, and dedent an `else` that follows a jump."""
        statement = self._create_statement("If", node, [node.test])
        body = self._normalize_block(node.body)
        else_body = self._normalize_block(node.orelse)
        match statement.terms[0]:
            case ("Not", (condition,)) if else_body:
                statement.terms = (condition,)
                body, else_body = else_body, body
        statement.body = body
        if _ends_with_jump(body):
            return [statement, *else_body]
        statement.else_body = else_body
        return [statement]

    def _normalize_generic_statement(self, node: ast.AST) -> NormalizedStatement:
        """Normalize a statement that has no rule of its own, such as `for`, `try` or `return`."""
        children = list(ast.iter_child_nodes(node))
        nested = [child for child in children if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case)]
        statement = self._create_statement(type(node).__name__, node, children[: len(children) - len(nested)])
        body = getattr(node, "body", [])
        statement.body = self._normalize_block(body)
        statement.else_body = [*self._normalize_statement(child) for child in nested[len(body) :]]
        return statement

    def _normalize_expression(self, node: ast.AST | None) -> Term:
        """Return the term for `node`, and record its variables in the current statement."""
        match node:
            case ast.Name(name, ast.Load()):
                self._current_statement.reads.append(name)
                return name
            case ast.Name(name) | ast.arg(name):
                self._current_statement.writes.append(name)
                return name
            case ast.Constant(value):
                # Hexadecimal, since Python refuses to convert a very large integer to decimal.
                label = f"={value:x}" if type(value) is int else f"={value!r}"
                return label, ()
            case None:
                return EMPTY_TERM
            case ast.Attribute(value, name, context):
                if isinstance(context, ast.Store):
                    self.defined_attributes.add(name)
                return f".{name}", (self._normalize_expression(value),)
            case ast.Call(ast.Name("range") as function, [ast.Constant(0), stop]):
                return "Call", (self._normalize_expression(function), self._normalize_expression(stop))
            case ast.Compare(left, [operator], [right]):
                return _normalize_comparison(
                    type(operator).__name__, self._normalize_expression(left), self._normalize_expression(right)
                )
            case ast.BinOp(left, operator, right):
                return type(operator).__name__, (self._normalize_expression(left), self._normalize_expression(right))
            case ast.BoolOp(operator, values):
                return type(operator).__name__, tuple(map(self._normalize_expression, values))
            case ast.UnaryOp(operator, operand):
                return _normalize_unary_operation(type(operator).__name__, self._normalize_expression(operand))
            case ast.Slice(lower, upper, step):
                return "Slice", tuple(map(self._normalize_expression, (lower, upper, step)))
            case ast.keyword(name, value):
                return f"{name}=", (self._normalize_expression(value),)
        children = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr_context))
        return type(node).__name__, tuple(map(self._normalize_expression, children))


def _ends_with_jump(block: list[NormalizedStatement]) -> bool:
    return bool(block) and block[-1].kind in _JUMP_KINDS


def _normalize_comparison(operator: str, left: Term, right: Term) -> Term:
    """Rewrite `a > b` as `b < a`, and `a != b` as `not a == b`."""
    if operator in _MIRRORED_COMPARISONS:
        return _MIRRORED_COMPARISONS[operator], (right, left)
    if operator in _NEGATED_COMPARISONS:
        return "Not", ((_NEGATED_COMPARISONS[operator], (left, right)),)
    return operator, (left, right)


def _normalize_unary_operation(operator: str, operand: Term) -> Term:
    """Rewrite `not not a` as `a`."""
    match operator, operand:
        case "Not", ("Not", (inner_operand,)):
            return inner_operand
    return operator, (operand,)
