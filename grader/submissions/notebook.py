"""Reads a Jupyter notebook. Joins the cells of any notebook into one source text, and records where each starts."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from grader.models.definitions import comment_out_text_cell
from grader.models.source import Source
from grader.submissions.cells import Cell, CellKind
from grader.submissions.ipython import TranslatedCode, translate_magics
from grader.submissions.size_limits import MAX_CODE_BYTES, format_size_limit_message
from grader.utils.text import escape_to_one_line, truncate_text

MAX_JSON_VALUES = 2_000_000  # Strings, lists and objects. Once parsed, each takes up to 30 times its size.
INVALID_FORMAT_MESSAGE = "It is not a notebook of format 4. Save it again from Jupyter."

_CELL_KINDS: dict[str, CellKind] = {"code": "code", "markdown": "Markdown", "raw": "raw"}
# The cell magics whose body is Python.
_PYTHON_CELL_MAGIC = re.compile(r"%%(?:time|timeit|capture|prun|(?:write)?file .*\.py)\b")
_WRITEFILE_MAGIC = re.compile(r"%%(?:write)?file +([\w/]+\.py)\s*$")
# IPython needs no % before a magic that is the whole cell.
_BARE_MAGIC = re.compile(r"(?:pip|conda|ls|cd|pwd|cat|mkdir|whos?)(?: [^=\r\n]*)?")


class NotebookError(ValueError):
    """The notebook cannot be graded. The message gives the reason, without the file's name."""


def parse_notebook(data: bytes) -> Source:
    """Return the code of the notebook `data`. Cells are numbered from 1, counting Markdown and raw cells too."""
    notebook = load_notebook_json(data)
    source = join_cells(_read_cells(notebook))
    return source._replace(test_cells=tuple(_find_test_cells(notebook)))


def join_cells(notebook_cells: Sequence[Cell]) -> Source:
    """Return the code of `notebook_cells`, in their order. A text cell that has a definition becomes comments."""
    code_texts = [cell.text for cell in notebook_cells if cell.kind == "code"]
    # Translation is slow for each line, and each line leaves at least one character, so the count is checked first.
    line_count = sum(1 + max(code.count("\n"), code.count("\r")) for code in code_texts)
    if line_count > MAX_CODE_BYTES:
        raise NotebookError(format_size_limit_message(MAX_CODE_BYTES))
    cells: dict[int, TranslatedCode] = {}
    for number, kind, text in notebook_cells:
        if kind == "code":
            cells[number] = _translate_cell(text)
        elif comment_lines := comment_out_text_cell(kind, text):
            cells[number] = TranslatedCode(comment_lines, [])
    defined_names = {*_find_defined_names(cell) for cell in cells.values() if not _get_writefile_path(cell)}

    lines: list[str] = []
    cell_starts, magics, modules = [], [], []
    for cell_number, cell in cells.items():
        cell_starts.append((len(lines) + 1, cell_number))
        for line_number, magic in cell.removed_magics:
            if not _PYTHON_CELL_MAGIC.match(magic):
                magics.append((len(lines) + line_number, magic))
        if module_path := _get_writefile_path(cell):
            modules.append(Source("\n".join(cell.lines), cell_starts=((1, cell_number),), path=module_path))
        # A `%%writefile` cell may contain the solution, but it never overrides a definition in another cell.
        if module_path and not defined_names.isdisjoint(_find_defined_names(cell)):
            lines.append("")
        else:
            lines += cell.lines
    text = "\n".join(lines) + "\n"
    return Source(text, cell_starts=tuple(cell_starts), local_modules=tuple(modules), magics=tuple(magics))


def _get_writefile_path(cell: TranslatedCode) -> str:
    """Return the path of the module that `cell` writes with `%%writefile`, or "" if it writes none."""
    if not cell.removed_magics:
        return ""
    _, first_magic = cell.removed_magics[0]
    match = _WRITEFILE_MAGIC.match(first_magic)
    return match[1] if match else ""


def _find_defined_names(cell: TranslatedCode) -> list[str]:
    return re.findall(r"(?m)^(?:def|class) +(\w+)", "\n".join(cell.lines))


def _has_too_many_json_values(data: bytes) -> bool:
    """Count the strings, lists and objects in `data` against `MAX_JSON_VALUES`, without parsing it."""
    if len(data) < 2 * MAX_JSON_VALUES:
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    return any(islice(re.finditer(rb'"[^"]*"?|[\[{]', unescaped), MAX_JSON_VALUES, None))


def load_notebook_json(data: bytes) -> Any:
    """Return the JSON value in `data`. Raise `NotebookError` if it is invalid or too large."""
    if _has_too_many_json_values(data):
        raise NotebookError(
            f"It is past the limit of {MAX_JSON_VALUES:,} strings, lists and objects. Clear its outputs."
        )
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise NotebookError(f"It is not a valid notebook: {error.msg} at line {error.lineno}.") from None
    except UnicodeDecodeError:
        raise NotebookError("It is not valid UTF-8. Save it again from Jupyter.") from None
    except ValueError, RecursionError:
        raise NotebookError(INVALID_FORMAT_MESSAGE) from None


def _read_cells(notebook: Any) -> list[Cell]:
    """Return the cells of `notebook`. Raise `NotebookError` unless it is a valid Python notebook."""
    try:
        cells = list(_extract_cells(notebook))
        language = _get_language(notebook)
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise NotebookError(INVALID_FORMAT_MESSAGE) from None
    # An editor may record the wrong kernel, so a notebook with a Python definition is graded whatever its language.
    code_texts = (cell.text for cell in cells if cell.kind == "code")
    has_python_definition = any(re.search(r"(?m)^(def \w+ *\(|class \w+.*:)", code) for code in code_texts)
    if language and "python" not in str(language).lower() and not has_python_definition:
        language_name = truncate_text(escape_to_one_line(str(language)), 30)
        raise NotebookError(f"It is a notebook in {language_name}, and only Python is graded.")
    return cells


def _extract_cells(notebook: dict[str, Any]) -> Iterator[Cell]:
    for number, cell in enumerate(notebook["cells"], 1):
        if kind := _CELL_KINDS.get(cell["cell_type"]):
            yield Cell(number, kind, _get_cell_text(cell["source"] if kind == "code" else cell.get("source") or ""))


def _find_test_cells(notebook: dict[str, Any]) -> Iterator[tuple[str, int, int]]:
    """Yield the entries of `Source.test_cells`. Otter runs the tests in a cell's metadata after that cell."""
    for number, cell in enumerate(notebook["cells"], 1):
        match cell.get("metadata"):
            case {"nbgrader": {"grade": True, "grade_id": str(name)}} if name.isprintable():
                yield name, number, number + 1
            case {"otter": {"tests": list(names)}}:
                valid_names = (name for name in names if isinstance(name, str) and name.isprintable())
                yield from ((name, number + 1, number + 1) for name in valid_names)


def _get_language(notebook: dict[str, Any]) -> object:
    """Return the language in the metadata of `notebook`, which may be any JSON value, or None if there is none."""
    metadata = notebook.get("metadata") or {}
    kernel_language = (metadata.get("kernelspec") or {}).get("language")
    return kernel_language or (metadata.get("language_info") or {}).get("name")


def _get_cell_text(source: str | list[str]) -> str:
    """Return the `source` of a cell as one string, with any lone surrogates replaced."""
    return "".join(source).encode(errors="replace").decode()


def _translate_cell(code: str) -> TranslatedCode:
    """Return the cell `code` as Python. A cell that is in another language becomes blank lines."""
    lines = re.split(r"\r\n|\r|\n", code)
    # Colab allows comments, such as a form's title, above a cell magic.
    first_line = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    first_code = first_line.lstrip()
    has_non_python_magic = first_code.startswith("%%") and not _PYTHON_CELL_MAGIC.match(first_code)
    if has_non_python_magic or _BARE_MAGIC.fullmatch(code.strip()):
        return TranslatedCode([""] * len(lines), [(lines.index(first_line) + 1, first_code)])
    indent = first_line.removesuffix(first_code)  # IPython ignores the indentation of a whole cell.
    return translate_magics([line.removeprefix(indent) for line in lines], in_notebook=True)
