"""A small course with a problem and two manual items, for the tests of manual grading."""

import base64
import csv
import json
import shutil

from tests.course.helpers import parse_rows_by_learner, write_files
from tests.support import CORRECT_GAE, INCORRECT_GAE, run_cli

PNG = b"\x89PNG\r\n\x1a\n plot"
ASSIGNMENT = """\
problems: {gae: 19}
manual:
  essay: 10
  plot: {points: 5, rubric: {No labels: -1, Wrong data: -3}}
"""
EXPORT = "Student,ID,SIS Login ID,Section,Homework (8)\n    Points Possible,,,,34\nAda,1,ada,A,\nBob,2,bob,A,\n"


def make_cell(cell_type, source, **fields):
    return {"cell_type": cell_type, "source": source, "metadata": {}, **fields}


def make_notebook(*cells):
    return json.dumps({"nbformat": 4, "metadata": {}, "cells": cells})


def make_plot_output(image=PNG):
    data = {"image/png": base64.b64encode(image).decode(), "text/plain": "<Figure at 0x7f00>"}
    return {"output_type": "display_data", "data": data}


def make_homework(code, essay):
    return make_notebook(
        make_cell("code", code),
        make_cell("markdown", "## Essay"),
        make_cell("markdown", essay),
        make_cell("code", "draw()", metadata={"tags": ["plot"]}, outputs=[make_plot_output()]),
    )


class Course:
    """bob's solution earns 8 of 19 points, and cy has submitted only an essay."""

    def __init__(self, directory):
        self.directory = directory
        self.out = directory / "out"

    def create(self):
        self.write({
            "hw.yaml": ASSIGNMENT,
            "export.csv": EXPORT,
            "class/ada/hw.ipynb": make_homework(CORRECT_GAE, "Bias falls.\nVariance rises."),
            "class/bob/gae.py": INCORRECT_GAE,
            "class/bob/essay.md": "It depends.",
            "class/bob/plot.png": PNG,
            "class/cy/essay.pdf": b"%PDF-1.7",
        })  # fmt: skip
        return self.grade("class", "--assignment", "hw.yaml", "--gradebook", "export.csv")

    def copy_to(self, directory):
        return Course(shutil.copytree(self.directory, directory))

    def write(self, files):
        write_files(self.directory, files)

    def grade(self, *arguments, expected_statuses=(0, 1)):
        process = run_cli("grade", *arguments, "--out", "out", "--jobs=1", "--no-fix", cwd=self.directory)
        assert process.returncode in expected_statuses, process.stderr
        return process

    def read_output(self, name):
        return (self.out / name).read_text(encoding="utf-8-sig")

    def read_grades(self, column):
        return {learner: row[column] for learner, row in parse_rows_by_learner(self.read_output("grades.csv")).items()}

    def read_gradebook(self):
        return {row[2]: row[4] for row in list(csv.reader(self.read_output("gradebook.csv").splitlines()))[2:]}

    def fill_sheet(self, cells, name="out/manual-grades.csv"):
        """Write the sheet of `out` as `name`, with `cells`, which maps a learner and an item to new values."""
        with (self.out / "manual-grades.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = [row | cells.get((row["learner"], row["item"]), {}) for row in csv.DictReader(file)]
        with (self.directory / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return name
