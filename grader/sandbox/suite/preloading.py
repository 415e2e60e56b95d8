"""Prepares a zygote for test suites, so that its children start pytest warm. No problem's tests are involved."""

import importlib
import sys

from grader.models.suite import CollectedTest
from grader.sandbox.suite import pytest_process
from grader.sandbox.suite.failures import describe_failure
from grader.sandbox.suite.memory_files import MemoryFiles
from grader.sandbox.suite.pytest_driver import create_config, run_pytest

_PRELOADED_MODULES = "grader.sandbox.suite.solution_process numpy.testing numpy.ma decimal fractions datetime difflib"
_SAMPLE_TESTS = b"""
import numpy, pytest, unittest

@pytest.mark.parametrize("value", [1, 2])
def test_function(value, capsys):
    assert [value] == pytest.approx([1])

@pytest.mark.parametrize("values", [[0.5, 2.5], [0.5, 1.5], [1.5, 1.5]])
def test_arrays(values):
    numpy.testing.assert_allclose(values, [0.5, 2.5])

class TestClass(unittest.TestCase):
    def test_method(self):
        self.assertEqual([1], [2])
"""
_SAMPLE_PROPERTY_TEST = b"""
from hypothesis import given, strategies

@given(strategies.lists(strategies.floats()), strategies.text())
def test_property(values, text):
    assert len(values) < 3
"""
_SAMPLE_NODE_IDS = [
    "test_function[1]",
    "test_function[2]",
    *(f"test_arrays[values{index}]" for index in range(3)),
    "TestClass::test_method",
    "test_property",
]


class _SampleListener:
    def handle_collection(self, tests: list[CollectedTest], errors: dict[str, BaseException]) -> None:
        for error in errors.values():
            raise error

    def handle_test_start(self, node_id: str) -> None:
        pass

    def handle_test_end(self, node_id: str, status: str, error: BaseException | None) -> None:
        if error:
            describe_failure(error)


def preload_test_runner() -> None:
    for name in _PRELOADED_MODULES.split():
        importlib.import_module(name)
    source = _SAMPLE_TESTS + (_SAMPLE_PROPERTY_TEST if "hypothesis" in sys.modules else b"")
    files = MemoryFiles({"sample.py": source})
    config = create_config()
    with files.patch_file_functions():
        run_pytest(config, files, ["sample.py"], [f"sample.py::{name}" for name in _SAMPLE_NODE_IDS], _SampleListener())
    pytest_process.get_config()
