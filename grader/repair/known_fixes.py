"""Describes a fix independently of names and layout, so that it can be tried first on another learner's solution."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import islice, product

from grader.mutation.edits import RepairEdit, apply_text_edits, has_overlapping_edits
from grader.repair.candidates import Candidate
from grader.repair.outline import RESERVED_NAMES, TOKEN_PATTERN

type EditSignature = str  # A hash of the edit's context, followed by a hash of its change.
type FixSignature = Sequence[EditSignature]

_HASH_LENGTH = 12
_MAX_MATCHES_PER_FIX = 8


def compute_fix_signature(source: str, edits: Sequence[RepairEdit]) -> list[EditSignature]:
    """Returns the signature of each of `edits`, or an empty list if they came from a peer."""
    if any(edit.is_from_peer for edit in edits):
        return []
    return sorted(_hash_context(source, edit) + _hash_change(source, edit) for edit in edits)


def iter_known_candidates(
    source: str, edits: Sequence[RepairEdit], known_fixes: Sequence[FixSignature]
) -> Iterator[Candidate]:
    """Yields the combinations of `edits` that have the signature of one of `known_fixes`, in that order."""
    known_contexts = {signature[:_HASH_LENGTH] for fix in known_fixes for signature in fix}
    contexts: dict[object, str] = {}
    indices_by_signature: dict[EditSignature, list[int]] = {}
    for index, edit in enumerate(edits):
        location = edit.kind, edit.highlight_spans[0]
        if location not in contexts:
            contexts[location] = _hash_context(source, edit)
        if contexts[location] in known_contexts:
            indices_by_signature.setdefault(contexts[location] + _hash_change(source, edit), []).append(index)
    for fix in known_fixes:
        matches = product(*(indices_by_signature.get(signature, ()) for signature in fix))
        for candidate in islice(matches, _MAX_MATCHES_PER_FIX):
            if not has_overlapping_edits([*edits[index].text_edits for index in candidate]):
                yield candidate


def _hash_context(source: str, edit: RepairEdit) -> str:
    return _hash_code(edit.kind, _get_marked_line(source, edit))


def _hash_change(source: str, edit: RepairEdit) -> str:
    """Hashes the lines that `edit` touches, before and after it."""
    start = source.rfind("\n", 0, min(edit.text_edits)[0]) + 1
    last_offset = max(end for _, end, _ in edit.text_edits)
    old_lines = source[start:last_offset] + source[last_offset:].partition("\n")[0]
    return _hash_code(edit.kind, f"{old_lines}\n$ {apply_text_edits(old_lines, edit.text_edits, start)}")


def _get_marked_line(source: str, edit: RepairEdit) -> str:
    """Returns the line on which the first highlight of `edit` starts, with `$` inserted at that column."""
    start, _ = edit.highlight_spans[0]
    return source[source.rfind("\n", 0, start) + 1 : start] + "$ " + source[start:].partition("\n")[0]


def _hash_code(kind: str, code: str) -> str:
    """Hashes `kind` and the tokens of `code`, without comments or layout, and with its variables numbered."""
    numbers: dict[str, int] = {}

    def normalize_token(match: re.Match[str]) -> str | int:
        word = match.group()
        is_variable = match["name"] and word not in RESERVED_NAMES and code[match.start() - 1 : match.start()] != "."
        return numbers.setdefault(word, len(numbers)) if is_variable else word

    words = [normalize_token(match) for match in TOKEN_PATTERN.finditer(code) if match.group()[0] not in "#\n"]
    return hashlib.sha256(repr((kind, words)).encode()).hexdigest()[:_HASH_LENGTH]
