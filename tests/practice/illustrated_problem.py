"""A problem whose Markdown has a table, an image and matrices, with formulas in its title and in a message."""

from tests.support import write_file

PROBLEM = r"""
title: Rotate by $\frac{\pi}{2}$
function: rotate
returns: tuple
statement: |
  Turn the point a quarter of the way round:
  $$
  \begin{bmatrix} x' \\ y' \end{bmatrix}
  =
  \begin{bmatrix} 0 & -1 \\ 1 & 0 \end{bmatrix} p
  $$

  ![A quarter turn](figures/quarter%20turn.svg)

  | point | image | length $|p|$ |
  |---|---|--:|
  | $(1, 0)$ | `(0, 1)` | 1 |
  | $(3, 4)$ | `(-4, 3)` | 5 |

  Its length stays $$ x^2
  + y^2
  - 0 $$ as it was.

  $$ e^{i\theta} = 1 + i\theta - \frac{\theta^2}{2} - \frac{i\theta^3}{6} + \frac{\theta^4}{24}
  + \frac{i\theta^5}{120} - \frac{\theta^6}{720} - \frac{i\theta^7}{5040} + \dots $$
starter: |
  def rotate(x, y):
      ...
reference: |
  def rotate(x, y):
      return -y, x
cases:
  - {name: first, args: {x: 1, y: 2}}
  - {name: second, args: {x: -3, y: 5}}
mistakes:
  - id: clockwise
    message: You turn by $-\frac{\pi}{2}$.
    edit: {"-y, x": "y, -x"}
"""
FIGURE = """\
<svg xmlns="http://www.w3.org/2000/svg" width="120" height="90" fill="none" stroke="black">
<path d="M20 10V70H100M80 70A60 60 0 0 0 20 20"/></svg>
"""


def write_illustrated_problem(bank):
    write_file(bank / "figures" / "quarter turn.svg", FIGURE)
    return write_file(bank / "rotate.yaml", PROBLEM)
