"""Collects what the instructor should read at the end of a run, before relying on the grades."""

from collections.abc import Sequence
from typing import NamedTuple

from grader.course.assignment import Assignment
from grader.course.database import CourseDatabase
from grader.course.grade_calculator import GradeCalculator
from grader.course.groups import CourseMember
from grader.course.scheduler import JobScheduler
from grader.reports.grades import format_decimal
from grader.submissions.roster import Roster
from grader.submissions.sources import FEEDBACK_ARCHIVE_NAME
from grader.utils.errors import GraderError, suggest_close_match
from grader.utils.text import escape_to_one_line, format_count, format_name_list
lazy from grader.course.grade_changes import GradeChanges
lazy from grader.course.grade_sheet import GradeSheet
lazy from grader.course.gradebook import Gradebook
lazy from grader.course.output_directory import EARLIER_DIRECTORY, OutputDirectory
lazy from grader.course.outputs import GRADEBOOK_NAME, SHEET_NAME, SheetStatus
lazy from grader.course.sheet_import import ImportSummary

_MAX_LISTED_FILES = 20
_MAX_LISTED_PATHS = 5
_MAX_SUGGESTIONS = 20  # Each one is compared with every name in the class.


class InstructorMessage(NamedTuple):
    text: str
    is_warning: bool


class MessageCollector:
    def __init__(self) -> None:
        self.messages: list[InstructorMessage] = []

    def add_info(self, text: str) -> None:
        self.messages.append(InstructorMessage(escape_to_one_line(text), is_warning=False))

    def add_warning(self, text: str) -> None:
        self.messages.append(InstructorMessage(escape_to_one_line(text), is_warning=True))

    def report_duplicate_names(self, names: Sequence[str]) -> None:
        self._warn_if_any(
            "Treated as different people (if not, drop them, and grade one directory after the other)", names
        )

    def report_detected_layouts(self, roster: Roster) -> None:
        for source_path, lms in roster.lms_names.items():
            self.add_info(f"{source_path} is a download from {lms}.")
        self._report_roster_warnings(roster)

    def report_ignored_files(self, roster: Roster) -> None:
        self._report_roster_warnings(roster)
        if files := sorted(entry.file for entry in roster.notable_ignored_files):
            file_list = format_name_list(files, _MAX_LISTED_FILES)
            self.add_warning(f"Ignored files that belong to no learner (--dry-run says why): {file_list}")

    def report_grade_warnings(
        self, calculator: GradeCalculator, outdated_learners: Sequence[str], gradebook: Gradebook | None
    ) -> None:
        self._warn_if_any(
            "Previous grades are unchanged, since this submission is older or has no code (see --resubmitted)",
            outdated_learners,
        )
        for problem, column in calculator.columns.items():
            if column.category == "not counted":
                reason = (
                    "it is not in the assignment"
                    if calculator.assignment
                    else "only a minority submitted a solution to it"
                )
                self.add_warning(f"{problem} is not counted, since {reason}.")
            else:
                self._report_ungraded_and_earlier_solutions(calculator, problem)
                self._report_stale_results(calculator, problem)
        members = calculator.membership.members
        self._report_lms_late_flags(members)
        if assignment := calculator.assignment:
            self._report_missing_timestamps(calculator, assignment)
            self._report_extensions_unknown_to_lms(members, assignment)
            self._report_unknown_names(members, assignment)
            self._report_early_extensions(assignment)
            for text in calculator.membership.warnings:
                self.add_warning(text)
            self._report_overrides_above_maximum(assignment)
            self._report_group_warnings(calculator, gradebook)

    def report_gradebook_status(self, gradebook: Gradebook, assignment: Assignment | None) -> None:
        self.add_info(f"The filled-in gradebook is {GRADEBOOK_NAME}.")
        max_points = gradebook.csv_file.max_points
        if assignment and max_points is not None and abs(assignment.max_points - max_points) > 1e-6:
            self.add_warning(
                f"Its maximum is {format_decimal(max_points)}, "
                f"so totals out of {format_decimal(assignment.max_points)} are scaled."
            )
        if names := gradebook.incomplete_learners:
            self.add_warning(f"Not entered until every problem is graded: {format_name_list(names, _MAX_LISTED_FILES)}")
        for text, entries in (
            ("Graded, but not found in the gradebook", gradebook.unmatched_learners),
            ("In the gradebook with no submission, and left as they were", gradebook.unmatched_row_names),
            ("Capped at the maximum, since Moodle rejects a higher grade", gradebook.capped_learners),
            ("Moodle may skip a grade of 0 on import, so check or enter it there for", gradebook.zero_grade_learners),
            (
                "Grades preserved, since grader did not write them (--replace-marks replaces them)",
                gradebook.preserved_grades,
            ),
            ("Comments preserved, since grader did not write them", gradebook.preserved_comments),
            ("Grades replaced", gradebook.replaced_grades),
            ("Emptied, as they are no longer learners (an uploaded grade may remain)", gradebook.cleared_grades),
        ):
            self._warn_if_any(text, entries)

    def report_manual_grading(self, calculator: GradeCalculator, database: CourseDatabase) -> None:
        """Report what is still to grade, and the points that await confirmation."""
        members, records = calculator.membership.members, calculator.manual_records
        outdated = []
        for item in calculator.list_items():
            is_manual = item in calculator.manual_items
            ungraded = []
            for member in members:
                if not (is_manual or (item, member.name) in records.grades or (item, member.name) in records.bindings):
                    continue
                result = None if is_manual else calculator.load_result(member, item, database)
                grade = calculator.build_item_grade(member, item, result, database)
                if grade.outdated:
                    points, reason = grade.outdated
                    outdated.append(f"{member.name} ({item}: {format_decimal(points)} was given {reason})")
                elif is_manual and grade.is_pending:
                    ungraded.append(member)
            if is_manual:
                self._report_ungraded_item(calculator, item, ungraded)
        self._warn_if_any("These points do not count until they are confirmed or removed", outdated)
        if outdated:
            self.add_warning(
                f"To confirm points, enter them in {SHEET_NAME} and give it as --manual-grades, or use grader review."
            )

    def report_imported_sheet(self, sheet: GradeSheet, summary: ImportSummary) -> None:
        self.add_info(f"{sheet.path} changed {format_count(summary.changed_count, 'manual grade')}.")
        self._warn_if_any(
            f"These rows were not applied, since a later grade has replaced them (change it in {SHEET_NAME})",
            summary.skipped_rows,
        )

    def report_sheet_status(self, status: SheetStatus) -> None:
        if status == "edited":
            self.add_warning(f"{SHEET_NAME} has edits, so it was left as it is. Give it as --manual-grades.")

    def report_unreadable_gradebook(self, error: GraderError) -> None:
        self.add_warning(f"{GRADEBOOK_NAME} was left as it is, and may be out of date. {error}")

    def report_edited_files(self, directory: OutputDirectory) -> None:
        self._warn_if_any("Rewritten, with the lines that you added kept at the end", directory.commented_files)
        if directory.legacy_backup_count:
            self.add_info(f"The feedback that the earlier release wrote is backed up in {EARLIER_DIRECTORY}/.")
        if edited_files := directory.edited_files:
            self._warn_if_any(
                "These files were edited, so they were backed up, and the edits affect no grade", edited_files
            )
            self.add_warning("To change a grade, use --manual-grades, or `overrides` in the assignment file.")

    def report_written_files(
        self, directory: OutputDirectory, scheduler: JobScheduler, learner_count: int, archived_count: int
    ) -> None:
        """`archived_count` is the number of files in the feedback archive."""
        self.report_edited_files(directory)
        if archived_count:
            self.add_info(f"{FEEDBACK_ARCHIVE_NAME} has the feedback of {archived_count:,}, to upload.")
        text = f"Results for {format_count(learner_count, 'learner')} are in {directory.path}."
        if scheduler.job_builder.matches:
            graded = format_count(scheduler.graded_count, "solution")
            text = f"Graded {graded}, reused {scheduler.reused_count:,} from before. {text}"
        self.add_info(text)

    def report_grade_changes(self, changes: GradeChanges) -> None:
        if changes.lines:
            self.add_info(f"Grades changed for {format_count(len(changes.lines), 'learner')}:")
            for line in changes.lines:
                self.add_info(f"  {line}")
        elif not changes.is_first_run:
            self.add_info("No grade changed.")

    def _warn_if_any(self, text: str, names: Sequence[str]) -> None:
        """Add the warning `text`, followed by `names`, unless `names` is empty."""
        if names:
            self.add_warning(f"{text}: {format_name_list(names)}")

    def _report_ungraded_item(self, calculator: GradeCalculator, item: str, ungraded: Sequence[CourseMember]) -> None:
        if not ungraded:
            return
        count = format_count(len(ungraded), "learner")
        self.add_info(f"{item} is still to grade for {count}. Use grader review, or fill in {SHEET_NAME}.")
        answers = {member.name: member.graded_record.manual_answers.get(item) for member in ungraded}
        unsearched = [name for name, answer in answers.items() if not answer]
        absent = [name for name, answer in answers.items() if answer and not answer.row_name]
        guessed = [name for name, answer in answers.items() if answer and answer.is_guess]
        for text, names in (
            (f"The answers to {item} are not stored until you grade their PATH again, for", unsearched),
            (f"No answer to {item} was found for", absent),
            (f"{item} is not in its expected location, so their other documents are shown, for", guessed),
        ):
            if names:
                self.add_warning(f"{text}: {format_name_list(names, _MAX_LISTED_FILES)}")

    def _report_roster_warnings(self, roster: Roster) -> None:
        for text, names in roster.warnings.items():
            self.add_warning(f"{text}: {format_name_list(names, _MAX_LISTED_FILES)}")

    def _report_ungraded_and_earlier_solutions(self, calculator: GradeCalculator, problem: str) -> None:
        ungraded, earlier_counted, earlier_not_counted = [], [], []
        for member in calculator.membership.members:
            solution = calculator.get_counted_solution(member.graded_record, problem)
            if solution is None:
                ungraded.append(member.name)
                continue
            if solution.is_from_earlier_attempt:
                earlier_counted.append(member.name)
            if solution.submission and not solution.job_id:
                earlier_not_counted.append(member.name)
        self._warn_if_any(f"{problem} is not graded yet for", ungraded)
        self._warn_if_any(
            f"The latest submission has no solution to {problem}, so an earlier one counts, for", earlier_counted
        )
        self._warn_if_any(
            f"{problem} has a solution only in an earlier attempt, which does not count, for", earlier_not_counted
        )

    def _report_stale_results(self, calculator: GradeCalculator, problem: str) -> None:
        members = [
            member
            for member in calculator.membership.members
            if calculator.is_result_stale(member.graded_record, problem)
        ]
        source_paths = sorted({*member.graded_record.source_paths for member in members})
        advice = f" (grade {format_name_list(source_paths, _MAX_LISTED_PATHS)} again)" if source_paths else ""
        has_new_solution = any(member.graded_record.solutions[problem].is_excluded for member in members)
        subject = f"{problem}, or the solution to it," if has_new_solution else problem
        self._warn_if_any(f"{subject} has changed since it was graded{advice} for", [member.name for member in members])

    def _report_lms_late_flags(self, members: Sequence[CourseMember]) -> None:
        names_by_lms: dict[str, list[str]] = {}
        for member in members:
            if member.graded_record.attempt.is_late:
                names_by_lms.setdefault(member.graded_record.person.lms, []).append(member.name)
        for lms, names in sorted(names_by_lms.items()):
            self._warn_if_any(f"LATE in {lms}, and not penalised here", names)

    def _report_missing_timestamps(self, calculator: GradeCalculator, assignment: Assignment) -> None:
        if not assignment.due:
            return
        members = calculator.membership.members
        penalized, not_penalized = [], []
        for member in members:
            if member.graded_record.attempt.timestamp:
                continue
            if calculator.calculate_lateness(member).days:
                penalized.append(member.name)
            else:
                not_penalized.append(member.name)
        self._warn_if_any("No timestamp, so as late as the previous submission (an extension waives that)", penalized)
        if not_penalized and len(not_penalized) == len(members):
            self.add_warning("The download has no times, so no one is penalised for lateness.")
        else:
            self._warn_if_any("No time is known, so there is no late penalty, for", not_penalized)

    def _report_extensions_unknown_to_lms(self, members: Sequence[CourseMember], assignment: Assignment) -> None:
        names = [
            member.name
            for member in members
            if member.graded_record.attempt.is_late and assignment.extensions.keys() & member.lookup_names
        ]
        self._warn_if_any("The LMS may still penalise these, so give their extensions there too", names)

    def _report_unknown_names(self, members: Sequence[CourseMember], assignment: Assignment) -> None:
        known_names = {*member.lookup_names for member in members} | assignment.groups.keys()
        unknown_entries = [("extensions", name) for name in assignment.extensions if name not in known_names]
        unknown_entries += [("overrides", name) for name in assignment.overrides if name not in known_names]
        for index, (section, name) in enumerate(unknown_entries):
            advice = suggest_close_match(name, (member.name for member in members)) if index < _MAX_SUGGESTIONS else ""
            self.add_warning(assignment.format_entry_message(section, name, f"this name matches no learner.{advice}"))

    def _report_early_extensions(self, assignment: Assignment) -> None:
        for name, extended_due in assignment.extensions.items():
            if assignment.due and extended_due < assignment.due:
                text = "this is before the due date, which counts instead."
                self.add_warning(assignment.format_entry_message("extensions", name, text))

    def _report_overrides_above_maximum(self, assignment: Assignment) -> None:
        for name, override in assignment.overrides.items():
            for problem, points in override.points.items():
                if points > assignment.points_by_item[problem]:
                    text = f"{problem} is worth only {format_decimal(assignment.points_by_item[problem])} points."
                    self.add_warning(assignment.format_entry_message("overrides", name, text))

    def _report_group_warnings(self, calculator: GradeCalculator, gradebook: Gradebook | None) -> None:
        unknown_members = [
            member.name
            for member in calculator.membership.members_without_record
            if not gradebook or gradebook.find_row(member.person) is None
        ]
        self._warn_if_any(
            "In a group of the assignment, with no submission or gradebook row of that name", unknown_members
        )
        self._warn_if_any(
            "Another group member's submission counts instead, for",
            sorted(calculator.membership.superseded_names),
        )
