"""Creates a grading job for each solution of a run, and updates the learners' records to refer to those jobs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

from grader.course.assignment import Assignment
from grader.course.database import CourseDatabase
from grader.course.learner_matching import LearnerMatch
from grader.course.record_updates import is_submission_outdated, record_superseded_files, update_learner_record
from grader.course.state import (
    CourseState,
    LearnerRecord,
    ProblemRecord,
    SolutionRecord,
    get_problem_version,
    normalize_source_path,
)
from grader.course.worker import GradingJob
from grader.grading.bank_grader import BankGrader
from grader.models.answer_key import AnswerKey
from grader.models.answer_key_json import serialize_answer_key
from grader.problems.cache import get_code_fingerprint
from grader.submissions.selection import SolutionFile, SolutionSelector, SubmissionSelection, infer_assignment_problems
from grader.submissions.uploads import Learner
lazy from grader.course.answers.finder import find_answers
lazy from grader.course.answers.updates import AnswerUpdater


class JobBuilder:
    def __init__(
        self,
        grader: BankGrader,
        state: CourseState,
        matches: Sequence[LearnerMatch],
        selected_problems: Sequence[str],
        assignment: Assignment | None,
        *,
        dropped_problems: Sequence[str] = (),
        is_resubmission: bool = False,
    ) -> None:
        """Grade `selected_problems` (--problem), else the assignment's, else those stored or found in submissions.

        With `is_resubmission`, each submission replaces the stored one, even if that appears to be later.
        """
        self.matches = matches
        self.outdated_learners: list[str] = []  # Their stored submission counts, and not this run's.
        self._is_resubmission = is_resubmission
        self._manual_items = assignment.manual_items if assignment else {}

        stored_problems = [problem for problem in state.course.problems if problem in grader.bank.problem_ids]
        assigned_problems = list(selected_problems)
        if assignment and not assigned_problems:
            assigned_problems = list(assignment.points)
        if assigned_problems or assignment:
            self.problems = assigned_problems
            self._expected_problems = set(assigned_problems)
        else:
            inferred_problems = infer_assignment_problems(grader.matcher, [match.learner for match in matches])
            problems = dict.fromkeys(stored_problems + inferred_problems)
            self.problems = [problem for problem in problems if problem not in dropped_problems]
            self._expected_problems = set(inferred_problems)

        answer_keys = {}
        if matches:
            # The course's other problems are included, so that a solution to one is not reported as unmatched.
            course_problems = dict.fromkeys([*self.problems, *(assignment.points if assignment else stored_problems)])
            answer_keys = {problem: grader.get_answer_key(problem) for problem in course_problems}
        else:
            self.problems = []
        self.serialized_keys = {problem: serialize_answer_key(key) for problem, key in answer_keys.items()}
        self._excluded_problems = [problem for problem in answer_keys if problem not in self.problems]
        self._key_digests = {problem: hashlib.sha256(data).digest() for problem, data in self.serialized_keys.items()}
        self._versions = {problem: get_problem_version(key["problem_sha256"]) for problem, key in answer_keys.items()}
        self._selector = SolutionSelector(grader.matcher, answer_keys, last_attempt_only=bool(assignment))
        self._installation_fingerprint = f"{get_code_fingerprint()} {grader.sandbox_name} {grader.bank.has_all_cases}"
        self._update_problem_records(state, answer_keys, is_assigned=bool(assigned_problems))

    def generate_jobs(self, database: CourseDatabase | None) -> Iterator[dict[str, GradingJob]]:
        """Yield the jobs of each of `matches`, by problem, after updating that learner's record.

        Their answers to manual items are stored in `database`, which is None in a dry run.
        """
        last_updated_record = None  # A learner under two source paths has adjacent matches, the resubmission last.
        for learner, record in self.matches:
            selection = self._selector.select_solutions(learner)
            jobs = {}
            for problem in self.problems:
                if solution := selection.solutions.get(problem):
                    jobs[problem] = GradingJob(self._compute_job_id(problem, solution), record.name, solution)
            is_known_to_be_latest = self._is_resubmission or record is last_updated_record
            is_outdated = not is_known_to_be_latest and is_submission_outdated(record, learner, selection)
            if is_outdated:
                jobs = self._apply_outdated_submission(record, selection, jobs)
            else:
                self._apply_latest_submission(record, learner, selection, jobs)
                last_updated_record = record
            if self._manual_items:
                updater = AnswerUpdater(record, normalize_source_path(learner.source_path), database)
                has_answer = updater.update_answers(
                    dict.fromkeys(self._manual_items) | find_answers(selection.uploads, self._manual_items),
                    is_code_current=not is_outdated,
                    force=is_known_to_be_latest,
                )
                if is_outdated and has_answer and not selection.digest:  # It adds an answer to the stored code.
                    self.outdated_learners.pop()
                if not self.problems:  # No file can have been meant as a solution.
                    record.unmatched_files = ()
            learner.uploads.clear()  # So that a large class is in memory once, and not twice.
            yield jobs

    def _update_problem_records(
        self, state: CourseState, answer_keys: Mapping[str, AnswerKey], *, is_assigned: bool
    ) -> None:
        """A run on only some learners never unassigns a problem, since that would change the others' grades."""
        is_partial_run = len({match.record.name for match in self.matches}) < len(state.learners)
        records = state.course.problems
        for problem in self.problems:
            stays_assigned = is_partial_run and problem in records and records[problem].is_assigned
            records[problem] = ProblemRecord(
                version=self._versions[problem],
                is_assigned=is_assigned or stays_assigned,
                starter=answer_keys[problem]["lesson"]["starter"],
                defines=tuple(answer_keys[problem]["card"]["defines"]),
            )

    def _apply_outdated_submission(
        self, record: LearnerRecord, selection: SubmissionSelection, jobs: Mapping[str, GradingJob]
    ) -> dict[str, GradingJob]:
        """Return those of `jobs` that still count, because the later submission has no solution to their problem."""
        self.outdated_learners.append(record.name)
        record_superseded_files(record, selection)
        counted_jobs = {}
        for problem, job in jobs.items():
            stored = record.solutions.get(problem)
            if not (stored and stored.job_id and stored.is_from_earlier_attempt):
                continue
            if stored.submission == job.solution.submission:
                stored.job_id, stored.problem_version = job.id, self._versions[problem]
                counted_jobs[problem] = job
        return counted_jobs

    def _apply_latest_submission(
        self, record: LearnerRecord, learner: Learner, selection: SubmissionSelection, jobs: Mapping[str, GradingJob]
    ) -> None:
        if self.outdated_learners[-1:] == [record.name]:  # This run also has the submission that counts.
            self.outdated_learners.pop()
        solutions: dict[str, SolutionRecord | None] = dict.fromkeys(self.problems)
        for problem, job in jobs.items():
            is_earlier = not job.solution.is_from_last_attempt
            solutions[problem] = SolutionRecord(
                job_id=job.id,
                submission=job.solution.submission,
                problem_version=self._versions[problem],
                is_from_earlier_attempt=is_earlier,
                is_superseded=is_earlier,
            )
        self._flag_excluded_solutions(record, learner, selection)
        update_learner_record(record, learner, selection, solutions, self._expected_problems)

    def _flag_excluded_solutions(self, record: LearnerRecord, learner: Learner, selection: SubmissionSelection) -> None:
        """Flag each problem that --problem excludes, and whose stored result does not describe `selection`."""
        is_new_submission = bool(record.digest) and selection.digest != record.digest
        replaces_all_solutions = bool(learner.person.lms) and self._selector.last_attempt_only
        for problem in self._excluded_problems:
            stored, solution = record.solutions.get(problem), selection.solutions.get(problem)
            if not (stored and stored.job_id):
                if solution:
                    record.solutions[problem] = SolutionRecord(is_excluded=True)
            elif is_new_submission and (solution or replaces_all_solutions):
                stored.is_excluded = not solution or self._compute_job_id(problem, solution) != stored.job_id

    def _compute_job_id(self, problem: str, solution: SolutionFile) -> bytes:
        """Hash everything that determines the result, or is stored with it."""
        fingerprints = [source.fingerprint for source in (solution.source, *solution.other_candidates)]
        inputs = (self._installation_fingerprint, solution.submission, fingerprints, solution.note)
        return hashlib.sha256(self._key_digests[problem] + repr(inputs).encode()).digest()
