"""Patches a library module as soon as it has been imported, whether by the zygote or later by a child."""

import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from typing import Any

type ModulePatch = Callable[[Any], None]


def register_patches(patches: Mapping[str, ModulePatch]) -> None:
    """Apply each of `patches`, keyed by module name, when its module is imported, or now if it already has been."""
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])
    sys.meta_path.insert(0, _PatchingFinder(patches))


class _PatchingFinder:
    """An import finder that delegates to the later finders, and patches a module after it has been executed."""

    def __init__(self, patches: Mapping[str, ModulePatch]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path) for finder in later_finders)), None)
        if spec and spec.has_location:  # A file's loader is not shared with other modules, so it can be modified.
            loader: Any = spec.loader

            def exec_and_patch(module: Any) -> None:
                type(loader).exec_module(loader, module)
                self._patches[name](module)

            loader.exec_module = exec_and_patch
        return spec
