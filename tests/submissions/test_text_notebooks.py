"""Notebooks in marimo's, Quarto's, MyST's and Jupytext's formats are graded, and other text files are left alone."""

import io
import tarfile

import pytest

from grader.practice.file_watcher import list_solution_files
from grader.submissions.reading import UnreadableFileError, parse_source
from tests.support import CORRECT_GAE, make_zip, parse_results, run_cli, write_file

# Each starts with three cells: prose, a cell that does not compile, and the solution.
SCRIPT_HEADER = "# ---\n# jupyter:\n#   kernelspec:\n#     language: python\n# ---\n\n"
MARKDOWN_HEADER = "---\njupyter:\n  kernelspec:\n    language: python\n---\n\n"
TEMPLATES = {
    "percent.py": "# %% [markdown]\n# Title\n\n# %%\nx = (\n\n# %% Answer\nCODE\n# %%\n# %time gae([], [0], 1, 1)\n",
    "light.py": SCRIPT_HEADER + "# Title\n\nx = (\n\n# +\nCODE\n# -\n\ngae\n",
    "jupytext.md": MARKDOWN_HEADER + "# Title\n\n```python\nx = (\n```\n\n```python tags=[]\nCODE\n```\n",
    "myst.md": "# Title\n\n```{code-cell} ipython3\nx = (\n```\n\n```{code-cell}\n:tags: [a]\n\nCODE\n```\n",
    "quarto.qmd": "Title\n```python\ngae = 1\n```\n```{python}\nx = (\n```\n```{python}\nCODE\n```\n"
    "```{python}\n#| eval: false\ndef gae(): ...\n```\n"
    "````\n```{python}\ndef gae(): ...\n```\n````\n```{r}\nx <- 1\n```",
    "marimo.qmd": "Title\n```{marimo .python}\nx = (\n```\n```{marimo .python}\nCODE\n```",
    "marimo.py": 'import marimo\napp = marimo.App()\n\n@app.cell(hide_code=True)\ndef _(mo):\n    mo.md(r"""Title""")\n'
    '    return\n\napp._unparsable_cell(\n    r"""\n    x = (\n    """,\n    name="_",\n)\n\n'
    '@app.cell\ndef _():\nINDENTED\n    return (gae,)\n\nif __name__ == "__main__":\n    app.run()\n',
}
FAILING_GAE = "def gae(rewards, values, gamma, lam):\n\n    return 1 / 0"


def fill_template(name, code):
    indented = "\n".join(f"    {line}" for line in code.split("\n"))
    return TEMPLATES[name].replace("CODE", code).replace("INDENTED", indented)


@pytest.mark.parametrize("name", TEMPLATES)
def test_error_is_located_by_cell(grader, tmp_path, name):
    text = fill_template(name, FAILING_GAE).replace("\n", "\r\n")
    (result,) = grader.grade_file(write_file(tmp_path / name, text), fix=False)
    assert result["cases"][0]["places"] == [{"file": "", "cell": 3, "line": 3}]
    assert [(entry["cell"], entry["line"]) for entry in result["skipped"]] == [(2, 1)]


def test_grade_reads_each_format_and_ignores_prose(tmp_path):
    readme = fill_template("myst.md", FAILING_GAE)
    notes = f"# Notes\n```python\n{FAILING_GAE}\n```"
    for index, name in enumerate(TEMPLATES):
        files = {name: fill_template(name, CORRECT_GAE), "README.md": readme, "gae.md": notes, "report.qmd": notes}
        if name == "myst.md":
            write_file(tmp_path / f"learner{index}" / "hw.zip", make_zip(files))
        elif name == "quarto.qmd":
            with tarfile.open(write_file(tmp_path / f"learner{index}" / "hw.tar", ""), "w") as archive:
                for path, text in files.items():
                    member = tarfile.TarInfo(path)
                    member.size = len(text.encode())
                    archive.addfile(member, io.BytesIO(text.encode()))
        else:
            for path, text in files.items():
                write_file(tmp_path / f"learner{index}" / path, text)
    results = parse_results(run_cli("grade", tmp_path, "--jobs", "1", "--format", "json"))
    assert [(result["learner"], result["passed"]) for result in results] == [
        (f"learner{index}", True) for index in range(len(TEMPLATES))
    ]

    directory = tmp_path / "learner2"
    assert [path.name for path in list_solution_files([directory])] == ["jupytext.md"]
    assert run_cli("check", *directory.iterdir()).returncode == 0


MARIMO_NOTEBOOK = f"""\
import marimo
app = marimo.App(width="medium")

@app.cell
def _(
    correct_gae,
    mo,
    scale,
):
    def _apply(*args):
        return correct_gae(*args)

    @mo.cache
    def gae(*args):
        return [value * factor for value in mo.status.progress_bar(_apply(*args))]

    factor = scale.value
    return (gae,)

@app.cell
def _():
    _apply = None
    scale = mo.ui.slider(1, 5)
    mo.vstack([scale, mo.md(f"{{scale.value}}")])

@app.cell(disabled=True)
def _():
    factor = 2

@app.cell
def _():
    import marimo as mo
    return (mo,)

@app.cell
def _(gae):
    _apply = 1

@app.function
{CORRECT_GAE[CORRECT_GAE.index("def gae") :].replace("def gae", "def correct_gae")}

with app.setup:
    import numpy as np
"""


def test_marimo_cells_run_in_dependency_order_with_private_names(grader, tmp_path):
    (result,) = grader.grade_file(write_file(tmp_path / "hw.py", MARIMO_NOTEBOOK))
    assert (result["problem"], result["passed"], result.get("skipped")) == ("gae", True, None)


@pytest.mark.parametrize(
    "script",
    [
        "import math\n# %%\nx = 1\n# %%\ny = 2\n",
        "# %%\nx = 1\n",
        '"""\n# %%\n# %%\napp = marimo.App()\n"""\n',
        "# %%time\nx = 1\n# %%time\n",
        "import marimo\n# jupyter:\n",
    ],
)
def test_plain_script_is_not_a_notebook(script):
    source = parse_source("hw.py", script.encode())
    assert (source.text, source.cell_starts) == (script, ())


@pytest.mark.parametrize("marker", ["# %%", ""])
def test_cell_boundary_never_splits_a_statement(marker):
    code = 'def f():\n    x = [\n1,\n|\n2]\n|\n    return x\n|\nif 0: y = 0\n|\nelse: y = """\n|\n"""\n|\nz = 3\n'
    source = parse_source("hw.py", (SCRIPT_HEADER + code.replace("|", marker)).encode())
    lines, namespace = source.text.split("\n"), {}
    starts = [line - 1 for line, _ in source.cell_starts]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        exec("\n".join(lines[start:end]), namespace)
    assert (len(starts), namespace["f"](), namespace["y"]) == (3, [1, 2], f"\n{marker}\n")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("gae.md", "```python\nx = 1\n```", "not a notebook"),
        ("gae.qmd", "```{r}\nx <- 1\n```", "not a notebook"),
        ("gae.py", "app = marimo.App()\n@app.cell\nx = 1", "cell 1 is malformed"),
        ("gae.py", "app = marimo.App()\n" + "@app.cell\ndef _():\n    return\n" * 2001, "2,000 cells"),
    ],
    ids=["markdown", "r", "malformed", "too many cells"],
)
def test_unusable_file_gets_a_reason(name, text, message):
    with pytest.raises(UnreadableFileError, match=message):
        parse_source(name, text.encode())
