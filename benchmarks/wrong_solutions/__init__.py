"""Reads the sets of incorrect solutions to the bundled problems. A model wrote and labelled them.

In a set, `=== PROBLEM: DESCRIPTION` starts a solution. A line that starts with `-` is only in the incorrect solution,
and one that starts with `+` is only in its correction.
"""

import re
from pathlib import Path
from typing import NamedTuple

_DIRECTORY = Path(__file__).parent
SET_NAMES = sorted(path.stem for path in _DIRECTORY.glob("*.txt"))


class WrongSolution(NamedTuple):
    problem_id: str
    description: str
    source: str
    corrected_source: str
    bug_lines: frozenset[int]  # A missing line counts as both its neighbours.


def read_wrong_solutions(set_name: str) -> list[WrongSolution]:
    entries = re.split(r"(?m)^=== ", (_DIRECTORY / f"{set_name}.txt").read_text(encoding="utf-8"))
    return [_parse_entry(entry) for entry in entries[1:]]


def _parse_entry(entry: str) -> WrongSolution:
    heading, *lines = entry.splitlines(keepends=True)
    problem_id, description = heading.strip().split(": ", 1)
    wrong_lines: list[str] = []
    bug_lines: set[int] = set()
    for previous_line, line in zip([heading, *lines], lines, strict=False):
        if not line.startswith("+"):
            wrong_lines.append(line.removeprefix("-"))
        if line.startswith("-"):
            bug_lines.add(len(wrong_lines))
        elif line.startswith("+") and not previous_line.startswith(("-", "+")):
            bug_lines.update((len(wrong_lines), len(wrong_lines) + 1))
    corrected_lines = [line.removeprefix("+") for line in lines if not line.startswith("-")]
    return WrongSolution(problem_id, description, "".join(wrong_lines), "".join(corrected_lines), frozenset(bug_lines))
