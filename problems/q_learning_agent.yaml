title: A Q-learning agent
topic: Agents
difficulty: medium
prerequisites: [epsilon_greedy, value_iteration, td_residuals]
defines: [QLearningAgent]
files: [lib/toy_envs.py]

statement: |
  `QLearningAgent(n_states, n_actions, lr, gamma, epsilon)` learns a table of action values from single steps.

  - `q` is an attribute: an array of shape `(n_states, n_actions)`, all zeros at first. The cases read it and set its entries.
  - `act(state)` draws an ε-greedy action. With probability $\epsilon$ all actions are equally likely, and otherwise
    all that share the highest value are. Draw with `random` or `np.random`.
  - `update(state, action, reward, next_state, terminated, truncated)` changes one entry, with $\alpha$ = `lr`:

  $$Q(s, a) \leftarrow Q(s, a) + \alpha \left[ r + \gamma \max_{b} Q(s', b) - Q(s, a) \right].$$

  The flags are Gymnasium's. If `terminated`, the next state is terminal and worth 0, whatever the table says of it.
  `truncated` alone means that time ran out, and the next state keeps its value.

  The cases step your agent through `GridWorld`, from the module `toy_envs` that comes with this problem. Its cells are
  numbered row by row, and its actions are left, down, right and up. `S` is a start, the goal `G` pays 1, and a hole `H` pays −1.

theory: |
  Q-learning is value iteration from samples. Its target takes the best next action, whatever the agent goes on to do,
  so it learns the optimal values even while acting at random. That is what off-policy means. SARSA's target takes the
  action that the agent draws next, and so learns the values of the exploring policy, slips into holes included.

  A time limit is not a terminal state. The agent cannot see the clock, so if a truncation counted as the end, a state
  would look worthless whenever time happened to run out there.

  Take $\alpha = \gamma = 0.5$, a reward of 1, and a next state whose values are `[2, 6]`.

  ```
  >>> 0 + 0.5 * (1 + 0.5 * 6 - 0)  # an ordinary step, or a truncated one
  2.0
  >>> 0 + 0.5 * (1 - 0)  # a terminated one
  0.5
  >>> agent = QLearningAgent(2, 2, 0.5, 0.5, 0.1)
  >>> agent.q[1] = [2, 6]
  >>> agent.update(0, 1, 1, 1, False, True)
  >>> agent.q[0]
  [0.0, 2.0]
  ```

constraints:
  - States and actions are integers from 0, and the flags are booleans. A step may have both flags, and may stay in its state.
  - $0 < \alpha \le 1$, $0 \le \gamma \le 1$ and $0 \le \epsilon \le 1$. None of them changes over time.

hints:
  - "`act` is your `epsilon_greedy`, on one row of the table."
  - Work out the target first. Which of the two flags says that no more reward could have come?
  - The target is the reward, plus $\gamma$ times the largest entry of the next state's row unless `terminated`. `truncated` changes nothing.

starter: |
  import numpy as np


  class QLearningAgent:
      def __init__(self, n_states: int, n_actions: int, lr: float, gamma: float, epsilon: float):
          self.q = np.zeros((n_states, n_actions))

      def act(self, state: int) -> int:
          """Draw an epsilon-greedy action, with ties broken at random."""
          ...

      def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool, truncated: bool) -> None:
          """Move q[state, action] towards the Q-learning target."""
          ...

script: |
  agent = QLearningAgent(len(q), len(q[0]), lr, gamma, 0)
  agent.q[:] = q
  agent.update(state, action, reward, next_state, terminated, truncated)
  agent.q

# Right code fails by chance under fewer than 2e-5 of seeds: the sum of the bounds beside the cases that draw.
cases:
  - name: an ordinary step
    args: &step {q: [[0, 2], [6, 4]], lr: 0.25, gamma: 0.5, state: 0, action: 1, reward: 1, next_state: 1, terminated: false, truncated: false}
    expected: [[0, 2.5], [6, 4]]
  - name: a terminated step
    args: {<<: *step, terminated: true}
    expected: [[0, 1.75], [6, 4]]
  - name: a truncated step
    args: {<<: *step, truncated: true}
    expected: [[0, 2.5], [6, 4]]
  - name: both flags at once
    args: {<<: *step, terminated: true, truncated: true}
    expected: [[0, 1.75], [6, 4]]
  - name: exploring does not change the target
    script: |
      results = set()
      for _ in range(60):
          agent = QLearningAgent(2, 2, 1, 0.5, 1)
          agent.q[1] = [8, 2]
          agent.update(0, 0, 0, 1, False, False)
          results.add(float(agent.q[0, 0]))
      sorted(results)
    expected: [4]
  # 100 draws miss one of two or three equally likely actions with probability at most 3 (2/3)^100 = 8e-18.
  - name: the actions that come up
    script: |
      greedy, exploring = QLearningAgent(2, 3, 0.5, 0.9, 0), QLearningAgent(2, 3, 0.5, 0.9, 1)
      greedy.q[:] = exploring.q[:] = [[-2, -1, -3], [4, 0, 4]]
      def seen(agent, state):
          return sorted({int(agent.act(state)) for _ in range(100)})
      print(seen(greedy, 0), seen(greedy, 1), seen(exploring, 0))
    expected: [[1], [0, 2], [0, 1, 2]]
  # By Hoeffding's inequality, the share of 2,000 draws is further than 0.06 from its chance with probability at most
  # 2 exp(-2 * 2000 * 0.06^2) = 1.2e-6. There are three shares.
  - name: how often it explores
    script: |
      agent = QLearningAgent(1, 3, 0.5, 0.9, 0.6)
      agent.q[0] = [0, 1, 0]
      draws = [agent.act(0) for _ in range(2000)]
      [draws.count(action) / 2000 for action in range(3)]
    check: |
      def check(args, got, expected):
          for action, chance in enumerate([0.2, 0.6, 0.2]):
              assert abs(got[action] - chance) <= 0.06, (
                  f"Action {action} has a chance of {chance:.0%}, but came up in {got[action]:.1%} of 2,000 draws."
              )
  - name: led through a gridworld
    args: {rows: ["S.G", ".H."], time_limit: 3, moves: [2, 2, 1, 3, 2, 2, 1, 2, 2], lr: 0.5, gamma: 0.9}
    script: &led |
      from toy_envs import GridWorld
      env = GridWorld(rows, time_limit)
      agent = QLearningAgent(env.observation_space.n, 4, lr, gamma, 0)
      state, _ = env.reset()
      for action in moves:
          next_state, reward, terminated, truncated, _ = env.step(action)
          agent.update(state, action, reward, next_state, terminated, truncated)
          state = env.reset()[0] if terminated or truncated else next_state
      agent.q
  # With lr = 1 an update is an exact backup, and no cell is over 3 steps from the goal. So the table is optimal once
  # all 16 pairs of a start and an action have been tried in each of 4 successive stretches of 250 episodes. An episode
  # begins with a given pair with probability 1/16, so that fails with probability at most 4 * 16 (15/16)^250 = 6.3e-6.
  - name: acting at random, it finds the optimal values
    script: |
      from toy_envs import GridWorld
      env = GridWorld(["SSS", "SHG"], time_limit=2)
      agent = QLearningAgent(6, 4, 1, 0.5, 1)
      for episode in range(1000):
          (state, _), terminated, truncated = env.reset(), False, False
          while not (terminated or truncated):
              action = agent.act(state)
              next_state, reward, terminated, truncated, _ = env.step(action)
              agent.update(state, action, reward, next_state, terminated, truncated)
              state = next_state
      agent.q
    expected:
      - [0.125, 0.0625, 0.25, 0.125]
      - [0.125, -1, 0.5, 0.25]
      - [0.25, 1, 0.5, 0.5]
      - [0.0625, 0.0625, -1, 0.125]
      - [0, 0, 0, 0]
      - [0, 0, 0, 0]
  - name: random step
    generate:
      count: 6
      sizes: {S: [1, 4], A: [1, 3]}
      args:
        q: {shape: [S, A], range: [-4, 4]}
        lr: {choice: [0.1, 0.25, 0.5, 1]}
        gamma: {choice: [0.5, 0.9, 1]}
        state: {index_into: S}
        action: {index_into: A}
        reward: {range: [-2, 2]}
        next_state: {index_into: S}
        terminated: {chance: 0.25}
        truncated: {chance: 0.25}
  - name: a step that stays put, among negative values
    hidden: true
    args: {<<: *step, q: [[-3, -1], [6, 4]], next_state: 0, reward: -2}
  - name: both flags, with a valuable next state
    hidden: true
    args: {<<: *step, q: [[1, -2], [3, 8]], reward: -1, terminated: true, truncated: true}
  - name: a truncation while exploring
    hidden: true
    script: |
      results = set()
      for _ in range(60):
          agent = QLearningAgent(2, 3, 0.5, 0.75, 0.8)
          agent.q[0] = [-4, 4, 0]
          agent.update(1, 2, 1, 0, False, True)
          results.add(float(agent.q[1, 2]))
      sorted(results)
  # 100 draws miss one of three equally likely actions with probability at most 3 (2/3)^100 = 8e-18.
  - name: ties in a greedy agent
    hidden: true
    script: |
      agent = QLearningAgent(2, 4, 0.5, 0.9, 0)
      agent.q[1] = [-1, 0, 0, 0]
      sorted({int(agent.act(1)) for _ in range(100)})
  - name: two agents share nothing
    hidden: true
    script: |
      first, second = QLearningAgent(2, 1, 0.5, 0, 0), QLearningAgent(2, 1, 1, 1, 0)
      first.update(0, 0, 3, 1, False, False)
      second.update(1, 0, 5, 0, False, False)
      print(first.q, second.q)
  - hidden: true
    script: *led
    generate:
      count: 3
      args:
        rows: {choice: [["S.G", ".H."], ["HS", "..", "G."]]}
        time_limit: {integers: [3, 6]}
        moves: {shape: [200], integers: [0, 3]}
        lr: {choice: [0.1, 0.5]}
        gamma: {choice: [0.9, 0.99]}

mistakes:
  - id: sarsa
    message: This is SARSA's update, which takes the value of an action that the agent draws. Q-learning takes the best next value, however the agent explores.
    edit: {"max(self.q[next_state])": "self.q[next_state, self.act(next_state)]"}
  - id: expected_sarsa
    message: This is Expected SARSA's update, which averages the next values over the ε-greedy policy. Q-learning takes the best of them.
    edit: {"max(self.q[next_state])": "(1 - self.epsilon) * max(self.q[next_state]) + self.epsilon * self.q[next_state].mean()"}
  - id: same_action_next
    message: You take the next state's value for the action just taken, like a SARSA that never changes its action. Q-learning takes the best next value.
    edit: {"max(self.q[next_state])": "self.q[next_state, action]"}
  - id: truncation_as_terminal
    message: You drop the next value at a truncation too. A time limit is not a terminal state, so the next state keeps its value.
    edit: {"if terminated else": "if terminated or truncated else"}
  - id: bootstraps_terminal
    message: You count the next value after a termination. Nothing follows a terminal state, whatever the table says of it.
    edit: {"0.0 if terminated else ": ""}
  - id: truncation_overrides
    message: When a step has both flags, you treat it as merely truncated. A terminal state is worth nothing, even if time ran out as well.
    edit: {"if terminated else": "if terminated and not truncated else"}
  - id: drops_last_reward
    message: At a termination you lose the reward along with the next value. The last reward is real, and is often the only one.
    edit:
      - {"reward + self.gamma * future": "(reward + self.gamma * future) * (not terminated)"}
      - {"reward + self.gamma * future": "self.q[state, action] if terminated else reward + self.gamma * future"}
  - id: argmax_for_max
    message: Your target adds the number of the best next action. It needs that action's value.
    edit: {"max(self.q[next_state])": "self.q[next_state].argmax()"}
  - id: max_of_own_state
    message: You take the best value of the state that you left. The target looks at the state that you reached.
    edit: {"max(self.q[next_state])": "max(self.q[state])"}
  - id: old_value_not_subtracted
    message: You add a share of the whole target, so the values grow without bound. The step is a share of the gap between the target and the old value.
    edit: {"(target - self.q[state, action])": "target"}
  - id: assigns_step
    message: You replace the value by the step. Add the step to the old value.
    edit: {"+= self.lr": "= self.lr"}
  - id: no_discount
    message: You never use γ. The next state's value lies a step in the future, so it is discounted.
    edit: {"self.gamma * future": "future"}
  - id: ties_not_random
    message: Among actions that share the highest value, you always take the first, as argmax does. In a new table, that is action 0 everywhere.
    edit: {"random.choice(greedy)": "greedy[0]"}
  - id: epsilon_reversed
    message: You are greedy with probability ε, and explore the rest of the time. It is the other way round.
    edit: {"< self.epsilon": "> self.epsilon"}

equivalent:
  - mutant: "if random.random() <= self.epsilon:"
    reason: A uniform draw equals ε once in 2^53.
