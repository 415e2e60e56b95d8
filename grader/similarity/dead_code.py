"""Removes the statements that cannot affect a solution's results from a normalized syntax tree."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from grader.similarity.normalization import NormalizedStatement, walk_normalized_statements

_MAX_PASSES = 6  # Each pass removes what only the previous pass's dead code read. The limit keeps the time linear.
_DEFINITION_KINDS = ("Function", "Class")


def eliminate_dead_code(
    statements: list[NormalizedStatement], required_names: Collection[str]
) -> list[NormalizedStatement]:
    """Return the top-level `statements` that are reachable from `required_names`, pruned in place.

    If `statements` bind none of `required_names`, they are all returned unchanged.
    """
    statements_by_name: dict[str, list[NormalizedStatement]] = defaultdict(list)
    for statement in statements:
        if statement.kind in _DEFINITION_KINDS:
            statements_by_name[statement.name] = [statement]
        elif statement.kind == "Assign":
            for name in statement.writes:
                statements_by_name[name].append(statement)

    pending_names = [name for name in required_names if name in statements_by_name]
    if not pending_names:
        return statements
    reachable_ids: set[int] = set()
    while pending_names:
        for statement in statements_by_name.pop(pending_names.pop(), ()):
            if id(statement) not in reachable_ids:
                reachable_ids.add(id(statement))
                pending_names += _prune_definition(statement)
    return [statement for statement in statements if id(statement) in reachable_ids]


def _prune_definition(definition: NormalizedStatement) -> set[str]:
    """Remove the unused statements in `definition`, and return the free variables of what remains."""
    if definition.kind == "Class":
        return set(definition.reads).union(*map(_prune_definition, definition.body))
    for _ in range(_MAX_PASSES):
        statements = list(walk_normalized_statements(definition.body))
        # A variable that is read only to update itself, as in `count += 1`, is unused.
        used_names = {name for statement in statements for name in statement.reads if name != statement.name}
        definition.body = _remove_unused_statements(definition.body, used_names)
        if sum(1 for _ in walk_normalized_statements(definition.body)) == len(statements):
            break
    statements = list(walk_normalized_statements([definition]))
    return {*statement.reads for statement in statements} - {*statement.writes for statement in statements}


def _remove_unused_statements(block: Iterable[NormalizedStatement], used_names: set[str]) -> list[NormalizedStatement]:
    """Return `block` without the bindings of names outside `used_names`, and without an `if` or `for` left empty."""
    retained = []
    for statement in block:
        if statement.name and statement.name not in used_names:
            continue
        if statement.kind != "Class":
            statement.body = _remove_unused_statements(statement.body, used_names)
            statement.else_body = _remove_unused_statements(statement.else_body, used_names)
        if statement.body or statement.else_body or statement.kind not in ("If", "For"):
            retained.append(statement)
    return retained
