"""Scores a solution and assembles its result. Hidden cases are redacted here, before any report is built."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from grader.judge.evaluation import CaseEvaluation
from grader.judge.failure_messages import explain_failure
from grader.judge.locations import add_skipped_statements
from grader.judge.requirements import VIOLATION_PENALTY, find_complexity_violation
from grader.models.answer_key import AnswerKey, ScoredCaseData, has_hidden_cases, list_case_weights
from grader.models.results import CaseDetail, CaseResult, CaseStatus, Finding, Result, Scoring, WeightGroup
from grader.models.source import Source
from grader.models.value_formatting import contains_tuple, format_value_with_tuples
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import WEBASSEMBLY_SANDBOX_NAMES
from grader.utils.errors import PlatformLimitError
from grader.utils.text import escape_unprintable
lazy from grader.judge.suites import SuiteTestEvaluation
lazy from grader.sandbox.wasm.limitations import ROUND_OFF_CAUSE, SET_ORDER_CAUSE, ExecutedCode, find_limitation

_MAX_PLOTS = 3  # Plots make up most of a result's size, and the first few are enough to show a bug.

_CASE_STATUS_BY_EXECUTION_STATUS: dict[str, CaseStatus] = {
    "raised": "error",
    "crashed": "error",
    "timeout": "timeout",
    "memory": "memory",
    "skipped": "skipped",
}


# An alias is evaluated on demand, so a problem without tests never imports their code.
type TestEvaluations = Sequence[SuiteTestEvaluation]


class SolutionEvaluation(NamedTuple):
    """All the evaluations of one solution.

    Only `hidden` and `hidden_tests` come from a process that has received a hidden input.
    """

    load_result: ExecutionResult
    visible: Sequence[CaseEvaluation]
    complexity_results: Sequence[ExecutionResult]
    hidden: Sequence[CaseEvaluation]
    small_cases: Sequence[CaseEvaluation] = ()
    repeated_case: CaseEvaluation | None = None  # The first case, if it was correct, run again after `small_cases`.
    matching_variables: Sequence[str] = ()  # See `Result`.
    visible_tests: TestEvaluations = ()
    hidden_tests: TestEvaluations = ()
    depends_on_set_order: bool = False  # Whether a failed case does. It is tested only in WebAssembly.

    @property
    def scored(self) -> list[CaseEvaluation | SuiteTestEvaluation]:
        """In the order of a result's `cases`."""
        return [*self.visible, *self.visible_tests, *self.hidden, *self.hidden_tests]


def score_solution(answer_key: AnswerKey, source: Source, solution: SolutionEvaluation, result: Result) -> None:
    """Fills in the empty `result` with the score and the status of each case.

    Raises `PlatformLimitError` if a failure may be caused by the sandbox rather than by the solution.
    """
    _reject_unreliable_tests(solution, result)
    if result["sandbox"] in WEBASSEMBLY_SANDBOX_NAMES:
        _reject_platform_failures(answer_key, source, solution, result)
    if solution.load_result.output:
        result["output"] = solution.load_result.output
    add_skipped_statements(answer_key, source, solution.load_result, result)
    if not has_hidden_cases(answer_key):
        result["practice"] = True
    result["cases"] = _build_case_summaries(answer_key["shown"], solution.visible)
    result["cases"] += _build_test_summaries(solution.visible_tests)
    hidden_statuses = [*map(_get_case_status, solution.hidden), *(test.status for test in solution.hidden_tests)]
    for number, status in enumerate(hidden_statuses, 1):
        result["cases"].append({"name": f"hidden {number}", "hidden": True, "status": status})

    if solution.load_result.status != "returned":
        failure = explain_failure(solution.load_result, answer_key, source)
        result["message"] = failure["message"]
        result["traceback"] = failure.get("traceback", [])
        result["places"] = failure.get("places", [])
        return

    violations = _collect_visible_violations(answer_key, solution)
    scoring = _build_scoring(answer_key, solution, violations)
    penalty = VIOLATION_PENALTY * len(scoring["deductions"])
    result["broken"] = list(violations.values())
    result["score"] = round(max(0.0, get_correct_fraction(scoring) - penalty), 6)
    result["passed"] = not violations and all(case["status"] == "passed" for case in result["cases"])
    if not result["passed"]:
        result["scoring"] = scoring


def add_visible_case_details(
    answer_key: AnswerKey, source: Source, solution: SolutionEvaluation, result: Result
) -> None:
    """Adds inputs, values and messages to the visible cases in `result`. The solution must have loaded."""
    _add_case_details(answer_key, source, result["cases"], solution.visible, solution.visible_tests)


def add_first_error(answer_key: AnswerKey, source: Source, solution: SolutionEvaluation, result: Result) -> None:
    """Explains only the first visible case that raised an error. The notes on a grade need that without feedback."""
    for case_result, evaluation in zip(result["cases"], solution.visible, strict=False):
        if case_result["status"] == "error":
            case_result.update(explain_failure(evaluation.execution, answer_key, source, evaluation.case))  # type: ignore[typeddict-item]
            return
    for case_result, test in zip(result["cases"][len(solution.visible) :], solution.visible_tests, strict=False):
        if case_result["status"] == "error":
            case_result.update(explain_failure(test.execution, answer_key, source, is_test=True))  # type: ignore[typeddict-item]
            return


def build_hidden_case_results(answer_key: AnswerKey, source: Source, solution: SolutionEvaluation) -> list[CaseResult]:
    """Returns the hidden cases unredacted, for the instructor only. Never put them in a stored or printed result."""
    case_results = _build_case_summaries(answer_key["hidden"], solution.hidden)
    case_results += _build_test_summaries(solution.hidden_tests)
    if solution.load_result.status == "returned":
        _add_case_details(answer_key, source, case_results, solution.hidden, solution.hidden_tests)
    for case_result in case_results:
        case_result["hidden"] = True
    return case_results


def build_case_detail(answer_key: AnswerKey, source: Source, evaluation: CaseEvaluation) -> CaseDetail:
    """Returns everything that a report shows about a case that did not pass."""
    case, execution = evaluation.case, evaluation.execution
    if evaluation.has_value:
        explanation = evaluation.explanation
    else:
        explanation = explain_failure(execution, answer_key, source, case)
    detail: CaseDetail = {**case.base_detail, "got": None, "output": execution.output, **explanation}
    if case.checker_source:
        detail["checked"] = True
    expected, actual = evaluation.compared_values
    if contains_tuple(expected):
        detail["expected_text"] = format_value_with_tuples(case.round_for_display(expected))
    if contains_tuple(actual):
        detail["got_text"] = format_value_with_tuples(actual)
    return detail


def get_correct_fraction(scoring: Scoring) -> float:
    """Returns the weighted fraction of the cases that have correct values, before any deduction."""
    correct_weight = sum(group["weight"] * group["right"] for group in scoring["weights"])
    total_weight = sum(group["weight"] * group["cases"] for group in scoring["weights"])
    return correct_weight / total_weight


def collect_executed_code(answer_key: AnswerKey, source: Source) -> ExecutedCode:
    other_files = [
        *(module.text for module in source.local_modules),
        *(script["code"] for script in answer_key["scripts"].values()),
        *(content.decode(errors="replace") for path, content in answer_key["files"].items() if path.endswith(".py")),
    ]
    has_array_arguments = "ndarray" in repr(answer_key["rules"]["arrivals"])  # It may be nested in a container.
    return ExecutedCode(source.text, other_files, bool(answer_key["card"].get("variables")), has_array_arguments)


def _list_test_sources(answer_key: AnswerKey) -> list[str]:
    parts = filter(None, (answer_key.get("shown_tests"), answer_key.get("hidden_tests")))
    return [
        content.decode(errors="replace")
        for part in parts
        for path, content in part["files"].items()
        if path.endswith(".py") or path in part["targets"]
    ]


def _reject_unreliable_tests(solution: SolutionEvaluation, result: Result) -> None:
    """Raises `PlatformLimitError` if a test failed after grader withheld a data file or an attribute."""
    for tests, is_hidden in ((solution.visible_tests, False), (solution.hidden_tests, True)):
        for test in tests:
            if cause := test.explain_missing_verdict(is_hidden=is_hidden):
                raise PlatformLimitError(f"{escape_unprintable(result['submission'] or '')} cannot be graded. {cause}")


def _reject_platform_failures(
    answer_key: AnswerKey, source: Source, solution: SolutionEvaluation, result: Result
) -> None:
    """Raises `PlatformLimitError` if a known limitation of WebAssembly could have changed the status of a case."""
    failed_tests = [test for test in (*solution.visible_tests, *solution.hidden_tests) if test.has_failed]
    failures = [case.execution for case in (*solution.visible, *solution.hidden) if case.has_failed]
    failures += [test.failure for test in failed_tests]
    code = collect_executed_code(answer_key, source)
    code = code._replace(other_files=[*code.other_files, *_list_test_sources(answer_key)])
    limitation = find_limitation(solution.load_result, failures, code, answer_key["rules"]["memory_mb"])
    if not limitation and solution.depends_on_set_order:
        limitation = SET_ORDER_CAUSE
    # A key that has hidden cases is no published copy, so its reference ran on this platform.
    if not (limitation or has_hidden_cases(answer_key)) and code.may_use_math_library:
        limitation = ROUND_OFF_CAUSE if any(test.differs_only_by_round_off for test in failed_tests) else None
    if limitation:
        raise PlatformLimitError(
            f"{escape_unprintable(result['submission'] or '')} cannot be graded in WebAssembly. {limitation} "
            "Grade it on Linux, with --sandbox linux."
        )


def _collect_visible_violations(answer_key: AnswerKey, solution: SolutionEvaluation) -> dict[str, Finding]:
    """Returns the first violation of each requirement on the visible and the complexity cases, by requirement id."""
    violations: dict[str, Finding] = {}
    for evaluation in solution.visible:
        for violation in evaluation.violations:
            violations.setdefault(violation["id"], violation)
    if complexity_violation := find_complexity_violation(answer_key["probes"], solution.complexity_results):
        violations[complexity_violation["id"]] = complexity_violation
    return violations


def _build_scoring(
    answer_key: AnswerKey, solution: SolutionEvaluation, visible_violation_ids: Collection[str]
) -> Scoring:
    """Counts the correct cases by weight, and lists one deduction for each violated requirement.

    The id of a requirement that only a hidden case violates is redacted.
    """
    groups: dict[float, WeightGroup] = {}
    weights = list_case_weights(answer_key, hidden=False) + list_case_weights(answer_key, hidden=True)
    for weight, evaluation in zip(weights, solution.scored, strict=True):
        group = groups.setdefault(weight, {"weight": weight, "cases": 0, "right": 0})
        group["cases"] += 1
        if evaluation.is_correct:
            group["right"] += 1

    hidden_violation_ids = {violation["id"] for evaluation in solution.hidden for violation in evaluation.violations}
    redacted_count = len(hidden_violation_ids.difference(visible_violation_ids))
    deduction_ids = [*visible_violation_ids, *[None] * redacted_count]
    return {
        "weights": list(groups.values()),
        "deductions": [{"id": requirement_id, "share": VIOLATION_PENALTY} for requirement_id in deduction_ids],
    }


def _get_case_status(evaluation: CaseEvaluation) -> CaseStatus:
    if evaluation.is_correct and not evaluation.violations:
        return "passed"
    return "wrong" if evaluation.has_value else _CASE_STATUS_BY_EXECUTION_STATUS[evaluation.execution.status]


def _build_case_summaries(cases: Sequence[ScoredCaseData], evaluations: Sequence[CaseEvaluation]) -> list[CaseResult]:
    """Returns the name, the status and the weight of each case, without details."""
    summaries = []
    for case, evaluation in zip(cases, evaluations, strict=True):
        status = _get_case_status(evaluation)
        summary: CaseResult = {"name": case["name"], "hidden": False, "generated": case["generated"], "status": status}
        if case["weight"] != 1:
            summary["weight"] = case["weight"]
        summaries.append(summary)
    return summaries


def _build_test_summaries(evaluations: TestEvaluations) -> list[CaseResult]:
    summaries = []
    for evaluation in evaluations:
        test = evaluation.test
        summary: CaseResult = {"name": test["name"], "hidden": False, "generated": False, "status": evaluation.status}
        if test["weight"] != 1:
            summary["weight"] = test["weight"]
        summaries.append(summary)
    return summaries


def _add_case_details(
    answer_key: AnswerKey,
    source: Source,
    case_results: Sequence[CaseResult],
    evaluations: Sequence[CaseEvaluation],
    test_evaluations: TestEvaluations,
) -> None:
    """Adds the full detail to each case that did not pass, and the input and output to each other that printed.

    `case_results` starts with those of `evaluations`, followed by those of `test_evaluations`.
    """
    for case_result, evaluation in zip(case_results, evaluations, strict=False):
        if case_result["status"] != "passed":
            case_result.update(build_case_detail(answer_key, source, evaluation))  # type: ignore[typeddict-item]
        elif evaluation.execution.output:
            case_result.update(evaluation.case.base_detail)  # type: ignore[typeddict-item]
            del case_result["expected"]
            case_result["output"] = evaluation.execution.output
    for case_result, test in zip(case_results[len(evaluations) :], test_evaluations, strict=False):
        if not test.is_correct:
            case_result.update(test.build_detail(answer_key, source))  # type: ignore[typeddict-item]
        elif test.execution.output:
            case_result["output"] = test.execution.output
    for case_result in [case_result for case_result in case_results if "plot" in case_result][_MAX_PLOTS:]:
        del case_result["plot"]
