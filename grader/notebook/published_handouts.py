"""The files that `publish --notebook` adds to a published copy."""

from collections.abc import Collection, Sequence
from pathlib import Path

from grader.course.assignment import Assignment
from grader.models.answer_key import AnswerKey
from grader.notebook.handout import build_handout, is_unedited_handout
from grader.problems.bank import ProblemBank
from grader.problems.files import PROBLEM_SUFFIXES
from grader.utils.errors import GraderError


def build_handout_files(
    bank: ProblemBank, answer_keys: Sequence[AnswerKey], assignment: Assignment | None
) -> dict[str, bytes]:
    """Return a notebook for `assignment`, or else one for each problem, and the support files that they import.

    They go beside the answer keys. Jupyter runs a notebook in its own directory, so their checks name the bank as ".".
    A problem whose solution is a package is in no notebook.
    """
    answer_keys = [answer_key for answer_key in answer_keys if not answer_key["card"].get("is_package")]
    if assignment:
        problem_ids = list(assignment.points)
        ordered_keys = sorted(answer_keys, key=lambda answer_key: problem_ids.index(answer_key["card"]["id"]))
        return _collect_support_files(answer_keys) | {
            f"{assignment.path.stem}.ipynb": build_handout(bank, ordered_keys, ".", assignment)
        }
    return _collect_support_files(answer_keys) | {
        f"{answer_key['card']['id']}.ipynb": build_handout(bank, [answer_key], ".") for answer_key in answer_keys
    }


def require_replaceable_handouts(output_directory: Path, filenames: Collection[str]) -> None:
    """Raise GraderError if writing `filenames` would replace a notebook that holds someone's work."""
    for path in output_directory.glob("*.ipynb"):
        if path.name in filenames and not is_unedited_handout(path):
            raise GraderError(f"{path} has been edited, so nothing was published. Move it out of {output_directory}.")


def delete_stale_handouts(output_directory: Path, filenames: Collection[str]) -> None:
    """Delete the unedited handouts of an earlier copy that are not among `filenames`."""
    for path in output_directory.glob("*.ipynb"):
        if path.name not in filenames and is_unedited_handout(path):
            path.unlink()


def _collect_support_files(answer_keys: Sequence[AnswerKey]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for answer_key in answer_keys:
        problem_id = answer_key["card"]["id"]
        for path, content in answer_key["files"].items():
            if files.setdefault(path, content) != content:
                raise GraderError(
                    f"`{problem_id}` and another problem have different files named {path}, and both would lie beside "
                    "the notebooks. Rename one, or publish each with --problem to a directory of its own."
                )
            if "/" not in path and path.lower().endswith(PROBLEM_SUFFIXES):
                raise GraderError(
                    f"{path}, of `{problem_id}`, would lie beside the notebooks and be read as a problem file. "
                    "Move it into a directory, and list that under `files`."
                )
    return files
