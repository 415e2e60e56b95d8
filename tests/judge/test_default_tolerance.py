"""The default tolerance compares each value on its own scale, and accepts round-off."""

import math

import numpy as np
import pytest

from grader import Grader
from grader.models.elementwise import MIN_NUMPY_ELEMENTS
from grader.problems.default_tolerance import ToleranceEstimator
from tests.support import get_diagnosis_ids, make_problem_text, needs_torch, run_cli, write_file

STEPS = [100, 700, 5000]
SAMPLES = [[0.1, 0.2, 0.7], [1.3, 2.9, 0.37, 8.1, 5.55], [0.3, 0.6, 0.1, 0.9, 1.7, 2.2, 0.4]]
CENTRE = "np.array(x) - np.mean(x)"
CENTRE_IN_REVERSE = "[v - sum(w / len(x) for w in reversed(x)) for v in x]"


def create_solution(expression):
    return f"import math\nimport numpy as np\ndef f(x):\n    return {expression}\n"


def create_problem_fields(expression, inputs, **fields):
    cases = [{"args": {"x": value}} for value in inputs]
    return {
        "function": "f",
        "starter": "def f(x): ...",
        "reference": create_solution(expression),
        "cases": cases,
        **fields,
    }


def get_scores(grade, *expressions):
    return [grade(create_solution(expression), fix=False)["score"] for expression in expressions]


@pytest.mark.parametrize(
    "template",
    [
        "(x + 1, {})",
        "[x + 1, {}]",
        "np.array([0.2, {}])",
        "np.array([-0.2, {}], dtype=np.float32)",
        "{{'step': x + 1, 'groups': [{{'rate': {}}}]}}",
        "[0.2, {} * 1j]",
        f"np.append(np.full({MIN_NUMPY_ELEMENTS}, 0.2), {{}})",
    ],
)
def test_small_value_beside_large_one_is_compared_on_its_own_scale(make_problem_grader, template):
    grade = make_problem_grader(**create_problem_fields(template.format("1e-4 / math.sqrt(x + 1)"), STEPS))
    rates = ["1e-4 * (x + 1) ** -0.5", "float(np.float32(1e-4 / math.sqrt(x + 1)))", "0.0", "2e-4 / math.sqrt(x + 1)"]
    assert get_scores(grade, *map(template.format, rates)) == [1, 1, 0, 0]


def test_large_case_does_not_widen_tolerance_of_small_cases(make_problem_grader):
    inputs = [[0.5, 0.4], *([0.01, 0.03, 0.02] + [0.07] * count for count in range(0, 27, 3))]
    grade = make_problem_grader(**create_problem_fields("math.prod(x)", inputs))
    solutions = ["round(math.prod(x), 2)", "np.exp(np.log(x).sum())", "np.prod(np.float32(x))"]
    assert get_scores(grade, *solutions) == [0.1, 1, 1]


@pytest.mark.parametrize("expression", ["0.5**x", "math.exp(-x * 2 // 3)", "1.380649e-23 * x"])
def test_small_value_from_integers_is_not_treated_as_round_off(make_problem_grader, expression):
    grade = make_problem_grader(**create_problem_fields(expression, [1, 48, 52]))
    assert get_scores(grade, f"({expression}) * (1 + 1e-9)", f"({expression}) * (x < 2)") == pytest.approx(
        [1, 1 / 3], abs=1e-3
    )


def test_small_value_at_threshold_is_not_treated_as_round_off(make_problem_grader):
    grade = make_problem_grader(**create_problem_fields("(1.0, 1e-7 if x >= 0.3 else 1e-6)", [0.3]))
    assert get_scores(grade, "(1.0, 1e-7)", "(1.0, 0.0)", "(1.0, 1e-6)") == [1, 0, 0]


def test_expected_zero_uses_scale_of_its_position(make_problem_grader):
    grade = make_problem_grader(**create_problem_fields("(x + 1, 1e-9 * x)", [0, *STEPS]))
    assert get_scores(grade, "(x + 1, 1e-9 * x + 1e-17)", "(x + 1, 1e-9 * x or 1e-7)") == [1, 0.75]


@pytest.mark.parametrize(
    "cases",
    [
        [{"args": {"x": x}, "script": "np.mean(f(x))"} for x in SAMPLES],
        [{"args": {"x": x}, "script": "np.mean(f(x))"} for x in ([1, 2, 4], [3, 9, 1, 7, 7, 2, 5])],
        [{"script": f"np.mean(f({x}))"} for x in SAMPLES],
        [{"script": "np.mean(f(np.random.default_rng(1).uniform(size=50)))"}],
    ],
    ids=["floats", "integers", "literals", "random"],
)
def test_round_off_passes_in_another_summation_order(make_problem_grader, cases):
    grade = make_problem_grader(**create_problem_fields(CENTRE, [], cases=cases))
    solutions = [CENTRE_IN_REVERSE, "np.float32(x) - np.float32(x).mean()", "np.array(x) - 0.99 * np.mean(x)"]
    assert get_scores(grade, *solutions) == [1, 1, 0]


@pytest.mark.parametrize("scale", [1e-12, 1e13])
def test_round_off_tolerance_scales_with_inputs(make_problem_grader, scale):
    grade = make_problem_grader(
        **create_problem_fields(CENTRE, [[value * scale / 3 for value in x] for x in SAMPLES], script="np.mean(f(x))")
    )
    assert get_scores(grade, CENTRE_IN_REVERSE, "x") == [1, 0]


@pytest.mark.parametrize("inputs", [SAMPLES, [[1, 2, 4], [3, 1, 2, 5]]], ids=["floats", "integers"])
def test_gradient_check_error_is_treated_as_round_off(make_problem_grader, inputs):
    template = (
        "max(abs((sum((x + 1e-5 * e)[::{0}] ** 2) - sum((x - 1e-5 * e)[::{0}] ** 2)) / {1} - 2 * v)"
        " for e, v in zip(np.eye(len(x)), x))"
    )
    grade = make_problem_grader(**create_problem_fields(template.format(1, 2e-5), inputs))
    assert get_scores(grade, template.format(-1, 2e-5), template.format(1, 1e-5)) == [1, 0]


def test_round_off_inside_a_library_call_on_integers_passes(make_problem_grader):
    grade = make_problem_grader(
        **create_problem_fields("np.linalg.det(x)", [[[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[3, 7], [9, 21]]])
    )
    assert get_scores(grade, "0", "2e-15", "0.1") == [1, 1, 0]


@pytest.mark.parametrize("expression", ["math.sin(math.radians(x))", "np.cos(np.deg2rad(90 - x))"])
def test_zero_of_sine_is_treated_as_round_off(make_problem_grader, expression):
    grade = make_problem_grader(**create_problem_fields(expression, [30, 180, 360, 540]))
    assert get_scores(grade, "math.sin(math.radians(x % 180))", "0.5") == [1, 0.25]


@pytest.mark.parametrize(
    ("reference", "inputs", "right"),
    [
        ("abs(np.linalg.det(x)) / 2", [[[1, 2, 1], [4, 5, 1], [7, 8, 1]]], "0.0"),
        ("np.linalg.inv(x) @ x", [[[2, 1, 7], [1, 3, 5], [9, 4, 3]]], "np.linalg.pinv(x) @ x"),
        ("np.abs(np.fft.fft(x))[1:] / len(x)", [[100] * 7], "np.zeros(6)"),
        ("np.var(x)", [[1000.1] * 7], "np.mean(np.square(x)) - np.mean(x) ** 2"),
        ("np.divide(np.float32(x), 7).sum()", [[1, 2, 8, -11]], "0.0"),
    ],
    ids=["determinant", "inverse", "fft", "variance", "float32 reduction"],
)
def test_round_off_of_a_library_call_passes_after_further_arithmetic(make_problem_grader, reference, inputs, right):
    assert get_scores(make_problem_grader(**create_problem_fields(reference, inputs)), right, f"{right} + 0.001") == [
        1,
        0,
    ]


@pytest.mark.parametrize("guarded", ["np.add(x, 0) + 1e-8", "np.clip(x, 1e-7, 1 - 1e-7)"])
def test_logarithm_epsilon_is_tolerated(make_problem_grader, guarded):
    grade = make_problem_grader(
        **create_problem_fields(f"-np.sum(x * np.log({guarded}))", [[0.5, 0.5], [1.0, 0.0], [1, 0]])
    )
    entropy = "-sum(p * math.log(p) for p in x if p)"
    assert get_scores(grade, entropy, f"{entropy} + 1e-4") == [1, 0]


def test_denominator_epsilon_is_tolerated(make_problem_grader):
    distance = "1 - np.dot(*x) / (math.hypot(*x[0]) * math.hypot(*x[1]) + {})".format
    grade = make_problem_grader(
        **create_problem_fields(distance(1e-8), [[[1, 2, 3], [2, 4, 6]], [[0.1, 0.7], [0.1, 0.7]]])
    )
    assert get_scores(grade, distance(0), distance(0.01)) == [1, 0]


def test_iteration_residual_is_tolerated(make_problem_grader):
    reference = """import numpy as np
def f(x, tolerance=1e-9):
    values = np.ones(2)
    while abs((updated := x + 0.9 * values) - values).max() > tolerance:
        values = updated
    return values
"""
    grade = make_problem_grader(**create_problem_fields("", [[1.0, 0.0], [2, 0]], reference=reference))
    assert get_scores(grade, "np.array(x) / 0.1", "np.array(x) / 0.1 + [0, 1e-3]") == [1, 0]


def test_tail_below_dtype_resolution_may_be_zero(make_problem_grader):
    grade = make_problem_grader(
        **create_problem_fields("1 / (1 + np.exp(-np.clip(x, -500, 500)))", [[-1000, -50, -20, 0, 1000]])
    )
    sigmoid = "(0.5 + np.tanh(np.array(x) / 2) / 2)"
    assert get_scores(grade, sigmoid, f"{sigmoid}.round(8)") == [1, 0]


def test_long_float32_sum_passes_where_it_crosses_zero(make_problem_grader):
    grade = make_problem_grader(
        **create_problem_fields("np.cumsum(x)", [np.random.default_rng(0).normal(size=30_000).round(3).tolist()])
    )
    assert get_scores(grade, "np.cumsum(np.float32(x)).tolist()", "np.cumsum(np.float16(x))") == [1, 0]


def test_float32_may_lose_element_below_its_resolution(make_problem_grader):
    log_softmax = "{0} - np.log(np.exp({0}).sum())".format
    grade = make_problem_grader(**create_problem_fields(log_softmax("np.array(x)"), [[0.1, 20.0]]))
    assert get_scores(grade, log_softmax("np.float32(x)"), log_softmax("np.array(x)") + ".round(6)") == [1, 0]


def test_modified_argument_uses_per_element_tolerance(make_problem_grader):
    source = "def f(x):\n    x[1] *= {}\n"
    grade = make_problem_grader(**create_problem_fields("", [[0.2, 3e-7]], reference=source.format(0.9)))
    assert [grade(source.format(factor), fix=False)["passed"] for factor in ("9 / 10", 1, 0)] == [True, False, False]


@needs_torch
def test_tensor_uses_per_element_tolerance(make_problem_grader):
    starter = "import torch\ndef f(x: torch.Tensor): ..."
    inputs = [[0.5, 3.0, 8.0, 14.0]]
    grade = make_problem_grader(**create_problem_fields("(-x).sigmoid()", inputs, starter=starter, imports=["torch"]))
    assert get_scores(grade, "1 - x.sigmoid()", "(-x).sigmoid().round(decimals=5)") == [1, 0]


def test_small_values_distinguish_mistakes_and_guide_repair_search(make_problem_grader):
    generate = {"count": 5, "args": {"x": {"integers": [100, 5000]}}}
    mistakes = [
        {"id": "no_root", "message": "No root.", "edit": {"math.sqrt(x)": "x"}},
        {"id": "doubled", "message": "Doubled.", "edit": {"1e-5": "2e-5"}},
    ]
    grade = make_problem_grader(
        **create_problem_fields("(x, 1e-5 / math.sqrt(x))", [], cases=[{"generate": generate}], mistakes=mistakes)
    )
    assert get_diagnosis_ids(grade(create_solution("(x, 1e-5 * x**-1)"))) == ["no_root"]
    assert get_diagnosis_ids(grade(create_solution("(x, 2e-5 * x**-0.5)"))) == ["doubled"]
    result = grade(create_solution("(x, 1e-5 * math.sqrt(x))"))
    assert (get_diagnosis_ids(result), result["fix"]["lines"]) == ([], [4])
    assert result["counterexample"]["expected"][1] == 1e-5 / math.sqrt(result["counterexample"]["args"]["x"])


def test_zeros_are_not_reported_as_rounding(make_problem_grader):
    result = make_problem_grader(**create_problem_fields("1e-4 / x", STEPS))(create_solution("0.0"), fix=False)
    assert result["pattern"] == "Your values are all zero."


def test_explicit_absolute_tolerance_applies_to_every_value(make_problem_grader):
    grade = make_problem_grader(**create_problem_fields("(x, 1e-7)", STEPS, tolerance={"absolute": 1e-5}))
    assert get_scores(grade, "(x, 0.0)", "(x, 2e-5)") == [1, 0]


def test_written_expected_value_may_be_abbreviated(make_problem_grader):
    grade = make_problem_grader(
        **create_problem_fields("[1, x / 700]", [], cases=[{"args": {"x": 1}, "expected": [1, 0.00143]}])
    )
    assert get_scores(grade, "[1, x / 700]", "[1, 0.00143]") == [1, 0]


def test_published_copy_keeps_per_element_tolerances(tmp_path):
    write_file(tmp_path / "bank" / "p.yaml", make_problem_text(**create_problem_fields("(x, 1e-4 / x)", STEPS)))
    assert run_cli("publish", "--problems", tmp_path / "bank", "--out", tmp_path / "copy").returncode == 0
    with Grader(tmp_path / "copy") as grader:
        assert [grader.grade_source(create_solution(f"(x, {rate})"), "p")["score"] for rate in ("1e-4 * x**-1", 0)] == [
            1,
            0,
        ]


def test_long_array_needs_arithmetic_noise_only_for_round_off(make_problem_grader, monkeypatch):
    noisy_case_counts = []
    measure_noise = ToleranceEstimator._measure_arithmetic_noise

    def count_and_measure(estimator, sensitivities):
        noisy_case_counts.append(sum(len(case.arrays[0].magnitudes) > MIN_NUMPY_ELEMENTS for case in sensitivities))
        measure_noise(estimator, sensitivities)

    monkeypatch.setattr(ToleranceEstimator, "_measure_arithmetic_noise", count_and_measure)
    template = f"np.append(np.full({MIN_NUMPY_ELEMENTS}, 0.2), {{}})".format
    grade = make_problem_grader(**create_problem_fields(template("x[0] - x[1]"), [[0.7000008, 0.7]]))
    assert get_scores(grade, template("np.float32(x[0]) - np.float32(x[1])"), template("1e-4")) == [1, 0]
    assert not any(noisy_case_counts)
    grade = make_problem_grader(**create_problem_fields(template("x / 10 + 0.2 - 0.3"), [1]))
    assert get_scores(grade, template("0.0"), template("1e-3")) == [1, 0]
    assert any(noisy_case_counts)
