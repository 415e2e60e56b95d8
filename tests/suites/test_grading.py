"""Grades solutions to a problem with tests and cases, through each command."""

import json
import re
import zipfile

import pytest

from grader import Grader
from grader.feedback.failure_groups import FailureGrouper
from grader.problems.published import redact_answer_key
from grader.reports.formats import get_report_writer
from grader.utils.errors import GraderError
from tests.suites.support import REFERENCE, STARTER, get_statuses, write_bank
from tests.support import (
    ROOT,
    collapse_whitespace,
    get_diagnosis_ids,
    make_notebook_json,
    parse_results,
    run_cli,
    write_file,
)

TESTS = """
    import pytest
    from homework import discount

    def test_decay():
        assert discount([1, 2, 4], 0.1)[2] == pytest.approx(4, abs=1e-3)
        assert discount([1, 2, 4], 0.5) == pytest.approx([3, 4, 4]), "Work <backwards>."

    @pytest.mark.weight(3)
    def test_single():
        assert discount([5], 0.5) == pytest.approx([5])

    def test_negative():
        with pytest.raises(ValueError):
            discount([1], -1)

    @pytest.mark.hidden
    def test_secret():
        assert discount([77001, 1], 1) == pytest.approx([77002, 1])
"""
FORWARDS = REFERENCE.replace("reversed(rewards)", "rewards").replace("[::-1]", "")
UNDISCOUNTED = REFERENCE.replace("gamma * total", "total")
MISTAKES = [
    {"id": "no_gamma", "message": "You never use gamma.", "edit": {"gamma * total": "total"}},
    {"id": "no_error", "message": "Reject a negative gamma.", "edit": {"gamma < 0": "False"}},
]


@pytest.fixture(scope="module")
def bank(tmp_path_factory, isolated_home):
    directory = tmp_path_factory.mktemp("suite")
    return write_bank(directory, {"test_hw.py": TESTS}, tests=["test_hw.py"], module="homework", mistakes=MISTAKES)


@pytest.fixture(scope="module")
def suite_grader(bank):
    with Grader(bank) as grader:
        yield grader


@pytest.fixture(scope="module")
def forwards_result(suite_grader):
    return suite_grader.grade_source(
        f"print('loading')\n{FORWARDS.replace('    returns,', '    print(rewards)\n    returns,')}", "returns"
    )


def test_score_is_the_weighted_share_of_passed_tests(forwards_result):
    assert get_statuses(forwards_result) == {
        "test_decay": "wrong",
        "test_single": "passed",
        "test_negative": "passed",
        "hidden 1": "wrong",
    }
    assert forwards_result["score"] == pytest.approx(4 / 6)
    assert not forwards_result["diagnosis"]


def test_hidden_test_shows_only_its_status(forwards_result):
    assert forwards_result["cases"][-1] == {"name": "hidden 1", "hidden": True, "status": "wrong"}
    assert "77001" not in json.dumps(forwards_result)


def test_failure_is_explained_by_the_call_that_is_beyond_tolerance(suite_grader):
    noisy = UNDISCOUNTED.replace("return returns[::-1]", "return [x + 1e-9 for x in returns[::-1]]")
    case = suite_grader.grade_source(noisy, "returns")["cases"][0]
    assert case["assertion"] == {"file": "test_hw.py", "line": 6, "code": TESTS.split("\n")[6].strip()}
    assert (case["call"], case["expected"]) == ("discount([1, 2, 4], 0.5)", [3, 4, 4])
    assert [row["wrong"] for row in case["diff"]["rows"]] == [True, True, False]


@pytest.mark.parametrize("output_format", ["text", "junit", "github", "gradescope", "classroom50", "html"])
def test_every_format_shows_the_assertion_the_call_and_the_diff(forwards_result, output_format, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "report"))
    with (tmp_path / "report").open("a", encoding="utf-8") as file:
        get_report_writer(output_format)([forwards_result], file)
    report = collapse_whitespace((tmp_path / "report").read_text(encoding="utf-8"))
    for text in ("test_hw.py", "assert discount([1, 2, 4], 0.1)[2] ==", "expected 1.24, got 1"):
        assert text in report


def test_exception_points_to_the_learners_line(suite_grader):
    case = suite_grader.grade_source("def discount(rewards, gamma):\n    return rewards[9]\n", "returns")["cases"][0]
    assert (case["status"], case["call"]) == ("error", "discount([1, 2, 4], 0.1)")
    assert case["message"].startswith("IndexError")
    assert case["traceback"] == ["line 2, in discount: return rewards[9]"]


def test_solution_that_does_not_load_fails_every_test(suite_grader):
    result = suite_grader.grade_source("def discount(:", "returns")
    assert (result["score"], set(get_statuses(result).values())) == (0, {"error"})
    assert result["message"].startswith("SyntaxError")


def test_known_mistakes_are_recognised_by_their_outputs(suite_grader):
    no_gamma = "def discount(rs, g):\n    if g < 0: raise ValueError\n    return [sum(rs[i:]) for i in range(len(rs))]"
    assert get_diagnosis_ids(suite_grader.grade_source(no_gamma, "returns")) == ["no_gamma"]
    assert get_diagnosis_ids(suite_grader.grade_source(REFERENCE.replace("< 0", "< -9"), "returns")) == ["no_error"]


def test_class_report_groups_equal_failures(suite_grader, forwards_result):
    grouper = FailureGrouper()
    grouper.add_result(forwards_result | {"learner": "ada"})
    grouper.add_result(suite_grader.grade_source(FORWARDS, "returns", fix=False) | {"learner": "bob"})
    grouper.add_result(
        suite_grader.grade_source(REFERENCE.replace("[::-1]", ""), "returns", fix=False) | {"learner": "eve"}
    )
    [group] = grouper.get_ranked_groups()
    assert group.learners == ["ada", "bob"]
    assert "In “test_decay” it gives [1, 2.1, 4.21], not [1.24, 2.4, 4]" in group.description


def test_cases_and_tests_are_scored_together(tmp_path):
    cases = [
        {"name": "pair", "args": {"rewards": [1, 1], "gamma": 1}},
        {"args": {"rewards": [], "gamma": 1}, "hidden": True},
    ]
    bank = write_bank(tmp_path, {"t.py": TESTS}, tests=["t.py"], module="homework", function="discount", cases=cases)
    with Grader(bank) as grader:
        result = grader.grade_source(FORWARDS, "returns", fix=False)
    statuses = ["wrong", "wrong", "passed", "passed", "passed", "wrong"]
    assert list(get_statuses(result).values()) == statuses
    assert result["score"] == pytest.approx(5 / 8)
    assert result["counterexample"]["call"] == "discount([1, 1], 1)"


def test_start_writes_the_module_and_the_visible_tests(bank, tmp_path):
    assert run_cli("start", "returns", "--problems", bank, cwd=tmp_path).returncode == 0
    assert (tmp_path / "homework.py").read_text() == STARTER
    test_source = (tmp_path / "test_hw.py").read_text()
    assert "test_decay" in test_source
    assert "77001" not in test_source
    statement = collapse_whitespace(run_cli("show", "returns", "--problems", bank).stdout)
    assert "Pass the tests in test_hw.py, which import your code as homework." in statement.replace("`", "")


def test_grade_matches_files_by_module_name_and_shows_hidden_tests_only_to_the_instructor(bank, tmp_path):
    write_file(tmp_path / "class/ada/homework.py", "discount = lambda rewards, gamma: 1 / 0")
    write_file(tmp_path / "class/bob/Homework (1).py", "")
    write_file(tmp_path / "class/eve/work.ipynb", make_notebook_json(REFERENCE))
    process = run_cli(
        "grade",
        "class",
        "--problems",
        bank,
        "--out",
        "out",
        "--show-hidden",
        "--format",
        "json",
        "--jobs",
        1,
        cwd=tmp_path,
    )
    results = {result["learner"]: (result["problem"], result["score"]) for result in parse_results(process)}
    assert results == {"ada": ("returns", 0), "bob": ("returns", 0), "eve": ("returns", 1)}
    assert "77001" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "77001" not in process.stdout


def test_gradescope_autograder_has_the_hidden_tests(bank, tmp_path):
    assert run_cli("publish", "--gradescope", "--problems", bank, "--out", tmp_path).returncode == 0
    with zipfile.ZipFile(tmp_path / "autograder.zip") as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("problems/")])
    with Grader(tmp_path / "problems") as grader:
        assert get_statuses(grader.grade_source(FORWARDS, "returns", fix=False))["hidden 1"] == "wrong"


def test_problem_without_tests_imports_none_of_their_code(grader):
    grader.get_answer_key("gae")
    process = run_cli("check", ROOT / "examples/my_gae.py", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "grader.judge.scoring" in process.stderr
    assert not re.search(r"pytest|grader\.\w+\.suite|submissions\.packages", process.stderr)


def test_problem_with_only_hidden_tests_is_graded_but_not_published(tmp_path):
    bank = write_bank(tmp_path, {"t.py": TESTS}, tests=[{"path": "t.py", "hidden": True}], module="homework")
    with Grader(bank) as grader:
        result = grader.grade_source(f"print('loading')\n{FORWARDS}", "returns")
        with pytest.raises(GraderError, match="no weighted case that a learner may see"):
            redact_answer_key(grader.get_answer_key("returns"))
    assert (result["score"], result["output"]) == (pytest.approx(4 / 6), "loading\n")
    assert all(case.keys() == {"name", "hidden", "status"} for case in result["cases"])


def test_missing_name_is_reported_as_python_reports_it(tmp_path):
    test = "from returns import discount, total\ndef test_total(): assert total([1]) == 1\n"
    bank = write_bank(tmp_path, {"t.py": test}, tests=["t.py"], reference=f"{REFERENCE}total = lambda xs: sum(xs)")
    with Grader(bank) as grader:
        [case] = grader.grade_source(REFERENCE, "returns")["cases"]
    assert case["message"].startswith("ImportError: cannot import name 'total' from 'returns'")
