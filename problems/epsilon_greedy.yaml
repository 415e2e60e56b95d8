title: An ε-greedy action
topic: Agents
difficulty: easy
function: epsilon_greedy
# The check gives the verdict. This only says how near a known mistake's shares must be for it to be named.
tolerance: {absolute: 0.045, relative: 0}

statement: |
  `q[a]` is the estimated value of action $a$, for the actions $0, \dots, A-1$. Draw one action and return it as an integer.

  - With probability $\epsilon$, explore: all $A$ actions are equally likely, the best ones included.
  - Otherwise be greedy: the actions that share the highest value are equally likely.

  Draw in any way you like, with `random` or `np.random`, but set no seed inside the function. It is called 5,000
  times for each case, and the share of each action is compared with its chance.

theory: |
  An agent that always takes the action that looks best never learns that another is better. Exploring a share
  $\epsilon$ of the time gives every action a chance of at least $\epsilon / A$.

  Ties are not a corner case. A table of values starts as all zeros, and `argmax` gives the first of the largest, so
  a new agent would walk into the same wall until it happened to explore.

  Take `q = [1, 3, 3, 0]` and $\epsilon = 0.4$.

  ```
  >>> 0.4 / 4  # the chance of action 0, and of action 3
  0.1
  >>> 0.4 / 4 + (1 - 0.4) / 2  # of action 1, and of action 2
  0.4
  >>> epsilon_greedy([1, 3, 2], 0)
  1
  ```

constraints:
  - "`q` is a list of $A$ numbers, with $1 \\le A \\le 8$. They may be integers, and may all be negative."
  - Values that are not equal differ by at least 0.001.
  - $0 \le \epsilon \le 1$

hints:
  - There are two draws. The first decides whether to explore, and the second picks the action.
  - "`argmax` always gives the first of the largest. You need all of them."
  - List the indices whose value equals the maximum, and choose among them at random.

starter: |
  import numpy as np


  def epsilon_greedy(q: list, epsilon: float) -> int:
      """Draw an action: any of them with probability epsilon, and otherwise one of the best."""
      ...

script: |
  draws = [epsilon_greedy(q, epsilon) for _ in range(5000)]
  shares = [draws.count(action) / 5000 for action in range(len(q))]
  shares

# By Bernstein's inequality, the share of n draws is further than sqrt(2 p (1 - p) L / n) + 2 L / 3n from its chance p
# with probability at most 2 exp(-L). With L = 16 that is 2.3e-7. The cases have at most 60 shares in all, so right
# code fails under fewer than 1.4e-5 of seeds.
check: |
  def check(args, got, expected):
      assert abs(sum(got) - 1) < 1e-9, f"Some of your results are not actions, which run from 0 to {len(got) - 1}."
      is_stuck = max(got) == 1 and max(args["chances"]) < 1
      advice = " Every draw was the same." if is_stuck else ""
      for action, (share, chance) in enumerate(zip(got, args["chances"])):
          allowed = (32 * chance * (1 - chance) / 5000) ** 0.5 + 32 / 15000 if chance else 0
          assert abs(share - chance) <= allowed, (
              f"Action {action} has a chance of {chance:.1%}, but came up in {share:.1%} of 5,000 draws.{advice}"
          )

cases:
  - name: never exploring
    args: {q: [1, 3, 2], epsilon: 0, chances: [0, 1, 0]}
  - name: always exploring
    args: {q: [5, 1], epsilon: 1, chances: [0.5, 0.5]}
  - name: a tie
    args: {q: [2, 0, 2], epsilon: 0, chances: [0.5, 0, 0.5]}
  - name: sometimes exploring
    args: {q: [0, 0, 4], epsilon: 0.6, chances: [0.2, 0.2, 0.6]}
  - name: a tie while exploring
    args: {q: [1, 3, 3, 0], epsilon: 0.4, chances: [0.1, 0.4, 0.4, 0.1]}
  - name: all values negative
    args: {q: [-3, -0.5, -0.75], epsilon: 0, chances: [0, 1, 0]}
  - name: nothing learnt yet
    args: {q: [0, 0, 0, 0], epsilon: 0, chances: [0.25, 0.25, 0.25, 0.25]}
  - name: one action
    hidden: true
    args: {q: [-2.5], epsilon: 0.5, chances: [1]}
  - name: nearly a tie
    hidden: true
    args: {q: [0.5, 0.501, 0.499], epsilon: 0, chances: [0, 1, 0]}
  - name: seldom exploring
    hidden: true
    args: {q: [0.25, -1], epsilon: 0.05, chances: [0.975, 0.025]}
  - hidden: true
    generate:
      count: 3
      sizes: {A: [4, 8]}
      args:
        q: {shape: [A], choice: [-1, 0.5, 2]}
        epsilon: {choice: [0.1, 0.3, 0.8]}
      code: |
        def generate(rng, drawn):
            q, epsilon = drawn["q"], drawn["epsilon"]
            return {"chances": [epsilon / len(q) + (1 - epsilon) * (value == max(q)) / q.count(max(q)) for value in q]}
  - name: a tie among negative values
    hidden: true
    args: {q: [-4, -1, -1], epsilon: 0, chances: [0, 0.5, 0.5]}

mistakes:
  - id: ties_not_random
    message: Among actions that share the highest value, you always take the same one, as argmax does. Each should be equally likely.
    edit:
      - {"random.choice(greedy)": "greedy[0]"}
      - {"random.choice(greedy)": "greedy[-1]"}
  - id: only_full_ties
    message: You break a tie at random only when all the values are equal. Two best actions among many are a tie as well.
    edit: {"random.choice(greedy)": "random.choice(greedy) if len(greedy) == len(q) else greedy[0]"}
  - id: explores_others_only
    message: When you explore, you leave the greedy action out. Exploring draws from all the actions alike.
    edit:
      - {"random.randrange(len(q))": "random.choice([a for a in range(len(q)) if q[a] < max(q)] or range(len(q)))"}
      - {"random.randrange(len(q))": "random.choice([a for a in range(len(q)) if q[a] < max(q)])"}
      - {"return random.randrange(len(q))": "first = q.index(max(q)); return random.choice([a for a in range(len(q)) if a != first])"}
  - id: epsilon_reversed
    message: You are greedy with probability ε, and explore the rest of the time. It is the other way round.
    edit: {"< epsilon": "> epsilon"}
  - id: never_explores_last
    message: Exploring never picks the last action. NumPy's randint and integers leave out their upper end already.
    edit: {"randrange(len(q))": "randrange(len(q) - 1)"}
  - id: explores_past_last
    message: Exploring can pick an action past the last. Python's random.randint includes its upper end, unlike NumPy's.
    edit: {"randrange(len(q))": "randrange(len(q) + 1)"}
  - id: normal_draw
    message: You compare ε with a draw from a normal distribution, such as randn gives. It takes a uniform draw to be below ε with probability ε.
    edit: {"random.random()": "random.gauss(0, 1)"}
  - id: best_starts_at_zero
    message: Your search for the highest value starts from 0, so it finds no action when all the values are negative.
    edit:
      - {"best = max(q)": "best = max(0, *q)"}
      - {"best = max(q)": "best = max(0, *q)", "choice(greedy)": "choice(greedy or [0])"}
  - id: place_among_ties
    message: You return a place in your list of best actions. Return the action that stands in that place.
    edit: {"random.choice(greedy)": "random.randrange(len(greedy))"}

equivalent:
  - mutant: "if random.random() <= epsilon:"
    reason: A uniform draw equals ε once in 2^53.
