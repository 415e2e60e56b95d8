"""The keys `tests`, `module` and `deselect`: their errors, the files that they bring, and the cache."""

import pytest

from grader import Grader
from grader.problems.bank import ProblemBank
from grader.problems.suites import reading
from grader.problems.suites.errors import ReferenceTestError
from grader.utils.errors import ProblemError
from tests.suites.support import REFERENCE, get_statuses, write_bank
from tests.support import write_file

TEST = "from returns import discount\ndef test_one(): assert discount([1], 1) == [1]\n"
CASES = [{"args": {"rewards": [1], "gamma": 1}}]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tests": None}, "expected at least one entry in `cases` or in `tests`"),
        ({"tests": None, "cases": CASES, "function": "discount", "module": "m"}, "module: it applies only to `tests`"),
        ({"round": 2}, "round: it applies only to `cases`"),
        ({"cases": CASES}, "give either the key `function`"),
        ({"problem_id": "hw-1"}, "the tests cannot import `hw-1`. Add the key `module`"),
        ({"tests": ["missing.py"]}, "tests[0]: `missing.py` cannot be read"),
        ({"tests": ["../outside.py"]}, "is not inside the bank directory"),
        ({"tests": ["test_a.py", "empty"]}, "tests[1]: `empty` has no file named test_*.py"),
        ({"tests": ["returns.yaml"]}, "is a problem file"),
        ({"tests": ["invalid.py"]}, "invalid.py, line 2, cannot be parsed"),
        ({"tests": [{"path": "test_a.py", "hiden": True}]}, "unknown key. Did you mean `hidden`?"),
        ({"tests": [{"path": "test_a.py", "hidden": True}], "files": ["test_a.py"]}, "test_a.py has hidden tests"),
        ({"starter": {"ops.py": ""}}, "must both be packages"),
        ({"starter": {"../ops.py": ""}}, "expected the path of a module in the package"),
        ({"starter": {"ops.py": "def f(:"}}, "line 1 of the starter's returns/ops.py is not Python"),
        ({"starter": {"ops.py": ""}, "reference": None}, "no reference. Add the key `reference`, or write the package"),
    ],
)
def test_invalid_keys_are_reported(tmp_path, keys, message):
    files = {"test_a.py": TEST, "empty/helper.py": "", "invalid.py": "x = 1\ndef f(:"}
    bank = ProblemBank(write_bank(tmp_path, files, **{"tests": ["test_a.py"]} | keys))
    with pytest.raises(ProblemError) as error:
        problem = bank.load_problem(bank.problem_ids[0])
        assert problem.sha256
    assert message in str(error.value)


def test_a_test_file_brings_only_the_files_that_it_loads(tmp_path):
    files = {
        "conftest.py": "pytest_plugins = ['plugin']",
        "plugin.py": "",
        "tests/__init__.py": "",
        "tests/test_a.py": "from . import helper\nimport returns\nopen(f'tests/case{1}.txt')",
        "tests/helper.py": "from pathlib import Path\nDATA = Path(__file__).parent / 'data'",
        "tests/data/nested/rows.csv": "",
        "tests/case1.txt": "",
        "tests/returns.py": "",
        "tests/test_other_problem.py": "",
        "tests/other.csv": "",
    }
    suite_files = (
        ProblemBank(write_bank(tmp_path, files, tests=["tests/test_a.py"])).load_problem("returns").suite_files
    )
    unused_paths = {"tests/returns.py", "tests/test_other_problem.py", "tests/other.csv"}
    assert suite_files.contents.keys() == files.keys() - unused_paths
    assert suite_files.targets == ["tests/test_a.py"]


def test_too_many_test_files_are_refused(tmp_path):
    files = {f"tests/test_{index}.py": "" for index in range(reading.MAX_TEST_FILES + 1)}
    with pytest.raises(ProblemError, match="exceed the limit of 1,000 files and 64 MB"):
        assert ProblemBank(write_bank(tmp_path, files, tests=["tests"])).load_problem("returns").suite_files


def test_tests_that_the_reference_fails_are_errors_until_they_are_deselected(tmp_path):
    test = TEST + (
        "import pytest\n"
        "@pytest.mark.parametrize('n', [1, 2])\ndef test_bad(n): assert discount([n], 1) == [0]\n"
        "@pytest.mark.hidden\ndef test_negative(): discount([1], -1)\n"
        "@pytest.mark.skip\ndef test_skipped(): pass\n"
    )
    bank = write_bank(tmp_path, {"test_a.py": test}, tests=["test_a.py"])
    with Grader(bank) as grader:
        with pytest.raises(ReferenceTestError, match="the reference does not pass 3 tests") as error:
            grader.get_answer_key("returns")
        reasons = dict(error.value.failures)
        assert list(reasons) == ["test_a.py::test_bad[1]", "test_a.py::test_bad[2]", "test_a.py::test_negative"]
        assert "[2] == [0]" in reasons["test_a.py::test_bad[2]"]
        assert "ValueError: gamma is negative" in reasons["test_a.py::test_negative"]

        write_bank(tmp_path, {}, tests=["test_a.py"], deselect=["test_a.py::test_bat"])
        with pytest.raises(ProblemError, match=r"deselect\[0\]: no test has the node id"):
            grader.get_answer_key("returns")

        write_bank(tmp_path, {}, tests=["test_a.py"], deselect=["test_a.py::test_bad", "test_a.py::test_negative"])
        assert get_statuses(grader.grade_source(REFERENCE, "returns")) == {"test_one": "passed"}


def test_key_is_compiled_again_when_a_test_file_changes_or_appears(tmp_path):
    bank = write_bank(tmp_path, {"tests/test_a.py": TEST}, tests=["tests"])

    def list_test_names(get_sandbox):
        answer_key = ProblemBank(bank).get_answer_key("returns", get_sandbox, sandbox_name=grader.sandbox_name)
        return [test["name"] for test in answer_key["shown_tests"]["tests"]]

    with Grader(bank) as grader:
        assert list_test_names(grader.get_sandbox) == ["test_one"]
        write_file(bank / "unrelated.yaml", "")
        assert list_test_names(lambda: pytest.fail("it was compiled again")) == ["test_one"]
        write_file(bank / "tests/test_a.py", TEST.replace("test_one", "test_two"))
        assert list_test_names(grader.get_sandbox) == ["test_two"]
        write_file(bank / "tests/test_b.py", TEST)
        assert list_test_names(grader.get_sandbox) == ["test_two", "test_one"]
