def essay():
    return 1
