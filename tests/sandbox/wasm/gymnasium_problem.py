"""A problem whose expected values are Gymnasium's trajectories, for the wasm sandbox and the site."""

ROLLOUT_SOLUTION = """
import gymnasium as gym

def rollout(name, seed):
    environment = gym.make(name)
    environment.action_space.seed(0)
    steps = [environment.reset(seed=seed)[0]]
    for _ in range(60):
        observation, reward, terminated, truncated, _ = environment.step(environment.action_space.sample())
        steps.append((observation, reward, terminated, truncated))
        if terminated or truncated:
            steps.append(environment.reset()[0])
    return steps, gym.make_vec(name, 2, vectorization_mode="async").reset(seed=0)[0]
"""
ROLLOUT_PROBLEM = {
    "function": "rollout",
    "imports": ["numpy", "gymnasium"],
    "starter": "def rollout(name, seed): ...",
    "reference": ROLLOUT_SOLUTION,
    "cases": [
        {"args": {"name": name, "seed": seed}} for name in ("CartPole-v1", "FrozenLake-v1") for seed in (3, None)
    ],
}
