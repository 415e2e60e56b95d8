def discounted_returns(rewards, gamma):
    returns, total = [], 0
    for reward in reversed(rewards):
        total = reward + gamma * total
        returns.append(total)
    return returns[::-1]
