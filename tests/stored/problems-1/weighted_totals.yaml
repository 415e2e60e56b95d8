version: 1
title: Weighted totals
topic: Stored
difficulty: easy
function: weighted_totals
statement: Return the running totals of `xs` times `weights[kind]`, and their count.
hints: [Keep a running total.]
starter: |
  def weighted_totals(xs: list, weights: dict, kind: int = 1) -> tuple:
      ...
reference: |
  def weighted_totals(xs, weights, kind=1):
      totals, total = [], 0
      for x in xs:
          total += x * weights[kind]
          totals.append(round(total, 2))
      return totals, len(xs)
returns: tuple
round: 2
one_pass: T
cases:
  - name: two values
    args: {xs: [1, 2.5], weights: {1: 0.333, 2: inf}}
    expected: [[0.33, 1.17], 2]
  - name: drawn
    weight: 2
    generate:
      count: 2
      sizes: {T: [1, 4]}
      args:
        xs: {shape: [T], range: [-5, 5]}
      code: |
        def generate(rng, drawn):
            return {"weights": {1: 0.5, 2: 2}, "kind": rng.choice([1, 2])}
  - hidden: true
    args: {xs: [-1], weights: {1: 1, 2: 3}, kind: 2}
mistakes:
  - id: no_total
    message: You do not add up.
    edit: {"total +=": "total ="}
  - id: wrong_key
    message: You look the weight up by text.
    edit: {"[kind]": "[str(kind)]"}
