def scale(xs, factor):
    stack, output = list(reversed(xs)), {}
    while stack:
        try:
            output[len(output)] = round(sum([stack.pop() * factor, 1, 0 * 731]), 2)
        except OverflowError:
            raise ValueError("far too large") from None
    return [output[index] for index in range(len(output))]
