"""If zygotes silently stopped being forked, or spawned, the tests would get slower or stop covering the real start."""

import pytest

from tests.sandbox.kernels import linux_only
from tests.support import make_problem_text, run_cli, write_file

pytestmark = linux_only


@pytest.mark.parametrize("is_forked", [True, False])
def test_zygote_is_forked_unless_the_test_asks_for_a_spawned_one(request, make_problem_grader, tmp_path, is_forked):
    if not is_forked:
        request.getfixturevalue("spawned_zygotes")
    fields = {"function": "f", "starter": "def f(): ...", "reference": f"def f(): return {is_forked}"}
    grade = make_problem_grader(make_problem_text(**fields, cases=[{"args": {}}]))
    source = "import sys\ndef f(): return sys.orig_argv[3].endswith('zygote_server.py')"
    assert grade(source)["passed"]
    assert run_cli("check", write_file(tmp_path / "p.py", source), "--problems", tmp_path / "bank").returncode == 0
