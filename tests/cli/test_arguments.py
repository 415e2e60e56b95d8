"""Argument parsing. These tests use no shell, so grader itself must expand paths, as on Windows."""

import os
import shlex
import sys

import pytest

from grader.cli.arguments import build_parser
from tests.support import CORRECT_GAE, INCORRECT_GAE, parse_results, run_cli, write_file

COMMANDS = ("check", "show", "start", "hint", "watch", "grade", "new", "verify", "publish")


@pytest.fixture
def parse_arguments(tmp_path, monkeypatch):
    for name in ("b.py", "a.py", "hw[1]/c.py", "hw[1]/deep/d.py", "~ada/e.py", "one.csv", "home/f.py"):
        write_file(tmp_path / name, "")
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, "home")
    return lambda *arguments: build_parser().parse_args(arguments)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", ["a.py", "b.py"]),
        ("hw[1]/?.py", ["hw[1]/c.py"]),
        ("hw*/**/*.py", ["hw[1]/c.py", "hw[1]/deep/d.py"]),
        ("~/*.py", ["home/f.py"]),
        ("~ada/e.py", ["~ada/e.py"]),
        ("*.ipynb", ["*.ipynb"]),
    ],
)
def test_path_list_arguments_expand_globs(parse_arguments, pattern, expected):
    path_lists = [
        parse_arguments("check", pattern).files,
        parse_arguments("watch", pattern).paths,
        parse_arguments("grade", pattern).paths,
    ]
    for paths in (*path_lists, parse_arguments("new", "p", "--tests", pattern).tests):
        assert [path.replace(os.sep, "/") for path in paths] == expected


def test_input_option_requires_single_match_and_output_option_is_not_globbed(parse_arguments, capsys):
    options = parse_arguments("grade", "--gradebook=*.csv", "--out=~/hw*")
    assert (options.gradebook, options.out, options.paths) == ("one.csv", "home/hw*", [])
    with pytest.raises(SystemExit):
        parse_arguments("new", "p", "--from=*.py")
    assert "matches both 'a.py' and 'b.py'" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows file names cannot contain `*`")
def test_existing_file_named_like_glob_is_not_expanded(parse_arguments, tmp_path):
    write_file(tmp_path / "*.py", "")
    assert parse_arguments("check", "*.py").files == ["*.py"]


def test_check_grades_each_match_and_reports_unmatched_pattern(tmp_path):
    write_file(tmp_path / "right.py", CORRECT_GAE)
    write_file(tmp_path / "wrong.py", INCORRECT_GAE)
    results = parse_results(run_cli("check", "*.py", "--format=json", "--no-fix", cwd=tmp_path))
    assert [(result["submission"], result["passed"]) for result in results] == [("right.py", True), ("wrong.py", False)]
    for command in ("check", "watch", "grade"):
        assert "*.ipynb does not exist" in run_cli(command, "*.ipynb", cwd=tmp_path).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_examples_parse(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    examples = capsys.readouterr().out.partition("examples:\n")[2].splitlines()
    commands = {build_parser().parse_args(shlex.split(example)[1:]).command for example in examples}
    assert commands == {command}
