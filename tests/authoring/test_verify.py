"""`grader verify`, and the problem that `grader new` creates."""

import json
import re

import pytest

from grader import Grader
from grader.authoring.mutation_testing import generate_mutants
from grader.authoring.verify import verify_problem
from grader.sandbox.selection import resolve_sandbox
from grader.utils.packages import find_missing_packages
from tests.support import RUNNING_MEAN, make_problem_text, run_cli, write_file

CLAMP = """\
title: Clamp
function: clamp
statement: Return `x`, or `limit` if that is smaller.
starter: "def clamp(x, limit): ..."
reference: |
  def clamp(x, limit):
      return limit if x > limit else x
cases:
  - args: {x: 1, limit: 2}
  - args: {x: 5, limit: 3}
equivalent:
  - {mutant: "return limit if x >= limit else x", reason: Both branches agree where they are equal.}
  - {mutant: "def clamp(limit, x):", reason: The minimum is symmetric.}
"""
ONE_BRANCH_CLAMP = CLAMP.replace("{x: 5, limit: 3}", "{x: 3, limit: 5}")
ONE_CASE_WITHOUT_MUTANTS = make_problem_text(
    function="f", starter="def f(s): ...", reference="def f(s): return s.upper()", cases=[{"args": {"s": "a"}}]
)
DISTINCT_VALUES = """\
title: Distinct values
function: distinct
statement: Return the distinct values of `xs`.
starter: "def distinct(xs): ..."
reference: "def distinct(xs): return list(set(xs))"
cases:
  - args: {xs: [3, 1, 3]}
  - args: {xs: [2]}
"""
UNSEEDED_GENERATOR = "\"def generate(*_): return dict(x=__import__('os').urandom(1)[0], limit=9)\""


@pytest.fixture(scope="module")
def verify(tmp_path_factory):
    """Returns a function that verifies the text of a problem file, and returns its status and findings."""
    path = write_file(tmp_path_factory.mktemp("bank") / "p.yaml", RUNNING_MEAN)
    with Grader(path.parent) as grader:

        def verify_text(text):
            write_file(path, text)
            report = verify_problem(grader, "p")
            return report["status"], "\n".join(report["findings"])

        yield verify_text


def test_every_bundled_problem_is_sound():
    process = run_cli("verify", timeout=1800)  # In the wasm sandbox it takes minutes.
    assert process.returncode == 0, process.stdout
    problem_count = 34 if find_missing_packages(["torch"], resolve_sandbox()) else 39
    assert f"{problem_count} of {problem_count} sound" in process.stdout
    assert "For your own, add --problems" in process.stderr


@pytest.mark.parametrize(
    "text",
    [RUNNING_MEAN, CLAMP, DISTINCT_VALUES.replace("list(set(xs))", "set(xs)")],
    ids=["minimal", "with equivalents", "returns a set"],
)
def test_sound_problem_has_no_findings(verify, text):
    assert verify(text) == ("sound", "")


def format_mistakes_yaml(*edits):
    return "mistakes:\n" + "".join(
        f"  - {{id: m{index}, message: M, edit: {edit}}}\n" for index, edit in enumerate(edits)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ONE_BRANCH_CLAMP, "+ return x"),
        (ONE_CASE_WITHOUT_MUTANTS, "A constant answer passes"),
        (DISTINCT_VALUES, 'depends on the order of a set, in case "case 1"'),
        (DISTINCT_VALUES.replace("[3, 1, 3]", "[b, a, b]"), "depends on the order of a set"),
        (CLAMP.replace("x >= limit", "x == 0"), "no such mutant survives"),
        (CLAMP.replace(": ...", ": return min(x, limit)"), "The starter passes"),
        (CLAMP.replace(": ...", ": ...\\nimport torch"), "A statement of the starter is skipped"),
        (CLAMP.replace("else x\nc", "else __import__('os').urandom(8).hex()\nc"), "from one run to the next"),
        (RUNNING_MEAN + "forbid: [numpy.cumsum]", "must be solved without `numpy.cumsum`"),
        (RUNNING_MEAN.replace("return np", "return np.round(np").replace("+ 1)", "+ 1), 2)"), "has no `round`"),
        (
            CLAMP + format_mistakes_yaml("{'x > limit': 'x > limit + 1'}"),
            "`m0` passes every case that a learner can see",
        ),
        (
            CLAMP + format_mistakes_yaml("{'else x': 'else 0'}", "{'else x': 'else x - 1'}"),
            "`m0` cannot be told apart from `m1`",
        ),
        (CLAMP + format_mistakes_yaml("{'x > limit': 'x[0]'}"), "`m0` cannot be recognised"),
        (CLAMP + "round: 2\n", "Truncation passes as rounding"),
        (
            CLAMP.replace("cases:\n", f"cases:\n  - generate: {{code: {UNSEEDED_GENERATOR}}}\n"),
            "different cases each time",
        ),
        (CLAMP + 'theory: ">>> clamp(7, 0.25)\\n0.26"', "`clamp(7, 0.25)` gives 0.25, not 0.26"),
    ],
    ids=lambda value: value[-30:],
)
def test_weak_problem_reports_its_finding(verify, text, message):
    status, findings = verify(text)
    assert status == "weak"
    assert message in findings


@pytest.mark.parametrize("extra_yaml", ["hnits: []", "prerequisites: [absent]", "prerequisites: [p]"])
def test_invalid_problem_reports_its_line(verify, extra_yaml):
    status, findings = verify(RUNNING_MEAN + extra_yaml)
    assert status == "invalid"
    assert "p.yaml:17" in findings


@pytest.mark.parametrize(
    ("text", "exit_status", "message"),
    [(ONE_BRANCH_CLAMP, 1, "+ return x"), (RUNNING_MEAN + "hnits: []", 2, "p.yaml:17")],
    ids=["weak", "invalid"],
)
def test_command_reports_findings_as_json_and_sets_exit_status(tmp_path, text, exit_status, message):
    write_file(tmp_path / "p.yaml", text)
    process = run_cli("verify", "--problems", tmp_path, "--format", "json")
    assert process.returncode == exit_status
    assert message in "\n".join(json.loads(process.stdout)["problems"][0]["findings"])


def test_suggested_case_kills_surviving_mutant(verify):
    weak_problem = CLAMP.replace(
        "  - args: {x: 5, limit: 3}\n", "  - generate: {count: 1, args: {x: {range: [-9, 0.5]}, limit: 0}}\n"
    )
    status, findings = verify(weak_problem)
    suggested_case = re.search(r"Add to `cases`:\n(.*)", findings)[1]
    assert (status, "  + return x" in findings) == ("weak", True)
    assert verify(weak_problem.replace("cases:\n", f"cases:\n{suggested_case}\n")) == ("sound", "")


def test_each_mutation_operator_generates_a_mutant():
    mutated_lines = {
        mutant.mutated_line
        for mutant in generate_mutants("def f(a: int, n):\n return sum(a - 2 * t for t in range(n))", ["f"])
    }
    for expected in ("a + 2 * t", "a - 3 * t", "range(n - 1)", "range(1, n)", "def f(n, a", "(2 * t for", "2 * t - a"):
        assert any(expected in line for line in mutated_lines), expected


def test_new_problem_is_sound_and_is_never_overwritten(tmp_path):
    assert run_cli("new", "my-problem", cwd=tmp_path).returncode == 0
    assert run_cli("verify", "--problems", "problems", cwd=tmp_path).returncode == 0
    write_file(tmp_path / "problems" / "my_problem.yaml", "work")
    assert run_cli("new", "my_problem", cwd=tmp_path).returncode == 2
    assert (tmp_path / "problems" / "my_problem.yaml").read_text() == "work"
    assert run_cli("new", "../up", cwd=tmp_path).returncode == 2
