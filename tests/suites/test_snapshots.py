"""A visible test keeps the data file that is named after it, even if the reference never makes it read that."""

from grader import Grader
from tests.suites.support import REFERENCE, get_statuses, write_bank

TESTS = """
    import os, pytest
    from returns import discount

    @pytest.fixture
    def read_snapshot(request):
        os.makedirs("tests/scratch", exist_ok=True)
        return lambda: open(os.path.join("tests/snapshots", request.node.name + ".out")).read()

    def test_either_form(read_snapshot):
        returns = discount([1, 2], 1)
        assert returns == [3, 2] or str(returns) == read_snapshot()

    @pytest.mark.hidden
    def test_secret(read_snapshot):
        assert str(discount([7], 1)[0]) == read_snapshot()
"""


def test_snapshot_that_only_another_solution_needs_is_kept(tmp_path):
    snapshots = {"tests/snapshots/test_either_form.out": "(3, 2)", "tests/snapshots/test_secret.out": "7"}
    bank = write_bank(tmp_path, {"tests/test_returns.py": TESTS, **snapshots}, tests=["tests/test_returns.py"])
    with Grader(bank) as grader:
        visible_paths = set(grader.get_answer_key("returns")["shown_tests"]["files"])
        result = grader.grade_source(REFERENCE.replace("returns[::-1]", "tuple(returns[::-1])"), "returns", fix=False)
    assert visible_paths == {"tests/test_returns.py", "tests/snapshots/test_either_form.out"}
    assert get_statuses(result) == {"test_either_form": "passed", "hidden 1": "passed"}
