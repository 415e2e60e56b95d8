import random

import numpy as np


class with_a_mask:
    dtype = float

    def __init__(self, n_states, n_actions, lr, gamma, epsilon):
        self.q = np.zeros((n_states, n_actions), dtype=self.dtype)
        self.lr, self.gamma, self.epsilon, self.rng = lr, gamma, epsilon, np.random.default_rng()

    def act(self, state):
        if self.rng.random() < self.epsilon:
            return self.rng.integers(self.q.shape[1])
        return self.rng.choice(np.flatnonzero(self.q[state] == self.q[state].max()))

    def update(self, s, a, r, s2, terminated, truncated):
        self.q[s][a] += self.lr * (r + self.gamma * (1 - terminated) * self.q[s2].max() - self.q[s][a])


class with_float32(with_a_mask):
    dtype = np.float32


class with_a_weighted_average(with_a_mask):
    def act(self, state):
        order = np.random.permutation(self.q.shape[1])
        return order[0 if np.random.rand() < self.epsilon else self.q[state, order].argmax()]

    def update(self, s, a, r, s2, terminated, truncated):
        if not terminated:
            r += self.gamma * np.max(self.q[s2])
        self.q[s, a] = (1 - self.lr) * self.q[s, a] + self.lr * r


class with_one_weighted_draw(with_a_mask):
    def act(self, state):
        best = np.isclose(self.q[state], max(self.q[state]))
        return random.choices(range(len(best)), self.epsilon / len(best) + (1 - self.epsilon) * best / best.sum())[0]
