"""Lets the tests import the solution. Each of its modules is a proxy in `sys.modules`."""

import re
import sys
from importlib.machinery import ModuleSpec
from typing import Any

from grader.sandbox.suite.bridge import proxies
from grader.sandbox.suite.bridge.endpoint import Endpoint
from grader.sandbox.suite.permissions import GlobalName
from grader.sandbox.suite.requests import RunTestsRequest

_STAR_IMPORT_PATTERN = re.compile(rb"import\s*\*")


class SolutionFinder:
    """The meta path finder and loader of `request.module` and its submodules."""

    def __init__(self, endpoint: Endpoint, request: RunTestsRequest) -> None:
        self._endpoint = endpoint
        self._request = request
        self._has_star_import = any(_STAR_IMPORT_PATTERN.search(source) for source in request.files.values())

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        sys.meta_path.append(ParentPackageFinder(self._request.module))

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not f"{name}.".startswith(f"{self._request.module}."):
            return None
        try:
            module = self._endpoint.request("import", name)
        except ModuleNotFoundError as error:
            if not str(error).startswith(f"No module named {name!r}"):
                raise
            return None
        if not proxies.is_proxy(module):
            raise ImportError(f"{name} is not a module", name=name)
        return ModuleSpec(name, self, loader_state=module, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Any:
        proxies.get_local_namespace(spec.loader_state)["__name__"] = spec.name
        return spec.loader_state

    def exec_module(self, module: Any) -> None:
        """`import *` gives only the reference's names, so that a solution cannot replace those of a test."""
        namespace = proxies.get_local_namespace(module)
        global_names = [GlobalName(*fields) for fields in self._request.global_names.get(namespace["__name__"], ())]
        library_objects = {}
        for name, _, library_module, qualified_name in global_names:
            if library_module and not (qualified_name and name in self._request.defines):
                library_objects[name] = self._endpoint.policy.import_object(library_module, qualified_name)
        namespace |= {name: value for name, value in library_objects.items() if value is not None}
        star_names = [global_name.name for global_name in global_names if global_name.is_star_exported]
        own_names = tuple(name for name in star_names if name not in namespace)
        present_names = self._endpoint.request("list_present", module, own_names) if self._has_star_import else ()
        namespace["__all__"] = [name for name in star_names if name in namespace or name in present_names]


class ParentPackageFinder:
    """Provides, as empty packages, the parents of a dotted module name that the suite does not have."""

    def __init__(self, module_name: str) -> None:
        self._module_name = module_name

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, None, is_package=True) if self._module_name.startswith(f"{name}.") else None
