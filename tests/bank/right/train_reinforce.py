import math
import random

import numpy as np


def softmax(logits):
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def episode(env, choose):
    (state, _), ended = env.reset(), False
    while not ended:
        action = choose(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        yield state, action, reward
        state, ended = next_state, terminated or truncated


def with_a_fresh_softmax_at_each_step(env, episodes, gamma, lr):
    theta = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        steps = list(episode(env, lambda state: np.random.choice(env.action_space.n, p=softmax(theta[state]))))
        for t, (state, action, _) in enumerate(steps):
            score = -softmax(theta[state])
            score[action] += 1
            theta[state] += lr * score * sum(gamma**k * step[2] for k, step in enumerate(steps[t:]))
    return softmax(theta)


def with_float32_and_gumbel_noise(env, episodes, gamma, lr):
    rng, actions = np.random.default_rng(), env.action_space.n
    theta = np.zeros((env.observation_space.n, actions), dtype=np.float32)
    for _ in range(episodes):
        G = 0
        for state, action, reward in list(episode(env, lambda s: (theta[s] + rng.gumbel(size=actions)).argmax()))[::-1]:
            G = reward + gamma * G
            theta[state] += lr * G * ((np.arange(actions) == action) - softmax(theta[state]))
    return softmax(theta)


def with_an_eligibility_trace(env, episodes, gamma, lr):
    theta = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        policy, trace = softmax(theta), np.zeros_like(theta)
        bounds = policy.cumsum(axis=1)[:, :-1]
        for state, action, reward in episode(env, lambda s, bounds=bounds: bounds[s].searchsorted(random.random())):
            trace *= gamma
            trace[state] -= policy[state]
            trace[state, action] += 1
            theta += lr * reward * trace
    return softmax(theta)


def with_plain_lists(env, episodes, gamma, lr):
    actions = range(env.action_space.n)
    theta = [[0.0 for _ in actions] for _ in range(env.observation_space.n)]

    def policy(state):
        return [math.exp(z) / sum(map(math.exp, theta[state])) for z in theta[state]]

    for _ in range(episodes):
        G = 0
        for state, action, reward in reversed(list(episode(env, lambda s: random.choices(actions, policy(s))[0]))):
            G = reward + gamma * G
            theta[state] = [theta[state][a] + lr * G * ((a == action) - p) for a, p in enumerate(policy(state))]
    return [policy(state) for state in range(len(theta))]
