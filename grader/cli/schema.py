"""Implements `grader schema`."""

import json
from argparse import Namespace

from grader.authoring.scaffold import format_problem_schema
from grader.course.assignment import build_assignment_schema


def schema_command(options: Namespace) -> int:
    """Print the JSON Schema of a problem file or, with `--assignment`, of an assignment file."""
    if options.assignment:
        print(json.dumps(build_assignment_schema(), indent=1))
    else:
        print(format_problem_schema().rstrip("\n"))
    return 0
