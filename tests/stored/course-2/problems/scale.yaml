version: 1
title: Scale
topic: Stored
difficulty: easy
function: scale
statement: Multiply each of `xs` by `factor`, and add 1.
theory: It is an affine map.
requirements: [Keep the order.]
constraints: ["`xs` is not empty."]
hints: [Multiply first.]
files: [lib/unit.txt]
forbid: [sorted]
imports: [numpy]
starter: |
  def scale(xs: list, factor: float) -> list: ...
reference: |
  def scale(xs, factor):
      return [round(x * factor + 1, 2) for x in xs]
returns: list
round: 2
one_pass: T
tolerance: {absolute: 0.001, relative: 0.0001}
limits: {cpu_seconds: 1, memory_mb: 64}
cases:
  - name: two values
    args: {xs: [1.111, 2], factor: 3}
    expected: [4.33, 7]
    weight: 2
  - name: long
    args: {xs: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17], factor: 2}
  - name: drawn
    generate:
      count: 1
      sizes: {T: [1, 3]}
      args:
        xs: {shape: [T], integers: [-5, 5]}
        factor: {choice: [2, 3]}
  - hidden: true
    args: {xs: [-1], factor: 0.5}
mistakes:
  - id: adds_factor
    message: You add the factor.
    edit: {"x * factor": "x + factor"}
  - id: subtracts_one
    message: You subtract 1.
    edit: {"+ 1": "- 1"}
  - id: unchanged
    message: You return the input.
    code: "def scale(xs, factor): return list(xs)"
  - id: drops_last
    message: You remove the last value.
    code: "def scale(xs, factor): return [round(x * factor + 1, 2) for x in xs[:-1]] + [xs.pop()]"
  - id: modified_argument
    message: Build a new list.
    code: |
      def scale(xs, factor):
          xs[:] = [round(x * factor + 1, 2) for x in xs]
          return xs
equivalent:
  - mutant: return [round(x * factor + 1, 3) for x in xs]
    reason: A sample entry.
