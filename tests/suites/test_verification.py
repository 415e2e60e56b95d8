"""`grader verify` on problems that have tests."""

from grader import Grader
from grader.authoring.verify import verify_problem
from tests.suites.support import write_bank

CLOCK = """\
class Clock:
    def __init__(self, hour):
        self.hour = hour % 24

    def __eq__(self, other):
        return self.hour == other.hour
"""
TESTS = """
    import pytest
    from clock import Clock

    def test_wraps():
        assert Clock(1) == Clock(25)

    @pytest.mark.hidden
    def test_differs():
        assert not Clock(1) == Clock(2)
        assert Clock(47).hour == 23
"""


def verify_clock(directory, **keys):
    keys |= {"starter": "class Clock: ...", "reference": CLOCK, "tests": ["test_clock.py"]}
    with Grader(write_bank(directory, {"test_clock.py": TESTS}, "clock", **keys)) as grader:
        return verify_problem(grader, "clock")


def test_problem_is_sound_if_visible_and_hidden_tests_kill_every_mutant(tmp_path):
    report = verify_clock(tmp_path, mistakes=[{"id": "no_wrap", "message": "Wrap.", "edit": {" % 24": ""}}])
    assert (report["status"], report["findings"], report["cases"]) == ("sound", [], 2)
    assert report["mutants"] > 2


def test_surviving_mutant_always_equal_object_and_unseen_mistake_are_reported(tmp_path):
    mistakes = [{"id": "half_day", "message": "A day has 24 hours.", "edit": {"24": "12"}}]
    report = verify_clock(tmp_path, mistakes=mistakes, deselect=["test_clock.py::test_differs"])
    findings = "\n".join(report["findings"])
    assert "An object that equals everything passes" in findings
    assert "test_clock.py::test_wraps" in findings
    assert "No test catches" in report["notes"][0] and "there is no other input to try" in report["notes"][0]
    assert "`half_day` passes every case that a learner can see" in findings
