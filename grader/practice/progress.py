"""Stores which problems a learner has solved, and how many hints they have seen for each."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

lazy import platformdirs

from grader.models.results import Result
from grader.models.versions import Migration, migrate_document
from grader.problems.bank import ProblemBank
from grader.sandbox.selection import resolve_sandbox
from grader.utils.errors import GraderError
from grader.utils.packages import find_missing_packages
from grader.utils.storage import write_atomically

_MIGRATIONS: list[Migration] = []
PROGRESS_VERSION = 1 + len(_MIGRATIONS)


class LearnerProgress:
    """The user's progress file. It is keyed by problem id, and does not depend on the working directory."""

    def __init__(self) -> None:
        self.path = _get_progress_path()
        self.solved_ids: set[str] = set()
        self.hint_counts: dict[str, int] = {}
        self._merge_stored_progress()

    def save(self) -> None:
        self._merge_stored_progress()  # Another process may have saved since this one read the file.
        document = {"version": PROGRESS_VERSION, "solved": sorted(self.solved_ids), "hints": self.hint_counts}
        write_atomically(self.path, json.dumps(document, indent=1).encode())

    def reveal_next_hint(self, problem_id: str, hint_count: int) -> int:
        """Returns how many of a problem's `hint_count` hints are now revealed. The caller saves the progress."""
        self.hint_counts[problem_id] = min(hint_count, self.hint_counts.get(problem_id, 0) + 1)
        return self.hint_counts[problem_id]

    def get_next_problem_id(self, bank: ProblemBank) -> str | None:
        """Returns an unsolved problem, preferring one that can run here, and then one with solved prerequisites."""
        unsolved = [problem for problem in bank.metadata_by_id.values() if problem["id"] not in self.solved_ids]
        unsolved_ids = {problem["id"] for problem in unsolved}
        unblocked = [problem for problem in unsolved if unsolved_ids.isdisjoint(problem["prerequisites"])]
        candidates = unblocked + unsolved
        sandbox_name = resolve_sandbox()
        for problem in candidates:
            if not find_missing_packages(problem["packages"], sandbox_name):
                return problem["id"]
        return candidates[0]["id"] if candidates else None

    def _merge_stored_progress(self) -> None:
        try:
            document = migrate_document(json.loads(self.path.read_bytes()), _MIGRATIONS, self.path)
            self.solved_ids |= set(map(str, document["solved"]))
            for problem_id, hint_count in document["hints"].items():
                self.hint_counts[problem_id] = max(int(hint_count), self.hint_counts.get(problem_id, 0))
        except FileNotFoundError, NotADirectoryError:
            pass
        except ValueError, KeyError, TypeError, AttributeError:
            raise GraderError(f"{self.path} is damaged. Repair it, or delete it to reset your progress.") from None


def record_passed_problems(results: Iterable[Result]) -> None:
    """Marks the problems that `results` pass as solved. A failure prints a warning, and changes no exit status."""
    passed_ids = {result["problem"] for result in results if result["passed"] and result["problem"]}
    if not passed_ids:
        return
    try:
        progress = LearnerProgress()
        if not passed_ids <= progress.solved_ids:
            progress.solved_ids |= passed_ids
            progress.save()
    except (GraderError, OSError) as error:
        print(f"grader: progress was not saved: {error}", file=sys.stderr, flush=True)


def _get_progress_path() -> Path:
    if configured_path := os.environ.get("GRADER_PROGRESS"):
        return Path(configured_path)
    return platformdirs.user_data_path("grader", appauthor=False) / "progress.json"
