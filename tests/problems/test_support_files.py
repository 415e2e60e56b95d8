"""A problem's `files`: the instructor's modules and data, which appear beside the solution."""

import os

import pytest

from grader import Grader, GraderError
from tests.sandbox.kernels import NO_LANDLOCK, linux_only
from tests.support import make_problem_text, run_cli, write_file

SOLUTION = """\
import maze, numpy as np
from pathlib import Path
from world.grid import WIDTH
def f():
    return maze.SIZE, WIDTH, np.loadtxt("map.csv", delimiter=","), (Path(__file__).parent / "map.csv").read_text()
"""
PROBLEM_KEYS = {
    "function": "f",
    "starter": "def f(): ...",
    "reference": SOLUTION,
    "cases": [{"args": {}}],
    "fix": False,
}
SUPPORT_FILES = ["lib/maze.py", "lib/world", "data/map.csv", "lib/math.py"]


@pytest.fixture
def bank(tmp_path):
    for name, text in {
        "lib/maze.py": "import gym, math\nSIZE = math.floor(3.5)",
        "lib/math.py": "floor = None",
        "lib/world/__init__.py": "",
        "lib/world/grid.py": "from .sizes import WIDTH",
        "lib/world/sizes.py": "WIDTH = int(open(__file__.replace('sizes.py', 'width.txt')).read())",
        "lib/world/width.txt": "4",
        "data/map.csv": "1,2",
        "p.yaml": make_problem_text(**PROBLEM_KEYS, files=SUPPORT_FILES),
    }.items():
        write_file(tmp_path / "bank" / name, text)
    return tmp_path / "bank"


@pytest.mark.parametrize("sandbox", ["auto", "wasm"])
def test_support_files_have_priority_over_learner_files(bank, tmp_path, sandbox):
    write_file(tmp_path / "ada" / "maze.py", "SIZE = 9")
    with Grader(bank, sandbox=sandbox) as grader:
        assert grader.grade_file(write_file(tmp_path / "ada" / "p.py", f"{SOLUTION}import os; os.chdir('/')"))[0][
            "passed"
        ]
        assert grader.grade_source("def f(): return 0", "p")["cases"][0]["expected"] == [3, 4, [1, 2], "1,2"]


def test_support_files_are_published_and_editing_one_invalidates_the_key(bank, tmp_path):
    hard_coded = write_file(tmp_path / "p.py", "def f(): return 3, 4, [1, 2], open('map.csv').read()")
    assert run_cli("publish", "--problems", bank, "--out", tmp_path / "copy").returncode == 0
    write_file(bank / "data" / "map.csv", "1,3")
    assert [run_cli("check", hard_coded, "--problems", path).returncode for path in (tmp_path / "copy", bank)] == [0, 1]


@linux_only
def test_support_files_are_read_only_and_expose_no_other_path(bank):
    with Grader(bank) as grader:
        for action in ("open('map.csv', 'w')", f"open({str(bank / 'p.yaml')!r})", "__import__('os').listdir('../..')"):
            assert "PermissionError" in grader.grade_source(f"def f(): {action}", "p")["cases"][0]["message"]


@linux_only
def test_data_files_without_landlock_exit_with_status_2(bank, tmp_path):
    assert run_cli("publish", "--problems", bank, "--out", tmp_path / "copy").returncode == 0
    process = run_cli(
        "check", write_file(tmp_path / "p.py", SOLUTION), "--problems", tmp_path / "copy", preexec_fn=NO_LANDLOCK
    )
    assert (process.returncode, "lacks Landlock" in process.stderr) == (2, True)


@linux_only
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("absent.py", "cannot be read"),
        ("../outside.py", "not inside the bank directory"),
        ("/etc/passwd", "not inside the bank directory"),
        (".", "not inside the bank directory"),
        ("link.py", "is a symbolic link"),
        ("linked", "is a symbolic link"),
        ("pipe", "not a regular file"),
        ("p.yaml", "is a problem file"),
        ("answer.py", "contains a reference"),
        ("borrowed.py", "contains a reference"),
        ("failing.py", "`import failing` does not run. FileNotFoundError"),
        ("other/maze.py", "also appear as `maze.py`"),
        ("broken.py", "line 2 of the file broken.py is not Python"),
        ("large.bin", "limit of 1,000 files and 16 MB"),
    ],
)
def test_invalid_files_entry_is_rejected_with_its_line(bank, tmp_path, entry, message):
    os.symlink(write_file(tmp_path / "outside.py", ""), bank / "link.py")
    os.symlink(tmp_path / "outside.py", write_file(bank / "linked" / "a.py", "").with_name("b.py"))
    os.mkfifo(bank / "pipe")
    for name, text in {"answer.py": SOLUTION, "other/maze.py": "", "broken.py": "\ndef (", "large.bin": ""}.items():
        write_file(bank / name, text)
    write_file(bank / "failing.py", "SCALE = 1\nSCALE = int(open('unlisted.txt').read())")
    write_file(bank / "other.yaml", "")
    write_file(
        bank / "borrowed.py", write_file(tmp_path / "solutions" / "other.py", "def other(): return 1").read_text()
    )
    os.truncate(bank / "large.bin", 2**30)
    text = make_problem_text(**PROBLEM_KEYS, files=[*SUPPORT_FILES, entry])
    write_file(bank / "p.yaml", text)
    with Grader(bank) as grader, pytest.raises(GraderError, match=rf"p\.yaml:{text.count(chr(10)) - 1}: .*{message}"):
        grader.get_answer_key("p")
