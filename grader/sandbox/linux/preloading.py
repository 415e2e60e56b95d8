"""Imports in the zygote what packages would import on first use, so that those seconds count towards no time limit."""

import importlib
import io
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from grader.sandbox.guest import gymnasium_support

# What common calls import, such as `Series.corr(method="spearman")`, `DataFrame.plot` and `load_iris(as_frame=True)`.
_OPTIONAL_DEPENDENCIES = frozendict(
    networkx=("scipy",), pandas=("jinja2", "matplotlib", "scipy"), sklearn=("matplotlib", "pandas")
)


def preload_packages(packages: set[str]) -> set[str]:
    """Preload `packages`, and those of their optional dependencies that they have imported. Return all their names."""
    loaded_packages = packages | (_get_optional_dependencies(packages) & sys.modules.keys())
    for package, preload in _PRELOADERS.items():
        if package in loaded_packages:
            preload()
    return loaded_packages


def list_deferred_packages(packages: set[str]) -> list[str]:
    """Return the installed optional dependencies of `packages` that are not loaded. Few solutions need them."""
    return sorted(filter(find_spec, _get_optional_dependencies(packages) - sys.modules.keys()))


def _get_optional_dependencies(packages: set[str]) -> set[str]:
    return {*_OPTIONAL_DEPENDENCIES.get(package, ()) for package in packages}


def _import_submodules(package: str, names: str) -> None:
    for name in names.split():
        importlib.import_module(f"{package}.{name}")


def _preload_scipy() -> None:
    _import_submodules(
        "scipy", "cluster fft integrate interpolate io linalg ndimage optimize signal sparse.linalg spatial stats"
    )
    sys.modules["scipy.fft"].fft([1, 2])  # It counts the cores with a system call that a child is denied.


def _preload_sklearn() -> None:
    sklearn = sys.modules["sklearn"]
    for name in sklearn.__all__:
        getattr(sklearn, name)  # Its `__getattr__` imports a submodule.
    _import_submodules("sklearn", "feature_extraction.text")
    sklearn.cluster.KMeans(1).fit([[0.0]])  # It searches the loaded libraries for thread pools, once.


def _preload_pandas() -> None:
    repr(sys.modules["pandas"].DataFrame({"key": ["a"], "value": [0.5]}).groupby("key").mean())
    if "matplotlib" in sys.modules:
        _import_submodules("pandas", "plotting._matplotlib")


def _preload_matplotlib() -> None:
    pyplot: Any = importlib.import_module("matplotlib.pyplot")
    _import_submodules("matplotlib", "backends.backend_pdf backends.backend_svg")
    pyplot.contour([[0, 1], [1, 0]])
    pyplot.title("$x$")
    pyplot.savefig(io.BytesIO())
    pyplot.close()


def _preload_torch() -> None:
    torch = sys.modules["torch"]
    _import_submodules("torch", "distributions utils.data")
    network = torch.nn.Sequential(torch.nn.Conv2d(2, 2, 2), torch.nn.Flatten(), torch.nn.Linear(2, 1))
    # No backward pass: where autograd has started threads for a GPU, it refuses to run after a fork.
    repr(network(torch.ones(2, 2, 2, 2)))
    torch.optim.Adam(network.parameters()).step()


_PRELOADERS: dict[str, Callable[[], None]] = {
    "scipy": _preload_scipy,
    "sklearn": _preload_sklearn,
    "pandas": _preload_pandas,
    "gymnasium": gymnasium_support.preload_environments,
    "matplotlib": _preload_matplotlib,
    "torch": _preload_torch,
}
