"""If the reference only prints or raises, the error suggests a script that works when it is pasted."""

import pytest
import yaml

from grader import GraderError

STARTER = "import numpy as np\ndef f(x: np.ndarray): ..."
DEFAULT_CALL_CASE = {"args": {"x": [1, 2]}}
SCRIPT_CASE = {"script": "x = np.array([1, 2])\nf(x)"}
CUSTOM_ERROR = "class Empty(Exception): pass\ndef f(x): raise Empty"


@pytest.mark.parametrize("case", [DEFAULT_CALL_CASE, SCRIPT_CASE], ids=["call", "script"])
@pytest.mark.parametrize(
    ("reference", "incorrect_source"),
    [
        ("def f(x): print(x * 2)", "def f(x): print(x)"),
        ("def f(x): raise ValueError(x.size)", "def f(x): return None"),
        (CUSTOM_ERROR, "def f(x): raise KeyError"),
    ],
    ids=["prints", "raises", "raises_custom_exception"],
)
def test_suggested_script_accepts_reference_and_rejects_incorrect_solution(
    make_problem_grader, case, reference, incorrect_source
):
    problem_keys = {"function": "f", "starter": STARTER, "reference": reference}
    with pytest.raises(GraderError) as error:
        make_problem_grader(**problem_keys, cases=[case])(reference)
    suggestion = yaml.safe_load(str(error.value).partition("this script:\n")[2])
    grade = make_problem_grader(**problem_keys, cases=[case | suggestion])
    assert [grade(source, fix=False)["passed"] for source in (reference, incorrect_source)] == [True, False]
