def halve(x):
    x *= 0.5
