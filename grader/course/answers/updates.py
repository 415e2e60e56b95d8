"""Merges the answers in a learner's newly read submission into their stored record."""

import hashlib
from collections.abc import Mapping
from pathlib import PurePosixPath

import msgspec
from msgspec import structs

from grader.course.answers.builder import ExtractedAnswer
from grader.course.answers.finder import FoundAnswer, is_notebook_name
from grader.course.database import CourseDatabase
from grader.course.state import AnswerRecord, LearnerRecord
from grader.submissions.uploads import GRADED, USED, InventoryEntry
from grader.utils.text import escape_to_one_line


class AnswerUpdater:
    def __init__(self, record: LearnerRecord, source_path: str, database: CourseDatabase | None) -> None:
        """`source_path` is where the submission was read, normalized. A dry run has no `database`."""
        self._record = record
        self._source_path = source_path
        self._database = database

    def update_answers(self, answers: Mapping[str, FoundAnswer | None], *, is_code_current: bool, force: bool) -> bool:
        """Store `answers`, by item, where they are the latest. Return whether any of them counts.

        `is_code_current` says that the submission is the one that counts for the problems. With `force`, its answers
        replace the stored ones even if those appear to be later.
        """
        stored_answers = self._record.manual_answers
        has_counted_answer = False
        for item, found in answers.items():
            stored = stored_answers.setdefault(item, AnswerRecord())
            if found and _is_replacement(found, stored) and (force or not self._is_older(found, stored)):
                stored_answers[item] = self._store_answer(found, stored)
                has_counted_answer = True
            elif stored.row_name and is_code_current and not (found and _is_replacement(found, stored)):
                stored.is_from_earlier_attempt = True
        self._update_inventory({item: stored_answers[item] for item in answers})
        return has_counted_answer

    def _is_older(self, found: FoundAnswer, stored: AnswerRecord) -> bool:
        if not stored.row_name or found.extracted.digest == stored.digest:
            return False
        new_sort_key, stored_sort_key = found.attempt.sort_key, stored.attempt.sort_key
        if new_sort_key and stored_sort_key and new_sort_key != stored_sort_key:
            return new_sort_key < stored_sort_key
        return found.extracted.digest in stored.superseded_digests and self._source_path != stored.source_path

    def _store_answer(self, found: FoundAnswer, stored: AnswerRecord) -> AnswerRecord:
        extracted = found.extracted
        updated = structs.replace(
            stored,
            row_name=self._store_content(extracted),
            files=extracted.files,
            is_guess=found.is_guess,
            is_from_earlier_attempt="" < found.attempt.sort_key < self._record.attempt.sort_key,
        )
        if extracted.digest != stored.digest:  # A second copy of an answer makes no one late.
            timestamp = escape_to_one_line(found.attempt.timestamp) or stored.attempt.timestamp
            updated.attempt = stored.attempt._replace(
                sort_key=found.attempt.sort_key or stored.attempt.sort_key, timestamp=timestamp
            )
            updated.digest, updated.source_path = extracted.digest, self._source_path
            superseded_digests = {*stored.superseded_digests, stored.digest} - {"", extracted.digest}
            updated.superseded_digests = tuple(sorted(superseded_digests))
        return updated

    def _store_content(self, extracted: ExtractedAnswer) -> str:
        """Return the name of the row of `extracted`."""
        row_name = hashlib.sha256(msgspec.json.encode(extracted.answer)).hexdigest()[:32]
        if self._database and not self._database.has_row("answers", row_name):
            with self._database.transaction():
                self._database.put_row("answers", row_name, extracted.answer)
                for digest, content in extracted.contents.items():
                    self._database.add_attachment(digest, content)
        return row_name

    def _update_inventory(self, answers: Mapping[str, AnswerRecord]) -> None:
        """Mark the files of `answers` as used, so that none is reported as unmatched or passed over."""
        items_by_file: dict[str, list[str]] = {}
        for item, answer in answers.items():
            for file in answer.files:
                if not (answer.is_guess and is_notebook_name(file)):  # It may be a solution that was not recognized.
                    items_by_file.setdefault(file, []).append(item)
        record = self._record
        record.unmatched_files = tuple(file for file in record.unmatched_files if file.submission not in items_by_file)
        entries = {entry.file: entry for entry in record.inventory}
        for file, items in items_by_file.items():
            if file not in entries or entries[file].status != GRADED:
                entries[file] = InventoryEntry(file, USED, f"It is shown as the answer to {', '.join(items)}.")
        record.inventory = tuple(entries.values())


def _is_replacement(found: FoundAnswer, stored: AnswerRecord) -> bool:
    """A guess replaces only files of its own type, so that resubmitting a notebook does not withdraw a PDF."""
    if not (found.is_guess and stored.files):
        return True
    suffixes = {PurePosixPath(file).suffix.lower() for file in found.extracted.files}
    is_same_type = PurePosixPath(stored.files[0]).suffix.lower() in suffixes
    return is_same_type or (stored.is_guess and not all(map(is_notebook_name, found.extracted.files)))
