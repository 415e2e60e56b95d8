"""The behaviour that every sandbox back end must have, whatever a solution does."""

import os
import subprocess
import sys
import time
from contextlib import closing

import pytest

from grader.models.source import Source
from grader.models.values import to_json
from grader.sandbox import frames
from grader.sandbox.canaries import CANARIES, create_canary_targets, run_confinement_checks
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.selection import open_sandbox
from grader.sandbox.session import SandboxSession
from tests.sandbox.kernels import linux_only


@pytest.fixture(scope="module", params=[pytest.param("linux", marks=linux_only), "wasm"])
def sandbox(request):
    with closing(open_sandbox(request.param)) as shared_sandbox:
        yield shared_sandbox


def run_solution(sandbox, source, *arguments, cpu_seconds=2.0, memory_mb=256):
    """Return the results of calling the function `f` of `source` with each of `arguments`."""
    with SandboxSession(
        sandbox, Program(Source(source), ("f",), ("numpy",), cpu_seconds, memory_mb, 10_000)
    ) as session:
        return session.run_calls([pack_call([arg]) for arg in arguments])


def get_statuses(results):
    return [result.status for result in results]


def test_results_include_value_output_error_and_modified_arguments(sandbox):
    source = "def f(xs):\n    print('got', xs)\n    xs.append(1 / xs[0])\n    return xs"
    returned, raised = run_solution(sandbox, source, [2], [0])
    assert (to_json(returned.value), returned.output, returned.modified_mask) == ([2, 0.5], "got [2]\n", 1)
    assert (raised.exception, raised.frames, raised.output) == ("ZeroDivisionError", ((0, 3, "f"),), "got [0]\n")


def test_failure_of_one_call_does_not_affect_others(sandbox):
    source = """
import os
def f(how):
    if how == "loop":
        print("looping")
        while id(0): pass
    if how == "exit": os._exit(0)
    if how == "allocate": return len(b"x" * 2**29)
    if how == "recurse": return f(how)
    return 1
"""
    results = run_solution(sandbox, source, "", "loop", "", "exit", "allocate", "recurse", "", cpu_seconds=0.3)
    assert get_statuses(results) == ["returned", "timeout", "returned", "crashed", "memory", "raised", "returned"]
    assert results[1].output == "looping\n"
    assert (results[5].exception, len(results[5].frames) <= 2) == ("RecursionError", True)


def test_repeated_timeouts_skip_remaining_calls(sandbox):
    results = run_solution(sandbox, "import time\ndef f(x): time.sleep(1000)", *range(5), cpu_seconds=0.1)
    assert get_statuses(results) == ["timeout", "timeout", "skipped", "skipped", "skipped"]


def test_output_and_result_size_are_capped(sandbox):
    source = "def f(n):\n    for _ in range(n): print('flood')\n    return [0.5] * n"
    (result,) = run_solution(sandbox, source, 200_000)
    assert result.output.endswith("[output cut]")
    assert len(result.output) < frames.MAX_OUTPUT_BYTES + 20
    assert to_json(result.value) == "<an oversized list>"


def test_no_state_is_shared_between_solutions(sandbox):
    source = "import numpy\ndef f(x):\n    numpy.seen = getattr(numpy, 'seen', 0) + 1\n    return numpy.seen"
    assert [to_json(run_solution(sandbox, source, 0)[0].value) for _ in range(2)] == [1, 1]


def test_confinement_checks_pass(sandbox):
    with create_canary_targets() as targets:
        assert [claim for claim, holds in run_confinement_checks(sandbox, targets) if not holds] == []


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("canary", CANARIES[:-1], ids=lambda canary: canary.claim)
def test_canary_detects_missing_confinement(canary):
    namespace = {}
    exec(canary.build_source(), namespace)
    with create_canary_targets() as targets:
        assert canary.is_breached(targets, ExecutionResult("returned", namespace["attempt"](*targets.args)))


@pytest.fixture(scope="module")
def linux_sandbox():
    with closing(open_sandbox("linux")) as shared_sandbox:
        yield shared_sandbox


@linux_only
class TestHostileReplies:
    @pytest.mark.parametrize(
        ("body", "status"),
        [
            ("os.write(3, b'V\\xff\\xff\\xff\\xff')", "crashed"),
            ("os.write(3, b'junk' * 9)", "crashed"),
            ("os.write(3, b'V\\3\\0\\0\\0abc')", "crashed"),
            ("os.close(3)\n    while id(0): pass", "crashed"),
            ("while True: os.write(3, b'O\\1\\0\\0\\0x')", "crashed"),
            ("import ctypes; ctypes.string_at(0)", "crashed"),
            ("os.write(3, b'V\\xff\\x10\\0\\0')\n    while True: os.write(3, b'x'); time.sleep(0.01)", "timeout"),
            ("while os.read(3, 1): pass", "timeout"),
        ],
    )
    def test_hostile_reply_cannot_stall_or_crash_grader(self, linux_sandbox, body, status):
        assert get_statuses(
            run_solution(linux_sandbox, f"import os, time\ndef f(x):\n    {body}", 0, cpu_seconds=0.2)
        ) == [status]

    def test_solution_that_stops_reading_cannot_block_large_request(self, linux_sandbox):
        results = run_solution(linux_sandbox, "def f(x):\n    while id(0): pass", 0, [0.5] * 500_000, cpu_seconds=0.2)
        assert get_statuses(results) == ["timeout", "timeout"]

    @pytest.mark.parametrize("victim", ["child", "zygote"])
    def test_external_kill_is_retried(self, linux_sandbox, victim):
        with SandboxSession(
            linux_sandbox, Program(Source("def f(x): return x"), ("f",), ("numpy",), 2, 256, 1000)
        ) as session:
            session.run_calls([pack_call([1])])
            child_pid = session._process.pid
            with open(f"/proc/{child_pid}/stat") as stat:
                zygote_pid = int(stat.read().split()[3])
            os.kill(child_pid if victim == "child" else zygote_pid, 9)
            assert [to_json(result.value) for result in session.run_calls([pack_call([2]), pack_call([3])])] == [2, 3]


def test_grader_process_never_imports_numpy():
    script = "import sys, grader; grader.Grader().grade_source('', 'gae'); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@linux_only
def test_cpu_time_during_slow_reply_callback_is_not_charged_to_awaited_call(linux_sandbox):
    source = "import time\ndef f(_):\n    end = time.process_time() + 0.2\n    while time.process_time() < end: pass"
    program = Program(Source(source), ("f",), ("numpy",), 0.5, 256, 10_000)
    with SandboxSession(linux_sandbox, program) as session:
        session.load_program()
        session.on_slow_reply = lambda: time.sleep(1)
        assert get_statuses(session.run_calls([pack_call([0])] * 5)) == ["returned"] * 5
        assert session.on_slow_reply is None
