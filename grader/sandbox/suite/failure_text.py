"""Stops assertion libraries from formatting the values of a failure, which can take longer than the test itself."""

import re
import sys
from collections.abc import Iterable

import pytest

# A test that catches an AssertionError may read its message, so the text could then decide a verdict.
_HANDLER_PATTERN = re.compile(rb"\b(except|AssertionError|BaseException|Exception|failureException)\b")
_NUMPY_FORMATTERS = frozendict({"numpy.testing._private.utils": "array_repr", "numpy._core": "array2string"})


def disable_failure_text(config: pytest.Config, sources: Iterable[bytes]) -> None:
    """Changes this process for good, unless one of the suite's `sources` may read the message of a failed assertion."""
    if any(map(_HANDLER_PATTERN.search, sources)):
        return
    config.pluginmanager.unregister(name="assertion")  # It writes the diffs.
    for module_name, function_name in _NUMPY_FORMATTERS.items():
        if module := sys.modules.get(module_name):
            setattr(module, function_name, _format_nothing)


def _format_nothing(*arguments: object, **keywords: object) -> str:
    return ""
