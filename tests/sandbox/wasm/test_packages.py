"""The wasm sandbox has a pinned pure-Python package for the problems that permit it, and for no other."""

from grader import Grader
from tests.sandbox.kernels import linux_only
from tests.sandbox.wasm.gymnasium_problem import ROLLOUT_PROBLEM, ROLLOUT_SOLUTION
from tests.support import make_problem_text, run_cli, write_file

FINDS_GYMNASIUM = "import importlib.util\ndef f(): return importlib.util.find_spec('gymnasium') is not None"
PLAIN_PROBLEM = {
    "function": "f",
    "starter": "def f(): ...",
    "reference": "def f(): return False",
    "cases": [{"args": {}}],
}


@linux_only
def test_gymnasium_gives_native_trajectories_and_is_absent_from_other_problems(tmp_path):
    write_file(tmp_path / "bank" / "rollout.yaml", make_problem_text(**ROLLOUT_PROBLEM))
    write_file(tmp_path / "bank" / "plain.yaml", make_problem_text(**PLAIN_PROBLEM))
    completed = run_cli("publish", "--problems", tmp_path / "bank", "--sandbox", "linux", "--out", tmp_path / "copy")
    assert completed.returncode == 0, completed.stderr
    with Grader(tmp_path / "copy", sandbox="wasm") as grader:
        result = grader.grade_source(ROLLOUT_SOLUTION, "rollout")
        assert result["passed"], result
        assert grader.grade_source(FINDS_GYMNASIUM, "plain")["passed"]
        assert grader.grade_source(ROLLOUT_SOLUTION.replace("seed(0)", "seed(1)"), "rollout", fix=False)["score"] == 0
