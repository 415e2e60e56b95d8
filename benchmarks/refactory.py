"""Converts the Refactory data set, which has real students' programs, into a class to grade.

The input is the `data` directory in data.zip of github.com/githubhuyang/refactory. Question 2 is omitted, because its
tests call three functions and EvalPlus accepts only one.
"""

import ast
import json
import shutil
from pathlib import Path

from benchmarks.workload import BenchmarkClass, PeerProblem

QUESTIONS = ("question_1", "question_3", "question_4", "question_5")


def write_refactory_class(data_directory: Path, output_directory: Path) -> BenchmarkClass:
    """Writes the problems and submissions. Learner n gets the nth program of each question that has that many."""
    bank = output_directory / "problems"
    submissions_directory = output_directory / "class"
    bank.mkdir(parents=True)
    peer_problems = {}
    expected_verdicts = {}
    for question in QUESTIONS:
        peer_problems[question] = _write_problem(data_directory / question, bank / f"{question}.yaml")
        code_directory = data_directory / question / "code"
        program_paths = [*code_directory.glob("correct/*.py"), *code_directory.glob("wrong/*.py")]
        # Sorting by the number that ends each name interleaves correct and incorrect programs.
        program_paths.sort(key=lambda path: path.name[-7:])
        for index, program_path in enumerate(program_paths):
            learner_directory = submissions_directory / f"{index:06}"
            learner_directory.mkdir(parents=True, exist_ok=True)
            submission_path = shutil.copyfile(program_path, learner_directory / f"{question}.py")
            expected_verdicts[submission_path] = program_path.parent.name == "correct"
    return BenchmarkClass(bank, submissions_directory, peer_problems, expected_verdicts)


def _write_problem(question_directory: Path, problem_path: Path) -> PeerProblem:
    """Writes a problem file with one script case for each of the question's tests, which are single calls."""
    reference = (question_directory / "code" / "reference" / "reference.py").read_text()
    (function,) = ast.parse(reference).body
    calls = [path.read_text().strip() for path in sorted(question_directory.glob("ans/input_*"))]
    problem = {
        "title": question_directory.name,
        "statement": (question_directory / "description.txt").read_text(),
        "function": function.name,
        "starter": f"def {function.name}({ast.unparse(function.args)}):\n    ...\n",
        "reference": reference,
        "cases": [{"script": call} for call in calls],
    }
    problem_path.write_text(json.dumps(problem))
    inputs = [list(map(ast.literal_eval, ast.parse(call, mode="eval").body.args)) for call in calls]
    outputs = [ast.literal_eval(path.read_text()) for path in sorted(question_directory.glob("ans/output_*"))]
    return PeerProblem(function.name, inputs, outputs, atol=0)
