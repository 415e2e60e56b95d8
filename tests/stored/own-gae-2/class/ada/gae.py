def gae(errors):
    return max(map(abs, errors))
