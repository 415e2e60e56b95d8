title: Mask
function: mask
statement: Return `x` with -1e9 at its end.
starter: |
  def mask(x: tuple): ...
reference: |
  def mask(x):
      return [*x, -1e9]
cases:
  - args: {x: [1.5, 3.5]}
