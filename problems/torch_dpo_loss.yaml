title: The DPO loss
topic: PyTorch
difficulty: medium
prerequisites: [kl_shaped_rewards, torch_policy_loss]
function: torch_dpo_loss
imports: [numpy, torch]
tolerance: 1e-4

statement: |
  Each of $B$ prompts has a chosen answer and a rejected one. All six tensors have shape `(B, T)`. `chosen[i][t]` is the
  policy's log-probability of token $t$ of the chosen answer, and `ref_chosen[i][t]` is the frozen reference model's.
  `chosen_mask[i][t]` is 1.0 for a token of the answer, and 0.0 for the prompt and for padding, where the
  log-probabilities may be any finite numbers. The rejected answer has the same three.

  Let $c_i$ be the sum of `chosen - ref_chosen` over the chosen answer's own tokens, and $r_i$ the same for the rejected
  answer. With $\sigma$ the logistic sigmoid, return as a tensor of shape `()`

  $$L = -\frac{1}{B} \sum_{i} \log \sigma(\beta (c_i - r_i)).$$

  Its gradients in `chosen` and `rejected` are judged too. The margin $\beta (c_i - r_i)$ may be in the hundreds, of
  either sign, and the loss and its gradients must be right then too.

theory: |
  RLHF maximises a reward less $\beta$ times the KL divergence from a reference. For the policy that does so, the reward
  is $\beta$ times the log-ratio of policy to reference, plus a term that depends only on the prompt. That term cancels
  between two answers, so DPO fits the preferences directly, with no reward model and no sampling.

  An answer's log-probability is the sum over its tokens. Averaging them gives a different method. Long answers make
  large margins, and in float32 $\sigma(-200)$ is 0, although its logarithm is simply −200.

  Training starts with the policy equal to the reference, so the first loss should be $\log 2$. Now let the chosen
  answer gain 1 and the rejected one lose 1, with $\beta = 0.5$.

  ```
  >>> np.log(1 + np.exp(-0.5 * (1 - -1)))
  0.3133
  >>> ref, mask = torch.tensor([[-2.0]]), torch.ones(1, 1)
  >>> torch_dpo_loss(ref + 1, ref, mask, ref - 1, ref, mask, 0.5)
  0.3133
  ```

constraints:
  - All six are float32, with $1 \le B \le 8$ and $1 \le T \le 20$. Only `chosen` and `rejected` require gradients.
  - Every answer has at least one token. The two answers to a prompt may differ in length.
  - $\beta > 0$

hints:
  - Reduce each answer to one number first. That leaves two vectors of shape `(B,)`.
  - Each answer has its own mask. Multiply by it before you sum over the tokens.
  - "`torch.nn.functional.logsigmoid` never forms the sigmoid, so it cannot underflow. Take the mean last."

starter: |
  import torch


  def torch_dpo_loss(
      chosen: torch.Tensor,
      ref_chosen: torch.Tensor,
      chosen_mask: torch.Tensor,
      rejected: torch.Tensor,
      ref_rejected: torch.Tensor,
      rejected_mask: torch.Tensor,
      beta: float,
  ) -> torch.Tensor:
      """Return the mean DPO loss, from the log-probabilities of the tokens."""
      ...

script: |
  import torch
  chosen = torch.FloatTensor(chosen).requires_grad_()
  rejected = torch.FloatTensor(rejected).requires_grad_()
  chosen.grad, rejected.grad = torch.zeros(2, *chosen.shape)
  loss = torch_dpo_loss(
      chosen, *map(torch.FloatTensor, (ref_chosen, chosen_mask)),
      rejected, *map(torch.FloatTensor, (ref_rejected, rejected_mask)), beta,
  )
  loss
  loss.backward()
  print(chosen.grad, rejected.grad)

cases:
  - name: the policy is the reference
    args: &pair {chosen: [[-2]], ref_chosen: [[-2]], chosen_mask: [[1]], rejected: [[-3]], ref_rejected: [[-3]], rejected_mask: [[1]], beta: 0.5}
    expected: [0.693147, [[-0.25]], [[0.25]]]
  - name: answers of unequal length
    args:
      chosen: [[-1, -2]]
      ref_chosen: [[-2, -2.5]]
      chosen_mask: [[1, 1]]
      rejected: [[-3, -9]]
      ref_rejected: [[-2.5, -1]]
      rejected_mask: [[1, 0]]
      beta: 0.5
    expected: [0.313262, [[-0.134471, -0.134471]], [[0.134471, 0]]]
  - name: a large margin the wrong way
    args: {<<: *pair, chosen: [[-402]]}
    expected: [200, [[-0.5]], [[0.5]]]
  - name: a large margin the right way
    args: {<<: *pair, rejected: [[-403]]}
    expected: [0, [[0]], [[0]]]
  - name: random pairs
    generate:
      count: 8
      sizes: {B: [1, 4], T: [1, 5]}
      args: &pairs
        chosen: {shape: [B, T], range: [-3, 0]}
        ref_chosen: {shape: [B, T], range: [-3, 0]}
        rejected: {shape: [B, T], range: [-3, 0]}
        ref_rejected: {shape: [B, T], range: [-3, 0]}
        beta: {choice: [0.1, 0.25, 0.5]}
      code: &masks |
        def generate(rng, drawn):
            T = drawn["T"]
            prompts = [rng.randrange(1 + T // 3) for _ in range(drawn["B"])]
            def mask(prompt):
                end = rng.randint(prompt + 1, T)
                return [int(prompt <= t < end) for t in range(T)]
            return {name: list(map(mask, prompts)) for name in ("chosen_mask", "rejected_mask")}
  - name: large margins both ways, and large numbers under the masks
    hidden: true
    args:
      chosen: [[-900, -150, -160], [-700, -1, -500]]
      ref_chosen: [[-1, -2, -3], [-2, -90, -1]]
      chosen_mask: [[0, 1, 1], [0, 1, 0]]
      rejected: [[-900, -1, -800], [-700, -120, -80]]
      ref_rejected: [[-1, -4, -2], [-2, -1, -3]]
      rejected_mask: [[0, 1, 0], [0, 1, 1]]
      beta: 1
  - hidden: true
    generate:
      count: 3
      sizes: {B: [4, 8], T: [8, 20]}
      args: *pairs
      code: *masks

mistakes:
  - id: counts_padding
    message: Your sums include the prompt and the padding. Only the tokens under an answer's mask belong to it.
    edit: {" * chosen_mask": "", " * rejected_mask": ""}
  - id: reference_not_masked
    message: You mask the policy's log-probabilities but not the reference's. Both sums run over the same tokens.
    edit: {"(chosen - ref_chosen) * chosen_mask": "chosen * chosen_mask - ref_chosen", "(rejected - ref_rejected) * rejected_mask": "rejected * rejected_mask - ref_rejected"}
  - id: one_mask
    message: You use one mask for both answers. They differ in length, so each has its own.
    edit:
      - {"* rejected_mask": "* chosen_mask"}
      - {"* chosen_mask": "* rejected_mask"}
  - id: mask_inverted
    message: You keep the padding and drop the answer. The mask is 1 on the tokens that count.
    edit: {"* chosen_mask": "* (1 - chosen_mask)", "* rejected_mask": "* (1 - rejected_mask)"}
  - id: averages_tokens
    message: You average over the tokens. An answer's log-probability is their sum.
    edit:
      - {"chosen_mask).sum(dim=1)": "chosen_mask).sum(dim=1) / chosen_mask.sum(dim=1)", "rejected_mask).sum(dim=1)": "rejected_mask).sum(dim=1) / rejected_mask.sum(dim=1)"}
      - {"chosen_mask).sum": "chosen_mask).mean", "rejected_mask).sum": "rejected_mask).mean"}
  - id: log_of_sigmoid
    message: For a large negative margin, your sigmoid underflows or your exponential overflows before the logarithm is taken. logsigmoid does both steps safely.
    edit:
      - {"torch.nn.functional.logsigmoid(margins)": "margins.sigmoid().log()"}
      - {"torch.nn.functional.logsigmoid(margins)": "(margins.sigmoid() + 1e-8).log()"}
      - {"-torch.nn.functional.logsigmoid(margins)": "(1 + (-margins).exp()).log()"}
  - id: no_reference
    message: You leave the reference model out. What counts is how much likelier the policy makes each answer than the reference does.
    edit: {" - ref_chosen": "", " - ref_rejected": ""}
  - id: preference_reversed
    message: Your loss falls when the rejected answer gains. The margin is the chosen answer's gain less the rejected one's.
    edit: {"chosen_gain - rejected_gain": "rejected_gain - chosen_gain"}
  - id: sign_flipped
    message: You return the log-likelihood, which is to be raised. The loss is its negative.
    edit: {"return -": "return "}
  - id: beta_outside
    message: You scale the loss by β. It scales the margin, inside the sigmoid.
    edit: {"beta * (": "(", "return -": "return -beta * "}
  - id: mean_before_sigmoid
    message: You pool the margins before the sigmoid, so one pair can make up for another. Each pair has its own loss.
    edit:
      - {"(margins).mean()": "(margins.mean())"}
      - {"(margins).mean()": "(margins.sum())"}
  - id: sums
    message: You sum over the batch. Take the mean, so that the step does not grow with the batch's size.
    edit: {".mean()": ".sum()"}
