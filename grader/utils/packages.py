"""Determines which packages a problem needs in addition to NumPy, and whether they are available."""

import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec

lazy from grader.utils.commands import format_install_command
lazy from grader.utils.text import join_with_and
lazy from grader.utils.wasm_packages import WASM_PACKAGES

OPTIONAL_PACKAGE = "torch"  # The only package that grader has an extra for. The bundled bank uses it.


def list_extra_packages(imports: Iterable[str]) -> list[str]:
    """Return the sorted top-level packages of `imports`, except NumPy and the standard library."""
    return sorted({name.partition(".")[0] for name in imports} - sys.stdlib_module_names - {"numpy"})


def find_missing_packages(packages: Sequence[str], sandbox_name: str) -> list[str]:
    """Return those of the extra `packages` that cannot be imported in the sandbox `sandbox_name`."""
    if sandbox_name == "wasm":
        return [package for package in packages if package not in WASM_PACKAGES]
    return [package for package in packages if not find_spec(package)]


def format_wasm_packages() -> str:
    """Return the titles of the packages that the wasm sandbox and the site have, as a phrase."""
    return join_with_and(["NumPy", *(package.title for package in WASM_PACKAGES.values())])


def explain_missing_package(package: str, sandbox_name: str) -> str:
    """Return the end of a message that says why `package` is unavailable in the sandbox `sandbox_name`."""
    if sandbox_name == "wasm":
        return f"the package `{package}` needs the Linux sandbox: the wasm sandbox has only {format_wasm_packages()}."
    message = f"the package `{package}` is not installed."
    # No command is suggested for other packages: on PyPI, a module's name may belong to an unrelated project.
    if package == OPTIONAL_PACKAGE:
        message += f" To install it: {format_install_command(OPTIONAL_PACKAGE)}"
    return message
