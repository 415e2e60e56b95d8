def scale(xs, factor:
