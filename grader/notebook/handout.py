"""Builds handouts: notebooks with the statement, the starter and a check cell for each problem."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from grader.markup.notebook_markdown import convert_to_notebook_markdown
from grader.models.answer_key import AnswerKey
from grader.notebook.statement import StatementFormatter
from grader.problems.bank import ProblemBank
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line
lazy from grader.course.assignment import Assignment
lazy from grader.course.manual_items import ManualItem

type Cell = dict[str, Any]

_METADATA_KEY = "grader"
_TEXT_ANSWER_PLACEHOLDER = "*Write your answer here.*"
_CODE_ANSWER_PLACEHOLDER = "# Write your answer here."


def build_handout(
    bank: ProblemBank,
    answer_keys: Sequence[AnswerKey],
    problems_path: str | None,
    assignment: Assignment | None = None,
) -> bytes:
    """Return a notebook in nbformat 4.5. Its check cells pass `problems_path`, which is None for the bundled bank."""
    _require_distinct_names(answer_keys)
    cells = []
    if assignment and assignment.title:
        cells.append(_create_cell("markdown", f"# {convert_to_notebook_markdown(assignment.title)}"))
    cells.append(_create_cell("code", "import grader"))
    for answer_key in answer_keys:
        problem_id = answer_key["card"]["id"]
        title_suffix = _format_points(assignment.points[problem_id]) if assignment else ""
        statement = StatementFormatter(bank, answer_key).format_statement(signatures=False, title_suffix=title_suffix)
        arguments = json.dumps(problem_id, ensure_ascii=False)
        if problems_path is not None:
            arguments += f", problems={json.dumps(problems_path, ensure_ascii=False)}"
        check_code = f"grader.check({arguments})"
        if answer_key["lesson"]["hints"]:
            check_code = f"# For a hint: grader.hint({arguments})\n{check_code}"
        cells += [
            _create_cell("markdown", statement),
            _create_cell("code", answer_key["lesson"]["starter"].strip("\n")),
            _create_cell("code", check_code),
        ]
    for item_id, item in assignment.manual_items.items() if assignment else ():
        cells += _build_manual_item_cells(item_id, item)
    for number, cell in enumerate(cells, 1):
        cell["id"] = f"grader-{number}"
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python"},
        _METADATA_KEY: {"cells_sha256": _hash_cells(cells)},
    }
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return (json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n").encode()


def is_unedited_handout(path: Path) -> bool:
    """Whether `path` is a handout whose cells have the text that `build_handout` gave them. It may have been run."""
    try:
        notebook = json.loads(path.read_bytes())
        return bool(notebook["metadata"][_METADATA_KEY]["cells_sha256"] == _hash_cells(notebook["cells"]))
    except OSError, ValueError, LookupError, TypeError:
        return False


def _build_manual_item_cells(item_id: str, item: ManualItem) -> list[Cell]:
    """Return the question and the answer cell of `item`. `grade` looks for the cell's tag."""
    title = convert_to_notebook_markdown(escape_to_one_line(item.heading or item.title or item_id))
    parts = [f"## {title}{_format_points(item.points)}", convert_to_notebook_markdown(item.prompt or "")]
    is_file_only = item.file and not (item.cell or item.question or item.heading)
    if is_file_only:
        parts.append(convert_to_notebook_markdown(f"Hand in your answer as a file: `{item.file}`."))
    question_cell = _create_cell("markdown", "\n\n".join(filter(None, parts)))
    if is_file_only:
        return [question_cell]
    if item.kind == "code":
        answer_cell = _create_cell("code", _CODE_ANSWER_PLACEHOLDER)
    else:
        answer_cell = _create_cell("markdown", _TEXT_ANSWER_PLACEHOLDER)
    answer_cell["metadata"]["tags"] = [item.cell or item_id]
    return [question_cell, answer_cell]


def _require_distinct_names(answer_keys: Iterable[AnswerKey]) -> None:
    problem_ids_by_name: dict[str, str] = {}
    for answer_key in answer_keys:
        problem_id = answer_key["card"]["id"]
        for name in answer_key["card"]["defines"]:
            if (other_id := problem_ids_by_name.setdefault(name, problem_id)) != problem_id:
                raise GraderError(
                    f"`{other_id}` and `{problem_id}` both ask for `{name}`, so one notebook cannot answer both. "
                    "Publish without --assignment, for a notebook each."
                )


def _create_cell(cell_type: Literal["code", "markdown"], source: str) -> Cell:
    cell: Cell = {"cell_type": cell_type, "metadata": {}, "source": source.splitlines(keepends=True)}
    if cell_type == "code":
        cell |= {"execution_count": None, "outputs": []}
    return cell


def _format_points(points: float) -> str:
    return f" ({points:g} {'point' if points == 1 else 'points'})"


def _hash_cells(cells: Iterable[Cell]) -> str:
    """Empty cells are ignored, because Jupyter appends one when the last cell is run."""
    sources = ["".join(cell["source"]) for cell in cells]
    return hashlib.sha256(json.dumps(list(filter(None, sources))).encode()).hexdigest()
