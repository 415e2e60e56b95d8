"""Runs a problem's visible tests on a solution, and then its hidden tests."""

from grader.judge.cases import TestCase
from grader.judge.scoring import SolutionEvaluation, collect_executed_code
from grader.judge.suites import PreparedSuite, SuiteTestEvaluation, build_suite_program
from grader.models.answer_key import AnswerKey, get_suite_part, has_hidden_cases
from grader.models.results import Result
from grader.models.source import Source
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import WEBASSEMBLY_SANDBOX_NAMES, Program, Sandbox
from grader.sandbox.session import SandboxSession
from grader.sandbox.time_budget import TimeBudget
lazy from grader.repair.recorded_cases import select_screening_cases

_OVERALL_VERDICT_ONLY = frozendict(describes_failures=False, stops_at_first_failure=True)  # Fields of `Program`.


class SuiteGrader:
    def __init__(self, answer_key: AnswerKey, *, include_feedback: bool) -> None:
        self._include_feedback = include_feedback
        self._answer_key = answer_key
        parts = [get_suite_part(answer_key, hidden=hidden) for hidden in (False, True)]
        self.visible, self.hidden = (PreparedSuite(answer_key, part) if part else None for part in parts)

    def add_test_evaluations(
        self,
        case_evaluation: SolutionEvaluation | None,
        source: Source,
        sandbox: Sandbox,
        skipped_statements: tuple[tuple[int, int, str], ...] = (),
    ) -> SolutionEvaluation:
        """Returns `case_evaluation`, which is None for a problem without cases, with the results of the tests.

        The hidden tests get new processes, of which nothing but each test's status is reported.
        """
        load_result, visible_tests = self._run_visible_tests(source, sandbox, skipped_statements)
        evaluation = case_evaluation or SolutionEvaluation(load_result, (), (), ())
        if (
            evaluation.load_result.exception in (frames.NO_FUNCTION, frames.NO_VALUE)
            or load_result.status != "returned"
        ):
            # The tests may use other names than the cases, and can pass without those.
            evaluation = evaluation._replace(load_result=load_result)
        if self._depends_on_set_order(visible_tests, source, sandbox, skipped_statements):
            evaluation = evaluation._replace(depends_on_set_order=True)
        hidden_tests: list[SuiteTestEvaluation] = []
        if self.hidden and evaluation.load_result.status == "returned":
            _, hidden_tests = self.hidden.evaluate_solution(
                source, sandbox, describes_failures=self._needs_descriptions(sandbox)
            )
        elif self.hidden:
            hidden_tests = self.hidden.fail_all_tests(evaluation.load_result)
        return evaluation._replace(visible_tests=visible_tests, hidden_tests=hidden_tests)

    def passes_all_tests(self, source: Source, sandbox: Sandbox, cpu_seconds: float) -> bool:
        """Runs the hidden tests only if the visible ones pass. `cpu_seconds` replaces the problem's time limit."""
        runs = (
            suite.evaluate_solution(source, sandbox, cpu_seconds=cpu_seconds, **_OVERALL_VERDICT_ONLY)
            for suite in (self.visible, self.hidden)
            if suite
        )
        return all(evaluation.is_correct for _, evaluations in runs for evaluation in evaluations)

    def passes_visible_tests(self, source: Source, sandbox: Sandbox) -> bool:
        if not self.visible:
            return True
        _, evaluations = self.visible.evaluate_solution(source, sandbox, **_OVERALL_VERDICT_ONLY)
        return all(evaluation.is_correct for evaluation in evaluations)

    def prepare_search(
        self, program: Program, time_budget: TimeBudget, result: Result
    ) -> tuple[Program, list[TestCase]]:
        """Returns `program` with the names that the visible tests use, and the cases that stand in for those tests.

        `result` is that of `program`'s source.
        """
        part = self._answer_key.get("shown_tests")
        if not part:
            return program, []
        suite_program = build_suite_program(self._answer_key, part, program.source)
        program = program._replace(defines=suite_program.defines, variables=suite_program.variables)
        if suite_program.is_package:
            program = program._replace(is_package=True, module_name=suite_program.module_name)
        test_results = zip(part["tests"], result["cases"][len(self._answer_key["shown"]) :], strict=False)
        passed_ids = {test["node_id"] for test, case in test_results if case["status"] == "passed"}
        cases = select_screening_cases(self._answer_key, time_budget, program, passed_ids)
        return program, cases

    def _needs_descriptions(self, sandbox: Sandbox) -> bool:
        """In WebAssembly, a failure's description shows whether the platform may have caused it."""
        return self._include_feedback or sandbox.name in WEBASSEMBLY_SANDBOX_NAMES

    def _depends_on_set_order(
        self,
        tests: list[SuiteTestEvaluation],
        source: Source,
        sandbox: Sandbox,
        skipped_statements: tuple[tuple[int, int, str], ...],
    ) -> bool:
        """Returns whether a failed one of `tests` has another result when the solution's sets iterate in reverse.

        As for cases, this is tested only in WebAssembly, and only if the key may come from another platform.
        """
        if not self.visible or sandbox.name not in WEBASSEMBLY_SANDBOX_NAMES or has_hidden_cases(self._answer_key):
            return False
        outcome_statuses = {test.outcome.status for test in tests}
        if "failed" not in outcome_statuses or "stopped" in outcome_statuses:
            return False
        if not collect_executed_code(self._answer_key, source).may_use_sets:
            return False
        _, reversed_tests = self.visible.evaluate_solution(
            source, sandbox, reverses_sets=True, skipped_statements=skipped_statements
        )
        pairs = zip(tests, reversed_tests, strict=True)
        return any(test.has_failed and not test.has_same_results(other) for test, other in pairs)

    def _run_visible_tests(
        self, source: Source, sandbox: Sandbox, skipped_statements: tuple[tuple[int, int, str], ...]
    ) -> tuple[ExecutionResult, list[SuiteTestEvaluation]]:
        """Returns a load result that may be shown, which no process that runs a hidden test can provide."""
        if self.visible:
            return self.visible.evaluate_solution(
                source,
                sandbox,
                skipped_statements=skipped_statements,
                describes_failures=self._needs_descriptions(sandbox),
            )
        if hidden_part := self._answer_key.get("hidden_tests"):
            with SandboxSession(sandbox, build_suite_program(self._answer_key, hidden_part, source)) as session:
                return session.load_program(), []
        return ExecutionResult("returned"), []  # A published copy whose only visible cases are not tests.
