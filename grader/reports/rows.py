"""Presents results to the report formats as one row per learner."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, groupby
from pathlib import PurePath
from typing import NamedTuple

from grader.models.results import Fix, Result
from grader.models.source import Source
from grader.models.unmatched import is_auxiliary
from grader.reports.grades import Grade, compute_mean_grade
from grader.reports.statistics import ClassStatistics
from grader.submissions.names import escape_blank_name
lazy from grader.similarity.pairs import SimilarPair
lazy from grader.submissions.uploads import InventoryEntry

type Results = Sequence[Result] | GradedResults
type _InventoryEntries = Sequence[InventoryEntry]  # NamedTuple evaluates annotations, but not the value of an alias.


class LearnerRow(NamedTuple):
    """The results and grade of one learner."""

    learner: str
    results: list[Result]
    grade: Grade
    ignored_files: _InventoryEntries = ()  # The learner's files that were not used and have no result.
    auxiliary_results: Sequence[Result] = ()  # For files that were not meant as solutions. Not included in `results`.

    @property
    def score(self) -> float:
        return self.grade.score

    @property
    def passed(self) -> bool:
        """Whether every required result passed, and no solution lacks a verdict."""
        required_results = filter(self.is_result_required, self.results)
        return all(result["passed"] for result in required_results) and not self.grade.lacks_verdict

    def has_replaced_points(self, result: Result) -> bool:
        """Return whether a person has decided the points of `result`, which then needs no other attention."""
        grade = self.grade.problem_grades.get(result["problem"] or "")
        return grade is not None and grade.override is not None

    def is_result_required(self, result: Result) -> bool:
        """Return whether `result` must pass. A bonus problem need not, nor an unmatched file beside solutions."""
        if not self.grade.problem_grades:
            return True
        return self.grade.is_problem_required(result["problem"])


class GradedResults(ABC):
    """The results of a class, read from storage on each iteration.

    Reading is slow, so the first complete iteration also computes and caches the class statistics.
    """

    uses_points = False  # True if the class was graded with an assignment.
    title = ""
    _statistics: ClassStatistics | None = None

    @abstractmethod
    def read_rows(self) -> Iterator[LearnerRow]:
        """Read every row from storage. Callers use `iter_rows`."""

    def get_source(self, learner: str, problem: str) -> Source | None:
        """Return the solution of `learner` to `problem`, if it is stored."""
        return None

    def get_other_candidates(self, learner: str, problem: str) -> list[Source]:
        """Return the stored files of `learner` that also answer `problem`, but were not graded."""
        return []

    def get_revealed_fix(self, learner: str, problem: str) -> Fix | None:
        """Return the fix for a solution including its edit, which the results themselves omit."""
        return None

    def find_similar_pairs(self) -> list[SimilarPair]:
        """Return the pairs of similar solutions, the strongest evidence first."""
        return []

    def list_unattributed_files(self) -> list[InventoryEntry]:
        """Return the files that may be submissions but belong to no learner."""
        return []

    def iter_rows(self) -> Iterator[LearnerRow]:
        if self._statistics is not None:
            yield from self.read_rows()
            return
        statistics = ClassStatistics()
        for row in self.read_rows():
            statistics.add_learner(row.learner, row.results, row.grade, passed=row.passed)
            yield row
        self._statistics = statistics

    def get_statistics(self) -> ClassStatistics:
        if self._statistics is None:
            self._statistics = _aggregate_rows(self.read_rows())
        return self._statistics

    def __iter__(self) -> Iterator[Result]:
        for row in self.iter_rows():
            yield from row.results
            yield from row.auxiliary_results

    def __len__(self) -> int:
        return self.get_statistics().result_count


def iter_learner_rows(results: Iterable[Result]) -> Iterator[LearnerRow]:
    """Return the rows of `GradedResults`, or group any other `results` by learner."""
    return results.iter_rows() if isinstance(results, GradedResults) else _group_results_by_learner(results)


def iter_results_with_required_flag(results: Results) -> Iterator[tuple[Result, bool]]:
    """Yield each result that is not auxiliary, and whether it is required to pass."""
    for row in iter_learner_rows(results):
        for result in row.results:
            yield result, row.is_result_required(result)


def compute_class_statistics(results: Iterable[Result]) -> ClassStatistics:
    if isinstance(results, GradedResults):
        return results.get_statistics()
    return _aggregate_rows(_group_results_by_learner(results))


def _aggregate_rows(rows: Iterable[LearnerRow]) -> ClassStatistics:
    statistics = ClassStatistics()
    for row in rows:
        statistics.add_learner(row.learner, row.results, row.grade, passed=row.passed)
    return statistics


def _group_results_by_learner(results: Iterable[Result]) -> Iterator[LearnerRow]:
    """Yield a row for each run of consecutive `results` from one learner, graded by the mean score."""
    groups = [(key, list(group)) for key, group in groupby(filterfalse(is_auxiliary, results), key=_get_row_key)]
    name_counts = Counter(learner for (learner, _), _ in groups)
    for (learner, path), learner_results in groups:
        name = escape_blank_name(learner)
        if path and name_counts[learner] > 1:
            name += f" ({path})"
        yield LearnerRow(name, learner_results, compute_mean_grade(learner_results))


def _get_row_key(result: Result) -> tuple[str, str]:
    """Return the learner of `result`, and its path if the learner is named after the file.

    `check` uses the file's stem as the learner, so only the path distinguishes `a/gae.py` from `b/gae.py`.
    """
    path = result["submission"] or ""
    return result["learner"], path if PurePath(path).stem == result["learner"] else ""
