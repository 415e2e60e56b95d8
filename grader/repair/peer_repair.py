"""Repairs a solution from its *peers*: the solutions in the same class that pass the visible cases.

Each of the learner's definitions is first replaced by the most similar peer's. Then as many as possible of the lines
are restored. What remains is a fix only if most of the learner's own code survives.
"""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import NamedTuple

from grader.mutation.edits import TextEdit
from grader.repair.alignment import Alignment, LineDifference, compute_similarity
from grader.repair.candidates import BudgetExhaustedError, Candidate, CandidateRunner
from grader.repair.confirmation import FixConfirmer
from grader.repair.outline import RESERVED_NAMES, Definition, remove_guard_clauses, split_definitions

_MAX_DEFINITION_LINES = 80
_MAX_DEFINITION_VARIABLES = 60
_MAX_COMPARED_PEERS = 2  # Once there is a repair, the peers after this many are not tried for a smaller one.
# Limits on an alignment before it is minimized. One beyond them seldom shrinks to a fix, and is slow to minimize.
_MAX_DIFFERENCES = 16
_MAX_COST_PER_LINE = 2
_MAX_MINIMIZATIONS = 2  # Of one alignment. A case that rejects the result is a screening case for the next.
_MAX_SMALL_REPAIR_EDITS = 4  # A repair of one definition with more is used only if the search finds nothing else.
_MAX_REPAIR_LOCATIONS = 4  # In one definition. A long one may have one for every `_LINES_PER_REPAIR_LOCATION`.
_LINES_PER_REPAIR_LOCATION = 3
_STUB_STATEMENTS = (("pass",), ("return",), ("return", "None"), (".", ".", "."))


class PeerTier(NamedTuple):
    """Which peers one attempt uses."""

    aligned_count: int  # The most similar peers, up to this many, are aligned.
    tried_count: int  # This many of the cheapest alignments are tried, other than those of an earlier attempt.
    unguarded_count: int = 0  # This many peers are also aligned with the definition without its guard clauses.


NEAR_PEERS = PeerTier(aligned_count=12, tried_count=6)
DISTANT_PEERS = PeerTier(aligned_count=128, tried_count=24, unguarded_count=8)


class _Peer(NamedTuple):
    definition: Definition
    features: frozenset[object]
    global_names: set[str]  # The imports and helper functions that it needs.


class PeerLibrary:
    """The distinct top-level functions and classes of the peers."""

    def __init__(self, sources: Iterable[str]) -> None:
        """Of equally similar peers, the one that comes first in `sources` is preferred."""
        self._peers_by_name: dict[str, dict[str, _Peer]] = {}
        for source in sources:
            for definition in _select_repairable_definitions(split_definitions(source)):
                global_names = set(definition.names) - set(definition.variables) - RESERVED_NAMES
                global_names -= {shape[1] for shape in definition.shapes if shape[0] == "def" and len(shape) > 1}
                peer = _Peer(definition, _get_features(definition), {name for name in global_names if "." not in name})
                self._peers_by_name.setdefault(definition.name, {}).setdefault(definition.canonical_form, peer)

    def __len__(self) -> int:
        """Returns the greatest number of distinct definitions of one name."""
        return max(map(len, self._peers_by_name.values()), default=0)

    def rank_peers(
        self, definition: Definition, available_names: set[str], required_names: Container[str]
    ) -> list[Definition]:
        """Returns the peers that need no global name beyond `available_names`, most similar to `definition` first.

        Learners name their helper functions freely, so a helper's peers are all the helpers with the same signature.
        """
        peers = list(self._peers_by_name.get(definition.name, {}).values())
        if definition.name not in required_names:
            peers += [
                peer
                for name, named_peers in self._peers_by_name.items()
                if name != definition.name and name not in required_names
                for peer in named_peers.values()
                if peer.definition.shapes[0][2:] == definition.shapes[0][2:]
            ]
        features = _get_features(definition)
        usable_peers = [peer for peer in peers if peer.global_names <= available_names]
        usable_peers.sort(key=lambda peer: compute_similarity(features, peer.features), reverse=True)
        return [peer.definition for peer in usable_peers]


class _AlignmentQueue:
    """The alignments of one `definition` with `peers` that have not been tried. Each is computed on first need."""

    def __init__(self, definition: Definition, peers: Sequence[Definition]) -> None:
        self.definition = definition
        self.peers = peers
        self._aligned_count = 0
        self._untried_alignments: list[Alignment] = []

    def pop_alignments(self, tier: PeerTier) -> list[Alignment]:
        """Returns the cheapest alignments of `tier`. Those that cannot give a fix come last."""
        new_peers = self.peers[self._aligned_count : tier.aligned_count]
        self._aligned_count += len(new_peers)
        alignments = [*self._untried_alignments, *(Alignment(self.definition, peer) for peer in new_peers)]
        if tier.unguarded_count and (body := remove_guard_clauses(self.definition)):
            features = _get_features(body)
            peers = sorted(self.peers, key=lambda peer: -compute_similarity(features, _get_features(peer)))
            alignments += [Alignment(body, peer) for peer in peers[: tier.unguarded_count]]
        alignments.sort(key=lambda alignment: (not _is_close(alignment), alignment.cost))
        self._untried_alignments = alignments[tier.tried_count :]
        return alignments[: tier.tried_count]


class PeerRepair:
    """Repairs the definitions of `suspect_names` in `source` from `library`."""

    def __init__(
        self,
        source: str,
        suspect_names: Container[str],
        required_names: Container[str],
        library: PeerLibrary,
        runner: CandidateRunner,
        confirmer: FixConfirmer,
    ) -> None:
        self._runner = runner
        self._confirmer = confirmer
        all_definitions = split_definitions(source)
        names = {*definition.names for definition in all_definitions}
        definitions = [
            _add_undefined_variables(definition, all_definitions)
            for definition in _select_repairable_definitions(all_definitions)
            if definition.name in suspect_names
            and not any(definition.lines[0].start <= edit[0] <= definition.lines[-1].end for edit in runner.base_edits)
        ]
        self._helper_names = {item.name for item in all_definitions if item.name and item.name not in required_names}
        ranked_peers = ((item, library.rank_peers(item, names, required_names)) for item in definitions)
        self._queues = [_AlignmentQueue(definition, peers) for definition, peers in ranked_peers if peers]
        self.has_close_peer = False  # Whether any peer so far was similar enough to give a fix.
        self.large_candidate: Candidate | None = None  # The cheapest so far that `find_candidate` found too large.
        self._edit_indices: dict[tuple[TextEdit, ...], int] = {}
        self._difference_indices: dict[tuple[Alignment, LineDifference], int] = {}

    def find_candidate(self, tier: PeerTier) -> Candidate | None:
        """Returns a small candidate from the peers of `tier` that passes the precheck, or None."""
        repairs = self._repair_definitions(tier)
        if repairs is None:
            return None
        candidate = _join_edits(repairs)
        if all(len(repair) <= _MAX_SMALL_REPAIR_EDITS for repair in repairs):
            return candidate
        self.large_candidate = min(self.large_candidate or candidate, candidate, key=self._runner.get_total_cost)
        return None

    def build_nearest_replacement(self) -> Candidate:
        """Returns the edits that turn each definition into that of its most similar peer."""
        alignments = (Alignment(queue.definition, queue.peers[0]) for queue in self._queues)
        return _join_edits(self._get_edits(alignment, alignment.differences) for alignment in alignments)

    def _repair_definitions(self, tier: PeerTier) -> list[Candidate] | None:
        """Returns the edits of each definition that needs any, such that they pass together, or None."""
        all_alignments = list(filter(None, (queue.pop_alignments(tier) for queue in self._queues)))
        self.has_close_peer |= any(_is_close(alignments[0]) for alignments in all_alignments)
        if len(all_alignments) == 1:
            repair = self._repair_definition(all_alignments[0], ())
            return [repair] if repair else None
        for alignments in all_alignments:  # Usually one definition has all the bugs.
            candidates = [self._get_edits(alignment, alignment.differences) for alignment in alignments]
            if self._confirmer.find_screened_candidate(candidates) and (
                repair := self._repair_definition(alignments, ())
            ):
                return [repair]
        replacements = self._replace_all_definitions(all_alignments)
        if replacements is None:
            return None
        for index, alignments in enumerate(all_alignments):
            other_edits = _join_edits(replacements[:index] + replacements[index + 1 :])
            if not replacements[index] or self._passes_all_tests(other_edits):
                replacements[index] = ()
            elif repair := self._repair_definition(alignments, other_edits):
                replacements[index] = repair
            else:
                return None
        return replacements

    def _replace_all_definitions(self, all_alignments: Sequence[Sequence[Alignment]]) -> list[Candidate] | None:
        """Returns edits for each definition that turn it into a peer's, such that they pass together, or None."""
        for rank in range(max(map(len, all_alignments), default=0)):
            chosen = [alignments[rank % len(alignments)] for alignments in all_alignments]
            replacements = [self._get_edits(alignment, alignment.differences) for alignment in chosen]
            if self._passes_all_tests(_join_edits(replacements)):
                return replacements
        return None

    def _repair_definition(self, alignments: Sequence[Alignment], other_edits: Candidate) -> Candidate | None:
        """Returns the cheapest edits of one definition that pass with `other_edits`, or None if none are few enough."""
        best_edits: Candidate | None = None
        with suppress(BudgetExhaustedError):
            for rank, alignment in enumerate(filter(_is_close, alignments)):
                is_best_small = best_edits and len(best_edits) <= _MAX_SMALL_REPAIR_EDITS
                if best_edits and (len(best_edits) == 1 or (is_best_small and rank >= _MAX_COMPARED_PEERS)):
                    break
                best_edits = self._find_better_repair(alignment, other_edits, best_edits) or best_edits
        return best_edits

    def _find_better_repair(
        self, alignment: Alignment, other_edits: Candidate, best_edits: Candidate | None
    ) -> Candidate | None:
        """Returns a repair from `alignment` that is smaller than `best_edits`, or None."""
        for _ in range(_MAX_MINIMIZATIONS):
            differences = self._minimize_differences(alignment, other_edits)
            edits = self._get_edits(alignment, differences)
            is_better = not best_edits or self._measure_size(edits) < self._measure_size(best_edits)
            if not (is_better and self._preserves_code(alignment, differences)):
                break
            if self._passes_all_tests((*other_edits, *edits)):
                return edits
        return None

    def _preserves_code(self, alignment: Alignment, differences: Sequence[LineDifference]) -> bool:
        """Whether `differences` leave most of the definition in place, and bypass none of the learner's helpers."""
        line_count = len(alignment.definition.lines)
        max_location_count = max(_MAX_REPAIR_LOCATIONS, line_count // _LINES_PER_REPAIR_LOCATION)
        return (
            sum(difference.cost for difference in differences) <= line_count
            and alignment.count_locations(differences) <= max_location_count
            and self._helper_names.intersection(alignment.definition.names) <= alignment.collect_words(differences)
        )

    def _measure_size(self, edits: Candidate) -> tuple[bool, int]:
        """Returns a sort key by which any small repair precedes any large one."""
        return len(edits) > _MAX_SMALL_REPAIR_EDITS, self._runner.get_total_cost(edits)

    def _minimize_differences(self, alignment: Alignment, other_edits: Candidate) -> list[LineDifference]:
        """Drops each run of consecutive differences, longest first, that is not needed to pass the screening cases."""
        differences = alignment.differences
        run_length = len(differences) - 1
        while run_length > 0:
            starts = range(len(differences) - run_length + 1)
            subsets = (differences[:start] + differences[start + run_length :] for start in starts)
            subsets_by_candidate = {
                (*other_edits, *self._get_edits(alignment, subset)): subset
                for subset in filter(alignment.is_well_formed, subsets)
            }
            if candidate := self._confirmer.find_screened_candidate(list(subsets_by_candidate)):
                differences = subsets_by_candidate[candidate]
                run_length = min(run_length, len(differences) - 1)
            else:
                run_length -= 1
        return differences

    def _passes_all_tests(self, candidate: Candidate) -> bool:
        """The precheck alone would tolerate an endless loop on a few cases."""
        return self._confirmer.passes_screening(candidate) and self._confirmer.passes_precheck(candidate)

    def _get_edits(self, alignment: Alignment, differences: Sequence[LineDifference]) -> Candidate:
        """Peers often share a line. It gets one index, so that no candidate is screened twice."""
        for difference in differences:
            if (alignment, difference) not in self._difference_indices:
                edit = alignment.create_edit(difference)
                if edit.text_edits not in self._edit_indices:
                    self._edit_indices[edit.text_edits] = self._runner.add_edit(edit)
                self._difference_indices[alignment, difference] = self._edit_indices[edit.text_edits]
        return tuple(self._difference_indices[alignment, difference] for difference in differences)


def _is_close(alignment: Alignment) -> bool:
    """With less in common, a few of the peer's lines would solve the problem in place of the learner's code."""
    line_count = len(alignment.definition.lines)
    return (
        2 * alignment.shared_line_count >= line_count
        and len(alignment.differences) <= _MAX_DIFFERENCES
        and alignment.cost <= _MAX_COST_PER_LINE * line_count
    )


def _add_undefined_variables(definition: Definition, all_definitions: Sequence[Definition]) -> Definition:
    """Returns `definition` with a variable for each name that it reads and that the file never binds."""
    defined_names = {*([other.name] if other.name else other.names) for other in all_definitions}
    called_names = {word for line in definition.lines for word, following in pairwise(line.words) if following == "("}
    undefined_names = set(definition.names) - defined_names - called_names - RESERVED_NAMES
    return Definition(definition.text, definition.lines, [name for name in undefined_names if "." not in name])


def _join_edits(candidates: Iterable[Candidate]) -> Candidate:
    return tuple(chain.from_iterable(candidates))


def _select_repairable_definitions(definitions: Iterable[Definition]) -> list[Definition]:
    """Returns the last of `definitions` for each name, unless it is a stub or is too long to align."""
    return [
        definition
        for definition in {definition.name: definition for definition in definitions if definition.name}.values()
        if len(definition.lines) <= _MAX_DEFINITION_LINES
        and len(definition.variables) <= _MAX_DEFINITION_VARIABLES
        and not (len(definition.lines) == 2 and definition.shapes[1] in _STUB_STATEMENTS)
    ]


def _get_features(definition: Definition) -> frozenset[object]:
    """Returns the lines of `definition` and the pairs of adjacent words in them, regardless of variable names."""
    depths = [line.depth for line in definition.lines]
    return frozenset([*zip(depths, definition.shapes, strict=True), *[*pairwise(shape) for shape in definition.shapes]])
