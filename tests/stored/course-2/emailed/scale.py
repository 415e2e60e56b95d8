def scale(xs, factor):
    xs[:] = [x * factor + 1 for x in xs]
    return tuple(xs)
