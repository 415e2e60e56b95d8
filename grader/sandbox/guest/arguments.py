"""Converts a case's arguments to the types that the starter annotates, and detects which of them a call modified."""

import sys
from collections import deque
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from grader.models.answer_key import UNLABELLED
from grader.models.codec import pack_value, unpack_value
from grader.models.codec.pandas_objects import restore_object
from grader.models.values import NumericArray, Table, TextScalar, Value, contains_instance, drop_labels, to_python
from grader.sandbox.frames import get_mutable_depth

# The name of a container followed by its dtype or its element types, such as `["list", ["ndarray", "float32"]]`.
type _ArgumentType = list[Any] | None

_COLLECTION_TYPES: dict[str, Callable[[Iterable[Any]], object]] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
}
_MASK_BITS = 64


class CallArguments:
    """The converted argument `values` of one call, with snapshots taken before the call."""

    def __init__(self, raw_values: list[Any], depths: list[int], argument_types: list[_ArgumentType] | None) -> None:
        """`depths` are the nesting depths of `raw_values`. A `bytes` value is an encoded one, and is decoded here."""
        for index, raw_value in enumerate(raw_values):
            if type(raw_value) is bytes:
                value = unpack_value(raw_value, exact=True)
                decoded = raw_values[index] = _decode_argument(value, argument_types[index] if argument_types else None)
                depths[index] = len(value.shape) if isinstance(value, NumericArray) else get_mutable_depth(decoded)
                if not argument_types and contains_instance(value, Table):  # Only packing takes a snapshot of one.
                    argument_types = [None] * len(raw_values)
        self._is_unconverted = not argument_types
        if argument_types:
            self.values = list(map(_convert_argument, raw_values, argument_types, strict=False))
            self._snapshots: list[Any] = list(map(pack_value, self.values))
        else:
            self.values = raw_values
            self._snapshots = list(map(_copy_containers, raw_values, depths, strict=False))

    def get_modified_mask(self) -> int:
        """Returns a bit mask in which bit `i` is set if argument `i` differs from its snapshot."""
        if self._is_unconverted and _are_equal(self.values, self._snapshots):
            return 0
        mask = 0
        for index, (value, snapshot) in enumerate(zip(self.values[:_MASK_BITS], self._snapshots, strict=False)):
            if self._is_unconverted:
                is_modified = not _are_equal([value], [snapshot])
            else:
                is_modified = pack_value(value, len(snapshot)) != snapshot
            mask |= is_modified << index
        return mask


def _decode_argument(value: Value, argument_type: _ArgumentType) -> Any:
    """Returns `value` as a Python object. Floats whose `argument_type` is an array skip the conversion to a list."""
    if argument_type == [UNLABELLED]:
        return to_python(value, _restore_without_labels)
    if not (argument_type and isinstance(value, NumericArray) and value.kind == "float"):
        return to_python(value, restore_object)
    if argument_type[0] in ("ndarray", "tensor"):
        container, dtype = argument_type
        default_dtype = str(sys.modules["torch"].get_default_dtype()) if container == "tensor" else "float64"
        dtype = dtype or default_dtype.removeprefix("torch.")
        if dtype in ("float32", "float64"):
            value = value._replace(container="ndarray", dtype=dtype)
    return to_python(value)


def _restore_without_labels(value: Table | TextScalar) -> Any:
    return to_python(drop_labels(value), _restore_without_labels) if isinstance(value, Table) else restore_object(value)


def _convert_argument(value: Any, argument_type: _ArgumentType) -> Any:
    """Returns `value` converted to `argument_type`. None, strings and values of another shape stay as they are."""
    if argument_type is None or argument_type == [UNLABELLED] or value is None or isinstance(value, str):
        return value
    container, *parameters = argument_type
    if container in ("Series", "DataFrame"):
        return getattr(import_module("pandas"), container)(value, dtype=parameters[0] or None)
    if container == "ndarray":
        return sys.modules["numpy"].array(value, parameters[0] or None)
    if container == "tensor":
        torch = sys.modules["torch"]
        return torch.tensor(value, dtype=getattr(torch, parameters[0]) if parameters[0] else None)
    if container == "dict" and isinstance(value, dict):
        return {key: _convert_argument(element, parameters[0]) for key, element in value.items()}
    if container == "dict" or not isinstance(value, list | set):
        return value
    if container == "record":  # A tuple with a type for each position.
        return tuple(
            _convert_argument(element, parameters[index] if index < len(parameters) else None)
            for index, element in enumerate(value)
        )
    return _COLLECTION_TYPES[container](_convert_argument(element, parameters[0]) for element in value)


def _copy_containers(value: Any, depth: int) -> Any:
    """Copies `depth` levels of containers in `value`. The copy shares its scalars, so comparing the two is fast."""
    if depth < 2:
        return value.copy() if type(value) in (list, dict, set) else value
    if type(value) is dict:
        return {key: _copy_containers(element, depth - 1) for key, element in value.items()}
    if type(value) is not list:
        return _copy_containers(value, 1)
    if depth == 2:  # Avoids a function call for each row of a large matrix.
        return [row.copy() if type(row) in (list, dict, set) else row for row in value]
    return [_copy_containers(element, depth - 1) for element in value]


def _are_equal(first: list[Any], second: list[Any]) -> bool:
    try:
        return first == second
    except Exception:  # The solution inserted an array, whose comparison has no truth value.
        return False
