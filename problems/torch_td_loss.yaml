title: The double DQN loss
topic: PyTorch
difficulty: medium
prerequisites: [q_learning_agent, torch_policy_loss]
function: torch_td_loss
imports: [numpy, torch]
tolerance: 1e-4

statement: |
  A batch has $B$ transitions. In transition $i$, the action `actions[i]` paid `rewards[i]`, and `terminated[i]` is 1.0
  if the next state is terminal and 0.0 if not. Call those $a_i$, $r_i$ and $d_i$. Three tables of shape `(B, A)` hold action values:

  - `q` is $Q$, the online network's output for the state in which the action was taken.
  - `next_q_online` is $N$, its output for the next state.
  - `next_q_target` is $T$, the target network's output for the next state.

  The online network chooses the next action: $b_i$ is the index of the largest entry of $N_i$. The target network values it:

  $$y_i = r_i + \gamma (1 - d_i) \, T_i(b_i),$$

  $$L = \frac{1}{B} \sum_{i} (Q_i(a_i) - y_i)^2.$$

  Return $L$ as a tensor of shape `()`. The gradients are judged too. The target $y_i$ is a constant: the gradient must
  reach `q`, and **none may reach the other two tables**.

theory: |
  The largest of several noisy estimates is too high on average, and DQN's maximum feeds that error back into its own
  targets. Double DQN has one network choose and the other judge, so an action must look good to both.

  Temporal-difference learning moves the estimate towards the target, and never the target towards the estimate.

  The commonest fault is one of shape. `gather` gives `(B, 1)` and the targets are `(B,)`, so their difference is
  `(B, B)`: every estimate against every target. The mean is still one number, and the network learns the batch's average.

  Take an estimate of 2, a reward of 1 and $\gamma = 0.5$. For the next state, the online network gives `[5, 3]` and the target network `[4, 8]`.

  ```
  >>> 1 + 0.5 * 4  # the online network chooses action 0, where plain DQN would take the 8
  3.0
  >>> tables = torch.tensor([[[2.0, 0]], [[5, 3]], [[4, 8]]])
  >>> torch_td_loss(*tables, torch.tensor([0]), torch.tensor([1.0]), torch.tensor([0.0]), 0.5)
  1.0
  ```

constraints:
  - "`actions`, `rewards` and `terminated` have shape `(B,)`, with $1 \\le B \\le 32$ and $1 \\le A \\le 6$."
  - "`actions` is int64 and the other tensors are float32. All three tables require gradients."
  - No row of `next_q_online` has a tie, and $0 \le \gamma \le 1$.

hints:
  - You pick one entry from each row twice. One choice is given, and the other is an `argmax`.
  - Print the shapes of the estimates and the targets before you subtract them. They must be the same.
  - Work out the targets under `torch.no_grad()`, with the index from `next_q_online` and the value from `next_q_target`.

starter: |
  import torch


  def torch_td_loss(
      q: torch.Tensor,
      next_q_online: torch.Tensor,
      next_q_target: torch.Tensor,
      actions: torch.Tensor,
      rewards: torch.Tensor,
      terminated: torch.Tensor,
      gamma: float,
  ) -> torch.Tensor:
      """Return the mean squared double DQN error. Only q may get a gradient."""
      ...

script: |
  import torch
  q = torch.FloatTensor(q).requires_grad_()
  online = torch.FloatTensor(next_q_online).requires_grad_()
  target = torch.FloatTensor(next_q_target).requires_grad_()
  q.grad, online.grad, target.grad = torch.zeros(3, *q.shape)
  actions = torch.tensor(actions)
  rewards, terminated = map(torch.FloatTensor, (rewards, terminated))
  loss = torch_td_loss(q, online, target, actions, rewards, terminated, gamma)
  loss
  loss.backward()
  print(q.grad, online.grad, target.grad)

cases:
  - name: the networks disagree
    args: &one {q: [[2, 0]], next_q_online: [[5, 3]], next_q_target: [[4, 8]], actions: [0], rewards: [1], terminated: [0], gamma: 0.5}
    expected: [1, [[-2, 0]], [[0, 0]], [[0, 0]]]
  - name: a terminal state
    args: {<<: *one, rewards: [-1], terminated: [1]}
    expected: [9, [[6, 0]], [[0, 0]], [[0, 0]]]
  - name: two transitions
    args:
      q: [[2, 0], [7, 1]]
      next_q_online: [[5, 3], [0, 1]]
      next_q_target: [[4, 8], [2, 6]]
      actions: [0, 1]
      rewards: [1, 2]
      terminated: [0, 0]
      gamma: 0.5
    expected: [8.5, [[-1, 0], [0, -4]], [[0, 0], [0, 0]], [[0, 0], [0, 0]]]
  - name: random batch
    generate:
      count: 8
      sizes: {B: [1, 5], A: [2, 4]}
      args: &batch
        q: {shape: [B, A], range: [-3, 3]}
        next_q_target: {shape: [B, A], range: [-3, 3]}
        actions: {shape: [B], index_into: A}
        rewards: {shape: [B], range: [-2, 2]}
        terminated: {shape: [B], choice: [0, 0, 1]}
        gamma: {choice: [0.5, 0.9, 0.99, 1]}
      code: &no_ties |
        def generate(rng, drawn):
            return {"next_q_online": [rng.sample(range(-4, 5), drawn["A"]) for _ in range(drawn["B"])]}
  - name: gamma is zero
    hidden: true
    args: {<<: *one, actions: [1], gamma: 0}
  - name: one action
    hidden: true
    args: {q: [[1], [-2]], next_q_online: [[3], [0]], next_q_target: [[-1], [4]], actions: [0, 0], rewards: [0.5, 3], terminated: [0, 1], gamma: 0.9}
  - hidden: true
    generate:
      count: 3
      sizes: {B: [6, 32], A: [2, 6]}
      args: *batch
      code: *no_ties

mistakes:
  - id: target_not_detached
    message: Your loss has the right value, but its gradient flows into the target. Only the estimate should move, so make the target a constant.
    edit: {".detach()": ""}
  - id: broadcasts
    message: You combine a column of shape (B, 1) with a vector of shape (B,), which gives (B, B) and mixes the transitions. Give them all one shape.
    edit:
      - {"q[rows, actions]": "q[rows, actions, None]"}
      - {"next_q_target[rows, next_actions]": "next_q_target[rows, next_actions, None]"}
      - {"next_q_target[rows, next_actions]": "next_q_target[rows, next_actions, None]", "q[rows, actions]": "q[rows, actions, None]"}
      - {"rewards + ": "rewards[:, None] + "}
      - {"(1 - terminated)": "(1 - terminated[:, None])"}
      - {"next_q_target[rows, next_actions]": "next_q_target[:, next_actions]", "q[rows, actions]": "q[:, actions]"}
  - id: plain_dqn
    message: You take the target network's own maximum, as plain DQN does. In double DQN the online network chooses the action.
    edit: {"next_q_online.argmax": "next_q_target.argmax"}
  - id: no_target_network
    message: You take the online network's own maximum. It only chooses the action, and the target network gives its value.
    edit: {"next_q_target[rows": "next_q_online[rows"}
  - id: networks_swapped
    message: Your target network chooses the action and your online network values it. It is the other way round.
    edit: {"next_q_online.argmax": "next_q_target.argmax", "next_q_target[rows": "next_q_online[rows"}
  - id: chooses_in_old_state
    message: You choose the next action from the state that was left. Choose it from the online network's values for the next state.
    edit:
      - {"next_q_online.argmax": "q.argmax"}
      - {"next_q_online.argmax(dim=1)": "actions"}
  - id: bootstraps_terminal
    message: You count the next value after a termination. Nothing follows a terminal state.
    edit: {" * (1 - terminated)": ""}
  - id: mask_inverted
    message: You keep the next value only where the state is terminal. The flag is 1 where it must be dropped.
    edit: {"(1 - terminated)": "terminated"}
  - id: masks_reward
    message: At a termination you lose the reward along with the next value. The last reward is real.
    edit: {"rewards + gamma": "(1 - terminated) * rewards + gamma"}
  - id: greedy_estimate
    message: You train the largest entry of q. The reward belongs to the action that was taken.
    edit: {"q[rows, actions]": "q.max(dim=1).values"}
  - id: huber
    message: This is the Huber loss, which many DQNs use. This problem asks for the squared error.
    edit: {"errors.square().mean()": "torch.nn.functional.smooth_l1_loss(errors, torch.zeros_like(errors))"}
  - id: halved
    message: You halve the squared error. This loss has no factor of a half.
    edit: {".mean()": ".mean() / 2"}
  - id: sums
    message: You sum over the batch. Take the mean, so that the step does not grow with the batch's size.
    edit: {".mean()": ".sum()"}

equivalent:
  - mutant: errors = targets - q[rows, actions]
    reason: The sign is lost in the square.
