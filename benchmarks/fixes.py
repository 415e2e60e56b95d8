"""Measures how often an incorrect solution is diagnosed or traced to its line, and the CPU time that takes.

python -m benchmarks.fixes bugs [SET ...]
python -m benchmarks.fixes combinations
python -m benchmarks.fixes exhaustive
python -m benchmarks.fixes directory PROBLEMS PROBLEM DIRECTORY [--sample N]
python -m benchmarks.fixes quixbugs CLONE
"""

import argparse
import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Collection
from difflib import SequenceMatcher
from pathlib import Path

from benchmarks.exhaustive_search import measure_exhaustive_searches
from benchmarks.measure import get_process_tree_cpu_seconds
from benchmarks.mistake_combinations import measure_mistake_combinations
from benchmarks.quixbugs import write_quixbugs_problems
from benchmarks.wrong_solutions import SET_NAMES, read_wrong_solutions
from grader import Grader
from grader.judge.requirements import REQUIREMENT_IDS


def find_changed_lines(correct_source: str, buggy_source: str) -> set[int]:
    """Returns the numbers of the lines of `buggy_source` that differ. A deleted line counts as both its neighbours."""
    line_numbers: set[int] = set()
    matcher = SequenceMatcher(None, correct_source.split("\n"), buggy_source.split("\n"))
    for operation, _, _, start, end in matcher.get_opcodes():
        if operation == "delete":
            line_numbers.update((start, start + 1))
        elif operation != "equal":
            line_numbers.update(range(start + 1, end + 1))
    return line_numbers


class RepairStatistics:
    """Grades incorrect solutions, and counts the kinds of feedback that they get."""

    def __init__(self, grader: Grader, verbose: bool) -> None:
        self._grader = grader
        self._verbose = verbose
        self._outcome_counts: Counter[str] = Counter()
        self._cpu_seconds: list[float] = []

    def grade_and_record(self, problem_id: str, source: str, label: str, bug_lines: Collection[int] = ()) -> None:
        """Grades `source`. `bug_lines` are the numbers of the lines that hold the bug, if they are known."""
        self._grader.grade_source(source, problem_id, fix=False)  # Builds the answer key and starts the zygote.
        initial_seconds = get_process_tree_cpu_seconds()
        result = self._grader.grade_source(source, problem_id, reveal=True)
        seconds = get_process_tree_cpu_seconds() - initial_seconds
        fix = result["fix"]
        mistake_ids = [finding["id"] for finding in result["diagnosis"] if finding["id"] not in REQUIREMENT_IDS]
        if result["passed"]:
            outcomes = ["not caught by the cases"]
        else:
            self._cpu_seconds.append(seconds)
            search_outcome = "traced" if fix else "neither"
            outcomes = ["wrong", "named" if mistake_ids else search_outcome]
        if fix and bug_lines:
            marks_only_bug = all(line in bug_lines for line in fix["lines"])
            outcomes.append("traced only to the bug's lines" if marks_only_bug else "traced, with another line marked")
        if fix and self._grader.get_answer_key(problem_id)["hidden"]:
            patched_result = self._grader.grade_source(fix["patched"], problem_id, fix=False)
            verb = "passes" if patched_result["passed"] else "fails"
            outcomes.append(f"traced, and the edit {verb} the hidden cases")
        self._outcome_counts.update(outcomes)
        if self._verbose:
            changes = [(change["before"], change["after"]) for change in fix["changes"]] if fix else ""
            print(f"{label} {seconds:.2f}s {outcomes[-2:]} {mistake_ids or changes}", flush=True)

    def print_summary(self) -> None:
        for outcome, count in self._outcome_counts.most_common():
            print(f"{count:5} {outcome}")
        print(f"CPU seconds: median {statistics.median(self._cpu_seconds):.2f}, maximum {max(self._cpu_seconds):.1f}")


def grade_wrong_solutions(repair_statistics: RepairStatistics, set_name: str) -> None:
    for solution in read_wrong_solutions(set_name):
        label = f"{solution.problem_id}: {solution.description}"
        repair_statistics.grade_and_record(solution.problem_id, solution.source, label, solution.bug_lines)


def grade_quixbugs_programs(repair_statistics: RepairStatistics, clone: Path, program_names: list[str]) -> None:
    for name in program_names:
        buggy_source, correct_source = (
            (clone / directory_name / f"{name}.py").read_text(encoding="utf-8").strip("\n")
            for directory_name in ("python_programs", "correct_python_programs")
        )
        repair_statistics.grade_and_record(name, buggy_source, name, find_changed_lines(correct_source, buggy_source))


def grade_directory(
    repair_statistics: RepairStatistics, problem_id: str, directory: Path, sample_size: int | None
) -> None:
    """Grades a seeded sample of the .py files in `directory`, or all of them if `sample_size` is None."""
    paths = sorted(directory.glob("*.py"))
    for path in sorted(random.Random(0).sample(paths, sample_size or len(paths))):
        repair_statistics.grade_and_record(problem_id, path.read_text(encoding="utf-8"), path.name)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-v", "--verbose", action="store_true")
    parser.add_argument("--sandbox", default="auto")
    subparsers = parser.add_subparsers(dest="data_set", required=True)
    parser.set_defaults(problems=None)
    bugs_parser = subparsers.add_parser("bugs", help="Incorrect solutions to the bundled problems.")
    bugs_parser.add_argument("set_names", nargs="*", choices=SET_NAMES)
    subparsers.add_parser("combinations", help="Two and three known mistakes in each bundled reference.")
    subparsers.add_parser("exhaustive", help="A search that finds no fix, on each bundled problem.")
    directory_parser = subparsers.add_parser("directory", help="Incorrect solutions to one problem, one per file.")
    directory_parser.add_argument("problems")
    directory_parser.add_argument("problem")
    directory_parser.add_argument("directory", type=Path)
    directory_parser.add_argument("--sample", type=int)
    subparsers.add_parser("quixbugs").add_argument("clone", type=Path)
    return parser.parse_args()


def run_benchmark(grader: Grader, options: argparse.Namespace) -> None:
    if options.data_set == "combinations":
        measure_mistake_combinations(grader)
    elif options.data_set == "exhaustive":
        measure_exhaustive_searches(grader)
    elif options.data_set == "bugs":
        for set_name in options.set_names or SET_NAMES:
            print(f"The {set_name} set")
            repair_statistics = RepairStatistics(grader, options.verbose)
            grade_wrong_solutions(repair_statistics, set_name)
            repair_statistics.print_summary()
    else:
        repair_statistics = RepairStatistics(grader, options.verbose)
        if options.data_set == "quixbugs":
            grade_quixbugs_programs(repair_statistics, options.clone, sorted(grader.bank.problem_ids))
        else:
            grade_directory(repair_statistics, options.problem, options.directory, options.sample)
        repair_statistics.print_summary()


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary_bank:
        if options.data_set == "quixbugs":
            write_quixbugs_problems(options.clone, Path(temporary_bank))
            options.problems = temporary_bank
        with Grader(options.problems, sandbox=options.sandbox) as grader:
            run_benchmark(grader, options)


if __name__ == "__main__":
    main()
