"""What the class report singles out: concerns, shared failures, copies and overrides, and how it is navigated."""

import csv

import pytest

from grader.reports.notes import collect_grade_notes
from grader.reports.rows import iter_learner_rows
from tests.course.helpers import read_grade_column
from tests.reports.test_class_report import CORRECT_CODE, UNUSUAL_CODE
from tests.reports.test_html import get_visible_learners
from tests.support import make_problem_text, run_cli, write_file

HEADER = "def doubled(xs):\n    "
SOLUTIONS = {
    "helper": f"from helpers import twice\n{HEADER}return twice(xs)",
    "library": f"{HEADER}import cv2",
    "data": f"{HEADER}return open('data.csv').read()",
    "signature": "def doubled(xs, factor):\n    return xs",
    "asks": f"factor = int(input())\n{HEADER}return [factor * x for x in xs]",
    "foo1": f"{HEADER}return foo",
    "foo2": f"{HEADER}return [foo]",
    "bar": f"{HEADER}return bar",
    "hidden1": f"{HEADER}return [2 * x if x < 999 else 0 for x in xs]",
    "hidden2": f"{HEADER}return [2 * min(x, 99) for x in xs]",
    "hidden3": f"{HEADER}return [2 * x if x > -9 else 0 for x in xs]",
    "copy1": UNUSUAL_CODE,
    "copy2": UNUSUAL_CODE.replace("out", "done"),
    "copy3": UNUSUAL_CODE.replace("left", "low"),
    "Émile": CORRECT_CODE,
    "Łukasz": CORRECT_CODE,
    "Zed": CORRECT_CODE,
}
CASES = [
    {"name": "two", "args": {"xs": [1, 2]}},
    {"name": "secret large", "args": {"xs": [73519]}, "hidden": True},
    {"name": "secret negative", "args": {"xs": [-73519]}, "hidden": True},
]
OPTIONS = ("grade", "class", "--problems=bank", "--assignment=hw.yaml", "--jobs=1")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    text = make_problem_text(function="doubled", starter="def doubled(xs): ...", reference=CORRECT_CODE, cases=CASES)
    write_file(directory / "bank/doubled.yaml", text)
    write_file(directory / "hw.yaml", "problems: {doubled: 10}\noverrides: {Zed: {doubled: 12}, bar: {doubled: 1}}")
    for learner, code in SOLUTIONS.items():
        write_file(directory / "class" / learner / "doubled.py", code)
    write_file(directory / "class/Émile/doubled_old.py", f"{HEADER}return 'the first draft'")
    process = run_cli(*OPTIONS, "--out=out", "--no-fix", cwd=directory)
    assert process.returncode == 1, process.stderr
    return directory


@pytest.fixture
def page(course, open_report):
    return open_report(course / "out/report.html")


def test_setup_errors_and_excess_points_need_a_look(course, page):
    assert {
        element.locator("> summary > .bold").text_content(): element.locator("a").all_text_contents()
        for element in page.locator(".concern").all()
    } == {
        "Above the maximum": ["Zed"],
        "Calls input": ["asks"],
        "File not found": ["data"],
        "Import failed": ["helper", "library"],
        "Two candidates": ["Émile"],
        "Wrong signature": ["signature"],
    }
    rows_without_feedback = csv.DictReader(run_cli(*OPTIONS, "--format=csv", cwd=course).stdout.splitlines())
    assert {row["learner"]: row["notes"] for row in rows_without_feedback} == read_grade_column(course / "out", "notes")


def test_call_error_is_a_wrong_signature_only_if_the_script_made_the_call(make_problem_grader):
    grade = make_problem_grader(
        defines=["doubled"], starter="def doubled(xs): ...", reference=CORRECT_CODE, cases=[{"script": "doubled([1])"}]
    )
    for code, expected_concerns in (("def doubled(): pass", ["wrong signature"]), (f"{HEADER}doubled()", [])):
        (row,) = iter_learner_rows([grade(code)])
        assert [note.concern for note in collect_grade_notes(row)] == expected_concerns


def test_groups_separate_unrelated_errors_and_include_hidden_failures(page):
    descriptions = {}
    for card in page.locator(".mistake").all():
        page.fill("#search", card.locator("button").text_content())
        descriptions[tuple(get_visible_learners(page))] = card.locator(".blocks > p").first.text_content()
    assert sorted(descriptions) == [("foo1", "foo2"), ("hidden1", "hidden2")]
    assert "NameError: name 'foo' is not defined" in descriptions["foo1", "foo2"]
    assert descriptions["hidden1", "hidden2"].startswith("Fails only hidden cases: hidden 1")
    assert "73519" not in page.content() and "secret" not in page.content()


def test_copies_are_listed_once(page):
    assert page.locator(".pair > summary b").all_text_contents() == ["copy1", "copy2", "copy3"]
    assert page.locator(".pair .listing").count() == 3


def test_list_sorts_accented_names_and_shows_overrides_and_other_candidates(page):
    learners = get_visible_learners(page)
    assert [learners[learners.index(name) + 1] for name in ("data", "library")] == ["Émile", "Łukasz"]
    assert "the first draft" in page.text_content(".learner .collapsible:has-text('Not graded: ')")
    page.select_option("#status-filter", label="Overridden")
    assert get_visible_learners(page) == ["bar", "Zed"]
    assert page.locator(".chips :text('doubled overridden')").count() == 2


def test_print_of_one_learner_has_no_other(page):
    def get_printed_text():
        page.emulate_media(media="print")
        text = page.inner_text("main")
        page.emulate_media(media="screen")
        return text

    assert "copy1" in get_printed_text()
    page.evaluate("window.print = () => {}")
    page.click(".concern a:text('asks')")
    page.click(".learner[open] .print-row")
    assert "int(input())" in get_printed_text() and "copy1" not in get_printed_text()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert "copy1" in get_printed_text()
    page.fill("#search", "asks")
    assert "int(input())" in get_printed_text() and "copy1" not in get_printed_text()


@pytest.mark.parametrize("selector", [".concern a:text('signature')", ".mistake button"])
def test_back_returns_to_previous_position_and_filter(page, selector):
    page.select_option("#status-filter", "passed")
    learners = get_visible_learners(page)
    page.locator(selector).first.scroll_into_view_if_needed()
    scroll_position = page.evaluate("scrollY")
    page.locator(selector).first.click()
    assert get_visible_learners(page) != learners and page.evaluate("scrollY") != scroll_position
    page.go_back()
    page.wait_for_function(f"() => scrollY === {scroll_position}")
    assert get_visible_learners(page) == learners
