"""The sample course in tests/stored/course-2, and readers for what grader writes from it.

Commit 5c35b40 wrote the sample's `out` and `published` directories by running `COMMANDS` in /tmp/course. Never
regenerate them. These tests observe only commands and stored bytes, so no Python identifier can affect them.
"""

import csv
import json
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing

from tests.support import ROOT, run_cli

STORED = ROOT / "tests" / "stored"
SAMPLE = STORED / "course-2"

_GRADE = "grade --assignment assignment.yaml --out out --show-hidden --jobs 1"
COMMANDS = [
    f"{_GRADE} class moodle canvas blackboard gradescope --gradebook worksheet.csv",
    f"{_GRADE} resubmitted",
    f"{_GRADE} emailed --learner cy --problem scale",
    "publish --out published --seed 3",
]


def copy_inputs(directory):
    return shutil.copytree(SAMPLE, directory, ignore=shutil.ignore_patterns("out", "published"))


def run_command(command, directory, **options):
    """Runs grader in `directory` with the bank `problems`, and returns its stdout. `command` is split on spaces."""
    process = run_cli("--problems", "problems", *command.split(), cwd=directory, **options)
    assert process.returncode in (0, 1), process.stderr
    return process.stdout


def read_json(path):
    return json.loads(path.read_bytes())


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def query_journal(output_directory, statement):
    uri = f"{(output_directory / 'journal.sqlite').as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        return database.execute(statement).fetchall()


def read_table(output_directory, table):
    """Returns the decoded `body` of each row of a journal table, by primary key."""
    return {key: json.loads(body) for key, body in query_journal(output_directory, f"SELECT * FROM {table}")}


def collect_keys(documents, *, opaque=(), mappings=(), aliases=frozendict()):
    """Returns the keys of every JSON object in `documents`, grouped by the name of the key that holds the object.

    The top level is named "". Values under an `opaque` key are user data and are skipped. The keys of an object under
    a `mappings` key are user data, but its values are collected. `aliases` merges groups that share one type.
    """
    keys = defaultdict(set)

    def visit(value, name):
        if isinstance(value, list):
            for element in value:
                visit(element, name)
        elif isinstance(value, dict):
            keys[aliases.get(name, name)].update(value)
            for key, child in value.items():
                if key not in opaque:
                    visit(list(child.values()) if key in mappings else child, key)

    visit(list(documents), "")
    return dict(keys)


def split_names(names_by_group):
    return {group: set(names.split()) for group, names in names_by_group.items()}


def select_stored(current, stored):
    """Returns `current` without the keys that `stored` lacks, at any depth, since a later version may add fields."""
    if isinstance(current, dict) and isinstance(stored, dict):
        return {key: select_stored(value, stored[key]) for key, value in current.items() if key in stored}
    if isinstance(current, list) and isinstance(stored, list) and len(current) == len(stored):
        return list(map(select_stored, current, stored, strict=True))
    return current
