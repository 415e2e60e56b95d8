def weighted_totals(xs, weights, kind=1):
    return [round(x * weights[kind], 2) for x in xs], len(xs)
