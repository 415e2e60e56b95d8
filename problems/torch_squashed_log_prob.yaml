title: Log-density of a tanh Gaussian
topic: PyTorch
difficulty: hard
prerequisites: [torch_policy_loss]
function: torch_squashed_log_prob
imports: [numpy, torch]
tolerance: 1e-4

statement: |
  SAC's policy draws $u$ from a Gaussian with independent dimensions, and acts with $a = \tanh(u)$. `mean`, `log_std`
  and `u` all have shape `(B, D)`: $B$ samples of an action with $D$ dimensions. `u` is the draw **before** the squashing.
  With `mean` as $\mu$ and `log_std` as $\log \sigma$, one dimension's Gaussian log-density is

  $$g_j = -\frac{(u_j - \mu_j)^2}{2 \sigma_j^2} - \log \sigma_j - \frac{1}{2} \log(2 \pi).$$

  Return the log-density of each sample's action, as a tensor of shape `(B,)`:

  $$\log p(a) = \sum_{j} \left[ g_j - \log(1 - \tanh^2(u_j)) \right].$$

  Its gradients in all three arguments are judged too. $u$ may be as far from 0 as 50, where the action is ±1 in
  float32. The result must be right there too, not merely finite.

theory: |
  Squashing crowds a long stretch of $u$ into a short stretch of $a$, so the density rises by the inverse of the slope,
  which is $1 - \tanh^2(u)$. SAC's entropy bonus is made of this log-density, and its gradient goes through $u$ as well.

  In float32, $\tanh(u)$ is exactly 1 from about $u = 9$, and the slope's logarithm is infinite. Many implementations add
  0.000001 inside the logarithm. That is finite, but flat: it caps the correction at 13.8, and takes away the gradient
  that would pull a saturated policy back. Recovering $u$ from the action with `atanh` fails in the same place.

  But $1 - \tanh^2(u) = 4 / (\exp(u) + \exp(-u))^2$, and the logarithm of that can be taken term by term.

  ```
  >>> -np.log(2 * np.pi) / 2  # a standard Gaussian at u = 0, where the slope is 1
  -0.9189
  >>> -0.9189 - (np.log(4) - 2 * 20)  # at u = mean = 20, where exp(-u) hardly counts
  37.69
  >>> u = torch.tensor([[0.0], [20.0]])
  >>> torch_squashed_log_prob(u, torch.zeros(2, 1), u)
  [-0.92, 37.69]
  ```

constraints:
  - All three are float32 and require gradients, with $1 \le B \le 16$ and $1 \le D \le 6$.
  - "`log_std` is from -2 to 2, and needs no clamping. `u` and `mean` are from -50 to 50."

hints:
  - Start with the formula as written. It is right for small $u$, and only the last term fails for large $u$.
  - Do not form $\tanh(u)$ at all. Write $1 - \tanh^2(u)$ as a fraction of exponentials, and take its logarithm on paper.
  - That leaves $\log 4 - 2 \log(\exp(u) + \exp(-u))$. `torch.logaddexp` or `softplus` gives it safely. Sum over the last dimension.

starter: |
  import torch


  def torch_squashed_log_prob(mean: torch.Tensor, log_std: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
      """Return the log-density of the action tanh(u), for each sample."""
      ...

script: |
  import torch
  mean = torch.FloatTensor(mean).requires_grad_()
  log_std = torch.FloatTensor(log_std).requires_grad_()
  u = torch.FloatTensor(u).requires_grad_()
  mean.grad, log_std.grad, u.grad = torch.zeros(3, *u.shape)
  log_prob = torch_squashed_log_prob(mean, log_std, u)
  log_prob
  log_prob.sum().backward()
  print(mean.grad, log_std.grad, u.grad)

cases:
  - name: at the centre
    args: {mean: [[0]], log_std: [[0]], u: [[0]]}
    expected: [[-0.918939], [[0]], [[-1]], [[0]]]
  - name: two dimensions
    args: {mean: [[0, 0]], log_std: [[0, 0]], u: [[0, 1]]}
    expected: [[-1.470315], [[0, 1]], [[-1, 0]], [[0, 0.523188]]]
  - name: actions at both limits
    args: {mean: [[20], [-20]], log_std: [[0], [0]], u: [[20], [-20]]}
    expected: [[37.694767, 37.694767], [[0], [0]], [[-1], [-1]], [[2], [-2]]]
  - name: far past the limits
    args: {mean: [[49], [-48]], log_std: [[0], [1]], u: [[50], [-50]]}
  - name: random batch
    generate:
      count: 8
      sizes: {B: [1, 4], D: [1, 3]}
      args: &batch
        mean: {shape: [B, D], range: [-1, 1]}
        log_std: {shape: [B, D], range: [-0.5, 1]}
        u: {shape: [B, D], range: [-1.5, 1.5]}
  - name: close to the limits
    hidden: true
    args: {mean: [[6, -7.5, 0]], log_std: [[-1, 0.5, 2]], u: [[6.5, -8, 11]]}
  - name: a narrow Gaussian
    hidden: true
    args: {mean: [[0.25, -0.5], [1, 0]], log_std: [[-2, -2], [-1.5, 2]], u: [[0.5, -0.5], [0.75, -3]]}
  - hidden: true
    generate:
      count: 3
      sizes: {B: [5, 16], D: [2, 6]}
      args: {<<: *batch, u: {shape: [B, D], range: [-3, 3]}}

mistakes:
  - id: no_correction
    message: This is the density of u. Squashing changes it, so subtract the logarithm of the slope of tanh.
    edit: {"gaussian - log_slope": "gaussian"}
  - id: correction_sign
    message: You add the logarithm of the slope. Where tanh is flat, actions crowd together and the density rises, so subtract it.
    edit: {"gaussian - log_slope": "gaussian + log_slope"}
  - id: saturates
    message: For a large u, tanh rounds to exactly 1 and you take the logarithm of 0. Rewrite the slope's logarithm so that it never forms tanh.
    edit: {"math.log(4) - 2 * torch.logaddexp(u, -u)": "(1 - u.tanh() ** 2).log()"}
  - id: epsilon_in_log
    message: The small number that guards your logarithm keeps it finite but wrong, and leaves a saturated action no gradient. Rewrite the slope's logarithm so that it needs no guard.
    edit:
      - {"math.log(4) - 2 * torch.logaddexp(u, -u)": "(1 - u.tanh() ** 2 + 1e-6).log()"}
      - {"math.log(4) - 2 * torch.logaddexp(u, -u)": "(1 - u.tanh() ** 2 + 1e-7).log()"}
      - {"math.log(4) - 2 * torch.logaddexp(u, -u)": "(1 - u.tanh() ** 2 + 1e-8).log()"}
  - id: softplus_overflows
    message: Your own log(1 + exp(x)) overflows when x is large. softplus and logaddexp give it safely.
    edit:
      - {"torch.logaddexp(u, -u)": "(u + (-2 * u).exp().log1p())"}
      - {"torch.logaddexp(u, -u)": "((2 * u).exp().log1p() - u)"}
  - id: gaussian_at_action
    message: You evaluate the Gaussian at the squashed action. It is u that was drawn from it.
    edit:
      - {"(u - mean)": "(u.tanh() - mean)"}
      - {"(u - mean)": "(u.tanh() - mean)", "math.log(4) - 2 * torch.logaddexp(u, -u)": "(1 - u.tanh() ** 2 + 1e-6).log()"}
  - id: not_summed
    message: You return a log-density for each dimension. An action has one, which is their sum.
    edit: {".sum(dim=1)": ""}
  - id: keeps_dimension
    message: Your result is a column of shape (B, 1), which would broadcast against values of shape (B,). Drop the summed dimension.
    edit: {"dim=1": "dim=1, keepdim=True"}
  - id: averages_dimensions
    message: You average over the action's dimensions. Independent densities multiply, so their logarithms add.
    edit: {".sum(": ".mean("}
  - id: sums_over_batch
    message: You sum over the samples. Each sample has its own log-density, summed over the action's dimensions alone.
    edit:
      - {"dim=1": "dim=0"}
      - {"dim=1": ""}
  - id: std_as_variance
    message: You use σ where the variance belongs. The squared distance is divided by σ².
    edit:
      - {"log_std.exp()": "(log_std / 2).exp()"}
      - {"log_std.exp()": "(log_std / 2).exp()", "- log_std -": "- log_std / 2 -"}
  - id: no_constant
    message: You leave out the Gaussian's constant. It changes no gradient, but SAC compares the log-density itself with a target entropy.
    edit: {" - math.log(math.tau) / 2": ""}
  - id: draw_detached
    message: Your values are right, but u is cut from the graph. SAC's actor learns through the draw itself.
    edit: {"    z = ": "    u = u.detach()\n    z = "}

equivalent:
  - mutant: z = (mean - u) / log_std.exp()
    reason: The sign is lost in the square.
  - mutant: log_slope = math.log(4) - 2 * torch.logaddexp(-u, u)
    reason: The order of a sum does not matter.
