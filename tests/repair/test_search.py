"""The repair search, run in the real sandboxes. The incorrect solutions are model-labelled."""

import ast
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader import Grader
from grader.mutation.edits import apply_text_edits, compute_minimal_edits
from tests.support import (
    CORRECT_GAE,
    INCORRECT_GAE,
    collapse_whitespace,
    make_notebook_json,
    parse_results,
    run_cli,
    write_file,
)

MISPLACED_BRACKETS_GAE = CORRECT_GAE.replace("gamma * values[t + 1] - values[t]", "gamma * (values[t + 1] - values[t])")
LINEAR_SEARCH = """\
def f(x, seq):
    for i, item in enumerate(seq):
        if x <= item:
            return i
    return len(seq)
"""
INPUTS = [(4, [1, 5, 9]), (5, [1, 5, 9]), (0, [1, 5]), (20, [1, 5, 9]), (3, []), (7, [2])]


@pytest.fixture
def create_search_problem(make_problem_grader):
    def create_problem(hidden=(), **fields):
        cases = [{"args": {"x": x, "seq": seq}, "hidden": index in hidden} for index, (x, seq) in enumerate(INPUTS)]
        return make_problem_grader(
            function="f", starter="def f(x, seq): ...", reference=LINEAR_SEARCH, cases=cases, **fields
        )

    return create_problem


def test_edit_is_revealed_only_on_request_and_score_is_unchanged(grader):
    without_fix, redacted, revealed = (
        grader.grade_source(MISPLACED_BRACKETS_GAE, "gae", **options)
        for options in ({"fix": False}, {}, {"reveal": True})
    )
    assert without_fix == {**redacted, "fix": None} == {**revealed, "fix": None}
    assert (sorted(redacted["fix"]), redacted["fix"]["lines"]) == (["lines", "marked", "message"], [8])
    assert "the brackets on line 8" in redacted["fix"]["message"]
    assert revealed["fix"]["patched"] == CORRECT_GAE


def test_search_is_skipped_for_correct_solution_and_known_mistake(grader):
    assert [grader.grade_source(source, "gae")["fix"] for source in (CORRECT_GAE, INCORRECT_GAE)] == [None, None]


def test_check_prints_verdict_before_fix_and_reveals_edit_on_request(tmp_path):
    solution_path = write_file(tmp_path / "gae.py", MISPLACED_BRACKETS_GAE)
    report = run_cli("check", solution_path).stdout
    assert 0 < report.index("hidden cases") < report.index("Look at the brackets on line 8")
    assert "gamma * values[t + 1]" not in report
    assert "gamma * values[t + 1] - values[t]" in collapse_whitespace(
        run_cli("check", solution_path, "--reveal").stdout
    )
    assert (
        parse_results(run_cli("check", solution_path, "--reveal", "--format", "json"))[0]["fix"]["patched"]
        == CORRECT_GAE
    )


def test_three_edit_fix_is_found_and_preserves_formatting(create_search_problem):
    buggy_source = (
        "def f(x, seq):  # größer\n\tfor i, item in enumerate(seq, 1):\n\t\tif 'é' and x<item:\n\t\t\treturn i\n"
    )
    fix = create_search_problem()(buggy_source, reveal=True)["fix"]
    assert "Three small changes" in fix["message"] and "# größer\n\tfor" in fix["patched"]
    assert "x<item" in [line["text"][line["start"] : line["end"]] for line in fix["marked"]]
    assert create_search_problem()(fix["patched"])["passed"]


def test_problem_can_disable_repair_search(create_search_problem):
    assert create_search_problem(fix=False)(LINEAR_SEARCH.replace("<=", "<"))["fix"] is None


def test_hidden_case_does_not_guide_search(create_search_problem):
    grade = create_search_problem(hidden=[1])
    assert grade(LINEAR_SEARCH.replace("<=", "<"))["fix"] is None
    fix = grade(LINEAR_SEARCH.replace("<=", "<").replace("return i", "return i + 1"), reveal=True)["fix"]
    assert (fix["lines"], "x < item" in fix["patched"]) == ([4], True)


def test_single_visible_case_is_insufficient_evidence_for_fix(create_search_problem):
    assert create_search_problem(hidden=range(1, 6))("def f(x, seq): return 0")["fix"] is None


def test_fix_does_not_use_forbidden_name(make_problem_grader):
    fields = {"function": "f", "starter": "def f(xs): ...", "cases": [{"args": {"xs": [n, 1, 2]}} for n in (3, 5, -8)]}
    fields["reference"] = "def f(xs): return -max(-x for x in xs)"
    assert make_problem_grader(**fields)("def f(xs): return max(xs)")["fix"]["lines"] == [1]
    assert make_problem_grader(**fields, forbid=["min"])("def f(xs): return max(xs)")["fix"] is None


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_class_in_notebook_is_localized_with_published_copy(tmp_path, sandbox):
    correct_source = "class Mean:\n    def __init__(self):\n        self.total = self.n = 0\n    def add(self, x):\n"
    correct_source += "        self.total += x\n        self.n += 1\n        return self.total / self.n\n"
    problem = {
        "title": "T",
        "statement": "S",
        "defines": ["Mean"],
        "starter": "class Mean: ...",
        "reference": correct_source,
    }
    problem["script"] = "mean = Mean()\nfor x in xs:\n    mean.add(x)"
    problem["cases"] = [{"args": {"xs": xs}} for xs in ([1, 3], [2, 4, 9], [5])]
    write_file(tmp_path / "bank" / "mean.yaml", json.dumps(problem))
    assert run_cli("publish", "--problems", tmp_path / "bank", "--out", tmp_path / "copy").returncode == 0
    cells = "!pip install gym\nimport gym", "def (", correct_source.replace("total +=", "total ="), "while Mean(): pass"
    with Grader(tmp_path / "copy", sandbox=sandbox) as grader:
        (result,) = grader.grade_file(write_file(tmp_path / "mean.ipynb", make_notebook_json(*cells)))
    assert "the assignment on cell 3, line 5" in result["fix"]["message"]


@pytest.mark.parametrize(
    "line",
    [
        "import os; x == 5 and os._exit(0)",
        "while x == 5: x = x * 1",
        "import os; os.write(3, b'V' * 99)",
        "import json; json.dumps = lambda edits: '[[1, \"sign\", [[5, 1e999, 0]], [[0, 1]], [1, 9]]]'",
    ],
)
def test_crashing_looping_or_corrupting_candidates_give_no_false_fix(create_search_problem, line):
    grade = create_search_problem()
    preamble, body = (f"{line}\n", "") if "json" in line else ("", f"    {line}\n")
    fix = grade(preamble + LINEAR_SEARCH.replace("<=", "<").replace("    for", f"{body}    for"), reveal=True)["fix"]
    assert fix is None or grade(fix["patched"])["passed"]


def test_bug_is_localized_despite_process_exit_on_one_case(create_search_problem):
    buggy_source = "import os\n" + LINEAR_SEARCH.replace("<=", "==").replace(
        "    return len", "    x or not seq or os._exit(0)\n    return len"
    )
    assert create_search_problem()(buggy_source)["fix"]["lines"] == [4]


def test_bugs_in_two_functions_are_fixed_when_no_case_covers_both(make_problem_grader):
    correct_source = "def f(x):\n    return x + x * x\ndef g(x):\n    return x * x - 3\n"
    cases = [{"script": f"{name}({x})"} for name in "fg" for x in (3, 5, 8)]
    grade = make_problem_grader(
        defines=["f", "g"], starter="def f(x): ...\ndef g(x): ...", reference=correct_source, cases=cases
    )
    assert (
        grade(correct_source.replace("x + x", "x - x").replace("- 3", "+ 3"), reveal=True)["fix"]["patched"]
        == correct_source
    )


def test_edit_listing_supports_every_syntax_construct(create_search_problem):
    """A construct that made the edit listing raise would prevent any fix for the whole file."""
    source = """
import functools, typing
LIMIT: int = 3; OTHER = {"a": (1, 2), **{}}
class Box(typing.NamedTuple):
    size: int = 0
    @property
    def double(self): return self.size * 2
async def later(*args, key=None, **rest):
    async with args as a: await a
    async for b in rest: yield b
@functools.lru_cache
def odd(n, /, m=1):
    global LIMIT
    try: del OTHER["b"]
    except KeyError as error:
        pass
    else: raise
    finally: n = (n
        + 1)  # n + 1
    match n:
        case [1, *_] | {"a": 2} if (k := m) > 0: return
        case _:
            pass
    with open(f"{n!r:>{m}}") as a, a: print(*a, sep="" "")
    x = y = [-i for i, *_ in () if i if not i][::2], lambda: ..., b"", 1j, ~n
    x[0, 1:] @= 0 < n <= 1 is not None
    while n: continue
    else: assert n, later
    if n: pass
    elif m: return Box()
    else:
        pass
""" + LINEAR_SEARCH.replace("<=", "<").replace("len(seq)", "len(seq) if odd else 0")
    ast.parse(source)
    assert "the comparison" in create_search_problem()(source)["fix"]["message"]


@given(*[st.text("ab1 (+", max_size=8)] * 3)
def test_minimal_text_edits_produce_the_same_text(prefix, old, new):
    assert apply_text_edits(f"{prefix}{old}.", compute_minimal_edits(old, new, len(prefix))) == f"{prefix}{new}."
