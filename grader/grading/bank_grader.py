"""Grades individual solutions against the problems of one bank."""

import marshal
import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from grader.grading.problem_grader import ProblemGrader
from grader.judge.locations import remove_skips_of_other_problems
from grader.models.answer_key import AnswerKey
from grader.models.results import Result, create_empty_result, redact_fix
from grader.models.source import PACKAGE_INITIALIZER, Source
from grader.problems.bank import ProblemBank
from grader.problems.files import get_reference_directory
from grader.sandbox.selection import SandboxOption, open_sandbox, resolve_sandbox
from grader.submissions.check_inputs import DIRECTORY_MESSAGE, InputFile, InputFileSelector
from grader.submissions.matching import ProblemMatcher
from grader.submissions.reading import UnreadableFileError, parse_source_text
from grader.utils.errors import GraderError
from grader.utils.packages import explain_missing_package, find_missing_packages
from grader.utils.storage import get_cache_directory
from grader.utils.text import escape_to_one_line
lazy from grader.grading.fix_finder import FixFinder
lazy from grader.sandbox.linux.launch import ZygoteProcess
lazy from grader.sandbox.protocol import Sandbox


class Verdict(NamedTuple):
    """A result whose `fix` has not been searched for yet, and the source that produced it."""

    result: Result
    source: Source | None = None


class BankGrader:
    """Owns a problem bank and a sandbox, which starts on first use and is reused until `close`.

    An instance is thread-safe: calls from several threads run one at a time.
    """

    def __init__(
        self,
        problems: str | os.PathLike[str] | None = None,
        *,
        sandbox: SandboxOption = "auto",
        seed: int | None = None,
        prestarted_zygote: ZygoteProcess | None = None,
    ) -> None:
        """`problems`, `sandbox` and `seed` act like the options --problems, --sandbox and --seed."""
        self.bank = ProblemBank(problems)
        self.is_default_bank = not problems
        self.seed = seed
        self.sandbox_name = resolve_sandbox(sandbox)
        self.matcher = ProblemMatcher(self.bank.problem_ids, lambda: self.bank.metadata_by_id)
        self._prestarted_zygote = prestarted_zygote
        self._sandbox: Sandbox | None = None
        self._owner_pid = os.getpid()
        self._problem_graders: dict[str, ProblemGrader] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the sandbox. A later call that needs one starts another."""
        with self._lock:
            if self._sandbox and self._owner_pid == os.getpid():
                self._sandbox.close()
            self._sandbox = None

    def grade_source(self, source: str, problem: str, *, fix: bool = True, reveal: bool = False) -> Result:
        """Grade the code in `source` against `problem`.

        `fix` searches an incorrect solution for the lines to change, and `reveal` adds the edit itself.
        """
        problem = self.bank.resolve_id(problem)
        try:
            parsed_source = parse_source_text(source)
        except UnreadableFileError as error:
            return create_empty_result(
                "unreadable", submission="<string>", learner="", problem=problem, message=str(error)
            )
        verdict = self._grade_parsed_source(parsed_source, problem, submission="<string>", learner="")
        return self.add_fix(verdict, reveal=reveal) if fix else verdict.result

    def grade_file(
        self,
        path: str | os.PathLike[str],
        problems: Sequence[str] = (),
        *,
        fix: bool = True,
        reveal: bool = False,
        whole_project: bool = False,
    ) -> list[Result]:
        """Return a result for each of `problems`, or by default for each problem that the file at `path` solves."""
        return self.grade_files([path], problems, fix=fix, reveal=reveal, whole_project=whole_project)

    def grade_files(
        self,
        paths: Iterable[str | os.PathLike[str]],
        problems: Sequence[str] = (),
        *,
        fix: bool = True,
        reveal: bool = False,
        whole_project: bool = False,
    ) -> list[Result]:
        """Return the results of `grade_file` for all `paths`.

        A file may import from its own directory and package, but never a reference or another learner's solution.
        `whole_project` adds the others of `paths` and the repository or working directory, as `grader check` does.
        """
        verdicts = self.verdicts(paths, problems, whole_project=whole_project)
        return [self.add_fix(verdict, reveal=reveal) if fix else verdict.result for verdict in verdicts]

    def verdicts(
        self, paths: Iterable[str | os.PathLike[str]], problems: Sequence[str] = (), *, whole_project: bool = False
    ) -> list[Verdict]:
        """Grade as `grade_files` does, but leave the slow repair search to `add_fix`."""
        file_paths = list(map(Path, paths))
        problem_ids = [self.bank.resolve_id(problem) for problem in dict.fromkeys(problems)]
        for path in file_paths:
            require_file(path)
        selector = InputFileSelector(
            self.matcher,
            lambda problem: self.get_problem_grader(problem).answer_key,
            self.protected_paths,
            whole_project=whole_project,
        )
        return [*self._grade_selected_file(file) for file in selector.select_files(file_paths, problem_ids)]

    def add_fix(self, verdict: Verdict, *, reveal: bool = False) -> Result:
        """Run the repair search, set the `fix` of `verdict.result`, and return that result."""
        result, source = verdict.result, verdict.source
        if source and result["problem"] and not result["passed"]:
            with self._lock:
                problem_grader = self.get_problem_grader(result["problem"])
                fix = FixFinder(problem_grader, source, self.get_sandbox(), result).find_fix()
            result["fix"] = redact_fix(fix) if fix and not reveal else fix
        return result

    @property
    def protected_directories(self) -> list[Path]:
        """The directories that hold references or expected values, which the sandbox must not be able to read."""
        return [self.bank.directory, get_reference_directory(self.bank.directory), get_cache_directory()]

    @property
    def protected_paths(self) -> list[str]:
        """The real paths that are never read as a learner's code."""
        package_directory = Path(__file__).parent.parent  # A notebook in a clone has `import grader` beside it.
        return [*map(os.path.realpath, [*self.protected_directories, package_directory]), *self.bank.reference_paths]

    def get_sandbox(self) -> Sandbox:
        """Return this process's sandbox, and start it if necessary."""
        with self._lock:
            # After a fork, the inherited sandbox belongs to the parent process.
            if self._sandbox is None or self._owner_pid != os.getpid():
                zygote, self._prestarted_zygote = self._prestarted_zygote, None
                sandbox = open_sandbox(self.sandbox_name, zygote)
                try:
                    for directory in self.protected_directories:
                        sandbox.assert_unreadable(directory)
                except GraderError:
                    sandbox.close()
                    raise
                self._sandbox, self._owner_pid = sandbox, os.getpid()
            return self._sandbox

    def get_problem_grader(self, problem: str) -> ProblemGrader:
        """Return the cached grader of `problem`. Raise if the sandbox lacks a package that the problem needs."""
        with self._lock:
            if problem not in self._problem_graders:
                answer_key = self.get_answer_key(problem)
                for package in find_missing_packages(answer_key["card"]["packages"], self.sandbox_name):
                    reason = explain_missing_package(package, self.sandbox_name)
                    raise GraderError(f"`{problem}` cannot be graded here: {reason}")
                self._problem_graders[problem] = ProblemGrader(answer_key)
            return self._problem_graders[problem]

    def get_answer_key(self, problem: str) -> AnswerKey:
        return self.bank.get_answer_key(problem, self.get_sandbox, self.seed, sandbox_name=self.sandbox_name)

    def _grade_selected_file(self, file: InputFile) -> list[Verdict]:
        submission, learner = escape_to_one_line(str(file.path)), escape_to_one_line(file.path.stem)
        if not (file.source and file.problems):
            result = create_empty_result(
                file.state, submission=submission, learner=learner, problem=None, message=file.message
            )
            return [Verdict(result)]
        for problem in file.problems:
            self.get_problem_grader(problem)  # Loads the answer keys while the zygote is still starting.
        self.get_sandbox().assert_unreadable(file.path)
        verdicts = [
            self._grade_parsed_source(
                file.packages.get(problem, file.source), problem, submission=submission, learner=learner
            )
            for problem in file.problems
        ]
        remove_skips_of_other_problems([verdict.result for verdict in verdicts])
        return verdicts

    def _grade_parsed_source(self, source: Source, problem: str, *, submission: str, learner: str) -> Verdict:
        with self._lock:
            problem_grader = self.get_problem_grader(problem)
            result = problem_grader.grade_solution(source, self.get_sandbox(), submission=submission, learner=learner)
        # A deep copy, because results share objects and the caller may modify this one.
        return Verdict(marshal.loads(marshal.dumps(cast(Any, result))), source)


def require_file(path: Path) -> None:
    """Raise GraderError if `path` does not exist or is a directory other than a package."""
    if not os.path.lexists(path):
        raise GraderError(f"{path} does not exist.")
    if path.is_dir() and not path.is_symlink() and not (path / PACKAGE_INITIALIZER).is_file():
        raise GraderError(DIRECTORY_MESSAGE.format(path=path))
