def scale(xs, factor):
    return [round(x * factor + 1, 2) for x in sorted(xs)]
