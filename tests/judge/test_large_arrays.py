"""Grading of arrays that are large enough to be processed with NumPy."""

import math
import random
import subprocess
import sys
from array import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader import Grader
from grader.judge.requirements import find_unrounded_element
from grader.judge.tolerance import Tolerance, find_mismatch_indices, has_outliers
from grader.models import elementwise
from grader.models.codec import from_python
from grader.models.elementwise import MIN_NUMPY_ELEMENTS
from grader.problems.generators import generate_arguments
from grader.problems.schema import Draw, Generate
from tests.support import RUNNING_MEAN, write_file

LENGTH = MIN_NUMPY_ELEMENTS + 1000
ELEMENT_STRATEGIES = [
    st.floats() | st.floats(-100, 100),
    st.integers(-(2**62), 2**62) | st.integers(-9, 9),
    st.integers(2**63, 10**40) | st.integers(-9, 9),
    st.booleans(),
    st.complex_numbers(max_magnitude=1e6),
]
TOLERANCES = [Tolerance(1e-5, 1e-5, True), Tolerance(0.5, 0.1), Tolerance(0.0, 0.0), Tolerance(6e-4, 1e-6, True, 1e-3)]


@given(
    st.sampled_from(ELEMENT_STRATEGIES).flatmap(lambda strategy: st.lists(strategy, min_size=1, max_size=8)),
    st.lists(st.sampled_from([0, 0.0, 9e-6, 3e-5, 1e-3, 0.2, 1, math.nan, math.inf]), min_size=8, max_size=8),
    st.sampled_from(TOLERANCES),
    st.sampled_from([(), (0.0, 1e-5) * 4]),
)
def test_numpy_and_python_implementations_agree(elements, errors, tolerance, error_bounds):
    expected = from_python(elements)._replace(error_bounds=array("d", error_bounds[: len(elements)]))
    actual = from_python([element + error for element, error in zip(elements, errors, strict=False)])

    def run_comparisons():
        return (
            list(find_mismatch_indices(expected, actual, tolerance)),
            has_outliers(expected),
            find_unrounded_element(actual, 3),
        )

    python_results = run_comparisons()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(elementwise, "MIN_NUMPY_ELEMENTS", 1)
        assert run_comparisons() == python_results


@pytest.mark.parametrize(("low", "high", "decimals"), [(-1.0, 1.0, 2), (0.0013, 0.0027, 5), (0.0, 1e6, -4)])
def test_large_generated_argument_matches_elementwise_random_calls(low, high, decimals):
    group = Generate(args={"xs": Draw(shape=[LENGTH], range=(low, high)), "ns": Draw(shape=[9], integers=(-3, 9))})
    rng = random.Random(1)
    xs = [min(max(round(rng.uniform(low, high), decimals), low), high) for _ in range(LENGTH)]
    expected_args = {"xs": xs, "ns": [rng.randint(-3, 9) for _ in range(9)]}
    assert repr(generate_arguments(group, {}, random.Random(1), by_hand=False)) == repr(expected_args)


def create_problem_text(annotation, shape, extra_yaml=""):
    return f"""\
title: Sums
function: f
statement: Sum.
starter: "def f(xs: {annotation}): ..."
reference: |
  import numpy as np
  def f(xs):
      return np.cumsum(xs, axis=0)
cases:
  - generate: {{count: 1, args: {{xs: {{shape: {shape}, range: [-1, 1]}}}}}}
{extra_yaml}"""


@pytest.mark.parametrize(
    ("annotation", "shape", "type_assertion", "subscripts"),
    [
        ("list", [LENGTH], "type(xs) is list and type(xs[0]) is float", "[20500]"),
        ("list", [LENGTH // 3, 3], "type(xs[0]) is list and xs[0] is not xs[1]", "[6833][1]"),
        ("np.ndarray", [LENGTH // 3, 3], "xs.dtype == float and xs.shape[1] == 3", "[6833][1]"),
        ("NDArray[np.float32]", [LENGTH], "xs.dtype == np.float32", "[20500]"),
    ],
)
def test_single_mismatch_in_large_case_is_found(make_problem_grader, annotation, shape, type_assertion, subscripts):
    grade = make_problem_grader(create_problem_text(annotation, shape))
    source = (
        f"import numpy as np\ndef f(xs):\n assert {type_assertion}\n sums = np.cumsum(xs, axis=0)\n {{}}\n return sums"
    )
    assert grade(source.format("sums = sums.astype(np.float32)"), fix=False)["passed"]
    message = grade(source.format("sums.flat[20500] += 0.01"), fix=False)["cases"][0]["message"]
    assert (f"First wrong at {subscripts}" in message, "1 of 21,000 entries differs" in message) == (True, True)
    modification = "xs[-1] += 1" if len(shape) == 1 else "xs[-1][-1] += 1"
    assert [violation["id"] for violation in grade(source.format(modification), fix=False)["broken"]] == [
        "modified_argument"
    ]


def test_large_output_is_stored_only_for_mistake_that_small_cases_miss(tmp_path):
    extra_yaml = """\
  - args: {xs: [1, 2]}
mistakes:
  - {id: plain, message: A., edit: {cumsum: cumprod}}
  - {id: late, message: B., edit: {"(xs,": "(xs[:99],"}}
"""
    write_file(tmp_path / "p.yaml", create_problem_text("list", [LENGTH], extra_yaml))
    with Grader(tmp_path) as grader:
        assert [mistake["behaviours"][0][0] == b"?" for mistake in grader.get_answer_key("p")["mistakes"]] == [
            True,
            False,
        ]
        for name, call in (("plain", "cumprod(xs)"), ("late", "cumsum(xs[:99])")):
            result = grader.grade_source(f"import numpy as np\ndef f(xs): return np.{call}", "p", fix=False)
            assert [finding["id"] for finding in result["diagnosis"]] == [name]


def test_problem_with_only_large_case_diagnoses_on_undisplayed_small_input(tmp_path):
    text = create_problem_text("list", ["T"], "mistakes:\n  - {id: plain, message: A., edit: {cumsum: cumprod}}\n")
    write_file(tmp_path / "p.yaml", text.replace("count: 1,", f"count: 1, sizes: {{T: {LENGTH}}},"))
    with Grader(tmp_path) as grader:
        assert grader.get_answer_key("p")["mistakes"][0]["behaviours"][0][0] == b"?"
        result = grader.grade_source("import numpy as np\ndef f(xs): return np.cumprod(xs)", "p", fix=False)
    assert ([finding["id"] for finding in result["diagnosis"]], result["counterexample"]) == (["plain"], None)


def test_mistake_that_needs_long_input_is_not_run_at_full_size(tmp_path):
    mistakes_yaml = 'mistakes:\n  - {id: late, message: A., edit: [{"(xs,": "(xs[:500],"}, {"(xs,": "(xs[:],"}]}\n'
    write_file(
        tmp_path / "p.yaml",
        create_problem_text("list", ["T"], mistakes_yaml).replace("count: 1,", f"count: 1, sizes: {{T: {LENGTH}}},"),
    )
    with Grader(tmp_path) as grader:
        assert [outputs[0] for outputs in grader.get_answer_key("p")["mistakes"][0]["behaviours"]] == [b"?", b"?"]
        result = grader.grade_source("import numpy as np\ndef f(xs): return np.cumsum(xs[:500])", "p", fix=False)
    assert [finding["id"] for finding in result["diagnosis"]] == ["late"]


def test_grading_small_incorrect_result_does_not_import_numpy(tmp_path):
    write_file(tmp_path / "running_mean.yaml", RUNNING_MEAN)
    script = (
        "import sys, grader\n"
        "result = grader.Grader(sys.argv[1]).grade_source('def running_mean(xs): return xs', 'running_mean')\n"
        "print(result['passed'], 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "False False\n"


def test_mask_does_not_widen_tolerance_of_other_elements_in_large_array():
    values = np.where(np.arange(LENGTH) % 2, -1e9, 1.0)
    actual = values + np.where(np.arange(LENGTH) == 20_000, 0.01, 0)
    assert list(find_mismatch_indices(from_python(values), from_python(actual), TOLERANCES[0])) == [20_000]
