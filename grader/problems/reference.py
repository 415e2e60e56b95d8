"""Runs a problem's reference on inputs, and records the results as the case data of an answer key."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from grader.judge.cases import TestCase, build_case_request
from grader.judge.requirements import get_modified_argument_names
from grader.models.answer_key import AnswerKey, CaseInput, TestCaseData
from grader.models.codec import pack_trace, pack_value, split_trace, unpack_value
from grader.models.values import Trace, Value, find_opaque_value, is_finite, iter_arrays
from grader.problems import argument_noise, arithmetic_noise
from grader.problems.author_code import AuthorCodeRunner
from grader.problems.default_tolerance import ToleranceEstimator
from grader.problems.inputs import NO_ENTRY_INDEX, GeneratedInput
from grader.problems.rounding import differs_only_by_rounding, remove_rounding_calls
from grader.problems.schema import ToleranceEntry
from grader.problems.scripts import ParsedScript, get_code_id
from grader.sandbox.execution_result import ExecutionResult
from grader.utils.errors import ProblemError

_PACKED_NONE = pack_value(None)


class _JudgedResult(NamedTuple):
    packed_value: bytes
    unjudged: list[tuple[int, int]]  # As in TestCaseData.


class ReferenceRunner:
    def __init__(self, runner: AuthorCodeRunner, answer_key: AnswerKey) -> None:
        """`answer_key` is under construction. This object adds its scripts, checkers and modifiable arguments."""
        self.runner = runner
        self.problem = runner.problem
        self.answer_key = answer_key
        self._stripped_decimals: int | None = None
        self._is_in_place = False  # Whether the result of the default call is its modified arguments.
        self._in_place_scripts: dict[tuple[str, ...], ParsedScript] = {}  # By argument names.
        self._scripts_by_id: dict[str, ParsedScript] = {}
        self._tolerance_estimator = ToleranceEstimator(
            answer_key, self._run_with_argument_noise, self._run_with_arithmetic_noise
        )

    def run_initial_pass(self, inputs: Sequence[GeneratedInput]) -> list[ExecutionResult]:
        """Runs the reference on `inputs`, and infers which arguments are modifiable and what counts as the result."""
        executions = self._run_inputs(inputs)
        modified_names: set[str] = set()
        always_returns_none = True
        for case_input, execution in zip(inputs, executions, strict=True):
            if not self._get_or_register_script(case_input):
                modified_names.update(get_modified_argument_names(case_input.args, execution))
                always_returns_none &= execution.value is None
        self.answer_key["rules"]["modifiable"] = [name for name in self.problem.parameters if name in modified_names]
        if modified_names and always_returns_none:
            self._is_in_place = True
            executions = self._run_inputs(inputs)
        if self.problem.spec.round is not None:
            executions = self._rerun_without_rounding(inputs, executions, self.problem.spec.round)
        self._disable_silent_capture_points(inputs, executions)
        return executions

    def build_case_data(
        self, inputs: Sequence[GeneratedInput], executions: Sequence[ExecutionResult] = ()
    ) -> list[TestCaseData | None]:
        """Returns the case data for each of `inputs`, or None where the reference did not return.

        `executions` are the reference's results on `inputs`, if it has already run.
        """
        executions = executions or self._run_inputs(inputs)
        all_cases = [
            self._create_case_data(case_input, execution) if execution.status == "returned" else None
            for case_input, execution in zip(inputs, executions, strict=True)
        ]
        returned_inputs = [case_input for case_input, case in zip(inputs, all_cases, strict=True) if case]
        returned_cases = [case for case in all_cases if case]
        spec = self.problem.spec
        if isinstance(spec.tolerance, ToleranceEntry) and spec.tolerance.absolute is None:
            cases_without_checker = [case for case in returned_cases if not case["check"]]
            self._tolerance_estimator.add_tolerances(cases_without_checker, per_element=spec.round is None)
        if self.may_use_randomness():
            self._flag_seed_dependent_cases(returned_inputs, returned_cases)
        return all_cases

    def has_judged_value(self, case_input: GeneratedInput, execution: ExecutionResult) -> bool:
        """Whether `execution`, which is the result of a script, recorded any value that is judged."""
        return self._extract_judged_result(case_input, execution).packed_value != pack_trace([])

    def build_case_input(self, case_input: GeneratedInput) -> CaseInput:
        script = self._get_or_register_script(case_input)
        return {"args": case_input.args, "script": script.id if script else "", "seed": case_input.seed}

    def get_checker_source(self, case_input: GeneratedInput) -> str | None:
        return None if case_input.entry_index == NO_ENTRY_INDEX else self.problem.checks[case_input.entry_index]

    def strip_result_rounding(self, source: str) -> str:
        """Returns `source` without its rounding, if the initial pass removed the reference's.

        Solutions are compared with the unrounded value, because a tie may be rounded either way.
        """
        return source if self._stripped_decimals is None else remove_rounding_calls(source, self._stripped_decimals)

    def may_use_randomness(self) -> bool:
        """Conservative: any support file or third-party package other than NumPy may use it."""
        if self.problem.support_files or set(self.problem.spec.imports) - {"numpy"}:
            return True
        sources = [self.problem.reference, *(script.text for script in self._scripts_by_id.values())]
        return "random" in "".join(sources)

    def _get_or_register_script(self, case_input: GeneratedInput) -> ParsedScript | None:
        """Returns the script for `case_input`, or None for the default call. A new script is added to the key."""
        script = case_input.script or self.problem.scripts[case_input.entry_index]
        if script is None and self._is_in_place:
            script = self._get_in_place_script(tuple(case_input.args))
        if script and script.id not in self._scripts_by_id:
            self._scripts_by_id[script.id] = script
            self.answer_key["scripts"][script.id] = script.instrument()
        return script

    def _get_in_place_script(self, argument_names: tuple[str, ...]) -> ParsedScript:
        """Returns a script that calls the function on `argument_names`, and then records the modifiable ones."""
        if argument_names not in self._in_place_scripts:
            call = f"{self.problem.defines[0]}({', '.join(argument_names)})"
            result_names = [name for name in argument_names if name in self.answer_key["rules"]["modifiable"]]
            self._in_place_scripts[argument_names] = ParsedScript("\n".join([call, *result_names]), in_place=True)
        return self._in_place_scripts[argument_names]

    def _run_inputs(self, inputs: Sequence[GeneratedInput]) -> list[ExecutionResult]:
        config = self.answer_key["rules"]
        requests = []
        for case_input in inputs:
            script = self._get_or_register_script(case_input)
            instrumented = self.answer_key["scripts"][script.id] if script else None
            has_checker = bool(self.get_checker_source(case_input))
            request = build_case_request(
                config, case_input.args, instrumented, case_input.seed, has_checker=has_checker
            )
            requests.append(request)
        return self.runner.run_source(self.strip_result_rounding(self.problem.reference), requests, ("reference",))

    def _rerun_without_rounding(
        self, inputs: Sequence[GeneratedInput], rounded_results: list[ExecutionResult], decimals: int
    ) -> list[ExecutionResult]:
        """Returns the unrounded results, or `rounded_results` if the rounding affects more than the last digit."""
        self._stripped_decimals = decimals
        unrounded_results = self._run_inputs(inputs)
        if differs_only_by_rounding(unrounded_results, rounded_results, decimals):
            return unrounded_results
        self._stripped_decimals = None  # The reference rounds intermediate values, which is part of the answer.
        return rounded_results

    def _disable_silent_capture_points(
        self, inputs: Sequence[GeneratedInput], executions: Sequence[ExecutionResult]
    ) -> None:
        """Instruments the key's scripts again, without the capture points at which `executions` recorded only None."""
        scripts = self.answer_key["scripts"]
        silent_indices = {script_id: set(range(len(script["sites"]))) for script_id, script in scripts.items()}
        for case_input, execution in zip(inputs, executions, strict=True):
            script = self._get_or_register_script(case_input)
            if script and isinstance(execution.value, Trace):
                entries = zip(execution.value.capture_points, execution.value.items, strict=True)
                silent_indices[script.id] -= {index for index, value in entries if value is not None}
        self.answer_key["scripts"] = {
            script_id: script.instrument(silent_indices[script_id]) for script_id, script in self._scripts_by_id.items()
        }

    def _extract_judged_result(self, case_input: GeneratedInput, execution: ExecutionResult) -> _JudgedResult:
        """Removes from a script's trace each None that a bare expression recorded."""
        script = self._get_or_register_script(case_input)
        if not script:
            return _JudgedResult(execution.packed_value, [])
        capture_points = self.answer_key["scripts"][script.id]["sites"]
        hit_counts = Counter[int]()
        judged, unjudged = [], []
        for index, packed_value in split_trace(execution.packed_value):
            if packed_value == _PACKED_NONE and capture_points[index]["bare"]:
                unjudged.append((index, hit_counts[index]))
            else:
                judged.append((index, packed_value))
            hit_counts[index] += 1
        judged_indices = {index for index, _ in judged}
        return _JudgedResult(pack_trace(judged), [(index, hit) for index, hit in unjudged if index in judged_indices])

    def _create_case_data(self, case_input: GeneratedInput, execution: ExecutionResult) -> TestCaseData:
        """Also adds the case's checker to the answer key."""
        judged_result = self._extract_judged_result(case_input, execution)
        checker_id = ""
        if checker_source := self.get_checker_source(case_input):
            checker_id = get_code_id(checker_source)
            self.answer_key["checks"][checker_id] = checker_source
        return {
            **self.build_case_input(case_input),
            "expected": judged_result.packed_value,
            "spread": b"",
            "absolutes": b"",
            "unjudged": judged_result.unjudged,
            "check": checker_id,
            "is_random": False,
        }

    def _flag_seed_dependent_cases(self, inputs: Sequence[GeneratedInput], cases: Sequence[TestCaseData]) -> None:
        """Sets `is_random` on each of `cases` whose result changes when its input runs with another seed."""
        executions = self._run_inputs([case_input._replace(seed=case_input.seed ^ 1) for case_input in inputs])
        for case_input, case, execution in zip(inputs, cases, executions, strict=True):
            case["is_random"] = self._extract_judged_result(case_input, execution).packed_value != case["expected"]

    def _run_with_argument_noise(self, cases: Sequence[TestCaseData]) -> list[list[Value]]:
        """Implements `NoisyRunner`. It skips a run in which the noise changes no argument."""
        results: list[list[Value]] = [[None] * argument_noise.RUN_COUNT for _ in cases]
        source = self.strip_result_rounding(self.problem.reference)
        for run_index in range(argument_noise.RUN_COUNT):
            noisy_cases = {}
            for case_index, case in enumerate(cases):
                noisy_args = argument_noise.add_argument_noise(case["args"], run_index)
                if noisy_args != case["args"]:
                    noisy_cases[case_index] = TestCase(self.answer_key, {**case, "args": noisy_args})
            for case_index, value in _collect_returned_values(self.runner, source, noisy_cases).items():
                results[case_index][run_index] = value
        return results

    def _run_with_arithmetic_noise(self, cases: Sequence[TestCaseData]) -> list[list[Value]]:
        """Implements `NoisyRunner`, in a separate session, since noise can keep a loop from converging.

        A case that fails to return is left out of the later runs.
        """
        results: list[list[Value]] = [[None] * arithmetic_noise.RUN_COUNT for _ in cases]
        remaining_indices = list(range(len(cases)))
        with AuthorCodeRunner(self.problem, self.runner.sandbox) as runner, suppress(ProblemError):
            for run_index in range(arithmetic_noise.RUN_COUNT):
                script_ids = {cases[index]["script"] for index in remaining_indices} - {""}
                noisy_key = _copy_with_noisy_scripts(self.answer_key, script_ids, run_index)
                noisy_cases = {index: TestCase(noisy_key, cases[index]) for index in remaining_indices}
                noisy_source = arithmetic_noise.add_arithmetic_noise(self.problem.reference, run_index)
                values = _collect_returned_values(runner, noisy_source, noisy_cases)
                for case_index, value in values.items():
                    results[case_index][run_index] = value
                remaining_indices = list(values)
        return results


def _copy_with_noisy_scripts(answer_key: AnswerKey, script_ids: Iterable[str], run_index: int) -> AnswerKey:
    """Returns a copy of `answer_key` that has only the scripts in `script_ids`, each with arithmetic noise."""
    noisy_key: AnswerKey = {**answer_key, "scripts": {}}
    for script_id in script_ids:
        script = answer_key["scripts"][script_id]
        noisy_code = arithmetic_noise.add_arithmetic_noise(script["code"], run_index)
        noisy_key["scripts"][script_id] = {**script, "code": noisy_code}
    return noisy_key


def _collect_returned_values(runner: AuthorCodeRunner, source: str, cases: dict[int, TestCase]) -> dict[int, Value]:
    """Runs `source` on `cases`, and returns the values by the same keys. It omits a case that does not return."""
    if not cases:
        return {}
    executions = runner.run_source(source, [case.request for case in cases.values()], ("reference",))
    return {
        index: case.drop_unjudged_values(execution).value
        for (index, case), execution in zip(cases.items(), executions, strict=True)
        if execution.status == "returned"
    }


def has_usable_expected_value(case: TestCaseData) -> bool:
    """Whether the expected value of `case` is non-empty, comparable and finite.

    The round numbers in a small input can make a formula undefined, and such a case proves nothing.
    """
    expected = unpack_value(case["expected"])
    if isinstance(expected, Trace) and not expected.items:
        return False
    return not find_opaque_value(expected) and all(map(is_finite, iter_arrays(expected)))
