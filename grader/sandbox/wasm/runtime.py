"""The pinned Pyodide, NumPy, time zone database and optional packages of the sandbox and the practice site."""

from collections.abc import Callable, Iterable
from pathlib import Path
lazy import io
lazy import zipfile

from grader.utils.downloads import load_npm_package, load_pypi_wheel, load_pypi_wheels
lazy from grader.sandbox.wasm.bytecode import STARTUP_MODULES, add_standard_library_bytecode
lazy from grader.sandbox.wasm.numpy_patch import patch_numpy
lazy from grader.utils.wasm_packages import WASM_PACKAGES

PYODIDE_VERSION = "315.0.0-alpha.2"
PYODIDE_INTEGRITY = "sha512-t2S0rr9u1B2XHfooqGbOPT7EelM3kWkj1pJBgtVCn9Am6a1ByuU5FPq0wJHeapgyUM+r8MTx/1YRTXo3DaG2KA=="
PYTHON_TAG = PYODIDE_VERSION.partition(".")[0]  # Pyodide's major version is Python's version without the dot.
ABI_VERSION = "2026_5"  # From Pyodide's pyodide-lock.json.
NUMPY_WHEEL = f"numpy-2.6.0-cp{PYTHON_TAG}-cp{PYTHON_TAG}-pyemscripten_{ABI_VERSION}_wasm32.whl"
NUMPY_SHA256 = "dd1fc9f29e3d170e3b291e3d73cdf77093d1cf31ed91fa3d227df0c2ad9abd5b"
TZDATA_WHEEL = "tzdata-2026.6-py2.py3-none-any.whl"
TZDATA_SHA256 = "0a10eec6e13ef16b627fabed9a5f2ba61a62b1c67f327305f4e7e412a70b4aec"
NUMPY_STARTUP_PREFIXES = ("numpy/_", "numpy/lib/", "numpy/linalg/", "numpy/matrixlib/", "numpy/random/_")

_PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json")


def load_pyodide_files(packages: Iterable[str] = ()) -> dict[str, bytes]:
    """Return the runtime files of Pyodide's npm package by name.

    The standard library gets bytecode for the modules that are imported at start-up, or by one of `packages`.
    """
    package = load_npm_package("pyodide", PYODIDE_VERSION, PYODIDE_INTEGRITY)
    archive_path = f"/lib/python{PYTHON_TAG}.zip"
    archive = add_standard_library_bytecode("stdlib", package["python_stdlib.zip"], archive_path, STARTUP_MODULES)
    for name in packages:
        if module_names := WASM_PACKAGES[name].standard_modules:
            archive = add_standard_library_bytecode(f"stdlib-{name}", archive, archive_path, module_names)
    return {name: package[name] for name in _PYODIDE_FILES} | {"python_stdlib.zip": archive}


def load_numpy_files() -> dict[str, bytes]:
    """Return the wheel's code and licences by path, patched to have a 64-bit default integer."""
    files = _extract_wheel(load_pypi_wheel(NUMPY_WHEEL, NUMPY_SHA256), lambda path: _is_code(path) or _is_licence(path))
    return patch_numpy(files, Path(__file__).with_name("numpy_int64.py").read_bytes())


def list_preloaded_libraries(numpy_paths: Iterable[str], packages: Iterable[str] = ()) -> list[str]:
    """Return the extension modules in `numpy_paths` that a snapshot with `packages` imports, in the order to link."""
    prefixes = ["numpy/_core/_multiarray_umath.", "numpy/linalg/_umath_linalg."]
    if any(WASM_PACKAGES[package].imports_numpy_random for package in packages):
        prefixes.append("numpy/random/")
    return sorted(path for path in numpy_paths if path.endswith(".so") and path.startswith(tuple(prefixes)))


def load_tzdata_wheel() -> bytes:
    return load_pypi_wheel(TZDATA_WHEEL, TZDATA_SHA256)


def load_package_files(package: str) -> dict[str, bytes]:
    """Return the files of `package`, a key of `WASM_PACKAGES`, and of its dependencies, by relative path."""
    wheels = load_pypi_wheels(WASM_PACKAGES[package].wheel_hashes)
    return {**_extract_wheel(content, lambda path: not path.endswith("/")) for content in wheels.values()}


def _extract_wheel(content: bytes, should_extract: Callable[[str], bool]) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as wheel:
        return {path: wheel.read(path) for path in wheel.namelist() if should_extract(path)}


def _is_code(path: str) -> bool:
    return path.endswith((".py", ".so")) and "/tests/" not in path


def _is_licence(path: str) -> bool:
    return ".dist-info/licenses/" in path and not path.endswith("/")
