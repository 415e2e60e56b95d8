"""Every name that a user types: options, environment variables, keys of input files, and the Python API."""

import inspect
import json
import re
from annotationlib import Format

import pytest

import grader
from tests.compatibility.course import SAMPLE, collect_keys, split_names
from tests.support import make_problem_text, run_cli, run_pytest, write_file

OPTIONS = {
    "": "--version",
    "check": "--sandbox --problem -v --verbose --no-fix --reveal --format --seed",
    "list": "--format",
    "show": "--sandbox --theory",
    "start": "--sandbox --notebook",
    "hint": "--sandbox",
    "review": "--out --port",
    "watch": "--sandbox --problem -v --verbose --no-fix --reveal",
    "grade": """--sandbox --problem --assignment --seed --dry-run --layout --learner --out --format --show-hidden
        --gradebook --column --replace-marks --resubmitted --drop-learner --drop-problem --no-fix --jobs --cluster
        --manual-grades""",
    "new": "--sandbox --from --tests",
    "verify": "--sandbox --format --seed --add-cases",
    "schema": "--assignment",
    "publish": "--sandbox --out --problem --assignment --seed --web --gradescope --notebook",
    "doctor": "--sandbox",
}
FORMATS = "text json junit github gradescope classroom50 csv html"


@pytest.mark.parametrize("command", OPTIONS)
def test_command_options(command):
    help_text = run_cli(*command.split(), "--help").stdout
    options = {*re.findall(r"^  (?:(-\w), )?(--[\w-]+)", help_text, re.MULTILINE)}
    assert {*names for names in options} - {""} == {"-h", "--help", "--problems", *OPTIONS[command].split()}


@pytest.mark.parametrize(
    ("arguments", "choices"),
    [
        ("", " ".join(OPTIONS)),
        ("check --sandbox", "auto linux wasm"),
        ("check --format", FORMATS),
        ("grade --format", FORMATS),
        ("list --format", "text json"),
        ("verify --format", "text json"),
    ],
)
def test_argument_choices(arguments, choices):
    error = run_cli(*arguments.split(), "?").stderr
    assert set(re.findall(r"\w+", error.partition("choose from")[2])) == set(choices.split())


def test_directory_environment_variables(tmp_path):
    environment = {
        "GRADER_PROBLEMS": str(SAMPLE / "problems"),
        "GRADER_CACHE": str(tmp_path / "cache"),
        "GRADER_PROGRESS": str(tmp_path / "progress.json"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }
    process = run_cli("check", SAMPLE / "class/hal/scale.py", "--format=github", env=environment)
    assert process.returncode == 0, process.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "progress.json", "summary.md"}


def test_color_environment_variables():
    def has_color(**environment):
        output = run_cli("list", "--problems", SAMPLE / "published", env={"TERM": "xterm", **environment}).stdout
        return "\x1b[36m" in output

    assert [has_color(), has_color(FORCE_COLOR="1"), has_color(FORCE_COLOR="1", NO_COLOR="1")] == [False, True, False]


def read_schema_definitions(*options):
    return json.loads(run_cli("schema", *options).stdout)["$defs"]


def get_property_names(definitions):
    return {name: set(definition["properties"]) for name, definition in definitions.items()}


def test_problem_file_schema_names():
    definitions = read_schema_definitions()
    assert get_property_names(definitions) == split_names(
        {
            "Problem": """version title function defines statement starter cases reference script check files forbid
                difficulty topic prerequisites theory requirements constraints hints returns tolerance round one_pass
                imports limits mistakes fix equivalent tests module deselect cell_seed checkpoint""",
            "Checkpoint": "name code",
            "TestsEntry": "path hidden",
            "CaseEntry": "name args expected generate script check hidden weight",
            "Generate": "count sizes args code",
            "Draw": "shape range integers choice index_into probabilities chance",
            "MistakeEntry": "id message edit code",
            "Equivalent": "mutant reason",
            "ToleranceEntry": "absolute relative",
            "Limits": "cpu_seconds memory_mb",
        }
    )
    properties = definitions["Problem"]["properties"]
    assert {name: set(properties[name]["enum"]) for name in ("difficulty", "returns")} == split_names(
        {"difficulty": "easy medium hard", "returns": "any ndarray tensor list tuple set dict float int bool str"}
    )


def test_assignment_file_schema_names():
    assert get_property_names(read_schema_definitions("--assignment")) == split_names(
        {
            "AssignmentFile": "version title problems manual bonus due timezone late extensions groups overrides",
            "ManualItem": "points title prompt kind cell question heading file rubric start",
            "Late": "per_day grace_minutes",
            "Group": "members handed_in_by",
        }
    )


def test_verify_json_keys_and_statuses(tmp_path):
    definition = {"function": "f", "starter": "def f(x): ...", "reference": "def f(x):\n    return x + 1\n"}
    cases = [{"args": {"x": x}} for x in (-2, 3, 7)]
    write_file(tmp_path / "a.yaml", make_problem_text(**definition, cases=cases))
    write_file(tmp_path / "b.yaml", make_problem_text(**definition | {"starter": definition["reference"]}, cases=cases))
    write_file(tmp_path / "c.yaml", make_problem_text(**definition, cases=[{"args": {"x": 1}, "expected": 5}]))
    document = json.loads(run_cli("verify", "--problems", tmp_path, "--format=json").stdout)
    assert document["version"] == 1
    assert collect_keys([document]) == split_names(
        {
            "": "version problems",
            "problems": "id status cases mistakes mutants findings notes suggested_cases added_cases",
        }
    )
    assert [report["status"] for report in document["problems"]] == ["sound", "weak", "invalid"]


def format_parameters(function):
    """Returns the signature of `function` without annotations, as in `self, path, *, fix=True`."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return str(inspect.Signature(parameters))[1:-1]


def test_python_api_signatures():
    assert {"Grader", "GraderError", "Result"} <= set(grader.__all__)
    assert issubclass(grader.GraderError, Exception)
    assert {"problem", "passed", "score"} <= grader.Result.__required_keys__
    assert format_parameters(grader.Grader).startswith("problems=None, *, sandbox='auto', seed=None")
    expected = {
        "grade_source": "self, source, problem, *, fix=True, reveal=False",
        "grade_file": "self, path, problems=(), *, fix=True, reveal=False, whole_project=False",
        "grade_files": "self, paths, problems=(), *, fix=True, reveal=False, whole_project=False",
        "verdicts": "self, paths, problems=(), *, whole_project=False",
        "add_fix": "self, verdict, *, reveal=False",
        "close": "self",
    }
    assert {name: format_parameters(getattr(grader.Grader, name)) for name in expected} == expected


def test_notebook_api_signatures():
    assert format_parameters(grader.check) == "target, /, *, problem=None, problems=None, fix=True, reveal=False"
    assert format_parameters(grader.show) == "problem, /, *, problems=None, theory=False"
    assert format_parameters(grader.hint) == "problem, /, *, problems=None"
    report = grader.Report({"passed": False, "score": 0.5})
    assert (report.passed, report.score, report.result["score"]) == (False, 0.5, 0.5)


def test_python_api_verdict_has_a_result():
    with grader.Grader(SAMPLE / "published") as instance:
        [verdict] = instance.verdicts([SAMPLE / "moodle/Team A_5_assignsubmission_file/work.ipynb"])
        assert (verdict.result["problem"], verdict.result["fix"]) == ("scale", None)
        assert instance.add_fix(verdict)["fix"]["lines"] == [5]


def test_pytest_plugin_options_and_test_ids(tmp_path):
    write_file(tmp_path / "solution.py", (SAMPLE / "resubmitted/bob_LATE_102_9010_scale.py").read_text())
    options = "-p grader.pytest_plugin --grade solution.py --grade-problem scale --grade-sandbox auto --collect-only -q"
    process = run_pytest(*options.split(), f"--grade-problems={SAMPLE / 'published'}", cwd=tmp_path)
    names = re.findall(r"^solution\.py::scale\[(.*)\]$", process.stdout, re.MULTILINE)
    assert names == ["two values", "long", "drawn 1", "diagnosis"], process.stdout + process.stderr
