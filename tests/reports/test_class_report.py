"""The class report that `grade --out` writes, for a class graded in the real sandbox."""

import csv
import shutil
from pathlib import Path

import pytest

from tests.course.helpers import read_grade_column, write_files
from tests.support import collapse_whitespace, make_notebook_json, make_problem_text, run_cli, write_file

CORRECT_CODE = "def doubled(xs):\n    return [2 * x for x in xs]\n"
ARGUMENT_MODIFYING_CODE = (
    "def doubled(xs):\n    out = [2 * x for x in xs]\n    if {}:\n        xs.append(0)\n    return out\n"
)
RAISING_CODE = "def doubled(xs):\n    first = xs[0]\n    return [2 * first] + [2 * x for x in xs[1:]]\n"
UNUSUAL_CODE = """\
def doubled(xs):
    out = [None] * len(xs)
    left, right = 0, len(xs) - 1
    while left <= right:
        out[left] = xs[left] + xs[left]
        out[right] = xs[right] * 4 // 2
        left += 1
        right -= 1
    return list(tuple(out))
"""
HIDDEN_VALUES = ("the secret edge", "73519", "147038")
CASES = [
    {"name": "two", "args": {"xs": [1, 2]}},
    {"name": "none", "args": {"xs": []}, "weight": 3},
    {"name": HIDDEN_VALUES[0], "args": {"xs": [73519]}, "hidden": True},
]
SUBMISSIONS = {
    "right": {"doubled.py": CORRECT_CODE},
    "modifies": {"doubled.py": ARGUMENT_MODIFYING_CODE.format(True)},
    "secretly": {"doubled.py": ARGUMENT_MODIFYING_CODE.format("len(xs) == 1")},
    "raises": {"doubled.ipynb": make_notebook_json("x = 1", RAISING_CODE)},
    "prints": {"doubled.py": "def doubled(xs):\n    print(xs)\n    return [2 * x % 1000 for x in xs]\n"},
    "ada": {"doubled.py": UNUSUAL_CODE},
    "bob": {"doubled.py": "# Mine.\n" + UNUSUAL_CODE.replace("out", "done").replace("left", "low")},
    "broken": {"doubled.py": "def doubled(xs:\n"},
    "loops": {"doubled.py": "def doubled(xs):\n    while not xs:\n        pass\n    return [2 * x for x in xs]\n"},
    "twice": {"doubled.py": CORRECT_CODE, "doubled_old.py": RAISING_CODE},
    "binary": {"doubled.py": b"\0\1"},
    "astray": {"other.py": "x = 1\n"},
    "essay": {"doubled.py": CORRECT_CODE, "essay.pdf": "x"},
    "tardy": {"doubled.py": RAISING_CODE},
}
ASSIGNMENT = "title: Homework 1\nproblems: {doubled: 10}\ndue: 2027-02-01 23:59\ntimezone: UTC\nlate: {per_day: 0.1}\n"


def run_grade(directory, *options):
    process = run_cli("grade", *options, "--problems=bank", "--assignment=hw.yaml", "--out=out", cwd=directory)
    assert process.returncode == 1, process.stderr
    return process


@pytest.fixture(scope="module")
def graded_course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    text = make_problem_text(
        function="doubled",
        starter="def doubled(xs): ...",
        reference=CORRECT_CODE,
        cases=CASES,
        limits={"cpu_seconds": 0.2},
    )
    write_file(directory / "bank/doubled.yaml", text)
    write_file(directory / "hw.yaml", ASSIGNMENT + "overrides: {tardy: {doubled: 8, reason: Appeal}}")
    for learner, files in SUBMISSIONS.items():
        attempt = f"HW_{learner}_attempt_2027-02-0{2 if learner == 'tardy' else 1}-10-00-00"
        write_files(directory / "class", {f"{attempt}_{name}": content for name, content in files.items()})
    run_grade(directory, "class")
    return directory


@pytest.fixture
def course_copy(graded_course, tmp_path):
    return shutil.copytree(graded_course, tmp_path / "course")


def expand_entry(page, learner):
    row = page.locator(".learner", has=page.locator(f"summary > .bold:text-is('{learner}')"))
    row.locator("> summary").click()
    return row


def test_entry_shows_grade_calculation(graded_course, open_report):
    page = open_report(graded_course / "out/report.html")

    def get_calculation_steps(learner):
        return expand_entry(page, learner).locator(".arithmetic li").all_text_contents()

    assert get_calculation_steps("tardy") == [
        "doubled: score 0.4 × 10 points = 4, changed to 8 (Appeal)",
        "Handed in 2027-02-02 10:00, due 2027-02-01 23:59: 1 day late",
        "Late: 8 less 10% = 7.2",
        "Correct values in 2 of 3 cases: (2 × 1 + 0 × 3) / (2 × 1 + 1 × 3) = 0.4",
        "Weight 3: none",
    ]
    assert get_calculation_steps("modifies")[-3:] == [
        "In 3 of those, a requirement is violated, so 0 passed",
        "Less 0.1 for modified_argument",
        "Score: 1 − 0.1 = 0.9",
    ]
    assert "Less 0.1 for a requirement that is violated only in a hidden case" in get_calculation_steps("secretly")


def test_entry_highlights_error_line_after_submissions_are_deleted(course_copy, open_report):
    shutil.rmtree(course_copy / "class")
    run_grade(course_copy)
    code = expand_entry(open_report(course_copy / "out/report.html"), "raises").locator(".code")
    assert "[2] 2 first = xs[0]" in [
        collapse_whitespace(" ".join(element.locator("*").all_text_contents()))
        for element in code.locator(".marked").all()
    ]
    assert "def doubled(xs):" in code.inner_text()


def test_concerns_match_csv_notes(graded_course, open_report):
    page = open_report(graded_course / "out/report.html")
    learners_by_concern = {
        element.locator("> summary > .bold").text_content(): element.locator("a").all_text_contents()
        for element in page.locator(".concern").all()
    }
    assert learners_by_concern == {
        "Missing": ["astray", "binary"],
        "Unmatched": ["astray"],
        "Unreadable": ["binary"],
        "Did not load": ["broken"],
        "Passed over": ["essay"],
        "Timed out": ["loops"],
        "Late": ["tardy"],
        "Two candidates": ["twice"],
    }
    notes = read_grade_column(graded_course / "out", "notes")
    assert {learner for learner in notes if notes[learner]} == set().union(*learners_by_concern.values())
    assert all(
        f"{concern.lower()}: " in notes[learner]
        for concern in learners_by_concern
        for learner in learners_by_concern[concern]
    )


def test_similar_pair_is_shown_side_by_side_and_keeps_grades(graded_course, open_report):
    with (graded_course / "out/similar.csv").open(encoding="utf-8") as file:
        (pair,) = csv.DictReader(file)
    assert list(pair) == ["problem", "first", "second", "evidence"]
    assert (pair["problem"], pair["first"], pair["second"]) == ("doubled", "ada", "bob")
    assert read_grade_column(graded_course / "out", "total")["bob"] == "10"
    page = open_report(graded_course / "out/report.html")
    assert page.text_content(".pair .evidence") == pair["evidence"]
    page.click(".pair > summary")
    ada, bob = page.locator(".pair .listing").all()
    assert ada.bounding_box()["y"] == bob.bounding_box()["y"]
    assert "while low <= right:" in collapse_whitespace(" ".join(bob.locator(".marked").all_text_contents()))
    assert "# Mine." in bob.locator("> :not(.marked)").first.text_content()


def test_similar_pair_is_found_for_learners_graded_from_same_path(course_copy):
    write_file(course_copy / "checkout/doubled.py", UNUSUAL_CODE)
    for learner in ("cy", "di"):
        run_cli("grade", "checkout", f"--learner={learner}", "--problems=bank", "--out=out", cwd=course_copy)
    assert "doubled,cy,di," in (course_copy / "out/similar.csv").read_text(encoding="utf-8")


def test_error_case_has_same_padding_as_passed_case(graded_course, open_report):
    row = expand_entry(open_report(graded_course / "out/report.html"), "raises")
    raised, passed = (row.locator(f".case.{status}").first for status in ("error", "passed"))
    padding = "node => getComputedStyle(node).padding"
    assert raised.evaluate(padding) == passed.evaluate(padding)


def test_group_members_are_not_a_similar_pair(course_copy):
    write_file(course_copy / "hw.yaml", ASSIGNMENT + "groups: {pair: {members: [ada, bob], handed_in_by: ada}}")
    run_grade(course_copy)
    assert (course_copy / "out/similar.csv").read_text(encoding="utf-8") == "problem,first,second,evidence\n"


def find_files_with_hidden_values(output_directory):
    files = (path for path in output_directory.rglob("*") if path.is_file())
    return {path.name for path in files if any(value.encode() in path.read_bytes() for value in HIDDEN_VALUES)}


def test_hidden_cases_are_stored_only_with_show_hidden(course_copy, open_report):
    output_directory = course_copy / "out"
    assert (
        find_files_with_hidden_values(output_directory) == set()
        and open_report(output_directory / "report.html").locator("#private").count() == 0
    )
    process = run_grade(course_copy, "class", "--show-hidden", "--format=html")
    assert not any(value in process.stdout + process.stderr for value in HIDDEN_VALUES)
    assert find_files_with_hidden_values(output_directory) == {"report.html", "journal.sqlite"}
    page = open_report(output_directory / "report.html")
    assert page.inner_text("#private").startswith("Private.")
    assert HIDDEN_VALUES[0] in page.text_content("#problems")
    case = expand_entry(page, "prints").locator(".case", has_text=HIDDEN_VALUES[0]).text_content()
    assert "doubled([73519])" in case and "147038" in case

    assert "Graded 0 solutions" in run_grade(course_copy, "class", "--show-hidden").stderr
    assert "Graded 0 solutions" in run_grade(course_copy, "class").stderr
    assert find_files_with_hidden_values(output_directory) == set()
    run_grade(course_copy, "--show-hidden")
    assert "not stored for 12 solutions" in open_report(output_directory / "report.html").inner_text("#private")


def test_edited_private_report_is_backed_up_and_blocks_run(course_copy):
    run_grade(course_copy, "class", "--show-hidden")
    with (course_copy / "out/report.html").open("a") as file:
        file.write("My note")
    process = run_cli("grade", "--out=out", cwd=course_copy)
    assert process.returncode == 2 and "Move it out of --out" in process.stderr
    (course_copy / "out/edited/report.html").rename(course_copy / "mine.html")
    run_grade(course_copy)
    assert find_files_with_hidden_values(course_copy / "out") == set()


@pytest.mark.parametrize("name", ["report.html.bak", "old/week 1/Report.HTM"])
def test_copy_of_private_report_in_output_directory_blocks_run(course_copy, name):
    run_grade(course_copy, "--show-hidden")
    write_file(course_copy / "out" / name, (course_copy / "out/report.html").read_text(encoding="utf-8"))
    process = run_cli("grade", "--out=out", cwd=course_copy)
    assert process.returncode == 2 and str(Path(name)) in process.stderr


def test_fix_edit_is_in_report_file_but_not_on_stdout(course_copy):
    write_file(course_copy / "late/triples/doubled.py", CORRECT_CODE.replace("2 *", "3 *"))
    stdout = run_grade(course_copy, "late", "--format=html").stdout
    assert "Where to look" in stdout and 'class="added"' not in stdout
    assert 'class="added"' in (course_copy / "out/report.html").read_text(encoding="utf-8")


def test_show_hidden_requires_out_option(graded_course):
    process = run_cli("grade", "class", "--problems=bank", "--show-hidden", cwd=graded_course)
    assert process.returncode == 2 and "--show-hidden needs --out" in process.stderr


def test_similar_unlisted_failures_are_grouped_as_common_mistake(graded_course, open_report):
    page = open_report(graded_course / "out/report.html")
    card = page.locator(".mistake", has_text="unlisted_")
    assert "IndexError" in card.inner_text() and "first = xs[0]" in card.locator(".example").text_content()
    card.locator("button").click()
    assert page.locator(".learner:not([hidden]) > summary > .bold").all_text_contents() == ["raises", "tardy"]
    assert "2 × unlisted_" in run_grade(graded_course).stdout
