"""Checks the `>>>` examples in a problem's statement and theory against its reference."""

import ast
import doctest
import re
from collections.abc import Iterator

from grader.judge.comparison import find_difference
from grader.judge.tolerance import Tolerance
from grader.models.codec import from_python
from grader.models.values import to_json
from grader.problems.author_code import AuthorCodeRunner
from grader.sandbox.frames import pack_call

_MIN_DECIMALS = 2

_EVALUATOR_ENTRY_POINT = "_grader_evaluate"
# It is appended to the reference, and runs in the sandbox.
_EVALUATOR_SOURCE = """

import numpy as np
def _grader_evaluate(line):
    try:
        expression = compile(line, "<example>", "eval")
    except SyntaxError:
        return exec(line, globals())
    return eval(expression, globals())
"""


def parse_doctests(markdown: str) -> list[doctest.Example]:
    """Returns the examples in `markdown`. It removes code fences first, so that none is read as expected output."""
    return doctest.DocTestParser().get_examples(re.sub(r"(?m)^[ \t]*```.*$", "", markdown))


def lint_doctest_examples(runner: AuthorCodeRunner) -> Iterator[str]:
    """Yields a finding for each example that cannot be parsed, or that disagrees with the reference."""
    spec = runner.problem.spec
    if runner.problem.is_package:
        return  # An example runs in the namespace of one file.
    yield from _lint_examples_in_field(runner, "statement", spec.statement)
    yield from _lint_examples_in_field(runner, "theory", spec.theory)


def _lint_examples_in_field(runner: AuthorCodeRunner, field_name: str, markdown: str) -> Iterator[str]:
    try:
        examples = parse_doctests(markdown)
        expected_values = [ast.literal_eval(example.want.strip() or "None") for example in examples]
    except (ValueError, SyntaxError) as error:
        yield f"An example in the {field_name} cannot be read. Write its result as a Python literal. ({error})"
        return
    if not examples:
        return
    requests = [pack_call([example.source]) for example in examples]
    source = runner.problem.reference + _EVALUATOR_SOURCE
    executions = runner.run_source(source, requests, (field_name,), defines=(_EVALUATOR_ENTRY_POINT,))
    for example, expected, execution in zip(examples, expected_values, executions, strict=True):
        if execution.status != "returned":
            actual = execution.exception or execution.status
        elif find_difference(from_python(expected), execution.value, _get_example_tolerance(example)):
            actual = str(to_json(execution.value))
        else:
            continue
        yield f"In the {field_name}, `{example.source.strip()}` gives {actual}, not {example.want.strip()}."


def _get_example_tolerance(example: doctest.Example) -> Tolerance:
    """Returns half a unit in the last decimal place of the expected output, counting at least `_MIN_DECIMALS`."""
    decimals = max([_MIN_DECIMALS, *map(len, re.findall(r"\.(\d+)", example.want))])
    return Tolerance(0.5 * 10.0**-decimals, 1e-12)
