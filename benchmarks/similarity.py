"""Adds obfuscated copies to real classes, and counts the pairs that grader and copydetect report."""

import argparse
import io
import random
import time
import warnings
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from copydetect import CodeFingerprint, compare_files, defaults

from benchmarks.measure import print_table
from benchmarks.obfuscation import OBFUSCATION_LEVELS, obfuscate_source
from grader.models.results import create_empty_result
from grader.models.source import Source
from grader.similarity.pairs import find_similar_pairs
from grader.similarity.profiles import GradedSolution

REQUIRED_NAMES_BY_QUESTION = {
    "question_1": ["search"],
    "question_2": ["unique_day", "unique_month", "contains_unique_day"],
    "question_3": ["remove_extras"],
    "question_4": ["sort_age"],
    "question_5": ["top_k"],
}

type IndexPair = tuple[int, int]


class ReportedPair(NamedTuple):
    score: float
    obfuscation_level: str | None  # None if the pair is not one of the added copies.


def append_obfuscated_copies(
    sources: list[str], required_names: list[str], copy_count: int, longest_fraction: float, rng: random.Random
) -> dict[IndexPair, str]:
    """Appends `copy_count` copies, drawn from the `longest_fraction` of `sources`. Returns the level of each pair."""
    token_counts = [CodeFingerprint("a.py", 1, 1, fp=io.StringIO(source)).token_coverage for source in sources]
    indices_by_length = sorted(range(len(sources)), key=lambda index: -token_counts[index])
    candidate_indices = indices_by_length[: int(longest_fraction * len(sources))]
    levels_by_pair = {}
    for copy_index, original_index in enumerate(rng.sample(candidate_indices, copy_count)):
        level = OBFUSCATION_LEVELS[copy_index % len(OBFUSCATION_LEVELS)]
        levels_by_pair[original_index, len(sources)] = level
        sources.append(obfuscate_source(sources[original_index], level, required_names, rng))
    return levels_by_pair


def score_pairs_with_grader(sources: list[str], required_names: list[str]) -> dict[IndexPair, float]:
    """Compares the code only, without grading results, because that is all that copydetect uses."""
    result = create_empty_result("graded", submission=None, learner="", problem=None)
    solutions = (GradedSolution(str(index), Source(source), result) for index, source in enumerate(sources))
    pairs = find_similar_pairs("", solutions, "", required_names)
    return {(int(pair.first), int(pair.second)): pair.strength for pair in pairs}


def score_pairs_with_copydetect(sources: list[str]) -> dict[IndexPair, float]:
    window_size = defaults.GUARANTEE_THRESHOLD - defaults.NOISE_THRESHOLD + 1
    fingerprints = [
        CodeFingerprint("a.py", defaults.NOISE_THRESHOLD, window_size, fp=io.StringIO(source)) for source in sources
    ]
    scores = {}
    for first, second in combinations(range(len(sources)), 2):
        score = max(compare_files(fingerprints[first], fingerprints[second])[1])
        if score > defaults.DISPLAY_THRESHOLD:
            scores[first, second] = score
    return scores


def benchmark_detection(
    data_directory: Path, *, class_size: int, copy_count: int, rounds: int, longest_fraction: float
) -> None:
    """Prints how many copies each tool detects, in `rounds` sampled classes for each question."""
    grader_pairs: list[ReportedPair] = []
    copydetect_pairs: list[ReportedPair] = []
    for question, required_names in REQUIRED_NAMES_BY_QUESTION.items():
        paths = sorted((data_directory / question / "code" / "correct").glob("*.py"))
        for seed in range(rounds):
            rng = random.Random(f"{question} {class_size} {seed}")
            sources = [path.read_text("utf-8") for path in rng.sample(paths, class_size)]
            levels_by_pair = append_obfuscated_copies(sources, required_names, copy_count, longest_fraction, rng)
            for pair, score in score_pairs_with_grader(sources, required_names).items():
                grader_pairs.append(ReportedPair(score, levels_by_pair.get(pair)))
            for pair, score in score_pairs_with_copydetect(sources).items():
                copydetect_pairs.append(ReportedPair(score, levels_by_pair.get(pair)))
    detected_count = sum(bool(pair.obfuscation_level) for pair in grader_pairs)
    rows = [
        _build_row("grader", grader_pairs),
        _build_row("copydetect, as it comes", copydetect_pairs),
        _build_row("copydetect, cut to find as many as grader", _filter_to_recall(copydetect_pairs, detected_count)),
        _build_row("copydetect, at its strictest", [pair for pair in copydetect_pairs if pair.score >= 1]),
    ]
    class_count = len(REQUIRED_NAMES_BY_QUESTION) * rounds
    title = (
        f"{class_count} classes of {class_size}, "
        f"{class_count * copy_count} copies from the longest {longest_fraction:.0%}"
    )
    print_table((title, "found", *OBFUSCATION_LEVELS, "other pairs"), rows)


def _filter_to_recall(pairs: list[ReportedPair], detected_count: int) -> list[ReportedPair]:
    """Returns the `pairs` that reach the highest threshold at which `detected_count` of the copies are detected."""
    copy_scores = sorted((pair.score for pair in pairs if pair.obfuscation_level), reverse=True)
    threshold = copy_scores[:detected_count][-1]
    return [pair for pair in pairs if pair.score >= threshold]


def _build_row(label: str, pairs: list[ReportedPair]) -> tuple[object, ...]:
    counts = Counter(pair.obfuscation_level for pair in pairs)
    return label, len(pairs) - counts[None], *(counts[level] for level in OBFUSCATION_LEVELS), f"{counts[None]:,}"


def benchmark_scaling(data_directory: Path) -> None:
    sources = [path.read_text("utf-8") for path in sorted(data_directory.glob("question_*/code/[cw]*/*.py"))]
    random.Random(0).shuffle(sources)
    required_names = [*names for names in REQUIRED_NAMES_BY_QUESTION.values()]
    rows = []
    for class_size in (500, 1000, 2000, 4000):
        start_time = time.perf_counter()
        scores = score_pairs_with_grader(sources[:class_size], required_names)
        rows.append((f"{class_size:,}", f"{time.perf_counter() - start_time:.1f}", f"{len(scores):,}"))
    print_table(("answers", "seconds", "pairs"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the `data` directory of github.com/githubhuyang/refactory")
    parser.add_argument("section", choices=["copies", "growth"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)
    if options.section == "growth":
        benchmark_scaling(options.data)
        return
    for longest_fraction in (0.5, 1):
        benchmark_detection(options.data, class_size=30, copy_count=5, rounds=4, longest_fraction=longest_fraction)
        benchmark_detection(options.data, class_size=200, copy_count=25, rounds=1, longest_fraction=longest_fraction)


main()
