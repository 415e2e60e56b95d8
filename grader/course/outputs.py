"""Writes the reports of the output directory.

Each is regenerated from the database on every run, so an interrupted run needs no repair.
"""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Literal, TextIO

from grader.course import inventory
from grader.course.database import CourseDatabase
from grader.course.grade_sheet import GradeSheet, build_sheet_rows, write_sheet
from grader.course.gradebook import Gradebook, WrittenCells
from grader.course.groups import CourseMember
from grader.course.output_directory import FEEDBACK_DIRECTORY, OutputDirectory, hash_file
from grader.course.pools import PoolFactory
from grader.course.results import ClassResults
from grader.reports import csv, json
from grader.submissions.sources import DATABASE_FILE_NAME, FEEDBACK_ARCHIVE_NAME
from grader.utils.errors import GraderError
from grader.utils.parallel import SERIAL_MAPPER, ParallelMapper
lazy from grader.reports.html import ClassReport

GRADEBOOK_NAME = "gradebook.csv"
GRADES_NAME = "grades.csv"
INVENTORY_NAME = "inventory.csv"
REPORT_NAME = "report.html"
RESULTS_NAME = "results.json"
SHEET_NAME = "manual-grades.csv"
SIMILAR_NAME = "similar.csv"

_OUTPUT_NAMES = (
    RESULTS_NAME,
    GRADES_NAME,
    REPORT_NAME,
    SIMILAR_NAME,
    GRADEBOOK_NAME,
    INVENTORY_NAME,
    FEEDBACK_ARCHIVE_NAME,
    FEEDBACK_DIRECTORY,
)
_PAIR_COLUMNS = ("problem", "first", "second", "evidence")

type SheetStatus = Literal["written", "not needed", "edited"]


def require_safe_output_directory(path: Path) -> None:
    """Raise if a run would overwrite a file in `path`, and there is no database to show that grader wrote it."""
    if (path / DATABASE_FILE_NAME).exists():
        return
    for name in _OUTPUT_NAMES:
        if (path / name).exists():
            raise GraderError(f"{path / name} exists, and would be overwritten. Move it, or choose another --out.")


def write_grades_csv(directory: OutputDirectory, results: ClassResults) -> None:
    with _open_text_output(directory, GRADES_NAME) as file:
        csv.write_report(results, file)


def write_grade_sheet(directory: OutputDirectory, results: ClassResults, imported: GradeSheet | None) -> SheetStatus:
    """Write the sheet of manual grades, unless someone is filling it in and it is not the one just `imported`."""
    rows, path = build_sheet_rows(results), directory.path / SHEET_NAME
    is_imported = imported is not None and path.is_file() and hash_file(path) == imported.sha256
    if directory.is_edited(SHEET_NAME) and not is_imported:
        return "edited" if rows else "not needed"
    if not (rows or is_imported):
        directory.remove_file(SHEET_NAME)
        return "not needed"
    includes_edits = is_imported and imported is not None and not imported.has_other_content
    with _open_text_output(directory, SHEET_NAME, includes_edits=includes_edits) as file:
        write_sheet(rows, file)
    return "written"


@contextmanager
def open_parallel_map(open_pool: PoolFactory | None) -> Iterator[ParallelMapper]:
    """Yield a mapper over the workers of `open_pool`, or one that runs in this process if that is None."""
    if not open_pool:
        yield SERIAL_MAPPER
        return
    try:
        with open_pool() as pool:
            yield ParallelMapper(pool.executor, pool.worker_count)
    except BrokenExecutor:
        raise GraderError("A worker was killed while it wrote the reports. The same command resumes.") from None


def render_class_report(results: ClassResults, mapper: ParallelMapper, *, show_hidden: bool) -> ClassReport:
    return ClassReport(
        results, mapper, load_hidden_cases=results.get_hidden_cases if show_hidden else None, show_edits=True
    )


def write_reports(directory: OutputDirectory, results: ClassResults, report: ClassReport, worker_count: int) -> None:
    """Write results.json, similar.csv, report.html and inventory.csv."""
    with _open_text_output(directory, RESULTS_NAME) as file:
        json.write_report(results, file)
    with ThreadPoolExecutor(worker_count) as threads:  # Each thread only waits for a parser process.
        pairs = results.find_similar_pairs(ParallelMapper(threads, worker_count))
    with _open_text_output(directory, SIMILAR_NAME) as file:
        csv.write_table(_PAIR_COLUMNS, map(attrgetter(*_PAIR_COLUMNS), pairs), file)
    with _open_text_output(directory, REPORT_NAME) as file:
        report.write_html(file, pairs)
    state, membership = results.calculator.state, results.calculator.membership
    ignored_files = [*entries for entries in state.course.ignored_files.values()]
    rows = inventory.iter_inventory_rows(state.learners.values(), membership.superseded_names, ignored_files)
    with _open_text_output(directory, INVENTORY_NAME) as file:
        inventory.write_csv(rows, file)


def write_gradebook(directory: OutputDirectory, results: ClassResults, gradebook: Gradebook) -> None:
    """Fill in `gradebook`, and write it as gradebook.csv.

    The new values are stored before the file is replaced, so they are known to be grader's if the run is killed.
    """
    database = results.database
    gradebook.is_output_file = gradebook.csv_file.path.resolve() == (directory.path / GRADEBOOK_NAME).resolve()
    gradebook.assign_rows(results.members)
    member_names = {member.name for member in results.members}
    removed_learners = {
        name: written for name, written in database.iter_rows("entered", WrittenCells) if name not in member_names
    }
    for name, written in removed_learners.items():
        gradebook.clear_learner_cells(name, written)
    written_cells = {member.name: _read_written_cells(database, member) for member in results.members}
    for row in results.iter_rows():  # This is slow, so it is outside any transaction, which would delay reviewers.
        gradebook.write_grade(row, written_cells[row.learner])
    database.put_rows("entered", written_cells.items())
    includes_edits = gradebook.is_output_file and not gradebook.csv_file.has_omitted_columns
    with directory.replace_file(GRADEBOOK_NAME, includes_edits=includes_edits) as temporary_path:
        temporary_path.write_bytes(gradebook.csv_file.to_bytes())
    for name, written in written_cells.items():
        gradebook.commit_grade(name, written)
    with database.transaction():
        database.delete_rows("entered", removed_learners)
        database.put_rows("entered", written_cells.items())


@contextmanager
def _open_text_output(directory: OutputDirectory, name: str, *, includes_edits: bool = False) -> Iterator[TextIO]:
    with (
        directory.replace_file(name, includes_edits=includes_edits) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        yield file


def _read_written_cells(database: CourseDatabase, member: CourseMember) -> WrittenCells:
    written = database.get_row("entered", member.name, WrittenCells) or WrittenCells()
    written.person = member.person
    return written
