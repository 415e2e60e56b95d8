"""A time budget is charged for a solution's CPU and sleep time, and for nothing else."""

import time
from contextlib import closing

import pytest

from grader.models.source import Source
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.selection import open_sandbox, resolve_sandbox
from grader.sandbox.session import SandboxSession
from grader.sandbox.time_budget import TimeBudget

SOURCE = """
import time
def f(sleep, turns):
    time.sleep(sleep)
    return sum(range(turns))
"""
PROGRAM = Program(Source(SOURCE), ("f",), ("numpy",), 5.0, 256, 10_000)


@pytest.fixture(scope="module")
def sandbox():
    with closing(open_sandbox(resolve_sandbox())) as shared_sandbox:
        yield shared_sandbox


@pytest.mark.parametrize("args", [[0.02, 0], [0, 10**6]], ids=["asleep", "in a library"])
def test_many_short_calls_exhaust_budget(sandbox, args):
    budget = TimeBudget(sandbox, 0.1)
    with SandboxSession(budget, PROGRAM) as session:
        for _ in range(500):
            assert session.run_calls([pack_call(args)])[0].status == "returned"
            if budget.is_exhausted:
                break
    assert budget.is_exhausted


def test_time_between_calls_is_not_charged(sandbox):
    budget = TimeBudget(sandbox, 20)
    with SandboxSession(budget, PROGRAM) as session:
        session.load_program()
        budget.remaining_seconds = 0.5
        time.sleep(0.6)
        assert [session.run_calls([pack_call([0, 3])])[0].status for _ in range(2)] == ["returned"] * 2
    assert not budget.is_exhausted
