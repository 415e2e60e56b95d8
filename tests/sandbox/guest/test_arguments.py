"""The default call: argument conversion, modified arguments, result types, tolerances and seeding."""

import numpy as np
import pytest

from grader import GraderError
from grader.reports.text import format_result
from tests.support import collapse_whitespace, get_violation_ids

STARTER_HEADER = """\
import numpy as np, numpy.typing as npt
from typing import *
from numpy import ndarray as Array
Vector = np.ndarray
"""
DESCRIBE_ARGUMENT = """
def f(x):
    inner = list(x.values() if isinstance(x, dict) else x)[0] if hasattr(x, "__len__") else None
    return f"{type(x).__name__} {getattr(x, 'dtype', type(inner).__name__)}"
"""


@pytest.mark.parametrize(
    ("annotation", "value", "expected_types"),
    [
        ("np.ndarray", [1, 2], "ndarray int64"),
        ("np.ndarray", [1, 2.5], "ndarray float64"),
        ("'np.ndarray'", [True], "ndarray bool"),
        ("npt.NDArray[np.float32]", [1, 2], "ndarray float32"),
        ("npt.NDArray[np.floating]", [1, 2], "ndarray float64"),
        ("np.ndarray[Any, np.dtype[np.int8]]", [1], "ndarray int8"),
        ("Optional[Vector]", [1], "ndarray int64"),
        ("Array | None", None, "NoneType NoneType"),
        ("Float[np.ndarray, 'n']", [1], "ndarray float64"),
        ("Annotated[np.ndarray, 'n']", [1], "ndarray int64"),
        ("Sequence[np.ndarray]", [[1], [2, 3]], "list ndarray"),
        ("dict[str, np.ndarray]", {"w": [1]}, "dict ndarray"),
        ("tuple", [[1], 2], "tuple list"),
        ("Tuple[np.ndarray, int]", [[1], 2], "tuple ndarray"),
        ("tuple[tuple, ...]", [[1], [2]], "tuple tuple"),
        ("list[tuple]", [["a", 1]], "list tuple"),
        ("set[int]", [1], "set int"),
        ("np.ndarray | list", [1], "list int"),
        ("npt.ArrayLike", [1, 2.5], "list int"),
        ("str | np.ndarray", "mean", "str str"),
        ("float", 1, "int NoneType"),
    ],
)
def test_argument_is_converted_to_its_annotated_type(make_problem_grader, annotation, value, expected_types):
    starter = f"{STARTER_HEADER}def f(x: {annotation}): ..."
    grade = make_problem_grader(
        function="f", starter=starter, reference=DESCRIBE_ARGUMENT, cases=[{"args": {"x": value}}], fix=False
    )
    result = grade("def f(x): return ''")
    (case,) = result["cases"]
    assert case["expected"] == expected_types
    namespace = {"np": np}
    exec(DESCRIBE_ARGUMENT, namespace)
    assert eval(case["call"], namespace) == expected_types


def create_function_problem(
    make_problem_grader, reference, signature="xs", cases=({"xs": [3, 1, 2]}, {"xs": [1]}), **keys
):
    """Returns a function that grades source against a problem with one function `f`, without the repair search."""
    keys = {"fix": False, **keys}
    cases = [{"args": args} for args in cases]
    return make_problem_grader(
        function="f", starter=f"def f({signature}): ...", reference=reference, cases=cases, **keys
    )


def test_argument_modified_by_the_reference_may_be_modified_in_every_case(make_problem_grader):
    cases = {"xs": [3, 1], "ys": [0]}, {"xs": [1], "ys": [0]}
    grade = create_function_problem(make_problem_grader, "def f(xs, ys): xs.sort(); return xs", "xs, ys", cases)
    assert grade("def f(xs, ys): return sorted(xs)")["passed"]
    assert grade("def f(xs, ys): return [xs.pop(xs.index(min(xs))) for _ in list(xs)]")["passed"]
    assert get_violation_ids(grade("def f(xs, ys): ys.pop(); return sorted(xs)")) == ["modified_argument"]


def test_modified_array_argument_is_detected(make_problem_grader):
    grade = create_function_problem(make_problem_grader, "def f(xs): return xs * 2", "xs: np.ndarray")
    assert get_violation_ids(grade("def f(xs): xs *= 2; return xs")) == ["modified_argument"]
    assert grade("def f(xs): xs = xs * 2; return xs")["passed"]


@pytest.mark.parametrize("signature", ["xs", "xs: np.ndarray"])
def test_modified_argument_is_the_result_if_the_reference_returns_none(make_problem_grader, signature):
    grade = create_function_problem(make_problem_grader, "def f(xs): xs.sort()", signature)
    assert grade("def f(xs): xs[:] = sorted(xs); return object()")["passed"]
    result = grade("def f(xs): return sorted(xs)")
    assert (result["score"], result["cases"][0]["got"], result["cases"][0]["expected"]) == (0.5, [3, 1, 2], [1, 2, 3])
    assert "Change `xs` in place" in collapse_whitespace(format_result(result))


@pytest.mark.parametrize(
    ("reference", "correct", "incorrect", "message"),
    [
        ("set(xs)", "frozenset(map(float, xs))", "set(xs[1:]) | {9}", "lacks 3, and has the extra 9"),
        ("set(xs)", "set(np.array(xs))", "xs", "should be a set of 3 items, but it is a list"),
        ("sorted(xs)", "np.sort(xs)", "set(xs)", "but it is a set"),
        ("{(x, 'a'): x for x in xs}", "{(np.int64(x), 'a'): x for x in xs}", "{(x, 'a'): 1 for x in xs}", "[(3, 'a')]"),
        ("np.fft.fft(xs)", "list(np.fft.fft(xs).astype('complex64'))", "np.fft.fft(xs).conj()", "expected 1.5+0.866"),
        ("[0.5, 1]", "[0.5, 1 + 0j]", "[0.5, np.complex128(1 + 2j)]", "got 1+2j"),
        ("xs, 1, 2", "[xs, 1, 2]", "xs, 0, 2", "Wrong: [1]. Right: [0] and [2]."),
        ("{1: 2, 0: 3}", "{True: 2, False: 3}", "{True: 2, False: 4}", "Wrong: [0]. Right: [1]."),
        ("{frozenset([8, 0]): 1}", "{frozenset([0, 8]): 1}", "{frozenset([0]): 1}", "Wrong keys"),
        ("dict(a=1, b=2)", "dict(b=2, a=1)", "dict(a=1, b=3)", "Wrong: ['b']. Right: ['a']."),
    ],
)
def test_result_of_each_type_is_compared_and_described(make_problem_grader, reference, correct, incorrect, message):
    source = "import numpy as np\ndef f(xs): return {}".format
    grade = create_function_problem(make_problem_grader, source(reference))
    assert grade(source(correct))["passed"]
    assert message in grade(source(incorrect))["cases"][0]["message"]


def test_yaml_list_key_becomes_a_tuple(make_problem_grader):
    source = "def f(q): return {(a, s): q[s, a] for s, a in q}"
    cases = "cases: [{args: {q: {[0, 1]: 5}}, expected: {[1, 0]: 5}}]"
    grade = make_problem_grader(
        f"{{title: T, statement: S, function: f, starter: {source!r}, reference: {source!r}, {cases}}}"
    )
    assert grade(source)["passed"]


def test_reference_that_returns_a_function_is_rejected_with_advice(make_problem_grader):
    with pytest.raises(GraderError, match=r"p\.yaml:\d+: .*type function.* what a call of it gives"):
        create_function_problem(make_problem_grader, "def f(xs): return lambda: xs")("")


@pytest.mark.parametrize(
    ("expected", "actual", "keys", "should_pass"),
    [
        ([1.5, -1e9, 7], [0, -1e9, 0], {}, False),
        ([1.5, -1e9, 7], [1.501, -1e9, 7], {}, False),
        ([0.0, -1e9, -1e9], [1, -1e9, -1e9], {}, False),
        ([250000, 0.0175], [250000, -1.5], {}, False),
        ([250000, 300000, 0.0175], [250000, 300000, 0.018], {}, False),
        ([0.0175, *range(250_000, 250_020)], [-1.5, *range(250_000, 250_020)], {}, False),
        ([1.5, -1e9, 7], [1.500001, -1e9 + 64, 7], {}, True),
        ([1000, 0.5], [1000, 9], {"tolerance": 0.01}, False),
        ([1000, 0.5], [1009, 0.514], {"tolerance": 0.01}, True),
        (1080000.25, 1080001.25, {"round": 2}, False),
        (1080000.25, 1080000.3, {"round": 2}, False),
        *[([1.0] * n, [1.25] * n, {"tolerance": {"absolute": 0.25, "relative": 0}}, True) for n in (8, 9)],
        *[([1.0] * n, [1.2500001] * n, {"tolerance": {"absolute": 0.25, "relative": 0}}, False) for n in (8, 9)],
    ],
)
def test_tolerance_is_relative_to_each_element(make_problem_grader, expected, actual, keys, should_pass):
    for reference in ("def f(xs): return xs", f"def f(xs): return {expected}"):  # With noise and without.
        grade = create_function_problem(make_problem_grader, reference, cases=[{"xs": expected}], **keys)
        assert grade(f"def f(xs): return {actual}")["passed"] == should_pass


@pytest.mark.parametrize(
    "xs",
    [
        [3000.1, -2999.9, 0.01, 7000.3, -7000.4],
        [0.01, 12345.678, -12345.678, 0.3],
        [0.01, 12345.678, -12345.67801, 0.3],
        np.random.default_rng(0).normal(0, 300, 5000).round(2).tolist(),
    ],
    ids=["cancelling", "opposites", "neighbours", "long"],
)
def test_float32_cumulative_sum_with_cancellation_passes(make_problem_grader, xs):
    source = "import numpy as np\ndef f(xs): return np.cumsum(xs, dtype='{}')".format
    grade = create_function_problem(make_problem_grader, source("float64"), cases=[{"xs": xs}])
    assert grade(source("float32"))["passed"]
    assert not grade(source("float16"))["passed"]


RANDOM_EXPRESSIONS = {
    "random": "random.random(), random.Random().random()",
    "numpy": "np.random.rand(), np.random.RandomState().rand()",
    "generators": "np.random.default_rng().random(), np.random.default_rng().random()",
    "global generators": "SHARED.random(), BOX.rng.random()",
}


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_every_random_source_is_seeded_for_each_case(make_problem_grader, sandbox):
    source = "import random, numpy as np\nSHARED = np.random.default_rng()\n"
    source += "import types\nBOX = types.SimpleNamespace(rng=np.random.default_rng(1))\n"
    source += f"def f(xs): return [{', '.join(RANDOM_EXPRESSIONS.values())}]"
    cases = [{"args": {"xs": 0}, "hidden": True}, {"args": {"xs": 0}}, {"args": {"xs": 0}}]
    grade = make_problem_grader(
        sandbox=sandbox, function="f", starter="def f(xs): ...", reference=source, cases=cases, fix=False
    )
    assert grade(f"import numpy\nother = numpy.random.default_rng(2)\n{source}\nf(0)")["passed"]
    first, second, _ = grade("def f(xs): return []")["cases"]
    assert len({*first["expected"], *second["expected"]}) == 15  # Only the explicitly seeded generator repeats a value.
    assert "np.random.seed(" in first["call"]
