title: Group-relative advantages
topic: Language models
difficulty: medium
prerequisites: [standardize_returns, ppo_clip_objective]
function: grpo_advantages

statement: |
  `rewards` has a row for each of $P$ prompts, holding the rewards of $K$ responses sampled for that prompt.
  Standardise each row by itself. With the row's mean $\mu$ and its **sample** standard deviation

  $$\sigma = \sqrt{\frac{1}{K - 1} \sum_{k} (r_k - \mu)^2},$$

  and $\epsilon$ for `eps`, the advantage of response $k$ is

  $$A_k = \frac{r_k - \mu}{\sigma + \epsilon}.$$

  Return a $P \times K$ array or nested lists.

theory: |
  GRPO (Shao and others, 2024) does without PPO's critic. It samples several responses to one prompt and lets
  them be each other's baseline, so a response is judged against its rivals and not by how easy the prompt was.
  If they all succeed or all fail, the prompt teaches nothing, and $\epsilon$ keeps that from being 0 over 0.

  Dividing by $\sigma$ is not neutral: it gives more weight to prompts whose rewards hardly differ, and some
  variants leave it out. Libraries differ too. PyTorch's `std` divides by $K - 1$, as here, and NumPy's by $K$,
  as in `standardize_returns`. In a small group the gap is large.

  With the one row `[1, 3, 5]` and an unusually large $\epsilon = 0.5$:

  ```
  >>> (1 + 3 + 5) / 3  # the mean
  3.0
  >>> ((1 - 3) ** 2 + (3 - 3) ** 2 + (5 - 3) ** 2) / (3 - 1)  # the variance
  4.0
  >>> 4**0.5  # the standard deviation
  2.0
  >>> (5 - 3) / (2 + 0.5)
  0.8
  >>> grpo_advantages([[1, 3, 5]], 0.5)
  [[-0.8, 0.0, 0.8]]
  ```

constraints:
  - "`rewards` is $P$ lists of $K$ numbers, with $1 \\le P \\le 16$ and $2 \\le K \\le 32$. They may be integers."
  - Where a row's rewards are all equal, they are multiples of 0.5. So rounding noise is never divided by `eps`.
  - "`eps` is above 0 and at most 1."

hints:
  - No row needs anything from another. Solve it for one row first.
  - What does your standard deviation divide by? NumPy's default is not the one asked for.
  - Take the mean and the standard deviation along each row, with `ddof=1`, and keep them as columns so that they line up. Add `eps` after the square root.

starter: |
  import numpy as np


  def grpo_advantages(rewards: list, eps: float) -> np.ndarray:
      """Return each reward standardised within its row. A row holds the samples of one prompt."""
      ...

cases:
  - name: one prompt
    args: {rewards: [[1, 3, 5]], eps: 0.5}
    expected: [[-0.8, 0, 0.8]]
  - name: a row all equal
    args: {rewards: [[2, 2, 2], [0, 1, 2]], eps: 0.25}
    expected: [[0, 0, 0], [-0.8, 0, 0.8]]
  - name: as many prompts as samples
    args: {rewards: [[0, 1, 2], [7, 4, 1], [5, 3, 4]], eps: 1}
    expected: [[-0.5, 0, 0.5], [0.75, 0, -0.75], [0.5, -0.5, 0]]
  - name: an easy prompt and a hard one
    args: {rewards: [[1, 1, 0, 1], [0, 1, 0, 0]], eps: 1.0e-8}
    expected: [[0.5, 0.5, -1.5, 0.5], [-0.5, 1.5, -0.5, -0.5]]
  - name: random groups
    generate:
      count: 8
      sizes: {P: [1, 5], K: [2, 6]}
      args:
        # Exact in float32, or the rounding noise of an equal row would be divided by eps.
        rewards: {shape: [P, K], choice: [-1, 0, 0, 0.5, 1, 1, 2, 3]}
        eps: {choice: [1.0e-8, 1.0e-4, 0.1, 0.5, 1]}
  - name: large groups
    generate:
      count: 1
      sizes: {P: 16, K: 32}
      args: &scored
        rewards: {shape: [P, K], range: [-3, 3]}
        eps: {choice: [1.0e-8, 1.0e-4, 0.1]}
  - name: two samples
    hidden: true
    args: {rewards: [[0, 1], [4, -4], [0.25, 0.5]], eps: 1.0e-4}
  - name: all right or all wrong
    hidden: true
    args: {rewards: [[1, 1, 1, 1], [0, 0, 0, 0]], eps: 1.0e-8}
  - name: rows of very different scale
    hidden: true
    args: {rewards: [[100, -300, 500], [0.001, 0, -0.002]], eps: 0.001}
  - hidden: true
    generate:
      count: 3
      sizes: {P: [2, 8], K: [6, 16]}
      args: *scored

mistakes:
  - id: population_std
    message: Your standard deviation divides by the number of samples, as NumPy does by default. The sample standard deviation divides by one fewer.
    edit: {"ddof=1": ""}
  - id: whole_batch
    message: You take the mean or the spread over the whole batch, which mixes easy prompts with hard ones. Each row uses its own.
    edit:
      - {"group.mean()": "np.mean(rewards)", "group.std(ddof=1)": "np.std(rewards, ddof=1)"}
      - {"group.mean()": "np.mean(rewards)", "group.std(ddof=1)": "np.std(rewards)"}
      - {"group.std(ddof=1)": "np.std(rewards, ddof=1)"}
      - {"group.mean()": "np.mean(rewards)"}
  - id: wrong_axis
    message: You standardise down the columns, across prompts. The responses to compare lie along one row.
    edit:
      - {"group.mean()": "np.mean(rewards, axis=0)", "group.std(ddof=1)": "np.std(rewards, axis=0, ddof=1)"}
      - {"group.mean()": "np.mean(rewards, axis=0)", "group.std(ddof=1)": "np.std(rewards, axis=0)"}
  - id: statistics_misaligned
    message: You find each row's statistics, but they are lined up with the columns. Keep them as a column, so that each meets its own row.
    code: |
      import numpy as np
      def grpo_advantages(rewards, eps):
          r = np.array(rewards)
          return (r - r.mean(axis=1)) / (r.std(axis=1, ddof=1) + eps)
  - id: eps_under_root
    message: You add ε to the variance, as layer normalisation does. Here it is added to the standard deviation, after the square root.
    edit: {"(group.std(ddof=1) + eps)": "np.sqrt(group.var(ddof=1) + eps)"}
  - id: eps_not_added
    message: You do not add the given ε to the standard deviation. It belongs in every row's denominator, and saves a row of equal rewards from 0 over 0.
    edit:
      - {" + eps": ""}
      - {" + eps": " + 1e-8"}
      - {"(group.std(ddof=1) + eps)": "max(group.std(ddof=1), eps)"}
      - {" + eps)": ") + eps"}
  - id: divides_by_variance
    message: You divide by the variance. Its square root is what has the units of the rewards, and cancels their scale.
    edit: {"group.std": "group.var"}
  - id: only_centred
    message: You subtract the mean and stop. Some variants do, but GRPO also divides by the row's standard deviation.
    edit: {" / (group.std(ddof=1) + eps)": ""}
  - id: integer_buffer
    message: When the rewards are integers, your fractions are cut off. An array made like an integer list holds integers only.
    edit: {"np.zeros(np.shape(rewards))": "np.zeros_like(rewards)"}
