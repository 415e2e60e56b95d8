import os
import re
import subprocess
import sys

import pytest

from tests.sandbox.kernels import linux_only
from tests.support import (
    CORRECT_GAE,
    CORRECT_RUNNING_MEAN,
    GRADER_COMMAND,
    INCORRECT_GAE,
    RUNNING_MEAN,
    parse_results,
    run_cli,
    write_file,
)


def test_json_result_has_documented_fields(tmp_path):
    process = run_cli("check", write_file(tmp_path / "gae.py", INCORRECT_GAE), "--format", "json", "--no-fix")
    (result,) = parse_results(process)
    assert (process.returncode, process.stderr) == (1, "")
    assert (result["learner"], result["problem"], result["passed"]) == ("gae", "gae", False)
    assert result["sandbox"] in ("linux", "wasm")
    assert result["score"] == pytest.approx(sum(case["status"] == "passed" for case in result["cases"]) / 19, abs=1e-6)
    assert result["diagnosis"][0]["id"] == "forgets_lambda"
    assert result["counterexample"].keys() >= {"args", "expected", "got"}
    two_steps = result["cases"][1]
    assert (two_steps["expected"], two_steps["got"], two_steps["output"]) == ([1.5, 2], [2, 2], "")
    long_case = next(case for case in result["cases"] if case["name"].startswith("long"))
    assert (long_case["got"]["abridged"], long_case["args"]["rewards"]["shape"]) == (True, [400])


def test_json_encodes_non_finite_numbers_as_strings(tmp_path):
    solution = write_file(tmp_path / "gae.py", "def gae(r, *_): return [float('nan'), float('-inf')]")
    assert parse_results(run_cli("check", solution, "--format", "json", "--no-fix"))[0]["cases"][1]["got"] == [
        "nan",
        "-inf",
    ]


def test_text_report_of_failure_fits_one_screen(tmp_path):
    write_file(tmp_path / "gae.py", INCORRECT_GAE)
    text = run_cli("check", "gae.py", cwd=tmp_path).stdout
    assert len(text.splitlines()) <= 30
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text
    expected_order = [
        "λ is never used",
        "Smallest failing input",
        "gae([",
        "expected  got",
        "✓ one step",
        "█",
        "hidden cases: ",
    ]
    assert sorted(expected_order, key=text.index) == expected_order
    assert re.search(r"… \d+ more", run_cli("check", "gae.py", "-v", "--no-fix", cwd=tmp_path).stdout)


def test_printed_output_is_escaped_and_shown_under_its_case(tmp_path):
    hostile = r"print('::error::x ##[group] [bold]y[/] \x1b[2J', rewards)"
    solution = write_file(tmp_path / "gae.py", CORRECT_GAE.replace("A = 0.0", f"A = 0.0; {hostile}"))
    process = run_cli("check", solution, env={"FORCE_COLOR": "1"})
    text = re.sub(r"\x1b\[[0-9;]*m", "", process.stdout)
    assert (process.returncode, text != process.stdout) == (0, True)
    assert re.search(r"two steps *\n +│ .*\[bold\]y\[/\] \\x1b\[2J \[1, 2\]", text)
    for output in (text, run_cli("check", solution, "--format", "json").stdout):
        assert not re.search(r"(?m)^\s*::|##\[|\x1b", output)


def test_output_is_identical_in_ascii_locale(tmp_path):
    solution = write_file(tmp_path / "gae.py", INCORRECT_GAE.replace("gamma", "γ"))
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert run_cli("check", solution, env=ascii_only).stdout == run_cli("check", solution).stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["check", "absent.py"], "absent.py does not exist."),
        (["check", "."], "is a directory"),
        (["check", "gae.py", "--problem", "gea"], "Did you mean `gae`?"),
        (["check", "gae.py", "--problems", "absent"], "is not a directory of problems"),
        (["check", "gae.py", "--problems", "."], "holds no problem files"),
    ],
)
def test_setup_error_prints_one_line_and_exits_with_status_2(tmp_path, arguments, expected_message):
    write_file(tmp_path / "gae.py", CORRECT_GAE)
    process = run_cli(*arguments, cwd=tmp_path)
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)
    assert expected_message in process.stderr


@linux_only
def test_deleted_working_directory_is_reported(tmp_path):
    (deleted_directory := tmp_path / "gone").mkdir()
    process = run_cli(
        "check", write_file(tmp_path / "gae.py", CORRECT_GAE), cwd=deleted_directory, preexec_fn=deleted_directory.rmdir
    )
    assert (process.returncode, "no longer exists" in process.stderr) == (2, True)


def test_sandbox_none_is_rejected(tmp_path):
    assert run_cli("check", write_file(tmp_path / "gae.py", CORRECT_GAE), "--sandbox", "none").returncode == 2


def test_bank_comes_from_option_or_environment_and_never_working_directory(tmp_path):
    write_file(tmp_path / "problems" / "running_mean.yaml", RUNNING_MEAN)
    write_file(tmp_path / "running_mean.py", CORRECT_RUNNING_MEAN)
    assert run_cli("check", "running_mean.py", cwd=tmp_path).returncode == 1
    assert run_cli("check", "running_mean.py", "--problems", "problems", cwd=tmp_path).returncode == 0
    assert run_cli("check", "running_mean.py", env={"GRADER_PROBLEMS": "problems"}, cwd=tmp_path).returncode == 0


def test_working_directory_modules_are_never_imported(tmp_path):
    for name in ("numpy", "yaml", "json", "argparse", "rich", "platformdirs", "multiprocessing", "sitecustomize"):
        write_file(tmp_path / f"{name}.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    write_file(tmp_path / "gae.py", INCORRECT_GAE)
    assert run_cli("check", "gae.py", cwd=tmp_path).returncode == 1
    assert run_cli("grade", "gae.py", cwd=tmp_path).returncode == 1
    assert not (tmp_path / "ran").exists()


@linux_only
def test_full_disk_on_stdout_exits_with_status_2(tmp_path):
    with open("/dev/full", "w") as full_device:
        command = [*GRADER_COMMAND, "check", "--no-fix", write_file(tmp_path / "gae.py", INCORRECT_GAE)]
        process = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr) == (2, "grader: No space left on device.\n")


@linux_only
def test_no_color_disables_color_in_terminal(tmp_path):
    solution = write_file(tmp_path / "gae.py", INCORRECT_GAE)
    script = f"import pty; pty.spawn({[*GRADER_COMMAND, 'check', '--no-fix', str(solution)]!r})"

    def find_color_codes(**env):
        process = subprocess.run([sys.executable, "-c", script], env=os.environ | env, capture_output=True, input=b"")
        return re.findall(rb"\x1b\[(?:1;)?3[0-7]m", process.stdout)

    assert find_color_codes(TERM="xterm")
    assert not find_color_codes(TERM="xterm", NO_COLOR="1")
