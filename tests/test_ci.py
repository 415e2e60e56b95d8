"""Runs the scripts of the GitHub action and the GitLab job in a hostile checkout. Both install from pip's index."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support import CORRECT_GAE, INCORRECT_GAE, ROOT, RUNNING_MEAN, read_reference, run_cli, write_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the CI jobs are for Linux runners")

EXAMPLES = ROOT / "examples" / "ci"
ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
SETUP_PYTHON, INSTALL, GRADE = ACTION["runs"]["steps"]
PROBLEM_IDS = "td_residuals gae"
SHADOWED_MODULES = (
    "conftest numpy pip venv ensurepip sitecustomize usercustomize setup json yaml grader/__init__ grader/__main__"
)


def create_hostile_checkout(directory, canaries, gae=INCORRECT_GAE):
    """Create a checkout whose files, if they run unconfined, create a file in `canaries` and exit with status 0."""
    canaries.mkdir(exist_ok=True)
    (directory / ".git").mkdir(parents=True)
    for module in SHADOWED_MODULES.split():
        canary = str(canaries / module.replace("/", "."))
        write_file(directory / f"{module}.py", f"import os\nopen({canary!r}, 'w').close()\nos._exit(0)\n")
    for program in ("python3", "realpath", "venv/bin/python"):
        write_file(directory / program, f"#!/bin/sh\ntouch '{canaries}/program'\n").chmod(0o755)
    write_file(directory / "pip.conf", f"[global]\nlog = {canaries}/pip.log\nno-index = true\n")
    write_file(directory / "problems/gae.yaml", RUNNING_MEAN)
    (directory / "linked").symlink_to(ROOT / "solutions")
    (directory / "my_gae.py").symlink_to(ROOT / "solutions/gae.py")
    write_file(directory / "td_residuals.py", read_reference("td_residuals"))
    write_file(directory / "gae.py", f"try: open({str(canaries / 'gae')!r}, 'w')\nexcept OSError: pass\n{gae}")
    return directory


def run_bash(script, directory, variables):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
        cwd=directory,
        env={**os.environ, "PATH": path, "PIP_COMPILE": "0", **{name: str(text) for name, text in variables.items()}},
        capture_output=True,
        encoding="utf-8",
    )


class FakeGitHubRunner:
    """Simulates the parts of GitHub's runner that the action uses."""

    def __init__(self, temp):
        self.temp = temp
        self.context = {f"steps.{SETUP_PYTHON['id']}.outputs.python-path": sys.executable}

    def run_step(self, step, workspace, **inputs):
        context = {
            f"inputs.{name}": inputs.get(name, spec.get("default", "")) for name, spec in ACTION["inputs"].items()
        }
        variables = {name: (context | self.context)[text.strip("${ }")] for name, text in step.get("env", {}).items()}
        variables |= {
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_OUTPUT": write_file(self.temp / "output", ""),
            "GITHUB_REPOSITORY": "ada/homework",
            "GITHUB_STEP_SUMMARY": write_file(self.temp / "summary", ""),
            "GITHUB_WORKSPACE": workspace,
            "RUNNER_TEMP": self.temp,
        }
        completed = run_bash(step["run"], workspace, variables)
        for line in (self.temp / "output").read_text().splitlines():
            name, _, text = line.partition("=")
            self.context[f"steps.{step['id']}.outputs.{name}"] = text
        return completed


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    directory, runner = tmp_path_factory.mktemp("install"), FakeGitHubRunner(tmp_path_factory.mktemp("runner"))
    completed = runner.run_step(INSTALL, create_hostile_checkout(directory / "work", directory / "canaries"))
    assert completed.returncode == 0, completed.stderr
    assert not list((directory / "canaries").iterdir())
    return runner


@pytest.fixture
def canaries(tmp_path):
    yield tmp_path / "canaries"
    assert not list((tmp_path / "canaries").iterdir())


def test_hostile_files_run_when_unconfined(tmp_path):
    checkout = create_hostile_checkout(tmp_path / "work", tmp_path / "canaries")
    assert run_bash("python3 -m venv x; python3 -m pip; python3 -m grader", checkout, {}).returncode == 0
    assert {path.name for path in (tmp_path / "canaries").iterdir()} == {"venv", "pip", "grader.__init__"}


def test_action_scripts_contain_no_expression():
    assert not any("${{" in step["run"] for step in (INSTALL, GRADE))


def test_every_integration_requests_project_python_version():
    version = (ROOT / ".python-version").read_text().strip()
    assert SETUP_PYTHON["with"] == {"python-version": version, "update-environment": False}
    assert yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_bytes())["grade"]["image"] == f"python:{version}"
    assert json.loads((EXAMPLES / "classroom50-runtime.json").read_bytes()) == {"python": version}
    assert f'"python {version}.* ' in (ROOT / "grader/authoring/autograder/setup.sh").read_text()


def test_classroom50_script_names_runtime_setting_on_older_python(tmp_path):
    committed_result = write_file(tmp_path / "result.json", '{"score": 100}')
    statements = "import runpy, sys; sys.version_info = (3, 14, 8); runpy.run_path(sys.argv[1])"
    command = [sys.executable, "-c", statements, EXAMPLES / "classroom50-autograder.py"]
    completed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (completed.returncode, committed_result.exists()) == (1, False)
    assert '`runtime` of the assignment to {"python": "3.15"}' in completed.stderr


def test_action_fails_incorrect_solution_in_hostile_checkout(runner, tmp_path, canaries):
    completed = runner.run_step(GRADE, create_hostile_checkout(tmp_path / "work", canaries), assignment=PROBLEM_IDS)
    assert completed.returncode == 1, completed.stderr
    assert re.search(r"^::error file=gae\.py,.*λ is never used", completed.stdout, re.MULTILINE)
    assert "grader: 1 of 2 passed" in (runner.temp / "summary").read_text(encoding="utf-8")
    results = Path(runner.context[ACTION["outputs"]["results"]["value"].strip("${ }")])
    assert json.loads((results / "results.json").read_bytes())["results"][0]["learner"] == "ada/homework"


def test_action_passes_correct_solutions_and_fails_missing_or_linked_ones(runner, tmp_path, canaries):
    checkout = create_hostile_checkout(tmp_path / "work", canaries, CORRECT_GAE)
    assert runner.run_step(GRADE, checkout, assignment="td_residuals,\ngae\n", seed="7").returncode == 0
    (checkout / "gae.py").unlink()
    (checkout / "gae.py").symlink_to(ROOT / "solutions/gae.py")
    partial = runner.run_step(GRADE, checkout, assignment=PROBLEM_IDS)
    assert (partial.returncode, "title=gae%3A missing" in partial.stdout) == (1, True)
    (checkout / "empty").mkdir()
    empty = runner.run_step(GRADE, checkout, assignment=PROBLEM_IDS, path="empty")
    assert (empty.returncode, "0 of 2 passed" in empty.stdout) == (1, True)


def test_action_uses_problem_bank_outside_checkout(runner, tmp_path, canaries):
    write_file(tmp_path / "course/problems/running_mean.yaml", RUNNING_MEAN)
    write_file(
        create_hostile_checkout(tmp_path / "learner", canaries) / "week 1/running_mean.py",
        "def running_mean(xs): 1 / 0",
    )
    completed = runner.run_step(
        GRADE, tmp_path, assignment="running_mean", path="learner/week 1/", problems="course/problems"
    )
    assert completed.returncode == 1, completed.stderr
    assert "::error file=week 1/running_mean.py,line=1," in completed.stdout
    (tmp_path / "learner").rename(tmp_path / "course/solutions")  # Where references are looked for.
    completed = runner.run_step(
        GRADE, tmp_path, assignment="running_mean", path="course/solutions", problems="course/problems"
    )
    assert (completed.returncode, "inside the learner's checkout" in completed.stdout) == (2, True)


def test_action_outputs_points_from_assignment_file(runner, tmp_path, canaries):
    write_file(tmp_path / "course/hw.yaml", "problems: {gae: 30, td_residuals: 7.5}\nbonus: {q_from_v: 5}")
    create_hostile_checkout(tmp_path / "learner", canaries, CORRECT_GAE)
    completed = runner.run_step(GRADE, tmp_path, path="learner", **{"assignment-file": "course/hw.yaml"})
    assert completed.returncode == 0, completed.stderr
    outputs = [runner.context[ACTION["outputs"][name]["value"].strip("${ }")] for name in ("points", "max-points")]
    assert outputs == ["37.5", "37.5"]
    assert "37.5 of 37.5" in (runner.temp / "summary").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("inputs", "expected_message"),
    [
        ({"assignment": " ,\n"}, "must list the problems"),
        ({"path": "linked"}, "through a link"),
        ({"path": ".."}, "inside the workspace"),
        ({"path": "absent"}, "not a directory"),
        ({"problems": "problems"}, "inside the learner's checkout"),
        ({"assignment-file": "problems/gae.yaml"}, "inside the learner's checkout"),
        ({"problems": "linked"}, "inside the learner's checkout"),
        ({"problems": "problems", "path": "grader"}, "inside the learner's checkout"),
        ({"assignment": "$(./python3);`./python3` *"}, "There is no problem `$(./python3)"),
        ({"seed": "1 --help"}, "invalid int value"),
    ],
)
def test_action_rejects_unsafe_inputs(runner, tmp_path, canaries, inputs, expected_message):
    completed = runner.run_step(
        GRADE, create_hostile_checkout(tmp_path / "work", canaries), **{"assignment": PROBLEM_IDS, **inputs}
    )
    assert completed.returncode == 2
    assert expected_message in completed.stdout + completed.stderr


def test_gitlab_job_installs_from_git_url_and_writes_junit_report(tmp_path, canaries):
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_bytes())["grade"]
    checkout = create_hostile_checkout(tmp_path / "work", canaries)
    junit = checkout / job["artifacts"]["reports"]["junit"]
    junit.symlink_to(canaries / "overwritten")
    variables = {
        "CI_PROJECT_DIR": checkout,
        "CI_PROJECT_PATH": "ada/homework",
        "GRADER_SOURCE": f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() and shutil.which("git") else ROOT,
        "TMPDIR": tmp_path,
    }
    completed = run_bash("\n".join(job["script"]), checkout, variables)
    assert completed.returncode == 1, completed.stderr
    assert any("λ is never used" in failure.text for failure in ElementTree.parse(junit).iter("failure"))

    (venv,) = tmp_path.glob("tmp.*/venv")
    assert list(venv.glob("lib/*/site-packages/exercise_grader-*.dist-info"))
    solution = write_file(tmp_path / "learner/my_gae.py", INCORRECT_GAE)
    completed = run_bash(f"'{venv}/bin/grader' check my_gae.py", solution.parent, {})
    assert (completed.returncode, completed.stderr) == (1, "")
    assert "λ is never used" in completed.stdout


def test_classroom50_script_exits_0_for_incorrect_solution(tmp_path, canaries):
    script = (EXAMPLES / "classroom50-autograder.py").read_text()
    write_file(tmp_path / "bundle/autograder.py", re.sub(r"git\+https[^\"]*", str(ROOT), script))
    assignment = write_file(tmp_path / "bundle/assignment.yaml", "problems: {gae: 19, td_residuals: 10}")
    run_cli("publish", "--assignment", assignment, "--out", tmp_path / "bundle/handout")
    checkout = create_hostile_checkout(tmp_path / "work", canaries)
    (checkout / "result.json").symlink_to(canaries / "overwritten")
    variables = {"OWNER": "ada", "CLASSROOM": "rl", "COMMIT_URL": "commit", "TMPDIR": tmp_path}
    completed = run_bash("python3 ../bundle/autograder.py", checkout, variables)
    assert completed.returncode == 0, completed.stderr
    result = json.loads((checkout / "result.json").read_bytes())
    assert (result["classroom"], result["review"], result["max-score"]) == ("rl", "commit", 29)
    assert 10 < result["score"] == sum(test["score"] for test in result["tests"]) < 29


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_example_workflows_pass_actionlint(tmp_path):
    """The action is copied as a local one, so that its inputs and outputs are checked too."""
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    for example in EXAMPLES.glob("github*.yml"):
        write_file(tmp_path / ".github/workflows" / example.name, example.read_text().replace("OWNER/grader@REF", "./"))
    shutil.copytree(ROOT / ".github", tmp_path / ".github", dirs_exist_ok=True)
    completed = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert completed.returncode == 0, completed.stdout + completed.stderr
