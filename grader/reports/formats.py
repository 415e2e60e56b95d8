"""The values of `--format`, and the function that writes each."""

from collections.abc import Callable
from typing import TextIO

lazy from grader.reports import classroom50, csv, github, gradescope, html, json, junit, text
lazy from grader.reports.rows import Results

# A writer may iterate over the results more than once.
type ReportWriter = Callable[[Results, TextIO], None]

# The lambdas defer each lazy import until its format is requested.
_WRITER_LOADERS: dict[str, Callable[[], ReportWriter]] = {
    "text": lambda: text.write_report,
    "json": lambda: json.write_report,
    "junit": lambda: junit.write_report,
    "github": lambda: github.write_report,
    "gradescope": lambda: gradescope.write_report,
    "classroom50": lambda: classroom50.write_report,
    "csv": lambda: csv.write_report,
    "html": lambda: html.write_report,
}
FORMATS = tuple(_WRITER_LOADERS)


def get_report_writer(format_name: str) -> ReportWriter:
    """Import the module of the format `format_name`, and return its `write_report` function."""
    return _WRITER_LOADERS[format_name]()
