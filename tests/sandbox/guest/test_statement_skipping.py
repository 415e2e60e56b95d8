"""Code that the required definitions do not need cannot affect a grade, in the solution or in its local modules."""

import json
import os
from string import ascii_lowercase

import pytest

from grader import Grader
from grader.reports.text import format_result
from tests.sandbox.kernels import linux_only
from tests.support import (
    CORRECT_GAE,
    ROOT,
    make_notebook_json,
    make_zip,
    parse_results,
    read_reference,
    run_cli,
    write_file,
)

GAE_WITHOUT_IMPORT = CORRECT_GAE.replace("import numpy as np", "").strip()
SLOW_LOOP = "for episode in range(10**9):\n    gae([1], [0, 0], 1, 1)"


@pytest.fixture(scope="module")
def short_timeout_grader(isolated_home, tmp_path_factory):
    """A bank with only `gae` and a reduced `cpu_seconds`, for the tests that run a statement until it times out."""
    directory = tmp_path_factory.mktemp("short_timeout")
    problem_text = (ROOT / "problems" / "gae.yaml").read_text(encoding="utf-8")
    write_file(directory / "problems" / "gae.yaml", problem_text + "\nlimits: {cpu_seconds: 0.3}\n")
    write_file(directory / "solutions" / "gae.py", CORRECT_GAE)
    with Grader(directory / "problems") as grader:
        yield grader


def grade_as_file_and_notebook(grader, tmp_path, parts):
    (file_result,) = grader.grade_file(write_file(tmp_path / "a" / "hw.py", "\n".join(parts)))
    (notebook_result,) = grader.grade_file(write_file(tmp_path / "b" / "hw.ipynb", make_notebook_json(*parts)))
    return file_result, notebook_result


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *[(line, "") for line in ("import gym", "from lake_envs import *", "import matplotlib.pyplot as plt")],
        *[(line, "") for line in ("!pip install gym", "a, b = !ls", "%matplotlib inline", "open('x.csv')", "exit()")],
        *[("", line) for line in (SLOW_LOOP, "__import__('time').sleep(99)", "while id(0): pass", "input()")],
        *[("", line) for line in ("raise SystemExit", "gae = gae([1], [0, 0], 1, 1)", "len = 0", "del gae")],
        ("", "__import__('os')._exit(0)"),
        ("", "hoard = [bytes(10**8) for _ in range(99)]"),
    ],
    ids=lambda part: part[:20],
)
def test_skipped_statement_is_listed_and_does_not_affect_the_grade(short_timeout_grader, tmp_path, before, after):
    file_result, notebook_result = grade_as_file_and_notebook(
        short_timeout_grader, tmp_path, [before, CORRECT_GAE, after]
    )
    line, cell = (1, 1) if before else (CORRECT_GAE.count("\n") + 3, 3)
    assert (file_result["passed"], notebook_result["passed"]) == (True, True)
    assert [(entry["cell"], entry["line"]) for entry in file_result["skipped"] + notebook_result["skipped"]] == [
        (None, line),
        (cell, 1),
    ]
    assert f"line {line}: " in format_result(file_result, verbose=True)


COMMON_TOP_LEVEL_CODE = [
    ["import gym, numpy as np", GAE_WITHOUT_IMPORT],
    ["try:\n    import gym\n    import numpy as np\nexcept ImportError:\n    pass", GAE_WITHOUT_IMPORT],
    ["if True:\n    import gym, numpy as np", GAE_WITHOUT_IMPORT],
    [CORRECT_GAE.replace("    return", "    np.ones(1) / 0\n    return"), "np.seterr(all='raise')"],
    [CORRECT_GAE.replace("def gae", "def mine"), "if True:\n    other = gae = mine"],
    [CORRECT_GAE.replace("def gae", "def mine"), "gae: object = mine"],
    ["%pylab inline", GAE_WITHOUT_IMPORT],
    ["try:\n    import torch\nexcept ModuleNotFoundError:\n    import numpy as np", GAE_WITHOUT_IMPORT],
    ["import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding='utf-8')\nprint('é')", CORRECT_GAE],
    [CORRECT_GAE.replace("def gae", "def gae_fast"), "gae = gae_fast"],
    ["try:\n" + "".join(f"    {line}\n" for line in CORRECT_GAE.split("\n")) + "except ImportError:\n    pass"],
    [
        "import numpy as np\nassert 1 == 2\nprint('looks good')\nzeros = [np.zeros].pop()\n"
        + GAE_WITHOUT_IMPORT.replace("np.z", "z")
    ],
    ["from jaxtyping import Float", CORRECT_GAE.replace("lam: float", "lam: Float['x']")],
]


@pytest.mark.parametrize("parts", COMMON_TOP_LEVEL_CODE, ids=lambda parts: parts[0][:20])
def test_correct_solution_passes_despite_common_top_level_code(grader, tmp_path, parts):
    for result in grade_as_file_and_notebook(grader, tmp_path, parts):
        assert (result["problem"], result["passed"]) == ("gae", True)
        assert "looks good" not in result.get("output", "")


def test_every_problem_in_a_file_is_matched_despite_common_top_level_code(tmp_path):
    learners = {
        f"learner{letter}": parts for letter, parts in zip(ascii_lowercase, COMMON_TOP_LEVEL_CODE, strict=False)
    }
    for learner, parts in learners.items():
        write_file(tmp_path / learner / "hw.py", "\n".join([*parts, read_reference("td_residuals")]))
    results = parse_results(run_cli("grade", tmp_path, "--format=json"))
    expected = {(learner, problem, True) for learner in learners for problem in ("gae", "td_residuals")}
    assert {(result["learner"], result["problem"], result["passed"]) for result in results} == expected


SETUP_WITH_SIDE_EFFECTS = """
import sys
import numpy as np
ROWS = [[]]
for row in ROWS:
    row.append(1)
while id(0): pass
sys.setrecursionlimit(50_000)
ONES, SCALE = [], None
for _ in range(3):
    ONES.append(1)
def set_up():
    global SCALE
    SCALE = 1
set_up()
class Tools: pass
Tools.zeros = staticmethod(np.zeros)
def deep(n): return n and deep(n - 1)
"""


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_needed_side_effects_run_after_a_statement_times_out(make_problem_grader, sandbox):
    grade = make_problem_grader(
        sandbox=sandbox,
        function="gae",
        starter="def gae(rewards, values, gamma, lam): ...",
        reference=CORRECT_GAE,
        cases=[{"args": {"rewards": [1, 2], "values": [1, 2, 4], "gamma": 0.5, "lam": 0.5}}],
        limits={"cpu_seconds": 0.3},
    )
    body = GAE_WITHOUT_IMPORT.replace("np.zeros(", "deep(2000) + SCALE * ROWS[0][0] * ONES[2] * Tools.zeros(")
    result = grade("\n".join([SETUP_WITH_SIDE_EFFECTS, body, *[SLOW_LOOP] * 6]))
    assert result["passed"]
    assert [entry["reason"] for entry in result["skipped"]][:2] == [
        "It ran for too long.",
        "The answer does not need it.",
    ]


def test_syntax_error_fails_a_file_but_not_a_notebook(grader, tmp_path):
    for error in ("x = (", "return 1"):
        file_result, notebook_result = grade_as_file_and_notebook(grader, tmp_path, [CORRECT_GAE, error])
        assert (file_result["score"], "SyntaxError" in file_result["message"], notebook_result["passed"]) == (
            0,
            True,
            True,
        )


@pytest.mark.parametrize("name", ["hw.ipynb.json", "hw.py"])
def test_notebook_with_another_extension_and_large_outputs_is_graded(tmp_path, name):
    content = json.loads(make_notebook_json(CORRECT_GAE))
    content["cells"][0]["outputs"] = [{"text": ["RuntimeWarning: overflow encountered in exp\n"] * 40_000}]
    archive = write_file(tmp_path / "class.zip", make_zip({f"ada/{name}": json.dumps(content, indent=1)}))
    assert run_cli("grade", archive).returncode == 0
    assert run_cli("check", write_file(tmp_path / name, json.dumps(content))).returncode == 0


@pytest.mark.parametrize("language", ["R", "julia"])
def test_notebook_in_another_language_gets_an_explanatory_message(grader, tmp_path, language):
    content = json.loads(make_notebook_json("gae <- function(r) r")) | {
        "metadata": {"kernelspec": {"language": language}}
    }
    (result,) = grader.grade_file(write_file(tmp_path / "gae.ipynb", json.dumps(content)))
    assert f"in {language}, and only Python is graded" in result["message"]


HELPER_MODULE = f"import gym\n{CORRECT_GAE.replace('def gae', 'def work')}\nwhile id(0): pass"


@pytest.mark.parametrize(
    ("helper", "lines"),
    [
        ("helpers.py", "from helpers import work"),
        ("helpers.py", "%run helpers.py"),
        ("helpers.py", "from .helpers import *"),
        ("lib/helpers.py", "import lib.helpers\nwork = lib.helpers.work"),
        ("solution.py", "from solution import work"),
    ],
)
def test_solution_imports_local_modules(short_timeout_grader, tmp_path, helper, lines):
    write_file(tmp_path / "ada" / helper, HELPER_MODULE)
    path = write_file(tmp_path / "ada" / "gae.py", f"{lines}\ndef gae(*args): return work(*args)")
    (result,) = short_timeout_grader.grade_file(path)
    assert result["passed"]
    assert f"{helper}, line 1: ModuleNotFoundError" in format_result(result, verbose=True)


def test_module_imported_during_a_case_runs_only_needed_statements(short_timeout_grader, tmp_path):
    write_file(tmp_path / "helpers.py", HELPER_MODULE)
    path = write_file(tmp_path / "gae.py", "def gae(*args):\n    import helpers\n    return helpers.work(*args)")
    assert short_timeout_grader.grade_file(path)[0]["passed"]


def test_writefile_cell_does_not_replace_the_solution(grader, tmp_path):
    cells = CORRECT_GAE, "%%writefile draft.py\ndef gae(*args): pass"
    assert grader.grade_file(write_file(tmp_path / "gae.ipynb", make_notebook_json(*cells)))[0]["passed"]


def test_notebook_imports_a_writefile_cell(grader, tmp_path):
    cells = "%%writefile mine.py\n" + CORRECT_GAE, "import mine\ndef gae(*args): return mine.gae(*args)"
    assert grader.grade_file(write_file(tmp_path / "gae.ipynb", make_notebook_json(*cells)))[0]["passed"]


def test_local_modules_are_per_learner_and_a_change_causes_regrading(tmp_path):
    solution = "from course.tools import work\ndef gae(*args): return work(*args)"
    for learner in ("ada", "bob", "cy"):
        write_file(tmp_path / "class" / learner / "course" / "agents" / "gae.py", solution)
    write_file(tmp_path / "class" / "ada" / "course" / "tools.py", CORRECT_GAE.replace("def gae", "def work"))
    write_file(tmp_path / "class" / "bob" / "course" / "tools.py", "\ndef work(*args): return 1 / 0")

    def grade_class():
        results = parse_results(
            run_cli("grade", tmp_path / "class", "--out", tmp_path / "out", "--format=json", "--no-fix")
        )
        return [result for result in results if result["problem"]]

    ada, bob, cy = grade_class()
    assert (ada["passed"], cy["score"]) == (True, 0)
    assert "tools.py, line 2, in work" in bob["cases"][0]["traceback"][-1]
    write_file(tmp_path / "class" / "bob" / "course" / "tools.py", CORRECT_GAE.replace("def gae", "def work"))
    assert grade_class()[1]["passed"]


def test_solution_cannot_import_another_learners_file(tmp_path):
    files = write_file(tmp_path / "ada.py", "from bob import gae"), write_file(tmp_path / "bob.py", CORRECT_GAE)
    for command in (["grade", tmp_path], ["check", *files]):
        results = parse_results(run_cli(*command, "--problem=gae", "--format=json", "--no-fix"))
        assert [result["passed"] for result in results] == [False, True]


@linux_only
def test_solution_cannot_import_a_symlink_or_a_reference(tmp_path):
    write_file(tmp_path / "problems" / "gae.yaml", (ROOT / "problems" / "gae.yaml").read_bytes())
    os.symlink(write_file(tmp_path / "solutions" / "gae.py", CORRECT_GAE), tmp_path / "linked.py")
    os.symlink(tmp_path / "solutions", tmp_path / "folder")
    for module in ("solutions.gae", "linked", "folder.gae"):
        path = write_file(tmp_path / "hw.py", f"import {module}\ndef gae(*args): return {module}.gae(*args)")
        for command in (["check", path], ["grade", tmp_path, "--learner=ada"]):
            results = parse_results(
                run_cli(*command, "--problem=gae", "--problems", tmp_path / "problems", "--format=json", "--no-fix")
            )
            assert results[0]["score"] == 0
