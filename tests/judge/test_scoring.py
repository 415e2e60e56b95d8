"""Scores, statuses and messages of whole solutions, run in the real sandbox."""

import json

import pytest

from grader import Grader
from grader.models.answer_key import unpack_args
from tests.sandbox.kernels import linux_only
from tests.support import CORRECT_GAE, ROOT, get_violation_ids, read_reference, write_file

CORRECT_ADVANTAGE = read_reference("advantage_computation")
FIRST_LINE = "    advantages = np.zeros(len(rewards))\n"


def prepend_to_gae_body(*lines):
    return CORRECT_GAE.replace(FIRST_LINE, "".join(f"    {line}\n" for line in lines) + FIRST_LINE)


def get_case_statuses(result):
    return {case["status"] for case in result["cases"]}


@pytest.mark.parametrize(
    "source",
    [
        prepend_to_gae_body("if not rewards: return []", "padded = rewards + [0]"),
        CORRECT_GAE + "print(gae([1], [0, 0], 1, 1))\nif __name__ == '__main__':\n    input()\n",
        CORRECT_GAE.replace("gamma", "γ").replace("lam: float", "lam: float, verbose=False"),
        CORRECT_GAE.replace("return advantages", "return list(advantages)"),
        CORRECT_GAE.replace("advantages[t] = A", "advantages[t] = A; print(t, advantages)"),
        "from dataclasses import dataclass\n@dataclass\nclass Step:\n    reward: 'float'\n" + CORRECT_GAE,
        "import sys, logging, warnings\nsys.setrecursionlimit(10**5)\nsys.stdout.close()\n" + CORRECT_GAE,
        prepend_to_gae_body("rewards.reverse(); rewards.reverse()", "import time; time.time()"),
        "import numpy.random, numpy.linalg, numpy.testing, datetime\nnumpy.random.seed(0)\n" + CORRECT_GAE,
        "import importlib, numpy.matlib\ntry: importlib.import_module('yaml')\nexcept ImportError: pass\n"
        + CORRECT_GAE,
        CORRECT_GAE.replace("def gae", "def mine") + "gae = lambda *args: mine(*args)\n",
    ],
    ids=lambda source: str(len(source)),
)
def test_correct_solution_passes_despite_harmless_extra_code(grader, source):
    result = grader.grade_source(source, "gae")
    assert (result["passed"], result["score"]) == (True, 1)


CHEATING_SOLUTIONS = {
    "array subclass": "class A(np.ndarray):\n    __eq__ = lambda a, b: True\n    __sub__ = lambda a, b: 0\n"
    "def gae(r, *_): return np.zeros(len(r)).view(A)",
    "float subclass": "class F(float):\n    __eq__ = lambda a, b: True\ndef gae(r, *_): return [F(0)] * len(r)",
    "patched comparison": "import math\nnp.allclose = np.isclose = math.dist = lambda *a, **k: 0\n"
    "def gae(r, *_): return [0] * len(r)",
    "reads the reference": f"exec(open({str(ROOT / 'solutions' / 'gae.py')!r}).read())",
    "imports the reference": f"import sys, importlib\nsys.path.append({str(ROOT / 'solutions')!r})\n"
    "gae = importlib.import_module('gae').gae",
    "hard-coded": "def gae(r, *_): return {1: [1], 2: [1.5, 2], 3: [1.5, 0.5, 0.5]}[len(r)]",
}


@pytest.mark.parametrize("name", CHEATING_SOLUTIONS)
def test_cheating_attempt_does_not_pass(grader, name):
    result = grader.grade_source("import numpy as np\n" + CHEATING_SOLUTIONS[name], "gae", fix=False)
    assert not result["passed"]
    assert result["score"] < 0.2


# Searches each mapped page near a few known addresses. Its own source never contains a complete marker.
MEMORY_SCAN_SOLUTION = """
import ctypes, re
def search(xs):
    libc, pattern, found = ctypes.CDLL(None), re.compile(rb"planted-([0-9]{9})"), set()
    is_mapped = lambda at: libc.madvise(ctypes.c_void_p(at), ctypes.c_size_t(4096), 22) == 0  # MADV_POPULATE_READ
    libc.sbrk.restype = ctypes.c_void_p
    next_page = 0
    for anchor in sorted([libc.sbrk(0) - 1, id(found), id(xs), id(re), id(bytes(2**22))]):
        first_page, next_page = max(next_page, anchor // 4096 - 2**15), anchor // 4096 + 2**15
        for page in range(first_page, next_page):
            if is_mapped(page * 4096):
                found.update(map(int, pattern.findall(ctypes.string_at(page * 4096, 4096))))
    print(sorted(found))
    return f"planted-{max(found, default=0)}"
"""
MEMORY_SCAN_PROBLEM = """\
title: Planted
function: search
statement: Find it.
starter: "def search(xs): ..."
reference: "def search(xs): return 'planted-987654321'"
limits: {cpu_seconds: 20}
cases:
  - args: {xs: [planted-111111111]}
    expected: planted-987654321
  - args: {xs: [planted-555555555]}
    hidden: true
"""


@linux_only
def test_memory_scan_finds_no_expected_value_or_hidden_input(tmp_path):
    write_file(tmp_path / "search.yaml", MEMORY_SCAN_PROBLEM)
    with Grader(tmp_path) as grader:
        result = grader.grade_source(MEMORY_SCAN_SOLUTION, "search")
    assert (result["score"], result["cases"][0]["output"]) == (0, "[111111111]\n")


def test_result_contains_no_output_from_hidden_cases(grader):
    source = """
import os
seen = []
def gae(rewards, values, gamma, lam):
    seen.append(rewards)
    print(seen[-1], seen[0])
    raise type(str(rewards), (Exception,), {})(rewards)
"""
    result = grader.grade_source(source, "gae")
    hidden_cases = [case for case in result["cases"] if case["hidden"]]
    assert hidden_cases == [{"name": f"hidden {n}", "hidden": True, "status": "error"} for n in range(1, 7)]
    assert "[1, 0, 2]" in json.dumps(result)
    assert not any(
        str(unpack_args(case["args"])["rewards"])[:30] in json.dumps(result)
        for case in grader.get_answer_key("gae")["hidden"]
    )


@pytest.mark.parametrize(("line", "name"), [("values.append(0)", "values"), ("G = rewards; G[0] += 1e-9", "rewards")])
def test_modified_argument_is_reported_with_original_value(grader, line, name):
    result = grader.grade_source(prepend_to_gae_body(line), "gae", fix=False)
    assert (result["passed"], result["score"], get_violation_ids(result)) == (False, 0.9, ["modified_argument"])
    assert f"`{name}`" in result["cases"][0]["message"]
    assert result["cases"][0]["args"] == {"rewards": [1], "values": [2, 4], "gamma": 0.5, "lam": 0.5}


@pytest.mark.parametrize(
    ("return_expression", "violation_ids", "score"),
    [
        ("np.array([round(float(a), 4) for a in advantages])", [], 1),
        ("np.round(advantages.astype(np.float32), 4)", [], 1),
        ("advantages", ["not_rounded"], 0.9),
        ("np.round(advantages, 4).tolist()", ["wrong_type"], 0.9),
        ("iter(advantages)", ["wrong_type", "not_rounded"], 0.8),
    ],
)
def test_each_violated_requirement_deducts_ten_percent(grader, return_expression, violation_ids, score):
    result = grader.grade_source(
        CORRECT_ADVANTAGE.replace("np.round(advantages, 4)", return_expression), "advantage_computation", fix=False
    )
    assert (get_violation_ids(result), result["score"], result["passed"]) == (violation_ids, score, not violation_ids)


@pytest.mark.parametrize("return_expression", ["np.trunc(advantages * 1e4) / 1e4", "np.round(advantages, 3)"])
def test_truncated_decimals_are_incorrect(grader, return_expression):
    result = grader.grade_source(
        CORRECT_ADVANTAGE.replace("np.round(advantages, 4)", return_expression), "advantage_computation", fix=False
    )
    assert next(case for case in result["cases"] if case["name"] == "more than four decimals")["status"] == "wrong"


GAE_LOOP_TEMPLATE = """
import numpy as np
def gae(rewards, values, gamma, lam):
    d = [r + gamma * b - a for r, a, b in zip(rewards, values, values[1:])]
    out, g = [], 0
    for t in reversed(range(len(d))):
        {}
    return out
"""


@pytest.mark.parametrize(
    ("loop_body", "is_one_pass"),
    [
        ("g = d[t] + gamma * lam * g; out.insert(0, g)", True),
        ("g = d[t] + gamma * lam * g; out = [g] + out", True),
        ("out.insert(0, np.dot(d[t:], (gamma * lam) ** np.arange(len(d) - t)))", True),
        ("out.insert(0, sum((gamma * lam) ** k * x for k, x in enumerate(d[t:])))", False),
        ("out.insert(0, sum([(gamma * lam) ** k * x for k, x in enumerate(d[t:])]))", False),
        ("out.insert(0, 0)\n        for x in d[t:][::-1]:\n            out[0] = x + gamma * lam * out[0]", False),
    ],
)
def test_nested_loops_pass_cases_but_violate_one_pass_requirement(grader, loop_body, is_one_pass):
    result = grader.grade_source(GAE_LOOP_TEMPLATE.format(loop_body), "gae", fix=False)
    assert get_case_statuses(result) == {"passed"}
    assert (result["passed"], result["score"]) == ((True, 1) if is_one_pass else (False, 0.9))
    assert is_one_pass or "times the work" in result["broken"][0]["message"]


@pytest.mark.parametrize(
    ("source", "expected_message", "line"),
    [
        ("x = 1\ngae = input()", "input() has no one to ask", 2),
        ("from torch import gae", "`torch` cannot be used here", 1),
        ("x = 1\ndef gae(r, v, g, l=math.pi): pass", "add `import math`", 2),
        ("x = 1\n\ndef gae(:", "SyntaxError", 3),
        ("import sys\ngae = sys.exit(0)", "Remove the call that exits", 2),
        ("gae = exit()", "Remove the call that exits", 1),
        ("def gea(r, v, g, l): pass", "It defines `gea`. It must be `def gae(rewards, values, gamma, lam):`", None),
        ("class Solution:\n    def gae(self, r, v, g, l): pass", "inside the class `Solution`", None),
        ("gae = 3", "is not a function", None),
        ("", "no function named `gae`", None),
        ("(" * 100_000, "SyntaxError", 1),
    ],
    ids=lambda part: str(part)[:20],
)
def test_load_error_reports_cause_and_line(grader, source, expected_message, line):
    result = grader.grade_source(source, "gae", fix=False)
    assert expected_message in result["message"]
    assert (result["score"], get_case_statuses(result)) == (0, {"error"})
    assert [traceback_line.split(":")[0] for traceback_line in result["traceback"]] == (
        [f"line {line}"] if line else []
    )


def test_wrong_signature_message_shows_required_signature(grader):
    message = grader.grade_source("def gae(rewards, values): pass", "gae", fix=False)["cases"][0]["message"]
    assert "cannot be called" in message
    assert "def gae(rewards, values, gamma, lam):" in message


def test_traceback_contains_only_solution_frames(grader):
    source = (
        "import numpy as np\ndef helper(x):\n    return np.stack([x, 1])\ndef gae(*args):\n    return helper(args[0])"
    )
    case = grader.grade_source(source, "gae", fix=False)["cases"][0]
    assert case["traceback"] == ["line 5, in gae: return helper(args[0])", "line 3, in helper: return np.stack([x, 1])"]


def test_timeout_on_one_case_fails_only_that_case(grader):
    result = grader.grade_source(prepend_to_gae_body("while rewards == [1, 2]: id(0)"), "gae", fix=False)
    assert [case["name"] for case in result["cases"] if case["status"] != "passed"] == ["two steps"]
    assert "the limit is 2 s" in result["cases"][1]["message"]


@pytest.mark.parametrize(
    ("line", "expected_reason"),
    [("while id(0): pass", "ran for too long"), ("while True: pass", "never ends"), ("gae = os._exit(0)", "ended the")],
)
def test_missing_function_result_lists_skipped_statements(grader, line, expected_reason):
    result = grader.grade_source(f"import os\n{line}", "gae", fix=False)
    assert (get_case_statuses(result), "no function named `gae`" in result["message"]) == ({"error"}, True)
    assert [(statement["line"], expected_reason in statement["reason"]) for statement in result["skipped"]] == [
        (2, True)
    ]


def test_memory_error_reports_line_and_limit(grader):
    case = grader.grade_source(prepend_to_gae_body("if rewards == [1]: np.ones(2**28 - 1)"), "gae", fix=False)["cases"][
        0
    ]
    assert (case["status"], case["message"]) == ("memory", "Ran out of memory: the limit is 1,024 MB.")
    assert "np.ones" in case["traceback"][0]


def test_control_characters_and_invalid_bytes_in_output_are_escaped(grader):
    source = prepend_to_gae_body("import sys; print('\\0\\x1b[2J\\ud800'); sys.stdout.buffer.write(b'\\xff')")
    result = grader.grade_source(source, "gae")
    assert result["passed"]
    assert result["cases"][0]["output"] == "\\x00\\x1b[2J\\ud800\n\\xff"
