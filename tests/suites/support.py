"""Writes banks whose problems have `tests`."""

import json
from textwrap import dedent

from tests.support import write_file

STARTER = "def discount(rewards, gamma):\n    ...\n"
REFERENCE = """\
def discount(rewards, gamma):
    if gamma < 0:
        raise ValueError("gamma is negative")
    returns, total = [], 0
    for reward in reversed(rewards):
        total = reward + gamma * total
        returns.append(total)
    return returns[::-1]
"""


def write_bank(directory, files, /, problem_id="returns", **keys):
    """Write `files` and a problem with `keys` to `directory`/problems, and return that path."""
    bank = directory / "problems"
    for path, text in files.items():
        write_file(bank / path, dedent(text).lstrip("\n"))
    problem = {"title": "Returns", "statement": "Discount.", "starter": STARTER, "reference": REFERENCE} | keys
    write_file(
        bank / f"{problem_id}.yaml", json.dumps({key: value for key, value in problem.items() if value}, indent=1)
    )
    return bank


def get_statuses(result):
    return {case["name"]: case["status"] for case in result["cases"]}
