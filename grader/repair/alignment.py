"""Aligns a learner's definition with a classmate's, and turns each line that differs into an edit."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from grader.mutation.edits import RepairEdit, TextEdit, TextSpan
from grader.repair.outline import Definition, LogicalLine, Token

# The cost of a difference estimates how much of a line the learner must write again.
_SIMILAR_LINE_COST = 1
_NEW_LINE_COST = 2
_MIN_LINE_SIMILARITY = 0.4
_PARAMETER_VOTES = 100
_TOKEN_PATTERNS_BY_EDIT_KIND = {"comparison": r"[<>]=?|[=!]=", "operator": r"[-+*/%@]+", "constant": r"\d.*|True|False"}
_JUMP_KEYWORDS = ("return", "break", "continue", "raise")

_PRECEDING_KEYWORDS = {"elif": ("if", "elif"), "else": ("if", "elif", "for", "while", "except")}


class LineDifference(NamedTuple):
    """A line of the learner's is replaced or deleted, or one of the classmate's is inserted after it."""

    line_index: int
    peer_line: LogicalLine | None  # None for a deletion.
    is_insertion: bool
    cost: int


class Alignment:
    """The `differences` that turn `definition` into `peer`, whose variables are renamed to the learner's."""

    def __init__(self, definition: Definition, peer: Definition) -> None:
        self.definition = definition
        self._peer = peer
        self._renaming = _match_variables(definition, peer) | {peer.name: definition.name}
        self.differences = self._find_differences()
        self.cost = sum(difference.cost for difference in self.differences)

    @property
    def shared_line_count(self) -> int:
        """The number of the learner's lines for which the classmate has an equal or a similar one."""
        lost_lines = [item for item in self.differences if not item.is_insertion and item.cost == _NEW_LINE_COST]
        return len(self.definition.lines) - len(lost_lines)

    @cached_property
    def _local_names(self) -> set[str]:
        names = {*line.bound_names for line in self.definition.lines} | {*map(self._renaming.get, self._peer.variables)}
        return {name for name in names if name and "." not in name}

    def count_locations(self, differences: Sequence[LineDifference]) -> int:
        """Returns the number of the learner's lines that `differences` change, or insert lines after.

        Consecutive lines that are all deleted, or all indented differently, count as one.
        """
        kinds = {difference.line_index: "change" for difference in differences if difference.is_insertion}
        for difference in differences:
            line, peer_line = self.definition.lines[difference.line_index], difference.peer_line
            if not difference.is_insertion:
                is_reindented = peer_line and peer_line.get_words(self._renaming) == line.words
                kinds[difference.line_index] = "indentation" if is_reindented else "change" if peer_line else "deletion"
        return sum(kind == "change" or kind != kinds.get(index - 1) for index, kind in kinds.items())

    def is_well_formed(self, differences: Sequence[LineDifference]) -> bool:
        """Whether, with only `differences` applied, blocks nest, variables are bound, and no new jump skips code."""
        remaining_lines = self._apply_differences(differences)
        for (line, is_new), (following, _) in pairwise(remaining_lines):
            if is_new and line.tokens[0].text in _JUMP_KEYWORDS and line.depth == following.depth:
                return False
        return _has_valid_nesting([line for line, _ in remaining_lines]) and self._binds_variables(remaining_lines)

    def collect_words(self, differences: Sequence[LineDifference]) -> set[str]:
        """Returns the words of the definition with only `differences` applied."""
        return {*line.words for line, _ in self._apply_differences(differences)}

    def create_edit(self, difference: LineDifference) -> RepairEdit:
        """Returns the edit for one of `differences`. Only its `text_edits` hold any of the classmate's code."""
        line, peer_line = self.definition.lines[difference.line_index], difference.peer_line
        highlight_span = line.tokens[0].start, line.tokens[-1].end
        text_edit: TextEdit
        if peer_line is None:
            kind, text_edit = "extra", (line.start - 1, line.end, "")
        elif difference.is_insertion:
            is_return = peer_line.tokens[0].text == "return" and peer_line.depth == 1
            kind = "no return" if is_return and line is self.definition.lines[-1] else "no step"
            text_edit = (line.end, line.end, f"\n{self._format_line(difference, peer_line)}")
        else:
            kind, text_edit = "statement", (line.start, line.tokens[-1].end, self._format_line(difference, peer_line))
            peer_words = peer_line.get_words(self._renaming)
            if peer_words == line.words:
                kind = "indentation"
            elif peer_line.depth == line.depth:
                highlight_span = _find_differing_span(line.tokens, peer_words)
                kind = self._classify_replacement(line, peer_words)
        line_number = self.definition.text.count("\n", 0, line.start) + 1
        return RepairEdit(
            difference.cost, kind, (text_edit,), (highlight_span,), (line_number, line_number), is_from_peer=True
        )

    def _apply_differences(self, differences: Sequence[LineDifference]) -> list[tuple[LogicalLine, bool]]:
        """Returns the resulting lines, each with whether it is the peer's."""
        lines: list[tuple[LogicalLine | None, bool]] = [(line, False) for line in self.definition.lines]
        for difference in reversed(differences):
            if difference.is_insertion:
                lines.insert(difference.line_index + 1, (difference.peer_line, True))
            else:
                lines[difference.line_index] = (difference.peer_line, True)
        return [(line, is_new) for line, is_new in lines if line]

    def _binds_variables(self, lines: Sequence[tuple[LogicalLine, bool]]) -> bool:
        """Whether `lines` bind each local variable that they use, other than those that the learner never bound."""
        used_names, bound_names = set[str](), set[str]()
        for line, is_new in lines:
            if is_new:
                used_names.update(self._renaming.get(token.text, "") for token in line.tokens if token.is_name)
                bound_names.update(self._renaming[name] for name in line.bound_names)
            else:
                used_names.update(token.text for token in line.tokens if token.is_name)
                bound_names.update(line.bound_names)
        return self._local_names.isdisjoint(used_names - bound_names)

    def _classify_replacement(self, line: LogicalLine, peer_words: Sequence[str]) -> str:
        """Returns the kind of the edit that turns `line` into `peer_words`, which is specific if one token changes."""
        changes = [(token, word) for token, word in zip(line.tokens, peer_words, strict=False) if token.text != word]
        if len(line.tokens) == len(peer_words) and len(changes) == 1:
            ((token, word),) = changes
            if token.is_name and word in self.definition.variables:
                return "variable"
            for kind, pattern in _TOKEN_PATTERNS_BY_EDIT_KIND.items():
                if re.fullmatch(pattern, token.text) and re.fullmatch(pattern, word):
                    return kind
        return "condition" if line.tokens[0].text == peer_words[0] in ("if", "elif", "while") else "statement"

    def _find_differences(self) -> list[LineDifference]:
        """Returns a cheapest edit script over the lines after the header, preceded by any change to the header."""
        lines = [(line.depth, line.words) for line in self.definition.lines]
        peer_lines = [(line.depth, line.get_words(self._renaming)) for line in self._peer.lines]
        comparisons = [_compare_lines(self.definition, *peer_line) for peer_line in peer_lines]

        # `distances[peer_index][index]` is that of the peer's lines up to `peer_index` from the lines up to `index`.
        distances = [[float(index) for index in range(len(lines))]]
        for peer_comparisons in comparisons[1:]:
            previous_row, row = distances[-1], [distances[-1][0] + 1]
            for comparison, diagonal, above in zip(peer_comparisons[1:], previous_row, previous_row[1:], strict=False):
                row.append(min(diagonal + comparison.distance, above + 1, row[-1] + 1))
            distances.append(row)

        differences = []
        index, peer_index = len(lines) - 1, len(peer_lines) - 1
        while index >= 0:
            comparison, distance = comparisons[peer_index][index], distances[peer_index][index]
            if index and peer_index:
                is_paired = distance == distances[peer_index - 1][index - 1] + comparison.distance
            else:
                is_paired = index == peer_index  # These are the headers.
            if is_paired:
                if lines[index] != peer_lines[peer_index]:
                    cost = _SIMILAR_LINE_COST if comparison.is_similar else _NEW_LINE_COST
                    differences.append(LineDifference(index, self._peer.lines[peer_index], False, cost))
                index, peer_index = index - 1, peer_index - 1
            elif index and distance == distances[peer_index][index - 1] + 1:
                differences.append(LineDifference(index, None, False, _NEW_LINE_COST))
                index -= 1
            else:
                differences.append(LineDifference(index, self._peer.lines[peer_index], True, _NEW_LINE_COST))
                peer_index -= 1
        return differences[::-1]

    def _format_line(self, difference: LineDifference, peer_line: LogicalLine) -> str:
        """Returns `peer_line` on one line, without comments, and with the learner's names and indentation."""
        words = peer_line.get_words(self._renaming)
        gaps = ["", *(" " if second.start > first.end else "" for first, second in pairwise(peer_line.tokens))]
        code = "".join(gap + word for gap, word in zip(gaps, words, strict=True))
        return self._get_indentation(difference.line_index, peer_line.depth) + code

    def _get_indentation(self, line_index: int, depth: int) -> str:
        """Returns the learner's indentation for `depth` near the line at `line_index`."""
        lines = self.definition.lines
        for line in [*reversed(lines[: line_index + 1]), *lines[line_index + 1 :]]:
            if line.depth == depth:
                return self.definition.text[line.start : line.tokens[0].start]
        return self._get_indentation(line_index, depth - 1) + "    " if depth else ""


def _has_valid_nesting(lines: Sequence[LogicalLine]) -> bool:
    """Whether each block has a header and a body, and each `elif`, `else`, `break` and `continue` has its statement."""
    keywords: list[str] = []  # The first word of the latest line at each depth, up to the current one.
    needs_body = False
    for line in lines:
        keyword, depth = line.words[0], line.depth
        if depth > len(keywords) or (keywords and needs_body != (depth == len(keywords))):
            return False
        previous_keyword = keywords[depth] if depth < len(keywords) else ""
        if keyword in _PRECEDING_KEYWORDS and previous_keyword not in _PRECEDING_KEYWORDS[keyword]:
            return False
        keywords[depth:] = [keyword]
        if keyword in ("break", "continue") and "for" not in keywords and "while" not in keywords:
            return False
        needs_body = line.is_block_header
    return not needs_body


class _LineComparison(NamedTuple):
    distance: float  # The cost of replacing one line with the other, where a deletion or an insertion costs 1.
    is_similar: bool


@lru_cache(maxsize=1024)
def _compare_lines(definition: Definition, peer_depth: int, peer_words: tuple[str, ...]) -> list[_LineComparison]:
    """Compares each line of `definition` with one line of a peer. Many peers have that line, so this is cached."""
    peer_features = _get_line_features(peer_words)
    comparisons = []
    for line in definition.lines:
        words = line.words
        similarity = compute_similarity(_get_line_features(words), peer_features)
        is_equal = line.depth == peer_depth and words == peer_words
        distance = 0 if is_equal else 1.5 - similarity + 0.2 * (line.depth != peer_depth)
        comparisons.append(_LineComparison(distance, similarity >= _MIN_LINE_SIMILARITY))
    return comparisons


@lru_cache(maxsize=4096)
def _get_line_features(words: tuple[str, ...]) -> frozenset[object]:
    return frozenset([*words, *pairwise(words)])


def compute_similarity(features: frozenset[object], other_features: frozenset[object]) -> float:
    """Returns the Jaccard index of two sets that are not both empty."""
    shared_count = len(features & other_features)
    return shared_count / (len(features) + len(other_features) - shared_count)


def _match_variables(definition: Definition, peer: Definition) -> dict[str, str]:
    """Maps each of the variables of `peer` to one that `definition` uses alike, or else to a name that it lacks."""
    votes = Counter[tuple[str, str]]()
    for index, (line, shape) in enumerate(zip(definition.lines, definition.shapes, strict=True)):
        for peer_line, peer_shape in peer.lines_by_prefix.get(shape[:2], ()):
            weight = _PARAMETER_VOTES if index == 0 else 3 if shape == peer_shape else 1
            for token, peer_token, word, peer_word in zip(line.tokens, peer_line.tokens, shape, peer_shape):  # noqa: B905
                if word != peer_word:
                    break
                if word == "$":
                    votes[peer_token.text, token.text] += weight
    unvoted_pairs = [(peer_name, name) for peer_name in peer.variables for name in definition.variables]
    renaming: dict[str, str] = {}
    for peer_name, name in [*(pair for pair, _ in votes.most_common()), *unvoted_pairs]:
        if peer_name not in renaming and name not in renaming.values() and ("." in name) == ("." in peer_name):
            renaming[peer_name] = name
    return {name: renaming.get(name, f"{name}_" if name in definition.names else name) for name in peer.variables}


def _find_differing_span(tokens: Sequence[Token], words: Sequence[str]) -> TextSpan:
    """Returns the span of `tokens` without those at either end that equal `words`. At least one token remains."""
    first, last = 0, len(tokens) - 1
    while first < min(last, len(words)) and tokens[first].text == words[first]:
        first += 1
    for word in reversed(words[first:]):
        if last == first or tokens[last].text != word:
            break
        last -= 1
    return tokens[first].start, tokens[last].end
