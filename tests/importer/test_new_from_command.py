"""The `grader new --from` command: its output, its errors and its use of the sandbox."""

import pytest

from tests.support import run_cli, write_file

DOUBLE = "def double(x):\n    return 2 * x\nprint(double(2))\n"
HALF = "def half(x):\n    return x / 2\nprint(half(3))\n"


def run_new_from(tmp_path, text, *extra_arguments, name="hw.py"):
    write_file(tmp_path / name, text)
    return run_cli("new", "hw", "--from", name, *extra_arguments, cwd=tmp_path)


def test_summary_comes_first_and_each_cause_is_stated_once(tmp_path):
    tests = "import hw\nassert hw.double(2) == 4\nassert hw.double(None)\nassert hw.double(None)\n"
    write_file(tmp_path / "elsewhere" / "more.py", tests)
    process = run_new_from(tmp_path, DOUBLE, "--tests", "elsewhere")
    lines = process.stdout.replace("\\", "/").splitlines()
    assert process.returncode == 0 and lines[:2] == ["1 of 3 tests converted.", "Wrote problems/hw.yaml"]
    assert process.stdout.count("TypeError") == 1 and {"  elsewhere/more.py:3", "  elsewhere/more.py:4"} <= set(lines)
    assert lines[-1] == "  grader verify --problems problems"


def test_name_conflict_writes_nothing(tmp_path):
    existing_file = write_file(tmp_path / "problems/assignments/hw.yaml", "mine")
    process = run_new_from(tmp_path, DOUBLE + HALF)
    assert process.returncode == 2 and "already exists" in process.stderr
    assert [path for path in (tmp_path / "problems").rglob("*") if path.is_file()] == [existing_file]
    assert existing_file.read_text() == "mine"


def test_homework_code_runs_only_in_sandbox(tmp_path):
    marker_path = tmp_path / "ran"
    # The wasm sandbox allows the write, but only to its in-memory file system.
    write_attempt = f"try:\n    K = open({str(marker_path)!r}, 'w') and 1\nexcept OSError:\n    K = 1\n"
    write_file(tmp_path / "helper.py", write_attempt)
    process = run_new_from(tmp_path, f"import helper\n{write_attempt}def f(): return K\nassert f() == helper.K\n")
    assert process.returncode == 0 and not marker_path.exists()


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("hw.py", "def f(): return 1\n", "No test was found"),
        ("hw.py", "def f(): return 1 / 0\nprint(f())\n", "No test could be converted"),
        ("hw.ipynb", "{", "not a valid notebook"),
        ("hw.txt", DOUBLE, "not a .py file, a notebook or a package"),
    ],
)
def test_invalid_input_exits_with_clear_error(tmp_path, name, text, expected_message):
    process = run_new_from(tmp_path, text, name=name)
    assert process.returncode == 2 and expected_message in process.stderr
    assert not (tmp_path / "problems").exists()
