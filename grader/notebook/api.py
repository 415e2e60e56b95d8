"""`grader.check`, `grader.show` and `grader.hint`."""

import os
import sys

from grader.notebook.answer_keys import load_answer_key
from grader.notebook.frontend import detect_frontend
from grader.notebook.live.libraries import get_definition_name
from grader.notebook.report import Report
from grader.notebook.tracebacks import InternalFrameFilter
from grader.practice.progress import LearnerProgress
from grader.problems.bank import ProblemBank
from grader.reports.terminal_writer import TerminalWriter
from grader.utils.errors import GraderError
from grader.utils.text import join_with_and
lazy from grader.notebook.checking import check_variables
lazy from grader.notebook.statement import StatementFormatter
lazy from grader.practice.statement import write_hints, write_statement

type BankPath = str | os.PathLike[str] | None


def check(
    target: object,
    /,
    *,
    problem: str | None = None,
    problems: BankPath = None,
    fix: bool = True,
    reveal: bool = False,
) -> Report:
    """Check the caller's own objects in this process, on the cases that are not hidden, and display the report.

    `target` is a problem's id, or a function or class whose name a problem asks for. With `problem`, it may have any
    name. The problem's other names are looked up in the caller's scope. `problems` is the directory of a bank or a
    published copy. `fix` searches for the lines to change, if there is a sandbox, and `reveal` shows the edit.

    An incorrect solution is an ordinary report. `GraderError` is raised only if the check is impossible.
    """
    caller = sys._getframe(1)
    with InternalFrameFilter():
        bank = ProblemBank(problems)
        answer_key = load_answer_key(bank, _resolve_problem_id(bank, target if problem is None else problem))
        variables = {**caller.f_globals, **caller.f_locals}
        if problem is not None or not isinstance(target, str):
            required_names, name = answer_key["card"]["defines"], get_definition_name(target)
            variables[name if name in required_names else required_names[0]] = target
        return check_variables(answer_key, variables, caller.f_globals, fix=fix, reveal=reveal)


def show(problem: object, /, *, problems: BankPath = None, theory: bool = False) -> None:
    """Display the statement of `problem`, which is an id or a definition as for `check`. `theory` adds that section."""
    with InternalFrameFilter():
        bank = ProblemBank(problems)
        answer_key = load_answer_key(bank, _resolve_problem_id(bank, problem))
    if frontend := detect_frontend():
        frontend.display_markdown(StatementFormatter(bank, answer_key).format_statement(theory=theory))
    else:
        writer = TerminalWriter.for_stream(sys.stdout)
        write_statement(writer, bank, answer_key, theory=theory)
        writer.write_to(sys.stdout)


def hint(problem: object, /, *, problems: BankPath = None) -> None:
    """Reveal the next hint of `problem`, and display it after the earlier ones."""
    with InternalFrameFilter():
        bank = ProblemBank(problems)
        answer_key = load_answer_key(bank, _resolve_problem_id(bank, problem))
    progress = LearnerProgress()
    revealed_count = progress.reveal_next_hint(answer_key["card"]["id"], len(answer_key["lesson"]["hints"]))
    if frontend := detect_frontend():
        frontend.display_markdown(StatementFormatter(bank, answer_key).format_hints(revealed_count))
    else:
        writer = TerminalWriter.for_stream(sys.stdout)
        write_hints(writer, bank, answer_key, revealed_count)
        writer.write_to(sys.stdout)
    progress.save()


def _resolve_problem_id(bank: ProblemBank, target: object) -> str:
    """Return the id of the problem that `target` names, or that asks for a definition with the name of `target`."""
    if isinstance(target, os.PathLike) or (isinstance(target, str) and target.endswith((".py", ".ipynb"))):
        raise GraderError(f"This takes a problem's id or an object, and not a file. Use `grader check {target}`.")
    if isinstance(target, str):
        return bank.resolve_id(target)
    name = get_definition_name(target)
    if not name:
        raise GraderError(
            f"Pass a problem's id, a function or a class, and not an object of type {type(target).__name__}."
        )
    problem_ids = [problem_id for problem_id, metadata in bank.metadata_by_id.items() if name in metadata["defines"]]
    if len(problem_ids) == 1:
        return problem_ids[0]
    subject = (
        join_with_and([f"`{problem_id}`" for problem_id in problem_ids]) + " ask" if problem_ids else "No problem asks"
    )
    raise GraderError(f'{subject} for `{name}`. Name the problem, as in `grader.check({name}, problem="ID")`.')
