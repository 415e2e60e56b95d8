"""Helpers for the tests of class layouts."""

import re
import shlex

from tests.support import CORRECT_GAE

FOUR_LEARNERS = {"ada", "bob", "cy", "di"}


def make_solutions(path_template, names):
    """Return a correct solution to `gae` for each of the space-separated `names`, by path."""
    return {path_template.format(name): CORRECT_GAE for name in names.split()}


def parse_first_suggestion(stderr):
    """Return the `--layout` arguments of the first choice that the ambiguity error in `stderr` lists."""
    return shlex.split(re.search(r"^  (--layout .*)  gives", stderr, re.MULTILINE)[1])
