"""Aggregate statistics of a class's results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from grader.models.results import Result, ResultState
from grader.reports.grades import Grade
from grader.reports.mistakes import MistakeCounter


@dataclass
class ProblemStatistics:
    """The totals for one problem."""

    scores: list[float] = field(default_factory=list)  # Only the scores of graded solutions.
    passed_count: int = 0
    states: Counter[ResultState] = field(default_factory=Counter)
    # Keyed by case index and name, because names need not be unique.
    case_pass_counts: Counter[tuple[int, str]] = field(default_factory=Counter)

    def add_result(self, result: Result) -> None:
        self.states[result["state"]] += 1
        if result["state"] != "graded":
            return
        self.scores.append(result["score"])
        self.passed_count += result["passed"]
        for index, case in enumerate(result["cases"]):
            self.case_pass_counts[index, case["name"]] += case["status"] == "passed"


@dataclass
class ClassStatistics:
    """The totals for a whole class."""

    learner_count: int = 0
    passed_count: int = 0  # The number of learners who passed every required problem.
    scores: list[float] = field(default_factory=list)  # One per learner for whom anything is graded.
    pending_count: int = 0  # The answers to manual items that are still to grade.
    problems: dict[str, ProblemStatistics] = field(default_factory=dict)
    ungraded_file_counts: Counter[ResultState] = field(default_factory=Counter)  # Unmatched and unreadable files.
    mistakes: MistakeCounter = field(default_factory=MistakeCounter)

    @property
    def result_count(self) -> int:
        return self.ungraded_file_counts.total() + sum(problem.states.total() for problem in self.problems.values())

    def add_learner(self, learner: str, results: Sequence[Result], grade: Grade, *, passed: bool) -> None:
        """Count `learner`, whose overall `grade` and `passed` status were computed from `results`."""
        self.learner_count += 1
        self.passed_count += passed
        if grade.has_score:
            self.scores.append(grade.score)
        self.pending_count += sum(item.is_pending for item in grade.manual_grades.values())
        self.mistakes.add_results(learner, results)
        for result in results:
            problem = result["problem"]
            if problem is None:
                self.ungraded_file_counts[result["state"]] += 1
                continue
            if problem not in self.problems:
                self.problems[problem] = ProblemStatistics()
            self.problems[problem].add_result(result)
