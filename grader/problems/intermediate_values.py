"""Records digests of the reference's intermediate values, for `feedback.intermediate_values`."""

import ast

from grader.feedback.intermediate_values import collect_computed_variables, has_array
from grader.judge.cases import TestCase
from grader.models.answer_key import IntermediateValues
from grader.problems.reference import ReferenceRunner
from grader.sandbox.frames import pack_digest_request

_MAX_CASES = 16
_MAX_INPUT_ELEMENTS = 2000
_SIGNIFICANT_DIGITS = 9


def compile_intermediate_values(reference: ReferenceRunner) -> IntermediateValues | None:
    """Returns None unless the reference is one function without loops that computes with arrays or tensors."""
    problem, answer_key = reference.problem, reference.answer_key
    has_loop = any(isinstance(node, ast.For | ast.While) for node in ast.walk(ast.parse(problem.reference)))
    if has_loop or len(problem.defines) > 1 or problem.variables:
        return None
    cases = {
        index: TestCase(answer_key, data) for index, data in enumerate(answer_key["shown"]) if not data["is_random"]
    }
    indices = [index for index, case in cases.items() if case.input_size <= _MAX_INPUT_ELEMENTS][:_MAX_CASES]
    requests = [pack_digest_request(cases[index].request) for index in indices]
    variables = collect_computed_variables(reference.runner.run_source(problem.reference, requests, ("reference",)))
    if not any(map(has_array, variables.values())):
        return None
    digests = [
        [[float(f"{number:.{_SIGNIFICANT_DIGITS}g}") for number in digest] for digest in series]
        for series in variables.values()
    ]
    return {"cases": indices, "digests": sorted(digests)}  # Sorting hides the order of the reference's statements.
