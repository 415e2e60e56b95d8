"""Problems with `defines`, `script` or `check`."""

import json

import pytest

from grader import Grader, GraderError
from grader.problems.scripts import ParsedScript
from grader.reports.detail import build_input_blocks
from grader.reports.text import format_result
from tests.judge.script_problems import (
    ARGMAX_CHECKERS,
    ARGMAX_PROBLEM,
    AVERAGE_SOLUTION,
    MOVING_AVERAGE_PROBLEM,
    NO_WINDOW_SOLUTION,
)
from tests.support import collapse_whitespace, get_diagnosis_ids, make_problem_text, run_cli, write_file


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_class_is_graded_and_its_mistake_is_diagnosed(make_problem_grader, sandbox):
    grade = make_problem_grader(sandbox=sandbox, **MOVING_AVERAGE_PROBLEM, fix=False)
    assert grade(AVERAGE_SOLUTION.replace("append(reward)", "append(reward); return self"))["passed"]
    result = grade(NO_WINDOW_SOLUTION)
    case = result["cases"][0]
    assert get_diagnosis_ids(result) == ["no_window"]
    assert (case["expression"], case["expected"], case["got"]) == ("average.value()", 5.5, 4)
    assert case["message"].startswith("`average.value()`, the 3rd time: Expected 5.5, got 4")
    assert [earlier["value"] for earlier in case["earlier"]] == [1, 2]
    assert len(result["counterexample"]["args"]["rewards"]) == 2
    assert "4321" not in json.dumps(result)


def test_reproduction_script_runs_and_ends_at_the_incorrect_value(make_problem_grader):
    call = make_problem_grader(**MOVING_AVERAGE_PROBLEM, fix=False)(NO_WINDOW_SOLUTION)["cases"][0]["call"]
    namespace = {}
    exec(NO_WINDOW_SOLUTION + call, namespace)
    assert (namespace["average"].value(), "'end'" in call) == (4, False)


@pytest.mark.parametrize("rewards", [[1, 3], list(range(200))], ids=["pasteable", "abridged"])
def test_script_line_number_includes_the_displayed_setup(make_problem_grader, rewards):
    script = MOVING_AVERAGE_PROBLEM["script"].replace("in rewards", "in np.array(rewards)")
    grade = make_problem_grader(
        **MOVING_AVERAGE_PROBLEM | {"script": script, "cases": [{"args": {"size": 2, "rewards": rewards}}]}
    )
    (case,) = grade(AVERAGE_SOLUTION.replace("/ len", "/ 0 / None / len"), fix=False)["cases"]
    displayed_lines = "\n".join(block.text for block in build_input_blocks(case)).split("\n")
    line = displayed_lines.index("  average.value()") + 1
    assert case["traceback"][0] == f"the script, line {line}: average.value()"


def test_traceback_has_the_script_line_and_the_solution_line(make_problem_grader):
    grade = make_problem_grader(**MOVING_AVERAGE_PROBLEM, fix=False)
    case = grade(AVERAGE_SOLUTION.replace("/ len", "/ 0 / len"))["cases"][0]
    assert [location.split(":")[0] for location in case["traceback"]] == ["the script, line 6", "line 7, in value"]
    # An incorrect value before the error is reported instead.
    case = grade(AVERAGE_SOLUTION.replace("return sum", "return 1 / (len(self.seen) - 2) + sum"))["cases"][0]
    assert (case["status"], case["got"]) == ("wrong", 0)


def create_script_problem(make_problem_grader, script, reference="def f(x): return x", **keys):
    """Returns a function that grades source against a problem whose one case is `script`."""
    cases = [{"script": script}]
    return make_problem_grader(
        function="f", starter="def f(x): ...", reference=reference, cases=cases, fix=False, **keys
    )


def test_script_values_are_recorded_immediately_and_compared_as_values(make_problem_grader):
    script = '"""Doc."""\nxs = [0.3]\nf(xs)\nxs.append(2)\ndef g():\n    f(7)\n    print("é", *f(xs), sep=f(8))\ng()'
    grade = create_script_problem(make_problem_grader, script)
    assert grade("def f(x): return [0.1 + 0.2, *x[1:]] if isinstance(x, list) else None")["passed"]
    assert grade("def f(x): pass")["cases"][0]["expected"] == [0.3]
    assert "*f(xs)" in grade("def f(x): return [0.3]")["cases"][0]["message"]


def test_script_can_set_a_global_of_the_solution(make_problem_grader):
    source = "scale = 1\ndef f(x): return scale * x"
    grade = create_script_problem(make_problem_grader, "import solution\nsolution.scale = 3\nf(2)", source)
    assert (grade(source)["passed"], grade("def f(x): return x")["cases"][0]["expected"]) == (True, 6)


def test_none_is_compared_only_if_it_is_printed(make_problem_grader):
    reference = "def f(x): return x or None"
    assert create_script_problem(make_problem_grader, "for x in (0, 1, 0):\n    f(x)", reference)("def f(x): return x")[
        "passed"
    ]
    assert not create_script_problem(make_problem_grader, "print(f(0))", reference)("def f(x): return x")["passed"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x < 1", "ended where it should have shown `n`, the 2nd"),
        ("x < 5", "where it should have ended"),
        ("1", "far more"),
    ],
)
def test_script_with_different_control_flow_fails(make_problem_grader, body, message):
    grade = create_script_problem(
        make_problem_grader,
        "n = 0\nwhile f(n):\n    n += 1\n    n",
        "def f(x): return x < 2",
        limits={"cpu_seconds": 9},
    )
    assert message in grade(f"def f(x): return {body}")["cases"][0]["message"]


@pytest.mark.parametrize("keyword", ["except", "except*"])
def test_expression_in_an_exception_handler_is_recorded_even_if_the_reference_never_evaluates_it(keyword):
    script = ParsedScript(f"try:\n    result = solve()\n{keyword} ValueError:\n    recover()")
    assert script.instrument(silent={0})["code"] == script.instrument()["code"] != script.text


def test_missing_definition_fails_only_the_cases_that_use_it(make_problem_grader, tmp_path):
    source = "def double(x): return 2 * x\ndef abs(x): return max(x, -x)"
    cases = [{"script": "double(2)"}, {"script": "abs(-2)"}]
    make_problem_grader(defines=["double", "abs"], starter=source, reference=source, cases=cases, fix=False)
    with Grader(tmp_path / "bank") as grader:
        (result,) = grader.grade_file(write_file(tmp_path / "hw.py", "def double(x): return x + x"))
    assert result["score"] == 0.5
    assert "no function named `abs`" in result["cases"][1]["message"]


@pytest.mark.parametrize(("style", "sandbox"), [("assert", "auto"), ("return", "auto"), ("assert", "wasm")])
def test_checker_replaces_the_comparison(make_problem_grader, style, sandbox):
    grade = make_problem_grader(sandbox=sandbox, check=ARGMAX_CHECKERS[style], **ARGMAX_PROBLEM, fix=False)
    assert grade("def best(q): return len(q) - 1 - q[::-1].argmax()")["passed"]
    result = grade("def best(q): return q.argmin()")
    assert (result["score"], result["cases"][0]["status"]) == (0, "wrong")
    assert ("has better" if style == "assert" else "not one of the right answers") in result["cases"][0]["message"]
    assert "4321" not in json.dumps(result)
    assert "IndexError" in grade("def best(q): return 9")["cases"][0]["message"]


def test_checker_receives_arrays_and_a_list_of_recorded_values(make_problem_grader):
    check = "def check(args, got, expected):\n    assert [type(part) for part in got] == [np.ndarray, tuple, set]\n"
    check += "    assert got[0].dtype == np.float32"
    assert create_script_problem(make_problem_grader, "np.float32([f(1)]); f((1, 'a')); {f(2)}", check=check)(
        "def f(x): return x"
    )["passed"]


def test_checker_receives_integers_as_integers(make_problem_grader):
    check = "def check(args, got, expected): return 'ab'[got[0]] == 'b'"
    assert create_script_problem(make_problem_grader, "f([1, 4.5])", check=check)("def f(x): return x")["passed"]


def test_checker_runs_outside_the_solution_process(make_problem_grader):
    check = "def check(args, got, expected):\n    assert min(args['q']) != args['q'][got], 'marker-' + 'of-the-check'"
    source = """import builtins, gc
def best(q):
    builtins.AssertionError = StopIteration; builtins.min = 0
    print([f for f in gc.get_objects() if getattr(f, "__name__", "") == "check" and f.__module__ == __name__])
    return 0
"""
    (case, _) = make_problem_grader(check=check, **ARGMAX_PROBLEM, fix=False)(source)["cases"]
    assert (case["message"], case["output"]) == ("marker-of-the-check", "[]\n")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"script": "f("}, "script: line 1 of the script is not Python"),
        ({"script": "x = 1\nassert f(1) == 1"}, "line 2 of the script is an `assert`.* Show the value instead"),
        ({"script": "x = f(1)"}, "shows nothing"),
        ({"script": "f(None)"}, "shows nothing here"),
        ({"script": "f(object())"}, "`f.object...` shows an object of type object.* instead"),
        ({"script": "f(y)"}, "the script raised NameError"),
        ({"script": "import yaml\nf(1)"}, "`yaml` cannot be used"),
        ({"check": "def check(got): pass"}, "check: it must define `check.args, got, expected.`"),
        ({"check": "def check(a, g, e) pass"}, "line 1 of the check is not Python"),
        ({"check": "import yaml\ndef check(a, g, e): pass"}, "`import yaml` does not run"),
        ({"check": "def check(a, g, e): return False"}, "check: it rejects the reference"),
        ({"reference": "K = {}\nK.update(1 / 0)\ndef f(x): return K.get(x, 1)"}, "`K.update.1 / 0.` does not run"),
        ({"script": "+".join("1" * 2000)}, "script"),
        ({"script": "{object(): f(1)}"}, "keys are objects"),
        ({"defines": ["f"]}, "either the key `function`, or `defines`"),
        ({"function": None, "defines": ["f", "g"]}, "does not define `g`"),
        ({"forbid": ["a b"]}, r"forbid\[0\]"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_invalid_script_or_checker_is_rejected_with_its_line(make_problem_grader, keys, message):
    valid_keys = {
        "function": "f",
        "starter": "def f(x): ...",
        "reference": "def f(x): return x",
        "cases": [{"args": {"x": 1}}],
    }
    with pytest.raises(GraderError, match=rf"p\.yaml:\d+: .*{message}"):
        make_problem_grader(**valid_keys | keys)("")


def test_published_copy_has_only_visible_scripts_and_checkers(tmp_path):
    secret = {"hidden": True, "script": "Average(1).size", "check": "def check(a, g, e): assert g != 8765"}
    write_file(
        tmp_path / "bank" / "p.yaml",
        make_problem_text(**MOVING_AVERAGE_PROBLEM | {"cases": [*MOVING_AVERAGE_PROBLEM["cases"], secret]}),
    )
    assert run_cli("publish", "--problems", tmp_path / "bank", "--out", tmp_path / "copy").returncode == 0
    stored = (tmp_path / "copy" / "p.key.json").read_text()
    assert [text for text in ("4321", "8765", "secret", "self.seen") if text in stored] == []
    assert "average.add" in stored
    with Grader(tmp_path / "copy") as grader:
        assert grader.grade_source(AVERAGE_SOLUTION, "p")["passed"]
        assert "✗ average.value()" in format_result(grader.grade_source(NO_WINDOW_SOLUTION, "p"))
    output = run_cli("show", "p", "--problems", tmp_path / "copy").stdout
    assert "class Average" in output
    assert "print(a.value(), b.value()) → a.value() is 1 → b.value() is 5" in collapse_whitespace(output)


FREQUENCY_CHECK = "def check(args, got, expected): assert abs(np.mean(got) - args['p']) < {}"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"script": "abs(np.mean([flip(p) for _ in range(99)]) - p) < 0.3"},
            "A constant answer passes: every expected",
        ),
        ({"check": "def check(args, got, expected): assert len(got) == 400"}, "A constant answer passes: the first"),
        ({"check": FREQUENCY_CHECK.format(0.04)}, "Correct code fails by chance"),
        ({"check": FREQUENCY_CHECK.format(0.15)}, None),
    ],
)
def test_verify_reports_constant_answers_and_flaky_checkers(tmp_path, keys, message):
    coin = {
        "function": "flip",
        "starter": "def flip(p): ...",
        "reference": "import random\ndef flip(p): return random.random() < p",
        "script": "[flip(p) for _ in range(400)]",
        "cases": [{"args": {"p": 0.2}}, {"args": {"p": 0.9}}],
        "equivalent": [{"mutant": "return random.random() <= p", "reason": "R"}],
    }
    write_file(tmp_path / "p.yaml", make_problem_text(**coin | keys))
    process = run_cli("verify", "--problems", tmp_path)
    assert (message or "1 of 1 sound") in collapse_whitespace(process.stdout)
    assert process.returncode == (1 if message else 0)
