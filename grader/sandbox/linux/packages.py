"""Imports the permitted packages in a zygote, before it is confined, and finds what they depend on."""

import importlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any
lazy from importlib import metadata
lazy from pathlib import Path

import numpy

from grader.sandbox.linux.control_messages import DEFERRED_IMPORT_EXIT_CODE
from grader.sandbox.linux.import_hooks import register_patches
lazy from grader.sandbox.linux.package_patches import PACKAGE_PATCHES
lazy from grader.sandbox.linux.preloading import list_deferred_packages, preload_packages

# The top-level directory or module that starts a line of a RECORD file.
_RECORD_MODULE_PATTERN = r"(?m)^([\w-]+)(?:/|(?:\.[\w-]+)?\.(?:pyc?|so),)"


class DependencyFinder:
    """A finder for the permitted packages and their requirements, since a child cannot list `site-packages`."""

    def __init__(
        self,
        module_names: set[str],
        metadata_texts: dict[str, str],
        library_directories: list[str],
        deferred_packages: list[str],
    ) -> None:
        """`metadata_texts` holds each distribution's METADATA file, by normalized name.

        A child that looks for one of `deferred_packages` exits, to be run again in a zygote that has loaded them.
        """
        self.deferred_packages = deferred_packages
        unimported_names = module_names - sys.modules.keys() - {"grader"}
        self._specs = [spec for spec in map(find_spec, unimported_names) if spec]
        self._metadata_texts = metadata_texts
        self.paths = list(library_directories)  # The paths that Landlock must allow.
        for spec in self._specs:
            if spec.submodule_search_locations:
                self.paths += filter(None, spec.submodule_search_locations)
            elif spec.origin:
                self.paths.append(spec.origin)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self.deferred_packages:
            os._exit(DEFERRED_IMPORT_EXIT_CODE)
        return next((spec for spec in self._specs if spec.name == name), None)

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        """Yield the distribution named by `context`, or all of them. `importlib.metadata` calls this hook."""

        class InMemoryDistribution(metadata.Distribution):
            def __init__(self, metadata_text: str) -> None:
                self._metadata_text = metadata_text

            def read_text(self, filename: str) -> str | None:
                return self._metadata_text if filename == "METADATA" else None

            def locate_file(self, path: str | os.PathLike[str]) -> Path:
                return Path(path)

        requested_name = context.name if context else None
        for name, metadata_text in self._metadata_texts.items():
            if not requested_name or _normalize_distribution_name(requested_name) == name:
                yield InMemoryDistribution(metadata_text)


def import_packages(packages: Sequence[str]) -> DependencyFinder:
    """Import `packages`, and return a finder for the modules and metadata that they may load after confinement."""
    extra_packages = {package.partition(".")[0] for package in packages} - {"numpy"}
    if extra_packages:
        register_patches(PACKAGE_PATCHES)
    for package in packages:
        importlib.import_module(package)
    module_names = {"tzdata"}  # `zoneinfo` falls back on it.
    metadata_texts = _read_numpy_metadata()
    library_directories = []
    deferred_packages = []
    if extra_packages:
        required_modules, distributions = _resolve_requirements(preload_packages(extra_packages))
        module_names |= required_modules
        deferred_packages = list_deferred_packages(extra_packages)
        for name in distributions:
            distribution = metadata.distribution(name)
            metadata_texts[name] = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
            library_directories += _find_library_directories(distribution)
    return DependencyFinder(module_names, metadata_texts, library_directories, deferred_packages)


def _find_library_directories(distribution: metadata.Distribution) -> list[str]:
    """Return the directories of shared libraries that `distribution` bundles, such as `pillow.libs` for `PIL`."""
    names = set(re.findall(r"^([\w.-]+\.libs)/", distribution.read_text("RECORD") or "", re.MULTILINE))
    return [str(distribution.locate_file(name)) for name in names]


def _read_numpy_metadata() -> dict[str, str]:
    """Return NumPy's METADATA by distribution name, without `importlib.metadata`, which would delay every check."""
    with suppress(OSError), open(f"{numpy.__path__[0]}-{numpy.__version__}.dist-info/METADATA") as file:
        return {"numpy": file.read()}
    return {}


def _resolve_requirements(packages: set[str]) -> tuple[set[str], set[str]]:
    """Return the top-level modules and the distributions of `packages` and all their installed requirements."""
    distributions_by_module = map_modules_to_distributions()
    installed = set().union(*distributions_by_module.values())
    required: set[str] = set()
    pending = {*distributions_by_module.get(package, ()) for package in packages}
    while pending:
        name = pending.pop()
        required.add(name)
        requirements = (line for line in metadata.requires(name) or () if not re.search(r"extra *==", line))
        pending |= (set(map(_normalize_distribution_name, requirements)) & installed) - required
    modules = {module for module, names in distributions_by_module.items() if names <= required}
    return set(filter(str.isidentifier, modules)), required


def map_modules_to_distributions() -> dict[str, set[str]]:
    """Return the normalized names of the distributions that provide each top-level module.

    `metadata.packages_distributions` would take a second, because it checks that each installed file exists.
    """
    distributions_by_module: dict[str, set[str]] = {}
    for distribution in metadata.distributions():
        declared_modules = (distribution.read_text("top_level.txt") or "").split()
        if modules := declared_modules or re.findall(_RECORD_MODULE_PATTERN, distribution.read_text("RECORD") or ""):
            name = _normalize_distribution_name(distribution.name)
            for module in set(modules):
                distributions_by_module.setdefault(module, set()).add(name)
    return distributions_by_module


def _normalize_distribution_name(requirement: str) -> str:
    """Return the distribution name that starts `requirement`, in lower case and with `_` as the separator."""
    return re.sub(r"[-_.]+", "_", re.split(r"[^\w.-]", requirement)[0]).lower()
