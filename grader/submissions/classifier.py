"""Classifies names and files before grading: which part of a name is a learner's, and what a file solves."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from grader.models.answer_key import AnswerKey
from grader.models.source import PACKAGE_INITIALIZER, Source
from grader.submissions.files import FileEntry
from grader.submissions.matching import ProblemMatcher, count_required_definitions, uses_without_defining
from grader.submissions.names import get_common_prefix, get_file_stem, normalize_unicode
from grader.submissions.reading import may_contain_code
from grader.submissions.uploads import PathParts, Upload, read_uploads
from grader.utils.text import normalize_id
lazy from grader.submissions.packages import find_package_depth

HANDOUT_DIRECTORY_NAME = re.compile(
    r"(?i)(starter|template|skeleton|handout|solution|reference)s?([-_ ]?(code|files))?"
)
SECTION_DIRECTORY_NAME = re.compile(
    r"(?i)(?:(?:late|sec|section|class|students|(?:re)?submissions|handins|extensions|emailed)[-_ ]?){1,3}"
    r"(?:[0-9]{1,3}|(?<=[-_ ])(?:[a-z]|work))?"
)
# One learner may name their solutions `naive`, `fast` and `colab`. More names than this mean several learners.
MAX_NAMES_PER_LEARNER = 3

_COURSEWORK_WORD = re.compile(
    r"(?:answer|assignment|attempt|backup|build|code|copy|data|doc|draft|ex|example|exercise|fig|figure|file|handin"
    r"|handout|helper|homework|hw|image|instruction|lab|lib|model|notebook|note|output|part|plot|problem|project|ps"
    r"|pset|question|readme|reference|report|requirement|result|rubric|script|skeleton|solution|source|starter"
    r"|submission|task|template|test|todo|tool|util|version|week|work|writeup)s?"
    r"|and|bak|changelog|common|conftest|final|first|fixed|index|init|late|latest|licen[cs]e|main|master|my|new|of"
    r"|old|other|run|scratch|second|setup|src|syllabus|temp|tmp|untitled"
)
_NUMBERED_COURSEWORK = re.compile(r"[pqv] [0-9]+")  # With no number, the letter is an initial.
_WORD = re.compile(r"\d+|[^\d\s_.,()\[\]+-]+")
_COPY_NUMBER = re.compile(r" ?\(\d{1,2}\)$")
_MAX_NAME_WORDS = 32


class ProblemMatch(NamedTuple):
    """A file that is a solution to `problem`, regardless of its author."""

    path_parts: PathParts
    problem: str
    is_implemented: bool  # False for a stub or the unchanged starter.


class FileClassifier:
    def __init__(
        self,
        matcher: ProblemMatcher,
        problem_ids: Collection[str],
        get_answer_key: Callable[[str], AnswerKey],
        assigned_problems: Collection[str],
    ) -> None:
        """`problem_ids` are those of the whole bank. If `assigned_problems` is empty, a file may match any of them."""
        self.matcher = matcher
        self._get_answer_key = cache(get_answer_key)
        self._assigned_problems = assigned_problems
        self._normalized_ids = {normalize_id(problem) for problem in problem_ids}
        self._id_words = {
            word for problem in problem_ids for word in _WORD.findall(problem.casefold()) if len(word) > 1
        }
        self.extract_learner_name = lru_cache(maxsize=1024)(self._extract_learner_name)

    def _extract_learner_name(self, name: str) -> str:
        """Return `name` without problem ids and coursework words: `ada` for `Ada_hw2_gae (1)`, and "" for `src`."""
        words = _WORD.findall(_COPY_NUMBER.sub("", normalize_unicode(name).casefold()))[:_MAX_NAME_WORDS]
        name_words = []
        index = 0
        follows_coursework_word = False
        while index < len(words):
            word = words[index]
            if word_count := self._count_coursework_words(words, index):
                # The 2 of `hw2` numbers the homework, but that of `submission2` may identify a learner.
                follows_coursework_word = word != "submission"
                index += word_count
                continue
            is_coursework_number = follows_coursework_word and word.isdecimal() and len(word) < 3
            if not is_coursework_number:
                name_words.append(word)
                follows_coursework_word = False
            index += 1
        distinctive_words = [word for word in name_words if word.isdecimal() or word not in self._id_words]
        return " ".join(distinctive_words or name_words)

    def _count_coursework_words(self, words: Sequence[str], start: int) -> int:
        """Return how many of `words`, from index `start`, form a problem id or a coursework word. It may be 0."""
        for end in range(len(words), start, -1):
            if "".join(words[start:end]) in self._normalized_ids:
                return end - start
        word_pair = " ".join(words[start : start + 2])
        return 1 if _COURSEWORK_WORD.fullmatch(words[start]) or _NUMBERED_COURSEWORK.fullmatch(word_pair) else 0

    def extract_learner_names(self, path_parts: PathParts) -> list[str]:
        """Return the learner name in each of the `path_parts` of a file, with "" for a part that has none."""
        return [
            self.extract_learner_name(
                get_file_stem(part) if depth == len(path_parts) or may_contain_code(part) else part
            )
            for depth, part in enumerate(path_parts, 1)
        ]

    def belong_to_different_learners(self, first: PathParts, second: PathParts) -> bool:
        """Return whether each path has a learner name that the other lacks, as `ada/gae.py` and `bob/gae.py` do."""
        prefix_length = len(get_common_prefix([first, second]))
        first_names = set(self.extract_learner_names(first[prefix_length:])) - {""}
        second_names = set(self.extract_learner_names(second[prefix_length:])) - {""}
        return bool(first_names - second_names and second_names - first_names)

    def name_describes_problem(self, name: str, problem: str) -> bool:
        """Return whether a word of `name` resembles a word of the id, title or required names of `problem`."""
        metadata = self._get_answer_key(problem)["card"]
        problem_words = _WORD.findall(" ".join([problem, metadata["title"], *metadata["defines"]]).casefold())
        return any(
            name_word == problem_word or (len(problem_word) > 2 and name_word.startswith(problem_word[:5]))
            for name_word in name.split()
            for problem_word in problem_words
        )

    def match_uploads(self, uploads: Sequence[Upload]) -> Iterator[ProblemMatch]:
        """Read `uploads`, and yield a match for each file and problem. A file that only calls a solution has none."""
        for upload, content in read_uploads(uploads):
            if not isinstance(content, Source):
                continue
            if self._assigned_problems:
                problems = self.matcher.match_assigned_problems(upload.name, content.text, self._assigned_problems)
            else:
                problems = self.matcher.match_file(upload.name, content.text)
            for problem in problems:
                answer_key = self._get_answer_key(problem)
                counts = count_required_definitions(content.text, answer_key)
                if (
                    counts.defined
                    or self.matcher.match_file_name(upload.name)
                    or not uses_without_defining(content.text, answer_key)
                ):
                    yield ProblemMatch(
                        _get_solution_path(upload.path_parts, answer_key),
                        problem,
                        is_implemented=counts.implemented > 0,
                    )

    def find_solved_problems(self, file: FileEntry) -> set[str]:
        """Return the problems to which `file`, which may be an archive, has a solution."""
        return {match.problem for match in self.match_uploads([Upload(file, file.parts)])}


def _get_solution_path(path_parts: PathParts, answer_key: AnswerKey) -> PathParts:
    """Return one path for all the modules of a package, so that they are not taken for several learners' solutions."""
    depth = find_package_depth(path_parts, answer_key) if "is_package" in answer_key["card"] else None
    return path_parts if depth is None else (*path_parts[:depth], PACKAGE_INITIALIZER)
