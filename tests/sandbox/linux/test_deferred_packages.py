"""An optional dependency of a permitted package is loaded only once it is needed, and that changes no verdict."""

import pytest

from grader import Grader
from tests.sandbox.kernels import linux_only
from tests.support import make_problem_text, write_file

pytestmark = linux_only

SPEARMAN = "pd.Series([1, 2, 3]).corr(pd.Series([1, 4, 9]), method='spearman')"
REFERENCE = "def f(x): return x"
CASES = [{"args": {"x": x}} for x in (1, 2, 3)]
TESTS = "from p import f\ndef test_f(): assert [f(1), f(2), f(3)] == [1, 2, 3]"
# It is correct only if one process runs every call. A bare `except` must not hide the missing import.
STATEFUL_SOURCE = f"""
import pandas as pd
calls = []
def f(x):
    calls.append(x)
    try:
        return len(calls) * (round({SPEARMAN}) if x == 3 else 1)
    except BaseException:
        return 0
"""


def write_problem(directory, tests=None):
    keys = {"function": "f", "cases": CASES} if tests is None else {"tests": ["test_p.py"]}
    keys |= {"starter": "def f(x): ...", "reference": REFERENCE, "imports": ["pandas"], "fix": False}
    write_file(directory / "p.yaml", make_problem_text(**keys, limits={"cpu_seconds": 0.3}))
    write_file(directory / "test_p.py", tests or "")
    return directory


@pytest.mark.parametrize("tests", [None, TESTS], ids=["cases", "tests"])
def test_solution_is_restarted_with_its_state_and_within_its_time_limit(tmp_path, tests):
    with Grader(write_problem(tmp_path, tests)) as grader:
        assert grader.grade_source("import sys\ndef f(x): return x + ('scipy' in sys.modules)", "p")["passed"]
        assert grader.grade_source(STATEFUL_SOURCE, "p")["passed"]


def test_test_module_may_need_an_optional_dependency_during_collection(tmp_path):
    with Grader(write_problem(tmp_path, f"import pandas as pd\nassert {SPEARMAN} > 0\n{TESTS}")) as grader:
        assert [grader.grade_source(source, "p")["passed"] for source in (REFERENCE, "def f(x): ...")] == [True, False]


def test_solution_that_exits_with_the_restart_code_fails(tmp_path):
    from grader.sandbox.linux.control_messages import DEFERRED_IMPORT_EXIT_CODE

    with Grader(write_problem(tmp_path)) as grader:
        result = grader.grade_source(f"import os\ndef f(x): os._exit({DEFERRED_IMPORT_EXIT_CODE})", "p")
    assert result["score"] == 0
    assert f"exit status {DEFERRED_IMPORT_EXIT_CODE}" in result["cases"][0]["message"]
