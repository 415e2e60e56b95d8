"""Merges similar pairs into clusters, so that a set of copies is listed once."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from grader.similarity.pairs import SimilarPair


class SimilarCluster(NamedTuple):
    """Two or more solutions to one problem, of which every two are a similar pair."""

    strongest_pair: SimilarPair
    lines_by_learner: dict[str, set[int]]  # The lines that each member shares with any other.


def cluster_pairs(pairs: Sequence[SimilarPair]) -> list[SimilarCluster]:
    """Return clusters that cover all of `pairs`, in their order, which must be the strongest first.

    This is complete-linkage clustering, so a chain of pairs never joins two solutions that are not similar. A pair
    whose members end up in different clusters is returned as a cluster of its own.
    """
    edges = {(pair.problem, frozenset((pair.first, pair.second))) for pair in pairs}
    members: dict[tuple[str, str], frozenset[str]] = {}  # By problem and learner.
    for pair in pairs:
        first, second = (members.get((pair.problem, name), frozenset([name])) for name in (pair.first, pair.second))
        if first != second and all((pair.problem, frozenset(edge)) in edges for edge in product(first, second)):
            members |= dict.fromkeys(((pair.problem, name) for name in first | second), first | second)

    clusters: dict[tuple[str, frozenset[str]], SimilarCluster] = {}
    for pair in pairs:
        names = members.get((pair.problem, pair.first), frozenset())
        if pair.second not in names:
            names = frozenset((pair.first, pair.second))
        lines_by_learner = clusters.setdefault((pair.problem, names), SimilarCluster(pair, {})).lines_by_learner
        lines_by_learner.setdefault(pair.first, set()).update(pair.first_lines)
        lines_by_learner.setdefault(pair.second, set()).update(pair.second_lines)
    return list(clusters.values())
