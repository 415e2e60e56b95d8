def scale(xs, factor):
    return [round(x * factor + 1, 2) for x in xs]
