"""Runs the repair search on the source of live objects. It runs edited code, so it runs only in a sandbox."""

from contextlib import closing

from grader.grading.fix_finder import FixFinder
from grader.grading.problem_grader import ProblemGrader
from grader.models.results import Fix, Result
from grader.notebook.live.source import LiveSource
from grader.sandbox.selection import SandboxName, open_sandbox, resolve_sandbox
from grader.utils.errors import GraderError
from grader.utils.packages import find_missing_packages

_unavailable_sandboxes: set[SandboxName] = set()  # Another attempt could wait for the same download to fail again.


def find_live_fix(problem_grader: ProblemGrader, reconstruction: LiveSource, result: Result) -> Fix | None:
    """Return None if there is no fix, no sandbox for this problem, or `reconstruction` does not fail as `result` did.

    That last happens if the solution depends on a variable whose value has no short literal.
    """
    sandbox_name, source = resolve_sandbox(), reconstruction.source
    packages = problem_grader.answer_key["card"]["packages"]
    if sandbox_name in _unavailable_sandboxes or find_missing_packages(packages, sandbox_name):
        return None
    try:
        sandbox = open_sandbox(sandbox_name)
    except GraderError:
        _unavailable_sandboxes.add(sandbox_name)
        return None
    with closing(sandbox):
        try:
            sandbox_result = problem_grader.grade_solution(source, sandbox, submission="", learner="")
            if _list_statuses(sandbox_result) != _list_statuses(result):
                return None
            fix = FixFinder(problem_grader, source, sandbox, sandbox_result).find_fix()
        except GraderError:  # The report is complete without a fix.
            return None
    return fix if fix and reconstruction.definition_lines.issuperset(fix["lines"]) else None


def _list_statuses(result: Result) -> list[str]:
    return [case["status"] for case in result["cases"]]
