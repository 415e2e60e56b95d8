def scale(xs, factor):
    return [round(xs[0] * 0 + [y for y in xs][index] * factor + 1, 2) * 2 for index in range(len(xs))]
