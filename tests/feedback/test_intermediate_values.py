"""Which variables of an incorrect formula are said to match the reference's. The solutions are model-labelled."""

import json

import pytest

from grader import Grader
from tests.sandbox.kernels import linux_only
from tests.support import collapse_whitespace, needs_torch, run_cli, write_file

A2C = """
import numpy as np
def a2c_loss(log_probs, values, returns, entropies, value_coef, entropy_coef):
    R, n = np.array(returns), len(returns)
    gap = R - np.array(values)
    policy_term = -np.dot(log_probs, gap) / n
    value_term = np.abs(gap).max() ** 3
    bonus = sum(entropies) / n
    return policy_term + value_coef * value_term - entropy_coef * bonus
"""
TD_LOSS = """
import torch
def torch_td_loss(q, next_q_online, next_q_target, actions, rewards, terminated, gamma):
    best = next_q_online.argmax(1)
    later = next_q_target.gather(1, best[:, None])[:, 0].detach()
    y = rewards + gamma * later * (1 - terminated)
    chosen = q.gather(1, actions[:, None])[:, 0]
    return (chosen - y).abs().pow(3).sum()
"""


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("", "", ["gap", "policy_term", "bonus"]),
        ("gap = R - np.array(values)", "gap = R - 2 * np.array(values)", ["bonus"]),
        ("    bonus =", "    gap = gap[:, None]\n    bonus =", ["policy_term", "bonus"]),
        ("sum(entropies) / n", "entropies.mean()", ["gap", "policy_term"]),
        ("sum(entropies) / n", "0\n    for entropy in entropies: bonus += entropy / n", None),
        ("np.abs(gap).max() ** 3", "gap @ gap / n", None),
    ],
    ids=["one wrong term", "wrong first step", "wrong shape", "raises", "loop", "correct"],
)
def test_only_variables_that_match_on_every_case_are_named(grader, old, new, names):
    assert grader.grade_source(A2C.replace(old, new), "a2c_loss", fix=False).get("matching_variables") == names


@needs_torch
@linux_only
@pytest.mark.parametrize(
    ("old", "names"),
    [("", ["best", "later", "y"]), (" * (1 - terminated)", ["best", "later"]), (".detach()", ["best"])],
)
def test_tensor_matches_only_with_the_same_values_and_gradient_tracking(grader, old, names):
    assert grader.grade_source(TD_LOSS.replace(old, ""), "torch_td_loss", fix=False)["matching_variables"] == names


def test_published_copy_has_only_numbers_and_gives_the_same_advice(tmp_path):
    assert run_cli("publish", "--problem", "a2c_loss", "--out", tmp_path / "copy").returncode == 0
    key_path = tmp_path / "copy" / "a2c_loss.key.json"
    answer_key = json.loads(key_path.read_text())
    intermediates = answer_key["intermediates"]
    assert list(intermediates) == ["cases", "digests"]
    assert intermediates["digests"] == sorted(intermediates["digests"])
    assert {type(number) for series in intermediates["digests"] for digest in series for number in digest} == {float}

    path = write_file(tmp_path / "a2c_loss.py", A2C)
    output = collapse_whitespace(run_cli("check", path, "--problems", key_path.parent, "--no-fix").stdout)
    assert "Your gap, policy_term and bonus already match intermediate values" in output.replace("`", "")

    intermediates["cases"][0] = 999
    key_path.write_text(json.dumps(answer_key))
    with Grader(key_path.parent) as grader, pytest.raises(Exception, match="intermediate values do not match"):
        grader.get_answer_key("a2c_loss")
