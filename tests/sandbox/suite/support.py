"""Runs suites directly on the sandbox layer."""

from pathlib import Path

from grader.models import suite as suite_models
from grader.models.source import Source
from grader.sandbox.protocol import Program
from grader.sandbox.suite.runner import SuiteRunner, collect_tests, record_reference

SAMPLE_DIRECTORY = Path(__file__).parent / "samples"


def read_sample(name):
    """Returns the files of a sample, each of which starts with a line `#### path`."""
    sections = ("\n" + (SAMPLE_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8")).split("\n#### ")[1:]
    return {path: text + "\n" for path, _, text in (section.partition("\n") for section in sections)}


def make_program(source, *, imports=("numpy",), defines=("f",), cpu_seconds=5.0, support_files=()):
    return Program(Source(source, path="solution.py"), defines, imports, cpu_seconds, 512, 2**16, support_files)


def make_suite(files):
    targets = tuple(path for path in files if Path(path).name.startswith("test_"))
    return suite_models.TestSuite(tuple((path, text.encode()) for path, text in files.items()), targets, "solution")


def record_all_tests(sandbox, program, suite):
    """Returns the reference's run, and a runner for other solutions."""
    collection = collect_tests(sandbox, program, suite)
    assert collection.load_result.status == "returned", collection.load_result
    assert not collection.collection_errors, collection.collection_errors
    node_ids = [test.node_id for test in collection.tests]
    run = record_reference(sandbox, program, suite, node_ids)
    return run, SuiteRunner(suite, node_ids, run.recording)


def list_failures(outcomes):
    return {outcome.node_id: outcome.message or outcome.execution for outcome in outcomes if outcome.status != "passed"}
