"""Watches solution files for changes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import watchfiles

from grader.submissions.reading import (
    CODE_SUFFIXES,
    MARKDOWN_SAMPLE_BYTES,
    is_markdown_notebook,
    may_be_markdown_notebook,
)

_QUIET_PERIOD_MS = 15  # An editor saves in several steps, so changes are reported once none has come for this long.


def list_solution_files(watched_paths: Sequence[Path]) -> list[Path]:
    """Returns the files among `watched_paths`, and the solution files directly inside the directories among them."""
    candidates: list[Path] = []
    for path in watched_paths:
        candidates += sorted(path.iterdir()) if path.is_dir() else [path]
    return [path for path in candidates if _is_solution_file(path, watched_paths)]


def watch_solution_files(watched_paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yields an empty list once the watcher is running, and then the solution files that each save changes.

    It watches the parent directory of a file, because an editor that saves by renaming replaces the file itself.
    """
    directories = (path if path.is_dir() else path.parent for path in watched_paths)
    directories_by_resolved_path = {directory.resolve(): directory for directory in directories}
    change_batches = watchfiles.watch(
        *directories_by_resolved_path,
        watch_filter=None,
        step=_QUIET_PERIOD_MS,
        debounce=500,
        rust_timeout=50,
        yield_on_timeout=True,
        recursive=False,
    )
    for batch_index, changes in enumerate(change_batches):
        if batch_index == 0:
            yield []
        saved_paths = set()
        for _, filename in changes:
            path = Path(filename)
            path = directories_by_resolved_path.get(path.parent, path.parent) / path.name  # As the user wrote it.
            if _is_solution_file(path, watched_paths):
                saved_paths.add(path)
        if saved_paths:
            yield sorted(saved_paths)


def _is_solution_file(path: Path, watched_paths: Sequence[Path]) -> bool:
    """Whether `path` is a file in `watched_paths`, or a code file that is not hidden in a directory in them."""
    if not path.is_file():
        return False
    is_listed = path.parent in watched_paths and not path.name.startswith(".")
    return path in watched_paths or (is_listed and _is_code_file(path))


def _is_code_file(path: Path) -> bool:
    if not may_be_markdown_notebook(path.name):
        return path.suffix.lower() in CODE_SUFFIXES
    try:
        with path.open("rb") as file:
            return is_markdown_notebook(path.name, file.read(MARKDOWN_SAMPLE_BYTES))
    except OSError:  # An editor may replace the file at any moment.
        return False
