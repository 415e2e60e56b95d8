"""Parses the file and directory names in each LMS's export into learners, attempts and timestamps."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from grader.submissions.files import FileEntry
from grader.submissions.gradescope_export import read_submission_metadata
from grader.submissions.names import get_common_prefix, normalize_unicode
from grader.submissions.reading import GRADESCOPE_METADATA
from grader.submissions.timestamps import parse_timestamp
from grader.submissions.uploads import Attempt, PathParts, Person
from grader.utils.text import normalize_id

AUTOLAB = "Autolab"
BLACKBOARD = "Blackboard"
CANVAS = "Canvas"
D2L = "D2L Brightspace"
GRADESCOPE = "Gradescope"
ILIAS = "ILIAS"
MOODLE = "Moodle"

ILIAS_LATE_PREFIX = re.compile(r"(?i)(?:late[ _]submission|verspaetete[ _]abgabe)[ _]-[ _]")  # Of a file name.

_MAX_NAME_LENGTH = 399
_MOODLE_NAME = re.compile(r"(?P<name>.*?)(?:_(?P<id>[0-9]+))?_assignsubmission_(?:file|onlinetext)_?(?P<file>.*)")
_BLACKBOARD_NAME = re.compile(
    r"(?P<title_and_user>.+?_.+?)_attempt_(?P<timestamp>[0-9]{4}[-0-9]{4,})(?:_(?P<file>.+)|\.txt)"
)
_D2L_NAME = re.compile(
    r"(?P<first_id>[0-9]+)-(?P<second_id>[0-9]+) - (?P<name>.+?) - "
    r"(?P<timestamp>(?:[^-]|-(?! ))*?20[0-9]{2}(?:[^-]|-(?! ))*?[0-9]{2}[^-]*?)(?: - (?P<file>.+))?"
)
_AUTOLAB_NAME = re.compile(r"(?P<email>[^@\s]+@[^@_\s]+\.[^@_\s]+)_(?P<version>[0-9]{1,9})_(?P<file>.+)")
_ILIAS_NAME = re.compile(r"[^_]+_.+_(?P<login>[^_]+)_[0-9]+")
_ILIAS_TEAM = re.compile(r"(?:Team|Équipe|Equipo)[ _][0-9]+")
_CANVAS_ANONYMOUS_NAME = re.compile(
    r"(?i:late_)?anon_(?P<id>[A-Za-z0-9]+)_(?:(?P<attachment>[0-9]{1,30})_(?P<file>.+)|(?P<page>(?:text|link)\.html))"
)
_CANVAS_IDS = re.compile(
    r"_(?=(?P<id>[0-9]+)_(?:(?P<attachment>[0-9]{1,30})_(?P<file>.+)|(?P<page>(?:text|link)\.html$)))"
)
_CANVAS_LEARNER = re.compile(r"(?:\w|[^\0-\x7f])+")  # `\w` excludes combining accents and vowel signs.


class ParsedFilename(NamedTuple):
    """The fields in the name of a file or directory of an LMS export."""

    people: tuple[Person, ...]  # Several for a group submission.
    attempt: Attempt = Attempt()
    file_name: str = ""  # The name under which the learner uploaded the file.
    attachment_id: int = 0
    group: str = ""

    @property
    def person(self) -> Person:
        """The submitter, or the first member of the group."""
        return self.people[0]


class DirectoryListing(NamedTuple):
    """The direct children of one directory."""

    path: PathParts
    files: Mapping[str, FileEntry]
    directories: Collection[str]
    has_spreadsheet: bool  # In this directory or in an ancestor.

    @property
    def names(self) -> list[str]:
        return [*self.files, *self.directories]


class LmsLayout(NamedTuple):
    name: str
    parse_names: Callable[[DirectoryListing], dict[str, ParsedFilename]]  # Returns the matching children, by name.
    is_ambiguous: bool = False  # Whether an ordinary file name can match by coincidence.


def may_be_lms_name(name: str) -> bool:
    """A fast pre-check of `name`, which every name in an LMS export passes."""
    return len(name) <= _MAX_NAME_LENGTH and (name.count("_") > 1 or " - " in name or name == GRADESCOPE_METADATA)


def _match_names(pattern: re.Pattern[str], names: Iterable[str]) -> Iterator[re.Match[str]]:
    """Yield the match for each of `names` that matches `pattern` in full."""
    return filter(None, map(pattern.fullmatch, filter(may_be_lms_name, names)))


def _create_timestamped_attempt(timestamp: str, feedback_path: str = "") -> Attempt:
    """Return an attempt that sorts by `timestamp`. Its `sort_key` is empty if `timestamp` cannot be parsed."""
    time = parse_timestamp(timestamp)
    return Attempt(time.isoformat() if time else "", timestamp=timestamp, feedback_path=feedback_path)


def _parse_moodle_names(directory: DirectoryListing) -> dict[str, ParsedFilename]:
    """Parse names such as `Ada Lovelace_11_assignsubmission_file`."""
    parsed_names = {}
    for match in _match_names(_MOODLE_NAME, directory.names):
        name = normalize_unicode(match["name"])
        moodle_id = match["id"]  # The default group has none.
        if not name and not moodle_id:
            continue
        person = Person(name or f"Participant {moodle_id}", MOODLE, moodle_id or name)
        # Every version of Moodle accepts the directory name with a trailing underscore.
        feedback_path = f"{match['name']}_{moodle_id}_assignsubmission_file_/feedback.txt" if moodle_id else ""
        parsed_names[match[0]] = ParsedFilename((person,), Attempt(feedback_path=feedback_path), match["file"])
    return parsed_names


def _parse_blackboard_names(directory: DirectoryListing) -> dict[str, ParsedFilename]:
    """Parse names such as `HW 1_ada_attempt_2027-02-01-09-00-00_gae.py`."""
    matches = list(_match_names(_BLACKBOARD_NAME, directory.names))
    # Both the title and a user name may contain underscores, but only the title is common to all names.
    title_words = get_common_prefix([tuple(match["title_and_user"].split("_")[:-1]) for match in matches])
    parsed_names = {}
    for match in matches:
        user = normalize_unicode(match["title_and_user"].split("_", len(title_words))[-1])
        person = Person(user, BLACKBOARD, user, logins=(normalize_unicode(match["title_and_user"]),))
        attempt = Attempt(match["timestamp"], timestamp=match["timestamp"])
        parsed_names[match[0]] = ParsedFilename((person,), attempt, match["file"] or "")
    return parsed_names


def _parse_d2l_names(directory: DirectoryListing) -> dict[str, ParsedFilename]:
    """Parse names such as `101-55 - Ada Lovelace - Oct 9, 2025 1022 PM`."""
    matches = list(_match_names(_D2L_NAME, directory.names))
    # One id is the learner's, and the other is constant for the class, so the pair identifies a learner. If both
    # vary, the first id alone is used, unless several learners share it.
    first_ids = {match["first_id"] for match in matches}
    second_ids = {match["second_id"] for match in matches}
    is_first_id_unique = len({match.group("first_id", "name") for match in matches}) == len(first_ids)
    use_first_id = len(first_ids) > 1 and len(second_ids) > 1 and is_first_id_unique
    parsed_names = {}
    for match in matches:
        learner_id = match["first_id"] if use_first_id else f"{match['first_id']}-{match['second_id']}"
        person = Person(normalize_unicode(match["name"]), D2L, learner_id)
        feedback_path = match[0][: match.end("timestamp")] + (" - feedback.txt" if match["file"] else "/feedback.txt")
        attempt = _create_timestamped_attempt(match["timestamp"], feedback_path)
        parsed_names[match[0]] = ParsedFilename((person,), attempt, match["file"] or "")
    return parsed_names


def _parse_gradescope_names(directory: DirectoryListing) -> dict[str, ParsedFilename]:
    """Look up the submitters of directories such as `submission_111` in the export's metadata file."""
    if GRADESCOPE_METADATA not in directory.files:
        return {}
    if not any(name.startswith("submission_") for name in directory.names if name != GRADESCOPE_METADATA):
        return {}
    parsed_names = {}
    for name, metadata in read_submission_metadata(directory.files[GRADESCOPE_METADATA]).items():
        submitters = (_parse_gradescope_submitter(submitter, name) for submitter in metadata.submitters)
        people = tuple(filter(None, submitters))
        if not people:
            continue
        time = parse_timestamp(metadata.created_at)
        timestamp = f"{metadata.created_at} Z" if time and not time.tzinfo else metadata.created_at
        group = name if len(people) > 1 else ""
        parsed_names[name] = ParsedFilename(people, _create_timestamped_attempt(timestamp), group=group)
    return parsed_names


def _parse_gradescope_submitter(submitter: Mapping[str, str], directory_name: str) -> Person | None:
    """Return the person for the metadata `submitter`, or None if it has no name, email address or student id."""
    logins = tuple(filter(None, (submitter.get(":email"), submitter.get(":sid"))))
    first_login = logins[0] if logins else ""
    name = normalize_unicode(submitter.get(":name") or first_login)
    if not name:
        return None
    return Person(name, GRADESCOPE, first_login or f"{directory_name} {name}", logins)


def _parse_autolab_names(directory: DirectoryListing) -> dict[str, ParsedFilename]:
    """Parse names such as `ada@example.edu_2_gae.py`."""
    parsed_names = {}
    for match in _match_names(_AUTOLAB_NAME, directory.files):
        person = Person(match["email"], AUTOLAB, match["email"].casefold())
        parsed_names[match[0]] = ParsedFilename((person,), Attempt(match["version"].zfill(9)), match["file"])
    return parsed_names


def _parse_ilias_names(directory: DirectoryListing) -> dict[str, ParsedFilename]:
    """Parse names such as `Lovelace_Ada_ada_101`, in a team's directory or in an export that has a spreadsheet."""
    is_team = bool(directory.path and _ILIAS_TEAM.fullmatch(directory.path[-1]))
    if not directory.has_spreadsheet and not is_team:
        return {}
    people = {}
    for match in _match_names(_ILIAS_NAME, directory.directories):
        name = normalize_unicode(match[0])
        people[match[0]] = Person(name, ILIAS, name, logins=(match["login"],))
    if is_team:
        return dict.fromkeys(people, ParsedFilename(tuple(people.values()), group=directory.path[-1]))
    return {name: ParsedFilename((person,)) for name, person in people.items()}


def _parse_canvas_names(directory: DirectoryListing) -> dict[str, ParsedFilename]:
    """Parse names such as `lovelaceada_LATE_101_9001_gae.py`, unless they contradict each other."""
    parsed_names = {}
    names_by_id: dict[str, list[str]] = defaultdict(list)
    # Directories count too, since a learner's archive may have been extracted to a directory of the same name.
    for name in filter(may_be_lms_name, directory.names):
        if name not in parsed_names and (parsed := _parse_canvas_name(name)):
            parsed_names[name] = parsed
            names_by_id[parsed.person.id].append(name)

    conflict_count = 0
    for names in names_by_id.values():
        learner_files = [parsed_names[name] for name in names]
        conflict_count += _count_canvas_conflicts(learner_files)
        # An export has one attempt of each learner, so all on-time files share an attempt, as do all late files.
        latest_attempts = {attempt.is_late: attempt for attempt in sorted(parsed.attempt for parsed in learner_files)}
        for name, parsed in zip(names, learner_files, strict=True):
            parsed_names[name] = parsed._replace(attempt=latest_attempts[parsed.attempt.is_late])

    # `hw_1_20261234_gae.py` also fits the pattern, but then the whole class has one id, and file names repeat.
    has_repeated_file_names = len({parsed.file_name for parsed in parsed_names.values()}) < len(parsed_names)
    if (len(names_by_id) == 1 and has_repeated_file_names) or 2 * conflict_count > len(parsed_names):
        return {}
    return parsed_names


def _count_canvas_conflicts(parsed_names: Collection[ParsedFilename]) -> int:
    """Return how many of `parsed_names`, which share a learner id, Canvas cannot have produced.

    In Canvas, a learner id has one name, and an attachment id has one file and its copies. That does not hold for
    `hw_1_2_ada.py` and `hw_1_2_bob.py`.
    """
    if len({parsed.person.name for parsed in parsed_names}) > 1:
        return len(parsed_names)
    stems_by_attachment: dict[int, set[str]] = defaultdict(set)
    for parsed in parsed_names:
        stems_by_attachment[parsed.attachment_id].add(re.split(r"\W", parsed.file_name)[0])
    return sum(
        parsed.attachment_id > 0 and len(stems_by_attachment[parsed.attachment_id]) > 1 for parsed in parsed_names
    )


def _parse_canvas_name(name: str) -> ParsedFilename | None:
    if match := _CANVAS_ANONYMOUS_NAME.fullmatch(name):
        learner_name = feedback_prefix = f"anon_{match['id']}"
        is_late = name.casefold().startswith("late_")
    else:
        match = max(_CANVAS_IDS.finditer(name), key=_score_canvas_ids, default=None)
        if not match:
            return None
        prefix = name[: match.start()]
        is_late = prefix.casefold().endswith("_late")
        learner_name = re.sub(r"(?i)_late$", "", normalize_unicode(prefix))
        if not _CANVAS_LEARNER.fullmatch(learner_name) or learner_name != learner_name.lower():
            return None
        # When feedback is uploaded, Canvas takes the first number between underscores as the learner id.
        feedback_prefix = f"{normalize_id(learner_name)}_{match['id']}"
    attachment_id = int(match["attachment"] or 0)
    feedback_path = f"{feedback_prefix}_{attachment_id}_feedback.txt" if attachment_id else ""
    attempt = Attempt(f"{attachment_id:030}", is_late=is_late, feedback_path=feedback_path)
    person = Person(learner_name, CANVAS, match["id"])
    return ParsedFilename((person,), attempt, sys.intern(match["file"] or match["page"]), attachment_id)


def _score_canvas_ids(match: re.Match[str]) -> int:
    """Return the digit count of the shorter id in `match`, up to 3.

    The first match with the top score has the real ids: a learner's name may end in a short number, as `team_1` does,
    and a file's name may contain any numbers.
    """
    return min(len(match["id"]), len(match["attachment"] or match["id"]), 3)


LMS_LAYOUTS = (
    LmsLayout(GRADESCOPE, _parse_gradescope_names),
    LmsLayout(MOODLE, _parse_moodle_names),
    LmsLayout(BLACKBOARD, _parse_blackboard_names),
    LmsLayout(D2L, _parse_d2l_names),
    LmsLayout(AUTOLAB, _parse_autolab_names),
    LmsLayout(ILIAS, _parse_ilias_names, is_ambiguous=True),
    LmsLayout(CANVAS, _parse_canvas_names, is_ambiguous=True),
)


def parse_person_from_filename(name: str) -> Person | None:
    """Return the person that any LMS's layout finds in `name`, with no sibling files to confirm that layout."""
    directory = DirectoryListing((), {name: FileEntry(name, (name,))}, (), has_spreadsheet=False)
    for layout in LMS_LAYOUTS:
        if parsed_names := layout.parse_names(directory):
            return parsed_names[name].person
    return None
