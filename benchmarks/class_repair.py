"""Measures the repair search of `grade` on Refactory's student programs: its coverage, its precision and its cost.

python -m benchmarks.class_repair DATA_DIRECTORY QUESTION_NUMBER... [--fraction F] [--cases script|args] [-v]
"""

import argparse
import ast
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from grader import Grader
from grader.course.database import open_database
from grader.feedback.unfinished_code import list_unwritten_functions
from grader.models.results import Fix, Result
from grader.models.source import Source
from grader.repair.subproblems import find_case_scopes

FRESH_INPUT_COUNT = 300
FORBIDDEN_NAMES = {4: ["sorted"]}
MONTHS = ("January", "February", "May", "June")


def generate_valid_call(question: int, rng: random.Random) -> str:
    """Returns a random call that meets the preconditions in the description of `question`."""
    numbers = [rng.randint(-9, 9) for _ in range(rng.randint(1, 8))]
    match question:
        case 1:
            return f"search({rng.randint(-10, 10)}, {rng.choice((list, tuple))(sorted(set(numbers)))})"
        case 2:
            birthdays = tuple(rng.sample([(month, day) for month in MONTHS for day in "1234"], len(numbers)))
            function = rng.choice(("unique_day", "unique_month", "contains_unique_day"))
            return f"{function}({rng.choice('1234' if function == 'unique_day' else MONTHS)!r}, {birthdays})"
        case 3:
            return f"remove_extras({numbers})"
        case 4:
            return f"sort_age({[(rng.choice('MF'), age) for age in rng.sample(range(1, 60), len(numbers))]})"
    return f"top_k({numbers}, {rng.randint(1, len(numbers))})"


def write_problem(path: Path, directory: Path, question: int, calls: list[str], case_style: str) -> None:
    """Writes a problem with a case for each of `calls`. The global constants in them are replaced by their values."""
    reference = (directory / "code" / "reference" / "reference.py").read_text()
    functions = ast.parse(reference).body
    for node in ast.parse(read_preamble(directory)).body:
        if isinstance(node, ast.Assign):
            calls = [call.replace(node.targets[0].id, ast.unparse(node.value)) for call in calls]
    cases: list[dict[str, Any]] = [{"script": call} for call in calls]
    if case_style == "args":
        names = [parameter.arg for parameter in functions[0].args.args]
        all_values = [map(ast.literal_eval, ast.parse(call, mode="eval").body.args) for call in calls]
        cases = [{"args": dict(zip(names, values, strict=True))} for values in all_values]
    problem = {
        "title": directory.name,
        "statement": (directory / "description.txt").read_text(),
        "defines": [function.name for function in functions],
        "starter": "".join(f"def {function.name}({ast.unparse(function.args)}): ...\n" for function in functions),
        "reference": reference,
        "forbid": FORBIDDEN_NAMES.get(question, []),
        "cases": cases,
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(problem))


def read_preamble(directory: Path) -> str:
    """Returns the code that the course ran before each program."""
    path = directory / "code" / "global.py"
    return path.read_text() if path.exists() else ""


def write_class(class_directory: Path, directory: Path, fraction: float) -> None:
    """Writes a seeded sample of the incorrect programs, and every correct one."""
    wrong_paths = sorted(directory.glob("code/wrong/*.py"))
    wrong_paths = random.Random(0).sample(wrong_paths, round(fraction * len(wrong_paths)))
    for path in [*wrong_paths, *directory.glob("code/correct/*.py")]:
        (class_directory / path.stem).mkdir(parents=True)
        (class_directory / path.stem / "p.py").write_text(f"{path.read_text()}\n{read_preamble(directory)}")


def measure_cpu_seconds(*arguments: object) -> float:
    """Runs `grader grade`, and returns the CPU time of all its processes."""
    before = os.times()
    command = [sys.executable, "-m", "grader", "grade", *map(str, arguments)]
    process = subprocess.run(command, check=False, capture_output=True, text=True)
    assert process.returncode in (0, 1) and "Traceback" not in process.stderr, process.stderr  # 1: a solution failed.
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def passes_written_cases(grader: Grader, source: str, result: Result) -> bool:
    """Whether `result` passes each case that reaches no unwritten function of `source`."""
    problem_grader = grader.get_problem_grader("p")
    answer_key = problem_grader.answer_key
    unwritten_names = list_unwritten_functions(answer_key, Source(source))
    scopes = find_case_scopes(source, answer_key["card"]["defines"], problem_grader.visible_cases)
    cases = (case for case, scope in zip(result["cases"], scopes, strict=True) if scope.isdisjoint(unwritten_names))
    return not result["broken"] and all(case["status"] == "passed" for case in cases)


def classify_outcome(grader: Grader, source: str, result: Result) -> str:
    """Returns what the feedback does for the incorrect `source`. Only "traced" means a fix of the whole program."""
    if not list_unwritten_functions(grader.get_answer_key("p"), Source(source)):
        return "traced" if result["fix"] else "ran no case" if "message" in result else "not traced"
    if result["fix"]:
        return "unwritten, rest traced"
    return "unwritten, rest passes" if passes_written_cases(grader, source, result) else "unwritten, rest not traced"


def measure_question(options: argparse.Namespace, question: int, root: Path) -> Counter[str]:
    directory = options.data_directory / f"question_{question}"
    calls = [path.read_text().strip() for path in sorted(directory.glob("ans/input_*"))]
    rng = random.Random(question)
    fresh_calls = [generate_valid_call(question, rng) for _ in range(FRESH_INPUT_COUNT)]
    write_problem(root / "bank" / "p.yaml", directory, question, calls, options.cases)
    write_problem(root / "fresh" / "p.yaml", directory, question, fresh_calls, "script")
    write_class(root / "class", directory, options.fraction)
    with Grader(root / "bank") as grader:
        grader.get_answer_key("p")  # Fills the cache.

    totals = Counter[str]()
    arguments = [root / "class", "--problems", root / "bank"]
    totals["ms for grades"] = round(1000 * measure_cpu_seconds(*arguments, "--format", "csv"))
    totals["ms without search"] = round(1000 * measure_cpu_seconds(*arguments, "--out", root / "plain", "--no-fix"))
    totals["ms with feedback"] = round(1000 * measure_cpu_seconds(*arguments, "--out", root / "out"))
    results = json.loads((root / "out" / "results.json").read_text())["results"]
    failed_results = [result for result in results if not result["passed"]]
    totals.update({"programs": len(results), "failed": len(failed_results)})
    with Grader(root / "bank") as grader:
        for result in failed_results:
            if result["learner"].startswith("wrong"):
                source = (root / "class" / result["learner"] / "p.py").read_text()
                totals.update(["wrong", classify_outcome(grader, source, result)])
    with open_database(root / "out") as database, Grader(root / "fresh") as grader:
        fixes = {fix["patched"]: fix for _, fix in database.iter_rows("fixes", object) if fix}
        for patched_source, fix in fixes.items():
            passes = passes_written_cases(grader, patched_source, grader.grade_source(patched_source, "p", fix=False))
            totals.update({"distinct fixes": 1, "from peers": not fix["signature"], "pass fresh inputs": passes})
            if options.verbose:
                print_fix(fix, passes=passes)
    return totals


def print_fix(fix: Fix, *, passes: bool) -> None:
    print("----", "passes" if passes else "FAILS", fix["message"], fix["patched"].strip(), sep="\n")
    for change in fix["changes"]:
        print(f"  line {change['line']} was {change['before']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("questions", type=int, nargs="+")
    parser.add_argument("--fraction", type=float, default=1.0, help="The share of the incorrect programs to grade.")
    parser.add_argument("--cases", choices=("script", "args"), default="script", help="Question 2 needs scripts.")
    parser.add_argument("-v", "--verbose", action="store_true")
    options = parser.parse_args()
    for question in options.questions:
        with tempfile.TemporaryDirectory() as root:
            print(f"question {question}:", dict(measure_question(options, question, Path(root))), flush=True)


if __name__ == "__main__":
    main()
