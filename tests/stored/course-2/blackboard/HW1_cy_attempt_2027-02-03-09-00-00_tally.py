class Tally:
    count = total = 0

    def add(self, value):
        self.count += 1
        self.total += value

    def pair(self):
        return self.count, self.total


def roll():
    return 0.5
