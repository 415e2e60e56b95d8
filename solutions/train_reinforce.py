import random
from typing import Any

import numpy as np


def softmax(theta: np.ndarray) -> np.ndarray:
    policy: np.ndarray = np.exp(theta - np.logaddexp.reduce(theta, axis=1, keepdims=True))
    return policy


def play(env: Any, policy: np.ndarray) -> list[tuple[int, int, float]]:
    steps = []
    state, _ = env.reset()
    while True:
        (action,) = random.choices(range(env.action_space.n), policy[state].tolist())
        next_state, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, reward))
        if terminated or truncated:
            return steps
        state = next_state


def train_reinforce(env: Any, episodes: int, gamma: float, lr: float) -> np.ndarray:
    theta = np.zeros((env.observation_space.n, env.action_space.n))
    onehot = np.eye(env.action_space.n)
    for _ in range(episodes):
        policy = softmax(theta)
        G = 0.0
        for state, action, reward in reversed(play(env, policy)):
            G = reward + gamma * G
            theta[state] += lr * G * (onehot[action] - policy[state])
    return softmax(theta)
