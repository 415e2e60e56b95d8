title: Collecting a rollout
topic: Agents
difficulty: easy
prerequisites: [gae_rollout]
function: collect_rollout
files: [lib/toy_envs.py]

statement: |
  Run `policy` in `env` for exactly `steps` steps, through as many episodes as that takes. The interface is Gymnasium's:

  - `env.reset()` starts an episode, and returns `(obs, info)`. Call it first, and again whenever an episode has ended.
  - `env.step(action)` returns `(next_obs, reward, terminated, truncated, info)`. Either flag ends the episode.
  - `policy(obs)` returns an action. It may be random, so call it once for each step.

  Return a dict with the keys `"obs"`, `"actions"`, `"rewards"`, `"next_obs"`, `"terminated"` and `"truncated"`. Each
  holds a list or an array with an entry for each step. `obs` is what the policy saw, and the last four are what `step`
  returned. So where an episode ends, `next_obs` holds its last observation, not the first of the next episode.

  The cases use `GridWorld`, from the module `toy_envs` that comes with this problem. An observation is the number of a
  cell, counted row by row, and the actions are left, down, right and up. `S` is the start, `G` the goal and `H` a hole.

theory: |
  On-policy methods collect a fixed number of steps, so episodes end in the middle of a rollout and the last one is
  left unfinished. Within an episode, `next_obs[t]` is `obs[t + 1]`. At an episode's end they differ, and the critic
  needs the first: after a truncation, `gae_rollout` bootstraps from the state that was reached.

  Environments that reset themselves make this easy to get wrong, since their `step` returns the new episode's first
  observation. Stable-Baselines3 puts the lost one in `info["terminal_observation"]` for that reason.

  Walk right along the map `S.G`, for three steps.

  ```
  >>> from toy_envs import GridWorld
  >>> rollout = collect_rollout(GridWorld(["S.G"]), lambda obs: 2, 3)
  >>> rollout["obs"]  # the third step is in a new episode
  [0, 1, 0]
  >>> rollout["next_obs"]  # the goal appears only here
  [1, 2, 1]
  >>> rollout["terminated"]
  [False, True, False]
  ```

constraints:
  - "`steps` is from 1 to 200. Observations and actions are integers."
  - A step may have both flags. Stepping an episode that has ended raises an error.

hints:
  - One loop over the steps is enough. Keep the current observation in a variable.
  - Record the step before you think about resetting.
  - After recording, the current observation becomes `next_obs`, unless either flag is set. Then it is what `reset` gives.

starter: |
  def collect_rollout(env, policy, steps: int) -> dict:
      """Return the obs, actions, rewards, next_obs, terminated and truncated of each step."""
      ...

script: |
  from toy_envs import GridWorld
  env = GridWorld(rows, time_limit)
  rollout = collect_rollout(env, lambda obs: moves[obs], steps)
  rollout

cases:
  - name: no episode ends
    args: {rows: ["S..G"], time_limit: 9, moves: [2, 2, 2], steps: 2}
    expected: {obs: [0, 1], actions: [2, 2], rewards: [0, 0], next_obs: [1, 2], terminated: [false, false], truncated: [false, false]}
  - name: reaching the goal
    args: {rows: ["S.G"], time_limit: 9, moves: [2, 2], steps: 3}
    expected:
      {obs: [0, 1, 0], actions: [2, 2, 2], rewards: [0, 1, 0], next_obs: [1, 2, 1], terminated: [false, true, false], truncated: [false, false, false]}
  - name: running out of time
    args: {rows: ["S..G"], time_limit: 2, moves: [2, 2, 2], steps: 3}
    expected:
      {obs: [0, 1, 0], actions: [2, 2, 2], rewards: [0, 0, 0], next_obs: [1, 2, 1], terminated: [false, false, false], truncated: [false, true, false]}
  - name: both flags at once
    args: {rows: [".S", "H."], time_limit: 2, moves: [1, 0, 0, 0], steps: 4}
  - name: a policy that changes its mind
    script: |
      from toy_envs import GridWorld
      moves = iter([2, 0, 1, 2, 3, 1, 0, 3, 2, 1])
      rollout = collect_rollout(GridWorld(["S.", ".G"]), lambda obs: next(moves), 5)
      rollout
  - name: random walk
    generate:
      count: 6
      args: &walk
        rows: {choice: [[".S", "HG"], ["S.", ".G"], ["H.", "GS"]]}
        time_limit: {integers: [1, 4]}
        moves: {shape: [4], integers: [0, 3]}
        steps: {integers: [1, 8]}
  - name: every step ends an episode
    hidden: true
    args: {rows: ["HS"], time_limit: 9, moves: [0, 0], steps: 3}
  - name: two rollouts from one environment
    hidden: true
    script: |
      from toy_envs import GridWorld
      env = GridWorld(["S..G"])
      first, second = collect_rollout(env, lambda obs: 2, 2), collect_rollout(env, lambda obs: 2, 4)
      print(first, second, [len(episode) for episode in env.history])
  - hidden: true
    generate:
      count: 3
      args: {<<: *walk, time_limit: {integers: [2, 7]}, steps: {integers: [50, 200]}}
  - name: a policy that never repeats its last move
    hidden: true
    script: |
      from itertools import cycle
      from toy_envs import GridWorld
      moves = cycle([1, 2, 3, 0, 2])
      rollout = collect_rollout(GridWorld(["S..", "..G"], 4), lambda obs: next(moves), 9)
      rollout

mistakes:
  - id: last_observation_lost
    message: Where an episode ends, your next_obs is the first observation of the next one. Record the step before you reset.
    edit:
      - {"rows.append(": "next_obs = env.reset()[0] if terminated or truncated else next_obs; rows.append("}
      - {"    return {": "    rows = [(*row[:3], later[0], *row[4:]) for row, later in zip(rows, rows[1:])] + rows[-1:]\n    return {"}
  - id: no_reset_after_truncation
    message: You reset only after a termination. An episode that runs out of time has ended too.
    edit: {"terminated or truncated": "terminated"}
  - id: no_reset_after_termination
    message: You step on after an episode has terminated. Reset whenever either flag is set.
    edit:
      - {"terminated or truncated": "truncated"}
      - {"terminated or truncated": "terminated and truncated"}
      - {"terminated or truncated": "False"}
  - id: reset_observation_dropped
    message: You reset, but go on from the old episode's last observation. The policy must see the one that reset returns.
    edit: {"env.reset()[0] if": "(env.reset(), next_obs)[1] if"}
  - id: observation_not_advanced
    message: Your policy sees the episode's first observation at every step. After a step, the next observation becomes the current one.
    edit: {"else next_obs": "else obs"}
  - id: records_after_advancing
    message: Your obs holds the observation after each step. It should be the one that the policy saw before it.
    edit: {"append((obs,": "append((next_obs,"}
  - id: stops_at_episode_end
    message: You stop when the first episode ends. Reset and go on, until you have all the steps.
    edit: {"obs = env.reset()[0] if terminated or truncated else next_obs": "obs = next_obs\n        if terminated or truncated: break"}
  - id: flags_merged
    message: You record a truncation as a termination too. Keep the flags apart, since only a terminal state is worth nothing.
    edit: {"next_obs, terminated, truncated))": "next_obs, terminated or truncated, truncated))"}
  - id: flags_swapped
    message: You have the two flags the wrong way round. A step returns terminated first, and then truncated.
    edit: {"terminated, truncated, _ =": "truncated, terminated, _ ="}
  - id: rollout_end_as_truncation
    message: You mark the rollout's last step as truncated. Record the flags as the environment gave them.
    edit: {"terminated, truncated))": "terminated, truncated or len(rows) == steps - 1))"}
  - id: policy_called_twice
    message: You call the policy twice for a step, so a random one records an action that was not taken. Call it once and keep the result.
    edit:
      - {"append((obs, action,": "append((obs, policy(obs),"}
      - {"env.step(action)": "env.step(policy(obs))"}
