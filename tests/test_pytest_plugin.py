import subprocess
import sys
from functools import partial

import pytest

from tests.support import CORRECT_GAE, INCORRECT_GAE, RUNNING_MEAN, make_notebook_json, run_pytest, write_file


@pytest.fixture
def run_plugin(tmp_path):
    return partial(run_pytest, "-p", "grader.pytest_plugin", "-rA", cwd=tmp_path)


def test_each_case_is_collected_as_test_with_diff(run_plugin, tmp_path):
    write_file(tmp_path / "gae.py", INCORRECT_GAE)
    write_file(tmp_path / "test_other.py", "def test_other(): pass\n")
    process = run_plugin("--grade", "gae.py")
    assert process.returncode == 1
    for part in ("PASSED gae.py::gae[one step]", "[two steps] - First wrong", "FAILED gae.py::gae[diagnosis]"):
        assert part in process.stdout
    assert "gae([1, 2], [1, 2, 4], 0.5, 0.5)" in process.stdout
    assert "λ is never used" in process.stdout
    assert "test_other" not in process.stdout
    assert " 2 passed in" in run_plugin("--grade", "gae.py", "gae.py::gae[one step]", "test_other.py").stdout


@pytest.mark.parametrize("paths", [[], ["."], ["test_gae.py"]])
def test_pytest_never_imports_solution(run_plugin, tmp_path, paths):
    canary = tmp_path / "canary"
    write_file(tmp_path / "test_gae.py", f"try: open({str(canary)!r}, 'w')\nexcept OSError: pass\n{CORRECT_GAE}")
    process = run_plugin("--grade", "test_gae.py", "--doctest-modules", *paths)
    assert process.returncode == 0
    assert process.stdout.count("PASSED test_gae.py::gae[one step]") == 1
    assert not canary.exists()


@pytest.mark.parametrize("name", ["ada/__init__.py", "ada/hw/__init__.py", "ada/hw/conftest.py", "conftest.py"])
def test_files_beside_solution_never_run_outside_sandbox(run_plugin, tmp_path, name):
    write_file(tmp_path / "ada/hw/gae.py", CORRECT_GAE)
    write_file(tmp_path / name, f"open({str(tmp_path / 'canary')!r}, 'w')")
    assert run_plugin("--grade", "ada/hw/gae.py").returncode == 0
    assert not (tmp_path / "canary").exists()


def test_load_errors_violations_and_unmatched_files_fail(run_plugin, tmp_path):
    write_file(tmp_path / "bank/running_mean.yaml", RUNNING_MEAN)
    write_file(tmp_path / "a.ipynb", make_notebook_json("def running_mean(xs) ..."))
    write_file(tmp_path / "d.ipynb", make_notebook_json("import torch\ndef running_mean(xs): return torch.e"))
    write_file(tmp_path / "b.py", "def running_mean(xs):\n    xs.append(0)\n    return [1, 2]\n")
    write_file(tmp_path / "hw.py", "x = 1\n")
    output = run_plugin(
        "--grade-problems=bank", "--grade=a.ipynb", "--grade=b.py", "--grade=hw.py", "--grade=d.ipynb"
    ).stdout
    for test in ("a.ipynb::running_mean[loading]", "b.py::running_mean[requirement: ", "hw.py::unmatched"):
        assert f"FAILED {test}" in output
    assert "cell 1, line 1: def running_mean(xs) ..." in output
    assert "FAILED d.ipynb::running_mean[notebook]" in output
    assert "cell 1, line 1: ModuleNotFoundError: `torch`" in output


def test_setup_error_is_not_reported_as_test_failure(run_plugin, tmp_path):
    write_file(tmp_path / "gae.py", CORRECT_GAE)
    write_file(tmp_path / "bank/gae.yaml", "title: [\n")
    for arguments, status, message in (
        (["--grade=absent.py"], 4, "absent.py does not exist"),
        (["--grade=gae.py", "--grade-problem=gea"], 4, "no problem `gea`"),
        (["--grade=gae.py", "--grade-problems=bank"], 2, "grader could not grade"),
    ):
        process = run_plugin(*arguments)
        assert process.returncode == status
        assert message in process.stdout + process.stderr


def test_plugin_is_not_loaded_unless_requested(tmp_path):
    write_file(tmp_path / "test_other.py", "import sys\ndef test_other(): assert 'grader' not in sys.modules\n")
    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True).returncode == 0


def test_solution_cannot_import_another_solution(tmp_path):
    write_file(tmp_path / "ada.py", "from bob import gae")
    write_file(tmp_path / "bob.py", CORRECT_GAE)
    command = [sys.executable, "-m", "pytest", "-p", "grader.pytest_plugin", "--grade=ada.py", "--grade=bob.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert ("FAILED ada.py" in output, "FAILED bob.py" in output) == (True, False)
