def gae(errors):
    return max(errors)
