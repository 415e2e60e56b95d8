"""Selects the problem bank and the seed of a run: the options, else those stored in the `--out` directory.

Two banks may share a problem id. So a bank that the user did not name, and that is not at the stored path, is used
only if its problems are identical to those that produced the stored results.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from grader.course.database import CourseDatabase
from grader.course.state import BankLocation, CourseState, SolutionRecord, get_problem_version
from grader.grading.bank_grader import BankGrader
from grader.models.answer_key import has_hidden_cases
from grader.problems.bank import ProblemBank, get_bundled_directory
from grader.sandbox.selection import SandboxName
from grader.utils.errors import GraderError
from grader.utils.text import format_name_list


class _StoredResult(NamedTuple):
    problem: str
    solution: SolutionRecord
    seed: int
    has_hidden_cases: bool


class BankSelector:
    def __init__(
        self,
        state: CourseState,
        database: CourseDatabase | None,
        output_directory: Path | None,
        *,
        problems_option: str | None,
        has_submissions: bool,
    ) -> None:
        """`problems_option` is the value of --problems. A run without submissions only recalculates grades."""
        self._state = state
        self._database = database
        self._output_directory = output_directory
        self._is_explicit = bool(problems_option)
        self._has_submissions = has_submissions
        self._stored_location = state.course.bank
        directory = problems_option or self._find_stored_directory()
        self._is_confirmed = bool(directory)
        self._bank = ProblemBank(directory) if directory else self._open_candidate_bank()
        self.messages: list[str] = []  # For the instructor.

    def create_grader(self, sandbox_name: SandboxName, seed_option: int | None) -> BankGrader:
        """`seed_option` is the value of --seed. Call `confirm_bank` before relying on the grader's problems."""
        uses_stored_seed = seed_option is None and self._has_submissions and not self._bank.is_published
        seed = self._get_stored_seed() if uses_stored_seed else seed_option
        return BankGrader(self._bank.directory, sandbox=sandbox_name, seed=seed)

    def confirm_bank(self, grader: BankGrader) -> None:
        """Raise if the bank was neither named nor found at its stored path, and lacks a graded problem version."""
        if not self._is_confirmed:
            self._require_identical_problems(grader)
            self._is_confirmed = True

    def store_selection(self, grader: BankGrader) -> None:
        """Record the bank and the seed in the course state. Call it once that has the problem versions of this run."""
        if not (self._output_directory and self._is_confirmed):
            return
        course, previous = self._state.course, self._stored_location
        if self._has_submissions and not self._is_explicit:
            self._report_implicit_bank(grader.bank)
        if self._has_submissions and not grader.bank.is_published:
            course.seed = grader.seed or 0
        location = _build_bank_location(grader.bank, self._output_directory)
        if location == previous:
            return
        problems = [problem for problem in course.problems if problem in grader.bank.problem_ids]
        keys = {problem: grader.get_answer_key(problem) for problem in problems}
        conflicts = [
            problem
            for problem in problems
            if course.problems[problem].version not in ("", get_problem_version(keys[problem]["problem_sha256"]))
        ]
        if conflicts and not self._has_submissions:
            if self._is_explicit:
                self.messages.append(
                    f"--problems is not remembered: it has other versions of {format_name_list(conflicts)}."
                )
            return
        # With conflicts, no single bank has every problem as it was last graded, so the next run must name one.
        course.bank = None if conflicts else location
        if self._is_explicit and previous and previous.path != location.path:
            self.messages.append(
                f"The problem bank was {os.fsdecode(previous.path)}, and is now {grader.bank.directory}."
            )
        # A published copy has the same problem versions as its source, but not the same cases.
        for result in self._stored_results:
            if result.problem in keys and result.has_hidden_cases != has_hidden_cases(keys[result.problem]):
                result.solution.problem_version = ""

    def _get_relocated_directory(self) -> Path | None:
        """Return where the bank would be if it had moved with --out or, if it is bundled, with the installation."""
        if not (self._stored_location and self._output_directory):
            return None
        if self._stored_location.is_bundled:
            return get_bundled_directory().resolve()
        return (self._output_directory.resolve() / os.fsdecode(self._stored_location.relative_path)).resolve()

    def _find_stored_directory(self) -> Path | None:
        """Return the stored path, unless it no longer exists or the relocated directory may be the bank instead."""
        relocated = self._get_relocated_directory()
        if not (self._stored_location and relocated):
            return None
        stored = Path(os.fsdecode(self._stored_location.path))
        return stored if stored.is_dir() and (relocated == stored or not relocated.is_dir()) else None

    def _open_candidate_bank(self) -> ProblemBank:
        relocated = self._get_relocated_directory()
        return ProblemBank(relocated if relocated and relocated.is_dir() else None)

    def _require_identical_problems(self, grader: BankGrader) -> None:
        problems = self._state.course.problems
        keys = {problem: grader.get_answer_key(problem) for problem in problems if problem in grader.bank.problem_ids}
        versions = {problem: get_problem_version(key["problem_sha256"]) for problem, key in keys.items()}
        mismatches = {problem for problem, record in problems.items() if record.version != versions.get(problem)}
        mismatches -= {problem for problem in keys if not problems[problem].version}  # Migrated, with no result.
        mismatches.update(
            result.problem
            for result in self._stored_results
            if result.solution.problem_version != versions.get(result.problem)
            or result.has_hidden_cases != has_hidden_cases(keys[result.problem])
        )
        if not mismatches:
            return
        if self._stored_location:
            stored_path = os.fsdecode(self._stored_location.path)
            cause = f"was graded with the problem bank {stored_path}, and one of the two has been moved or deleted"
        else:
            cause = "does not record which problem bank graded it"
        raise GraderError(
            f"{self._output_directory} {cause}. {grader.bank.directory} does not have the graded version of "
            f"{format_name_list(sorted(mismatches))}. "
            "Name the bank with --problems DIR, and later runs will remember it."
        )

    def _report_implicit_bank(self, bank: ProblemBank) -> None:
        if not self._stored_location:
            return
        environment_directory = os.environ.get("GRADER_PROBLEMS")
        message = f"The problem bank is {bank.directory}, which {self._output_directory} remembers"
        if environment_directory and Path(environment_directory).resolve() != bank.directory.resolve():
            self.messages.append(f"{message}, and not GRADER_PROBLEMS. To change it, give --problems.")
        elif not (environment_directory or self._stored_location.is_bundled):
            self.messages.append(f"{message}.")

    def _get_stored_seed(self) -> int | None:
        if self._state.course.seed is not None:
            return self._state.course.seed
        seeds = sorted({result.seed for result in self._stored_results})
        if len(seeds) > 1:
            raise GraderError(
                f"{self._output_directory} has results for the seeds {format_name_list(list(map(str, seeds)))}. "
                "Choose one with --seed N, and later runs will remember it."
            )
        return seeds[0] if seeds else None

    @cached_property
    def _stored_results(self) -> list[_StoredResult]:
        """A summary of every result that counts. It is slow, so it is read only if the bank or seed is in doubt."""
        if not self._database:
            return []
        summaries = []
        for record in self._state.learners.values():
            for problem, solution in record.solutions.items():
                if solution.job_id and not solution.platform_limit:
                    result = self._database.get_result(solution.job_id)
                    summaries.append(_StoredResult(problem, solution, result["seed"], not result.get("practice")))
        return summaries


def _build_bank_location(bank: ProblemBank, output_directory: Path) -> BankLocation:
    directory, start = bank.directory.resolve(), output_directory.resolve()
    relative_path = directory.relative_to(start, walk_up=True) if directory.anchor == start.anchor else directory
    return BankLocation(
        path=os.fsencode(directory),
        relative_path=os.fsencode(relative_path.as_posix()),
        is_bundled=directory == get_bundled_directory().resolve(),
        is_published=bank.is_published,
    )
