"""Detects roster entries that may be course sections: directories or archives with the solutions of several learners.

A section that is graded as one learner would drop all its other learners. But one learner may also submit several
solutions, such as `naive.py` and `fast.py`, so each candidate records how certain the evidence is.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from grader.submissions.classifier import MAX_NAMES_PER_LEARNER, SECTION_DIRECTORY_NAME, FileClassifier, ProblemMatch
from grader.submissions.names import get_common_prefix
from grader.submissions.reading import is_archive
from grader.submissions.roster import RosterEntry
from grader.submissions.uploads import PathParts, Upload


class SectionCandidate(NamedTuple):
    """A roster entry that may contain several learners."""

    entry: RosterEntry
    inner_parts: PathParts  # The directory, relative to the entry, whose children may be learners.
    child_names: list[str]  # The children of that directory that contain solutions.
    is_certain: bool = True  # Whether it counts as a section whatever the other entries look like.
    # The learner names extracted from the children, if they are the only evidence. They must be unique to this entry.
    other_names: frozenset[str] = frozenset()

    @property
    def directory_parts(self) -> PathParts:
        """The path of the directory whose children may be learners, relative to the submission source."""
        if self.entry.is_file:
            return (*self.entry.parent_parts, *self.inner_parts)
        return (*self.entry.parent_parts, self.entry.base_name, *self.inner_parts)


def find_section_candidates(
    entries: Sequence[RosterEntry], classifier: FileClassifier, *, is_only_learner: bool
) -> list[SectionCandidate]:
    """Return a candidate for each of `entries` that may be a section.

    `is_only_learner` says that the roster has one learner, in which case weaker evidence is enough.
    """
    candidates = []
    for entry in entries:
        if candidate := _SectionDetector(entry, classifier, is_only_learner).detect_multi_learner_directory():
            candidates.append(candidate)

    # A name that occurs in several entries, such as `vectorized`, comes from the assignment and is not a learner's.
    name_counts = Counter(name for candidate in candidates for name in candidate.other_names)

    def has_unique_names(candidate: SectionCandidate) -> bool:
        return sum(name_counts[name] == 1 for name in candidate.other_names) > 1

    return [candidate for candidate in candidates if not candidate.other_names or has_unique_names(candidate)]


def filter_likely_sections(
    candidates: Sequence[SectionCandidate], entries: Sequence[RosterEntry], classifier: FileClassifier
) -> list[SectionCandidate]:
    """Return the `candidates` that must stop the run: all, or only the certain ones if `entries` are learners."""
    if candidates and _are_entries_mostly_learners(candidates, entries, classifier):
        return [candidate for candidate in candidates if candidate.is_certain]
    return list(candidates)


def _are_entries_mostly_learners(
    candidates: Sequence[SectionCandidate], entries: Sequence[RosterEntry], classifier: FileClassifier
) -> bool:
    """Return whether `entries` look like one directory a learner, so that unusual file names in a few mean little."""
    if len(entries) == 1 and candidates[0].other_names:
        return True
    candidate_names = {candidate.entry.base_name for candidate in candidates}
    other_containers = [
        entry
        for entry in entries
        if entry.base_name not in candidate_names and (not entry.is_file or is_archive(entry.base_name))
    ]
    if len(other_containers) > len(candidates):
        return True
    return sum(_has_only_own_code(entry, classifier) for entry in other_containers) >= len(candidates)


def _has_only_own_code(entry: RosterEntry, classifier: FileClassifier) -> bool:
    """Return whether `entry` has code files, and no path of one contains another learner's name."""
    uploads = entry.learner.code_uploads
    allowed_names = {"", classifier.extract_learner_name(entry.name)}
    return bool(uploads) and all(
        allowed_names.issuperset(classifier.extract_learner_names(upload.path_parts)) for upload in uploads
    )


class _SectionDetector:
    """Searches one roster entry for evidence of several learners."""

    def __init__(self, entry: RosterEntry, classifier: FileClassifier, is_only_learner: bool) -> None:
        self._entry = entry
        self._classifier = classifier
        self._is_only_learner = is_only_learner

    def detect_multi_learner_directory(self) -> SectionCandidate | None:
        uploads = self._entry.learner.code_uploads
        has_section_name = bool(SECTION_DIRECTORY_NAME.fullmatch(self._entry.name))
        if not has_section_name and not self._may_have_multiple_authors(uploads):
            return None

        matches_by_problem: dict[str, list[ProblemMatch]] = defaultdict(list)
        for match in self._classifier.match_uploads(uploads):
            matches_by_problem[match.problem].append(match)

        candidates = [*self._detect_sections_for_problem(matches) for matches in matches_by_problem.values()]
        if candidates:
            strongest = max(candidates, key=lambda candidate: (candidate.is_certain, not candidate.other_names))
            if has_section_name:
                return strongest._replace(is_certain=True, other_names=frozenset())
            return strongest

        all_matches = [*matches for matches in matches_by_problem.values()]
        if has_section_name and (candidate := self._detect_named_section(all_matches)):
            return candidate
        return self._detect_section_across_problems(all_matches)

    def _may_have_multiple_authors(self, uploads: Sequence[Upload]) -> bool:
        """Pre-check `uploads` by their paths alone, so that the files of most learners need not be read."""
        if any(is_archive(upload.name) for upload in uploads):
            return True
        if len(uploads) < 2:
            return False
        if len({upload.path_parts[:-1] for upload in uploads}) > 1:
            return True
        names = {self._classifier.extract_learner_names(upload.path_parts)[-1] for upload in uploads}
        return len(names - {""}) > 1

    def _detect_sections_for_problem(self, matches: Sequence[ProblemMatch]) -> list[SectionCandidate]:
        """Return the candidates that `matches`, which are all of one problem, give without and with the stubs."""
        all_paths = [match.path_parts for match in matches]
        best_paths = [match.path_parts for match in matches if match.is_implemented] or all_paths
        candidates = (
            self._detect_section_from_paths(best_paths, are_best_solutions=True),
            self._detect_section_from_paths(all_paths, are_best_solutions=False),
        )
        return [candidate for candidate in candidates if candidate]

    def _detect_section_from_paths(
        self, paths: Sequence[PathParts], *, are_best_solutions: bool
    ) -> SectionCandidate | None:
        """Return a candidate if `paths`, which are solutions to one problem, seem to have several authors.

        `are_best_solutions` says that `paths` exclude any stub for which there is an implemented solution.
        """
        inner_parts = get_common_prefix([parts[:-1] for parts in paths])
        relative_paths = [parts[len(inner_parts) :] for parts in paths]
        name_by_child = {parts[0]: self._classifier.extract_learner_names(parts)[0] for parts in relative_paths}
        files = [parts[0] for parts in relative_paths if len(parts) == 1]
        subdirectories = {parts[0] for parts in relative_paths if len(parts) > 1 and not is_archive(parts[0])}
        candidate = SectionCandidate(self._entry, inner_parts, sorted(name_by_child))

        # Equally good solutions in sibling directories are a section, whatever those directories are called.
        if are_best_solutions and len(subdirectories) > 1 and not files:
            return candidate

        other_names = set(name_by_child.values()) - {"", self._classifier.extract_learner_name(self._entry.name)}
        if not self._is_only_learner:
            other_names = {name for name in other_names if len(name) > 1}
        if len(other_names) < 2:
            return None

        has_many_names = len(other_names) > MAX_NAMES_PER_LEARNER
        has_own_solution = any(name_by_child[file] not in other_names for file in files)
        if has_own_solution:
            return candidate._replace(is_certain=has_many_names, other_names=frozenset(other_names))
        return candidate._replace(is_certain=has_many_names or len(subdirectories) > 1 or not files)

    def _detect_named_section(self, matches: Sequence[ProblemMatch]) -> SectionCandidate | None:
        """For an entry named like `late`, return a candidate if all `matches` are under a learner's name."""
        if not matches:
            return None
        # If the entry is an archive, its own name is the first part of each path.
        inner_parts = matches[0].path_parts[:1] if self._entry.is_file else ()
        child_names = set()
        for match in matches:
            relative_parts = match.path_parts[len(inner_parts) :]
            if not relative_parts or not self._classifier.extract_learner_names(relative_parts)[0]:
                return None
            child_names.add(relative_parts[0])
        return SectionCandidate(self._entry, inner_parts, sorted(child_names))

    def _detect_section_across_problems(self, matches: Sequence[ProblemMatch]) -> SectionCandidate | None:
        """Detect a section in which no two learners solved the same problem.

        Each of `matches` must then be under a name that is not the entry's, and does not describe the problem.
        """
        inner_parts = get_common_prefix([match.path_parts[:-1] for match in matches])
        entry_name = self._classifier.extract_learner_name(self._entry.name)
        name_by_child = {}
        for match in matches:
            relative_parts = match.path_parts[len(inner_parts) :]
            name = self._classifier.extract_learner_names(relative_parts)[0]
            if len(name) < 2 or name == entry_name or self._classifier.name_describes_problem(name, match.problem):
                return None
            name_by_child[relative_parts[0]] = name

        other_names = frozenset(name_by_child.values())
        if len(other_names) < 2:
            return None
        are_all_in_directories = all(len(match.path_parts) > len(inner_parts) + 1 for match in matches)
        is_certain = are_all_in_directories and (self._is_only_learner or len(other_names) > MAX_NAMES_PER_LEARNER)
        return SectionCandidate(self._entry, inner_parts, sorted(name_by_child), is_certain, other_names)
