"""Small environments with Gymnasium's interface. States and actions are integers, counted from 0."""

import random
from types import SimpleNamespace


class TabularEnv:
    """`table[state][action]` lists what may follow, each as (probability, next state, reward, terminated)."""

    def __init__(self, table, time_limit=100, starts=(0,)):
        furthest = max(outcome[1] for row in table for outcomes in row for outcome in outcomes)
        self.observation_space = SimpleNamespace(n=max(len(table), furthest + 1))
        self.action_space = SimpleNamespace(n=len(table[0]))
        self.history = []  # For each episode, the (state, action, reward) of each step.
        self._table, self._time_limit, self._starts = table, time_limit, starts
        self._random = random.Random()
        self._state = None

    def reset(self, *, seed=None, options=None):
        """Returns (state, info)."""
        if seed is not None:
            self._random.seed(seed)
        self._state, self._steps = self._random.choice(self._starts), []
        return self._state, {}

    def step(self, action):
        """Returns (next state, reward, terminated, truncated, info)."""
        if self._state is None:
            raise RuntimeError("No episode is running. Call reset() first, and again after each episode ends.")
        if not 0 <= action < self.action_space.n:
            raise ValueError(f"{action} is not an action.")
        outcomes = self._table[self._state][action]
        if len(outcomes) > 1:
            outcomes = self._random.choices(outcomes, [outcome[0] for outcome in outcomes])
        _, next_state, reward, terminated = outcomes[0]
        if not self._steps:
            self.history.append(self._steps)
        self._steps.append((self._state, int(action), reward))
        truncated = len(self._steps) >= self._time_limit
        self._state = None if terminated or truncated else next_state
        return next_state, reward, terminated, truncated, {}

    def learning_curve(self):
        """The mean total reward of each ten episodes."""
        totals = [sum(reward for _, _, reward in steps) for steps in self.history]
        tens = [totals[start : start + 10] for start in range(0, len(totals), 10)]
        return [sum(ten) / len(ten) for ten in tens]


class Chain(TabularEnv):
    """Every action leads from state t to state t + 1 and pays `rewards[t]`, until the rewards run out."""

    def __init__(self, rewards, n_actions, time_limit=100):
        table = [[[(1, t + 1, reward, t + 1 == len(rewards))]] * n_actions for t, reward in enumerate(rewards)]
        super().__init__(table, time_limit)


class GridWorld(TabularEnv):
    """`rows` is a map such as ["S.H", "..G"], whose cells are numbered row by row.

    An episode starts on an S. The goal G pays 1 and a hole H pays -1, and both are terminal. Other steps pay 0.
    The actions are left, down, right and up. A move off the map stays put.
    """

    def __init__(self, rows, time_limit=100):
        cells, height, width = "".join(rows), len(rows), len(rows[0])

        def outcome(state, down, right):
            row = min(max(state // width + down, 0), height - 1)
            column = min(max(state % width + right, 0), width - 1)
            cell = rows[row][column]
            return 1, row * width + column, {"G": 1.0, "H": -1.0}.get(cell, 0.0), cell in "GH"

        moves = (0, -1), (1, 0), (0, 1), (-1, 0)
        table = [[[outcome(state, *move)] for move in moves] for state in range(len(cells))]
        super().__init__(table, time_limit, [state for state, cell in enumerate(cells) if cell == "S"])
