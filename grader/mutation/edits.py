"""Source edits as data. Offsets refer to the original text, so edits that do not overlap can be applied together."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

# These are plain tuples, because `marshal` sends them into the sandbox.
TextSpan = tuple[int, int]  # The start and end offsets.
TextEdit = tuple[int, int, str]  # The start and end offsets, and the replacement for `text[start:end]`.


class RepairEdit(NamedTuple):
    """One candidate fix for one bug."""

    cost: int  # From 1 for the most common bugs to about 10 for the least likely.
    kind: str  # Selects the message that `grader.repair` shows to the learner.
    text_edits: tuple[TextEdit, ...]
    highlight_spans: tuple[TextSpan, ...]  # The code to highlight for the learner.
    line_range: tuple[int, int]  # The first and last line. The edit has no effect unless a line in this range runs.
    is_from_peer: bool = False  # Whether its text comes from a classmate's solution.


def apply_text_edits(text: str, text_edits: Iterable[TextEdit], offset: int = 0) -> str:
    """Returns `text` with `text_edits` applied. `offset` is where `text` starts in the original source."""
    pieces = []
    position = 0
    for start, end, replacement in sorted(text_edits, key=lambda text_edit: text_edit[:2]):
        pieces += [text[position : start - offset], replacement]
        position = end - offset
    return "".join([*pieces, text[position:]])


def has_overlapping_edits(text_edits: Sequence[TextEdit]) -> bool:
    """Whether any two of `text_edits` overlap or are equal."""
    return any(first[1] > second[0] or first == second for first, second in pairwise(sorted(text_edits)))


def compute_minimal_edits(old_text: str, new_text: str, start: int) -> tuple[TextEdit, ...]:
    """Returns edits that turn `old_text`, at offset `start`, into `new_text`.

    They leave the common text untouched, so that another edit can change it.
    """
    end = start + len(old_text)
    if old_text and old_text in new_text:
        if old_text.isidentifier() and new_text.isidentifier():
            return ((start, end, new_text),)
        prefix, _, suffix = new_text.partition(old_text)
        return tuple((offset, offset, text) for offset, text in ((start, prefix), (end, suffix)) if text)
    prefix_length = _get_common_prefix_length(old_text, new_text)
    suffix_length = _get_common_prefix_length(old_text[prefix_length:][::-1], new_text[prefix_length:][::-1])
    return ((start + prefix_length, end - suffix_length, new_text[prefix_length : len(new_text) - suffix_length]),)


def _get_common_prefix_length(first: str, second: str) -> int:
    """Returns the length of the longest common prefix of `first` and `second` that does not end in a word character."""
    length = 0
    for index, (character, other_character) in enumerate(zip(first, second, strict=False)):
        if character != other_character:
            break
        if not (character.isalnum() or character == "_"):
            length = index + 1
    return length
