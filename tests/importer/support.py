"""Builders of homework files."""

import json
import textwrap

from tests.support import write_file

SOLUTION_METADATA = {"solution": True}


def build_otter_question(config, markdown, solution, *tests):
    return [
        ("raw", f"# BEGIN QUESTION\n{config}"),
        ("markdown", markdown),
        *[("raw", "# BEGIN SOLUTION"), ("code", solution), ("raw", "# END SOLUTION")],
        *[("raw", "# BEGIN TESTS"), *(("code", *test) for test in tests), ("raw", "# END TESTS")],
        ("raw", "# END QUESTION"),
    ]


def write_homework(directory, homework, sibling_files=None, metadata=None):
    """`homework` is Python source or a list of cells. `sibling_files` maps relative paths to text.

    A cell is (cell_type, source), optionally followed by nbgrader's metadata or a saved output.
    """
    for name, text in (sibling_files or {}).items():
        write_file(directory / name, textwrap.dedent(text).lstrip("\n"))
    if isinstance(homework, str):
        return write_file(directory / "hw.py", textwrap.dedent(homework).lstrip("\n"))
    cells = [
        {
            "cell_type": cell_type,
            "source": textwrap.dedent(source).strip("\n"),
            "metadata": {"nbgrader": next((extra for extra in extras if isinstance(extra, dict)), {})},
            "outputs": [{"data": {"text/plain": extra}} for extra in extras if isinstance(extra, str)],
        }
        for cell_type, source, *extras in homework
    ]
    return write_file(directory / "hw.ipynb", json.dumps({"cells": cells, "metadata": metadata or {}, "nbformat": 4}))
