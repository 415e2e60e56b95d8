import random


def epsilon_greedy(q: list[float], epsilon: float) -> int:
    if random.random() < epsilon:
        return random.randrange(len(q))
    best = max(q)
    greedy = [action for action, value in enumerate(q) if value == best]
    return random.choice(greedy)
