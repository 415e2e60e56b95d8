import numpy as np


def with_loops_in_place(transitions, rewards, gamma):
    V, policy, change = [0.0] * len(rewards), [0] * len(rewards), 1
    while change > 1e-6:
        change = 0
        for s, row in enumerate(transitions):
            q = [rewards[s][a] + gamma * sum(p * V[j] for j, p in enumerate(row[a])) for a in range(len(row))]
            change = max(change, abs(max(q) - V[s]))
            V[s], policy[s] = max((value, a) for a, value in enumerate(q))  # The last of the best.
    return V, policy


def with_policy_iteration(transitions, rewards, gamma):
    P, R, states = np.array(transitions), np.array(rewards), np.arange(len(rewards))
    policy = np.zeros(len(R), dtype=int)
    for _ in range(50):
        V = np.linalg.solve(np.eye(len(R)) - gamma * P[states, policy], R[states, policy])
        policy = (R + gamma * P @ V).argmax(axis=1)
    return [V, policy]


def with_float32(transitions, rewards, gamma):
    P, R = np.float32(transitions), np.float32(rewards)
    Q = R
    for _ in range(2000):
        Q = R + np.float32(gamma) * np.einsum("saj,j->sa", P, Q.max(axis=1))
    return Q.max(axis=1), Q.argmax(axis=1)


def with_the_error_bound_and_random_ties(transitions, rewards, gamma):
    V, change = np.zeros(len(rewards)), np.inf
    while change > 0.0009 * (1 - gamma):
        Q = rewards + gamma * np.dot(transitions, V)
        V, change = Q.max(axis=1), max(abs(Q.max(axis=1) - V))
    return tuple(V), tuple(np.random.choice(np.flatnonzero(row == row.max())) for row in Q)
