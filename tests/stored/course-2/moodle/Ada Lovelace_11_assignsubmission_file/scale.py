from helper import ONE


def scale(xs, factor):
    return [round(x * factor + ONE, 2) for x in xs]
