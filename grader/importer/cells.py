"""Reads a `.py` file, a notebook or a package as cells, with nbgrader's and otter's settings. A module is one cell."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from importlib.util import decode_source
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from grader.problems.files import read_bytes_with_limit
from grader.submissions.notebook import NotebookError, parse_notebook
from grader.submissions.size_limits import MAX_CODE_BYTES
from grader.utils.errors import GraderError

type Notices = defaultdict[str, list[str]]  # For each cause, the tests or locations that it applies to.

_MAX_NOTEBOOK_BYTES = 64 * 2**20
_OTTER_BLOCK = re.compile(r"\s*(?:```\w*\s*)?#\s*(BEGIN|END) (QUESTION|SOLUTION|TESTS|PROMPT)\b(.*)", re.I | re.S)
_OTTER_ASSIGNMENT = re.compile(r"\s*(?:```\w*\s*)?(?:# ASSIGNMENT CONFIG|BEGIN ASSIGNMENT)(.*)", re.I | re.S)
_OTTER_TEST_CONFIG = re.compile(r"""["']{3}\s*# *BEGIN TEST CONFIG(.*?)["']{3};?\s*# *END TEST CONFIG""", re.S)
_OTTER_IGNORED_CELL = re.compile(r"\s*(?:```\w*\s*)?##\s*ignore\s*##", re.I)
_LEGACY_QUESTION = re.compile(r"```\s*BEGIN QUESTION\b(.*?)```", re.S)
_LEGACY_TEST = re.compile(r"\s*##\s*(hidden\s*)?test\s*##", re.I)


@dataclass(eq=False)
class Question:
    """One of otter's questions."""

    name: str
    config: dict[str, Any]


@dataclass(eq=False)
class Cell:
    path: Path
    number: int  # From 1, or 0 for a `.py` file.
    text: str
    is_code: bool = True
    is_solution: bool = False
    is_test: bool = False
    question: Question | None = None
    config: dict[str, Any] = field(default_factory=dict)  # nbgrader's metadata, or the settings of an otter test.
    output: str = ""  # As saved in the notebook. Otter expects it of a test.

    @property
    def is_manual(self) -> bool:
        """Whether nbgrader leaves it to be graded by hand."""
        return bool(self.config.get("task") or (self.config.get("grade") and self.is_solution))

    def format_location(self, line: int = 1) -> str:
        return f"{self.path}, cell {self.number}, line {line}" if self.number else f"{self.path}:{line}"


@dataclass
class HomeworkFile:
    path: Path
    cells: list[Cell] = field(default_factory=list)
    otter_config: dict[str, Any] = field(default_factory=dict)
    otter_tests: dict[str, Any] = field(default_factory=dict)  # From the notebook's metadata, by question.


def read_homework_file(path: Path) -> HomeworkFile:
    if not path.exists():
        raise GraderError(f"{path} does not exist.")
    if (path / "__init__.py").is_file():
        return HomeworkFile(path, [*read_homework_file(module).cells for module in sorted(path.rglob("*.py"))])
    if path.suffix.lower() not in (".py", ".ipynb") or not path.is_file():
        raise GraderError(f"{path} is not a .py file, a notebook or a package.")
    is_notebook = path.suffix.lower() == ".ipynb"
    content = read_bytes_with_limit(path, _MAX_NOTEBOOK_BYTES if is_notebook else MAX_CODE_BYTES)
    try:
        if is_notebook:
            return _parse_notebook(path, content)
        return HomeworkFile(path, [Cell(path, 0, decode_source(content))])
    except NotebookError as error:
        raise GraderError(f"{path}: {error}") from None
    except SyntaxError, UnicodeError, LookupError, TypeError, AttributeError:
        raise GraderError(f"{path}: it is not {'a notebook of format 4' if is_notebook else 'valid UTF-8'}.") from None


def parse_points(value: object, location: str) -> float | None:
    """Returns `value` as a number of points, or None if it is None. Raises GraderError at `location` if invalid."""
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1e6):
        raise GraderError(f"{location}: points must be a number from 0 to 1,000,000.")
    return value


def _parse_notebook(path: Path, content: bytes) -> HomeworkFile:
    source = parse_notebook(content)
    if len(source.text) > MAX_CODE_BYTES:
        raise GraderError(f"{path}: its code is larger than the limit of {MAX_CODE_BYTES // 2**20} MB.")
    lines = source.text.split("\n")
    cell_bounds = pairwise([*source.cell_starts, (len(lines), 0)])
    code_by_number = {number: "\n".join(lines[start - 1 : end - 1]) for (start, number), (end, _) in cell_bounds}
    notebook = json.loads(content)
    file = HomeworkFile(path, otter_tests=dict(_get_metadata(notebook, "otter").get("tests") or {}))
    otter_parser = _OtterParser(file)
    for number, raw_cell in enumerate(notebook["cells"], 1):
        is_code = raw_cell["cell_type"] == "code"
        text = code_by_number[number] if is_code else "".join(raw_cell["source"]).encode(errors="replace").decode()
        cell = Cell(path, number, text, is_code, config=dict(_get_metadata(raw_cell, "nbgrader")))
        cell.is_solution = bool(cell.config.get("solution"))
        cell.is_test = is_code and bool(cell.config.get("grade")) and not cell.is_solution
        for output in raw_cell.get("outputs") or ():
            if output.get("name") != "stderr":
                cell.output += "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))
        if otter_parser.parse_cell(cell) and raw_cell["cell_type"] != "raw":
            file.cells.append(cell)
    return file


def _get_metadata(notebook_or_cell: dict[str, Any], tool: str) -> dict[str, Any]:
    return (notebook_or_cell.get("metadata") or {}).get(tool) or {}


class _OtterParser:
    """Tracks otter's current question and block, as it is given the cells of `file` in order."""

    def __init__(self, file: HomeworkFile) -> None:
        self._file = file
        self._question: Question | None = None
        self._block = ""
        self._is_legacy = False  # Otter's first format: a Markdown cell, one solution cell, then any test cells.

    def parse_cell(self, cell: Cell) -> bool:
        """Sets the question and the role of `cell`. Returns whether it is content, and not otter's own markup."""
        if match := _OTTER_ASSIGNMENT.match(cell.text):
            self._file.otter_config = _parse_config(match[1], cell)
        elif not cell.is_code and (match := _OTTER_BLOCK.match(cell.text)):
            is_begin = match[1].upper() == "BEGIN"
            self._block = match[2].upper() if is_begin else ""
            if match[2].upper() == "QUESTION":
                self._question = _parse_question(match[3], cell) if is_begin else None
        if match or _OTTER_IGNORED_CELL.match(cell.text):
            return False
        if not cell.is_code and (match := _LEGACY_QUESTION.search(cell.text)):
            self._question, self._block, self._is_legacy = _parse_question(match[1], cell), "QUESTION", True
            cell.text = cell.text.replace(match[0], "")
        elif self._is_legacy and cell.is_code and _LEGACY_TEST.match(cell.text):
            self._block = "TESTS"
        elif self._is_legacy:
            self._question, self._block = (self._question, "SOLUTION") if self._block == "QUESTION" else (None, "")
        cell.question = self._question
        cell.is_solution |= self._block == "SOLUTION"
        if self._block == "TESTS" and cell.is_code:
            cell.is_test = True
            cell.config = {"hidden": bool(re.match(r"\s*#.*\bhidden\b", cell.text, re.I))}
            if match := _OTTER_TEST_CONFIG.search(cell.text):
                cell.config |= _parse_config(match[1], cell)
                cell.text = cell.text.replace(match[0], "\n" * match[0].count("\n"))
        return cell.is_test or self._block not in ("TESTS", "PROMPT")


def _parse_question(config_text: str, cell: Cell) -> Question:
    config = _parse_config(config_text, cell)
    return Question(str(config.get("name", f"q{cell.number}")), config)


def _parse_config(config_text: str, cell: Cell) -> dict[str, Any]:
    config_text = config_text.replace("```", "")
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(config_text)):  # They can exhaust memory.
            raise GraderError(f"{cell.format_location()}: write otter's settings here without `*` aliases.")
        config = yaml.safe_load(config_text) or {}
    except yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError:  # An invalid `!!tag` raises these.
        config = None
    if not isinstance(config, dict):
        raise GraderError(f"{cell.format_location()}: otter's settings here are not a YAML mapping.")
    return config
