"""Detects a change to a problem's test files without parsing any of them, so that a warm start stays fast."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from grader.problems.files import PROBLEM_SUFFIXES, is_ignored_name


def compute_suite_fingerprint(bank_directory: Path, watched_paths: Iterable[str]) -> str:
    """Hashes the content of each file in `watched_paths`, and the names in each directory.

    The names reveal a new test file or `conftest.py`. Raises OSError if a path is missing.
    """
    digest = hashlib.sha256()
    for relative_path in watched_paths:
        path = bank_directory / relative_path
        if path.is_symlink():
            content = b"link"
        elif path.is_dir():
            names = (name for name in os.listdir(path) if not is_ignored_name(name))
            if not relative_path:  # Adding a problem to the bank changes no test.
                names = (name for name in names if not name.lower().endswith(PROBLEM_SUFFIXES))
            content = os.fsencode("/".join(sorted(names)))
        else:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
        digest.update(b"%d\0%b" % (len(content), content))
    return digest.hexdigest()
