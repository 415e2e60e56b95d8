"""The source code of a solution, and the mapping of its lines to notebook cells."""

from bisect import bisect_right
from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

from grader.models.results import SourceLocation

PACKAGE_INITIALIZER = "__init__.py"


class Source(NamedTuple):
    """A Python file, or the joined code cells of a notebook. It is stored by position, so keep the field order."""

    text: str
    sha256: str = ""  # Of the file as it was submitted.
    cell_starts: tuple[tuple[int, int], ...] = ()  # For a notebook, each cell's first line in `text` and its number.
    path: str = ""  # Within the learner's submission, with forward slashes.
    local_modules: tuple[Source, ...] = ()  # The learner's other files that it may import.
    magics: tuple[tuple[int, str], ...] = ()  # The number and the text of each IPython line that was removed.
    # The name of each test in nbgrader's or otter's cell metadata, and the start and stop of its cell numbers.
    test_cells: tuple[tuple[str, int, int], ...] = ()

    @property
    def fingerprint(self) -> str:
        """A string that changes if this file or any of its `local_modules` is changed or renamed."""
        return " ".join(f"{file.path} {file.sha256}" for file in (self, *self.local_modules))

    @property
    def is_package(self) -> bool:
        return bool(self.local_modules) and self.path.endswith(f"/{PACKAGE_INITIALIZER}")

    @property
    def is_notebook(self) -> bool:
        """Whether it has cells, or is a script with IPython's commands, which a notebook was exported to."""
        return bool(self.cell_starts or self.magics)

    def join_package(self) -> Source:
        """Returns a package as one text with all its modules, for comparison. Any other source is unchanged."""
        if not self.is_package:
            return self
        return Source("\n".join(f"# {file.path}\n{file.text}" for file in (self, *self.local_modules)))

    def get_cell_and_line(self, line: int) -> tuple[int | None, int]:
        """Converts `line` of `text` to a cell number, which is None outside a notebook, and a line in that cell."""
        if not self.cell_starts:
            return None, line
        cell_index = max(0, bisect_right(self.cell_starts, line, key=itemgetter(0)) - 1)
        first_line, cell_number = self.cell_starts[cell_index]
        return cell_number, line - first_line + 1

    def get_test_lines(self, test_name: str) -> tuple[int, ...]:
        """Returns the start and stop of the lines of the last `test_name` in `test_cells`, or () if there is none."""
        numbers = next((numbers for name, *numbers in reversed(self.test_cells) if name == test_name), [])
        return tuple(
            next((line for line, cell in self.cell_starts if cell >= number), self.text.count("\n") + 2)
            for number in numbers
        )

    def get_location(self, line: int) -> SourceLocation:
        """Returns the location of `line` of `text`, for a source that is the solution itself."""
        cell, line_in_cell = self.get_cell_and_line(line)
        return {"file": "", "cell": cell, "line": line_in_cell}

    def get_line_text(self, line: int) -> str:
        """Returns `line` of `text` without surrounding whitespace, or an empty string if it is out of range."""
        lines = self.text.split("\n", line)
        return lines[line - 1].strip() if 0 < line <= len(lines) else ""


def build_package_source(module: str, files: Mapping[str, Source]) -> Source:
    """Returns the package named `module`: its `__init__.py`, which `files` may lack, with the others as local modules.

    `files` are keyed by path within the package.
    """
    directory = module.replace(".", "/")
    modules = {path: file._replace(path=f"{directory}/{path}", local_modules=()) for path, file in files.items()}
    initializer = modules.pop(PACKAGE_INITIALIZER, Source("", path=f"{directory}/{PACKAGE_INITIALIZER}"))
    return initializer._replace(local_modules=tuple(modules.values()))


def replace_file_text(source: Source, file_index: int, text: str) -> Source:
    """Returns `source` with `text` in one file: its own for `file_index` 0, and otherwise a local module."""
    files = [source, *source.local_modules]
    files[file_index] = files[file_index]._replace(text=text)
    return files[0]._replace(local_modules=tuple(files[1:]))
