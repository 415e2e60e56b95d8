"""Builds plain Python data from YAML parser events, in one pass that enforces depth and size limits.

Scalars follow Python's syntax and not YAML 1.1's, in which `1e-8` is a string, `010` is 8, `1:30` is 90 and `no` is
false.
"""

import re
from typing import Any, NamedTuple

import yaml

MAX_NESTING_DEPTH = 32
MAX_VALUES = 2_000_000  # With every alias expanded.

YamlParser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_DIGITS = "[0-9]+(?:_[0-9]+)*"
_NUMBER_PATTERN = re.compile(
    rf"[-+]?(?:(?P<int>{_DIGITS})|(?P<float>(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|\.?(?:inf|Inf|INF|nan|NaN|NAN))"
)
_CONSTANTS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL", "None")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_CHARACTERS_PER_VALUE = 8  # A long scalar counts as several values towards MAX_VALUES.


class YamlLoadError(ValueError):
    """The YAML is well formed, but has an unsupported construct or exceeds a limit at `event`."""

    def __init__(self, event: Any, message: str) -> None:
        super().__init__(message)
        self.line_index: int = event.start_mark.line


class _AnchoredValue(NamedTuple):
    value: Any
    value_count: int
    depth: int


def load_yaml(data: bytes, *, as_text: bool) -> Any:
    """Returns the single document in `data`, or None if there is none.

    `as_text` keeps every non-empty scalar as a string, so that a learner named `007` keeps the zeros.
    """
    loader = _EventLoader(YamlParser(data), as_text)
    loader.get_event()  # StreamStartEvent.
    if isinstance(loader.get_event(), yaml.StreamEndEvent):
        return None
    content = loader.load_value(loader.get_event(), 0)
    loader.get_event()  # DocumentEndEvent.
    event = loader.get_event()
    if not isinstance(event, yaml.StreamEndEvent):
        raise YamlLoadError(event, "a second document starts here. Remove the `---`.")
    return content


class _EventLoader:
    def __init__(self, parser: Any, as_text: bool) -> None:
        self.get_event = parser.get_event
        self._as_text = as_text
        self._anchors: dict[str, _AnchoredValue | None] = {}  # None while the anchored value is being loaded.
        self._value_count = 0
        self._max_depth = 0

    def load_value(self, event: Any, depth: int) -> Any:
        """Returns the value that starts with `event`, which is inside `depth` collections."""
        if type(event) is yaml.AliasEvent:
            return self._resolve_alias(event, depth)
        if event.tag:
            raise YamlLoadError(event, f"tags such as `{event.tag}` are not supported. Quote the text.")
        if event.anchor:
            return self._load_anchored_value(event, depth)
        if type(event) is yaml.ScalarEvent:
            return self._load_scalar(event)
        return self._load_collection(event, depth + 1)

    def _load_anchored_value(self, event: Any, depth: int) -> Any:
        """Also records the value's size and depth, which each alias of it counts towards the limits."""
        anchor = event.anchor
        if anchor in self._anchors:
            raise YamlLoadError(event, f"the anchor `{anchor}` appears twice.")
        self._anchors[anchor] = None
        count_before, max_depth_before = self._value_count, self._max_depth
        self._max_depth = depth
        event.anchor = None
        value = self.load_value(event, depth)
        self._anchors[anchor] = _AnchoredValue(value, self._value_count - count_before, self._max_depth - depth)
        self._max_depth = max(max_depth_before, self._max_depth)
        return value

    def _resolve_alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise YamlLoadError(event, f"there is no anchor `{event.anchor}`. Quote text that starts with `*`.")
        anchored = self._anchors[event.anchor]
        if anchored is None:
            raise YamlLoadError(event, f"the alias `{event.anchor}` contains itself.")
        self._count_towards_limits(event, anchored.value_count, depth + anchored.depth)
        return anchored.value

    def _count_towards_limits(self, event: Any, value_count: int, depth: int) -> None:
        self._value_count += value_count
        self._max_depth = max(self._max_depth, depth)
        if depth > MAX_NESTING_DEPTH:
            raise YamlLoadError(event, f"nested more than {MAX_NESTING_DEPTH} levels deep.")
        if self._value_count > MAX_VALUES:
            raise _create_size_error(event)

    def _load_scalar(self, event: Any) -> Any:
        text = event.value
        self._value_count += 1 + len(text) // _CHARACTERS_PER_VALUE
        if self._value_count > MAX_VALUES:
            raise _create_size_error(event)
        if event.style or (self._as_text and text):  # A quoted or block scalar has a style.
            return text
        number_match = _NUMBER_PATTERN.fullmatch(text)
        if not number_match:
            return _CONSTANTS.get(text, text)
        if number_match.lastgroup == "float":
            return float(text)
        if number_match.lastgroup is None:  # Infinity or NaN, which YAML writes as `.inf` and `.nan`.
            return float(text.replace(".", ""))
        try:
            return int(text)
        except ValueError:
            raise YamlLoadError(event, "this integer has too many digits.") from None

    def _load_collection(self, start_event: Any, depth: int) -> list[Any] | dict[Any, Any]:
        self._count_towards_limits(start_event, 1, depth)
        if type(start_event) is yaml.MappingStartEvent:
            return self._load_mapping(depth)
        items = []
        while type(event := self.get_event()) is not yaml.SequenceEndEvent:
            items.append(self.load_value(event, depth))
        return items

    def _load_mapping(self, depth: int) -> dict[Any, Any]:
        """Explicit entries override those merged with `<<`, and an earlier merged mapping overrides a later one."""
        explicit: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        while type(key_event := self.get_event()) is not yaml.MappingEndEvent:
            key = self.load_value(key_event, depth)
            value = self.load_value(self.get_event(), depth)
            if key == "<<" and not self._as_text and not getattr(key_event, "style", None):
                for mapping in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(mapping, dict):
                        raise YamlLoadError(key_event, "`<<` takes a mapping, or a list of them.")
                    merged |= mapping
                continue
            key = _to_hashable_key(key, key_event)
            if key in explicit:
                raise YamlLoadError(key_event, f"the key `{getattr(key_event, 'value', key)}` appears twice.")
            explicit[key] = value
        return merged | explicit if merged else explicit


def _create_size_error(event: Any) -> YamlLoadError:
    return YamlLoadError(event, f"more than {MAX_VALUES:,} values, with aliases expanded.")


def _to_hashable_key(key: Any, event: Any) -> Any:
    """Converts a `key` that is written as a list to a tuple."""
    if isinstance(key, dict):
        raise YamlLoadError(event, "a mapping cannot be a key. Quote text that starts with `{`.")
    if isinstance(key, list):
        return tuple(_to_hashable_key(element, event) for element in key)
    return key
