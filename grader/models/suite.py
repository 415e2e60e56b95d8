"""An instructor's test suite as data, and the tests that pytest collects from it."""

import hashlib
import re
from typing import NamedTuple

_HYPOTHESIS_IMPORT = (
    rb"(?m)^\s*(from +hypothesis\b[\w.]* +import|import +([\w. ]+, *)*hypothesis)\b|importorskip\(\s*.hypothesis\b"
)


class TestSuite(NamedTuple):
    """Everything that the test process receives. The solution's process receives none of it."""

    files: tuple[tuple[str, bytes], ...]  # Tests, conftest.py, helper modules and data, by path with forward slashes.
    targets: tuple[str, ...]  # The paths in `files` to collect from: Python files, and text files of doctests.
    module: str  # The name under which the tests import the solution. It may be dotted.
    seed: int = 0  # For the random generators of both processes.
    # The data that is left out of `files`, as it may serve a hidden test. A test that needs it gives no verdict.
    placeholder_paths: tuple[str, ...] = ()  # Files that the tests list or test for. They appear, but are empty.
    withheld_digests: tuple[str, ...] = ()  # The `hash_path` of each other file or directory, and of each such listing.

    @property
    def test_packages(self) -> tuple[str, ...]:
        """The packages that run the tests. The problem's `imports` need not list them."""
        sources = (source for path, source in self.files if path.endswith(".py") and b"hypothesis" in source)
        uses_hypothesis = any(re.search(_HYPOTHESIS_IMPORT, source) for source in sources)
        return ("pytest", "hypothesis") if uses_hypothesis else ("pytest",)


def hash_path(path: str) -> str:
    """Stands for `path` in a published copy. The listing of a directory is its path followed by a slash."""
    return hashlib.sha256(path.encode(errors="surrogatepass")).hexdigest()[:16]


class CollectedTest(NamedTuple):
    """One pytest item: a test function or method, a row of a parametrized one, or a doctest."""

    node_id: str  # Such as "tests/test_gae.py::TestGae::test_decay[0.5]".
    path: str  # The file that defines it, which for an inherited method may not be the file in `node_id`.
    line: int  # Of its first decorator, or else of its `def`. It is 0 for a text file of doctests.
    is_hidden: bool  # It has the mark `hidden`.
    weight: float  # From the mark `weight`. The default is 1.
