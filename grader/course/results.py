"""Presents a stored course to the report writers."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from grader.course.database import CourseDatabase
from grader.course.grade_calculator import GradeCalculator
from grader.course.groups import CourseMember
from grader.models.results import CaseResult, Fix
from grader.models.source import Source
from grader.reports.rows import GradedResults, LearnerRow
from grader.submissions.uploads import InventoryEntry
from grader.utils.parallel import SERIAL_MAPPER, ParallelMapper
lazy from grader.course.similarity_cache import get_or_compute_similar_pairs
lazy from grader.similarity.pairs import SimilarPair, sort_pairs_by_strength


class ClassResults(GradedResults):
    """The results of `members` on `problems`, read from the database one learner at a time."""

    def __init__(
        self,
        calculator: GradeCalculator,
        database: CourseDatabase,
        members: Sequence[CourseMember],
        problems: Collection[str],
    ) -> None:
        self.calculator = calculator
        self.database = database
        self.members = members
        self.problems = problems
        self.uses_points = bool(calculator.assignment)
        self.title = calculator.assignment.title if calculator.assignment else ""

    def read_rows(self) -> Iterator[LearnerRow]:
        return (self.calculator.build_row(member, self.database, self.problems) for member in self.members)

    def get_source(self, learner: str, problem: str) -> Source | None:
        return self.database.get_source(self._get_job_id(self._members_by_name[learner], problem))

    def get_other_candidates(self, learner: str, problem: str) -> list[Source]:
        return self.database.get_source_files("candidates", self._get_job_id(self._members_by_name[learner], problem))

    def get_revealed_fix(self, learner: str, problem: str) -> Fix | None:
        return self.database.get_fix(self._get_job_id(self._members_by_name[learner], problem))

    def get_hidden_cases(self, learner: str, problem: str) -> list[CaseResult]:
        return self.database.get_hidden_cases(self._get_job_id(self._members_by_name[learner], problem))

    def find_similar_pairs(self, mapper: ParallelMapper = SERIAL_MAPPER) -> list[SimilarPair]:
        pairs = []
        for problem in self.problems:
            jobs = [(member, job_id) for member in self.members if (job_id := self._get_job_id(member, problem))]
            if len(jobs) > 1:
                problem_record = self.calculator.state.course.problems[problem]
                pairs += get_or_compute_similar_pairs(self.database, problem, problem_record, jobs, mapper)
        return sort_pairs_by_strength(pairs)

    def list_platform_limits(self) -> list[str]:
        """Return a message for each solution that counts, has no verdict, and has not been given points manually."""
        messages = []
        for member in self.members:
            for problem in self.problems:
                if limit := self.calculator.get_platform_limit(member.graded_record, problem):
                    grade = self.calculator.build_item_grade(member, problem, None, self.database)
                    if grade.is_pending and grade.category != "not counted":
                        messages.append(f"{problem} is left ungraded for {member.name}: {limit}")
        return messages

    def list_unattributed_files(self) -> list[InventoryEntry]:
        """Return none unless these results cover the whole class, since the files may be another learner's."""
        if len(self.members) != len(self.calculator.membership.members):
            return []
        course = self.calculator.state.course
        notable_files = set(course.notable_files)
        ignored_files = (*entries for entries in course.ignored_files.values())
        return sorted(entry for entry in ignored_files if entry.file in notable_files)

    @cached_property
    def _members_by_name(self) -> dict[str, CourseMember]:
        return {member.name: member for member in self.members}

    def _get_job_id(self, member: CourseMember, problem: str) -> bytes:
        """Return the id of the job whose result counts, or b"" if there is none."""
        solution = self.calculator.get_counted_solution(member.graded_record, problem)
        return solution.job_id if solution and not solution.platform_limit else b""
