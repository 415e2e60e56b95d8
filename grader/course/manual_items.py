"""The `manual` section of the assignment file: the items that a person grades.

The names, docstrings and descriptions of its struct are published in the JSON Schema.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from grader.utils.text import escape_to_one_line, normalize_id
lazy from grader.problems.yaml_document import KeyPath, YamlDocument

MAX_POINTS = 1_000_000
MAX_RUBRIC_TEXT_LENGTH = 2000

_ITEM_ID_PATTERN = re.compile(r"\w[\w.-]{0,99}")
_RESERVED_IDS = ("learner", "total", "dayslate", "notes", "reason")  # Columns of the CSV, and a key of an override.

Points = Annotated[float, Meta(ge=0, le=MAX_POINTS)]
RubricStart = Literal["auto", "zero", "full"]
_NonEmptyText = Annotated[str, Meta(min_length=1, max_length=500)]


class ManualItem(Struct, forbid_unknown_fields=True, kw_only=True):
    """Something that a person grades, such as an essay or a plot."""

    points: Points
    title: _NonEmptyText | None = None
    prompt: Annotated[str | None, Meta(description="The question, in Markdown.")] = None
    kind: Annotated[Literal["text", "code"], Meta(description="The type of a published answer cell.")] = "text"
    cell: Annotated[_NonEmptyText | None, Meta(description="A cell's nbgrader grade_id, tag or id.")] = None
    question: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="Which of otter's BEGIN QUESTION blocks, from 1.")
    ] = None
    heading: Annotated[_NonEmptyText | None, Meta(description="The Markdown heading above the answer.")] = None
    file: Annotated[_NonEmptyText | None, Meta(description="A file name or glob, such as essay.*")] = None
    rubric: Annotated[
        dict[str, Annotated[float, Meta(ge=-MAX_POINTS, le=MAX_POINTS)]] | None,
        Meta(description="Points added or deducted, by the text that the learner sees."),
    ] = None
    start: Annotated[
        RubricStart, Meta(description="What the rubric's points are added to. `auto` is zero if they are positive.")
    ] = "auto"


def parse_manual_items(
    document: YamlDocument, entries: Mapping[str, float | ManualItem], problems: Iterable[str]
) -> dict[str, ManualItem]:
    """Return `entries` as items, with `start` resolved if they have a rubric. No id may repeat one of `problems`."""
    used_ids = {normalize_id(problem): problem for problem in problems}
    items = {}
    for item_id, entry in entries.items():
        key_path = ("manual", item_id)
        normalized_id = normalize_id(item_id)
        if not (normalized_id and _ITEM_ID_PATTERN.fullmatch(item_id)):
            raise document.create_error(key_path, "an id has up to 100 letters, digits, `_`, `-` and `.`.")
        if normalized_id in _RESERVED_IDS:
            raise document.create_error(key_path, "this id is reserved. Choose another.")
        if normalized_id in used_ids:
            raise document.create_error(key_path, f"`{used_ids[normalized_id]}` is in the assignment already.")
        used_ids[normalized_id] = item_id
        item = entry if isinstance(entry, ManualItem) else ManualItem(points=entry)
        items[item_id] = structs.replace(
            item,
            title=item.title and escape_to_one_line(item.title),
            start=_validate_rubric(document, key_path, item),
        )
    return items


def _validate_rubric(document: YamlDocument, key_path: KeyPath, item: ManualItem) -> RubricStart:
    """Raise if the rubric of `item` is invalid. Return its `start`, which the entries' signs imply for `auto`."""
    if not item.rubric:
        return item.start
    for text, points in item.rubric.items():
        entry_path = (*key_path, "rubric", text)
        if not 0 < len(text.strip()) <= MAX_RUBRIC_TEXT_LENGTH:
            raise document.create_error(entry_path, f"an entry needs from 1 to {MAX_RUBRIC_TEXT_LENGTH:,} characters.")
        if abs(points) > item.points:
            raise document.create_error(entry_path, f"the item is worth only {item.points:g} points.")
    if item.start != "auto":
        return item.start
    has_positive = max(item.rubric.values()) > 0
    if has_positive and min(item.rubric.values()) < 0:
        message = "it both adds and deducts points, so give the item `start: zero` or `start: full`."
        raise document.create_error((*key_path, "rubric"), message)
    return "zero" if has_positive else "full"
