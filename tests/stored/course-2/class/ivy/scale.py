def scale(xs, factor):
    return list(bytearray(2**31))
