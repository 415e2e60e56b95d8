"""Brings a stored JSON document up to the current version of its format."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from grader.utils.errors import GraderError

type Migration = Callable[[Any], Any]


def migrate_document(document: Any, migrations: Sequence[Migration], path: Path) -> Any:
    """Applies the `migrations` that `document` needs. The first converts version 1 to 2, and so on.

    Raises ValueError if its version is invalid, and `GraderError`, naming `path`, if it is from a newer release.
    """
    version = document["version"]
    current_version = len(migrations) + 1
    if type(version) is not int or version < 1:
        raise ValueError(f"{version!r} is not a version")
    if version > current_version:
        raise GraderError(f"{path} is of format {version}, written by a newer grader. Upgrade grader to open it.")
    for migrate in migrations[version - 1 :]:
        document = migrate(document)
    return {**document, "version": current_version}
