"""The inputs that an answer key derives from its visible cases, for the repair search."""

import pytest

from grader import Grader
from grader.models.answer_key import unpack_args
from grader.models.answer_key_json import parse_answer_key, serialize_answer_key
from grader.problems.input_invariants import InputInvariants
from grader.problems.published import redact_answer_key
from tests.support import make_problem_text, write_file

SEARCHES = [(4, [1, 5, 9]), (5, [1, 5, 9, 12]), (0, [1, 5]), (20, [3, 7, 9]), (7, [2])]
CASES = [{"script": f"f({x}, {seq})"} for x, seq in SEARCHES]
PROBLEM = {
    "function": "f",
    "starter": "def f(x, seq): ...",
    "reference": "def f(x, seq): return sum(y < x for y in seq)",
}


def compile_problem(directory, **keys):
    write_file(directory / "p.yaml", make_problem_text(**PROBLEM, **keys))
    with Grader(directory) as grader:
        return grader.get_answer_key("p")


def test_derived_inputs_reuse_visible_values_and_ignore_hidden_cases(tmp_path):
    answer_key = compile_problem(tmp_path / "first", cases=CASES)
    inputs = [tuple(unpack_args(case["args"]).values()) for case in answer_key["derived"]]
    visible_numbers = {*(x, *seq) for x, seq in SEARCHES}
    assert len(inputs) > 30 and not any(search in inputs for search in SEARCHES)
    assert all(seq and seq == sorted(set(seq)) and {x, *seq} <= visible_numbers for x, seq in inputs)

    hidden_case = {"script": "f(77, [99, 88, 88])", "hidden": True}
    published_key = redact_answer_key(compile_problem(tmp_path / "second", cases=[hidden_case, *CASES]))
    published_key = parse_answer_key(serialize_answer_key(published_key))
    assert published_key["derived"] == answer_key["derived"]
    assert {case["script"] for case in published_key["derived"]} <= published_key["scripts"].keys()


def test_problem_without_repair_search_has_no_derived_inputs(tmp_path):
    assert "derived" not in compile_problem(tmp_path, cases=CASES, fix=False)


@pytest.mark.parametrize(
    ("examples", "valid", "invalid"),
    [
        ([([1, 2], [1, 2, 3]), ([4], [9, 5])], ([2], [5, 3]), ([2], [5, 3, 1])),
        ([([0.5, 0.5], 0), ([0.2, 0.1, 0.7], 0), ([0.4, 0.3, 0.3], 0)], ([0.7, 0.1, 0.2], 0), ([0.1, 0.2], 0)),
        ([([5, 4, 8], 3), ([9, 7], 1)], ([9, 8], 1), ([9, 8], 3)),
        ([([5, 4, 8], 4), ([9, 7], 9)], ([7, 8], 7), ([7, 8], 9)),
        ([([("M", 3), ("M", 1)], 0), ([("F", 5)], 0)], ([("F", 3)], 0), ([("M", 1), ("F", 1)], 0)),
    ],
    ids=["length difference", "sum", "count within length", "membership", "distinct field"],
)
def test_invariants_of_the_examples_are_required(examples, valid, invalid):
    invariants = InputInvariants([dict(zip("ab", args, strict=True)) for args in examples])
    verdicts = [invariants.is_satisfied_by(dict(zip("ab", args, strict=True))) for args in (valid, invalid)]
    assert verdicts == [True, False]
