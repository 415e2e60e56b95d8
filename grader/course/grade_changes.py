"""Finds the grades that differ from those that were last reported, by a finished run or by the review app."""

from collections.abc import Iterable

from grader.course.database import CourseDatabase
from grader.course.state import get_save_count
from grader.reports.rows import LearnerRow

GradeCells = dict[str, str]  # One learner's cells in grades.csv, by column.

_SAVE_COUNT_ROW = "reported_save_count"  # In the `course` table: the save count of the last run that reported.


def get_grade_cells(row: LearnerRow) -> GradeCells:
    overall = {"total" if row.grade.uses_points else "mean": row.grade.format_overall_cell()}
    return row.grade.format_csv_cells() | overall


class GradeChanges:
    def __init__(self, database: CourseDatabase, rows: Iterable[LearnerRow]) -> None:
        self._database = database
        reported_cells = dict(database.iter_rows("reported", GradeCells))
        self.is_first_run = not reported_cells
        self.lines: list[str] = []  # One for each learner whose grade changed. None on the first run.
        self._changed_cells: dict[str, GradeCells] = {}
        for row in rows:
            old_cells, new_cells = reported_cells.pop(row.learner, {}), get_grade_cells(row)
            if old_cells == new_cells:
                continue
            self._changed_cells[row.learner] = new_cells
            if not self.is_first_run:
                label = row.learner if old_cells else f"{row.learner} (new)"
                self.lines.append(_format_change(label, old_cells, new_cells))
        self._removed_learners = list(reported_cells)
        for learner, old_cells in reported_cells.items():
            self.lines.append(_format_change(f"{learner} (no longer a row)", old_cells, {}))

    def commit(self) -> None:
        """Record the changes as reported. Call it after showing `lines`, so that a killed run loses none of them."""
        with self._database.transaction():
            self._database.delete_rows("reported", self._removed_learners)
            self._database.put_rows("reported", self._changed_cells.items())
            self._database.put_row("course", _SAVE_COUNT_ROW, get_save_count(self._database))


def record_reviewed_grades(database: CourseDatabase, rows: Iterable[LearnerRow]) -> None:
    """Make `rows` what the next run is compared with, unless an interrupted run has changes still to report."""
    if database.get_row("course", _SAVE_COUNT_ROW, int) == get_save_count(database):
        GradeChanges(database, rows).commit()


def _format_change(label: str, old_cells: GradeCells, new_cells: GradeCells) -> str:
    changes = []
    for column in new_cells | old_cells:
        old_value, new_value = old_cells.get(column), new_cells.get(column)
        if old_value != new_value:
            changes.append(f"{column} {old_value or 'none'} → {new_value or 'none'}")
    return f"{label}: {', '.join(changes)}"
