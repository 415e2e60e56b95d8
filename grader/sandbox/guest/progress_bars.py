"""A replacement for the `tqdm` package that iterates and counts as tqdm does, and draws nothing.

The real package may not be installed, and it starts a monitor thread, which the sandbox does not permit.
"""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import cache
from types import ModuleType
from typing import Any, Self


def _do_nothing(*args: object, **options: object) -> None:
    pass


class ProgressBar:
    """Replaces `tqdm.tqdm`, whose attribute and parameter names it keeps."""

    def __init__(
        self, iterable: Any = None, desc: str | None = None, total: float | None = None, *args: object, **options: Any
    ) -> None:
        if total is None and hasattr(iterable, "__len__"):
            try:
                total = len(iterable)
            except TypeError:  # As from a `DataLoader` whose data set has no length.
                total = None
        self.iterable = iterable
        self.desc = desc or ""
        self.total = total
        self.n = self.last_print_n = options.get("initial", 0)
        self.disable = bool(options.get("disable"))
        self.postfix = options.get("postfix")

    def __iter__(self) -> Iterator[Any]:
        # tqdm updates `n` during a loop only when it redraws, which depends on the clock.
        item_count = 0
        try:
            for item in self.iterable:
                yield item
                item_count += 1
        finally:
            self.update(item_count)

    def __reversed__(self) -> Iterator[Any]:
        return iter(ProgressBar(reversed(self.iterable)))

    def __len__(self) -> int:
        return self.total  # type: ignore[return-value]

    def __bool__(self) -> bool:
        return bool(self.iterable) if self.total is None else self.total > 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    @property
    def format_dict(self) -> dict[str, Any]:
        return {"n": self.n, "total": self.total, "prefix": self.desc, "elapsed": 0, "rate": None}

    def update(self, n: float = 1) -> None:
        if not self.disable:
            self.n += n

    def reset(self, total: float | None = None) -> None:
        self.n = 0
        if total is not None:
            self.total = total

    def set_description(self, desc: str | None = None, refresh: bool = True) -> None:
        self.desc = f"{desc}: " if desc else ""

    def set_description_str(self, desc: str | None = None, refresh: bool = True) -> None:
        self.desc = desc or ""

    set_postfix = set_postfix_str = refresh = close = clear = display = unpause = staticmethod(_do_nothing)

    @staticmethod
    def write(s: str, file: Any = None, end: str = "\n", nolock: bool = False) -> None:
        print(s, file=file, end=end)

    @staticmethod
    def external_write_mode(*args: object, **options: object) -> nullcontext[None]:
        return nullcontext()

    @staticmethod
    def pandas(**options: object) -> None:
        """Defines `progress_apply` and similar methods as the methods that they wrap."""
        pandas: Any = sys.modules.get("pandas")
        if pandas is None:
            return
        types = pandas.api.typing
        for owner in (pandas.DataFrame, pandas.Series, types.DataFrameGroupBy, types.SeriesGroupBy, types.Rolling):
            for method in ("apply", "map", "aggregate", "transform"):
                if hasattr(owner, method):
                    setattr(owner, f"progress_{method}", getattr(owner, method))


def _create_range_bar(*args: int, **options: Any) -> ProgressBar:
    return ProgressBar(range(*args), **options)


def _enumerate_items(iterable: Iterable[Any], start: int = 0, total: object = None, **options: object) -> Iterator[Any]:
    numpy = sys.modules["numpy"]
    items: Iterator[Any] = (
        numpy.ndenumerate(iterable) if isinstance(iterable, numpy.ndarray) else enumerate(iterable, start)
    )
    return items


def _wrap_without_keyword_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **options: function(*args)


@cache
def create_tqdm_modules() -> dict[str, ModuleType]:
    """Returns the package and its submodules, by dotted name."""
    bars = {"tqdm": ProgressBar, "trange": _create_range_bar}
    bars |= {"tqdm_notebook": ProgressBar, "tnrange": _create_range_bar}
    contents: dict[str, dict[str, Any]] = {
        "tqdm": bars | {"TqdmWarning": type("TqdmWarning", (Warning,), {})},
        **{f"tqdm.{name}": bars for name in ("std", "auto", "autonotebook", "notebook", "asyncio", "rich", "gui")},
        "tqdm.contrib": {
            "tenumerate": _enumerate_items,
            "tzip": _wrap_without_keyword_arguments(zip),
            "tmap": _wrap_without_keyword_arguments(map),
        },
        "tqdm.contrib.itertools": {
            "product": lambda *iterables, repeat=1, **options: itertools.product(*iterables, repeat=repeat)
        },
    }
    modules: dict[str, ModuleType] = {}
    for name, members in contents.items():
        modules[name] = ModuleType(name)
        vars(modules[name]).update(members)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, modules[name])
    return modules


def import_tqdm(name: str, *, has_fromlist: bool) -> ModuleType:
    """Returns what `__import__` would: the module `name` for a `from` import, and otherwise the package."""
    modules = create_tqdm_modules()
    if name not in modules:
        raise ModuleNotFoundError(f"`{name}` cannot be used here. Import `tqdm` or `tqdm.auto`.", name=name)
    return modules[name if has_fromlist else "tqdm"]
