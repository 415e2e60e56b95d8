"""Which attribute names a proxy forwards, and how a library's objects are found by name."""

import sys
from functools import reduce
from types import ModuleType
from typing import Any


def _list_special_names(words: str) -> list[str]:
    return [f"__{word}__" for word in words.split()]


_ARITHMETIC_WORDS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or"

# The methods whose operand may be an expected value. Python can choose between the methods of one group.
OPERATOR_GROUPS = {
    **dict.fromkeys(_list_special_names("eq ne"), "equality"),
    **dict.fromkeys(_list_special_names("lt le gt ge"), "order"),
    "__contains__": "membership",
    **{f"__{prefix}{word}__": word for word in _ARITHMETIC_WORDS.split() for prefix in ("", "r", "i")},
}
COMPARISON_GROUPS = ("equality", "order")

# The methods that Python looks up on a class. The class of a proxy has those that its owner's class has.
SPECIAL_METHODS = frozenset(
    [
        *OPERATOR_GROUPS,
        *_list_special_names("call iter next reversed len getitem setitem delitem hash bool enter exit"),
        *_list_special_names("neg pos abs invert int float complex index round trunc floor ceil bytes fspath array"),
        *_list_special_names("await aiter anext aenter aexit"),
    ]
)
TEXT_METHODS = frozenset(_list_special_names("repr str format"))

# Libraries probe for other special names to let an object take over a comparison or a test run, so those stay local.
_FORWARDED_SPECIAL_ATTRIBUTES = frozenset(
    _list_special_names(
        "name qualname module doc dict slots init annotations defaults kwdefaults code func self wrapped version "
        "members match_args dataclass_fields abstractmethods isabstractmethod"
    )
)
_FRAMEWORK_PREFIXES = ("pytest", "_pytest", "_hypothesis", "is_hypothesis", "_abc_")


def is_special_name(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_forwarded_attribute(name: str) -> bool:
    if is_special_name(name):
        return name in _FORWARDED_SPECIAL_ATTRIBUTES
    return not name.startswith(_FRAMEWORK_PREFIXES)


def get_loaded_object(module_name: str, qualified_name: str) -> Any:
    """Returns the object `qualified_name` of a module that is already imported, or None."""
    module = sys.modules.get(module_name)
    if not issubclass(type(module), ModuleType):
        return None
    try:
        return reduce(lambda owner, name: vars(owner)[name], filter(None, qualified_name.split(".")), module)
    except KeyError, TypeError:
        return None


def find_importable_name(value: Any) -> tuple[str, str] | None:
    """Returns the arguments for which `get_loaded_object` returns the module, class or function `value`, or None."""
    candidates: list[tuple[Any, Any]]
    if issubclass(type(value), ModuleType):
        candidates = [(vars(value).get("__name__"), "")]
    elif callable(value):
        module_name = getattr(value, "__module__", None)
        candidates = [(module_name, getattr(value, attribute, None)) for attribute in ("__qualname__", "__name__")]
    else:
        return None
    for module_name, qualified_name in candidates:
        is_text = type(module_name) is str and type(qualified_name) is str
        if is_text and get_loaded_object(module_name, qualified_name) is value:
            return module_name, qualified_name
    return None
