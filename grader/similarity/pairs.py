"""Ranks the pairs of solutions to one problem by similarity, and describes what each pair shares."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from grader.similarity.frequency import FingerprintIndex
from grader.similarity.profiles import GradedSolution, SolutionProfile, build_profiles
from grader.utils.parallel import SERIAL_MAPPER, ParallelMapper
from grader.utils.text import format_count

# The unit of strength is one fragment that only the pair has. That means less in a small class, so there is also a
# minimum in bits.
_MIN_STRENGTH = 2.0
_MIN_BITS = 12.0
_MAX_WRONG_OUTPUT_STRENGTH = 3.0  # One bug gives many wrong outputs.

_IGNORED_DIFFERENCES = "apart from names, comments, dead code and the starter"


class SimilarPair(NamedTuple):
    """The course database stores it by position, and `similar.csv` takes its columns from the field names."""

    problem: str
    first: str  # The name of a learner.
    second: str
    evidence: str
    strength: float
    first_lines: list[int]  # The lines of the first solution that have shared rare code.
    second_lines: list[int]


def find_similar_pairs(
    problem: str,
    solutions: Iterable[GradedSolution],
    starter: str,
    required_names: Sequence[str],
    mapper: ParallelMapper = SERIAL_MAPPER,
) -> list[SimilarPair]:
    """Return the similar pairs among `solutions`, strongest first. Each solution must define `required_names`."""
    remaining_solutions = iter(solutions)
    first_solutions = list(islice(remaining_solutions, 2))
    if len(first_solutions) < 2:
        return []  # This avoids starting the parser's process.
    profiles = list(build_profiles(chain(first_solutions, remaining_solutions), starter, required_names, mapper))
    index = FingerprintIndex(profile.fingerprints for profile in profiles)
    return sort_pairs_by_strength(
        _build_pair(problem, profiles, index, first_index, second_index, strength)
        for first_index, second_index, strength in _score_pairs(profiles, index)
    )


def sort_pairs_by_strength(pairs: Iterable[SimilarPair]) -> list[SimilarPair]:
    """Return `pairs` with the strongest first."""
    return sorted(pairs, key=lambda pair: (-pair.strength, pair.problem, pair.first, pair.second))


def _score_pairs(profiles: Sequence[SolutionProfile], index: FingerprintIndex) -> Iterator[tuple[int, int, float]]:
    """Yield the two indexes and the strength of each pair of `profiles` that reaches the threshold.

    Overlap is asymmetric, so a pair is measured from its first solution, and then completed from its second.
    """
    min_bits = max(_MIN_BITS, _MIN_STRENGTH * index.max_bits)
    max_output_bits = _MAX_WRONG_OUTPUT_STRENGTH * index.max_bits
    # By pair, the bits of code that the first solution shares, and the fraction of its rare code that they are.
    pending_pairs: dict[tuple[int, int], tuple[float, float]] = {}
    for solution_index, profile in enumerate(profiles):
        code_overlap = index.compute_overlap(profile.fingerprint_groups)
        outputs = [output.fingerprint for output in profile.wrong_outputs]
        output_overlap = index.compute_overlap([output] for output in outputs)
        exclusive_overlap = index.compute_overlap([output] for output in outputs if index.get_frequency(output) == 2)

        for other_index in {*code_overlap.shared_bits, *output_overlap.shared_bits} - {solution_index}:
            code_bits = code_overlap.shared_bits.get(other_index, 0)
            code_fraction = code_bits / (code_overlap.max_bits or 1)
            output_bits = min(output_overlap.shared_bits.get(other_index, 0), max_output_bits)
            if solution_index < other_index:
                if code_bits + output_bits >= min_bits:
                    pending_pairs[solution_index, other_index] = code_bits, code_fraction
                continue
            if (other_index, solution_index) not in pending_pairs:
                continue

            other_bits, other_fraction = pending_pairs.pop((other_index, solution_index))
            max_fraction = max(code_fraction, other_fraction)
            # Long solutions share some code by chance, so shared code is weighted by its fraction of the rare code.
            total_bits = min(code_bits, other_bits) * max_fraction * (code_fraction + other_fraction) / 2
            # Unrelated solutions often have the same bug, so an output that others give too counts only in
            # proportion to the shared code.
            exclusive_bits = min(exclusive_overlap.shared_bits.get(other_index, 0), max_output_bits)
            total_bits += max(output_bits * max_fraction, exclusive_bits)
            if total_bits >= min_bits:
                yield other_index, solution_index, total_bits / index.max_bits


def _build_pair(
    problem: str,
    profiles: Sequence[SolutionProfile],
    index: FingerprintIndex,
    first_index: int,
    second_index: int,
    strength: float,
) -> SimilarPair:
    """Return the pair of `profiles` at `first_index` and `second_index`, with its evidence."""
    first, second = profiles[first_index], profiles[second_index]
    first_lines = _find_shared_lines(first, second_index, index)
    second_lines = _find_shared_lines(second, first_index, index)
    sentences = []
    if first_lines and second_lines:
        if frequency := index.get_min_shared_frequency([first.combined_fingerprint], second_index):
            sentences.append(_describe_identical_code(first, second, _format_other_count(frequency, len(profiles))))
        else:
            sentences.append(_describe_shared_code(first, second, len(first_lines), len(second_lines)))
    if output_description := _describe_shared_outputs(first, second_index, index, len(profiles)):
        sentences.append(output_description)
    evidence = " ".join(sentences)
    return SimilarPair(problem, first.learner, second.learner, evidence, round(strength, 2), first_lines, second_lines)


def _find_shared_lines(profile: SolutionProfile, other_index: int, index: FingerprintIndex) -> list[int]:
    """Return the lines of `profile` whose rare code is also in solution `other_index`: all of them for a copy."""
    fragments = profile.fragments
    if not index.get_min_shared_frequency([profile.combined_fingerprint], other_index):
        fragments = [
            fragment for fragment in fragments if index.get_min_shared_frequency(fragment.fingerprints, other_index)
        ]
    return sorted({*fragment.lines for fragment in fragments})


def _count_code_lines(profile: SolutionProfile) -> int:
    return len({*fragment.lines for fragment in profile.fragments})


def _describe_identical_code(first: SolutionProfile, second: SolutionProfile, other_authors: str) -> str:
    line_count = format_count(min(_count_code_lines(first), _count_code_lines(second)), "line")
    return f"The same code ({line_count}), {_IGNORED_DIFFERENCES}; {other_authors} wrote it."


def _describe_shared_code(
    first: SolutionProfile, second: SolutionProfile, first_shared_count: int, second_shared_count: int
) -> str:
    return (
        f"Code that is rare in this class is in both, {_IGNORED_DIFFERENCES}: "
        f"{first_shared_count:,} of {format_count(_count_code_lines(first), 'line')} in the first, "
        f"and {second_shared_count:,} of {_count_code_lines(second):,} in the second."
    )


def _describe_shared_outputs(
    profile: SolutionProfile, other_index: int, index: FingerprintIndex, solution_count: int
) -> str:
    """Describe the rare wrong outputs that `profile` shares with solution `other_index`, if any."""
    shared_outputs = [
        output for output in profile.wrong_outputs if index.get_min_shared_frequency([output.fingerprint], other_index)
    ]
    if not shared_outputs:
        return ""
    rarest = min(shared_outputs, key=lambda output: index.get_frequency(output.fingerprint))
    other_authors = _format_other_count(index.get_frequency(rarest.fingerprint), solution_count)
    return (
        f"The same unusual wrong result on {format_count(len(shared_outputs), 'case')}. "
        f"On “{rarest.case_name}”, {other_authors} gave it."
    )


def _format_other_count(frequency: int, solution_count: int) -> str:
    """Return text such as "3 of the other 30". Both `frequency` and `solution_count` include the pair itself."""
    return f"{frequency - 2 or 'none'} of the other {solution_count - 2:,}"
