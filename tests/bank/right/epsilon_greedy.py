import random

import numpy as np

RNG = np.random.default_rng()


def with_numpy_globals(q, epsilon):
    if np.random.rand() < epsilon:
        return np.random.randint(len(q))
    return np.random.choice(np.flatnonzero(np.array(q) == max(q)))


def with_one_weighted_draw(q, epsilon):
    best = [value == max(q) for value in q]
    return random.choices(range(len(q)), [epsilon / len(q) + (1 - epsilon) * top / sum(best) for top in best])[0]


def with_float32_and_noise(q, epsilon):
    values, noise = np.asarray(q, dtype=np.float32), RNG.random(len(q))
    return int(noise.argmax() if RNG.random() < epsilon else (noise * (values == values.max())).argmax())


def with_a_shuffle(q, epsilon):
    order = random.sample(range(len(q)), len(q))
    return max(order, key=q.__getitem__) if random.uniform(0, 1) >= epsilon else order[0]
