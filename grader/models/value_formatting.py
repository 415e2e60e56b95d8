"""Formats values in Python syntax, for display."""

import re
from typing import Any

from grader.models.values import (
    TEXT_SCALAR_TYPES,
    ItemSequence,
    NumericArray,
    Trace,
    Value,
    is_unambiguous_string_key,
    to_json,
)
from grader.utils.text import escape_to_one_line, format_number, truncate_text

# The non-finite and complex numbers that `to_json` represents as strings.
_NUMBER_STRING_PATTERN = re.compile(r"nan|-?inf|(?:[-+]?(?:[0-9.]+(?:e[-+][0-9]+)?|nan|inf)){2}j")
_SIGNIFICANT_DIGITS = 7


def format_json_value(value: Any, max_length: int = 300) -> str:
    """Formats `value`, a result of `to_json`. The text is truncated to `max_length`, unless `value` is abridged."""
    if isinstance(value, dict):
        if value.get("abridged") is True and isinstance(value.get("shape"), list):
            return _format_abridged_value(value.get("start"), value["shape"])
        text = _format_table_or_text_scalar(value) or _format_dict_or_set(value)
    elif isinstance(value, list):
        text = f"[{', '.join(map(format_json_value, value))}]"
    elif isinstance(value, tuple):
        contents = ", ".join(map(format_json_value, value))
        text = f"({contents},)" if len(value) == 1 else f"({contents})"
    elif isinstance(value, float):
        text = format_number(value, _SIGNIFICANT_DIGITS)
    elif isinstance(value, str) and _NUMBER_STRING_PATTERN.fullmatch(value):
        text = value
    else:
        text = repr(value)
    return truncate_text(text, max_length)


def _format_abridged_value(preview: Any, shape: list[Any]) -> str:
    """Returns text such as "[1, 2, 3, …] (20 × 30 entries)"."""
    preview_text = format_json_value(preview)
    shape_text = " × ".join(map(format_json_value, shape))
    return f"{preview_text[:-1]}, …{preview_text[-1]} ({shape_text} entries)"


def _format_table_or_text_scalar(json_object: dict[str, Any]) -> str:
    """Returns an empty string if `json_object` is neither. A DataFrame is formatted by column, as it is constructed."""
    match json_object:
        case {"{Series}": {"index": list(index), "data": list(cells)}}:
            return f"Series({format_json_value(cells)}{_format_index_argument(index)})"
        case {"{DataFrame}": {"index": list(index), "columns": list(labels), "data": list(rows)}}:
            rows = [row for row in rows if isinstance(row, list) and len(row) == len(labels)]
            columns = [
                f"{format_json_value(_restore_label(label))}: {format_json_value([row[position] for row in rows])}"
                for position, label in enumerate(labels)
            ]
            return f"DataFrame({{{', '.join(columns)}}}{_format_index_argument(index)})"
    for type_name in TEXT_SCALAR_TYPES:
        if isinstance(text := json_object.get(f"{{{type_name}}}"), str):
            return escape_to_one_line(text)
    return ""


def _format_index_argument(labels: list[Any]) -> str:
    """Returns an empty string for the default index."""
    is_default = labels == list(range(len(labels)))
    return "" if is_default else f", index={format_json_value(list(map(_restore_label, labels)))}"


def _restore_label(label: Any) -> Any:
    return tuple(label) if isinstance(label, list) else label


def _format_dict_or_set(json_object: dict[str, Any]) -> str:
    members = json_object.get("{set}")
    if isinstance(members, list):
        return "{" + ", ".join(map(format_json_value, members)) + "}" if members else "set()"
    items = []
    for key, value in json_object.items():
        key_text = repr(key) if is_unambiguous_string_key(key) else escape_to_one_line(key)
        items.append(f"{key_text}: {format_json_value(value)}")
    return "{" + ", ".join(items) + "}"


def format_value_with_tuples(value: Value) -> str:
    """Formats `value` with its tuples in parentheses, where its JSON form has lists."""
    return format_json_value(to_json(value, tuple_factory=tuple))


def contains_tuple(value: Value) -> bool:
    """Whether `value` is a tuple or contains one at any depth."""
    if isinstance(value, NumericArray | ItemSequence) and value.container == "tuple":
        return True
    if isinstance(value, ItemSequence | Trace):
        return any(map(contains_tuple, value.items))
    return isinstance(value, dict) and any(map(contains_tuple, value.values()))
