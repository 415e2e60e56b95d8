"""Rejects a problem whose reference returns a value that cannot be judged, or that contradicts an `expected` key."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import UNSET

from grader.judge.cases import TestCase, unwrap_single_value
from grader.judge.checker import CheckerRunner
from grader.judge.comparison import find_difference, get_mismatch_indices
from grader.judge.difference_messages import explain_difference
from grader.judge.requirements import has_result_type
from grader.judge.tables import Axis, format_labels, normalize_missing_cells
from grader.judge.tolerance import Tolerance
from grader.models.codec import from_python, pack_trace, pack_value, unpack_value
from grader.models.elementwise import get_max_magnitude
from grader.models.values import (
    ItemSequence,
    NumericArray,
    Table,
    TextScalar,
    Trace,
    Value,
    describe_value_type,
    find_incomparable,
    is_set,
    iter_arrays,
    split_sequence,
)
from grader.problems.loader import LoadedProblem
from grader.problems.schema import ToleranceEntry
from grader.sandbox.execution_result import ExecutionResult

# What a script should record in place of an incomparable value, by a substring of the value's description.
_COMPARABLE_ALTERNATIVES = {
    "an oversized": "a part or a summary of it",
    "with a label": "its `.to_numpy()`",
    "function": "what a call of it gives",
    "method": "what a call of it gives",
    "dtype": "its `str()`",
    "DType": "its `str()`",
    "bytes": "its `list()` or `.hex()`",
    "csr_": "its `.toarray()`",
}
_DEFAULT_ALTERNATIVE = "its attributes, or what its methods give,"


def validate_reference_result(problem: LoadedProblem, entry_index: int, case: TestCase) -> None:
    """Raises ProblemError unless the expected value of `case` is comparable, and has the type that `returns` names."""
    key_path = ("cases", entry_index)
    expected = case.expected
    if isinstance(expected, Trace):
        if not expected.items:
            message = "the script shows nothing here: the reference gives None. To judge a None, print it."
            raise problem.create_error(key_path, message)
        entries = zip(expected.capture_points, expected.items, strict=True)
        labelled_values = [(f"`{case.get_capture_label(index)}` shows", value) for index, value in entries]
    else:
        labelled_values = [("the reference returned", expected)]
    for label, value in labelled_values:
        if incomparable := find_incomparable(value):
            advice = _suggest_comparable_value(incomparable.description, has_script=bool(case.script))
            message = f"{label} {incomparable.description}, which cannot be compared. {advice}"
            raise problem.create_error(key_path, message)
    required_type = problem.spec.returns
    # With `round`, the reference ran without its rounding calls, which may have changed the result's type.
    is_type_checked = required_type != "any" and not case.script and problem.spec.round is None
    if is_type_checked and not has_result_type(expected, required_type):
        raise problem.create_error(("returns",), f"the reference returned {describe_value_type(expected)}.")


def _suggest_comparable_value(description: str, *, has_script: bool) -> str:
    alternatives = (text for substring, text in _COMPARABLE_ALTERNATIVES.items() if substring in description)
    advice = f"Have a `script` show {next(alternatives, _DEFAULT_ALTERNATIVE)} instead."
    if has_script:
        advice += " To show nothing on that line, begin it with `_ = `."
    return advice


def get_declared_expected_tolerance(problem: LoadedProblem, cases: Sequence[TestCase]) -> Tolerance:
    """Returns the tolerance for comparing an `expected` key with the reference's result.

    An author abbreviates `expected`, so the default absolute tolerance is scaled to the largest result in `cases`.
    """
    tolerance = cases[0].tolerance
    spec = problem.spec
    if not isinstance(spec.tolerance, ToleranceEntry) or spec.tolerance.absolute is not None or spec.round is not None:
        return tolerance
    magnitudes = (get_max_magnitude(array.data) for case in cases for array in iter_arrays(case.expected))
    max_magnitude = max(magnitudes, default=0)
    scale = 10.0 ** math.ceil(math.log10(max_magnitude)) if 0 < max_magnitude < 1 else 1.0
    return tolerance._replace(margin=tolerance.absolute * scale, absolute=tolerance.absolute * scale)


def validate_declared_expected(
    problem: LoadedProblem, entry_index: int, case: TestCase, checker: CheckerRunner, tolerance: Tolerance
) -> None:
    """Raises ProblemError if the `expected` key differs from the reference's result and no checker accepts it."""
    declared = problem.spec.cases[entry_index].expected
    if declared is UNSET:
        return
    reference_value = unwrap_single_value(case.expected)
    if isinstance(reference_value, Trace):
        reference_value = ItemSequence(reference_value.items, "tuple")
    reference_value = _convert_to_declared_form(reference_value, declared)
    declared = _coerce_yaml_value(declared, reference_value)
    difference = find_difference(reference_value, from_python(declared), tolerance)
    if not difference:
        return
    if case.checker_source:
        (evaluation,) = checker.evaluate_cases([case], [_create_execution_result(case, declared)])
        if evaluation.is_correct:
            return
    explanation = explain_difference(difference, get_mismatch_indices(difference, tolerance), case.config["decimals"])
    message = f"differs from the reference's result. Compared with the reference: {explanation['message']}"
    raise problem.create_error(("cases", entry_index, "expected"), message)


def _convert_to_declared_form(value: Value, declared: Any) -> Value:
    """Returns `value` with its tables as the dicts or lists that `declared` has for them, and its dates as text."""
    if isinstance(value, TextScalar):
        return value.text
    if isinstance(value, Table):
        value = _convert_table_to_declared_form(value, declared)
    if isinstance(value, dict) and isinstance(declared, dict):
        declared_parts = {repr(key): part for key, part in declared.items()}
        return {label: _convert_to_declared_form(part, declared_parts.get(label)) for label, part in value.items()}
    if isinstance(value, ItemSequence) and isinstance(declared, list) and len(declared) == len(value.items):
        return value._replace(items=tuple(map(_convert_to_declared_form, value.items, declared, strict=True)))
    return value


def _convert_table_to_declared_form(table: Table, declared: Any) -> Value:
    """`declared` is what the constructor of `table` accepts: a dict of columns or labels, or a list of rows."""

    def add_labels(axis: Axis, parts: Sequence[Value]) -> Value:
        return dict(zip(format_labels(table, axis), parts, strict=True))

    table = table._replace(items=tuple(map(normalize_missing_cells, table.items)))
    if table.container == "Series":
        return add_labels("row", split_sequence(table)) if isinstance(declared, dict) else table.items[0]
    if isinstance(declared, dict):
        return add_labels("column", [table._replace(container="Series", items=(column,)) for column in table.items])
    rows = list(zip(*map(split_sequence, table.items), strict=True))
    has_records = isinstance(declared, list) and any(isinstance(row, dict) for row in declared)
    return ItemSequence(
        tuple(add_labels("column", row) if has_records else ItemSequence(row, "list") for row in rows), "list"
    )


def _coerce_yaml_value(declared: Any, reference_value: Value) -> Any:
    """Converts lists in `declared` to sets, and strings to complex numbers, where `reference_value` has those types."""
    if isinstance(reference_value, dict) and isinstance(declared, dict):
        return {key: _coerce_yaml_value(value, reference_value.get(repr(key))) for key, value in declared.items()}
    if isinstance(reference_value, NumericArray):
        if reference_value.kind != "complex":
            return declared
        if isinstance(declared, str):
            with suppress(ValueError):
                return complex(declared.replace(" ", ""))
    if not isinstance(declared, list):
        return declared
    if is_set(reference_value):
        with suppress(TypeError):
            return {tuple(member) if isinstance(member, list) else member for member in declared}
    reference_items = split_sequence(reference_value)
    if len(reference_items) != len(declared):
        return declared
    return list(map(_coerce_yaml_value, declared, reference_items, strict=True))


def _create_execution_result(case: TestCase, value: Any) -> ExecutionResult:
    """Returns the result of a solution that produces `value` for `case`."""
    if isinstance(case.expected, Trace):
        indices = case.expected.capture_points
        recorded_values = value if isinstance(value, list) and len(indices) > 1 else [value]
        packed_value = pack_trace(zip(indices, map(pack_value, recorded_values), strict=False))
    else:
        packed_value = pack_value(value)
    return ExecutionResult("returned", unpack_value(packed_value), packed_value)
