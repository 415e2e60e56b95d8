"""A crash, an invalid frame or an exceeded limit stops one test, whatever that test catches."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.sandbox.suite.support import list_failures, make_program, make_suite, record_all_tests

TESTS = """
from solution import f
def test_first(): assert f(0, print) == 0
def test_catches_everything():
    try:
        f(1, lambda: 0)
    except BaseException:
        pass
def test_last(): assert f(0, print) == 0
"""
WRITE_FRAME = "os.write(3, {kind} + struct.pack('<I', len(body := {body})) + body); time.sleep(9)"


def write_message(document):
    return WRITE_FRAME.format(kind=b"M", body=f"struct.pack('<I', {len(document)}) + {document!r}")


@pytest.fixture(scope="module")
def runner(sandbox):
    return record_all_tests(sandbox, make_program("def f(x, callback): return x"), make_suite({"test_f.py": TESTS}))[1]


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ("os._exit(0)", "crashed", "ended the whole process"),
        ("while True: pass", "timeout", ""),
        ("while True: callback()", "timeout", ""),
        ("time.sleep(9)", "timeout", ""),
        ("bytearray(2**31)", "memory", ""),
        ("return bytes(2**26)", "crashed", "more than 64 MB"),
        ("return [object() for _ in range(200_001)]", "crashed", "more than 200,000 objects"),
        ("return functools.reduce(lambda items, _: [items], range(5000), [])", "crashed", "nested too deeply"),
        (WRITE_FRAME.format(kind=b"J", body=b"passed"), "crashed", "wrote to the grader's own channel"),
        (WRITE_FRAME.format(kind=b"M", body=b"garbage"), "crashed", "cannot be copied"),
        ("os.write(3, b'M\\xff\\xff\\xff\\xff'); time.sleep(9)", "crashed", "wrote to the grader's own channel"),
        (write_message(b'[[1,["n","builtins","exec"],[],[],[],[]],[]]'), "crashed", "cannot be copied"),
        (write_message(b"[[2,1,[],[],[],[]],[]]"), "crashed", "cannot be copied"),
    ],
)
def test_only_the_current_test_is_stopped(sandbox, runner, statement, status, message):
    source = f"import functools, os, struct, time\ndef f(x, callback):\n    if x:\n        {statement}\n    return x"
    program = make_program(source, cpu_seconds=0.1 if status == "timeout" else 5)
    first, stopped, last = runner.run_tests(sandbox, program).outcomes
    assert (first.status, stopped.status, last.status) == ("passed", "stopped", "passed")
    assert stopped.execution.status == status
    assert message in stopped.execution.message
    assert (stopped.path, stopped.line, stopped.statement) == ("test_f.py", 6, "f(1, lambda: 0)")
    assert stopped.last_call == "f(1, <lambda>)"


@pytest.mark.parametrize(
    ("path", "tests", "line", "statement"),
    [
        ("test_f.txt", ">>> from solution import f\n>>> f(int)\n0\n", 2, "f(int)"),
        ("test_f.py", "from solution import f\nvalue = f(int)\ndef test_a(): pass", 2, "value = f(int)"),
        ("test_f.py", "from solution import f\ndef g():\n    f(int)\ndef test_a(): f(g)", 3, "f(int)"),
    ],
    ids=["doctest", "collection", "callback"],
)
def test_stopped_test_has_its_statement(sandbox, path, tests, line, statement):
    _, runner = record_all_tests(sandbox, make_program("def f(g): return g()"), make_suite({path: tests}))
    program = make_program("import os\ndef f(g): return os._exit(0) if g is int else g()")
    (outcome,) = runner.run_tests(sandbox, program).outcomes
    assert (outcome.status, outcome.path, outcome.line, outcome.statement) == ("stopped", path, line, statement)


def test_call_depth_is_limited(sandbox):
    tests = """
import pytest
from solution import f
def recurse(depth): return f(recurse, depth - 1) if depth else 0
def test_depth():
    assert recurse(90) == 0
    with pytest.raises(RecursionError, match="100 nested calls"): recurse(110)
"""
    program = make_program("def f(callback, depth): return callback(depth)")
    assert list_failures(record_all_tests(sandbox, program, make_suite({"test_f.py": tests}))[0].outcomes) == {}


def test_time_in_the_tests_is_not_charged_to_the_solution(sandbox):
    tests = "import time\nfrom solution import f\ndef test_f(): assert f(lambda: time.sleep(0.4) or 1) == 1"
    program = make_program("def f(callback): return callback()", cpu_seconds=0.1)
    reference_run, runner = record_all_tests(sandbox, program, make_suite({"test_f.py": tests}))
    assert list_failures([*reference_run.outcomes, *runner.run_tests(sandbox, program).outcomes]) == {}


def test_each_message_extends_the_time_limit_of_the_tests(sandbox, monkeypatch):
    monkeypatch.setattr("grader.sandbox.suite.sessions._MIN_TEST_SECONDS", 1.5)
    monkeypatch.setattr("grader.sandbox.suite.host_channels._SECONDS_PER_MESSAGE", 1)
    tests = "import time\nfrom solution import f\ndef test_f():\n    for _ in range(5): f(time.sleep(0.5))"
    program = make_program("def f(value): pass", cpu_seconds=0.1)
    assert list_failures(record_all_tests(sandbox, program, make_suite({"test_f.py": tests}))[0].outcomes) == {}


def test_tests_are_confined(sandbox, tmp_path):
    (tmp_path / "private.txt").write_text("text")
    tests = f"""
import os, posix, socket, pytest
@pytest.mark.parametrize("action", [
    lambda: open({str(tmp_path / "private.txt")!r}), lambda: posix.open({str(tmp_path / "new")!r}, os.O_CREAT),
    os.fork, socket.socket,
])
def test_action(action):
    with pytest.raises(PermissionError): action()
"""
    reference_run, _ = record_all_tests(sandbox, make_program("f = len"), make_suite({"test_f.py": tests}))
    assert [outcome.status for outcome in reference_run.outcomes] == ["passed"] * 4


class CountingSandbox:
    """Counts the processes that a real sandbox starts."""

    def __init__(self, sandbox):
        self.sandbox, self.name, self.time_scale, self.process_count = sandbox, sandbox.name, sandbox.time_scale, 0

    def start(self, program):
        self.process_count += 1
        return self.sandbox.start(program)


def test_known_replies_pass_without_pytest(sandbox):
    tests = "from solution import f\ndef test_f(): assert f(2) == 4"
    _, runner = record_all_tests(sandbox, make_program("f = lambda x: 2 * x"), make_suite({"test_f.py": tests}))
    results = []
    for expression in ["x + x", "2.0 * x", "x**2.0", "x", "x"]:
        counting_sandbox = CountingSandbox(sandbox)
        (outcome,) = runner.run_tests(counting_sandbox, make_program(f"def f(x): return {expression}")).outcomes
        results.append((outcome.status, counting_sandbox.process_count))
    assert results == [("passed", 1), ("passed", 2), ("passed", 1), ("failed", 2), ("failed", 2)]


def test_mutated_messages_are_decoded_or_refused():
    command = [sys.executable, "-m", "tests.sandbox.suite.fuzz_messages", "1000"]
    process = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert 50 < int(process.stdout) < 950


def test_solution_is_restarted_if_pytest_sends_other_requests_than_the_transcript(sandbox):
    tests = "import os\nfrom solution import f\ndef test_f(): assert f(os.getpid()) == 1"
    _, runner = record_all_tests(sandbox, make_program("f = lambda x: 1"), make_suite({"test_f.py": tests}))
    counting_source = "calls = []\ndef f(x):\n    calls.append(x)\n    return float(len(calls))"
    assert list_failures(runner.run_tests(sandbox, make_program(counting_source)).outcomes) == {}
