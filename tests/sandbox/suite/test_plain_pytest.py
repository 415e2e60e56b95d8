"""Tests that pass under plain pytest also pass across the boundary, and those that fail say why."""

import subprocess
import sys

import pytest

from grader.models.codec import unpack_value
from grader.models.values import to_python
from grader.sandbox.suite.runner import collect_tests
from tests.sandbox.suite.support import list_failures, make_program, make_suite, read_sample, record_all_tests
from tests.support import write_file


@pytest.mark.parametrize(
    ("name", "packages"),
    [("standard_library", ()), ("reflection", ()), ("libraries", ("gymnasium", "pandas")), ("torch", ("torch",))],
)
def test_sample_passes_under_the_permissions_of_its_reference(sandbox, name, packages):
    for package in packages:
        pytest.importorskip(package)
    files = read_sample(name)
    support_files = (("shapes.py", files.pop("shapes.py").encode()),) if "shapes.py" in files else ()
    program = make_program(files.pop("solution.py"), imports=("numpy", *packages), support_files=support_files)
    reference_run, runner = record_all_tests(sandbox, program, make_suite(files))
    assert len(reference_run.outcomes) >= 5
    assert list_failures(reference_run.outcomes) == {}
    # The output differs from the reference's, so pytest must run.
    noisy_source = program.source.text + "\n_f = f\ndef f(x):\n    print()\n    return _f(x)\n"
    run = runner.run_tests(sandbox, program._replace(source=program.source._replace(text=noisy_source)))
    assert list_failures(run.outcomes) == {}


@pytest.mark.parametrize("name", ["standard_library", "reflection"])
def test_sample_passes_under_plain_pytest(tmp_path, name):
    files = read_sample(name)
    for path, text in files.items():
        write_file(tmp_path / path, text)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", *make_suite(files).targets]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout


FAILING_TESTS = """
import unittest, pytest
from solution import f

def test_value():
    assert f([1, 2]) == [2, 4]

def test_error():
    f([])

@pytest.mark.hidden
@pytest.mark.weight(3)
def test_subtests(subtests):
    for value in (1, 2):
        with subtests.test():
            assert f([value]) == [2 * value]

class TestUnittest(unittest.TestCase):
    def test_subtests(self):
        for value in (2, 1):
            with self.subTest():
                self.assertEqual(f([value]), [2 * value])

@pytest.mark.skip(reason="later")
def test_skipped(): ...
"""


def test_failures_give_the_statement_the_call_and_the_solutions_line(sandbox):
    reference = make_program("def f(xs): return [2 * x for x in xs]")
    reference_run, runner = record_all_tests(sandbox, reference, make_suite({"test_f.py": FAILING_TESTS}))
    assert [(test.line, test.is_hidden, test.weight) for test in reference_run.tests[1:3]] == [
        (8, False, 1),
        (11, True, 3),
    ]
    solution = make_program("def f(xs):\n    print(xs[0])\n    return [x + 1 for x in xs]")
    value, error, *others = runner.run_tests(sandbox, solution).outcomes
    assert (value.line, value.statement, value.last_call) == (6, "assert f([1, 2]) == [2, 4]", "f([1, 2])")
    assert value.message.startswith("assert [2, 3] == [2, 4]")
    assert value.execution.output == "1\n"
    assert [to_python(unpack_value(packed)) for packed in value.differences[0][1:]] == [[2, 4], [2, 3]]
    assert (error.execution.exception, error.execution.frames[-1].line) == ("IndexError", 2)
    assert [outcome.status for outcome in others] == ["failed", "failed", "skipped"]


def test_missing_name_fails_the_file_that_imports_it(sandbox):
    files = {
        "test_f.py": "from solution import f\ndef test_f(): f()",
        "test_g.py": "from solution import g\ndef test_g(): g()",
    }
    _, runner = record_all_tests(sandbox, make_program("f = g = lambda: 0"), make_suite(files))
    failures = list_failures(runner.run_tests(sandbox, make_program("f = lambda: 0")).outcomes)
    assert failures == {"test_g.py::test_g": "ImportError: cannot import name 'g' from 'solution'"}


def test_invalid_test_file_is_a_collection_error(sandbox):
    (error,) = collect_tests(
        sandbox, make_program("f = len"), make_suite({"test_f.py": "def test(:"})
    ).collection_errors
    assert error.node_id == "test_f.py"
    assert "SyntaxError" in error.message


def test_missing_name_in_conftest_fails_the_tests_below_it(sandbox):
    files = {"tests/conftest.py": "from solution import g", "tests/test_f.py": "def test_f(): pass"}
    _, runner = record_all_tests(sandbox, make_program("f = g = lambda: 0"), make_suite(files))
    failures = list_failures(runner.run_tests(sandbox, make_program("f = lambda: 0")).outcomes)
    assert failures == {"tests/test_f.py::test_f": "ImportError: cannot import name 'g' from 'solution'"}


@pytest.mark.parametrize(("failure_count", "last_status"), [(7, "passed"), (8, "not_run")])
def test_remaining_tests_run_until_eight_exceed_a_limit(sandbox, failure_count, last_status):
    tests = f"""
import pytest
from solution import f
@pytest.mark.parametrize("size", [2**31] * {failure_count} + [0])
def test_f(size): f(size)
"""
    _, runner = record_all_tests(sandbox, make_program("f = abs"), make_suite({"test_f.py": tests}))
    *failures, last = runner.run_tests(sandbox, make_program("def f(size): bytearray(size)")).outcomes
    assert [outcome.execution.status for outcome in failures] == ["memory"] * failure_count
    assert last.status == last_status


def test_solution_may_use_listed_methods_and_private_numbers_that_the_reference_did_not(sandbox):
    tests = """
import argparse, logging, re
from solution import f
def test_f(): assert f(re.match("a", "a"), logging.getLogger("log"), argparse.Namespace(_limit=1)) == ("a", None, 1)
"""
    _, runner = record_all_tests(
        sandbox, make_program("f = lambda *_: ('a', None, 1)"), make_suite({"test_f.py": tests})
    )
    solution = make_program("def f(match, logger, options): return match.group(), logger.info(''), options._limit")
    assert list_failures(runner.run_tests(sandbox, solution).outcomes) == {}
