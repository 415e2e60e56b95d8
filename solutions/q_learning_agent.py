import random

import numpy as np


class QLearningAgent:
    def __init__(self, n_states: int, n_actions: int, lr: float, gamma: float, epsilon: float) -> None:
        self.q = np.zeros((n_states, n_actions))
        self.lr, self.gamma, self.epsilon = lr, gamma, epsilon

    def act(self, state: int) -> int:
        values = self.q[state].tolist()
        if random.random() < self.epsilon:
            return random.randrange(len(values))
        greedy = [action for action, value in enumerate(values) if value == max(values)]
        return random.choice(greedy)

    def update(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool, truncated: bool
    ) -> None:
        future = 0.0 if terminated else max(self.q[next_state])
        target = reward + self.gamma * future
        self.q[state, action] += self.lr * (target - self.q[state, action])
