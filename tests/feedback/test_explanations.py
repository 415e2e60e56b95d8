"""Diagnoses, patterns, counterexamples and failure groups. The incorrect solutions are model-labelled."""

import json

import pytest
import yaml

from grader import Grader
from grader.feedback.failure_groups import FailureGrouper
from grader.models.results import get_findings
from tests.support import CORRECT_GAE, ROOT, get_diagnosis_ids, get_violation_ids, read_reference, run_cli, write_file


def edit_reference(problem, *replacements):
    source = read_reference(problem)
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def test_pair_of_known_mistakes_is_diagnosed(grader):
    source = edit_reference("gae", "gamma * lam * A", "A * lam", "return advantages", "return np.flip(advantages)")
    result = grader.grade_source(source, "gae")
    assert (get_diagnosis_ids(result), result["fix"]) == (["forgets_gamma", "left_reversed"], None)


def test_returning_the_input_is_not_diagnosed_as_mistake_pair(grader):
    source = "def discounted_returns(rewards, gamma): return list(rewards)"
    assert get_diagnosis_ids(grader.grade_source(source, "discounted_returns", fix=False)) == []


def test_aliased_argument_gets_fix_and_no_false_diagnosis(grader):
    source = """def vtrace_targets(rewards, values, rhos, gamma, rho_bar, c_bar):
    vs = values
    for t in reversed(range(len(rewards))):
        delta = min(rho_bar, rhos[t]) * (rewards[t] + gamma * values[t + 1] - values[t])
        vs[t] = values[t] + delta + gamma * min(c_bar, rhos[t]) * (vs[t + 1] - values[t + 1])
    return vs[:-1]
"""
    result = grader.grade_source(source, "vtrace_targets")
    assert (get_diagnosis_ids(result), get_violation_ids(result), result["fix"]["lines"]) == (
        [],
        ["modified_argument"],
        [2],
    )


def test_raising_mistake_is_not_diagnosed_if_earlier_script_value_differs(grader):
    """`length_wraps` raises wherever its length is 0. This solution's length is incorrect there too, but is not 0."""
    source = """import random, numpy as np
class ReplayBuffer:
    def __init__(self, capacity, obs_dim): self.capacity, self.rows = capacity, []
    def __len__(self): return len(self.rows)
    def add(self, obs, action, reward, next_obs, terminated):
        self.rows.append((obs.copy(), action, reward, next_obs.copy(), terminated))
        if len(self.rows) >= self.capacity: self.rows.pop(0)
    def sample(self, batch_size): return tuple(map(np.array, zip(*random.choices(self.rows, k=batch_size))))
"""
    assert get_diagnosis_ids(grader.grade_source(source, "replay_buffer", fix=False)) == []


def test_known_mistake_that_modifies_argument_is_diagnosed(make_problem_grader):
    in_place_source = "def f(xs):\n    for t in range(1, len(xs)): xs[t] = xs[t - 1]\n    return xs"
    grade = make_problem_grader(
        function="f",
        starter="def f(xs): ...",
        reference="def f(xs): return xs[:1] + xs[:-1]",
        cases=[{"args": {"xs": [1, 2, 3]}}, {"args": {"xs": [5, 3, 1, 0]}}],
        mistakes=[{"id": "overwrites", "message": "You read what you wrote.", "code": in_place_source}],
    )
    assert get_diagnosis_ids(grade(in_place_source)) == ["overwrites"]


@pytest.mark.parametrize(
    ("problem", "replacements", "expected_text"),
    [
        ("gae", ["A = 0.0", "A, values = 0.0, [*values[:-1], 2 * values[-1]]"], "last value of `values` is not 0"),
        ("td_residuals", ["- values[t]", "- values[0]"], "The first entry of your result is right"),
        ("rloo_advantages", ["group.sum()", "sum(rewards[0])"], "The first row of your result is right"),
        ("gae_rollout", ["[t] = A", "[t] = A + truncated[t]"], "only at the steps where `truncated` is set"),
        ("gae_rollout", ["(1 - terminated[t])", "(1 + terminated[t])"], "only when `terminated` is set at some step"),
    ],
)
def test_pattern_describes_failure_region(grader, problem, replacements, expected_text):
    assert expected_text in grader.grade_source(edit_reference(problem, *replacements), problem, fix=False)["pattern"]


def test_incorrect_value_is_reported_before_requirement_violations(grader, tmp_path):
    source = edit_reference(
        "advantage_computation", "G - V[states[t]]", "G * V[states[t]] / 7", "np.round(", "list(", ", 4)", ")"
    )
    result = grader.grade_source(source, "advantage_computation", fix=False)
    assert (get_diagnosis_ids(result), sorted(get_violation_ids(result))) == ([], ["not_rounded", "wrong_type"])
    report = run_cli("check", "--no-fix", write_file(tmp_path / "advantage_computation.py", source)).stdout
    first_finding_offset = min(report.index(finding["message"][:20]) for finding in get_findings(result))
    assert 0 < report.index("Your result is wrong") < first_finding_offset


def test_counterexample_avoids_nan_if_visible_case_is_finite(grader):
    source = edit_reference("standardize_returns", "(G.std() + eps)", "(2 * G.std(ddof=1) + eps)")
    counterexample = grader.grade_source(source, "standardize_returns", fix=False)["counterexample"]
    assert "nan" not in json.dumps(counterexample["got"])


def test_equivalent_failures_are_grouped_and_generated_yaml_diagnoses_them(grader, tmp_path):
    sources = {
        "ada": edit_reference("gae", "- values[t]", "+ values[t]"),
        "bob": "  # mine\n"
        + edit_reference("gae", "rewards[t] + gamma", "values[t] + rewards[t] + gamma", " - values[t]", ""),
        "cy": edit_reference("gae", "A = 0.0", "A = 1.0"),
        **dict.fromkeys(["di", "ed"], edit_reference("gae", "gamma * lam * A", "gamma * A")),
        **dict.fromkeys(["fay", "gus"], CORRECT_GAE),
    }
    grouper = FailureGrouper()
    for learner, source in sources.items():
        grouper.add_result(
            {**grader.grade_source(source, "gae", fix=learner == "bob"), "learner": learner, "code": source}
        )
    (group,) = grouper.get_ranked_groups()
    assert (group.learners, group.example["learner"]) == (["ada", "bob"], "bob")
    assert "“one step” it gives [5], not [1]" in group.description.replace(".0", "")

    problem = yaml.safe_load((ROOT / "problems" / "gae.yaml").read_text(encoding="utf-8"))
    problem |= {"reference": CORRECT_GAE, "prerequisites": [], "mistakes": yaml.safe_load(group.mistake_yaml)}
    write_file(tmp_path / "gae.yaml", yaml.safe_dump(problem))
    with Grader(tmp_path) as updated_grader:
        assert get_diagnosis_ids(updated_grader.grade_source(sources["ada"], "gae", fix=False)) == [group.id]


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        ("1 / 0", "it raises ZeroDivisionError: division by zero."),
        ("raise NotImplementedError", "it raises NotImplementedError."),
        ("import os; os._exit(3)", "it is told “Your code ended the whole process, with exit status 3”."),
    ],
)
def test_failure_group_without_values_is_described_by_its_error(grader, body, expected_text):
    result = grader.grade_source(f"def gae(rewards, values, gamma, lam):\n    {body}", "gae", fix=False)
    grouper = FailureGrouper()
    for learner in ("ada", "bob"):
        grouper.add_result({**result, "learner": learner})
    assert grouper.get_ranked_groups()[0].description.endswith(expected_text)


def test_problem_with_only_hidden_cases_has_no_counterexample(make_problem_grader):
    generate = {"count": 3, "sizes": {"n": 8}, "args": {"xs": {"range": [1, 2], "shape": ["n"]}}}
    grade = make_problem_grader(
        function="f",
        starter="def f(xs): ...",
        reference="def f(xs): return sum(xs)",
        cases=[{"hidden": True, "generate": generate}],
    )
    result = grade("def f(xs): return 0")
    assert (result["score"], result["counterexample"]) == (0, None)
