"""Formats the arguments of a request as Python expressions that need nothing of the tests."""

import math
from collections.abc import Iterable
from typing import Any

from grader.sandbox.suite.bridge import proxies

_MAX_ELEMENTS = 2000  # In all the arguments of one request.
_CHARACTERS_PER_ELEMENT = 10
_REPR_TYPES = (type(None), bool, int, range)
_CONTAINER_TYPES = (list, tuple, set, frozenset)
_PACKAGES_WITH_EXACT_REPR = ("datetime", "decimal", "fractions")


class InexpressibleValueError(Exception):
    """A value is too large, or only the test process can create it, as with a callback."""


def get_variable_name(handle: Any) -> str:
    """Returns the name that a script gives to the proxy or mirror `handle`."""
    if proxies.is_mirror(handle):
        return f"handle_{proxies.get_mirror_info(handle).handle_id}"
    return f"handle_{proxies.get_local_namespace(handle)[proxies.HANDLE_ID]}"


def is_handle(value: object) -> bool:
    return proxies.is_proxy(value) or proxies.is_mirror(value)


class LiteralFormatter:
    """Formats the arguments of one request. Its methods raise InexpressibleValueError."""

    def __init__(self) -> None:
        self.variable_names: list[str] = []  # Of the handles that the expressions use.
        self.package_names: list[str] = []  # Of the packages that they use, other than NumPy.
        self._remaining_elements = _MAX_ELEMENTS

    def format_value(self, value: Any) -> str:
        self._charge_elements(1)
        cls = type(value)
        if is_handle(value):
            self.variable_names.append(get_variable_name(value))
            return self.variable_names[-1]
        if cls in (str, bytes, bytearray):
            self._charge_elements(len(value) // _CHARACTERS_PER_ELEMENT)
            return repr(value)
        if cls in _REPR_TYPES:
            return repr(value)
        if cls is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if cls is complex:
            return f"complex({self._format_items([value.real, value.imag])})"
        if cls is slice:
            return f"slice({self._format_items([value.start, value.stop, value.step])})"
        if cls in _CONTAINER_TYPES:
            items = f"[{self._format_items(value)}]"
            return items if cls is list else f"{cls.__name__}({items})"
        if cls is dict:
            pairs = (f"{self.format_value(key)}: {self.format_value(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        return self._format_library_value(value)

    def _format_library_value(self, value: Any) -> str:
        cls = type(value)
        package = cls.__module__.partition(".")[0]
        if package in _PACKAGES_WITH_EXACT_REPR:
            self.package_names.append(package)
            return f"{package}.{repr(value).removeprefix(f'{package}.')}"
        if package == "numpy" and cls.__name__ != "MaskedArray" and hasattr(value, "tolist"):
            array = f"np.array({self._format_elements(value)}, {value.dtype.str!r}).reshape({value.shape})"
            return array if cls.__name__ == "ndarray" else f"{array}[()]"
        if package == "torch" and cls.__name__ == "Tensor":
            self.package_names.append(package)
            tensor = f"torch.tensor({self._format_elements(value)}, dtype={value.dtype})"
            return f"{tensor}.reshape({tuple(value.shape)}).requires_grad_({value.requires_grad})"
        raise InexpressibleValueError(cls.__name__)

    def _format_elements(self, array: Any) -> str:
        if math.prod(array.shape) > self._remaining_elements:
            raise InexpressibleValueError(f"an array of shape {array.shape}")
        return self.format_value(array.tolist())

    def _format_items(self, items: Iterable[Any]) -> str:
        return ", ".join(map(self.format_value, items))

    def _charge_elements(self, count: int) -> None:
        self._remaining_elements -= count
        if self._remaining_elements < 0:
            raise InexpressibleValueError(f"more than {_MAX_ELEMENTS} elements")
