from xml.etree import ElementTree

from tests.reports.sample_class import (
    MARKUP,
    find_workflow_commands,
    get_hostile_results,
    get_learner_results,
    grade_sample_class,
    render_report,
)
from tests.support import CORRECT_GAE, INCORRECT_GAE, run_cli, write_file


def parse_report(results):
    return ElementTree.fromstring(render_report("junit", results).encode())


def get_unsuccessful_tests(root):
    return {test.get("name"): test[0] for test in root.iter("testcase") if len(test)}


def test_passing_result_has_one_test_per_case():
    result = get_learner_results("right")[0]
    root = parse_report([result])
    assert [test.get("name") for test in root.iter("testcase")] == [case["name"] for case in result["cases"]]
    assert not get_unsuccessful_tests(root)


def test_failure_includes_diff_and_diagnosis():
    outcomes = get_unsuccessful_tests(parse_report(get_learner_results("wrong")))
    assert outcomes["two steps"].tag == "failure"
    assert "gae([1, 2], [1, 2, 4], 0.5, 0.5)" in outcomes["two steps"].text
    assert "expected 1.5, got 2" in outcomes["two steps"].get("message")
    assert "λ is never used" in outcomes["diagnosis"].get("message")
    assert "Smallest failing input" in outcomes["diagnosis"].text
    assert outcomes["hidden 2"].text == "Wrong answer. A hidden case shows no more.\n"


def test_suite_totals_match_test_cases():
    for suite, result in zip(parse_report(grade_sample_class()), grade_sample_class(), strict=True):
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        totals = {name: len(list(suite.iter(tag))) for name, tag in tags.items()}
        assert totals == {name: int(suite.get(name)) for name in tags}
        assert float(suite.find("properties/property").get("value")) == result["score"]
        if result["problem"]:
            assert result["passed"] == (totals["failures"] + totals["errors"] == 0)


def test_violations_and_load_errors_are_reported_as_tests():
    assert any(
        name.startswith("requirement: ")
        for name in get_unsuccessful_tests(parse_report(get_learner_results("modifies")))
    )
    outcomes = get_unsuccessful_tests(parse_report(get_learner_results("unloadable")))
    assert "line 2: import torch" in outcomes["loading"].text
    assert [outcomes[name].tag for name in ("loading", "one step", "missing")] == ["error", "skipped", "error"]


def test_unmatched_file_is_error_only_without_solutions():
    assert get_unsuccessful_tests(parse_report(get_learner_results("right")))["unreadable"].tag == "skipped"
    assert get_unsuccessful_tests(parse_report(get_learner_results("right")[-1:]))["unreadable"].tag == "error"


def test_names_are_unique_for_duplicate_file_and_case_names(tmp_path):
    files = write_file(tmp_path / "a/gae.py", CORRECT_GAE), write_file(tmp_path / "b/gae.py", INCORRECT_GAE)
    root = ElementTree.fromstring(run_cli("check", *files, "--format", "junit").stdout)
    repeated = get_learner_results("right")[0]
    root.extend(parse_report([{**repeated, "cases": repeated["cases"][:1] * 3}]))
    names = [(test.get("classname"), test.get("name")) for test in root.iter("testcase")]
    assert len(set(names)) == len(names) > 40


def test_learner_text_is_escaped():
    root = parse_report(get_hostile_results())
    assert (
        MARKUP.partition(" ##[")[0] + " ## [error]x %0A\\x00\\x1b[2J" in get_unsuccessful_tests(root)["one step"].text
    )
    assert root[0].get("name").startswith(get_hostile_results()[0]["learner"])
    assert not list(root.iter("script"))
    assert not find_workflow_commands(render_report("junit", get_hostile_results()))
