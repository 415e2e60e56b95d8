"""Splits a program into fragments, and computes hashes of each that do not depend on the learner's variable names.

The *shape hash* of code treats all variables as equal. Its *role hash* distinguishes each variable by its role: the
shapes of the statements that assign to it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from grader.similarity.dead_code import eliminate_dead_code
from grader.similarity.normalization import NormalizedModule, NormalizedStatement, Term, walk_normalized_statements

_NODES_PER_FRAGMENT = 10  # A long expression is split into fragments of about this size, so that it has more weight.
_MAX_SUBEXPRESSION_LINES = 20  # A data literal may have thousands of fragments, and each would list all of its lines.
_COMMUTATIVE_OPERATORS = {"Add", "Mult", "Eq", "Is", "And", "Or", "BitAnd", "BitOr"}


class CodeFragment(NamedTuple):
    """A statement without its nested blocks, or a subexpression of a long statement."""

    lines: tuple[int, ...]
    shape_hash: int
    # From least to most specific: the shape hash, the role hash, and hashes that include neighboring statements.
    fingerprints: tuple[int, ...]


def fingerprint_code(text: str, required_names: Collection[str]) -> list[CodeFragment]:
    """Parse `text`, and return the fragments of the code that is reachable from `required_names`."""
    module = NormalizedModule(text)
    statements = eliminate_dead_code(module.statements, required_names)
    global_names = {statement.name for statement in statements}
    global_names |= {*statement.writes for statement in statements if statement.kind == "Assign"}
    global_names.difference_update(required_names)
    fragments = []
    for statement in statements:
        scopes = statement.body if statement.kind == "Class" else [statement]
        for scope in scopes:
            fragments += _ScopeFingerprinter(scope, module, global_names).fragments
    return fragments


def fingerprint_text_lines(text: str) -> list[CodeFragment]:
    """Return a fragment for each line of `text`, ignoring comments and whitespace, for code that cannot be parsed."""
    fragments = []
    previous_hash = 0
    for line_number, line in enumerate(text.split("\n"), 1):
        if code := "".join(line.partition("#")[0].split()):
            line_hash = hash_text(code)
            fragments.append(CodeFragment((line_number,), line_hash, (line_hash, hash((line_hash, previous_hash)))))
            previous_hash = line_hash
    return fragments


@lru_cache(maxsize=4096)
def hash_text(text: str) -> int:
    """Return a hash of `text` that is the same in every process. The built-in `hash` is so only for numbers."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=7).digest(), "big")


_VARIABLE_HASH = hash_text("variable")


class _ScopeFingerprinter:
    """Computes the `fragments` of one function, method or other top-level statement."""

    def __init__(self, scope: NormalizedStatement, module: NormalizedModule, global_names: Collection[str]) -> None:
        """`global_names` are the top-level names in `module` that the learner chose."""
        self._module = module
        statements = list(walk_normalized_statements([scope]))
        nested_statements = statements[1:]
        write_counts = Counter(name for statement in statements for name in statement.writes)
        read_counts = Counter(name for statement in statements for name in statement.reads)
        # A variable that is assigned once and read once is inlined, so that adding a temporary changes nothing.
        self._inlined_assignments = {
            statement.name: statement
            for statement in nested_statements
            if statement.kind == "Assign" and write_counts[statement.name] == read_counts[statement.name] == 1
        }

        # `_hash_term` appends to these, for the statement that is being hashed.
        self._statement_lines: list[int] = []
        self._subexpression_hashes: list[tuple[int, int]] = []

        variables = [
            *write_counts,
            *(statement.name for statement in nested_statements),
            *(name for name in read_counts if name in global_names),
        ]
        self._role_by_variable = dict.fromkeys(variables, _VARIABLE_HASH)
        self._role_by_variable |= self._compute_variable_roles(statements)

        self.fragments: list[CodeFragment] = []
        self._fingerprint_block(scope.body if scope.kind == "Function" else [scope], parent_hash=0)

    def _compute_variable_roles(self, statements: list[NormalizedStatement]) -> dict[str, int]:
        """Return, by variable, a hash of the shapes of the `statements` that assign to it."""
        assignment_hashes: dict[str, set[int]] = defaultdict(set)
        for statement in statements:
            if statement.writes and statement.name not in self._inlined_assignments:
                shape_hash, _, _ = self._hash_term((statement.kind, statement.terms))
                for target_index, name in enumerate(statement.writes):
                    assignment_hashes[name].add(hash((shape_hash, target_index)))
        return {name: hash(tuple(sorted(hashes))) for name, hashes in assignment_hashes.items()}

    def _fingerprint_block(self, block: list[NormalizedStatement], parent_hash: int) -> None:
        """Add the fragments of `block` and its nested blocks. `parent_hash` identifies the enclosing statement."""
        previous_hash = second_previous_hash = 0
        for statement in block:
            if statement.kind == "Assign" and statement.name in self._inlined_assignments:
                continue
            self._statement_lines = list(statement.lines)
            self._subexpression_hashes = []
            shape_hash, role_hash, _ = self._hash_term((statement.kind, statement.terms), is_statement=True)
            lines = tuple(sorted(set(self._statement_lines)))
            for hashes in self._subexpression_hashes:
                self.fragments.append(CodeFragment(lines[:_MAX_SUBEXPRESSION_LINES], hashes[0], hashes))
            # The small integers keep the different kinds of context apart.
            fingerprints = (
                shape_hash,
                role_hash,
                hash((role_hash, parent_hash, 1)),
                hash((role_hash, previous_hash, 2)),
                hash((role_hash, previous_hash, second_previous_hash, parent_hash)),
            )
            self.fragments.append(CodeFragment(lines, shape_hash, fingerprints))
            self._fingerprint_block(statement.body, role_hash)
            self._fingerprint_block(statement.else_body, hash((role_hash, 0)))
            previous_hash, second_previous_hash = role_hash, previous_hash

    def _hash_term(self, term: Term, *, is_statement: bool = False) -> tuple[int, int, int]:
        """Return the shape hash of `term`, its role hash, and the number of its nodes that are in no fragment yet.

        A large `term` becomes a fragment of its own, unless `is_statement`. The result is a plain tuple for speed.
        """
        if isinstance(term, str):
            if term in self._inlined_assignments:
                assignment = self._inlined_assignments[term]
                self._statement_lines += assignment.lines
                _, value = assignment.terms
                return self._hash_term(value)
            if term in self._role_by_variable:
                return _VARIABLE_HASH, self._role_by_variable[term], 1
            name_hash = hash_text(self._module.import_aliases.get(term, term))
            return name_hash, name_hash, 1

        label, operands = term
        is_defined_attribute = label[0] == "." and label[1:] in self._module.defined_attributes
        label_hash = hash_text("." if is_defined_attribute else label)
        if not operands:
            return label_hash, label_hash, 1
        shape_hashes, role_hashes, node_counts = zip(*map(self._hash_term, operands), strict=True)
        if label in _COMMUTATIVE_OPERATORS:
            shape_hashes, role_hashes = tuple(sorted(shape_hashes)), tuple(sorted(role_hashes))
        shape_hash = hash((label_hash, shape_hashes))
        role_hash = hash((label_hash, role_hashes, 0))
        node_count = 1 + sum(node_counts)
        if node_count < _NODES_PER_FRAGMENT or is_statement:
            return shape_hash, role_hash, node_count
        self._subexpression_hashes.append((shape_hash, role_hash))
        return shape_hash, role_hash, 1
