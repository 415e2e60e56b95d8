"""Loads the third-party code and fonts that a site includes. libraries.json pins the npm packages."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NotRequired, TypedDict

from grader.sandbox.wasm.runtime import (
    NUMPY_STARTUP_PREFIXES,
    list_preloaded_libraries,
    load_numpy_files,
    load_pyodide_files,
    load_tzdata_wheel,
)
from grader.site.archives import build_package_zip
from grader.utils.downloads import load_npm_package


class _PackagePin(TypedDict):
    version: str
    integrity: str  # The tarball's hash, as npm writes it.
    module: NotRequired[str]  # The ES module that the import map names.
    files: NotRequired[list[str]]  # Glob patterns of the files to publish. The default is `module` alone.


_PINS: dict[str, _PackagePin] = json.loads(Path(__file__).with_name("libraries.json").read_bytes())

_PYODIDE_NOTICE = """\
Pyodide is under the Mozilla Public License 2.0: https://mozilla.org/MPL/2.0/
Its source is at https://github.com/pyodide/pyodide.
Two files are renamed here, and python_stdlib.zip has bytecode added.
It holds CPython, under the PSF License: https://docs.python.org/3/license.html
NumPy is modified here to have a 64-bit default integer. Its licences are in numpy.zip, in the .dist-info directory.
The licence of the time zone database is in tzdata.zip, likewise.
"""


def build_import_map() -> dict[str, str]:
    """Returns the URL of each library's ES module, by package name."""
    return {name: f"./lib/{name}/{pin['module']}" for name, pin in _PINS.items() if "module" in pin}


def load_javascript_libraries() -> dict[str, bytes]:
    """Returns the published files of every pinned package, by path relative to the site's root."""
    return {f"lib/{name}/{path}": data for name in _PINS for path, data in load_library_files(name).items()}


def load_library_files(name: str) -> dict[str, bytes]:
    """Returns the published files of the pinned package `name`, by path within the package."""
    pin = _PINS[name]
    patterns = ["LICENSE", *(pin.get("files") or [pin["module"]])]
    files = load_npm_package(name, pin["version"], pin["integrity"])
    return {path: data for path, data in files.items() if any(fnmatchcase(path, pattern) for pattern in patterns)}


def load_python_runtime_files(packages: Iterable[str]) -> dict[str, bytes]:
    """Returns Pyodide, NumPy and the time zone database for `packages`, by path relative to the app directory."""
    # Many hosts have no MIME type for .mjs or .whl, and a browser rejects a module with the wrong MIME type.
    files = {name.replace(".mjs", ".js"): data for name, data in load_pyodide_files(packages).items()}
    numpy_files = load_numpy_files()
    files |= {
        "numpy.zip": build_package_zip("numpy", numpy_files, NUMPY_STARTUP_PREFIXES),
        "preloaded-libraries.json": json.dumps(list_preloaded_libraries(numpy_files)).encode(),
        "tzdata.zip": load_tzdata_wheel(),
        "NOTICE.txt": _PYODIDE_NOTICE.encode(),
    }
    return {f"lib/pyodide/{name}": data for name, data in files.items()}
