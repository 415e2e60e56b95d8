"""Which entries of the caller's `sys.path` a zygote imports from, before it is confined."""

import os
import subprocess
import sys

import pytest

from tests.sandbox.kernels import linux_only
from tests.support import ROOT, make_problem_text, write_file

pytestmark = linux_only

CALLER = """
import os, sys
{setup}
from grader import Grader
with Grader({bank!r}, sandbox="linux") as grader:
    print(grader.grade_source("def f(): return 1", "p")["passed"])
"""


@pytest.fixture
def run_caller(tmp_path):
    """Return a function that runs a program that grades a problem whose reference imports the module `library`."""
    reference = "import library\ndef f(): return library.VALUE"
    fields = {"function": "f", "starter": "def f(): ...", "reference": reference, "imports": ["library"]}
    write_file(tmp_path / "bank" / "p.yaml", make_problem_text(**fields, cases=[{"args": {}, "expected": 1}]))

    def run_program(directory, *arguments, setup="", python_path=(), cwd=tmp_path):
        write_file(directory / "caller.py", CALLER.format(setup=setup, bank=str(tmp_path / "bank")))
        write_file(directory / "library.py", "VALUE = 1")
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, *python_path]))}
        return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=cwd, env=environment)

    return run_program


def test_module_run_from_site_packages_keeps_that_directory(run_caller, tmp_path):
    """A Jupyter kernel starts as `python -m ipykernel_launcher`."""
    directory = tmp_path / "site-packages"
    launcher = f"import runpy, site; site.addsitedir({str(directory)!r}); runpy._run_module_as_main('caller')"
    completed = run_caller(directory, "-c", launcher)
    assert completed.stdout == "True\n", completed.stderr


def test_module_run_from_pythonpath_keeps_that_directory(run_caller, tmp_path):
    completed = run_caller(tmp_path / "target", "-m", "caller", python_path=[tmp_path / "target"])
    assert completed.stdout == "True\n", completed.stderr


@pytest.mark.parametrize(
    ("arguments", "working_directory", "setup"),
    [
        pytest.param(["learner/caller.py"], ".", "", id="script"),
        pytest.param(["link.py"], ".", "", id="symbolic link to a script"),
        pytest.param(["learner/caller.py"], ".", "os.chdir('/')", id="script that changes directory"),
        pytest.param(["-m", "caller"], "learner", "", id="module in the working directory"),
        pytest.param(["-m", "caller"], "learner", "os.chdir('/')", id="module that changes directory"),
    ],
)
def test_script_directory_and_working_directory_are_excluded(run_caller, tmp_path, arguments, working_directory, setup):
    (tmp_path / "link.py").symlink_to(tmp_path / "learner" / "caller.py")
    completed = run_caller(tmp_path / "learner", *arguments, setup=setup, cwd=tmp_path / working_directory)
    assert "No module named 'library'" in completed.stderr
