import numpy as np


def value_iteration(
    transitions: list[list[list[float]]], rewards: list[list[float]], gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    P, R = np.array(transitions), np.array(rewards)
    V = np.zeros(len(R))
    while True:
        Q = R + gamma * (P @ V)
        previous, V = V, Q.max(axis=1)
        if np.abs(V - previous).max() < 1e-8:
            return V, Q.argmax(axis=1)
