"""The public Python API."""

import json
import os
import subprocess
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from grader.grading.bank_grader import BankGrader
from grader.models.results import Result
from grader.sandbox.child_interpreter import build_child_command, build_child_environment
from grader.utils.errors import GraderError, GraderWarning
lazy from grader.course.options import ClassGradingOptions

__all__ = ["Grader", "GraderError", "GraderWarning", "Result"]

type StrPath = str | os.PathLike[str]


class Grader(BankGrader):
    """Grades solutions and classes against one problem bank, and keeps a sandbox running between calls.

    An incorrect solution is an ordinary result. `GraderError` is raised only if grading is impossible.
    """

    def grade_class(
        self,
        paths: StrPath | Iterable[StrPath] = (),
        *,
        problems: str | Iterable[str] = (),
        assignment: StrPath | None = None,
        output_directory: StrPath | None = None,
        layouts: str | Iterable[str] = (),
        learner: str | None = None,
        show_hidden: bool = False,
        manual_grades: StrPath | None = None,
        gradebook: StrPath | None = None,
        column: str | None = None,
        replace_marks: bool = False,
        resubmitted: bool = False,
        drop_learners: str | Iterable[str] = (),
        drop_problems: str | Iterable[str] = (),
        fix: bool = True,
        jobs: int | None = None,
        cluster: str | None = None,
        dry_run: bool = False,
        on_message: Callable[[str], object] | None = None,
    ) -> dict[str, Any]:
        """Grade the submissions under `paths` as `grader grade` does, and return its JSON document.

        Each keyword acts like the command's option of that name, and `output_directory` like --out. Each of the
        command's warnings is issued as a `GraderWarning`. `on_message` is called with each of its other closing lines,
        such as the grades that changed. Nothing is printed.
        """
        options = ClassGradingOptions(
            paths=_convert_to_strings(paths),
            bank_directory=None if self.is_default_bank else os.fspath(self.bank.directory),
            sandbox=self.sandbox_name,
            seed=self.seed,
            problems=_convert_to_strings(problems),
            assignment_path=_convert_optional_path(assignment),
            layouts=_convert_to_strings(layouts),
            learner=learner,
            output_directory=_convert_optional_path(output_directory),
            show_hidden=show_hidden,
            manual_grades_path=_convert_optional_path(manual_grades),
            gradebook_path=_convert_optional_path(gradebook),
            gradebook_column=column,
            replace_grades=replace_marks,
            is_resubmission=resubmitted,
            dropped_learners=_convert_to_strings(drop_learners),
            dropped_problems=_convert_to_strings(drop_problems),
            search_for_fixes=fix,
            worker_count=jobs,
            cluster_address=cluster,
        )
        reply = _run_pipeline_in_child_process(options, is_dry_run=dry_run)
        if "error" in reply:
            raise GraderError(reply["error"])
        for text, is_warning in reply["messages"]:
            if is_warning:
                warnings.warn(text, GraderWarning, stacklevel=2)
            elif on_message:
                on_message(text)
        document: dict[str, Any] = reply["document"]
        return document


def _run_pipeline_in_child_process(options: ClassGradingOptions, *, is_dry_run: bool) -> dict[str, Any]:
    """Return the reply of `course.child_process`, which runs in a new interpreter.

    The pipeline forks workers, which is unsafe if the caller has threads, and it changes process-wide state. It also
    imports many modules, and the caller's `sys.path` may include a directory of submissions. For that reason this
    module imports `json` and `subprocess` eagerly.
    """
    request = {"options": options._asdict(), "is_dry_run": is_dry_run, "parent_pid": os.getpid()}
    command = build_child_command("grader.course.child_process", "main")
    process = subprocess.run(
        command, input=json.dumps(request).encode(), capture_output=True, env=build_child_environment()
    )
    if process.returncode:
        stderr = process.stderr.decode(errors="replace")
        raise GraderError(f"The process that grades the class exited with status {process.returncode}.\n{stderr}")
    reply: dict[str, Any] = json.loads(process.stdout)
    return reply


def _convert_to_strings(values: StrPath | Iterable[StrPath]) -> list[str]:
    """Treat a single string or path as a sequence of one, and not as its characters."""
    if isinstance(values, str | os.PathLike):
        values = [values]
    return [os.fspath(value) for value in values]


def _convert_optional_path(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)
