"""Problems with a script or a checker, and solutions to them."""

AVERAGE_SOLUTION = """\
class Average:
    def __init__(self, size):
        self.size, self.seen = size, []
    def add(self, reward):
        self.seen.append(reward)
    def value(self):
        return sum(self.seen[-self.size:]) / len(self.seen[-self.size:])
"""
MOVING_AVERAGE_PROBLEM = {
    "defines": ["Average"],
    "starter": "class Average: ...",
    "reference": AVERAGE_SOLUTION,
    "script": "average = Average(size)\nfor reward in rewards:\n  average.add(reward)\n  average.value()\nlen('end')",
    "cases": [
        {"args": {"size": 2, "rewards": [1, 3, 8]}, "expected": [1, 2, 5.5, 3]},
        {"name": "two", "script": "a, b = Average(3), Average(3)\na.add(1); b.add(5)\nprint(a.value(), b.value())"},
        {"generate": {"sizes": {"T": [1, 6]}, "args": {"size": 1, "rewards": {"shape": ["T"], "range": [0, 9]}}}},
        {"hidden": True, "script": "secret = Average(1); secret.add(4321); secret.value()"},
    ],
    "mistakes": [{"id": "no_window", "message": "M", "edit": {"size, []": "0, []"}}],
}
NO_WINDOW_SOLUTION = AVERAGE_SOLUTION.replace("[-self.size:]", "")
ARGMAX_PROBLEM = {
    "function": "best",
    "starter": "def best(q: np.ndarray): ...",
    "reference": "def best(q): return q.argmax()",
    "cases": [{"args": {"q": [1, 5, 5]}, "expected": 2}, {"args": {"q": [4321, 1]}, "hidden": True}],
}
ARGMAX_CHECKERS = {
    "assert": "def check(args, got, expected):\n    assert args['q'][got] == max(args['q']), f'{args} has better'",
    "return": "def check(args, got, expected):\n    q = args['q']\n    if type(q) is list and q[got] == q[expected]:"
    "\n        return True",
}
