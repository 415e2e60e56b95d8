"""Reads the submitters and the time of each submission from the metadata file of a Gradescope export."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

lazy import yaml

from grader.submissions.files import ZIP_ERRORS, FileEntry
from grader.submissions.reading import UnreadableFileError
from grader.submissions.size_limits import MAX_METADATA_BYTES
from grader.utils.errors import GraderError

_MAX_DEPTH = 64

# An element is the index in a list, or the key in a mapping. It is None while a mapping awaits its next key.
type _KeyPath = list[int | str | None]


@dataclass(slots=True)
class SubmissionMetadata:
    submitters: list[dict[str, str]] = field(default_factory=list)  # With the keys `:name`, `:email` and `:sid`.
    created_at: str = ""


def read_submission_metadata(file: FileEntry) -> dict[str, SubmissionMetadata]:
    """Return the metadata in `file`, by the name of the submission's directory."""
    metadata: dict[str, SubmissionMetadata] = defaultdict(SubmissionMetadata)
    try:
        with file.open(MAX_METADATA_BYTES) as stream:
            for key_path, value in _iter_yaml_scalars(stream):
                match key_path:
                    case [str(name), ":created_at"] | [str(name), ":created_at", "utc"]:
                        metadata[name].created_at = value
                    case [str(name), ":submitters", int(index), str(key)]:
                        submitters = metadata[name].submitters
                        while len(submitters) <= index:
                            submitters.append({})
                        submitters[index][key] = value.strip()
    except (yaml.YAMLError, UnreadableFileError, *ZIP_ERRORS) as error:
        reason = " ".join(str(error).split())
        raise GraderError(f"{file.display_path} cannot be read ({reason}). Export the submissions again.") from None
    return dict(metadata)


def _iter_yaml_scalars(stream: IO[bytes]) -> Iterator[tuple[_KeyPath, str]]:
    """Yield the key path and text of each scalar value in `stream`. The key path is one list, modified in place.

    The document is streamed and never constructed, since it is large and has Ruby's tags.
    """
    key_path: _KeyPath = []
    values_by_anchor: dict[str, str] = {}
    for event in yaml.parse(stream, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            key_path.append(None if isinstance(event, yaml.MappingStartEvent) else 0)
            if len(key_path) > _MAX_DEPTH:
                raise ValueError(f"nested more than {_MAX_DEPTH} levels deep")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            key_path.pop()
        elif isinstance(event, yaml.NodeEvent) and key_path:
            text = event.value if isinstance(event, yaml.ScalarEvent) else values_by_anchor.get(event.anchor or "", "")
            if event.anchor:
                values_by_anchor[event.anchor] = text
            if key_path[-1] is None:
                key_path[-1] = text
                continue
            yield key_path, text
        if key_path:  # A value has ended, so the next index or key follows.
            position = key_path[-1]
            key_path[-1] = position + 1 if isinstance(position, int) else None
