"""`grader publish`: the learners' copy of a bank."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader import Grader, GraderError
from grader.grading.problem_grader import ProblemGrader
from grader.models.answer_key_json import encode_base64
from grader.models.source import Source
from grader.problems.published import read_answer_key
from grader.reports.text import format_result
from tests.models.strategies import plain_values
from tests.sandbox.kernels import linux_only
from tests.support import CORRECT_GAE, INCORRECT_GAE, RUNNING_MEAN, get_diagnosis_ids, run_cli, write_file


@pytest.fixture(scope="module")
def published_copy(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("published")
    assert (
        run_cli("publish", "--out", output_directory, "--problem", "gae", "--problem", "td_residuals").returncode == 0
    )
    return output_directory


def test_published_copy_has_no_reference_mistake_code_or_hidden_case(published_copy, grader):
    published_text = "".join(path.read_text() for path in published_copy.iterdir())
    for code in ("gamma * lam * A", "values[t + 1]", "zeros_like", "integers throughout"):
        assert code not in published_text
    answer_key = grader.get_answer_key("gae")
    assert encode_base64(answer_key["shown"][1]["expected"]) in published_text
    assert all(encode_base64(packed) in published_text for packed in answer_key["shown"][1]["args"].values())
    for case in answer_key["hidden"]:
        assert encode_base64(case["expected"]) not in published_text
        assert not all(encode_base64(packed) in published_text for packed in case["args"].values())


def test_published_copy_supports_grading_diagnosis_and_hints(published_copy):
    with Grader(published_copy) as grader:
        incorrect_result, correct_result = (
            grader.grade_source(INCORRECT_GAE, "gae"),
            grader.grade_source(CORRECT_GAE, "gae"),
        )
    assert (get_diagnosis_ids(incorrect_result), bool(incorrect_result["counterexample"])) == (["forgets_lambda"], True)
    assert "the cases here pass" in format_result(correct_result)
    assert "Hint 1" in run_cli("hint", "td_residuals", "--problems", published_copy).stdout
    assert run_cli("verify", "--problems", published_copy).returncode == 2


def test_republishing_removes_old_problems_and_rejects_directory_with_answers(tmp_path):
    bank, output_directory = tmp_path / "bank", tmp_path / "output"
    for name in "ab":
        write_file(bank / f"{name}.yaml", RUNNING_MEAN)
    run_cli("publish", "--problems", bank, "--out", output_directory)
    write_file(output_directory / "service.key.json", "not ours")
    run_cli("publish", "--problems", bank, "--out", output_directory, "--problem", "b")
    assert sorted(path.name for path in output_directory.iterdir()) == [
        "b.key.json",
        "catalogue.json",
        "service.key.json",
    ]
    run_cli("publish", "--problems", bank, "--out", tmp_path / "zip", "--gradescope")
    for directory_with_answers in (bank, tmp_path, tmp_path / "zip"):
        assert "would go to learners" in run_cli("publish", "--problems", bank, "--out", directory_with_answers).stderr


def test_autograder_cannot_be_inside_published_copy_in_either_order(published_copy, tmp_path):
    assert run_cli("publish", "--gradescope", "--out", tmp_path / "handout/gradescope", "--problem=gae").returncode == 0
    (tmp_path / "handout/gradescope/autograder.zip").rename(tmp_path / "handout/gradescope/hw1.zip")
    assert "would go to learners" in run_cli("publish", "--out", tmp_path / "handout", "--problem=gae").stderr
    assert not (tmp_path / "handout/catalogue.json").exists()
    assert run_cli("publish", "--gradescope", "--out", published_copy / "a/gradescope", "--problem=gae").returncode == 2
    assert not (published_copy / "a").exists()


def test_assignment_selects_published_problems(tmp_path):
    assignment = write_file(tmp_path / "hw.yaml", "problems: {gae: 30}")
    assert run_cli("publish", "--out", tmp_path / "output", "--assignment", assignment).returncode == 0
    assert sorted(path.name for path in (tmp_path / "output").iterdir()) == ["catalogue.json", "gae.key.json"]


def test_published_copy_with_newer_version_is_rejected(published_copy, tmp_path):
    write_file(
        tmp_path / "catalogue.json",
        (published_copy / "catalogue.json").read_text().replace('"version": 3', '"version": 4'),
    )
    with pytest.raises(GraderError, match="Upgrade"):
        Grader(tmp_path)


@linux_only
@given(data=st.data())
def test_corrupt_answer_key_is_rejected_or_grades_without_crashing(published_copy, grader, tmp_path_factory, data):
    answer_key = node = json.loads((published_copy / "td_residuals.key.json").read_text())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = data.draw(plain_values | st.floats() | st.integers())
    directory = tmp_path_factory.getbasetemp() / "damaged"
    write_file(directory / "td_residuals.key.json", json.dumps(answer_key))
    incorrect_source = Source("def td_residuals(rewards, values, gamma): return rewards")
    try:
        result = ProblemGrader(read_answer_key(directory, "td_residuals")).grade_solution(
            incorrect_source, grader.get_sandbox(), submission="", learner=""
        )
    except GraderError:
        return
    assert 0 <= result["score"] <= 1
    assert format_result(result)
