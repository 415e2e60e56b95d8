def td_residuals(rewards, values, gamma):
    return [rewards[t] + values[t + 1] - values[t] for t in range(len(rewards))]
