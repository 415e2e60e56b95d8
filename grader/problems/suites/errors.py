"""The error for tests that a problem's own reference does not pass."""

from collections.abc import Sequence
from typing import NamedTuple

from grader.utils.errors import ProblemError


class ReferenceFailure(NamedTuple):
    node_id: str  # Of the test, or the path of a file that pytest cannot collect.
    reason: str


class ReferenceTestError(ProblemError):
    """The reference does not pass some tests. The message quotes the first few, and `failures` has them all."""

    def __init__(self, message: str, failures: Sequence[ReferenceFailure] = ()) -> None:
        super().__init__(message)
        self.failures = list(failures)
