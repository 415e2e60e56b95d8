"""A loop is stopped early only if it is proved endless. Any other loop that times out is reported with its line."""

import textwrap

import pytest

PROBLEM_FIELDS = {"function": "f", "starter": "def f(xs): ...", "reference": "def f(xs): return 1"}
CASES = [{"args": {"xs": [3, 1, 2]}}]


def create_solution(body, preamble=""):
    return f"{preamble}\ndef f(xs):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n    return 1\n"


ENDLESS_LOOPS = {
    "i = 0\nwhile i < len(xs):\n    total = xs[i]": (4, "nothing in it changes `i` and `xs`"),
    "i, out = 0, []\nwhile i < len(xs):\n    out.append(xs[i])": (4, "nothing in it changes `i` and `xs`"),
    "i, out = 2, np.zeros(3)\nwhile i >= 0:\n    out[i] = out[0] + 1": (4, "nothing in it changes `i`"),
    "lo, hi = 0, 1\nwhile lo < hi:\n    lo = (lo + hi) // 2": (4, "`lo` and `hi` never change"),
    "i = 0\nwhile i < 3:\n    j = 0\n    while j < 3:\n        j += 1\n    if j > 5: break": (4, "`i` never changes"),
    "n, count, out = 1, 0, []\nwhile n:\n    n ^= n - 1; count += 1; out.append(n)": (4, "`n` never changes"),
    "i = 0\nwhile i != 5:\n    i = (i + 2) % 8": (4, "keeps coming back"),
    "v = np.ones(2)\nwhile np.abs(v).max() > 0.1:\n    v = half(v) * 2": (4, "`v` never changes"),
    "node = Node()\nwhile node.next is not None:\n    node = node.next": (4, "`node` never changes"),
    "try:\n    while xs: print(xs)\nexcept:\n    pass": (4, "`xs` never changes"),
}
NODE_CLASS = "\nclass Node:\n    def __init__(self): self.next = self\n"


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_endless_loop_is_stopped_early_with_reason(make_problem_grader, sandbox):
    grade = make_problem_grader(sandbox=sandbox, cases=CASES, limits={"cpu_seconds": 60}, fix=False, **PROBLEM_FIELDS)
    for body, (line, reason) in ENDLESS_LOOPS.items():
        (case,) = grade(create_solution(body, "import numpy as np; half = lambda v: v / 2") + NODE_CLASS)["cases"]
        assert (case["status"], case["places"][-1]["line"]) == ("timeout", line), body
        assert "never ends" in case["message"] and reason in case["message"], body


# Each appears to make no progress for thousands of iterations, and then terminates.
TERMINATING_LOOPS = [
    "import random\nwhile random.random() > 1e-4: pass",
    "while np.random.rand() > 1e-4: pass",
    "it = iter(range(9000))\nwhile next(it, None) is not None: pass",
    "import time\nend = time.monotonic() + 0.05\nwhile time.monotonic() < end: pass",
    "for _ in range(9000):\n    i = 0\n    while i < 1: i += 1",
    "n = 0\ndef more():\n    nonlocal n\n    n += 1\n    return n < 9000\nwhile more(): pass",
    "def more(seen=[0]):\n    seen[0] += 1\n    return seen[0] < 9000\nwhile more(): pass",
    "class C:\n    n = 0\n    def __bool__(self):\n        C.n += 1\n        return C.n < 9000\nc = C()\nwhile c: pass",
    "import math\nmath.n = 0\nwhile math.n < 9000: math.n += 1",
    "a = b = []\nwhile len(a) < 3000: b.append(0)",
    "a = []\nwhile len(a) < 3000: list.append(a, 0)",
    "n = 0\ndef more(): return n < 9000\nwhile more(): n += 1",
    "a = []\nbox = [a]\nwhile True:\n    a.append(0)\n    if len(box[0]) > 9000: break",
    "a = []\npush = a.append\nwhile len(a) < 3000: push(0)",
    "a = [[0]]\nb = a[0]\nwhile a[0][0] < 9000: b[0] = b[0] + 1",
    "a = np.zeros(2)\nb = a[:1]\nwhile a[0] < 9000: b += 1",
    "a = [0] * 3000\ntry:\n    while True: a.pop()\nexcept IndexError: pass",
    "def ones():\n    while True: yield 1\nfor n, _ in zip(range(9000), ones()): pass",
    "go = True\ndef stop(n=[0]):\n    nonlocal go\n    n[0] += 1\n    go = n[0] < 9000\nwhile go: stop()",
    "s = set(range(3000))\nwhile True:\n    x = s.pop()\n    s.add(x)\n    if x == 2999: break\n    x = 0",
    "x = 1e-300\nwhile x < 1: x *= 1.1\nelse: x = 0",
    "class A:\n    n = 0\n    def more(self):\n        self.n += 1\n        return self.n < 9000\n"
    "class B(A):\n    def run(self):\n        while super().more(): pass\nB().run()",
    "class C:\n    def run(self):\n        __i = 0\n        while __i < 9000: __i += 1\nC().run()",
    "a, i = np.zeros(1), 0\nwhile i < 9000:\n    if i == len(a): a.resize(2 * i)\n    i += 1",
    "import weakref\ns, i = {1}, 0\nref = weakref.ref(s)\nwhile i < 9000: i += 1\ndel s\nassert ref() is None",
    "i, mine = 0, locals()\nwhile i < 9000: i += 1\nassert 'xs' in mine",
    "it = iter(range(9000))\nmore = np.frompyfunc(lambda _: next(it, None), 1, 1)\nwhile more(0) is not None: pass",
    "import unittest\ndef steps(x):\n    while True:\n        x -= 1\n        y = 1 / x\n"
    "unittest.TestCase().assertRaises(ZeroDivisionError, steps, 9000)",
]


def test_terminating_loop_is_never_stopped(make_problem_grader):
    grade = make_problem_grader(cases=CASES, fix=False, **PROBLEM_FIELDS)
    assert [
        body for body in TERMINATING_LOOPS if not grade(create_solution(body, "import numpy as np"))["passed"]
    ] == []


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("n = 0\nwhile n < 500: n += 1\nwhile n > 0:\n    n += 1\n    k = 0\n    while k < 2: k += 1", 5),
        ("for x in xs:\n    xs.insert(0, x)", 3),
    ],
)
def test_unproved_endless_loop_times_out_with_its_line(make_problem_grader, body, line):
    (case,) = make_problem_grader(cases=CASES, limits={"cpu_seconds": 0.2}, fix=False, **PROBLEM_FIELDS)(
        create_solution(body)
    )["cases"]
    assert (case["status"], [location["line"] for location in case["places"]]) == ("timeout", [line])
    assert "This loop was still running" in case["message"]


def test_finished_loop_is_not_reported_for_later_timeout(make_problem_grader):
    grade = make_problem_grader(cases=CASES, limits={"cpu_seconds": 0.2}, fix=False, **PROBLEM_FIELDS)
    (case,) = grade(create_solution("n = 0\nwhile n < 500: n += 1\nsum(range(10**12))"))["cases"]
    assert (case["status"], "places" in case) == ("timeout", False)


def test_proved_endless_loops_do_not_cause_later_cases_to_be_skipped(make_problem_grader):
    grade = make_problem_grader(cases=[{"args": {"xs": [n]}} for n in (0, 0, 0, 0, 1)], fix=False, **PROBLEM_FIELDS)
    assert [case["status"] for case in grade(create_solution("while xs == [0]: pass"))["cases"]] == [
        *["timeout"] * 4,
        "passed",
    ]
