"""Finds the learners of a run, and rejects a layout that may merge several learners or split one.

The error lists the `--layout` options that resolve the ambiguity, and the learners that each would give.
"""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from grader.submissions.classifier import MAX_NAMES_PER_LEARNER, FileClassifier
from grader.submissions.lms import D2L
from grader.submissions.patterns import LEARNER_PLACEHOLDER, LayoutPattern
from grader.submissions.roster import Roster, RosterEntry, build_roster
from grader.submissions.sections import SectionCandidate, filter_likely_sections, find_section_candidates
from grader.submissions.sources import SubmissionSource
from grader.submissions.uploads import PathParts
from grader.utils.commands import quote_shell_argument
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line, format_count, format_name_list

_MAX_LISTED_SECTIONS = 3  # With more sections, one wildcard pattern is suggested instead of a pattern for each.


class _LayoutAmbiguity(NamedTuple):
    reason: str
    layout_choices: list[list[str]]  # Each choice is the `--layout` patterns of one command.
    alternative: str = ""  # Advice that is printed after the choices.


def find_learners(
    sources: Sequence[SubmissionSource],
    classifier: FileClassifier,
    layouts: Sequence[str] = (),
    get_known_learners: Callable[[], Collection[str]] = tuple,
) -> Roster:
    """Return the roster of `sources`. Raise `GraderError` if it is empty or ambiguous.

    `layouts` are the `--layout` patterns. `get_known_learners` returns the names of the learners of earlier runs.
    """
    roster = build_roster(sources, classifier, [LayoutPattern(layout) for layout in layouts])
    _require_used_patterns(roster, sources)
    if not roster.learners:
        raise GraderError(f"There are no submissions in {', '.join(source.source_path for source in sources)}.")
    _require_ordered_attempts(roster)

    # A name that comes from an LMS or from `--layout` is never questioned.
    inferred_entries = [entry for entry in roster.entries if not entry.is_from_layout]
    sections = find_section_candidates(inferred_entries, classifier, is_only_learner=len(roster.learners) == 1)
    ambiguity = (
        _detect_false_lms_match(roster)
        or _detect_merged_learners(sections, inferred_entries, roster, classifier)
        or _detect_split_learner(inferred_entries, roster, classifier)
        or _detect_unnamed_learner(inferred_entries, roster, classifier, get_known_learners)
    )
    if ambiguity:
        raise GraderError(_format_ambiguity_error(ambiguity, sources, classifier, layouts))

    warnings = _collect_section_warnings(roster, sections)
    if layouts:
        warnings |= _collect_pattern_warnings(roster, classifier)
    roster.warnings = {message: sorted(names) for message, names in warnings.items() if names}
    return roster


def _require_used_patterns(roster: Roster, sources: Sequence[SubmissionSource]) -> None:
    """Raise `GraderError` if a `--layout` pattern matched no path in `sources`."""
    if not roster.unused_patterns:
        return
    example = next((file for source in sources for file in source.files if not file.is_directory), None)
    example_clause = f", such as {escape_to_one_line('/'.join(example.parts))}" if example else ""
    raise GraderError(f"--layout `{roster.unused_patterns[0]}` matches none of the paths under PATH{example_clause}.")


def _require_ordered_attempts(roster: Roster) -> None:
    """Raise `GraderError` if a D2L learner has several attempts, and the timestamp of one cannot be parsed."""
    for learner in roster.learners:
        if learner.person.lms != D2L or len({upload.attempt.timestamp for upload in learner.uploads}) < 2:
            continue
        for upload in learner.uploads:
            if not upload.attempt.sort_key:
                path = escape_to_one_line(upload.file.display_path)
                raise GraderError(
                    f"{path}: its timestamp cannot be parsed, so the last attempt is unknown. "
                    "Download again with the language set to English, or remove the earlier attempts."
                )


def _detect_false_lms_match(roster: Roster) -> _LayoutAmbiguity | None:
    """Detect file names that fit an LMS's pattern by coincidence, such as `cs_285_20261001_ada.py`."""
    if not roster.ambiguous_lms:
        return None
    parent_parts = roster.entries[0].parent_parts if roster.entries else ()
    name_patterns = (f"*_{LEARNER_PLACEHOLDER}", LEARNER_PLACEHOLDER, f"{LEARNER_PLACEHOLDER}_*")
    return _LayoutAmbiguity(
        f"The file names fit the {roster.ambiguous_lms} format, but that would merge several learners into one.",
        [[_build_layout_pattern(parent_parts, name_pattern)] for name_pattern in name_patterns],
    )


def _detect_merged_learners(
    candidates: Sequence[SectionCandidate], entries: Sequence[RosterEntry], roster: Roster, classifier: FileClassifier
) -> _LayoutAmbiguity | None:
    """Detect sections among `entries`, each of which would be graded as one learner."""
    sections = filter_likely_sections(candidates, entries, classifier)
    if not sections:
        return None

    section_patterns = list(dict.fromkeys(_build_layout_pattern(section.directory_parts) for section in sections))
    are_all_sections = len(section_patterns) > 1 and len(sections) == len(entries)
    if are_all_sections or len(section_patterns) > _MAX_LISTED_SECTIONS:
        section_patterns = ["*/" * len(sections[0].directory_parts) + LEARNER_PLACEHOLDER]

    example = min(sections, key=lambda section: section.entry.base_name)
    is_only_learner = len(roster.learners) == 1
    reason = (
        f"`{escape_to_one_line(example.entry.base_name)}` would be "
        f"{'the only learner' if is_only_learner else 'one learner'}, "
        f"but may be a section: it has solutions in {format_name_list(example.child_names, 3)}."
    )
    alternative = ""
    if not example.entry.learner.is_source_complete:
        source_path = escape_to_one_line(example.entry.learner.source_path)
        alternative = f"To keep each PATH as one learner, grade {source_path} with the last --layout above."
    elif is_only_learner:
        alternative = "If all the files belong to one learner, use --learner NAME."
    current_pattern = _build_layout_pattern(example.entry.parent_parts)
    return _LayoutAmbiguity(reason, [section_patterns, [current_pattern]], alternative)


def _detect_split_learner(
    entries: Sequence[RosterEntry], roster: Roster, classifier: FileClassifier
) -> _LayoutAmbiguity | None:
    """Detect files among `entries` that would each be a learner, such as `ada_gae.py` and `ada_td_residuals.py`."""
    file_entries = [entry for entry in entries if entry.is_file and entry.learner.code_uploads]
    if not file_entries:
        return None

    # Group the entries by source path and extracted name. Only a group that starts with a file can be a split learner.
    groups: dict[tuple[str, str], list[RosterEntry]] = defaultdict(list)
    for entry in file_entries:
        groups[entry.learner.source_path, classifier.extract_learner_name(entry.name)].append(entry)
    for entry in roster.entries:
        if entry.is_from_layout or not entry.is_file:
            key = entry.learner.source_path, classifier.extract_learner_name(entry.name)
            if key in groups:
                groups[key].append(entry)

    entry_counts = Counter(entry.learner.source_path for entry in entries)
    for (source_path, learner_name), group in groups.items():
        if len({entry.name.casefold() for entry in group}) < 2:
            continue
        if learner_name:
            name_patterns = _infer_name_patterns([entry.name for entry in group], learner_name)
            alternative = "Or put each learner's files in their own directory."
        elif len(group) == entry_counts[source_path] and _solve_distinct_problems(group, classifier):
            name_patterns = []
            alternative = "If they belong to one learner, use --learner NAME."
        else:
            continue
        base_names = format_name_list(sorted(entry.base_name for entry in group), 3)
        parent_parts = group[0].parent_parts
        return _LayoutAmbiguity(
            f"{base_names} would be {len(group)} learners, but may belong to one.",
            [[_build_layout_pattern(parent_parts, pattern)] for pattern in (*name_patterns, LEARNER_PLACEHOLDER)],
            alternative,
        )
    return None


def _solve_distinct_problems(entries: Sequence[RosterEntry], classifier: FileClassifier) -> bool:
    """Return whether `entries` solve at least one problem, and no two of them solve the same one."""
    solver_counts: Counter[str] = Counter()
    for entry in entries:
        solver_counts.update({match.problem for match in classifier.match_uploads(entry.learner.uploads)})
    return max(solver_counts.values(), default=0) == 1


def _detect_unnamed_learner(
    entries: Sequence[RosterEntry],
    roster: Roster,
    classifier: FileClassifier,
    get_known_learners: Callable[[], Collection[str]],
) -> _LayoutAmbiguity | None:
    """Detect a later run that would add one learner named like `gae`, as when PATH is a learner's own directory."""
    if len(roster.learners) > 1 or not entries:
        return None
    known_learners = get_known_learners()
    entry = entries[0]
    if not known_learners or entry.name in known_learners or classifier.extract_learner_name(entry.name):
        return None
    return _LayoutAmbiguity(
        f"`{escape_to_one_line(entry.name)}` would be a new learner, but does not look like a person's name.",
        [[_build_layout_pattern(entry.parent_parts)]],
        "To name the learner, use --learner NAME.",
    )


def _build_layout_pattern(directory_parts: PathParts, name_pattern: str = LEARNER_PLACEHOLDER) -> str:
    """Return the `--layout` pattern that applies `name_pattern` to the children of `directory_parts`."""
    escaped_parts = [re.sub(r"[{}\\]", "?", glob.escape(part)) for part in directory_parts]
    return "/".join([*escaped_parts, name_pattern])


def _infer_name_patterns(file_stems: Sequence[str], learner_name: str) -> list[str]:
    """Return the pattern, such as `{learner}_*`, that extracts `learner_name` from `file_stems`, or an empty list."""
    name_regex = r"[\W_]*".join(map(re.escape, learner_name.split()))
    prefix = suffix = ""
    for stem in file_stems:
        match = re.search(rf"(?i)(?P<before>[\W_]?){name_regex}(?P<after>[\W_]?)", stem)
        if match and match["before"] and not prefix:
            prefix = f"*{glob.escape(match['before'])}"
        if match and match["after"] and not suffix:
            suffix = f"{glob.escape(match['after'])}*"
    return [f"{prefix}{LEARNER_PLACEHOLDER}{suffix}"] if prefix or suffix else []


def _format_ambiguity_error(
    ambiguity: _LayoutAmbiguity, sources: Sequence[SubmissionSource], classifier: FileClassifier, layouts: Sequence[str]
) -> str:
    """Return the error message, with the learners that each choice gives when it is added to `layouts`."""
    lines = [f"{ambiguity.reason} Nothing was graded. Choose a --layout:"]
    for choice in ambiguity.layout_choices:
        patterns = list(dict.fromkeys([*layouts, *choice]))
        roster = build_roster(sources, classifier, [LayoutPattern(pattern) for pattern in patterns])
        if roster.unused_patterns:
            continue
        names = sorted(learner.person.name for learner in roster.learners)
        options = " ".join(f"--layout {quote_shell_argument(escape_to_one_line(pattern))}" for pattern in patterns)
        lines.append(f"  {options}  gives {format_count(len(names), 'learner')}: {format_name_list(names, 6)}")
    if ambiguity.alternative:
        lines.append(ambiguity.alternative)
    return "\n".join(lines)


def _collect_section_warnings(roster: Roster, sections: Sequence[SectionCandidate]) -> dict[str, list[str]]:
    """Return, by message, the entries and PATHs that may be misread, but too improbably to stop the run."""
    section_labels = [f"{section.entry.base_name} ({format_name_list(section.child_names, 3)})" for section in sections]

    single_learner_path_count = sum(not entry.learner.is_source_complete for entry in roster.entries)
    learner_counts = Counter(entry.learner.source_path for entry in roster.entries if entry.learner.is_source_complete)
    small_class_paths = []
    if single_learner_path_count > len(learner_counts):
        small_class_paths = [path for path, count in learner_counts.items() if 1 < count <= MAX_NAMES_PER_LEARNER]

    return {
        "Treated as one learner each, although their solutions have several names (for a section, use --layout)": (
            section_labels
        ),
        "Treated as containing several learners, unlike most PATHs": small_class_paths,
    }


def _collect_pattern_warnings(roster: Roster, classifier: FileClassifier) -> dict[str, list[str]]:
    """Return, by message, the names of the entries that the `--layout` patterns do not fit."""
    entries = roster.entries
    unmatched_names = [entry.name for entry in entries if not entry.is_from_layout]
    excluded_names = [entry.name for entry in entries if _is_all_code_excluded(entry)]
    generic_names = [
        entry.name for entry in entries if entry.is_from_layout and not classifier.extract_learner_name(entry.name)
    ]
    if len(generic_names) == len(entries):  # The whole class is named like `project1`.
        generic_names = []
    return {
        "No --layout matches these, so they are named after their top directory or file stem": unmatched_names,
        "--layout excludes all the code of": excluded_names,
        "--layout gives these learner names, which do not look like people's names": generic_names,
    }


def _is_all_code_excluded(entry: RosterEntry) -> bool:
    uploads = entry.learner.code_uploads
    return bool(uploads) and all(upload.file.ignore_reason for upload in uploads)
