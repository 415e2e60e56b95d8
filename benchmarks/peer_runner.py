"""Grades a class with a peer tool on all cores, and prints the verdicts as JSON.

Usage: peer_runner.py PEER SUBMISSIONS_DIRECTORY CASES_PICKLE

Each peer gets its fastest fair configuration: cases are loaded once, plugins are disabled, and files are dispatched in
chunks. A peer's time includes this script's start-up, so each peer's imports are made only when it is selected.
"""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

COMPARISON_SOURCE = """
import os, pickle
import numpy as np

def compare(gae):
    _, inputs, outputs, atol = pickle.load(open(os.environ["CASES"], "rb"))["gae"]
    for args, expected in zip(inputs, outputs):
        np.testing.assert_allclose(gae(*args), expected, atol=atol)
"""
PYTEST_SOURCE = COMPARISON_SOURCE + "\ndef test_gae():\n    from gae import gae\n    compare(gae)\n"
CHECK50_SOURCE = (
    COMPARISON_SOURCE
    + """
import check50, check50.py

@check50.check()
def cases():
    "every case"
    try:
        compare(check50.py.import_("gae.py").gae)
    except AssertionError:
        raise check50.Failure("wrong")
"""
)
# check50 3.5 passes state to its workers through globals, so it fails under Python's default start method, forkserver.
CHECK50_LAUNCHER = (
    "import multiprocessing, runpy; multiprocessing.set_start_method('fork'); "
    "runpy.run_module('check50', run_name='__main__')"
)


def prepare_peer_command(peer: str, cases_path: Path) -> list[str]:
    """Writes the test files beside `cases_path` if necessary, and returns the command for "pytest" or "check50".

    The command must run in a learner's directory, with the environment from `build_peer_environment`.
    """
    checks_directory = cases_path.with_name("checks")
    test_path = checks_directory / "test_gae.py"
    if not checks_directory.exists():
        checks_directory.mkdir()
        test_path.write_text(PYTEST_SOURCE)
        (checks_directory / "checks.py").write_text(CHECK50_SOURCE)
        (checks_directory / ".cs50.yaml").write_text("check50: {checks: checks.py}")
    if peer == "pytest":
        return [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider", str(test_path)]
    return [sys.executable, "-c", CHECK50_LAUNCHER, "--dev", "--output", "json", "--", str(checks_directory)]


def build_peer_environment(cases_path: Path) -> dict[str, str]:
    return os.environ | {"CASES": str(cases_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}


def grade_in_subprocess(path: Path) -> bool:
    process = subprocess.run(COMMAND, cwd=path.parent, env=build_peer_environment(CASES_PATH), capture_output=True)
    return process.returncode == 0


def grade_with_evalplus(path: Path) -> bool:
    function_name, inputs, outputs, atol = PROBLEMS[path.stem]
    status, _ = untrusted_check("custom", path.read_text(), inputs, function_name, outputs, atol, [0.01] * len(inputs))
    return status == "pass"


def grade_with_bare_fork(path: Path) -> bool:
    """The lower bound for one process per submission: no sandbox, time limit or report, and the child grades itself."""
    function_name, inputs, outputs, atol = PROBLEMS[path.stem]
    source = path.read_text()
    pid = os.fork()
    if pid == 0:
        namespace = {}
        exec(source, namespace)
        function = namespace[function_name]
        errors = [math.dist(function(*args), expected) for args, expected in zip(inputs, outputs, strict=True)]
        os._exit(max(errors) > atol)
    _, wait_status = os.waitpid(pid, 0)
    return wait_status == 0


# The upper-case names set here are globals, which the pool's workers inherit.
if __name__ == "__main__":
    peer = sys.argv[1]
    submission_paths = sorted(Path(sys.argv[2]).glob("*/*.py"))
    CASES_PATH = Path(sys.argv[3])
    if peer in ("pytest", "check50"):
        COMMAND = prepare_peer_command(peer, CASES_PATH)
        pool = ThreadPoolExecutor(os.process_cpu_count())
        grade_file = grade_in_subprocess
    else:
        import math
        import multiprocessing

        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        multiprocessing.set_start_method("fork")
        if peer == "EvalPlus":
            from evalplus.eval import untrusted_check
        import numpy  # noqa: F401  Imported before forking, so that no child has to.

        PROBLEMS = pickle.loads(CASES_PATH.read_bytes())
        pool = ProcessPoolExecutor()
        grade_file = grade_with_evalplus if peer == "EvalPlus" else grade_with_bare_fork
    with pool:
        verdicts = list(pool.map(grade_file, submission_paths, chunksize=25))
    print(json.dumps(dict(zip(map(str, submission_paths), verdicts, strict=True))))
