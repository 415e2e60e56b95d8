"""Merges a learner's newly read submission into their stored record."""

from collections.abc import Container, Mapping

from msgspec import structs

from grader.course.state import LearnerRecord, SolutionRecord, normalize_source_path
from grader.submissions.selection import SubmissionSelection
from grader.submissions.uploads import GRADED, IGNORED, SUPERSEDED, Attempt, InventoryEntry, Learner
from grader.utils.text import escape_to_one_line

EXCLUDED_REASON_PREFIX = "--problem left out"


def is_submission_outdated(record: LearnerRecord, learner: Learner, selection: SubmissionSelection) -> bool:
    """Return whether `record` has a later submission, as when the first download is graded again after a second."""
    if not record.digest or selection.digest == record.digest:
        return False
    is_latest_source = _is_latest_source(record, normalize_source_path(learner.source_path))
    if not selection.digest:
        return not is_latest_source
    new_sort_key, stored_sort_key = selection.last_attempt.sort_key, record.attempt.sort_key
    if new_sort_key and stored_sort_key and new_sort_key != stored_sort_key:
        return new_sort_key < stored_sort_key
    return selection.digest in record.superseded_digests and not is_latest_source


def update_learner_record(
    record: LearnerRecord,
    learner: Learner,
    selection: SubmissionSelection,
    solutions: Mapping[str, SolutionRecord | None],
    expected_problems: Container[str],
) -> None:
    """Make `selection` the submission that counts in `record`.

    `solutions` has each problem of the run, with None where the submission has no solution. A problem that is not in
    `expected_problems` is known only from earlier runs, so a missing solution to it does not mean a deleted one.
    """
    is_new_submission = selection.digest != record.digest
    source_path = normalize_source_path(learner.source_path)
    is_only_source = learner.is_source_complete and record.source_paths == (source_path,)
    for problem, solution in solutions.items():
        if solution:
            record.solutions[problem] = solution
            continue
        previous = record.solutions.get(problem) or SolutionRecord()
        was_deleted = is_only_source and problem in expected_problems and not previous.is_from_earlier_attempt
        if previous.job_id and not was_deleted:
            is_superseded = previous.is_superseded or bool(learner.person.lms)
            record.solutions[problem] = structs.replace(
                previous, is_from_earlier_attempt=True, is_superseded=is_superseded, is_excluded=False
            )
        else:
            record.solutions[problem] = SolutionRecord(submission=selection.superseded_solutions.get(problem, ""))
    if is_new_submission or learner.person.lms:
        _update_attempt(record, learner, selection.last_attempt, is_new_submission)
    if is_new_submission and record.digest:
        record.superseded_digests = tuple({*record.superseded_digests, record.digest} - {selection.digest})
    if not _is_latest_source(record, source_path):
        record.source_paths = (*(path for path in record.source_paths if path != source_path), source_path)
    record.inventory = _merge_inventory(record, selection, is_new_submission)
    record.digest = selection.digest
    record.unmatched_files = tuple(selection.unmatched_files)
    record.group = escape_to_one_line(learner.group)


def record_superseded_files(record: LearnerRecord, selection: SubmissionSelection) -> None:
    """Add the files of the outdated `selection` to the inventory of `record`."""
    listed_files = {entry.file for entry in record.inventory}
    record.inventory += tuple(
        InventoryEntry(entry.file, SUPERSEDED, "Other work of theirs counts.")
        for entry in selection.inventory
        if entry.file not in listed_files
    )


def _is_latest_source(record: LearnerRecord, source_path: str) -> bool:
    return record.source_paths[-1:] == (source_path,)


def _update_attempt(record: LearnerRecord, learner: Learner, attempt: Attempt, is_new_submission: bool) -> None:
    """A submission without a timestamp, such as a file sent by email, is at least as late as the previous one."""
    previous = record.attempt
    timestamp = escape_to_one_line(attempt.timestamp)
    if not timestamp and not is_new_submission:
        timestamp = previous.timestamp  # Moodle's timestamps come from its worksheet, and not from the download.
    if timestamp:
        record.earlier_timestamp = ""
    elif previous.timestamp:
        record.earlier_timestamp = previous.timestamp
    record.attempt = attempt._replace(
        sort_key=attempt.sort_key or previous.sort_key,
        timestamp=timestamp,
        is_late=(attempt.is_late or learner.has_late_file) if learner.person.lms else previous.is_late,
        feedback_path=escape_to_one_line(attempt.feedback_path) or previous.feedback_path,
    )


def _merge_inventory(
    record: LearnerRecord, selection: SubmissionSelection, is_new_submission: bool
) -> tuple[InventoryEntry, ...]:
    graded_files = {solution.submission for solution in record.solutions.values() if solution.job_id}
    entries = {}
    for entry in record.inventory:
        if entry.file in graded_files or entry.status == SUPERSEDED:
            entries[entry.file] = entry
        elif is_new_submission:
            entries[entry.file] = InventoryEntry(entry.file, SUPERSEDED, "Later work was handed in.")
    for entry in selection.inventory:
        if entry.status == GRADED and entry.file not in graded_files:
            entries[entry.file] = InventoryEntry(entry.file, IGNORED, f"{EXCLUDED_REASON_PREFIX} {entry.reason}.")
        else:
            entries[entry.file] = entry
    return tuple(entries.values())
