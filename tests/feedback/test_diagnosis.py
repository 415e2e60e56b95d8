"""Diagnosis of incorrect solutions whose style differs from the declared mistakes. The labels are model-labelled."""

import pytest

from tests.support import CORRECT_GAE, get_diagnosis_ids, get_violation_ids, read_reference

ADVANTAGE_TEMPLATE = """
import numpy as np
def compute_advantage(states, rewards, V, gamma):
    r, v = np.asarray(rewards, dtype=float), np.asarray(V)[states]
    def returns(r, g, last=0.0):
        out = [last]
        for reward in r[::-1]:
            out.append(reward + g * out[-1])
        return np.array(out[:0:-1])
    return np.around({}, decimals=4)
"""
VARIANCE_TEMPLATE = """
import numpy as np
def return_variance(var, gamma):
    v, t = np.array(var, dtype=float), np.arange(len(var))
    return {}
"""
RESIDUALS_TEMPLATE = """
import numpy as np
def td_residuals(rewards, values, gamma):
    r, now, later = np.array(rewards), np.array(values[:-1]), np.array(values[1:])
    return list({})
"""
GAE_TEMPLATE = """
import itertools
import numpy as np
def gae(rewards, values, gamma, lam):
    r, now, later = np.array(rewards), np.array(values[:-1]), np.array(values[1:])
    d = r + gamma * later - now
    def scan(xs, decay):
        return np.array(list(itertools.accumulate(xs, lambda total, x: x + decay * total)), dtype=float)
    def back(xs, decay):
        return scan(xs[::-1], decay)[::-1]
    right = back(d, gamma * lam)
    return {}
"""
TEMPLATES = {
    "advantage_computation": ADVANTAGE_TEMPLATE,
    "return_variance": VARIANCE_TEMPLATE,
    "td_residuals": RESIDUALS_TEMPLATE,
    "gae": GAE_TEMPLATE,
}

EXPECTED_DIAGNOSES = {
    "advantage_computation": {
        "np.cumsum(r[::-1])[::-1] - v": "no_discount",
        "returns(r, gamma) - V": "values_by_time",
        "[g - V[i] for i, g in enumerate(returns(r, gamma))]": "values_by_time",
        "returns(r, gamma, v[-1]) - v": "bootstraps_last",
        "returns(r[::-1], gamma)[::-1] - v": "forward_sum",
        "r + gamma * np.append(v[1:], 0) - v": "td_instead",
        "returns(r * gamma ** np.arange(len(r)), 1) - v": "discount_from_start",
        "returns(r * gamma ** np.arange(len(r)), 1) / gamma ** np.arange(len(r)) - v": "divides_by_discount",
        "v - returns(r, gamma)": "sign_flipped",
        "returns(r, gamma)": "no_baseline",
        "np.flip(returns(r, gamma) - v)": "left_reversed",
        "returns(r, gamma).astype(np.asarray(rewards).dtype) - v": "integer_buffer",
        "returns(r, gamma) + v": None,
        "returns(r, gamma * gamma) - v": None,
        "returns(r, gamma) - v.mean()": None,
        "gamma * returns(r, gamma) - v": None,
        "v - np.cumsum(r[::-1])[::-1]": "no_discount sign_flipped",
    },
    "return_variance": {
        "v @ gamma**t": "gamma_not_squared",
        "v @ np.cumprod(np.full(len(v), gamma * gamma))": "starts_at_one",
        "(v * gamma ** (2 * t))[:-1].sum()": "drops_last",
        "((v * gamma**t) ** 2).sum()": "squares_variance",
        "np.sqrt(v @ gamma ** (2 * t))": "returns_std",
        "gamma**2 * sum(var)": "constant_discount",
        "np.polyval(v, gamma**2)": "weights_reversed",
        "v.sum()": None,
        "(v * gamma ** (2 * t)).mean()": None,
        "np.var(v * gamma**t)": None,
        "v @ gamma ** (t * t)": None,
        "var[len(var)]": None,
    },
    "td_residuals": {
        "r + np.diff(values)": "no_discount",
        "r + gamma * np.append(later[:-1], 0) - now": "ignores_bootstrap",
        "r - later + now * gamma": "values_swapped",
        "r + gamma * np.diff(values)": "discounts_difference",
        "later * gamma + r": "target_only",
        "now - r - gamma * later": "sign_flipped",
        "(r + gamma * later - now).astype(r.dtype)": "integer_buffer",
        "r + gamma * later + now": None,
        "gamma * (r + later) - now": None,
        "abs(r + gamma * later - now)": None,
        "r - now": None,
    },
    "gae": {
        "back(d, gamma)": "forgets_lambda",
        "back(d, lam).astype(np.float32)": "forgets_gamma",
        "back(r + gamma * lam * later - now, gamma * lam)": "lambda_in_delta",
        "back(r + gamma * np.append(later[:-1], 0) - now, gamma * lam)": "ignores_bootstrap",
        "scan(d, gamma * lam)": "forward_sum",
        "scan(d[::-1], gamma * lam)": "left_reversed",
        "tuple(right + now)": "returns_targets",
        "(right - right.mean()) / (right.std() + 1e-8)": "normalised",
        "(right - right.mean()) / (right.std() + 1e-9)": "normalised",
        "right.astype(r.dtype)": "integer_buffer",
        "np.round(back(d, gamma), 4)": "forgets_lambda",
        "right.astype(int)": "integer_buffer",
        "back(d.astype(r.dtype), gamma * lam)": "integer_buffer",
        "back(d, gamma + lam - 1)": None,
        "(1 - lam) * right": None,
        "right - now": None,
        "back(r - now, gamma * lam)": None,
        "scan(d, gamma)": "forgets_lambda forward_sum",
        "np.zeros(len(r))": None,
    },
}


@pytest.mark.parametrize(
    ("problem", "expression", "mistake_ids"),
    [(problem, *item) for problem, diagnoses in EXPECTED_DIAGNOSES.items() for item in diagnoses.items()],
)
def test_only_matching_known_mistakes_are_diagnosed_with_small_counterexample(grader, problem, expression, mistake_ids):
    result = grader.grade_source(TEMPLATES[problem].format(expression), problem, fix=False)
    assert not result["passed"]
    assert get_diagnosis_ids(result) == (mistake_ids or "").split()
    counterexample = result["counterexample"]
    list_arguments = [arg for name, arg in counterexample["args"].items() if isinstance(arg, list) and name != "values"]
    assert max(map(len, list_arguments)) <= 3
    assert all((element * 4) % 1 == 0 for argument in list_arguments for element in argument)
    namespace = {}
    exec(read_reference(problem), namespace)
    assert eval(counterexample["call"], namespace) == pytest.approx(counterexample["expected"])


def test_mistake_is_diagnosed_despite_requirement_violations(grader):
    source = read_reference("advantage_computation").replace("V[states[t]]", "V[t]")
    result = grader.grade_source(
        source.replace("np.round(advantages, 4)", "list(advantages)"), "advantage_computation", fix=False
    )
    assert get_diagnosis_ids(result) == ["values_by_time", "not_rounded"]
    assert get_violation_ids(result) == ["wrong_type", "not_rounded"]


@pytest.mark.parametrize(
    ("expression", "pattern"),
    [
        ("-right", "negated"),
        ("2.5 * right", "factor: 2.5 times"),
        ("np.append(right, 0)", "one too many at the end"),
        ("right[1:]", "missing at the start"),
        ("np.round(right, 3)", "You round to 3 decimals, and this problem asks for no rounding"),
        ("right + 3", "offset: +3"),
        ("np.append(right[1:], 0)", "belongs at t + 1"),
        ("np.append(9, right[:-1])", "belongs at t − 1"),
        ("np.append(right[:-1], 7)", "only at the last step"),
        ("right if gamma else right + r", "only when `gamma` is 0"),
        ("right * (gamma / gamma)", "only when `gamma` is 0"),
    ],
)
def test_value_pattern_is_reported(grader, expression, pattern):
    result = grader.grade_source(GAE_TEMPLATE.format(expression), "gae", fix=False)
    assert get_diagnosis_ids(result) == []
    assert pattern in result["pattern"]


def test_reversal_is_reported_as_pattern_if_not_a_known_mistake(grader):
    assert (
        "reversed"
        in grader.grade_source(RESIDUALS_TEMPLATE.format("(r + gamma * later - now)[::-1]"), "td_residuals", fix=False)[
            "pattern"
        ]
    )


def test_stateful_solution_is_reported_without_counterexample(grader):
    source = "total = 0\ndef return_variance(var, gamma):\n    global total\n"
    source += "    total += sum(v * gamma ** (2 * t) for t, v in enumerate(var))\n    return total"
    result = grader.grade_source(source, "return_variance", fix=False)
    assert "two different results" in result["pattern"]
    assert result["counterexample"] is None


def test_no_pattern_is_reported_for_irregular_errors(grader):
    assert grader.grade_source(GAE_TEMPLATE.format("right**2 + r"), "gae", fix=False)["pattern"] is None


def test_bug_visible_only_in_hidden_cases_produces_no_feedback(grader):
    source = CORRECT_GAE.replace(
        "delta + gamma * lam * A", "delta + gamma * (1 if 19 < len(rewards) < 101 else lam) * A"
    )
    result = grader.grade_source(source, "gae")
    assert not result["passed"]
    assert (result["diagnosis"], result["pattern"], result["counterexample"]) == ([], None, None)
