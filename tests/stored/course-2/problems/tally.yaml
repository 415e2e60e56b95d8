title: Tally
difficulty: hard
prerequisites: [scale]
defines: [Tally, roll]
statement: "`add` takes a value, `pair` gives the count and the sum, and `roll` gives a random number below 1."
fix: false
starter: |
  class Tally: ...
  def roll(): ...
reference: |
  import random
  class Tally:
      count = total = 0
      def add(self, value):
          self.count += 1
          self.total += value
      def pair(self):
          return self.count, self.total
  def roll():
      return random.random()
script: |
  tally = Tally()
  for value in values:
      tally.add(value)
      print(tally.pair())
cases:
  - args: {values: [2, 5]}
  - name: a roll
    script: roll()
    check: |
      def check(args, got, expected):
          assert 0 <= got < 1, "It is not below 1."
  - hidden: true
    generate:
      count: 1
      args:
        a: {shape: [2], range: [0, 1]}
        b: {shape: [2], probabilities: true}
        c: {index_into: a}
        d: {chance: 0.5}
      code: |
        def generate(rng, drawn):
            return {"values": [*drawn["a"], *drawn["b"], drawn["c"], int(drawn["d"])]}
