"""Groups a class's failing solutions by their behaviour, using only what their redacted results contain."""

import hashlib
import json
from typing import Any, NamedTuple

from grader.judge.requirements import has_diagnosed_mistake
from grader.models.results import CaseDetail, CaseResult, Result
from grader.models.value_formatting import format_json_value
from grader.utils.text import escape_unprintable, format_count, format_name_list, get_first_sentence, truncate_text

_SIGNIFICANT_DIGITS = 5  # Equivalent formulas differ in the later digits.
_MAX_NEGLIGIBLE_MAGNITUDE = 1e-9
_UNINFORMATIVE_SIGNATURES = {"passed", "timeout", "memory", "skipped"}
_SKIPPED_DEFINITION_SEPARATOR = ", because the line that defines it was skipped. "
_MAX_ERROR_LENGTH = 120


class FailureGroup(NamedTuple):
    """Two or more solutions that fail in the same way."""

    id: str
    learners: list[str]
    description: str
    example: Result
    mistake_yaml: str  # To paste under `mistakes`. Empty if it would be rejected, or no member's code is known.


class FailureGrouper:
    """Collects the groups for one problem. It retains one result for each group, however large the class."""

    def __init__(self) -> None:
        self._learners_by_signature: dict[str, list[str]] = {}
        self._examples_by_signature: dict[str, Result] = {}

    def add_result(self, result: Result) -> None:
        signature = compute_failure_signature(result)
        if not signature:
            return
        self._learners_by_signature.setdefault(signature, []).append(result["learner"])
        previous_example = self._examples_by_signature.get(signature, result)
        self._examples_by_signature[signature] = min(previous_example, result, key=_get_example_sort_key)

    def get_ranked_groups(self) -> list[FailureGroup]:
        """Returns the groups that have at least two learners, largest first."""
        groups = [
            _build_group(format_group_id(signature), learners, self._examples_by_signature[signature])
            for signature, learners in self._learners_by_signature.items()
            if len(learners) > 1
        ]
        return sorted(groups, key=lambda group: (-len(group.learners), group.id))


def _get_visible_cases(result: Result) -> list[CaseResult]:
    return [case for case in result["cases"] if not case["hidden"]]


def _get_failed_visible_cases(result: Result) -> list[CaseResult]:
    """Returns the visible cases that raised an error or gave an incorrect value."""
    return [
        case
        for case in _get_visible_cases(result)
        if case["status"] == "error" or (case["status"] == "wrong" and not _only_violates_requirement(case, result))
    ]


def format_group_id(signature: str) -> str:
    return f"unlisted_{signature[:6]}"


def compute_failure_signature(result: Result) -> str | None:
    """Returns a hash that is equal for solutions with the same wrong behaviour.

    It is None if `result` has a known mistake, or no incorrect behaviour that could identify one.
    """
    if result["passed"] or result["state"] != "graded" or "message" in result or has_diagnosed_mistake(result):
        return None
    visible_cases = _get_visible_cases(result)
    if any(case["status"] != "passed" and "got" not in case for case in visible_cases):
        return None  # Feedback was turned off.
    signatures: list[Any] = [compute_case_signature(case, result) for case in visible_cases]
    if set(signatures) <= {"passed"}:
        if not _has_hidden_failure(result):
            return None
        # A result has no values for hidden cases, so their statuses and any small failing input stand in for them.
        signatures += [case["status"] for case in result["cases"] if case["hidden"]]
        signatures.append(result["scoring"])
        if counterexample := result["counterexample"]:
            signatures += [counterexample.get("args"), _compute_value_signature(counterexample)]
    elif _UNINFORMATIVE_SIGNATURES.issuperset(signatures):
        return None
    return hashlib.sha256(json.dumps([result.get("seed"), signatures]).encode()).hexdigest()


def compute_case_signature(case: CaseResult, result: Result) -> str:
    """Returns the status, error or rounded value of `case`. One that only violates a requirement counts as passed."""
    if case["status"] == "error":
        return _get_error_cause(case)
    if case["status"] != "wrong":
        return case["status"]
    return "passed" if _only_violates_requirement(case, result) else _compute_value_signature(case)


def _compute_value_signature(case: CaseDetail) -> str:
    if "expected" not in case:  # A test that failed without a wrong result to compare.
        return json.dumps([case.get("assertion"), case.get("explanation")])
    return json.dumps([case.get("expression"), _round_json_numbers(case.get("got"))], sort_keys=True)


def _only_violates_requirement(case: CaseResult, result: Result) -> bool:
    return any(
        get_first_sentence(case.get("message", "")) == get_first_sentence(violation["message"])
        for violation in result["broken"]
    )


def _has_hidden_failure(result: Result) -> bool:
    """Whether `result`, which is correct on every visible case, lost anything that only a hidden case explains."""
    if "scoring" not in result:
        return False
    scoring = result["scoring"]
    has_incorrect_value = any(group["right"] < group["cases"] for group in scoring["weights"])
    return has_incorrect_value or any(deduction["id"] is None for deduction in scoring["deductions"])


def _get_error_cause(case: CaseResult) -> str:
    """Returns the first sentence of the error in `case`. For a name whose definition failed, it is that failure's."""
    return get_first_sentence(case.get("message", "").rpartition(_SKIPPED_DEFINITION_SEPARATOR)[2]).rstrip(".")


def _round_json_numbers(value: Any) -> Any:
    """Replaces each float and each small integer in the JSON data `value` with its rounded text."""
    if isinstance(value, list):
        is_float_vector = set(map(type, value)) == {float}
        return _format_rounded_numbers(value) if is_float_vector else list(map(_round_json_numbers, value))
    if isinstance(value, dict):
        return {key: _round_json_numbers(part) for key, part in value.items()}
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**_SIGNIFICANT_DIGITS):
        return _format_rounded_numbers([value])[0]
    return value


def _format_rounded_numbers(numbers: list[float]) -> list[str]:
    """Rounds to 10 digits first, so that noise cannot send a tie such as 1.03125 in either direction.

    Each step formats the whole list in one operation, for speed.
    """
    cleaned = [0 if -_MAX_NEGLIGIBLE_MAGNITUDE < number < _MAX_NEGLIGIBLE_MAGNITUDE else number for number in numbers]
    precise_texts = ("%.10g " * len(numbers) % tuple(cleaned)).split()
    return (f"%.{_SIGNIFICANT_DIGITS}g " * len(numbers) % tuple(map(float, precise_texts))).split()


def _get_example_sort_key(result: Result) -> tuple[bool, bool, int]:
    """The best example has its source code, has a fix, and is short."""
    code = result.get("code", "")
    return not code, not result.get("fix"), len(code)


def _build_group(group_id: str, learners: list[str], example: Result) -> FailureGroup:
    # Any bug could raise on every input, so `verify` rejects a mistake that never returns a value.
    returns_a_value = any(case["status"] in ("passed", "wrong") for case in _get_visible_cases(example))
    can_be_diagnosed = returns_a_value and (example["counterexample"] or _get_failed_visible_cases(example))
    mistake_yaml = _format_mistake_yaml(group_id, example) if can_be_diagnosed and example.get("code") else ""
    return FailureGroup(group_id, learners, describe_failures(example), example, mistake_yaml)


def describe_failures(example: Result) -> str:
    """Returns how many cases `example` fails, and what it does on the first. It must have a failure signature."""
    visible_cases = _get_visible_cases(example)
    failed_cases = _get_failed_visible_cases(example)
    if not failed_cases:
        names = [case["name"] for case in example["cases"] if case["hidden"] and case["status"] != "passed"]
        return f"Fails only hidden cases: {format_name_list(names, 10)}. The values on those are not compared."
    first_case = failed_cases[0]
    if first_case["status"] == "error":
        error = truncate_text(_get_error_cause(first_case), _MAX_ERROR_LENGTH)
        behaviour = f"raises {error}" if error.partition(":")[0].isidentifier() else f"is told “{error}”"
    elif "expected" not in first_case:
        behaviour = f"is told “{truncate_text(first_case.get('message', ''), 80)}”"
    else:
        actual_text = format_json_value(first_case.get("got"), 40)
        expected_text = format_json_value(first_case.get("expected"), 40)
        behaviour = f"gives {actual_text}, not {expected_text}"
    case_count = format_count(len(visible_cases), "visible case")
    return f"Fails {len(failed_cases)} of {case_count}. In “{first_case['name']}” it {behaviour}."


def _format_mistake_yaml(mistake_id: str, example: Result) -> str:
    """Returns an entry for a problem's `mistakes` that has the code of `example`."""
    message = example["pattern"] or "Say here what the mistake is."
    code = escape_unprintable(example["code"].replace("\r\n", "\n")).strip("\n")
    lines = [
        f"- id: {mistake_id}",
        f"  message: {json.dumps(message, ensure_ascii=False)}",
        "  code: |2",  # The indentation is explicit, since the code may begin with an indented comment.
        *(f"    {line}".rstrip() for line in code.split("\n")),
    ]
    return "\n".join(lines)
