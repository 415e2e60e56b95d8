from fractions import Fraction

import numpy as np


class Normalizer:
    def __init__(self, dim, eps):
        self.mean, self.var, self.n, self.eps = np.zeros(dim), np.ones(dim), 0, eps

    def normalize(self, x):
        return (x - self.mean) * (self.var + self.eps) ** -0.5


class with_welford_row_by_row(Normalizer):
    squares = 0

    def update(self, batch):
        for row in batch:
            self.n += 1
            before = row - self.mean
            self.mean += before / self.n
            self.squares = self.squares + before * (row - self.mean)
        self.var = self.squares / self.n


class with_total_variance(Normalizer):
    def update(self, batch):
        weights = self.n, len(batch)
        means, variances = np.array([self.mean, batch.mean(0)]), np.array([self.var, batch.var(0)])
        self.mean = np.average(means, axis=0, weights=weights)
        self.var = np.average(variances + (means - self.mean) ** 2, axis=0, weights=weights)
        self.n = sum(weights)


class with_exact_sums(Normalizer):
    sums = 0

    def update(self, batch):
        exact = np.vectorize(Fraction)(batch)
        self.sums, self.n = self.sums + np.array([exact.sum(0), (exact * exact).sum(0)]), self.n + len(batch)
        mean, square = self.sums / self.n
        self.mean, self.var = mean.astype(float), (square - mean * mean).astype(float)


class with_shifted_sums_and_a_float32_result(Normalizer):
    def update(self, batch):
        if not self.n:
            self.shift, self.total, self.squares = batch[0].copy(), 0, 0
        self.n += len(batch)
        self.total += (batch - self.shift).sum(0)
        self.squares += np.square(batch - self.shift).sum(0)
        self.mean, self.var = self.shift + self.total / self.n, self.squares / self.n - (self.total / self.n) ** 2

    def normalize(self, x):
        return super().normalize(x).astype(np.float32)
