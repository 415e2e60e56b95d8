title: Standardised returns
topic: Variance
difficulty: easy
prerequisites: [discounted_returns]
function: standardize_returns

statement: |
  `returns` holds a batch of returns $G_0, \dots, G_{N-1}$, with mean $\mu$. Their **population** standard
  deviation divides by $N$:

  $$\sigma = \sqrt{\frac{1}{N} \sum_{i} (G_i - \mu)^2}.$$

  Centre and scale each one, with `eps` as $\epsilon$:

  $$z_i = \frac{G_i - \mu}{\sigma + \epsilon}.$$

  Return $z_0, \dots, z_{N-1}$ as a list, a tuple or an array, not rounded. The formula holds however large
  $\epsilon$ is.

theory: |
  Taking away the mean acts as a baseline: returns above the batch's average push their actions up, and the rest
  push theirs down. Dividing by $\sigma$ makes the size of a step independent of the rewards' units. Both come from
  the batch itself, so the gradient is a little biased. $\epsilon$ keeps a batch of equal returns from dividing by 0.

  Libraries differ. NumPy's `std` divides by $N$, as here. PyTorch's divides by $N - 1$, so the same line of
  code gives other numbers, and NaN for a single return.

  With returns `[1, 7]` and $\epsilon = 1$, the mean is 4:

  ```
  >>> (((1 - 4) ** 2 + (7 - 4) ** 2) / 2) ** 0.5  # dividing by N
  3.0
  >>> (((1 - 4) ** 2 + (7 - 4) ** 2) / 1) ** 0.5  # by N - 1, as PyTorch would
  4.243
  >>> [(1 - 4) / (3 + 1), (7 - 4) / (3 + 1)]
  [-0.75, 0.75]
  >>> standardize_returns([1, 7], 1)
  [-0.75, 0.75]
  ```

constraints:
  - "`returns` is a list of $N$ numbers, with $1 \\le N \\le 400$. They may be integers."
  - Where the returns are all equal, they are multiples of 0.5 or there is only one. So rounding noise is never divided by $\epsilon$.
  - $\epsilon > 0$. It may be tiny, or as large as $\sigma$ and more.

hints:
  - Two numbers describe the whole batch. Find both before you change any entry.
  - Check whether your standard deviation divides by $N$ or by $N - 1$.
  - Take the square root first, then add $\epsilon$, then divide.

starter: |
  import numpy as np


  def standardize_returns(returns: list, eps: float) -> np.ndarray:
      """Return (G - mean) / (std + eps), with the population standard deviation."""
      ...

cases:
  - name: a tiny eps
    args: {returns: [2, 6], eps: 1e-8}
    expected: [-1, 1]
  - name: a large eps
    args: {returns: [1, 7], eps: 1}
    expected: [-0.75, 0.75]
  - name: one return stands out
    args: {returns: [0, 0, 5, 0, 0], eps: 0.5}
    expected: [-0.4, -0.4, 1.6, -0.4, -0.4]
  - name: one return
    args: {returns: [3], eps: 1e-8}
    expected: [0]
  - name: all equal
    args: {returns: [2.5, 2.5, 2.5, 2.5], eps: 1e-8}
    expected: [0, 0, 0, 0]
  # Short batches are whole numbers: dividing by the spread of two near neighbours would magnify rounding.
  - name: small batch
    generate:
      count: 5
      sizes: {N: [1, 5]}
      args:
        returns: {shape: [N], integers: [-5, 5]}
        eps: {choice: [0.01, 0.5, 1, 2]}
  - name: random batch
    generate:
      count: 4
      sizes: {N: [6, 12]}
      args: &batch
        returns: {shape: [N], range: [-4, 6]}
        eps: {choice: [1e-8, 1e-5, 0.1, 1]}
  - name: a spread as small as eps
    hidden: true
    args: {returns: [0.0001, -0.0003, 0.0005], eps: 0.0002}
  - name: all zero
    hidden: true
    args: {returns: [0, 0, 0], eps: 1e-5}
  - name: large and negative
    hidden: true
    args: {returns: [-200, -950, -120, -430], eps: 1e-8}
  - hidden: true
    generate:
      count: 3
      sizes: {N: [30, 400]}
      args: *batch

mistakes:
  - id: sample_std
    message: Your standard deviation divides by N − 1, as PyTorch's does. This problem uses the population form, which divides by N.
    edit:
      - {"G.std()": "G.std(ddof=1)"}
      - {"G.std()": "(G.std(ddof=1) if len(G) > 1 else 0)"}
  - id: eps_under_root
    message: You add ε to the variance, under the square root, as batch normalisation does. Here it is added to the standard deviation.
    edit: {"(G.std() + eps)": "np.sqrt(G.var() + eps)"}
  - id: eps_after_division
    message: You add ε to the result, after dividing. It belongs in the denominator, where it keeps that from being 0.
    edit: {"(G.std() + eps)": "G.std() + eps"}
  - id: eps_as_floor
    message: You use ε only when the spread is small. Here it is always added to the standard deviation.
    edit: {"(G.std() + eps)": "max(G.std(), eps)"}
  - id: ignores_eps
    message: The ε that you are given plays no part in your result. It is added to the standard deviation, whatever its size.
    edit:
      - {"(G.std() + eps)": "G.std()"}
      - {"+ eps": "+ 1e-8"}
  - id: divides_by_variance
    message: You divide by the variance. The standard deviation is its square root, and has the same units as the returns.
    edit: {"G.std()": "G.var()"}
  - id: sum_of_squares
    message: Your spread is the root of the summed squares, so it grows with the batch. Average the squares before taking the root.
    edit: {"G.std()": "np.linalg.norm(G - G.mean())"}
  - id: not_centred
    message: You scale the returns but leave their mean in. Standardised returns average to 0.
    edit: {"(G - G.mean())": "G"}
  - id: not_scaled
    message: You take away the mean and stop there. The centred returns are then divided by their spread.
    edit: {" / (G.std() + eps)": ""}
  - id: scales_mean_only
    message: Only your mean is divided, because division comes before subtraction. The whole difference should be scaled.
    edit: {"(G - G.mean())": "G - G.mean()"}
