"""The files that go into an image. A name that starts with a slash is a path in a solution's file system."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from grader.sandbox.wasm import runtime
from grader.utils.errors import GraderError, SandboxError
lazy from grader.sandbox.wasm.bytecode import load_package_bytecode
lazy from grader.sandbox.wasm.environment import TZDATA_PATH
lazy from grader.sandbox.wasm.package_imports import PACKAGES_DIRECTORY
lazy from grader.utils.import_closure import find_import_closure
lazy from grader.utils.wasm_packages import WASM_PACKAGES

TEST_RUNNER_DIRECTORY = "grader/sandbox/suite/"  # Only a problem that has tests imports these modules.

_WASM_DIRECTORY = Path(__file__).parent
_SOURCE_ROOT = _WASM_DIRECTORY.parents[2]
_SITE_PACKAGES = f"/lib/python3.{runtime.PYTHON_TAG.removeprefix('3')}/site-packages"
_NUMPY_PRELOADED_PREFIXES = (*runtime.NUMPY_STARTUP_PREFIXES, "numpy/ma/", "numpy/polynomial/", "numpy/testing/")


def find_guest_files() -> list[str]:
    """Return the relative paths of the modules of grader that run inside Pyodide. This parses each of them."""
    return find_import_closure("grader.sandbox.wasm.guest")


def list_source_files(guest_files: Sequence[str]) -> list[Path]:
    """Return the files of grader on which an image depends: those of this package, then `guest_files`."""
    host_files = sorted(path for path in _WASM_DIRECTORY.iterdir() if path.suffix in (".py", ".js"))
    return [*host_files, *(_SOURCE_ROOT / path for path in guest_files)]


def collect_image_files(guest_files: Sequence[str], packages: Sequence[str] = ()) -> dict[str, bytes]:
    """Return the contents by name of `guest_files`, the runtime and `packages`, downloading them if necessary."""
    try:
        pyodide_files = runtime.load_pyodide_files(packages)
        numpy_files = runtime.load_numpy_files()
        tzdata_wheel = runtime.load_tzdata_wheel()
        package_files = {**runtime.load_package_files(package) for package in packages}
    except GraderError as error:
        raise SandboxError(str(error)) from None
    if "pytest" not in packages:
        guest_files = [path for path in guest_files if not path.startswith(TEST_RUNNER_DIRECTORY)]
    libraries = [f"{_SITE_PACKAGES}/{path}" for path in runtime.list_preloaded_libraries(numpy_files, packages)]
    settings = {"packages": packages, "preloadedLibraries": libraries}
    return {
        "settings.json": json.dumps(settings).encode(),
        **{name: (_WASM_DIRECTORY / name).read_bytes() for name in ("realm.js", "python.js")},
        "pyodide.js": _convert_module_to_script(pyodide_files["pyodide.mjs"]),
        "emscripten.js": _convert_module_to_script(_patch_for_lazy_linking(pyodide_files["pyodide.asm.mjs"])),
        "lock-info.json": json.dumps(json.loads(pyodide_files["pyodide-lock.json"])["info"]).encode(),
        "pyodide.wasm": pyodide_files["pyodide.asm.wasm"],
        f"/lib/python{runtime.PYTHON_TAG}.zip": pyodide_files["python_stdlib.zip"],
        TZDATA_PATH: tzdata_wheel,
        **{f"{_SITE_PACKAGES}/{path}": content for path, content in numpy_files.items() if path.startswith("numpy/")},
        **{f"{PACKAGES_DIRECTORY}/{path}": content for path, content in package_files.items()},
        **{f"{_SITE_PACKAGES}/{path}": (_SOURCE_ROOT / path).read_bytes() for path in guest_files},
    }


def collect_snapshot_bytecode(image_files: dict[str, bytes], packages: Sequence[str]) -> dict[str, bytes]:
    """Return bytecode for those of `image_files` that a snapshot with `packages` imports.

    Pyodide takes several times as long to compile them. Only the process that creates the snapshot needs the result.
    """
    prefixes_by_cache_name = {
        "image-numpy": [f"{_SITE_PACKAGES}/{prefix}" for prefix in _NUMPY_PRELOADED_PREFIXES],
        "image-grader-with-tests" if "pytest" in packages else "image-grader": [f"{_SITE_PACKAGES}/grader/"],
    }
    for package in packages:
        prefixes = WASM_PACKAGES[package].bytecode_prefixes
        prefixes_by_cache_name[f"image-{package}"] = [f"{PACKAGES_DIRECTORY}/{prefix}" for prefix in prefixes]
    return {
        **load_package_bytecode(cache_name, image_files, tuple(prefixes), runtime.PYTHON_TAG)
        for cache_name, prefixes in prefixes_by_cache_name.items()
    }


def _convert_module_to_script(module: bytes) -> bytes:
    """Convert the ES module `module` to a function expression that returns its first export.

    Every `import()` and `import.meta` is removed, because Deno would resolve it.
    """
    body = re.sub(rb"\bimport(?:\.meta|(?=\())", b"Object", module)
    body = re.sub(rb"export(?: default |\{)(\w+).*", rb"return \1", body)
    return b'(function () {"use strict";%s\n})' % body


def _patch_for_lazy_linking(emscripten_source: bytes) -> bytes:
    """Make Emscripten assign a function's address only when a library that needs it is linked.

    Otherwise each realm assigns addresses to all 7,000 exported functions at start-up.
    """
    data_exports = b'Object.fromEntries(Object.entries(origExports).filter(([, it]) => typeof it !== "function"))'
    return emscripten_source.replace(b"updateGOT(origExports)", b"updateGOT(%s)" % data_exports)
