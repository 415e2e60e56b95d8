def discounted_returns(rewards, gamma):
    returns = list(rewards)
    for t in range(len(rewards) - 2, 0, -1):
        returns[t] += gamma * returns[t + 1]
    return returns
