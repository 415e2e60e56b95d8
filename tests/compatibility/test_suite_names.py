"""Pins the names that a problem with tests adds to the published copy and to the results."""

import json

from grader import Grader
from grader.models.answer_key_json import serialize_answer_key
from tests.suites.support import write_bank


def test_names_in_the_answer_key_and_in_a_failed_test(tmp_path):
    test = "import pytest, m\ndef test_a(): assert m.f() == 1\n@pytest.mark.hidden\ndef test_b(): assert m.f()\n"
    keys = {"module": "m", "starter": {"__init__.py": "def f(): ..."}, "reference": {"__init__.py": "f = lambda: 1"}}
    with Grader(write_bank(tmp_path, {"t.py": test}, tests=["t.py"], **keys)) as grader:
        answer_key = json.loads(serialize_answer_key(grader.get_answer_key("returns")))
        case = grader.grade_source("def f(): return 2", "returns")["cases"][0]
    assert (answer_key["card"]["module"], answer_key["card"]["is_package"]) == ("m", True)
    assert answer_key["lesson"]["starter_files"] == keys["starter"]
    assert answer_key["shown_tests"].pop("recorded_cases")
    for part in (answer_key["shown_tests"], answer_key["hidden_tests"]):
        assert (
            " ".join(part) == "files targets defines variables tests recording behaviours operator_tests reference_copy"
        )
        assert " ".join(part["tests"][0]) == "node_id name weight"
    assert case["assertion"] == {"file": "t.py", "line": 2, "code": "def test_a(): assert m.f() == 1"}
    assert case["explanation"] == "assert 2 == 1"


def test_names_of_a_recorded_case_and_of_withheld_data(tmp_path):
    test = "from returns import discount\ndef test_a(): assert discount([1], 1) == [1], 'data'\n"
    with Grader(write_bank(tmp_path, {"t.py": test, "data/a": "1"}, tests=["t.py"])) as grader:
        answer_key = json.loads(serialize_answer_key(grader.get_answer_key("returns")))
    assert " ".join(answer_key["shown_tests"]["recorded_cases"][0]) == "node_id code expected step_count"
    assert answer_key["shown_tests"]["placeholder_paths"] == []
    assert "e3b0c44298fc1c14" in answer_key["shown_tests"]["withheld_digests"]  # The listing of the root.
