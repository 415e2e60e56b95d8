"""Supports test suites in a sandbox that can open no file, where only the modules that are already loaded exist."""

import sys

# Tests commonly use these, in addition to the modules that a solution has.
SEALED_TEST_MODULES = (
    "asyncio csv hashlib shutil tempfile timeit unittest.async_case unittest.mock uuid zoneinfo unittest._log _strptime"
)
_LIBRARY_PACKAGES = sys.stdlib_module_names | {"numpy", "tzdata", "_pytest", "packaging", "pygments"}


class FailedImportRecorder:
    """A meta path finder that finds nothing. Python consults it only for a module that is not loaded."""

    def __init__(self) -> None:
        self.module_names: list[str] = []

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.partition(".")[0] in _LIBRARY_PACKAGES and name not in sys.builtin_module_names:
            self.module_names.append(name)
