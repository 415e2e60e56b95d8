"""A starter, a reference and a solution that are packages."""

import pytest

from grader import Grader
from tests.suites.support import get_statuses, write_bank
from tests.support import get_diagnosis_ids, make_zip, parse_results, run_cli, write_file

STARTER = {
    "__init__.py": "from .ops import *\n",
    "ops.py": "def add(a, b):\n    ...\n",
    "lists/sums.py": "from ..ops import add\ndef total(xs):\n    ...\n",
}
SOLUTION = STARTER | {
    "ops.py": "def add(a, b):\n    return a + b\n",
    "lists/sums.py": "from functools import reduce\nfrom ..ops import add\ndef total(xs): return reduce(add, xs)",
}
TESTS = """
    import mini
    from mini.lists.sums import total

    def test_add():
        assert mini.add(1, 2) == 3
        assert mini.add(5, -3) == 2

    def test_total():
        assert total([1, 2, 4]) == 7
        assert total([8, 3]) == 11
"""


def write_package(directory, files):
    for path, text in files.items():
        write_file(directory / path, text)


@pytest.fixture(scope="module")
def bank(tmp_path_factory, isolated_home):
    directory = tmp_path_factory.mktemp("package")
    write_package(directory / "solutions/sums", SOLUTION)
    mistakes = [{"id": "product", "message": "That multiplies.", "edit": {"a + b": "a * b"}}]
    keys = {"starter": STARTER, "reference": None, "module": "mini", "mistakes": mistakes}
    return write_bank(directory, {"test_mini.py": TESTS}, "sums", tests=["test_mini.py"], **keys)


def test_check_grades_a_started_package_once(bank, tmp_path):
    assert run_cli("start", "sums", "--problems", bank, cwd=tmp_path).returncode == 0
    write_file(tmp_path / "mini/ops.py", SOLUTION["ops.py"])
    with Grader(bank) as grader:
        [result] = grader.grade_file(tmp_path / "mini")
        assert get_statuses(result) == {"test_add": "passed", "test_total": "wrong"}
        write_package(tmp_path / "mini", SOLUTION)
        results = grader.grade_files(sorted((tmp_path / "mini").rglob("*.py")))
    assert [(result["problem"], result["passed"]) for result in results if result["problem"]] == [("sums", True)]


def test_grade_finds_each_learners_package(bank, tmp_path):
    write_package(
        tmp_path / "class/ada/repo/mini",
        SOLUTION | {"ops.py": "from .extra import add", "extra.py": SOLUTION["ops.py"]},
    )
    write_file(tmp_path / "class/ada/repo/test_mini.py", "from mini import add\nassert add(1, 1) == 2")
    write_file(tmp_path / "class/bob/ops.py", SOLUTION["ops.py"])  # The starter supplies the other files.
    (tmp_path / "class/eve").mkdir()
    files = SOLUTION | {"ops.py": "def add(x, y): return y * x"}
    (tmp_path / "class/eve/work.zip").write_bytes(make_zip({f"mini/{path}": text for path, text in files.items()}))
    process = run_cli("grade", "class", "--problems", bank, "--format", "json", "--jobs", 1, cwd=tmp_path)
    results = {result["learner"]: result for result in parse_results(process) if result["problem"]}
    assert {learner: result["score"] for learner, result in results.items()} == {"ada": 1, "bob": 0.5, "eve": 0}
    assert get_diagnosis_ids(results["eve"]) == ["product"]
    assert not any("note" in result for result in results.values())


def test_forbid_applies_to_every_module(tmp_path):
    keys = {"starter": STARTER, "reference": SOLUTION, "module": "mini", "forbid": ["sum"]}
    bank = write_bank(tmp_path, {"test_mini.py": TESTS}, tests=["test_mini.py"], **keys)
    write_package(tmp_path / "mini", SOLUTION | {"lists/sums.py": "def total(xs):\n    return sum(xs)\n"})
    with Grader(bank) as grader:
        [result] = grader.grade_file(tmp_path / "mini")
    assert result["score"] == 0
    assert "without `sum`" in result["message"]


@pytest.mark.parametrize(
    ("path", "correct_text", "wrong_text", "line"),
    [("ops.py", "a + b", "a - b", 2), ("lists/sums.py", "reduce(add, xs)", "reduce(add, xs, 1)", 3)],
)
def test_fix_names_the_module_and_its_line(bank, tmp_path, path, correct_text, wrong_text, line):
    write_package(tmp_path / "class/ada/mini", SOLUTION | {path: SOLUTION[path].replace(correct_text, wrong_text)})
    with Grader(bank) as grader:
        [result] = grader.grade_file(tmp_path / "class/ada/mini", reveal=True)
    assert result["fix"]["message"].startswith(f"In mini/{path}, look at")
    assert [(location["file"], location["line"]) for location in result["fix"]["marked"]] == [(f"mini/{path}", line)]
    assert result["fix"]["patched"].replace(", 0)", ")") == SOLUTION[path]
    run_cli("grade", "class", "--problems", bank, "--out", "out", cwd=tmp_path)
    assert f"In mini/{path}, look at" in (tmp_path / "out/feedback/ada.txt").read_text()
