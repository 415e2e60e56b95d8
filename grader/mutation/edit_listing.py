"""Lists all the repair edits of a source, including those that repeat one edit at every occurrence of an expression."""

import ast
from collections.abc import Iterator, Sequence

from grader.mutation.calls import generate_call_edits
from grader.mutation.data_flow import generate_data_flow_edits
from grader.mutation.edits import RepairEdit, TextEdit, has_overlapping_edits
from grader.mutation.operators import generate_operator_edits
from grader.mutation.parsed_source import ParsedSource
from grader.mutation.scopes import VariableScopes
from grader.mutation.statements import generate_statement_edits
from grader.mutation.values import generate_value_edits

_EDIT_GENERATORS = (
    generate_operator_edits,
    generate_call_edits,
    generate_value_edits,
    generate_statement_edits,
    generate_data_flow_edits,
)
_MAX_REPEATED_EDIT_COST = 4
_MAX_OCCURRENCES = 12


def list_repair_edits(source: ParsedSource, scopes: VariableScopes) -> list[RepairEdit]:
    """Returns the distinct edits of `source`, most likely first."""
    edits_by_node = {
        node: [*generate_edits(source, scopes, node) for generate_edits in _EDIT_GENERATORS]
        for node in source.iter_editable_nodes()
    }
    edits = [*node_edits for node_edits in edits_by_node.values()]
    edits += _generate_repeated_edits(source, edits_by_node)
    return _deduplicate_edits(
        [edit for edit in edits if any(source.text[start:end] != text for start, end, text in edit.text_edits)]
    )


def _deduplicate_edits(edits: Sequence[RepairEdit]) -> list[RepairEdit]:
    """Returns the cheapest of each set of `edits` that make the same change, by cost.

    Of edits with one cost, those that only delete code come first: they remove a cause, where another edit may only
    compensate for it.
    """
    distinct_edits: dict[tuple[TextEdit, ...], RepairEdit] = {}
    for edit in sorted(edits, key=lambda edit: (edit.cost, any(text for _, _, text in edit.text_edits))):
        distinct_edits.setdefault(edit.text_edits, edit)
    return list(distinct_edits.values())


def _generate_repeated_edits(
    source: ParsedSource, edits_by_node: dict[ast.AST, list[RepairEdit]]
) -> Iterator[RepairEdit]:
    """Yields each likely edit of an expression, applied to all its occurrences in a statement, function or file."""
    groups: dict[tuple[object, ...], list[RepairEdit]] = {}
    for node, edits in edits_by_node.items():
        if not isinstance(node, ast.expr):
            continue
        node_start, _ = source.get_span(node)
        # The 1 in `row[1]` is not an occurrence of the 1 in `count += 1`.
        role = type(source.parents[node]) if isinstance(node, ast.Constant) else type(getattr(node, "ctx", None))
        function = next((parent for parent in source.iter_ancestors(node) if isinstance(parent, ast.FunctionDef)), None)
        regions = dict.fromkeys([source.get_enclosing_statement(node), function, None])
        for edit in _deduplicate_edits([edit for edit in edits if edit.cost <= _MAX_REPEATED_EDIT_COST]):
            change = tuple((start - node_start, end - node_start, text) for start, end, text in edit.text_edits)
            for region in regions:
                groups.setdefault((region, source.get_text(node), role, edit.kind, change), []).append(edit)
    for group in groups.values():
        if 1 < len(group) <= _MAX_OCCURRENCES and not has_overlapping_edits([*edit.text_edits for edit in group]):
            yield _merge_edits(group)


def _merge_edits(edits: Sequence[RepairEdit]) -> RepairEdit:
    lines = [*edit.line_range for edit in edits]
    return RepairEdit(
        cost=max(edit.cost for edit in edits) + 1,
        kind=edits[0].kind,
        text_edits=tuple(sorted([*edit.text_edits for edit in edits])),
        highlight_spans=tuple(sorted([*edit.highlight_spans for edit in edits])),
        line_range=(min(lines), max(lines)),
    )
