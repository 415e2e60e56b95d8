"""Validates the internal consistency of a published answer key, so that a corrupt one is rejected before grading."""

import math

from grader.models.answer_key import (
    AnswerKey,
    CaseInput,
    SuitePart,
    TestCaseData,
    get_suite_part,
    is_incorrect_value,
    list_case_weights,
)
from grader.models.codec import unpack_value
from grader.models.values import ItemSequence, NumericArray, Table, TextScalar, Trace, Value, iter_arrays, to_python


def validate_answer_key(answer_key: AnswerKey) -> None:
    """Raises ValueError, or whatever decoding a corrupt value raises. The field types must be validated already."""
    cases: list[TestCaseData] = [*answer_key["shown"], *answer_key["hidden"], *answer_key["ladder"]]
    cases += answer_key.get("derived", ())
    for case in cases:
        _validate_expected_value(answer_key, case)
    for case_input in [*cases, *answer_key["probes"]]:
        _validate_case_input(answer_key, case_input)
    argument_types = answer_key["rules"]["arrivals"].values()
    _require_true(all(map(_is_valid_argument_type, argument_types)), "an argument's type is unknown")
    _require_true(
        all(map(_is_safe_relative_path, answer_key["files"])), "a support file's path is outside its directory"
    )
    metadata = answer_key["card"]
    has_signature = metadata["function"] in answer_key["lesson"]["signatures"]
    suite_parts = [part for hidden in (False, True) if (part := get_suite_part(answer_key, hidden=hidden))]
    if cases or not suite_parts:
        _require_true(metadata["defines"] and has_signature, "it has no function or class to grade")
    if suite_parts or "module" in metadata:
        _require_true(all(map(str.isidentifier, metadata.get("module", "").split("."))), "its `module` is not a name")
    starter_paths = answer_key["lesson"].get("starter_files", ())
    _require_true(all(map(_is_safe_relative_path, starter_paths)), "a starter file's path is outside its package")
    _require_true(not metadata.get("is_package") or (starter_paths and suite_parts), "its package has no files")
    for part in suite_parts:
        _validate_suite_part(part)
    _validate_mistakes(answer_key)
    if intermediates := answer_key.get("intermediates"):
        indices, all_series = intermediates["cases"], intermediates["digests"]
        _require_true(
            all(0 <= index < len(answer_key["shown"]) for index in indices)
            and all(
                len(series) == len(indices) and all(len(digest) >= 3 for digest in series) for series in all_series
            ),
            "its intermediate values do not match its cases",
        )
    _validate_numeric_ranges(answer_key)


def _require_true(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _validate_expected_value(answer_key: AnswerKey, case: TestCaseData) -> None:
    """Checks that the expected value of `case` agrees with its script and tolerances, and that its checker exists."""
    expected = unpack_value(case["expected"])
    script = answer_key["scripts"].get(case["script"])
    if isinstance(expected, Trace):
        indices = expected.capture_points
        matches_script = script and script["ends"] and indices and max(indices) < len(script["sites"])
    else:
        matches_script = not script
    _require_true(matches_script, "a case does not match its script")
    _require_true(case["check"] in ("", *answer_key["checks"]), "a check is missing")
    for field_name, packed_vector in (("spread", case["spread"]), ("absolutes", case["absolutes"])):
        if packed_vector:
            vector = unpack_value(packed_vector)
            element_count = sum(len(array.data) for array in iter_arrays(expected))
            is_valid = isinstance(vector, NumericArray) and vector.shape == (element_count,) and vector.kind == "float"
            _require_true(is_valid, f"a case's `{field_name}` does not match its expected value")


def _validate_case_input(answer_key: AnswerKey, case_input: CaseInput) -> None:
    _require_true(not case_input["script"] or case_input["script"] in answer_key["scripts"], "a script is missing")
    _require_true(-1 <= case_input["seed"] < 2**32, "a seed is out of range")
    for packed_argument in case_input["args"].values():
        argument = unpack_value(packed_argument, exact=True)
        _require_true(_is_plain_data(argument), "an argument is not plain data")
        if not isinstance(argument, NumericArray):
            to_python(argument)  # Raises if a dict key or a set member is invalid.


def _is_plain_data(value: Value) -> bool:
    """Whether `value` consists only of numbers, strings, None, dates, built-in containers and tables."""
    if isinstance(value, dict):
        return all(map(_is_plain_data, value.values()))
    if isinstance(value, ItemSequence):
        return all(map(_is_plain_data, value.items))
    if isinstance(value, NumericArray):
        return value.container in ("scalar", "list", "tuple")
    return isinstance(value, str | Table | TextScalar | None)


def _is_valid_argument_type(argument_type: object) -> bool:
    match argument_type:
        case None | ["ndarray" | "tensor" | "Series" | "DataFrame", str()]:
            return True
        case ["list" | "tuple" | "set" | "frozenset" | "deque" | "dict", element_type]:
            return _is_valid_argument_type(element_type)
        case ["record", *field_types]:
            return all(map(_is_valid_argument_type, field_types))
    return False


def _is_safe_relative_path(path: str) -> bool:
    """Whether `path` is a POSIX path that stays inside the directory that it is relative to."""
    return "\\" not in path and "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def _validate_suite_part(part: SuitePart) -> None:
    paths = [*part["files"], *part.get("placeholder_paths", ())]
    _require_true(all(map(_is_safe_relative_path, paths)), "a test file's path is outside its directory")
    _require_true(
        part["tests"] and part["targets"] and part["files"].keys() >= set(part["targets"]), "a test is missing"
    )
    variants = [*variants for variants in part["behaviours"].values()]
    _require_true(all(len(outputs) == len(part["tests"]) for outputs in variants), "a mistake does not match the tests")
    _validate_outputs(variants)
    for case in part.get("recorded_cases", ()):
        is_valid = case["code"] and case["step_count"] >= 0 and isinstance(unpack_value(case["expected"]), Trace)
        _require_true(is_valid, "a recorded case is invalid")


def _validate_mistakes(answer_key: AnswerKey) -> None:
    """Checks that each pair names known mistakes, and that every recorded output can be decoded."""
    mistakes, pairs = answer_key["mistakes"], answer_key["pairs"]
    mistake_ids = {mistake["id"] for mistake in mistakes}
    _require_true(all(mistake_ids.issuperset(pair["ids"]) for pair in pairs), "a mistake is missing")
    variants = [*mistake["behaviours"] for mistake in mistakes] + [*pair["behaviours"] for pair in pairs]
    _validate_outputs(variants)


def _validate_outputs(variants: list[list[bytes]]) -> None:
    for output in {*outputs for outputs in variants}:
        if is_incorrect_value(output):
            unpack_value(output)
        else:
            output.decode()


def _validate_numeric_ranges(answer_key: AnswerKey) -> None:
    config = answer_key["rules"]
    weights = list_case_weights(answer_key, hidden=False) + list_case_weights(answer_key, hidden=True)
    _require_true(
        0 < sum(weights) < 1e15
        and min(weights) >= 0
        and 0 <= config["absolute"] < math.inf
        and 0 <= config["relative"] < math.inf
        and 0 < config["cpu_seconds"] <= 600
        and 0 < config["memory_mb"] <= 65_536
        and 0 <= (config["decimals"] or 0) <= 12
        and len(answer_key["probes"]) in (0, 3),
        "a number is out of range",
    )
