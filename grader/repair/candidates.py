"""Runs the candidates of a repair search, scores their results, and enforces the search's step budget."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import NamedTuple

from grader.judge.cases import TestCase
from grader.judge.evaluation import CaseEvaluation
from grader.models.values import NumericArray, Value, iter_arrays
from grader.mutation.edits import RepairEdit, TextEdit
from grader.sandbox import frames
from grader.sandbox.candidate_session import CandidateSession
from grader.sandbox.execution_result import ExecutionResult

# The budget is counted in steps of the solution, not in seconds, so a search ends at the same point on any machine.
MAX_SEARCH_STEPS = 6_000_000
_RUN_OVERHEAD_STEPS = 300
_CRASH_OVERHEAD_STEPS = 100_000  # For a new process.
_LIMIT_FAILURE_OVERHEAD_STEPS = 500_000  # For a new process, and the time or memory that the run used up.

_BASE_STEP_LIMIT = 400
_STEP_LIMIT_PER_ELEMENT = 20
_STEP_LIMIT_PER_ORIGINAL_STEP = 4
_MAX_STEP_LIMIT = 1_000_000

# An edit gets a penalty of 1 for each run in which it changes nothing or raises.
_MAX_EDIT_PENALTY = 40
_INVALID_EDIT_PENALTY = 10
# Raised on an edit's own line, these show that the edit is invalid there for any input.
_INVALID_EDIT_EXCEPTIONS = (
    "TypeError",
    "NameError",
    "UnboundLocalError",
    "AttributeError",
    "SyntaxError",
    "IndentationError",
)

type Candidate = tuple[int, ...]  # Indices into the list of all edits.
type CandidateRun = tuple[Candidate, int]  # A candidate and a case index.
type LineRange = tuple[int, int]  # As in `RepairEdit.line_range`.
type CaseEvaluator = Callable[[Sequence[TestCase], Sequence[ExecutionResult]], list[CaseEvaluation]]

ORIGINAL: Candidate = ()  # The solution with no edits.


class CandidateScore(NamedTuple):
    """The result of one candidate on one case."""

    output_id: int  # Equal for all candidates that behave identically on that case.
    passes: bool
    is_clean: bool  # As in `ExecutionResult`.
    fitness: float  # From 0 to 1.
    exception: str
    exception_line: int  # 0 unless the solution's own file raised the exception.
    failure_kind: Hashable  # Equal for failures with the same exception and location, or kind of difference.

    @property
    def is_unfinished(self) -> bool:
        """Whether the run exceeded its step limit."""
        return self.exception == frames.OUT_OF_STEPS


class BudgetExhaustedError(Exception):
    """The search has used up its steps, its time or its confirmations."""


class CandidateRunner:
    """Runs candidates in a sandbox and caches their scores."""

    def __init__(
        self,
        session: CandidateSession,
        cases: Sequence[TestCase],
        evaluate_results: CaseEvaluator,
        base_edits: Sequence[TextEdit],
        step_count: int,
    ) -> None:
        """`cases` are those that `session` was created with, in the same order.

        `base_edits` and `step_count` are from earlier subproblems. Every candidate has those edits, even `ORIGINAL`.
        """
        self.base_edits = base_edits
        self.step_count = step_count  # Charged against `max_steps`.
        self.max_steps = MAX_SEARCH_STEPS
        self.cases = cases
        self.edits: list[RepairEdit] = []
        self.step_limits = [_BASE_STEP_LIMIT + _STEP_LIMIT_PER_ELEMENT * case.input_size for case in cases]
        self.run_costs: dict[int, int] = {}  # The steps that the original was charged, by profiled case.
        self.score_cache: dict[CandidateRun, CandidateScore] = {}
        self._session = session
        self._evaluate_results = evaluate_results
        # Most candidates repeat another's output, which is evaluated only once for each case.
        self._scores_by_output: dict[tuple[int, Hashable], CandidateScore] = {}
        self._edit_line_ranges: set[LineRange] = set()
        self._coverage_cache: dict[CandidateRun, set[LineRange] | None] = {}
        self._effective_edits: set[int] = set()  # Those that have changed an output without raising.
        self._edit_penalties = Counter[int]()
        self._original_confuses_booleans = False

    def add_edit(self, edit: RepairEdit) -> int:
        """Returns the index of `edit`."""
        self.edits.append(edit)
        if not edit.is_from_peer:  # Such an edit is never skipped for lack of coverage.
            self._edit_line_ranges.add(edit.line_range)
            self._coverage_cache.clear()
        return len(self.edits) - 1

    @contextmanager
    def limit_steps(self, step_count: int) -> Iterator[None]:
        """Ends the `with` block, without an exception, after `step_count` steps or at the end of the budget."""
        self.max_steps = min(MAX_SEARCH_STEPS, self.step_count + step_count)
        with suppress(BudgetExhaustedError):
            yield
        self.max_steps = MAX_SEARCH_STEPS

    def get_text_edits(self, candidate: Candidate) -> list[TextEdit]:
        return [*self.base_edits, *[*self.edits[index].text_edits for index in candidate]]

    def get_total_cost(self, candidate: Candidate) -> int:
        return sum(self.edits[index].cost for index in candidate)

    def drop_ineffective_edits(self, edit_indices: Iterable[int]) -> list[int]:
        """Returns `edit_indices` without the edits that, in many runs, have only raised or changed nothing."""
        return [
            index
            for index in edit_indices
            if self._edit_penalties[index] < _MAX_EDIT_PENALTY or index in self._effective_edits
        ]

    def profile_original(self, case_indices: Sequence[int], step_limit_multiplier: int) -> list[CandidateScore]:
        """Scores the original solution on each case, and raises its step limit to a multiple of the step count."""
        runs = [(ORIGINAL, case_index) for case_index in case_indices]
        executions = self._execute_runs(runs, step_limit_multiplier)
        for case_index, execution in zip(case_indices, executions, strict=True):
            self.run_costs[case_index] = execution.step_count + _RUN_OVERHEAD_STEPS + self.cases[case_index].input_size
            if execution.is_clean and execution.exception not in (frames.OUT_OF_STEPS, frames.ENDLESS_LOOP):
                required_limit = _STEP_LIMIT_PER_ORIGINAL_STEP * execution.step_count
                self.step_limits[case_index] = max(self.step_limits[case_index], required_limit)
        scores = self._score_executions(runs, executions)
        self.score_cache.update(zip(runs, scores, strict=True))
        return scores

    def score_runs(self, runs: Sequence[CandidateRun]) -> list[CandidateScore]:
        """Returns the score of each run, executing only those that are not cached or implied by the parent's score.

        Each candidate's parent must already have been scored on the same case.
        """
        pending_runs = []
        for run in runs:
            if run in self.score_cache:
                continue
            candidate, case_index = run
            parent = candidate[:-1]
            covered_ranges = self.get_covered_ranges(parent, case_index)
            if covered_ranges is None or self.edits[candidate[-1]].line_range in covered_ranges:
                pending_runs.append(run)
            else:
                self.score_cache[run] = self.score_cache[parent, case_index]

        if pending_runs:
            scores = self._score_executions(pending_runs, self._execute_runs(pending_runs))
            for (candidate, case_index), score in zip(pending_runs, scores, strict=True):
                self.score_cache[candidate, case_index] = score
                self._record_edit_effect(candidate[-1], score, self.score_cache[candidate[:-1], case_index])
        return [self.score_cache[run] for run in runs]

    def run_uncached(self, runs: Sequence[CandidateRun], step_limit_multiplier: int) -> list[CandidateScore]:
        """Scores each of `runs` with a multiple of its step limit, without using `score_cache`."""
        return self._score_executions(runs, self._execute_runs(runs, step_limit_multiplier))

    def get_covered_ranges(self, candidate: Candidate, case_index: int) -> set[LineRange] | None:
        """Returns the edits' line ranges in which `candidate` executes a line, or None if it terminates the process.

        An additional edit cannot change the result on this case unless its `line_range` is among them.
        """
        if (candidate, case_index) not in self._coverage_cache:
            self.measure_coverage(candidate, [case_index])
        return self._coverage_cache[candidate, case_index]

    def measure_coverage(self, candidate: Candidate, case_indices: Iterable[int]) -> None:
        """Caches what `get_covered_ranges` returns for each of `case_indices`, in one exchange with the sandbox."""
        runs = [(candidate, index) for index in case_indices if (candidate, index) not in self._coverage_cache]
        if runs:
            for run, execution in zip(runs, self._execute_runs(runs, trace_lines=True), strict=True):
                self._coverage_cache[run] = self._parse_coverage(execution)

    def _parse_coverage(self, execution: ExecutionResult) -> set[LineRange] | None:
        if not execution.is_clean:
            return None
        if not (isinstance(execution.value, NumericArray) and execution.value.is_integral):
            return set()
        executed_lines = sorted(execution.value.data)
        return {
            (first_line, last_line)
            for first_line, last_line in self._edit_line_ranges
            if bisect_left(executed_lines, first_line) < bisect_right(executed_lines, last_line)
        }

    def _record_edit_effect(self, edit_index: int, score: CandidateScore, parent_score: CandidateScore) -> None:
        """Marks the edit as effective or adds to its penalty, by how `score` differs from `parent_score`."""
        first_line, last_line = self.edits[edit_index].line_range
        if score.output_id == parent_score.output_id:
            self._edit_penalties[edit_index] += 1
        elif not score.exception:
            self._effective_edits.add(edit_index)
        elif score.exception in _INVALID_EDIT_EXCEPTIONS and first_line <= score.exception_line <= last_line:
            self._edit_penalties[edit_index] += _INVALID_EDIT_PENALTY
        else:
            self._edit_penalties[edit_index] += 1

    def _execute_runs(
        self, runs: Sequence[CandidateRun], step_limit_multiplier: int = 1, *, trace_lines: bool = False
    ) -> list[ExecutionResult]:
        """Executes `runs` in the sandbox and charges their steps. With `trace_lines`, each returns its executed lines.

        Raises `BudgetExhaustedError` if the budget was already exhausted.
        """
        if self.step_count > self.max_steps or self._session.time_budget.is_exhausted:
            raise BudgetExhaustedError
        requests = []
        for candidate, case_index in runs:
            step_limit = min(step_limit_multiplier * self.step_limits[case_index], _MAX_STEP_LIMIT)
            text_edits = self.get_text_edits(candidate)
            requests.append(frames.pack_candidate_run(text_edits, case_index, step_limit, trace_lines=trace_lines))
        executions = self._session.run_calls(requests)
        for (_, case_index), execution in zip(runs, executions, strict=True):
            self.step_count += execution.step_count + _get_overhead_steps(execution) + self.cases[case_index].input_size
        return executions

    def _score_executions(
        self, runs: Sequence[CandidateRun], executions: Sequence[ExecutionResult]
    ) -> list[CandidateScore]:
        """Returns the score of each execution, evaluating only the outputs that are new for their case."""
        output_keys = [
            (case_index, _get_output_signature(execution))
            for (_, case_index), execution in zip(runs, executions, strict=True)
        ]
        new_executions = {
            output_key: execution
            for output_key, execution in zip(output_keys, executions, strict=True)
            if output_key not in self._scores_by_output
        }
        if new_executions:
            cases = [self.cases[case_index] for case_index, _ in new_executions]
            evaluations = self._evaluate_results(cases, list(new_executions.values()))
            for output_key, evaluation in zip(new_executions, evaluations, strict=True):
                score = _build_score(evaluation, output_id=len(self._scores_by_output))
                if not self._original_confuses_booleans and _confuses_booleans(evaluation):
                    if runs[0][0] == ORIGINAL:
                        self._original_confuses_booleans = True
                    else:
                        score = score._replace(passes=False, fitness=0.0)
                self._scores_by_output[output_key] = score
        return [self._scores_by_output[output_key] for output_key in output_keys]


def _get_overhead_steps(execution: ExecutionResult) -> int:
    if execution.is_clean:
        return _RUN_OVERHEAD_STEPS
    return _CRASH_OVERHEAD_STEPS if execution.status == "crashed" else _LIMIT_FAILURE_OVERHEAD_STEPS


def _get_output_signature(execution: ExecutionResult) -> Hashable:
    """Returns a value that is equal for executions with the same observable behaviour."""
    value_digest = sha256(execution.packed_value).digest()
    return execution.status, value_digest, execution.modified_mask, execution.exception, execution.frames


def _confuses_booleans(evaluation: CaseEvaluation) -> bool:
    """Whether a correct result has numbers where booleans are expected, or the reverse.

    Grading accepts 1 for True, but an edit that introduces such a result passes only by coincidence.
    """

    def classify_arrays(value: Value) -> set[bool]:
        return {array.kind == "bool" for array in iter_arrays(value) if len(array.data)}

    case = evaluation.case
    is_compared = evaluation.is_correct and not case.checker_source
    return is_compared and classify_arrays(evaluation.execution.value) != classify_arrays(case.expected)


def _build_score(evaluation: CaseEvaluation, output_id: int) -> CandidateScore:
    execution = evaluation.execution
    innermost_frame = execution.frames[-1] if execution.frames else None
    difference_kind = evaluation.difference.kind if evaluation.difference else None
    return CandidateScore(
        output_id=output_id,
        passes=evaluation.is_correct and not evaluation.violations,
        is_clean=execution.is_clean,
        fitness=_compute_fitness(evaluation),
        exception=execution.exception,
        exception_line=innermost_frame.line if innermost_frame and innermost_frame.file_index == 0 else 0,
        failure_kind=(execution.exception, innermost_frame, difference_kind),
    )


def _compute_fitness(evaluation: CaseEvaluation) -> float:
    """Returns a number from 0 to 1. A nearly correct result gets partial credit, as two bugs can fail every case."""
    if evaluation.is_correct:
        return 0.7 if evaluation.violations else 1.0
    if not evaluation.has_value or evaluation.execution.value is None:
        return 0.0
    difference = evaluation.difference
    if not difference:  # The checker rejected the value.
        return 0.1
    fitness = 0.02 if difference.kind == "type" else 0.1
    fitness += 0.2 * difference.trace_index / (difference.trace_index + 3)
    if isinstance(difference.expected, NumericArray) and evaluation.mismatch_indices:
        matching_fraction = 1 - len(evaluation.mismatch_indices) / len(difference.expected.data)
        fitness += 0.05 + 0.2 * matching_fraction
    return fitness
