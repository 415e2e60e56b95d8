"""Where an array is expected, a solution's pandas objects are compared as arrays of their values."""

from tests.sandbox.kernels import linux_only
from tests.support import get_violation_ids

pytestmark = linux_only
PROBLEM_KEYS = {"function": "f", "starter": "def f(xs): ...", "imports": ["numpy", "pandas"], "fix": False}
CASES = [{"args": {"xs": [3, 1, 2]}}]


def create_solution(expression):
    return f"import numpy as np, pandas as pd\ndef f(xs): return {expression}"


def test_pandas_objects_pass_for_vectors_and_matrices(make_problem_grader):
    template = "{{'vector': {0}, 'rows': [{0}, {0}], 'names': {1}, 'table': ({2}, 1)}}"
    grade = make_problem_grader(
        **PROBLEM_KEYS, cases=CASES, reference=create_solution(template.format("xs", "['a', 'b']", "np.c_[xs, xs]"))
    )
    for constructor in (
        "pd.Series({})",
        "pd.Series({}).convert_dtypes().rename(str)",
        "pd.Series({}, dtype=object)",
        "pd.Index({})",
        "pd.array({})",
        "pd.Categorical({})",
    ):
        result = template.format(
            constructor.format("xs"), constructor.format("['a', 'b']"), "pd.DataFrame({'x': xs, 'y': xs})"
        )
        assert grade(create_solution(result))["passed"], constructor


def test_series_is_compared_in_order_and_is_not_an_ndarray(make_problem_grader):
    grade = make_problem_grader(
        **PROBLEM_KEYS, cases=CASES, reference=create_solution("np.array(xs)"), returns="ndarray"
    )
    assert get_violation_ids(grade(create_solution("pd.Series(xs)"))) == ["wrong_type"]
    for expression in ("pd.Series(xs).sort_values()", "pd.to_datetime(pd.Series(xs))", "pd.array([3, None, 2])"):
        assert grade(create_solution(expression))["score"] == 0, expression


def test_checker_receives_a_series_as_an_array(make_problem_grader):
    check = "def check(args, got, expected): return type(got) is np.ndarray and got.sum() == 6"
    grade = make_problem_grader(**PROBLEM_KEYS, cases=CASES, reference=create_solution("np.array(xs)"), check=check)
    assert grade(create_solution("pd.Series(xs)"))["passed"]
