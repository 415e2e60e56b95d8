import numpy as np


class ReplayBuffer:
    def __init__(self, capacity: int, obs_dim: int) -> None:
        self.capacity = capacity
        self.added = 0
        self.columns: tuple[np.ndarray, ...] = (
            np.zeros((capacity, obs_dim)),
            np.zeros(capacity, dtype=int),
            np.zeros(capacity),
            np.zeros((capacity, obs_dim)),
            np.zeros(capacity, dtype=bool),
        )

    def add(self, obs: np.ndarray, action: int, reward: float, next_obs: np.ndarray, terminated: bool) -> None:
        slot = self.added % self.capacity
        for column, value in zip(self.columns, (obs, action, reward, next_obs, terminated), strict=True):
            column[slot] = value
        self.added += 1

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def sample(self, batch_size: int) -> tuple[np.ndarray, ...]:
        slots = np.random.randint(len(self), size=batch_size)
        return tuple(column[slots] for column in self.columns)
