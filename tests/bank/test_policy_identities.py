"""The policy-gradient, off-policy and language-model references, checked against independent results."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from solutions.a2c_loss import a2c_loss
from solutions.actor_critic_step import actor_critic_step
from solutions.gae import gae
from solutions.grpo_advantages import grpo_advantages
from solutions.importance_sampled_return import importance_sampled_return
from solutions.kl_shaped_rewards import kl_shaped_rewards
from solutions.policy_gradient import policy_gradient
from solutions.policy_gradient_loss import policy_gradient_loss
from solutions.ppo_clip_objective import ppo_clip_objective
from solutions.reinforce_loss import reinforce_loss
from solutions.rloo_advantages import rloo_advantages
from solutions.softmax_score import softmax_score
from solutions.vtrace_targets import vtrace_targets

STATES, ACTIONS, HORIZON = 2, 3, 3


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def softmax(logits):
    return np.exp(log_softmax(logits))


def estimate_gradient(function, point, step=1e-5):
    """Returns the gradient of `function` at `point`, by central differences."""
    offsets = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([function(point + offset) - function(point - offset) for offset in offsets], point.shape) / (
        2 * step
    )


def compute_returns(rewards, gamma):
    return np.array([np.polyval(rewards[t:][::-1], gamma) for t in range(len(rewards))])


class TabularMdp:
    """A Markov decision process that is small enough to enumerate every episode."""

    def __init__(self, rng):
        self.transitions = rng.dirichlet(np.ones(STATES), (STATES, ACTIONS))
        self.rewards = rng.normal(size=(STATES, ACTIONS))

    def compute_values(self, policy, gamma, horizon=HORIZON):
        V = np.zeros(STATES)
        for _ in range(horizon):
            V = (policy * (self.rewards + gamma * self.transitions @ V)).sum(axis=1)
        return V

    def iter_episodes(self, policy, start=0):
        """Yields (probability, states, actions, rewards) for each episode. `states` includes the final state."""
        for actions in itertools.product(range(ACTIONS), repeat=HORIZON):
            for next_states in itertools.product(range(STATES), repeat=HORIZON):
                states = np.array([start, *next_states])
                state_actions = states[:-1], actions
                probability = np.prod(policy[state_actions] * self.transitions[states[:-1], actions, next_states])
                yield probability, states, actions, self.rewards[state_actions]


def test_softmax_score_is_gradient_of_log_probability(rng):
    logits = rng.normal(size=4)
    for action in range(4):
        expected = estimate_gradient(lambda z, action=action: log_softmax(z)[action], logits)
        for shift in (0, 1000, -1000):
            assert_allclose(softmax_score(list(logits + shift), action), expected, atol=1e-8)


def test_reinforce_loss_gradient_is_negative_gradient_of_expected_reward(rng):
    logits, payouts = rng.normal(size=(2, 3))

    def expected_loss(z):
        pairs = map(list, itertools.product(range(3), repeat=2))
        return sum(softmax(logits)[pair].prod() * reinforce_loss(log_softmax(z)[pair], payouts[pair]) for pair in pairs)

    assert_allclose(
        -estimate_gradient(expected_loss, logits), estimate_gradient(lambda z: softmax(z) @ payouts, logits), atol=1e-8
    )


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_policy_gradient_loss_with_mean_baseline_is_negative_covariance(rng, gamma):
    log_probs, rewards = -rng.exponential(size=7), rng.normal(size=7)
    covariance = np.cov(log_probs, compute_returns(rewards, gamma), bias=True)[0, 1]
    assert policy_gradient_loss(log_probs, rewards, gamma) == pytest.approx(-covariance)


def test_policy_gradient_is_unbiased_for_any_baseline(rng):
    mdp, theta, baseline = TabularMdp(rng), rng.normal(size=(STATES, ACTIONS)), rng.normal(size=STATES)
    mean = sum(
        probability * policy_gradient(theta, [list(zip(states[:-1], actions, rewards, strict=True))], baseline, 1)
        for probability, states, actions, rewards in mdp.iter_episodes(softmax(theta))
    )
    assert_allclose(mean, estimate_gradient(lambda z: mdp.compute_values(softmax(z), 1)[0], theta), atol=1e-8)


def test_discounted_policy_gradient_is_gradient_of_surrogate(rng):
    theta, baseline = rng.normal(size=(STATES, ACTIONS)), rng.normal(size=STATES)
    batch = [(rng.integers(STATES, size=T), rng.integers(ACTIONS, size=T), rng.normal(size=T)) for T in (1, 6, 3)]

    def surrogate(z):
        return np.mean([log_softmax(z)[s, a] @ (compute_returns(r, 0.8) - baseline[s]) for s, a, r in batch])

    episodes = [list(zip(*columns, strict=True)) for columns in batch]
    assert_allclose(policy_gradient(theta, episodes, baseline, 0.8), estimate_gradient(surrogate, theta), atol=1e-8)


def test_a2c_loss_is_sum_of_actor_critic_and_entropy_terms(rng):
    log_probs, entropies = -rng.exponential(size=5), rng.exponential(size=5)
    values, returns = rng.normal(size=(2, 5))
    actor = reinforce_loss(log_probs, returns) - reinforce_loss(log_probs, values)
    critic = math.dist(returns, values) ** 2 / 5
    assert a2c_loss(log_probs, values, returns, entropies, 0.3, 0) == pytest.approx(actor + 0.3 * critic)
    assert_allclose(estimate_gradient(lambda H: a2c_loss(log_probs, values, returns, H, 0.3, 0.1), entropies), -0.1 / 5)


def test_actor_critic_step_with_true_values_follows_action_value_gradient(rng):
    mdp, theta, gamma = TabularMdp(rng), rng.normal(size=(STATES, ACTIONS)), 0.8
    V = mdp.compute_values(softmax(theta), gamma, horizon=200)
    Q = mdp.rewards + gamma * mdp.transitions @ V
    mean_theta = mean_V = 0
    for action, next_state in itertools.product(range(ACTIONS), range(STATES)):
        probability = softmax(theta)[1, action] * mdp.transitions[1, action, next_state]
        new = actor_critic_step(theta, V, 1, action, mdp.rewards[1, action], next_state, False, gamma, 0.3, 0.6)
        mean_theta, mean_V = mean_theta + probability * new[0], mean_V + probability * new[1]
    assert_allclose(mean_V, V)
    assert_allclose(mean_theta - theta, 0.3 * estimate_gradient(lambda z: softmax(z)[1] @ Q[1], theta), atol=1e-8)


def test_critic_averages_rewards_of_terminal_steps(rng):
    theta, V, rewards = np.zeros((2, 2)), np.array([5.0, 7.0]), rng.normal(size=6)
    for count, reward in enumerate(rewards, 1):
        theta, V = actor_critic_step(theta, V, 0, 0, reward, 1, True, 0.9, 0.1, 1 / count)
    assert_allclose(V, [rewards.mean(), 7])


def test_ppo_objective_is_unclipped_objective_with_upper_bound(rng):
    for ratio, advantage, eps in rng.uniform([0.1, -3, 0.05], [2.5, 3, 0.5], (100, 3)):
        upper_bound = advantage + eps * abs(advantage)
        assert ppo_clip_objective(ratio, advantage, eps) == pytest.approx(min(ratio * advantage, upper_bound))


def test_importance_sampling_estimates_target_policy_value(rng):
    mdp, behaviour = TabularMdp(rng), rng.dirichlet(np.ones(ACTIONS), STATES)
    target = np.array([[0.7, 0, 0.3], [0.1, 0.5, 0.4]])
    mean = sum(
        probability
        * importance_sampled_return(rewards, target[states[:-1], actions], behaviour[states[:-1], actions], 0.9)
        for probability, states, actions, rewards in mdp.iter_episodes(behaviour)
    )
    assert mean == pytest.approx(mdp.compute_values(target, 0.9)[0])


def test_vtrace_on_policy_is_the_bootstrapped_return(rng):
    rewards, values = rng.normal(size=6), rng.normal(size=7)
    expected = compute_returns([*rewards, values[-1]], 0.9)[:-1]
    assert_allclose(vtrace_targets(rewards, values, [1] * 6, 0.9, 2, 1), expected)


def test_vtrace_on_policy_treats_a_low_trace_cap_as_lambda(rng):
    rewards, values = rng.normal(size=6), rng.normal(size=7)
    assert_allclose(vtrace_targets(rewards, values, [1] * 6, 0.9, 1, 0.7), gae(rewards, values, 0.9, 0.7) + values[:-1])


@pytest.mark.parametrize(("rho_bar", "c_bar"), [(1, 1), (1.5, 0.5), (math.inf, 1)])
def test_vtrace_fixed_point_is_value_of_truncated_policy(rng, rho_bar, c_bar):
    """Theorem 1 of Espeholt and others (2018)."""
    mdp, (target, behaviour) = TabularMdp(rng), rng.dirichlet(np.ones(ACTIONS), (2, STATES))
    capped = np.minimum(rho_bar * behaviour, target)
    V = mdp.compute_values(capped / capped.sum(axis=1, keepdims=True), 0.8, horizon=200)
    ratios = target / behaviour
    mean = sum(
        probability * vtrace_targets(rewards, V[states], ratios[states[:-1], actions], 0.8, rho_bar, c_bar)[0]
        for probability, states, actions, rewards in mdp.iter_episodes(behaviour)
    )
    assert mean == pytest.approx(V[0])


def test_kl_shaped_rewards_average_to_score_minus_divergence(rng):
    # Token 0 ends a response, so there are three: (0), (1, 0) and (1, 1).
    def create_token_probabilities(first, second):
        return np.array([[first, 0.123], [1 - first, second], [1 - first, 1 - second]])

    policy, reference = (
        create_token_probabilities(*rng.uniform(0.1, 0.9, 2)),
        create_token_probabilities(*rng.uniform(0.1, 0.9, 2)),
    )
    reference[0, 1] = 0.9  # This position is masked as padding.
    mask, scores = [[1, 0], [1, 1], [1, 1]], rng.normal(size=3)
    p, q = (np.prod(tokens**mask, axis=1) for tokens in (policy, reference))
    rewards = kl_shaped_rewards(scores, np.log(policy), np.log(reference), mask, 0.3)
    assert p @ rewards.sum(axis=1) == pytest.approx(p @ scores - 0.3 * p @ np.log(p / q))
    unpenalised = kl_shaped_rewards(scores, np.log(policy), np.log(policy), mask, 0.3)
    assert_allclose(unpenalised, [[scores[0], 0], [0, scores[1]], [0, scores[2]]])


def test_grpo_is_invariant_to_reward_offset_and_scale(rng):
    rewards = rng.normal(size=(3, 5))
    transformed = rewards * rng.uniform(1, 9, (3, 1)) + rng.normal(size=(3, 1))
    assert_allclose(grpo_advantages(transformed, 1e-12), grpo_advantages(rewards, 1e-12))


@pytest.mark.parametrize("successes", range(6))
def test_grpo_on_binary_rewards_matches_closed_form(successes):
    row = np.arange(5) < successes
    std = math.sqrt(successes * (5 - successes) / (5 * 4))
    assert_allclose(grpo_advantages([row.astype(int)], 0.1), [(row - successes / 5) / (std + 0.1)])


@pytest.mark.parametrize("samples", [2, 5])
def test_rloo_is_scaled_centred_reward(rng, samples):
    rewards = rng.normal(size=(3, samples))
    assert_allclose(rloo_advantages(rewards), (rewards - rewards.mean(axis=1, keepdims=True)) * samples / (samples - 1))


def test_rloo_gives_an_unbiased_gradient(rng):
    logits, payouts = rng.normal(size=(2, 3))
    policy = softmax(logits)
    mean = sum(
        policy[group].prod() * rloo_advantages([payouts[group]])[0] @ (np.eye(3)[group] - policy) / len(group)
        for group in map(list, itertools.product(range(3), repeat=4))
    )
    assert_allclose(mean, estimate_gradient(lambda z: softmax(z) @ payouts, logits), atol=1e-8)
