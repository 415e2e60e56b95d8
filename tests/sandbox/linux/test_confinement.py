"""What the Linux sandbox denies, for root and other users, and on kernels without Landlock or seccomp."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy
import pytest

from tests.sandbox.kernels import NO_LANDLOCK, NO_SECCOMP, linux_only
from tests.sandbox.linux.guard_driver import ACTIONS, OPTIONAL_ACTIONS
from tests.support import CORRECT_GAE, CORRECT_RUNNING_MEAN, ROOT, RUNNING_MEAN, parse_results, run_cli, write_file

pytestmark = linux_only

DRIVER = Path(__file__).with_name("guard_driver.py")
NOBODY = 65534


def run_driver(command, **options):
    completed = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert completed.returncode == 0, completed.stderr
    return json.loads(completed.stdout)


def run_driver_as_nobody():
    """Run the driver as nobody, from a world-readable Python whose standard library contains site-packages."""
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        home.chmod(0o755)
        standard_library = Path(sysconfig.get_path("stdlib"))
        library_copy = home / sys.platlibdir / standard_library.name
        ignore_unused = shutil.ignore_patterns("site-packages", "test", "tests", "idlelib", "config-*", "*.opt-*")
        shutil.copytree(standard_library, library_copy, ignore=ignore_unused, ignore_dangling_symlinks=True)
        for shared_library in Path(sys.base_prefix, "lib").glob("libpython*.so*"):
            shutil.copy(shared_library, library_copy.parent)
        packages = library_copy / "site-packages"
        for entry in Path(numpy.__file__).parent.parent.glob("numpy*"):
            shutil.copytree(entry, packages / entry.name, ignore=ignore_unused)
        shutil.copytree(ROOT / "grader", packages / "grader")
        for entry in ("problems", "solutions"):
            shutil.copytree(ROOT / entry, packages / "grader" / "bundled" / entry)
        python = shutil.copy(os.path.realpath(sys.executable), home / "python")
        env = {"PYTHONHOME": directory, "LD_LIBRARY_PATH": str(library_copy.parent), "PYTHONPATH": str(packages)}
        driver = shutil.copy(DRIVER, home)
        return run_driver([python, driver], env=env, cwd="/", user=NOBODY, group=NOBODY, extra_groups=[])


@pytest.fixture(scope="module", params=["root", "ordinary user", "no Landlock"])
def report(request):
    is_root = os.getuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("not running as root")
    if request.param == "ordinary user" and is_root:
        report = run_driver_as_nobody()
    else:
        report = run_driver(
            [sys.executable, DRIVER], preexec_fn=NO_LANDLOCK if request.param == "no Landlock" else None
        )
    assert (report["uid"] == 0) == (is_root and request.param != "ordinary user")
    assert request.param != "no Landlock" or "Landlock is absent" in report["summary"][0]
    return report


@pytest.mark.parametrize("action", [*ACTIONS, *OPTIONAL_ACTIONS])
def test_action_that_succeeds_unconfined_is_denied(report, action):
    if action in OPTIONAL_ACTIONS and not report["succeeded"][action]["unconfined"]:
        pytest.skip("this machine refuses it to anyone")
    assert report["succeeded"][action] == {"unconfined": True, "confined": False}


def test_numpy_and_standard_library_can_be_imported(report):
    assert report["imports"] == "returned"


def test_child_has_no_root_capabilities(report):
    status = dict(line.split(":\t") for line in report["status"].splitlines() if ":\t" in line)
    assert int(status["CapPrm"], 16) & ~4 == 0  # CAP_DAC_READ_SEARCH may remain, to reach Python.
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


def test_without_landlock_correct_solution_passes_and_unavailable_import_is_explained(tmp_path):
    extra_imports = (
        "import decimal, random\nimport numpy as np\nγ = np.random.default_rng(0).random()\nprint(np.eye(2))\n"
    )
    correct_solution = write_file(tmp_path / "gae.py", extra_imports + CORRECT_GAE)
    sqlite_solution = write_file(tmp_path / "other.py", "import sqlite3\ndef gae(*args): return sqlite3.connect()")
    correct_result, sqlite_result = parse_results(
        run_cli("check", correct_solution, sqlite_solution, "--format", "json", preexec_fn=NO_LANDLOCK)
    )
    assert correct_result["passed"]
    assert "`sqlite3` cannot be loaded on this machine" in sqlite_result["cases"][0]["message"]


def test_without_seccomp_no_solution_runs(tmp_path):
    solution = write_file(tmp_path / "gae.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    completed = run_cli("check", solution, "--sandbox", "linux", preexec_fn=NO_SECCOMP)
    assert (completed.returncode, completed.stdout) == (2, "")
    assert "needs a kernel with seccomp" in completed.stderr
    assert not (tmp_path / "ran").exists()


def test_cache_readable_by_solutions_is_rejected(tmp_path):
    readable_cache = Path(numpy.__file__).parent / "grader-cache"
    completed = run_cli(
        "check", write_file(tmp_path / "gae.py", CORRECT_GAE), env={"GRADER_CACHE": str(readable_cache)}
    )
    if "Landlock is absent" in run_cli("doctor").stdout:
        pytest.skip("nothing is readable without Landlock")
    assert completed.returncode == 2
    assert "solutions could read it" in completed.stderr
    assert not readable_cache.exists()


def test_permitted_package_does_not_expose_grader_files(tmp_path):
    solution = write_file(tmp_path / "running_mean.py", "import yaml\n" + CORRECT_RUNNING_MEAN)

    def check_with_imports(imports):
        write_file(tmp_path / "bank" / "running_mean.yaml", f"{RUNNING_MEAN}imports: {imports}\n")
        return run_cli("check", "-v", solution, "--problems", tmp_path / "bank")

    assert check_with_imports("[numpy, yaml]").returncode == 0
    assert "`yaml` cannot be used here" in check_with_imports("[numpy]").stdout
    assert "No module named 'yaml.absent'" in check_with_imports("[yaml.absent]").stderr
    write_file(solution, f"def running_mean(xs):\n    return open({str(ROOT / 'grader' / 'api.py')!r}).read()")
    assert "PermissionError" in check_with_imports("[numpy, grader]").stdout


@pytest.mark.parametrize("kernel", [None, NO_LANDLOCK])
def test_doctor_verifies_confinement(kernel):
    completed = run_cli("doctor", preexec_fn=kernel)
    assert completed.returncode == 0
    assert completed.stdout.count("✓") == 10
