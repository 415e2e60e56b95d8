title: Training with REINFORCE
topic: Agents
difficulty: hard
prerequisites: [policy_gradient, collect_rollout]
function: train_reinforce
files: [lib/toy_envs.py]

statement: |
  Train a softmax policy in `env`, which has Gymnasium's interface, with $S$ = `env.observation_space.n` states and
  $A$ = `env.action_space.n` actions. Start from an $S \times A$ table of logits $\theta$, all zero. Then, `episodes` times:

  1. Play one episode, drawing each action from $\pi(s) = \mathrm{softmax}(\theta[s])$. `env.reset()` returns
     `(state, info)`, and `env.step(action)` returns `(next_state, reward, terminated, truncated, info)`. Either flag ends it.
  2. Find the return $G_t = r_t + \gamma G_{t+1}$ of each step, with nothing added after the last reward.
  3. For each step, with $\alpha$ = `lr`, add to the row of its state:

  $$\theta[s_t] \leftarrow \theta[s_t] + \alpha \, G_t \, (\mathrm{onehot}(a_t) - \pi(s_t)).$$

  There is no baseline, and no factor $\gamma^t$. Return the final policy: an $S \times A$ table of probabilities.

  Draw in any way you like, with `random` or `np.random`. The short cases look at single updates. The long ones work
  out the exact value of the policy that you return, which must be at least 95% of the best. The environments are in
  the module `toy_envs`, which comes with this problem.

theory: |
  REINFORCE makes each action likelier in proportion to the return that followed it. On average that climbs the
  policy's value, but only if the actions were drawn from the policy itself. Drawing is also all the exploring that it does.

  A learning curve is noisy, and one that rises proves little: many wrong updates rise too. In a small MDP, the value of
  a policy can be computed exactly, which is a better test. Sutton and Barto's version has the factor $\gamma^t$, and
  most implementations leave it out, as here.

  Take one state, two actions that both pay 2, and $\alpha = 0.5$. Whichever action is drawn, its logit rises and the other's falls.

  ```
  >>> 0.5 * 2 * (1 - 0.5), 0.5 * 2 * (0 - 0.5)  # the two logits after one episode
  (0.5, -0.5)
  >>> 1 / (1 + np.exp(-1))  # the chance of drawing the same action again
  0.7311
  >>> from toy_envs import Chain
  >>> max(train_reinforce(Chain([2], 2), 1, 0.9, 0.5)[0])
  0.7311
  ```

constraints:
  - States and actions are integers from 0, with $S \le 8$ and $2 \le A \le 3$. A terminal state has a row too.
  - No episode visits a state twice, so it does not matter whether $\pi$ is refreshed between the steps of an update.
  - "`episodes` is from 1 to 400, $0 \\le \\gamma \\le 1$ and $\\alpha > 0$."

hints:
  - Write three small parts, and try each alone. They are a softmax, a function that plays one episode, and the update.
  - For each step, keep the state in which the action was drawn, the action and the reward.
  - Walk the episode backwards with a running return, and add `lr * G` times your `softmax_score` to that state's row.

starter: |
  import numpy as np


  def train_reinforce(env, episodes: int, gamma: float, lr: float) -> np.ndarray:
      """Train a softmax policy from zero logits, and return its probabilities for each state and action."""
      ...

# In a chain all actions are alike, so this is the same whichever are drawn.
script: |
  from toy_envs import Chain
  env = Chain(rewards, n_actions, time_limit)
  policy = train_reinforce(env, 1, gamma, lr)
  len(env.history)  # episodes played
  chances_of_actions_taken = [policy[s][a] for s, a, _ in env.history[0]]
  chances_of_actions_taken

# Right code fails by chance under fewer than 1e-6 of seeds: the sum of the bounds beside the cases of many episodes.
cases:
  - name: one step
    args: {rewards: [2], n_actions: 2, time_limit: 9, gamma: 0.9, lr: 0.5}
    expected: [1, [0.731059]]
  - name: a reward that comes later
    args: {rewards: [0, 0, 4], n_actions: 2, time_limit: 9, gamma: 0.5, lr: 0.5}
    expected: [1, [0.622459, 0.731059, 0.880797]]
  - name: running out of time
    args: {rewards: [1, -3, 5], n_actions: 3, time_limit: 2, gamma: 0.5, lr: 1}
  # The second episode repeats the first one's action with probability 0.731 in state 0, and 0.622 in state 1. So 60
  # runs miss one of the endings with probability 0.731^60 + 0.269^60 + 0.622^60 + 0.378^60 = 7e-9.
  - name: a second episode, with the same action or the other
    script: |
      from toy_envs import Chain
      policies = [train_reinforce(Chain([1, 1], 2), 2, 1, 0.5) for _ in range(60)]
      for state in (0, 1):
          favourites = [max(policy[state]) for policy in policies]
          print(max(favourites), min(favourites))
    expected: [0.823157, 0.613516, 0.706312, 0.530577]
  # After the first episode the logits are 50 apart, so another action comes up with probability 29 exp(-50) = 6e-21.
  - name: it acts on what it has learnt
    script: |
      from toy_envs import Chain
      env = Chain([1], 2)
      policy = train_reinforce(env, 30, 1, 50)
      len(env.history)  # episodes played
      different_actions = len({steps[0] for steps in env.history})
      different_actions
      max(policy[0])
    expected: [30, 1, 1]
  # A wrong turn pays nothing, so only a success changes the logits, and k successes always give the same policy. Its
  # chance q(k) of success makes k a Markov chain, which steps to k + 1 with probability q(k). Carried through all the
  # episodes, the chain ends below 95% of the best value with probability under 1e-7, here and in the slippery corridor.
  # tests/bank/test_chance.py does that sum.
  - name: a corridor with three forks
    args:
      table:
        - [[[1, 3, 0, true]], [[1, 1, 0, false]]]
        - [[[1, 2, 0, false]], [[1, 3, 0, true]]]
        - [[[1, 3, 0, true]], [[1, 3, 1, true]]]
      episodes: 300
      gamma: 0.9
      lr: 0.5
      best: 0.81
    script: &training |
      from toy_envs import TabularEnv
      env = TabularEnv(table)
      train_reinforce(env, episodes, gamma, lr)
      env.learning_curve()
    check: &exact_value |
      def check(args, got, expected):
          policy, shape = np.asarray(got[0], dtype=float), np.shape(expected[0])
          assert policy.shape == shape, f"The policy should have shape {shape}, but has {policy.shape}."
          assert policy.min() >= 0 and np.allclose(policy.sum(axis=1), 1, atol=1e-4), (
              "Each row of the policy should be probabilities that sum to 1."
          )

          def value(state):
              return sum(
                  chance * probability * (reward + (0 if terminated else args["gamma"] * value(next_state)))
                  for chance, outcomes in zip(policy[state], args["table"][state])
                  for probability, next_state, reward, terminated in outcomes
              )

          assert value(0) >= 0.95 * args["best"], (
              f"Your policy is worth {value(0):.3f} from the start. The best is worth {args['best']}, "
              f"and {0.95 * args['best']:.3f} would pass."
          )
  # The first action's return is g if it is the right one and -g if not, so every episode raises the odds on the right
  # one by at least lr * g. They end above 1 + 200 * 0.1 * 2.6 = 53, which is worth 96% of the best under every seed.
  - name: a bait
    args:
      table:
        - [[[1, 1, 1, false]], [[1, 2, -1, false]]]
        - [[[1, 3, -4, true]], [[1, 3, -4, true]]]
        - [[[1, 3, 4, true]], [[1, 3, 4, true]]]
      episodes: 200
      gamma: 0.9
      lr: 0.1
      best: 2.6
    script: *training
    check: *exact_value
  - name: random chain
    generate:
      count: 5
      sizes: {T: [1, 5]}
      args: &chain
        rewards: {shape: [T], range: [-2, 2]}
        n_actions: {integers: [2, 3]}
        time_limit: 9
        gamma: {choice: [0.5, 0.9, 1]}
        lr: {choice: [0.1, 0.5, 1]}
  # As for the bait: the odds end above 1 + 200 * 0.5 * 0.5 = 51.
  - name: a reward too late to be worth it
    hidden: true
    args:
      table:
        - [[[1, 1, -2, false]], [[1, 2, 2, false]]]
        - [[[1, 3, 3, true]], [[1, 3, 3, true]]]
        - [[[1, 3, -3, true]], [[1, 3, -3, true]]]
      episodes: 200
      gamma: 0.5
      lr: 0.5
      best: 0.5
    script: *training
    check: *exact_value
  - name: a slippery corridor
    hidden: true
    args:
      table:
        - [[[1, 2, 0, true]], [[1, 2, 0, true]], [[0.8, 1, 0, false], [0.2, 2, 0, true]]]
        - [[[1, 2, 0, true]], [[1, 2, 2, true]], [[1, 2, 0, true]]]
      episodes: 400
      gamma: 1
      lr: 0.25
      best: 1.6
    script: *training
    check: *exact_value
  - hidden: true
    generate:
      count: 3
      sizes: {T: 7}
      args: {<<: *chain, time_limit: {integers: [4, 8]}, gamma: {choice: [0, 0.8, 0.99]}}

mistakes:
  - id: descends
    message: You step against the gradient, as an optimiser does with a loss. This is the gradient of the return, so add it.
    edit: {"+= lr": "-= lr"}
  - id: rewards_for_returns
    message: You weight each action by its own reward alone. It also earns credit for the rewards that follow.
    edit: {"reward + gamma * G": "reward"}
  - id: no_discount
    message: Your returns are not discounted. Each step into the future shrinks a reward by γ.
    edit: {"gamma * G": "G"}
  - id: forward_sum
    message: Your running return goes forwards, so an action gets credit for the rewards before it. Walk the episode backwards.
    edit: {"reversed(play(env, policy))": "play(env, policy)"}
  - id: whole_return
    message: You give every step the return of the whole episode. Each step takes the return from that step on.
    edit:
      "reversed(play(env, policy))": "(steps := play(env, policy))"
      "reward + gamma * G": "sum(gamma**t * step[2] for t, step in enumerate(steps))"
  - id: discount_from_start
    message: You weight step t by γ to the power t as well, as Sutton and Barto do. This problem leaves that factor out.
    edit:
      "state, action, reward in reversed(play(env, policy))": "t, (state, action, reward) in reversed(list(enumerate(play(env, policy))))"
      "lr * G": "lr * gamma**t * G"
  - id: averages_steps
    message: You divide the update by the length of the episode. Each step adds its own term in full.
    edit: {"reversed(play(env, policy))": "reversed(steps := play(env, policy))", "lr * G": "lr / len(steps) * G"}
  - id: chosen_logit_only
    message: You change only the logit of the action that was taken. The others share the softmax's denominator, so they move too.
    edit: {"(onehot[action] - policy[state])": "onehot[action] * (1 - policy[state])"}
  - id: policy_not_subtracted
    message: You add to the logit of the action that was taken, without subtracting the policy. A likely action then gains merely by being drawn often.
    edit: {"(onehot[action] - policy[state])": "onehot[action]"}
  - id: credits_next_state
    message: You update the row of the state that an action led to. The action was drawn in the state before.
    edit: {"append((state,": "append((next_state,"}
  - id: acts_greedily
    message: You always take the likeliest action, so the others are never tried. Draw the action from the policy.
    edit: {"random.choices(range(env.action_space.n), policy[state].tolist())": "[policy[state].argmax()]"}
  - id: ignores_own_policy
    message: Your actions do not follow what has been learnt. Keep one table of logits for the whole run, and draw each episode from its softmax.
    edit:
      - {", policy[state].tolist())": ")"}
      - {"policy = softmax(theta)": "theta = 0 * theta; policy = softmax(theta)"}
  - id: ignores_truncation
    message: You step on when time has run out. Either flag ends the episode.
    edit: {"terminated or truncated": "terminated"}
  - id: returns_logits
    message: You return the logits. The policy is their softmax, row by row.
    edit: {"return softmax(theta)": "return theta"}
  - id: stale_policy
    message: You return the policy that played the last episode. Take the softmax again after the last update.
    edit: {"return softmax(theta)": "return policy"}
