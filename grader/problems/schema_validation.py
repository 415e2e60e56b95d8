"""Converts a YAML document to a msgspec Struct, and rewrites validation errors in YAML's terms with a line number."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from grader.problems.yaml_document import KeyPath, YamlDocument
from grader.utils.errors import suggest_close_match

# Phrases of msgspec's messages and their replacements, in the order in which they are applied.
_MESSAGE_REPLACEMENTS = {
    "Object missing required field": "missing the key",
    "`array` of length >= 1": "at least one entry",
    "`object` of length >= 1": "at least one entry",
    "`str`, got `object`": "text, but got a mapping. Quote text that has a colon in it",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a mapping",
    "`null`": "nothing",
    "`str`": "text",
}


def convert_document[T](document: YamlDocument, struct_type: type[T]) -> T:
    """Returns the content of `document` as a `struct_type`. Raises ProblemError if it does not match."""
    try:
        return _convert_content(document, struct_type)
    except msgspec.ValidationError as error:
        message, _, json_path = str(error).partition(" - at `")
    key_path = _parse_key_path(document, struct_type, json_path)
    if unknown_field := re.fullmatch(r"Object contains unknown field `(.*)`", message, re.DOTALL):
        unknown_key = unknown_field[1]
        known_keys = {key for key, _ in _iter_schema_properties(struct_type)} - {unknown_key}
        suggestion = suggest_close_match(unknown_key, known_keys)
        raise document.create_error((*key_path, unknown_key), f"unknown key.{suggestion}")
    if message.startswith("Invalid enum value"):
        properties = _iter_schema_properties(struct_type)
        choices = next(schema["enum"] for key, schema in properties if key == key_path[-1] and "enum" in schema)
        message += f". Choose from: {', '.join(map(str, choices))}"
    raise document.create_error(key_path, _reword_validation_message(message, as_text=document.as_text))


def _convert_content[T](document: YamlDocument, struct_type: type[T]) -> T:
    return msgspec.convert(document.content, struct_type, strict=not document.as_text)


def _reword_validation_message(message: str, *, as_text: bool) -> str:
    """Replaces the JSON type names in msgspec's `message`. With `as_text`, every scalar was loaded as a string."""

    def format_union(union: re.Match[str]) -> str:
        return union[0].replace(" | null", "").replace(" | ", "` or `")

    message = re.sub(r"`\w+(?: \| \w+)+`", format_union, message)
    if as_text:
        message = re.sub(r"`(float|int)`", "a number", message).replace(", got `str`", "")
    for phrase, replacement in _MESSAGE_REPLACEMENTS.items():
        message = message.replace(phrase, replacement)
    return f"{message[0].lower()}{message[1:]}."


def _iter_schema_properties(struct_type: type) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each key of `struct_type` and of its nested Structs, with the key's JSON Schema."""
    for definition in msgspec.json.schema(struct_type)["$defs"].values():
        yield from definition.get("properties", {}).items()


def _parse_key_path(document: YamlDocument, struct_type: type, json_path: str) -> KeyPath:
    """Converts a `json_path` such as `$.cases[0].args[...]`, in which msgspec writes any dict key as `[...]`."""
    key_path: list[str | int] = []
    content = document.content
    for field_name, subscript in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", json_path):
        if field_name:
            key_path.append(field_name)
        elif subscript.isdigit():
            key_path.append(int(subscript))
        else:
            key_path.append(_find_invalid_key(document, struct_type, content))
        content = content[key_path[-1]]
    return tuple(key_path)


def _find_invalid_key(document: YamlDocument, struct_type: type, mapping: dict[str, Any]) -> str:
    """Returns the first key of `mapping` whose entry alone reproduces the validation error. It modifies `mapping`."""

    def get_validation_message() -> str:
        try:
            _convert_content(document, struct_type)
        except msgspec.ValidationError as error:
            return str(error)
        return ""

    original_entries = dict(mapping)
    original_message = get_validation_message()
    for key, value in original_entries.items():
        mapping.clear()
        mapping[key] = value
        if get_validation_message() == original_message:
            return key
    return next(iter(original_entries))
