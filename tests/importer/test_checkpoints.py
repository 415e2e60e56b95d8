"""A test sees a notebook's values at its own position, as under otter, nbgrader or Jupyter."""

from tests.importer.support import SOLUTION_METADATA, build_otter_question


def build_code_cells(*sources):
    return [("code", *source) if isinstance(source, tuple) else ("code", source) for source in sources]


def test_otter_question_is_graded_at_its_last_check(import_homework):
    imported = import_homework(
        build_otter_question("name: q1", "Set `xs`.", "xs = [1, 2] # SOLUTION", ("xs", "[1, 2]"))
        + build_otter_question("name: q2", "Set `xs` again.", "xs = [3] # SOLUTION", ("xs", "[3]"))
    )
    assert imported.counts == (2, 0), imported.notice_text
    check = "grader.check('q1')"
    notebooks = [
        build_code_cells("xs = [1, 2]", check, "xs.append(3)", "grader.check('q2')\ngrader.check_all()"),
        build_code_cells("xs = []", check, f"xs = [1, 2]\nprint({check})\nxs = []"),
        build_code_cells("xs = [1, 2]"),
        build_code_cells("xs = []", check, "xs = [1, 2]"),
    ]
    assert imported.get_scores(*notebooks, problem="hw_q1") == [1, 1, 1, 0]


def test_otter_metadata_test_is_converted_at_the_check_in_the_homework(draft_homework):
    tests = {name: {"suites": [{"cases": [{"code": ">>> x > 0\nTrue"}]}]} for name in ("q1", "q2")}
    cells = build_code_cells("x = 1", "grader.check('q1')", "x = 2", "grader.check('q2')")
    keys = draft_homework(cells, metadata={"otter": {"tests": tests}}).keys
    assert (keys["q1"]["reference"], keys["q1"]["checkpoint"]) == ("x = 1\n", {"name": "q1"})
    assert keys["q2"]["reference"].endswith("x = 2\n")


def test_nbgrader_cell_is_found_by_its_id_without_visible_code(import_homework):
    first, second = ({"grade": True, "grade_id": name, "points": 1} for name in ("first", "second"))
    hidden_test = "### BEGIN HIDDEN TESTS\nassert xs == [1, 2]\n### END HIDDEN TESTS"
    mutating_test = ("assert xs.pop() == 2\nassert xs == [1]", second)
    imported = import_homework(
        build_code_cells(("xs = [1, 2]", SOLUTION_METADATA), (hidden_test, first), mutating_test)
    )
    assert imported.counts == (2, 0), imported.notice_text
    notebooks = [
        build_code_cells("xs = [1, 2]", ("", first), mutating_test, "xs = 'reused'"),
        build_code_cells("xs = [1, 3]", ("", first), mutating_test, "xs = [1, 2]"),
    ]
    assert imported.get_scores(*notebooks) == [1, 0]


def test_plain_assertion_is_found_by_its_code(import_homework):
    test_cell = "import math\nlast = xs.pop()\nassert last == 2 and root(4) == 2"
    solution = "xs = [1, 2]  # SOLUTION\ndef root(x):\n    return x**0.5  # SOLUTION"
    imported = import_homework(build_code_cells(solution, test_cell, "xs = {}"))
    assert imported.counts == (1, 0), imported.notice_text
    answer = "xs = [1, 2]\ndef root(x): return math.sqrt(x)"
    notebooks = [
        build_code_cells(answer, test_cell, "xs = {}\ndef root(): pass"),
        build_code_cells(f"{answer}\n{test_cell}", "xs = {}"),
        build_code_cells(test_cell, answer),
    ]
    first_result, second_result, late_result = imported.grade_submissions(*notebooks)
    assert first_result["passed"] and second_result["passed"]
    assert late_result["score"] == 0 and "defined only below its test" in str(late_result)


def test_exercise_is_split_where_its_answer_changes_between_tests(draft_homework):
    cells = build_code_cells("xs = [1]  # SOLUTION", "assert xs", "assert xs[0]", "xs.append(2)", "assert xs[1]")
    keys = draft_homework(cells).keys
    assert {name: (problem["checkpoint"], problem["reference"]) for name, problem in keys.items()} == {
        "xs": ({"code": "assert xs\n"}, "xs = [1]\n"),
        "xs_cell_5": ({"code": "assert xs[1]\n"}, "xs = [1]\nxs.append(2)\n"),
    }


def test_test_without_a_checkpoint_is_left_out_if_its_answer_changes_later(draft_homework):
    drafted = draft_homework("x = 5  # SOLUTION\n### BEGIN HIDDEN TESTS\nassert x == 5\n### END HIDDEN TESTS\nx = 6\n")
    assert not drafted.keys and "a later statement changes the answer" in drafted.notice_text


def test_plain_assertion_in_an_otter_notebook_has_no_points(draft_homework):
    cells = build_otter_question("name: q1", "Set `x`.", "x = 1 # SOLUTION", ("x", "1"))
    assert [test.weight for test in draft_homework([*cells, ("code", "assert x")]).tests] == [1, 0]
