title: A running normaliser
topic: Agents
difficulty: medium
prerequisites: [standardize_returns, total_variance]
defines: [RunningNormalizer]

statement: |
  `RunningNormalizer(dim, eps)` follows the mean and variance of observations that arrive in batches, without keeping them.

  - `mean` and `var` are attributes of shape `(dim,)`: for each column, the mean and the population variance (divided
    by the count) of all the rows so far. Before any update they are zeros and ones, which then carry no weight.
  - `update(batch)` takes in an array of shape `(N, dim)`. Batches differ in size.
  - `normalize(x)` returns $(x - \mathrm{mean}) / \sqrt{\mathrm{var} + \epsilon}$, for one row or a batch. It changes
    neither the statistics nor `x`.

  A column's mean may be a billion times its standard deviation, and `var` must be right then too. Work in float64.

theory: |
  Networks learn badly from inputs on very different scales, so PPO's implementations normalise observations by running
  statistics. Gymnasium's and Stable-Baselines3's start the count at 0.0001, which gives the initial values a little
  weight. Here they have none.

  To merge $m$ old rows with $n$ new ones whose mean is higher by $\delta$, use the law of total variance: the variance
  within the two groups, plus the variance between their means.

  $$\sigma^2 = \frac{m \sigma_1^2 + n \sigma_2^2}{m + n} + \frac{m n \delta^2}{(m + n)^2}$$

  The mean of the squares less the square of the mean is the same on paper. But near $10^9$ both are near $10^{18}$,
  where neighbouring floats are 128 apart, and a small variance is lost between them.

  Take the batch `[1, 3]`, and then `[8]`.

  ```
  >>> 2 + (8 - 2) * 1 / 3  # the mean
  4.0
  >>> (2 * 1 + 1 * 0) / 3 + 2 * 1 * (8 - 2) ** 2 / 3**2  # the variance
  8.667
  >>> normalizer = RunningNormalizer(1, 1e-8)
  >>> normalizer.update(np.array([[1.0], [3.0]]))
  >>> normalizer.update(np.array([[8.0]]))
  >>> normalizer.var
  [8.667]
  ```

constraints:
  - "`batch` and `x` are arrays of float64. A batch has at least one row, and `dim` is at least 1."
  - $\epsilon > 0$

hints:
  - Keep a count beside the mean and the variance. A batch has the same three, so an update merges two such summaries.
  - The new mean is the two means, weighted by their counts. The weighted variances are not enough, since the means differ.
  - Take the difference $\delta$ of the two means before you change anything. It adds $\delta^2 m n / (m + n)$ to the sum of squared deviations.

starter: |
  import numpy as np


  class RunningNormalizer:
      def __init__(self, dim: int, eps: float):
          self.mean = np.zeros(dim)
          self.var = np.ones(dim)

      def update(self, batch: np.ndarray) -> None:
          """Take the rows of batch into mean and var."""
          ...

      def normalize(self, x: np.ndarray) -> np.ndarray:
          """Return (x - mean) / sqrt(var + eps)."""
          ...

script: |
  normalizer = RunningNormalizer(len(x), eps)
  for batch in batches:
      normalizer.update(np.array(batch, dtype=float))
      print(normalizer.mean, normalizer.var)
  normalizer.normalize(np.array(x, dtype=float))

cases:
  - name: one batch
    args: {batches: [[[1, 10], [3, 10]]], x: [4, 13], eps: 3}
    expected: [[2, 10], [1, 0], [1, 1.732051]]
  - name: unequal batches
    args: {batches: [[[1], [3]], [[8]]], x: [4], eps: 1e-8}
    expected: [[2], [1], [4], [8.666667], [0]]
  - name: one row at a time
    args: {batches: [[[2]], [[4]], [[9]]], x: [8], eps: 0.5}
  - name: before any update
    args: {batches: [], x: [2, -4], eps: 3}
    expected: [1, -2]
  # Powers of two, so that every way of subtracting the squares gives the same 0.
  - name: a large mean with a small variance
    script: |
      normalizer = RunningNormalizer(1, 1e-8)
      normalizer.update(2**30 + np.array([[0.0], [1.0]]))
      normalizer.update(2**30 + np.array([[2.0], [3.0]]))
      normalizer.var
    expected: [1.25]
  - name: normalising changes nothing
    script: |
      normalizer = RunningNormalizer(2, 5)
      normalizer.update(np.array([[0.0, 1.0], [4.0, 5.0]]))
      x = np.array([[5.0, 0.0], [8.0, 9.0], [2.0, 6.0]])
      normalizer.normalize(x)
      print(x, normalizer.mean)
  - name: the rows are not kept
    script: |
      import tracemalloc
      normalizer = RunningNormalizer(200, 1e-8)
      normalizer.update(np.ones((10, 200)))
      tracemalloc.start()
      for _ in range(25):
          normalizer.update(np.ones((10, 200)))
      holds_most_of_the_rows = tracemalloc.get_traced_memory()[0] > 300_000  # bytes
      tracemalloc.stop()
      holds_most_of_the_rows
    expected: false
  - name: random batches
    generate:
      count: 6
      sizes: {K: [1, 4], D: [1, 3]}
      args: &stream
        batches: {shape: [K, 3, D], range: [-5, 5]}
        x: {shape: [D], range: [-5, 5]}
        eps: {choice: [0.01, 0.5, 1]}
      code: &uneven |
        def generate(rng, drawn):
            return {"batches": [batch[: rng.randint(1, len(batch))] for batch in drawn["batches"]]}
  - name: two normalisers share nothing
    hidden: true
    script: |
      first, second = RunningNormalizer(1, 0.5), RunningNormalizer(1, 2)
      batch = np.array([[1.0], [5.0]])
      first.update(batch)
      second.update(np.array([[-3.0]]))
      print(batch, first.normalize(batch), second.normalize(batch))
  - name: columns on very different scales
    hidden: true
    script: |
      normalizer = RunningNormalizer(2, 1e-8)
      for n in (7, 1, 30, 4):
          wave = np.sin(np.arange(n) + n)
          normalizer.update(np.column_stack([wave - 1e8, wave * 50]))
      print(normalizer.var[0], normalizer.var[1], normalizer.normalize(np.array([1 - 1e8, 20])))
  - hidden: true
    generate:
      count: 2
      sizes: {K: [10, 20], D: [2, 5]}
      args: {<<: *stream, batches: {shape: [K, 12, D], range: [-2, 9]}}
      code: *uneven

mistakes:
  - id: no_between_term
    message: You average the variances and leave out the spread between the means. Two constant batches at different levels still vary.
    edit: {" + delta**2 * self.count * n / total": ""}
  - id: delta_from_new_mean
    message: Your variance uses the batch's distance from the updated mean. Take the difference of the means before you move the old one.
    edit: {"delta**2": "(batch.mean(axis=0) - self.mean) ** 2"}
  - id: batches_weigh_alike
    message: You count each batch as one, whatever its size. A batch weighs as much as it has rows.
    edit: {"n = len(batch)": "n = 1"}
  - id: mean_step_unweighted
    message: You move the mean as if the batch were a single row. Its step is the batch's share of all the rows.
    edit: {"delta * n / total": "delta / total"}
  - id: forgets_old_variance
    message: Your sum of squares is replaced at each update, so the variance fades as batches arrive. Add to what was there.
    edit: {"self.count * self.var + ": ""}
  - id: count_not_kept
    message: Your statistics are those of the last batch alone. The rows before it must keep their weight, so keep their count.
    edit: {"self.count = total": "pass"}
  - id: initial_values_count
    message: The initial zeros and ones keep some weight, as in libraries that start the count above 0. Here the count starts at 0.
    edit:
      - {"self.count = 0": "self.count = 1e-4"}
      - {"self.count = 0": "self.count = 1"}
  - id: sample_variance
    message: You divide by one less than the count, as torch's var does. This is the population variance, which is 0 for a single row.
    edit:
      - {"batch.var(axis=0)": "batch.var(axis=0, ddof=1)"}
      - {"self.count * self.var": "max(self.count - 1, 0) * self.var", "squares / total": "squares / max(total - 1, 1)"}
  - id: pools_columns
    message: You take a batch's statistics over all its entries. Each column has its own.
    edit: {"batch.mean(axis=0)": "batch.mean()", "batch.var(axis=0)": "batch.var()"}
  - id: subtracts_squares
    message: You subtract the square of the mean from the mean of the squares. When the mean is large, rounding swallows the difference. Work with deviations from the mean.
    edit:
      "self.count = 0": "self.count = self.sum_of_squares = 0"
      "self.var = squares / total": "self.sum_of_squares += (batch**2).sum(axis=0); self.var = self.sum_of_squares / total - self.mean**2"
  - id: keeps_rows
    message: You keep every row, so memory grows for as long as training runs. A count, a mean and a variance are all that an update needs.
    edit: {"self.count = 0": "self.count, self.rows = 0, []", "n = len(batch)": "n = len(batch); self.rows.append(batch)"}
  - id: eps_outside_root
    message: You add ε to the standard deviation. Here it is added to the variance, under the root.
    edit: {"np.sqrt(self.var + self.eps)": "(np.sqrt(self.var) + self.eps)"}
  - id: divides_by_variance
    message: You divide by the variance. It takes its square root to give a spread of 1.
    edit: {"np.sqrt(": "("}
