from collections.abc import Callable
from typing import Any

FIELDS = ("obs", "actions", "rewards", "next_obs", "terminated", "truncated")


def collect_rollout(env: Any, policy: Callable[[int], int], steps: int) -> dict[str, list[Any]]:
    rows = []
    obs, _ = env.reset()
    for _ in range(steps):
        action = policy(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        rows.append((obs, action, reward, next_obs, terminated, truncated))
        obs = env.reset()[0] if terminated or truncated else next_obs
    return {field: [row[at] for row in rows] for at, field in enumerate(FIELDS)}
