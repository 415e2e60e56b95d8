"""Weights each fingerprint by its inverse document frequency, in bits: the rarer it is, the more it weighs."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

# A fingerprint is rare if its frequency is at most the square root of the class size, clamped to this range. The upper
# limit also bounds the number of solutions that each one is compared with, which keeps the time linear.
_MIN_RARE_FREQUENCY = 4
_MAX_RARE_FREQUENCY = 24


class Overlap(NamedTuple):
    """The weight of the rare fingerprints that one solution shares."""

    shared_bits: dict[int, float]  # By the index of each solution that shares any, including this one.
    max_bits: float  # What it would share with an exact copy.


class FingerprintIndex:
    """An inverted index from fingerprints to solutions, which are identified by their position in the input."""

    def __init__(self, fingerprints_by_solution: Iterable[Iterable[int]]) -> None:
        self._solutions_by_fingerprint: dict[int, list[int]] = defaultdict(list)
        solution_count = 0
        for fingerprints in fingerprints_by_solution:
            for fingerprint in set(fingerprints):
                solution_indexes = self._solutions_by_fingerprint[fingerprint]
                if len(solution_indexes) <= _MAX_RARE_FREQUENCY:
                    solution_indexes.append(solution_count)
            solution_count += 1

        other_count = solution_count - 1
        max_frequency = max(_MIN_RARE_FREQUENCY, math.ceil(math.sqrt(solution_count)))
        max_frequency = min(max_frequency, _MAX_RARE_FREQUENCY, other_count)
        # The information content of the event that a given other solution also has the fingerprint.
        self._bits_by_frequency = {
            frequency: math.log2(other_count / max(frequency - 1, 1)) for frequency in range(1, max_frequency + 1)
        }
        self.max_bits = self._bits_by_frequency.get(1, 0)  # The weight of a fingerprint that only one pair has.

    def get_frequency(self, fingerprint: int) -> int:
        """Return the number of solutions that have `fingerprint`. Counting stops above `_MAX_RARE_FREQUENCY`."""
        return len(self._solutions_by_fingerprint[fingerprint])

    def get_weight_bits(self, fingerprint: int) -> float:
        """Return the weight of `fingerprint`, which is 0 unless it is rare."""
        return self._bits_by_frequency.get(len(self._solutions_by_fingerprint[fingerprint]), 0)

    def compute_overlap(self, fingerprint_groups: Iterable[Collection[int]]) -> Overlap:
        """Return the overlap of one solution's `fingerprint_groups` with every solution.

        The fingerprints in a group describe one thing, so each group counts once, by the rarest that is shared.
        """
        shared_bits: dict[int, float] = defaultdict(float)
        max_bits = 0.0
        for fingerprints in fingerprint_groups:
            weighted = [
                (bits, fingerprint) for fingerprint in fingerprints if (bits := self.get_weight_bits(fingerprint))
            ]
            if not weighted:
                continue
            weighted.sort()
            bits_by_solution: dict[int, float] = {}
            for bits, fingerprint in weighted:  # A rarer fingerprint comes later, and overwrites the weight.
                bits_by_solution.update(dict.fromkeys(self._solutions_by_fingerprint[fingerprint], bits))
            max_bits += max(bits_by_solution.values())
            for solution_index, solution_bits in bits_by_solution.items():
                shared_bits[solution_index] += solution_bits
        return Overlap(shared_bits, max_bits)

    def get_min_shared_frequency(self, fingerprints: Iterable[int], solution_index: int) -> int:
        """Return the lowest frequency among the rare `fingerprints` that solution `solution_index` has, or else 0."""
        frequencies = (
            self.get_frequency(fingerprint)
            for fingerprint in fingerprints
            if self.get_weight_bits(fingerprint) and solution_index in self._solutions_by_fingerprint[fingerprint]
        )
        return min(frequencies, default=0)
