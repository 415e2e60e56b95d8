"""Logs what one test asks of the solution, so that a failure can show the call and be compared with the reference."""

import reprlib
import sys
from types import ModuleType
from typing import Any

from grader.models.codec import pack_value
from grader.sandbox.suite.bridge import proxies

_MAX_LOGGED_CALLS = 50
MAX_RESULT_BYTES = 2**16
_MAX_CALL_CHARACTERS = 400
_MAX_LISTED_ELEMENTS = 12


class _ArgumentFormatter(reprlib.Repr):
    """Formats a value briefly, without a request to the solution and without the slow `repr` of an array."""

    def __init__(self) -> None:
        super().__init__(
            maxlist=_MAX_LISTED_ELEMENTS, maxtuple=_MAX_LISTED_ELEMENTS, maxdict=6, maxstring=80, maxother=60
        )

    def repr1(self, value: Any, level: int) -> str:
        if proxies.is_proxy(value) or proxies.is_mirror(value):
            return _get_label(value)
        cls = type(value)
        if issubclass(cls, sys.modules["numpy"].ndarray) or cls.__name__ in ("Tensor", "Parameter"):
            name = "array" if cls.__name__ == "ndarray" else cls.__name__.lower()
            if value.reshape(-1).shape[0] > 4 * _MAX_LISTED_ELEMENTS:
                return f"<{name} of shape {tuple(value.shape)}>"
            return f"{name}({self.repr1(value.tolist(), level)})"
        if cls.__name__ in ("DataFrame", "Series"):
            return f"<{cls.__name__} of shape {value.shape}>"
        if callable(value):
            return str(getattr(value, "__name__", f"<{cls.__name__}>"))
        if cls.__module__.partition(".")[0] in ("builtins", "numpy", "decimal", "fractions", "datetime", "collections"):
            return super().repr1(value, level)
        return f"<{cls.__name__}>"


_FORMATTER = _ArgumentFormatter()


def _get_label(target: Any) -> str:
    if proxies.is_mirror(target):
        return str(target.__name__)
    return str(proxies.get_local_namespace(target).get(proxies.LABEL, f"<{type(target).__name__}>"))


def _format_attribute(target: Any, name: str) -> str:
    is_module = proxies.is_proxy(target) and proxies.get_mirror_info(type(target)).origin is ModuleType
    return name if is_module else f"{_get_label(target)}.{name}"


def _format_call(function: Any, arguments: tuple[Any, ...], keywords: tuple[tuple[str, Any], ...]) -> str:
    return format_call(_get_label(function), arguments, keywords)


def format_call(label: str, arguments: tuple[Any, ...], keywords: tuple[tuple[str, Any], ...]) -> str:
    texts = [*map(_FORMATTER.repr, arguments), *(f"{name}={_FORMATTER.repr(value)}" for name, value in keywords)]
    return f"{label}({', '.join(texts)})"[:_MAX_CALL_CHARACTERS]


class CallLog:
    """Its methods must not cause requests, so the caller blocks those meanwhile."""

    def __init__(self) -> None:
        self.calls: list[str] = []
        self.results: list[bytes] = []  # Of `calls`, encoded by `models.codec`.
        self._request_count = 0
        self._last_call: str | tuple[Any, ...] = ""  # Once the log is full, a call is formatted only on demand.

    def describe_request(self, operation: str, *arguments: Any) -> str:
        """Returns the text of a request that is about to be sent, or an empty string if it is not to be logged."""
        if operation == "call_special" and arguments[1] == "__call__":
            operation, arguments = "call", (arguments[0], *arguments[3:])
        if operation == "call":
            self._request_count += 1
            if self._request_count > _MAX_LOGGED_CALLS:
                self._last_call = arguments
                return ""
            self._last_call = text = _format_call(*arguments)
            return text
        return _format_attribute(*arguments) if operation == "get" else ""

    def record_result(self, text: str, result: Any) -> None:
        if proxies.is_proxy(result):
            if callable(result) and not text.endswith(")"):
                proxies.get_local_namespace(result)[proxies.LABEL] = text
        elif len(self.calls) < _MAX_LOGGED_CALLS and not callable(result):
            self.results.append(pack_value(result, MAX_RESULT_BYTES))
            self.calls.append(text)

    def format_last_call(self) -> str:
        return self._last_call if isinstance(self._last_call, str) else _format_call(*self._last_call)
