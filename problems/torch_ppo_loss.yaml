title: The whole PPO loss
topic: PyTorch
difficulty: hard
prerequisites: [ppo_clip_objective, torch_policy_loss]
function: torch_ppo_loss
imports: [numpy, torch]
tolerance: 1e-4

statement: |
  For each of $B$ samples, the network now gives `logits[i]`, whose softmax is $\pi_i$, and `values[i]`, which is $V_i$.
  The rollout recorded the action $a_i$, its log-probability $\ell_i$ at that time, an advantage $A_i$ and a return $G_i$.
  The ratio, its clipped form and the policy's entropy are

  $$\rho_i = \exp(\log \pi_i(a_i) - \ell_i),$$

  $$c_i = \mathrm{clip}(\rho_i, 1 - \epsilon, 1 + \epsilon),$$

  $$H_i = -\sum_{b} \pi_i(b) \log \pi_i(b).$$

  With $w$ = `value_coef` and $\beta$ = `entropy_coef`, return as a tensor of shape `()`

  $$L = \frac{1}{B} \sum_{i} \left[ -\min(\rho_i A_i, c_i A_i) + w (V_i - G_i)^2 - \beta H_i \right].$$

  Its gradients in `logits` and `values` are judged too. Do not normalise the advantages or clip the values. Logits
  may be hundreds apart, and the loss and its gradients must be right then too.

theory: |
  PPO takes several steps on one rollout, and the clip takes away the reward for straying far. Once a good action's
  ratio is above $1 + \epsilon$, or a bad one's is below $1 - \epsilon$, that sample's objective is flat and gives no
  gradient. A ratio that has moved the wrong way is not clipped: the minimum keeps its gradient, which pulls it back.

  On the first step after a rollout every ratio is 1, so most wrong clips give the right answer there. Libraries differ
  in the rest: CleanRL halves the value loss and Stable-Baselines3 does not, and both normalise advantages by default.

  Take $\epsilon = 0.2$, and an action whose probability has gone from 0.25 to 0.5.

  ```
  >>> -min(2 * 1, 1.2 * 1)  # an advantage of 1: clipped, so no gradient
  -1.2
  >>> -min(2 * -1, 1.2 * -1)  # an advantage of -1: not clipped
  2
  >>> one, old = torch.ones(1), torch.tensor([0.25]).log()
  >>> torch_ppo_loss(torch.zeros(1, 2), one, torch.tensor([0]), old, one, 3 * one, 0.2, 0.5, 0.1)
  0.7307
  >>> -1.2 + 0.5 * (1 - 3) ** 2 - 0.1 * np.log(2)
  0.7307
  ```

constraints:
  - "`logits` has a row for each sample and a column for each action. The other tensors have shape `(B,)`, with $1 \\le B \\le 32$."
  - "`actions` is int64 and the other tensors are float32. Only `logits` and `values` require gradients."
  - $0 < \epsilon < 1$, and no ratio is exactly at an end of the clip. Both coefficients are at least 0.

hints:
  - Work out the three terms one by one. The first cases set both coefficients to 0, so they test the clip alone.
  - One `log_softmax` serves twice. The ratio needs one entry of each row, and the entropy needs all of them.
  - Multiply both the ratio and the clamped ratio by the advantage, and only then take `torch.minimum`. Subtract the entropy.

starter: |
  import torch


  def torch_ppo_loss(
      logits: torch.Tensor,
      values: torch.Tensor,
      actions: torch.Tensor,
      old_log_probs: torch.Tensor,
      advantages: torch.Tensor,
      returns: torch.Tensor,
      eps: float,
      value_coef: float,
      entropy_coef: float,
  ) -> torch.Tensor:
      """Return the clipped policy loss, plus the weighted value loss, less the weighted entropy."""
      ...

script: |
  import torch
  logits = torch.FloatTensor(logits).requires_grad_()
  values = torch.FloatTensor(values).requires_grad_()
  logits.grad, values.grad = torch.zeros_like(logits), torch.zeros_like(values)
  old = torch.FloatTensor(old_probs).log()
  advantages, returns = map(torch.FloatTensor, (advantages, returns))
  loss = torch_ppo_loss(
      logits, values, torch.tensor(actions), old, advantages, returns,
      eps, value_coef, entropy_coef,
  )
  loss
  loss.backward()
  print(logits.grad, values.grad)

cases:
  - name: a good action, already much likelier
    args: &one
      {logits: [[0, 0]], values: [1], actions: [0], old_probs: [0.25], advantages: [1], returns: [3], eps: 0.2, value_coef: 0, entropy_coef: 0}
    expected: [-1.2, [[0, 0]], [0]]
  - name: a bad action, much likelier
    args: {<<: *one, advantages: [-1]}
    expected: [2, [[1, -1]], [0]]
  - name: a good action, much less likely
    args: {<<: *one, old_probs: [1]}
    expected: [-0.5, [[-0.25, 0.25]], [0]]
  - name: a bad action, already much less likely
    args: {<<: *one, old_probs: [1], advantages: [-1]}
    expected: [0.8, [[0, 0]], [0]]
  - name: the policy has not moved
    args: {<<: *one, old_probs: [0.5], advantages: [2]}
    expected: [-2, [[-1, 1]], [0]]
  - name: the value loss alone
    args: {<<: *one, advantages: [0], value_coef: 0.5}
    expected: [2, [[0, 0]], [-2]]
  - name: the entropy alone
    args: {<<: *one, logits: [[0, 1]], advantages: [0], entropy_coef: 1}
    expected: [-0.582203, [[-0.196612, 0.196612]], [0]]
  - name: an action that is ruled out
    args: {<<: *one, logits: [[0, 0, -200]], entropy_coef: 1}
    expected: [-1.893147, [[0, 0, 0]], [0]]
  - name: random batch
    generate:
      count: 6
      sizes: {B: [1, 5], A: [2, 4]}
      args: &batch
        logits: {shape: [B, A], range: [-1.5, 1.5]}
        values: {shape: [B], range: [-2, 2]}
        actions: {shape: [B], index_into: A}
        advantages: {shape: [B], range: [-2, 2]}
        returns: {shape: [B], range: [-2, 2]}
        eps: {choice: [0.1, 0.2, 0.25]}
        value_coef: {choice: [0.25, 0.5, 1]}
        entropy_coef: {choice: [0.01, 0.1, 0.5]}
      # At an end of the clip, right code may give either side's gradient.
      code: &away_from_the_ends |
        import math
        def generate(rng, drawn):
            old_probs = []
            for row, action in zip(drawn["logits"], drawn["actions"]):
                now = math.exp(row[action]) / sum(map(math.exp, row))
                nearby = [min(1, round(now / ratio, 2)) for ratio in (0.5, 0.7, 0.95, 1, 1.05, 1.4, 2)]
                old_probs.append(rng.choice([old for old in nearby if old and abs(abs(now / old - 1) - drawn["eps"]) > 0.01]))
            return {"old_probs": old_probs}
  - name: every side of the clip at once
    hidden: true
    args:
      logits: [[0, 0], [1, 1], [2, 2], [-1, -1], [300, 300]]
      values: [1, 0, -1, 2, 0.5]
      actions: [0, 1, 1, 0, 1]
      old_probs: [0.3, 0.35, 0.8, 0.9, 0.55]
      advantages: [2, -1, 0.5, -3, 1.5]
      returns: [0, 2, -1.5, 1, 3]
      eps: 0.3
      value_coef: 0.7
      entropy_coef: 0.05
  - hidden: true
    generate:
      count: 3
      sizes: {B: [6, 32], A: [2, 5]}
      args: *batch
      code: *away_from_the_ends

mistakes:
  - id: no_min
    message: You always use the clipped ratio, so one that has moved the wrong way gets no gradient to bring it back. Take the worse of the two terms.
    edit: {"torch.minimum(ratio * advantages, clipped * advantages)": "(clipped * advantages)"}
  - id: no_clip
    message: Your objective is never clipped, so a good action is pushed up without limit.
    edit: {"ratio.clamp(1 - eps, 1 + eps)": "ratio"}
  - id: min_before_advantage
    message: You take the smaller ratio and then multiply. A negative advantage reverses the order, so multiply first.
    edit: {"torch.minimum(ratio * advantages, clipped * advantages)": "(torch.minimum(ratio, clipped) * advantages)"}
  - id: max_for_min
    message: You keep the better of the two terms. It is the minimum of the objectives, which is the maximum once they are negated.
    edit: {"torch.minimum": "torch.maximum"}
  - id: clips_product
    message: You clip the ratio times the advantage. Only the ratio is clipped.
    edit: {"clipped * advantages": "(ratio * advantages).clamp(1 - eps, 1 + eps)"}
  - id: ratio_inverted
    message: Your ratio is the old probability over the new. The new one goes on top.
    edit: {"log_probs - old_log_probs": "old_log_probs - log_probs"}
  - id: ratio_of_logs
    message: Your ratio is made of logarithms. Subtract the log-probabilities, and then exponentiate.
    edit:
      - {"(log_probs - old_log_probs).exp()": "log_probs - old_log_probs"}
      - {"(log_probs - old_log_probs).exp()": "log_probs / old_log_probs"}
  - id: ratio_detached
    message: Your loss has the right value, but the ratio is cut from the graph. It is the only way from the advantage to the logits.
    edit: {"old_log_probs).exp()": "old_log_probs).exp().detach()"}
  - id: objective_sign
    message: You add the clipped objective to the loss. It is to be raised, so it enters with a minus.
    edit: {"return -objective": "return objective"}
  - id: entropy_sign
    message: Your loss rises with the entropy, which drives the policy to collapse. Entropy is a bonus, so subtract it.
    edit: {"- entropy_coef": "+ entropy_coef"}
  - id: entropy_of_taken_action
    message: Your entropy looks only at the action that was taken. It sums over all the actions.
    edit:
      - {"(log_policy.exp() * log_policy).sum(dim=1)": "log_probs"}
      - {"(log_policy.exp() * log_policy).sum(dim=1)": "(log_probs.exp() * log_probs)"}
  - id: entropy_averaged_over_actions
    message: You average the entropy's terms over the actions. Sum over the actions, and average over the batch.
    edit: {".sum(dim=1)": ""}
  - id: log_of_softmax
    message: A probability underflows to 0, and 0 times its logarithm is NaN. log_softmax goes straight from the logits and stays finite.
    edit: {"log_softmax(dim=1)": "softmax(dim=1).log()"}
  - id: value_loss_halved
    message: You halve the value loss, as CleanRL does. Here value_coef is its only factor.
    edit: {"value_coef * value_loss": "value_coef * value_loss / 2"}
  - id: values_detached
    message: Your loss has the right value, but no gradient reaches the values. The value loss is what trains the critic.
    edit: {"(values - returns)": "(values.detach() - returns)"}
  - id: broadcasts
    message: You combine a column of shape (B, 1) with a vector of shape (B,), which gives (B, B) and mixes the samples. Give them all one shape.
    edit:
      - {"(log_probs - old": "(log_probs[:, None] - old"}
      - {"(log_probs - old_log_probs)": "(log_probs - old_log_probs)[:, None]"}

equivalent:
  - mutant: value_loss = (returns - values).square().mean()
    reason: The sign is lost in the square.
