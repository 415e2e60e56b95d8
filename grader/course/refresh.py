"""Brings the output files up to date with the course database after manual grades change. It runs no learner's code."""

import hashlib
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from grader.course.database import CourseDatabase, open_shared_database, try_lock_outputs
from grader.course.feedback_files import write_feedback_files
from grader.course.grade_calculator import load_stored_calculator
from grader.course.grade_changes import record_reviewed_grades
from grader.course.gradebook import Gradebook
from grader.course.gradebook_csv import GradebookCsv
from grader.course.manual_records import get_last_action_id
from grader.course.messages import InstructorMessage, MessageCollector
from grader.course.output_directory import OutputDirectory
from grader.course.outputs import (
    GRADEBOOK_NAME,
    render_class_report,
    write_grade_sheet,
    write_gradebook,
    write_grades_csv,
    write_reports,
)
from grader.course.results import ClassResults
from grader.course.review_store import CourseRevision
from grader.course.state import get_save_count
from grader.reports.rows import LearnerRow
from grader.utils.errors import GraderError
from grader.utils.parallel import ParallelMapper


class RefreshResult(NamedTuple):
    revision: CourseRevision  # The files reflect this one. The store may be at a later one already.
    messages: Sequence[InstructorMessage]  # Such as gradebook cells that were preserved.


class OutputRefresher:
    """Keep one for as long as edits are made: it renders again only the feedback and report entries that changed."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._feedback_mapper = _CachingMapper()
        self._report_mapper = _CachingMapper()
        self._last_result: RefreshResult | None = None

    def refresh_outputs(self) -> RefreshResult | None:
        """Rewrite the CSV files, the gradebook, the feedback, results.json and the report, if anything has changed.

        Return None if a grading run or another refresher is writing them, and then call it again later. It may be
        called from any thread, and blocks no edit. It raises `GraderError`, or `OSError` if a file cannot be replaced.
        """
        with open_shared_database(self._directory) as database, try_lock_outputs(self._directory) as is_locked:
            if not is_locked:
                return None
            revision = CourseRevision(get_save_count(database), get_last_action_id(database))
            if not self._last_result or self._last_result.revision != revision:
                self._last_result = self._write_outputs(database)
            return self._last_result

    def _write_outputs(self, database: CourseDatabase) -> RefreshResult:
        calculator = load_stored_calculator(database)
        results = _LoadedResults(calculator, database, calculator.membership.members, list(calculator.columns))
        directory, messages = OutputDirectory(self._directory, database), MessageCollector()
        write_grades_csv(directory, results)
        record_reviewed_grades(database, results.iter_rows())
        messages.report_sheet_status(write_grade_sheet(directory, results, None))
        self._update_gradebook(directory, results, messages)
        write_feedback_files(directory, results, self._feedback_mapper)
        report = render_class_report(results, self._report_mapper, show_hidden=database.has_hidden_cases())
        write_reports(directory, results, report, worker_count=1)
        messages.report_edited_files(directory)
        revision = CourseRevision(calculator.state.course.save_count, calculator.manual_records.revision)
        return RefreshResult(revision, messages.messages)

    def _update_gradebook(self, directory: OutputDirectory, results: ClassResults, messages: MessageCollector) -> None:
        path, state = self._directory / GRADEBOOK_NAME, results.calculator.state
        if not path.exists():
            return
        try:
            gradebook = Gradebook(GradebookCsv(path, None, state.course.gradebook_column, state.course.omitted_cells))
        except GraderError as error:
            messages.report_unreadable_gradebook(error)
            return
        gradebook.import_groups_and_times(state, learners_to_update=())
        write_gradebook(directory, results, gradebook)
        messages.report_gradebook_status(gradebook, results.calculator.assignment)


class _LoadedResults(ClassResults):
    """Reads the rows once, for all of the outputs."""

    _rows: list[LearnerRow] | None = None

    def read_rows(self) -> Iterator[LearnerRow]:
        if self._rows is None:
            self._rows = list(super().read_rows())
        return iter(self._rows)


class _CachingMapper(ParallelMapper):
    """Runs in this process, and reuses the previous call's output for each unchanged item."""

    _outputs: dict[bytes, Any] | None = None  # By a hash of the function and the item.

    def map_batches[Item, Output](
        self, function: Callable[[list[Item]], list[Output]], items: Iterable[Item], batch_size: int
    ) -> Iterator[Output]:
        previous_outputs, outputs = self._outputs or {}, {}
        for item in items:
            key = hashlib.sha256(pickle.dumps((function, item))).digest()
            outputs[key] = previous_outputs[key] if key in previous_outputs else function([item])[0]
            yield outputs[key]
        self._outputs = outputs
