"""Expands learner records into course members, so that each member of a group gets the group's submission."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from grader.course.assignment import Assignment, Group
from grader.course.state import CourseState, LearnerRecord
from grader.submissions.names import get_name_sort_key, normalize_name, qualify_name
from grader.submissions.timestamps import parse_timestamp
from grader.submissions.uploads import Person
from grader.utils.errors import GraderError, suggest_close_match
from grader.utils.text import format_name_list, normalize_id


class CourseMember(NamedTuple):
    """A person who gets a row of grades, individually or through a group."""

    name: str
    person: Person
    graded_record: LearnerRecord  # The submission that counts for them.
    group: str = ""
    individual_record: LearnerRecord | None = None  # What they submitted under their own name.

    @property
    def aliases(self) -> tuple[str, ...]:
        """Their names in an assignment file. The name with the LMS's id is valid even if the name alone is unique."""
        name = normalize_name(self.name)
        if not self.person.id:
            return (name,)
        return name, normalize_name(qualify_name(self.person.name, self.person.id))

    @property
    def lookup_names(self) -> list[str]:
        """The names under which an extension or an override applies to them: their own, and then their group's."""
        return list(dict.fromkeys((*self.aliases, normalize_name(self.group))))


class GroupMembership:
    """The members of a course, with the groups of both the LMS and the assignment file applied."""

    def __init__(self, state: CourseState, assignment: Assignment | None) -> None:
        self.warnings: list[str] = []
        self.members_without_record: list[CourseMember] = []  # Known only from the assignment's `groups`.
        self.group_submissions: list[CourseMember] = []  # Submitted under a group's name, which gets feedback too.
        self.superseded_names: set[str] = set()  # The records in place of which another member's submission counts.
        self._members: dict[str, CourseMember] = {}
        for record in state.learners.values():
            for name, person in record.members:
                self._members[name] = CourseMember(name, person, record, group=record.name)
            if not record.members:
                self._members[record.name] = CourseMember(record.name, record.person, record, record.group, record)
        if assignment and assignment.groups:
            self._by_alias = {alias: member for member in self._members.values() for alias in member.aliases}
            grouped_names = {*group.members for group in assignment.groups.values()}
            self._ungrouped_by_id = {
                normalize_id(member.name): member
                for member in self._members.values()
                if grouped_names.isdisjoint(member.aliases)
            }
            for name, group in assignment.groups.items():
                self._add_group(name, group, assignment)
        self.members = sorted(self._members.values(), key=lambda member: get_name_sort_key(member.name))

    def _add_group(self, name: str, group: Group, assignment: Assignment) -> None:
        known_members = [self._by_alias[alias] for alias in group.members if alias in self._by_alias]
        submitters = list(known_members)
        group_submitter = self._ungrouped_by_id.pop(normalize_id(name), None)  # Canvas writes `Team 1` as `team1`.
        if group_submitter:
            del self._members[group_submitter.name]
            submitters.insert(0, group_submitter)
        if not submitters:
            advice = suggest_close_match(group.members[0], self._members)
            message = f"no learner has its name, or a member's.{advice}"
            self.warnings.append(assignment.format_entry_message("groups", name, message))
            return

        record = _select_group_submission(name, group, submitters, assignment)
        counted_job_ids = {solution.job_id for solution in record.solutions.values()}
        for submitter in submitters:
            if _get_job_ids(submitter.graded_record) - counted_job_ids:
                self.superseded_names.add(submitter.graded_record.name)
        record = _add_missing_answers(record, [submitter.graded_record for submitter in submitters])
        if group_submitter:
            self.group_submissions.append(group_submitter._replace(name=name, graded_record=record, group=name))
        for member in known_members:
            self._members[member.name] = member._replace(graded_record=record, group=name)
        for alias in group.members:
            if alias not in self._by_alias:
                self._members[alias] = CourseMember(alias, Person(alias), record, group=name)
                self.members_without_record.append(self._members[alias])


def _get_job_ids(record: LearnerRecord) -> set[bytes]:
    return {solution.job_id for solution in record.solutions.values() if solution.job_id}


def _get_answer_digests(record: LearnerRecord) -> frozenset[str]:
    return frozenset(answer.digest for answer in record.manual_answers.values() if answer.digest)


def _add_missing_answers(record: LearnerRecord, others: Sequence[LearnerRecord]) -> LearnerRecord:
    """Return `record`, with the answers of `others` to the manual items for which it has no definite one."""
    answers = dict(record.manual_answers)
    for other in others:
        for item, answer in other.manual_answers.items():
            current = answers.get(item)
            if not (current and current.row_name) or (current.is_guess and answer.row_name and not answer.is_guess):
                answers[item] = answer
    return record if answers == record.manual_answers else structs.replace(record, manual_answers=answers)


def _select_group_submission(
    name: str, group: Group, submitters: Sequence[CourseMember], assignment: Assignment
) -> LearnerRecord:
    """Return the submission that counts for the group `name`. Raise if that is ambiguous."""
    if group.handed_in_by:
        for submitter in submitters:
            if group.handed_in_by in submitter.aliases:
                return submitter.graded_record
        message = f"`{group.handed_in_by}` (`handed_in_by`) has no submission."
        raise GraderError(assignment.format_entry_message("groups", name, message))

    submitted = [submitter.graded_record for submitter in submitters]
    records = list(filter(_get_job_ids, submitted)) or list(filter(_get_answer_digests, submitted))
    if not records:
        return submitters[0].graded_record
    if len(records) == 1:
        return records[0]

    are_identical = len({(record.digest, _get_answer_digests(record)) for record in records}) == 1
    times = [time for record in records if (time := parse_timestamp(record.attempt.timestamp))]
    if len(times) == len(records):
        indexes_by_time = sorted(range(len(records)), key=lambda index: assignment.convert_to_utc(times[index]))
        # Of identical submissions the first counts, so that a second copy makes no one late.
        return records[indexes_by_time[0 if are_identical else -1]]
    if len({record.digest for record in records}) == 1:
        return records[0]

    solutions = [
        (problem, solution) for record in records for problem, solution in record.solutions.items() if solution.job_id
    ]
    solutions_by_problem = dict(solutions)
    if len(solutions_by_problem) == len(solutions):  # The members solved different problems.
        latest = max(records, key=lambda record: _get_lateness_sort_key(record, assignment))
        return structs.replace(latest, solutions=latest.solutions | solutions_by_problem)

    names = [record.name for record in records]
    message = (
        f"{format_name_list(names)} have different submissions, with no timestamps to order them. "
        f"Choose, as in {{members: [...], handed_in_by: {names[0]}}}."
    )
    raise GraderError(assignment.format_entry_message("groups", name, message))


def _get_lateness_sort_key(record: LearnerRecord, assignment: Assignment) -> tuple[float, bool]:
    """Sort a record without a timestamp first, so that it cannot cancel the late penalty of one that has one."""
    time = parse_timestamp(record.attempt.timestamp or record.earlier_timestamp)
    seconds = assignment.convert_to_utc(time).timestamp() if time else 0
    return seconds, record.attempt.is_late
