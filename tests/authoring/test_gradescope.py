"""Runs the zip's two scripts in Gradescope's directory layout. `setup.sh` installs from pip's index and conda-forge."""

import ast
import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from grader.authoring.gradescope import MAX_SOLUTION_MEMORY_MB, write_autograder
from grader.utils.errors import GraderError
from tests.support import CORRECT_GAE, INCORRECT_GAE, make_notebook_json, read_reference, run_cli, write_file

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("published")
    process = run_cli(
        "publish", "--gradescope", "--out", output_directory, "--problem", "gae", "--problem", "td_residuals"
    )
    assert process.returncode == 0, process.stderr
    with zipfile.ZipFile(output_directory / "autograder.zip") as zip_file:
        yield zip_file


@pytest.fixture(scope="module")
def autograder_root(archive, tmp_path_factory):
    autograder_root, stub_directory = tmp_path_factory.mktemp("autograder"), tmp_path_factory.mktemp("stubs")
    archive.extractall(autograder_root / "source")
    shutil.copy(autograder_root / "source/run_autograder", autograder_root)
    (autograder_root / "run_autograder").chmod(0o755)
    write_file(stub_directory / "apt-get", "#!/bin/sh\n").chmod(
        0o755
    )  # A test must not change this machine's packages.
    path = os.pathsep.join([str(stub_directory), os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PIP_COMPILE": "0"}
    subprocess.run(["bash", autograder_root / "source/setup.sh"], cwd="/", env=environment, check=True)
    return autograder_root


def run_autograder(autograder_root, files, expected_status=0):
    shutil.rmtree(autograder_root / "submission", ignore_errors=True)
    (autograder_root / "submission").mkdir()
    for name, content in files.items():
        write_file(autograder_root / "submission" / name, content)
    process = subprocess.run(["./run_autograder"], cwd=autograder_root, env={"PATH": os.defpath})
    assert process.returncode == expected_status
    return json.loads((autograder_root / "results/results.json").read_bytes())


def test_archive_has_hidden_cases_and_package_but_no_reference(archive, grader):
    for script in ("setup.sh", "run_autograder"):
        assert archive.getinfo(script).external_attr >> 16 & 0o111
        assert b"\r" not in archive.read(script)
    key = json.loads(archive.read("problems/gae.key.json"))
    assert len(key["hidden"]) == len(grader.get_answer_key("gae")["hidden"]) > 0
    assert key["rules"]["memory_mb"] == MAX_SOLUTION_MEMORY_MB < grader.get_answer_key("gae")["rules"]["memory_mb"]
    assert "grader/api.py" in archive.namelist()
    assert not any(CORRECT_GAE.encode() in archive.read(name) for name in archive.namelist())


def test_bootstrap_code_parses_on_base_image_python(archive):
    bootstrap_source = archive.read("setup.sh").decode().split("<< 'PYTHON'\n")[1].split("\nPYTHON\n")[0]
    assert ast.parse(bootstrap_source, feature_version=(3, 10)).body


def test_requirements_use_distribution_names(grader, tmp_path):
    def get_requirements(*imports):
        key = grader.get_answer_key("gae")
        key = {**key, "card": {**key["card"], "packages": imports}}
        return zipfile.Path(write_autograder(tmp_path, [key]), "requirements.txt").read_text().splitlines()

    assert get_requirements("markdown_it") == [*get_requirements(), "markdown-it-py"]
    with pytest.raises(GraderError, match="permits `not_installed`"):
        get_requirements("not_installed")


def test_archive_is_not_written_inside_published_copy(tmp_path):
    assert run_cli("publish", "--out", tmp_path, "--problem", "gae").returncode == 0
    assert run_cli("publish", "--out", tmp_path, "--problem", "gae", "--gradescope").returncode == 2
    assert not list(tmp_path.glob("*.zip"))


@requires_linux
def test_standard_library_has_valid_bytecode(autograder_root):
    command = [autograder_root / "python/bin/python", "-I", "-B", "-v", "-c", "import smtplib"]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert re.search(r"smtplib\.cpython-\d+\.pyc matches", import_log)


@requires_linux
def test_directories_notebooks_and_zips_form_one_submission(autograder_root):
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w") as upload:
        upload.writestr("homework/td_residuals.py", read_reference("td_residuals"))
    results = run_autograder(
        autograder_root, {"a/b/work.ipynb": make_notebook_json(CORRECT_GAE), "more/upload.zip": zip_buffer.getvalue()}
    )
    assert results["score"] == 100
    assert [test["status"] for test in results["tests"]] == ["passed", "passed"]


@requires_linux
def test_total_matches_grader_score_and_includes_missing_problems(autograder_root, grader):
    results = run_autograder(autograder_root, {"gae.py": INCORRECT_GAE})
    assert results["score"] == pytest.approx(50 * grader.grade_source(INCORRECT_GAE, "gae")["score"], abs=1e-4)
    assert "λ is never used" in results["tests"][1]["output"]
    empty_results = run_autograder(autograder_root, {})
    assert (empty_results["score"], len(empty_results["tests"])) == (0, 2)


@requires_linux
def test_archived_assignment_has_points_but_no_learner_names(autograder_root, tmp_path):
    assignment = "problems: {gae: 30}\nbonus: {td_residuals: 5}\noverrides: {bob: {gae: 1, reason: Illness}}"
    run_cli("publish", "--gradescope", "--out", tmp_path, "--assignment", write_file(tmp_path / "hw.yaml", assignment))
    archived_assignment = zipfile.Path(tmp_path / "autograder.zip", "assignment.yaml").read_bytes()
    assert b"bob" not in archived_assignment
    assignment_path = write_file(autograder_root / "source/assignment.yaml", archived_assignment)
    try:
        results = run_autograder(
            autograder_root, {"gae.py": CORRECT_GAE, "td_residuals.py": read_reference("td_residuals")}
        )
    finally:
        assignment_path.unlink()
    assert results["score"] == 35
    assert [(test["score"], test["max_score"]) for test in results["tests"]] == [(30, 30), (5, 0)]


@requires_linux
def test_solution_cannot_exhaust_memory_read_keys_or_write_results(autograder_root):
    allocating_source = "def td_residuals(*args):\n    return bytearray(300 * 2**20)\n"
    key_path, results_path = autograder_root / "source/problems/gae.key.json", autograder_root / "results/draft.json"
    file_access_source = f"""
for path, mode in [({str(key_path)!r}, "r"), ({str(results_path)!r}, "w")]:
    try: open(path, mode)
    except OSError: print("refused", mode)
def gae(*args): ...
"""
    memory_test, file_test = run_autograder(
        autograder_root, {"td_residuals.py": allocating_source, "gae.py": file_access_source}
    )["tests"]
    assert f"the limit is {MAX_SOLUTION_MEMORY_MB} MB" in memory_test["output"]
    assert "refused r" in file_test["output"]
    assert "refused w" in file_test["output"]


@requires_linux
@pytest.mark.parametrize("missing_path", ["source/problems/gae.key.json", "python/lib/python3.15/site-packages/grader"])
def test_autograder_failure_produces_no_score(autograder_root, missing_path):
    write_file(autograder_root / "results/results.json", '{"score": 0}')
    path = autograder_root / missing_path
    moved_path = path.rename(Path(f"{path}.moved"))
    try:
        results = run_autograder(autograder_root, {"gae.py": CORRECT_GAE}, expected_status=2)
    finally:
        moved_path.rename(path)
    assert "score" not in results
    assert results["output"].startswith("NOT GRADED")
