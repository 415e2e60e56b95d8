"""Implements `grader watch`."""

import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from grader.cli.check import find_and_print_fixes
from grader.cli.common import open_grader
from grader.grading.bank_grader import BankGrader, Verdict
from grader.markup.inline import render_plain_text
from grader.models.results import Result
from grader.practice.file_watcher import list_solution_files, watch_solution_files
from grader.practice.progress import LearnerProgress, record_passed_problems
from grader.reports.terminal_writer import TerminalWriter
from grader.reports.text import render_results
from grader.submissions.reading import UnreadableFileError, parse_source, read_regular_file
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def watch_command(options: Namespace) -> int:
    """Check the solutions under `options.paths` whenever one is saved, until the user interrupts."""
    watched_paths = [Path(path) for path in options.paths or ["."]]
    for path in watched_paths:
        if not path.exists():
            raise GraderError(f"{path} does not exist.")
    with open_grader(options) as grader, suppress(KeyboardInterrupt):
        problem_ids = [grader.bank.resolve_id(name) for name in options.problem]
        grader.get_sandbox()  # Starts the sandbox before the first save.
        solution_paths = _find_initial_solution(grader, watched_paths)
        for saved_paths in watch_solution_files(watched_paths):
            verdicts = _check_saved_files(grader, saved_paths, solution_paths, problem_ids)
            if graded_paths := _select_graded_paths([*solution_paths, *saved_paths], verdicts):
                solution_paths = graded_paths
            results = [verdict.result for verdict in verdicts]
            record_passed_problems(results)
            _print_results(results, verbose=options.verbose)
            if not options.no_fix:
                find_and_print_fixes(grader, verdicts, reveal=options.reveal)
            _print_footer(grader, results, watched_paths)
    return 0


def _find_initial_solution(grader: BankGrader, watched_paths: Sequence[Path]) -> list[Path]:
    """Return at most one file to check before any is saved: the newest that is an argument or named after a problem."""
    candidates = [
        file
        for file in list_solution_files(watched_paths)
        if file in watched_paths or grader.matcher.match_file_name(file.name)
    ]
    return sorted(candidates, key=lambda file: file.stat().st_mtime)[-1:]


def _check_saved_files(
    grader: BankGrader, saved_paths: Sequence[Path], solution_paths: Sequence[Path], problem_ids: Sequence[str]
) -> list[Verdict]:
    """Grade `saved_paths`. If none is a solution, they may be helper modules, so grade `solution_paths` again too."""
    paths = saved_paths
    if not any(_is_solution_file(grader, path) for path in saved_paths):
        paths = list(dict.fromkeys([*solution_paths, *saved_paths]))
    return grader.verdicts([path for path in paths if path.exists()], problem_ids, whole_project=True)


def _is_solution_file(grader: BankGrader, path: Path) -> bool:
    try:
        source = parse_source(path.name, read_regular_file(path))
        return bool(grader.matcher.match_file(path.name, source.text))
    except UnreadableFileError:
        return True  # Grading it produces a result that explains the error.


def _select_graded_paths(paths: Sequence[Path], verdicts: Sequence[Verdict]) -> list[Path]:
    """Return the distinct `paths` that `verdicts` graded as solutions."""
    submissions = {verdict.result["submission"] for verdict in verdicts if verdict.source}
    return [path for path in dict.fromkeys(paths) if escape_to_one_line(str(path)) in submissions]


def _print_results(results: Sequence[Result], *, verbose: bool) -> None:
    writer = TerminalWriter.for_stream(sys.stdout)
    render_results(writer, results, verbose=verbose, suggest_options=False)
    print(_CLEAR_SCREEN if sys.stdout.isatty() else "\n", end="")
    writer.write_to(sys.stdout)


def _print_footer(grader: BankGrader, results: Sequence[Result], watched_paths: Sequence[Path]) -> None:
    """Print a suggested next step and the status line."""
    writer = TerminalWriter.for_stream(sys.stdout)
    if results:
        writer.add_line()
    failed_problems = [result["problem"] for result in results if result["problem"] and not result["passed"]]
    if failed_problems:
        writer.add_line((f"Stuck? `grader hint {failed_problems[0]}`", "dim"))
    elif not results or any(result["passed"] for result in results):
        writer.add_paragraph(_suggest_next_problem(grader))
    if list(watched_paths) == [Path()]:
        description = "this directory"
    else:
        description = escape_to_one_line(", ".join(map(str, watched_paths)))
    writer.add_line((f"{time.strftime('%H:%M:%S')}  Watching {description}. Save to check; Ctrl-C to stop.", "dim"))
    writer.write_to(sys.stdout)
    sys.stdout.flush()


def _suggest_next_problem(grader: BankGrader) -> str:
    try:
        problem_id = LearnerProgress().get_next_problem_id(grader.bank)
    except GraderError as error:
        return escape_to_one_line(str(error))
    if problem_id is None:
        return "You have solved every problem."
    title = render_plain_text(grader.bank.metadata_by_id[problem_id]["title"])
    return escape_to_one_line(f"Next: {title}. Run `grader start {problem_id}`")
