"""Parses and validates the assignment file.

The names, docstrings and descriptions of its structs are published in the JSON Schema.
"""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Annotated, Any, NamedTuple
lazy from zoneinfo import ZoneInfo, available_timezones

from msgspec import Meta, Struct, json

from grader.course.manual_items import ManualItem, Points, parse_manual_items
from grader.submissions.names import normalize_name
from grader.submissions.timestamps import parse_timestamp
from grader.utils.errors import GraderError, suggest_close_match
from grader.utils.text import escape_to_one_line, normalize_id
lazy from grader.problems.schema_validation import convert_document
lazy from grader.problems.yaml_document import KeyPath, YamlDocument

ASSIGNMENT_VERSION = 2  # Version 1 differs only in having no `manual`.

# A sign is not allowed, because an override of `+2` would appear to add points.
_UNSIGNED_NUMBER_PATTERN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_CURLY_QUOTE_PATTERN = re.compile("[“”„«‚]|‘.*’$")  # ‘Alohi is a name.
_TIMEZONES_WITHOUT_DST = ("EST", "MST")  # A user who writes these means New York or Denver time.


class _StrictAssignmentStruct(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Late(_StrictAssignmentStruct, kw_only=True):
    per_day: Annotated[float, Meta(ge=0, le=1, description="The share of the total lost for each day, or part of one.")]
    grace_minutes: Annotated[float, Meta(ge=0, le=1e6, description="Work that is no later than this is on time.")] = 0


class Group(_StrictAssignmentStruct, kw_only=True):
    members: Annotated[list[str], Meta(min_length=1)]
    handed_in_by: Annotated[str | None, Meta(description="Whose work counts, where several handed in.")] = None


class AssignmentFile(_StrictAssignmentStruct, kw_only=True):
    """What was set, what it is worth, and when it is due. Learners are named as in the `learner` column."""

    version: int = ASSIGNMENT_VERSION
    title: str | None = None
    problems: Annotated[dict[str, Points] | None, Meta(description="Points, by problem.")] = None
    manual: Annotated[dict[str, Points | ManualItem] | None, Meta(description="Items that a person grades.")] = None
    bonus: Annotated[dict[str, Points] | None, Meta(description="Problems that add points, and are not required.")] = (
        None
    )
    due: Annotated[str | None, Meta(description="Such as 2027-02-01 23:59.")] = None
    timezone: Annotated[str | None, Meta(description="For times that have none, such as Europe/Berlin.")] = None
    late: Late | None = None
    extensions: Annotated[dict[str, str] | None, Meta(description="Due dates, by learner or group.")] = None
    groups: Annotated[dict[str, list[str] | Group] | None, Meta(description="Members, by group.")] = None
    overrides: Annotated[
        dict[str, dict[str, str | Points]] | None,
        Meta(description="By learner or group: points by problem or item, and a `reason`."),
    ] = None


class GradeOverride(NamedTuple):
    points: dict[str, float]
    reason: str


def build_assignment_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **json.schema(AssignmentFile)}


class Assignment:
    def __init__(self, path: Path, data: bytes, resolve_problem_id: Callable[[str], str]) -> None:
        """Parse `data`, the content of `path`. `resolve_problem_id` returns the id for a name, or raises."""
        self.path = path
        self._resolve_problem_id = resolve_problem_id
        self._document = document = YamlDocument(path, data, as_text=True, replace_no_break_spaces=True)
        file = _validate_document(document)
        self._original_names: dict[tuple[str, str], str] = {}  # By section and normalized name.
        self.title = escape_to_one_line(file.title or "")
        self.points: dict[str, float] = {}  # By problem.
        required_problems = self._add_problems("problems", file.problems or {})
        self.bonus_problems = self._add_problems("bonus", file.bonus or {})
        self.manual_items = parse_manual_items(document, file.manual or {}, self.points)
        manual_points = {item_id: item.points for item_id, item in self.manual_items.items()}
        self.points_by_item = self.points | manual_points  # Both problems and manual items.
        self.max_points = sum(self.points_by_item[item] for item in (*required_problems, *manual_points))
        if not self.max_points:
            raise document.create_error(("problems",), "every problem is worth 0, so there is nothing to earn.")
        self._timezone = self._parse_timezone(file.timezone)
        self.due = self._parse_time(("due",), file.due) if file.due else None
        self.late_policy = file.late
        for key, value in (("late", file.late), ("extensions", file.extensions)):
            if value and not self.due:
                raise document.create_error((key,), "this needs a `due` date.")
        self.extensions = {
            self._register_name("extensions", name): self._parse_time(("extensions", name), text)
            for name, text in (file.extensions or {}).items()
        }
        self.groups = self._parse_groups(file.groups or {})
        self.overrides = {
            self._register_name("overrides", name): self._parse_override(name, entries)
            for name, entries in (file.overrides or {}).items()
        }

    def convert_to_utc(self, time: datetime) -> datetime:
        """Convert `time`, which is in the assignment's time zone if it has none of its own."""
        return (time if time.tzinfo else time.replace(tzinfo=self._timezone)).astimezone(UTC)

    def measure_delay(self, due: datetime, submitted: datetime) -> timedelta:
        """Return the lesser of the elapsed time and the wall-clock difference, so that a DST change adds no delay."""
        local_due, local_submitted = (time.astimezone(self._timezone).replace(tzinfo=None) for time in (due, submitted))
        return min(submitted - due, local_submitted - local_due)

    def format_time(self, time: datetime) -> str:
        return time.astimezone(self._timezone).strftime("%Y-%m-%d %H:%M:%S" if time.second else "%Y-%m-%d %H:%M")

    def format_entry_message(self, section: str, name: str, message: str) -> str:
        """Prefix `message` with the file and line of the entry `name` in `section`."""
        return str(self._document.create_error((section, self._original_names.get((section, name), name)), message))

    def serialize_points_only(self, problems: Collection[str]) -> bytes:
        """Return an assignment file with only the points of `problems`, and no date or learner."""
        required = {problem: points for problem, points in self.points.items() if problem in problems}
        bonus = {problem: required.pop(problem) for problem in self.bonus_problems if problem in problems}
        if not any(required.values()):
            raise GraderError(f"None of those problems is required and worth points in {self.path}.")
        return json.format(json.encode({"version": ASSIGNMENT_VERSION, "problems": required, "bonus": bonus}))

    def _register_name(self, section: str, spelling: str) -> str:
        """Return the normalized name, and remember `spelling` for messages. Raise if it is blank or a duplicate."""
        name = _normalize_learner_name(spelling)
        if not name:
            raise self._document.create_error((section, spelling), "this name is blank.")
        if self._original_names.setdefault((section, name), spelling) != spelling:
            raise self._document.create_error((section, spelling), "this name appears twice.")
        return name

    def _add_problems(self, section: str, entries: dict[str, float]) -> list[str]:
        """Add `entries` to `points`, and return their problem ids."""
        problems = []
        for name, points in entries.items():
            try:
                problem = self._resolve_problem_id(name)
            except GraderError as error:
                raise self._document.create_error((section, name), str(error)) from None
            if problem in self.points:
                raise self._document.create_error((section, name), f"`{problem}` is in the assignment already.")
            self.points[problem] = points
            problems.append(problem)
        return problems

    def _parse_timezone(self, name: str | None) -> tzinfo | None:
        example = " Use an IANA name, as in `America/Los_Angeles`."
        if not name:
            return None
        if name.upper() in _TIMEZONES_WITHOUT_DST:
            raise self._document.create_error(("timezone",), f"`{name}` has no daylight saving time.{example}")
        try:
            return ZoneInfo(name)
        except KeyError, ValueError, OSError:
            # An abbreviation gets no suggestion: the closest match to `PST` is `MST`, which differs by an hour.
            advice = suggest_close_match(name, available_timezones() if "/" in name else ()) or example
            raise self._document.create_error(("timezone",), f"there is no time zone `{name}`.{advice}") from None

    def _parse_time(self, key_path: KeyPath, text: str) -> datetime:
        if time := parse_timestamp(text):
            return self.convert_to_utc(time)
        raise self._document.create_error(
            key_path, f"`{text}` is not a date with a time of day. Write it as 2027-02-01 23:59."
        )

    def _parse_groups(self, entries: dict[str, list[str] | Group]) -> dict[str, Group]:
        groups: dict[str, Group] = {}
        group_by_member: dict[str, str] = {}
        for name, entry in entries.items():
            group = entry if isinstance(entry, Group) else Group(members=entry)
            members = list(map(_normalize_learner_name, group.members))
            if not (members and all(members)):
                raise self._document.create_error(("groups", name), "a group needs members, each with a name.")
            for member in members:
                if member in group_by_member:
                    raise self._document.create_error(
                        ("groups", name), f"`{member}` is in `{group_by_member[member]}` already."
                    )
                group_by_member[member] = name
            submitter = _normalize_learner_name(group.handed_in_by) if group.handed_in_by else None
            groups[self._register_name("groups", name)] = Group(members=members, handed_in_by=submitter)
        return groups

    def _parse_override(self, name: str, entries: dict[str, str | float]) -> GradeOverride:
        problems = {normalize_id(problem): problem for problem in self.points_by_item}
        points = {}
        for key, number in entries.items():
            if key == "reason":
                continue
            key_path = ("overrides", name, key)
            if normalize_id(key) not in problems:
                advice = suggest_close_match(key, [*self.points_by_item, "reason"])
                raise self._document.create_error(key_path, f"this is not a problem of the assignment.{advice}")
            problem = key if key in self.points_by_item else problems[normalize_id(key)]
            if problem in points:
                raise self._document.create_error(key_path, f"`{problem}` has an override already.")
            points[problem] = float(number)
        if not points:
            raise self._document.create_error(("overrides", name), "give the points for at least one problem.")
        reason = " ".join(str(entries.get("reason", "")).split())
        return GradeOverride(points, escape_to_one_line(reason))


def _validate_document(document: YamlDocument) -> AssignmentFile:
    content = document.content
    if not isinstance(content, dict):
        raise document.create_error((), "an assignment file must be a mapping, with keys such as `problems` and `due`.")
    version = content.get("version", str(ASSIGNMENT_VERSION))
    if version not in ("1", str(ASSIGNMENT_VERSION)):
        raise document.create_error(("version",), f"this grader reads only versions 1 and {ASSIGNMENT_VERSION}.")
    if version == "1" and "manual" in content:
        raise document.create_error(("manual",), f"this needs `version: {ASSIGNMENT_VERSION}`, or no `version`.")
    if isinstance(content.get("manual"), list):
        raise document.create_error(("manual",), "give each item its points, as in {essay: 10, plot: 5}.")
    if isinstance(content.get("problems"), list):
        raise document.create_error(("problems",), "give each problem its points, as in {gae: 30, td_residuals: 10}.")
    _reject_yaml_typos(document, (), content)
    _convert_numeric_values(document)
    file = convert_document(document, AssignmentFile)
    if not (file.problems or file.manual):
        if "problems" in content:
            raise document.create_error(("problems",), "expected at least one entry.")
        raise document.create_error((), "missing the key `problems`.")
    return file


def _normalize_learner_name(spelling: str) -> str:
    return escape_to_one_line(normalize_name(spelling))


def _reject_yaml_typos(document: YamlDocument, key_path: KeyPath, content: object) -> None:
    """Raise for a typo under `key_path` that is valid YAML, but has a different meaning than was intended."""
    if isinstance(content, str) and _CURLY_QUOTE_PATTERN.match(content) and not _is_prose(key_path):
        raise document.create_error(key_path, 'curly quotes do not quote. Type straight ones, as in "Lovelace, Ada".')
    if isinstance(content, list):
        for item in content:
            _reject_yaml_typos(document, key_path, item)
    elif isinstance(content, dict):
        previous_key = None
        for key, value in content.items():
            _reject_yaml_typos(document, (*key_path, key), [key, value])
            if value is None and (message := _explain_missing_value(str(key), previous_key)):
                raise document.create_error((*key_path, key), message)
            previous_key = key


def _is_prose(key_path: KeyPath) -> bool:
    """Return whether the text at `key_path` is only displayed, and so may begin with a quotation."""
    return key_path[-1] in ("title", "reason", "prompt") or (key_path[0] == "manual" and key_path[2:3] == ("rubric",))


def _explain_missing_value(key: str, previous_key: object) -> str:
    """Return the likely typo that left `key` without a value, or "" if there is none."""
    if ":" in key:
        return "put a space after the colon."
    if previous_key == "reason":
        return "a comma ends an entry. Quote a reason that has one in it."
    return "a comma ends an entry. Write decimals with a point, as in 7.5." if key.isdecimal() else ""


def _convert_numeric_values(document: YamlDocument) -> None:
    """Replace the text of each number in `document` with its value."""
    for key_path, entries in _iter_numeric_mappings(document.content):
        for key, text in entries.items():
            is_reason = key_path[0] == "overrides" and key == "reason"
            is_item_setting = key_path[0] == "manual" and len(key_path) == 2 and key != "points"
            if is_reason or is_item_setting or not isinstance(text, str):
                continue
            digits = re.sub("^[-+]", "", text.strip()) if key_path[2:] == ("rubric",) else text.strip()
            if not _UNSIGNED_NUMBER_PATTERN.fullmatch(digits):
                example = "0.1 for 10%" if key == "per_day" else "25 or 7.5"
                raise document.create_error((*key_path, key), f"`{text}` is not a plain number, such as {example}.")
            entries[key] = float(text)


def _iter_numeric_mappings(content: dict[str, Any]) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Yield the key path and the content of each mapping that has numbers among its values."""
    for section in ("problems", "bonus", "late", "manual"):
        if isinstance(content.get(section), dict):
            yield (section,), content[section]
    for section in ("overrides", "manual"):
        if not isinstance(content.get(section), dict):
            continue
        for name, entries in content[section].items():
            if isinstance(entries, dict):
                yield (section, name), entries
                if section == "manual" and isinstance(entries.get("rubric"), dict):
                    yield (section, name, "rubric"), entries["rubric"]
