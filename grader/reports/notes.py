"""Collects the notes on a learner's grade. The CSV file and the class report display the same notes."""

import re
from collections.abc import Iterator

from grader.models.results import SCRIPT_FILENAME, Result
from grader.reports.grades import GradeNote, format_decimal
from grader.reports.rows import LearnerRow
from grader.utils.text import format_count, format_name_list, get_first_sentence

_MAX_LISTED_FILES = 10
_DOCUMENT_SUFFIXES = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages")
_CONCERNS_BY_STATUS = {"timeout": "timed out", "memory": "out of memory"}
# Errors that say more about how a solution was submitted than about its logic. Each may follow a NameError, if it
# caused a top-level statement to be skipped.
_ERROR_PATTERNS_BY_CONCERN = {
    "import failed": re.compile(r"\b(ModuleNotFound|Import)Error: .*"),
    "file not found": re.compile(r"\bFileNotFoundError: .*"),
    "wrong signature": re.compile(r"^Your function cannot be called with .*"),
    "calls input": re.compile(r"\bEOFError: .*"),
}
_CALL_ERROR_PATTERN = re.compile(r"TypeError: .*(positional argument|keyword argument|takes no arguments)")


def collect_grade_notes(row: LearnerRow) -> list[GradeNote]:
    """Return the notes of `row.grade`, followed by notes on the row's results and ignored files."""
    notes = list(row.grade.notes)
    for problem, grade in row.grade.problem_grades.items():
        if grade.category != "not counted" and (grade.earned_points or 0) > grade.max_points:
            reason = f"{format_decimal(grade.earned_points or 0)} of {format_decimal(grade.max_points)} points."
            notes.append(GradeNote(f"above the maximum: {problem}", "above the maximum", reason))
    for result in row.results:
        if result["state"] == "graded":
            notes += _collect_result_notes(result)
        elif not result["problem"] or (row.is_result_required(result) and not row.has_replaced_points(result)):
            subject = result["problem"] or result["submission"] or "everything"
            notes.append(GradeNote(f"{result['state']}: {subject}", result["state"], result.get("message", "")))
    if note := _build_ignored_files_note(row):
        notes.append(note)
    return notes


def _collect_result_notes(result: Result) -> Iterator[GradeNote]:
    """Yield notes on a graded `result`: a load failure, exceeded limits, a setup error, or a second candidate."""
    problem = result["problem"]
    if "message" in result:
        yield GradeNote(f"did not load: {problem}", "did not load", get_first_sentence(result["message"]))
    else:
        statuses: list[str] = [case["status"] for case in result["cases"]]
        for status, concern in _CONCERNS_BY_STATUS.items():
            if case_count := statuses.count(status):
                yield GradeNote(f"{concern}: {problem}", concern, f"On {format_count(case_count, 'case')}.")
        if "error" in statuses:
            for concern, reason in _find_setup_errors(result).items():
                yield GradeNote(f"{concern}: {problem}", concern, reason)
    if "note" in result:
        yield GradeNote(f"two candidates: {problem}", "two candidates", result["note"])


def _find_setup_errors(result: Result) -> dict[str, str]:
    """Return the first error in `result` for each concern. Hidden cases have no messages, so none is quoted."""
    failed_cases = [case for case in result["cases"] if case["status"] == "error" and "message" in case]
    messages = [case["message"] for case in failed_cases]
    if not messages and not result["score"]:
        messages = [statement["reason"] for statement in result.get("skipped", ())]
    errors: dict[str, str] = {}
    for message in dict.fromkeys(messages):
        for concern, pattern in _ERROR_PATTERNS_BY_CONCERN.items():
            if match := pattern.search(message):
                errors.setdefault(concern, match[0])
    for case in failed_cases:
        # A script or a test made the call, so the traceback has no line of the learner's.
        is_raised_by_caller = all(location["file"] == SCRIPT_FILENAME for location in case.get("places", ()))
        if is_raised_by_caller and _CALL_ERROR_PATTERN.match(case["message"]):
            errors.setdefault("wrong signature", case["message"])
    return errors


def _build_ignored_files_note(row: LearnerRow) -> GradeNote | None:
    """List every ignored file if a required problem scored 0, and otherwise only documents, such as an essay."""
    entries = row.ignored_files
    has_zero_score = any(not result["score"] and row.is_result_required(result) for result in row.results)
    if not has_zero_score:
        entries = [entry for entry in entries if entry.file.lower().endswith(_DOCUMENT_SUFFIXES)]
    if not entries:
        return None
    reasons = " ".join(dict.fromkeys(entry.reason for entry in entries[:_MAX_LISTED_FILES]))
    file_names = format_name_list([entry.file for entry in entries], _MAX_LISTED_FILES)
    return GradeNote(f"passed over: {file_names}", "passed over", reasons)
