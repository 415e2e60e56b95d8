"""Measures how often each of several known mistakes in one solution is named."""

import random
from collections import Counter
from collections.abc import Collection
from itertools import combinations, islice

from benchmarks.measure import print_table
from grader import Grader
from grader.judge.requirements import REQUIREMENT_IDS
from grader.problems.loader import LoadedProblem
from grader.problems.mistakes import apply_replacements, get_first_replacements

_SAMPLES_PER_PROBLEM = 3
_OUTCOMES = ("all named", "some named", "none named", "another named")


def apply_mistakes(problem: LoadedProblem, mistake_ids: Collection[str]) -> str | None:
    """Returns the reference with the first `edit` of each of `mistake_ids`, or None if the edits conflict."""
    replacements_by_id = get_first_replacements(problem)
    replacements = [*replacements_by_id[mistake_id].items() for mistake_id in mistake_ids]
    return apply_replacements(problem.reference, replacements)


def measure_mistake_combinations(grader: Grader) -> None:
    rows = []
    for mistake_count in (2, 3):
        outcome_counts = Counter[str]()
        for problem_id in grader.bank.problem_ids:
            problem = grader.bank.load_problem(problem_id)
            id_sets = list(combinations(get_first_replacements(problem), mistake_count))
            random.Random(problem_id).shuffle(id_sets)
            solutions = ((ids, source) for ids in id_sets if (source := apply_mistakes(problem, ids)))
            for mistake_ids, source in islice(solutions, _SAMPLES_PER_PROBLEM):
                diagnosis = grader.grade_source(source, problem_id, fix=False)["diagnosis"]
                named_ids = {finding["id"] for finding in diagnosis}.difference(REQUIREMENT_IDS)
                outcome_counts[_classify_diagnosis(named_ids, set(mistake_ids))] += 1
        rows.append((mistake_count, outcome_counts.total(), *(outcome_counts[outcome] for outcome in _OUTCOMES)))
    print_table(("Mistakes", "Solutions", *_OUTCOMES), rows)


def _classify_diagnosis(named_ids: set[str], mistake_ids: set[str]) -> str:
    if not named_ids:
        return "none named"
    if named_ids == mistake_ids:
        return "all named"
    return "some named" if named_ids < mistake_ids else "another named"
