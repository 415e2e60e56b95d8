"""The stored state of a course: what each learner has submitted, and which result counts for each problem.

These structs, and the tuples in them, are a stored format. A new field goes last, with a default. `field(name=...)`
gives the stored name where it differs from the attribute's.
"""

import os
import sys
from functools import cached_property, lru_cache

from msgspec import Struct, field

from grader.course.database import CourseDatabase
from grader.submissions.selection import UnmatchedFile
from grader.submissions.uploads import Attempt, InventoryEntry, Person
from grader.utils.errors import GraderError, suggest_close_match
from grader.utils.text import escape_to_one_line, normalize_id


class SolutionRecord(Struct, omit_defaults=True, gc=False):
    """One learner's solution to one problem."""

    job_id: bytes = field(default=b"", name="job")  # Empty if no file solves the problem.
    submission: str = ""
    problem_version: str = field(default="", name="version")
    # The last attempt has no solution to this problem, so this one is from an earlier attempt.
    is_from_earlier_attempt: bool = field(default=False, name="is_earlier")
    # That last attempt came from an LMS, so it replaces the earlier one. A file sent by email would only add to it.
    is_superseded: bool = False
    # --problem excluded this problem from a run whose solution differed from the graded one, if there is any.
    is_excluded: bool = field(default=False, name="is_left_out")
    # Why the job has no result: the message of its `PlatformLimitError`. Every later run tries the job again.
    platform_limit: str = ""


class AnswerRecord(Struct, omit_defaults=True, gc=False):
    """One learner's answer to one manual item."""

    row_name: str = ""  # In the table `answers`. Empty if the submission has no answer.
    digest: str = ""  # Of its content, regardless of file names and cell numbers.
    files: tuple[str, ...] = ()  # The display paths of the files that it came from.
    is_guess: bool = False  # It was not where the assignment says, so this has the learner's other documents.
    is_from_earlier_attempt: bool = False  # The latest submission has no answer.
    attempt: Attempt = Attempt()
    source_path: str = ""
    superseded_digests: tuple[str, ...] = ()


class LearnerRecord(Struct, omit_defaults=True, gc=False):
    """What a learner, or a group under one name, has submitted."""

    name: str  # As in the `learner` column. It never changes.
    person: Person
    source_paths: tuple[str, ...] = field(default=(), name="places")  # Directories or archives, the latest last.
    group: str = ""
    members: tuple[tuple[str, Person], ...] = ()  # Each one's name and person, if Moodle lists this as a group.
    attempt: Attempt = Attempt()
    digest: bytes = b""  # Of the submission that counts.
    superseded_digests: tuple[bytes, ...] = field(default=(), name="superseded")
    # By problem. It has every problem that a run has searched the submission for.
    solutions: dict[str, SolutionRecord] = field(default_factory=dict, name="answers")
    unmatched_files: tuple[UnmatchedFile, ...] = field(default=(), name="strays")
    inventory: tuple[InventoryEntry, ...] = ()
    # The timestamp of the last attempt that had one, if the attempt that counts has none.
    earlier_timestamp: str = field(default="", name="earlier_time")
    # By manual item. It has every item that a run has searched the submission for.
    manual_answers: dict[str, AnswerRecord] = field(default_factory=dict)


class ProblemRecord(Struct):
    version: str  # At the last run that graded the problem.
    is_assigned: bool = field(name="is_set")  # Named by --problem or an assignment, and not inferred from submissions.
    starter: str = ""
    defines: tuple[str, ...] = ()


class BankLocation(Struct):
    """Paths are bytes, since JSON text cannot hold one that is not valid UTF-8."""

    path: bytes  # Absolute, with links resolved.
    relative_path: bytes  # From the output directory.
    is_bundled: bool
    is_published: bool


class CourseRecord(Struct):
    problems: dict[str, ProblemRecord] = field(default_factory=dict)
    assignment: tuple[str, bytes] | None = None  # The file's path and its content.
    gradebook_column: str | None = field(default=None, name="column")
    # The files that belong to no learner, by source path.
    ignored_files: dict[str, list[InventoryEntry]] = field(default_factory=dict, name="passed_over")
    # Those of `ignored_files` that may have been meant as a submission.
    notable_files: list[str] = field(default_factory=list, name="notable")
    bank: BankLocation | None = None  # None if unknown, as in databases before version 3.
    seed: int | None = None  # None if unknown.
    # The cells that identify a learner but are left out of D2L's gradebook.csv, by row id and then by column title.
    omitted_cells: dict[str, dict[str, str]] = field(default_factory=dict)
    save_count: int = 0  # Tells a reader whether the records that it has loaded are still current.


class _SaveCount(Struct):
    save_count: int = 0


def get_save_count(database: CourseDatabase) -> int:
    """Return the stored `CourseRecord.save_count`, without decoding the rest of the record."""
    return (database.get_row("course", "course", _SaveCount) or _SaveCount()).save_count


@lru_cache(maxsize=256)
def normalize_source_path(source_path: str) -> str:
    """Return `source_path` in the form in which records store it."""
    return escape_to_one_line(os.path.abspath(source_path))


def get_problem_version(problem_sha256: str) -> str:
    return problem_sha256[:12]


class CourseState:
    """The records of a course in memory. Changes reach the database only through `save`."""

    def __init__(self, database: CourseDatabase | None = None) -> None:
        stored_course = database.get_row("course", "course", CourseRecord) if database else None
        self.course = stored_course or CourseRecord()
        self._database = database
        self._dropped_learners: list[str] = []

    @cached_property
    def learners(self) -> dict[str, LearnerRecord]:
        """The records by name. They are loaded on first use, into the memory that listing the submissions has freed."""
        rows = self._database.iter_rows("learners", LearnerRecord) if self._database else ()
        return {record.name: _intern_strings(record) for _, record in rows}

    def save(self, database: CourseDatabase) -> None:
        self.course.save_count += 1
        with database.transaction():
            database.put_row("course", "course", self.course)
            database.delete_rows("learners", self._dropped_learners)
            database.put_rows("learners", self.learners.items())

    def resolve_problem_id(self, name: str) -> str | None:
        """Return the id of the stored problem that `name` spells, if there is one."""
        if name in self.course.problems:
            return name
        return {normalize_id(problem): problem for problem in self.course.problems}.get(normalize_id(name))

    def drop_learner(self, name: str) -> None:
        if not self.learners.pop(name, None):
            raise GraderError(f"There is no learner `{name}` to drop.{suggest_close_match(name, self.learners)}")
        self._dropped_learners.append(name)

    def drop_problem(self, problem: str) -> None:
        if not self.course.problems.pop(problem, None):
            advice = suggest_close_match(problem, self.course.problems)
            raise GraderError(f"There is no problem `{problem}` to drop.{advice}")
        for record in self.learners.values():
            record.solutions.pop(problem, None)


def _intern_strings(record: LearnerRecord) -> LearnerRecord:
    """Make equal strings share one object. In a large class, the decoder's copies are half of the records' memory."""
    local_strings = {record.name: record.name}  # Those that recur only within this record.
    person = record.person
    name = local_strings.setdefault(person.name, person.name)
    record.person = Person(name, sys.intern(person.lms), person.id, person.logins)
    record.source_paths = tuple(map(sys.intern, record.source_paths))
    for solution in record.solutions.values():
        solution.submission = local_strings.setdefault(solution.submission, solution.submission)
        solution.problem_version = sys.intern(solution.problem_version)
    record.solutions = {sys.intern(problem): solution for problem, solution in record.solutions.items()}
    record.inventory = tuple(
        InventoryEntry(local_strings.get(file, file), sys.intern(status), sys.intern(reason))
        for file, status, reason in record.inventory
    )
    return record
