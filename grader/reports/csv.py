"""Writes grades as CSV: a row per learner and a column per problem, holding scores or an assignment's points."""

import csv
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple, TextIO

from grader.reports.grades import GradeNote
from grader.reports.notes import collect_grade_notes
from grader.reports.rows import GradedResults, LearnerRow, Results, iter_learner_rows
from grader.reports.terminal_writer import escape_workflow_commands
from grader.utils.text import truncate_text

_MAX_CELL_LENGTH = 12_000  # Excel splits a row at a cell of 32,767 characters, and counts some characters twice.
_FORMULA_PREFIXES = ("=", "+", "-", "@")


class _CsvRow(NamedTuple):
    learner: str
    cells_by_problem: dict[str, str]
    summary_cells: list[str]


def write_report(
    results: Results, stream: TextIO, get_notes: Callable[[LearnerRow], list[GradeNote]] = collect_grade_notes
) -> None:
    """Write `results` to `stream`. `get_notes` supplies the contents of the `notes` column."""
    rows = [
        _CsvRow(row.learner, row.grade.format_csv_cells(), _format_summary_cells(row, get_notes(row)))
        for row in iter_learner_rows(results)
    ]
    problems = list(dict.fromkeys(problem for row in rows for problem in row.cells_by_problem))
    uses_points = isinstance(results, GradedResults) and results.uses_points
    summary_columns = ["total", "days_late", "notes"] if uses_points else ["mean", "notes"]
    table = (
        [row.learner, *(row.cells_by_problem.get(problem, "") for problem in problems), *row.summary_cells]
        for row in rows
    )
    write_table(["learner", *problems, *summary_columns], table, stream)


def write_table(header: Iterable[str], rows: Iterable[Iterable[str]], stream: TextIO) -> None:
    """Write `header` and `rows` to `stream` as CSV, sanitizing every cell."""
    csv.writer(stream, lineterminator="\n").writerows(map(sanitize_cell, row) for row in chain([header], rows))


def _format_summary_cells(row: LearnerRow, notes: list[GradeNote]) -> list[str]:
    notes_cell = "; ".join(note.text for note in notes)
    if row.grade.uses_points:
        return [row.grade.format_overall_cell(), str(row.grade.days_late), notes_cell]
    return [row.grade.format_overall_cell(), notes_cell]


def sanitize_cell(cell: str) -> str:
    """Truncate and escape `cell` so that a spreadsheet displays it as one cell of text."""
    return escape_formula(truncate_text(cell, _MAX_CELL_LENGTH))


def escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it, and escape workflow commands in it."""
    if cell.lstrip().startswith(_FORMULA_PREFIXES):
        cell = "'" + cell
    return escape_workflow_commands(cell)
