"""`--format csv` without `--out` computes no feedback, and must give the same scores."""

import csv

import pytest

from tests.support import make_problem_text, run_cli, write_file

# Incorrect on its first call, and then correct only up to a given number of calls.
STATEFUL_SOLUTION = "calls = []\ndef f(xs):\n    calls.append(0)\n    return sum(xs) + (not 1 < len(calls) <= {})\n"


@pytest.fixture
def run_grade(tmp_path):
    cases = [
        {
            "hidden": hidden,
            "generate": {"count": 3, "sizes": {"n": 8}, "args": {"xs": {"range": [0, 1], "shape": ["n"]}}},
        }
        for hidden in (False, True)
    ]
    text = make_problem_text(function="f", starter="def f(xs): ...", reference="def f(xs): return sum(xs)", cases=cases)
    write_file(tmp_path / "bank" / "p.yaml", text)
    for call_count in (3, 5, 6):
        write_file(tmp_path / "class" / f"limit{call_count}" / "p.py", STATEFUL_SOLUTION.format(call_count))
    return lambda *options: run_cli(
        "grade", tmp_path / "class", "--problems", tmp_path / "bank", "--format", "csv", *options
    )


def test_small_cases_do_not_change_the_score(run_grade, tmp_path):
    without_feedback, with_feedback = run_grade(), run_grade("--out", tmp_path / "out", "--no-fix")
    assert [float(row["p"]) for row in csv.DictReader(without_feedback.stdout.splitlines())] == pytest.approx(
        [2 / 6, 4 / 6, 5 / 6], abs=1e-6
    )
    assert with_feedback.stdout == without_feedback.stdout
    assert "unlisted_" in with_feedback.stderr
    assert "unlisted_" not in without_feedback.stderr
