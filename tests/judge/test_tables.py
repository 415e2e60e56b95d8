"""DataFrames and Series as values: their encoding, comparison, diffs, and use as arguments."""

import datetime
import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.judge.comparison import find_difference, get_mismatch_indices
from grader.judge.difference_messages import explain_difference
from grader.judge.reproduction import format_argument, prepend_imports
from grader.judge.tolerance import Tolerance
from grader.models.codec import MalformedValueError, from_python, pack_value, unpack_value
from grader.models.codec.pandas_objects import restore_object
from grader.models.value_formatting import format_json_value
from grader.models.values import to_json, to_python
from tests.sandbox.kernels import linux_only
from tests.support import get_diagnosis_ids, get_violation_ids, make_problem_text, run_cli, write_file

TOLERANCE = Tolerance(1e-5, 1e-5, is_scaled=True)
SCORES = pd.DataFrame({"score": [1.5, 2.0, np.nan], "team": ["x", None, "y"]}, index=["ada", "bob", "cy"])
DATES = pd.Series(pd.to_datetime(["2027-01-01 00:00", None, "2027-01-03 12:00"]))
MIXED = pd.DataFrame(
    {
        "count": pd.array([1, None, 3]),
        "flag": pd.array([True, None, False]),
        "size": pd.Categorical(["s", "l", None], ["s", "m", "l"], ordered=True),
        "bin": pd.cut([1, 2, 9], [0, 2.5, 10]),
        "when": DATES.dt.tz_localize("Europe/Paris"),
        "never": DATES.where(DATES.isna()),
        "month": DATES.dt.to_period("M"),
        "wait": DATES - DATES[2],
        "day": [datetime.date(2027, 1, day) for day in (1, 2, 3)],
        "narrow": np.array([1, 2, 3], "float32"),
        "lists": [[1], [2, 3], []],
    }
)
TABLES = [
    SCORES,
    MIXED,
    SCORES.iloc[:0],
    SCORES[[]],
    SCORES["score"].rename_axis("learner"),
    SCORES.iloc[[0, 0, 1], [0, 0]],
    SCORES.set_axis(pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=[1, None])),
    SCORES.set_axis(pd.MultiIndex.from_arrays([["a", "a"], [1, 2]]), axis=1),
    pd.Series([1, 2, 3], DATES),
]


def explain(expected, actual):
    difference = find_difference(from_python(expected), from_python(actual), TOLERANCE)
    return difference and explain_difference(difference, get_mismatch_indices(difference, TOLERANCE), None)


@pytest.mark.parametrize("table", TABLES)
def test_table_survives_the_codec_and_its_reproduction_code(table):
    packed = pack_value(table, exact=True)
    value = unpack_value(packed, exact=True)
    *imports, expression = prepend_imports(format_argument(value)).split("\n")
    namespace = {}
    exec("\n".join(imports), namespace)
    assert_equal = pd.testing.assert_frame_equal if table.ndim == 2 else pd.testing.assert_series_equal
    assert_equal(to_python(value, restore_object), table)
    repacked = pack_value(to_python(value), exact=True)  # As for a generated argument.
    assert_equal(to_python(unpack_value(repacked, exact=True), restore_object), table)
    reproduced = eval(expression, namespace)
    assert explain(table, reproduced) is None
    assert table.empty or pack_value(reproduced, exact=True) == packed


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (SCORES, SCORES.convert_dtypes().rename_axis("name")),
        (SCORES, SCORES.astype(object).where(SCORES.notna(), None)),
        (SCORES, SCORES.assign(score=SCORES.score + 1e-7, team=SCORES.team.astype("category"))),
        (DATES, DATES.dt.as_unit("s").rename("when")),
        (pd.Series([1, 2]), pd.Series([1.0, 2.0], [0.0, 1.0])),
        (SCORES.columns, ["score", "team"]),
        (DATES[0], datetime.datetime(2027, 1, 1)),
        ([["x", 1], ["y", 2]], pd.DataFrame({"a": ["x", "y"], "b": [1, 2]})),
    ],
)
def test_equal_values_match(expected, actual):
    assert explain(expected, actual) is None


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        (SCORES, SCORES.set_axis(["bob", "ada", "cy"]), "with 'bob' at position 0 in place of 'ada'"),
        (SCORES, SCORES[["team", "score"]], "Wrong column labels: the result has them in another order"),
        (SCORES, SCORES.rename(columns={"team": "Team"}), "lacks the column 'team', and has the extra column 'Team'"),
        (SCORES, SCORES.dropna(), "Wrong row labels: the result lacks the rows 'bob' and 'cy'."),
        (TABLES[6], SCORES, "should have 2 levels of them, but has 1"),
        (SCORES, SCORES.fillna({"score": 0}), "at row 'cy', column 'score': expected nan, got 0. 1 of 6"),
        (SCORES, SCORES.replace({"y": "z", 2: 2.0001}), "got 2.0001. 2 of 6 entries differ. They are in the columns"),
        (TABLES[6], TABLES[6].replace("y", 3), "row ('b', 1), column 'team': expected 'y', got 3."),
        (pd.Series([1, 2], ["a", "a"]), pd.Series([1, 3], ["a", "a"]), "row 'a' (position 1): expected 2, got 3"),
        (DATES, DATES.astype(str), "expected 2027-01-01 00:00:00, got '2027-01-01 00:00:00'"),
        (DATES, DATES.dt.tz_localize("UTC"), "got 2027-01-01 00:00:00+00:00"),
        ({"a": SCORES.score}, {"a": -SCORES.score}, "at row 'ada' of ['a']"),
        (SCORES.score, SCORES[["score"]], "a pandas Series of 3 rows, but it is a pandas DataFrame of 3 rows and 1"),
        (SCORES.score, SCORES.score.to_numpy(), "should be a pandas Series"),
        (DATES[0], DATES[2], "should be 2027-01-01 00:00:00, but it is 2027-01-03 12:00:00"),
    ],
)
def test_difference_names_the_labels(expected, actual, message):
    assert message in explain(expected, actual)["message"]


def test_json_form_and_its_text():
    document = to_json(from_python(SCORES.iloc[:2]))
    assert document == {
        "{DataFrame}": {"index": ["ada", "bob"], "columns": ["score", "team"], "data": [[1.5, "x"], [2, "nan"]]}
    }
    assert format_json_value(document) == "DataFrame({'score': [1.5, 2], 'team': ['x', nan]}, index=['ada', 'bob'])"
    assert format_json_value(to_json(from_python(pd.Series(range(500))))) == "Series([0, 1, 2, 3, 4], …) (500 entries)"


def test_labels_are_dropped_if_only_the_values_fit():
    flags = pd.Series(True, [f"label {index}" for index in range(1000)])
    assert find_difference(from_python([True] * 1000), unpack_value(pack_value(flags, 5000)), TOLERANCE) is None


@given(st.sampled_from(list(map(pack_value, TABLES))), st.integers(0, 9999), st.integers(0, 255))
def test_corrupted_table_is_refused_or_can_be_reported(packed, offset, byte):
    corrupted = bytearray(packed)
    corrupted[offset % len(packed)] = byte
    with suppress(MalformedValueError):
        actual = unpack_value(bytes(corrupted))
        assert format_json_value(json.loads(json.dumps(to_json(actual), allow_nan=False)))
        for expected in (unpack_value(packed), from_python([[1.5], [2.0], [3.0]])):
            if difference := find_difference(expected, actual, TOLERANCE):
                assert explain_difference(difference, get_mismatch_indices(difference, TOLERANCE), None)["message"]


REFERENCE = "def share(log, weights):\n    return log.assign(x=log.x / log.x.sum() * log.k.map(weights))\n"
GENERATOR = """\
import pandas as pd
def generate(rng, drawn):
    log = pd.DataFrame({"k": pd.Categorical(["a", "b"]), "x": [rng.random(), 1e-7]}, pd.date_range("2027", periods=2))
    return {"log": log.astype({"k": str}).assign(c=log.k), "weights": pd.Series([2.0, 3.0], ["b", "a"])}
"""
SHARE_PROBLEM = {
    "function": "share",
    "imports": ["pandas"],
    "fix": False,
    "starter": "import pandas as pd\ndef share(log: pd.DataFrame, weights: pd.Series): ...",
    "reference": REFERENCE,
    "cases": [
        {
            "args": {"log": {"k": ["a", "b"], "x": [1, 3]}, "weights": {"a": 1, "b": 2}},
            "expected": {"k": ["a", "b"], "x": [0.25, 1.5]},
        },
        {"args": {"log": [{"k": "a", "x": 2}], "weights": {"a": 1}}, "expected": [{"k": "a", "x": 1}]},
        {"generate": {"count": 1, "code": GENERATOR}},
        {
            "generate": {"count": 1, "code": GENERATOR},
            "check": "def check(args, got, expected): assert got.index.equals(args['log'].index) and got.c.cat",
        },
    ],
    "mistakes": [{"id": "no_weights", "message": "M", "edit": {" * log.k.map(weights)": ""}}],
}


@linux_only
def test_problem_with_tables_is_graded_from_a_published_copy_without_pandas_in_the_host(tmp_path):
    write_file(tmp_path / "bank" / "share.yaml", make_problem_text(**SHARE_PROBLEM))
    process = run_cli("publish", "--problems", tmp_path / "bank", "--out", tmp_path / "published")
    assert process.returncode == 0, process.stderr
    solutions = [
        REFERENCE,
        REFERENCE.replace(" * log.k.map(weights)", ""),
        REFERENCE.replace("log.k.map(weights))", "log.k.map(weights).round(9)).round(5)"),
        REFERENCE.replace("return", "weights.index.name = 'k'; return"),
    ]
    program = (
        "import json, sys, grader\nwith grader.Grader(sys.argv[1]) as bank:\n"
        "    print(json.dumps([bank.grade_source(source, 'share') for source in sys.argv[2:]]))\n"
        "assert 'pandas' not in sys.modules"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "published", *solutions])
    correct, unweighted, rounded, modifying = json.loads(output)
    assert correct["passed"]
    assert get_diagnosis_ids(unweighted) == ["no_weights"]
    case = unweighted["cases"][0]
    assert case["call"] == "share(pd.DataFrame({'k': ['a', 'b'], 'x': [1, 3]}), pd.Series({'a': 1, 'b': 2}))"
    assert case["diff"]["rows"][-1] == {"index": "[1, 'x']", "expected": "1.5", "got": "0.75", "wrong": True}
    assert [case["status"] for case in rounded["cases"]] == ["passed", "passed", "wrong", "passed"]
    assert get_violation_ids(modifying) == ["modified_argument"]
