"""A replacement for the `marimo` package that displays nothing, so that a marimo notebook runs without it."""

from collections.abc import Callable, Iterable
from contextlib import ContextDecorator, nullcontext
from functools import partial
from typing import Any, Self

from grader.sandbox.guest.checker_stubs import CheckerStub

_RANGE_ELEMENTS = ("slider", "number")  # Their value defaults to `start`.
_DEFAULT_VALUES = {"checkbox": False, "switch": False, "run_button": False, "text": "", "text_area": ""}
_CHOICE_ELEMENTS = ("dropdown", "radio")


class _Output(CheckerStub):
    """Anything that marimo would display. It may also be a context manager, as a spinner is."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class _Element(_Output):
    """An input element of the given `kind`, such as a slider, whose `value` is its initial one."""

    def __init__(self, kind: str, *args: Any, **options: Any) -> None:
        value = options.get("value", args[3] if kind in _RANGE_ELEMENTS and len(args) > 3 else None)
        first_argument = args[0] if args else options.get("start", options.get("options"))
        if kind in _CHOICE_ELEMENTS and isinstance(first_argument, dict):
            value = first_argument.get(value)
        elif value is None and kind in _RANGE_ELEMENTS:
            value = options["steps"][0] if "steps" in options else first_argument
        elif value is None and kind in _DEFAULT_VALUES:
            value = first_argument if args else _DEFAULT_VALUES[kind]
        self.value = value


class _ElementFactories:
    def __getattr__(self, kind: str) -> Callable[..., _Element]:
        return partial(_Element, kind)


class _Status(_Output):
    @staticmethod
    def progress_bar(collection: Iterable[Any] | None = None, **options: object) -> object:
        return _Output() if collection is None else collection


class _NoCache(nullcontext[None], ContextDecorator):
    pass


def _skip_caching(function_or_name: object = None, *args: object, **options: object) -> object:
    """Replaces `cache` and its variants, as a decorator with or without arguments and as a context manager."""
    return function_or_name if callable(function_or_name) else _NoCache()


class MarimoStub(_Output):
    ui = _ElementFactories()
    status = _Status()
    cache = lru_cache = persistent_cache = staticmethod(_skip_caching)

    @staticmethod
    def running_in_notebook() -> bool:
        return False
