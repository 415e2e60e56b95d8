"""A class with a mistake that the problem does not list. `grader check examples/my_normalizer.py` finds its line."""

import numpy as np


class RunningNormalizer:
    def __init__(self, dim, eps):
        self.eps, self.count = eps, 0
        self.mean, self.var = np.zeros(dim), np.ones(dim)

    def update(self, batch):
        for row in batch:
            self.count += 1
            delta = row - self.mean
            self.mean = self.mean + delta / self.count
            self.var = self.var + (delta * (row - self.mean) - self.var) / self.count

    def normalize(self, x):
        return x - self.mean / np.sqrt(self.var + self.eps)
