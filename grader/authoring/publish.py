"""Writes the published copy of a bank, and keeps files with answers or grades out of its directory."""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from grader.problems.published import (
    CATALOGUE_FILENAME,
    get_answer_key_filename,
    get_image_directory_name,
    read_catalogue,
)
from grader.submissions.sources import DATABASE_FILE_NAME
from grader.utils.errors import GraderError
from grader.utils.storage import write_atomically

AUTOGRADER_FILENAME = "autograder.zip"


def require_no_protected_files(output_directory: Path, protected_paths: Iterable[Path]) -> None:
    """Raises GraderError if `output_directory` contains one of `protected_paths`, an autograder or a course database.

    Learners receive the whole directory, and not only the files that are written now.
    """
    resolved_directory = output_directory.resolve()
    exposed_paths = [
        path for path in protected_paths if path.exists() and path.resolve().is_relative_to(resolved_directory)
    ]
    exposed_paths += filter(_is_autograder_archive, output_directory.rglob("*.zip"))
    for script_path in output_directory.rglob("run_autograder"):  # An extracted autograder.
        if (script_path.parent / "problems" / CATALOGUE_FILENAME).exists():
            exposed_paths.append(script_path)
    exposed_paths += output_directory.rglob(DATABASE_FILE_NAME)
    if exposed_paths:
        raise GraderError(
            f"{exposed_paths[0]} contains answers or grades, and would go to learners with {output_directory}. "
            "Choose another directory."
        )


def _is_autograder_archive(path: Path) -> bool:
    """Detects it by its members, since it may have been renamed. An unreadable archive is judged by its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {"run_autograder", f"problems/{CATALOGUE_FILENAME}"} <= set(archive.namelist())
    except zipfile.BadZipFile, OSError:
        return path.name == AUTOGRADER_FILENAME


def require_outside_published_copy(output_directory: Path) -> None:
    """Raises GraderError if `output_directory` is a published copy, or is inside one."""
    resolved_directory = output_directory.resolve()
    for directory in (resolved_directory, *resolved_directory.parents):
        if (directory / CATALOGUE_FILENAME).exists():
            raise GraderError(
                f"{directory} is a published copy, and the zip contains hidden cases. Choose a directory outside it."
            )


def write_published_copy(output_directory: Path, files: Mapping[str, bytes]) -> None:
    """Writes `files` to `output_directory`, and deletes an earlier copy's keys and images that are not among them."""
    stale_paths = _list_published_problem_files(output_directory) - {output_directory / name for name in files}
    for name, content in files.items():
        write_atomically(output_directory / name, content)
    for path in stale_paths:
        path.unlink(missing_ok=True)


def _list_published_problem_files(directory: Path) -> set[Path]:
    """Returns the answer key and the images of each problem in the catalogue of `directory`, if it has one."""
    if not (directory / CATALOGUE_FILENAME).exists():
        return set()
    paths = set()
    for metadata in read_catalogue(directory):
        paths.add(directory / get_answer_key_filename(metadata["id"]))
        image_directory = directory / get_image_directory_name(metadata["id"])
        paths.update(path for path in image_directory.rglob("*") if path.is_file())
    return paths
