"""The Linux sandbox, as seen from grader's own process: one zygote for each set of permitted packages."""

import sys
from pathlib import Path

from grader.sandbox.linux.confine import SEALED_STANDARD_MODULES
from grader.sandbox.linux.launch import ZygoteProcess
from grader.sandbox.linux.zygote_client import ChildProcess, Zygote, ZygoteClient
from grader.sandbox.protocol import Program
from grader.utils.errors import SandboxError
lazy from grader.sandbox.data_directories import DataDirectories

_NUMPY_ONLY = ("numpy",)
_SEALED_PACKAGES = ("numpy", "pytest")  # They need no file once the zygote has loaded them.


class LinuxSandbox:
    """Implements `Sandbox` with native processes. It adopts `prestarted_zygote`, if there is one."""

    name = "linux"
    time_scale = 1.0

    def __init__(self, prestarted_zygote: Zygote | None = None) -> None:
        # A zygote's readable paths are fixed when it starts, so zygotes are keyed by their permitted packages.
        # The default zygote, whose key is None, permits only NumPy and cannot read data files.
        self._default_zygote = ZygoteClient(prestarted_zygote or ZygoteProcess())
        self._zygotes: dict[tuple[str, ...] | None, ZygoteClient] = {None: self._default_zygote}
        self._protected_paths: set[Path] = set()
        self._data_directories: DataDirectories | None = None

    @property
    def _has_landlock(self) -> bool:
        return self._default_zygote.readable_paths is not None

    def get_versions(self) -> dict[str, str]:
        return self._default_zygote.versions

    def describe_confinement(self) -> list[str]:
        if self._has_landlock:
            return ["Landlock, seccomp and resource limits. The whole standard library can be imported."]
        return [
            "seccomp and resource limits. Landlock is absent, so no file can be opened at all.",
            f"Standard modules that can be imported: {SEALED_STANDARD_MODULES}.",
        ]

    def assert_unreadable(self, path: Path) -> None:
        for zygote in self._zygotes.values():
            zygote.assert_unreadable(path)
        self._protected_paths.add(path)

    def start(self, program: Program) -> ChildProcess:
        packages = _list_third_party_imports(program.imports)
        has_data_files = program.has_data_files
        needs_files = has_data_files or any(name.split(".")[0] not in _SEALED_PACKAGES for name in packages)
        if needs_files and not self._has_landlock:
            raise SandboxError(
                "This problem has data files, or needs a package besides NumPy and pytest. Both require file "
                "access, and this kernel lacks Landlock (Linux 5.13), so solutions cannot open files. "
                "Grade it on a machine that has Landlock."
            )
        uses_default_zygote = packages == _NUMPY_ONLY and not has_data_files
        child = self._get_or_start_zygote(None if uses_default_zygote else packages).acquire_child(program)
        if has_data_files:
            child.data_directory = self._get_data_directories().get_or_create_directory(program.support_files)
        return child

    def close(self) -> None:
        for zygote in self._zygotes.values():
            zygote.close()
        if self._data_directories:
            self._data_directories.close()

    def _get_or_start_zygote(self, packages: tuple[str, ...] | None) -> ZygoteClient:
        """Return the running zygote for `packages`, with their optional dependencies once a child has needed one.

        A new zygote must be unable to read any of the protected paths.
        """
        zygote = self._zygotes.get(packages)
        if packages and zygote and zygote.needs_deferred_packages:
            return self._get_or_start_zygote(tuple(sorted({*packages, *zygote.deferred_packages})))
        if zygote and not zygote.is_closed:
            return zygote
        if packages:
            zygote = ZygoteClient(ZygoteProcess(packages, data_root=self._get_data_directories().root))
        else:
            zygote = ZygoteClient(ZygoteProcess())
        try:
            for path in self._protected_paths:
                zygote.assert_unreadable(path)
        except SandboxError:
            zygote.close()
            raise
        self._zygotes[packages] = zygote
        return zygote

    def _get_data_directories(self) -> DataDirectories:
        if self._data_directories is None:
            self._data_directories = DataDirectories()
        return self._data_directories


def _list_third_party_imports(imports: tuple[str, ...]) -> tuple[str, ...]:
    """Return NumPy and those of `imports` that are not in the standard library, sorted."""
    if imports == _NUMPY_ONLY:
        return _NUMPY_ONLY
    third_party_names = {name for name in imports if name.split(".")[0] not in sys.stdlib_module_names}
    return tuple(sorted(third_party_names | {"numpy"}))
