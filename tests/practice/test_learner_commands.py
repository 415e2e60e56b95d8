"""The learner's commands: `list`, `show`, `start`, `hint` and `watch`, and the progress file."""

import json
import os
import signal
import subprocess
import sys
from itertools import takewhile

import pytest

from grader.practice.statement import write_statement
from grader.practice.terminal_markdown import MarkdownWriter
from grader.problems.bank import ProblemBank
from grader.reports.terminal_writer import TerminalWriter
from grader.utils.packages import find_missing_packages
from tests.support import CORRECT_GAE, GRADER_COMMAND, INCORRECT_GAE, run_cli, write_file


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADER_PROGRESS", str(tmp_path / "home" / "progress.json"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def list_problems():
    return json.loads(run_cli("list", "--format", "json").stdout)["problems"]


def test_command_without_arguments_suggests_list():
    process = run_cli()
    assert (process.returncode, "grader list" in process.stdout) == (0, True)


def test_list_orders_by_prerequisites_and_groups_by_topic(working_directory):
    problems = list_problems()
    ids = [problem["id"] for problem in problems]
    for index, problem in enumerate(problems):
        assert set(problem["prerequisites"]) <= set(ids[:index])
    topics = [problem["topic"] for problem in problems]
    assert topics == sorted(topics, key=topics.index)


def test_start_writes_starter_and_passing_check_marks_problem_solved(working_directory):
    assert run_cli("start", "GAE").returncode == 0
    assert "returned None" in run_cli("check", "gae.py", "--no-fix").stdout
    write_file(working_directory / "gae.py", CORRECT_GAE)
    assert run_cli("start", "gae").returncode == 2
    assert run_cli("check", "gae.py").returncode == 0
    assert [problem["id"] for problem in list_problems() if problem["solved"]] == ["gae"]


def test_hint_reveals_one_more_hint_per_call(working_directory):
    hint_counts = [run_cli("hint", "TD-Residuals").stdout.count("Hint ") for _ in range(4)]
    assert hint_counts == [1, 2, 3, 3]


@pytest.mark.parametrize("content", ["{", '{"version": 2}'])
def test_unreadable_progress_file_is_preserved_and_does_not_change_exit_status(working_directory, content):
    progress = write_file(working_directory / "home" / "progress.json", content)
    process = run_cli("check", write_file(working_directory / "gae.py", CORRECT_GAE))
    assert (process.returncode, progress.read_text()) == (0, content)
    assert "progress was not saved" in process.stderr


@pytest.mark.parametrize(
    "problem",
    [
        metadata["id"]
        for metadata in ProblemBank().metadata_by_id.values()
        if not find_missing_packages(metadata["packages"], "linux")
    ],
)
def test_bundled_statement_renders_within_terminal_width(grader, problem):
    terminal, answer_key = TerminalWriter(), grader.get_answer_key(problem)
    write_statement(terminal, grader.bank, answer_key, theory=True)
    MarkdownWriter(terminal).write_markdown("\n\n".join(answer_key["lesson"]["hints"]))
    text = terminal.to_plain_text()
    assert not {"\\", "$", "{"} & set(text.replace("{'", ""))  # A dict literal starts with that.
    assert max(map(len, terminal.to_plain_text().splitlines())) <= 80
    assert all(heading in text for heading in ("Examples", "Requirements", "Constraints", "Theory", ">>>"))


def test_watch_checks_each_save_and_suggests_the_next_problem(working_directory):
    on_windows = sys.platform == "win32"  # Its Ctrl-C would go to the whole console, pytest included.
    write_file(working_directory / "gae.py", INCORRECT_GAE)
    with subprocess.Popen([*GRADER_COMMAND, "watch"], stdout=subprocess.PIPE, encoding="utf-8") as watch:

        def read_screen():
            return "".join(takewhile(lambda line: "Watching" not in line, watch.stdout))

        try:
            assert "λ is never used" in read_screen()
            os.replace(write_file(working_directory / ".gae.py.swp", CORRECT_GAE), working_directory / "gae.py")
            assert "grader start discounted_returns" in read_screen()
            write_file(working_directory / "gae.py", "from helpers import work\ndef gae(*args): return work(*args)")
            assert "✗ gae" in read_screen()
            os.replace(
                write_file(working_directory / ".swp", CORRECT_GAE.replace("def gae", "def work")),
                working_directory / "helpers.py",
            )
            assert "✓ gae" in read_screen()
            write_file(working_directory / "gae.py", "def gae(:")
            assert "SyntaxError" in read_screen()
        finally:
            watch.send_signal(signal.SIGTERM if on_windows else signal.SIGINT)
    assert on_windows or watch.returncode == 0
