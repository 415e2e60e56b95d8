class Tally(:
