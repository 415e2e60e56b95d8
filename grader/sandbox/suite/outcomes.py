"""The results of running a test suite against one solution."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from grader.models.suite import CollectedTest
from grader.sandbox.execution_result import ExecutionResult

# "skipped" is pytest's skip or expected failure. "stopped" means that the solution crashed or exceeded a limit, as
# `TestOutcome.execution` describes. "not_run" follows too many stopped tests.
type TestStatus = Literal["passed", "failed", "skipped", "stopped", "not_run"]


class CallDifference(NamedTuple):
    """A request that the test made of both the reference and the solution, and their different results."""

    call: str  # Such as "gae([1, 0], 0.9)" or "agent.epsilon".
    expected: bytes  # The reference's result, encoded by `models.codec`.
    actual: bytes  # The solution's. It may be within any tolerance of `expected`.


class TestOutcome(NamedTuple):
    """The result of one test. Its text is bounded and escaped, but may quote the test, so hide it for a hidden one."""

    node_id: str
    status: TestStatus
    message: str = ""  # pytest's explanation of the failure, or the reason for the skip.
    path: str = ""  # The test file, line and source of the statement that failed.
    line: int = 0
    statement: str = ""
    last_call: str = ""  # The last call of the solution's code before the failure.
    differences: tuple[CallDifference, ...] = ()  # The first few and the last, in order.
    # `output` is what the solution printed during the test. The status is "raised" if an exception from the solution
    # ended the test, "timeout", "memory" or "crashed" if the test was stopped, and otherwise "returned".
    execution: ExecutionResult = ExecutionResult("returned")
    uses_solution_operators: bool = False  # It compared values with an operator that the solution defines.
    # If either is set, the test might have passed under plain pytest, so its failure is no verdict.
    missed_path: str = ""  # See `MemoryFiles`.
    refused_attribute: str = ""  # See `AccessControl`.


class SuiteRun(NamedTuple):
    """The results of one solution. If it did not load, every test is stopped with `load_result`."""

    load_result: ExecutionResult
    outcomes: list[TestOutcome]


class ReferenceRun(NamedTuple):
    """The results of the reference, and what is needed to grade other solutions."""

    load_result: ExecutionResult
    tests: list[CollectedTest]
    collection_errors: list[TestOutcome]  # One for each file that could not be collected. `node_id` is its path.
    outcomes: list[TestOutcome]
    recording: bytes  # For `SuiteRunner`. It holds the reference's replies to these tests, and none of its code.
    read_paths: frozenset[str] = frozenset()  # Those of the suite's files that the tests opened.
    scripts: Mapping[str, Sequence[str]] = frozendict()  # From `ScriptRecorder`, by node id.
    probed_paths: frozenset[str] = frozenset()  # See `MemoryFiles`.
