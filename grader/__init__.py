"""Grades numeric coding exercises in a sandbox. `Grader` grades files, and `check` the caller's own objects."""

# Every command and every sandbox imports this module first, so it imports nothing eagerly.
lazy from grader.api import Grader
lazy from grader.models.results import Result
lazy from grader.notebook.api import check, hint, show
lazy from grader.notebook.report import Report
lazy from grader.utils.errors import GraderError, GraderWarning

__version__ = "0.1.0"
__all__ = ["Grader", "GraderError", "GraderWarning", "Report", "Result", "check", "hint", "show"]
