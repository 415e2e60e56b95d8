title: The actor's loss, from logits
topic: PyTorch
difficulty: easy
prerequisites: [softmax_score, a2c_loss]
function: torch_policy_loss
imports: [numpy, torch]
tolerance: 1e-4

statement: |
  For each of $B$ samples, `logits[i]` holds the actor's logits for $A$ actions, `actions[i]` is the action $a_i$ that
  was taken, `returns[i]` is the return $G_i$, and `values[i]` is the critic's estimate $V_i$.
  With $\pi_i$ the softmax of `logits[i]`, return the actor's loss as a tensor of shape `()`:

  $$L = -\frac{1}{B} \sum_{i} (G_i - V_i) \log \pi_i(a_i).$$

  The gradients are judged too. This loss trains only the actor: its gradient must reach `logits`, and **none may reach
  `values`**. Logits may be hundreds apart, and the loss and its gradient must be right then too.

theory: |
  The policy gradient treats the advantage as a constant weight. Autograd does not know that: `values` came out of a
  network, so it would also push the critic to whatever lowers this loss. Since $\log \pi < 0$, that is always upwards.
  The loss has the same value either way, so only the gradient shows the fault.

  In float32 a probability below $\exp(-104)$ is 0, and its logarithm is infinite. `log_softmax` and
  `Categorical(logits=...)` never form the probability.

  Take one sample with two equal logits, action 0, a return of 3 and a value of 1.

  ```
  >>> -(3 - 1) * np.log(0.5)
  1.386
  >>> logits = torch.zeros(1, 2, requires_grad=True)
  >>> loss = torch_policy_loss(logits, torch.tensor([0]), torch.tensor([3.0]), torch.tensor([1.0]))
  >>> loss.backward()
  >>> logits.grad  # the score, times minus the advantage
  [[-1.0, 1.0]]
  ```

constraints:
  - "`logits` has shape `(B, A)`, and the others `(B,)`, with $1 \\le B \\le 32$ and $1 \\le A \\le 6$."
  - "`actions` is int64 and the others are float32. `logits` and `values` require gradients."

hints:
  - Get the log-probability of each sample's own action first, and check that its shape is `(B,)`.
  - "`gather` leaves a column of shape `(B, 1)`. Multiplied by `(B,)`, that broadcasts to `(B, B)` without an error."
  - Take `log_softmax` along the actions, and `detach` the advantage before you multiply.

starter: |
  import torch


  def torch_policy_loss(
      logits: torch.Tensor, actions: torch.Tensor, returns: torch.Tensor, values: torch.Tensor
  ) -> torch.Tensor:
      """Return the actor's loss. No gradient may reach values."""
      ...

script: |
  import torch
  logits = torch.FloatTensor(logits).requires_grad_()
  values = torch.FloatTensor(values).requires_grad_()
  logits.grad, values.grad = torch.zeros_like(logits), torch.zeros_like(values)
  actions, returns = torch.tensor(actions), torch.FloatTensor(returns)
  loss = torch_policy_loss(logits, actions, returns, values)
  loss
  loss.backward()
  print(logits.grad, values.grad)

cases:
  - name: one sample
    args: {logits: [[0, 0]], actions: [0], returns: [3], values: [1]}
    expected: [1.386294, [[-1, 1]], [0]]
  - name: advantages of both signs
    args: {logits: [[0, 0], [0, 1]], actions: [0, 1], returns: [3, 0], values: [1, 4]}
    expected: [0.066624, [[-0.5, 0.5], [-0.537883, 0.537883]], [0, 0]]
  - name: a very unlikely action
    args: {logits: [[200, 0]], actions: [1], returns: [1], values: [0.5]}
    expected: [100, [[0.5, -0.5]], [0]]
  - name: random batch
    generate:
      count: 8
      sizes: {B: [1, 5], A: [2, 4]}
      args: &batch
        logits: {shape: [B, A], range: [-2, 2]}
        actions: {shape: [B], index_into: A}
        returns: {shape: [B], range: [-3, 3]}
        values: {shape: [B], range: [-3, 3]}
  - name: one action
    hidden: true
    args: {logits: [[2], [-1]], actions: [0, 0], returns: [1, 2], values: [0, 5]}
  - name: large logits in rows far apart
    hidden: true
    args: {logits: [[300, 298, 0], [-300, -301, -299]], actions: [1, 0], returns: [2, -1], values: [0.5, 1]}
  - hidden: true
    generate:
      count: 3
      sizes: {B: [6, 32], A: [2, 6]}
      args: *batch

mistakes:
  - id: advantage_not_detached
    message: Your loss has the right value, but its gradient flows into the critic through the advantage. The advantage must be a constant here.
    edit: {".detach()": ""}
  - id: log_probs_detached
    message: No gradient reaches the logits, so the actor cannot learn. Detach the advantage, and leave the log-probabilities in the graph.
    edit:
      - {"values.detach()": "values", "log_probs * ": "log_probs.detach() * "}
      - {"-(log_probs * advantages).mean()": "-(log_probs * advantages).mean().detach().requires_grad_()"}
  - id: broadcasts
    message: You pair every sample with every other's advantage. That happens when a column of shape (B, 1) multiplies a vector of shape (B,), or when the batch is averaged before it is weighted.
    edit:
      - {"log_probs * ": "log_probs[:, None] * "}
  - id: log_of_softmax
    message: You take the logarithm of a probability that has underflowed, or been clamped. log_softmax goes straight from the logits and loses nothing.
    edit:
      - {"log_softmax(dim=1)": "softmax(dim=1).log()"}
      - {"log_softmax(dim=1)": "softmax(dim=1).add(1e-8).log()"}
      - {"logits.log_softmax(dim=1)": "torch.distributions.Categorical(logits.softmax(dim=1)).logits"}
  - id: softmax_over_batch
    message: Your softmax runs down the batch. Each sample's probabilities sum to 1 over the actions, which are the last dimension.
    edit: {"dim=1": "dim=0"}
  - id: probabilities
    message: You weight the probabilities themselves. The policy gradient takes their logarithms.
    edit: {"log_softmax": "softmax"}
  - id: logits_as_log_probs
    message: You use the logits as log-probabilities. They must be normalised first, or the other actions get no gradient.
    edit: {".log_softmax(dim=1)": ""}
  - id: sign_flipped
    message: Your loss has the wrong sign. An optimiser lowers it, and that should make actions with a positive advantage likelier.
    edit: {"return -": "return "}
  - id: sums
    message: You sum over the batch. Take the mean, so that the step does not grow with the batch's size.
    edit: {".mean()": ".sum()"}
  - id: no_baseline
    message: You weight by the returns alone. Subtract the critic's values to get the advantage.
    edit: {" - values.detach()": ""}
