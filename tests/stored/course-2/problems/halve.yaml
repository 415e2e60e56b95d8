title: Halve
function: halve
statement: Halve `x` in place.
starter: |
  import numpy as np
  def halve(x: np.ndarray) -> None: ...
reference: |
  def halve(x):
      x /= 2
check: |
  def check(args, got, expected):
      assert np.allclose(got, expected), "It is not halved."
cases:
  - args: {x: [1.5, 3.5]}
