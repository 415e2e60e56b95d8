"""Turns the scripts that were recorded from the visible tests into cases for the repair search."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from grader.models.answer_key import RecordedCase
from grader.repair.recorded_cases import run_scripts
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.time_budget import TimeBudget

_MAX_CASES = 300
_MAX_TOTAL_BYTES = 2**20  # Of their code, and likewise of their expected values.
_MAX_REFERENCE_STEPS = 20_000  # A slower script would use up a search's budget within a few hundred candidates.
_BUDGET_SECONDS = 2.0


def compile_recorded_cases(
    sandbox: Sandbox, reference: Program, scripts_by_node_id: Mapping[str, Sequence[str]]
) -> list[RecordedCase]:
    """Returns a case for each script that `reference` completes quickly. Within the limits, every test gets one."""
    scripts_by_test = [[(node_id, script) for script in scripts] for node_id, scripts in scripts_by_node_id.items()]
    node_ids_by_script: dict[str, str] = {}
    code_bytes = 0
    for node_id, script in filter(None, (*row for row in zip_longest(*scripts_by_test))):
        if len(node_ids_by_script) < _MAX_CASES and code_bytes + len(script) <= _MAX_TOTAL_BYTES:
            node_ids_by_script.setdefault(script, node_id)
            code_bytes += len(script)
    if not node_ids_by_script:
        return []

    step_limits = [_MAX_REFERENCE_STEPS] * len(node_ids_by_script)
    executions = run_scripts(TimeBudget(sandbox, _BUDGET_SECONDS), reference, list(node_ids_by_script), step_limits)
    cases: list[RecordedCase] = []
    expected_bytes = 0
    for (script, node_id), execution in zip(node_ids_by_script.items(), executions, strict=True):
        expected = execution.packed_value
        has_memory_address = b" at 0x" in expected
        if execution.status == "returned" and not has_memory_address:
            expected_bytes += len(expected)
            if expected_bytes > _MAX_TOTAL_BYTES:
                break
            cases.append({"node_id": node_id, "code": script, "expected": expected, "step_count": execution.step_count})
    return cases
