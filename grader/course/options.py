"""The options of one class-grading run."""

from collections.abc import Sequence
from typing import NamedTuple

from grader.sandbox.selection import SandboxOption


class ClassGradingOptions(NamedTuple):
    """The options of `grader grade` that decide what is graded and stored.

    Paths are strings, because messages and the database quote them as the user typed them.
    """

    paths: Sequence[str] = ()  # With none, the grades in `output_directory` are recalculated and no code runs.
    bank_directory: str | None = None  # --problems. The default is the bank that `output_directory` remembers.
    sandbox: SandboxOption = "auto"
    seed: int | None = None
    problems: Sequence[str] = ()  # --problem
    assignment_path: str | None = None
    layouts: Sequence[str] = ()
    learner: str | None = None
    output_directory: str | None = None
    show_hidden: bool = False
    manual_grades_path: str | None = None
    gradebook_path: str | None = None
    gradebook_column: str | None = None
    replace_grades: bool = False  # --replace-marks
    is_resubmission: bool = False  # --resubmitted
    dropped_learners: Sequence[str] = ()
    dropped_problems: Sequence[str] = ()
    search_for_fixes: bool = True
    include_feedback: bool = True  # If false, a result has only its score and the status of each case.
    worker_count: int | None = None  # --jobs
    cluster_address: str | None = None
