"""A problem bank: a directory that holds either problem files or a published copy."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from grader.models.answer_key import AnswerKey, ProblemMetadata
from grader.problems import published
from grader.problems.cache import get_or_compute, get_packages_fingerprint
from grader.problems.files import PROBLEM_SUFFIXES, ProblemFiles, get_reference_directory, read_bytes_with_limit
from grader.problems.support_files import SupportFileError, hash_support_files, read_support_files
from grader.utils.errors import GraderError, ProblemError, suggest_close_match
from grader.utils.text import normalize_id
lazy from grader.problems.compiler import compile_answer_key
lazy from grader.problems.loader import LoadedProblem, read_problem_metadata
lazy from grader.problems.suites.fingerprint import compute_suite_fingerprint
lazy from grader.sandbox.protocol import Sandbox

_DIFFICULTIES = ("easy", "medium", "hard")

# An answer key, its problem's `files` entries, the watched paths of its tests, and the fingerprint of all those files
# and of the permitted packages. It is a plain tuple because `marshal` rejects a NamedTuple.
type _CacheEntry = tuple[AnswerKey, list[str], list[str], str]


def get_bundled_directory() -> Path:
    """Returns the directory of the bank that ships with grader, in an installed wheel or in a source checkout."""
    package_directory = Path(__file__).parent.parent
    installed_directory = package_directory / "bundled" / "problems"
    return installed_directory if installed_directory.is_dir() else package_directory.parent / "problems"


class ProblemBank:
    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        """`directory` defaults to `GRADER_PROBLEMS`, then to the bundled bank; never to the working directory."""
        self.directory = Path(directory or os.environ.get("GRADER_PROBLEMS") or get_bundled_directory())
        if not self.directory.is_dir():
            raise GraderError(f"{self.directory} is not a directory of problems.")
        self._paths_by_id = _find_problem_files(self.directory)
        self.is_published = not self._paths_by_id and (self.directory / published.CATALOGUE_FILENAME).is_file()
        self.has_all_cases = not self.is_published or (self.directory / published.ALL_CASES_MARKER_FILENAME).is_file()
        self.problem_ids = list(self.metadata_by_id if self.is_published else self._paths_by_id)
        if not self.problem_ids:
            raise GraderError(f"{self.directory} holds no problem files (*.yaml) and is not a published copy.")

    @property
    def is_bundled(self) -> bool:
        return self.directory.resolve() == get_bundled_directory().resolve()

    def resolve_id(self, name: str) -> str:
        """Returns the problem id that matches `name`, ignoring case, separators and a `.py` or `.yaml` suffix."""
        if name in self.problem_ids:
            return name
        stem = name.removesuffix(".py").removesuffix(".yaml")
        for problem_id in self.problem_ids:
            if normalize_id(problem_id) == normalize_id(stem):
                return problem_id
        raise GraderError(f"There is no problem `{name}`.{self._suggest_problem_id(stem)}")

    @cached_property
    def metadata_by_id(self) -> dict[str, ProblemMetadata]:
        """The metadata of every problem, in the recommended order of solving."""
        if self.is_published:
            problems = published.read_catalogue(self.directory)
        else:
            digest = hashlib.sha256()
            for problem_id, path in self._paths_by_id.items():
                digest.update(os.fsencode(problem_id) + b"\0" + read_bytes_with_limit(path) + b"\0")
            cache_key = f"metadata {self.directory.resolve()}"
            problems = get_or_compute(cache_key, digest.hexdigest(), self._read_sorted_metadata)
        return {metadata["id"]: metadata for metadata in problems}

    @cached_property
    def reference_paths(self) -> list[str]:
        """The real path of each problem's separate reference file, whether or not it exists."""
        reference_directory = os.path.realpath(get_reference_directory(self.directory))
        paths = (os.path.join(reference_directory, f"{problem_id}.py") for problem_id in self._paths_by_id)
        return [os.path.realpath(path) if os.path.islink(path) else path for path in paths]

    def load_problem(self, problem_id: str) -> LoadedProblem:
        """Parses and validates the problem file. Raises GraderError for a published copy, which has none."""
        if self.is_published:
            raise GraderError(f"{self.directory} is a published copy. This needs the problem files themselves.")
        return LoadedProblem(ProblemFiles.read(self._paths_by_id[problem_id]))

    def get_answer_key(
        self, problem_id: str, get_sandbox: Callable[[], Sandbox], seed: int | None = None, *, sandbox_name: str
    ) -> AnswerKey:
        """Returns the published, cached or newly compiled answer key.

        `get_sandbox` is called only to compile one. Each `sandbox_name` has its own cache entries.
        """
        if self.is_published:
            answer_key = published.read_answer_key(self.directory, problem_id)
            if seed not in (None, answer_key["seed"]):
                raise GraderError(f"A published copy has fixed cases, so it cannot use the seed {seed}.")
        else:
            files = ProblemFiles.read(self._paths_by_id[problem_id])
            answer_key = _get_or_compile_answer_key(files, get_sandbox, seed or 0, sandbox_name)
        answer_key["packages"] = _get_key_packages_fingerprint(answer_key)
        return answer_key

    def _suggest_problem_id(self, stem: str) -> str:
        """Returns a sentence, with a leading space, that names an id that resembles `stem` or starts with it."""
        if suggestion := suggest_close_match(stem.lower(), self.problem_ids):
            return suggestion
        for problem_id in self.problem_ids:
            if normalize_id(problem_id).startswith(normalize_id(stem)):
                return f" Did you mean `{problem_id}`?"
        return " `grader list` shows them all."

    def _read_sorted_metadata(self) -> list[ProblemMetadata]:
        return _sort_by_prerequisites([read_problem_metadata(path) for path in self._paths_by_id.values()])


def _find_problem_files(directory: Path) -> dict[str, Path]:
    """Returns the path of each problem file in `directory`, by problem id."""
    paths_by_id: dict[str, Path] = {}
    for filename in sorted(os.listdir(directory)):
        problem_id, suffix = os.path.splitext(filename)
        if suffix.lower() in PROBLEM_SUFFIXES and not filename.startswith("."):
            if problem_id in paths_by_id:
                raise ProblemError(f"{directory} has two files for the problem `{problem_id}`.")
            paths_by_id[problem_id] = directory / filename
    return paths_by_id


def _get_or_compile_answer_key(
    files: ProblemFiles, get_sandbox: Callable[[], Sandbox], seed: int, sandbox_name: str
) -> AnswerKey:
    """The cache entry lists the support and test files, so that validating it need not parse the problem file."""

    def compile_entry() -> _CacheEntry:
        problem = LoadedProblem(files)
        return _build_cache_entry(problem, compile_answer_key(problem, get_sandbox(), seed))

    def is_entry_current(entry: _CacheEntry) -> bool:
        answer_key, support_entries, test_paths, fingerprint = entry
        try:
            return _compute_entry_fingerprint(files.path, answer_key, support_entries, test_paths) == fingerprint
        except SupportFileError, OSError:
            return False

    answer_key, *_ = get_or_compute(*_identify_cache_entry(files, seed, sandbox_name), compile_entry, is_entry_current)
    return answer_key


def cache_answer_key(problem: LoadedProblem, answer_key: AnswerKey, sandbox_name: str) -> None:
    """Stores `answer_key`, newly compiled from `problem`, for `ProblemBank.get_answer_key`."""
    cache_key, dependencies = _identify_cache_entry(problem.files, answer_key["seed"], sandbox_name)
    get_or_compute(cache_key, dependencies, lambda: _build_cache_entry(problem, answer_key), lambda _: False)


def _identify_cache_entry(files: ProblemFiles, seed: int, sandbox_name: str) -> tuple[str, str]:
    """Returns the `cache_key` and the `dependencies` for `get_or_compute`."""
    return f"key {files.path.resolve()} {sandbox_name} reseeded={bool(seed)}", f"{files.sha256} {seed}"


def _build_cache_entry(problem: LoadedProblem, answer_key: AnswerKey) -> _CacheEntry:
    test_paths = problem.suite_files.watched_paths if problem.spec.tests else []
    fingerprint = _compute_entry_fingerprint(problem.files.path, answer_key, problem.spec.files, test_paths)
    return answer_key, problem.spec.files, test_paths, fingerprint


def _compute_entry_fingerprint(
    problem_path: Path, answer_key: AnswerKey, support_entries: list[str], test_paths: list[str]
) -> str:
    support_hash = hash_support_files(read_support_files(problem_path, support_entries))
    suite_hash = compute_suite_fingerprint(problem_path.parent.resolve(), test_paths) if test_paths else ""
    return support_hash + suite_hash + _get_key_packages_fingerprint(answer_key)


def _get_key_packages_fingerprint(answer_key: AnswerKey) -> str:
    test_packages = ["pytest"] if "module" in answer_key["card"] else []
    return get_packages_fingerprint([*answer_key["rules"]["imports"], *test_packages])


def _sort_by_prerequisites(problems: Sequence[ProblemMetadata]) -> list[ProblemMetadata]:
    """Groups `problems` by topic, and puts each topic and each problem after its prerequisites."""
    depths = _compute_prerequisite_depths(problems)
    remaining_topics: dict[str, list[ProblemMetadata]] = {}
    for problem in sorted(
        problems, key=lambda problem: (depths[problem["id"]], _DIFFICULTIES.index(problem["difficulty"]))
    ):
        remaining_topics.setdefault(problem["topic"], []).append(problem)
    topic_by_id = {problem["id"]: problem["topic"] for problem in problems}
    ordered: list[ProblemMetadata] = []
    while remaining_topics:
        ordered += remaining_topics.pop(_select_next_topic(remaining_topics, topic_by_id))
    return ordered


def _compute_prerequisite_depths(problems: Sequence[ProblemMetadata]) -> dict[str, int]:
    """Returns the length of each problem's longest chain of prerequisites, by problem id."""
    depths = {problem["id"]: 0 for problem in problems}
    for _ in problems:  # Bounded, so that it terminates on a cycle. `grader verify` reports cycles.
        next_depths = {}
        for problem in problems:
            candidates = (depths[problem_id] + 1 for problem_id in problem["prerequisites"] if problem_id in depths)
            next_depths[problem["id"]] = max(candidates, default=0)
        if next_depths == depths:
            break
        depths = next_depths
    return depths


def _select_next_topic(remaining_topics: Mapping[str, list[ProblemMetadata]], topic_by_id: Mapping[str, str]) -> str:
    """Returns the first topic with no prerequisite in another of `remaining_topics`, or else the first topic."""
    for topic, problems in remaining_topics.items():
        prerequisite_topics = {
            topic_by_id.get(problem_id) for problem in problems for problem_id in problem["prerequisites"]
        }
        if (prerequisite_topics - {topic}).isdisjoint(remaining_topics):
            return topic
    return next(iter(remaining_topics))
