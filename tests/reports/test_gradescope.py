import json

import pytest

from tests.reports.sample_class import find_workflow_commands, get_hostile_results, get_learner_results, render_report


def render_document(results):
    return json.loads(render_report("gradescope", results))


@pytest.mark.parametrize("learner", ["right", "wrong", "modifies", "unloadable", "binary"])
def test_total_is_visible_percentage_score(learner):
    problem_results = [result for result in get_learner_results(learner) if result["problem"]]
    document = render_document(get_learner_results(learner))
    tests = document["tests"]
    assert document["score"] == pytest.approx(50 * sum(result["score"] for result in problem_results))
    assert document["score"] == pytest.approx(sum(test["score"] for test in tests))
    assert sum(test["max_score"] for test in tests) == 100
    assert [test["status"] == "passed" for test in tests] == [result["passed"] for result in problem_results]
    assert {(part["visibility"], part["output_format"]) for part in (document, *tests)} == {("visible", "text")}


def test_total_includes_requirement_penalty():
    assert render_document(get_learner_results("modifies")[:1])["score"] == 90


def test_full_score_is_exact_when_points_divide_unevenly():
    assert render_document(get_learner_results("right")[:1] * 7)["score"] == 100


def test_entry_output_explains_failure():
    output = render_document(get_learner_results("wrong"))["tests"][0]["output"]
    assert "λ is never used" in output
    assert "gae([1, 2], [1, 2, 4], 0.5, 0.5)" in output


def test_output_explains_missing_and_unreadable_files():
    missing, _, unreadable = get_learner_results("binary")
    document = render_document(get_learner_results("binary"))
    assert unreadable["message"] in document["output"]
    assert missing["message"] in document["tests"][0]["output"]
    unreadable_document = render_document([unreadable])
    assert unreadable_document["score"] == 0
    assert unreadable["message"] in unreadable_document["tests"][0]["output"]


def test_learner_text_is_sanitized_plain_text():
    test = render_document(get_hostile_results())["tests"][0]
    assert (test["name_format"], test["output_format"]) == ("text", "text")
    assert "<script>alert(1)</script>" in test["output"]
    assert not {"\0", "\x1b", "\ud800"} & set(test["name"] + test["output"])
    assert not find_workflow_commands(render_report("gradescope", get_hostile_results()))
