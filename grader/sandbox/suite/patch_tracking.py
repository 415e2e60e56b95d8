"""Finds the patches that tests apply to libraries, so that they can be repeated in the solution's process."""

import builtins
import dataclasses
import decimal
import doctest
import inspect
import os
import sys
import typing
from collections.abc import Callable, Iterator
from functools import wraps
from types import ModuleType
from typing import Any
from unittest import mock

import pytest

from grader.sandbox.suite.bridge.proxies import get_mirror_info, is_mirror, is_proxy

# Tests also assign these directly.
_ALWAYS_WATCHED = {builtins: ("input", "open", "print"), sys: ("stdin", "argv")}
# These inspect their argument in ways that a proxy cannot answer, so they run in the solution's process.
_REMOTE_FUNCTIONS = {
    inspect: ("getsource", "getsourcelines", "isabstract"),
    doctest: ("testmod",),
    dataclasses: ("fields", "asdict", "astuple"),
    typing: ("get_type_hints",),
}


class _WatchedAttribute:
    def __init__(self, original: object) -> None:
        self.original = original
        self.peer_value = original


class PatchTracker:
    def __init__(self, is_shared_owner: Callable[[Any], bool]) -> None:
        """`is_shared_owner` tells whether the solution's process has its own version of a module or class."""
        self._is_shared_owner = is_shared_owner
        self._attributes: dict[tuple[Any, str], _WatchedAttribute] = {}
        self._peer_environment = _copy_environment()
        self._peer_directory = os.getcwd()
        self._peer_decimal_context = _get_decimal_context()
        self._recursion_limit = self._peer_recursion_limit = sys.getrecursionlimit()
        self._builtin_originals: dict[str, object] = {}  # Of the builtins that the bridge itself may call.
        self._suspended_patches: dict[str, object] = {}  # Of those, while the bridge runs.
        for owner, names in _ALWAYS_WATCHED.items():
            for name in names:
                self._watch_attribute(owner, name, vars(owner)[name])

    def install_hooks(self) -> None:
        """Watches whatever `mock.patch` and `monkeypatch.setattr` replace from now on."""
        patch_class: Any = vars(mock)["_patch"]
        enter_patch, set_attribute = patch_class.__enter__, pytest.MonkeyPatch.setattr

        def enter_and_watch(patch: Any) -> Any:
            replacement = enter_patch(patch)
            self._watch_attribute(patch.target, patch.attribute, patch.temp_original)
            return replacement

        @wraps(set_attribute)
        def set_and_watch(monkeypatch: Any, *arguments: Any, **keywords: Any) -> None:
            set_attribute(monkeypatch, *arguments, **keywords)
            self._watch_attribute(*monkeypatch._setattr[-1])

        patch_class.__enter__ = enter_and_watch
        pytest.MonkeyPatch.setattr = set_and_watch  # type: ignore[method-assign,assignment]
        for module, names in _REMOTE_FUNCTIONS.items():
            for name in names:
                setattr(module, name, _run_remotely_on_proxies(module, name))

    def record_recursion_limit(self) -> None:
        """Call this only while no request is pending, since the bridge raises the limit for its own frames."""
        self._recursion_limit = sys.getrecursionlimit()

    def suspend_builtin_patches(self) -> None:
        """Restores the builtins for the bridge, as a test may forbid `sorted` or `max` by patching it."""
        namespace = builtins.__dict__
        for name, original in self._builtin_originals.items():
            self._suspended_patches.setdefault(name, namespace.get(name, original))
            namespace[name] = original

    def resume_builtin_patches(self) -> None:
        builtins.__dict__.update(self._suspended_patches)
        self._suspended_patches.clear()

    def find_changes(self) -> Iterator[tuple[str, Any]]:
        """Yields context entries. A patch has its owner, its name, and its value in a tuple, empty to undo it."""
        for (owner, name), attribute in self._attributes.items():
            is_suspended = owner is builtins and name in self._suspended_patches
            value = self._suspended_patches[name] if is_suspended else vars(owner).get(name, attribute.original)
            if value is not attribute.peer_value:
                attribute.peer_value = value
                yield "patch", (owner, name, () if value is attribute.original else (value,))
        if os.getcwd() != self._peer_directory:
            self._peer_directory = os.getcwd()
            yield "directory", self._peer_directory
        if self._recursion_limit != self._peer_recursion_limit:
            self._peer_recursion_limit = self._recursion_limit
            yield "recursion_limit", self._recursion_limit
        if _get_decimal_context() != self._peer_decimal_context:
            self._peer_decimal_context = _get_decimal_context()
            yield "decimal_context", self._peer_decimal_context
        environment = _copy_environment()
        if environment != self._peer_environment:
            self._peer_environment = environment
            yield "environment", frozendict(os.environ)

    def _watch_attribute(self, owner: Any, name: str, original: object) -> None:
        is_output_stream = owner is sys and name in ("stdout", "stderr")  # Output is forwarded instead.
        if is_proxy(owner) or is_mirror(owner) or not isinstance(owner, ModuleType | type) or is_output_stream:
            return
        if self._is_shared_owner(owner):
            self._attributes.setdefault((owner, name), _WatchedAttribute(original))
        if owner is builtins and name not in _ALWAYS_WATCHED[builtins] and callable(original):
            self._builtin_originals.setdefault(name, original)


def _get_decimal_context() -> tuple[int, str]:
    context = decimal.getcontext()
    return context.prec, context.rounding


def _copy_environment() -> dict[Any, Any]:
    """Returns the environment variables without decoding them, less the one that pytest sets for every test."""
    variables = dict(getattr(os.environ, "_data", os.environ))
    variables.pop(b"PYTEST_CURRENT_TEST", None)
    return variables


def _run_remotely_on_proxies(module: ModuleType, name: str) -> Callable[..., Any]:
    function = getattr(module, name)

    @wraps(function)
    def call_function(target: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if not (is_proxy(target) or is_mirror(target)):
            return function(target, *arguments, **keywords)
        endpoint = get_mirror_info(target if is_mirror(target) else type(target)).endpoint
        return endpoint.request("call_library", module.__name__, name, (target, *arguments), tuple(keywords.items()))

    return call_function
