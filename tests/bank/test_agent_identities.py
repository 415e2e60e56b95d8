"""The references for agents, checked against independent results."""

import random
from collections import Counter, deque
from functools import partial

import numpy as np
import pytest
import scipy
lazy import gymnasium
lazy from gymnasium.wrappers.utils import RunningMeanStd

from problems.lib.toy_envs import GridWorld, TabularEnv
from solutions.collect_rollout import collect_rollout
from solutions.epsilon_greedy import epsilon_greedy
from solutions.policy_evaluation import policy_evaluation
from solutions.policy_gradient import policy_gradient
from solutions.q_learning_agent import QLearningAgent
from solutions.replay_buffer import ReplayBuffer
from solutions.running_normalizer import RunningNormalizer
from solutions.train_reinforce import train_reinforce
from solutions.value_iteration import value_iteration

LAKE = ["SFFF", "FHFH", "FFFH", "HFFG"]

assert_close = partial(np.testing.assert_allclose, rtol=1e-6, atol=1e-6)


@pytest.fixture(autouse=True)
def rng():
    random.seed(0)
    np.random.seed(0)
    return np.random.default_rng(0)


def create_frozen_lake(time_limit):
    return gymnasium.make("FrozenLake-v1", desc=LAKE, is_slippery=False, max_episode_steps=time_limit)


def test_epsilon_greedy_matches_its_distribution():
    counts = Counter(epsilon_greedy([2, -1, 2, 0, 1], 0.3) for _ in range(50_000))
    probabilities = np.array([0.41, 0.06, 0.41, 0.06, 0.06])
    assert scipy.stats.chisquare([counts[action] for action in range(5)], 50_000 * probabilities).pvalue > 0.001


@pytest.mark.parametrize("gamma", [0, 0.6, 0.99])
def test_value_iteration_matches_linear_program_and_policy_evaluation(rng, gamma):
    P, R = rng.dirichlet(np.ones(5), size=(5, 3)), rng.normal(size=(5, 3))
    V, policy = value_iteration(P.tolist(), R.tolist(), gamma)
    backups = (gamma * P - np.eye(5)[:, None]).reshape(-1, 5)
    assert_close(V, scipy.optimize.linprog(np.ones(5), backups, -R.ravel(), bounds=(None, None)).x, atol=1e-5)
    assert_close(V, policy_evaluation(P.tolist(), R.tolist(), np.eye(3)[policy].tolist(), gamma), atol=1e-5)


@pytest.mark.parametrize("capacity", [1, 4, 7])
def test_replay_buffer_matches_bounded_deque(rng, capacity):
    buffer, model = ReplayBuffer(capacity, 2), deque(maxlen=capacity)
    for t in range(20):
        transition = rng.normal(size=2), t, rng.normal(), rng.normal(size=2), t % 3 == 0
        buffer.add(*transition)
        model.append(tuple(np.hstack(transition)))
        assert len(buffer) == len(model)
        assert set(map(tuple, np.column_stack(buffer.sample(300)))) == set(model)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_running_normalizer_matches_batch_statistics_and_gymnasium(rng, offset):
    batches = [offset + rng.normal(size=(n, 3)) for n in (5, 1, 40, 2)]
    actual, expected = RunningNormalizer(3, 0), RunningMeanStd(epsilon=0, shape=(3,))
    for batch in batches:
        actual.update(batch)
        expected.update(batch)
    rows = np.concatenate(batches)
    assert_close([actual.mean, actual.var], [expected.mean, expected.var])
    assert_close(actual.var, (rows - offset).var(axis=0))
    assert_close(actual.normalize(rows), scipy.stats.zscore(rows - offset), atol=1e-5)


def test_q_learning_converges_to_value_iteration_on_frozen_lake():
    env, agent = create_frozen_lake(time_limit=30), QLearningAgent(16, 4, 1, 0.9, 1)
    rollout = collect_rollout(env, agent.act, 30_000)
    for step in zip(*rollout.values(), strict=True):
        agent.update(*step)
    P, R = np.zeros((16, 4, 16)), np.zeros((16, 4))
    for state, action in np.ndindex(16, 4):
        ((_, next_state, R[state, action], _),) = env.unwrapped.P[state][action]
        P[state, action, next_state] = 1
    assert any(rollout["truncated"])
    assert_close(agent.q.max(axis=1), value_iteration(P.tolist(), R.tolist(), 0.9)[0])


def test_collect_rollout_matches_gymnasium_autoreset(rng):
    actions = rng.integers(4, size=300).tolist()
    action_iterator = iter(actions)
    rollout = collect_rollout(create_frozen_lake(5), lambda obs: next(action_iterator), len(actions))
    envs = gymnasium.vector.SyncVectorEnv([partial(create_frozen_lake, 5)], autoreset_mode="SameStep")
    obs, _ = envs.reset()
    for action, actual in zip(actions, zip(*rollout.values(), strict=True), strict=True):
        next_obs, reward, terminated, truncated, info = envs.step([action])
        assert actual == (obs[0], action, reward[0], info.get("final_obs", next_obs)[0], terminated[0], truncated[0])
        obs = next_obs
    assert any(rollout["terminated"]) and any(rollout["truncated"])


def test_gridworld_transitions_match_frozen_lake(rng):
    actions = [1, 1, 2, 1, 2, 2, *rng.integers(4, size=500).tolist()]
    actual, expected = (
        collect_rollout(env, partial(next, iter(actions)), len(actions))
        for env in (GridWorld(LAKE, 6), create_frozen_lake(6))
    )
    holes = [cell == "H" for cell in "".join(LAKE)]
    expected["rewards"] = np.subtract(expected["rewards"], np.take(holes, expected["next_obs"])).tolist()
    assert actual == expected and {-1, 0, 1} == set(actual["rewards"])


def test_train_reinforce_applies_policy_gradient_to_each_episode(rng):
    table = [
        [[(0.5, 1, rng.normal(), False), (0.5, 2, rng.normal(), False)] for _ in range(3)],
        *([[(1, state + 1, rng.normal(), state == 2)] for _ in range(3)] for state in (1, 2)),
    ]
    env, theta = TabularEnv(table), np.zeros((4, 3))
    policy = train_reinforce(env, 50, 0.8, 0.3)
    for episode in env.history:
        theta += 0.3 * policy_gradient(theta.tolist(), [episode], [0] * 4, 0.8)
    assert len(env.history) == 50 and len(set(map(tuple, env.history))) > 6
    assert_close(policy, scipy.special.softmax(theta, axis=1))
