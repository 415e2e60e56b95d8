"""The steps of one run of `grade`, from reading its inputs to writing its outputs."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple

from grader.course.assignment_sync import bind_overrides, import_rubrics
from grader.course.bank_selection import BankSelector
from grader.course.database import CourseDatabase, open_database
from grader.course.grade_calculator import GradeCalculator
from grader.course.job_builder import JobBuilder
from grader.course.learner_matching import LearnerMatch, find_duplicate_names, match_learners
from grader.course.manual_records import ManualRecords
from grader.course.messages import InstructorMessage, MessageCollector
from grader.course.options import ClassGradingOptions
from grader.course.pools import PoolFactory
from grader.course.results import ClassResults
from grader.course.scheduler import JobScheduler
from grader.course.state import CourseState, normalize_source_path
from grader.course.worker import WorkerConfig
from grader.problems.files import read_bytes_with_limit
from grader.sandbox.selection import SandboxName
from grader.submissions.ambiguity import find_learners
from grader.submissions.classifier import FileClassifier
from grader.submissions.names import normalize_unicode
from grader.submissions.roster import Roster, build_single_learner_roster
from grader.submissions.sources import DATABASE_FILE_NAME, list_submission_sources
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line
lazy from grader.course.assignment import Assignment
lazy from grader.course.feedback_files import write_feedback_files
lazy from grader.course.fix_scheduler import FixScheduler
lazy from grader.course.grade_changes import GradeChanges
lazy from grader.course.grade_sheet import GradeSheet
lazy from grader.course.gradebook import Gradebook
lazy from grader.course.gradebook_csv import GradebookCsv
lazy from grader.course.hidden_cases import purge_hidden_cases
lazy from grader.course.inventory import InventoryRow, iter_inventory_rows
lazy from grader.course.migration import migrate_from_v1
lazy from grader.course.output_directory import OutputDirectory
lazy from grader.course.outputs import (
    GRADEBOOK_NAME,
    open_parallel_map,
    render_class_report,
    write_grade_sheet,
    write_gradebook,
    write_grades_csv,
    write_reports,
)
lazy from grader.course.sheet_import import import_sheet, resolve_sheet

# Takes a label and a total, and yields a function that advances the progress by a count.
type ProgressDisplay = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


class ClassSummary(NamedTuple):
    results: ClassResults  # Only the learners under `options.paths`, since in CI they must not see the others.
    has_platform_limit: bool  # Whether a solution in `results` is left ungraded. `messages` gives the cause.
    messages: Sequence[InstructorMessage]
    graded_problems: Sequence[str]
    required_problems: Sequence[str] | None  # Those that decide `has_passed`, if not all problems of `results`.

    def has_passed(self) -> bool:
        """Return whether every learner passed every required problem, and no graded solution is incorrect."""
        results = self.results
        if self.required_problems:
            results = ClassResults(results.calculator, results.database, results.members, self.required_problems)
        statistics = results.get_statistics()
        # A bonus problem needs no solution, but an incorrect solution to one is still a failure.
        for problem, totals in statistics.problems.items():
            if problem in self.graded_problems and totals.passed_count < len(totals.scores):
                return False
        return statistics.passed_count == statistics.learner_count


class DryRunSummary(NamedTuple):
    inventory: Iterator[InventoryRow]
    messages: Sequence[InstructorMessage]


class ClassGradingRun:
    def __init__(
        self, options: ClassGradingOptions, sandbox_name: SandboxName, resources: ExitStack, *, is_dry_run: bool
    ) -> None:
        """Read and validate every input, so that an invalid one raises before the output directory is created.

        The database and the sandbox are added to `resources`, which closes them.
        """
        self._options = options
        self._resources = resources
        self._is_dry_run = is_dry_run
        self._is_resubmission = options.is_resubmission or options.learner is not None
        self._output_path = Path(options.output_directory) if options.output_directory else None
        self._paths = list(map(Path, options.paths))
        self._messages = MessageCollector()
        self.grade_changes: GradeChanges | None = None

        has_database = self._output_path and (self._output_path / DATABASE_FILE_NAME).exists()
        self._existing_database = self._open_database() if has_database else None
        self._state = CourseState(self._existing_database)
        if not self._paths and not self._state.learners:
            raise GraderError(f"No run has finished in {self._output_path}. Give a PATH to grade.")

        self._bank_selector = BankSelector(
            self._state,
            self._existing_database,
            self._output_path,
            problems_option=options.bank_directory,
            has_submissions=bool(self._paths),
        )
        self._grader = resources.enter_context(self._bank_selector.create_grader(sandbox_name, options.seed))
        if self._paths:
            self._bank_selector.confirm_bank(self._grader)

        self._assignment = self._read_assignment()
        self._gradebook = self._read_gradebook()
        self._sheet = GradeSheet(Path(options.manual_grades_path)) if options.manual_grades_path else None
        self._selected_problems = list(dict.fromkeys(map(self._grader.bank.resolve_id, options.problems)))
        self._validate_problem_options()
        self._roster = self._read_roster() if self._paths else Roster()
        self._job_builder = JobBuilder(
            self._grader,
            self._state,
            self._match_learners_and_apply_drops(),
            self._selected_problems,
            self._assignment,
            dropped_problems=options.dropped_problems,
            is_resubmission=self._is_resubmission,
        )
        self._bank_selector.store_selection(self._grader)
        for text in self._bank_selector.messages:
            self._messages.add_info(text)
        self._record_ignored_files()
        self._roster.entries.clear()  # So that each learner's uploads are freed once their jobs exist.

    def list_inventory(self) -> DryRunSummary:
        for _ in self._job_builder.generate_jobs(None):  # This updates each record's inventory.
            pass
        records = {match.record.name: match.record for match in self._job_builder.matches} or self._state.learners
        ignored_files = [*entries for entries in self._roster.ignored_files.values()]
        calculator = self._create_grade_calculator()
        if self._sheet:
            resolve_sheet(self._sheet, calculator)
        superseded_names = calculator.membership.superseded_names
        self._messages.report_detected_layouts(self._roster)
        self._messages.add_info("This was a dry run. Nothing was graded or written.")
        inventory = iter_inventory_rows(records.values(), superseded_names, ignored_files)
        return DryRunSummary(inventory, self._messages.messages)

    def grade_and_write_outputs(
        self, open_pool: PoolFactory | None, stop_workers: Callable[[], None], show_progress: ProgressDisplay
    ) -> ClassSummary:
        """Write the grades as soon as they are known, and only then run the slower repair search and reports."""
        database = self._existing_database or self._open_database()
        if not self._existing_database and CourseState(database).learners:
            raise GraderError(f"Another grader has just written to {self._output_path}. Run this again.")
        directory = OutputDirectory(self._output_path, database) if self._output_path else None
        if directory and not self._options.show_hidden:
            purge_hidden_cases(directory, database)

        config = self._create_worker_config()
        with show_progress("Grading", len(self._job_builder.matches)) as advance_progress:
            scheduler = JobScheduler(self._job_builder, database, advance_progress)
            if open_pool and self._paths:
                scheduler.run_jobs(open_pool, config)
        self._messages.report_ignored_files(self._roster)

        calculator = self._create_grade_calculator()
        results = ClassResults(calculator, database, calculator.membership.members, list(calculator.columns))
        with database.transaction():  # An invalid sheet leaves the stored course as it was.
            self._load_manual_grades(database, calculator)
            if directory:
                self._state.save(database)
        self._messages.report_manual_grading(calculator, database)
        if directory:
            self._write_grades(directory, results)
        if open_pool and self._options.search_for_fixes:
            self._search_for_fixes(database, open_pool, config, show_progress)
        if directory:
            self._write_feedback_and_reports(directory, results, scheduler, open_pool, stop_workers)
            self.grade_changes = GradeChanges(database, results.iter_rows())
            self._messages.report_grade_changes(self.grade_changes)
        current_results = self._select_current_results(results)
        platform_limits = current_results.list_platform_limits()
        for text in platform_limits:
            self._messages.add_warning(text)
        return ClassSummary(
            results=current_results,
            has_platform_limit=bool(platform_limits),
            messages=self._messages.messages,
            graded_problems=self._job_builder.problems,
            required_problems=self._selected_problems if self._assignment else None,
        )

    def _open_database(self) -> CourseDatabase:
        database = self._resources.enter_context(open_database(self._output_path, use_temporary_copy=self._is_dry_run))
        if self._output_path and database.version == 1:
            migrate_from_v1(self._output_path, database)
        return database

    def _read_assignment(self) -> Assignment | None:
        """Return the assignment that the options name, else the stored copy of the last one, if any."""
        course, new_path = self._state.course, self._options.assignment_path
        if new_path:
            course.assignment = escape_to_one_line(new_path), read_bytes_with_limit(Path(new_path))
        if not course.assignment:
            return None
        path, content = course.assignment
        if not new_path:
            self._messages.add_info(f"Grades follow {path} as it was when --assignment was last given.")
        return Assignment(Path(path), content, self._resolve_problem_id)

    def _resolve_problem_id(self, name: str) -> str:
        """Resolve `name` among the stored problems if the run only recalculates grades, which needs no bank."""
        if not self._paths and (problem := self._state.resolve_problem_id(name)):
            return problem
        self._bank_selector.confirm_bank(self._grader)
        return self._grader.bank.resolve_id(name)

    def _read_gradebook(self) -> Gradebook | None:
        """Return the gradebook that the options name, else the output directory's own, which is then updated."""
        options, course = self._options, self._state.course
        if options.gradebook_path:
            path = Path(options.gradebook_path)
        elif self._output_path and (self._output_path / GRADEBOOK_NAME).exists():
            path = self._output_path / GRADEBOOK_NAME
        else:
            return None
        try:
            csv_file = GradebookCsv(path, options.gradebook_column, course.gradebook_column, course.omitted_cells)
        except GraderError as error:
            if options.gradebook_path:
                raise
            self._messages.report_unreadable_gradebook(error)
            return None
        if csv_file.max_points is None and not self._assignment:
            raise csv_file.make_error("it does not say how many points there are, so it needs --assignment.")
        course.gradebook_column = csv_file.header[csv_file.columns.grade_index]
        course.omitted_cells |= csv_file.get_omitted_cells()
        return Gradebook(csv_file, replace_grades=options.replace_grades)

    def _validate_problem_options(self) -> None:
        assigned_problems = self._assignment.points if self._assignment else {}
        for problem in self._selected_problems:
            if self._assignment and problem not in assigned_problems:
                raise GraderError(f"--problem {problem} is not in {self._assignment.path}.")
        for problem in self._options.dropped_problems:
            if problem in assigned_problems or problem in self._selected_problems:
                raise GraderError(f"`{problem}` cannot be dropped while the assignment or --problem names it.")

    def _read_roster(self) -> Roster:
        options, grader = self._options, self._grader
        exclusion_reasons = dict.fromkeys(grader.protected_paths, "It holds problems or their answers.")
        for flag, path in (
            ("--out", options.output_directory),
            ("--gradebook", options.gradebook_path),
            ("--manual-grades", options.manual_grades_path),
            ("--assignment", options.assignment_path),
        ):
            if path:
                exclusion_reasons[os.path.realpath(path)] = f"It is this run's {flag}."
        sources = list_submission_sources(self._paths, exclusion_reasons)
        if options.learner is not None:
            return build_single_learner_roster(sources, options.learner)
        problems = list(self._assignment.points) if self._assignment else self._selected_problems
        # A file that is named after a manual item is no more a learner than one that is named after a problem.
        item_ids = [*grader.bank.problem_ids, *(self._assignment.manual_items if self._assignment else ())]
        classifier = FileClassifier(grader.matcher, item_ids, grader.get_answer_key, problems)
        return find_learners(sources, classifier, options.layouts, lambda: self._state.learners)

    def _match_learners_and_apply_drops(self) -> list[LearnerMatch]:
        matches = match_learners(self._state, self._roster.learners, is_resubmission=self._is_resubmission)
        for name in dict.fromkeys(map(normalize_unicode, self._options.dropped_learners)):
            self._state.drop_learner(name)
        for problem in dict.fromkeys(self._options.dropped_problems):
            self._state.drop_problem(problem)
        matches = [match for match in matches if match.record.name in self._state.learners]
        self._messages.report_duplicate_names(find_duplicate_names(matches))
        return matches

    def _record_ignored_files(self) -> None:
        course = self._state.course
        for source_path, entries in self._roster.ignored_files.items():
            course.ignored_files[normalize_source_path(source_path)] = entries
        notable_files = (entry.file for entry in self._roster.notable_ignored_files)
        course.notable_files = sorted({*course.notable_files, *notable_files})

    def _create_worker_config(self) -> WorkerConfig:
        protected_paths = []
        if not self._options.cluster_address:  # These paths mean nothing on a cluster's machines.
            protected_paths += [*self._grader.protected_directories, *self._paths]
            if self._output_path:
                protected_paths.append(self._output_path)
        return WorkerConfig(
            sandbox_name=self._grader.sandbox_name,
            protected_paths=tuple(protected_paths),
            show_hidden=self._options.show_hidden,
            include_feedback=self._options.include_feedback,
            has_all_cases=self._grader.bank.has_all_cases,
        )

    def _create_grade_calculator(self) -> GradeCalculator:
        outdated_learners = self._job_builder.outdated_learners
        if self._gradebook:
            # A worksheet that is newer than a learner's graded files has the time of an attempt that was not graded.
            learners_to_update = set()
            if self._options.gradebook_path:
                learners_to_update = {match.record.name for match in self._job_builder.matches} - set(outdated_learners)
                learners_to_update |= {
                    name for name, record in self._state.learners.items() if not record.attempt.timestamp
                }
            self._gradebook.import_groups_and_times(self._state, learners_to_update)
        calculator = GradeCalculator(self._state, self._assignment, ManualRecords())
        self._messages.report_grade_warnings(calculator, outdated_learners, self._gradebook)
        return calculator

    def _load_manual_grades(self, database: CourseDatabase, calculator: GradeCalculator) -> None:
        """Give `calculator` the stored manual grades, after applying the assignment file and --manual-grades."""
        calculator.manual_records = ManualRecords(database)
        import_rubrics(database, calculator)
        calculator.manual_records.catch_up(database)
        bind_overrides(database, calculator)
        if self._sheet:
            summary = import_sheet(self._sheet, database, calculator)
            self._messages.report_imported_sheet(self._sheet, summary)
            self._sheet.has_other_content |= bool(summary.skipped_rows)
            calculator.manual_records.catch_up(database)

    def _write_grades(self, directory: OutputDirectory, results: ClassResults) -> None:
        write_grades_csv(directory, results)
        self._messages.report_sheet_status(write_grade_sheet(directory, results, self._sheet))
        if self._gradebook:
            write_gradebook(directory, results, self._gradebook)
            self._messages.report_gradebook_status(self._gradebook, self._assignment)

    def _search_for_fixes(
        self, database: CourseDatabase, open_pool: PoolFactory, config: WorkerConfig, show_progress: ProgressDisplay
    ) -> None:
        # With --learner, as in CI and on Gradescope, that learner may be able to read all of the output directory.
        scheduler = FixScheduler(self._grader, self._job_builder, database, store_patches=self._options.learner is None)
        if not scheduler.pending_searches:
            return
        try:
            with open_pool() as pool, show_progress("Finding the lines", len(scheduler.pending_searches)) as advance:
                scheduler.run_searches(pool, config, advance)
        except (GraderError, BrokenExecutor) as error:
            self._messages.add_warning(
                f"The search for the lines to change stopped early. No grade depends on it. {error}"
            )

    def _write_feedback_and_reports(
        self,
        directory: OutputDirectory,
        results: ClassResults,
        scheduler: JobScheduler,
        open_pool: PoolFactory | None,
        stop_workers: Callable[[], None],
    ) -> None:
        options = self._options
        with open_parallel_map(None if options.cluster_address else open_pool) as mapper:
            archived_count = write_feedback_files(directory, results, mapper)
            report = render_class_report(results, mapper, show_hidden=options.show_hidden)
        stop_workers()  # The similarity search needs their memory.
        write_reports(directory, results, report, options.worker_count or os.process_cpu_count() or 1)
        if options.show_hidden:
            self._messages.add_warning(
                f"{directory.path} is private: report.html and journal.sqlite hold the hidden cases."
            )
        self._messages.report_written_files(directory, scheduler, len(results.members), archived_count)

    def _select_current_results(self, results: ClassResults) -> ClassResults:
        """Restrict `results` to the learners under this run's paths, and to --problem if there is no assignment."""
        names = {match.record.name for match in self._job_builder.matches} if self._paths else self._state.learners
        members = [
            member
            for member in results.members
            if member.graded_record.name in names
            or (member.individual_record and member.individual_record.name in names)
        ]
        problems = results.problems
        if self._selected_problems and not self._assignment:
            problems = self._selected_problems
        if len(members) == len(results.members) and problems == results.problems:
            return results  # It has cached statistics.
        return ClassResults(results.calculator, results.database, members, problems)
