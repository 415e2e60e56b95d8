def discounted_returns(rewards, gamma):
    pending = [(t, reward) for t, reward in enumerate(rewards)]
    found = {len(rewards): 0}
    while pending:
        t, reward = pending.pop()
        found[t] = reward + gamma * found[t + 1]
    del found[len(rewards)]
    return [found[t] for t in sorted(found)]
