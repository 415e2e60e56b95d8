"""Writes a feedback file for each learner, and a zip archive of them in the layout that their LMS imports."""

import zipfile
from functools import partial

from grader.course.groups import CourseMember
from grader.course.output_directory import OutputDirectory
from grader.course.results import ClassResults
from grader.judge.locations import remove_skips_of_other_problems
from grader.reports.grades import format_grade_breakdown
from grader.reports.rows import LearnerRow
from grader.reports.text import format_result, summarize_auxiliary_files
from grader.submissions.sources import FEEDBACK_ARCHIVE_NAME
from grader.utils.parallel import ParallelMapper

_ROWS_PER_BATCH = 64


def write_feedback_files(directory: OutputDirectory, results: ClassResults, mapper: ParallelMapper) -> int:
    """Return the number of files in the archive, which is removed if no learner came from an LMS that imports one."""
    entry_names = {member.name: name for member in results.members if (name := _get_zip_entry_name(member))}
    groups = [group for group in results.calculator.membership.group_submissions if _get_zip_entry_name(group)]
    texts = mapper.map_batches(partial(_format_feedback_batch, results.title), results.iter_rows(), _ROWS_PER_BATCH)
    written_files = directory.write_feedback(texts)  # A generator, which writes each file as it is consumed.
    if not entry_names and not groups:
        for _ in written_files:
            pass
        directory.remove_file(FEEDBACK_ARCHIVE_NAME)
        return 0
    with directory.replace_file(FEEDBACK_ARCHIVE_NAME) as path, zipfile.ZipFile(path, "w") as archive:
        for learner, content in written_files:
            if learner in entry_names:
                archive.writestr(zipfile.ZipInfo(entry_names[learner]), content, zipfile.ZIP_DEFLATED)
        for group in groups:  # A group's own row has nothing that concerns only one member, such as an override.
            row = results.calculator.build_row(group, results.database, results.problems)
            content = _format_feedback(row, results.title).encode()
            archive.writestr(zipfile.ZipInfo(_get_zip_entry_name(group)), content, zipfile.ZIP_DEFLATED)
        return len(archive.filelist)


def _get_zip_entry_name(member: CourseMember) -> str:
    return member.individual_record.attempt.feedback_path if member.individual_record else ""


def _format_feedback_batch(title: str, rows: list[LearnerRow]) -> list[tuple[str, str]]:
    """Return the learner and the feedback text of each of `rows`."""
    return [(row.learner, _format_feedback(row, title)) for row in rows]


def _format_feedback(row: LearnerRow, title: str) -> str:
    sections = [f"{title}\n"] if title else []
    sections.append(format_grade_breakdown(row.learner, row.grade))
    results = [result.copy() for result in row.results]
    remove_skips_of_other_problems(results)
    for result in results:
        if result["submission"] or row.is_result_required(result):
            sections.append(format_result(result))
    if summary := summarize_auxiliary_files(row.auxiliary_results):
        sections.append(f"{summary}\n")
    return "\n".join(sections)
