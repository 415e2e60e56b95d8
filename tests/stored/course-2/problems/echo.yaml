title: Echo
function: echo
statement: Return the arguments, the names of their types, and one value of each other kind.
starter: |
  from collections import deque
  import numpy as np
  def echo(a: set, b: frozenset, c: deque, d: tuple[np.ndarray, int], e: dict[str, tuple], f: list[tuple]): ...
reference: |
  def echo(a, b, c, d, e, f):
      names = [type(value).__name__ for value in (a, b, c, d, d[0], e["k"], f[0])]
      return names, a, d, e, f, None, True, 1 + 2j, 2**70, list(range(101))
cases:
  - args: {a: [1], b: [2], c: [3], d: [[4.5], 5], e: {k: [6]}, f: [[7, x]]}
  - name: sometimes None
    script: |
      for name in "ab":
          {"a": echo.__name__}.get(name)
