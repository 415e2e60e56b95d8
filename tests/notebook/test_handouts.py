"""`start --notebook` and `publish --notebook`."""

import json

import nbformat
import pytest

from grader.course.answers.finder import find_answers
from grader.course.manual_items import ManualItem
from grader.markup.notebook_markdown import convert_to_notebook_markdown
from grader.submissions.files import walk_directory
from grader.submissions.uploads import Upload
from tests.support import make_problem_text, run_cli, write_file


def read_valid_notebook(path):
    notebook = nbformat.from_dict(json.loads(path.read_bytes()))
    nbformat.validate(notebook)
    return nbformat.read(path, as_version=4)


def write_problem(path, **keys):
    defaults = {"function": "f", "starter": "def f(): ...", "reference": "def f(): return 1", "cases": [{"args": {}}]}
    return write_file(path, make_problem_text(**defaults | keys))


def test_start_writes_a_notebook_once(tmp_path):
    assert run_cli("start", "gae", "--notebook", cwd=tmp_path).returncode == 0
    _, statement, starter, check = read_valid_notebook(tmp_path / "gae.ipynb").cells
    assert statement.source.startswith("## Generalised advantage estimation")
    assert "def gae(" in starter.source
    assert check.source.endswith('\ngrader.check("gae")')
    process = run_cli("start", "gae", "--notebook", cwd=tmp_path)
    assert (process.returncode, "exists already" in process.stderr) == (2, True)


def test_start_names_the_bank_and_writes_support_files(tmp_path, published_copy):
    run_cli("start", "walk", "--notebook", cwd=tmp_path, env={"GRADER_PROBLEMS": str(published_copy)})
    assert f'problems="{published_copy.as_posix()}"' in read_valid_notebook(tmp_path / "walk.ipynb").cells[-1].source
    assert (tmp_path / "grid.py").exists()


def test_published_notebooks_have_no_reference_or_hidden_case(published_copy):
    assert 'grader.check("total", problems=".")' in read_valid_notebook(published_copy / "total.ipynb").cells[-1].source
    text = (published_copy / "total.ipynb").read_text(encoding="utf-8")
    assert "31337" not in text
    assert "sum(xs)" not in text


def test_assignment_gets_one_notebook_in_its_order(tmp_path, source_bank):
    assignment = write_file(tmp_path / "hw.yaml", "title: Week 1\nproblems: {total: 1, smallest: 2.5}")
    run_cli("publish", "--notebook", "--problems", source_bank, "--assignment", assignment, "--out", tmp_path / "out")
    [path] = (tmp_path / "out").glob("*.ipynb")
    cells = read_valid_notebook(path).cells
    headings = [cell.source.partition("\n")[0] for cell in cells if cell.cell_type == "markdown"]
    assert (path.name, headings) == ("hw.ipynb", ["# Week 1", "## T (1 point)", "## T (2.5 points)"])


def test_answer_cells_of_manual_items_are_found(tmp_path, source_bank):
    locations = {
        "plain": {"prompt": "Why?"},
        "plot": {"kind": "code", "cell": "figure"},
        "proof": {"heading": "Question 3"},
        "otter": {"question": 1},
        "report": {"file": "report.pdf"},
    }
    items = {item_id: {"points": 1, **location} for item_id, location in locations.items()}
    assignment = write_file(tmp_path / "hw.yaml", json.dumps({"problems": {"total": 1}, "manual": items}))
    run_cli("publish", "--notebook", "--problems", source_bank, "--assignment", assignment, "--out", tmp_path / "out")
    notebook = read_valid_notebook(tmp_path / "out" / "hw.ipynb")
    answer_cells = [cell for cell in notebook.cells if "tags" in cell.metadata]
    assert [cell.cell_type for cell in answer_cells] == ["markdown", "code", "markdown", "markdown"]
    for cell, item_id in zip(answer_cells, locations, strict=False):
        cell.source = f"answer_to_{item_id}"
    write_file(tmp_path / "ada" / "hw.ipynb", nbformat.writes(notebook))

    uploads = [Upload(file, file.parts) for file in walk_directory(tmp_path / "ada", {})]
    found = find_answers(uploads, {item_id: ManualItem(**item) for item_id, item in items.items()})
    for item_id in ("plain", "plot", "proof", "otter"):
        texts = [part.text for part in found[item_id].extracted.answer.parts if part.text.startswith("answer")]
        assert texts == [f"answer_to_{item_id}"]


def test_assignment_with_only_manual_items_publishes_no_problem(tmp_path, source_bank):
    assignment = write_file(tmp_path / "hw.yaml", "manual: {essay: {points: 1, prompt: Why so}}")
    arguments = "publish", "--problems", source_bank, "--assignment", assignment, "--out", tmp_path / "out"
    for options in ([], ["--web"], ["--gradescope"]):
        assert run_cli(*arguments, *options).returncode == 2
    assert not (tmp_path / "out").exists()
    assert "Wrote 0 problems and hw.ipynb" in run_cli(*arguments, "--notebook").stdout
    assert read_valid_notebook(tmp_path / "out" / "hw.ipynb").cells[-1].metadata.tags == ["essay"]


def test_publishing_again_replaces_only_unedited_notebooks(tmp_path, source_bank):
    def publish(*problems):
        options = [*("--problem", problem) for problem in problems]
        return run_cli("publish", "--notebook", "--problems", source_bank, "--out", tmp_path, *options)

    publish("total", "quick", "smallest")
    edited_text = (tmp_path / "quick.ipynb").read_text(encoding="utf-8").replace("quick(): ...", "quick(): return 1")
    write_file(tmp_path / "quick.ipynb", edited_text)
    assert "quick.ipynb has been edited" in publish("quick").stderr
    assert publish("total").returncode == 0
    assert sorted(path.name for path in tmp_path.glob("*.ipynb")) == ["quick.ipynb", "total.ipynb"]
    assert (tmp_path / "quick.ipynb").read_text(encoding="utf-8") == edited_text


def test_conflicts_between_problems_are_refused(tmp_path):
    for name in "ab":
        write_file(tmp_path / "bank" / name / "data.txt", name)
        write_problem(tmp_path / "bank" / f"{name}.yaml", files=[f"{name}/data.txt"])
    write_problem(tmp_path / "bank" / "c.yaml")
    command = ("publish", "--notebook", "--problems", tmp_path / "bank", "--out", tmp_path / "out")
    assert "different files named data.txt" in run_cli(*command).stderr
    assignment = write_file(tmp_path / "hw.yaml", "problems: {a: 1, c: 1}")
    assert "`a` and `c` both ask for `f`" in run_cli(*command, "--assignment", assignment).stderr
    assert not (tmp_path / "out").exists()


def test_image_is_embedded(tmp_path):
    write_file(tmp_path / "bank" / "a b.png", b"PNG")
    write_problem(tmp_path / "bank" / "p.yaml", statement="![A plot](a%20b.png)")
    run_cli("start", "p", "--notebook", "--problems", "bank", cwd=tmp_path)
    assert "![A plot](data:image/png;base64,UE5H)" in read_valid_notebook(tmp_path / "p.ipynb").cells[1].source


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("<b>x</b>", "&lt;b>x&lt;/b>"),
        ("$5 or \\$6", "<span>&#36;</span>5 or <span>&#36;</span>6"),
        ("`a<b` $a<b$ <https://example.com>", None),
        ("```\n<b> $5\n```\n\n    <i>", None),
    ],
)
def test_literal_text_stays_literal_in_a_notebook(markdown, expected):
    assert convert_to_notebook_markdown(markdown) == (expected or markdown)
