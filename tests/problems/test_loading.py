"""Loading a problem file, and compiling it to an value key."""

import json
import math
import re

import jsonschema
import pytest

from grader import Grader, GraderError
from grader.models.answer_key import unpack_args
from grader.problems.bank import ProblemBank
from grader.problems.schema import build_problem_schema
from grader.problems.yaml_document import YamlDocument
from grader.reports.text import format_result
from grader.sandbox.selection import resolve_sandbox
from tests.support import ROOT, RUNNING_MEAN, run_cli, write_file

GENERATED_GROUP = """\
  - name: drawn
    generate:
      sizes: {N: [1, 4]}
      args:
        xs: {shape: [N], range: [0, 1]}
"""


@pytest.fixture
def compile_problem(tmp_path, grader):
    def compile_text(text, seed=None):
        write_file(tmp_path / "problems" / "running_mean.yaml", text)
        return ProblemBank(tmp_path / "problems").get_answer_key(
            "running_mean", grader.get_sandbox, seed, sandbox_name=grader.sandbox_name
        )

    return compile_text


def edit_problem(old_text, new_text):
    assert old_text in RUNNING_MEAN
    return RUNNING_MEAN.replace(old_text, new_text)


def test_minimal_problem_compiles(compile_problem):
    answer_key = compile_problem(RUNNING_MEAN)
    assert (
        repr([unpack_args(case["args"]) for case in answer_key["shown"] + answer_key["hidden"]])
        == "[{'xs': [1, 3]}, {'xs': [0.001, 5, -2]}]"
    )


def test_yaml_merge_prefers_explicit_keys_then_earlier_mappings(tmp_path):
    content = YamlDocument(tmp_path, b"[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {x: 3, <<: [*a, *b], '<<': 4}]").content
    assert content[2] == {"x": 3, "y": 1, "z": 2, "<<": 4}


def test_yaml_scalars_follow_python_syntax(tmp_path):
    content = YamlDocument(
        tmp_path, b"[1e-8, 1E3, -.5, 010, 1_000, 1:30, 2024-01-02, inf, -.inf, None, '1e-8', no, true]"
    ).content
    assert content == [
        1e-8,
        1000.0,
        -0.5,
        10,
        1000,
        "1:30",
        "2024-01-02",
        math.inf,
        -math.inf,
        None,
        "1e-8",
        "no",
        True,
    ]


@pytest.mark.parametrize(
    "content", ["\ufeff" + RUNNING_MEAN, RUNNING_MEAN.replace("\n", "\r\n"), RUNNING_MEAN.encode("utf-16")]
)
def test_bom_crlf_and_utf16_compile_to_the_same_answer_key(compile_problem, content):
    assert compile_problem(content) | {"problem_sha256": ""} == compile_problem(RUNNING_MEAN) | {"problem_sha256": ""}


ALIAS_BOMB = "a0: &a0 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12)
)
REMOVAL_ERROR = "FileNotFoundError" if resolve_sandbox() == "wasm" else "PermissionError"
MISSING_PACKAGE_MESSAGE = "needs the Linux sandbox" if resolve_sandbox() == "wasm" else "is not installed"
INVALID_PROBLEMS = [
    (RUNNING_MEAN + "title: Again\n", 17, "the key `title` appears twice"),
    (RUNNING_MEAN + "tolerence: 1e-8\n", 17, "tolerence: unknown key. Did you mean `tolerance`?"),
    (edit_problem("expected:", "expect:"), 14, 'cases[0] ("two values").expect: unknown key. Did you mean `expected`?'),
    (RUNNING_MEAN.split("cases:")[0] + "cases: []\n", 11, "cases: expected at least one entry"),
    (edit_problem("[1, 2]", "[1, 3]"), 14, '("two values").expected: differs from the reference'),
    (edit_problem("hidden: true", "weight: 0").replace("expected: [1, 2]", "weight: 0"), 14, "every weight is 0"),
    (edit_problem("hidden: true", "weight: -1"), 16, "weight: expected"),
    (
        edit_problem("{xs: [1, 3]}", "{x: [1, 3]}"),
        13,
        "`x` is not a positional parameter of the starter. Did you mean `xs`?",
    ),
    (edit_problem("{xs: [1, 3]}", "{}"), 13, "the argument `xs` is missing"),
    (edit_problem("[1, 3]}", "[1, a]}"), 12, '("two values"): the reference raised'),
    (edit_problem("title: Running mean\n", ""), 1, "missing the key `title`"),
    (edit_problem("function: running_mean", "function: runing_mean"), 2, "Did you mean `running_mean`?"),
    (edit_problem("return np", "return np)"), 7, "line 3 of the reference is not Python"),
    (edit_problem("return np", "np"), 7, "the reference returned None"),
    (edit_problem("import numpy as np", "import os; os.remove('/nonexistent/file')"), 12, REMOVAL_ERROR),
    (RUNNING_MEAN + "difficulty: tough\n", 17, "Choose from: easy, hard, medium"),
    (RUNNING_MEAN + "returns: list\n", 17, "the reference returned a NumPy array"),
    (RUNNING_MEAN + "hints:\n  - Note: this is text\n", 18, "Quote text that has a colon in it"),
    (RUNNING_MEAN + "version: 2\n", 17, "version"),
    (RUNNING_MEAN + "one_pass: T\n", 17, "`T` is not a size"),
    (RUNNING_MEAN + "\thints: []\n", 17, "Indent with spaces"),
    (edit_problem("title: ", "title:\xa0"), 2, "no-break space"),
    (RUNNING_MEAN + "hints: !!python/object/apply:os.getpid []\n", 17, "tags such as"),
    (RUNNING_MEAN + "mistakes: [{id: a, message: m, edit: {absent: x}}]\n", 17, "must occur once"),
    (RUNNING_MEAN + GENERATED_GROUP.replace("shape: [N]", "shape: [M]"), 21, "`M` is not one of `sizes`"),
    (RUNNING_MEAN + GENERATED_GROUP.replace("range:", "rnge:"), 21, "xs.rnge: unknown key. Did you mean `range`?"),
    (RUNNING_MEAN + GENERATED_GROUP.replace("[1, 4]", "999999999"), 21, "more than 2,000,000 elements"),
    (
        RUNNING_MEAN + GENERATED_GROUP + "      code: 'def generate(rng, drawn): return 1 / 0'\n",
        22,
        "ZeroDivisionError",
    ),
    (RUNNING_MEAN + "imports: [scipi]\n", 17, f"the package `scipi` {MISSING_PACKAGE_MESSAGE}"),
    (edit_problem("hidden: true", "hidden: yes"), 16, "expected true or false"),
    (edit_problem("(xs: list)", "(xs, n=1)").replace("mean(xs):", "mean(n, xs):"), 7, "in another order"),
    (
        edit_problem("[1, 3]}", f"[1, {'9' * 4250}]}}"),
        13,
        "`xs` is nested too deeply, or contains an integer with too many digits",
    ),
    (edit_problem("[1, 3]}", "*xs}"), 13, "there is no anchor `xs`"),
    (edit_problem("[1, 3]}", "{1: a, 1.0: b}}"), 13, "the key `1.0` appears twice"),
    (edit_problem("[1, 3]}", "{{a: 1}: 2}}"), 13, "a mapping cannot be a key"),
    (RUNNING_MEAN + "<<: 3\n", 17, "`<<` takes a mapping"),
    (RUNNING_MEAN + "---\ntitle: Another\n", 17, "a second document"),
    (ALIAS_BOMB, 7, "more than 2,000,000 values"),
    ("a: &a [*a]", 1, "contains itself"),
    ("[" * 40 + "]" * 40, 1, "nested more than 32"),
    ("[" * 500_000, 1, "nest"),
    ("", 1, "expected a mapping"),
]


@pytest.mark.parametrize(
    ("text", "line", "message"), INVALID_PROBLEMS, ids=[message for _, _, message in INVALID_PROBLEMS]
)
def test_invalid_problem_error_names_file_line_and_cause(compile_problem, text, line, message):
    with pytest.raises(GraderError, match=rf"running_mean\.yaml:{line}: .*{re.escape(message)}"):
        compile_problem(text)


def test_invalid_problem_exits_with_status_2_and_no_result(tmp_path):
    write_file(tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN + "hnits: []\n")
    process = run_cli("check", write_file(tmp_path / "running_mean.py", ""), "--problems", tmp_path / "bank")
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)


def test_reference_is_read_from_solutions_directory(compile_problem, tmp_path):
    text = re.sub(r"reference:.*?(?=cases:)", "", RUNNING_MEAN, flags=re.DOTALL)
    with pytest.raises(GraderError, match="no reference"):
        compile_problem(text)
    write_file(tmp_path / "solutions" / "running_mean.py", "def running_mean(xs): return [1, 2]")
    assert compile_problem(text)["card"]["id"] == "running_mean"


SHAPES_PROBLEM = """\
title: Shapes
function: f
statement: Anything.
starter: "def f(table, picks, rows, flags, n, scale, total): ..."
reference: "def f(*args): return 1"
cases:
  - generate:
      count: 30
      sizes: {N: [1, 5], K: [2, 4]}
      args:
        table: {shape: [N+1, 2], range: [-1, 1]}
        picks: {shape: [K], index_into: table}
        rows: {shape: [N, K], probabilities: true}
        flags: {shape: [N], chance: 0.5}
        n: {integers: [3, 4]}
        scale: 1e-8
      code: |
        def generate(rng, drawn):
            return {"total": drawn["N"] + sum(drawn["flags"])}
"""


def test_generated_and_small_cases_match_their_declaration(compile_problem):
    answer_key = compile_problem(SHAPES_PROBLEM)
    assert len(answer_key["shown"]) == 30
    assert len(answer_key["ladder"]) > 20
    for table, picks, rows, flags, n, scale, total in (
        unpack_args(case["args"]).values() for case in answer_key["shown"] + answer_key["ladder"]
    ):
        assert len(table) == len(rows) + 1 == len(flags) + 1
        assert all(len(row) == 2 and -1 <= min(row) <= max(row) <= 1 for row in table)
        assert all(0 <= pick < len(table) for pick in picks)
        assert all(len(row) == len(picks) and min(row) > 0 and sum(row) == pytest.approx(1) for row in rows)
        assert (n in (3, 4), scale, total) == (True, 1e-8, len(flags) + sum(flags))


def test_seed_determines_generated_cases(compile_problem):
    first, other, repeated = (compile_problem(SHAPES_PROBLEM, seed)["shown"] for seed in (1, 2, 1))
    assert first == repeated != other


def test_dict_arguments_mixed_results_and_weights_are_supported(tmp_path):
    reference = "def f(table): return {'keys': tuple(table), 'size': str(len(table)), 'tiny': 1e-9, 'ok': (True,)}"
    problem = {"title": "T", "function": "f", "statement": "S", "starter": "def f(table): ...", "reference": reference}
    write_file(
        tmp_path / "f.yaml",
        json.dumps(problem)[:-1] + ", cases: [{args: {table: {1: 2}}, weight: 3}, {args: {table: {}}}]}",
    )
    with Grader(tmp_path) as grader:
        assert grader.grade_source(reference, "f")["passed"]
        assert grader.grade_source(reference.replace("str(len(table))", "'1'"), "f", fix=False)["score"] == 0.75


@pytest.mark.parametrize(
    ("body", "yaml_keys", "incorrect_body"),
    [
        ("round(round(x / 3, 2) * 30, 2)", "round: 2\ncases: [{args: {x: 10}}]", "round(x * 10, 2)"),
        ("round(x * 1.07, 2)", "round: 2\ncases: [{args: {x: 123456.78}}]", "x * 1.07"),
        ("round(x / 7, 4)", "round: 4\ncases: [{args: {x: 1.9}}, {args: {x: 3}}]", "int(x / 7 * 1e4) / 1e4"),
        ("x or None", "cases: [{args: {x: 0}}, {args: {x: 1}}]", "x"),
        ("x * a + b", "cases: [{args: {x: 1, b: 2}}]", "x * b"),
        ("x[0]", "cases: [{generate: {code: 'def generate(*_): return dict(x={0: 5})'}}]", "x['0']"),
        ("dict(abridged=True, shape=x)", "cases: [{args: {x: 3}}]", "dict(abridged=True, shape=[])"),
    ],
)
def test_edge_case_problem_accepts_reference_and_rejects_near_miss(tmp_path, body, yaml_keys, incorrect_body):
    prefix = "def f(x, a=1, b=0): return "
    write_file(
        tmp_path / "f.yaml",
        f'title: T\nfunction: f\nstatement: S\nstarter: "{prefix}"\nreference: "{prefix}{body}"\n{yaml_keys}',
    )
    with Grader(tmp_path) as grader:
        assert grader.grade_source(prefix + body, "f")["passed"]
        assert format_result(grader.grade_source(prefix + incorrect_body, "f", fix=False)).startswith("✗")


def test_zeros_fail_when_every_expected_value_is_tiny(tmp_path):
    write_file(
        tmp_path / "m.yaml", edit_problem("expected: [1, 2]", "").replace("np.cumsum(xs)", "1e-9 * np.cumsum(xs)")
    )
    with Grader(tmp_path) as grader:
        assert grader.grade_source("def running_mean(xs): return [0] * len(xs)", "m", fix=False)["score"] == 0


def test_rounding_tie_is_accepted_in_either_direction(tmp_path):
    text = edit_problem("[1, 3]}\n    expected: [1, 2]", "[0.12345]}").replace(
        "return np.cumsum(xs) / np.arange(1, len(xs) + 1)", "return [round(xs[0], 4)]"
    )
    write_file(tmp_path / "m.yaml", text + "round: 4\ntolerance: 1e-9\n")
    with Grader(tmp_path) as grader:
        statuses = {
            value: grader.grade_source(f"def running_mean(xs): return [{value}]", "m", fix=False)["cases"][0]["status"]
            for value in (0.1233, 0.1234, 0.12345, 0.1235, 0.1236)
        }
    assert [value for value, status in statuses.items() if status == "passed"] == [0.1234, 0.1235]


def test_shipped_json_schema_is_current_and_matches_loader():
    shipped = json.loads((ROOT / "problems" / "problem.schema.json").read_text(encoding="utf-8"))

    def summarize_schema(schema):  # Other details vary with the version of msgspec.
        keys = {
            (name, key): spec
            for name, definition in schema["$defs"].items()
            for key, spec in definition["properties"].items()
        }
        return {key: (spec.get("description"), spec.get("enum")) for key, spec in keys.items()}

    assert summarize_schema(shipped) == summarize_schema(build_problem_schema()), (
        "run: grader schema > problems/problem.schema.json"
    )
    validator = jsonschema.Draft202012Validator(shipped)
    for path in (ROOT / "problems").glob("*.yaml"):
        validator.validate(YamlDocument(path, path.read_bytes()).content)
    assert not validator.is_valid(YamlDocument(ROOT, RUNNING_MEAN.encode() + b"tolerence: 1").content)
