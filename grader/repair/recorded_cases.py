"""The cases on which the repair search screens candidates in place of a problem's tests, which are too slow to run."""

from collections.abc import Container, Sequence
from functools import cached_property

from grader.judge.cases import TestCase
from grader.judge.evaluation import CaseEvaluation
from grader.models.answer_key import AnswerKey, RecordedCase, Script, TestCaseData
from grader.sandbox import frames
from grader.sandbox.candidate_session import CandidateSession
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import Program
from grader.sandbox.time_budget import TimeBudget

_MAX_RESULT_BYTES = 2**16
_STEPS_PER_INPUT_ELEMENT = 8
_MIN_SOLUTION_STEP_LIMIT = 20_000
_SOLUTION_STEPS_PER_REFERENCE_STEP = 20


class ScreeningCase(TestCase):
    """A `RecordedCase` as a case with a script. Its size comes from the reference's step count."""

    def __init__(self, answer_key: AnswerKey, recorded_case: RecordedCase) -> None:
        self.node_id = recorded_case["node_id"]
        self.reference_step_count = recorded_case["step_count"]
        code = recorded_case["code"]
        script: Script = {"text": code, "code": code, "sites": [], "ends": [], "in_place": False}
        data: TestCaseData = {
            "args": {},
            "script": self.node_id,
            "seed": 0,
            "expected": recorded_case["expected"],
            "spread": b"",
            "absolutes": b"",
            "unjudged": [],
            "check": "",
            "is_random": False,
        }
        config = answer_key["rules"].copy()
        config["decimals"] = None  # Only the problem's own cases require rounding.
        super().__init__({**answer_key, "rules": config, "scripts": {self.node_id: script}}, data)

    @cached_property
    def input_size(self) -> int:
        return 1 + self.reference_step_count // _STEPS_PER_INPUT_ELEMENT

    def drop_unjudged_values(self, execution: ExecutionResult) -> ExecutionResult:
        return execution


def run_scripts(
    time_budget: TimeBudget, program: Program, scripts: Sequence[str], step_limits: Sequence[int]
) -> list[ExecutionResult]:
    """Runs each of `scripts` on `program` as the repair search would, under its limit in `step_limits`."""
    requests = [frames.pack_call([], script=script) for script in scripts]
    with CandidateSession(time_budget, program._replace(max_result_bytes=_MAX_RESULT_BYTES), requests) as session:
        return session.run_calls([frames.pack_candidate_run([], *run) for run in enumerate(step_limits)])


def select_screening_cases(
    answer_key: AnswerKey, time_budget: TimeBudget, program: Program, passed_node_ids: Container[str]
) -> list[TestCase]:
    """Returns the recorded cases of `answer_key`, less those that `program` fails although it passes their test.

    Such a test accepts more than the reference's results, so a fix need not reproduce them.
    """
    cases = [ScreeningCase(answer_key, case) for case in answer_key["shown_tests"].get("recorded_cases", ())]
    passed_cases = [case for case in cases if case.node_id in passed_node_ids]
    if not passed_cases:
        return [*cases]
    scripts = [case.script["code"] for case in passed_cases if case.script]
    step_limits = [
        _MIN_SOLUTION_STEP_LIMIT + _SOLUTION_STEPS_PER_REFERENCE_STEP * case.reference_step_count
        for case in passed_cases
    ]
    executions = zip(passed_cases, run_scripts(time_budget, program, scripts, step_limits), strict=True)
    misleading_cases = {case for case, execution in executions if not CaseEvaluation(case, execution).is_correct}
    return [case for case in cases if case not in misleading_cases]
