"""Bugs in agents, whose cases are long runs, are traced within the search's budget. They are model-labelled."""

import pytest

from benchmarks.fixes import find_changed_lines
from tests.support import read_reference

AGENT = read_reference("q_learning_agent").replace("randrange(len(values))", "randrange(len(self.q[0]))")
REINFORCE = """\
import random

import numpy as np


def train_reinforce(env, episodes, gamma, lr):
    theta = np.zeros((env.observation_space.n, env.action_space.n))
    onehot = np.eye(env.action_space.n)
    for _ in range(episodes):
        steps = []
        policy = np.exp(theta - np.logaddexp.reduce(theta, axis=1, keepdims=True))
        state, _ = env.reset()
        done = False
        while not done:
            action = random.choices(range(env.action_space.n), policy[state].tolist())[0]
            next_state, reward, terminated, truncated, _ = env.step(action)
            steps.append((state, action, reward))
            done = terminated or truncated
            state = next_state
        G = 0.0
        for state, action, reward in reversed(steps):
            G = reward + gamma * G
            theta[state] += lr * G * (onehot[action] - policy[state])
    return np.exp(theta - np.logaddexp.reduce(theta, axis=1, keepdims=True))
"""
BUFFER = """\
import random

import numpy as np


class ReplayBuffer:
    def __init__(self, capacity, obs_dim):
        self.capacity = capacity
        self.rows = []

    def add(self, obs, action, reward, next_obs, terminated):
        self.rows.append((obs.copy(), action, float(reward), next_obs.copy(), terminated))
        self.rows = self.rows[-self.capacity :]

    def __len__(self):
        return len(self.rows)

    def sample(self, batch_size):
        return tuple(np.array(column) for column in zip(*random.choices(self.rows, k=batch_size)))
"""
BUGS = {
    "length of the wrong axis": ("q_learning_agent", AGENT, "len(self.q[0])", "len(self.q)"),
    "state for next_state": ("train_reinforce", REINFORCE, "state = next_state", "state = state"),
    "list outside its loop": (
        "train_reinforce",
        REINFORCE,
        "    onehot = np.eye(env.action_space.n)\n    for _ in range(episodes):\n        steps = []\n",
        "    steps = []\n    onehot = np.eye(env.action_space.n)\n    for _ in range(episodes):\n",
    ),
    "missing copy": ("replay_buffer", BUFFER, "next_obs.copy()", "next_obs"),
}


@pytest.mark.parametrize(("problem", "correct_source", "correct_text", "buggy_text"), BUGS.values(), ids=BUGS)
def test_bug_in_agent_is_traced(grader, problem, correct_source, correct_text, buggy_text):
    buggy_source = correct_source.replace(correct_text, buggy_text)
    fix = grader.grade_source(buggy_source, problem, reveal=True)["fix"]
    assert set(fix["lines"]) <= find_changed_lines(correct_source, buggy_source)
    assert grader.grade_source(fix["patched"], problem)["passed"]
