"""Converts an answer key to and from JSON, in which its bytes are base64 text."""

import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import Any

from grader.models.answer_key import AnswerKey, is_incorrect_value


def serialize_answer_key(answer_key: AnswerKey) -> bytes:
    document = _convert_binary_fields(answer_key, encode_base64, _encode_mistake_output)
    return json.dumps(document, separators=(",", ":")).encode()


def parse_answer_key(json_text: bytes | str) -> AnswerKey:
    """Parses an answer key that this release wrote, without validating it. `problems.published` opens any other."""
    return decode_answer_key(json.loads(json_text))


def decode_answer_key(document: Any) -> AnswerKey:
    """Converts the parsed JSON `document` to an answer key by decoding its base64 fields."""
    answer_key: AnswerKey = _convert_binary_fields(document, a2b_base64, _decode_mistake_output)
    return answer_key


def encode_base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def _encode_mistake_output(output: bytes) -> str:
    """A packed value becomes base64, and an `OUTPUT_*` marker stays readable."""
    return encode_base64(output) if is_incorrect_value(output) else output.decode()


def _decode_mistake_output(text: str) -> bytes:
    output = text.encode()
    return a2b_base64(text) if is_incorrect_value(output) else output


def _convert_binary_fields(
    answer_key: Any, convert_bytes: Callable[[Any], object], convert_output: Callable[[Any], object]
) -> Any:
    """Copies `answer_key`, applying `convert_output` to mistakes' outputs and `convert_bytes` to other binary data."""

    def convert_case(case: Any) -> Any:
        converted = {**case, "args": {name: convert_bytes(packed) for name, packed in case["args"].items()}}
        for field in ("expected", "spread", "absolutes"):
            if field in case:  # A complexity case has none.
                converted[field] = convert_bytes(case[field])
        return converted

    def convert_files(files: Any) -> Any:
        return {path: convert_bytes(content) for path, content in files.items()}

    def convert_variants(variants: Any) -> Any:
        return [list(map(convert_output, outputs)) for outputs in variants]

    def convert_mistake(mistake: Any) -> Any:
        return {**mistake, "behaviours": convert_variants(mistake["behaviours"])}

    def convert_suite_part(part: Any) -> Any:
        behaviours = {mistake_id: convert_variants(variants) for mistake_id, variants in part["behaviours"].items()}
        recording = convert_bytes(part["recording"])
        converted = {**part, "files": convert_files(part["files"]), "recording": recording, "behaviours": behaviours}
        if "recorded_cases" in part:
            cases = part["recorded_cases"]
            converted["recorded_cases"] = [{**case, "expected": convert_bytes(case["expected"])} for case in cases]
        return converted

    case_fields = ["shown", "hidden", "ladder", "probes", *(["derived"] if "derived" in answer_key else [])]
    suite_fields = [field for field in ("shown_tests", "hidden_tests") if field in answer_key]

    return {
        **answer_key,
        "files": convert_files(answer_key["files"]),
        **{field: convert_suite_part(answer_key[field]) for field in suite_fields},
        **{field: list(map(convert_case, answer_key[field])) for field in case_fields},
        **{field: list(map(convert_mistake, answer_key[field])) for field in ("mistakes", "pairs")},
    }
