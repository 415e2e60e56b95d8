"""Migrates an output directory of version 1, where the database was only a cache and results.json held the state."""

import hashlib
import io
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import msgspec

from grader.course.database import CourseDatabase
from grader.course.grade_changes import get_grade_cells
from grader.course.gradebook import WrittenCells, format_comment, hash_comment
from grader.course.output_directory import FeedbackFileNamer, WrittenFile, hash_file
from grader.course.outputs import GRADEBOOK_NAME, GRADES_NAME, REPORT_NAME, RESULTS_NAME
from grader.course.state import CourseState, LearnerRecord, ProblemRecord, SolutionRecord, get_problem_version
from grader.models.results import Result, ResultState, format_percent
from grader.reports import csv
from grader.reports.grades import GradeNote, compute_mean_grade
from grader.reports.notes import collect_grade_notes
from grader.reports.rows import GradedResults, LearnerRow
from grader.submissions.lms import BLACKBOARD, parse_person_from_filename
from grader.submissions.names import normalize_unicode, qualify_name
from grader.submissions.selection import UnmatchedFile
from grader.submissions.uploads import GRADED, IGNORED, InventoryEntry, Person
from grader.utils.errors import GraderError

# The fixed text of version 1's feedback files.
_V1_TEMPLATE_TEXT = """
    score, right values; the cases here pass; passed; Skipped, after an error; Printed while the file loaded;
    Only hidden cases fail. Try the edges of the problem's constraints: the smallest and largest inputs.
    Smallest failing input; visible, generated; expected, got, wrong; output cut; entries; the call; before, more;
    t from 0 to 9; height; nan, inf
"""


class _V1ResultsDocument(msgspec.Struct):
    results: list[msgspec.Raw]


class _V1ResultKey(msgspec.Struct, frozen=True):
    learner: str
    problem: str | None


class _V1Results(GradedResults):
    def __init__(self, directory: Path, database: CourseDatabase) -> None:
        if (directory / RESULTS_NAME).exists():
            bodies = msgspec.json.decode((directory / RESULTS_NAME).read_bytes(), type=_V1ResultsDocument).results
        else:  # Its only run was interrupted, so use the latest cached result for each learner and problem.
            rows = database.execute_sql("SELECT body FROM results ORDER BY rowid")
            latest_bodies = {msgspec.json.decode(body, type=_V1ResultKey): msgspec.Raw(body) for (body,) in rows}
            bodies = list(latest_bodies.values())
        self._bodies_by_learner: dict[str, list[msgspec.Raw]] = {}
        for body in bodies:
            learner = msgspec.json.decode(body, type=_V1ResultKey).learner
            self._bodies_by_learner.setdefault(learner, []).append(body)

    def read_rows(self) -> Iterator[LearnerRow]:
        for learner, bodies in self._bodies_by_learner.items():
            results: list[Result] = list(map(msgspec.json.decode, bodies))
            yield LearnerRow(learner, results, compute_mean_grade(results))


def migrate_from_v1(directory: Path, database: CourseDatabase) -> None:
    """Migrate in one transaction. Version 1 did not record the content of its files, so that is reconstructed."""
    try:
        with database.transaction():
            _write_migrated_tables(directory, database, _V1Results(directory, database))
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise GraderError(
            f"{directory / RESULTS_NAME} is damaged ({error}). "
            "Move it away, and the results in journal.sqlite are used."
        ) from None


def _write_migrated_tables(directory: Path, database: CourseDatabase, results: _V1Results) -> None:
    database.create_tables()
    has_gradebook = (GRADEBOOK_NAME,) in set(database.execute_sql("SELECT name FROM written"))
    database.execute_sql("DROP TABLE written")
    state, namer = CourseState(), FeedbackFileNamer()
    for row in results.iter_rows():
        name = normalize_unicode(row.learner)
        if name in state.learners:
            name = row.learner
        record = state.learners[name] = _build_learner_record(name, row, state, database)
        feedback_name = namer.allocate_name(row.learner)
        feedback = _infer_generated_feedback(directory / os.fsdecode(feedback_name.encode()), row)
        written_file = WrittenFile([feedback], name, is_inferred=True) if feedback else WrittenFile([], name)
        database.put_row("files", feedback_name, written_file)
        database.put_row("reported", name, get_grade_cells(row))
        if has_gradebook:
            comment_digest = hash_comment(format_comment(row))
            written_cells = WrittenCells(scores=[row.score], comment_digests=[comment_digest], person=record.person)
            database.put_row("entered", name, written_cells)
    state.save(database)

    grades_csv = io.StringIO()
    csv.write_report(results, grades_csv, _get_v1_notes)
    database.put_row("files", GRADES_NAME, WrittenFile([hashlib.sha256(grades_csv.getvalue().encode()).hexdigest()]))
    for name in (RESULTS_NAME, REPORT_NAME):
        if (directory / name).exists():
            database.put_row("files", name, WrittenFile([hash_file(directory / name)]))


def _infer_generated_feedback(path: Path, row: LearnerRow) -> str | None:
    """Return the lines at `path` that version 1 wrote, or None if the file is missing or its grade was edited.

    However it was wrapped or truncated, a generated line is indented or starts with a status symbol, and has only words
    from the results or the template.
    """
    try:
        heading, *lines = path.read_bytes().removeprefix(BOM_UTF8).splitlines() or [b""]
    except FileNotFoundError:
        return None
    if heading.rstrip() != f"{row.learner}: {format_percent(row.score)}".encode():
        return None
    known_text = f"{_V1_TEMPLATE_TEXT} {msgspec.json.encode(row.results).decode()} {row.results}"
    generated_lines = [heading.decode()]
    for line in lines:
        text = line.decode(errors="replace")
        words = re.findall(r"[^\W\d_]{2,}", text)
        if text.startswith(("  ", "✓ ", "✗ ")) and all(word in known_text for word in words):
            generated_lines.append(text)
    return "\n".join(generated_lines) + "\n"


def _get_v1_notes(row: LearnerRow) -> list[GradeNote]:
    return [note for note in collect_grade_notes(row) if note.concern in get_args(ResultState)]


def _build_learner_record(name: str, row: LearnerRow, state: CourseState, database: CourseDatabase) -> LearnerRecord:
    """Also add the problems of `row` to `state`, and its results to `database`."""
    record = LearnerRecord(name, _infer_person_from_paths(name, row))
    problems_by_path: dict[str, list[str]] = {}
    for result in row.results:
        problem, path = result["problem"], result["submission"] or ""
        if not problem:
            if path:
                record.unmatched_files += (UnmatchedFile(result["state"], path, result.get("message", "")),)
            continue
        problem_record = state.course.problems.setdefault(problem, ProblemRecord("", is_assigned=True))
        record.solutions[problem] = SolutionRecord()
        if result["state"] == "graded":
            body = msgspec.json.encode(result)
            job_id = hashlib.sha256(body).digest()
            database.add_results([(job_id, body)])
            problem_record.version = get_problem_version(result["problem_sha256"])
            record.solutions[problem] = SolutionRecord(job_id, path, problem_record.version)
            problems_by_path.setdefault(path, []).append(problem)
    record.inventory = (
        *(InventoryEntry(path, GRADED, ", ".join(problems)) for path, problems in problems_by_path.items()),
        *(InventoryEntry(file.submission, IGNORED, file.message) for file in record.unmatched_files),
    )
    return record


def _infer_person_from_paths(name: str, row: LearnerRow) -> Person:
    """Recover the learner's LMS id from the paths of their files."""
    for result in row.results:
        for path_part in (result["submission"] or "").replace("\\", "/").split("/"):
            person = parse_person_from_filename(path_part)
            if not person:
                continue
            if person.lms == BLACKBOARD and person.logins[0].endswith(f"_{name}"):
                return person._replace(name=name, id=name)
            if name in (person.name, qualify_name(person.name, person.id)):
                return person
    return Person(name)
