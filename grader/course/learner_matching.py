"""Decides which stored record each learner of a run belongs to, and creates records for new learners.

A wrong match would give one person another's grade, so an ambiguous match raises `GraderError`.
"""

import operator
import os
import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

from grader.course.state import CourseState, LearnerRecord, normalize_source_path
from grader.submissions.lms import BLACKBOARD, MOODLE
from grader.submissions.names import escape_blank_name, get_name_sort_key, normalize_name, qualify_name
from grader.submissions.uploads import Learner, Person
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line, format_name_list

# Whole words only, and none that could name a section, such as `new` or `second`.
# A word that could begin a topic, as in `fixed_point`, must be the last.
_RESUBMISSION_DIRECTORY_PATTERN = re.compile(
    r"(?i)(?<![a-z])(?:(?:late(?:r|work|submissions?)?|resub(?:m[a-z]*|s)?|regrad[a-z]*)(?![a-z])"
    r"|(?:extensions?|extended|updated|emailed|fixe[ds])[^a-z]*$)"
)


class LearnerMatch(NamedTuple):
    learner: Learner  # Their files under one source path of this run.
    record: LearnerRecord


def match_learners(state: CourseState, learners: Sequence[Learner], *, is_resubmission: bool) -> list[LearnerMatch]:
    """Return a match for each of `learners`, and add a record to `state` for each new one.

    The matches are sorted by name. A person under two source paths has two adjacent matches, the resubmission last.
    `is_resubmission` confirms that a name which is stored already, or is repeated in a resubmission directory such as
    `late`, is the same person.
    """
    for learner in learners:
        learner.person = sanitize_person(learner.person)
    _correct_blackboard_names(state, learners)
    matches = _LearnerMatcher(state, learners, is_resubmission=is_resubmission).match_all()
    matches.sort(
        key=lambda match: (get_name_sort_key(match.record.name), _is_resubmission_path(match.learner.source_path))
    )
    return matches


def find_duplicate_names(matches: Sequence[LearnerMatch]) -> list[str]:
    """Return the names of the records that differ from another of `matches` only by their source path."""
    persons = {match.record.name: match.learner.person for match in matches}
    name_counts = Counter(person.name for person in persons.values())
    return [name for name, person in persons.items() if name_counts[person.name] > 1 and not person.lms]


def sanitize_person(person: Person) -> Person:
    """Return `person` with a non-blank name, and with unprintable characters escaped."""
    name = escape_blank_name(person.name)
    if name == person.name and all(map(str.isprintable, (name, person.id, *person.logins))):
        return person
    logins = tuple(map(escape_to_one_line, person.logins))
    return Person(escape_to_one_line(name), person.lms, escape_to_one_line(person.id), logins)


def make_unique_name(name: str, used_names: Container[str]) -> str:
    while name in used_names:
        name += "'"
    return name


class _LearnerMatcher:
    def __init__(self, state: CourseState, learners: Sequence[Learner], *, is_resubmission: bool) -> None:
        self._records = state.learners
        self._learners = learners
        self._is_resubmission = is_resubmission
        self._name_counts = Counter(learner.person.name for learner in learners)
        self._stored_matches: dict[int, LearnerRecord] = {}  # By index in `learners`.

    def match_all(self) -> list[LearnerMatch]:
        """Match by the strongest evidence first: the LMS's id, then the source path, then the name alone."""
        if self._records:
            self._match_by_lms_id()
            self._match_by_moodle_id()
            self._match_by_source_path()
            moved_indexes = self._match_by_name()
            if moved_indexes and not self._is_resubmission:
                self._reject_possible_new_section(moved_indexes)
        return self._create_missing_records(self._find_resubmitted_names())

    def _match_by_lms_id(self) -> None:
        """Match the learners of every LMS but Moodle, whose ids do not identify a person."""
        records = {
            (record.person.lms, record.person.id): record
            for record in self._records.values()
            if record.person.lms and record.person.lms != MOODLE
        }
        for index, learner in enumerate(self._learners):
            if record := records.get((learner.person.lms, learner.person.id)):
                self._stored_matches[index] = record

    def _match_by_moodle_id(self) -> None:
        """Match a Moodle id only if the names are equal, share a word, or one of them is a placeholder."""
        unmatched_records: dict[str, list[LearnerRecord]] = {}
        stored_name_counts: Counter[str] = Counter()
        for record in self._records.values():
            if record.person.lms == MOODLE:
                unmatched_records.setdefault(record.person.id, []).append(record)
                stored_name_counts[record.person.name] += 1

        def is_possible_rename(stored_name: str, new_name: str) -> bool:
            is_shared = stored_name_counts[stored_name] > 1 or self._name_counts[new_name] > 1
            is_anonymous = stored_name.startswith("Participant") or new_name.startswith("Participant")
            has_common_word = not set(stored_name.casefold().split()).isdisjoint(new_name.casefold().split())
            return is_shared or is_anonymous or has_common_word

        for do_names_match in (operator.eq, is_possible_rename):
            for index, learner in enumerate(self._learners):
                if learner.person.lms != MOODLE or index in self._stored_matches:
                    continue
                candidates = unmatched_records.get(learner.person.id, [])
                for record in candidates:
                    if do_names_match(record.person.name, learner.person.name):
                        self._stored_matches[index] = record
                        candidates.remove(record)
                        break

    def _match_by_source_path(self) -> None:
        """Match each learner without an LMS to the record with the same name and source path."""
        if all(learner.person.lms for learner in self._learners):
            return
        records: dict[tuple[str, str], LearnerRecord | None] = {}  # None if several have that name and path.
        for record in self._records.values():
            for source_path in record.source_paths:
                key = record.person.name, source_path
                records[key] = None if key in records else record
        for index, learner in enumerate(self._learners):
            if learner.person.lms:
                continue
            key = learner.person.name, normalize_source_path(learner.source_path)
            if matched_record := records.get(key) or self._records.get(_get_qualified_name(learner)):
                self._stored_matches[index] = matched_record

    def _match_by_name(self) -> list[int]:
        """Match the remaining learners by name. Return the indexes of those whose name is the only evidence."""
        matched_names = {record.name for record in self._stored_matches.values()}
        records_by_name: dict[str, list[LearnerRecord]] = {}
        for record in self._records.values():
            if record.name not in matched_names:
                for name in {normalize_name(record.person.name), normalize_name(record.name)}:
                    records_by_name.setdefault(name, []).append(record)

        moved_indexes = []
        for index, learner in enumerate(self._learners):
            if index in self._stored_matches:
                continue
            person = learner.person
            candidates = [
                record
                for record in records_by_name.get(normalize_name(person.name), ())
                # A record from the same LMS has another id, so it is another person's.
                if record.name not in matched_names and not (person.lms and record.person.lms == person.lms)
            ]
            if not candidates:
                continue
            if len(candidates) == 1 and self._name_counts[person.name] == 1:
                record = candidates[0]
                if not person.lms and record.source_paths:
                    moved_indexes.append(index)
            elif person.lms:
                continue  # They get a new record, which their id identifies from now on.
            else:
                record = self._resolve_duplicate_name(learner, candidates)
            self._stored_matches[index] = record
            matched_names.add(record.name)
        return moved_indexes

    def _resolve_duplicate_name(self, learner: Learner, candidates: Sequence[LearnerRecord]) -> LearnerRecord:
        """Return the one candidate with exactly the resubmitted name, else with a source path of the same base name."""
        records = []
        if self._is_resubmission:
            records = [record for record in candidates if record.name == learner.person.name]
        if not records:
            base_name = os.path.basename(normalize_source_path(learner.source_path))
            records = [record for record in candidates if base_name in map(os.path.basename, record.source_paths)]
        if len(records) != 1:
            raise GraderError(
                f"`{learner.person.name}` in {escape_to_one_line(learner.source_path)} may or may not be "
                f"{format_name_list([record.name for record in candidates])}, of an earlier run. "
                "Grade that learner's directory alone, with --learner and the name that their row should have."
            )
        return records[0]

    def _reject_possible_new_section(self, moved_indexes: Sequence[int]) -> None:
        """Raise if a stored name in a new source path may be a different person in another section.

        That is so if the path also has new learners, is not a resubmission directory, and this run has at most half of
        the learners from the path where the name was first stored.
        """
        stored_counts = Counter(record.source_paths[0] for record in self._records.values() if record.source_paths)
        matched_counts = Counter(
            record.source_paths[0] for record in self._stored_matches.values() if record.source_paths
        )
        paths_with_new_learners = {
            learner.source_path for index, learner in enumerate(self._learners) if index not in self._stored_matches
        }
        for index in moved_indexes:
            record = self._stored_matches[index]
            new_path, first_path = self._learners[index].source_path, record.source_paths[0]
            is_resubmission_directory = _is_resubmission_path(new_path) and not _is_resubmission_path(first_path)
            has_majority = 2 * matched_counts[first_path] > stored_counts[first_path]
            if new_path in paths_with_new_learners and not is_resubmission_directory and not has_majority:
                raise GraderError(
                    f"`{record.name}` in {escape_to_one_line(new_path)} may be a different person from the learner in "
                    f"{first_path}. Nothing was graded. If they are two people, give both as PATHs. "
                    "If they are one, add --resubmitted."
                )

    def _find_resubmitted_names(self) -> set[str]:
        """Return the names of single persons who are both in a resubmission directory and under another path."""
        indexes_by_name: dict[str, list[int]] = {}
        for index, learner in enumerate(self._learners):
            if self._name_counts[learner.person.name] > 1:
                indexes_by_name.setdefault(learner.person.name, []).append(index)
        return {name for name, indexes in indexes_by_name.items() if self._is_one_person(name, indexes)}

    def _is_one_person(self, name: str, indexes: Sequence[int]) -> bool:
        """Return whether the learners at `indexes`, all called `name`, must be merged. Raise if that is ambiguous."""
        paths = [self._learners[index].source_path for index in indexes]
        resubmission_paths = list(filter(_is_resubmission_path, paths))
        lms_id_count = sum(bool(self._learners[index].person.lms) for index in indexes)
        stored_names = [self._stored_matches[index].name for index in indexes if index in self._stored_matches]
        is_each_identified = lms_id_count == len(indexes) or len(stored_names) == len(indexes)
        if not resubmission_paths or is_each_identified:
            return False
        path_list, latest_path = format_name_list(paths), escape_to_one_line(resubmission_paths[-1])
        min_person_count = max(len(paths) - len(resubmission_paths), lms_id_count, len(set(stored_names)))
        if min_person_count > 1:
            raise GraderError(
                f"`{name}` is in {path_list}, and may be several people. Nothing was graded. "
                f"Leave out their directory in {latest_path}, and then grade it alone, "
                "with --learner and the name of their row."
            )
        if len(resubmission_paths) > 1:
            raise GraderError(
                f"`{name}` is in each of {path_list}, and which is the latest is unclear. Nothing was graded. "
                "If that is one person, grade one directory after the other, into one --out. "
                "If not, rename one person's directory or file."
            )
        if not self._is_resubmission:
            raise GraderError(
                f"`{name}` is in each of {path_list}. Nothing was graded. If that is one person, add --resubmitted, "
                f"and the submission in {latest_path} counts as their latest. "
                "If not, rename one person's directory or file."
            )
        return True

    def _create_missing_records(self, resubmitted_names: Container[str]) -> list[LearnerMatch]:
        """Return a match for every learner. The learners with one of `resubmitted_names` share one record."""
        stored_person_names = {record.person.name for record in self._records.values()}
        records_by_person_name = {
            self._learners[index].person.name: record for index, record in self._stored_matches.items()
        }
        matches = []
        for index, learner in enumerate(self._learners):
            person = learner.person
            is_resubmitted = person.name in resubmitted_names
            record = records_by_person_name.get(person.name) if is_resubmitted else self._stored_matches.get(index)
            if not record:
                is_duplicate_in_run = self._name_counts[person.name] > 1 and not is_resubmitted
                is_duplicate = is_duplicate_in_run or person.name in stored_person_names
                name = make_unique_name(_get_qualified_name(learner) if is_duplicate else person.name, self._records)
                record = self._records[name] = records_by_person_name[person.name] = LearnerRecord(name, person)
            if person.lms:
                record.person = person
            matches.append(LearnerMatch(learner, record))
        return matches


def _get_qualified_name(learner: Learner) -> str:
    """Return the name followed by the LMS's id, or else by the source path."""
    return qualify_name(learner.person.name, learner.person.id or escape_to_one_line(learner.source_path))


@lru_cache(maxsize=256)
def _is_resubmission_path(source_path: str) -> bool:
    return bool(_RESUBMISSION_DIRECTORY_PATTERN.search(os.path.basename(normalize_source_path(source_path))))


def _correct_blackboard_names(state: CourseState, learners: Sequence[Learner]) -> None:
    """Split each Blackboard file name into title and username by the most common stored title.

    The file names of only one or two learners do not show where the assignment's title ends.
    """
    title_counts = Counter(
        record.person.logins[0].removesuffix(record.person.id)
        for record in state.learners.values()
        if record.person.lms == BLACKBOARD and record.person.logins
    )
    if not title_counts:
        return
    [(title, _)] = title_counts.most_common(1)
    for learner in learners:
        if learner.person.lms == BLACKBOARD and learner.person.logins[0].startswith(title):
            username = learner.person.logins[0].removeprefix(title)
            learner.person = learner.person._replace(name=escape_blank_name(username), id=username)
