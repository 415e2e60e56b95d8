"""Implements `grader list`, `show`, `start` and `hint`."""

import json
import os
import sys
from argparse import Namespace
from itertools import groupby
from pathlib import Path

from grader.markup.inline import render_plain_text
from grader.practice.progress import LearnerProgress
from grader.problems.bank import ProblemBank
from grader.problems.cache import get_or_compute
from grader.reports.terminal_writer import PASS_SYMBOL, TerminalWriter
from grader.sandbox.selection import resolve_sandbox
from grader.utils.errors import GraderError
from grader.utils.packages import explain_missing_package, find_missing_packages
from grader.utils.storage import write_atomically
from grader.utils.text import escape_to_one_line, join_with_and, truncate_text
lazy from grader.cli.common import open_grader
lazy from grader.models.answer_key import AnswerKey, ProblemMetadata
lazy from grader.models.source import PACKAGE_INITIALIZER
lazy from grader.notebook.answer_keys import load_answer_key
lazy from grader.notebook.handout import build_handout
lazy from grader.practice.statement import write_hints, write_statement
lazy from grader.reports.json import to_json_text

_DIFFICULTY_STYLES = {"easy": "green", "medium": "yellow", "hard": "red"}


def list_command(options: Namespace) -> int:
    """Print each problem of the bank, whether it is solved, and any packages that it needs but that are missing."""
    bank = ProblemBank(options.problems)
    progress = LearnerProgress()
    sandbox_name = resolve_sandbox()
    missing_packages = {
        problem_id: find_missing_packages(metadata["packages"], sandbox_name)
        for problem_id, metadata in bank.metadata_by_id.items()
    }
    if options.format == "json":
        problems = [
            {**metadata, "solved": problem_id in progress.solved_ids, "lacks": missing_packages[problem_id]}
            for problem_id, metadata in bank.metadata_by_id.items()
        ]
        print(to_json_text({"version": 1, "problems": problems}))
        return 0

    writer = TerminalWriter.for_stream(sys.stdout)
    id_width = max(map(len, bank.metadata_by_id))
    for topic, topic_problems in groupby(bank.metadata_by_id.values(), key=lambda metadata: metadata["topic"]):
        writer.add_blank_line()
        writer.add_line((escape_to_one_line(topic), "bold"))
        for metadata in topic_problems:
            is_solved = metadata["id"] in progress.solved_ids
            _render_problem_line(writer, metadata, missing_packages[metadata["id"]], id_width, is_solved=is_solved)
    writer.add_blank_line()
    for package in sorted({*packages for packages in missing_packages.values()}):
        reason = explain_missing_package(package, sandbox_name)
        # Not wrapped, because the reason may contain a command to paste.
        writer.add_line((escape_to_one_line(f"Some problems cannot run here: {reason}"), "dim"))
    next_problem_id = progress.get_next_problem_id(bank)
    suggestion = f" Next: `grader show {next_problem_id}`" if next_problem_id else ""
    solved_count = len(progress.solved_ids & bank.metadata_by_id.keys())
    writer.add_line(f"{solved_count} of {len(bank.metadata_by_id)} solved.", suggestion)
    writer.write_to(sys.stdout)
    return 0


def _render_problem_line(
    writer: TerminalWriter, metadata: ProblemMetadata, missing_packages: list[str], id_width: int, *, is_solved: bool
) -> None:
    package_note = escape_to_one_line(f"  needs {', '.join(missing_packages)}") if missing_packages else ""
    title_width = max(20, writer.width - id_width - 14 - len(package_note))
    writer.add_line(
        "  ",
        PASS_SYMBOL if is_solved else ("· ", "dim"),
        (f"{escape_to_one_line(metadata['id']):{id_width}}  ", "cyan"),
        (f"{metadata['difficulty']:8}", _DIFFICULTY_STYLES[metadata["difficulty"]]),
        truncate_text(escape_to_one_line(render_plain_text(metadata["title"])), title_width),
        (package_note, "yellow"),
    )


def show_command(options: Namespace) -> int:
    """Print the statement of the problem `options.id`."""
    bank, key = _load_problem(options)
    problem_id = key["card"]["id"]
    writer = TerminalWriter.for_stream(sys.stdout)

    def render_statement() -> bytes:
        write_statement(writer, bank, key, theory=options.theory)
        return json.dumps(writer.lines).encode()

    # The rendered lines are cached, because importing the Markdown parser would take a third of the run time.
    dependencies = json.dumps(
        [key["problem_sha256"], key["seed"], key["lesson"], writer.width, str(bank.directory.resolve())]
    )
    writer.lines = json.loads(get_or_compute(f"lesson {problem_id} {options.theory}", dependencies, render_statement))
    writer.add_blank_line()
    if prerequisites := key["card"]["prerequisites"]:
        writer.add_paragraph(escape_to_one_line(f"Builds on: {', '.join(prerequisites)}"), "dim")
    if key["lesson"]["theory"] and not options.theory:
        writer.add_line((f"Theory and a worked example: `grader show {problem_id} --theory`", "dim"))
    writer.add_line((f"To begin: `grader start {problem_id}`", "dim"))
    writer.write_to(sys.stdout)
    return 0


def start_command(options: Namespace) -> int:
    """Write the starter or the handout, and the support files, of the problem `options.id` to the working directory."""
    if options.notebook:
        bank = ProblemBank(options.problems)
        key = load_answer_key(
            bank, bank.resolve_id(options.id), sandbox=options.sandbox, prestarted_zygote=options.prestarted_zygote
        )
        if key["card"].get("is_package"):
            raise GraderError(f"The solution to `{key['card']['id']}` is a package, so it cannot be a notebook.")
        path = Path(f"{key['card']['id']}.ipynb")
        content = build_handout(bank, [key], None if bank.is_bundled else bank.directory.as_posix()).decode()
        instruction = "Open it in Jupyter or VS Code, with this Python as its kernel."
    else:
        bank, key = _load_problem(options)
        path = _get_solution_path(bank, key["card"])
        content = key["lesson"]["starter"]
        instruction = f"Fill it in, then run `grader check {path}`,\nor leave `grader watch` running while you edit."
    try:
        if "starter_files" in key["lesson"]:
            path.mkdir()
            for name, text in ({PACKAGE_INITIALIZER: ""} | key["lesson"]["starter_files"]).items():
                write_atomically(path / name, text.encode())
        else:
            with path.open("x", encoding="utf-8") as file:
                file.write(content)
    except FileExistsError:
        raise GraderError(f"{path} exists already, and was left as it is. To start afresh, rename it first.") from None
    print(f"Wrote {path}. {instruction}")
    if written_names := _write_support_files(key["files"]) + _write_visible_tests(key):
        message = f"Also wrote {join_with_and(written_names)}, for your own runs. Grading uses the problem's own copy."
        print(escape_to_one_line(message))
    return 0


def _get_solution_path(bank: ProblemBank, metadata: ProblemMetadata) -> Path:
    """Return the name that the problem's tests import, unless other problems share it. Otherwise use the id."""
    module = metadata.get("module", "")
    if metadata.get("is_package"):
        return Path(module.rpartition(".")[2])
    is_unique = (
        module.isidentifier() and sum(other.get("module") == module for other in bank.metadata_by_id.values()) == 1
    )
    return Path(f"{module if is_unique else metadata['id']}.py")


def _write_visible_tests(key: AnswerKey) -> list[str]:
    """Write the files of the visible tests that do not exist yet, and return those that pytest collects from."""
    part = key.get("shown_tests")
    if not part or part["reference_copy"]:
        return []
    new_paths = [path for path in part["files"] if not os.path.lexists(path)]
    for path in new_paths:
        write_atomically(Path(path), part["files"][path])
    return [path for path in part["targets"] if path in new_paths]


def _write_support_files(files: dict[str, bytes]) -> list[str]:
    """Write `files`, so that the learner can run the scripts in a report, and return the new top-level names.

    A top-level file or directory that already exists is not modified.
    """
    top_level_names = dict.fromkeys(path.split("/")[0] for path in files)
    new_names = [name for name in top_level_names if not os.path.lexists(name)]
    for path, content in files.items():
        if path.split("/")[0] in new_names:
            write_atomically(Path(path), content)
    return new_names


def hint_command(options: Namespace) -> int:
    """Reveal the next hint of the problem `options.id`, and print it after the earlier ones."""
    bank, key = _load_problem(options)
    progress = LearnerProgress()
    problem_id = key["card"]["id"]
    hints = key["lesson"]["hints"]
    revealed_count = progress.reveal_next_hint(problem_id, len(hints))
    writer = TerminalWriter.for_stream(sys.stdout)
    write_hints(writer, bank, key, revealed_count)
    if revealed_count == len(hints) and key["lesson"]["theory"]:
        writer.add_line((f"For a worked example: `grader show {problem_id} --theory`", "dim"))
    writer.write_to(sys.stdout)
    progress.save()
    return 0


def _load_problem(options: Namespace) -> tuple[ProblemBank, AnswerKey]:
    with open_grader(options) as grader:
        return grader.bank, grader.get_answer_key(grader.bank.resolve_id(options.id))
