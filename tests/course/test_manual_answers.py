"""Finding and storing the answers to manual items."""

import io
import shutil
import tarfile

import pytest

from grader.course.answers import builder
from grader.course.answers.finder import find_answers
from grader.course.grade_editor import GradeEdit
from grader.course.manual_items import ManualItem
from grader.course.review_store import open_review_store
from grader.submissions.files import walk_directory
from grader.submissions.uploads import Upload
from tests.compatibility.course import SAMPLE
from tests.course.helpers import write_files
from tests.course.manual_course import PNG, Course, make_cell, make_notebook, make_plot_output
from tests.support import CORRECT_GAE, make_zip


@pytest.fixture
def find_answer(tmp_path_factory):
    def find(files, **location):
        directory = write_files(tmp_path_factory.mktemp("learner"), files)
        uploads = [Upload(file, file.parts) for file in walk_directory(directory, {})]
        return find_answers(uploads, {"essay": ManualItem(points=1, **location)}).get("essay")

    return find


def make_markdown_notebook(*texts):
    return {"hw.ipynb": make_notebook(*(make_cell("markdown", text) for text in texts))}


def get_texts(found):
    return [part.text for part in found.extracted.answer.parts]


NBGRADER_NOTEBOOK = make_notebook(
    make_cell("markdown", "Why?"),
    make_cell("markdown", ["Be", "cause."], metadata={"nbgrader": {"grade_id": "cell-7"}}),
    make_cell("markdown", "Also."),
    make_cell("code", "f()", metadata={"nbgrader": {"grade_id": "cell-8"}}),
)
BEGIN, END = "<!-- BEGIN QUESTION -->", "<!-- END QUESTION -->"


@pytest.mark.parametrize(
    ("files", "location", "expected_texts"),
    [
        ({"hw.ipynb": NBGRADER_NOTEBOOK}, {"cell": "cell-7"}, ["Because.", "Also."]),
        (
            make_markdown_notebook(f"{BEGIN}\nA?", "A.", f"{END}\n{BEGIN}\nB?", "B.", f"{END}\nNext"),
            {"question": 2},
            ["B?", "B."],
        ),
        (
            make_markdown_notebook(
                "## Q 3.1", "x\n## Q 3 (5 points)\nWhy?", "# Mine\n```\n# code\n```", "### a", "## Q 4"
            ),
            {"heading": "Q 3"},
            ["## Q 3 (5 points)\nWhy?", "# Mine\n```\n# code\n```", "### a"],
        ),
        ({"report.md": "Intro\n\nEssay\n-----\nText\n\n## End"}, {}, ["Essay\n-----\nText"]),
        ({"hw.py": "# %% [markdown]\n# # Essay\n# Text\n\n# %%\nx = 1\n"}, {}, ["# Essay\nText", "x = 1"]),
        ({"my_essay.md": "# Essay\nA\n# Sources\nB"}, {}, ["# Essay\nA\n# Sources\nB"]),
        ({"doc/ada_Report.TXT": "Text", "misreport.txt": "No"}, {"file": "report.*"}, ["Text"]),
    ],
)
def test_answer_is_found_where_the_item_says(find_answer, files, location, expected_texts):
    found = find_answer(files, **location)
    assert (get_texts(found), found.is_guess) == (expected_texts, False)


def test_other_documents_are_shown_if_the_answer_is_not_where_expected(find_answer):
    found = find_answer(make_markdown_notebook("Lost its tag") | {"final.pdf": b"%PDF", "data.csv": "1"}, cell="q1")
    assert ([part.kind for part in found.extracted.answer.parts], found.is_guess) == (["file", "markdown"], True)
    assert find_answer({"gae.py": CORRECT_GAE, "requirements.txt": "numpy"}) is None


@pytest.mark.parametrize("name", ["essay.txt", "essay.md"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_in_the_encodings_that_editors_save(find_answer, name, encoding):
    assert get_texts(find_answer({name: "Très “bien”".encode(encoding)})) == ["Très “bien”"]


def test_images_of_markdown_are_stored(find_answer):
    text = "![a](attachment:a.png) <img src='figures/b%201.png'> ![c](c.png)"
    cell = make_cell("markdown", text, id="essay", attachments={"a.png": make_plot_output()["data"]})
    extracted = find_answer({"hw.ipynb": make_notebook(cell), "b 1.png": b"second"}).extracted
    contents = {image.name: extracted.contents[image.digest] for image in extracted.answer.parts[0].attachments}
    assert contents == {"attachment:a.png": PNG, "figures/b%201.png": b"second"}
    assert extracted.answer.notes == ("The image c.png was not submitted.",)


def test_digest_covers_the_content_and_not_its_position(find_answer):
    def get_digest(image, *earlier_cells, name="hw.ipynb", **fields):
        cell = make_cell("code", "draw()", id="essay", outputs=[make_plot_output(image)], **fields)
        return find_answer({name: make_notebook(*earlier_cells, cell)}).extracted.digest

    moved_digest = get_digest(PNG, make_cell("code", "x = 1"), name="hw-2.ipynb", execution_count=9)
    assert moved_digest == get_digest(PNG) != get_digest(b"another")


def test_malformed_or_oversized_content_is_noted(find_answer, monkeypatch):
    monkeypatch.setattr(builder, "MAX_ATTACHMENT_BYTES", 5)
    outputs = [
        7,
        {"data": {"image/png": "é"}},
        {"output_type": "stream", "text": "\ud800" * 60_000},
        make_plot_output(),
    ]
    cell = make_cell("code", "draw()", metadata={"tags": ["essay", {}], "nbgrader": 1}, outputs=outputs)
    extracted = find_answer({"hw.ipynb": make_notebook(cell)}).extracted
    notes = " ".join(extracted.answer.notes)
    assert "damaged" in notes and "cut at 50,000" in notes and "limits for one answer" in notes
    assert extracted.contents == {}
    assert "not a notebook" in find_answer({"essay.ipynb": '{"cells": 1}'}).extracted.answer.notes[0]


def read_answers(course):
    with open_review_store(course.out) as store:
        answers = {
            grade.learner: store.get_submission("essay", grade.learner)[0] for grade in store.list_grades("essay")
        }
    return {learner: [part.text for part in submission.answer.parts] for learner, submission in answers.items()}


def test_class_with_only_essays_is_read_from_an_archive(tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.add(write_files(tmp_path / "source", {"ada/essay.md": "A", "bob/essay.md": "B", "bob/a.png": PNG}), "hw1")
    course = Course(tmp_path)
    course.write({"class.tgz": archive.getvalue(), "hw.yaml": "manual: {essay: 10}"})
    stdout = course.grade("class.tgz", "--assignment", "hw.yaml", expected_statuses=[0]).stdout
    assert "passed" not in stdout and course.read_grades("total") == {"ada": "", "bob": ""}
    assert read_answers(course) == {"ada": ["A"], "bob": ["B"]}
    assert course.read_grades("notes") == dict.fromkeys(("ada", "bob"), "not graded yet: essay")


def test_later_essay_counts_with_its_lateness_and_a_group_shares_it(tmp_path):
    course = Course(tmp_path)
    course.write({
        "hw.yaml": "problems: {gae: 10}\nmanual: {essay: 10}\ndue: 2027-02-01 23:59\n"
        "late: {per_day: 0.5}\ngroups: {Team: [bob, cy]}",
        "first/HW_ada_attempt_2027-02-01-10-00-00_hw.zip": make_zip({"gae.py": CORRECT_GAE, "essay.md": "Draft"}),
        "first/HW_bob_attempt_2027-02-01-10-00-00_gae.py": CORRECT_GAE,
        "first/HW_cy_attempt_2027-02-01-11-00-00_essay.md": "Ours",
        "second/HW_ada_attempt_2027-02-02-10-00-00_essay.md": "Final",
    })  # fmt: skip
    for path in ("first", "second", "first"):
        course.grade(path, "--assignment", "hw.yaml")
    assert read_answers(course) == {"ada": ["Final"], "bob": ["Ours"], "cy": ["Ours"]}
    assert course.read_grades("total") == {"ada": "5", "bob": "10", "cy": "10"}
    with open_review_store(course.out) as store:
        store.edit_grades("essay", [store.get_grade("essay", "cy").target], GradeEdit(points=6), "tutor")
        assert [grade.points for grade in store.list_grades("essay")] == [None, 6, 6]


def test_journal_of_version_2_takes_manual_grades_and_keeps_its_overrides(tmp_path):
    with open_review_store(shutil.copytree(SAMPLE / "out", tmp_path / "out")) as store:
        assert store.get_grade("tally", "bob").points == 15
        store.edit_grades("scale", [store.get_grade("scale", "flo").target], GradeEdit(points=3), "tutor")
    course = Course(tmp_path)
    course.grade()
    assert (course.read_grades("tally")["bob"], course.read_grades("scale")["flo"]) == ("15", "3")
