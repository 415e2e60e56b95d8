"""Grades a solution against one answer key: runs it in a sandbox, scores it, and adds feedback."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from importlib import import_module

from grader import __version__
from grader.feedback.builder import add_feedback
from grader.judge.cases import TestCase, build_complexity_request
from grader.judge.checker import CheckerRunner
from grader.judge.evaluation import CaseEvaluation
from grader.judge.requirements import has_diagnosed_mistake, is_growth_superlinear
from grader.judge.scoring import (
    SolutionEvaluation,
    add_first_error,
    add_visible_case_details,
    collect_executed_code,
    score_solution,
)
from grader.models.answer_key import AnswerKey
from grader.models.elementwise import MIN_NUMPY_ELEMENTS
from grader.models.results import Result, create_empty_result
from grader.models.source import Source
from grader.models.values import count_elements
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.frames import pack_digest_request
from grader.sandbox.protocol import WEBASSEMBLY_SANDBOX_NAMES, Program, Sandbox
from grader.sandbox.session import SandboxSession
lazy from grader.feedback.intermediate_values import find_matching_variables
lazy from grader.feedback.misplaced_definitions import add_misplacement_hint
lazy from grader.grading.suite_grader import SuiteGrader

_EXTRA_RESULT_BYTES = 2**22


class ProblemGrader:
    """Prepares the cases of an answer key once, to grade any number of solutions."""

    def __init__(self, answer_key: AnswerKey, *, include_feedback: bool = True) -> None:
        """Without `include_feedback`, a result has only its score and the status of each case."""
        self.answer_key = answer_key
        self.include_feedback = include_feedback
        self.is_package = "is_package" in answer_key["card"]
        self.visible_cases = [TestCase(answer_key, case) for case in answer_key["shown"]]
        self.hidden_cases = [TestCase(answer_key, case) for case in answer_key["hidden"]]
        self._complexity_requests = [build_complexity_request(answer_key, case) for case in answer_key["probes"]]
        self.suite_grader = (
            SuiteGrader(answer_key, include_feedback=include_feedback) if "module" in answer_key["card"] else None
        )
        config = answer_key["rules"]
        self._program_template = Program(
            source=Source(""),
            defines=tuple(answer_key["card"]["defines"]),
            variables=tuple(answer_key["card"].get("variables", ())),
            cell_seed=config.get("cell_seed"),
            checkpoint=config.get("checkpoint"),
            imports=tuple(config["imports"]),
            cpu_seconds=config["cpu_seconds"],
            memory_mb=config["memory_mb"],
            max_result_bytes=_compute_max_result_bytes(answer_key),
            support_files=tuple(answer_key["files"].items()),
            forbid=tuple(config["forbid"]),
        )

    @cached_property
    def small_cases(self) -> list[TestCase]:
        return [TestCase(self.answer_key, case) for case in self.answer_key["ladder"]]

    @cached_property
    def derived_cases(self) -> list[TestCase]:
        return [TestCase(self.answer_key, case) for case in self.answer_key.get("derived", ())]

    def build_program(self, source: Source) -> Program:
        return self._program_template._replace(source=source)

    def grade_solution(self, source: Source, sandbox: Sandbox, *, submission: str, learner: str) -> Result:
        evaluation = self.evaluate_solution(source, sandbox)
        return self.build_result(source, evaluation, sandbox, submission=submission, learner=learner)

    def build_result(
        self, source: Source, evaluation: SolutionEvaluation, sandbox: Sandbox, *, submission: str, learner: str
    ) -> Result:
        """Score `evaluation`, and add feedback. This runs no code."""
        answer_key = self.answer_key
        result = create_empty_result("graded", submission=submission, learner=learner, problem=answer_key["card"]["id"])
        result["sandbox"] = sandbox.name
        result["seed"] = answer_key["seed"]
        result["source_sha256"] = source.sha256
        result["problem_sha256"] = answer_key["problem_sha256"]
        result["versions"] = {"grader": __version__, **sandbox.get_versions()}
        score_solution(answer_key, source, evaluation, result)
        if not self.include_feedback:
            add_first_error(answer_key, source, evaluation, result)
            return result
        if evaluation.load_result.status == "returned":
            add_visible_case_details(answer_key, source, evaluation, result)
            if not result["passed"]:
                add_feedback(answer_key, source, evaluation, result)
        if not result["passed"]:
            add_misplacement_hint(answer_key, source, result)
        return result

    def evaluate_solution(
        self, source: Source, sandbox: Sandbox, skipped_statements: tuple[tuple[int, int, str], ...] = ()
    ) -> SolutionEvaluation:
        """Run the cases, and then the tests."""
        if self.suite_grader and not (self.visible_cases or self.hidden_cases):
            return self.suite_grader.add_test_evaluations(None, source, sandbox, skipped_statements)
        evaluation = self._evaluate_cases(source, sandbox, skipped_statements)
        # Only a published copy can have the expected values of another platform, and it has no hidden cases.
        if sandbox.name in WEBASSEMBLY_SANDBOX_NAMES and not self.hidden_cases:
            program = self.build_program(source)._replace(skipped_statements=skipped_statements)
            evaluation = evaluation._replace(
                depends_on_set_order=self._depends_on_set_order(evaluation.visible, sandbox, program)
            )
        if self.suite_grader:
            return self.suite_grader.add_test_evaluations(evaluation, source, sandbox, skipped_statements)
        return evaluation

    def _depends_on_set_order(self, evaluations: Sequence[CaseEvaluation], sandbox: Sandbox, program: Program) -> bool:
        """Return whether a failed one of `evaluations` has another result when sets iterate in reverse.

        A case with a checker does not count, since no expected value decides it.
        """
        finished = [evaluation for evaluation in evaluations if evaluation.execution.status in ("returned", "raised")]
        failed = [evaluation for evaluation in finished if evaluation.has_failed and not evaluation.case.checker_source]
        has_set_arguments = "set'" in repr(self.answer_key["rules"]["arrivals"])
        if not (failed and (has_set_arguments or collect_executed_code(self.answer_key, program.source).may_use_sets)):
            return False
        with SandboxSession(sandbox, program._replace(reverses_sets=True)) as session:
            results = session.run_calls([evaluation.case.request for evaluation in finished])
        for evaluation, result in zip(finished, results, strict=True):
            if evaluation not in failed or result.status not in ("returned", "raised"):
                continue
            if result.exception != evaluation.execution.exception:
                return True
            packed_value = evaluation.case.drop_unjudged_values(result).packed_value
            is_identical = result.exception or packed_value == evaluation.execution.packed_value
            if not (is_identical or evaluation.matches_output(packed_value)):
                return True
        return False

    def _evaluate_cases(
        self, source: Source, sandbox: Sandbox, skipped_statements: tuple[tuple[int, int, str], ...]
    ) -> SolutionEvaluation:
        """Run the visible, complexity and hidden cases, and then the small cases if a failure needs explaining.

        The small cases follow everything that is scored, so no score depends on `include_feedback`. Hidden cases are
        the last that their process runs, so no output that is shown can contain a hidden input.
        """
        program = self.build_program(source)._replace(skipped_statements=skipped_statements)
        with GradingSession(self, sandbox, program) as session:
            solution_session = session.solution_session
            solution_session.on_slow_reply = self._preload_numpy_if_needed
            visible = session.run_cases(self.visible_cases)
            load_result = solution_session.load_program()
            # After a timeout or a crash, more calls would only cost time.
            is_healthy = load_result.status == "returned" and not solution_session.had_failure
            complexity_results = self.run_complexity_cases(solution_session) if is_healthy else []
            hidden = session.run_cases(self.hidden_cases)
            evaluation = SolutionEvaluation(load_result, visible, complexity_results, hidden)
            can_explain = self.include_feedback and is_healthy and visible
            if not can_explain or not any(case.has_failed for case in (*visible, *hidden)):
                return evaluation
            if not self.hidden_cases:
                return self._evaluate_small_cases(evaluation, session)
        with GradingSession(self, sandbox, solution_session.program) as new_session:
            # The known mistakes ran the visible cases before the small ones too, which matters if code keeps state.
            requests = [case.request for case in self.visible_cases if case.input_size < MIN_NUMPY_ELEMENTS]
            new_session.solution_session.run_calls(requests)
            return self._evaluate_small_cases(evaluation, new_session)

    def should_search_for_fix(self, result: Result) -> bool:
        """Return whether the repair search is enabled, and `result` has a visible failure that is not yet explained."""
        if not self.answer_key["rules"]["fix"] or "message" in result or has_diagnosed_mistake(result):
            return False
        if result["counterexample"]:
            return True
        return any(case["status"] != "passed" and not case["hidden"] for case in result["cases"])

    def _preload_numpy_if_needed(self) -> None:
        """Import NumPy while the solution runs, if an expected value is large enough that comparing it needs NumPy."""
        cases = (*self.visible_cases, *self.hidden_cases)
        if any(count_elements(case.expected) >= MIN_NUMPY_ELEMENTS for case in cases):
            import_module("numpy")

    def _evaluate_small_cases(self, evaluation: SolutionEvaluation, session: GradingSession) -> SolutionEvaluation:
        """Also repeat the first visible case if it was correct: a different value then shows that code keeps state."""
        if evaluation.visible[0].is_correct:
            *small_cases, repeated_case = session.run_cases([*self.small_cases, self.visible_cases[0]])
            evaluation = evaluation._replace(small_cases=small_cases, repeated_case=repeated_case)
        else:
            evaluation = evaluation._replace(small_cases=session.run_cases(self.small_cases))
        return evaluation._replace(matching_variables=self._compare_variables(evaluation, session.solution_session))

    def _compare_variables(self, evaluation: SolutionEvaluation, session: SandboxSession) -> list[str]:
        """Return the variables that match the reference's. It is empty unless a compared case fails."""
        intermediates = self.answer_key.get("intermediates")
        if not (intermediates and any(evaluation.visible[index].has_failed for index in intermediates["cases"])):
            return []
        requests = [pack_digest_request(self.visible_cases[index].request) for index in intermediates["cases"]]
        return find_matching_variables(intermediates, session.run_calls(requests))

    def run_complexity_cases(self, session: SandboxSession) -> list[ExecutionResult]:
        """Run the first two, and the others only if those suggest that the step count grows faster than linearly."""
        results = session.run_calls(self._complexity_requests[:2])
        if results and is_growth_superlinear(*results):
            results += session.run_calls(self._complexity_requests[2:])
        session.reset_failure_count()  # A timeout here must not cause a hidden case to be skipped.
        return results


class GradingSession(ExitStack):
    """The process of one solution and, if the problem has checks, a separate process for those."""

    def __init__(
        self, grader: ProblemGrader, sandbox: Sandbox, program: Program, solution_session: SandboxSession | None = None
    ) -> None:
        super().__init__()
        self.solution_session = self.enter_context(solution_session or SandboxSession(sandbox, program))
        has_checks = grader.answer_key["checks"]
        self._checker_runner = self.enter_context(CheckerRunner(sandbox, program)) if has_checks else None

    def run_cases(self, cases: Sequence[TestCase]) -> list[CaseEvaluation]:
        return self.evaluate_results(cases, self.solution_session.run_calls([case.request for case in cases]))

    def evaluate_results(self, cases: Sequence[TestCase], results: Sequence[ExecutionResult]) -> list[CaseEvaluation]:
        if self._checker_runner:
            return self._checker_runner.evaluate_cases(cases, results)
        return [
            CaseEvaluation(case, case.drop_unjudged_values(result)) for case, result in zip(cases, results, strict=True)
        ]


def _compute_max_result_bytes(answer_key: AnswerKey) -> int:
    """Return a limit that fits any correct value and most values of a wrong shape, but not unbounded output."""
    max_expected_bytes = max((len(case["expected"]) for case in answer_key["shown"] + answer_key["hidden"]), default=0)
    max_bytes = 2**16 + 11 * max_expected_bytes
    # A check may accept a value that is much longer than the reference's, and a script also sends unjudged values.
    if answer_key["checks"] or answer_key["scripts"]:
        max_bytes += _EXTRA_RESULT_BYTES
    return max_bytes
