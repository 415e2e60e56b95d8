"""Problems with scripts, custom checks, support files and tests, and the bundled agents, in Chromium with Pyodide."""

import pytest
from playwright.sync_api import expect

from grader.problems.bank import ProblemBank
from tests.judge.script_problems import (
    ARGMAX_CHECKERS,
    ARGMAX_PROBLEM,
    AVERAGE_SOLUTION,
    MOVING_AVERAGE_PROBLEM,
    NO_WINDOW_SOLUTION,
)
from tests.sandbox.wasm.gymnasium_problem import ROLLOUT_PROBLEM, ROLLOUT_SOLUTION
from tests.site.support import SiteDriver, StaticFileServer, copy_bundled_bank
from tests.suites.support import REFERENCE, STARTER
from tests.support import make_problem_text, read_reference, run_cli, write_file

PASSING_VERDICT = "The cases here pass"
AGENT_PROBLEMS = [
    problem for problem, metadata in ProblemBank().metadata_by_id.items() if metadata["topic"] == "Agents"
]
READS_SUPPORT_FILES = "import maze\ndef f(): return maze.SIZE, open('map.csv').read()"
SUITE_SOLUTION = f"""{REFERENCE}\
def greet(path): path.write_text(input()), print("done"), open(path).close()
async def fetch(): return 1
"""
SUITE_TESTS = """\
import asyncio, pytest
from returns import *

def test_decay():
    assert discount([1, 2, 4], 0.5) == pytest.approx([3, 4, 4])

def test_negative():
    with pytest.raises(ValueError):
        discount([1], -1)

def test_input_and_output(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("builtins.input", lambda: "hello")
    greet(tmp_path / "out.txt")
    assert ((tmp_path / "out.txt").read_text(), capsys.readouterr().out) == ("hello", "done\\n")

def test_coroutine():
    assert asyncio.run(fetch()) == 1

@pytest.mark.hidden
def test_hidden():
    assert discount([31337], 0) == [31337]
"""


@pytest.fixture(scope="module")
def driver(browser, isolated_home, tmp_path_factory):
    directory = tmp_path_factory.mktemp("homework")
    support_file_fields = {
        "function": "f",
        "starter": "def f(): ...",
        "reference": READS_SUPPORT_FILES,
        "cases": [{"args": {}}],
    }
    bank_files = {
        "average.yaml": make_problem_text(**MOVING_AVERAGE_PROBLEM),
        "best.yaml": make_problem_text(**ARGMAX_PROBLEM, check=ARGMAX_CHECKERS["assert"]),
        "given.yaml": make_problem_text(**support_file_fields, files=["maze.py", "map.csv"]),
        "tiny.yaml": make_problem_text(
            **support_file_fields | {"reference": "def f(): return 0.2, 3e-7, 0.1 + 0.2 - 0.3"}
        ),
        "rollout.yaml": make_problem_text(**ROLLOUT_PROBLEM),
        "returns.yaml": make_problem_text(
            starter=STARTER, reference=SUITE_SOLUTION, tests=["test_returns.py"], limits={"cpu_seconds": 0.6}
        ),
        "test_returns.py": SUITE_TESTS,
        "maze.py": "SIZE = 3",
        "map.csv": "1,2",
    }
    copy_bundled_bank(directory)
    for name, text in bank_files.items():
        write_file(directory / "problems" / name, text)
    problems = [*AGENT_PROBLEMS, *(name.removesuffix(".yaml") for name in bank_files if name.endswith(".yaml"))]
    problem_options = [f"--problem={problem}" for problem in problems]
    process = run_cli("publish", "--web", "--out=out", "--problems=problems", *problem_options, cwd=directory)
    assert process.returncode == 0, process.stderr
    with StaticFileServer(directory / "out") as server, browser.new_context() as context:
        driver = SiteDriver(context.new_page(), server)
        yield driver
        assert not driver.errors


def test_script_cases_grade_a_class_definition(driver):
    page = driver.navigate("average")
    assert "b.value() is 5" in page.inner_text(".example:has-text('two')")
    assert PASSING_VERDICT in driver.run_solution(AVERAGE_SOLUTION)
    driver.run_solution(NO_WINDOW_SOLUTION)
    assert driver.get_texts(".finding") == ["M"]
    assert page.inner_text(".evidence .step.wrong") == "average.value()"
    assert "average = Average(size)" in page.inner_text(".evidence .call")


def test_custom_check_decides_verdict(driver):
    driver.navigate("best")
    assert PASSING_VERDICT in driver.run_solution("def best(q): return len(q) - 1 - q[::-1].argmax()")
    assert "has better" in driver.run_solution("def best(q): return q.argmin()")


def test_gymnasium_is_fetched_on_first_use_and_gives_native_trajectories(driver):
    driver.navigate("rollout")
    assert not any("gymnasium" in path for path in driver.server.requested_paths)
    assert PASSING_VERDICT in driver.run_solution(ROLLOUT_SOLUTION)
    assert PASSING_VERDICT in driver.run_solution(ROLLOUT_SOLUTION)  # After the first run's modules have been restored.
    assert sum("gymnasium" in path for path in driver.server.requested_paths) == 1


def test_tolerance_applies_to_each_value_separately(driver):
    driver.navigate("tiny")
    assert PASSING_VERDICT in driver.run_solution("def f(): return 0.2, 3e-7, 0.0")
    assert "expected 3e-07, got 0" in driver.run_solution("def f(): return 0.2, 0.0, 0.0")


@pytest.mark.parametrize("problem", AGENT_PROBLEMS)
def test_reference_of_agent_problem_passes(driver, problem):
    driver.navigate(problem)
    assert PASSING_VERDICT in driver.run_solution(read_reference(problem))


def test_incorrect_training_loop_shows_diagnosis_and_learning_curve(driver):
    page = driver.navigate("train_reinforce")
    report = driver.run_solution(read_reference("train_reinforce").replace("+= lr", "-= lr"))
    assert "step against the gradient" in report
    plot = page.locator(".evidence .plot")
    assert plot.is_visible() and plot.locator("figcaption span").all_inner_texts() == ["expected", "got"]


def test_support_files_load_and_failing_top_level_statements_are_skipped(driver):
    driver.navigate("given")
    report = driver.run_solution(f"!pip install gym\nimport gym\n{READS_SUPPORT_FILES}\nwhile id(0): pass")
    assert PASSING_VERDICT in report
    assert all(
        message in report for message in ("line 1: !pip", "line 2: ModuleNotFound", "line 5: It ran for too long")
    )


def test_pyodide_matches_linux_python_or_reports_platform_limit(driver):
    driver.navigate("given")
    source = """
lazy import numpy as np
import sys, zoneinfo
def f():
    assert (np.arange(1000) ** 3).sum() == 249_500_250_000 < sys.maxsize
    assert np.random.randint(9, size=2).dtype == np.argsort([2, 1]).dtype == np.int64
    assert zoneinfo.ZoneInfo("Europe/Paris").key
    try:
        open("output.txt", "w")
    except PermissionError:
        return 3, "1,2"
"""
    assert PASSING_VERDICT in driver.run_solution(source)
    assert PASSING_VERDICT in driver.run_solution(source)  # After the modules of the first run have been restored.
    report = driver.run_solution("def f(): return len(range(2**40))")
    assert "This is no verdict" in report
    assert "32-bit integers" in driver.get_texts("pre.printed")[0]


def test_suite_passes_with_fixtures_and_fetches_pytest_on_first_use(driver):
    page = driver.navigate("returns")
    assert not any("pytest" in path for path in driver.server.requested_paths)
    assert "def test_decay" in page.text_content(".test-file")
    assert "31337" not in page.content()
    page.wait_for_selector("#python.ready")
    assert "4 of 4" in driver.run_solution(SUITE_SOLUTION)
    assert "ZeroDivisionError" in driver.run_custom_input("1 / 0")


def test_failed_test_shows_its_assertion_and_the_incorrect_call(driver):
    driver.navigate("returns")
    report = driver.run_solution(SUITE_SOLUTION.replace("gamma * total", "total"))
    assert "3 of 4 cases pass" in report
    assert "assert discount([1, 2, 4], 0.5) == pytest.approx([3, 4, 4])" in report
    assert "expected 3, got 7" in report
    assert "line 9, in greet" in driver.run_solution(SUITE_SOLUTION.replace("input()", "1 / 0"))


def test_top_level_error_fails_the_tests_unless_the_sandbox_causes_it(driver):
    driver.navigate("returns")
    report = driver.run_solution(SUITE_SOLUTION + "1 / 0")
    assert "0 of 4 cases pass" in report
    assert "line 11: ZeroDivisionError" in report
    assert "4 of 4" in driver.run_solution(SUITE_SOLUTION + "import gym\ngym.make('Taxi')")


def test_endless_loop_in_a_test_is_ended(driver):
    driver.navigate("returns")
    report = driver.run_solution(SUITE_SOLUTION.replace("if gamma < 0:", "while gamma < 0: pass\n    if False:"))
    assert "3 of 4 cases pass" in report
    report = driver.run_solution(SUITE_SOLUTION + "def greet(path):\n    for _ in iter(int, 1): pass")
    assert "Your code was ended in the test “test_input_and_output”" in report


def test_fix_is_found_for_a_failed_test(driver):
    page = driver.navigate("returns")
    driver.run_solution(SUITE_SOLUTION.replace("reward + gamma", "reward - gamma"))
    expect(page.locator("#editor .suspect-line")).to_contain_text("reward - gamma", timeout=120_000)
