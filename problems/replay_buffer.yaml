title: A replay buffer
topic: Agents
difficulty: medium
defines: [ReplayBuffer]

statement: |
  `ReplayBuffer(capacity, obs_dim)` remembers the latest `capacity` transitions.

  - `add(obs, action, reward, next_obs, terminated)` stores one. When the buffer is full, it replaces the oldest.
    The caller may change `obs` and `next_obs` afterwards, and that must not change what is stored.
  - `len(buffer)` is the number of transitions that it holds.
  - `sample(batch_size)` draws that many of them, uniformly and **with replacement**, so a batch may be larger than
    the buffer. It returns a tuple of five arrays, in the order of `add`'s arguments. Row $i$ of each belongs to the
    same transition. The observations have shape `(batch_size, obs_dim)`, and the other three `(batch_size,)`.

  Draw in any way you like, with `random` or `np.random`.

theory: |
  Consecutive transitions are much alike, and a network trained on them in order forgets what it saw before. DQN keeps
  a long stretch of the past and trains on random draws from it, which also uses each transition many times. That
  suits only off-policy methods, since an older policy collected the data.

  The usual layout is a ring: one array for each field, and a position that wraps round. Its faults are silent. A slot
  that was never filled looks like a transition of zeros, and the agent learns from it. An environment may reuse one
  array for its observations, and a buffer that keeps a reference then holds many views of the newest.

  ```
  >>> [added % 3 for added in range(5)]  # where five transitions go, with room for three
  [0, 1, 2, 0, 1]
  >>> buffer = ReplayBuffer(3, 1)
  >>> for t in range(5): buffer.add(np.array([t]), 0, t, np.array([t + 1]), False)
  >>> len(buffer)
  3
  >>> np.unique(buffer.sample(100)[2])  # the rewards that are left
  [2, 3, 4]
  ```

constraints:
  - "`obs` and `next_obs` are arrays of `obs_dim` floats. `action` is an integer, `reward` a float and `terminated` a boolean."
  - "`capacity`, `obs_dim` and `batch_size` are at least 1. An empty buffer is never sampled."

hints:
  - Make one array for each of the five fields in `__init__`, with a row for each slot. Writing into a row copies.
  - Count the transitions ever added. Both the next slot and the length follow from that count and the capacity.
  - Draw one array of indices below the length, not the capacity, and index all five arrays with it.

starter: |
  import numpy as np


  class ReplayBuffer:
      def __init__(self, capacity: int, obs_dim: int):
          ...

      def add(self, obs: np.ndarray, action: int, reward: float, next_obs: np.ndarray, terminated: bool) -> None:
          """Store a copy of one transition, in place of the oldest if the buffer is full."""
          ...

      def __len__(self) -> int:
          ...

      def sample(self, batch_size: int) -> tuple:
          """Return (obs, actions, rewards, next_obs, terminated), drawn uniformly with replacement."""
          ...

# The distinct rows of a large sample are the same however it is drawn. No buffer here holds more than 8 transitions,
# so 300 draws miss one with probability at most 8 (7/8)^300 = 3e-17, and there are fewer than 20 such samples.
script: |
  buffer = ReplayBuffer(capacity, 1)
  for t in range(1, steps + 1):
      obs = np.array([t + 0.5])
      buffer.add(obs, t % 3, t / 4, obs + 1, t % 2 == 0)
  len(buffer)
  transitions_drawn = np.unique(np.column_stack(buffer.sample(300)), axis=0)
  transitions_drawn

cases:
  - name: partly filled
    args: {capacity: 4, steps: 2}
    expected: [2, [[1.5, 1, 0.25, 2.5, 0], [2.5, 2, 0.5, 3.5, 1]]]
  - name: wrapping round
    args: {capacity: 2, steps: 3}
    expected: [2, [[2.5, 2, 0.5, 3.5, 1], [3.5, 0, 0.75, 4.5, 0]]]
  - name: the shapes of a batch
    script: |
      buffer = ReplayBuffer(5, 3)
      len(buffer)
      for t in range(4):
          buffer.add(np.ones(3), 1, 0.5, np.ones(3), False)
      shapes = [part.shape for part in buffer.sample(2)]
      shapes
    expected: [0, [[2, 3], [2], [2], [2, 3], [2]]]
  - name: exactly full
    args: {capacity: 3, steps: 3}
  - name: twice round
    args: {capacity: 3, steps: 8}
  - name: the caller reuses its arrays
    script: |
      buffer = ReplayBuffer(1, 2)
      obs, next_obs = np.array([1.0, 2.0]), np.array([3.0, 4.0])
      buffer.add(obs, 0, 1.0, next_obs, False)
      obs[:] = next_obs[:] = 9
      buffer.sample(1)[0]
      buffer.sample(1)[3]
    expected: [[[1, 2]], [[3, 4]]]
  - name: two buffers share nothing
    script: |
      first, second = ReplayBuffer(2, 1), ReplayBuffer(2, 1)
      first.add(np.ones(1), 0, 5.0, np.ones(1), False)
      second.add(np.ones(1), 0, 7.0, np.ones(1), False)
      print(len(first), len(second))
      print(np.unique(first.sample(300)[2]), np.unique(second.sample(300)[2]))
    expected: [1, 1, [5], [7]]
  # By Hoeffding's inequality, the share of 2,000 draws is further than 0.06 from 1/4 with probability at most
  # 2 exp(-2 * 2000 * 0.06^2) = 1.2e-6. There are four shares, so right code fails under fewer than 5e-6 of seeds.
  - name: each is as likely as the others
    script: |
      buffer = ReplayBuffer(4, 1)
      for t in range(6):
          buffer.add(np.ones(1), t, 0.0, np.ones(1), False)
      actions = np.array([buffer.sample(2)[1] for _ in range(1000)])
      shares = [np.mean(actions == action) for action in range(6)]
      shares
    check: |
      def check(args, got, expected):
          assert sum(got[2:]) > 1 - 1e-9, "The buffer should hold the transitions with actions 2 to 5, and no other."
          for action, share in enumerate(got[2:], 2):
              assert abs(share - 0.25) <= 0.06, f"One of four transitions, with action {action}, is {share:.1%} of the draws."
  - name: the length after each addition
    script: |
      buffer = ReplayBuffer(3, 1)
      for t in range(7):
          buffer.add(np.ones(1), 0, 0.0, np.ones(1), False)
          len(buffer)
    expected: [1, 2, 3, 3, 3, 3, 3]
  # 150 draws miss one of at most four actions with probability at most 4 (3/4)^150 = 8e-19, in each of six samples.
  - name: the actions held, drawn one at a time
    script: |
      buffer = ReplayBuffer(4, 1)
      for t in range(1, 8):
          buffer.add(np.ones(1), t, 0.0, np.ones(1), False)
          if t % 4:
              sorted({int(buffer.sample(1)[1][0]) for _ in range(150)})
  - name: a row is one transition
    script: |
      buffer = ReplayBuffer(2, 1)
      buffer.add(np.ones(1), 1, 10.0, np.ones(1), False)
      buffer.add(np.ones(1), 2, 20.0, np.ones(1), False)
      np.unique(np.column_stack(buffer.sample(300)[1:3]), axis=0)
    expected: [[1, 10], [2, 20]]
  - name: random sizes
    generate:
      count: 4
      args: &sizes
        capacity: {integers: [1, 5]}
        steps: {integers: [1, 9]}
  - name: sampling between additions
    hidden: true
    script: |
      buffer = ReplayBuffer(3, 2)
      for t in range(1, 6):
          buffer.add(np.array([t, -0.25]), t, -t / 8, np.array([0.75, t]), t == 4)
          len(buffer)
          np.unique(np.column_stack(buffer.sample(300)), axis=0)
  - name: changing a batch leaves the buffer alone
    hidden: true
    script: |
      buffer = ReplayBuffer(1, 1)
      buffer.add(np.array([1.5]), 2, 0.5, np.array([2.5]), True)
      buffer.sample(1)[0][:] = 0
      np.column_stack(buffer.sample(1))
  - hidden: true
    generate:
      count: 2
      args: {capacity: {integers: [6, 8]}, steps: {integers: [20, 60]}}
  - name: one array for every observation
    hidden: true
    script: |
      buffer, obs = ReplayBuffer(3, 1), np.zeros(1)
      for t in range(1, 5):
          obs[0] = t
          buffer.add(obs, 0, 0.0, obs, False)
      np.unique(np.column_stack(buffer.sample(300)), axis=0)

mistakes:
  - id: samples_unfilled
    message: You draw from all the slots, filled or not. Until the buffer is full, that gives transitions of zeros that never happened.
    edit: {"randint(len(self),": "randint(self.capacity,"}
  - id: samples_below_position
    message: You draw only from below the next slot to be written. Once that has wrapped round, the slots above it hold transitions too.
    edit: {"randint(len(self),": "randint(self.added % self.capacity,"}
  - id: length_wraps
    message: Your length falls back to 0 when the position wraps round. A full buffer stays full.
    edit: {"min(self.added, self.capacity)": "self.added % self.capacity"}
  - id: length_unbounded
    message: Your length goes on growing when the buffer is full. It counts the transitions that are held, not all that were added.
    edit:
      - {"randint(len(self),": "randint(min(self.added,self.capacity),", "min(self.added, self.capacity)": "self.added"}
  - id: length_is_capacity
    message: Your length is the capacity from the start. It counts the slots that have been filled.
    edit:
      - {"min(self.added, self.capacity)": "self.capacity"}
      - {"randint(len(self),": "randint(min(self.added,self.capacity),", "min(self.added, self.capacity)": "self.capacity"}
  - id: never_samples_last
    message: One filled slot is never drawn. NumPy's randint and integers leave out their upper end already.
    edit: {"randint(len(self),": "randint(len(self) - 1,"}
  - id: advances_before_writing
    message: You move the position on before you write, so the first slot stays empty and is drawn all the same.
    edit: {"self.added % self.capacity": "(self.added + 1) % self.capacity"}
  - id: keeps_oldest
    message: When the buffer is full, old transitions stay in it. Each new one should replace the oldest, so the position goes round all the slots.
    edit:
      - {"self.added % self.capacity": "min(self.added, self.capacity - 1)"}
      - {"self.added % self.capacity": "self.added if self.added < self.capacity else 0"}
      - {"slot = self.added % self.capacity": "slot = self.added\n        if slot >= self.capacity: return"}
  - id: never_forgets
    message: Your buffer grows past its capacity. Once it is full, each new transition replaces the oldest.
    edit: {"self.capacity = capacity": "self.capacity = capacity = 100"}
  - id: fields_drawn_apart
    message: You draw afresh for each field, so a row mixes parts of different transitions. Use one set of indices for all five.
    edit: {"column[slots]": "column[np.random.randint(len(self), size=batch_size)]"}
  - id: without_replacement
    message: You draw without replacement, as random.sample does. Here a transition may come up twice, and a batch may be larger than the buffer.
    edit: {"randint(len(self), size=batch_size)": "choice(len(self), batch_size, replace=False)"}
  - id: stores_references
    message: You keep the caller's own arrays, so what is stored changes when they do. Store copies.
    code: |
      import random
      import numpy as np
      class ReplayBuffer:
          def __init__(self, capacity, obs_dim):
              self.capacity, self.rows = capacity, []
          def add(self, *row):
              self.rows = [*self.rows, row][-self.capacity:]
          def __len__(self):
              return len(self.rows)
          def sample(self, batch_size):
              return tuple(map(np.array, zip(*random.choices(self.rows, k=batch_size))))
  - id: shared_storage
    message: Your buffers share their storage. A list in the class's body, or in a default argument, is made only once, so make it in __init__.
    code:
      - |
        import random
        import numpy as np
        class ReplayBuffer:
            rows = []
            def __init__(self, capacity, obs_dim):
                self.capacity = capacity
            def add(self, *row):
                self.rows.append(tuple(map(np.array, row)))
                if len(self.rows) > self.capacity:
                    self.rows.pop(0)
            def __len__(self):
                return len(self.rows)
            def sample(self, batch_size):
                return tuple(map(np.array, zip(*random.choices(self.rows, k=batch_size))))

equivalent:
  - mutant: "for column, value in zip(self.columns, (obs, action, reward, next_obs, terminated), strict=False):"
    reason: Both have five entries.
