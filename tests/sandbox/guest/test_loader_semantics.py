"""Where the loader differs from plain Python, and where it must not."""

import pytest

from grader import Grader
from grader.authoring.mutation_testing import generate_mutants
from grader.submissions.ipython import translate_magics
from tests.sandbox.kernels import linux_only
from tests.support import make_notebook_json, make_problem_text, write_file

DOUBLING_PROBLEM = {"function": "f", "starter": "def f(xs): ...", "reference": "def f(xs): return [2 * x for x in xs]"}
DOUBLING_PROBLEM |= {"cases": [{"args": {"xs": [1, 2]}}], "forbid": ["sorted", "statistics"], "fix": False}
SOLUTION = DOUBLING_PROBLEM["reference"]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return write_file(tmp_path_factory.mktemp("bank") / "p.yaml", make_problem_text(**DOUBLING_PROBLEM)).parent


@pytest.fixture(scope="module")
def doubling_grader(bank):
    with Grader(bank) as grader:
        yield grader


@pytest.fixture
def grade_files(doubling_grader, tmp_path):
    """Grades one text as a file, or several as a notebook's cells, beside the keyword arguments as modules."""

    def grade(*cells, **modules):
        for name, text in modules.items():
            write_file(tmp_path / f"{name}.py", text)
        path = (
            write_file(tmp_path / "p.py", cells[0])
            if len(cells) == 1
            else write_file(tmp_path / "p.ipynb", make_notebook_json(*cells))
        )
        (result,) = doubling_grader.grade_file(path)
        return result

    return grade


def get_message(result):
    return result.get("message") or result["cases"][0]["message"]


TQDM_SOLUTION = """
import tqdm as package, tqdm.auto, tqdm.notebook as notebook
from tqdm import tqdm, trange, tqdm_notebook
from tqdm.autonotebook import *
from tqdm.contrib import tenumerate, tzip
from tqdm.contrib.itertools import product
def f(xs):
    from tqdm.auto import tqdm as auto
    doubled = []
    for t in (bar := tqdm(range(len(xs)), desc="steps", leave=False)):
        bar.set_description(f"step {t}")
        bar.set_postfix(loss=0.5)
        doubled.append(2 * xs[t])
    with auto(total=9, initial=1) as manual:
        manual.update(2)
        manual.refresh()
    assert (bar.n, len(bar), manual.n, manual.total) == (2, 2, 3, 9)
    assert list(reversed(trange(3))) == [2, 1, 0] and list(tqdm_notebook(iter(xs))) == xs
    assert list(notebook.tqdm(xs)) == list(package.auto.tqdm(xs)) == list(package.tqdm(xs)) == xs
    assert list(tenumerate("a", 1)) == list(tzip([1], "a", total=1)) == list(product([1], "a")) == [(1, "a")]
    tqdm.write("written")
    return doubled
"""


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_tqdm_iterates_and_draws_nothing(bank, sandbox):
    with Grader(bank, sandbox=sandbox) as grader:
        result = grader.grade_source(TQDM_SOLUTION, "p")
    assert (result["passed"], result["cases"][0]["output"], result.get("skipped")) == (True, "written\n", None)


def test_local_tqdm_module_has_priority_over_the_replacement(grade_files):
    assert grade_files("from tqdm import f", tqdm=SOLUTION)["passed"]


@pytest.mark.parametrize(
    "source",
    [
        "lazy from impl import compute as f",
        "__lazy_modules__ = ['impl']\nfrom impl import compute as f",
        "def f(xs): pass\nlazy from impl import compute as f",
        "lazy import impl, gym\ndef f(xs): return impl.compute(xs)",
        "lazy from . import impl\ndef f(xs): return impl.compute(xs)",
        "lazy import numpy as np\nlazy from tqdm.auto import tqdm\ndef f(xs): return 2 * np.array(list(tqdm(xs)))",
    ],
)
def test_lazy_import_passes(grade_files, source):
    result = grade_files(source, impl=SOLUTION.replace("def f", "def compute"))
    assert (result["passed"], result.get("skipped")) == (True, None)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("lazy import pytest\ndef f(xs): return pytest.approx(xs)", "`pytest` cannot be used here"),
        ("lazy from pytest import approx as f", "`pytest` cannot be used here"),
        ("lazy from impl import absent as f", "cannot import name 'absent'"),
        ("lazy from impl import compute as f", "without `sorted`"),
        ("lazy from statistics import mean\ndef f(xs): return mean(xs)", "without `statistics`"),
        ("def f(xs): return [*sorted(x) for x in [xs]]", "without `sorted`"),
        ("def f(xs): return {**sorted(x) for x in [xs]}", "without `sorted`"),
        ("def f(xs): return t'{sorted(xs)}'.values[0]", "without `sorted`"),
    ],
)
def test_imports_and_forbid_are_enforced_in_new_syntax(grade_files, source, message):
    result = grade_files(source, impl="def compute(xs): return sorted(xs)")
    assert (result["score"], message in get_message(result)) == (0, True)


def test_forbid_ignores_annotations_and_type_parameters(grade_files):
    source = "import statistics\ndef f[sorted](xs: statistics.NormalDist):\n    sorted\n    return [2 * x for x in xs]"
    assert grade_files(source)["passed"]


@pytest.mark.parametrize("source", ["def f(): return 'marker'", "class f:\n    name = 'marker'"], ids=["def", "class"])
def test_inspect_getsource_finds_a_solution_definition(make_problem_grader, source):
    script = "import inspect\n'marker' in inspect.getsource(f)"
    grade = make_problem_grader(function="f", starter=source, reference=source, cases=[{"script": script}])
    assert [grade(text, fix=False)["passed"] for text in (source, source.replace("marker", "other"))] == [True, False]


def test_future_import_applies_to_later_cells_only(grade_files):
    check = "assert (before.__annotations__, f.__annotations__) == ({'x': int}, {'xs': 'list'})"
    solution = f"def f(xs: list):\n    {check}\n    return [2 * x for x in xs]"
    assert grade_files("def before(x: int): pass", "x = 1\nfrom __future__ import annotations", solution)["passed"]


def test_annotation_dependencies_run_after_a_crash(grade_files):
    source = """
import dataclasses, functools, operator, os
os._exit(0)
Doubled = functools.partial(operator.mul, 2)
@dataclasses.dataclass
class Row:
    value: Doubled
def f(xs): return [dataclasses.fields(Row)[0].type(x) for x in xs]
"""
    assert grade_files(source)["passed"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(xs):\n    last = False\n    last = !last\n    return [2 * x for x in xs]",
        "def f(xs):\n    ys = [2 * x for x in xs]\n    % 2\n    return ys",
        f"{SOLUTION}\nfrom __future__ import annotations",
        f"x = 1\nglobal x\n{SOLUTION}",
    ],
)
def test_syntax_error_in_a_file_scores_zero(grade_files, source):
    result = grade_files(source)
    assert (result["score"], get_message(result).startswith("SyntaxError")) == (0, True)


def test_shell_assignment_in_a_notebook_fails_only_its_function(grade_files):
    body = "(xs):\n    last = !last\n    return [2 * x for x in xs]"
    assert get_message(grade_files("last = False", f"def f{body}")).startswith("SyntaxError")
    assert grade_files("last = False", f"def unused{body}\n{SOLUTION}")["passed"]


def test_lazy_import_identifies_the_problem(doubling_grader, tmp_path):
    write_file(tmp_path / "impl.py", SOLUTION.replace("def f", "def compute"))
    (result,) = doubling_grader.grade_file(write_file(tmp_path / "ada.py", "lazy from impl import compute as f"))
    assert (result["problem"], result["passed"]) == ("p", True)


def test_import_in_an_untaken_branch_does_not_run(grade_files):
    result = grade_files("if False:\n    import numpy as np\ndef f(xs): return 2 * np.array(xs)")
    assert get_message(result).startswith("NameError: name 'np'")


@pytest.mark.parametrize(
    "block",
    [
        "with open('absent.csv'):\n    import numpy as np",
        "if True:\n    1 / 0\n    try:\n        import numpy as np\n    finally: pass",
        "try: import gym; import numpy as np\nexcept* ImportError: pass",
        "try:\n    import gym\n    from numpy import *\nexcept ImportError: pass\nclass np: array = array",
    ],
)
def test_needed_import_runs_after_an_error_in_its_block(grade_files, block):
    assert grade_files(f"{block}\ndef f(xs): return 2 * np.array(xs)")["passed"]


def test_missing_package_in_a_local_module_selects_the_except_branch(grade_files):
    source = f"def f(xs):\n    try: from fast import f\n    except ImportError:\n        {SOLUTION}\n    return f(xs)"
    assert grade_files(source, fast="import cupy\ndef f(xs): return 2 * cupy.array(xs)")["passed"]
    source = f"try:\n    from fast import f\nexcept ImportError:\n    {SOLUTION}"
    assert grade_files(source, fast="import cupy\ndef f(xs): return 2 * cupy.array(xs)")["passed"]
    source = "try:\n    from fast import f\nexcept ImportError:\n    def f(xs): pass"
    assert grade_files(source, fast=f"import cupy\n{SOLUTION}")["passed"]


@pytest.mark.parametrize(
    "code",
    [
        'bar = f"{"#" * 20}"',
        'bar = f"{"(" * 20}"',
        "bar = t'{'''\n%kept\n'''}'",
        'bar = f"{7\n% 4}"',
        'bar = f"\\{1}" if 1else 0',
        "unterminated = '(",
        "nul = '\0'",
        "nested = " + "(" * 100_000,
    ],
    ids=lambda code: repr(code[:20]),
)
@pytest.mark.filterwarnings("error")
def test_magic_is_detected_after_any_logical_line(code):
    lines = code.split("\n")
    assert translate_magics([*lines, "%matplotlib inline"]) == ([*lines, ""], [(len(lines) + 1, "%matplotlib inline")])


def test_nested_shell_commands_are_skipped(grade_files):
    assert grade_files(f'bar = f"{{"#" * 20}}"\ndef fetch():\n    !wget x\nif 1:\n    names = !ls\n{SOLUTION}')[
        "passed"
    ]


@linux_only
@pytest.mark.parametrize(
    "source",
    [
        "import tempfile\ndef f(xs): tempfile.NamedTemporaryFile()",
        "import tempfile\nPATH = tempfile.mkdtemp()\ndef f(xs): return PATH",
        "import sqlite3\ndef f(xs): sqlite3.connect('cache.db')",
        "import os\ndef f(xs): os.makedirs('out')",
        "import numpy\ndef f(xs): numpy.save('xs', xs)",
    ],
)
def test_writing_a_file_gives_an_explanatory_message(grade_files, source):
    assert "Solutions cannot write files" in get_message(grade_files(source))


@pytest.mark.parametrize(
    "body",
    [
        "return [*[int(f'{2 + x:>{x}}')] for x in xs]",
        "return [t'{2 + x}'.values[0] for x in xs]",
        "return list({**{x: 2 + x} for x in xs}.values())",
    ],
)
def test_repair_search_edits_new_syntax(make_problem_grader, body):
    grade = make_problem_grader(
        **DOUBLING_PROBLEM | {"cases": [{"args": {"xs": [1, 5, 7]}}, {"args": {"xs": [3]}}], "fix": True}
    )
    result = grade(f"lazy import math\ntype Row[T] = list[T]\ndef f[T: int](xs: Row[T]):\n    {body}")
    assert result.get("fix"), result


@pytest.mark.parametrize("expression", ["t'{x + 1}'", "[*[x + 1] for x in x]", "{**{0: x + 1} for x in x}"])
def test_verify_mutates_new_syntax(expression):
    mutants = generate_mutants(f"def f[T](x: T): return {expression}", ["f"])
    assert f"return {expression.replace('+', '-')}" in [mutant.mutated_line for mutant in mutants]
