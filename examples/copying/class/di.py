def discounted_returns(rewards, gamma):
    # Work backwards through the episode.
    stack = [(i, r) for i, r in enumerate(rewards)]
    table = {len(rewards): 0}
    while stack:
        i, r = stack.pop()
        table[i] = gamma * table[i + 1] + r
    del table[len(rewards)]
    return [table[i] for i in sorted(table)]
