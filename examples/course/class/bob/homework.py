import numpy as np


def discounted_returns(rewards, gamma):
    returns = np.zeros(len(rewards) + 1)
    for t in reversed(range(len(rewards))):
        returns[t] = rewards[t] + gamma * returns[t + 1]
    return returns[:-1]


def td_residuals(rewards, values, gamma):
    values = np.array(values)
    return rewards + values[1:] - values[:-1]
