"""`grade` calls a pass final unless the bank is a published copy, whose hidden cases are removed."""

import shutil

import pytest

from tests.support import CORRECT_RUNNING_MEAN, RUNNING_MEAN, run_cli, write_file

PROVISIONAL = "the cases here pass"


@pytest.fixture
def run_grade(tmp_path):
    write_file(tmp_path / "problems/running_mean.yaml", RUNNING_MEAN.replace("    hidden: true\n", ""))
    write_file(tmp_path / "class/ada/running_mean.py", CORRECT_RUNNING_MEAN)

    def run(*arguments):
        summary = write_file(tmp_path / "summary.md", "")
        process = run_cli(
            "grade", *arguments, "--out=out", "--jobs=1", cwd=tmp_path, env={"GITHUB_STEP_SUMMARY": str(summary)}
        )
        assert process.returncode == 0, process.stderr
        return process.stdout + summary.read_text("utf-8") + (tmp_path / "out/feedback/ada.txt").read_text("utf-8")

    return run


def test_problem_without_hidden_cases_is_passed_unless_published(run_grade, tmp_path):
    output = run_grade("class", "--problems=problems", "--format=gradescope")
    assert "passed (2 cases)" in output
    assert PROVISIONAL not in output + (tmp_path / "out/report.html").read_text("utf-8")
    assert PROVISIONAL not in run_grade("--format=github")
    run_cli("publish", "--problems=problems", "--out=public", cwd=tmp_path)
    assert f"{PROVISIONAL} (2 cases)" in run_grade("class", "--problems=public")


def test_pass_is_final_with_the_full_keys_of_an_autograder(run_grade, tmp_path):
    run_cli("publish", "--gradescope", "--problems=problems", "--out=gradescope", cwd=tmp_path)
    shutil.unpack_archive(tmp_path / "gradescope/autograder.zip", tmp_path / "source")
    output = run_grade("class", "--problems=source/problems", "--format=gradescope")
    assert "passed (2 cases)" in output
    assert PROVISIONAL not in output
