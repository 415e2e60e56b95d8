def td_residuals(rewards, values, gamma):
    return [r + gamma * after - before for r, before, after in zip(rewards, values, values[1:], strict=False)]
