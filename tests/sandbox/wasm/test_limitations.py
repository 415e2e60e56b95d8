"""Under wasm, a solution gets the verdict that Linux gives, or an error that names the difference."""

import csv
import json
import re

import pytest

from grader import Grader
from grader.utils.errors import GraderError, PlatformLimitError
from tests.compatibility.course import read_table
from tests.sandbox.kernels import linux_only
from tests.support import make_problem_text, run_cli, write_file

STARTER = "import numpy as np\ndef f(x: np.ndarray): ..."
REFERENCE = "def f(x): return int((x * x).sum())"
SQUARES = {"function": "f", "starter": STARTER, "reference": REFERENCE, "cases": [{"args": {"x": [50000, 60000]}}]}
POWERS_SCRIPT = "lazy import math\nrows = [f(x), [math.floor(1.5)]]\n[*row for row in rows]\nfrozendict(a=1)['a']"
POWERS = SQUARES | {"reference": "import numpy as np\ndef f(x): return 2 ** np.arange(40)", "script": POWERS_SCRIPT}
EXACT_POWERS = "def f(x): return [2**exponent for exponent in range(40)]"
CATCHES_OVERFLOW = """
import numpy as np
def f(x):
    try:
        with np.errstate(over="raise"):
            return np.exp(x).sum()
    except FloatingPointError:
        return 6_100_000_000
"""
UNIQUE = {
    "function": "f",
    "starter": "def f(words): ...",
    "reference": "def f(words): return list(set(words))",
    "cases": [{"args": {"words": ["the", "quick", "brown", "fox", "jumps", "over", "the", "lazy", "dog"]}}],
}
SORTED_UNIQUE = "def f(words): return sorted(set(words))"
NEEDS_RESOURCE = "import resource\ndef f(x): return resource.RLIMIT_CPU + 6_100_000_000"


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bank")
    write_file(directory / "squares.yaml", make_problem_text(**SQUARES))
    write_file(directory / "large.yaml", make_problem_text(**SQUARES, limits={"memory_mb": 8192}))
    write_file(directory / "powers.yaml", make_problem_text(**POWERS))
    write_file(directory / "quick.yaml", make_problem_text(**SQUARES, limits={"cpu_seconds": 0.2}))
    write_file(directory / "unique.yaml", make_problem_text(**UNIQUE))
    write_file(directory / "sorted_unique.yaml", make_problem_text(**UNIQUE | {"reference": SORTED_UNIQUE}))
    return directory


@pytest.fixture(scope="module")
def shared_wasm_grader(bank):
    with Grader(bank, sandbox="wasm") as grader:
        yield grader


@pytest.fixture
def wasm_grader(shared_wasm_grader, optimizing_deno):
    return shared_wasm_grader


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return (x * x).sum()",
        "lazy import numpy as np\ndef f(x): return np.sum([*row for row in [x**2]]) * frozendict(a=1)['a']",
        "import sys\ndef f(x): return min(sys.maxsize, 6_100_000_000)",
        "import datetime, zoneinfo\n"
        "OFFSET = zoneinfo.ZoneInfo('Europe/Paris').utcoffset(datetime.datetime(2026, 7, 1))\n"
        "def f(x): return 6_100_000_000 + OFFSET.seconds - 7200",
        "import numpy as np\ndef f(x): return (x.astype(np.long) ** 2).sum()",
        "import numpy as np\n# np.seterr(all='raise')\ndef f(x):\n    return x @ x\nnp.seterr(all='raise')",
        "import resource, turtle\nresource.getrusage(0)\ndef f(x): return x @ x",
        "import asyncio\ndef f(x): return asyncio.run(asyncio.wait_for(asyncio.sleep(0.01, x @ x), 60))",
    ],
    ids=[
        "int64",
        "Python 3.15",
        "sys.maxsize",
        "zoneinfo",
        "np.long",
        "demo code's seterr",
        "unused absent modules",
        "asyncio",
    ],
)
def test_correct_solution_passes(wasm_grader, source):
    result = wasm_grader.grade_source(source, "squares")
    assert result["passed"], result


@pytest.mark.parametrize(
    "source",
    [
        "import resource\ndef f(x): return 0",
        "def f(x): import winreg",
        "def f(x): return f(x)",
        "import numpy as np\ndef f(x): return np.ones(10**10)",
        "import numpy as np\ndef f(x): return np.array([2**70], dtype=int)",
        "import numpy as np\ndef f(x):\n    with np.errstate(all='ignore'): return 0",
        "def f(x):\n    open('output.txt', 'w').close()\n    return x @ x",
        "import tempfile\ndef f(x):\n    tempfile.mkstemp()\n    return x @ x",
    ],
)
def test_solution_that_fails_on_linux_fails(wasm_grader, source):
    assert wasm_grader.grade_source(source, "squares", fix=False)["score"] == 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (NEEDS_RESOURCE, "standard module `resource`"),
        ("def f(x): return len(range(6_100_000_000))", "32-bit integers"),
        ("import numpy as np\ndef f(x): return np.argmax([x], 0, out=x)", "32-bit integers"),
        ("import itertools, sys\ndef f(x): return sum(itertools.islice(x * x, sys.maxsize))", "32-bit integers"),
        ("import hashlib\ndef f(x): return hashlib.pbkdf2_hmac('sha1', b'', b'', 1)", "OpenSSL"),
        ("def f(x): return x @ x * isinstance(OSError(2, ''), FileNotFoundError)", "operating system's errors"),
        (CATCHES_OVERFLOW, "floating-point errors"),
        ("import numpy as np\nnp.seterr(all='raise')\ndef f(x):\n    x / 0\n    return x @ x", "into exceptions"),
        ("import warnings\ndef f(x):\n    warnings.simplefilter('error')\n    return x @ x", "into exceptions"),
        ("def f(x): return (x.astype('l') ** 2).sum()", "C's `long`"),
        (
            "import functools, sys\nsys.setrecursionlimit(10**6)\n"
            "@functools.cache\ndef count(n): return n and 1 + count(n - 1)\ndef f(x): return count(10_000) * 610_000",
            "call stack",
        ),
    ],
)
def test_platform_limit_is_an_error(wasm_grader, source, cause):
    with pytest.raises(PlatformLimitError, match=cause):
        wasm_grader.grade_source(source, "squares")


def test_recursion_through_c_raises_recursion_error(wasm_grader):
    source = "import functools\n@functools.cache\ndef recurse(): return recurse()\ndef f(x): return recurse()"
    case = wasm_grader.grade_source(source, "squares", fix=False)["cases"][0]
    assert (case["status"], "RecursionError" in case["message"]) == ("error", True)


def test_memory_limit_above_the_address_space_is_an_error(wasm_grader):
    with pytest.raises(PlatformLimitError, match="memory_mb is 8192"):
        wasm_grader.grade_source("import numpy as np\ndef f(x): return np.empty(2**29).size", "large")


def test_timeout_in_matrix_product_is_an_error(wasm_grader):
    source = "import numpy as np\ndef f(x):\n    matrix = np.ones((1300, 1300))\n    matrix @ matrix\n    return x @ x"
    with pytest.raises(PlatformLimitError, match="ran out of time in compiled code"):
        wasm_grader.grade_source(source, "quick")


def test_timeout_in_python_loop_is_a_verdict(wasm_grader):
    source = "def f(x):\n    for index in range(10**9): index += 1\n    return x @ x"
    assert wasm_grader.grade_source(source, "quick", fix=False)["cases"][0]["status"] == "timeout"


def test_reference_and_solution_share_set_order_within_a_sandbox(wasm_grader):
    assert wasm_grader.grade_source("def f(words): return [*{word for word in words}]", "unique")["passed"]
    assert wasm_grader.grade_source(SORTED_UNIQUE, "sorted_unique")["passed"]


@linux_only
def test_result_that_depends_on_set_order_is_an_error_with_a_copy_from_linux(bank, tmp_path):
    completed = run_cli("publish", "--problems", bank, "--problem", "unique", "--sandbox", "linux", "--out", tmp_path)
    assert completed.returncode == 0, completed.stderr
    with Grader(tmp_path, sandbox="wasm") as grader:
        for expression in (
            "list(set(words))",
            "max({*words}, key=str.isalpha)",
            "(dict.fromkeys(words).keys() - {0}).pop()",
        ):
            with pytest.raises(PlatformLimitError, match="order of a set"):
                grader.grade_source(f"def f(words): return {expression}", "unique")
        order_independent = "def f(words): return sorted(set(words) - {'dog'}), list({3, 1, 2}), {*words}"
        assert grader.grade_source(order_independent, "unique", fix=False)["score"] == 0


def test_reference_that_handles_float_errors_is_refused(tmp_path):
    write_file(tmp_path / "overflow.yaml", make_problem_text(**SQUARES | {"reference": CATCHES_OVERFLOW}))
    with Grader(tmp_path, sandbox="wasm") as grader, pytest.raises(GraderError, match="floating-point errors"):
        grader.get_answer_key("overflow")


def test_grade_leaves_only_the_files_without_a_verdict_ungraded(bank, tmp_path):
    for learner, source in {"ada": NEEDS_RESOURCE, "bob": REFERENCE, "cy": CATCHES_OVERFLOW}.items():
        write_file(tmp_path / "class" / learner / "squares.py", source)
    assignment = write_file(tmp_path / "assignment.yaml", "problems: {squares: 10}\n")
    options = "--problems", bank, "--jobs", 1, "--out", tmp_path / "out"

    def read_grades():
        with (tmp_path / "out" / "grades.csv").open(encoding="utf-8") as file:
            return [list(row.values())[:3] for row in csv.DictReader(file)]

    completed = run_cli("grade", tmp_path / "class", *options, "--sandbox", "wasm")
    assert completed.returncode == 2 and "1 of 3 learners passed" in completed.stdout
    assert re.findall(r"squares is left ungraded for (\w+)", completed.stderr) == ["ada", "cy"]
    assert read_grades() == [["ada", "", ""], ["bob", "1", "1"], ["cy", "", ""]]
    assert "standard module `resource`" in (tmp_path / "out" / "grades.csv").read_text(encoding="utf-8")
    assert [
        result["learner"] for result in json.loads((tmp_path / "out" / "results.json").read_bytes())["results"]
    ] == ["bob"]
    assert "`resource`" in read_table(tmp_path / "out", "learners")["ada"]["answers"]["squares"]["platform_limit"]

    write_file(assignment, assignment.read_text() + "overrides: {cy: {squares: 7, reason: read}}")
    completed = run_cli("grade", *options, "--assignment", assignment, "--format", "gradescope")
    assert (completed.returncode, completed.stdout) == (2, ""), completed.stderr
    assert read_grades() == [["ada", "", ""], ["bob", "10", "10"], ["cy", "7", "7"]]

    write_file(tmp_path / "class" / "ada" / "squares.py", REFERENCE)
    completed = run_cli("grade", tmp_path / "class", *options, "--sandbox", "wasm")
    assert completed.returncode == 0, completed.stderr
    assert read_grades() == [["ada", "10", "10"], ["bob", "10", "10"], ["cy", "7", "7"]]


@linux_only
@pytest.mark.parametrize(("publisher", "checker"), [("linux", "wasm"), ("wasm", "linux")])
def test_published_copy_works_in_the_other_sandbox(bank, tmp_path, publisher, checker):
    completed = run_cli("publish", "--problems", bank, "--problem", "powers", "--sandbox", publisher, "--out", tmp_path)
    assert completed.returncode == 0, completed.stderr
    with Grader(tmp_path, sandbox=checker) as grader:
        assert grader.grade_source(EXACT_POWERS, "powers")["passed"]
        assert grader.grade_source(POWERS["reference"], "powers")["passed"]
