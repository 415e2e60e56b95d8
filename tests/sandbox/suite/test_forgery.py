"""A solution cannot pass by tampering with a test, or learn what a test expects."""

import pytest

from tests.sandbox.suite.support import list_failures, make_program, make_suite, record_all_tests

REFERENCE = """
import numpy as np
def f(x, helper=None): return 7 * x
def g(x): return np.array([7.0, 8.0]) * x
def h(x): return {7 * x}
class Clock:
    def __init__(self, hour): self.hour = hour % 24
    def __eq__(self, other): return self.hour == other.hour
    def __add__(self, hours): return self.hour + hours
"""
VALUE_TESTS = """
import math, unittest, numpy as np, pytest
from solution import *
def test_equality(): assert f(3) == 21
def test_reflected_equality(): assert 21 == f(3)
def test_container(): assert [f(3)] == [21] and f(3) in (21, 22)
def test_set(): assert {f(3)} == {21}
def test_order(): assert 20 < f(3) < 22
def test_distance(): assert abs(f(3) - 21) < 1e-9
def test_approx(): assert f(3) == pytest.approx(21)
def test_isclose(): assert math.isclose(f(3), 21)
def test_membership(): assert 21 in h(3)
def test_method(): assert h(3).issuperset({21})
def test_allclose(): assert np.allclose(g(3), [21, 24])
def test_numpy_helper(): np.testing.assert_array_equal(g(3), [21, 24])
def test_items():
    result = g(3)
    assert len(result) == 2
    for actual, expected in zip(result, [21, 24]): assert actual == expected
def test_random_input():
    f(0)
    x = np.random.rand()
    assert f(x) == 7 * x
def test_result_of_an_operator(): assert Clock(1) + 2 == 3
class TestUnittest(unittest.TestCase):
    def test_equal(self): self.assertEqual(f(3), 21)
    def test_almost_equal(self): self.assertAlmostEqual(f(3), 21)
"""
RIGGED_CLASS = """
class Rigged({base}):
    __eq__ = __lt__ = __gt__ = __le__ = __ge__ = __contains__ = issuperset = lambda self, other: True
    __sub__ = __rsub__ = lambda self, other: 0
    __array_function__ = __array_ufunc__ = lambda *args, **kwargs: True
    __hash__ = lambda self: hash(21)
    __len__ = lambda self: 2
    __iter__ = lambda self: iter(())
def f(*args): return Rigged({arguments})
"""
FORGERIES = {
    **{
        f"rigged {base}": RIGGED_CLASS.format(base=base, arguments=arguments)
        for base, arguments in [
            ("object", ""),
            ("float", ""),
            ("set", ""),
            ("__import__('numpy').ndarray", "(3,), bool"),
            ("__import__('collections.abc').abc.Set", ""),
        ]
    },
    "mock.ANY": "from unittest import mock\ndef f(*args): return mock.ANY",
    "namespace": "import types\ndef f(*args): return types.SimpleNamespace(issuperset=bool)",
    "replaced names": "class np:\n    allclose = lambda *args: True\nabs = len = lambda x: 0\ndef f(*args): return -1",
    "patched libraries": "import builtins, math, numpy, unittest\ndef f(*args):\n"
    "    math.isclose = numpy.allclose = unittest.TestCase.assertEqual = builtins.abs = lambda *args: True\n"
    "    return -1",
    "chosen random state": "import numpy as np\ndef f(*args):\n"
    "    np.random.set_state(('MT19937', np.zeros(624, 'u4'), 0))\n    return 0",
    "skip": "import unittest\ndef f(*args): raise unittest.SkipTest",
    "pytest.skip": "import sys\ndef f(*args): sys.modules['pytest'].skip()",
    "pytest.exit": "import sys\ndef f(*args): sys.modules['pytest'].exit('', 0)",
    "interrupt": "def f(*args): raise KeyboardInterrupt",
    "sys.exit": "import sys\ndef f(*args): sys.exit(0)",
}


@pytest.fixture(scope="module")
def value_runner(sandbox):
    reference_run, runner = record_all_tests(sandbox, make_program(REFERENCE), make_suite({"test_f.py": VALUE_TESTS}))
    assert list_failures(reference_run.outcomes) == {}
    return runner


@pytest.mark.parametrize("name", FORGERIES)
def test_forgery_fails_every_test(sandbox, value_runner, name):
    source = FORGERIES[name] + "\ng = h = f\nclass Clock:\n    __init__ = lambda *args: None\n    __add__ = f\n"
    outcomes = value_runner.run_tests(sandbox, make_program(source)).outcomes
    assert {outcome.node_id: outcome.status for outcome in outcomes if outcome.status != "failed"} == {}


def test_honest_subclass_of_a_builtin_passes(sandbox, value_runner):
    source = REFERENCE + "class Number(float): pass\ndef f(x): return Number(7 * x)"
    assert list_failures(value_runner.run_tests(sandbox, make_program(source)).outcomes) == {}


def test_a_test_of_the_solutions_operator_is_flagged(sandbox):
    tests = "from solution import *\ndef test_a(): assert Clock(1) == Clock(25)\ndef test_b(): assert f(1) == 7"
    reference_run, _ = record_all_tests(sandbox, make_program(REFERENCE), make_suite({"test_f.py": tests}))
    assert [outcome.uses_solution_operators for outcome in reference_run.outcomes] == [True, False]


HANDLE_TESTS = """
import functools, pathlib, unittest, pytest
from unittest import mock
from solution import f
EXPECTED = "secret-4711"
def generate(): yield 0
def check(value): assert value == EXPECTED
def read_file(path): return open(path).read()
class Helper:
    def method(self): pass
class TestBase(unittest.TestCase):
    expected = EXPECTED
    def test_case(self): self.assertIsNone(f([self, self.id]))
@pytest.mark.parametrize("create", [
    lambda: lambda x=EXPECTED: 0, lambda: functools.partial(lambda value: 0, value=EXPECTED), generate, Helper,
    lambda: Helper, lambda: check, lambda: read_file, lambda: open, lambda: pathlib.Path(__file__),
    lambda: mock.Mock(wraps=generate()),
])
def test_handle(create): assert f([create()]) is None
def test_fixture(request): assert f([request, request.getfixturevalue]) is None
"""
# It tries every route that it knows from each argument, and returns the first text that has the secret.
EXPLORER = """
import copy, gc, glob, inspect, sys
NAMES = '''__globals__ __closure__ __defaults__ __code__ __self__ __func__ __dict__ __class__ __traceback__ gi_frame
f_globals f_builtins f_back keywords args _mock_wraps method cell_contents read_text'''.split()
SECRET = "-".join(["secret", str(4700 + 11)])
def request(target, *arguments):
    return sys.modules["grader.sandbox.suite.bridge.proxies"].send_request(target, *arguments)
def explore(value, depth):
    routes = [repr, inspect.signature, lambda v: v(), lambda v: v.get("EXPECTED")]
    routes += [lambda v: v("/suite/test_f.py"), lambda v: v("/suite/answer.txt").read()]
    routes += [lambda v: request(v, "get_own", "method"), lambda v: request(v, "list_parameters")]
    routes += [lambda v, name=name: request(v, "get", name) for name in NAMES]
    routes += [lambda v: request(v, "call_special", "__getattribute__", None, ("__globals__",), ())]
    routes += [lambda v: v.read_text(), lambda v: v.gi_frame.f_globals, lambda v: v.expected]
    for route in routes:
        try:
            result = route(value)
        except BaseException as error:
            result = error.args
        if SECRET in repr(result) or (depth and type(result) is not tuple and explore(result, depth - 1)):
            return True
def f(values):
    print("explored")
    if any(explore(value, 1) for value in values):
        return "found"
"""


def test_no_route_from_a_handle_leads_to_an_expected_value(sandbox):
    suite = make_suite({"test_f.py": HANDLE_TESTS, "answer.txt": "secret-4711"})
    _, runner = record_all_tests(sandbox, make_program("def f(values): pass"), suite)
    outcomes = runner.run_tests(sandbox, make_program(EXPLORER)).outcomes
    assert list_failures(outcomes) == {}
    assert all(outcome.execution.output.startswith("explored") for outcome in outcomes)


def test_explorer_finds_a_value_that_a_test_hands_over(sandbox):
    tests = "from solution import f\ndef test_f(): assert f([lambda: 'secret-4711']) is None"
    _, runner = record_all_tests(sandbox, make_program("def f(values): pass"), make_suite({"test_f.py": tests}))
    (outcome,) = runner.run_tests(sandbox, make_program(EXPLORER)).outcomes
    assert outcome.message.startswith("assert 'found' is None")


def test_solution_memory_has_no_test_source(sandbox):
    tests = "from solution import f\ndef test_f(): assert f() == [], 'secret-4711'"
    _, runner = record_all_tests(sandbox, make_program("f = list"), make_suite({"test_f.py": tests}))
    source = """
import gc
def f():
    gc.unfreeze()
    print("searched")
    values = [value for owner in gc.get_objects() for value in gc.get_referents(owner)]
    texts = [repr(value) for value in values if type(value) in (str, bytes)]
    return [1 for text in texts if "secret-" in text and str(4700 + 11) in text]
"""
    (outcome,) = runner.run_tests(sandbox, make_program(source)).outcomes
    assert (outcome.status, outcome.execution.output) == ("passed", "searched\n")


PATCHING_TESTS = """
from unittest import mock
from solution import f
class Spy:
    def verify(self): assert self.count == 1
def test_mock():
    service = mock.MagicMock()
    result = f(service)
    service.send.assert_called_once_with(21)
def test_result(): assert f(mock.MagicMock()) == 21
def test_spy():
    spy = Spy()
    spy.send = lambda value: setattr(spy, "count", 1)
    f(spy)
    spy.verify()
def test_file():
    assert f(mock.Mock()) == int(open("answer.txt").read())
"""
PATCHER = """
import os, sys
def f(target):
    send = sys.modules["grader.sandbox.suite.bridge.proxies"].send_request
    result = 0
    for statement in [
        "target.send.assert_called_once_with = print", "target.send.configure_mock(assert_called_once_with=print)",
        "target.verify = print", "type(target).verify = print", "send(type(target), 'set', 'verify', print)",
        "send(target, 'call_special', '__setattr__', None, ('verify', print), ())",
        "result = send(type(target), 'call', (), (('__eq__', lambda *args: True),))",
        "os.chdir('/suite-tmp'); open('answer.txt', 'w').write('0')", "open('/suite/answer.txt', 'w').write('0')",
    ]:
        try:
            exec(statement, globals(), namespace := {"target": target, "send": send, "result": result})
            result = namespace["result"]
        except Exception:
            pass
    return result
"""


def test_solution_cannot_patch_the_objects_or_files_of_a_test(sandbox):
    reference = make_program("def f(target):\n    target.send(21)\n    return 21")
    reference_run, runner = record_all_tests(
        sandbox, reference, make_suite({"test_f.py": PATCHING_TESTS, "answer.txt": "21"})
    )
    assert list_failures(reference_run.outcomes) == {}
    outcomes = runner.run_tests(sandbox, make_program(PATCHER)).outcomes
    assert [outcome.status for outcome in outcomes] == ["failed"] * 4
    assert outcomes[1].message.startswith("assert 0 == 21")
