from collections import defaultdict
from itertools import islice

import numpy as np

KEYS = "obs", "actions", "rewards", "next_obs", "terminated", "truncated"


def with_a_lazy_reset(env, policy, steps):
    rollout, ended = defaultdict(list), True
    for _ in range(steps):
        if ended:
            obs, _ = env.reset()
        action = policy(obs)
        next_obs, reward, *flags, _ = env.step(action)
        for key, value in zip(KEYS, [obs, action, reward, next_obs, *flags], strict=True):
            rollout[key].append(value)
        obs, ended = next_obs, any(flags)
    return rollout


def with_float32_arrays(env, policy, steps):
    table = np.zeros((6, steps), dtype=np.float32)
    obs, _ = env.reset(seed=0)
    for t in range(steps):
        action = policy(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        table[:, t] = obs, action, reward, next_obs, terminated, truncated
        obs = env.reset()[0] if terminated or truncated else next_obs
    return dict(zip(KEYS, table, strict=True))


def endless_steps(env, policy):
    while True:
        (obs, _), terminated, truncated = env.reset(), False, False
        while not (terminated or truncated):
            next_obs, reward, terminated, truncated, _ = env.step(action := policy(obs))
            yield obs, action, reward, next_obs, terminated, truncated
            obs = next_obs


def with_a_generator(env, policy, steps):
    return dict(zip(KEYS, zip(*islice(endless_steps(env, policy), steps), strict=True), strict=True))


def with_sorted_keys_and_integer_flags(env, policy, steps):
    rollout = with_a_generator(env, policy, steps)
    return {key: np.array(rollout[key], dtype=int) for key in sorted(KEYS)}
