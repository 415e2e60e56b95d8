"""Distinguishes a file that was probably intended as a solution from an auxiliary file, such as a helper or a test."""

import re
from collections.abc import Collection, Mapping
lazy import difflib

from grader.utils.text import normalize_id

_MAX_CANDIDATES = 3  # With more unmatched files than this, only a file's name marks it as a solution.
_TOOLING_NAME = re.compile(r"(?i)(__\w+__|setup|conftest|noxfile|tests?|test_.*|.*_test)\.py")
_SOLUTION_NAME = re.compile(
    r"(?i)(?<![a-z])(hw|homework|solution|answer|assignment|exercise|problem|submission|pset|lab"
    r"|(q|question|ex|part|task)(?=[-_ ]?\d))s?(?![a-z])"
)


def find_probable_solutions(
    file_names: Mapping[int, str], unsolved_problems: Collection[str], *, is_solution_missing: bool, has_solution: bool
) -> set[int]:
    """Return the keys of the `file_names` that were probably intended as solutions to `unsolved_problems`.

    `file_names` are files that match no problem and that no solution imports. `is_solution_missing` says that
    `unsolved_problems` are required. `has_solution` says that another file is a solution to some problem.
    """
    candidates = {index: name for index, name in file_names.items() if not _TOOLING_NAME.fullmatch(name)}
    if not has_solution:
        return set(candidates or file_names)
    if is_solution_missing and len(candidates) <= _MAX_CANDIDATES:
        return set(candidates)
    normalized_ids = [normalize_id(problem) for problem in unsolved_problems]
    return {index for index, name in candidates.items() if _resembles_solution_name(name, normalized_ids)}


def _resembles_solution_name(file_name: str, normalized_ids: Collection[str]) -> bool:
    """Return whether `file_name` has a word such as `hw`, or is close to one of the problems' `normalized_ids`."""
    if _SOLUTION_NAME.search(file_name):
        return True
    stem = normalize_id(file_name.partition(".")[0][:100])
    return bool(difflib.get_close_matches(stem, normalized_ids, n=1, cutoff=0.8))
