"""Finds the variables of a loop-free solution whose values match intermediate values of the reference.

Values are compared by their *digests*, which `sandbox/guest/variable_digests.py` defines. The answer key has only the
reference's digests: no names, code or order.
"""

import math
from collections.abc import Sequence

from grader.models.answer_key import Digest, IntermediateValues
from grader.models.values import NumericArray
from grader.sandbox.execution_result import ExecutionResult

_RELATIVE_TOLERANCE = 1e-5
_MAX_NAME_LENGTH = 40
_MIN_DIGEST_LENGTH = 3  # That of a scalar. An array's digest also has its shape.


def collect_computed_variables(executions: Sequence[ExecutionResult]) -> dict[str, list[Digest]]:
    """Returns the digests of each variable on all cases. `executions` are the untrusted replies to DIGEST_VARIABLES.

    It omits a variable that is constant, or that only repeats an argument or an earlier variable.
    """
    replies = [execution.value if isinstance(execution.value, dict) else {} for execution in executions]
    variables: dict[str, list[Digest]] = {}
    seen_series: list[list[Digest]] = []
    for label in replies[0] if replies else ():
        values = [reply.get(label) for reply in replies]
        series = [list(value.data) for value in values if isinstance(value, NumericArray) and _is_digest(value)]
        if len(series) < len(replies):
            continue
        name = label.strip("'")
        is_constant = all(_is_same_digest(series[0], digest) for digest in series)
        is_repeated = any(_is_same_series(seen, series, ignores_gradient=True) for seen in seen_series)
        seen_series.append(series)
        if name.isidentifier() and len(name) <= _MAX_NAME_LENGTH and not (is_constant or is_repeated):
            variables[name] = series
    return variables


def find_matching_variables(reference_values: IntermediateValues, executions: Sequence[ExecutionResult]) -> list[str]:
    """Returns the solution's variables that equal one and the same intermediate value on every case."""
    return [
        name
        for name, series in collect_computed_variables(executions).items()
        if any(_is_same_series(expected, series) for expected in reference_values["digests"])
    ]


def has_array(series: Sequence[Digest]) -> bool:
    return any(len(digest) > _MIN_DIGEST_LENGTH for digest in series)


def _is_digest(value: NumericArray) -> bool:
    is_float_vector = value.kind == "float" and len(value.shape) == 1
    return is_float_vector and len(value.data) >= _MIN_DIGEST_LENGTH and all(map(math.isfinite, value.data))


def _is_same_series(expected: Sequence[Digest], actual: Sequence[Digest], *, ignores_gradient: bool = False) -> bool:
    return all(
        _is_same_digest(first, second) and (ignores_gradient or first[2] == second[2])
        for first, second in zip(expected, actual, strict=True)
    )


def _is_same_digest(expected: Digest, actual: Digest) -> bool:
    """Compares the sums and the shapes."""
    max_error = _RELATIVE_TOLERANCE * expected[1]
    return all(abs(expected[index] - actual[index]) <= max_error for index in (0, 1)) and expected[3:] == actual[3:]
