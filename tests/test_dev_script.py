"""dev.py on an unsupported interpreter, and with an environment that such an interpreter created."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support import ROOT, write_file


def run_dev_script(directory, statements, **variables):
    """Run `statements` with a copy of dev.py imported as `dev`."""
    shutil.copy(ROOT / "dev.py", directory)
    return subprocess.run(
        [sys.executable, "-c", f"import dev, runpy, sys; {statements}"],
        cwd=directory,
        env=os.environ | {"GRADER_VENV": ""} | variables,
        capture_output=True,
        text=True,
    )


def test_older_interpreter_reports_required_version(tmp_path):
    ast.parse((ROOT / "dev.py").read_bytes(), feature_version=(3, 7))
    version = (ROOT / ".python-version").read_text().strip()
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"] == f">={version}"
    completed = run_dev_script(tmp_path, "sys.version_info = (3, 14, 8); runpy.run_path('dev.py', run_name='__main__')")
    assert completed.returncode == 1
    assert completed.stderr.startswith(f"grader requires Python {version} or later")


def test_outdated_default_environment_is_rebuilt_once(tmp_path):
    configuration = write_file(tmp_path / ".venv/pyvenv.cfg", "version = 3.10.13\n")
    completed = run_dev_script(tmp_path, "dev.rebuild_outdated_environment(); dev.rebuild_outdated_environment()")
    assert (completed.returncode, completed.stdout.count("Rebuilding")) == (0, 1)
    assert f"version = {sys.version_info.major}.{sys.version_info.minor}." in configuration.read_text()


@pytest.mark.parametrize("setting", ["version = 3.10.13", "version_info = 3.15.0"], ids=["too old", "no interpreter"])
def test_custom_environment_is_never_cleared(tmp_path, setting):
    configuration = write_file(tmp_path / "custom/pyvenv.cfg", setting)
    completed = run_dev_script(tmp_path, "dev.main('demo')", GRADER_VENV=str(tmp_path / "custom"))
    assert (completed.returncode, configuration.read_text()) == (1, setting)
    assert "Delete that environment" in completed.stderr
