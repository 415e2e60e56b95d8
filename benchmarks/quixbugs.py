"""Converts a clone of jkoppel/QuixBugs into problems, for `python -m benchmarks.fixes quixbugs`."""

import ast
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

# Pairs of program name and case index. The data set's own tests skip these as too slow.
_SLOW_CASES = {("knapsack", 9), ("levenshtein", 3)}
_GENERATOR_PROGRAMS = ("flatten", "kheapsort")


def write_quixbugs_problems(clone: Path, bank: Path) -> None:
    """Writes a problem to `bank` for each program, with only that program's tests as cases."""
    names = sorted(path.stem.removeprefix("test_") for path in clone.glob("python_testcases/test_*.py"))
    shutil.copy(clone / "python_testcases" / "node.py", bank)
    for name in names:
        json_path = clone / "json_testcases" / f"{name}.json"
        if json_path.exists():
            scripts = _convert_json_cases(name, json_path)
        else:
            scripts = _convert_test_functions(clone / "python_testcases" / f"test_{name}.py")
        problem = {
            "title": name,
            "statement": name,
            "defines": [name],
            "starter": f"def {name}(*args): ...",
            "reference": (clone / "correct_python_programs" / f"{name}.py").read_text(encoding="utf-8"),
            "files": ["node.py"],
            "cases": [{"script": script} for script in scripts],
        }
        (bank / f"{name}.yaml").write_text(json.dumps(problem), encoding="utf-8")


def _convert_json_cases(program_name: str, json_path: Path) -> Iterator[str]:
    """Yields a script that prints the program's result, for each line of `json_path`."""
    for index, line in enumerate(json_path.read_text(encoding="utf-8").strip().split("\n")):
        if (program_name, index) not in _SLOW_CASES:
            call = f"{program_name}(*{json.loads(line)[0]!r})"
            yield f"print(list({call}))" if program_name in _GENERATOR_PROGRAMS else f"print({call})"


def _convert_test_functions(test_path: Path) -> Iterator[str]:
    """Yields a script for each test function in `test_path`, which prints the values that the test asserts on."""
    statements = ast.parse(test_path.read_text(encoding="utf-8")).body
    setup_lines = ["from node import Node", *(ast.unparse(node) for node in statements if isinstance(node, ast.Assign))]
    for function in statements:
        if isinstance(function, ast.FunctionDef):
            body = function.body[1:] if ast.get_docstring(function) else function.body
            yield "\n".join([*setup_lines, *map(_replace_assert_with_print, body)])


def _replace_assert_with_print(statement: ast.stmt) -> str:
    """Returns the source of `statement`, or for an `assert`, a call that prints the value under test."""
    if not isinstance(statement, ast.Assert):
        return ast.unparse(statement)
    condition = statement.test
    # A Node cannot be printed, so a comparison with one is printed whole.
    if isinstance(condition, ast.Compare) and not ast.unparse(condition.comparators[0]).startswith("node"):
        value = condition.left
    elif isinstance(condition, ast.UnaryOp):
        value = condition.operand
    else:
        value = condition
    return f"print({ast.unparse(value)})"
