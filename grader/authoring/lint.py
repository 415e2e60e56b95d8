"""The checks of `grader verify`, apart from mutation testing. Each `lint_*` function yields findings as sentences."""

import ast
import math
from collections.abc import Iterator
from functools import cached_property

from grader.feedback.diagnosis import find_best_matching_mistakes
from grader.grading.problem_grader import GradingSession, ProblemGrader
from grader.judge.cases import TestCase, unwrap_single_value
from grader.judge.requirements import REQUIREMENT_IDS
from grader.judge.scoring import collect_executed_code
from grader.judge.tolerance import all_close
from grader.models.answer_key import AnswerKey, ScoredCaseData, get_suite_part
from grader.models.results import Result, format_skipped_statements, get_findings
from grader.models.source import Source, replace_file_text
from grader.models.values import NumericArray, Trace, get_inexact_elements, iter_arrays, iter_leaves
from grader.problems.author_code import AuthorCodeRunner
from grader.problems.inputs import InputGenerator
from grader.problems.rounding import differs_only_by_rounding, remove_rounding_calls
from grader.sandbox.execution_result import ExecutionResult
from grader.utils.text import format_name_list
lazy from grader.feedback.suite_diagnosis import find_mistakes_matching_tests

_MAX_SEEDS_PER_CASE = 50
_MAX_RESEEDED_RUNS = 400
_MAX_ROUND_DECIMALS = 12
_MAX_NAMED_TESTS = 3

# Appended to a module of the reference, it makes the instances of the module's classes equal to everything.
_ALWAYS_EQUAL_SUFFIX = """

for _value in list(globals().values()):
    if isinstance(_value, type) and _value.__module__ == __name__:
        _value.__eq__, _value.__ne__ = (lambda self, other: True), (lambda self, other: False)
"""


class ProblemLinter:
    def __init__(self, runner: AuthorCodeRunner, problem_grader: ProblemGrader) -> None:
        self._runner = runner
        self._problem = runner.problem
        self._grader = problem_grader
        self._answer_key = problem_grader.answer_key
        self._cases = problem_grader.visible_cases + problem_grader.hidden_cases
        self._case_data = self._answer_key["shown"] + self._answer_key["hidden"]

    def lint_generator_determinism(self) -> Iterator[str]:
        """Checks that generating the cases again with the same seed gives the same arguments."""
        regenerated_inputs = InputGenerator(self._runner).iter_scored_inputs(self._answer_key["seed"])
        regenerated_args = {tuple(case_input.args.items()) for case_input in regenerated_inputs}
        if regenerated_args != {tuple(case["args"].items()) for case in self._case_data}:
            yield "One seed gives different cases each time, so grades are not reproducible. Sample only from `rng`."

    def lint_reference(self) -> Iterator[str]:
        """Checks that the reference passes as a solution, and returns the same values in two runs."""
        source = self._problem.reference_source
        first_run = self._grader.evaluate_solution(source, self._runner.sandbox)
        result = self._grader.build_result(source, first_run, self._runner.sandbox, submission="", learner="")
        if "message" in result:
            yield f"The reference fails its own problem: {' '.join([result['message'], *result['traceback']])}"
            return
        second_run = self._grader.evaluate_solution(source, self._runner.sandbox)
        for run in (first_run, second_run):
            for test in (*run.visible_tests, *run.hidden_tests):
                if not test.is_correct:
                    yield f"The reference passes {test.test['node_id']} in one run and fails it in another."
                    return
        first_evaluations = [*first_run.visible, *first_run.hidden]
        second_evaluations = [*second_run.visible, *second_run.hidden]
        for case, first, second in zip(self._case_data, first_evaluations, second_evaluations, strict=True):
            if first.execution.packed_value != second.execution.packed_value or not first.is_correct:
                yield f'The reference gives different values from one run to the next, in case "{case["name"]}".'
                return
            if first.violations:
                yield f'The reference breaks a requirement, in case "{case["name"]}": {first.violations[0]["message"]}'
                return
        for finding in get_findings(result):
            yield f"The reference breaks a requirement: {finding['message']}"

    def lint_set_order(self) -> Iterator[str]:
        """Checks that the reference still passes when its sets iterate in reverse."""
        source, sandbox = self._problem.reference_source, self._runner.sandbox
        has_set_arguments = "set'" in repr(self._answer_key["rules"]["arrivals"])
        if not (has_set_arguments or collect_executed_code(self._answer_key, source).may_use_sets):
            return
        names = []
        if self._cases:
            program = self._grader.build_program(source)._replace(reverses_sets=True, reverses_integer_sets=True)
            with GradingSession(self._grader, sandbox, program) as session:
                pairs = zip(self._case_data, session.run_cases(self._cases), strict=True)
            names += [f'case "{case["name"]}"' for case, run in pairs if run.has_value and run.has_failed]
        if suite_grader := self._grader.suite_grader:
            for suite in filter(None, (suite_grader.visible, suite_grader.hidden)):
                _, tests = suite.evaluate_solution(source, sandbox, reverses_sets=True, reverses_integer_sets=True)
                names += [test.test["node_id"] for test in tests if test.incorrect_call]
        if names:
            yield (
                f"The reference's result depends on the order of a set, in {names[0]}, so correct code can fail. "
                "State an order and produce it, return the set itself, or accept any order."
            )

    def lint_starter(self) -> Iterator[str]:
        """Checks that the starter loads completely, and does not pass."""
        result = self._grade_source(self._problem.starter_source)
        if "message" in result and not self._problem.defines:
            return  # A starter that defines nothing gets the message that a name is missing.
        if "message" in result:
            yield f"The starter does not run: {result['message']}"
        elif result["passed"]:
            yield "The starter passes as it is."
        elif not self._problem.variables and (skipped := format_skipped_statements(result)):
            # With variables, a statement may fail only until the learner replaces a `...` above it.
            yield f"A statement of the starter is skipped, so every learner would get this warning: {skipped[0]}"

    def lint_mistakes(self) -> Iterator[str]:
        """Checks that each variant of each known mistake fails a visible case, and is diagnosed unambiguously."""
        for mistake_index, mistake in enumerate(self._problem.spec.mistakes):
            variants = list(self._problem.iter_mistake_sources(mistake_index))
            for variant_number, source in enumerate(variants, 1):
                if error := self._find_diagnosis_error(mistake.id, source):
                    variant_label = f" (variant {variant_number})" if len(variants) > 1 else ""
                    yield f"The mistake `{mistake.id}`{variant_label} {error}"

    def lint_rounding(self) -> Iterator[str]:
        """Checks that a case tells rounding from truncation or, without `round`, that the reference does not round."""
        decimals = self._answer_key["rules"]["decimals"]
        if decimals is not None:
            if not any(_rejects_truncation(case, decimals) for case in self._cases):
                yield ("Truncation passes as rounding. Add a case with a small result that has to be rounded up.")
        elif self._cases and (undeclared_decimals := self._detect_reference_rounding()):
            yield (
                "The reference rounds its result, but the problem has no `round`, so correct code that does not "
                f"round can fail. Add `round: {undeclared_decimals}`, or remove the rounding."
            )

    def lint_constant_answers(self, *, has_mutants: bool) -> Iterator[str]:
        """Checks that no constant result passes, since a solution can make a script record any value.

        A single case is left to mutation testing, if the reference `has_mutants`.
        """
        if not self._cases:
            return
        has_only_plain_calls = all(case.is_default_call and not case.checker_source for case in self._cases)
        if has_only_plain_calls and (self._grader.suite_grader or not self._problem.parameters):
            return
        if not has_only_plain_calls and self._expects_only_true():
            yield (
                "A constant answer passes: every expected value is True. A script runs beside the learner's code, "
                "so its own comparisons prove nothing. Show the values themselves."
            )
        elif self._needs_several_answers(has_mutants) and self._accepts_first_expected_value_everywhere():
            message = (
                "A constant answer passes: the first case's answer is correct for every case. Add a case that needs "
                "another answer."
            )
            has_checker = any(case.checker_source for case in self._cases)
            advice = " A `check` should compute from raw values, and not trust a reported score."
            yield message + advice if has_checker else message

    def lint_flaky_checkers(self) -> Iterator[str]:
        """Checks that each checker accepts the reference under other seeds.

        A correct solution may consume random numbers differently, which has the same effect as another seed.
        """
        random_cases = [case for case in self._case_data if case["check"] and case["is_random"]]
        seed_count = max(1, min(_MAX_SEEDS_PER_CASE, _MAX_RESEEDED_RUNS // max(1, len(random_cases))))
        program = self._grader.build_program(Source(self._problem.reference))
        with GradingSession(self._grader, self._runner.sandbox, program) as session:
            for case in random_cases:
                reseeded_cases = [self._reseed_case(case, offset) for offset in range(1, seed_count + 1)]
                failure_count = sum(evaluation.has_failed for evaluation in session.run_cases(reseeded_cases))
                if failure_count:
                    yield (
                        f'Correct code fails by chance: in case "{case["name"]}", the check rejects the reference '
                        f"under {failure_count} of {seed_count} other seeds. Widen its bounds, or use more samples."
                    )
                    return

    def lint_solution_operators(self) -> Iterator[str]:
        """Checks that if a test relies on the solution's own `==`, then some test rejects one that is always true."""
        parts = filter(None, (get_suite_part(self._answer_key, hidden=hidden) for hidden in (False, True)))
        node_ids = [*part["operator_tests"] for part in parts]
        if not node_ids:
            return
        source = self._problem.reference_source
        for file_index, file in enumerate((source, *source.local_modules)):
            source = replace_file_text(source, file_index, file.text + _ALWAYS_EQUAL_SUFFIX)
        run = self._grader.evaluate_solution(source, self._runner.sandbox)
        if all(evaluation.is_correct for evaluation in run.scored):
            yield (
                f"An object that equals everything passes, since the solution's own operators decide "
                f"{format_name_list(node_ids, _MAX_NAMED_TESTS)}. Add a test in which two objects must differ."
            )

    @cached_property
    def _visible_grader(self) -> ProblemGrader:
        """A grader that runs only what a diagnosis depends on."""
        answer_key: AnswerKey = {**self._answer_key, "hidden": [], "probes": []}
        answer_key.pop("hidden_tests", None)
        return ProblemGrader(answer_key)

    def _grade_source(self, source: Source) -> Result:
        return self._grader.grade_solution(source, self._runner.sandbox, submission="", learner="")

    def _find_diagnosis_error(self, mistake_id: str, source: Source) -> str | None:
        """Returns why `source` is not diagnosed as exactly `mistake_id`, as the end of a sentence, or None if it is."""
        if mistake_id in REQUIREMENT_IDS:
            if any(violation["id"] == mistake_id for violation in self._grade_source(source)["broken"]):
                return None
            return "does not break that requirement on any case that a learner can see."
        run = self._visible_grader.evaluate_solution(source, self._runner.sandbox)
        if all(case.is_correct for case in run.visible) and all(test.is_correct for test in run.visible_tests):
            return "passes every case that a learner can see. Add one that it fails."
        evaluations = [*run.visible, *run.small_cases]
        if any(evaluation.has_failed for evaluation in evaluations) or not run.visible_tests:
            matches = find_best_matching_mistakes(self._answer_key["mistakes"], evaluations)
        else:
            matches = find_mistakes_matching_tests(self._answer_key, run.visible_tests)
        if not matches:
            return "cannot be recognised: it never returns a value, or varies from run to run."
        if other_ids := [f"`{match['id']}`" for match in matches if match["id"] != mistake_id]:
            return f"cannot be told apart from {', '.join(other_ids)}. Add a case on which they differ."
        return None

    def _detect_reference_rounding(self) -> int | None:
        """Returns the positive number of decimals to which the reference rounds its result, or None."""
        reference = self._problem.reference
        requests = [case.request for case in self._cases]
        decimals_by_source = {
            remove_rounding_calls(reference, decimals): decimals for decimals in range(_MAX_ROUND_DECIMALS, 0, -1)
        }
        decimals_by_source.pop(ast.unparse(ast.parse(reference)), None)
        for source, decimals in decimals_by_source.items():
            rounded = self._runner.run_source(reference, requests, ("reference",))
            unrounded = self._runner.run_source(source, requests, ("reference",))
            differs = [result.packed_value for result in rounded] != [result.packed_value for result in unrounded]
            if differs and differs_only_by_rounding(unrounded, rounded, decimals):
                return decimals
        return None

    def _expects_only_true(self) -> bool:
        """Whether every expected value, apart from strings, is True."""
        leaves = [leaf for case in self._cases for leaf in iter_leaves(case.expected) if not isinstance(leaf, str)]
        return bool(leaves) and all(
            isinstance(leaf, NumericArray) and leaf.kind == "bool" and all(leaf.data) for leaf in leaves
        )

    def _needs_several_answers(self, has_mutants: bool) -> bool:
        """One case suffices for a variable, a function without parameters, or a script that shows several values."""
        if len(self._cases) > 1:
            return True
        shows_several_values = isinstance(unwrap_single_value(self._cases[0].expected), Trace)
        is_exempt = has_mutants or shows_several_values or self._problem.variables or self._grader.suite_grader
        return bool(self._problem.parameters) and not is_exempt

    def _accepts_first_expected_value_everywhere(self) -> bool:
        first_case = self._cases[0]
        execution = ExecutionResult("returned", first_case.expected, first_case.packed_expected)
        evaluations = self._runner.checker.evaluate_cases(self._cases, [execution] * len(self._cases))
        return all(evaluation.is_correct for evaluation in evaluations)

    def _reseed_case(self, case: ScoredCaseData, seed_offset: int) -> TestCase:
        reseeded: ScoredCaseData = {**case, "seed": (case["seed"] + seed_offset) % 2**32}
        return TestCase(self._answer_key, reseeded)


def _rejects_truncation(case: TestCase, decimals: int) -> bool:
    """Whether `case` fails a result that is truncated to `decimals` places instead of rounded."""
    scale = 10**decimals
    for expected in iter_arrays(case.expected):
        if expected.kind == "complex":
            continue
        truncated = [math.modf(round(element * scale, 6))[1] / scale for element in get_inexact_elements(expected)]
        if not all_close(expected, expected._replace(data=truncated, kind="float"), case.tolerance):
            return True
    return False
