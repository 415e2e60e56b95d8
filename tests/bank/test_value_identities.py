"""The references for returns, values and variances, checked against independent results."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from solutions.action_advantages import action_advantages
from solutions.advantage_computation import compute_advantage
from solutions.critic_loss import critic_loss
from solutions.discounted_returns import discounted_returns
from solutions.gae import gae
from solutions.gae_rollout import gae_rollout
from solutions.lambda_returns import lambda_returns
from solutions.n_step_returns import n_step_returns
from solutions.optimal_baseline import optimal_baseline
from solutions.policy_evaluation import policy_evaluation
from solutions.q_from_v import q_from_v
from solutions.return_variance import return_variance
from solutions.standardize_returns import standardize_returns
from solutions.td_residuals import td_residuals
from solutions.total_variance import total_variance

T, S, A = 9, 4, 3
SAMPLES = 200_000

assert_close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-9)
parametrize_gamma = pytest.mark.parametrize("gamma", [0, 0.6, 1])
parametrize_lambda = pytest.mark.parametrize("lam", [0, 0.7, 1])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rewards(rng):
    return rng.normal(size=T).tolist()


@pytest.fixture
def values(rng):
    return rng.normal(size=T + 1).tolist()


@pytest.fixture
def model(rng):
    return SimpleNamespace(
        P=rng.dirichlet(np.ones(S), size=(S, A)), R=rng.normal(size=(S, A)), pi=rng.dirichlet(np.ones(A), size=S)
    )


def compute_bootstrapped_returns(rewards, values, gamma):
    return discounted_returns([*rewards, values[-1]], gamma)[:-1]


def sample_from_rows(rng, probabilities):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


@parametrize_gamma
def test_discounted_return_is_polynomial_in_gamma(rewards, gamma):
    assert_close(discounted_returns(rewards, gamma), [np.polyval(rewards[t:][::-1], gamma) for t in range(T)])


@parametrize_gamma
def test_episode_advantage_is_gae_at_lambda_one(rng, rewards, gamma):
    states, V = rng.integers(S, size=T), rng.normal(size=S)
    unrounded = gae(rewards, [*V[states], 0], gamma, 1)
    assert_close(compute_advantage(states, rewards, V, gamma), unrounded, atol=5e-5)


@parametrize_gamma
def test_td_residuals_are_zero_for_true_values(rewards, gamma):
    assert_close(td_residuals(rewards, [*discounted_returns(rewards, gamma), 0], gamma), 0)


@parametrize_gamma
def test_gae_at_lambda_zero_is_the_td_residual(rewards, values, gamma):
    assert_close(gae(rewards, values, gamma, 0), td_residuals(rewards, values, gamma))


@parametrize_gamma
def test_gae_at_lambda_one_is_the_bootstrapped_return_minus_the_value(rewards, values, gamma):
    assert_close(gae(rewards, values, gamma, 1), compute_bootstrapped_returns(rewards, values, gamma) - values[:-1])


@parametrize_gamma
def test_one_step_return_is_td_target(rewards, values, gamma):
    assert_close(n_step_returns(rewards, values, gamma, 1), td_residuals(rewards, values, gamma) + values[:-1])


@parametrize_gamma
@pytest.mark.parametrize("n", [T, T + 5])
def test_n_step_return_beyond_horizon_is_bootstrapped_return(rewards, values, gamma, n):
    assert_close(n_step_returns(rewards, values, gamma, n), compute_bootstrapped_returns(rewards, values, gamma))


@parametrize_gamma
@parametrize_lambda
def test_lambda_return_is_gae_plus_value(rewards, values, gamma, lam):
    assert_close(lambda_returns(rewards, values, gamma, lam), gae(rewards, values, gamma, lam) + values[:-1])


@parametrize_gamma
@parametrize_lambda
def test_lambda_return_is_weighted_mean_of_n_step_returns(rewards, values, gamma, lam):
    weights = [(1 - lam) * lam ** (n - 1) for n in range(1, T)] + [lam ** (T - 1)]
    returns = [n_step_returns(rewards, values, gamma, n) for n in range(1, T + 1)]
    assert_close(lambda_returns(rewards, values, gamma, lam), np.dot(weights, returns))


@parametrize_gamma
@parametrize_lambda
def test_gae_rollout_concatenates_per_episode_gae(rng, gamma, lam):
    steps, expected = [], []
    episodes = [(1, True, False), (4, False, True), (1, False, True), (3, True, True), (2, True, False)]
    for length, terminated, truncated in [*episodes, (3, False, False)]:
        r, V = rng.normal(size=length), rng.normal(size=length + 1)
        for t in range(length):
            is_last = t == length - 1
            steps.append((r[t], V[t], V[t + 1], terminated and is_last, truncated and is_last))
        expected += list(gae(r, [*V[:-1], 0 if terminated else V[-1]], gamma, lam))
    assert_close(gae_rollout(*zip(*steps, strict=True), gamma, lam), expected)


@pytest.mark.parametrize("gamma", [0, 0.6, 0.99])
def test_values_and_advantages_satisfy_bellman_equation(model, gamma):
    V = policy_evaluation(model.P, model.R, model.pi, gamma)
    Q = q_from_v(model.P, model.R, V, gamma)
    assert_close((model.pi * Q).sum(axis=1), V)
    assert_close(action_advantages(Q, model.pi), Q - V[:, None])


def test_policy_evaluation_matches_simulated_returns(rng, model):
    gamma, run_count = 0.5, 10_000
    states, returns = np.repeat(np.arange(S), run_count), np.zeros(S * run_count)
    for t in range(15):
        actions = sample_from_rows(rng, model.pi[states])
        returns += gamma**t * model.R[states, actions]
        states = sample_from_rows(rng, model.P[states, actions])
    V = policy_evaluation(model.P, model.R, model.pi, gamma)
    assert_close(V, returns.reshape(S, run_count).mean(axis=1), atol=0.04)


@parametrize_gamma
def test_return_variance_matches_simulation(rng, gamma):
    var = rng.uniform(0.5, 3, size=T)
    returns = np.polyval(rng.normal(1, np.sqrt(var), size=(SAMPLES, T)).T[::-1], gamma)
    assert_close(return_variance(var, gamma), returns.var(), rtol=0.02)


def test_total_variance_components_match_simulation(rng):
    probs, means, variances = [0.6, 0.3, 0.1], np.array([1, -2, 5]), np.array([0.5, 4, 9])
    outcomes = rng.choice(3, size=SAMPLES, p=probs)
    returns = rng.normal(means[outcomes], np.sqrt(variances[outcomes]))
    immediate, future = total_variance(probs, means, variances)
    assert_close(immediate, means[outcomes].var(), rtol=0.02)
    assert_close(immediate + future, returns.var(), rtol=0.02)


def test_standardized_returns_are_invariant_to_offset_and_scale(rewards):
    z = standardize_returns(rewards, 1e-12)
    assert_close([sum(z), sum(z * z)], [0, T])
    assert_close(np.corrcoef(z, rewards)[0, 1], 1)
    assert_close(standardize_returns([7 * reward + 3 for reward in rewards], 1e-12), z)


def test_eps_equal_to_standard_deviation_halves_standardized_returns(rewards):
    assert_close(standardize_returns(rewards, np.std(rewards)), standardize_returns(rewards, 1e-12) / 2)


def test_optimal_baseline_minimizes_variance_in_simulated_bandit(rng):
    pi, payouts = np.array([0.8, 0.15, 0.05]), np.array([2, 0, -1])
    actions = rng.choice(A, size=SAMPLES, p=pi)
    returns, scores = rng.normal(payouts[actions], 0.5), np.eye(A)[actions] - pi

    def compute_variance(baseline):
        return ((returns - baseline)[:, None] * scores).var(axis=0).sum()

    best = optimal_baseline(returns, scores)
    assert compute_variance(best) < min(map(compute_variance, [best - 0.05, best + 0.05, pi @ payouts]))


@pytest.mark.parametrize("shape", [(5, 3), (3, 3), (1, 4)])
def test_critic_gradient_matches_finite_differences(rng, shape):
    X, w, y = rng.normal(size=shape), rng.normal(size=shape[1]), rng.normal(size=shape[0])
    finite_differences = [
        (critic_loss(X, w + h, y)[0] - critic_loss(X, w - h, y)[0]) / 2e-4 for h in 1e-4 * np.eye(len(w))
    ]
    assert_close(critic_loss(X, w, y)[1], finite_differences)


def test_critic_loss_is_minimal_at_least_squares_fit(rng):
    X, y = rng.normal(size=(T, 3)), rng.normal(size=T)
    w, (squared_error,), *_ = np.linalg.lstsq(X, y, rcond=None)
    loss, gradient = critic_loss(X, w, y)
    assert_close(loss, squared_error / (2 * T))
    assert_close(gradient, 0)
