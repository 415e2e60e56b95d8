"""Runs the repair search's candidates on a package, whose edited module is the first of the request's files."""

import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import ModuleType

from grader.sandbox.guest.candidates import MAX_LOAD_STEPS, CandidateExecutor
from grader.sandbox.guest.compilation import CompiledStatement
from grader.sandbox.guest.imports import SOLUTION_MODULE_NAME, SolutionImporter
from grader.sandbox.guest.loader import SolutionLoader

_EDITED_INDEX = -1  # The importer takes file 0 to be loaded already, but here Python's import order must run it.


class PackageCandidateExecutor(CandidateExecutor):
    """Imports the package afresh for each candidate, since its other modules bind the edited module's names."""

    def __init__(self, loader: SolutionLoader, importer: SolutionImporter) -> None:
        self._importer = importer
        root_name = loader.request.module_name
        file_indices = {root_name: 0} | importer.file_indices
        self._file_indices = {name: index or _EDITED_INDEX for name, index in file_indices.items()}
        scripts = b"".join(loader.request.candidate_cases)
        self._tested_names = [name for name in file_indices if name.startswith(root_name) and name.encode() in scripts]
        super().__init__(loader)

    def _select_statements(self) -> list[CompiledStatement]:
        return self._loader.compiler.compile_file(0)

    def _load_candidate(self, statements: list[CompiledStatement]) -> None:
        execute_file = partial(self._execute_file, statements)
        self._importer.install(self._file_indices, self._loader.request.packages, self._loader.solution, execute_file)
        self._step_counter.run_with_limit(self._import_tested_modules, MAX_LOAD_STEPS)

    def _import_tested_modules(self) -> None:
        sys.modules[SOLUTION_MODULE_NAME] = import_module(self._loader.request.module_name)
        for name in self._tested_names:
            import_module(name)

    def _execute_file(self, edited_statements: list[CompiledStatement], file_index: int, module: ModuleType) -> None:
        """Skips any statement that raises. That only affects screening, since pytest confirms each fix."""
        is_edited = file_index == _EDITED_INDEX
        vars(module)["__builtins__"] = vars(self._importer.builtins_module)
        for statement in edited_statements if is_edited else self._loader.compiler.compile_file(file_index):
            with suppress(Exception):
                exec(statement.code, vars(module))
