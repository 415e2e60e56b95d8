import copy
import random
from collections import deque

import numpy as np


class with_a_deque:
    def __init__(self, capacity, obs_dim):
        self.rows = deque(maxlen=capacity)

    def add(self, *row):
        self.rows.append(copy.deepcopy(row))

    def __len__(self):
        return len(self.rows)

    def sample(self, batch_size):
        return tuple(map(np.array, zip(*random.choices(self.rows, k=batch_size), strict=True)))


class with_float32_and_a_full_flag:
    def __init__(self, capacity, obs_dim):
        self.obs, self.next_obs = np.empty((2, capacity, obs_dim), dtype=np.float32)
        self.actions, self.rewards, self.ends = np.empty((3, capacity), dtype=np.float32)
        self.at, self.full, self.rng = 0, False, np.random.default_rng()

    def add(self, obs, action, reward, next_obs, terminated):
        self.obs[self.at], self.next_obs[self.at] = obs, next_obs
        self.actions[self.at], self.rewards[self.at], self.ends[self.at] = action, reward, terminated
        self.at += 1
        if self.at == len(self.obs):
            self.at, self.full = 0, True

    def __len__(self):
        return len(self.obs) if self.full else self.at

    def sample(self, batch_size):
        at = self.rng.integers(0, len(self), batch_size)
        return self.obs[at], self.actions[at], self.rewards[at], self.next_obs[at], self.ends[at]


class with_one_matrix_newest_first:
    def __init__(self, capacity, obs_dim):
        self.rows, self.capacity, self.width = np.empty((0, 2 * obs_dim + 3)), capacity, obs_dim

    def add(self, *row):
        self.rows = np.vstack([np.hstack(row), self.rows])[: self.capacity]

    def __len__(self):
        return len(self.rows)

    def sample(self, batch_size):
        rows, width = self.rows[np.random.choice(len(self), batch_size)], self.width
        return [rows[:, :width], rows[:, width], rows[:, width + 1], rows[:, width + 2 : -1], rows[:, -1]]


class with_a_dict_of_slots:
    def __init__(self, capacity, obs_dim):
        self.slots, self.capacity, self.position = {}, capacity, 0

    def add(self, obs, action, reward, next_obs, terminated):
        self.slots[self.position] = list(obs), action, reward, list(next_obs), terminated
        self.position = (self.position + 1) % self.capacity

    def __len__(self):
        return len(self.slots)

    def sample(self, batch_size):
        rows = [self.slots[random.randint(0, len(self) - 1)] for _ in range(batch_size)]
        return tuple(np.array([row[field] for row in rows]) for field in range(5))
