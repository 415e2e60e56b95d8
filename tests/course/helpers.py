"""Writes small classes, and reads the outputs of `grade`."""

import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from grader.cli.main import main
from tests.support import read_reference, write_file

CORRECT_TD = read_reference("td_residuals")
GAE_STUB = "def gae(rewards, values, gamma, lam):\n    pass\n"


def write_files(directory, files):
    for name, content in files.items():
        write_file(directory / name, content)
    return directory


def parse_rows_by_learner(csv_text):
    return {row["learner"]: row for row in csv.DictReader(io.StringIO(csv_text))}


def read_grade_column(output_directory, title):
    """Return the column `title` of grades.csv, by learner."""
    rows = parse_rows_by_learner((output_directory / "grades.csv").read_text(encoding="utf-8"))
    return {learner: row[title] for learner, row in rows.items()}


class DryRun(NamedTuple):
    status: int
    files: list[dict[str, str]]
    stderr: str

    @property
    def learners(self):
        return {file["learner"] for file in self.files} - {""}

    def get_learner_and_status(self, path_suffix):
        (file,) = (file for file in self.files if file["file"].replace("\\", "/").endswith(path_suffix))
        return file["learner"], file["fate"]


def dry_run(*arguments):
    """Run `grade --dry-run` in this process, which is safe because it runs no solution."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        status = main(["grade", *map(str, arguments), "--dry-run", "--format=csv"])
    return DryRun(status, list(csv.DictReader(io.StringIO(stdout.getvalue()))), stderr.getvalue())
