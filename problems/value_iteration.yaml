title: Value iteration
topic: Agents
difficulty: medium
prerequisites: [policy_evaluation]
function: value_iteration
tolerance: {absolute: 1e-3, relative: 0}

statement: |
  There are $S$ states and $A$ actions. Action $a$ in state $s$ pays `rewards[s][a]`, and leads to state $j$ with
  probability `transitions[s][a][j]`. It goes on for ever: no state is treated as terminal. The optimal values are
  the one $V$ that satisfies, in every state,

  $$V(s) = \max_{a} \left[ R(s, a) + \gamma \sum_{j} P(j \mid s, a) \, V(j) \right].$$

  Return `(V, policy)`, each a list, a tuple or an array of $S$ entries. `V[s]` must be **within 0.001** of the exact
  value. `policy[s]` is an integer: an action that reaches the maximum in state $s$. Where several do, any is right.

theory: |
  This is Bellman's optimality equation. The maximum makes it non-linear, so no single linear solve finds $V$. But
  applying the right-hand side to any guess leaves at most $\gamma$ times the error, so repeating it converges.

  A small change is not a small error: the error can be $\gamma / (1 - \gamma)$ times the last sweep's largest change.
  The greedy policy usually stops changing long before the values do. $V$ is unique, and the policy need not be.

  Take $\gamma = 0.5$. In state 0, action 0 pays 1 and stays, and action 1 pays nothing and moves to state 1.
  State 1 pays 3 for action 0 and nothing for action 1, and is never left.

  ```
  >>> 3 / (1 - 0.5)  # V[1]
  6.0
  >>> max(1 / (1 - 0.5), 0 + 0.5 * 6)  # V[0]: stay for ever, or move
  3.0
  >>> value_iteration([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [3, 0]], 0.5)
  ([3.0, 6.0], [1, 0])
  ```

constraints:
  - "`transitions` is $S \\times A \\times S$, and `rewards` is $S \\times A$. Both are lists, and may hold integers."
  - $1 \le S \le 6$ and $1 \le A \le 3$
  - Each `transitions[s][a]` sums to 1, and no entry is negative. Rewards may be negative.
  - $0 \le \gamma \le 0.99$

hints:
  - Your `q_from_v` gives the bracket for every state and action at once. What turns that table into a better $V$?
  - Start from zeros and sweep until no entry changes by more than 0.000001, up or down.
  - The new $V$ is the maximum of each row of the table. When it has settled, the policy is where each maximum lies.

starter: |
  import numpy as np


  def value_iteration(transitions: list, rewards: list, gamma: float) -> tuple:
      """Return the optimal value of each state, to within 0.001, and an optimal action for each."""
      ...

# Values that are within 0.001 can make an action look best that is up to 0.002 worse.
check: |
  def check(args, got, expected):
      best = np.asarray(expected[0])
      assert isinstance(got, (tuple, list, np.ndarray)) and len(got) == 2, "Return two things: (V, policy)."
      for name, part in zip(("V", "The policy"), got):
          assert np.shape(part) == best.shape, f"{name} should have shape {best.shape}, but has {np.shape(part)}."
      for s, value in enumerate(got[0]):
          advice = " That is close: do you stop too soon?" if abs(value - best[s]) < 0.01 * abs(best[s]) else ""
          assert abs(value - best[s]) <= 0.001002, f"V[{s}] should be {best[s]:.4f}, but it is {value:.4f}.{advice}"
      for s, action in enumerate(got[1]):
          assert action in range(len(args["rewards"][s])), f"policy[{s}] is {action}, which is not an action."
          worth = args["rewards"][s][int(action)] + args["gamma"] * np.dot(args["transitions"][s][int(action)], best)
          assert worth >= best[s] - 0.002, (
              f"V is right, but action {action} is worth {worth:.4f} in state {s}, and the best is worth {best[s]:.4f}."
          )

cases:
  - name: one state
    args: {transitions: [[[1], [1]]], rewards: [[1, 3]], gamma: 0.5}
    expected: [[6], [1]]
  - name: patience pays
    args: &wait {transitions: [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], rewards: [[1, 0], [3, 0]], gamma: 0.5}
    expected: [[3, 6], [1, 0]]
  - name: patience does not pay
    args: {<<: *wait, gamma: 0.2}
    expected: [[1.25, 3.75], [0, 0]]
  - name: two best actions
    args: {transitions: [[[1], [1], [1]]], rewards: [[2, 0, 2]], gamma: 0.5}
    expected: [[4], [2]]
  - name: only costs
    args: {transitions: [[[1], [1]]], rewards: [[-2, -1]], gamma: 0.9}
    expected: [[-10], [1]]
  - name: a long horizon
    args: {transitions: [[[1, 0]], [[0, 1]]], rewards: [[1], [0]], gamma: 0.99}
    expected: [[100, 0], [0, 0]]
  - name: random model
    generate:
      count: 6
      sizes: {S: [1, 4], A: [1, 3]}
      args: &model
        transitions: {shape: [S, A, S], probabilities: true}
        rewards: {shape: [S, A], range: [-2, 2]}
        gamma: {choice: [0.5, 0.5, 0.8]}
  - name: gamma is zero
    hidden: true
    args: {<<: *wait, gamma: 0}
  - name: two ways round a ring
    hidden: true
    args:
      transitions: [[[0, 1, 0, 0], [0, 0, 0, 1]], [[0, 0, 1, 0], [1, 0, 0, 0]], [[0, 0, 0, 1], [0, 1, 0, 0]], [[1, 0, 0, 0], [0, 0, 1, 0]]]
      rewards: [[0, 0], [1, 0], [0, 0], [0, 1]]
      gamma: 0.9
  - name: as many states as actions
    hidden: true
    generate:
      count: 1
      sizes: {S: 3, A: 3}
      args: {<<: *model, gamma: 0.9}
  - hidden: true
    generate:
      count: 2
      sizes: {S: [5, 6], A: [2, 3]}
      args: {<<: *model, gamma: {choice: [0.95, 0.99]}}

mistakes:
  - id: averages_actions
    message: You average over the actions, which evaluates the uniform policy. The optimal value takes the best action.
    edit: {"Q.max(axis=1)": "Q.mean(axis=1)"}
  - id: one_sweep
    message: You stop after one sweep, which sees only the first reward. Each sweep looks one step further, so repeat until the values settle.
    edit: {"np.abs(V - previous).max() < 1e-8": "True"}
  - id: signed_change
    message: You stop as soon as no value rises, though some are still falling. Measure the size of the change, whatever its sign.
    edit:
      - {"np.abs(V - previous)": "(V - previous)"}
      - <<: &in_place
          "Q = R + gamma * (P @ V)": |-
            Q, W = R.astype(float), V.copy()
                    for s in range(len(R)): Q[s] = R[s] + gamma * P[s] @ W; W[s] = Q[s].max()
        "np.abs(V - previous)": "(V - previous)"
  - id: stops_early
    message: You stop too soon. The error can be γ / (1 − γ) times the last sweep's change, which is 99 times at γ = 0.99.
    edit:
      - {"1e-8": "1e-3"}
      - {"1e-8": "1e-4"}
      - {<<: *in_place, "1e-8": "1e-3"}
      - {<<: *in_place, "1e-8": "1e-4"}
      - {"while True": "for sweep in range(100)", "< 1e-8": "< 1e-8 or sweep == 99"}
      - {"while True": "for sweep in range(1000)", "< 1e-8": "< 1e-8 or sweep == 999"}
  - id: best_starts_at_zero
    message: Your search for the best action starts from 0, so no value can be negative. Where every action costs, the best one costs too.
    edit:
      - {"Q.max(axis=1)": "Q.max(axis=1, initial=0)"}
      - {"Q.max(axis=1)": "Q.max(axis=1, initial=0)", "Q.argmax": "Q.clip(0).argmax"}
  - id: greedy_on_rewards
    message: Your values are right, but your policy takes the largest immediate reward. The best action also counts where it leads.
    edit: {"Q.argmax": "R.argmax"}
  - id: policy_ignores_rewards
    message: Your values are right, but your policy heads for the most valuable next state. The reward on the way counts too.
    edit: {"Q.argmax": "(P @ V).argmax"}
  - id: policy_not_discounted
    message: Your values are right, but you leave γ out when you pick the actions. Choose by the same bracket that you maximised.
    edit: {"Q.argmax": "(R + P @ V).argmax"}
  - id: discounts_reward
    message: You discount the immediate reward too. Only what follows the step is discounted.
    edit: {"R + gamma * (P @ V)": "gamma * (R + P @ V)"}
  - id: own_value
    message: You back up the value of the state that you are in. It is the value of the next state that follows the reward.
    edit: {"(P @ V)": "V[:, None]"}
  - id: returns_q
    message: You return the table of action values. V has one entry for each state, the largest of its row.
    edit: {"return V,": "return Q,"}
  - id: swapped_results
    message: You return the policy first. The order is V, then the policy.
    edit: {"return V, Q.argmax(axis=1)": "return Q.argmax(axis=1), V"}

equivalent:
  - mutant: "if np.abs(V - previous).max() <= 1e-08:"
    reason: Either stops well within the accuracy.
  - mutant: "if np.abs(previous - V).max() < 1e-08:"
    reason: The sign is lost in the absolute value.
