import numpy as np


class RunningNormalizer:
    def __init__(self, dim: int, eps: float) -> None:
        self.eps = eps
        self.count = 0
        self.mean = np.zeros(dim)
        self.var = np.ones(dim)

    def update(self, batch: np.ndarray) -> None:
        n = len(batch)
        total = self.count + n
        delta = batch.mean(axis=0) - self.mean
        self.mean = self.mean + delta * n / total
        squares = self.count * self.var + n * batch.var(axis=0) + delta**2 * self.count * n / total
        self.var = squares / total
        self.count = total

    def normalize(self, x: np.ndarray) -> np.ndarray:
        scaled: np.ndarray = (x - self.mean) / np.sqrt(self.var + self.eps)
        return scaled
