"""Removes hidden cases from the output directory on a run without --show-hidden, since a CI job may upload it."""

from pathlib import Path

from grader.course.database import CourseDatabase
from grader.course.output_directory import OutputDirectory
from grader.course.outputs import REPORT_NAME
from grader.utils.errors import GraderError
from grader.utils.text import format_name_list
lazy from grader.reports.html import PRIVATE_MARKER

_MAX_MARKER_OFFSET = 4096


def purge_hidden_cases(directory: OutputDirectory, database: CourseDatabase) -> None:
    """Delete the hidden cases, or raise if an edited or copied report has some.

    Call it before grading, so that a run which fails leaves none either.
    """
    database.delete_hidden_cases()
    if _contains_hidden_cases(directory.path / REPORT_NAME):
        directory.remove_file(REPORT_NAME)
    html_paths = directory.path.rglob("*.[hH][tT][mM]*")  # Also backups, such as report.html~ and report.html.bak.
    if copies := sorted(str(path) for path in html_paths if _contains_hidden_cases(path)):
        raise GraderError(
            f"Hidden cases are shown in {format_name_list(copies)}, which grader will not delete, as someone has "
            "changed or copied it. Move it out of --out, or add --show-hidden."
        )


def _contains_hidden_cases(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return PRIVATE_MARKER.encode() in file.read(_MAX_MARKER_OFFSET)
