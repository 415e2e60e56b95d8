"""Under wasm, a test suite gives the verdicts that Linux gives, or an error that names the difference."""

from contextlib import closing

import pytest

from grader.grading.problem_grader import ProblemGrader
from grader.models.answer_key_json import parse_answer_key
from grader.models.source import Source
from grader.sandbox.selection import open_sandbox
from grader.sandbox.suite.runner import collect_tests
from grader.utils.errors import PlatformLimitError, SandboxError
from tests.sandbox.kernels import linux_only
from tests.sandbox.suite.support import list_failures, make_program, make_suite, read_sample, record_all_tests
from tests.suites.support import get_statuses, write_bank
from tests.support import run_cli

pytestmark = linux_only

WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "the", "lazy", "dog"]
REFERENCE = """
import numpy as np
def unique(words): return list(set(words))
def decay(rate): return rate * np.ones(2)
"""
TESTS = f"""
from homework import decay, unique

def test_unique():
    assert sorted(unique({WORDS})) == {sorted(set(WORDS))}

def test_decay():  # The null hypothesis is that it is exact.
    assert decay(0.5).tolist() == [0.5, 0.5]
"""
ORDER_TESTS = f"from homework import unique\ndef test_order(): assert unique({WORDS}) == {sorted(set(WORDS))}"
MODULE_TESTS = "import resource, homework\ndef test_decay(): assert len(homework.decay(1)) == 2"


@pytest.fixture(scope="module")
def sandbox():
    with closing(open_sandbox("wasm")) as wasm_sandbox:
        yield wasm_sandbox


@pytest.fixture(scope="module")
def grade_source(sandbox, tmp_path_factory):
    """Grades under wasm, against a copy that was published under Linux."""
    directory = tmp_path_factory.mktemp("suites")
    keys = {"module": "homework", "starter": "def unique(words): ...\ndef decay(rate): ...", "reference": REFERENCE}
    sorted_reference = REFERENCE.replace("list(", "sorted(")
    for problem_id, tests, overrides in [
        ("plain", TESTS, {"limits": {"cpu_seconds": 0.2}}),
        ("order", ORDER_TESTS, {"reference": sorted_reference}),
        ("module", MODULE_TESTS, {}),
    ]:
        path = f"test_{problem_id}.py"
        bank = write_bank(directory, {path: tests}, problem_id, tests=[path], **keys | overrides)
    completed = run_cli("publish", "--problems", bank, "--sandbox", "linux", "--out", directory / "copy")
    assert completed.returncode == 0, completed.stderr

    def grade(source, problem_id):
        answer_key = parse_answer_key((directory / "copy" / f"{problem_id}.key.json").read_text(encoding="utf-8"))
        return ProblemGrader(answer_key).grade_solution(Source(source), sandbox, submission="homework.py", learner="")

    return grade


def test_sample_passes_except_for_what_webassembly_lacks(sandbox):
    files = read_sample("standard_library")
    program = make_program(files.pop("solution.py"), support_files=(("shapes.py", files.pop("shapes.py").encode()),))
    run, _ = record_all_tests(sandbox, program, make_suite(files))
    assert len(run.outcomes) > 80
    assert list_failures(run.outcomes) == {
        "tests/test_objects.py::test_exceptions": "PermissionError: [Errno 2] gone: 'a.txt'",
        "tests/test_environment.py::test_warnings_and_logs": "Failed: DID NOT RAISE FloatingPointError",
    }


def test_correct_solution_passes_though_its_sets_have_another_order(grade_source):
    assert grade_source(REFERENCE + "import gym\ngym.make('Taxi')", "plain")["passed"]


def test_top_level_error_fails_the_import(grade_source):
    assert get_statuses(grade_source(REFERENCE + "1 / 0", "plain")) == {"test_unique": "error", "test_decay": "error"}


def test_incorrect_solution_fails_with_the_call_and_cannot_find_the_tests(grade_source):
    source = """
import gc, os
def unique(words): return set(words[1:6])
def decay(rate):
    names = [value.__name__ for value in gc.get_objects() if type(value) is type(decay)]
    print(os.path.exists("/suite"), "test_decay" in names)
    raise ValueError(rate)
"""
    result = grade_source(source, "plain")
    assert get_statuses(result) == {"test_unique": "wrong", "test_decay": "error"}
    assert (result["cases"][1]["call"], result["cases"][1]["output"]) == ("decay(0.5)", "False False\n")


def test_timeout_in_python_is_a_verdict_and_later_tests_run(grade_source):
    source = REFERENCE + "def unique(words):\n    for _ in iter(int, 1): pass"
    assert get_statuses(grade_source(source, "plain")) == {"test_unique": "timeout", "test_decay": "passed"}


@pytest.mark.parametrize(
    ("source", "problem_id", "cause"),
    [
        (REFERENCE, "order", "order of a set"),
        (REFERENCE.replace("ones(2)", "ones(1).repeat(2) * 2"), "module", "standard module `resource`"),
        (REFERENCE.replace("rate *", "np.nextafter(rate, 1) *"), "plain", "round-off"),
        (REFERENCE + "def decay(rate): np.linalg.matrix_power(np.ones((1500, 1500)), 99)", "plain", "compiled code"),
    ],
    ids=["set order", "module", "round-off", "speed"],
)
def test_failure_that_linux_might_not_have_is_an_error(grade_source, source, problem_id, cause):
    with pytest.raises(PlatformLimitError, match=cause):
        grade_source(source, problem_id)


def test_hypothesis_is_refused(sandbox):
    suite = make_suite({"test_property.py": "from hypothesis.strategies import text"})
    with pytest.raises(SandboxError, match="`hypothesis` needs the Linux sandbox"):
        collect_tests(sandbox, make_program("def f(): ..."), suite)
