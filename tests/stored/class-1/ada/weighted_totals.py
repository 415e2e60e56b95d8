from itertools import accumulate


def weighted_totals(xs, weights, kind=1):
    return [round(total * weights[kind], 2) for total in accumulate(xs)], len(xs)
