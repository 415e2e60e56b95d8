"""Checks the requirements other than correct values: result type, rounding, unmodified arguments and one pass.

A violation costs a small fraction of the score, and leaves the credit for correct values. The first sentence of each
message states the violation. A problem may replace the rest with its own advice.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise, repeat
from typing import Any

from grader.judge.cases import TestCase
from grader.models.answer_key import ComplexityCase
from grader.models.elementwise import MIN_NUMPY_ELEMENTS, is_any_true, iter_true_indices
from grader.models.results import Finding, Result
from grader.models.values import ItemSequence, NumericArray, Value, describe_value_type, iter_arrays
from grader.sandbox.execution_result import ExecutionResult

WRONG_TYPE = "wrong_type"
NOT_ROUNDED = "not_rounded"
MODIFIED_ARGUMENT = "modified_argument"
NOT_ONE_PASS = "not_one_pass"
REQUIREMENT_IDS = (WRONG_TYPE, NOT_ROUNDED, MODIFIED_ARGUMENT, NOT_ONE_PASS)
VIOLATION_PENALTY = 0.1

# Each size is 4 times the previous one, so one pass takes about 4 times the steps, and nested loops 16 times.
COMPLEXITY_CASE_SIZES = (16, 64, 256)
_MAX_STEP_COUNT_RATIO = 8

# The relative errors that a rounded number may have from being stored in each type.
_FLOAT64_RELATIVE_ERROR = 1e-15
_FLOAT32_RELATIVE_ERROR = 2.5e-7

RESULT_TYPE_DESCRIPTIONS = {
    "ndarray": "a NumPy array",
    "tensor": "a tensor",
    "set": "a set",
    "list": "a list",
    "tuple": "a tuple",
    "dict": "a dict",
    "float": "a single number",
    "int": "an integer",
    "bool": "a boolean",
    "str": "a string",
}


def has_diagnosed_mistake(result: Result) -> bool:
    """Whether the diagnosis in `result` names one of the problem's known mistakes, and not only violations."""
    return any(finding["id"] not in REQUIREMENT_IDS for finding in result["diagnosis"])


def find_violations(case: TestCase, execution: ExecutionResult, *, has_correct_structure: bool) -> list[Finding]:
    """Returns the requirements that `execution` violates on `case`.

    The type and the rounding are checked only if the value `has_correct_structure`. Otherwise it is simply incorrect.
    """
    config = case.config
    violations: list[Finding] = []
    if execution.modified_mask and case.is_default_call:
        modified_names = get_modified_argument_names(case.data["args"], execution)
        if quoted_names := [f"`{name}`" for name in modified_names if name not in config["modifiable"]]:
            message = (
                f"Your function modifies its argument {' and '.join(quoted_names)}. "
                "The caller still needs it, so work on a copy: `=` alone does not make one."
            )
            violations.append({"id": MODIFIED_ARGUMENT, "message": message})
    if not has_correct_structure:
        return violations

    if not case.script and not has_result_type(execution.value, config["returns"]):
        expected_type = RESULT_TYPE_DESCRIPTIONS.get(config["returns"], "a list, a tuple or an array")
        actual_type = describe_value_type(execution.value).partition(" of ")[0]
        message = f"The result must be {expected_type}, but it is {actual_type}."
        violations.append({"id": WRONG_TYPE, "message": message})
    if config["decimals"] is not None:
        element = find_unrounded_element(execution.value, config["decimals"])
        if element is not None:
            message = f"The result must be rounded to {config['decimals']} decimals, but it holds {element:.12g}."
            violations.append({"id": NOT_ROUNDED, "message": message})
    return violations


def get_modified_argument_names(argument_names: Iterable[str], execution: ExecutionResult) -> list[str]:
    return [name for index, name in enumerate(argument_names) if execution.modified_mask & (1 << index)]


def has_result_type(value: Value, result_type: str) -> bool:
    """Whether `value` satisfies `result_type`, which is a `ResultType`. Any single number satisfies "float"."""
    container = value.container if isinstance(value, NumericArray | ItemSequence) else type(value).__name__
    if result_type == "any":
        return container != "iterator"
    if isinstance(value, NumericArray) and not value.shape:
        return result_type in ("float", value.kind, container)
    return container == result_type


def find_unrounded_element(value: Value, decimals: int) -> float | None:
    """Returns the first float in `value` that is not rounded to `decimals`, or None."""
    unit = 10.0**-decimals
    min_remainder = 1e-8 * unit
    max_remainder = unit - min_remainder

    def is_unrounded(element: Any) -> Any:
        """Elementwise. Allows for the precision of float64, and of float32 if `element` is exactly a float32."""
        magnitude = abs(element)
        remainder = magnitude % unit
        distance_down, distance_up = remainder - min_remainder, max_remainder - remainder
        float64_error = _FLOAT64_RELATIVE_ERROR * magnitude
        exceeds_float64_error = (distance_down > float64_error) & (distance_up > float64_error)
        if not is_any_true(exceeds_float64_error):
            return exceeds_float64_error
        float32_error = _FLOAT32_RELATIVE_ERROR * magnitude
        exceeds_float32_error = (distance_down > float32_error) & (distance_up > float32_error)
        scaled = magnitude * (2**29 + 1)  # Veltkamp splitting, which keeps the 24 significant bits of a float32.
        is_not_float32 = scaled - (scaled - magnitude) != magnitude
        return exceeds_float64_error & (exceeds_float32_error | is_not_float32)

    for array in iter_arrays(value):
        if array.kind == "float" and not _are_all_near_multiples(array.data, unit, min_remainder):
            for index in iter_true_indices(is_unrounded, array.data):
                return float(array.data[index])
    return None


def _are_all_near_multiples(elements: Sequence[float], unit: float, max_error: float) -> bool:
    """A fast path, computed in C, that accepts most correctly rounded arrays. False is inconclusive."""
    if len(elements) >= MIN_NUMPY_ELEMENTS:
        return False
    try:
        return math.hypot(*map(math.remainder, elements, repeat(unit))) <= max_error
    except ValueError:  # An element is infinite.
        return False


def is_growth_superlinear(smaller: ExecutionResult, larger: ExecutionResult) -> bool:
    """Whether the step count grows too fast for one pass between two consecutive complexity cases."""
    return smaller.step_count > 0 and larger.step_count > _MAX_STEP_COUNT_RATIO * smaller.step_count


def find_complexity_violation(
    complexity_cases: Sequence[ComplexityCase], executions: Sequence[ExecutionResult]
) -> Finding | None:
    """Returns the one-pass violation if the step count grows superlinearly at both increases of the input size."""
    if len(executions) < len(COMPLEXITY_CASE_SIZES):
        return None
    if not all(is_growth_superlinear(smaller, larger) for smaller, larger in pairwise(executions[:3])):
        return None
    medium_size, large_size = complexity_cases[1]["size"], complexity_cases[2]["size"]
    medium_steps, large_steps = executions[1].step_count, executions[2].step_count
    message = (
        f"This needs one pass, but from length {medium_size} to {large_size}, 4 times the input, your code did "
        f"{large_steps / medium_steps:.0f} times the work ({medium_steps:,} to {large_steps:,} Python steps). "
        "Carry a running value from step to step instead of summing afresh."
    )
    return {"id": NOT_ONE_PASS, "message": message}
