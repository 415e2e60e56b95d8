"""The PyTorch references, checked against the NumPy ones, torch's own distributions and analytic gradients."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest
import scipy
lazy import torch
lazy from torch.distributions import Normal, TanhTransform, TransformedDistribution

from solutions.ppo_clip_objective import ppo_clip_objective
from solutions.reinforce_loss import reinforce_loss
from solutions.softmax_score import softmax_score
from tests.support import needs_torch

pytestmark = needs_torch

B, A = 40, 4
ROWS = np.arange(B)

assert_close = partial(np.testing.assert_allclose, rtol=1e-7, atol=1e-9)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def run_reference(problem, *args):
    """Returns the reference's result, and the gradient of its sum with respect to each float array in `args`."""
    args = [torch.tensor(arg, requires_grad=arg.dtype == float) if np.ndim(arg) else arg for arg in args]
    result = getattr(import_module(f"solutions.{problem}"), problem)(*args)
    inputs = [arg for arg in args if torch.is_tensor(arg) and arg.requires_grad]
    gradients = torch.autograd.grad(result.sum(), inputs, materialize_grads=True)
    return result.detach().numpy(), [gradient.numpy() for gradient in gradients]


def compute_scores(logits, actions):
    return np.array([softmax_score(row.tolist(), action) for row, action in zip(logits, actions, strict=True)])


def test_policy_loss_matches_reinforce_and_score_gradient(rng):
    logits, actions, (returns, values) = rng.normal(size=(B, A)), rng.integers(A, size=B), rng.normal(size=(2, B))
    loss, (logits_gradient, _, values_gradient) = run_reference("torch_policy_loss", logits, actions, returns, values)
    assert_close(loss, reinforce_loss(scipy.special.log_softmax(logits, axis=1)[ROWS, actions], returns - values))
    assert_close(logits_gradient, (values - returns)[:, None] * compute_scores(logits, actions) / B)
    assert not values_gradient.any()


def test_td_loss_gradient_step_is_double_q_learning(rng):
    (q, online, target), actions = rng.normal(size=(3, B, A)), rng.integers(A, size=B)
    rewards, terminated = rng.normal(size=B), rng.choice([0.0, 1.0], size=B)
    loss, (q_gradient, online_gradient, target_gradient, *_) = run_reference(
        "torch_td_loss", q, online, target, actions, rewards, terminated, 0.9
    )
    updated_q = q.copy()
    for i, action in enumerate(actions):
        _, value = max(zip(online[i], target[i], strict=True))
        updated_q[i, action] = rewards[i] if terminated[i] else rewards[i] + 0.9 * value
    assert_close(q - B / 2 * q_gradient, updated_q)
    assert_close(loss, ((updated_q - q) ** 2).sum() / B)
    assert not online_gradient.any() and not target_gradient.any()


def test_ppo_loss_is_sum_of_terms_with_zero_gradient_where_clipped(rng):
    logits, actions = rng.normal(size=(B, A)), rng.integers(A, size=B)
    (values, advantages, returns), ratios = rng.normal(size=(3, B)), rng.uniform(0.5, 1.5, size=B)
    policy = scipy.special.softmax(logits, axis=1)
    args = logits, values, actions, np.log(policy[ROWS, actions] / ratios), advantages, returns, 0.2
    objective = np.mean([ppo_clip_objective(*sample, 0.2) for sample in zip(ratios, advantages, strict=True)])
    loss, (_, values_gradient, *_) = run_reference("torch_ppo_loss", *args, 0.5, 0.1)
    assert_close(
        loss, 0.5 * np.mean((values - returns) ** 2) - objective - 0.1 * scipy.stats.entropy(policy, axis=1).mean()
    )
    assert_close(values_gradient, (values - returns) / B)
    _, (logits_gradient, *_) = run_reference("torch_ppo_loss", *args, 0, 0)
    is_unclipped = np.where(advantages > 0, ratios < 1.2, ratios > 0.8)
    assert 0 < is_unclipped.sum() < B
    assert_close(logits_gradient, -(is_unclipped * ratios * advantages)[:, None] * compute_scores(logits, actions) / B)


def test_squashed_log_prob_matches_torch_transformed_normal(rng):
    mean, log_std, u = rng.normal(size=(3, B, A))
    log_prob, (mean_gradient, _, u_gradient) = run_reference("torch_squashed_log_prob", mean, log_std, u)
    squashed = TransformedDistribution(Normal(torch.tensor(mean), torch.tensor(log_std).exp()), TanhTransform())
    assert_close(log_prob, squashed.log_prob(torch.tensor(u).tanh()).sum(1))
    assert_close(mean_gradient + u_gradient, 2 * np.tanh(u))


def test_squashed_density_integrates_to_one():
    actions = np.linspace(-1, 1, 20_001)[1:-1, None]
    log_prob, _ = run_reference("torch_squashed_log_prob", 0 * actions + 0.3, 0 * actions - 0.5, np.arctanh(actions))
    assert_close(np.exp(log_prob).sum() / 10_000, 1, rtol=1e-5)


def test_dpo_loss_is_bradley_terry_negative_log_likelihood(rng):
    (chosen, ref_chosen, rejected, ref_rejected), lengths = -rng.random((4, B, 6)), rng.integers(1, 7, size=(2, B))
    masks = (np.arange(6) < lengths[..., None]).astype(float)
    loss, (chosen_gradient, *_) = run_reference(
        "torch_dpo_loss", chosen, ref_chosen, masks[0], rejected, ref_rejected, masks[1], 0.3
    )

    def compute_strengths(log_probs, ref, lengths):
        return np.array([np.exp(log_probs[i, :n]).prod() / np.exp(ref[i, :n]).prod() for i, n in enumerate(lengths)])

    chosen_strength, rejected_strength = (
        compute_strengths(chosen, ref_chosen, lengths[0]) ** 0.3,
        compute_strengths(rejected, ref_rejected, lengths[1]) ** 0.3,
    )
    assert_close(loss, -np.log(chosen_strength / (chosen_strength + rejected_strength)).mean())
    assert_close(
        chosen_gradient, -0.3 * (rejected_strength / (chosen_strength + rejected_strength))[:, None] * masks[0] / B
    )
